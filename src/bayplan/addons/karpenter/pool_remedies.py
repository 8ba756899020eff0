"""What would let a pool take a pod: a higher limit, a wider requirement or a toleration."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from bayplan.addons.karpenter.controller import Karpenter
from bayplan.addons.karpenter.names import ARCH, CAPACITY_TYPE, INSTANCE_TYPE, OS, POOL_LABEL
from bayplan.addons.karpenter.providers.launching import is_exotic
from bayplan.addons.karpenter.provisioning.fleet import LaunchPool
from bayplan.addons.karpenter.provisioning.refusals import NoSuchDomain, NoSuchType, OverLimit, amount
from bayplan.addons.karpenter.requirements import Allowed, Requirements, canonical
from bayplan.addons.karpenter.views import NodePool, PoolRequirement
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.labels import tolerate
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target, thinned
from bayplan.objects.codec import document_of, to_builtins
from bayplan.objects.nodes import Taint
from bayplan.objects.paths import Item
from bayplan.objects.quantity import Notation, Quantity
from bayplan.scheduler.cache.demand import to_millis
from bayplan.wording import listing

# Opening one of these brings nodes on which other pods may not run, or may be interrupted.
_ONLY_IF_ASKED = (ARCH, OS, CAPACITY_TYPE)
_MOST_WIDENED, _MOST_WIDENINGS = 2, 2
_MOST_SUCCEEDED = 3
_GIB = 2**30


def for_refusals(context: FixContext, karpenter: Karpenter, cause: Unplaced) -> Iterator[Escalation]:
    pools = {each.name: each for each in karpenter.fleet().pools}
    pod = (cause.gang and cause.gang.left_over) or cause.pods[0]
    # An old finding's own refusals are from before the change.
    for refusal in karpenter.prospect(pod).refusals:
        facts = refusal.facts
        if isinstance(facts, Taint):
            yield from tolerate(context, facts)
        elif isinstance(facts, OverLimit):
            yield from _higher_limits(context, pools[refusal.pool], facts)
        elif isinstance(facts, NoSuchType):
            yield from _wider_for_type(pools[refusal.pool], facts)
        elif isinstance(facts, NoSuchDomain):
            yield from _wider_for_domain(pools[refusal.pool], facts.key)


def for_deleted_pools(context: FixContext) -> Iterator[Escalation]:
    """A pool to take over from one that the change deletes, and a selector that names another."""
    deleted = [each for each in context.run.journal.deleted.values() if isinstance(each, NodePool)]
    for pool in deleted[:_MOST_SUCCEEDED]:
        names = (f"{pool.key[:56]}-{number}" for number in count(2))
        name = next(each for each in names if context.run.before.store.get(NodePool, each) is None)
        written = document_of(pool)
        successor = {"apiVersion": pool.api_version, "kind": pool.kind, "metadata": {"name": name}}
        summary = f"create a NodePool {name} like {pool.key}, to take over its pods"
        gives_up = f"such nodes go on running, and costing, though {pool.key} is gone"
        objects = (successor | {"spec": written["spec"]},)
        if context.spec.node_selector.get(POOL_LABEL) != pool.key:
            yield [Remedy("successor", pool.key, Harm.MACHINES, summary, gives_up, objects=objects)]
            continue
        dropped = (context.pod_setting(None, "nodeSelector", POOL_LABEL),)
        drop = f"drop {POOL_LABEL}={pool.key} from the nodeSelector, as that pool is deleted"
        yield [
            Remedy("selector", POOL_LABEL, Harm.LOOSER_RULE, drop, "its pods may run in any pool", dropped)
        ]
        moved = (context.pod_setting(name, "nodeSelector", POOL_LABEL),)
        summary += ", and name it in the nodeSelector"
        yield [Remedy("successor", pool.key, Harm.MACHINES, summary, gives_up, moved, objects)]


def labels_on_offer(karpenter: Karpenter) -> Iterator[tuple[str, Iterable[str]]]:
    for pool in karpenter.fleet().pools:
        types = pool.table.matching_if_none_were_lost(pool.requirements)
        yield from ((key, each.values) for key, each in pool.requirements.items() if not each.is_open)
        for key in sorted(pool.well_known):
            if values := pool.table.values(key, types):
                yield key, values


def _higher_limits(context: FixContext, pool: LaunchPool, over: OverLimit) -> Iterator[Escalation]:
    """By one node after another, up to one for each pod that there is or will be."""
    most = len(context.store.pods_on("")) + context.progress.desired
    steps = []
    for nodes in thinned(range(1, most + 2)):
        wanted = {name: _rounded(name, used + nodes * over.needed[name]) for name, used in over.used.items()}
        if raised := {name: each for name, each in wanted.items() if each > pool.limits[name]}:
            summary = f"raise the limit of {pool.pool.ref} to {_amounts(raised)}"
            more = _amounts({name: each - pool.limits[name] for name, each in raised.items()})
            settings = tuple(
                Setting(Target.of(pool.pool), ("spec", "limits", name), _written(name, each))
                for name, each in raised.items()
            )
            gives_up = f"the pool may grow, and cost more, by {more}"
            steps.append(Remedy("pool limit", pool.name, Harm.MARGIN, summary, gives_up, settings))
    if steps:
        yield list(dict.fromkeys(steps))


def _is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage"))


def _rounded(resource: str, units: int) -> int:
    """Up to a whole cpu, or a whole GiB."""
    step = _GIB if _is_bytes(resource) else 1000 if resource == "cpu" else 1
    return -(-units // step) * step


def _written(resource: str, units: int) -> str:
    return str(
        Quantity(to_millis(resource, units), Notation.BINARY if _is_bytes(resource) else Notation.DECIMAL)
    )


def _amounts(units: Mapping[str, int]) -> str:
    return listing([amount(name, each) for name, each in units.items()])


def _wider_for_type(pool: LaunchPool, lacking: NoSuchType) -> list[Escalation]:
    """As few requirements as will do, each widened for one node that would then take the pod."""
    rules = pool.pool.spec.template.spec.requirements
    keys = [
        key
        for key in dict.fromkeys(canonical(each.key) for each in rules)
        if key not in _ONLY_IF_ASKED or key in lacking.wanted
    ]
    for size in range(1, _MOST_WIDENED + 1):
        found = []
        for opened in combinations(keys, size):
            kept = Requirements.of(each for each in rules if canonical(each.key) not in opened)
            node = _nearest_node(pool, kept & Requirements.of_labels(pool.labels), opened, lacking)
            if node and (remedy := _widening(pool, {key: [node.labels.get(key)] for key in opened})):
                found.append((node.rank, [remedy]))
        if found:
            return [each for _, each in sorted(found, key=lambda it: it[0])[:_MOST_WIDENINGS]]
    return []


class _NearNode(NamedTuple):
    # Whether it is of another architecture than the pool's, of another family, or exotic; then by price.
    rank: tuple[bool, bool, bool, int]
    labels: Mapping[str, str]


def _nearest_node(
    pool: LaunchPool, kept: Requirements, opened: tuple[str, ...], lacking: NoSuchType
) -> _NearNode | None:
    """Of the nodes that would take the pod, the one that is most like those which the pool allows."""
    table, wanted = pool.table, lacking.wanted
    if kept.clash(wanted, {*pool.well_known, *opened}) is not None:
        return None
    both, own = kept & wanted, table.matching_if_none_were_lost(pool.requirements)
    arches = table.values(ARCH, own)
    families = {name.partition(".")[0] for name in table.values(INSTANCE_TYPE, own)}

    def rank(row: int) -> tuple[bool, bool, bool, int]:
        offer = table.types[row]
        return (
            offer.labels.get(ARCH) not in arches,
            offer.name.partition(".")[0] not in families,
            is_exotic(offer),
            row,
        )

    rows = np.flatnonzero(table.holding(table.matching(both), lacking.requests)).tolist()
    if not rows:
        return None
    row = min(rows, key=rank)
    market = table.market_labels[int(table.sold(both)[row].argmax())]
    chosen = {key: min(each.values) for key, each in wanted.items() if each.values and not each.is_open}
    return _NearNode(rank(row), {**chosen, **table.types[row].labels, **market})


def _wider_for_domain(pool: LaunchPool, key: str) -> Iterator[Escalation]:
    if pool.table.is_of_market(key) and (remedy := _widening(pool, {key: list(pool.table.values(key))})):
        yield [remedy]


def _widening(pool: LaunchPool, values: Mapping[str, list[str | None]]) -> Remedy | None:
    """Let a pool have some more values of some labels. None stands for an absent label."""
    before = pool.pool.spec.template.spec.requirements
    rules = list(before)
    for key, more in values.items():
        for value in more:
            widened = (_allowing(each, value) if canonical(each.key) == key else each for each in rules)
            rules = list(filter(None, widened))
    new = [
        f"no {key}" if value is None else value if key == INSTANCE_TYPE else f"{key}={value}"
        for key, more in values.items()
        for value in more
        if key in pool.requirements and not pool.requirements[key].has(value)
    ]
    if tuple(rules) == before or not new:
        return None
    settings = _as_settings(Target.of(pool.pool), before, rules)
    summary, gives_up = (
        f"allow {listing(new)} in {pool.pool.ref}",
        "the pool may launch such nodes for any pod",
    )
    return Remedy(
        "pool requirement", f"{pool.name} {' '.join(values)}", Harm.LOOSER_RULE, summary, gives_up, settings
    )


def _as_settings(
    target: Target, before: Sequence[PoolRequirement], after: Sequence[PoolRequirement]
) -> tuple[Setting, ...]:
    """Only the values that change, unless a requirement goes or a key repeats."""
    path = ("spec", "template", "spec", "requirements")
    if len({each.key for each in after}) < len(before):
        return (Setting(target, path, to_builtins(after)),)
    return tuple(
        Setting(target, (*path, Item("key", new.key, place), "values"), list(new.values))
        for place, (old, new) in enumerate(zip(before, after, strict=True))
        if old != new
    )


def _allowing(rule: PoolRequirement, value: str | None) -> PoolRequirement | None:
    """The nearest rule that allows the value too. None if that is no rule at all."""
    if Allowed.by(rule).has(value):
        return rule
    if value is None:
        return None
    if rule.operator == "In":
        values = (*rule.values, value)
    elif rule.operator == "NotIn":
        values = tuple(each for each in rule.values if each != value)
    elif rule.operator != "DoesNotExist" and value.isdecimal():
        bound = int(value) + {"Gt": -1, "Lt": 1}.get(rule.operator, 0)
        values = (str(bound),) if bound >= 0 else ()
    else:
        values = ()
    return PoolRequirement(rule.key, rule.operator, values, rule.min_values) if values else None
