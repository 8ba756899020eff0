"""Fixes for a drain that Longhorn holds up. Each keeps the data safe."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.longhorn import API_VERSION
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.objects.policy import Withheld
from bayplan.simulation.question import Drain
from bayplan.wording import listing


class LonghornRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterator[Escalation]:
        hold = context.withheld
        if hold is None or not hold.cause.startswith("longhorn/") or hold.doubt:
            return
        from bayplan.addons.longhorn.holds import LAST_REPLICA, NO_ROOM
        from bayplan.addons.longhorn.reading import DrainPolicy

        action = context.run.question.action
        if hold.cause == LAST_REPLICA:
            yield from _more_replicas(context, hold)
        if hold.cause in (LAST_REPLICA, NO_ROOM):
            gives_up = "a drain waits while a volume's last replica is copied to another node"
            yield _policy(context, DrainPolicy.EVICT_LAST, Harm.TECHNICALITY, gives_up)
        if hold.cause in (LAST_REPLICA, NO_ROOM) and isinstance(action, Drain) and action.reboot:
            gives_up = "those volumes are offline during the reboot, and lost if the node never returns"
            yield _policy(context, DrainPolicy.IF_STOPPED, Harm.DOWNTIME, gives_up)


def _policy(context: FixContext, value: str, harm: Harm, gives_up: str) -> Escalation:
    name = "node-drain-policy"
    summary = f"set Longhorn's {name} to {value}"
    if found := context.store.find("Setting.longhorn.io", f"{context.namespace}/{name}"):
        return [
            Remedy("policy", value, harm, summary, gives_up, (Setting(Target.of(found), ("value",), value),))
        ]
    metadata = {"name": name, "namespace": context.namespace}
    document = {"apiVersion": API_VERSION, "kind": "Setting", "metadata": metadata, "value": value}
    return [Remedy("policy", value, harm, summary, gives_up, objects=(document,))]


def _more_replicas(context: FixContext, hold: Withheld) -> Iterator[Escalation]:
    found = (context.store.find("Volume.longhorn.io", f"{context.namespace}/{name}") for name in hold.names)
    if hold.by_design and (volumes := list(filter(None, found))):
        settings = tuple(Setting(Target.of(each), ("spec", "numberOfReplicas"), 2) for each in volumes)
        summary = f"set numberOfReplicas to 2 in the Longhorn Volume {listing(hold.names)}"
        yield [Remedy("replicas", "", Harm.SPARE_POD, summary, "it takes twice the disk space", settings)]


REMEDIES = LonghornRemedies()
