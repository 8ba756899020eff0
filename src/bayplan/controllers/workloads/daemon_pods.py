"""Where a DaemonSet's pods belong, and what they look like."""

from __future__ import annotations

from functools import lru_cache

from msgspec.structs import replace

from bayplan.objects.nodes import NOT_READY, UNREACHABLE, UNSCHEDULABLE, Node, Toleration, untolerated
from bayplan.objects.pods import Pod, PodSpec, pinned_node

_ADDED = (
    *[Toleration(key, "Exists", "", "NoExecute") for key in (NOT_READY, UNREACHABLE)],
    *[
        Toleration(f"node.kubernetes.io/{short}-pressure", "Exists", "", "NoSchedule")
        for short in ("disk", "memory", "pid")
    ],
    Toleration(UNSCHEDULABLE, "Exists", "", "NoSchedule"),
)
_NO_NETWORK = Toleration("node.kubernetes.io/network-unavailable", "Exists", "", "NoSchedule")


@lru_cache(maxsize=1024)
def daemon_spec(template: PodSpec) -> PodSpec:
    """With the tolerations that the controller adds. They replace the template's time-limited ones."""
    tolerations = list(template.tolerations)
    wanted = (*_ADDED, _NO_NETWORK) if template.host_network else _ADDED
    for added in wanted:
        tolerations = [
            added if replace(own, toleration_seconds=None) == added else own for own in tolerations
        ]
        if added not in tolerations:
            tolerations.append(added)
    return replace(template, tolerations=tuple(tolerations))


def eligibility(spec: PodSpec, node: Node) -> tuple[bool, bool]:
    """Whether a `daemon_spec` should run on a node, and whether it may stay if it is there already."""
    if spec.node_name and spec.node_name != node.metadata.name:
        return False, False
    if (spec.node_selector or spec.affinity.node_affinity.required) and not spec.selects(node):
        return False, False
    if node.spec.taints and (taints := untolerated(node.spec.taints, spec.tolerations)):
        return False, all(taint.effect != "NoExecute" for taint in taints)
    return True, True


def target_node(pod: Pod) -> str:
    """The node that a daemon pod is on or is meant for; empty if it names none."""
    return pod.spec.node_name or pinned_node(pod.spec)


def belongs_to_node(pod: Pod) -> bool:
    """A static pod or a DaemonSet's has no use anywhere else."""
    owner = pod.metadata.controller
    return pod.mirror or (owner is not None and owner.kind == "DaemonSet")
