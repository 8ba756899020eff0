"""One fix for many findings whose pods vie for the same room: enough new nodes for them all.

A node that is added for one goes to whichever pod comes first, so a search for one alone takes long.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.guard.judging import Guard
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.nodes import nodes_for_all
from bayplan.fixes.remedy import Bundle
from bayplan.fixes.replays import AllowanceSpent, Replays
from bayplan.fixes.trial import Goal, key_of
from bayplan.results.problems import Problem
from bayplan.simulation.run import Run

# Of the nodes that the pods would fill if they were packed with their like.
_MARGINS = (1, 1.5, 2)


class CommonFix(NamedTuple):
    bundle: Bundle
    clears: Goal
    # The nodes that autoscalers launch with it, as a clause.
    new_nodes: str


def common_fix(replays: Replays, run: Run, problems: Sequence[Problem], wanted: Goal) -> CommonFix | None:
    """Nodes for the pods of all these problems, if a replay shows that they clear some of `wanted`."""
    waiting = [each for each in problems if isinstance(each.cause, Unplaced) and each.cause.wants_a_node]
    served, bundles = nodes_for_all([FixContext(run, each) for each in waiting], _MARGINS)
    goal = frozenset(map(key_of, served))
    if len(served) < 2 or goal.isdisjoint(wanted):
        return None
    best: tuple[Goal, Bundle] = frozenset(), ()
    with suppress(AllowanceSpent):
        for bundle in bundles:
            trial = replays.trial(goal, bundle, studies=False)
            if not trial.caused and len(goal - trial.left) > len(best[0]):
                best = goal - trial.left, bundle
                if wanted & goal <= best[0]:
                    break
    goal, bundle = best
    with suppress(AllowanceSpent):
        if goal.isdisjoint(wanted):
            return None
        trial = replays.trial(goal, bundle, studies=False)
        judged = Guard(run, served[0].subject, replays.unfixed.findings).judged(bundle, trial.tolls)
        if trial.clears(goal) and judged and not trial.unknown and replays.holds_in_every_run(goal, bundle):
            return CommonFix(judged, goal, trial.new_nodes)
    return None
