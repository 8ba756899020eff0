"""The sudden loss of nodes."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.controllers.cluster.nodelifecycle import Halt, NodeLifecycleController, grace_seconds
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.kubelet import Kubelet
from bayplan.kubelet.starting.holds import OUT_OF_SERVICE_TAINT
from bayplan.objects.nodes import UNREACHABLE, Node
from bayplan.objects.pods import Pod
from bayplan.simulation.nodes.losses import LostPod, losses
from bayplan.simulation.world import World


class Stranded(NamedTuple):
    """A pod whose object is still bound to a lost node. DaemonSet and static pods are not listed."""

    pod: Pod
    # terminating: deleted, but no kubelet confirms it, so a StatefulSet makes no successor.
    # tolerates: it tolerates the unreachable taint without a limit.
    # evictions-stopped: the node never gets that taint; see `OutageResult.halts`.
    cause: Literal["terminating", "tolerates", "evictions-stopped"]


class OutageResult(Struct, frozen=True):
    """What Kubernetes did about nodes that died, and when."""

    nodes: tuple[str, ...]
    # The last heartbeat, and when the nodes and their pods were marked as not ready.
    began: datetime
    noticed: datetime
    # When each node got its NoExecute taint, from which `tolerationSeconds` count.
    tainted: dict[str, datetime]
    # The zones of lost nodes in which Kubernetes has stopped evicting.
    halts: tuple[Halt, ...]
    # The pods that were running on the nodes, as they were then.
    pods: tuple[Pod, ...]
    stranded: tuple[Stranded, ...]
    # False if the run reached its horizon.
    at_rest: bool

    @property
    def lost(self) -> tuple[LostPod, ...]:
        return losses(self.pods)


def lose_nodes(
    world: World, names: Sequence[str], *, deleted: bool = False, out_of_service: bool = False
) -> OutageResult:
    """Silence the nodes and run to rest. With `deleted`, the cloud removes them once they are not ready."""
    store, clock, lifecycle = world.store, world.clock, world.actor(NodeLifecycleController)
    names, began, noticed = (
        tuple(dict.fromkeys(names)),
        clock.now,
        clock.after(grace_seconds(world.api.release)),
    )
    pods = tuple(pod for name in names for pod in store.pods_on(name) if pod.active)
    world.actor(Kubelet).lost.update(names)
    lifecycle.stop_heartbeats(names)
    if out_of_service:
        world.settle(lambda: not lifecycle.overdue)
        for node in _nodes(world, names):
            world.api.record("kubectl", "Tainted", node, str(OUT_OF_SERVICE_TAINT))
            store.put(
                replace(node, spec=replace(node.spec, taints=(*node.spec.taints, OUT_OF_SERVICE_TAINT)))
            )
    if deleted:
        world.settle(lambda: not lifecycle.overdue)
        for node in _nodes(world, names):
            world.api.record("cloud-node-lifecycle-controller", "DeletingNode", node)
            store.remove(node)
    at_rest = world.settle()
    nodes = _nodes(world, names)
    tainted = {
        node.key: taint.time_added or began
        for node in nodes
        for taint in node.spec.taints
        if (taint.key, taint.effect) == (UNREACHABLE, "NoExecute")
    }
    zones = sorted({node.zone for node in nodes if node.key not in tainted})
    halts = tuple(halt for zone in zones if (halt := lifecycle.halt(zone)))
    stranded = tuple(
        Stranded(
            pod, "terminating" if pod.terminating else "tolerates" if name in tainted else "evictions-stopped"
        )
        for name in (node.key for node in nodes)
        for pod in store.pods_on(name)
        if not pod.finished and not belongs_to_node(pod)
    )
    return OutageResult(names, began, noticed, tainted, halts, pods, stranded, at_rest)


def _nodes(world: World, names: Sequence[str]) -> list[Node]:
    return [node for name in names if (node := world.store.get(Node, name))]
