"""Why a workload is short of ready pods at rest, or its rollout has not finished."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

from bayplan.apiserver import Refusal
from bayplan.apiserver.refusal import BY_KUBECTL
from bayplan.apiserver.served import served_version
from bayplan.controllers.workloads import recorded
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS, workload_kind
from bayplan.controllers.workloads.owners import controlled_by
from bayplan.controllers.workloads.progress import pinned_by_template
from bayplan.findings.checks import checks_of
from bayplan.findings.on_node import refusal_details, refused_and_gone, was_refused
from bayplan.findings.reason import Reason
from bayplan.findings.rows import why_unready
from bayplan.findings.unknowns.pod_autoscalers import held_at_minimum, why_so_many
from bayplan.findings.unknowns.unmodelled import other_scheduler
from bayplan.findings.unschedulable.placement import Placements
from bayplan.kubelet import Kubelet
from bayplan.kubelet.admission import NO_SANDBOX
from bayplan.kubelet.status import is_being_set_up, unseen
from bayplan.objects.meta import Object
from bayplan.objects.nodes import UNREACHABLE, Node
from bayplan.objects.pods import Pod
from bayplan.objects.quantity import readable
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import DaemonSet, Deployment, RollingUpdate, StatefulSet
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, lost_node, pods_of_subject
from bayplan.simulation.world import World
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, duration, listing, sentence

_REVISION = "controller-revision-hash"
_NO_DEADLINE = 2**31 - 1
# By a quota's resource: what is refused, where that is no pod.
_COUNTED = {
    "count/replicasets.apps": "its next ReplicaSet",
    "count/jobs.batch": "its next Job",
    **dict.fromkeys(
        ("persistentvolumeclaims", "count/persistentvolumeclaims", "requests.storage"), "its next claim"
    ),
}
_NO_GROUNDS = "the input lacks it, and the real cluster may have it"


class _MissingPods(NamedTuple):
    """A workload's pods that exist and do not count as ready."""

    # They have no node.
    waiting: list[Pod]
    unready: list[Pod]
    # They are on a lost node.
    stranded: list[Pod]
    # In a frozen world: they have a node, whose kubelet is yet to see them.
    arriving: list[Pod]


