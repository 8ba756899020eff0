"""What the node autoscalers did in a run: the nodes that came and went, and what that takes for granted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.results.nodes import NodeAdded, NodeRemoved
from bayplan.results.problems import Problem
from bayplan.simulation.autoscaling.autoscaler import NodeAutoscaler
from bayplan.simulation.autoscaling.records import Launch, Machine
from bayplan.simulation.run import Run
from bayplan.unknowns import Aside
from bayplan.wording import agree, count, listing

_MOST_TYPES = 3


def nodes_added(run: Run) -> tuple[NodeAdded, ...]:
    rows = (
        NodeAdded(*_row(each.machine, (each.joins - run.started).total_seconds())) for each in run.launches
    )
    return tuple(rows)


def launches_for(run: Run, refs: Container[str]) -> list[Launch]:
    """Those of the nodes on which pods of these workloads end up."""
    store, subject = run.world.store, run.journal.subject
    return [
        each
        for each in run.launches
        if any(
            not belongs_to_node(pod) and subject(pod).ref in refs for pod in store.pods_on(each.machine.name)
        )
    ]


def nodes_removed(run: Run) -> tuple[NodeRemoved, ...]:
    return tuple(
        NodeRemoved(*_row(each.machine, (each.at - run.started).total_seconds()), each.reason)
        for each in run.removals
    )


def _row(machine: Machine, seconds: float) -> tuple[str, str, str | None, str | None, float, float | None]:
    name, pool, instance_type, zone, price = machine[:5]
    return name, pool, instance_type or None, zone or None, max(seconds, 0.0), price


def machines(nodes: Sequence[NodeAdded | Machine], adjective: str = "") -> str:
    """As in "2 new m6i.xlarge and 1 new node of `gpu`"."""
    kinds = Counter((each.instance_type or "", "" if each.instance_type else each.pool) for each in nodes)
    lead = f"{adjective} " if adjective else ""
    if len(kinds) > _MOST_TYPES:
        return count(len(nodes), f"{lead}node")
    return listing(
        [
            f"{number:,} {lead}{name}" if name else f"{count(number, f'{lead}node')} of `{pool}`"
            for (name, pool), number in kinds.most_common()
        ]
    )


def node_clause(came: Sequence[NodeAdded], went: Sequence[NodeRemoved]) -> str:
    """As in "2 new m6i.xlarge, about $0.38 an hour". Without any new node, "2 fewer m6i.xlarge"."""
    passing = {each.name for each in came} & {each.name for each in went}
    added = [each for each in came if each.name not in passing]
    removed = [each for each in went if each.name not in passing]
    clause = machines(added, "new") if added else machines(removed, "fewer")
    if added and removed:
        clause += f" in place of {machines(removed)}"
    spent, saved = price_of(added), price_of(removed)
    if not clause or spent is None or saved is None:
        return clause
    if not removed:
        return f"{clause}, about {dollars(spent)} an hour"
    if abs(spent - saved) < 0.0005:
        return f"{clause}, at the same price"
    return f"{clause}, about {dollars(abs(spent - saved))} an hour {'more' if spent > saved else 'less'}"


def price_of(nodes: Sequence[NodeAdded | NodeRemoved]) -> float | None:
    """None unless each one's is known."""
    prices = [each.hourly_price for each in nodes if each.hourly_price is not None]
    return sum(prices) if len(prices) == len(nodes) else None


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else f"${amount:.3f}"


def autoscaler_assumptions(run: Run, problems: Iterable[Problem] = ()) -> Iterator[str]:
    """Those of each autoscaler that acted, or that was asked about a pod of these problems."""
    causes = (each.cause for each in problems)
    asked = {name for each in causes if isinstance(each, Unplaced) for name, _ in each.prospects}
    active = [
        each for each in run.world.autoscalers if each.launches or each.removals or each.program in asked
    ]
    yield from _launched_anyway(run)
    if any(each.launches for each in active):
        yield "Every launch succeeds: the cloud has the machines, and the account has the quota."
    yield from dict.fromkeys(sentence for each in active for sentence in each.assumptions())
    yield from _about_prices(run)
    if run.outage is not None and active:
        yield _about_the_outage(active)
    if run.drain is not None and run.drain.held:
        yield (
            f"The upgrade replaces each node itself, and {listing(run.drain.held)}"
            f" {agree(len(run.drain.held), 'waits', 'wait')} while a successor is on its way."
        )


def _about_prices(run: Run) -> Iterator[str]:
    moved = [*(each.machine for each in run.launches), *(each.machine for each in run.removals)]
    if priced := {each.instance_type for each in moved if each.hourly_price is not None}:
        from bayplan.clouds.tables import price_source

        if sentence := price_source(priced):
            yield Aside(sentence)


def _launched_anyway(run: Run) -> Iterator[str]:
    for each in run.before.autoscalers:
        done = {
            "launch": [one.machine for one in each.launches if one.machine.name in each.joined],
            "remove": [one.machine for one in each.removals],
        }
        if deeds := [f"{verb} {machines(nodes)}" for verb, nodes in done.items() if nodes]:
            yield f"As the cluster stands, {each.program} is about to {listing(deeds)}; that is not counted."


def _about_the_outage(autoscalers: Sequence[NodeAutoscaler]) -> str:
    first = autoscalers[0]
    if first.is_held:
        return "Nothing launches in the lost region."
    if zones := sorted(first.lost_zones):
        return f"Nothing launches in the lost {agree(len(zones), 'zone', 'zones')} {listing(zones, 6)}."
    return "Only the nodes are lost, so new ones may launch in their zones."
