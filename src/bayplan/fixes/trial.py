"""One replay of a question with a fix made. What goes in and what comes out can be pickled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.work import PER_EVENT, PER_REPLAY, work_of
from bayplan.errors import InputError
from bayplan.findings.assessment import assess
from bayplan.findings.autoscaled import node_clause, nodes_added, nodes_removed
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.guard.tolls import Toll, tolls_of
from bayplan.fixes.remedies import remedies_for
from bayplan.fixes.remedy import Escalation
from bayplan.objects.nodes import Node
from bayplan.results.answers import Finding
from bayplan.results.problems import Problem
from bayplan.simulation.question import Change, Question
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import current, status_of

_MOST_FOLLOWED = 3
# What it costs to merge and admit a manifest, in the units of `work_of`.
_PER_MANIFEST = 30


class FindingKey(NamedTuple):
    """What makes a finding the same one from run to run."""

    ref: str
    code: str


# The findings that a fix has to clear.
Goal = frozenset[FindingKey]


class Unfixed(NamedTuple):
    """What the question comes to with no fix."""

    seed: int
    findings: frozenset[FindingKey]
    # With the pods that each leaves missing, where that is known.
    blocking: Mapping[FindingKey, int | None]
    # The refs of the workloads that block because their pods find no node.
    waiting: frozenset[str] = frozenset()


class Trial(Struct, frozen=True):
    """How one replay ended."""

    work: int
    # The findings that last or block, and those of them that the fix caused or made worse.
    left: frozenset[FindingKey] = frozenset()
    caused: frozenset[FindingKey] = frozenset()
    # What the verdict hangs on, if it is unknown.
    unknown: str = ""
    # Of the goal's object and what was caused: how it now stands, and what might help with it.
    state: object = None
    escalations: tuple[Escalation, ...] = ()
    # Where it clears the goal: the nodes that autoscalers launch, with their price, as a clause.
    new_nodes: str = ""
    # And what it costs the workloads that were serving.
    tolls: tuple[Toll, ...] = ()

    def clears(self, goal: Goal) -> bool:
        return not self.caused and self.left.isdisjoint(goal)


class LateTrial(NamedTuple):
    works: bool
    work: int


def key_of(problem: Problem) -> FindingKey:
    """The key of a problem's finding. A gang has one, whichever of its members it is filed under."""
    gang = problem.cause.gang if isinstance(problem.cause, Unplaced) else None
    return FindingKey((gang or problem.subject).ref, problem.code.value)


def missing_pods(run: Run, problem: Problem) -> int:
    """Counted at an upgrade's end, or a fix that only moves its stall would seem to cost pods."""
    run = run.furthest
    subject = current(run.world.store, problem.subject)
    return status_of(run.world, subject).missing if subject else 0


def replay_work(run: Run, problems: Sequence[Problem]) -> int:
    return work_of(run, problems) + len(run.applied) * _PER_MANIFEST


def replay(
    unfixed: Unfixed, goal: Goal, cluster: LoadedCluster, question: Question, *, studies: bool = True
) -> Trial:
    """Play a question that has a fix made. If the fix falls short, `studies` finds what might help next."""
    try:
        baseline, run = cluster.play(question)
    except InputError:
        # Such as a patch of a pod that another seed names differently.
        return Trial(PER_REPLAY, caused=goal)
    assessment = assess(question, baseline, run, unjudged=_unjudged(unfixed, goal, question, studies))
    builder = assessment.builder
    findings, problems = builder.sorted()
    found = _lasting(findings, problems)
    caused = [problem for finding, problem in found if _is_caused(unfixed, run, finding, problem)]
    work = replay_work(run, problems)
    if question.seed != unfixed.seed:
        # Another seed has a baseline of its own to play.
        work += len(baseline.run.events) * PER_EVENT
    unknown = builder.affecting[0].object if builder.verdict == "unknown" else ""
    left = frozenset(key_of(problem) for _, problem in found)
    if not caused and left.isdisjoint(goal):
        added = nodes_added(run)
        new_nodes = node_clause(added, nodes_removed(run)) if added else ""
        tolls = tuple(tolls_of(run, assessment.statuses.values(), problems))
        return Trial(work, left, unknown=unknown, new_nodes=new_nodes, tolls=tolls)
    if not studies:
        return Trial(work, left, frozenset(map(key_of, caused)), unknown)
    own = [] if left.isdisjoint(goal) else open_problems(goal, (problem for _, problem in found))
    # A shortage that only warns may still be what keeps a budget shut.
    refs = {each.subject.ref for each in (*own, *caused)}
    tolerated = (each for each in problems if each.is_tolerated and each.subject.ref in refs)
    distinct = {key_of(each): each for each in (*own, *caused, *tolerated)}
    state, escalations = study(run, list(distinct.values()))
    return Trial(work + study_work(run), left, frozenset(map(key_of, caused)), unknown, state, escalations)