class Diagnostician:
    """Finds why workloads are short of pods at the end of a run, which it does not change.

    In a `frozen` world, what only waits for a controller, the scheduler or a kubelet is no problem.
    """

    def __init__(self, run: Run, *, frozen: bool = False, unjudged: Container[str] = ()) -> None:
        self._run, self._world, self._frozen = run, run.world, frozen
        self._placements = Placements(run.world, frozen=frozen, unjudged=unjudged)

    def refusals(self) -> Iterator[Problem]:
        """The problems of objects that are refused, or that an add-on cannot act on."""
        for check in checks_of(self._world):
            yield from check.object_problems(self._world)
        for obj, refusal in self._world.api.refused.values():
            details = _excess(refusal)
            if refusal.reason == "RemovedAPI" and (
                served := served_version(self._world.api.release, obj.kind)
            ):
                details = (f"Kubernetes now serves it as {served}.",)
            who = "kubectl" if refusal.reason == BY_KUBECTL else "The API server"
            summary = sentence(f"{who} refuses it: {refusal.message}")
            unknowns = _unknowns(refusal, obj)
            yield Problem(Code.OBJECT_REFUSED, obj, summary, details, True, refusal, refusal.causes, unknowns)

    def examine(self, status: WorkloadStatus) -> list[Problem]:
        """A workload's problems, if it has any: one for each way in which it is short of pods."""
        if not status.troubled:
            return []
        subject, state = status
        problems, failure = [], state.failure
        pods = pods_of_subject(self._world.store, subject)
        pods.sort(key=lambda pod: pod.key)
        if failure is not None:
            kind = WORKLOAD_KINDS[type(subject)].failing_noun
            summary = sentence(f"The {kind} fails with {failure.reason}: {failure.message}")
            unsure = (state.unknown,) if state.unknown else ()
            gone = self._refused_and_gone.get(subject.ref)
            why = self._why_it_failed([gone, *pods] if gone else pods)
            problems.append(Problem(Code.JOB_FAILED, subject, summary, why, cause=failure, unknowns=unsure))
        reasons = list(self._reasons(status, pods))
        if not (reasons or problems or self._frozen):
            reasons.append(self._held_back(pods))
        for code, clause, details, cause, related, unknowns in reasons:
            if state.old and not state.rolled_out and not problems:
                lead = f"The rollout stalls with {state.updated:,} of {count(state.desired, 'pod')} updated"
                if code in (Code.UNSCHEDULABLE, Code.NOT_READY):
                    code = Code.ROLLOUT_STALLED
                details += tuple(_why_no_way_round(status))
            else:
                lead = _state(status)
                details += tuple(_why_no_more_pods(status, pods))
            if held := held_at_minimum(self._world.api, status):
                details, related = (*details, why_so_many(held)), (*related, held.autoscaler.ref)
            summary = sentence(f"{lead}: {clause}" if lead else clause[0].upper() + clause[1:])
            problems.append(Problem(code, subject, summary, details, True, cause, related, unknowns))
        return problems

    @cached_property
    def _refused_and_gone(self) -> dict[str, Pod]:
        return refused_and_gone(self._run)

    def _why_it_failed(self, pods: list[Pod]) -> tuple[str, ...]:
        pod = next(
            (each for each in reversed(pods) if each.status.phase == "Failed" and each.status.reason), None
        )
        if pod is None:
            return ()
        ended = f"{pod.metadata.name} ends on {pod.spec.node_name} with {pod.status.reason}."
        return ended, *refusal_details(self._world, pod)

    def _reasons(self, status: WorkloadStatus, pods: list[Pod]) -> Iterator[Reason]:
        """One for each way in which its pods are missing."""
        subject, state = status
        kind, missing = workload_kind(subject), self._sort_out(pods)
        if state.refusal is not None:
            yield _refused(status, state.refusal)
        if missing.waiting and (reason := self._waiting(status, missing.waiting)):
            yield reason
        held, unready = self._held(subject, missing)
        yield from held
        if state.looping is not None:
            yield _looping(self._world, state.looping)
        elif unready:
            yield self._unready(subject, unready)
        if kind is not None and kind.keeps_failed_pods and status.missing:
            yield from self._failed_for_good(subject, pods)
        if stranded := self._lacked_for_a_lost_node(status, missing):
            yield self._stranded(subject, stranded)

    def _held(self, subject: Object, missing: _MissingPods) -> tuple[list[Reason], list[Pod]]:
        """Why pods cannot start, and the unready pods that this does not account for."""
        holds = self._world.actor(Kubelet).holds
        candidates = [*filter(is_being_set_up, missing.unready), *missing.arriving, *missing.waiting]
        if not any((pod.spec.node_name and pod.claim_keys) or holds.faults(pod) for pod in candidates):
            return [], missing.unready
        from bayplan.findings.starting.held import held_reasons

        reasons, explained = held_reasons(self._world, subject, candidates)
        return reasons, [pod for pod in missing.unready if pod.key not in explained]

    def _sort_out(self, pods: list[Pod]) -> _MissingPods:
        missing = _MissingPods([], [], [], [])
        for pod in pods:
            node = pod.spec.node_name
            if pod.finished or (pod.ready and pod.active):
                continue
            if node and lost_node(self._world, node):
                missing.stranded.append(pod)
            elif pod.active and not node:
                missing.waiting.append(pod)
            elif pod.active:
                (missing.arriving if self._frozen and unseen(pod) else missing.unready).append(pod)
        return missing

    def _failed_for_good(self, subject: Object, pods: list[Pod]) -> Iterator[Reason]:
        if failed := [pod for pod in pods if _own_failure(subject, pod)]:
            clause = f"{_names(subject, failed)} failed, and the operator makes no other"
            code = Code.KUBELET_REFUSED if was_refused(failed[0]) else Code.NOT_READY
            yield Reason(code, clause, self._why_it_failed(failed), failed[0])

    def _lacked_for_a_lost_node(self, status: WorkloadStatus, missing: _MissingPods) -> list[Pod]:
        """Those of the stranded pods for want of which the workload is short."""
        subject, state = status
        kind = workload_kind(subject)
        # Most controllers replace a terminating pod at once, and then it is not what they lack.
        has_other_reason = bool(missing.waiting or missing.unready or state.refusal)
        holds_place = (kind is not None and kind.reuses_names) or not has_other_reason
        stranded = [pod for pod in missing.stranded if pod.active or holds_place]
        remade = [pod for pod in stranded if pod.active and pinned_by_template(self._world.store, pod)]
        if remade and not isinstance(subject, StatefulSet):
            stranded = remade
        # A daemon's pod has no use without its node, unless it holds up a rollout.
        if stranded and belongs_to_node(stranded[0]) and (state.rolled_out or not holds_place):
            return []
        return stranded

    def _waiting(self, status: WorkloadStatus, waiting: list[Pod]) -> Reason | None:
        pod, who = waiting[0], _names(status.subject, waiting)
        waits = f"{who} {agree(len(waiting), 'waits', 'wait')}"
        if pod.spec.scheduler_name not in self._world.scheduler.config.profiles:
            clause = f"{waits} for the scheduler {pod.spec.scheduler_name}"
            return Reason(Code.UNSCHEDULABLE, clause, unknowns=(other_scheduler(status.subject, pod),))
        if pod.spec.scheduling_gates:
            gates = listing([gate.name for gate in pod.spec.scheduling_gates])
            return Reason(
                Code.SCHEDULING_GATED, f"{waits} until the scheduling gate {gates} is removed", cause=pod
            )
        return self._placements.why_not(status, waiting)

    def _unready(self, subject: Object, pods: list[Pod]) -> Reason:
        pod, store = pods[0], self._world.store
        clause = f"{_names(subject, pods)} {agree(len(pods), 'is', 'are')} not ready"
        reason, _ = why_unready(pod)
        holds, details = self._world.actor(Kubelet).holds, tuple[str, ...]()
        if store.get(Node, pod.spec.node_name) is None and unseen(pod):
            clause += f", as there is no node {pod.spec.node_name}"
        elif unseen(pod) and (
            claims := [
                key
                for key in pod.claim_keys
                if not _bound(store.get(PersistentVolumeClaim, key)) and holds.is_mounted(pod, key)
            ]
        ):
            clause += f", as the claim {listing(claims)} is not bound"
        else:
            clause += f" ({reason})" if reason else ""
            clause += " in the input, and is taken to stay so" if pod.from_cluster and len(pods) == 1 else ""
            if pod.from_cluster and (refs := sorted({need.ref for need in holds.suspects(pod)})):
                details = (
                    f"It may be waiting for {listing(refs)}, of which the input does not show enough.",
                )
        return Reason(Code.NOT_READY, clause, details, tuple(pods))

    def _stranded(self, subject: Object, pods: list[Pod]) -> Reason:
        pod = pods[0]
        nodes = listing(list(dict.fromkeys(each.spec.node_name for each in pods)))
        state = "Terminating" if pod.terminating else "bound, and down,"
        clause = f"{_names(subject, pods)} {agree(len(pods), 'stays', 'stay')} {state} on {nodes}"
        node, outage = self._world.store.get(Node, pod.spec.node_name), self._run.outage
        halt = (
            next((each for each in outage.halts if node and each.zone == node.zone), None) if outage else None
        )
        if pinned_by_template(self._world.store, pod):
            fate = "is deleted" if node is None else "is down"
            why = f"The template's nodeName pins its pods to {pod.spec.node_name}, which {fate}."
            why += " Every successor is bound there too, and never starts."
        elif node is None:
            why = "The Node is deleted, and no kubelet is there to run it."
        elif pod.terminating:
            why = "No kubelet confirms that it has stopped, and until then no successor is made."
            why += " Deleting the Node ends the wait."
        elif halt is not None and halt.blackout:
            why = "Kubernetes evicts nothing while every node is down."
        elif halt is not None:
            why = (
                f"With {halt.unready} of the {halt.nodes} nodes in its zone down, Kubernetes stops evicting."
            )
        elif any(taint.effect == "NoExecute" for taint in node.spec.taints):
            why = f"It tolerates {UNREACHABLE} without a limit, so it is never evicted."
        else:
            why = "The node has no NoExecute taint, so nothing is evicted from it."
        return Reason(Code.STUCK_ON_LOST_NODE, clause, (why,), tuple(pods))

    def _held_back(self, pods: list[Pod]) -> Reason:
        if held := [pod for pod in pods if pod.terminating and pod.metadata.finalizers]:
            finalizers = listing(held[0].metadata.finalizers)
            clause = f"{held[0].metadata.name} stays Terminating, held by the finalizer {finalizers}"
            return Reason(Code.NOT_READY, clause, cause=tuple(held))
        return Reason(Code.NOT_READY, "its controller makes no more pods")


