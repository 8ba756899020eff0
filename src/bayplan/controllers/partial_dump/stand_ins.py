"""Stand-ins for the owners that a partial dump leaves out, worked out from the pods."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.controllers.workloads.daemon_pods import (
    daemon_spec,
    eligibility,
    target_node,
)
from bayplan.controllers.workloads.job_rules import COMPLETION_INDEX
from bayplan.controllers.workloads.owners import by_age
from bayplan.controllers.workloads.pod_controller import POD_OWNERS, PodOwner
from bayplan.controllers.workloads.revisions import POD_GENERATION, REVISION_HASH
from bayplan.controllers.workloads.stateful_pods import POD_INDEX, POD_NAME, ordinal_of
from bayplan.objects.kinds import KINDS, owner_group_kind
from bayplan.objects.maps import Labels
from bayplan.objects.meta import ObjectMeta, OwnerReference
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod, PodAffinity, PodAffinityTerm, PodSpec, with_required_nodes
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.storage import ClaimSpec, ClaimTemplate, PersistentVolumeClaim
from bayplan.objects.workloads import (
    INFERRED,
    DaemonSet,
    DaemonSetSpec,
    Job,
    JobSpec,
    Ordinals,
    PodTemplate,
    ReplicaSet,
    ReplicaSetSpec,
    ReplicationController,
    ReplicationControllerSpec,
    StatefulSet,
    StatefulSetSpec,
    StatefulSetStatus,
    Strategy,
    Unseen,
)
from bayplan.store import Store

MARK = {INFERRED: "true"}

_KINDS = [kind.__name__ for kind in POD_OWNERS]
_OWN_LABELS = (POD_NAME, POD_INDEX, COMPLETION_INDEX, REVISION_HASH, POD_GENERATION)
_ON_DELETE = Strategy("OnDelete")
_WIDEST_ORDINALS = 100_000


def missing_owners(store: Store) -> list[PodOwner]:
    """A stand-in for each controller that running pods from a cluster name and the input lacks."""
    examples = {
        owner.uid: (pod, owner)
        for pod in store.all(Pod)
        for owner in pod.metadata.owner_references
        if owner.controller
    }
    found: dict[str, PodOwner] = {}
    for pod, owner in examples.values():
        kind, key = owner_group_kind(owner), f"{pod.metadata.namespace}/{owner.name}"
        if kind not in _KINDS or store.find(kind, key) is not None or not pod.from_cluster:
            continue
        pods = [
            each for each in store.pods_of(owner.uid) if each.active and each.metadata.controller == owner
        ]
        if pods and (made := _stand_in(store, owner, pods)):
            found[made.ref] = made
    return list(found.values())


def _stand_in(store: Store, owner: OwnerReference, pods: list[Pod]) -> PodOwner | None:
    sample = max(pods, key=lambda pod: (bool(pod.spec.node_name), by_age(pod)))
    template = template_from(sample)
    common = set(template.metadata.labels.items()).intersection(
        *[pod.metadata.labels.items() for pod in pods]
    )
    labels = Labels(sorted(common))
    template = replace(template, metadata=replace(template.metadata, labels=labels))
    selector = LabelSelector(labels)
    meta = ObjectMeta(
        name=owner.name,
        namespace=sample.metadata.namespace,
        uid=owner.uid,
        labels=labels,
        annotations=MARK,
        creation_timestamp=min(map(by_age, pods))[0],
    )
    head = KINDS[owner.kind].api_version, owner.kind, meta
    match owner.kind:
        case "ReplicaSet":
            return ReplicaSet(*head, spec=ReplicaSetSpec(len(pods), 0, selector, template))
        case "ReplicationController":
            return ReplicationController(
                *head, spec=ReplicationControllerSpec(len(pods), 0, labels, template)
            )
        case "Job":
            return Job(*head, spec=JobSpec(len(pods), len(pods), selector=selector, template=template))
        case "DaemonSet":
            spec = _on_same_nodes(store, template.spec, pods)
            return DaemonSet(*head, spec=DaemonSetSpec(0, selector, replace(template, spec=spec), _ON_DELETE))
    held = {ordinal for pod in pods if (ordinal := ordinal_of(pod, owner.name)) is not None}
    span = range(min(held, default=0), max(held, default=-1) + 1)
    if not 0 < len(span) <= _WIDEST_ORDINALS:
        return None
    own = StatefulSetSpec(
        len(span),
        0,
        selector,
        template,
        update_strategy=_ON_DELETE,
        pod_management_policy="Parallel",
        ordinals=Ordinals(span.start),
        volume_claim_templates=_claim_templates(store, sample),
    )
    gaps = frozenset(
        [
            str(ordinal)
            for ordinal in span
            if store.get(Pod, f"{meta.namespace}/{owner.name}-{ordinal}") is None
        ]
    )
    return StatefulSet(*head, spec=own, status=StatefulSetStatus(unseen=Unseen(len(gaps), gaps)))


def template_from(pod: Pod) -> PodTemplate:
    """A pod without its node, and without what admission would refuse to add a second time."""

    def merged(term: PodAffinityTerm) -> PodAffinityTerm:
        return replace(term, match_label_keys=(), mismatch_label_keys=())

    def all_merged(rules: PodAffinity) -> PodAffinity:
        preferred = [
            replace(each, pod_affinity_term=merged(each.pod_affinity_term)) for each in rules.preferred
        ]
        return PodAffinity(tuple(map(merged, rules.required)), tuple(preferred))

    spec, affinity = pod.spec, pod.spec.affinity
    spec = replace(
        spec,
        node_name="",
        priority=None,
        preemption_policy=None,
        affinity=replace(
            affinity,
            pod_affinity=all_merged(affinity.pod_affinity),
            pod_anti_affinity=all_merged(affinity.pod_anti_affinity),
        ),
        topology_spread_constraints=tuple(
            [replace(each, match_label_keys=()) for each in spec.topology_spread_constraints]
        ),
    )
    labels = Labels({key: value for key, value in pod.metadata.labels.items() if key not in _OWN_LABELS})
    return PodTemplate(ObjectMeta(labels=labels), spec)


def _on_same_nodes(store: Store, spec: PodSpec, pods: list[Pod]) -> PodSpec:
    """Each pod's affinity names only its own node. If the pods are everywhere, the set's had no limit."""
    served, anywhere = set(map(target_node, pods)), with_required_nodes(spec, None)
    tolerant = daemon_spec(anywhere)
    if all(node.key in served or not eligibility(tolerant, node)[0] for node in store.all(Node)):
        return anywhere
    return with_required_nodes(spec, tuple(sorted(served)))


def _claim_templates(store: Store, pod: Pod) -> tuple[ClaimTemplate, ...]:
    found = []
    for volume in pod.spec.volumes:
        name = f"{volume.name}-{pod.metadata.name}"
        if volume.persistent_volume_claim and volume.persistent_volume_claim.claim_name == name:
            claim = store.get(PersistentVolumeClaim, f"{pod.metadata.namespace}/{name}")
            spec = replace(claim.spec, volume_name="") if claim else ClaimSpec()
            found.append(ClaimTemplate(ObjectMeta(volume.name), spec))
    return tuple(found)
