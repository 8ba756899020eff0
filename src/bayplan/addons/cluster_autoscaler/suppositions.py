"""What is taken for granted of the autoscaler, as sentences."""

from __future__ import annotations

from collections.abc import Iterator, Set

from bayplan.addons.cluster_autoscaler.fleet import UNBOUNDED, GroupFleet, names_of
from bayplan.simulation.clients.drain import NODE_SECONDS
from bayplan.unknowns import Timing
from bayplan.wording import agree, duration, listing


def suppositions(fleet: GroupFleet, grown: Set[str]) -> Iterator[str]:
    """`grown` has the names of the groups that have launched a node."""
    installation, settings = fleet.installation, fleet.settings
    if host := installation.host:
        yield f"{host.name} hides the cluster autoscaler's flags, so its defaults are taken: {host.summary}."
    elif not installation.shows_flags:
        yield "The input does not show the cluster autoscaler's flags, so its defaults are assumed."
    known = {name for each in fleet.groups.values() for name in names_of(each)}
    if unused := sorted({*settings.most_added, *(each.key for each in settings.shapes)} - known):
        yield f"The cluster autoscaler has no group named {listing(unused)} for --pool or --max."
    groups = [each for each in fleet.groups.values() if each.name in grown]
    if groups:
        yield Timing(f"A node that the cluster autoscaler asks for is ready {duration(NODE_SECONDS)} later.")
    if pools := sorted({each.pool for each in groups if len({kind.zone for kind in fleet.kinds(each)}) > 1}):
        yield f"The cloud puts each new node of {listing(pools)} in a zone where its group has the fewest."
    if pools := sorted({each.pool for each in groups if each.shape and not fleet.had_nodes(each)}):
        yield f"All the capacity in the annotations of {listing(pools)} is taken to be allocatable."
    if pools := sorted({each.pool for each in groups if fleet.room(each) == UNBOUNDED}):
        yield f"{listing(pools)} {agree(len(pools), 'has', 'have')} no maximum, as --max gives none."
