"""Fixes for a lone PostgreSQL instance that holds up a drain. They are made in its Cluster."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.cloudnative_pg import CLUSTER
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting
from bayplan.wording import count


class PostgresRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterator[Escalation]:
        hold, target = context.withheld, context.target
        if hold is None or not hold.by_design or target.group_kind != CLUSTER:
            return
        yield [
            Remedy(
                "replicas",
                "",
                Harm.SPARE_POD,
                f"raise instances to {number} in {context.subject.ref}",
                f"it takes {count(number - 1, 'more pod')} with its own disk, which must catch up first",
                (Setting(target, ("spec", "instances"), number),),
            )
            for number in (2, 3)
        ]
        summary = (
            f"take the database {context.name} down during the drain: set enablePDB to false in its Cluster"
        )
        gives_up = "nothing keeps any later drain from stopping it either"
        setting = Setting(target, ("spec", "enablePDB"), False)
        yield [Remedy("budget", "", Harm.DOWNTIME, summary, gives_up, (setting,))]


REMEDIES = PostgresRemedies()
