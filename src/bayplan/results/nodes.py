"""The rows that tell what happens to a pod on its node, and which nodes come and go."""

from __future__ import annotations

from typing import Literal

from bayplan.results.row import Row


class CgroupFiles(Row, frozen=True):
    """A cgroup's settings, as file name → content."""

    v1: dict[str, str]
    v2: dict[str, str]


class ContainerOnNode(Row, frozen=True):
    """What the kubelet gives one container."""

    name: str
    oom_score_adj: int | None
    cgroup: CgroupFiles
    # The cpu.weight that runc from 1.3.2 and crun from 1.23 write instead.
    newer_cpu_weight: int
    cpus: str | None
    exclusive_cpus: bool
    numa_zones: dict[str, tuple[int, ...]]


class Refused(Row, frozen=True):
    """A kubelet's refusal of a pod."""

    reason: str
    message: str


class OnNode(Row, frozen=True):
    """What the kubelet gives a pod, or why it refuses it."""

    # The pod's own node, or else the one that scores best. None if it fits nowhere.
    node: str | None
    qos_class: str
    cgroup: CgroupFiles
    containers: tuple[ContainerOnNode, ...]
    refused: Refused | None


class DrainedNode(Row, frozen=True):
    """One node's turn in a drain or an upgrade. Times are in seconds from the start of the question."""

    name: str
    state: Literal["drained", "stalled", "not-reached"]
    evicted: int = 0
    began: float | None = None
    ended: float | None = None
    # When it is up again, after a reboot.
    back: float | None = None


class PodStop(Row, frozen=True):
    """When a pod is told to stop in a graceful shutdown, and the time that it gets. Times are in seconds."""

    namespace: str
    name: str
    node: str
    # The lowest priority of its band.
    band: int
    after: int
    grace: int
    asked: int


class NodeAdded(Row, frozen=True):
    """A node that an autoscaler launches."""

    name: str
    # The value of its pool label.
    pool: str
    instance_type: str | None
    zone: str | None
    # When it joins, from the start of the question.
    seconds: float
    # In US dollars, on demand.
    hourly_price: float | None


class NodeRemoved(NodeAdded, frozen=True):
    """A node that an autoscaler removes, `seconds` after the start of the question."""

    # In the autoscaler's own word, such as Drifted.
    reason: str
