"""Parked pods that know what they wait for, and the search for those that a change could help.

This does the job of kube-scheduler's queueing hints, and is stricter about room: upstream tries a pod again
when any pod leaves, and here one is tried only if it could have the room on that pod's node.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayplan.objects.pods import NO_AFFINITY, Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.domain_counts import Query
from bayplan.scheduler.cache.lesser import lesser_than
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.scheduler.cache.reservations import reservations_of
from bayplan.store.forkable import Index, shallow_copy
from bayplan.store.labels import SelectorIndex

_NEVER, _NOTHING = np.iinfo(np.int64).max, np.iinfo(np.int64).min
_FIRST_SLOTS = 16


class Standing(NamedTuple):
    """What decides how much of a node a pod could have."""

    priority: int
    preempts: bool


class Hope(NamedTuple):
    """What must happen before a pod that fits nowhere could be placed, or could preempt.

    Either a pod leaves one of `nodes`, which then has room for `wanted`, or one of the other things happens.
    """

    wanted: Mapping[str, int]
    standing: Standing
    nodes: Mask
    # A pod that one of them matches comes or goes.
    queries: tuple[Query, ...]
    # An object of such a kind changes, a pod that holds such a term goes, or the node in such a row gets
    # room or a taint.
    cues: tuple[Hashable, ...]


class _Sleeper(NamedTuple):
    group: Hashable
    standing: Standing
    queries: tuple[Query, ...]
    cues: tuple[Hashable, ...]


class Sleepers:
    """Groups of parked pods with their hopes. Each has a slot in some columns, so all are tested at once.

    A group leaves when it is woken. `call_all` must follow any change to the cluster's rows.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        # The groups that a change has called, and that have left.
        self.called: dict[Hashable, None] = {}
        self._clear()

    def _clear(self) -> None:
        self._slots: dict[Hashable, int] = {}
        self._sleepers: dict[int, _Sleeper] = {}
        self._vacant: list[int] = []
        self._by_cue: Index[Hashable, int, None] = Index()
        self._by_query: SelectorIndex[tuple[Query, int]] = SelectorIndex()
        self._standings: dict[Standing, int] = {}
        self._standing_counts: Counter[Standing] = Counter()
        # By slot: the turn in the queue, the code of the standing, and the amounts.
        self._turns: Column = np.zeros(0, np.int64)
        self._codes: Column = np.zeros(0, np.int64)
        self._wanted: dict[str, Column] = {}
        # A bit for each node, with a line for every eight and a column for each slot.
        self._nodes: NDArray[np.uint8] = np.zeros((0, 0), np.uint8)

    def fork(self, cluster: Cluster) -> Sleepers:
        twin = shallow_copy(self)
        for name, value in vars(self).items():
            if value is not self._cluster:
                is_index = isinstance(value, Index | SelectorIndex)
                setattr(twin, name, value.fork() if is_index else value.copy())
        twin._cluster, twin._wanted = cluster, {name: each.copy() for name, each in self._wanted.items()}
        return twin

    def __bool__(self) -> bool:
        return bool(self._slots)

    def __contains__(self, group: Hashable) -> bool:
        return group in self._slots

    def add(self, group: Hashable, hope: Hope, turn: int) -> None:
        """Groups that could have the same room are woken by their turns, of which no two are the same."""
        bits = np.packbits(hope.nodes, bitorder="little")
        if not self._vacant:
            self._widen(len(bits))
        slot = self._slots[group] = self._vacant.pop()
        self._sleepers[slot] = _Sleeper(group, hope.standing, hope.queries, hope.cues)
        self._turns[slot], self._nodes[:, slot] = turn, bits
        self._codes[slot] = self._standings.setdefault(hope.standing, len(self._standings))
        self._standing_counts[hope.standing] += 1
        for name in hope.wanted:
            if name not in self._wanted:
                self._wanted[name] = np.full(len(self._turns), _NOTHING)
        for name, column in self._wanted.items():
            column[slot] = hope.wanted.get(name, _NOTHING)
        for cue in hope.cues:
            self._by_cue.put(cue, slot, None)
        for query in hope.queries:
            self._by_query.put(query.selector, (query, slot))

    def _widen(self, lines: int) -> None:
        before = len(self._turns)
        more = max(before // 2, _FIRST_SLOTS)
        self._vacant += range(before, before + more)
        self._turns = np.append(self._turns, np.full(more, _NEVER))
        self._codes = np.append(self._codes, np.zeros(more, np.int64))
        self._wanted = {name: np.append(each, np.full(more, _NOTHING)) for name, each in self._wanted.items()}
        added = np.zeros((lines, more), np.uint8)
        self._nodes = np.concatenate((self._nodes, added), axis=1) if before else added

    def discard(self, group: Hashable) -> None:
        if (slot := self._slots.pop(group, None)) is None:
            return
        sleeper = self._sleepers.pop(slot)
        self._vacant.append(slot)
        self._turns[slot] = _NEVER
        self._standing_counts[sleeper.standing] -= 1
        for cue in sleeper.cues:
            self._by_cue.discard(cue, slot)
        for query in sleeper.queries:
            self._by_query.discard(query.selector, (query, slot))

    def _call(self, slots: list[int]) -> None:
        for group in [self._sleepers[slot].group for slot in slots]:
            self.discard(group)
            self.called[group] = None

    def call_all(self) -> None:
        if len(self._turns):
            self.called |= dict.fromkeys(self._slots)
            self._clear()

    def cue(self, cue: Hashable) -> None:
        if cue in self._by_cue:
            self._call(list(self._by_cue[cue]))

    def pod_changed(self, pod: Pod, sign: int) -> None:
        """Call the groups that count a pod which has come to its node, or with a sign of -1 has left it."""
        meta, cluster = pod.metadata, self._cluster
        if matching := self._by_query.matching(meta.labels):
            self._call([slot for query, slot in matching if query.covers(meta.namespace, cluster.store)])
        if sign < 0 and pod.spec.affinity is not NO_AFFINITY:
            for reservation in reservations_of(pod, cluster.release):
                self.cue(reservation)

    def first_for(self, row: int, after: int | None) -> tuple[Hashable, int] | None:
        """The first group after a turn that could have the room on a node, with its own turn."""
        if not self._slots:
            return None
        hopeful = self._nodes[row >> 3] & (1 << (row & 7)) != 0
        if after is not None:
            hopeful &= self._turns > after
        rooms = np.array([self._room(row, standing) for standing in self._standings], np.int64)
        for room, wanted in zip(rooms.T, self._wanted.values(), strict=True):
            hopeful &= wanted <= room.take(self._codes)
        turns = np.where(hopeful, self._turns, _NEVER)
        slot = int(turns.argmin())
        return None if turns[slot] == _NEVER else (self._sleepers[slot].group, turns.item(slot))

    def _room(self, row: int, standing: Standing) -> list[int]:
        """The most that a pod could have of each resource, as NodeResourcesFit and preemption reckon it."""
        if not self._standing_counts[standing]:
            return [0] * len(self._wanted)
        cluster = self._cluster
        room = [cluster.free.of(name).item(row) for name in self._wanted]
        shares = [(-1, usage) for level, usage in cluster.promised.items() if level >= standing.priority]
        if standing.preempts and (lesser := lesser_than(standing.priority, cluster)):
            shares.append((1, lesser.usage))
        for sign, usage in shares:
            if usage.of("pods").item(row):
                for place, name in enumerate(self._wanted):
                    room[place] += sign * usage.of(name).item(row)
        return room
