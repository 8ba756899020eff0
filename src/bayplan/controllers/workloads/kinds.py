"""What the rest of bayplan may ask of a kind that makes pods."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.owners import controlled_pods
from bayplan.controllers.workloads.progress import Progress, pods_of_workload, progress
from bayplan.objects.meta import Document, Object
from bayplan.objects.paths import FieldPath, patch_at
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
)
from bayplan.reconciler import Reconciler
from bayplan.store import Store
from bayplan.wording import count

T = TypeVar("T", bound=Object)
R = TypeVar("R", bound=Reconciler)


class Actors(Protocol):
    """A world, as far as a kind may look into it."""

    api: ApiServer

    def actor(self, kind: type[R]) -> R: ...


class Count(NamedTuple):
    """A number in a workload's spec, and where it is written."""

    value: int
    path: tuple[str, ...]

    def patch(self, value: int) -> Document:
        """A merge patch that sets it."""
        return patch_at(self.path, value)


class WorkloadKind(Generic[T]):
    """One kind whose objects own pods, directly or through other workloads.

    Findings, fixes, budgets and autoscalers ask the kind, and never list kinds. The built-in workloads
    implement it, and so does an add-on for each of its own. It holds no state. The defaults suit a resource
    that controls its pods itself, and has their template at `spec.template`.
    """

    # Whether a new template replaces the pods that are there.
    rolls_out = True
    # Whether a pod's successor has its name, and so waits until the pod is gone.
    reuses_names = False
    # Whether a pod that has failed for good keeps its place, so that no other is made.
    keeps_failed_pods = False
    # Whether its spec can hardly be changed once it exists.
    is_immutable = False
    # The label by which a pod names its workload, where the pod may outlive the Job between the two.
    name_label = ""

    def __init__(self, view: type[T]) -> None:
        self.view = view

    @property
    def failing_noun(self) -> str:
        """What a finding says has failed."""
        return self.view.__name__

    def progress(self, world: Actors, workload: T) -> Progress:
        raise NotImplementedError

    def pods(self, store: Store, workload: T) -> list[Pod]:
        """All of them, terminating and finished ones too."""
        return controlled_pods(store, workload)

    def template_path(self, workload: T, pod: Pod | None) -> FieldPath:
        """Where the template of that pod is written."""
        return "spec", "template"

    def template_holder(self, store: Store, workload: T) -> Object:
        """The object in which `template_path` starts: itself, or one that it borrows its template from."""
        return workload

    def scale(self, workload: T) -> Count | None:
        """The replicas of its scale subresource, if the kind has one."""
        return None

    def retries(self, workload: T) -> Count | None:
        """How often it starts again before it fails, if it counts that."""
        return None

    def outdated(self, world: Actors, workload: T) -> list[Object]:
        """For a kind that does not roll out: its pods or Jobs that an earlier template made."""
        return []

    def why_stalled(self, workload: T, state: Progress) -> Iterable[str]:
        """For an add-on's kind: sentences on where its rollout stops, and why no old pod makes room."""
        return ()

    def why_no_more_pods(self, workload: T, state: Progress, pods: list[Pod]) -> Iterable[str]:
        """Sentences on why some of its pods are not even made."""
        return ()

    def pinned_to(self, world: Actors, workload: T) -> Iterable[str]:
        """The nodes that it binds some of its pods to by itself, and at which it waits for them."""
        return ()


W = TypeVar("W", bound=Workload)


class _BuiltInWorkload(WorkloadKind[W]):
    failing_noun = "Job"

    def progress(self, world: Actors, workload: W) -> Progress:
        return progress(world.api, workload)

    def pods(self, store: Store, workload: W) -> list[Pod]:
        return pods_of_workload(store, workload)


S = TypeVar("S", bound=Deployment | ReplicaSet | ReplicationController | StatefulSet)


class _Replicated(_BuiltInWorkload[S]):
    def scale(self, workload: S) -> Count:
        return Count(workload.spec.replicas, ("spec", "replicas"))


class _StatefulSets(_Replicated[StatefulSet]):
    reuses_names = True

    def why_no_more_pods(self, workload: StatefulSet, state: Progress, pods: list[Pod]) -> Iterable[str]:
        unmade = state.desired - len(pods)
        if workload.spec.pod_management_policy == "OrderedReady" and unmade > 0 and state.refusal is None:
            yield f"OrderedReady holds back the {'pod' if unmade == 1 else count(unmade, 'pod')} after it."


class _Jobs(_BuiltInWorkload[Job]):
    is_immutable = True

    def retries(self, workload: Job) -> Count:
        return Count(workload.spec.backoff_limit or 0, ("spec", "backoffLimit"))


class _CronJobs(_BuiltInWorkload[CronJob]):
    def template_path(self, workload: CronJob, pod: Pod | None) -> FieldPath:
        return "spec", "jobTemplate", "spec", "template"


_BUILT_IN: tuple[WorkloadKind[Any], ...] = (
    _Replicated(Deployment),
    _Replicated(ReplicaSet),
    _Replicated(ReplicationController),
    _StatefulSets(StatefulSet),
    _BuiltInWorkload(DaemonSet),
    _Jobs(Job),
    _CronJobs(CronJob),
)
# By view. Add-ons' kinds join it when they are installed.
WORKLOAD_KINDS: dict[type[Object], WorkloadKind[Any]] = {each.view: each for each in _BUILT_IN}


def workload_kind(obj: Object) -> WorkloadKind[Any] | None:
    """None for an object that is no workload."""
    return WORKLOAD_KINDS.get(type(obj))


def scale_of(obj: Object | None) -> Count | None:
    kind = None if obj is None else workload_kind(obj)
    return kind.scale(obj) if kind else None
