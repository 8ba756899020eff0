"""One finding's fixes: the least harmful ideas first, each at the mildest strength that works."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from bayplan.fixes.guard.judging import Guard, hazard_of, is_needless
from bayplan.fixes.remedy import Bundle, Escalation, Remedy, overlap
from bayplan.fixes.replays import Replays
from bayplan.fixes.trial import Goal, Trial
from bayplan.wording import listing

MOST_FIXES = 3
_MOST_PARTS = 5
_MOST_COMBINATIONS = 12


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


class Search:
    """A best-first search for the bundles that clear one goal.

    It begins with each escalation alone. Where one moves the problem without clearing it, the search goes
    on from there with the escalations that the new state suggests. Every bundle in `found` has been
    replayed exactly as it stands.

    Two things spare replays where they are dear. Ideas are worked out with `narrow`, and only the result is
    replayed in the whole question. And the families of remedy in `precedent`, which cured a finding of the
    same cause, are tried first.
    """

    def __init__(
        self,
        replays: Replays,
        guard: Guard,
        goal: Goal,
        state: object,
        escalations: Sequence[Escalation],
        *,
        narrow: Replays | None = None,
        precedent: Container[str] | None = None,
    ) -> None:
        self._whole, self._narrow, self._goal, self._precedent = replays, narrow, goal, precedent
        self.guard = guard
        # Those with which the present idea is worked out.
        self._replays = replays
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
        """Search, and pause after each idea. Raises AllowanceSpent."""
        while self._ideas and len(self.found) < MOST_FIXES:
            idea = heapq.heappop(self._ideas)
            if len(idea.escalations) > 1:
                self._combinations += 1
                if self._combinations > _MOST_COMBINATIONS:
                    continue
            mildest = _mild_ends(idea.escalations)
            if not (self._is_covered(mildest) or is_needless(mildest, self.found)):
                self._replays = self._narrow or self._whole
                self._follow(idea)
                yield

    def _extend(self, escalations: tuple[Escalation, ...], state: object, more: Sequence[Escalation]) -> None:
        """Queue `escalations` with each one of `more` added, unless that repeats a topic or an idea."""
        for escalation in self.guard.screened(more):
            longer = (*escalations, escalation)
            topics = frozenset((each.family, each.topic) for each in _mild_ends(longer))
            if len(topics) == len(longer) <= _MOST_PARTS and topics not in self._seen:
                self._seen.add(topics)
                marks, harms = (rank := rank_of(_mild_ends(longer)))[:2], rank[2:]
                rank = (*marks, *self._likelihood(topics), *harms, next(self._tickets))
                heapq.heappush(self._ideas, _Idea(rank, longer, state))

    def _likelihood(self, topics: frozenset[tuple[str, str]]) -> tuple[int, ...]:
        """Sorts first what has worked before, and then what is simple."""
        if self._precedent is None:
            return ()
        return any(family not in self._precedent for family, _ in topics), len(topics)

    def _is_covered(self, bundle: Sequence[Remedy]) -> bool:
        """Whether a fix that was found needs only some of the same families of remedy."""
        families = {each.family for each in bundle}
        return any({each.family for each in found} <= families for found in self.found)

    def _follow(self, idea: _Idea) -> None:
        """Try an idea, and note the fix that it gives."""
        bundle, trial = self._try_ends(idea)
        if not trial.clears(self._goal):
            if len(bundle) == 1 and not bundle[0].hazard:
                self.failed.append(bundle[0].summary + self._side_effect(trial))
            if trial.state != idea.state:
                self._extend(idea.escalations, trial.state, trial.escalations)
            return
        mildest = self._mildest(idea.escalations, bundle)
        whole = self._whole.trial(self._goal, mildest, studies=False)
        if self._replays is not self._whole and (whole.unknown or not whole.clears(self._goal)):
            self._replays = self._whole
            self._follow(idea)
            return
        if not (bundle := self.guard.judged(mildest, whole.tolls)):
            return
        if whole.unknown:
            self.unproven.append(Unproven(bundle, whole.unknown))
            return
        if self._is_covered(bundle):
            return
        if not self._replays.holds_in_every_run(self._goal, bundle):
            # Trials now play the run that it failed, so the idea may hold at another strength.
            self._follow(idea)
            return
        self.found.append(bundle)
        self.new_nodes.append(whole.new_nodes)
        if not self._replays.works_late(self._goal, bundle):
            self.early.append(bundle)

    def _try_ends(self, idea: _Idea) -> tuple[Bundle, Trial]:
        """The idea with its last escalation at the mildest if that works, and else at the strongest."""
        *earlier, last = idea.escalations
        lead = tuple(escalation[-1] for escalation in earlier)
        mildest, strongest = (*lead, last[0]), (*lead, last[-1])
        trial = self._replays.trial(self._goal, mildest, studies=len(last) == 1)
        if trial.clears(self._goal):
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
            trial = self._replays.trial(self._goal, milder, studies=False)
            works = trial.clears(self._goal) and trial.unknown in ("", unknown)
            if works:
                parts[place] = remedy
            return works

        def weaken(place: int, remedy: Remedy) -> None:
            escalation = escalations[place]
            # A later part that sets the same field has this one's change in its own value.
            if any(later and overlap(remedy, later) for later in parts[place + 1 :]):
                return
            if attempt(place, None) or remedy is escalation[0] or attempt(place, escalation[0]):
                return
            fails, works = 0, next(at for at, each in enumerate(escalation) if each is remedy)
            while works - fails > 1:
                # A bisection that leans to the mild end, near which the need mostly is.
                middle = min((fails + works) // 2, 2 * fails + 1)
                if attempt(place, escalation[middle]):
                    works = middle
                else:
                    fails = middle

        order = sorted(range(len(parts)), key=lambda place: -bundle[place].harm)
        for place in order:
            weaken(place, bundle[place])
        # A part was sized for the later ones at their strongest: fewer replicas need fewer nodes.
        for turn, place in enumerate(order):
            is_oversized = any(parts[later] is not bundle[later] for later in order[turn + 1 :])
            if is_oversized and (remedy := parts[place]) and remedy is not escalations[place][0]:
                weaken(place, remedy)
        return tuple(filter(None, parts))
