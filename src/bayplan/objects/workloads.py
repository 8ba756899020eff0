"""The objects that make pods."""

from __future__ import annotations

import msgspec

from bayplan.objects.maps import NO_LABELS, Labels
from bayplan.objects.meta import Condition, DocumentPart, Int32, Int64, Object, ObjectMeta, Time, View
from bayplan.objects.pods import PodSpec
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.storage import ClaimTemplate, ObjectReference

IntOrPercent = Int32 | str


def scaled(amount: int | str, total: int, *, round_up: bool) -> int:
    """Resolve a count or a percentage such as "25%". Raises ValueError for any other string."""
    if isinstance(amount, int):
        return amount
    if not amount.endswith("%"):
        raise ValueError(f"{amount!r} is not a percentage")
    product = int(amount[:-1]) * total
    return -(-product // 100) if round_up else product // 100


class PodTemplate(View, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


class ReplicaSetSpec(View, frozen=True):
    replicas: Int32 = 1
    min_ready_seconds: Int32 = 0
    selector: LabelSelector | None = None
    template: PodTemplate = PodTemplate()


class Unseen(View, frozen=True):
    """Running pods that a workload's status counts and the dump leaves out."""

    count: int = 0
    # Their ordinals or nodes, and their revision, where the kind has those.
    places: frozenset[str] = frozenset()
    revision: str = ""


class ControllerStatus(View, frozen=True):
    observed_generation: Int64 = 0
    # None until it has been worked out. The odd name keeps any input from setting it.
    unseen: Unseen | None = msgspec.field(default=None, name="(unseen)")


class ReplicaStatus(ControllerStatus, frozen=True):
    replicas: Int32 = 0
    terminating_replicas: Int32 = 0
    ready_replicas: Int32 = 0
    available_replicas: Int32 = 0
    updated_replicas: Int32 = 0
    conditions: tuple[Condition, ...] = ()


class ReplicaSet(Object, frozen=True):
    spec: ReplicaSetSpec = ReplicaSetSpec()
    status: ReplicaStatus = ReplicaStatus()


class ReplicationControllerSpec(View, frozen=True):
    replicas: Int32 = 1
    min_ready_seconds: Int32 = 0
    match_labels: Labels = msgspec.field(default=NO_LABELS, name="selector")
    template: PodTemplate = PodTemplate()

    @property
    def selector(self) -> LabelSelector:
        return LabelSelector(self.match_labels or self.template.metadata.labels)


class ReplicationController(Object, frozen=True):
    spec: ReplicationControllerSpec = ReplicationControllerSpec()
    status: ReplicaStatus = ReplicaStatus()


class RollingUpdate(View, frozen=True):
    """None stands for the default, which differs by kind."""

    max_surge: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    partition: Int32 = 0


class Strategy(View, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class DeploymentSpec(ReplicaSetSpec, frozen=True):
    strategy: Strategy = Strategy()
    paused: bool = False
    progress_deadline_seconds: Int32 = 600
    revision_history_limit: Int32 = 10


class DeploymentStatus(ReplicaStatus, frozen=True):
    # None where the API server is too old to write it.
    terminating_replicas: Int32 | None = None  # type: ignore[assignment]


class Deployment(Object, frozen=True):
    spec: DeploymentSpec = DeploymentSpec()
    status: DeploymentStatus = DeploymentStatus()


class Ordinals(View, frozen=True):
    start: Int32 = 0


class ClaimRetentionPolicy(View, frozen=True):
    when_deleted: str = "Retain"
    when_scaled: str = "Retain"


class StatefulSetSpec(ReplicaSetSpec, frozen=True):
    update_strategy: Strategy = Strategy()
    pod_management_policy: str = "OrderedReady"
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    persistent_volume_claim_retention_policy: ClaimRetentionPolicy = ClaimRetentionPolicy()


class StatefulSetStatus(ReplicaStatus, frozen=True):
    current_revision: str = ""
    update_revision: str = ""


class StatefulSet(Object, frozen=True):
    spec: StatefulSetSpec = StatefulSetSpec()
    status: StatefulSetStatus = StatefulSetStatus()


class DaemonSetSpec(View, frozen=True):
    min_ready_seconds: Int32 = 0
    selector: LabelSelector | None = None
    template: PodTemplate = PodTemplate()
    update_strategy: Strategy = Strategy()
    template_generation: Int64 = 0


class DaemonSetStatus(ControllerStatus, frozen=True):
    desired_number_scheduled: Int32 = 0
    current_number_scheduled: Int32 = 0
    updated_number_scheduled: Int32 = 0
    number_ready: Int32 = 0


class DaemonSet(Object, frozen=True):
    spec: DaemonSetSpec = DaemonSetSpec()
    status: DaemonSetStatus = DaemonSetStatus()


class ControllerRevision(Object, frozen=True):
    revision: Int64 = 0


class PodConditionPattern(View, frozen=True):
    type: str = ""
    status: str = "True"


class ExitCodes(View, frozen=True):
    operator: str = ""
    # A refusal tells an empty list from none.
    values: tuple[Int32, ...] | None = None


class PodFailureRule(View, frozen=True):
    action: str = ""
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[PodConditionPattern, ...] = ()


class PodFailurePolicy(View, frozen=True):
    rules: tuple[PodFailureRule, ...] = ()


class SuccessRule(View, frozen=True):
    succeeded_indexes: str | None = None
    succeeded_count: Int32 | None = None


class SuccessPolicy(View, frozen=True):
    rules: tuple[SuccessRule, ...] = ()


class JobSpec(View, frozen=True):
    parallelism: Int32 | None = None
    completions: Int32 | None = None
    completion_mode: str = "NonIndexed"
    suspend: bool = False
    backoff_limit: Int32 | None = None
    backoff_limit_per_index: Int32 | None = None
    max_failed_indexes: Int32 | None = None
    success_policy: SuccessPolicy | None = None
    active_deadline_seconds: Int64 | None = None
    ttl_seconds_after_finished: Int32 | None = None
    pod_failure_policy: PodFailurePolicy | None = None
    pod_replacement_policy: str = ""
    managed_by: str = ""
    manual_selector: bool = False
    selector: LabelSelector | None = None
    template: PodTemplate = PodTemplate()


class JobStatus(ControllerStatus, frozen=True):
    active: Int32 = 0
    succeeded: Int32 = 0
    failed: Int32 = 0
    completed_indexes: str = ""
    failed_indexes: str = ""
    start_time: Time | None = None
    completion_time: Time | None = None
    conditions: tuple[Condition, ...] = ()


class Job(Object, frozen=True):
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()
    # For a Job that an operator made, which has only its view: the document of its pod template.
    template: DocumentPart | None = msgspec.field(default=None, name="(template)")


class JobTemplate(View, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: JobSpec = JobSpec()


class CronJobSpec(View, frozen=True):
    schedule: str = ""
    time_zone: str | None = None
    suspend: bool = False
    concurrency_policy: str = "Allow"
    starting_deadline_seconds: Int64 | None = None
    successful_jobs_history_limit: Int32 = 3
    failed_jobs_history_limit: Int32 = 1
    job_template: JobTemplate = JobTemplate()

    @property
    def template(self) -> PodTemplate:
        return self.job_template.spec.template


class CronJobStatus(View, frozen=True):
    last_schedule_time: Time | None = None
    # It is new or changed, and no Job has been made from it since.
    untried: bool = msgspec.field(default=False, name="(untried)")


class CronJob(Object, frozen=True):
    spec: CronJobSpec = CronJobSpec()
    status: CronJobStatus = CronJobStatus()


class AutoscalerSpec(View, frozen=True):
    scale_target_ref: ObjectReference = ObjectReference()
    min_replicas: Int32 = 1
    max_replicas: Int32 = 0


class HorizontalPodAutoscaler(Object, frozen=True):
    spec: AutoscalerSpec = AutoscalerSpec()


Workload = Deployment | ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job | CronJob

# Marks a stand-in for an owner that a dump leaves out.
INFERRED = "bayplan/inferred"


def is_inferred(obj: Object) -> bool:
    return INFERRED in obj.metadata.annotations
