"""What an outage does to each workload, from the moment that the nodes die."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from bayplan.findings.assessment import Assessment
from bayplan.objects.workloads import DaemonSet
from bayplan.results.answers import Finding, Impact, WorkloadState
from bayplan.simulation.nodes.outage import OutageResult


def impacts_of(
    assessment: Assessment, states: Sequence[WorkloadState], findings: Sequence[Finding]
) -> Iterator[Impact]:
    """For those of the `states` that block, or whose ready pods the outage changes.

    A DaemonSet only follows the nodes, unless one of the `findings` is about it.
    """
    run, statuses = assessment.run, assessment.statuses
    if (outage := run.outage) is None:
        return
    before_it = (outage.began - run.started).total_seconds()
    named, blocked = {it.object for it in findings}, {it.object for it in findings if it.blocking}
    by_name = {(each.kind, each.namespace, each.name): each for each in states}
    for ref, status in sorted(statuses.items()):
        meta = status.subject.metadata
        if (state := by_name.get((status.subject.kind, meta.namespace, meta.name))) is None:
            continue
        counts = _from(outage, run.ready_over_time(status), len(run.onset.steps.get(ref, ())))
        if ref in blocked or (
            len(counts) > 1 and (ref in named or not isinstance(status.subject, DaemonSet))
        ):
            yield Impact(
                ref,
                state.ready,
                state.desired,
                max(0, min(ready for _, ready in counts)),
                _seconds_down(outage, counts, is_wanted=state.desired > 0),
                None if state.seconds is None else max(0.0, state.seconds - before_it),
            )


def _from(
    outage: OutageResult, counts: list[tuple[datetime, int]], earlier: int
) -> list[tuple[datetime, int]]:
    """The ready pods as the outage begins, which is after the `earlier` steps, and at each later step."""
    return [(outage.began, counts[earlier][1]), *counts[earlier + 1 :]]


def _seconds_down(
    outage: OutageResult, counts: list[tuple[datetime, int]], *, is_wanted: bool
) -> float | None:
    if is_wanted and counts[-1][1] <= 0:
        return None
    gaps = [(at, until) for (at, ready), (until, _) in pairwise(counts) if ready <= 0]
    total = sum((until - at).total_seconds() for at, until in gaps)
    # Pods that are marked unready when the loss is noticed have not worked since it began.
    is_unnoticed = counts[0][1] > 0 and bool(gaps) and gaps[0][0] == outage.noticed
    return total + (outage.noticed - outage.began).total_seconds() * is_unnoticed
