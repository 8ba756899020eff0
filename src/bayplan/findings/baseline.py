"""The first rest: what the cluster comes to with no change, and so what a change is not to blame for."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterable, Mapping
from functools import cached_property

from bayplan.findings.diagnosis import Diagnostician
from bayplan.findings.rows import moved_pods, pod_state, workload_state
from bayplan.findings.transient import transient_problems
from bayplan.findings.unknowns.unmodelled import Unmodelled
from bayplan.objects.pods import Pod
from bayplan.results.answers import PodState, WorkloadState
from bayplan.results.problems import Problem
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, all_statuses


class Baseline:
    """The cluster at its first rest, with the problems that it has before any change.

    It is the only place that looks at the whole cluster. Every question with the same seed shares it, so it
    never changes.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        pods = run.world.store.all(Pod)
        self.unready = [pod for pod in pods if not pod.ready or not pod.active]
        # By ref: every top-level workload, and the pods of none that are not ready.
        self.statuses: dict[str, WorkloadStatus] = all_statuses(run.world, self.unready)
        self.unseen = [each for each in self.statuses.values() if each.progress.unseen]
        diagnostician = Diagnostician(run)
        lasting = [problem for status in self.statuses.values() for problem in diagnostician.examine(status)]
        self.workload_problems: list[Problem] = [*lasting, *transient_problems(run, None)]
        self.problems = [*diagnostician.refusals(), *self.workload_problems]
        self.codes = {(problem.subject.ref, problem.code) for problem in self.problems}
        self.unmodelled = Unmodelled(run.world, run.world.store.all_but_pods(), pods)
        run.world.scheduler.prepare_for_forks()
        drew = run.world.api.random.getstate() != random.Random(run.question.seed).getstate()
        # Whether every seed comes to this very rest.
        self.holds_for_every_seed = not drew and not any(event.reason == "Started" for event in run.events)

    def with_seed(self, seed: int) -> Baseline:
        """For one that `holds_for_every_seed`."""
        twin = copy.copy(self)
        vars(twin).pop("quiet", None)
        twin.run = self.run.fork(Question(seed=seed))
        twin.run.reseed()
        return twin

    @cached_property
    def quiet(self) -> Baseline:
        """For runs of which only the new problems matter: they need not repeat those that it has."""
        twin = copy.copy(self)
        twin.workload_problems = []
        return twin

    def after(
        self,
        run: Run,
        touched: Mapping[str, WorkloadStatus | None],
        unmodelled: Unmodelled,
        problems: Iterable[Problem],
    ) -> Baseline:
        """A `quiet` one for what follows a change. It is worked out from the judgement of that `run`."""
        twin = copy.copy(self.quiet)
        twin.run, twin.unmodelled = run, unmodelled
        twin.statuses = {ref: status for ref, status in (self.statuses | dict(touched)).items() if status}
        twin.codes = {(each.subject.ref, each.code) for each in problems if each.lasts}
        return twin

    @cached_property
    def workloads(self) -> dict[str, WorkloadState]:
        """As they are if nothing more happens to them."""
        workloads = (each for each in self.statuses.values() if not isinstance(each.subject, Pod))
        return {each.subject.ref: workload_state(each, each.progress.ready, 0, each) for each in workloads}

    @cached_property
    def pods(self) -> dict[str, PodState]:
        return {pod.key: pod_state(pod) for pod in self.unready} | moved_pods(self.run.journal)