def _unjudged(unfixed: Unfixed, goal: Goal, question: Question, studies: bool) -> frozenset[str]:
    """The workloads of which it is enough to know that their pods still wait."""
    refs = sorted({key.ref for key in goal})
    # After a drain or an outage, why they wait decides whether that blocks.
    return unfixed.waiting.difference(refs if question.action else refs[: _MOST_FOLLOWED * studies])


def replay_late(
    unfixed: Unfixed, goal: Goal, fix: Change, cluster: LoadedCluster, question: Question
) -> LateTrial:
    """Make the fix only after the change has come to rest without it, and see whether it still works."""
    baseline, changed = cluster.play(replace(question, action=None))
    run = changed.fork(question)
    try:
        run.make(fix, cluster.namespace)
        if question.action is not None:
            run.act(question.action)
    except InputError:
        return LateTrial(False, PER_REPLAY)
    unjudged = _unjudged(unfixed, goal, question, studies=False)
    findings, problems = assess(question, baseline, run, unjudged=unjudged).builder.sorted()
    stuck = any(
        key_of(problem) in goal or _is_caused(unfixed, run, finding, problem)
        for finding, problem in _lasting(findings, problems)
    )
    return LateTrial(not stuck, replay_work(run, problems))


def _lasting(findings: Sequence[Finding], problems: Sequence[Problem]) -> list[tuple[Finding, Problem]]:
    pairs = zip(findings, problems, strict=True)
    return [
        (finding, problem)
        for finding, problem in pairs
        if finding.blocking or (problem.lasts and not problem.is_tolerated)
    ]


def _is_caused(unfixed: Unfixed, run: Run, finding: Finding, problem: Problem) -> bool:
    """Whether the fix brought a finding about, or left more of its pods missing."""
    key = key_of(problem)
    if key in unfixed.blocking:
        before = unfixed.blocking[key]
        return before is not None and finding.blocking and missing_pods(run, problem) > before
    return finding.blocking or (finding.new and key not in unfixed.findings)


def open_problems(goal: Goal, problems: Iterable[Problem]) -> list[Problem]:
    """The goal's, and then the others of its object: a budget stays shut because a pod finds no node."""
    refs = {key.ref for key in goal}
    own = [each for each in problems if key_of(each).ref in refs and (each.lasts or key_of(each) in goal)]
    return sorted(own, key=lambda each: key_of(each) not in goal)


def study(run: Run, problems: Sequence[Problem]) -> tuple[object, tuple[Escalation, ...]]:
    """A value that differs when anything has moved, and the remedies to try from here."""
    followed = problems[:_MOST_FOLLOWED]
    state = [(key_of(problem), missing_pods(run, problem), _obstacles(problem)) for problem in followed]
    return state, tuple(escalation for problem in followed for escalation in remedies_for(run, problem))


def _obstacles(problem: Problem) -> object:
    cause = problem.cause
    if isinstance(cause, Unplaced) and cause.judgement:
        return Counter(each.rejection.reason for said in cause.judgement.rejected.values() for each in said)
    return getattr(cause, "message", problem.details)


def study_work(run: Run) -> int:
    return PER_REPLAY + len(run.world.store.all(Node))
