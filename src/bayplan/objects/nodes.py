"""Nodes, their taints, and the tolerations that answer them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bayplan.objects.maps import NO_RESOURCES, ResourceList
from bayplan.objects.meta import Condition, Int64, Object, Time, View, find_condition

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
UNSCHEDULABLE = "node.kubernetes.io/unschedulable"

# An older kubelet lets a pod run without a feature that its runtime lacks.
_FIRST_TO_DEMAND_FEATURES = (1, 33)


class Taint(View, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: Time | None = None

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(View, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: Int64 | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def untolerated(
    taints: Iterable[Taint],
    tolerations: tuple[Toleration, ...],
    effects: tuple[str, ...] = ("NoSchedule", "NoExecute"),
) -> list[Taint]:
    return [taint for taint in taints if taint.effect in effects and not _is_tolerated(taint, tolerations)]


def _is_tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    keys = "", taint.key
    return any(each.tolerates(taint) for each in tolerations if each.key in keys)


class NodeSpec(View, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class ContainerImage(View, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: Int64 = 0


class NodeSystemInfo(View, frozen=True):
    kubelet_version: str = ""
    kernel_version: str = ""


def version_of(text: str) -> tuple[int, int] | None:
    """The major and minor of a kubelet's or a kernel's version."""
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})", text)
    return (int(found[1]), int(found[2])) if found else None


class NodeFeatures(View, frozen=True):
    supplemental_groups_policy: bool = False


class HandlerFeatures(View, frozen=True):
    user_namespaces: bool = False


class RuntimeHandler(View, frozen=True):
    # Empty for the default one.
    name: str = ""
    features: HandlerFeatures = HandlerFeatures()


class NodeStatus(View, frozen=True):
    capacity: ResourceList = NO_RESOURCES
    allocatable: ResourceList = NO_RESOURCES
    conditions: tuple[Condition, ...] = ()
    images: tuple[ContainerImage, ...] = ()
    node_info: NodeSystemInfo = NodeSystemInfo()
    features: NodeFeatures | None = None
    runtime_handlers: tuple[RuntimeHandler, ...] = ()
    declared_features: tuple[str, ...] | None = None


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def allocatable(self) -> ResourceList:
        return self.status.allocatable or self.status.capacity

    @property
    def ready(self) -> bool:
        """A hand-written node, which has no Ready condition, is ready."""
        condition = find_condition(self.status.conditions, "Ready")
        return condition is None or condition.status == "True"

    @property
    def runtime(self) -> tuple[NodeFeatures | None, tuple[RuntimeHandler, ...]]:
        """What its kubelet holds pods to: the runtime's features and handlers, or nothing where not known.

        What a real kubelet leaves out of its report, the node lacks.
        """
        status, version = self.status, version_of(self.status.node_info.kubelet_version)
        if version and version < _FIRST_TO_DEMAND_FEATURES:
            return None, ()
        if version and self.from_cluster:
            return status.features or NodeFeatures(), status.runtime_handlers or (RuntimeHandler(),)
        return status.features, status.runtime_handlers

    @property
    def declared_features(self) -> tuple[str, ...] | None:
        """None for a hand-written node that does not say. A real one that lists none has none."""
        listed = self.status.declared_features
        return () if listed is None and self.from_cluster else listed

    @property
    def zone(self) -> tuple[str, str]:
        """Region and zone as the control plane groups nodes: the beta labels win."""
        labels = self.metadata.labels
        return labels.get(BETA_REGION, labels.get(REGION, "")), labels.get(BETA_ZONE, labels.get(ZONE, ""))
