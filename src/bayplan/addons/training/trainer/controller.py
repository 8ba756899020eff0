"""Makes each TrainJob's JobSet, and suspends and resumes it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import ValidationError
from msgspec.structs import replace

from bayplan.addons.training.operator import Operator
from bayplan.addons.training.trainer.runtimes import RUNTIMES, runtime_of
from bayplan.addons.training.views import JOB_SET_NAME, JOB_SET_PREFIX, JobSet, TrainJob, ending
from bayplan.apiserver import Refusal
from bayplan.apiserver.patches import PatchError
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Object, find_condition
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.workloads import Job
from bayplan.store import Store

if TYPE_CHECKING:
    from bayplan.addons.training.trainer.rendering import Rendered


def job_set_of(store: Store, job: TrainJob) -> JobSet | None:
    found = store.get(JobSet, job.key)
    owner = found.metadata.controller if found else None
    return found if owner is not None and owner.uid == job.metadata.uid else None


class TrainJobController(Operator[TrainJob]):
    """Trainer's controller. It leaves the Jobs to JobSet's, and never changes a JobSet that runs."""

    name = "trainjob-controller"
    kinds = (TrainJob,)

    def watch(self) -> None:
        self.store.watch(TrainJob, self._job_changed)
        self.store.watch(JobSet, self.child_changed)
        for kind in RUNTIMES.values():
            self.store.watch(kind, self._runtime_changed)

    def _runtime_changed(self, old: Object | None, _new: Object | None) -> None:
        if old is None:
            self.queue.update(dict.fromkeys(job.ref for job in self.store.all(TrainJob)))

    def start(self) -> None:
        for job in self.store.all(TrainJob):
            if job.from_cluster and not ending(job) and self.store.get(JobSet, job.key) is None:
                self._stand_in(job)
        super().start()

    def _stand_in(self, job: TrainJob) -> None:
        """Put back the JobSet of a job that has started, where the dump leaves it out."""
        uid = self._uid_of_job_set(job)
        if (uid or job.status.jobs_status) and (made := self._rendered(job)):
            meta = replace(made.job_set.metadata, uid=uid or f"{job.metadata.uid}-jobset")
            status = replace(made.job_set.status, replicated_jobs_status=job.status.jobs_status)
            self.store.put(replace(made.job_set, metadata=meta, status=status))

    def _uid_of_job_set(self, job: TrainJob) -> str:
        meta = job.metadata
        for pod in self.store.select_pods(meta.namespace, LabelSelector(Labels({JOB_SET_NAME: meta.name}))):
            child = self.store.owner(pod, pod.metadata.controller)
            if isinstance(child, Job) and (owner := child.metadata.controller):
                return owner.uid
            return pod.metadata.labels.get(f"{JOB_SET_PREFIX}jobset-uid", f"{meta.uid}-jobset")
        return ""

    def size(self, job: TrainJob) -> int:
        return job.spec.trainer.num_nodes or 0

    def unseen(self, job: TrainJob) -> Iterable[str]:
        return ()

    def reconcile(self, job: TrainJob) -> None:
        job_set = job_set_of(self.store, job)
        if job_set is not None and ending(job_set):
            return
        if self._is_out_of_time(job):
            self.end(job, "Failed", "DeadlineExceeded", "it runs for longer than its activeDeadlineSeconds")
            if job_set is not None:
                self.api.delete(job_set)
        elif job_set is None:
            self._make_all(job)
        elif job.spec.suspend != job_set.spec.suspend:
            if made := self._rendered(job):
                job_set = _with_placement_of(job_set, made.job_set)
            meta = replace(job_set.metadata, generation=job_set.metadata.generation + 1)
            self.api.update(
                replace(job_set, metadata=meta, spec=replace(job_set.spec, suspend=job.spec.suspend))
            )

    def _is_out_of_time(self, job: TrainJob) -> bool:
        """The time counts from its creation, and anew from each resumption."""
        if not job.spec.active_deadline_seconds:
            return False
        was_suspended = find_condition(job.status.conditions, "Suspended")
        if job.spec.suspend:
            if job.status.start_time is not None:
                self.write(job, start_time=None)
            return False
        if job.status.start_time is None:
            began = was_suspended.last_transition_time if was_suspended else job.metadata.creation_timestamp
            has_run = job.status.jobs_status and not (was_suspended and was_suspended.status == "True")
            job = self.write(job, start_time=(began if has_run else None) or self.clock.now)
        return self.overdue(job, job.spec.active_deadline_seconds)

    def _make_all(self, job: TrainJob) -> None:
        if made := self._rendered(job):
            lacking = [each for each in made.others if self.store.find(*each.identity) is None]
            if all(self.make(job, each) for each in lacking):
                self.make(job, made.job_set)

    def _rendered(self, job: TrainJob) -> Rendered | None:
        if (runtime := runtime_of(self.store, job)) is None:
            return None
        from bayplan.addons.training.trainer.rendering import render

        try:
            return render(self.store, job, runtime)
        except (PatchError, ValidationError) as error:
            self._refusal = Refusal(f"its runtime and its overrides make no valid JobSet: {error}", "Invalid")
            return None


def _with_placement_of(job_set: JobSet, wanted: JobSet) -> JobSet:
    """A JobSet with the few fields that may change while it is suspended taken from another."""
    specs = {part.name: part.template.spec.template.spec for part in wanted.spec.replicated_jobs}
    parts = []
    for part in job_set.spec.replicated_jobs:
        template = part.template.spec.template
        new = specs.get(part.name, template.spec)
        spec = replace(
            template.spec,
            node_selector=new.node_selector,
            tolerations=new.tolerations,
            scheduling_gates=new.scheduling_gates,
        )
        job_spec = replace(part.template.spec, template=replace(template, spec=spec))
        parts.append(replace(part, template=replace(part.template, spec=job_spec)))
    return replace(job_set, spec=replace(job_set.spec, replicated_jobs=tuple(parts)))
