"""Replays of a question with remedies made, within an allowance of work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import ALLOWANCE, summarise_all
from bayplan.fixes.remedy import Bundle, with_remedies
from bayplan.fixes.trial import Goal, Trial, Unfixed, replay, replay_late
from bayplan.simulation.question import Question

# How many times the search may spend the allowance for further seeds.
_FURTHER_SWEEPS = 3


class Allowance(Struct):
    """The work that is left, in the units of `work_of`. All the searches of one answer share it."""

    left: int
    # For the seeds that the command plays unasked.
    for_further_seeds: int = _FURTHER_SWEEPS * ALLOWANCE


class AllowanceSpent(Exception):
    """The allowance does not cover the next replay."""


class _Played(NamedTuple):
    goal: Goal
    trial: Trial
    # Whether a trial that falls short says what might help next.
    is_studied: bool

    @property
    def cleared(self) -> bool:
        return self.trial.clears(self.goal)


class Replays(Struct):
    """Plays bundles of remedies within an allowance of work, and remembers how they ended.

    All the searches of one answer share it, and so its results. A replay that the
    allowance does not cover is not begun: AllowanceSpent is raised instead.
    """

    cluster: LoadedCluster
    # The question as the answer shows it, and from that the other seeds and losses that its command plays.
    question: Question
    variants: Callable[[Question], list[Question]]
    unfixed: Unfixed
    allowance: Allowance
    # What the next replay is expected to cost.
    estimate: int
    # As `variants`, with the seeds that the command plays unasked.
    further: Callable[[Question], list[Question]] | None = None
    # For a question with a fix made: a sentence on why its command would block all the same, or none.
    still_blocks: Callable[[Question], str] | None = None
    # The places, among those, of the runs in which a fix has failed. Every trial plays them.
    _failed_runs: list[int] = field(default_factory=list)
    # By the name of the bundle.
    _played: dict[str, _Played] = field(default_factory=dict)

    def trial(self, goal: Goal, bundle: Bundle, *, studies: bool = True) -> Trial:
        """How a bundle ends: in the first of the command's runs that it fails, if it fails any."""
        name = _name_of(bundle)
        if not self._knows(name, goal, studies):
            trial = self._try(goal, with_remedies(self.question, bundle), studies)
            self._played[name] = _Played(goal, trial, studies)
        return self._played[name].trial

    def narrowed_to(self, goal: Goal) -> Replays | None:
        """Those of the question without the manifests of other workloads. None if it has none.

        They are far cheaper, and only show what is worth a replay of the whole.
        """
        change, names = self.question.change, {_kind_and_name(key.ref) for key in goal}
        if change is None:
            return None
        kept = [obj for obj in change.objects if _kind_and_name(obj.ref) in names or not workload_kind(obj)]
        if len(kept) == len(change.objects):
            return None
        narrow = self.of(replace(self.question, change=replace(change, objects=tuple(kept))))
        narrow.estimate = self.estimate * len(kept) // len(change.objects)
        return narrow

    def of(self, question: Question) -> Replays:
        """Those of an altered question, which spend the same allowance."""
        return replace(self, question=question, _failed_runs=self._failed_runs.copy(), _played={})

    def _try(self, goal: Goal, question: Question, studies: bool) -> Trial:
        (first,) = self._play(goal, [question], studies)
        if not first.clears(goal):
            return first
        every = [first, *self._play(goal, self._others(question), studies)]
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
        if self.allowance.for_further_seeds <= 0:
            raise AllowanceSpent
        questions = self.further(with_remedies(self.question, bundle))
        task = partial(replay, self.unfixed, goal, studies=False)
        for place, trial in enumerate(summarise_all(self.cluster, questions, task)):
            self.allowance.for_further_seeds -= trial.work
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
        if not (rolls and fix and self.question.change) or self.question.change.then:
            return True
        # It is played even beyond the allowance, as the fix's command hangs on it.
        (trial,) = summarise_all(self.cluster, [self.question], partial(replay_late, self.unfixed, goal, fix))
        self.allowance.left -= trial.work
        return bool(trial.works)

    def _knows(self, name: str, goal: Goal, studies: bool) -> bool:
        """Whether an earlier replay of a bundle, for any goal, tells all that is asked."""
        if name not in self._played:
            return False
        played = self._played[name]
        if played.trial.clears(goal):
            # Only then was it played in all the runs.
            return played.cleared
        return not studies or (played.is_studied and played.goal == goal)

    def affords(self, replays: int) -> bool:
        return replays * self.estimate <= self.allowance.left

    def _play(self, goal: Goal, questions: list[Question], studies: bool) -> list[Trial]:
        if not questions:
            return []
        if not self.affords(len(questions)):
            raise AllowanceSpent
        task = partial(replay, self.unfixed, goal, studies=studies)
        trials: list[Trial] = list(summarise_all(self.cluster, questions, task))
        self.allowance.left -= sum(trial.work for trial in trials)
        return trials


def _kind_and_name(ref: str) -> tuple[str, str]:
    """A manifest may leave its namespace out."""
    return ref.partition("/")[0], ref.rpartition("/")[2]


def _name_of(bundle: Bundle) -> str:
    return repr([(each.summary, each.settings) for each in bundle])
