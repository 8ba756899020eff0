"""How far each workload has got, and what it waits for."""

from __future__ import annotations

from itertools import chain
from typing import cast, get_args

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.controllers.workloads import job_rules
from bayplan.controllers.workloads.daemon_pods import daemon_spec, eligibility, target_node
from bayplan.controllers.workloads.deployment import DEADLINE_EXCEEDED
from bayplan.controllers.workloads.owners import children, controlled_pods
from bayplan.controllers.workloads.pod_controller import NONE_UNSEEN, PodOwner, unseen_pod
from bayplan.controllers.workloads.revisions import (
    Revised,
    find_new_replica_set,
    find_update_revision,
    revision_of,
)
from bayplan.controllers.workloads.rollout import daemon_set_limits, deployment_limits
from bayplan.controllers.workloads.stateful_pods import max_unavailable, ordinal_of, ordinals, partition
from bayplan.objects.meta import Condition, Object, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.syntax.cron import parse_schedule
from bayplan.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    StatefulSet,
    Workload,
    is_inferred,
)
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown

_KINDS: tuple[type[Workload], ...] = get_args(Workload)
_NODES_LACKED = "the input lacks the nodes of some of its pods, so those are not updated"
_NEXT_JOB_WAITS = "its next Job waits for one that is running, so its pods were not tried"


class Progress(Struct, frozen=True):
    """Counts are of pods that are neither terminating nor finished."""

    # For a Job, the pods that it wants now: none once it is over. For a CronJob, those of its Jobs.
    desired: int
    ready: int
    pending: int
    updated: int
    # Pods of earlier templates.
    old: int = 0
    old_ready: int = 0
    terminating: int = 0
    # Whether every pod that the strategy means to replace has been, and no more pods exist than are wanted.
    # A rollout that is `held` has gone as far as it is meant to.
    rolled_out: bool = True
    # Why old pods stay: "paused", "partition", "OnDelete" or "no rollout". Or "suspended", for a job.
    # Or "invalid", where an operator rejects the workload.
    held: str = ""
    strategy: str = ""
    max_surge: int = 0
    max_unavailable: int = 0
    # Whether every old pod may have to stay until all the new ones are ready.
    side_by_side: bool = False
    partition: int = 0
    deadline_exceeded: bool = False
    # The pod that a StatefulSet cannot get past, or an old pod whose end a Recreate awaits.
    waiting_for: Pod | None = None
    # Why its latest pod, claim, ReplicaSet or Job could not be created.
    refusal: Refusal | None = None
    # A pod that the kubelet refuses, and whose replacements it would refuse without end.
    looping: Pod | None = None
    # Why a Job, or a CronJob's latest Job, failed.
    failure: Condition | None = None
    complete: bool = False
    # A DaemonSet's nodes that are not ready and have no ready pod. They do not make it short.
    on_lost_nodes: int = 0
    # Its ready pods on nodes that the input lacks. They count as desired.
    on_absent_nodes: int = 0
    # The workload is a stand-in, worked out from its pods.
    inferred: bool = False
    # Ready pods that only its status shows. They are counted, and hold no room.
    unseen: int = 0
    # Why the counts, or the failure, may not be those of the real cluster. It names this workload.
    unknown: Unknown | None = None

    @property
    def short(self) -> bool:
        return self.ready < self.desired - self.on_lost_nodes


def top_level_workloads(store: Store) -> list[Workload]:
    """The workloads that no other workload controls, by kind, namespace and name."""
    found: list[Workload] = []
    for kind in _KINDS:
        place, is_on_top = None, True
        for each in store.all(kind):
            # A Deployment's sets lie side by side, and have the same parent.
            if place != (place := (each.metadata.namespace, each.metadata.owner_references)):
                is_on_top = _parent(store, each) is None
            if is_on_top:
                found.append(each)
    return sorted(found, key=lambda each: (each.kind, each.metadata.namespace, each.metadata.name))


def _parent(store: Store, obj: Object) -> Workload | None:
    owner = store.owner(obj, obj.metadata.controller)
    if isinstance(obj, Pod):
        return owner if isinstance(owner, Workload) else None
    if (isinstance(obj, ReplicaSet) and isinstance(owner, Deployment)) or (
        isinstance(obj, Job) and isinstance(owner, CronJob)
    ):
        return owner
    return None


def top_owner(store: Store, pod: Pod) -> Workload | None:
    """None for a pod that no workload in the store controls."""
    owner = _parent(store, pod)
    return owner and (_parent(store, owner) or owner)


def _makers(store: Store, workload: Workload) -> list[PodOwner]:
    if isinstance(workload, Deployment):
        return [*children(store, workload, ReplicaSet)]
    return [*children(store, workload, Job)] if isinstance(workload, CronJob) else [workload]


def pods_of_workload(store: Store, workload: Workload) -> list[Pod]:
    """All of them, terminating and finished ones too."""
    return [pod for maker in _makers(store, workload) for pod in controlled_pods(store, maker)]


