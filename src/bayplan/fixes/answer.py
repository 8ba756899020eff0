"""An answer, with fixes for its blocking findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from bayplan.apiserver.refusal import BY_KUBECTL, Refusal
from bayplan.apiserver.schemas.decoder import STRICT_DECODING
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import each_loss
from bayplan.engine.work import fixed_work, work_of
from bayplan.errors import InputError
from bayplan.findings.assessment import assess
from bayplan.findings.halts import HELM_ADVICE
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.gaps import gap_in_input
from bayplan.fixes.guard.judging import Guard, is_needless
from bayplan.fixes.offer import offer, summary_of
from bayplan.fixes.remedies import is_final
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import sources_of
from bayplan.fixes.search import AllowanceSpent, Replays, Search, rank_of
from bayplan.fixes.trial import (
    FindingKey,
    Goal,
    Unfixed,
    key_of,
    missing_pods,
    open_problems,
    study,
    study_work,
)
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.results.answers import Answer, Explanation, Finding, Outcome
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run

A = TypeVar("A", bound=Answer)

# In the units of `work_of`. A large cluster takes long to load, and so allows more.
_ALLOWANCE, _PER_NODE, _PODS_PER_UNIT = 30_000, 2, 4
MOST_SEARCHED = 20

_TOO_LARGE = "No fix was searched for: the question is too large to replay within the search's limit."
_MISWRITTEN = (STRICT_DECODING, BY_KUBECTL, "Invalid", "RemovedAPI", "NotServed")
_CORRECT_IT = "Correct what the message names, and ask again."
_ADVISED = "Mend that, and ask again."
_TOO_MANY = f"No fix was searched for: only the first {MOST_SEARCHED} blocking findings are."
_SPENT = "No fix was searched for: the search reached its limit of work first."
_FINAL = "A pod or a Job that exists cannot be altered: for more fixes, give its manifest with -f, not -c."
_PASSES = "No fix is needed: it clears once the controllers and the scheduler have run."


class _Blocking(NamedTuple):
    finding: Finding
    problem: Problem


def with_fixes(cluster: LoadedCluster, answer: A, question: Question, *, each: str | None = None) -> A:
    """The answer, in which each blocking finding has its fixes or a note on why it has none.

    `question` and `each` are as they were asked. A fix must work in every run that the answer played.
    """
    pairs = zip(answer.findings, answer.problems, strict=True)
    blocking = [_Blocking(finding, problem) for finding, problem in pairs if finding.blocking]
    asked_runs, played_runs = _runs(answer)
    allowance = _allowance(answer.played)
    # With no change, the run is the first rest, which a replay starts from and does not repeat.
    estimate = (fixed_work if question.changes_nothing else work_of)(answer.played, answer.problems)
    losses = len(answer.losses) if isinstance(answer, Outcome) and answer.losses else 1
    if estimate * (1 + asked_runs * losses) > allowance:
        return _with_first(answer, [_noted(finding, _TOO_LARGE) for finding, _ in blocking])
    run, problems, unfixed = _unfixed(cluster, answer, question)
    replays = Replays(
        cluster=cluster,
        question=run.question if question.action else replace(question, seed=unfixed.seed),
        variants=partial(_variants, cluster, question, asked_runs, each),
        unfixed=unfixed,
        allowance=allowance,
        estimate=estimate,
    )
    if played_runs > asked_runs:
        # Seeds that nobody asked for are played only for a fix that has passed the rest.
        replays.further = partial(_variants, cluster, question, played_runs, each)
    searched = _search(replays, run, problems, blocking[:MOST_SEARCHED])
    passed_over = [_noted(finding, _TOO_MANY) for finding, _ in blocking[MOST_SEARCHED:]]
    return _with_first(answer, [*searched, *passed_over])


def _runs(answer: Answer) -> tuple[int, int]:
    """How many seeds the user asked for, and how many the answer played."""
    if not isinstance(answer, Outcome) or not answer.runs:
        return 1, 1
    return answer.runs.total if answer.runs_were_asked_for else 1, answer.runs.total


def _allowance(run: Run) -> int:
    store = run.before.store
    return _ALLOWANCE + len(store.all(Node)) * _PER_NODE + len(store.all(Pod)) // _PODS_PER_UNIT


def _with_first(answer: A, findings: Sequence[Finding]) -> A:
    """The answer with its first findings, which are the blocking ones, replaced."""
    return answer.replaced(findings=(*findings, *answer.findings[len(findings) :]))


def _key(finding: Finding) -> FindingKey:
    return FindingKey(finding.object, finding.code)


def _noted(finding: Finding, note: str) -> Finding:
    return replace(finding, fix_note=note)


def _unfixed(
    cluster: LoadedCluster, answer: Answer, question: Question
) -> tuple[Run, Sequence[Problem], Unfixed]:
    """What a replay is held against."""
    run, findings, problems = answer.played, answer.findings, answer.problems
    if isinstance(answer, Explanation):
        # It may be frozen, or about one workload. A replay is of the whole cluster, at rest.
        baseline = cluster.rest(question.seed)
        run = baseline.run if question.changes_nothing else run
        findings, problems = assess(question, baseline, run).builder.sorted()
    blocking: dict[FindingKey, int | None] = {
        key_of(problem): missing_pods(run, problem)
        for finding, problem in zip(findings, problems, strict=True)
        if finding.blocking or (problem.lasts and isinstance(answer, Explanation))
    }
    known = set(map(key_of, problems))
    if isinstance(answer, Outcome) and (answer.losses or answer.runs):
        others = [finding for loss in answer.losses or () for finding in loss.findings]
        others += answer.other_findings
        known |= set(map(_key, others))
        blocking = dict.fromkeys((*blocking, *[_key(finding) for finding in others if finding.blocking]))
    return run, problems, Unfixed(run.question.seed, frozenset(known), blocking)


def _variants(
    cluster: LoadedCluster, asked: Question, runs: int, each: str | None, shown: Question
) -> list[Question]:
    """The other runs of the command, with the same fix as `shown`."""
    first = replace(shown, seed=asked.seed)
    try:
        questions = [first] if each is None else list(each_loss(cluster, first, each).values())
    except InputError:
        questions = [first]
    seeded = (replace(one, seed=seed) for seed in range(asked.seed, asked.seed + runs) for one in questions)
    return [one for one in seeded if (one.seed, one.action) != (shown.seed, shown.action)]


def _search(
    replays: Replays, run: Run, problems: Sequence[Problem], findings: list[_Blocking]
) -> list[Finding]:
    """Search for the findings in turns, so that each gets one fix before any gets a second."""
    done = {place: _noted(each.finding, _SPENT) for place, each in enumerate(findings)}
    going = {place: _progress(replays, run, problems, *each) for place, each in enumerate(findings)}
    while going:
        for place, steps in list(going.items()):
            if latest := next(steps, None):
                done[place] = latest
            else:
                del going[place]
    return list(done.values())


def _progress(
    replays: Replays, run: Run, problems: Sequence[Problem], finding: Finding, problem: Problem
) -> Iterator[Finding]:
    """The finding, each time that more is known of its fixes."""
    goals = _goals(replays.unfixed, problems, problem)
    if not goals:
        yield _noted(finding, _PASSES)
    for goal in goals:
        if not replays.affords(1):
            return
        replays.allowance -= study_work(run)
        guard = Guard(run, problem.subject, replays.unfixed.findings)
        search = Search(replays, guard, goal, *study(run, open_problems(goal, problems)))
        try:
            for _ in search.steps():
                yield _with_found(finding, search, run)
        except AllowanceSpent:
            if search.found:
                yield _with_found(finding, search, run)
            else:
                yield _noted(finding, _what_was_tried(search, cut_short=True))
            return
        if search.found:
            return
        yield _noted(finding, _why_no_fix(search, run, problem))


def _goals(unfixed: Unfixed, problems: Sequence[Problem], problem: Problem) -> list[Goal]:
    """What to clear: at best all that blocks the object, and failing that this finding alone."""
    key = key_of(problem)
    # At rest a frozen finding may have another code.
    of_object = (each for each in problems if each.subject.ref == problem.subject.ref or key_of(each) == key)
    whole = frozenset(map(key_of, of_object)).intersection(unfixed.blocking)
    if key in whole and len(whole) > 1:
        return [whole, frozenset({key})]
    return [whole] if whole else []


def _why_no_fix(search: Search, run: Run, problem: Problem) -> str:
    """The note for a search that has run out of ideas."""
    if not search.unproven and (gap := gap_in_input(run, problem)):
        return f"No fix found. {gap}"
    if note := _note_of_an_addon(run, problem):
        return note
    if _is_miswritten(problem) and not (search.unproven or search.failed):
        return _CORRECT_IT
    if _has_advice(problem) and not (search.unproven or search.failed):
        return _ADVISED
    note = _what_was_tried(search, cut_short=False)
    if isinstance(problem.cause, Unplaced) and is_final(run, problem.subject):
        return f"{note} {_FINAL}"
    return note


def _is_miswritten(problem: Problem) -> bool:
    """Whether the fault is in the object's own text, where the message points."""
    return isinstance(problem.cause, Refusal) and problem.cause.reason in _MISWRITTEN


