"""`--min-ready`: the fewest ready pods that a workload may have at any moment of a drain or an outage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.unknowns import Unknown
from bayplan.wording import count, duration


def floor_problems(
    run: Run,
    statuses: Mapping[str, WorkloadStatus | None],
    unknowns_about: Callable[[str], Sequence[Unknown]],
) -> Iterator[Problem]:
    """`unknowns_about` gives, by a workload's ref, why it may get the pods that it lacks after all."""
    for ref, floor in run.question.floors:
        if (status := statuses.get(ref)) is None:
            continue
        counts = run.ready_over_time(status)[len(run.onset.steps.get(ref, ())) :]
        lowest = max(0, min(ready for _, ready in counts))
        if lowest >= floor:
            continue
        first, last = counts[0][1], counts[-1][1]
        below = f"{count(lowest, 'ready pod')}, below its floor of {floor:,}"
        if first == lowest:
            summary = f"It has only {below}, even before the {'outage' if run.outage else 'drain'}."
        elif last < floor:
            summary = f"It falls to {below}, and ends with {last:,}."
        else:
            summary = f"It falls to {below}, and is back at it after {duration(_below(run, counts, floor))}."
        # An outage takes its pods at once, so nothing that might replace them spares it the dip.
        unknowns = tuple(unknowns_about(ref)) if run.drain and last < floor <= first else ()
        yield Problem(Code.BELOW_FLOOR, status.subject, summary, lasts=last < floor, unknowns=unknowns)


def _below(run: Run, counts: list[tuple[datetime, int]], floor: int) -> float:
    """The seconds under the floor. A dead node's pods count as ready until it is noticed, and serve none."""
    gaps = [(at, until) for (at, ready), (until, _) in pairwise(counts) if ready < floor]
    seconds = sum((until - at).total_seconds() for at, until in gaps)
    if run.outage is not None and gaps[0][0] >= run.outage.noticed:
        seconds += (run.outage.noticed - run.outage.began).total_seconds()
    return seconds
