"""Nodes that go down, and come back with their pods and disks."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from bayplan.controllers.cluster.nodelifecycle import NodeLifecycleController
from bayplan.kubelet import Kubelet, status
from bayplan.objects.meta import Condition, with_condition
from bayplan.objects.nodes import NOT_READY, UNREACHABLE, Node
from bayplan.objects.pods import Pod
from bayplan.simulation.world import World

# From the end of a node's drain until it is Ready again.
REBOOT_SECONDS = 120.0
# From then until the next node is drained.
BETWEEN_REBOOTS_S = 60.0


class Downed(NamedTuple):
    """A node that is off, and the pods that ran on it, as they were before."""

    node: Node
    pods: tuple[Pod, ...]


def power_off(world: World, name: str) -> Downed | None:
    """None for a node that is down already: nobody reboots it, so it stays down."""
    store, kubelet, now = world.store, world.actor(Kubelet), world.clock.now
    node = store.get(Node, name)
    if node is None or not node.ready or name in kubelet.lost:
        return None
    world.api.record("upgrade", "Rebooting", node)
    kubelet.lost.add(name)
    world.actor(NodeLifecycleController).stop_heartbeats([name])
    pods = tuple(pod for pod in store.pods_on(name) if pod.active and pod.ready)
    unready = Condition("Ready", "False", last_transition_time=now)
    for pod in pods:
        down = replace(pod.status, conditions=with_condition(pod.status.conditions, unready))
        store.put(replace(pod, status=down))
    return Downed(node, pods)


def power_on(world: World, downed: Downed) -> None:
    store, before = world.store, downed.node
    if (node := store.get(Node, before.key)) is None:
        return
    taints = tuple(
        taint
        for taint in node.spec.taints
        if taint.key not in (NOT_READY, UNREACHABLE) or taint in before.spec.taints
    )
    healthy = replace(node.status, conditions=before.status.conditions)
    store.put(replace(node, spec=replace(node.spec, taints=taints), status=healthy))
    world.api.record(Kubelet.name, "Rebooted", node)
    restarted = []
    for then in downed.pods:
        pod = store.get(Pod, then.key)
        if pod is None or pod.metadata.uid != then.metadata.uid or not pod.active:
            continue
        if pod.spec.restart_policy == "Never":
            store.put(replace(pod, status=status.stopped(pod.status, "Failed", world.clock.now)))
        else:
            restarted.append(pod)
    world.actor(Kubelet).resume(node.key, restarted)
