"""What is particular to training jobs in an answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bayplan.addons.training.views import JobSet, KubeflowJob, PyTorchJob, TrainingJob, TrainJob
from bayplan.controllers.workloads.owners import children
from bayplan.findings.checks import Check
from bayplan.kubelet import JOB_SECONDS
from bayplan.objects.gangs import PodGroup
from bayplan.objects.meta import Object, api_group
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.store import Store
from bayplan.wording import duration, listing


class TrainingCheck(Check):
    partly_played = (PyTorchJob,)

    def why_not_modelled(self, store: Store, obj: Object) -> str:
        is_elastic = (
            isinstance(obj, PyTorchJob) and obj.spec.elastic_policy and obj.spec.elastic_policy.metrics
        )
        return "an elastic job, whose autoscaler sets its workers by load" if is_elastic else ""

    def workload_assumptions(self, run: Run, statuses: Sequence[WorkloadStatus]) -> Iterator[str]:
        return _about_jobs(run.world.store, (each.subject for each in statuses))


def _about_jobs(store: Store, subjects: Iterable[Object]) -> Iterator[str]:
    jobs = [each for each in subjects if isinstance(each, TrainingJob)]
    if jobs:
        yield "A training job needs all its pods at once, and they keep running."
    jobs += [each for job in jobs if isinstance(job, TrainJob) for each in children(store, job, JobSet)]
    parts = ((job.spec, each) for job in jobs if isinstance(job, JobSet) for each in job.spec.replicated_jobs)
    if any(spec.awaits_completion_of(each.name) for spec, each in parts):
        yield f"A Job that others await succeeds as its siblings did, or else in {duration(JOB_SECONDS)}."
    if ungrouped := [
        job.ref
        for job in jobs
        if isinstance(job, KubeflowJob)
        and job.spec.run_policy.scheduling_policy is not None
        and store.get(PodGroup, job.key) is None
    ]:
        yield f"{_why_no_group(store)}, so the schedulingPolicy of {listing(ungrouped)} makes no gang."


def _why_no_group(store: Store) -> str:
    if store.all(PodGroup):
        return "No PodGroup has the job's name"
    others = {api_group(each.api_version) for each in store.all_but_pods() if each.kind == "PodGroup"}
    return f"A PodGroup of {listing(sorted(others))} is not played" if others else "The input has no PodGroup"
