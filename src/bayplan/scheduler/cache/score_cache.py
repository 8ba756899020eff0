"""Verdicts and scores that depend on one node alone, kept for a shape that repeats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.demand import Demand
from bayplan.scheduler.cache.nodes import Column, Mask, Rows

Judge = Callable[[Rows], tuple[Mask, Column | int]]


class NodeScoreCache:
    """Each row's verdict and total score for one shape.

    A placement dirties one row. Dirty rows are worked out together, once a search comes to one of them.

    `demand` is given if other pods bear on the judge only by the room that they take. Each row is then
    also judged as if one more such pod were on it, which is what most placements come to.
    """

    def __init__(self, cluster: Cluster, judge: Judge, demand: Demand | None) -> None:
        self._cluster, self._demand = cluster, demand
        table = cluster.nodes
        self.passes, self.scores = table.mask(False), table.column()
        self._next_passes, self._next_scores = table.mask(False), table.column()
        self._foreseen = table.mask(False)
        columns = self.passes, self.scores, self._next_passes, self._next_scores, self._foreseen
        self._cells = [column.data for column in columns]
        self._seen = 0
        self._dirty: list[int] = []
        self._renew_all(judge)

    def update(self, judge: Judge, start: int, stop: int) -> None:
        """Bring at least these rows up to date. Keeping the judge would tie it and its shape in a cycle."""
        touched, dirty = self._cluster.touched, self._dirty
        if len(touched) - self._seen + len(dirty) > len(self.passes) // 4:
            self._renew_all(judge)
            return
        passes, scores, next_passes, next_scores, foreseen = self._cells
        for row, arrival in touched[self._seen :]:
            if foreseen[row] and arrival is self._demand:
                passes[row], scores[row] = next_passes[row], next_scores[row]
            else:
                dirty.append(row)
            foreseen[row] = False
        self._seen = len(touched)
        for row in dirty:
            if start <= row < stop:
                rows, self._dirty = np.array(dirty), []
                self.passes[rows], self.scores[rows] = judge(rows)
                return

    def _renew_all(self, judge: Judge) -> None:
        self.passes[:], self.scores[:] = judge(slice(None))
        self._seen = len(self._cluster.touched)
        self._dirty = []
        if self._demand is not None:
            with self._cluster.free.on_every_node(self._demand):
                self._next_passes[:], self._next_scores[:] = judge(slice(None))
            self._foreseen[:] = True
