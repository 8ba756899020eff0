"""Where a Rollout's pod template is, and the ReplicaSets that are made from it."""

from __future__ import annotations

from functools import lru_cache

from msgspec.structs import replace

from bayplan.addons.argo_rollouts.views import POD_HASH, PREFERRED, REQUIRED, Rollout, VersionsApart
from bayplan.apiserver.documents import field_at, stored_template
from bayplan.controllers.workloads.owners import copied_from
from bayplan.objects.codec import document_of
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Document, Object, ObjectMeta, Origin
from bayplan.objects.nodes import HOSTNAME
from bayplan.objects.pods import PodAffinityTerm, PodSpec, WeightedPodAffinityTerm
from bayplan.objects.selectors import LabelSelector, Requirement
from bayplan.objects.workloads import Deployment, PodTemplate, ReplicaSet, ReplicaSetSpec, is_inferred
from bayplan.store import Store

Holder = Rollout | Deployment | ReplicaSet


def template_holder(store: Store, rollout: Rollout) -> Holder | None:
    """The Rollout itself, or what its workloadRef names. None if the store lacks that."""
    if (named := rollout.spec.workload_ref) is None:
        return rollout
    found = store.find(named.kind, f"{rollout.metadata.namespace}/{named.name}")
    return found if isinstance(found, Deployment | ReplicaSet) and not is_inferred(found) else None


def hash_of(replica_set: ReplicaSet) -> str:
    meta = replica_set.metadata
    return meta.labels.get(POD_HASH) or meta.name.rpartition("-")[2]


def has_template(replica_set: ReplicaSet, rollout: Rollout, holder: Holder) -> bool:
    """Whether it has the template, apart from what the controller adds to one."""
    if is_inferred(replica_set) or replica_set.origin is None or holder.origin is None:
        return False
    roles = rollout.spec.chosen.new_metadata, rollout.spec.chosen.stable_metadata
    added = frozenset(key for each in roles for key in (POD_HASH, *each.labels, *each.annotations))
    return _bare(replica_set.origin, added) == _bare(holder.origin, added)


@lru_cache(maxsize=1024)
def _bare(origin: Origin, added: frozenset[str]) -> Document:
    template = stored_template(field_at(origin.document(), "spec", "template") or {}, by_value=True)
    meta, spec = template.get("metadata") or {}, template.get("spec") or {}
    marks = [
        {key: value for key, value in (meta.get(field) or {}).items() if key not in added}
        for field in ("labels", "annotations")
    ]
    affinity = dict(spec.get("affinity") or {})
    apart = affinity.pop("podAntiAffinity", None) or {}
    terms = [[each for each in apart.get(name, ()) if not _is_added(each)] for name in (REQUIRED, PREFERRED)]
    return {"marks": marks, "terms": terms, "spec": spec | {"affinity": affinity}}


def _is_added(term: Document) -> bool:
    rules = field_at(term.get("podAffinityTerm", term), "labelSelector", "matchExpressions")
    return any(each.get("key") == POD_HASH for each in rules or ())


def replica_set_for(
    rollout: Rollout, holder: Holder, pod_hash: str, role: ObjectMeta, apart_from: str = ""
) -> ReplicaSet:
    """An empty set. Its pods get the marks of their `role`, and keep away from those of one hash."""
    template, label = holder.spec.template, {POD_HASH: pod_hash}
    marks = replace(
        template.metadata,
        labels=Labels(template.metadata.labels | role.labels | label),
        annotations=template.metadata.annotations | role.annotations,
    )
    spec = template.spec
    if apart_from and (rule := rollout.spec.chosen.anti_affinity):
        spec = _kept_apart(spec, rule, rollout, apart_from)
    selector = rollout.spec.selector or holder.spec.selector or LabelSelector()
    selector = replace(selector, match_labels=Labels(selector.match_labels | label))
    meta = ObjectMeta(
        name=f"{rollout.metadata.name}-{pod_hash}",
        namespace=rollout.metadata.namespace,
        labels=marks.labels,
        owner_references=(rollout.as_controller(),),
    )
    own = ReplicaSetSpec(0, rollout.spec.min_ready_seconds, selector, PodTemplate(marks, spec))
    return copied_from(ReplicaSet("apps/v1", "ReplicaSet", meta, spec=own), holder)


def _kept_apart(spec: PodSpec, rule: VersionsApart, rollout: Object, stable: str) -> PodSpec:
    selector = LabelSelector(match_expressions=(Requirement(POD_HASH, "In", (stable,)),))
    term = PodAffinityTerm(HOSTNAME, selector, (rollout.metadata.namespace,))
    apart = spec.affinity.pod_anti_affinity
    if rule.preferred:
        weighted = WeightedPodAffinityTerm(rule.preferred.weight, term)
        apart = replace(apart, preferred=(*apart.preferred, weighted))
    else:
        apart = replace(apart, required=(*apart.required, term))
    return replace(spec, affinity=replace(spec.affinity, pod_anti_affinity=apart))


def gives_replicas(rollout: Rollout) -> bool:
    return field_at(document_of(rollout), "spec", "replicas") is not None
