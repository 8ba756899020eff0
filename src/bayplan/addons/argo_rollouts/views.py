"""The fields of a Rollout that are read."""

from __future__ import annotations

import msgspec

from bayplan.objects.meta import Condition, Int32, Object, ObjectMeta, Time, View
from bayplan.objects.workloads import IntOrPercent, ReplicaSetSpec

POD_HASH = "rollouts-pod-template-hash"
SCALE_DOWN_AT = "scale-down-deadline"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Present(View, frozen=True):
    """A map of which only the presence counts."""


class AnalysisTemplateRef(View, frozen=True):
    template_name: str = ""
    cluster_scope: bool = False


class Analysis(View, frozen=True):
    templates: tuple[AnalysisTemplateRef, ...] = ()


class ExperimentPods(View, frozen=True):
    name: str = ""
    spec_ref: str = ""
    replicas: Int32 = 1
    metadata: ObjectMeta = ObjectMeta()


class Timed(View, frozen=True):
    """A pause or an experiment."""

    duration: IntOrPercent | None = None
    templates: tuple[ExperimentPods, ...] = ()


class CanaryScale(View, frozen=True):
    weight: Int32 | None = None
    replicas: Int32 | None = None
    match_traffic_weight: bool = False


class CanaryStep(View, frozen=True):
    set_weight: Int32 | None = None
    set_canary_scale: CanaryScale | None = None
    pause: Timed | None = None
    experiment: Timed | None = None
    analysis: Analysis | None = None
    set_header_route: Present | None = None
    set_mirror_route: Present | None = None
    plugin: Present | None = None


class IstioRouting(View, frozen=True):
    destination_rule: Present | None = None


class TrafficRouting(View, frozen=True):
    max_traffic_weight: Int32 | None = None
    managed_routes: tuple[Present, ...] | None = None
    istio: IstioRouting | None = None
    alb: Present | None = None
    nginx: Present | None = None
    smi: Present | None = None
    apisix: Present | None = None
    ambassador: Present | None = None
    app_mesh: Present | None = None
    traefik: Present | None = None
    plugins: Present | None = None


class Preference(View, frozen=True):
    weight: Int32 = 0


class VersionsApart(View, frozen=True):
    required: Present | None = msgspec.field(default=None, name=REQUIRED)
    preferred: Preference | None = msgspec.field(default=None, name=PREFERRED)


class PingPong(View, frozen=True):
    ping_service: str = ""
    pong_service: str = ""


class ProgressThreshold(View, frozen=True):
    type: str = ""
    value: Int32 = 0


class EitherStrategy(View, frozen=True):
    max_unavailable: IntOrPercent = "25%"
    anti_affinity: VersionsApart | None = None
    scale_down_delay_seconds: Int32 | None = None
    scale_down_delay_revision_limit: Int32 | None = None
    abort_scale_down_delay_seconds: Int32 | None = None


class Canary(EitherStrategy, frozen=True):
    steps: tuple[CanaryStep, ...] = ()
    max_surge: IntOrPercent = "25%"
    traffic_routing: TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: Int32 = 0
    replica_progress_threshold: ProgressThreshold | None = None
    analysis: Analysis | None = None
    stable_service: str = ""
    canary_service: str = ""
    ping_pong: PingPong | None = None
    new_metadata: ObjectMeta = msgspec.field(default=ObjectMeta(), name="canaryMetadata")
    stable_metadata: ObjectMeta = ObjectMeta()


class BlueGreen(EitherStrategy, frozen=True):
    active_service: str = ""
    preview_service: str = ""
    preview_replica_count: Int32 | None = None
    auto_promotion_enabled: bool = True
    auto_promotion_seconds: Int32 = 0
    pre_promotion_analysis: Analysis | None = None
    post_promotion_analysis: Analysis | None = None
    new_metadata: ObjectMeta = msgspec.field(default=ObjectMeta(), name="previewMetadata")
    stable_metadata: ObjectMeta = msgspec.field(default=ObjectMeta(), name="activeMetadata")


class RolloutStrategy(View, frozen=True):
    canary: Canary | None = None
    blue_green: BlueGreen | None = None


class WorkloadRef(View, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    scale_down: str = ""


class RollbackWindow(View, frozen=True):
    revisions: Int32 = 0


class RolloutSpec(ReplicaSetSpec, frozen=True):
    strategy: RolloutStrategy = RolloutStrategy()
    workload_ref: WorkloadRef | None = None
    paused: bool = False
    restart_at: Time | None = None
    rollback_window: RollbackWindow = RollbackWindow()
    revision_history_limit: Int32 = 10
    progress_deadline_seconds: Int32 = 600
    progress_deadline_abort: bool = False

    @property
    def chosen(self) -> Canary | BlueGreen:
        return self.strategy.blue_green or self.strategy.canary or Canary()

    @property
    def steps(self) -> tuple[CanaryStep, ...]:
        return self.strategy.canary.steps if self.strategy.canary else ()

    @property
    def is_side_by_side(self) -> bool:
        """Whether traffic is switched by Services or a router, and so maxSurge has no say."""
        return isinstance(self.chosen, BlueGreen) or self.chosen.traffic_routing is not None


class Course(View, frozen=True):
    """How far a Rollout has got, in the simulated controller's own terms."""

    # The digest of the template that was last seen, and the steps then.
    template: str = ""
    steps: tuple[CanaryStep, ...] = ()
    # The hashes of the ReplicaSet that has that template, and of the one that was last promoted.
    current: str = ""
    stable: str = ""
    # A canary's step, or a blue-green update's stage, and the end of its wait if that has begun.
    step: int = 0
    waits_until: Time | None = None
    aborted: bool = False
    # For a dumped Rollout that has since been only scaled or restarted: its spec. No pause of it is promoted.
    as_dumped: RolloutSpec | None = None
    # Whether such a Rollout has come to a pause.
    parked: bool = False
    # The restartAt that was last seen, the uids of the pods that are yet to go, and the budgets in the way.
    restart_at: Time | None = None
    to_restart: frozenset[str] = frozenset()
    restart_refused_by: tuple[str, ...] = ()
    # Why the controller rejects it, and the complaints that a dump shows it not to make.
    fault: str = ""
    tolerated: frozenset[str] = frozenset()
    # Whether a dump shows it to be rejected for a cause that is not played.
    unexplained: bool = False


class BlueGreenStatus(View, frozen=True):
    active_selector: str = ""
    scale_up_preview_check_point: bool = False


class RolloutStatus(View, frozen=True):
    observed_generation: str | int = ""
    workload_observed_generation: str | int = ""
    current_pod_hash: str = ""
    stable_rs: str = msgspec.field(default="", name="stableRS")
    current_step_index: Int32 = 0
    abort: bool = False
    promote_full: bool = False
    replicas: Int32 = 0
    updated_replicas: Int32 = 0
    ready_replicas: Int32 = 0
    blue_green: BlueGreenStatus = BlueGreenStatus()
    conditions: tuple[Condition, ...] = ()
    # None until the controller has seen it. The odd name keeps any input from setting it.
    course: Course | None = msgspec.field(default=None, name="(course)")


class Rollout(Object, frozen=True):
    spec: RolloutSpec = RolloutSpec()
    status: RolloutStatus = RolloutStatus()

    @property
    def course(self) -> Course:
        return self.status.course or Course()
