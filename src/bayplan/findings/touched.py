"""The workloads and bare pods that a run changed, and how far each has got."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from bayplan import fast_paths
from bayplan.controllers.workloads.progress import Progress
from bayplan.controllers.workloads.recount import PodChange, Recount
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import DaemonSet, Deployment, ReplicaSet
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, is_subject, status_of, subject_of

# With more changed pods than this, most of a workload's pods are among them.
_MOST_RECOUNTED = 2000


def touched_statuses(
    run: Run, at_first: Mapping[str, WorkloadStatus], accepted: Iterable[Object]
) -> dict[str, WorkloadStatus | None]:
    """By ref. None for one that is gone, or a ready pod. `at_first` has statuses as of `run.before`."""
    journal, world = run.journal, run.world
    subjects = dict(journal.workloads)
    subjects |= {top.ref: top for obj in accepted if is_subject(top := subject_of(world.store, obj))}
    if journal.nodes_joined:
        subjects |= {each.ref: each for each in world.store.all(DaemonSet)}
    subjects |= {pod.ref: pod for pod in journal.bare_pods()}
    touched: dict[str, WorkloadStatus | None] = {}
    since = _Since(run) if fast_paths.enabled and len(journal.last) <= _MOST_RECOUNTED else None
    for ref, subject in subjects.items():
        now = current(world.store, subject)
        if now is None or (isinstance(now, Pod) and now.ready):
            touched[ref] = None
        elif since and (earlier := at_first.get(ref)) and (state := since.progress(earlier.progress, now)):
            touched[ref] = WorkloadStatus(now, state)
        else:
            touched[ref] = status_of(world, now)
    return touched


class _Since:
    """Hands a `Recount` the changes that a run's journal has."""

    def __init__(self, run: Run) -> None:
        self._journal, self._recount = run.journal, Recount(run.before.api, run.world.api, run.journal.nodes)
        has_lost_a_set = any(type(obj) is ReplicaSet for obj in run.journal.deleted.values())
        self._has_same_sets = run.question.change is None and not has_lost_a_set

    def progress(self, earlier: Progress, now: Object) -> Progress | None:
        if type(now) is Deployment and self._has_same_sets and self._changes is not None:
            return self._recount.of_deployment(earlier, now, self._changes.get(now.metadata.uid, ()))
        if type(now) is DaemonSet and self._changes is not None:
            return self._recount.of_daemon_set(earlier, now, self._changes.get(now.metadata.uid, ()))
        return None

    @cached_property
    def _changes(self) -> dict[str, list[PodChange]] | None:
        """By the uid of the pods' workload. None if a pod has changed its owners."""
        journal = self._journal
        changes: dict[str, list[PodChange]] = {}
        for uid, pod in journal.last.items():
            first, owners = journal.first[uid], pod.metadata.owner_references
            if first is not None and first.metadata.owner_references != owners:
                return None
            if owners:
                change = first, None if uid in journal.gone else pod
                changes.setdefault(journal.subject(pod).metadata.uid, []).append(change)
        return changes
