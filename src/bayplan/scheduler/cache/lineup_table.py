"""Preemption's trials on many nodes at once, where only room decides who must leave."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayplan import fast_paths
from bayplan.scheduler.cache.cluster import Cluster, Tracker
from bayplan.scheduler.cache.lesser import Lesser, Lineup
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.versions.scheduling import RANKS_PROTECTED_VICTIMS_FIRST

# Added to each victim's priority, so that it adds to the sum whatever its sign.
PRIORITY_OFFSET = 2**31


class Trials(NamedTuple):
    """What the trials of some rows came to. Each column has an entry for each of the rows."""

    rows: Column
    # By place in the lineup, and then by row.
    victims: Mask
    violations: Column

    def places(self, at: int) -> list[int]:
        found: list[int] = self.victims[:, at].nonzero()[0].tolist()
        return found


class LineupTable(Tracker):
    """The lineups below a priority as matrices, with a line for each place and a column for each node.

    A node's column is brought up to date when it is asked for.
    """

    def __init__(self, cluster: Cluster, priority: int) -> None:
        super().__init__(cluster)
        self._priority, self._table = priority, cluster.nodes
        size = cluster.nodes.size
        self._written: list[Lineup | None] = [None] * size
        self._is_written = cluster.nodes.mask(False)
        self._lengths, self._protected = cluster.nodes.column(), cluster.nodes.column()
        # With the offset. All is zero past the end of a lineup.
        self._priorities: Column = np.zeros((0, size), np.int64)
        self._started: NDArray[np.float64] = np.zeros((0, size))
        self._amounts: dict[str, Column] = {}

    def try_out(self, rows: Column, left: dict[str, Column]) -> Trials:
        """`left` is what each row would have to spare. Each must lack room, but for its lesser pods."""
        self._update(rows)
        depth = int(self._lengths[rows].max())
        relief = self.cluster.tracker(Lesser, self._priority).usage
        # What suffices with all of them there suffices with any.
        scarce = [
            (self._amounts[name][:depth].take(rows, axis=1), spare + relief.of(name)[rows])
            for name, spare in left.items()
            if spare.min() < 0
        ]
        stays = np.empty((depth, len(rows)), np.bool_)
        (first, first_spare), *others = scarce
        for place, fits in enumerate(stays):
            np.less_equal(first[place], first_spare, fits)
            for amounts, spare in others:
                fits &= amounts[place] <= spare
            for amounts, spare in scarce:
                spare -= amounts[place] * fits
        victims = ~stays
        protected = np.arange(depth)[:, None] < self._protected[rows]
        return Trials(rows, victims, (victims & protected).sum(axis=0))

    def mildest(self, trials: Trials) -> int:
        """The place among the trials of the first one that does the least harm."""
        rows, victims = trials.rows, trials.victims
        depth = len(victims)
        priorities = self._priorities[:depth].take(rows, axis=1) * victims
        highest = ranking = priorities.max(axis=0)
        if self.cluster.release.has(RANKS_PROTECTED_VICTIMS_FIRST):
            ranking = priorities[victims.argmax(axis=0), np.arange(len(rows))]
        foremost = victims & (priorities == highest)
        started = np.where(foremost, self._started[:depth].take(rows, axis=1), np.inf).min(axis=0)
        harm = -started, victims.sum(axis=0), priorities.sum(axis=0), ranking, trials.violations
        return int(np.lexsort(harm)[0])

    def fork(self, cluster: Cluster) -> Self:
        twin = self.copy_for(cluster)
        twin._written = self._written.copy()
        twin._map_columns(np.ndarray.copy)
        return twin

    def _outlives_rows(self) -> bool:
        table = self.cluster.nodes
        # A new node gets any column, which is written before it is read.
        order = table.rows_in(self._table)
        if not (fast_paths.enabled and self._written):
            return False
        self._table = table
        self._written = [self._written[at] if at >= 0 else None for at in order.tolist()]
        self._map_columns(lambda each: each.take(order, axis=-1))
        self._is_written &= order >= 0
        return True

    def _map_columns(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self._is_written = change(self._is_written)
        self._lengths, self._protected = change(self._lengths), change(self._protected)
        self._priorities, self._started = change(self._priorities), change(self._started)
        self._amounts = {name: change(matrix) for name, matrix in self._amounts.items()}

    def _prepare_in(self, cluster: Cluster) -> None:
        rows = self._is_written.nonzero()[0]
        if cluster.nodes.rows is not self._table.rows:
            rows = self._table.rows_in(cluster.nodes)[rows]
        cluster.tracker(LineupTable, self._priority)._update(rows[rows >= 0])

    def _update(self, rows: Column) -> None:
        lesser = self.cluster.tracker(Lesser, self._priority)
        for row in rows[lesser.take_changed(rows) | ~self._is_written[rows]].tolist():
            if (lineup := lesser.lineup(row)) is not self._written[row]:
                self._write(row, lineup)
        self._is_written[rows] = True

    def _write(self, row: int, lineup: Lineup) -> None:
        length = len(lineup.pods)
        if length > len(self._priorities):
            self._deepen(length)
        padding = [0] * (len(self._priorities) - length)
        for name in set().union(*lineup.amounts).difference(self._amounts):
            self._amounts[name] = np.zeros_like(self._priorities)
        for name, matrix in self._amounts.items():
            matrix[:, row] = [each.get(name, 0) for each in lineup.amounts] + padding
        self._priorities[:, row] = [PRIORITY_OFFSET - rank for rank, _ in lineup.importance] + padding
        self._started[:length, row] = [started for _, started in lineup.importance]
        self._lengths[row], self._protected[row], self._written[row] = length, lineup.protected, lineup

    def _deepen(self, depth: int) -> None:
        def deeper(matrix: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate((matrix, np.zeros((depth - len(matrix), matrix.shape[1]), matrix.dtype)))

        self._priorities, self._started = deeper(self._priorities), deeper(self._started)
        self._amounts = {name: deeper(matrix) for name, matrix in self._amounts.items()}
