"""When the cluster that an answer is about was saved."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from bayplan.errors import InputError
from bayplan.results.row import Row

# In place of the clock, so that a report can be made again to the byte.
NOW_VARIABLE = "BAYPLAN_NOW"


class Dump(Row, frozen=True):
    """The time of a dump or a snapshot. It comes from the input alone, and never from a file's date."""

    # In UTC.
    taken_at: datetime
    # `recorded`: a snapshot says so. `heartbeat`: the nodes had just reported, so it is right to a few
    # minutes. `newest-timestamp`: the dump was taken then or at any later time.
    basis: Literal["recorded", "heartbeat", "newest-timestamp"]

    @property
    def age(self) -> timedelta:
        """How old it is now. It is negative if the cluster's clock is ahead of this machine's."""
        return now() - self.taken_at


def now() -> datetime:
    """Raises InputError if the variable holds no time."""
    if not (given := os.environ.get(NOW_VARIABLE)):
        return datetime.now(UTC)
    with suppress(ValueError):
        time = datetime.fromisoformat(given)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    mend = "Give one such as 2026-03-01T09:00:00Z, or unset it."
    raise InputError(f"{NOW_VARIABLE} is {given!r}, which is not a time", mend=mend)