def _has_advice(problem: Problem) -> bool:
    """Whether the finding itself says what to do, which is nothing that a replay could prove."""
    is_helms = isinstance(problem.cause, Refusal) and problem.cause.reason in HELM_ADVICE
    return is_helms or problem.code is Code.VERSION_SKEW


def _note_of_an_addon(run: Run, problem: Problem) -> str:
    context = FixContext(run, problem)
    return next(filter(None, (source.why_no_fix(context) for source in sources_of(context))), "")


def _with_found(finding: Finding, search: Search, run: Run) -> Finding:
    found = sorted(zip(search.found, search.new_nodes, strict=True), key=lambda pair: rank_of(pair[0]))
    found = [pair for pair in found if not is_needless(pair[0], search.found)]
    fixes = (offer(run, bundle, early=bundle in search.early, new_nodes=nodes) for bundle, nodes in found)
    return replace(finding, fixes=tuple(fixes))


def _what_was_tried(search: Search, *, cut_short: bool) -> str:
    if search.unproven:
        bundle, unknown = search.unproven[0]
        note = f"No fix could be proved. This one clears the finding, but the answer then hangs on {unknown}"
        return f"{note}, which is not modelled: {summary_of(bundle)}."
    tried = f" Tried in vain: {'; '.join(dict.fromkeys(search.failed))}." if search.failed else ""
    if withheld := list(search.guard.withheld):
        tried += f" No change is offered that would {' or '.join(withheld[:2])}."
    if cut_short:
        return f"No fix found before the search reached its limit of work.{tried}"
    return f"No fix found.{tried or ' bayplan knows of no change to try for this cause.'}"
