"""Pods."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from bayplan.objects.maps import NO_LABELS, NO_RESOURCES, Labels, ResourceList
from bayplan.objects.meta import Condition, DocumentPart, Int32, Int64, Object, Time, View
from bayplan.objects.nodes import Node, Toleration
from bayplan.objects.selectors import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from bayplan.objects.storage import ClaimTemplate, DiskSources, ResourceRequirements

DEFAULT_SCHEDULER = "default-scheduler"
MIRROR = "kubernetes.io/config.mirror"
# The labels that a pod may be given from its node.
TOPOLOGY_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
# The phases of a pod that has run to its end.
FINISHED = ("Succeeded", "Failed")

_NODE_NAME = "metadata.name"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class ContainerPort(View, frozen=True):
    container_port: Int32 = 0
    host_port: Int32 = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = "TCP"


class RestartRule(View, frozen=True):
    action: str = ""


class Container(View, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()

    @property
    def sidecar(self) -> bool:
        """Whether an init container keeps running beside the others."""
        return self.restart_policy == "Always"


class ClaimSource(View, frozen=True):
    claim_name: str = ""


class EphemeralSource(View, frozen=True):
    volume_claim_template: ClaimTemplate | None = None


class EmptyDirSource(View, frozen=True):
    medium: str = ""


class ImageSource(View, frozen=True):
    reference: str = ""


class Volume(DiskSources, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDirSource | None = None
    image: ImageSource | None = None

    def claim_name(self, pod_name: str) -> str | None:
        if self.persistent_volume_claim is not None:
            return self.persistent_volume_claim.claim_name
        return None if self.ephemeral is None else f"{pod_name}-{self.name}"


class PreferredSchedulingTerm(View, frozen=True):
    weight: Int32 = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(View, frozen=True):
    required: NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredSchedulingTerm, ...] = msgspec.field(default=(), name=_PREFERRED)


class PodAffinityTerm(View, frozen=True, cache_hash=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(View, frozen=True):
    weight: Int32 = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(View, frozen=True):
    """Affinity or anti-affinity: the two have the same fields."""

    required: tuple[PodAffinityTerm, ...] = msgspec.field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = msgspec.field(default=(), name=_PREFERRED)


class Affinity(View, frozen=True, cache_hash=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


NO_AFFINITY = Affinity()


class TopologySpreadConstraint(View, frozen=True):
    max_skew: Int32 = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Int32 | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class Named(View, frozen=True):
    name: str = ""


class PodResourceClaim(View, frozen=True):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class ReadinessGate(View, frozen=True):
    condition_type: str = ""


class PodSpec(View, frozen=True, cache_hash=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements | None = None
    overhead: ResourceList = NO_RESOURCES
    volumes: tuple[Volume, ...] = ()
    node_name: str = ""
    node_selector: Labels = NO_LABELS
    affinity: Affinity = NO_AFFINITY
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[PodResourceClaim, ...] = ()
    readiness_gates: tuple[ReadinessGate, ...] = ()
    priority_class_name: str = ""
    priority: Int32 | None = None
    preemption_policy: str | None = None
    runtime_class_name: str | None = None
    host_network: bool = False
    restart_policy: str = "Always"
    active_deadline_seconds: Int64 | None = None
    termination_grace_period_seconds: Int64 = 30
    os: Named | None = None

    @property
    def has_ephemeral_volumes(self) -> bool:
        """Their claims are named after the pod, which sets it apart from its replicas."""
        return bool(self.volumes) and any(each.ephemeral for each in self.volumes)

    def equal_but_resources(self, other: PodSpec) -> bool:
        """Whether the two differ in no more than their containers' resources."""
        mine, theirs = self.containers, other.containers
        if len(mine) != len(theirs) or replace(self, containers=theirs) != other:
            return False
        if len(mine) == 1:
            return replace(mine[0], resources=theirs[0].resources) == theirs[0]
        return all(
            replace(own, resources=each.resources) == each for own, each in zip(mine, theirs, strict=True)
        )

    def selects(self, node: Node) -> bool:
        """Whether the node meets `nodeSelector` and the required node affinity."""
        labels, required = node.metadata.labels, self.affinity.node_affinity.required
        return self.node_selector.items() <= labels.items() and (
            required is None or required.matches(node.metadata.name, labels)
        )


def with_required_nodes(spec: PodSpec, names: tuple[str, ...] | None) -> PodSpec:
    """Replace the required node affinity by a list of nodes, or with None by nothing."""
    term = NodeSelectorTerm(match_fields=(Requirement(_NODE_NAME, "In", names or ()),))
    nodes = replace(spec.affinity.node_affinity, required=None if names is None else NodeSelector((term,)))
    return replace(spec, affinity=replace(spec.affinity, node_affinity=nodes))


def pinned_node(spec: PodSpec) -> str:
    """The one node that its required node affinity names, as a daemon pod's does. Empty if there is none."""
    required = spec.affinity.node_affinity.required
    for term in required.node_selector_terms if required is not None else ():
        for rule in term.match_fields:
            if rule.key == _NODE_NAME and rule.operator == "In" and len(rule.values) == 1:
                return rule.values[0]
    return ""


class Waiting(View, frozen=True):
    reason: str = ""


class ContainerState(View, frozen=True):
    waiting: Waiting | None = None


class ContainerStatus(View, frozen=True):
    name: str = ""
    restart_count: Int32 = 0
    state: ContainerState = ContainerState()
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = NO_RESOURCES


class RequestMapping(View, frozen=True):
    container_name: str = ""
    resource_name: str = ""


class ExtendedResourceClaimStatus(View, frozen=True):
    """The claim that the scheduler made for the extended resources which devices provide."""

    resource_claim_name: str = ""
    request_mappings: tuple[RequestMapping, ...] = ()


class PodStatus(View, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    start_time: Time | None = None
    nominated_node_name: str = ""
    qos_class: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()
    extended_resource_claim_status: ExtendedResourceClaimStatus | None = None
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = NO_RESOURCES


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()
    # For a pod that a controller made: its template's document. No input can set this, nor the next.
    template: DocumentPart | None = msgspec.field(default=None, name="(template)")
    # Documents of pods or templates that have the containers and volumes which webhooks have added.
    injected_from: tuple[DocumentPart, ...] = msgspec.field(default=(), name="(injected)")

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def finished(self) -> bool:
        return self.status.phase in FINISHED

    @property
    def rejected(self) -> bool:
        """Whether its kubelet has refused it. A kubelet says so only in the status's message."""
        return self.status.message.startswith("Pod was rejected")

    @property
    def active(self) -> bool:
        """Neither terminating nor finished."""
        return self.metadata.deletion_timestamp is None and self.status.phase not in FINISHED

    @property
    def ready(self) -> bool:
        """A hand-written Running pod, which has no conditions, is ready."""
        status = self.status
        for condition in status.conditions:
            if condition.type == "Ready":
                return condition.status == "True"
        return status.phase == "Running" and not status.conditions

    @property
    def mirror(self) -> bool:
        return MIRROR in self.metadata.annotations

    @property
    def claim_keys(self) -> list[str]:
        """The store keys of the claims that it mounts, ephemeral ones included."""
        meta = self.metadata
        return [
            f"{meta.namespace}/{volume.claim_name(meta.name)}"
            for volume in self.spec.volumes
            if volume.persistent_volume_claim is not None or volume.ephemeral is not None
        ]
