"""The workloads whose Longhorn volume has no replica within reach."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.longhorn.controller import LonghornManager
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.wording import listing


def unreachable_volumes(run: Run) -> Iterator[Problem]:
    if not run.before.has_actor(LonghornManager):
        return
    before, after = run.before.actor(LonghornManager), run.world.actor(LonghornManager)
    away = {*after.degraded, *(name for node in after.closed for name in after.on_node[node])}
    seen = set()
    for name in sorted(away):
        if after.is_reachable(name) or not before.is_reachable(name):
            continue
        nodes = listing(sorted({each.node for each in before.copies.get(name) or () if each.is_healthy}))
        for subject in map(run.journal.subject, after.users(name)):
            if subject.ref not in seen:
                seen.add(subject.ref)
                summary = f"Longhorn cannot serve {after.called(name)}: its only healthy data is on {nodes}."
                yield Problem(
                    Code.PINNED_BY_DISK, subject, summary, ("Its pods cannot work until that is back.",)
                )
