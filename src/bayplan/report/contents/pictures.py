"""The parts of a report that are drawn: how full the nodes are, and ready pods over time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bayplan.objects.nodes import Node
from bayplan.objects.quantity import readable
from bayplan.objects.resources import is_extended
from bayplan.results.answers import Outcome, WorkloadState
from bayplan.results.document import (
    Cell,
    Chart,
    Charts,
    MappedNode,
    NodeMap,
    Section,
    Series,
    Table,
    TableRow,
    Text,
)
from bayplan.scheduler.cache.demand import demand_of, to_millis, to_units
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import lost_node
from bayplan.simulation.world import World
from bayplan.wording import count, duration

_MOST_EXTENDED = 4


def ready_sections(outcome: Outcome) -> Iterator[Section]:
    """A chart for each workload that the run touched, the troubled, the stuck and the deepest dips first."""
    steps = outcome.played.journal.steps
    troubled = {each.object for each in outcome.findings if each.blocking}
    moved = steps.keys() - outcome.followers
    # One that only stands in a drain's way has a flat line, which says nothing.
    states = [it for it in outcome.workloads if it.ref in moved or (it.ref in troubled and it.seconds != 0)]
    states.sort(
        key=lambda it: (it.ref not in troubled, it.seconds is not None, it.min_ready / max(it.desired, 1))
    )
    charts = [
        Chart(
            state.ref,
            [_ready_series(outcome, state)],
            _ending(state),
            goal=("desired", state.desired),
            tone="bad" if state.ref in troubled else "warn" if state.seconds is None else "",
            stuck=_stuck(state),
        )
        for state in states
    ]
    if charts:
        others = len(outcome.workloads) - len(charts)
        steady = [Text(f"The count never changes for {count(others, 'other workload')}.")] if others else []
        yield Section("Ready pods over time", [Charts(charts), *steady], count=len(charts))


def _stuck(state: WorkloadState) -> str:
    if state.seconds is not None:
        return ""
    if state.ready >= state.desired:
        return "never finishes"
    return "stays short" if state.ready else "stays down"


def _ending(state: WorkloadState) -> str:
    ready = "Done" if state.complete else f"{state.ready:,} of {state.desired:,} ready"
    if state.seconds is not None:
        after = f" after {duration(state.seconds)}" if state.seconds else ""
        return f"{ready}{after}; lowest {state.min_ready:,}"
    updated = f", {state.updated:,} updated" if state.updated < state.ready else ""
    return f"{ready}{updated} at the end; lowest {state.min_ready:,}"


def _ready_series(outcome: Outcome, state: WorkloadState) -> Series:
    run = outcome.played
    # Each step is a time, and the ready pods gained since the start.
    steps = run.journal.steps.get(state.ref, [])
    at_start = state.ready - (steps[-1][1] if steps else 0)
    moments: dict[float, list[int]] = {}
    for at, gained in steps:
        moments.setdefault((at - run.started).total_seconds(), []).append(at_start + gained)
    points = [(0.0, at_start)]
    for seconds, counts in moments.items():
        # Within one moment only the lowest and the last count are of note.
        points += [(seconds, max(0, ready)) for ready in dict.fromkeys((min(counts), counts[-1]))]
    return Series("ready", [*points, (max(outcome.seconds, 1.0), state.ready)])


class _NodeRow(NamedTuple):
    has_no_state: bool
    is_unchanged: bool
    cells: TableRow


class _Load(NamedTuple):
    """A node, and what its pods request."""

    node: Node
    requested: Counter[str]

    def room(self, resource: str) -> int:
        return to_units(resource, self.node.allocatable.get(resource, 0))

    def fill(self, resource: str) -> int | None:
        """The percentage that is requested, rounded so that 0 is empty and 100 is full."""
        room, used = self.room(resource), self.requested[resource]
        return max(100 * used // room, min(used, 1)) if room else None


def _loads(world: World) -> dict[str, _Load]:
    loads = {}
    for node in world.store.all(Node):
        requested: Counter[str] = Counter()
        for pod in world.store.pods_on(node.key):
            if not pod.finished:
                requested.update(demand_of(pod).amounts)
        loads[node.key] = _Load(node, requested)
    return loads


def node_sections(run: Run) -> Iterator[Section]:
    """A map by zone and a table of how full each node is, before and after."""
    before, after = _loads(run.before), _loads(run.world)
    loads = before | after
    if not loads:
        return
    held = Counter(
        name for load in loads.values() for name, amount in load.node.allocatable.items() if amount
    )
    extended = [name for name, _ in held.most_common() if is_extended(name)][:_MOST_EXTENDED]
    resources = [*[name for name in ("cpu", "memory", "pods") if name in held], *extended]
    zones: dict[str, list[MappedNode]] = {}
    rows: list[_NodeRow] = []
    for name in sorted(loads):
        old, new = before.get(name), after.get(name)
        state = _state(run, name, old, new)
        # A dead node runs nothing, whatever is still bound to it.
        new = None if state == "lost" else new
        fills = [(old and old.fill(each), new and new.fill(each)) for each in resources]
        region, zone = loads[name].node.zone
        place = zone or region or "No zone"
        zones.setdefault(place, []).append(MappedNode(name, state, fills))
        cells = [_fill(each, loads[name], *fill) for each, fill in zip(resources, fills, strict=True)]
        rows.append(_NodeRow(not state, all(a == b for a, b in fills), (name, place, state, *cells)))
    rows.sort(key=lambda row: (row.has_no_state, row.is_unchanged))
    lines = [("Node", "Zone", "State", *resources), *[row.cells for row in rows]]
    if all(row.has_no_state for row in rows):
        lines = [(*line[:2], *line[3:]) for line in lines]
    table = Table(lines[0], lines[1:])
    yield Section(
        "Nodes", [NodeMap(resources, sorted(zones.items()), before != after), table], count=len(loads)
    )


def _state(run: Run, name: str, old: _Load | None, new: _Load | None) -> str:
    if new is None:
        return "removed"
    if lost_node(run.world, name):
        return "lost" if old and old.node.ready else "not ready"
    return "new" if old is None else "cordoned" if new.node.spec.unschedulable else ""


def _fill(resource: str, load: _Load, old: int | None, new: int | None) -> Cell:
    if old is None and new is None:
        return Cell("", -1)
    text = f"was {old}%" if new is None else f"{new}%" if old in (None, new) else f"{old}% → {new}%"
    room = readable(resource, to_millis(resource, load.room(resource)))
    return Cell(f"{text} of {room}", new or 0, "bad" if (new or 0) > 100 else "")