def progress(api: ApiServer, workload: Workload) -> Progress:
    store = api.store
    stored = store.find(workload.kind, workload.key)
    workload = stored if isinstance(stored, Workload) else workload
    makers = _makers(store, workload)
    pods = [controlled_pods(store, maker) for maker in makers]
    counts, active = _counted(api, workload, makers, pods)
    match workload:
        case Deployment():
            return _of_deployment(api, workload, counts, cast("list[ReplicaSet]", makers), pods)
        case StatefulSet():
            return _of_stateful_set(api, workload, counts, active)
        case DaemonSet():
            return _of_daemon_set(store, workload, counts, active)
        case Job():
            return _of_job(api, workload, counts)
        case CronJob():
            return _of_cron_job(api, workload, counts)
    return replace(counts, desired=workload.spec.replicas)


def _counted(
    api: ApiServer, workload: Workload, makers: list[PodOwner], pods: list[list[Pod]]
) -> tuple[Progress, list[Pod]]:
    """What is counted alike for every kind, and the active pods. Each maker has its list of `pods`."""
    active, looping, refusal = [], None, None
    ready = pending = terminating = unseen = 0
    for maker in makers:
        unseen += (maker.status.unseen or NONE_UNSEEN).count
    for pod in chain.from_iterable(pods):
        if pod.active:
            active.append(pod)
            ready += pod.ready
            pending += not pod.spec.node_name
            if pod.status.reason and looping is None and refused_without_end(pod):
                looping = pod
        else:
            terminating += not pod.finished
    if failed := api.failed_creates:
        refusal = next(filter(None, map(failed.get, [each.ref for each in (workload, *makers[::-1])])), None)
    counts = Progress(
        desired=0,
        ready=ready + unseen,
        pending=pending,
        updated=len(active) + unseen,
        terminating=terminating,
        refusal=refusal,
        looping=looping,
        inferred=is_inferred(workload),
        unseen=unseen,
    )
    return counts, active


def refused_without_end(pod: Pod) -> bool:
    """Whether it stands for a series of pods, each of which the kubelet fails at once."""
    return pod.status.phase == "Pending" and pod.rejected


def pinned_by_template(store: Store, pod: Pod) -> bool:
    """Whether its successor would be made with the same nodeName."""
    owner = store.owner(pod, pod.metadata.controller)
    return isinstance(owner, PodOwner) and owner.spec.template.spec.node_name == pod.spec.node_name != ""


def _with_old(counts: Progress, old: list[Pod], unseen_old: int) -> Progress:
    number = len(old) + unseen_old
    old_ready = sum([pod.ready for pod in old]) + unseen_old
    return replace(counts, updated=counts.updated - number, old=number, old_ready=old_ready)


def _of_deployment(
    api: ApiServer,
    deployment: Deployment,
    counts: Progress,
    sets: list[ReplicaSet],
    pods: list[list[Pod]],
) -> Progress:
    spec = deployment.spec
    new = find_new_replica_set(deployment, sets)
    old: list[Pod] = []
    unseen_old = 0
    for each, own in zip(sets, pods, strict=True):
        if each is not new and (own or counts.unseen):
            old += [pod for pod in own if not pod.finished]
            unseen_old += (each.status.unseen or NONE_UNSEEN).count
    if old or unseen_old:
        counts = _with_old(counts, [pod for pod in old if pod.active], unseen_old)
    done = not counts.old and counts.updated == spec.replicas
    surge, unavailable = deployment_limits(deployment)
    return replace(
        counts,
        desired=spec.replicas,
        # An old set's pods may be refused too, and it is the new one's that the rollout waits for.
        refusal=(api.failed_creates.get(new.ref) if new and api.failed_creates else None) or counts.refusal,
        rolled_out=spec.paused or not (counts.old or (old and not done and spec.strategy.type == "Recreate")),
        held="paused" if spec.paused and not done else "",
        strategy=spec.strategy.type,
        max_surge=surge,
        max_unavailable=unavailable,
        deadline_exceeded=is_past_deadline(deployment),
        waiting_for=old[0] if old and spec.strategy.type == "Recreate" and not spec.paused else None,
    )


def is_past_deadline(deployment: Deployment) -> bool:
    condition = find_condition(deployment.status.conditions, "Progressing")
    return condition is not None and condition.reason == DEADLINE_EXCEEDED


def old_pods(store: Store, owner: Revised, active: list[Pod]) -> tuple[list[Pod], frozenset[str]]:
    """The pods of earlier revisions, and the places of the unseen ones that are."""
    stored, unseen = find_update_revision(store, owner), owner.status.unseen or NONE_UNSEEN
    if stored is None or is_inferred(owner):
        return [], frozenset()
    revision = revision_of(owner, stored)
    old = [pod for pod in active if not revision.made(pod)]
    return old, frozenset() if revision.made(unseen_pod(unseen)) else unseen.places


