"""One finding's fixes: the least harmful ideas first, each at the mildest strength that works."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import ALLOWANCE, summarise_all
from bayplan.fixes.guard.judging import Guard, hazard_of, is_needless
from bayplan.fixes.remedy import Bundle, Escalation, Remedy, overlap, with_remedies
from bayplan.fixes.trial import Goal, Trial, Unfixed, replay, replay_late
from bayplan.simulation.question import Question
from bayplan.wording import listing

MOST_FIXES = 3
_MOST_PARTS = 5
_MOST_COMBINATIONS = 12
# How many times the search may spend the allowance for further seeds.
_FURTHER_SWEEPS = 3


class AllowanceSpent(Exception):
    """The allowance does not cover the next replay."""


class _Played(NamedTuple):
    goal: Goal
    trial: Trial

    @property
    def cleared(self) -> bool:
        return self.trial.clears(self.goal)


class Replays(Struct):
    """Plays bundles of remedies within an allowance of work, and remembers how they ended.

    All the searches of one answer share it, and so its allowance and its results. A replay that the
    allowance does not cover is not begun: AllowanceSpent is raised instead.
    """

    cluster: LoadedCluster
    # The question as the answer shows it, and from that the other seeds and losses that its command plays.
    question: Question
    variants: Callable[[Question], list[Question]]
    unfixed: Unfixed
    allowance: int
    # What the next replay is expected to cost.
    estimate: int
    # As `variants`, with the seeds that the command plays unasked.
    further: Callable[[Question], list[Question]] | None = None
    _further_allowance: int = _FURTHER_SWEEPS * ALLOWANCE
    # The places, among those, of the runs in which a fix has failed. Every trial plays them.
    _failed_runs: list[int] = field(default_factory=list)
    # By the name of the bundle.
    _played: dict[str, _Played] = field(default_factory=dict)

    def trial(self, goal: Goal, bundle: Bundle) -> Trial:
        """How a bundle ends: in the first of the command's runs that it fails, if it fails any."""
        name = _name_of(bundle)
        if not self._knows(name, goal):
            self._played[name] = _Played(goal, self._try(goal, with_remedies(self.question, bundle)))
        return self._played[name].trial

    def _try(self, goal: Goal, question: Question) -> Trial:
        (first,) = self._play(goal, [question])
        if not first.clears(goal):
            return first
        every = [first, *self._play(goal, self._others(question))]
        deciding = next((each for each in every if not each.clears(goal)), first)
        left = frozenset(key for each in every for key in each.left)
        tolls = tuple(dict.fromkeys(toll for each in every for toll in each.tolls))
        return replace(deciding, left=left, unknown=max(each.unknown for each in every), tolls=tolls)

    def _others(self, question: Question) -> list[Question]:
        """The other runs that a fix has to pass."""
        others = self.variants(question)
        if self.further and self._failed_runs:
            further = self.further(question)
            others += [further[place] for place in self._failed_runs if place < len(further)]
        return others

    def holds_in_every_run(self, goal: Goal, bundle: Bundle) -> bool:
        """Whether a bundle also works with the seeds that nobody asked for. Raises AllowanceSpent.

        If it does not, later trials play the run in which it failed.
        """
        if self.further is None:
            return True
        if self._further_allowance <= 0:
            raise AllowanceSpent
        questions = self.further(with_remedies(self.question, bundle))
        for place, trial in enumerate(
            summarise_all(self.cluster, questions, partial(replay, self.unfixed, goal))
        ):
            self._further_allowance -= trial.work
            if not trial.clears(goal) and place not in self._failed_runs:
                self._failed_runs.append(place)
                # What passed without that run has to be played again.
                self._played = {name: each for name, each in self._played.items() if not each.cleared}
                return False
        return True

    def works_late(self, goal: Goal, bundle: Bundle) -> bool:
        """Whether a bundle still works when it is made after the change, and not along with it.

        A patched template starts a second rollout, which the pods of the first may be in the way of.
        """
        fix = with_remedies(Question(), bundle).change
        rolls = any("template" in setting.path for remedy in bundle for setting in remedy.settings)
        if not (rolls and fix and self.question.change):
            return True
        # It is played even beyond the allowance, as the fix's command hangs on it.
        (trial,) = summarise_all(self.cluster, [self.question], partial(replay_late, self.unfixed, goal, fix))
        self.allowance -= trial.work
        return bool(trial.works)

    def _knows(self, name: str, goal: Goal) -> bool:
        """Whether a bundle has been played for this goal, or has cleared both it and another."""
        if name not in self._played:
            return False
        played = self._played[name]
        return played.goal == goal or (played.cleared and played.trial.clears(goal))

    def affords(self, replays: int) -> bool:
        return replays * self.estimate <= self.allowance

    def _play(self, goal: Goal, questions: list[Question]) -> list[Trial]:
        if not questions:
            return []
        if not self.affords(len(questions)):
            raise AllowanceSpent
        trials: list[Trial] = list(
            summarise_all(self.cluster, questions, partial(replay, self.unfixed, goal))
        )
        self.allowance -= sum(trial.work for trial in trials)
        return trials