def _own_failure(subject: Object, pod: Pod) -> bool:
    return pod.status.phase == "Failed" and not pod.terminating and controlled_by(pod, subject)


def _bound(claim: PersistentVolumeClaim | None) -> bool:
    return claim is not None and claim.bound


def _names(subject: Object, pods: list[Pod]) -> str:
    return "it" if isinstance(subject, Pod) else listing([pod.metadata.name for pod in pods], 2)


def _state(status: WorkloadStatus) -> str:
    if isinstance(status.subject, Pod):
        return ""
    ready, desired = status.progress.ready, status.progress.desired
    return f"{ready:,} of {count(desired, 'pod')} {'is' if 1 in (ready, desired) else 'are'} ready"


def _unknowns(refusal: Refusal, subject: Object) -> tuple[Unknown, ...]:
    return (
        tuple(Unknown(ref, _NO_GROUNDS, Cause.NOT_IN_INPUT) for ref in refusal.causes or (subject.ref,))
        if refusal.uncertain
        else ()
    )


def _excess(refusal: Refusal) -> tuple[str, ...]:
    return tuple(
        f"The quota's {name} is at {readable(name, used)} of {readable(name, hard)},"
        f" and it asks for {readable(name, requested)} more."
        for name, requested, used, hard in refusal.excess
    )


