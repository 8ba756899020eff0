"""An answer, with fixes for its blocking findings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import each_loss
from bayplan.engine.work import fixed_work
from bayplan.errors import InputError
from bayplan.findings.assessment import assess
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.common import common_fix
from bayplan.fixes.finding_search import FindingSearch
from bayplan.fixes.offer import offer, summary_of
from bayplan.fixes.replays import Allowance, AllowanceSpent, Replays
from bayplan.fixes.together import joint_fix
from bayplan.fixes.trial import (
    FindingKey,
    Goal,
    Unfixed,
    key_of,
    missing_pods,
    replay_work,
)
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.progress import announce
from bayplan.results.answers import Answer, Explanation, Finding, Fix, JointFix, Outcome
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run
from bayplan.wording import count

A = TypeVar("A", bound=Answer)

# In the units of `work_of`. A large cluster or change takes long to load, and so allows more.
_ALLOWANCE, _PER_NODE, _PODS_PER_UNIT, _PER_MANIFEST = 30_000, 2, 4, 100
# For the first fix of each finding after the first.
_PER_FURTHER_FINDING = 4_000
MOST_SEARCHED = 30
# About as many as one finding's search takes.
_USUAL_REPLAYS = 15
# A finding's share is large, since what it learns spares the others of its cause most of their replays.
_FEWEST_SHARES = 4
# In usual allowances.
_FOR_COMMON_FIX = 2

_TOO_LARGE = "No fix was searched for: the question is too large to replay within the search's limit."
_PLAIN_WAITS = (Code.UNSCHEDULABLE, Code.ROLLOUT_STALLED)
_TOO_MANY = f"No fix was searched for: only the first {MOST_SEARCHED} blocking findings are."
_FOR_ALL = "The last part is needed only once the other findings' fixes are made too."


class _Blocking(NamedTuple):
    finding: Finding
    problem: Problem


def with_fixes(
    cluster: LoadedCluster,
    answer: A,
    question: Question,
    *,
    each: str | None = None,
    still_blocks: Callable[[Question], str] | None = None,
) -> A:
    """The answer, in which each blocking finding has its fixes or a note on why it has none.

    `question` and `each` are as they were asked. A fix must work in every run that the answer played.
    `still_blocks` is as in `Replays`.
    """
    pairs = zip(answer.findings, answer.problems, strict=True)
    blocking = [_Blocking(finding, problem) for finding, problem in pairs if finding.blocking]
    asked_runs, played_runs = _runs(answer)
    allowance = _allowance(answer.played)
    # With no change, the run is the first rest, which a replay starts from and does not repeat.
    work = fixed_work if question.changes_nothing else replay_work
    # A replay judges the pods of few of the problems.
    estimate = work(answer.played, answer.problems[:1]) + len(answer.problems)
    losses = len(answer.losses) if isinstance(answer, Outcome) and answer.losses else 1
    if estimate * (1 + asked_runs * losses) > allowance:
        return _with_first(answer, [_noted(finding, _TOO_LARGE) for finding, _ in blocking])
    run, problems, unfixed = _unfixed(cluster, answer, question)
    replays = Replays(
        cluster=cluster,
        question=run.question if question.action else replace(question, seed=unfixed.seed),
        variants=partial(_variants, cluster, question, asked_runs, each),
        unfixed=unfixed,
        allowance=Allowance(allowance),
        estimate=estimate,
        still_blocks=still_blocks if len({each.finding.object for each in blocking}) == 1 else None,
    )
    if played_runs > asked_runs:
        # Seeds that nobody asked for are played only for a fix that has passed the rest.
        replays.further = partial(_variants, cluster, question, played_runs, each)
    searched, together = _search(replays, run, problems, blocking[:MOST_SEARCHED])
    passed_over = [_noted(finding, _TOO_MANY) for finding, _ in blocking[MOST_SEARCHED:]]
    return _with_first(answer, [*searched, *passed_over]).replaced(together=together)


def _runs(answer: Answer) -> tuple[int, int]:
    """How many seeds the user asked for, and how many the answer played."""
    if not isinstance(answer, Outcome) or not answer.runs:
        return 1, 1
    return answer.runs.total if answer.runs_were_asked_for else 1, answer.runs.total


def _allowance(run: Run) -> int:
    store = run.before.store
    of_cluster = len(store.all(Node)) * _PER_NODE + len(store.all(Pod)) // _PODS_PER_UNIT
    return _ALLOWANCE + of_cluster + len(run.applied) * _PER_MANIFEST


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
    waiting = frozenset(
        each.subject.ref
        for each in problems
        if isinstance(each.cause, Unplaced) and each.code in _PLAIN_WAITS and key_of(each) in blocking
    )
    return run, problems, Unfixed(run.question.seed, frozenset(known), blocking, waiting)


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


def _seek_first_fixes(searches: Sequence[FindingSearch], share: int) -> None:
    """One finding after another, but one that has spent its share waits until the others have had theirs."""
    while going := [search for search in searches if not (search.is_over or search.found)]:
        announce("Searching for fixes", len(searches) - len(going), len(searches))
        min(going, key=lambda search: search.work // share).step()


def _seek_more_fixes(searches: Sequence[FindingSearch]) -> None:
    while going := [search for search in searches if not search.is_over]:
        min(going, key=lambda search: len(search.found)).step()


def _seek_common_fix(
    replays: Replays, run: Run, problems: Sequence[Problem], lacking: Sequence[FindingSearch], work: int
) -> None:
    """It has an allowance of its own, since it is for those to whom the others have left none."""
    own = replays.of(replays.question)
    own.allowance = Allowance(work)
    blocking = [each for each in problems if key_of(each) in replays.unfixed.blocking]
    common = common_fix(own, run, blocking[: 2 * MOST_SEARCHED], frozenset(each.key for each in lacking))
    for search in lacking:
        if common and search.key in common.clears:
            search.take(common)


def _search(
    replays: Replays, run: Run, problems: Sequence[Problem], findings: list[_Blocking]
) -> tuple[list[Finding], JointFix | None]:
    """Each finding gets one fix before any gets a second. Then the first ones are made together."""
    allowance, usual = replays.allowance, replays.allowance.left
    is_dear = replays.estimate * _USUAL_REPLAYS * len(findings) > usual
    precedents: dict[object, set[str]] | None = {} if is_dear else None
    searches = [FindingSearch(replays, run, problems, *each, precedents) for each in findings]
    extra = _PER_FURTHER_FINDING * (len(findings) - 1)
    allowance.left += extra
    _seek_first_fixes(searches, allowance.left // min(len(searches), _FEWEST_SHARES))
    allowance.left = max(0, allowance.left - extra)
    _seek_more_fixes(searches)
    if is_dear and (lacking := [search for search in searches if not search.found]):
        _seek_common_fix(replays, run, problems, lacking, _FOR_COMMON_FIX * usual)
    allowance.left += usual
    return _with_joint_fix(replays, run, searches)


def _with_joint_fix(
    replays: Replays, run: Run, searches: Sequence[FindingSearch]
) -> tuple[list[Finding], JointFix | None]:
    own = {search.goal: search.found[0] for search in searches if search.found}
    is_one_fix = all(bundle == next(iter(own.values())) for bundle in own.values())
    guards = [each.search.guard for each in searches if each.search and each.found]
    joint = None if is_one_fix else joint_fix(replays, guards[0], own)
    if joint is None:
        return [search.finding() for search in searches], None
    firsts: dict[Goal, Fix] = {}
    with suppress(AllowanceSpent):
        for goal in joint.in_need:
            bundle = (*own[goal], *joint.further)
            if replays.trial(goal, bundle, studies=False).clears(goal):
                fix = offer(run, bundle, early=False)
                firsts[goal] = replace(fix, gives_up=f"{fix.gives_up} {_FOR_ALL}")
    whole = offer(run, joint.bundle, early=False)
    more = f", and {summary_of(joint.further)}" if joint.further and not firsts else ""
    refs = tuple(
        dict.fromkeys(search.object for search in searches if search.goal in joint.own and search.found)
    )
    summary = f"Make the first fix of each of {count(len(refs), 'object')}{more}."
    return [search.finding(firsts.get(search.goal)) for search in searches], JointFix(
        replace(whole, summary=summary), refs
    )
