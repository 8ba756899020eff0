"""From a finished run to a verdict: which problems are new, which block, and what is unknown."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping

from msgspec import Struct

from bayplan.findings.baseline import Baseline
from bayplan.findings.checks import checks_of
from bayplan.findings.diagnosis import Diagnostician
from bayplan.findings.drain import drain_problems
from bayplan.findings.past_stall import PastStall
from bayplan.findings.skew import skew_problems
from bayplan.findings.touched import touched_statuses
from bayplan.findings.transient import transient_problems
from bayplan.findings.unknowns import unread
from bayplan.findings.unknowns.control_plane import lost_quorum
from bayplan.findings.unknowns.custom_resources import Written, custom_resource_unknowns
from bayplan.findings.unknowns.policies import policy_unknowns
from bayplan.findings.unknowns.sysctls import sysctl_unknowns
from bayplan.findings.unknowns.unchecked_selectors import unchecked_selectors
from bayplan.findings.unknowns.webhooks import (
    calls_for_written,
    calls_in,
    rescues_by_workload,
    webhook_unknowns,
)
from bayplan.findings.verdict import HORIZON, SPINNING, VerdictBuilder
from bayplan.objects.devices import has_claims
from bayplan.objects.kinds import is_custom
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import DaemonSet
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Outage, Question
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, subject_of
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import count

# The same pod can wait for the one reason and then for the other, and is no worse off.
_ALIKE = {Code.PINNED_BY_DISK: Code.UNSCHEDULABLE, Code.UNSCHEDULABLE: Code.PINNED_BY_DISK}
_CONFIGS = ("ConfigMap.", "Secret.")


class Assessment(Struct, frozen=True):
    """One run of a question, judged against its baseline. Answers, sweeps and trials of fixes read it."""

    question: Question
    baseline: Baseline
    run: Run
    # By ref, for each workload and bare pod that the question touched: None if it is gone, or fine and bare.
    touched: dict[str, WorkloadStatus | None]
    builder: VerdictBuilder

    @property
    def statuses(self) -> dict[str, WorkloadStatus]:
        return {ref: status for ref, status in self.touched.items() if status is not None}

    @property
    def moved_at_first(self) -> list[WorkloadStatus]:
        """For a question that changes nothing: the workloads whose ready pods changed in the first rest."""
        statuses = self.baseline.statuses
        return [statuses[ref] for ref in self.run.journal.steps if ref in statuses]


def assess(
    question: Question,
    baseline: Baseline,
    run: Run,
    *,
    unjudged: Container[str] = (),
    at_first: Mapping[str, WorkloadStatus] | None = None,
) -> Assessment:
    """Judge a run that has ended.

    A problem that the baseline has too counts only if the change applies its object. `unjudged` has the refs
    of workloads of which it is enough to know that their pods wait, and not why. `at_first` has statuses
    as of `run.before`, where that is not the baseline, and spares counting their pods anew.
    """
    if at_first is None:
        at_first = baseline.statuses if run.before is baseline.run.world else {}
    if question.changes_nothing:
        return _assess_rest(question, baseline)
    accepted = [each.after for each in run.applied if isinstance(each.after, Object)]
    made = [pod for uid, pod in run.journal.last.items() if run.journal.first[uid] is None]
    unmodelled = baseline.unmodelled.after(run.world, accepted, run.journal.deleted.values(), made)
    builder = VerdictBuilder(unmodelled, question.harmless)
    builder.webhook_rescues, builder.unrest = rescues_by_workload(calls_in(run), run), _unrest(run)
    assessment = Assessment(question, baseline, run, touched_statuses(run, at_first, accepted), builder)
    applied = {each.given.identity for each in run.applied}
    applied |= {subject_of(run.world.store, obj).identity for obj in accepted}
    problems = _problems(assessment, Diagnostician(run, unjudged=unjudged))
    if is_halted := any(each.halt for each in run.shipments):
        from bayplan.findings import halts

        problems = halts.with_halts(run, problems)
    if past := _past_stall(assessment):
        problems = past.at_the_stall(problems)
    for problem, new in problems:
        counts = _counts(problem, assessment, is_at_issue=new or problem.subject.identity in applied)
        builder.add(problem, new=new, counts=counts, settled=run.at_rest or not problem.lasts)
    builder.add_unknowns(_unknowns(assessment, made))
    if past:
        past.add_further(builder)
    if is_halted and builder.verdict == "ok":
        builder.add_unknowns(halts.unplayed(run))
    return assessment


def _past_stall(assessment: Assessment) -> PastStall | None:
    if assessment.run.past_stall is None:
        return None
    return PastStall(
        assessment.run, lambda side: assess(assessment.question, assessment.baseline, side).builder
    )


def _problems(assessment: Assessment, diagnostician: Diagnostician) -> Iterator[tuple[Problem, bool]]:
    """Each problem, and whether it is new: what is wrong at rest, on the way, and was so already.

    Each must be added before the next is asked for, since a drain's problems inherit the workloads' unknowns.
    """
    run, baseline, statuses = assessment.run, assessment.baseline, assessment.statuses
    for problem in diagnostician.refusals():
        yield problem, (problem.subject.ref, problem.code) not in baseline.codes
    for status, problems in _weighed(assessment, diagnostician):
        for problem in problems:
            yield problem, _is_new(problem, status, baseline)
    on_the_way = [
        *skew_problems(run),
        *drain_problems(run, assessment.builder.unknowns_about),
        *_below_floors(assessment),
        *transient_problems(run, statuses),
        *_failing_restarts(run),
        *[each for check in checks_of(run.world) for each in check.later_problems(run)],
    ]
    explained = {ref for each in on_the_way if each.lasts for ref in (each.subject.ref, *each.related)}
    for problem in on_the_way:
        if problem.code is not Code.DELETION_WAITS or problem.subject.ref not in explained:
            yield problem, True
    repeated = {(problem.subject.ref, problem.code) for problem in on_the_way}
    for problem in baseline.workload_problems:
        ref = problem.subject.ref
        looked_at_again = problem.lasts and ref in assessment.touched
        if not looked_at_again and (ref, problem.code) not in repeated:
            yield problem, False


def _weighed(
    assessment: Assessment, diagnostician: Diagnostician
) -> list[tuple[WorkloadStatus, list[Problem]]]:
    """Each troubled workload with its lasting problems, of which a drain or an outage tolerates some."""
    question = assessment.question
    found = [(each, diagnostician.examine(each)) for each in assessment.statuses.values() if each.troubled]
    # The nodes that `size --shrink` drains never come back.
    is_passing = question.action is not None and (
        question.owed is None or isinstance(question.action, Outage)
    )
    if not (found and is_passing) or question.strict:
        return found
    from bayplan.findings.stakes.shortages import Shortages

    shortages = Shortages(assessment.run, assessment.baseline, dict(question.floors))
    return [(status, shortages.weighed(status, problems)) for status, problems in found]


def _below_floors(assessment: Assessment) -> Iterable[Problem]:
    if assessment.question.action is None or not assessment.question.floors:
        return ()
    from bayplan.findings.stakes.floors import floor_problems

    touched, at_first = assessment.touched, assessment.baseline.statuses
    statuses = {ref: touched.get(ref, at_first.get(ref)) for ref, _ in assessment.question.floors}
    return floor_problems(assessment.run, statuses, assessment.builder.unknowns_about)


def _failing_restarts(run: Run) -> Iterable[Problem]:
    changed = [obj for old, new in _written(run) if (obj := new or old) and obj.group_kind in _CONFIGS]
    if not changed:
        return ()
    from bayplan.findings.starting.held import failing_restarts

    return failing_restarts(run, changed)


def _counts(problem: Problem, assessment: Assessment, *, is_at_issue: bool) -> bool:
    """Whether a problem bears on the verdict. One `is_at_issue` if it is new, or of an applied object."""
    question = assessment.question
    is_sizing = question.owed is not None
    # `size --survive` is about workloads: no number of nodes brings back a pod that has none.
    is_beyond_sizing = is_sizing and assessment.run.outage is not None and problem.code is Code.POD_LOST
    is_owed = (problem.subject.ref, problem.code) in (question.owed or ())
    is_grave = problem.code is Code.BELOW_FLOOR or (problem.lasts and not problem.is_tolerated)
    return (is_at_issue or is_owed) and (question.strict or (is_grave and not is_beyond_sizing))


def _unknowns(assessment: Assessment, made: list[Pod]) -> Iterator[Unknown]:
    """All with which the real cluster might have a problem that the run has not. `made` are its new pods."""
    run, baseline, builder = assessment.run, assessment.baseline, assessment.builder
    world, written = run.world, list(_written(run))
    yield from builder.unmodelled.affecting(world, [each.after for each in written if each.after], made)
    yield from (unknown for each in run.shipments for unknown in each.unknowns)
    yield from webhook_unknowns(calls_in(run), world.store)
    yield from custom_resource_unknowns(written, run.before.store, world.api.admission.catalog)
    yield from world.api.ledger.unknowns(each.after for each in written if each.after)
    yield from _about_placed_pods(run, _placed(run))
    yield from unread.affecting_run(run)
    yield from unchecked_selectors(run)
    yield from (each for check in checks_of(world) for each in check.run_unknowns(run))
    yield from policy_unknowns(run.journal.deleted.values(), run.journal.last.values(), run.before.store)
    yield from _about_workloads(assessment.statuses.values())
    yield from lost_quorum(run)
    yield from (unknown for each in run.launches for unknown in each.unknowns)
    yield from _about_unseen_pods(assessment, made)
    if not (run.at_rest and baseline.run.at_rest):
        yield builder.unrest


def _assess_rest(question: Question, baseline: Baseline) -> Assessment:
    """With no change, the question is about what was written by hand."""
    run, builder = baseline.run, VerdictBuilder(baseline.unmodelled, question.harmless)
    builder.webhook_rescues, builder.unrest = rescues_by_workload(calls_for_written(run), run), _unrest(run)
    for problem in baseline.problems:
        counts = not problem.subject.from_cluster and (problem.lasts or question.strict)
        builder.add(problem, new=False, counts=counts, settled=run.at_rest or not problem.lasts)
    builder.add_unknowns(_unknowns_at_rest(baseline))
    return Assessment(question, baseline, run, {}, builder)


def _unknowns_at_rest(baseline: Baseline) -> Iterator[Unknown]:
    run, world = baseline.run, baseline.run.world
    placed = _written_by_hand(run, _placed(run))
    written = [obj for obj in run.before.store.all_but_pods() if not obj.from_cluster]
    yield from baseline.unmodelled.affecting(world, written, placed)
    yield from webhook_unknowns(calls_for_written(run), world.store)
    created = (Written(None, obj) for obj in written if is_custom(obj.group_kind))
    yield from custom_resource_unknowns(created, run.before.store, world.api.admission.catalog)
    yield from world.api.ledger.unknowns(written)
    yield from _about_placed_pods(run, placed)
    yield from unread.affecting_pods(world.store, placed)
    hosts = {pod.spec.node_name for pod in placed}
    yield from (unknown for each in run.launches if each.machine.name in hosts for unknown in each.unknowns)
    yield from _about_workloads(each for each in baseline.statuses.values() if not each.subject.from_cluster)
    if not run.at_rest:
        yield _unrest(run)


def _written(run: Run) -> Iterator[Written]:
    for each in run.applied:
        if isinstance(each.after, Object) and each.action != "unchanged":
            yield Written(each.before, each.after)
    yield from (Written(obj, None) for obj in run.journal.deleted.values())


def _unrest(run: Run) -> Unknown:
    return SPINNING if run.world.spun else HORIZON


def _placed(run: Run) -> list[Pod]:
    """The pods that got their node during the run."""
    first = run.journal.first
    return [
        pod
        for uid, pod in run.journal.last.items()
        if pod.spec.node_name and ((before := first[uid]) is None or not before.spec.node_name)
    ]


def _written_by_hand(run: Run, pods: list[Pod]) -> list[Pod]:
    dumped: dict[object, bool] = {}
    for pod in pods:
        if (owners := pod.metadata.owner_references) and owners not in dumped:
            dumped[owners] = run.journal.subject(pod).from_cluster
    return [pod for pod in pods if not pod.from_cluster and not dumped.get(pod.metadata.owner_references)]


def _is_new(problem: Problem, status: WorkloadStatus, baseline: Baseline) -> bool:
    """Whether the baseline lacks the problem, or has it with more ready pods."""
    ref = problem.subject.ref
    before = baseline.statuses.get(ref)
    if before is None or baseline.codes.isdisjoint(((ref, problem.code), (ref, _ALIKE.get(problem.code)))):
        return True
    # A DaemonSet has fewer ready pods on fewer nodes, and is none the worse.
    excused = isinstance(status.subject, DaemonSet) and status.missing <= before.missing
    return before.progress.ready > status.progress.ready and not excused


def _about_workloads(statuses: Iterable[WorkloadStatus]) -> Iterator[Unknown]:
    return filter(None, (each.progress.unknown for each in statuses))


def _about_unseen_pods(assessment: Assessment, made: list[Pod]) -> Iterator[Unknown]:
    """Pods that only a status shows hold no room here, and may run on any node."""
    unseen, acts_on_nodes = assessment.baseline.unseen, assessment.question.action is not None
    growing = {assessment.run.journal.subject(pod).ref for pod in made} if unseen else set()
    for subject, state in unseen:
        if subject.ref in growing or (acts_on_nodes and not isinstance(subject, DaemonSet)):
            reason = f"its status shows {count(state.unseen, 'ready pod')} that the input lacks"
            yield Unknown(subject.ref, reason, Cause.NOT_IN_INPUT)


def _about_placed_pods(run: Run, placed: list[Pod]) -> Iterator[Unknown]:
    """Where the model let a pod start, and a real cluster might not."""
    noted = list(run.world.api.ledger.unknowns(placed))
    by_ref = {pod.ref: pod for pod in placed} if noted else {}
    for unknown in noted:
        pod = by_ref.get(unknown.object)
        # A pod's name means little to the user, who wrote its workload.
        yield unknown._replace(object=run.journal.subject(pod).ref) if pod else unknown
    yield from sysctl_unknowns(run, placed)
    scheduler = run.world.scheduler
    # Only device claims set a pod apart from the others of its scheduler.
    alike = {pod.key if has_claims(pod) else pod.spec.scheduler_name: pod for pod in placed}
    for pod in alike.values():
        yield from scheduler.unknowns(pod)