def _refused(status: WorkloadStatus, refusal: Refusal) -> Reason:
    which = "the surge pod" if status.surging else "the next pod"
    if refusal.reason == recorded.REASON:
        return _as_recorded(status, refusal)
    unknowns = _unknowns(refusal, status.subject)
    if refusal.excess:
        which = next((_COUNTED[it.resource] for it in refusal.excess if it.resource in _COUNTED), which)
        clause = f"{which} would exceed the quota {refusal.causes[0].rpartition('/')[2]}, so it is never made"
        return Reason(Code.QUOTA_EXCEEDED, clause, _excess(refusal), refusal, refusal.causes, unknowns)
    clause = f"the API server refuses {which}: {refusal.message}"
    return Reason(Code.POD_REFUSED, clause, (), refusal, refusal.causes, unknowns)


def _as_recorded(status: WorkloadStatus, refusal: Refusal) -> Reason:
    subject = status.subject
    if refusal.message:
        clause = f"the cluster reports that its pods are refused: {refusal.message}"
        details = ["That stands until its cause is removed."]
    else:
        clause = "its status shows that its controller has not been able to make its pods"
        details = ["Admission most likely refuses them. The reason is in its FailedCreate events."]
    why = "the question alters what may be the cause of that refusal, and the rule that refuses is not played"
    unknowns = (Unknown(subject.ref, why, Cause.NOT_PLAYED),) if refusal.uncertain else ()
    return Reason(Code.POD_REFUSED, clause, tuple(details), refusal, (), unknowns)


def _looping(world: World, pod: Pod) -> Reason:
    clause = f"the kubelet of {pod.spec.node_name} refuses its pods with {pod.status.reason}"
    fate = (
        "They stay Pending there."
        if pod.status.reason == NO_SANDBOX
        else "Its controller makes them again without end."
    )
    details = *refusal_details(world, pod), fate
    return Reason(Code.KUBELET_REFUSED, clause, details, pod)


def _why_no_way_round(status: WorkloadStatus) -> Iterator[str]:
    """Why the controller does not make room by ending an old pod."""
    subject = status.subject
    if isinstance(subject, Deployment) and subject.spec.strategy.type != "Recreate":
        given = (subject.spec.strategy.rolling_update or RollingUpdate()).max_unavailable
        given, allowed = "25%" if given is None else given, status.progress.max_unavailable
        if allowed:
            yield f"No more old pods may go: maxUnavailable allows {allowed:,}."
        elif given in (0, "0%"):
            yield "No old pod may go first: maxUnavailable is 0."
        else:
            share = f"{given} of {status.progress.desired}"
            yield f"No old pod may go first: maxUnavailable is {share}, which rounds down to 0."
        if subject.spec.progress_deadline_seconds < _NO_DEADLINE:
            deadline = duration(subject.spec.progress_deadline_seconds)
            yield f"It reports ProgressDeadlineExceeded after {deadline}, and is not rolled back."
    elif isinstance(subject, StatefulSet):
        stuck = status.progress.waiting_for
        if stuck and stuck.active and stuck.metadata.labels.get(_REVISION) != subject.status.update_revision:
            name = stuck.metadata.name
            yield f"{name} is of the old template, and stays until it is ready or someone deletes it."
        elif (allowed := status.progress.max_unavailable) > 1:
            yield f"No more old pods may go: maxUnavailable allows {allowed:,}."
        else:
            yield "A StatefulSet updates no further pod until that one is ready."
    elif isinstance(subject, DaemonSet):
        yield "A DaemonSet updates no further node while its allowance of unavailable pods is used up."
    elif kind := workload_kind(subject):
        yield from kind.why_stalled(subject, status.progress)


def _why_no_more_pods(status: WorkloadStatus, pods: list[Pod]) -> Iterator[str]:
    if kind := workload_kind(status.subject):
        yield from kind.why_no_more_pods(status.subject, status.progress, pods)
