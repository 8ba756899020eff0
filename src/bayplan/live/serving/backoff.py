"""The scheduler's queue, with a clock: a pod that has failed waits before its next attempt."""

from __future__ import annotations

import heapq
import math
import time
from typing import NamedTuple

from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.queue import Queue


class _Pause(NamedTuple):
    seconds: float
    until: float


class PacedQueue(Queue):
    """Holds back a pod that has `failed`, for twice as long each time, until `release` lets it in."""

    def __init__(self, cluster: Cluster, first_s: float, longest_s: float) -> None:
        super().__init__(cluster)
        self._first_s, self._longest_s = first_s, longest_s
        # By pod: its latest pause.
        self._pauses: dict[str, _Pause] = {}
        self._held: set[str] = set()
        self._due: list[tuple[float, str]] = []
        # How many more pods `pop` gives out. This ends a round between two pods, and never within a gang.
        self.allowance = 0
        self.latest: str | None = None

    def pop(self) -> str | None:
        while self.allowance > 0 and (key := super().pop()) is not None:
            until = self._pauses[key].until if key in self._pauses else 0
            if until <= time.monotonic():
                self.allowance, self.latest = self.allowance - 1, key
                return key
            if key not in self._held:
                self._held.add(key)
                heapq.heappush(self._due, (until, key))
        return None

    def failed(self, key: str) -> None:
        pause = min(self._pauses[key].seconds * 2 if key in self._pauses else self._first_s, self._longest_s)
        self._pauses[key] = _Pause(pause, time.monotonic() + pause)

    def forget(self, key: str) -> None:
        self._pauses.pop(key, None)

    def release(self) -> float:
        """Lets in the pods whose pause is over. Returns the seconds until the next one's is."""
        while self._due and self._due[0][0] <= time.monotonic():
            key = heapq.heappop(self._due)[1]
            self._held.discard(key)
            self.activate(key)
        return self._due[0][0] - time.monotonic() if self._due else math.inf

    def lengths(self) -> dict[str, int]:
        parked = len(self.parked)
        paused = sum(key in self and key not in self.parked for key in self._held)
        return {"active": self.size - parked - paused, "backoff": paused, "unschedulable": parked}
