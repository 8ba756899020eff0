"""What findings are about: a top-level workload, or a pod that belongs to none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.controllers.operated.resources import Operated, as_it_is_now, as_workload, resource_of_pod
from bayplan.controllers.operated.workload import OperatedResources
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS, workload_kind
from bayplan.controllers.workloads.progress import Progress, top_level_workloads, top_owner
from bayplan.kubelet import Kubelet
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import CronJob, Deployment, Job, ReplicaSet, Workload
from bayplan.simulation.world import World
from bayplan.store import Store

WORKLOAD_KINDS[Operated] = OperatedResources(Operated)

_OVER = Progress(desired=0, ready=0, pending=0, updated=0)
_READY = Progress(desired=1, ready=1, pending=0, updated=1)
_UNREADY = Progress(desired=1, ready=0, pending=0, updated=1)
_WAITING = Progress(desired=1, ready=0, pending=1, updated=1)


class WorkloadStatus(NamedTuple):
    """A subject, and how far it has got."""

    subject: Object
    progress: Progress

    @property
    def missing(self) -> int:
        return max(0, self.progress.desired - self.progress.on_lost_nodes - self.progress.ready)

    @property
    def surging(self) -> bool:
        """Whether a pod that is stuck would be one more than the workload wants."""
        return not self.progress.rolled_out and not self.progress.short

    @property
    def keeps_old_pods(self) -> bool:
        """Whether its kind has no rollout, so a new template reaches only the pods that it makes later."""
        kind = workload_kind(self.subject)
        return kind is not None and not kind.rolls_out and bool(self.progress.old and self.progress.desired)

    @property
    def troubled(self) -> bool:
        state = self.progress
        return state.short or not state.rolled_out or state.failure is not None or state.refusal is not None


def is_subject(obj: Object | None) -> bool:
    """Whether it is a pod or a workload, of a built-in kind or of an add-on's."""
    return type(obj) is Pod or type(obj) in WORKLOAD_KINDS


def subject_of(store: Store, obj: Object) -> Object:
    """The top-level workload that an object belongs to, or else the object itself."""
    if not obj.metadata.owner_references and type(obj) in WORKLOAD_KINDS:
        return obj
    top: Object = obj
    if isinstance(obj, Pod):
        top = top_owner(store, obj) or resource_of_pod(store, obj) or obj
    elif (owner := store.owner(obj, obj.metadata.controller)) is not None and (type(obj), type(owner)) in (
        (ReplicaSet, Deployment),
        (Job, CronJob),
    ):
        top = owner
    elif type(obj) not in WORKLOAD_KINDS:
        return as_workload(store, obj) or obj
    if type(top) is Operated or (above := _addon_workload(store, top)) is None:
        return top
    # One add-on's workload may run through another.
    return _addon_workload(store, above) or above


def _addon_workload(store: Store, obj: Object) -> Object | None:
    """The add-on's workload that controls a pod or a built-in workload, if there is one."""
    reference = obj.metadata.controller
    if reference is None or not is_subject(obj):
        return None
    owner = store.owner(obj, reference)
    if owner is not None and workload_kind(owner) is not None and not isinstance(owner, Workload):
        return owner
    if reference.kind == "Job":
        for kind in WORKLOAD_KINDS.values():
            if kind.name_label and (name := obj.metadata.labels.get(kind.name_label)):
                found: Object | None = store.get(kind.view, f"{obj.metadata.namespace}/{name}")
                return found
    return None


def current(store: Store, subject: Object) -> Object | None:
    """The subject as it is now. None if it is gone, or now belongs to a workload."""
    if isinstance(subject, Operated):
        return as_it_is_now(store, subject)
    found = store.find(subject.group_kind, subject.key)
    return found if found is not None and is_subject(found) and subject_of(store, found) is found else None


def pods_of_subject(store: Store, subject: Object) -> list[Pod]:
    """All of its pods, terminating and finished ones too. A pod's is itself."""
    if isinstance(subject, Pod):
        return [subject]
    return WORKLOAD_KINDS[type(subject)].pods(store, subject)


def status_of(world: World, subject: Object) -> WorkloadStatus:
    if not isinstance(subject, Pod):
        return WorkloadStatus(subject, WORKLOAD_KINDS[type(subject)].progress(world, subject))
    node = subject.spec.node_name
    # A static pod has no use without its node.
    if not subject.active or (subject.mirror and lost_node(world, node)):
        return WorkloadStatus(subject, _OVER)
    return WorkloadStatus(subject, _READY if subject.ready else _UNREADY if node else _WAITING)


def all_statuses(world: World, pods: Iterable[Pod]) -> dict[str, WorkloadStatus]:
    """By ref: every top-level workload, and those of `pods` that belong to none."""
    store = world.store
    of_addons = (view for view in WORKLOAD_KINDS if not issubclass(view, Workload))
    subjects: list[Object] = [
        *[each for each in top_level_workloads(store) if not _addon_workload(store, each)],
        *[each for view in of_addons for each in store.all(view) if not _addon_workload(store, each)],
        *world.actor(PodKeeper).resources(),
        *[pod for pod in pods if subject_of(store, pod) is pod],
    ]
    return {subject.ref: status_of(world, subject) for subject in subjects}


def lost_node(world: World, name: str) -> bool:
    node = world.store.get(Node, name)
    return name in world.actor(Kubelet).lost or (node is not None and not node.ready)
