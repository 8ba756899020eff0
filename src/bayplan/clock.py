"""Virtual time, and the wake-ups that are waiting on it."""

from __future__ import annotations

import heapq
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec import Struct

# A century: far beyond any horizon, and safe to add to any date that a run starts from.
_LONGEST_WAIT_S = 100 * 365 * 86400.0
_LATEST_START = datetime(9000, 1, 1, tzinfo=UTC)


class Timer(Struct, frozen=True, order=True, gc=False):
    """A wake-up of one key of one actor.

    It is plain data rather than a callback, so that a forked clock wakes the forked actor.
    """

    at: datetime
    ticket: int  # Keeps simultaneous timers in the order in which they were set.
    actor: str
    key: str
    background: bool


@lru_cache(maxsize=1024)
def _wait(seconds: float) -> timedelta:
    return timedelta(seconds=max(0.0, min(seconds, _LONGEST_WAIT_S)))


class Clock:
    """The time of one world, and its timers.

    Time moves only when its owner moves it, and the wall clock is never read. Timers fire in order of time,
    and then in the order in which they were set. Setting the same timer twice sets it once.
    """

    def __init__(self, start: datetime) -> None:
        self.now = min(start, _LATEST_START)
        self._timers: list[Timer] = []
        self._set: set[tuple[datetime, str, str, bool]] = set()
        self._tickets = 0
        self._foreground = 0
        # Whether any actor has ever put off setting a timer until something changes.
        self.has_retries = False

    def fork(self) -> Clock:
        twin = Clock(self.now)
        twin.now, twin._tickets, twin._foreground = self.now, self._tickets, self._foreground
        twin._timers, twin._set = self._timers.copy(), self._set.copy()
        twin.has_retries = self.has_retries
        return twin

    def after(self, seconds: float) -> datetime:
        return self.now + _wait(seconds)

    def since(self, moment: datetime) -> float:
        return (self.now - moment).total_seconds()

    def wake(self, at: datetime, actor: str, key: str, *, background: bool = False) -> None:
        """Set a timer. One in the past is due now.

        A background timer fires if time passes it, and does not keep a run going by itself.
        """
        at = max(at, self.now)
        if (wanted := (at, actor, key, background)) not in self._set:
            self._set.add(wanted)
            self._tickets += 1
            self._foreground += not background
            heapq.heappush(self._timers, Timer(at, self._tickets, actor, key, background))

    @property
    def next_time(self) -> datetime | None:
        """When the next timer fires; None once only background timers are left."""
        return self._timers[0].at if self._foreground else None

    def advance(self) -> list[Timer]:
        """Move to the next timer, and return all that are due then."""
        self.now = self._timers[0].at
        due = []
        while self._timers and self._timers[0].at == self.now:
            timer = heapq.heappop(self._timers)
            self._set.remove((timer.at, timer.actor, timer.key, timer.background))
            self._foreground -= not timer.background
            due.append(timer)
        return due
