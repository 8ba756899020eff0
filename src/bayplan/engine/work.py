"""What a run costs, by counting. Limits are set in this unit, so no answer hangs on a machine's speed."""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.nodes import Node
from bayplan.results.problems import Problem
from bayplan.simulation.run import Run

# The weights of the counts, set from profiles. A unit is of the order of 0.1 ms.
PER_REPLAY, PER_EVENT, PER_FAILED_ATTEMPT = 100, 3, 3
_PER_WAITING_POD, _PER_JUDGEMENT = 4, 10
_NODES_FORKED_PER_UNIT, _NODES_JUDGED_PER_UNIT = 8, 2
_PER_DECISION, _NODES_LAID_OUT_PER_UNIT = 100, 40


def fixed_work(run: Run, problems: Sequence[Problem]) -> int:
    """What any replay costs in this cluster, even if it moves no pod."""
    store = run.world.store
    fixed = PER_REPLAY + len(store.all(Node)) // _NODES_FORKED_PER_UNIT
    return fixed + len(problems) + len(store.pods_on("")) * _PER_WAITING_POD


def work_of(run: Run, problems: Sequence[Problem]) -> int:
    causes = (problem.cause for problem in problems)
    judged = {id(each.judgement): each.judgement for each in causes if isinstance(each, Unplaced)}
    judging = sum(
        _PER_JUDGEMENT + len(each.rejected) // _NODES_JUDGED_PER_UNIT for each in judged.values() if each
    )
    playing = len(run.furthest.events) * PER_EVENT + run.furthest.failed_attempts * PER_FAILED_ATTEMPT
    return fixed_work(run, problems) + playing + judging + _growing(run)


def _growing(run: Run) -> int:
    """An autoscaler looks at all nodes for each decision, and the scheduler whenever some join or go."""
    launches = run.launches
    moments = {each.joins for each in launches} | {each.at for each in run.removals}
    nodes = len(run.world.store.all(Node)) if moments else 0
    deciding = len({each.asked for each in launches}) * (_PER_DECISION + nodes // _NODES_JUDGED_PER_UNIT)
    # Each removal has been tried, with others that failed, on the pods of all the nodes that were leaving.
    deciding += len(run.removals) * (2 * _PER_DECISION + nodes)
    return deciding + len(moments) * nodes // _NODES_LAID_OUT_PER_UNIT
