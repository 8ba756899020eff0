"""What a run costs the workloads that were serving. A trial reports it, and the guard lays the blame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bayplan.fixes.guard.services import is_kept_to_its_node, keeps_data_on_host
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import CronJob, Job
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, pods_of_subject


class Toll(NamedTuple):
    """What one workload goes through. The counts are of its ready pods."""

    ref: str
    at_start: int
    # Before any node is drained or lost, and in the whole run.
    lowest_in_change: int
    lowest: int
    is_preempted: bool = False
    # The host that has its data, if its pods end up elsewhere.
    left_host: str = ""


def tolls_of(run: Run, statuses: Iterable[WorkloadStatus], problems: Iterable[Problem]) -> Iterator[Toll]:
    """For those that lose half their ready pods, a pod to preemption, or their data."""
    preempted = {each.subject.ref for each in problems if each.code is Code.PREEMPTED}
    for status in statuses:
        if not isinstance(status.subject, Pod | Job | CronJob):
            toll = toll_of(run, status)._replace(is_preempted=status.subject.ref in preempted)
            if toll.is_preempted or toll.left_host or toll.lowest * 2 <= toll.at_start > 0:
                yield toll


def toll_of(run: Run, status: WorkloadStatus) -> Toll:
    (_, at_start), *later = run.ready_over_time(status)
    action = run.drain or run.outage
    in_change = [ready for at, ready in later if action is None or at < action.began]
    lowest = min([at_start, *[ready for _, ready in later]])
    return Toll(
        status.subject.ref, at_start, min([at_start, *in_change]), lowest, left_host=_left_host(run, status)
    )


def _left_host(run: Run, status: WorkloadStatus) -> str:
    before = run.before.store
    placed = [pod for pod in pods_of_subject(run.world.store, status.subject) if pod.spec.node_name]
    if not placed or not keeps_data_on_host(run.world.store, placed[0]):
        return ""
    earlier = before.find(*status.subject.identity)
    pods = pods_of_subject(before, earlier) if type(earlier) is type(status.subject) else []
    pod = next((each for each in pods if each.active and each.spec.node_name), None)
    if pod is None or any(each.spec.node_name == pod.spec.node_name for each in placed if each.active):
        return ""
    return pod.spec.node_name if is_kept_to_its_node(before, pod) else ""
