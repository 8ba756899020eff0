"""The custom resources of distributed training: Kubeflow's jobs, Trainer's, and JobSet."""

from __future__ import annotations

import msgspec

from bayplan.objects.maps import ResourceList
from bayplan.objects.meta import Condition, Int32, Int64, Object, ObjectMeta, Time, View
from bayplan.objects.storage import ResourceRequirements
from bayplan.objects.workloads import ControllerStatus, JobSpec, PodTemplate

JOB_SET_PREFIX = "jobset.sigs.k8s.io/"
JOB_SET_NAME = f"{JOB_SET_PREFIX}jobset-name"
REPLICATED_JOB = f"{JOB_SET_PREFIX}replicatedjob-name"
TRAINER_GROUP = "trainer.kubeflow.org"


class RoleSpec(View, frozen=True):
    replicas: Int32 | None = None
    restart_policy: str = ""
    template: PodTemplate = PodTemplate()


class SchedulingPolicy(View, frozen=True):
    min_available: Int32 | None = None
    min_resources: ResourceList | None = None
    schedule_timeout_seconds: Int32 | None = None


class RunPolicy(View, frozen=True):
    suspend: bool = False
    clean_pod_policy: str = "None"
    backoff_limit: Int32 | None = None
    active_deadline_seconds: Int64 | None = None
    scheduling_policy: SchedulingPolicy | None = None
    managed_by: str = ""


class ElasticPolicy(View, frozen=True):
    metrics: tuple[View, ...] = ()


class _KubeflowSpec(View, frozen=True):
    run_policy: RunPolicy = RunPolicy()

    @property
    def suspend(self) -> bool:
        return self.run_policy.suspend

    @property
    def managed_by(self) -> str:
        return self.run_policy.managed_by


class TFJobSpec(_KubeflowSpec, frozen=True):
    roles: dict[str, RoleSpec] = msgspec.field(default={}, name="tfReplicaSpecs")
    enable_dynamic_worker: bool = False


class PyTorchJobSpec(_KubeflowSpec, frozen=True):
    roles: dict[str, RoleSpec] = msgspec.field(default={}, name="pytorchReplicaSpecs")
    elastic_policy: ElasticPolicy | None = None


class MPIJobSpec(_KubeflowSpec, frozen=True):
    roles: dict[str, RoleSpec] = msgspec.field(default={}, name="mpiReplicaSpecs")
    launcher_creation_policy: str = "AtStartup"
    run_launcher_as_worker: bool = False


class Counts(View, frozen=True):
    """Of a role's pods, or of a replicated job's Jobs."""

    name: str = ""
    active: Int32 = 0
    succeeded: Int32 = 0


class TrainingStatus(ControllerStatus, frozen=True):
    conditions: tuple[Condition, ...] = ()
    start_time: Time | None = None
    replica_statuses: dict[str, Counts] = {}
    replicated_jobs_status: tuple[Counts, ...] = ()
    # The same, as a TrainJob calls it.
    jobs_status: tuple[Counts, ...] = ()
    restarts: Int32 = 0
    restarts_count_towards_max: Int32 = 0
    # A pod that was taken away while it ran, and whose failure would fail the job.
    interrupted: str = msgspec.field(default="", name="(interrupted)")


class TFJob(Object, frozen=True):
    spec: TFJobSpec = TFJobSpec()
    status: TrainingStatus = TrainingStatus()


class PyTorchJob(Object, frozen=True):
    spec: PyTorchJobSpec = PyTorchJobSpec()
    status: TrainingStatus = TrainingStatus()


class MPIJob(Object, frozen=True):
    spec: MPIJobSpec = MPIJobSpec()
    status: TrainingStatus = TrainingStatus()

    @property
    def v2(self) -> bool:
        """Whether it is the MPI operator's, and not the training operator's kind of the same name."""
        return self.api_version.startswith("kubeflow.org/v2")


class ReplicatedJobSpec(JobSpec, frozen=True):
    completion_mode: str = "Indexed"


