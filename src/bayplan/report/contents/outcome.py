"""What `plan`, `drain` and `fail` come to: the workloads and the timeline."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.report.contents.blocks import time_cell
from bayplan.report.contents.medium import Medium
from bayplan.results.answers import Outcome, WorkloadState
from bayplan.results.document import (
    NO_LIMIT,
    Cell,
    ScreenLimit,
    Section,
    Table,
    TableRow,
    Text,
    number,
)

_WORKLOAD_HEADER = ("Workload", "Ready", "Updated", "Pending", Cell("Lowest ready", short="LOWEST"), "Time")


def workload_sections(outcome: Outcome, medium: Medium) -> Iterator[Section]:
    """The workloads that changed, or all where there is room. Those with a finding come first."""
    if medium.terminal and outcome.losses is not None:
        return
    # Whether each one's first finding blocks.
    named = {each.object: each.blocking for each in reversed(outcome.findings) if each.new or each.blocking}

    def changed(state: WorkloadState) -> bool:
        if state.ref in outcome.followers:
            return False
        troubled = state.ref in named and (state.seconds is None or not medium.terminal)
        return bool(state.seconds) or state.is_resized or troubled

    def rank(state: WorkloadState) -> tuple[bool, ...]:
        by_findings = not named.get(state.ref), state.ref not in named
        return *by_findings, state.ref in outcome.followers, not state.is_resized, state.seconds == 0

    everything = medium.pictures or (medium.terminal and medium.verbose)
    states = sorted(outcome.workloads if everything else filter(changed, outcome.workloads), key=rank)
    if states:
        most = 4 if len(named) > 2 else 8
        limit = ScreenLimit(most, f"{len(states) - most:,} more that changed")
        table = Table(_WORKLOAD_HEADER, list(map(_workload, states)), limit=limit)
        title = "Workloads" if everything else "Workloads that changed"
        yield Section(title, [table], count=len(states), heading="none")


def _workload(state: WorkloadState) -> TableRow:
    was = f" (was {state.desired_before:,})" if state.is_resized else ""
    return (
        state.ref,
        Cell(
            "done" if state.complete else f"{state.ready:,}/{state.desired:,}{was}",
            state.ready,
            "bad" if state.ready < state.desired else "",
        ),
        number(state.updated),
        number(state.pending, "bad"),
        number(state.min_ready),
        time_cell(state.seconds)._replace(short="-" if state.seconds == 0 else None),
    )


def timeline_section(outcome: Outcome, medium: Medium) -> Section:
    header = ["Time", "Who", "What", "Object"]
    rows: list[TableRow] = []
    for each in outcome.timeline:
        # In a column of their own, all messages would begin beyond the longest name.
        about = [f"{each.object}  {each.message}"] if medium.terminal else [each.object, each.message]
        rows.append((time_cell(each.seconds), each.actor, each.reason, *about))
    table = Table(header if medium.terminal else [*header, "Message"], rows, limit=NO_LIMIT)
    return Section("Timeline", [table if rows else Text("Nothing happens.")], count=len(rows), heading="none")
