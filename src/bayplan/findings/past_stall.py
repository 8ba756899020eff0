"""What a stalled upgrade would run into next, and what goes wrong only because it has stalled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from bayplan.findings.drain import obstacles_of
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.findings.verdict import VerdictBuilder
from bayplan.results.answers import Finding
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run

_ONLY_MEANWHILE = "That is only because the upgrade stalls. It ends once the upgrade goes on."


class PastStall:
    """Joins the findings of a stalled upgrade with those of its side runs, which were forced to go on."""

    def __init__(self, run: Run, judge: Callable[[Run], VerdictBuilder]) -> None:
        assert run.past_stall is not None
        self._run, self._judge, self._end = run, judge, run.past_stall.end
        self._further_stalls = run.past_stall.further_stalls
        self._at_end = judge(self._end)

    def at_the_stall(self, problems: Iterable[tuple[Problem, bool]]) -> Iterator[tuple[Problem, bool]]:
        """Pods that only wait for the upgrade to go on are no blocker, unless a budget awaits them."""
        _, at_end = self._at_end.sorted(by_gang=False)
        stuck = {each.subject.ref for each in at_end if each.lasts and not obstacles_of(each)}
        stuck |= _awaited(self._run)
        for problem, new in problems:
            if new and isinstance(problem.cause, Unplaced) and problem.subject.ref not in stuck:
                yield replace(problem, lasts=False, details=(*problem.details, _ONLY_MEANWHILE)), new
            else:
                yield problem, new

    def add_further(self, builder: VerdictBuilder) -> None:
        """Each blocker is added once: from the first run that has it, unless a later one has it worse."""
        findings, problems = builder.sorted(by_gang=False)
        told: dict[tuple[str, str], int] = {}
        for finding, problem in zip(findings, problems, strict=True):
            told[_topic(problem)] = max(_gravity(finding, problem), told.get(_topic(problem), 0))
        forced = {each.subject.ref for each in problems if _was_forced(each)}
        assert self._run.drain is not None
        assert self._run.drain.stalled is not None
        note = f"The upgrade comes to this once it is past {self._run.drain.stalled.name}."
        for side in (*self._further_stalls, self._end):
            judged = self._at_end if side is self._end else self._judge(side)
            findings, problems = judged.sorted(by_gang=False)
            awaited = None if side is self._end else _awaited(side)
            forced |= {each.subject.ref for each in problems if _was_forced(each)}
            for finding, problem in zip(findings, problems, strict=True):
                topic, gravity = _topic(problem), _gravity(finding, problem)
                if gravity > told.get(topic, 0) and _stands_alone(problem, forced, awaited):
                    if topic in told:
                        builder.withdraw(problem.subject.ref, problem.code)
                    told[topic] = gravity
                    builder.adopt(
                        replace(finding, details=(*finding.details, note)), replace(problem, seen_in=side)
                    )
        builder.add_unknowns(self._at_end.unknowns)


def _topic(problem: Problem) -> tuple[str, str]:
    """A workload's obstacles are one blocker for each cause, whichever code they are told with."""
    obstacles = obstacles_of(problem)
    return problem.subject.ref, obstacles[0].cause if obstacles else problem.code


def _gravity(finding: Finding, problem: Problem) -> int:
    """0 for what is old or passes, 1 for what lasts, and 2 for what blocks or stalls the upgrade."""
    if finding.blocking or (problem.lasts and obstacles_of(problem)):
        return 2
    return int(finding.new and problem.lasts)


def _was_forced(problem: Problem) -> bool:
    return bool(obstacles_of(problem)) and problem.code is not Code.DRAIN_NEEDS_FLAG


def _stands_alone(problem: Problem, forced: set[str], awaited: set[str] | None) -> bool:
    """Not what the force did, nor what passes. `awaited` is None once the upgrade has ended."""
    if obstacles_of(problem):
        return True
    if awaited is not None:
        return problem.lasts and problem.subject.ref in awaited
    return isinstance(problem.cause, Unplaced) or problem.subject.ref not in forced


def _awaited(run: Run) -> set[str]:
    """The workloads for whose pods a budget waits."""
    obstacles = (each for node in (run.drain.nodes if run.drain else ()) for each in node.obstacles)
    return {run.journal.subject(pod).ref for each in obstacles for pod in each.lacking}
