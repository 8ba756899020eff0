"""A proved fix for each trap that blocks. It is made first, comes to rest, and then the probes are played."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from bayplan.checking.hits import Hit
from bayplan.checking.traps import WORDS, Gathered
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import summarise_all
from bayplan.findings.assessment import assess
from bayplan.fixes.finding_search import SPENT, FindingSearch
from bayplan.fixes.remedy import Bundle, with_remedies
from bayplan.fixes.replays import Allowance, Replays
from bayplan.fixes.trial import FindingKey, Goal, Unfixed, key_of, replay
from bayplan.progress import announce
from bayplan.results.check import Trap
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run
from bayplan.wording import count

# In the units of `work_of`: for all the traps of an answer, and for one.
_ALLOWANCE, _FOR_ONE = 90_000, 30_000
_FEWEST_SHARES = 4
# For trying a fix in its trap's other probes, even if its search has spent all.
_TO_TRY_A_FIX = 8_000
# A search takes at least, and about, so many replays.
_FEWEST_REPLAYS, _USUAL_REPLAYS = 4, 10
# A fix is tried in so many of its trap's probes at most.
_MOST_PROBES = 50
# With more traps than this, each gets one fix.
_MOST_WITH_SEVERAL = 2

_TOO_LARGE = "No fix was searched for: it is too large to replay within the search's limit."
_SIZE_IT = "To find the nodes that it takes: bayplan size --survive LABEL --like NODE"


def with_fixes(
    cluster: LoadedCluster, asked: Question, gathered: Sequence[Gathered], hits: Sequence[Hit]
) -> list[Trap]:
    """`hits` are all that were found, and so no fix is to blame for them."""
    known = frozenset(map(_key, hits))
    blocking = [each for each in gathered if each.trap.blocking and each.hits[0].probe.check != "upgrade"]
    left, fixed = _ALLOWANCE, dict[int, Trap]()
    for place, each in enumerate(blocking):
        announce("Searching for fixes", place, len(blocking))
        # Some is kept for each of the next few.
        allowance = Allowance(share := min(_FOR_ONE, left // min(len(blocking) - place, _FEWEST_SHARES)))
        mender = _Mender(cluster, asked, each, known, allowance, several=len(blocking) <= _MOST_WITH_SEVERAL)
        fixed[id(each)] = mender.trap()
        left -= share - allowance.left
    return [fixed.get(id(each), each.trap) for each in gathered]


def _key(hit: Hit) -> FindingKey:
    return FindingKey(hit.finding.object, hit.finding.code)


class _Mender:
    """The search for one trap's fixes.

    It begins with the worst probe alone, which is cheap, and tries that fix in the others. If some are left
    and one mend might serve them all, it searches again with all of them.
    """

    def __init__(
        self,
        cluster: LoadedCluster,
        asked: Question,
        gathered: Gathered,
        known: frozenset[FindingKey],
        allowance: Allowance,
        *,
        several: bool,
    ) -> None:
        self._cluster, self._known, self._allowance, self._several = cluster, known, allowance, several
        self._trap, self._lead = gathered.trap, gathered.hits[0]
        asked = replace(asked, seed=self._lead.seed, strict=self._lead.stake == "warning")
        self._question = self._lead.probe.after(asked)
        self._hits = [hit for hit in gathered.hits if hit.is_certain and hit.probe.check != "full-load"]

    def trap(self) -> Trap:
        lead, trap = self._lead, self._trap
        if lead.work * _FEWEST_REPLAYS > self._allowance.left:
            if lead.work * _FEWEST_REPLAYS <= _FOR_ONE:
                return replace(trap, fix_note=SPENT)
            return replace(trap, fix_note=f"{_TOO_LARGE} {_SIZE_IT}" if lead.cause.is_shared else _TOO_LARGE)
        # One flag deals with every pod on a lost node.
        has_one_mend = lead.cause.is_shared or lead.cause.id == Code.STUCK_ON_LOST_NODE
        hits = [it for it in self._hits if has_one_mend or it.finding.object == lead.finding.object]
        there = [hit for hit in hits if _place(hit) == _place(lead)]
        search = self._search(there)
        if not search.found and len(there) > 1:
            search = self._search(there := [lead])
        if not search.found:
            return replace(trap, fix_note=search.finding().fix_note)
        tried = self._affordable(hits, max(self._allowance.left // 2, _TO_TRY_A_FIX))
        cleared = there + self._cleared_by(
            search.found[0], [it for it in tried if _place(it) != _place(lead)]
        )
        if len(cleared) < len(tried) and lead.work * _FEWEST_REPLAYS < self._allowance.left:
            # Those that are as sure to happen: a fix for drains need not also stand the loss of a zone.
            alike = [hit for hit in tried if WORDS[hit.probe.check].tier == WORDS[lead.probe.check].tier]
            alike = self._affordable(alike, self._allowance.left // _USUAL_REPLAYS)
            if not set(map(id, alike)) <= set(map(id, cleared)) and (wider := self._search(alike)).found:
                searched = set(map(_place, alike))
                rest = [hit for hit in tried if _place(hit) not in searched]
                more = alike + self._cleared_by(wider.found[0], rest)
                search, cleared = max((search, cleared), (wider, more), key=lambda each: len(each[1]))
        return replace(trap, fixes=search.finding().fixes, fix_note=self._short_of(cleared, tried))

    def _affordable(self, hits: list[Hit], work: int) -> list[Hit]:
        """Those of as many probes as that work covers. One of each check and workload comes first."""
        seen: set[object] = set()
        firsts, rest = list[Hit](), list[Hit]()
        for hit in hits:
            (rest if (sort := (hit.probe.check, hit.finding.object)) in seen else firsts).append(hit)
            seen.add(sort)
        chosen = {_place(self._lead)}
        for hit in (*firsts, *rest):
            if _place(hit) not in chosen and hit.work <= work and len(chosen) < _MOST_PROBES:
                chosen.add(_place(hit))
                work -= hit.work
        return [hit for hit in hits if _place(hit) in chosen]

    @cached_property
    def _played(self) -> tuple[Run, Sequence[Problem], Problem]:
        """The worst probe again, with its problems and the trap's own."""
        baseline, run = self._cluster.play(self._question)
        problems = assess(self._question, baseline, run).builder.sorted()[1]
        self._allowance.left -= self._lead.work
        own = [each for each in problems if each.subject.ref == self._lead.finding.object]
        return run, problems, min(own or problems, key=lambda each: each.code != self._lead.finding.code)

    @cached_property
    def _unfixed(self) -> Unfixed:
        """What else blocks in these probes has a trap of its own, and may stay."""
        blocking: dict[FindingKey, int | None] = dict.fromkeys((*self._known, *map(key_of, self._played[1])))
        return Unfixed(self._lead.seed, frozenset(blocking), blocking)

    def _goal(self, hits: Iterable[Hit]) -> Goal:
        own = _key(self._lead)
        return frozenset(key_of(self._played[2]) if _key(hit) == own else _key(hit) for hit in hits)

    def _search(self, hits: list[Hit]) -> FindingSearch:
        lead, (run, problems, problem) = self._lead, self._played
        others = {_place(hit): hit for hit in hits if _place(hit) != _place(lead)}
        replays = Replays(
            cluster=self._cluster,
            question=self._question,
            variants=partial(_variants, list(others.values())),
            unfixed=self._unfixed,
            allowance=self._allowance,
            estimate=lead.work,
        )
        search = FindingSearch(replays, run, problems, lead.finding, problem, None, goal=self._goal(hits))
        while not search.is_over and (self._several or not search.found):
            search.step()
        return search

    def _cleared_by(self, bundle: Bundle, hits: list[Hit]) -> list[Hit]:
        """Those of the hits that are gone with a fix, from probes in which it causes nothing else."""
        places = {_place(hit): hit for hit in hits}
        questions = _variants(list(places.values()), with_remedies(self._question, bundle))
        task = partial(replay, self._unfixed, self._goal(hits), studies=False)
        trials = dict(zip(places, summarise_all(self._cluster, questions, task), strict=True))
        self._allowance.left -= sum(trial.work for trial in trials.values())
        return [hit for hit in hits if trials[_place(hit)].clears(self._goal([hit]))]

    def _short_of(self, cleared: list[Hit], tried: list[Hit]) -> str | None:
        """A note on the workloads and the checks for which the first fix is not proved."""
        whom = list(dict.fromkeys(hit.finding.object for hit in cleared))
        if len(whom) == 1 and (rest := len({hit.finding.object for hit in self._hits}) - 1):
            others = count(rest, "workload") if rest > 1 else "workload"
            return f"That is proved for {whom[0]}, and not for the other {others}."
        done, met, total = (len({hit.probe.key for hit in each}) for each in (cleared, tried, self._hits))
        if done == total:
            return None
        others = "and not the rest" if met == total else f"with {total - met:,} not tried"
        return f"That clears {done:,} of its {total:,} checks, {others}."


def _place(hit: Hit) -> tuple[str, str, int]:
    return hit.probe.check, hit.probe.target, hit.seed


def _variants(others: Sequence[Hit], shown: Question) -> list[Question]:
    """The other probes of a trap, after the same fix as `shown`. That may be a flag of the action."""
    fixed = replace(shown, change=shown.change and replace(shown.change, then=None))
    questions = []
    for probe, seed, *_ in others:
        question = probe.after(replace(fixed, seed=seed))
        if probe.action is not None and type(shown.action) is type(probe.action) and shown.action is not None:
            question = replace(question, action=replace(shown.action, nodes=probe.action.nodes))
        questions.append(question)
    return questions
