"""The rows of an answer's tables."""

from __future__ import annotations

from bayplan.kubelet.status import CONFIG_ERROR, waiting_reasons
from bayplan.objects.meta import find_condition
from bayplan.objects.pods import Pod
from bayplan.results.answers import PodState, WorkloadState
from bayplan.simulation.journal import Journal
from bayplan.simulation.subjects import WorkloadStatus

_ENDINGS = {
    "PreemptionByScheduler": "Preempted",
    "EvictionByEvictionAPI": "Evicted",
    "DeletionByTaintManager": "Evicted",
}


def workload_state(
    status: WorkloadStatus, min_ready: int, seconds: float, before: WorkloadStatus | None
) -> WorkloadState:
    subject = status.subject
    return WorkloadState(
        subject.kind,
        subject.metadata.namespace,
        subject.metadata.name,
        status.progress.desired,
        status.progress.ready,
        status.progress.pending,
        status.progress.updated,
        min_ready,
        None if status.troubled else seconds,
        before.progress.desired if before else None,
        complete=status.progress.complete,
    )


def moved_pods(journal: Journal) -> dict[str, PodState]:
    """Those that a run made, placed or ended, or left unready. Of two with one name, the later."""
    states = {}
    for uid, pod in journal.last.items():
        first = journal.first[uid]
        if uid in journal.gone:
            states[pod.key] = _deleted(pod)
        elif first is None or not (first.ready and pod.ready and pod.active):
            states[pod.key] = pod_state(pod)
    return states


def pod_state(pod: Pod) -> PodState:
    meta, node, status = pod.metadata, pod.spec.node_name or None, pod.status
    if pod.ready and pod.active:
        return PodState(meta.namespace, meta.name, node, status.phase, ready=True)
    reason, message = why_unready(pod)
    return PodState(meta.namespace, meta.name, node, status.phase, reason or None, message or None)


def why_unready(pod: Pod) -> tuple[str, str]:
    status = pod.status
    if pod.terminating:
        target = find_condition(status.conditions, "DisruptionTarget")
        return "Terminating", target.message if target else ""
    if status.reason:
        return status.reason, status.message
    condition = find_condition(status.conditions, "Ready" if pod.spec.node_name else "PodScheduled")
    reason, message = (condition.reason, condition.message) if condition else ("", "")
    waiting = waiting_reasons(pod)
    return CONFIG_ERROR if CONFIG_ERROR in waiting else next(iter(waiting), reason), message


def _deleted(pod: Pod) -> PodState:
    """A kubelet gives a pod a final phase before it goes. A pod that was not disrupted stops cleanly."""
    meta, status = pod.metadata, pod.status
    target = find_condition(status.conditions, "DisruptionTarget")
    clean = status.phase == "Running" and target is None
    phase = status.phase if pod.finished else "Succeeded" if clean else "Failed"
    reason = status.reason or _ENDINGS.get(target.reason if target else "", "Deleted")
    message = status.message or (target.message if target else "")
    return PodState(
        meta.namespace, meta.name, pod.spec.node_name or None, phase, reason, message or None, deleted=True
    )
