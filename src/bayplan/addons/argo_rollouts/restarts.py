"""`spec.restartAt`, which evicts a Rollout's pods a few at a time, with no surge."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.addons.argo_rollouts.sizes import limits_of
from bayplan.addons.argo_rollouts.views import Course, Rollout
from bayplan.controllers.workloads.owners import available_at, controlled_pods
from bayplan.controllers.workloads.pod_controller import NONE_UNSEEN
from bayplan.objects.workloads import ReplicaSet
from bayplan.reconciler import Reconciler


def restart(actor: Reconciler, rollout: Rollout, course: Course, sets: list[ReplicaSet]) -> Course:
    """Evict what may go now. A time that is yet to come is played at once."""
    api, spec, at = actor.api, rollout.spec, rollout.spec.restart_at
    if at == course.restart_at and not course.to_restart:
        return course
    pods = [pod for each in sets for pod in controlled_pods(api.store, each) if pod.active]
    if at == course.restart_at:
        due = [pod for pod in pods if pod.metadata.uid in course.to_restart]
    else:
        made = ((pod, pod.from_cluster and pod.metadata.creation_timestamp) for pod in pods)
        due = [pod for pod, moment in made if at and (not moment or moment < at)]
    available = sum(pod.ready and available_at(pod, spec.min_ready_seconds) <= api.clock.now for pod in pods)
    available += sum((each.status.unseen or NONE_UNSEEN).count for each in sets)
    total = max(spec.replicas, sum(each.spec.replicas for each in sets))
    allowed = available - total + max(limits_of(spec).unavailable, 1)
    left, budgets = set[str](), dict[str, None]()
    for pod in due:
        if allowed > 0:
            if (refusal := api.evict(pod)) is None:
                api.record(actor.name, "Evicted", pod, f"Restarting {rollout.ref}")
                allowed -= 1
                continue
            budgets |= dict.fromkeys(refusal.causes)
        left.add(pod.metadata.uid)
    return replace(course, restart_at=at, to_restart=frozenset(left), restart_refused_by=tuple(budgets))
