"""Node-pool upgrades: each node in its turn is drained, and then replaced or rebooted."""

from __future__ import annotations

import copy
import heapq
from collections import Counter, deque
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import count

from msgspec.structs import replace

from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.autoscaling.autoscaler import NodeAutoscaler
from bayplan.simulation.clients.drain import NODE_SECONDS, Drainer, DrainResult, announce_node
from bayplan.simulation.clients.evict import NodeDrain, come_back
from bayplan.simulation.new_nodes import replacements
from bayplan.simulation.nodes.reboot import BETWEEN_REBOOTS_S, REBOOT_SECONDS, Downed, power_off, power_on
from bayplan.simulation.question import Drain, DrainOptions
from bayplan.simulation.world import World

# A new node gets its DaemonSet pods before the next drain sends it others.
_DAEMON_HEAD_START_S = 1.0


class Upgrade:
    """Takes a pool's nodes in order, `max_unavailable` at a time.

    A node holds its turn from its cordon until its successor has joined, or it is back. One whose drain
    waits for ever keeps its turn, while the others go on. Once a drain has failed, no further node is taken.
    """

    def __init__(self, world: World, names: Sequence[str], action: Drain) -> None:
        self._action, self._began = action, world.clock.now
        self._waiting = deque(dict.fromkeys(names))
        self._at_once = action.at_once(len(self._waiting))
        self._successors = deque(
            () if action.reboot else replacements(world.store, self._waiting, action.new_node)
        )
        # In the order of their turns. None until the first drain of the node has ended.
        self._drains: dict[str, NodeDrain | None] = {}
        self._cordoned: set[str] = set()
        self._added: list[str] = []
        self._abandoned: list[Pod] = []
        self._held: dict[str, None] = {}
        self._attach(world)

    def _attach(self, world: World) -> None:
        self._world, self._drainer = world, Drainer(world)
        self._turns_taken, self._has_failed = 0, False
        self._timers: list[tuple[datetime, int, Callable[[], None]]] = []
        self._tickets = count()
        self._holds: Counter[str] = Counter()
        # The drains that ended with pods back on the node, which may yet leave by themselves.
        self._occupied: dict[str, NodeDrain] = {}
        self._on_stall: Callable[[NodeDrain], DrainOptions | None] | None = None

    def play(self) -> DrainResult:
        """Upgrade as far as it goes, and run to rest."""
        for _ in range(min(self._action.surge, len(self._successors))):
            self._added.append(self._successors.popleft().join(self._world.api))
        if not self._action.reboot:
            self._drainer.pause(_DAEMON_HEAD_START_S)
        return self._go_on()

    def play_on(self, world: World, on_stall: Callable[[NodeDrain], DrainOptions | None]) -> DrainResult:
        """Finish a stalled upgrade in a fork of its world. This upgrade stays as it is.

        `on_stall` gives the options with which a node is tried again, or None to take it as it is.
        """
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, deque | dict | set | list):
                setattr(twin, name, value.copy())
        twin._attach(world)
        twin._on_stall = on_stall
        for stalled in [each for each in self._drains.values() if each and not each.drained]:
            twin._turns_taken += 1
            twin._drainer.cordon(stalled.name)
            twin._stall(stalled)
        return twin._go_on()

    def _go_on(self) -> DrainResult:
        clock, kubectl = self._world.clock, self._drainer.kubectl
        while True:
            if self._waiting and self._turns_taken < self._at_once and not self._has_failed:
                self._take(self._waiting.popleft())
            elif kubectl.finished:
                self._drain_ended(kubectl.end(next(iter(kubectl.finished))))
            elif self._timers and self._timers[0][0] <= clock.now:
                heapq.heappop(self._timers)[2]()
            elif not (self._timers or kubectl.nodes or self._occupied):
                return self._result()
            elif not self._drainer.wait(self._timers[0][0] if self._timers else None):
                self._at_standstill()

    def _after(self, seconds: float, step: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (self._world.clock.after(seconds), next(self._tickets), step))

    def _take(self, name: str) -> None:
        self._turns_taken += 1
        self._drains[name] = None
        announce_node(len(self._drains) - 1, len(self._drains) + len(self._waiting))
        if self._drainer.cordon(name):
            self._cordoned.add(name)
        self._drainer.kubectl.begin(name, self._action.options)

    def _pass_turn(self) -> None:
        self._turns_taken -= 1

    def _drain_ended(self, outcome: NodeDrain) -> None:
        name = outcome.name
        if earlier := self._drains[name]:
            outcome = replace(outcome, began=earlier.began, removed=(*earlier.removed, *outcome.removed))
        if outcome.drained:
            outcome = replace(outcome, returned=come_back(self._world.api, name, self._action.options))
        self._drains[name] = outcome
        if not outcome.drained:
            self._stall(outcome)
        elif outcome.returned and not self._action.reboot:
            self._occupied[name] = outcome
        else:
            self._renew(outcome)

    def _at_standstill(self) -> None:
        """Nothing moves any more, so each node that is not free by now never will be."""
        if not self._drainer.in_time:
            self._timers.clear()
            self._has_failed, self._on_stall = True, None
        api, options, kubectl = self._world.api, self._action.options, self._drainer.kubectl
        if free := [name for name in self._occupied if not come_back(api, name, options)]:
            for name in free:
                self._renew(replace(self._occupied.pop(name), returned=()))
            return
        occupied, self._occupied = self._occupied, {}
        for outcome in [kubectl.end(name) for name in kubectl.nodes]:
            self._drain_ended(outcome)
        for name, outcome in occupied.items():
            self._drains[name] = stalled = replace(
                outcome, obstacles=come_back(api, name, options), returned=()
            )
            self._stall(stalled)

    def _stall(self, outcome: NodeDrain) -> None:
        if self._on_stall is None:
            self._has_failed = True
            if self._action.reboot and outcome.ended is not None:
                self._uncordon(outcome.name)
        elif options := self._on_stall(outcome):
            self._drainer.kubectl.begin(outcome.name, options)
        else:
            self._renew(outcome)

    def _renew(self, outcome: NodeDrain) -> None:
        self._drains[outcome.name] = outcome
        if self._action.reboot:
            self._after(REBOOT_SECONDS, partial(self._come_up, outcome, power_off(self._world, outcome.name)))
        else:
            self._remove(outcome)

    def _come_up(self, outcome: NodeDrain, downed: Downed | None) -> None:
        if downed is not None:
            power_on(self._world, downed)
        self._uncordon(outcome.name)
        self._drains[outcome.name] = replace(outcome, back=self._world.clock.now)
        if self._waiting:
            self._after(BETWEEN_REBOOTS_S, self._pass_turn)

    def _uncordon(self, name: str) -> None:
        """A node that someone else had cordoned stays so."""
        if name in self._cordoned:
            self._drainer.uncordon([name])

    def _remove(self, outcome: NodeDrain) -> None:
        world = self._world
        node = world.store.get(Node, outcome.name)
        owners = [each for each in world.autoscalers if node and each.machine(node)]
        if node is not None:
            world.api.record("upgrade", "RemovingNode", node)
            self._abandoned += world.store.pods_on(node.key)
            world.store.remove(node)
        if not self._successors:
            self._pass_turn()
            return
        # A node's place in its pool is kept for its successor, so its autoscaler must not fill it.
        for each in owners:
            each.hold()
            self._holds[each.name] += 1
            self._held[each.program] = None
        successor = self._successors.popleft()

        def join() -> None:
            self._added.append(successor.join(world.api))
            self._after(_DAEMON_HEAD_START_S, partial(self._end_turn, owners))

        self._after(NODE_SECONDS, join)

    def _end_turn(self, held: Sequence[NodeAutoscaler]) -> None:
        for each in held:
            self._holds[each.name] -= 1
            if not self._holds[each.name]:
                each.resume()
        self._pass_turn()

    def _result(self) -> DrainResult:
        nodes = tuple(filter(None, self._drains.values()))
        completed = None if self._has_failed else self._world.clock.now
        at_rest = self._world.settle() and self._drainer.in_time
        changes = tuple(self._added), tuple(self._abandoned)
        return DrainResult(
            self._began, nodes, tuple(self._waiting), at_rest, *changes, completed, tuple(self._held)
        )
