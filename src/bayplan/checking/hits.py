"""Playing one probe. What goes in and what comes out can be pickled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from bayplan.checking.causes import TrapCause, cause_of
from bayplan.checking.crowds import short_of_room
from bayplan.checking.probes import Probe
from bayplan.checking.scope import Scope
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.digests.weighing import digested_unknowns
from bayplan.engine.work import PER_REPLAY, work_of
from bayplan.errors import InputError
from bayplan.findings.assessment import Assessment, assess
from bayplan.findings.assumptions import assumptions_by_topic
from bayplan.findings.baseline import Baseline
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.results.answers import Finding
from bayplan.results.check import Stake
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Drain, Question
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import is_subject, pods_of_subject
from bayplan.unknowns import Aside, Topic, Unknown


class Hit(NamedTuple):
    """One problem of one probe."""

    probe: Probe
    seed: int
    finding: Finding
    cause: TrapCause
    stake: Stake
    is_certain: bool
    # What the probe cost, in the units of `work_of`.
    work: int
    # Whether its workload is short of pods before the probe, and has been tried itself.
    is_already: bool = False
    # Whether its finding only quotes the scheduler.
    is_unjudged: bool = False

    @property
    def likeness(self) -> object:
        """What makes it the same one on another cluster. Ties decide whom a shared cause hits."""
        cause = self.cause
        if cause.is_shared:
            return cause.id
        return cause.id.partition("/")[0], self.finding.object, self.probe.check, self.stake == "warning"


class Assumed(NamedTuple):
    sentence: str
    topic: Topic
    # Whether it bears on the verdict.
    bears: bool


class Played(Struct, frozen=True):
    """How one probe ended."""

    hits: tuple[Hit, ...] = ()
    # What its verdict hangs on, as each object's ref and a reason.
    unknowns: tuple[tuple[str, str], ...] = ()
    # The refs of those that it would hang on, but for --assume-harmless.
    waived: frozenset[str] = frozenset()
    assumptions: tuple[Assumed, ...] = ()
    work: int = 0
    has_ties: bool = False
    # Whether all the pods that its workload had are gone, with none waiting for their room.
    renews: bool = False
    # Why it could not be played, as when the input has only the pods of its workload.
    skipped: str = ""

    @property
    def is_blocked(self) -> bool:
        return any(hit.finding.blocking for hit in self.hits)


def play_at_rest(asked: Question, scope: Scope, cluster: LoadedCluster, probe: Probe) -> Played:
    """One task. It depends on its arguments alone, so tasks can run anywhere and in any order."""
    return play(cluster.rest(asked.seed).quiet, probe, asked, scope)


def play(baseline: Baseline, probe: Probe, asked: Question, scope: Scope) -> Played:
    question = probe.asked_as(asked)
    run = Run(baseline.run.world, question)
    try:
        if probe.change is not None:
            run.make(probe.change, "")
        if probe.action is not None:
            run.act(probe.action)
    except InputError as error:
        return Played(skipped=error.problem, work=PER_REPLAY)
    assessment = assess(question, baseline, run, unjudged=short_of_room(run))
    assessment.builder.add_unknowns(digested := digested_unknowns(run))
    affecting = set(assessment.builder.affecting)
    digested = [each for each in digested if each in affecting]
    found = list(zip(*assessment.builder.sorted(), strict=True))
    # All that a workload's own rollout does is its team's concern, but of a drain only its own part.
    others = set() if probe.change or scope.is_whole else _outside(scope, assessment)
    work = work_of(run, [problem for _, problem in found])
    hits = tuple(_hits(probe, assessment, [it for it in found if it[0].object not in others], digested, work))
    return Played(
        hits,
        tuple({it.object: it.reason for it in _unknowns(assessment, others)}.items()),
        frozenset(it.object for it in assessment.builder.unknowns if it not in affecting),
        tuple(_assumed(assessment)),
        work,
        run.has_ties,
        probe.check == "rollout" and not (hits or assessment.builder.unknowns) and _renews(run, probe.target),
    )


def _assumed(assessment: Assessment) -> Iterator[Assumed]:
    for topic, sentences in assumptions_by_topic(assessment):
        yield from (Assumed(str(each), topic, not isinstance(each, Aside)) for each in sentences)


def _outside(scope: Scope, assessment: Assessment) -> set[str]:
    run = assessment.run
    subjects = {it.ref: it for it in map(run.journal.subject, run.journal.last.values())}
    subjects |= {
        it.subject.ref: it.subject for it in assessment.builder.sorted()[1] if is_subject(it.subject)
    }
    return {ref for ref, subject in subjects.items() if not scope.holds(run.before.store, subject)}


def _unknowns(assessment: Assessment, others: set[str]) -> Iterator[Unknown]:
    builder = assessment.builder
    theirs = {unknown for ref in others for unknown in builder.unknowns_about(ref)}
    ours = {it for ref in assessment.touched.keys() - others for it in builder.unknowns_about(ref)}
    return (it for it in builder.affecting if it in ours or not (it in theirs or it.object in others))


def _hits(
    probe: Probe,
    assessment: Assessment,
    found: list[tuple[Finding, Problem]],
    digested: list[Unknown],
    work: int,
) -> Iterator[Hit]:
    unsure = {each.object for each in digested}
    causes: dict[str, TrapCause] = {}
    # A budget that stays shut has the cause for which its pods are missing, so it comes last.
    for finding, problem in sorted(found, key=lambda pair: pair[1].code is Code.BUDGET_EXHAUSTED):
        ref = finding.object
        is_open = problem.lasts and not problem.is_tolerated and (finding.new or ref == probe.target)
        is_grave = finding.blocking or (is_open and bool(assessment.builder.unknowns_about(ref)))
        if not is_grave and (not finding.new or is_open or problem.code is Code.DELETION_WAITS):
            continue
        # It goes without saying for a lone pod that is deleted, and on a lone node that is rebooted.
        is_lone = probe.check == "replacement" or (isinstance(probe.action, Drain) and probe.action.reboot)
        if is_lone and problem.code is Code.ZERO_READY:
            continue
        cause = cause_of(problem, probe.check, assessment.run.before.store, is_grave=is_grave)
        if is_grave and problem.code is Code.BUDGET_EXHAUSTED:
            cause = causes.get(ref, cause)
        elif is_grave:
            causes.setdefault(ref, cause)
        stake = _stake(problem, assessment) if is_grave else "warning"
        is_certain = (finding.blocking or not is_grave) and ref not in unsure
        before = assessment.baseline.statuses.get(ref)
        is_already = is_grave and ref == probe.target and before is not None and before.missing > 0
        is_unjudged = isinstance(problem.cause, Unplaced) and problem.cause.judgement is None
        seed = assessment.question.seed
        yield Hit(probe, seed, finding, cause, stake, is_certain, work, is_already, is_unjudged)


def _stake(problem: Problem, assessment: Assessment) -> Stake:
    if problem.code is Code.POD_LOST:
        return "outage"
    ref = problem.subject.ref
    status, before = assessment.touched.get(ref), assessment.baseline.statuses.get(ref)
    if status is None or status.missing <= (before.missing if before else 0):
        return "shortage" if problem.code is Code.JOB_FAILED else "stall"
    is_a_service = before is not None and before.progress.ready > 0
    return "outage" if is_a_service and not status.progress.ready else "shortage"


def _renews(run: Run, ref: str) -> bool:
    before = run.before.store
    subject = run.journal.workloads.get(ref)
    if subject is None or before.pods_on(""):
        return False
    return all(pod.metadata.uid in run.journal.gone for pod in pods_of_subject(before, subject) if pod.active)
