"""Which of the shortages that a drain or an outage leaves only warn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.findings.baseline import Baseline
from bayplan.findings.stakes.design import Design, Designs
from bayplan.findings.stakes.enough import margin_of
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, status_of
from bayplan.wording import agree, listing

_WAITING = (Code.UNSCHEDULABLE, Code.PINNED_BY_DISK)


class Shortages:
    """Weighs the lasting problems of each workload, at the end of a run with a drain or an outage."""

    def __init__(self, run: Run, baseline: Baseline, floors: Mapping[str, int]) -> None:
        self._run, self._baseline, self._floors = run, baseline, floors
        self._onset = run.onset.world

    def weighed(self, status: WorkloadStatus, problems: list[Problem]) -> list[Problem]:
        """The same problems. Those that only warn are `is_tolerated`, and say why."""
        if not problems or not self._is_short_by_the_loss(status):
            return problems
        floor = self._floors.get(status.subject.ref)
        if floor is None and not status.progress.ready:
            return problems
        margin = margin_of(self._run.world.store, status, floor)
        if floor is not None:
            why = f"It only warns, as {margin.words}."
            return [_tolerated(each, why) for each in problems] if margin.pods >= 0 else problems
        causes = [self._designs(status, each) for each in problems]
        designs = sorted({design.value for each in causes for design in each or ()})
        if None in causes or not designs:
            return problems
        pods = agree(status.missing, "pod", "pods")
        kept = f"{listing(designs, 5)} {agree(len(designs), 'keeps', 'keep')} the missing {pods} out"
        if margin.pods >= 0:
            return [_tolerated(each, f"That is by design: {kept}, and {margin.words}.") for each in problems]
        why = f"It is short by design, but {margin.words}."
        return [replace(each, details=(*each.details, why)) for each in problems]

    def _is_short_by_the_loss(self, status: WorkloadStatus) -> bool:
        """Whether the drain or the outage took pods, and no change before it had left the workload stuck."""
        subject, state = status
        if isinstance(subject, Pod) or not state.rolled_out or state.failure is not None:
            return False
        before = self._baseline.statuses.get(subject.ref)
        if self._run.question.change is None:
            return before is not None and status.missing > before.missing
        if (earlier := current(self._onset.store, subject)) is None:
            return False
        was = status_of(self._onset, earlier)
        return status.missing > was.missing and (not was.troubled or was == before)

    def _designs(self, status: WorkloadStatus, problem: Problem) -> list[Design] | None:
        """What keeps out those of its pods that were not missing anyway. None if no design does."""
        cause, homes = problem.cause, self._homes.get(status.subject.ref, {}).values()
        if problem.code in _WAITING and isinstance(cause, Unplaced):
            # A fault of the pod's own, such as a missing claim, would outlast the loss.
            is_faulty = cause.judgement is not None and not (cause.wants_a_node or problem.unknowns)
            return None if is_faulty else _all(self._as_it_ends, self._newly_missing(cause.pods), homes)
        pods = self._newly_missing(cause) if isinstance(cause, tuple) else None
        if problem.code is Code.STUCK_ON_LOST_NODE and pods is not None:
            return self._of_stranded(status, pods, homes)
        if problem.code is Code.NOT_READY and cause is None:
            return [Design.PIN] if self._pins(status) else None
        return [] if problem.code is Code.NOT_READY and pods == [] else None

    def _of_stranded(
        self, status: WorkloadStatus, pods: list[Pod], homes: Iterable[Node]
    ) -> list[Design] | None:
        """A pod that stays on a dead node is missing by design if a successor would be kept out too."""
        pins = self._pins(status)
        free = [pod for pod in pods if pod.spec.node_name not in pins]
        successors = [replace(pod, spec=replace(pod.spec, node_name="")) for pod in free]
        if not successors:
            return [Design.PIN] if pods else []
        needs_a_fork = not fast_paths.enabled or any(map(self._as_it_ends.minds_other_pods, successors))
        designs = self._without_stranded if needs_a_fork else self._as_it_ends
        found = _all(designs, successors, homes)
        return found if found is None or len(free) == len(pods) else [*found, Design.PIN]

    def _pins(self, status: WorkloadStatus) -> set[str]:
        """The lost nodes to which the workload itself binds pods."""
        kind, homes = workload_kind(status.subject), self._homes.get(status.subject.ref, {})
        return homes.keys() & kind.pinned_to(self._run.world, status.subject) if kind else set()

    def _newly_missing(self, pods: Iterable[Pod]) -> list[Pod]:
        earlier = ((pod, self._onset.store.get(Pod, pod.key)) for pod in pods)
        return [pod for pod, was in earlier if not (was and _was_missing(was, pod))]

    @cached_property
    def _homes(self) -> dict[str, dict[str, Node]]:
        """By workload and name: the nodes on which it lost pods, as they were."""
        run = self._run
        pods = list(run.outage.pods if run.outage else ())
        if run.drain is not None:
            pods += [*(pod for node in run.drain.nodes for pod in node.removed), *run.drain.abandoned]
        homes: dict[str, dict[str, Node]] = {}
        for pod in pods:
            if not belongs_to_node(pod) and (node := self._onset.store.get(Node, pod.spec.node_name)):
                homes.setdefault(run.journal.subject(pod).ref, {})[node.key] = node
        return homes

    @cached_property
    def _as_it_ends(self) -> Designs:
        return Designs(self._run, self._run.world.scheduler)

    @cached_property
    def _without_stranded(self) -> Designs:
        """As it would be once the pods of the dead nodes were gone, since none repels its own successor."""
        world = self._run.world
        store = world.store.fork()
        scheduler = world.scheduler.fork(store)
        for name in self._run.outage.nodes if self._run.outage else ():
            for pod in store.pods_on(name):
                if not belongs_to_node(pod):
                    store.remove(pod)
        return Designs(self._run, scheduler)


def _was_missing(was: Pod, pod: Pod) -> bool:
    """Whether the same pod was in the same plight before the loss."""
    is_same = was.metadata.uid == pod.metadata.uid and was.spec.node_name == pod.spec.node_name
    return is_same and not (was.ready and was.active)


def _all(designs: Designs, pods: Iterable[Pod], homes: Iterable[Node]) -> list[Design] | None:
    """None unless every one of the pods is kept out by design."""
    found: list[Design] = []
    unlike = {(pod.spec, pod.metadata.labels, tuple(pod.claim_keys)): pod for pod in pods}
    for pod in unlike.values():
        if belongs_to_node(pod) or not (own := designs.keeping_out(pod, homes)):
            return None
        found += own
    return found


def _tolerated(problem: Problem, why: str) -> Problem:
    return replace(problem, details=(why, *problem.details), is_tolerated=True)
