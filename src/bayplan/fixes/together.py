"""The first fixes of several findings, made at once. Two that work alone may count on the same room."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from bayplan.fixes.guard.judging import Guard, hazard_of
from bayplan.fixes.remedy import Bundle, Remedy, Target, with_remedies
from bayplan.fixes.replays import AllowanceSpent, Replays
from bayplan.fixes.search import Search
from bayplan.fixes.trial import Goal, Trial


class Joint(NamedTuple):
    """Fixes that a replay has shown to work together."""

    # By the goals that they clear: each one's own.
    own: dict[Goal, Bundle]
    # What they need beyond their sum, and the goals that are not cleared without it.
    further: Bundle = ()
    in_need: tuple[Goal, ...] = ()

    @property
    def bundle(self) -> Bundle:
        return (*merged(self.own.values()), *self.further)


def merged(bundles: Iterable[Bundle]) -> Bundle:
    """Each remedy once. Of those that add more or fewer of the same objects, the largest stands for all."""
    found: dict[object, Remedy] = {}
    for remedy in (remedy for bundle in bundles for remedy in bundle):
        key = remedy.family, remedy.topic, repr((remedy.settings, remedy.deletes, remedy.flags))
        if key not in found or len(remedy.objects) > len(found[key].objects):
            found[key] = remedy
    return tuple(found.values())


def joint_fix(replays: Replays, guard: Guard, own: Mapping[Goal, Bundle]) -> Joint | None:
    """All the fixes, with more if they need it. Failing that, those that work without the others."""
    joint = Joint(dict(own))
    with suppress(AllowanceSpent):
        trial = _trial(replays, joint)
        if _works(replays, joint, trial):
            return joint
        in_need = tuple(goal for goal in own if not trial.left.isdisjoint(goal))
        with suppress(AllowanceSpent):
            if further := _further(replays, guard, joint):
                return Joint(joint.own, further, in_need or tuple(own)[-1:])
        fewer = Joint({goal: bundle for goal, bundle in own.items() if goal not in in_need})
        if in_need and len(fewer.own) > 1 and _works(replays, fewer, _trial(replays, fewer)):
            return fewer
    return None


def _goal_of(joint: Joint) -> Goal:
    return frozenset().union(*joint.own)


def _trial(replays: Replays, joint: Joint) -> Trial:
    return replays.trial(_goal_of(joint), joint.bundle, studies=False)


def _works(replays: Replays, joint: Joint, trial: Trial) -> bool:
    goal = _goal_of(joint)
    return trial.clears(goal) and replays.holds_in_every_run(goal, joint.bundle)


def _further(replays: Replays, guard: Guard, joint: Joint) -> Bundle:
    """The first remedies that are found to clear what the fixes leave, once they are all made."""
    goal, fixed = _goal_of(joint), replays.of(with_remedies(replays.question, joint.bundle))
    start = fixed.trial(goal, ())
    if start.clears(goal):
        return ()
    # An edit of one workload is no cure for several.
    refs = {key.ref for key in start.left & goal}
    shared = [
        each
        for each in start.escalations
        if len(refs) < 2 or not any(_ref(setting.target) in refs for setting in each[0].settings)
    ]
    search = Search(fixed, guard, goal, start.state, shared)
    return next((each for _ in search.steps() for each in search.found if not hazard_of(each)), ())


def _ref(target: Target) -> str:
    return f"{target.group_kind.partition('.')[0]}/{target.key}"
