"""Whether a node is still as its NodePool and its node class would launch it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bayplan.addons.karpenter.disruption.budgets import span_of
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey, OwnNode
from bayplan.addons.karpenter.names import POOL_HASH, POOL_HASH_VERSION
from bayplan.addons.karpenter.providers.drift import class_drift
from bayplan.addons.karpenter.provisioning.table import table_of
from bayplan.addons.karpenter.requirements import Requirements, canonical_labels
from bayplan.addons.karpenter.views import NODE_CLASSES, AnyNodeClass, NodeClaimSpec, NodeClassRef, NodePool
from bayplan.objects.meta import find_condition
from bayplan.objects.nodes import ZONE
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import listing


class Lineage(NamedTuple):
    """A node's pool and node class, as they were before the first change to either. None if not known."""

    pool: NodePool | None
    node_class: AnyNodeClass | None


class Drift(NamedTuple):
    """Why a node is to be replaced."""

    clause: str
    # Whether the input shows it already.
    is_old: bool = False
    # Set if only the cloud can tell whether the change drifts it.
    doubt: Unknown | None = None


def node_class_of(store: Store, ref: NodeClassRef) -> AnyNodeClass | None:
    return next((store.get(view, ref.name) for view in NODE_CLASSES if view.__name__ == ref.kind), None)


def _fields(spec: NodeClaimSpec) -> dict[str, object]:
    """All of it but the requirements, in a form in which neither order nor spelling counts."""
    return {
        "taints": frozenset(map(str, spec.taints)),
        "startupTaints": frozenset(map(str, spec.startup_taints)),
        "nodeClassRef": spec.node_class_ref,
        "expireAfter": span_of(spec.expire_after) or None,
        "terminationGracePeriod": span_of(spec.termination_grace_period) or None,
    }


def _template_changes(old: NodePool, new: NodePool) -> list[str]:
    before, after = (
        _fields(each.spec) | {"labels": each.metadata.labels, "annotations": each.metadata.annotations}
        for each in (old.spec.template, new.spec.template)
    )
    return [name for name in before if before[name] != after[name]]


def _has_another_hash(own: OwnNode, pool: NodePool) -> bool:
    its, pools = (own.claim or own.node).metadata.annotations, pool.metadata.annotations
    if any(key not in each for key in (POOL_HASH, POOL_HASH_VERSION) for each in (its, pools)):
        return False
    return its[POOL_HASH_VERSION] == pools[POOL_HASH_VERSION] and its[POOL_HASH] != pools[POOL_HASH]


def _is_rolled_back(own: OwnNode, old: NodePool) -> bool:
    """Whether the template is again the one that an already drifted node was launched from."""
    claim, template = own.claim, own.pool.spec.template
    if claim is None or not _has_another_hash(own, old):
        return False
    dropped = old.spec.template.metadata.labels.keys() - template.metadata.labels.keys()
    return (
        _fields(claim.spec) == _fields(template.spec)
        and template.metadata.labels.items() <= claim.metadata.labels.items()
        and dropped.isdisjoint(claim.metadata.labels)
    )


def _unmet(survey: DisruptionSurvey, own: OwnNode, pool: NodePool) -> Iterator[str]:
    """The keys of the pool's requirements that the node's labels do not meet.

    A node that is written by hand, or trimmed, has the labels of its type and zone that it leaves out. Where
    not even the catalog has such a label, the node is taken to be as required.
    """
    spec = pool.spec.template.spec
    offers = survey.karpenter.offers(spec.node_class_ref)
    table = table_of(offers, survey.fleet.lost_zones)
    shown = canonical_labels({**own.node.metadata.labels, **(own.claim.metadata.labels if own.claim else {})})
    offer = survey.offer(own)
    implied: Mapping[str, str] = offer.labels if offer else {}
    labels = {**implied, **offers.zone_labels.get(shown.get(ZONE, ""), {}), **shown}
    for key, allowed in Requirements.of(spec.requirements).items():
        is_unsaid = key not in labels and table.decides(key) and (offer is None or table.is_of_market(key))
        if not is_unsaid and not allowed.has(labels.get(key)):
            yield key


def new_drift(survey: DisruptionSurvey, own: OwnNode, lineage: Lineage) -> Drift | None:
    """That which comes of the changes since its lineage."""
    old, pool = lineage.pool, own.pool
    if old is not None and (fields := _template_changes(old, pool)) and not _is_rolled_back(own, old):
        return Drift(f"the template changes in {listing(fields, 5)}")
    if old is None or old.spec.template.spec.requirements != pool.spec.template.spec.requirements:
        unmet = set(_unmet(survey, own, pool)).difference(_unmet(survey, own, old) if old else ())
        if unmet:
            return Drift(f"the requirements change for {listing(sorted(unmet))}")
    node_class = node_class_of(survey.store, pool.spec.template.spec.node_class_ref)
    if lineage.node_class is None or node_class is None or lineage.node_class is node_class:
        return None
    return _of_class(lineage.node_class, node_class)


def _of_class(old: AnyNodeClass, new: AnyNodeClass) -> Drift | None:
    certain, possible = class_drift(old, new)
    if not certain and not possible:
        return None
    reason = f"only the cloud can tell whether its new {listing(possible)} drift its nodes"
    doubt = None if certain else Unknown(new.ref, reason, Cause.AUTOSCALER)
    return Drift(f"{new.ref} changes in {listing(certain or possible)}", doubt=doubt)


def old_drift(own: OwnNode) -> Drift | None:
    """That which the input itself shows."""
    shown = find_condition(own.claim.status.conditions, "Drifted") if own.claim else None
    if shown is not None and shown.status == "True":
        return Drift(f"its NodeClaim says so ({shown.reason or shown.type})", is_old=True)
    return (
        Drift("it was launched from another template", is_old=True)
        if _has_another_hash(own, own.pool)
        else None
    )
