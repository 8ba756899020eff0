"""What wakes a Rollout."""

from __future__ import annotations

from bayplan.addons.argo_rollouts.views import Rollout
from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Object
from bayplan.objects.policy import PodDisruptionBudget, Service
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.reconciler import Reconciler


class RolloutController(Reconciler):
    """Queues the Rollouts that a change concerns. A `RolloutTurn` does the work."""

    name = "rollouts-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By the ref of a Service, a referenced workload or a budget: the keys of the Rollouts that read it.
        self._readers: dict[str, tuple[str, ...]] = {}
        # The keys of those that it rejects, or cannot restart.
        self.stuck: dict[str, None] = {}

    def watch(self) -> None:
        self.store.watch(Rollout, self._rollout_changed)
        self.store.watch(ReplicaSet, self._set_changed)
        for kind in Deployment, ReplicaSet, Service, PodDisruptionBudget:
            self.store.watch(kind, self._other_changed)

    def start(self) -> None:
        from bayplan.addons.argo_rollouts.adoption import take_up

        for rollout in self.store.all(Rollout):
            if rollout.from_cluster:
                take_up(self.api, rollout)
            self.enqueue(rollout.key)

    def _rollout_changed(self, old: Rollout | None, new: Rollout | None) -> None:
        if new is None and old is not None:
            self.api.failed_creates.pop(old.ref, None)
            self.stuck.pop(old.key, None)
        elif new is not None:
            self.enqueue(new.key)

    def _set_changed(self, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
        if (each := new or old) and (owner := each.metadata.controller) and owner.kind == "Rollout":
            self.enqueue(f"{each.metadata.namespace}/{owner.name}")

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        if self._readers and (each := new or old):
            for key in self._readers.get(each.ref, ()):
                self.enqueue(key)

    def sync(self, key: str) -> None:
        from bayplan.addons.argo_rollouts.turn import RolloutTurn
        from bayplan.addons.argo_rollouts.validation import named_by

        rollout = self.store.get(Rollout, key)
        if rollout is None or rollout.terminating:
            return
        course = RolloutTurn(self, rollout).play()
        for ref in (*named_by(rollout), *course.restart_refused_by):
            if key not in (readers := self._readers.get(ref, ())):
                self._readers[ref] = (*readers, key)
        if course.fault or course.restart_refused_by:
            self.stuck[key] = None
        else:
            self.stuck.pop(key, None)
