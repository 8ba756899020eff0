"""The search for one finding's fixes, and the note on why it has none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bayplan.apiserver.refusal import BY_KUBECTL, Refusal
from bayplan.apiserver.schemas.decoder import STRICT_DECODING
from bayplan.findings.halts import HELM_ADVICE
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.common import CommonFix
from bayplan.fixes.gaps import gap_in_input
from bayplan.fixes.guard.judging import Guard, is_needless
from bayplan.fixes.offer import offer, summary_of
from bayplan.fixes.remedies import is_final
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import sources_of
from bayplan.fixes.remedy import Bundle, with_remedies
from bayplan.fixes.replays import AllowanceSpent, Replays
from bayplan.fixes.search import MOST_FIXES, Search, rank_of
from bayplan.fixes.trial import (
    FindingKey,
    Goal,
    Unfixed,
    key_of,
    open_problems,
    study,
    study_work,
)
from bayplan.results.answers import Finding, Fix
from bayplan.results.problems import Code, Problem
from bayplan.simulation.clients.shipping.kubectl import KUBECTL
from bayplan.simulation.run import Run

_MISWRITTEN = (STRICT_DECODING, BY_KUBECTL, "Invalid", "RemovedAPI", "NotServed")
_CORRECT_IT = "Correct what the message names, and ask again."
_ADVISED = "Mend that, and ask again."
SPENT = "No fix was searched for: the search reached its limit of work first."
_FINAL = "A pod or a Job that exists cannot be altered: for more fixes, give its manifest with -f, not -c."
_COMMON = "They also make room for other findings' pods, and fewer may do: size finds the cheapest."
_PASSES = "No fix is needed: it clears once the controllers and the scheduler have run."


class FindingSearch:
    """The search for one finding's fixes, an idea at a time.

    `precedents` is given where replays are dear. By cause, it has the families of remedy that have worked.
    `goal` is what a fix must clear, where that is more than the findings of this one's object.
    """

    def __init__(
        self,
        replays: Replays,
        run: Run,
        problems: Sequence[Problem],
        finding: Finding,
        problem: Problem,
        precedents: dict[object, set[str]] | None,
        *,
        goal: Goal | None = None,
    ) -> None:
        self._replays, self._run, self._problems, self._precedents = replays, run, problems, precedents
        self._finding, self._problem, self._given_goal = finding, problem, goal
        self._note, self._steps = SPENT, self._search()
        self._is_common = False
        self.search: Search | None = None
        self.goal: Goal = frozenset()
        self.object, self.is_over, self.work = finding.object, False, 0

    @property
    def found(self) -> list[Bundle]:
        """The best first."""
        found = self.search.found if self.search else []
        return [each for each in sorted(found, key=rank_of) if not is_needless(each, found)]

    def step(self) -> None:
        before = self._replays.allowance.left
        self.is_over = next(self._steps, True)
        self.work += before - self._replays.allowance.left

    @property
    def key(self) -> FindingKey:
        return key_of(self._problem)

    def take(self, common: CommonFix) -> None:
        """End with a fix that was found for many findings, this one among them."""
        self.goal, self.is_over, self._is_common = frozenset({self.key}), True, True
        guard = Guard(self._run, self._problem.subject, self._replays.unfixed.findings)
        self.search = Search(self._replays, guard, self.goal, None, ())
        self.search.found.append(common.bundle)
        self.search.new_nodes.append(common.new_nodes)

    def _search(self) -> Iterator[bool]:
        given = self._given_goal
        goals = [given] if given else _goals(self._replays.unfixed, self._problems, self._problem)
        if not goals:
            self._note = _PASSES
        for self.goal in goals:
            if not self._replays.affords(1):
                return
            try:
                search, precedent = self._begin()
                for _ in search.steps():
                    precedent.update(each.family for bundle in search.found[:1] for each in bundle)
                    self._note = "" if search.found else _what_was_tried(search, cut_short=True)
                    yield False
            except AllowanceSpent:
                if self.search:
                    self._note = _what_was_tried(self.search, cut_short=True)
                return
            if search.found:
                return
            self._note = _why_no_fix(search, self._run, self._problem)

    def _begin(self) -> tuple[Search, set[str]]:
        replays, goal = self._replays, self.goal
        replays.allowance.left -= study_work(self._run)
        state, escalations = study(self._run, open_problems(goal, self._problems))
        narrow, precedent = None, set[str]()
        if self._precedents is not None:
            cause = type(self._problem.cause), self._problem.related
            precedent = self._precedents.setdefault(cause, precedent)
            narrow = replays.narrowed_to(goal) if _may_leave_out_manifests(self._run) else None
        if narrow is not None:
            alone = narrow.trial(goal, (), studies=False)
            narrow = narrow if goal <= alone.left and not alone.caused else None
        known = None if self._precedents is None else precedent.copy()
        guard = Guard(self._run, self._problem.subject, replays.unfixed.findings)
        self.search = Search(replays, guard, goal, state, escalations, narrow=narrow, precedent=known)
        return self.search, precedent

    def finding(self, first: Fix | None = None) -> Finding:
        """With its fixes, after `first` if that is given, or else with a note on why it has none."""
        search = self.search
        if search is None or not search.found:
            return replace(self._finding, fix_note=self._note)
        nodes = dict(zip(map(id, search.found), search.new_nodes, strict=True))
        fixes = [
            offer(self._run, each, early=each in search.early, new_nodes=nodes[id(each)])
            for each in self.found
        ]
        if self._is_common:
            fixes = [replace(fix, gives_up=f"{fix.gives_up} {_COMMON}") for fix in fixes]
        if self._replays.still_blocks:
            asked = (with_remedies(self._replays.question, each) for each in self.found)
            pairs = sorted(
                zip(map(self._replays.still_blocks, asked), fixes, strict=True), key=lambda it: bool(it[0])
            )
            fixes = [replace(fix, gives_up=f"{fix.gives_up} {why}".strip()) for why, fix in pairs]
        return replace(self._finding, fixes=tuple([first, *fixes][not first :][:MOST_FIXES]))


def _may_leave_out_manifests(run: Run) -> bool:
    """Helm and pruning would delete what is left out."""
    change = run.question.change
    return (
        change is not None
        and change.delivery.prune is None
        and all(each.tool == KUBECTL for each in run.shipments)
    )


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
