"""The dump's age in words. It is the one part of a report that reads the clock."""

from __future__ import annotations

from datetime import timedelta

from bayplan.results.dump import Dump
from bayplan.wording import count

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


def age_sentence(dump: Dump) -> str:
    """It counts in hours, and from the second day in days, so that a report seldom changes by itself."""
    age, time = dump.age, f"{dump.taken_at.replace(tzinfo=None).isoformat(' ', 'minutes')} UTC"
    if age < -_HOUR:
        return f"The dump is dated {time}, which is ahead of this machine's clock."
    span = count(age // _HOUR, "hour") if age < 2 * _DAY else count(age // _DAY, "day")
    if age < _HOUR:
        span = "less than an hour"
    elif dump.basis == "newest-timestamp":
        span = f"up to {span}"
    when = {"recorded": "it was taken", "heartbeat": "it was taken about"}
    return f"The dump is {span} old: {when.get(dump.basis, 'its newest timestamp is')} {time}."
