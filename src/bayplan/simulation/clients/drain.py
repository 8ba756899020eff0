"""Drains, and how they went."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.progress import announce
from bayplan.simulation.clients.evict import Kubectl, NodeDrain, come_back
from bayplan.simulation.nodes.losses import LostPod, losses
from bayplan.simulation.nodes.reboot import REBOOT_SECONDS, power_off, power_on
from bayplan.simulation.question import DrainOptions
from bayplan.simulation.world import World

# From the removal of an old node until its successor is Ready.
NODE_SECONDS = 120.0


class DrainResult(Struct, frozen=True):
    """How a drain of several nodes went."""

    began: datetime
    # The nodes that kubectl came to, in order.
    nodes: tuple[NodeDrain, ...]
    # The nodes behind the one at which it stalled.
    not_reached: tuple[str, ...]
    # False if the run reached its horizon.
    at_rest: bool
    # The nodes that an upgrade added.
    added: tuple[str, ...] = ()
    # The pods that were still on the nodes that it removed.
    abandoned: tuple[Pod, ...] = ()
    # When its last node had joined, or was back.
    completed: datetime | None = None
    # The autoscalers whose nodes it replaced, and that waited for each successor.
    held: tuple[str, ...] = ()

    @property
    def drained(self) -> bool:
        """Whether kubectl would exit 0. An upgrade needs that every time, and each node to be left empty."""
        return self.stalled is None

    @property
    def stalled(self) -> NodeDrain | None:
        """The first node that was not drained."""
        return next((node for node in self.nodes if not node.drained), None)

    @property
    def seconds(self) -> float | None:
        """Until kubectl exits or the upgrade is complete; None if kubectl would wait for ever."""
        ends = [node.ended for node in self.nodes if node.ended is not None]
        if len(ends) < len(self.nodes):
            return None
        return ((self.completed or max(ends, default=self.began)) - self.began).total_seconds()

    @property
    def lost(self) -> tuple[LostPod, ...]:
        return losses([*(pod for node in self.nodes for pod in node.removed), *self.abandoned])


def drain(world: World, names: Sequence[str], options: DrainOptions, *, reboot: bool = False) -> DrainResult:
    """Play `kubectl drain` and run to rest. It cordons all the nodes, then goes on past any that fails.

    With `reboot`, they then go down together if all are drained, and are uncordoned once kubectl has ended.
    """
    names, began, drainer = list(dict.fromkeys(names)), world.clock.now, Drainer(world)
    cordoned = [name for name in names if drainer.cordon(name)]
    nodes: list[NodeDrain] = []
    for name in names:
        announce_node(len(nodes), len(names))
        drainer.kubectl.begin(name, options)
        while not drainer.kubectl.finished and drainer.wait():
            pass
        nodes.append(drainer.kubectl.end(name))
        if nodes[-1].ended is None:
            break
    completed = None
    if reboot and all(node.drained for node in nodes):
        nodes, completed = _reboot_together(drainer, nodes, options), world.clock.now
    if reboot and all(node.ended for node in nodes):
        drainer.uncordon(cordoned)
    at_rest = world.settle() and drainer.in_time
    if not reboot:
        nodes = [
            replace(node, returned=come_back(world.api, node.name, options)) if node.drained else node
            for node in nodes
        ]
    return DrainResult(began, tuple(nodes), tuple(names[len(nodes) :]), at_rest, completed=completed)


def announce_node(done: int, total: int) -> None:
    if total > 1:
        announce(f"Draining node {done + 1:,} of {total:,}", done, total)


def _reboot_together(drainer: Drainer, nodes: list[NodeDrain], options: DrainOptions) -> list[NodeDrain]:
    world = drainer.world
    back = world.clock.after(REBOOT_SECONDS)
    nodes = [replace(each, returned=come_back(world.api, each.name, options), back=back) for each in nodes]
    downed = [power_off(world, node.name) for node in nodes]
    drainer.pause(REBOOT_SECONDS)
    for each in filter(None, downed):
        power_on(world, each)
    return nodes


class Drainer:
    """Whoever runs kubectl against a world, and waits for it."""

    def __init__(self, world: World) -> None:
        self.world, self.kubectl = world, world.add(Kubectl(world.api))
        # False once the world has run to its horizon.
        self.in_time = True

    def cordon(self, name: str) -> bool:
        """Whether it was schedulable until now."""
        node = self.world.store.get(Node, name)
        if node is None or node.spec.unschedulable:
            return False
        self.world.api.record(Kubectl.name, "NodeNotSchedulable", node, "Cordoned")
        self.world.api.update(replace(node, spec=replace(node.spec, unschedulable=True)))
        return True

    def uncordon(self, names: Iterable[str]) -> None:
        for name in names:
            if node := self.world.store.get(Node, name):
                self.world.api.record(Kubectl.name, "NodeSchedulable", node, "Uncordoned")
                self.world.api.update(replace(node, spec=replace(node.spec, unschedulable=False)))

    def wait(self, until: datetime | None = None) -> bool:
        """Let time pass until a drain ends, or that moment. False if neither ever comes."""
        clock, kubectl = self.world.clock, self.kubectl

        def is_over() -> bool:
            return bool(kubectl.finished) or (until is not None and clock.now >= until)

        if until is not None:
            kubectl.enqueue_at("", until)
        self.in_time &= self.world.settle(is_over)
        if not is_over() and kubectl.await_timeout():
            self.in_time &= self.world.settle(is_over)
        return is_over()

    def pause(self, seconds: float) -> None:
        """Let time pass, while no drain is under way."""
        self.wait(self.world.clock.after(seconds))
