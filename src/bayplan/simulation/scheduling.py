"""Carries out the scheduler's decisions on the simulated API server."""

from __future__ import annotations

from typing import Self

from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.errors import Notice
from bayplan.objects.meta import Condition, find_condition, with_condition
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.scheduler.config import SchedulerConfig
from bayplan.scheduler.decisions import Placement, Unschedulable
from bayplan.scheduler.fastpath.batches import BatchPlacement
from bayplan.scheduler.judgement import Nomination
from bayplan.scheduler.plugins.default_preemption import PREEMPTED
from bayplan.scheduler.post_filter import PostFilterResult
from bayplan.scheduler.scheduler import Scheduler


class SchedulerActor(Reconciler):
    """The scheduler's turn in a world: it binds pods, preempts victims and writes why a pod stays Pending."""

    name = "scheduler"

    def __init__(self, api: ApiServer, config: SchedulerConfig) -> None:
        super().__init__(api)
        self.scheduler = Scheduler(api.store, config, creates_claims=True)

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin.scheduler = self.scheduler.fork(api.store)
        return twin

    @property
    def busy(self) -> bool:
        return self.scheduler.queue.busy

    def flush(self) -> None:
        """kube-scheduler retries every waiting pod after five minutes, whatever has changed."""
        self.scheduler.queue.flush(self.scheduler.cluster.version)

    def run(self) -> None:
        api = self.api
        for decision in self.scheduler.decisions_in_batches(api.random):
            if isinstance(decision, BatchPlacement):
                api.bind_batch(decision.keys, decision.pods, decision.nodes)
                api.record_all(
                    self.name, "Scheduled", [f"Pod/{key}" for key in decision.keys], decision.nodes
                )
            elif isinstance(decision, Placement):
                self.carry_out(decision)
            else:
                self._fail(decision)

    def carry_out(self, placement: Placement) -> None:
        """Write what a placement needs and bind its pod, unless the API server refuses a new claim."""
        api, pod = self.api, placement.pod
        for obj in placement.writes:
            if self.store.find(obj.group_kind, obj.key) is not None:
                api.update(obj)
            elif isinstance(refusal := api.create(obj), Refusal):
                self._claim_refused(pod, refusal)
                return
            else:
                api.failed_creates.pop(pod.ref, None)
        api.bind(pod, placement.node)
        api.record(self.name, "Scheduled", pod, placement.node)

    def _claim_refused(self, amended: Pod, refusal: Refusal) -> None:
        pod = self.store.get(Pod, amended.key)
        assert pod is not None
        self.api.failed_creates[pod.ref] = refusal
        cause = f"create claim for extended resources {pod.metadata.namespace}/: {refusal.message}"
        message = f'running PreBind plugin "DynamicResources": {cause}'
        self.scheduler.postpone(pod)
        self._fail(Unschedulable(pod, message, PostFilterResult(), None))

    def _fail(self, decision: Unschedulable) -> None:
        pod, result, status = decision.pod, decision.post_filter, decision.pod.status
        for obj in result.writes:
            self.api.update(obj)
        nominated = "" if result.withdraws else status.nominated_node_name
        if result.nomination is not None:
            nominated = result.nomination.node
            self._preempt(pod, result.nomination)
        before = find_condition(status.conditions, "PodScheduled")
        if before is None or (before.message, status.nominated_node_name) != (decision.message, nominated):
            since = before.last_transition_time if before else self.clock.now
            condition = Condition("PodScheduled", "False", decision.reason, decision.message, since)
            conditions = with_condition(status.conditions, condition)
            self.api.update(
                replace(pod, status=replace(status, conditions=conditions, nominated_node_name=nominated))
            )
            self.api.record(self.name, "FailedScheduling", pod, decision.message)
            # A later attempt may succeed, and the error would then go unseen.
            if decision.reason == "SchedulerError":
                self.api.notices.append(Notice(decision.message))

    def _preempt(self, pod: Pod, nomination: Nomination) -> None:
        message = f"{pod.spec.scheduler_name}: preempting to accommodate a higher priority pod"
        for victim in nomination.victims:
            self.api.disrupt(victim, PREEMPTED, message)
            self.api.record(
                self.name, "Preempted", victim, f"Preempted by pod {pod.key} on node {nomination.node}"
            )
        for other in list(self.scheduler.cluster.nominated[nomination.node].values()):
            if other.priority < pod.priority:
                self.api.update(replace(other, status=replace(other.status, nominated_node_name="")))
