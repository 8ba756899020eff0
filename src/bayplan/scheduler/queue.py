"""The pods that wait for a node: those to try, by priority, and those parked until a change could help."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.framework import NODE_TAINTED, POD_CAME, POD_LEFT
from bayplan.scheduler.sleepers import Hope, Sleepers
from bayplan.store.forkable import Index, shallow_copy


class QueuePosition(Struct, frozen=True, order=True, gc=False):
    """PrioritySort's order: the highest priority, then the earliest arrival."""

    rank: int
    # Only coscheduling sets it.
    since: float
    ticket: int
    key: str


class Parking(NamedTuple):
    # The changes that could help. None means any.
    wakes_on: frozenset[str] | None
    # The cluster's version when the whole group was last tried.
    version: int
    # If it is known, it stands in for `wakes_on`.
    hope: Hope | None = None


class Queue:
    """The keys of the pods that wait, in the order in which to try them.

    Equal pods are parked as a group. A change wakes the first, and the next follows if that one fits.
    Likewise, room on a node wakes the first group that could have it, and then the next if any still could.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._places: dict[str, QueuePosition] = {}
        # Most pods arrive in their order, and need not go through the heap.
        self._line: deque[QueuePosition] = deque()
        self._active: list[QueuePosition] = []
        self._tickets = 0
        self._groups: Index[Hashable, str, None] = Index()
        self._group_of: dict[str, Hashable] = {}
        # By group: the version of its parking.
        self._versions: dict[Hashable, int] = {}
        # The groups that are asleep: those with a hope, and the others with the changes that wake them.
        self.sleepers = Sleepers(cluster)
        self._wakes_on: dict[Hashable, frozenset[str] | None] = {}
        # The rows whose room is to be offered, each with the turn of the last group that had the offer.
        self._opened: dict[int, int | None] = {}
        # The same, for the rows that are on offer to a pod which is due.
        self._offered: dict[QueuePosition, tuple[tuple[int, int], ...]] = {}
        # Groups whose first pod is being tried.
        self._awake: set[Hashable] = set()
        self._changes: set[str] = set()

    def fork(self, cluster: Cluster) -> Queue:
        twin = shallow_copy(self)
        for name, value in vars(self).items():
            if isinstance(value, (dict, set, list, deque)):
                setattr(twin, name, value.copy())
        twin._groups, twin.sleepers = self._groups.fork(), self.sleepers.fork(cluster)
        return twin

    @property
    def busy(self) -> bool:
        return bool(self._line or self._active or self._changes or self._opened or self.sleepers.called)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    @property
    def size(self) -> int:
        """How many pods wait, parked or not."""
        return len(self._places)

    @property
    def parked(self) -> Collection[str]:
        """The keys of the pods that fit nowhere, and wait for a change."""
        return self._group_of.keys()

    def activate(self, key: str) -> None:
        """Let a pod that is still in the queue be popped again."""
        if place := self._places.get(key):
            heapq.heappush(self._active, place)

    def add(self, key: str, priority: int, since: float = 0, *, by_name: bool = False) -> None:
        if key in self._places:
            self.remove(key)
        self._tickets += 1
        place = self._places[key] = QueuePosition(-priority, since, 0 if by_name else self._tickets, key)
        if not self._line or self._line[-1] < place:
            self._line.append(place)
        else:
            heapq.heappush(self._active, place)

    def remove(self, key: str) -> None:
        if self._places.pop(key, None) and key in self._group_of:
            self._leave_group(key)

    def _leave_group(self, key: str) -> None:
        group = self._group_of.pop(key)
        self._groups.discard(group, key)
        if group not in self._groups:
            del self._versions[group]
            self._awake.discard(group)
            self._end_sleep(group)
        elif group in self._awake:
            self._try_first(group)

    def pop(self) -> str | None:
        """The next pod to try. It stays in the queue until it is removed or parked."""
        line, active = self._line, self._active
        while self._offer_room() or line or active:
            place = line.popleft() if line and (not active or line[0] < active[0]) else heapq.heappop(active)
            while active and active[0] is place:
                heapq.heappop(active)
            if self._offered:
                self._opened.update(self._offered.pop(place, ()))
            if self._places.get(place.key) is place:
                return place.key
        return None

    @property
    def next_in_line(self) -> str:
        """The first of `newcomers`, if that gives any."""
        return self._line[0].key if self._line else ""

    def newcomers(self) -> Iterator[str]:
        """Some of the pods that `pop` would give next, none of which has been tried before."""
        self._offer_room()
        places, rival = self._places, self._active[0] if self._active else None
        for place in self._line:
            if places.get(place.key) is not place or (rival is not None and rival < place):
                return
            yield place.key

    def remove_newcomers(self, count: int) -> None:
        for _ in range(count):
            del self._places[self._line.popleft().key]

    def park(self, key: str, group: Hashable, parking: Parking) -> None:
        if self._group_of.get(key, group) != group:
            self._leave_group(key)
        self._group_of[key] = group
        self._groups.put(group, key, None)
        self._awake.discard(group)
        if len(self._groups[group]) == 1:
            self._versions[group] = parking.version
        self._end_sleep(group)
        first = self._first(group)
        # Pods that go by name have no ticket to tell their turns apart.
        if parking.hope is None or not first.ticket:
            self._wakes_on[group] = parking.wakes_on
        else:
            self.sleepers.add(group, parking.hope, (first.rank << 31) + first.ticket % 2**31)

    def join(self, key: str, group: Hashable) -> bool:
        """Park a pod with a group that sleeps with a hope. False if there is none."""
        if group not in self.sleepers or self._group_of.get(key, group) != group:
            return False
        self._group_of[key] = group
        self._groups.put(group, key, None)
        return True

    def _end_sleep(self, group: Hashable) -> None:
        self._wakes_on.pop(group, None)
        self.sleepers.discard(group)
        self.sleepers.called.pop(group, None)

    def park_together(self, keys: list[str], group: Hashable, parking: Parking) -> None:
        """Park pods that were tried as one, although only the first was popped."""
        for key in keys:
            self.park(key, group, parking)
            # What is left of it in the heap is now stale.
            self._places[key] = replace(self._places[key])

    def note(self, change: str) -> None:
        """Note a change by its name in `wakes_on`. For pods and nodes, the methods below do so."""
        if self._wakes_on:
            self._changes.add(change)
        self.sleepers.cue(change)

    def pod_changed(self, pod: Pod, sign: int) -> None:
        """A pod has come to its node, with a sign of 1, or has left it, with -1."""
        if self._wakes_on:
            self._changes.add(POD_CAME if sign > 0 else POD_LEFT)
        if self.sleepers:
            self.sleepers.pod_changed(pod, sign)

    def room_freed(self, row: int | None) -> None:
        """What a pod took of a node or was promised there is free. None for a node that is gone."""
        self.note(POD_LEFT)
        if self.sleepers and row is not None:
            self._opened[row] = None
            self.sleepers.cue(row)

    def node_tainted(self, row: int | None) -> None:
        self.note("Node")
        self.sleepers.cue(NODE_TAINTED)
        self.sleepers.cue(row)

    def nodes_changed(self) -> None:
        """After any other change to a node, which may give the nodes new rows."""
        self.note("Node")
        self.sleepers.call_all()
        self._opened, self._offered = {}, {}

    def wake(self) -> None:
        """Act on the changes noted so far."""
        changes, self._changes = self._changes, set()
        due = list(self.sleepers.called)
        if changes:
            due += [group for group, cures in self._wakes_on.items() if cures is None or cures & changes]
        for group in due:
            self._wake(group)

    def _offer_room(self) -> bool:
        """Wake the first group that could have each node's new room. Returns whether there was one."""
        if not self._opened:
            return False
        rows, self._opened, woke = self._opened, {}, False
        for row, after in rows.items():
            if found := self.sleepers.first_for(row, after):
                group, turn = found
                self._wake(group)
                place, woke = self._first(group), True
                self._offered[place] = *self._offered.get(place, ()), (row, turn)
        return woke

    def _wake(self, group: Hashable) -> None:
        self._end_sleep(group)
        self._awake.add(group)
        self._try_first(group)

    def _first(self, group: Hashable) -> QueuePosition:
        return self._places[next(iter(self._groups[group]))]

    def _try_first(self, group: Hashable) -> None:
        heapq.heappush(self._active, self._first(group))

    def flush(self, version: int) -> None:
        """Try again every pod that has not been tried since the cluster last changed."""
        for group in [group for group, tried in self._versions.items() if tried != version]:
            self._awake.discard(group)
            for key in list(self._groups[group]):
                self._leave_group(key)
                heapq.heappush(self._active, self._places[key])
