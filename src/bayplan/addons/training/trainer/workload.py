"""A TrainJob as the workload of its JobSet's pods."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from bayplan.addons.training.trainer.controller import job_set_of
from bayplan.addons.training.trainer.runtimes import runtime_of
from bayplan.addons.training.views import JobSet, TrainJob, ending, managed_elsewhere
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS, Actors
from bayplan.controllers.workloads.progress import Progress
from bayplan.findings.unknowns.custom_resources import about_ignored_fields
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown


def train_job_progress(world: Actors, job: TrainJob) -> Progress:
    store, end = world.api.store, ending(job)
    job_set, refusal = job_set_of(store, job), world.api.failed_creates.get(job.ref)
    if job_set is not None:
        state = WORKLOAD_KINDS[JobSet].progress(world, job_set)
    else:
        runtime, desired = runtime_of(store, job), 0
        if runtime and not (job.spec.suspend or job.terminating or managed_elsewhere(job)):
            desired = job.spec.trainer.num_nodes or runtime.spec.ml_policy.num_nodes
        state = Progress(desired, 0, 0, 0, held="suspended" if job.spec.suspend else "", refusal=refusal)
    if end is not None:
        failed = end.type == "Failed"
        return replace(state, desired=0, failure=end if failed else None, complete=not failed, unknown=None)
    unknown = next(iter(_unknowns(store, job, job_set)), state.unknown)
    return replace(state, unknown=unknown and unknown._replace(object=job.ref))


def _unknowns(store: Store, job: TrainJob, job_set: JobSet | None) -> Iterable[Unknown]:
    reference, runtime = job.spec.runtime_ref, runtime_of(store, job)
    if managed_elsewhere(job):
        yield Unknown(job.ref, f"it is managed by {job.spec.managed_by}", Cause.NOT_PLAYED)
    elif runtime is None and job_set is None:
        reason = (
            f"its {reference.kind} {reference.name} is not in the input, so its pods are not known:"
            f" add the output of `kubectl get {reference.kind.lower()}s -A -o json`"
        )
        yield Unknown(job.ref, reason, Cause.NOT_IN_INPUT)
    elif runtime is not None and job_set is not None and not job_set.from_cluster:
        if runtime.spec.pod_group_policy.volcano:
            reason = f"its runtime {reference.name} makes it a gang of Volcano's, which bayplan does not play"
            yield Unknown(job.ref, reason, Cause.NOT_PLAYED)
        for each in filter(None, map(about_ignored_fields, (runtime, job_set))):
            yield each._replace(reason=f"as to its runtime {reference.name}, {each.reason}")