class Unproven(NamedTuple):
    """A bundle that clears the goal, but leaves the verdict hanging on something that is not modelled."""

    bundle: Bundle
    unknown: str


class _Idea(NamedTuple):
    """Escalations to try together. The lowest rank is tried first."""

    rank: tuple[int, ...]
    # Each earlier escalation is at its strongest. The last has not been tried with them.
    escalations: tuple[Escalation, ...]
    # How things stood before the last.
    state: object


def rank_of(bundle: Sequence[Remedy]) -> tuple[int, ...]:
    """Sorts the better bundle first: by the guard's marks, its worst harm, its length, its total harm."""
    harms = [each.harm for each in bundle]
    is_intrusive = any(each.is_intrusive for each in bundle)
    return hazard_of(bundle) is not None, is_intrusive, max(harms), len(bundle), sum(harms)


def _mild_ends(escalations: Sequence[Escalation]) -> Bundle:
    return tuple(escalation[0] for escalation in escalations)


def _name_of(bundle: Bundle) -> str:
    return repr([(each.summary, each.settings) for each in bundle])


class Search:
    """A best-first search for the bundles that clear one goal.

    It begins with each escalation alone. Where one moves the problem without clearing it, the search goes
    on from there with the escalations that the new state suggests. Every bundle in `found` has been
    replayed exactly as it stands.
    """

    def __init__(
        self, replays: Replays, guard: Guard, goal: Goal, state: object, escalations: Sequence[Escalation]
    ) -> None:
        self._replays, self.guard, self._goal = replays, guard, goal
        self._ideas: list[_Idea] = []
        self._tickets = count()
        self._seen: set[frozenset[tuple[str, str]]] = set()
        self._combinations = 0
        self.found: list[Bundle] = []
        # Those of them that work only if they are made along with the change.
        self.early: list[Bundle] = []
        # By the place in `found`: the nodes that autoscalers launch with it, as a clause.
        self.new_nodes: list[str] = []
        # The summaries of what failed by itself.
        self.failed: list[str] = []
        self.unproven: list[Unproven] = []
        self._extend((), state, escalations)

    def steps(self) -> Iterator[None]:
        """Search, and pause after each fix that is found. Raises AllowanceSpent."""
        while self._ideas and len(self.found) < MOST_FIXES:
            idea = heapq.heappop(self._ideas)
            if len(idea.escalations) > 1:
                self._combinations += 1
                if self._combinations > _MOST_COMBINATIONS:
                    continue
            mildest = _mild_ends(idea.escalations)
            if not (self._is_covered(mildest) or is_needless(mildest, self.found)) and self._follow(idea):
                yield

    def _extend(self, escalations: tuple[Escalation, ...], state: object, more: Sequence[Escalation]) -> None:
        """Queue `escalations` with each one of `more` added, unless that repeats a topic or an idea."""
        for escalation in self.guard.screened(more):
            longer = (*escalations, escalation)
            topics = frozenset((each.family, each.topic) for each in _mild_ends(longer))
            if len(topics) == len(longer) <= _MOST_PARTS and topics not in self._seen:
                self._seen.add(topics)
                rank = (*rank_of(_mild_ends(longer)), next(self._tickets))
                heapq.heappush(self._ideas, _Idea(rank, longer, state))

    def _is_covered(self, bundle: Sequence[Remedy]) -> bool:
        """Whether a fix that was found needs only some of the same families of remedy."""
        families = {each.family for each in bundle}
        return any({each.family for each in found} <= families for found in self.found)

    def _follow(self, idea: _Idea) -> bool:
        """Try an idea, and tell whether it gave a fix."""
        bundle, trial = self._try_ends(idea)
        if not trial.clears(self._goal):
            if len(bundle) == 1 and not bundle[0].hazard:
                self.failed.append(bundle[0].summary + self._side_effect(trial))
            if trial.state != idea.state:
                self._extend(idea.escalations, trial.state, trial.escalations)
            return False
        mildest = self._mildest(idea.escalations, bundle)
        if not (bundle := self.guard.judged(mildest, self._trial(mildest).tolls)):
            return False
        if trial.unknown:
            self.unproven.append(Unproven(bundle, trial.unknown))
            return False
        if self._is_covered(bundle):
            return False
        new_nodes = self._trial(bundle).new_nodes
        if not self._replays.holds_in_every_run(self._goal, bundle):
            # Trials now play the run that it failed, so the idea may hold at another strength.
            return self._follow(idea)
        self.found.append(bundle)
        self.new_nodes.append(new_nodes)
        if not self._replays.works_late(self._goal, bundle):
            self.early.append(bundle)
        return True

    def _try_ends(self, idea: _Idea) -> tuple[Bundle, Trial]:
        """The idea with its last escalation at the mildest if that works, and else at the strongest."""
        *earlier, last = idea.escalations
        lead = tuple(escalation[-1] for escalation in earlier)
        mildest, strongest = (*lead, last[0]), (*lead, last[-1])
        if (trial := self._trial(mildest)).clears(self._goal):
            return mildest, trial
        return strongest, self._trial(strongest)

    def _side_effect(self, trial: Trial) -> str:
        """A clause for a remedy that clears the goal and causes something else. Empty for any other."""
        if not trial.left.isdisjoint(self._goal) or not (caused := sorted(trial.caused - self._goal)):
            return ""
        return f", which clears this but leads to {listing([f'{code} for {ref}' for ref, code in caused], 2)}"

    def _trial(self, bundle: Bundle) -> Trial:
        return self._replays.trial(self._goal, bundle)

    def _mildest(self, escalations: Sequence[Escalation], bundle: Bundle) -> Bundle:
        """Drop or weaken each part for as long as it still works. What is returned has been replayed."""
        parts: list[Remedy | None] = list(bundle)
        unknown = self._trial(bundle).unknown

        def attempt(place: int, remedy: Remedy | None) -> bool:
            """Put a remedy, or none, in one place of `parts`, if the bundle then still works."""
            milder = tuple(filter(None, (*parts[:place], remedy, *parts[place + 1 :])))
            if not milder or not self._replays.affords(1):
                return False
            trial = self._trial(milder)
            works = trial.clears(self._goal) and trial.unknown in ("", unknown)
            if works:
                parts[place] = remedy
            return works

        for place in sorted(range(len(parts)), key=lambda place: -bundle[place].harm):
            escalation, remedy = escalations[place], bundle[place]
            # A later part that sets the same field has this one's change in its own value.
            if any(later and overlap(remedy, later) for later in parts[place + 1 :]):
                continue
            if attempt(place, None) or remedy is escalation[0] or attempt(place, escalation[0]):
                continue
            fails, works = 0, len(escalation) - 1
            while works - fails > 1:
                # A bisection that leans to the mild end, near which the need mostly is.
                middle = min((fails + works) // 2, 2 * fails + 1)
                if attempt(place, escalation[middle]):
                    works = middle
                else:
                    fails = middle
        return tuple(filter(None, parts))
