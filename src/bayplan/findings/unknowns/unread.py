"""The kinds that a cluster would not show, and whether an answer hangs on them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.manifests.snapshot_header import Snapshot
from bayplan.objects import reads
from bayplan.objects.kinds import KINDS, owner_group_kind
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import Namespace
from bayplan.objects.workloads import DaemonSet, StatefulSet, Workload
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Drain
from bayplan.simulation.run import Run
from bayplan.store import Store
from bayplan.store.gaps import Gaps
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import listing

_ALWAYS = ("Node", "Pod")
_ADMISSION = ("LimitRange", "MutatingWebhookConfiguration", "Namespace", "PriorityClass", "ResourceQuota")
# These can only stand in the way, so what is blocked without them is blocked with them.
_ONLY_HINDER = ("HorizontalPodAutoscaler", "Namespace", "PodDisruptionBudget", "ResourceQuota")
# In any namespace, these take or offer what all namespaces share: room for volumes, and devices.
_SHARED = ("CSIStorageCapacity", "PersistentVolumeClaim", "ResourceClaim")
_OF_ADMISSION = (Code.QUOTA_EXCEEDED, Code.POD_REFUSED)
_ON_ANY_NODE = (
    Code.OBJECT_REFUSED,
    Code.SPEC_REJECTED,
    Code.CONFIG_MISSING,
    Code.RUNS_AS_ROOT,
    Code.RESTART_WILL_FAIL,
)
_MADE_THROUGH = {
    "CronJob": "Job",
    "DaemonSet": "ControllerRevision",
    "Deployment": "ReplicaSet",
    "StatefulSet": "ControllerRevision",
}
_UNPLACED = (Code.UNSCHEDULABLE, Code.GANG_UNSCHEDULABLE, Code.PINNED_BY_DISK, Code.ROLLOUT_STALLED)


def _in_groups(*groups: str) -> tuple[str, ...]:
    return tuple(kind for kind, need in reads.RESOURCES.items() if need.resource.group in groups)


_VOLUMES = ("PersistentVolume", "PersistentVolumeClaim", *_in_groups("storage.k8s.io"))
_DEVICES, _GANGS = _in_groups("resource.k8s.io"), _in_groups("scheduling.x-k8s.io")


class _Need(NamedTuple):
    """A kind that an answer hangs on, in one namespace or in all."""

    kind: str
    namespace: str = ""


class Unread(dict[str, Unknown]):
    """By kind, why some or all of its objects are unknown."""

    def __init__(self, gaps: Gaps) -> None:
        super().__init__()
        self._gaps = gaps
        header = gaps.snapshot or Snapshot()
        for kind, reason in sorted(header.unread.items()):
            read_in = sorted(header.read_only_in.get(kind, ()))
            which = f"those outside {listing(read_in)}" if read_in else "they"
            self[kind] = Unknown(
                f"{kind.partition('.')[0]}/*", f"{reason}, so {which} are unknown", Cause.UNREAD
            )

    def among(self, needed: Iterable[_Need]) -> tuple[Unknown, ...]:
        """Nodes and pods come first, since everything hangs on them."""
        kinds = {
            need.kind for need in needed if self._gaps.is_unread(*need) and not reads.is_optional(need.kind)
        }
        return tuple(self[kind] for kind in sorted(kinds, key=lambda kind: (kind not in _ALWAYS, kind)))


def unread_kinds(store: Store) -> Unread:
    return Unread(store.gaps)


def unknowns_about(unread: Unread, problem: Problem, pool_kinds: Sequence[str]) -> tuple[Unknown, ...]:
    """The unread kinds with which the real cluster might not have a problem.

    `pool_kinds` define the pools of node autoscalers. There are none where those are not played.
    """
    if not unread:
        return ()
    subject = problem.subject
    needed = _needs_behind(subject)
    if problem.code in _OF_ADMISSION:
        needed |= {_Need("Node"), *_beside(subject, ("Pod", *_ADMISSION))}
    elif problem.code not in _ON_ANY_NODE:
        needed |= _everywhere(_ALWAYS)
    if problem.code in (*_UNPLACED, Code.POD_REFUSED):
        needed |= _needs_to_start(subject)
    if isinstance(problem.cause, Unplaced) and problem.cause.wants_a_node and pool_kinds:
        needed |= _everywhere(pool_kinds)
        if "ConfigMap." in unread:
            # Without its status, only its Deployment may show an autoscaler.
            needed.add(_Need("Deployment"))
    return unread.among(need for need in needed if need.kind not in _ONLY_HINDER)


def affecting_run(run: Run) -> tuple[Unknown, ...]:
    """What could not be read, and with which a run might have gone worse."""
    unread = unread_kinds(run.world.store)
    return unread.among(_needs_of(run)) if unread else ()


def affecting_pods(store: Store, pods: Iterable[Pod]) -> tuple[Unknown, ...]:
    """For pods that are judged as they stand."""
    unread = unread_kinds(store)
    return unread.among(_everywhere(_ALWAYS).union(*map(_needs_to_start, pods))) if unread else ()


def _needs_of(run: Run) -> set[_Need]:
    store, journal, action = run.world.store, run.journal, run.question.action
    written = [*(applied.given for applied in run.applied), *journal.deleted.values()]
    needed = set() if _stays_within_sight(run, written) else _everywhere(_ALWAYS)
    needed.update(*map(_needs_behind, written))
    evicts = isinstance(action, Drain) and not action.options.disable_eviction
    for uid, pod in journal.last.items():
        needed |= _needs_behind(pod) | _needs_behind(store.owner(pod, pod.metadata.controller) or pod)
        before = journal.first[uid]
        if before is None:
            needed |= _beside(pod, _ADMISSION)
        if before is None or not before.spec.node_name:
            needed |= _needs_to_start(pod)
        if evicts:
            needed |= _beside(pod, ["PodDisruptionBudget"])
    for applied in run.applied:
        if applied.action != "unchanged" and isinstance(applied.given, Workload):
            needed |= _beside(applied.given, ["HorizontalPodAutoscaler"])
    if run.question.change and (run.question.change.hpa_max or run.question.change.hpa_max_for):
        needed.add(_Need("HorizontalPodAutoscaler"))
    if journal.nodes_joined:
        needed.add(_Need("DaemonSet"))
    return needed


def _stays_within_sight(run: Run, written: list[Object]) -> bool:
    """Whether a user who sees only some namespaces asks nothing of the nodes, or of other people's pods.

    That is so if the change is in those namespaces, and no pod there has to find a node.
    """
    store, journal = run.world.store, run.journal
    header, namespaces = store.gaps.snapshot, {obj.metadata.namespace for obj in written}
    if header is None or not namespaces or not namespaces <= header.read_only_in.get("Pod", frozenset()):
        return False
    if run.question.action is not None or any(isinstance(obj, DaemonSet) for obj in written):
        return False
    placed = {obj.metadata.uid for obj in store.gaps.loaded if isinstance(obj, Pod) and obj.spec.node_name}
    status = (pod for pod in store.all(Pod) if pod.active and pod.metadata.namespace in namespaces)
    return all(pod.metadata.uid in placed for pod in (*journal.last.values(), *status))


def _everywhere(kinds: Iterable[str]) -> set[_Need]:
    return set(map(_Need, kinds))


def _beside(obj: Object, kinds: Iterable[str]) -> set[_Need]:
    """In its namespace. A kind that has no namespaces is unread in that one too."""
    namespace = obj.metadata.name if isinstance(obj, Namespace) else obj.metadata.namespace
    return {_Need(kind, namespace) for kind in kinds}


def _needs_behind(obj: Object) -> set[_Need]:
    """Its own kind, its owners' and that of what it makes pods through."""
    kinds = {obj.group_kind, *map(owner_group_kind, obj.metadata.owner_references)}
    kinds |= {_MADE_THROUGH[kind] for kind in kinds if kind in _MADE_THROUGH}
    # What pods need of these is assumed where they were not read.
    kinds -= {reads.CONFIG_MAP, "Secret."}
    others = {each for kind in kinds if kind in KINDS for each in KINDS[kind].depends_on}
    anywhere = {_Need(reads.CONFIG_MAP)} if reads.CONFIG_MAP in others else set()
    return _beside(obj, kinds | (others - {reads.CONFIG_MAP})) | anywhere


def _needs_to_start(obj: Object) -> set[_Need]:
    """What decides whether its pods find a node, beside nodes and other pods."""
    if isinstance(obj, Workload):
        labels, spec = obj.spec.template.metadata.labels, obj.spec.template.spec
    elif isinstance(obj, Pod):
        labels, spec = obj.metadata.labels, obj.spec
    else:
        return set()
    kinds = {"NodeResourceTopology"}
    claims = any(volume.claim_name("") is not None for volume in spec.volumes)
    if claims or (isinstance(obj, StatefulSet) and obj.spec.volume_claim_templates):
        kinds.update(_VOLUMES)
    if spec.resource_claims:
        kinds.update(_DEVICES)
    if "scheduling.x-k8s.io/pod-group" in labels:
        kinds.update(_GANGS)
    if spec.runtime_class_name:
        kinds.add("RuntimeClass")
    needed = _beside(obj, kinds) | _everywhere(kinds.intersection(_SHARED))
    terms = *spec.affinity.pod_affinity.required, *spec.affinity.pod_anti_affinity.required
    if any(term.namespace_selector is not None for term in terms):
        needed.add(_Need("Namespace"))
    return needed
