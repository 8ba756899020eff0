"""The objects that govern pods: namespaces, classes, limits, quotas, budgets and Services."""

from __future__ import annotations

import msgspec

from bayplan.objects.maps import NO_LABELS, NO_RESOURCES, Labels, ResourceList
from bayplan.objects.meta import Condition, Int32, Int64, Object, Time, View
from bayplan.objects.nodes import Toleration
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.workloads import IntOrPercent

NAMESPACE_NAME = "kubernetes.io/metadata.name"


class Namespace(Object, frozen=True):
    pass


def namespace_labels(name: str, namespace: Namespace | None) -> Labels:
    """Every namespace carries its own name as a label, also one that the input lacks."""
    return Labels({**(namespace.metadata.labels if namespace else {}), NAMESPACE_NAME: name})


class ServicePort(View, frozen=True):
    port: Int32 = 0
    node_port: Int32 = 0


class ServiceSpec(View, frozen=True):
    selector: Labels = NO_LABELS
    type: str = "ClusterIP"
    ports: tuple[ServicePort, ...] = ()
    allocate_load_balancer_node_ports: bool = True
    publish_not_ready_addresses: bool = False


class Service(Object, frozen=True):
    spec: ServiceSpec = ServiceSpec()


# The PriorityClasses that every cluster has, with their values.
SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class PriorityClass(Object, frozen=True):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(View, frozen=True):
    pod_fixed: ResourceList = NO_RESOURCES


class Scheduling(View, frozen=True):
    node_selector: Labels = NO_LABELS
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    overhead: Overhead | None = None
    scheduling: Scheduling = Scheduling()


class LimitRangeItem(View, frozen=True):
    type: str = ""
    min: ResourceList = NO_RESOURCES
    max: ResourceList = NO_RESOURCES
    default: ResourceList = NO_RESOURCES
    default_request: ResourceList = NO_RESOURCES
    max_limit_request_ratio: ResourceList = NO_RESOURCES


class LimitRangeSpec(View, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class ScopeRequirement(View, frozen=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class ScopeSelector(View, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(View, frozen=True):
    hard: ResourceList = NO_RESOURCES
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuotaStatus(View, frozen=True):
    hard: ResourceList = NO_RESOURCES
    used: ResourceList = NO_RESOURCES


class ResourceQuota(Object, frozen=True):
    spec: ResourceQuotaSpec = ResourceQuotaSpec()
    status: ResourceQuotaStatus = ResourceQuotaStatus()


class BudgetSpec(View, frozen=True):
    selector: LabelSelector | None = None
    min_available: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(View, frozen=True):
    observed_generation: Int64 = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    expected_pods: Int32 = 0
    disrupted_pods: dict[str, Time] = {}
    conditions: tuple[Condition, ...] = ()


class Withheld(View, frozen=True):
    """Why an operator that is played keeps one of its budgets shut."""

    # For the add-on's own fixes: its name for the cause, and the objects concerned.
    cause: str
    names: tuple[str, ...]
    # A clause that follows a colon, and a sentence that follows that.
    why: str
    detail: str = ""
    # Whether it would be shut however healthy everything were.
    by_design: bool = False
    # If the input cannot tell that it stays shut: what it lacks, as a clause.
    doubt: str = ""


class PodDisruptionBudget(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
    withheld: Withheld | None = msgspec.field(default=None, name="(withheld)")


class WebhookRule(View, frozen=True):
    operations: tuple[str, ...] = ()
    api_groups: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    scope: str = "*"


class MatchCondition(View, frozen=True):
    expression: str = ""


class ServiceReference(View, frozen=True):
    namespace: str = ""
    name: str = ""
    path: str = ""
    port: Int32 = 443

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class WebhookClientConfig(View, frozen=True):
    # None for a webhook that has a URL.
    service: ServiceReference | None = None


class MutatingWebhook(View, frozen=True):
    name: str = ""
    client_config: WebhookClientConfig = WebhookClientConfig()
    failure_policy: str = "Fail"
    match_policy: str = "Equivalent"
    timeout_seconds: Int32 = 10
    rules: tuple[WebhookRule, ...] = ()
    namespace_selector: LabelSelector = LabelSelector()
    object_selector: LabelSelector = LabelSelector()
    match_conditions: tuple[MatchCondition, ...] = ()


class MutatingWebhookConfiguration(Object, frozen=True):
    webhooks: tuple[MutatingWebhook, ...] = ()