def _of_stateful_set(api: ApiServer, owner: StatefulSet, counts: Progress, active: list[Pod]) -> Progress:
    store, name, wanted, kept = api.store, owner.metadata.name, ordinals(owner), partition(owner)
    old, unseen_old = old_pods(store, owner, active)
    strategy = owner.spec.update_strategy.type
    old_ordinals = [*[ordinal_of(pod, name) for pod in old], *map(int, unseen_old)]
    due = strategy != "OnDelete" and any(
        ordinal not in wanted[:kept] for ordinal in old_ordinals if ordinal is not None
    )
    condemned = any(
        (ordinal := ordinal_of(pod, name)) is not None and ordinal not in wanted for pod in active
    )
    stuck = due or condemned or counts.ready < len(wanted)
    return replace(
        _with_old(counts, old, len(unseen_old)),
        desired=len(wanted),
        rolled_out=not due and not condemned,
        held="" if due or not old_ordinals else "OnDelete" if strategy == "OnDelete" else "partition",
        strategy=strategy,
        max_unavailable=max_unavailable(owner, api.release),
        partition=kept,
        waiting_for=_awaited(store, owner, rolling=due) if stuck else None,
    )


def _awaited(store: Store, owner: StatefulSet, *, rolling: bool) -> Pod | None:
    ordered = owner.spec.pod_management_policy != "Parallel"
    unready = {
        ordinal: pod
        for pod in controlled_pods(store, owner)
        if not (pod.active and pod.ready) and (ordinal := ordinal_of(pod, owner.metadata.name)) is not None
    }
    wanted = [ordinal for ordinal in unready if ordinal in ordinals(owner)]
    if ordered and unready:
        return unready[min(wanted or unready)]
    return unready[max(wanted)] if rolling and wanted else None


def coverage(owner: DaemonSet, active: list[Pod], among: list[Node]) -> tuple[list[Node], int, int]:
    """The nodes that a DaemonSet should run on, and its `on_absent_nodes` and `on_lost_nodes`."""
    spec, names = daemon_spec(owner.spec.template.spec), {node.metadata.name for node in among}
    eligible = [node for node in among if eligibility(spec, node)[0]]
    hosts = [pod.spec.node_name for pod in active if pod.ready]
    served = (owner.status.unseen or NONE_UNSEEN).places.union(hosts)
    on_lost_nodes = sum([node.metadata.name not in served and not node.ready for node in eligible])
    return eligible, sum([name not in names for name in hosts]), on_lost_nodes


def _of_daemon_set(store: Store, owner: DaemonSet, counts: Progress, active: list[Pod]) -> Progress:
    eligible, elsewhere, on_lost_nodes = coverage(owner, active, store.all(Node))
    old, unseen_old = old_pods(store, owner, active)
    strategy = owner.spec.update_strategy.type
    names = {node.key for node in eligible} if old else ()
    due = bool(unseen_old) or any(target_node(pod) in names for pod in old)
    surge, unavailable = daemon_set_limits(owner, len(eligible))
    return replace(
        _with_old(counts, old, len(unseen_old)),
        desired=len(eligible) + elsewhere,
        rolled_out=not due or strategy == "OnDelete",
        held="OnDelete" if due and strategy == "OnDelete" else "",
        strategy=strategy,
        max_surge=surge,
        max_unavailable=unavailable,
        on_lost_nodes=on_lost_nodes,
        on_absent_nodes=elsewhere,
        unknown=Unknown(owner.ref, _NODES_LACKED, Cause.NOT_IN_INPUT) if elsewhere and old else None,
    )


def _wanted_by(job: Job) -> int:
    if job_rules.managed_elsewhere(job):
        return 0
    done = job.status.succeeded + sum(
        1 for _ in job_rules.indexes(job.status.failed_indexes, job.spec.completions or 0)
    )
    return job_rules.wanted_pods(job, done, job.status.active)


def _of_job(api: ApiServer, job: Job, counts: Progress) -> Progress:
    end, failure = job_rules.ending(job), job_rules.failure(job)
    unknown = next(api.ledger.unknowns([job]), None)
    if job_rules.managed_elsewhere(job) and end is None:
        unknown = Unknown(job.ref, f"it is managed by {job.spec.managed_by}", Cause.NOT_PLAYED)
    return replace(
        counts,
        desired=_wanted_by(job),
        held="suspended" if job.spec.suspend and end is None else "",
        failure=failure,
        complete=end is not None and failure is None,
        unknown=unknown,
    )


def _of_cron_job(api: ApiServer, cron_job: CronJob, counts: Progress) -> Progress:
    jobs, spec = children(api.store, cron_job, Job), cron_job.spec
    failure = job_rules.failure(jobs[-1]) if jobs else None
    try:
        parse_schedule(spec.schedule, spec.time_zone)
    except ValueError as error:
        failure = Condition("Failed", "True", "UnparseableSchedule", str(error))
    unknown = next(api.ledger.unknowns(jobs[-1:]), None)
    if cron_job.status.untried and counts.refusal is None:
        unknown = Unknown(cron_job.ref, _NEXT_JOB_WAITS, Cause.CHANCE)
    return replace(
        counts,
        desired=sum(map(_wanted_by, jobs)),
        held="suspended" if spec.suspend else "",
        failure=failure,
        complete=bool(jobs) and failure is None and all(map(job_rules.ending, jobs)),
        unknown=unknown and unknown._replace(object=cron_job.ref),
    )
