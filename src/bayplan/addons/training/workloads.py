"""Training jobs as workloads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from bayplan.addons.training.job_set import JobSetController
from bayplan.addons.training.kubeflow import KubeflowOperator
from bayplan.addons.training.progress import training_progress
from bayplan.addons.training.views import (
    JOB_SET_NAME,
    REPLICATED_JOB,
    JobSet,
    KubeflowJob,
    MPIJob,
    PyTorchJob,
    RoleSpec,
    TrainJob,
)
from bayplan.controllers.workloads.kinds import Actors, Count, WorkloadKind
from bayplan.controllers.workloads.owners import children, controlled_pods
from bayplan.controllers.workloads.progress import Progress
from bayplan.objects.meta import Object
from bayplan.objects.paths import FieldPath, Item
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import Job
from bayplan.store import Store
from bayplan.wording import agree, listing

T = TypeVar("T", bound=JobSet | KubeflowJob)


def _outdated_names(world: Actors, job: JobSet | KubeflowJob) -> set[str]:
    """The names of its pods and Jobs that an earlier template made."""
    if isinstance(job, JobSet):
        return world.actor(JobSetController).outdated(job)
    return world.actor(KubeflowOperator).outdated(job)


class _TrainingJobs(WorkloadKind[T]):
    rolls_out = False
    is_immutable = True

    def progress(self, world: Actors, workload: T) -> Progress:
        return training_progress(world.api, workload, _outdated_names(world, workload))

    def outdated(self, world: Actors, workload: T) -> list[Object]:
        store, names = world.api.store, _outdated_names(world, workload)
        made: list[Object] = [*controlled_pods(store, workload), *children(store, workload, Job)]
        return [each for each in made if each.metadata.name in names]

    def pods(self, store: Store, workload: T) -> list[Pod]:
        makers = (workload, *children(store, workload, Job))
        return [pod for maker in makers for pod in controlled_pods(store, maker)]


class KubeflowJobs(_TrainingJobs[KubeflowJob]):
    reuses_names = True
    keeps_failed_pods = True

    def template_path(self, workload: KubeflowJob, pod: Pod | None) -> FieldPath:
        labels = pod.metadata.labels.items() if pod else ()
        names = [value for key, value in labels if key.endswith(("/replica-type", "/job-role"))]
        role = next((each for each in workload.spec.roles if each.lower() in names), "")
        return "spec", f"{workload.kind.removesuffix('Job').lower()}ReplicaSpecs", role, "template"

    def scale(self, workload: KubeflowJob) -> Count | None:
        """Only a PyTorchJob has one, and it counts only the workers."""
        if not isinstance(workload, PyTorchJob):
            return None
        workers = workload.spec.roles.get("Worker", RoleSpec()).replicas or 0
        return Count(workers, ("spec", "pytorchReplicaSpecs", "Worker", "replicas"))

    def why_no_more_pods(self, workload: KubeflowJob, state: Progress, pods: list[Pod]) -> Iterator[str]:
        if isinstance(workload, MPIJob) and workload.spec.launcher_creation_policy == "WaitForWorkersReady":
            launcher = f"{workload.metadata.name}-launcher"
            if not any(pod.metadata.name.startswith(launcher) for pod in pods):
                yield "The launcher is not made until every worker is ready."


class TrainJobs(WorkloadKind[TrainJob]):
    rolls_out = False
    is_immutable = True

    def progress(self, world: Actors, workload: TrainJob) -> Progress:
        from bayplan.addons.training.trainer.workload import train_job_progress

        return train_job_progress(world, workload)

    def pods(self, store: Store, workload: TrainJob) -> list[Pod]:
        return [
            pod for each in children(store, workload, JobSet) for pod in JobSets(JobSet).pods(store, each)
        ]


class JobSets(_TrainingJobs[JobSet]):
    # One that starts over leaves pods whose Job is gone.
    name_label = JOB_SET_NAME

    def template_path(self, workload: JobSet, pod: Pod | None) -> FieldPath:
        part = pod.metadata.labels.get(REPLICATED_JOB) if pod else None
        return "spec", "replicatedJobs", Item("name", part), "template", "spec", "template"

    def retries(self, workload: JobSet) -> Count:
        policy = workload.spec.failure_policy
        return Count(policy.max_restarts if policy else 0, ("spec", "failurePolicy", "maxRestarts"))

    def why_no_more_pods(self, workload: JobSet, state: Progress, pods: list[Pod]) -> Iterator[str]:
        begun = {pod.metadata.labels.get(REPLICATED_JOB) for pod in pods}
        in_order = workload.spec.startup_policy.startup_policy_order == "InOrder"
        later = workload.spec.replicated_jobs[1:]
        waiting = [each.name for each in later if each.name not in begun and (in_order or each.depends_on)]
        if waiting:
            rule = "its InOrder startup" if in_order else "dependsOn"
            yield f"{listing(waiting)} {agree(len(waiting), 'is', 'are')} held back by {rule}."
