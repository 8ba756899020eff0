"""Which problems of a replay a mix has to cure."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.assessment import Assessment
from bayplan.findings.baseline import Baseline
from bayplan.findings.stakes.ties import disk_ties, is_pinned_to_hosts, names_hosts
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.pods import Pod
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
from bayplan.store import Store

# The same pod can wait for one of these reasons and then for another.
_WAITING = (Code.UNSCHEDULABLE, Code.GANG_UNSCHEDULABLE, Code.PINNED_BY_DISK)


def problems_of(assessment: Assessment) -> Iterator[Problem]:
    """The problems that block, and the pods that lack room as far as the model can tell."""
    owed = assessment.question.owed or ()
    for finding, problem in zip(*assessment.builder.sorted(), strict=True):
        due = (finding.new or (finding.object, finding.code) in owed) and not problem.is_tolerated
        if finding.blocking or (due and isinstance(problem.cause, Unplaced)):
            yield problem


def owed_by(baseline: Baseline, question: Question) -> frozenset[tuple[str, str]]:
    """The old findings that block: those that nodes can cure, and those that block `plan` too."""
    owed: set[tuple[str, str]] = set()
    for problem in baseline.problems:
        if _nodes_can_cure(problem, baseline.run.world.store):
            owed.update((problem.subject.ref, code) for code in _WAITING)
        elif question.change is not None or problem.subject.from_cluster:
            continue
        owed.add((problem.subject.ref, problem.code))
    return frozenset(owed)


def _nodes_can_cure(problem: Problem, store: Store) -> bool:
    """Whether nodes of some kind would cure it, whether or not a pool has them."""
    if not isinstance(cause := problem.cause, Unplaced):
        return False
    pod = cause.pods[0]
    tied = belongs_to_node(pod) or is_pinned_to_hosts(pod) or any(map(names_hosts, disk_ties(pod, store)))
    # Where many different pods wait, not all are judged.
    return not tied and (cause.wants_a_node or cause.judgement is None)


def waiting_pods(problem: Problem) -> tuple[Pod, ...]:
    return problem.cause.pods if isinstance(problem.cause, Unplaced) else ()
