"""The test for host ports and in-tree disks: no pod on the node may hold certain reservations."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import Rows
from bayplan.scheduler.cache.reservations import Reservation, reservations_of
from bayplan.scheduler.framework import Failure, Filter, FilterTrial, Status
from bayplan.scheduler.rejections import Rejection


class Exclusion(Filter):
    node_local = True
    counted = ()

    def __init__(
        self,
        cluster: Cluster,
        reservations: Iterable[Reservation],
        reason: str,
        word: Callable[[Reservation, str], Rejection],
    ) -> None:
        """`word` makes a rejection of a reservation and the key of the pod that holds it."""
        self._cluster, self._reason, self._word = cluster, reason, word
        self._counts = {
            reservation: cluster.count_holders(reservation).by_node for reservation in reservations
        }

    def failures(self, rows: Rows) -> list[Failure]:
        held = [counts[rows] > 0 for counts in self._counts.values()]
        return [Failure(self._reason, np.logical_or.reduce(held))]

    def rejections(self, row: int) -> list[Rejection]:
        held = (
            (reservation, pod.key)
            for pod in self._cluster.pods_at(row)
            for reservation in reservations_of(pod, self._cluster.release)
        )
        return list(
            dict.fromkeys(
                self._word(reservation, key) for reservation, key in held if reservation in self._counts
            )
        )

    def minds(self, pod: Pod) -> bool:
        return any(each in self._counts for each in reservations_of(pod, self._cluster.release))

    def swayed(self, priority: int) -> list[int]:
        rows: list[int] = self.failures(slice(None))[0].refused.nonzero()[0].tolist()
        return rows

    def trial(self, row: int) -> FilterTrial:
        def weight(pod: Pod) -> int:
            return sum(
                reservation in self._counts for reservation in reservations_of(pod, self._cluster.release)
            )

        return Conflicts(sum(int(counts[row]) for counts in self._counts.values()), weight, self._reason)


class Conflicts(FilterTrial):
    """Fails for as long as any conflict is left. `weight` tells how many a pod brings."""

    def __init__(self, count: int, weight: Callable[[Pod], int], reason: str) -> None:
        super().__init__(Status((reason,)))
        self._count, self._weight = count, weight

    def change(self, pod: Pod, sign: int) -> None:
        self._count += sign * self._weight(pod)

    def status(self) -> Status | None:
        return self._status if self._count > 0 else None
