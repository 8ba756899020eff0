"""How far a training job has got."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import NamedTuple

from bayplan.addons.training.child_jobs import job_names, pods_at_once
from bayplan.addons.training.operator import unseen_names
from bayplan.addons.training.roles import roles_of
from bayplan.addons.training.views import JobSet, KubeflowJob, TFJob, ending, managed_elsewhere
from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.owners import children, controlled_pods
from bayplan.controllers.workloads.progress import Progress, progress, refused_without_end
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import Job
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown


class _PodSet(NamedTuple):
    """The pod counts of one of a job's own pods or Jobs, or of one that only its status shows."""

    name: str
    active: int = 0
    ready: int = 0
    pending: int = 0
    terminating: int = 0
    unseen: int = 0


def training_progress(
    api: ApiServer, job: JobSet | KubeflowJob, outdated: Set[str] = frozenset()
) -> Progress:
    """The sum over its pods and Jobs. `outdated` names those that an earlier template made."""
    store, end = api.store, ending(job)
    pods = [pod for pod in controlled_pods(store, job) if not pod.finished]
    jobs = {each.metadata.name: progress(api, each) for each in children(store, job, Job)}
    wanted = _wanted(store, job)
    parts = list(_parts(job, pods, jobs, wanted))
    old_parts = [part for part in parts if part.name in outdated]
    old = sum(part.active for part in old_parts)
    is_idle = end is not None or job.spec.suspend or managed_elsewhere(job)
    held = ""
    if job.spec.suspend and end is None:
        held = "suspended"
    elif old and not is_idle:
        held = "no rollout"
    refusals = (api.failed_creates.get(job.ref), *[each.refusal for each in jobs.values()])
    return Progress(
        desired=0 if is_idle else _desired(wanted, jobs),
        ready=sum(part.ready for part in parts),
        pending=sum(part.pending for part in parts),
        updated=sum(part.active for part in parts) - old,
        old=old,
        old_ready=sum(part.ready for part in old_parts),
        terminating=sum(part.terminating for part in parts),
        held=held,
        refusal=next(filter(None, refusals), None),
        looping=next((pod for pod in pods if pod.active and refused_without_end(pod)), None),
        failure=end if end is not None and end.type == "Failed" else None,
        complete=end is not None and end.type != "Failed",
        unseen=sum(part.unseen for part in parts),
        unknown=None if end else _unknown(job, outdated, jobs),
    )


def _parts(
    job: JobSet | KubeflowJob, pods: list[Pod], jobs: dict[str, Progress], wanted: dict[str, int]
) -> Iterator[_PodSet]:
    for pod in pods:
        if pod.active:
            yield _PodSet(
                pod.metadata.name, active=1, ready=int(pod.ready), pending=int(not pod.spec.node_name)
            )
        else:
            yield _PodSet(pod.metadata.name, terminating=1)
    for name, each in jobs.items():
        yield _PodSet(name, each.updated, each.ready, each.pending, each.terminating, each.unseen)
    for name in unseen_names(job):
        number = wanted.get(name, 0)
        yield _PodSet(name, active=number, ready=number, unseen=number)


def _desired(wanted: dict[str, int], jobs: dict[str, Progress]) -> int:
    """A Job that runs knows better than the spec how many pods it still wants."""
    running = {name: each.desired for name, each in jobs.items() if not each.held}
    return sum(running.get(name, number) for name, number in wanted.items())


def _wanted(store: Store, job: JobSet | KubeflowJob) -> dict[str, int]:
    """By the name of each pod or Job that it is to have, the pods that this stands for."""
    if isinstance(job, JobSet):
        return {
            name: pods_at_once(part) for part in job.spec.replicated_jobs for name in job_names(job, part)
        }
    dynamic = isinstance(job, TFJob) and job.spec.enable_dynamic_worker
    phases = {pod.metadata.name: pod.status.phase for pod in controlled_pods(store, job)}
    return {
        name: 1
        for role in roles_of(job)
        for name in role.names
        if phases.get(name) != "Succeeded"
        and not (phases.get(name) == "Failed" and dynamic and role.name == "worker")
    }


def _unknown(job: JobSet | KubeflowJob, outdated: Set[str], jobs: dict[str, Progress]) -> Unknown | None:
    if outdated and isinstance(job, JobSet):
        reason = "its command or env is changed, which its webhook is likely to refuse as immutable"
        return Unknown(job.ref, reason, Cause.WEBHOOK)
    if managed_elsewhere(job):
        return Unknown(job.ref, f"it is managed by {job.spec.managed_by}", Cause.NOT_PLAYED)
    if name := job.status.interrupted:
        reason = (
            f"{name} is stopped and made again, but its restartPolicy lets the whole job fail"
            " if the operator first sees it exit with an error"
        )
        return Unknown(job.ref, reason, Cause.CHANCE)
    return next((each.unknown._replace(object=job.ref) for each in jobs.values() if each.unknown), None)