class ReplicatedJobTemplate(View, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: ReplicatedJobSpec = ReplicatedJobSpec()


class Dependency(View, frozen=True):
    name: str = ""
    status: str = ""


class ReplicatedJob(View, frozen=True):
    name: str = ""
    group_name: str = "default"
    replicas: Int32 = 1
    depends_on: tuple[Dependency, ...] = ()
    template: ReplicatedJobTemplate = ReplicatedJobTemplate()


class FailureRule(View, frozen=True):
    action: str = "RestartJobSet"
    on_job_failure_reasons: tuple[str, ...] = ()
    on_job_failure_message_patterns: tuple[str, ...] = ()
    target_replicated_jobs: tuple[str, ...] = ()


class FailurePolicy(View, frozen=True):
    max_restarts: Int32 = 0
    rules: tuple[FailureRule, ...] = ()


class JobSetSuccessPolicy(View, frozen=True):
    operator: str = "All"
    target_replicated_jobs: tuple[str, ...] = ()


class StartupPolicy(View, frozen=True):
    startup_policy_order: str = "AnyOrder"


class Network(View, frozen=True):
    enable_dns_hostnames: bool = msgspec.field(default=True, name="enableDNSHostnames")
    subdomain: str = ""


class JobSetSpec(View, frozen=True):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    network: Network = Network()
    success_policy: JobSetSuccessPolicy = JobSetSuccessPolicy()
    failure_policy: FailurePolicy | None = None
    startup_policy: StartupPolicy = StartupPolicy()
    suspend: bool = False
    managed_by: str = ""

    def awaits_completion_of(self, name: str | None) -> bool:
        return any(Dependency(name or "", "Complete") in each.depends_on for each in self.replicated_jobs)


class JobSet(Object, frozen=True):
    spec: JobSetSpec = JobSetSpec()
    status: TrainingStatus = TrainingStatus()


class RuntimeRef(View, frozen=True):
    name: str = ""
    kind: str = "ClusterTrainingRuntime"
    api_group: str = TRAINER_GROUP


class Trainer(View, frozen=True):
    image: str = ""
    num_nodes: Int32 | None = None
    resources_per_node: ResourceRequirements | None = None


class TrainJobSpec(View, frozen=True):
    runtime_ref: RuntimeRef = RuntimeRef()
    trainer: Trainer = Trainer()
    suspend: bool = False
    active_deadline_seconds: Int64 = 0
    managed_by: str = f"{TRAINER_GROUP}/trainjob-controller"


class TrainJob(Object, frozen=True):
    spec: TrainJobSpec = TrainJobSpec()
    status: TrainingStatus = TrainingStatus()


class MPIPolicy(View, frozen=True):
    run_launcher_as_node: bool = False


class MLPolicy(View, frozen=True):
    num_nodes: Int32 = 1
    torch: View | None = None
    mpi: MPIPolicy | None = None


class CoschedulingPolicy(View, frozen=True):
    schedule_timeout_seconds: Int32 = 60


class PodGroupPolicy(View, frozen=True):
    coscheduling: CoschedulingPolicy | None = None
    volcano: View | None = None


class RuntimeSpec(View, frozen=True):
    """Its JobSet template is read from the document."""

    ml_policy: MLPolicy = MLPolicy()
    pod_group_policy: PodGroupPolicy = PodGroupPolicy()


class TrainingRuntime(Object, frozen=True):
    spec: RuntimeSpec = RuntimeSpec()


class ClusterTrainingRuntime(Object, frozen=True):
    spec: RuntimeSpec = RuntimeSpec()


Runtime = TrainingRuntime | ClusterTrainingRuntime
KubeflowJob = TFJob | PyTorchJob | MPIJob
TrainingJob = TFJob | PyTorchJob | MPIJob | JobSet | TrainJob


def ending(job: TrainingJob) -> Condition | None:
    for condition in job.status.conditions:
        if condition.type in ("Succeeded", "Completed", "Complete", "Failed") and condition.status == "True":
            return condition
    return None


def managed_elsewhere(job: TrainingJob) -> bool:
    manager = job.spec.managed_by
    return bool(manager) and not manager.startswith(("kubeflow.org/", TRAINER_GROUP, JOB_SET_PREFIX))
