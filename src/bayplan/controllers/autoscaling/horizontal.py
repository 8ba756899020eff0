"""The HorizontalPodAutoscaler controller, as it acts with no metrics.

A count outside the bounds goes to the nearer one in a single step, whatever `behavior` says and whether or
not another autoscaler selects the same pods. A target at zero is left alone.
"""

from __future__ import annotations

from datetime import datetime

from bayplan.apiserver import ApiServer
from bayplan.apiserver.documents import field_at
from bayplan.controllers.autoscaling.bounds import bounds_of
from bayplan.controllers.autoscaling.scale import is_rescaled, rescale
from bayplan.controllers.workloads.kinds import scale_of
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Identity, Object
from bayplan.objects.workloads import HorizontalPodAutoscaler, is_inferred
from bayplan.reconciler import Reconciler

# --horizontal-pod-autoscaler-sync-period. Even a new autoscaler waits that long, and no other waits longer.
SYNC_SECONDS = 15


class HorizontalController(Reconciler):
    """Its keys are the targets, as `group_kind/namespace/name`, since several autoscalers may share one."""

    name = "horizontal-pod-autoscaler"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By target: the keys of its autoscalers.
        self._autoscalers: dict[Identity, tuple[str, ...]] = {}
        # By key: when a count that is out of bounds will be noticed.
        self._due: dict[str, datetime] = {}

    def watch(self) -> None:
        self.store.watch(HorizontalPodAutoscaler, self._autoscaler_changed)
        if self._autoscalers:
            self.store.watch_all_but_pods(self._other_changed, with_counts=False)

    def start(self) -> None:
        for autoscaler in self.store.all(HorizontalPodAutoscaler):
            self._autoscaler_changed(None, autoscaler)
        for key in list(self.queue):
            # A stand-in has as many replicas as the input has pods, which need not be all.
            if (target := self.store.find(*key.split("/", 1))) and is_inferred(target):
                del self.queue[key]

    def _autoscaler_changed(
        self, old: HorizontalPodAutoscaler | None, new: HorizontalPodAutoscaler | None
    ) -> None:
        if not self._autoscalers:
            # Most clusters have none, and need not hear of every workload. No entry is ever removed.
            self.store.watch_all_but_pods(self._other_changed, with_counts=False)
        for autoscaler in filter(None, (old, new)):
            target = bounds_of(autoscaler).target
            others = tuple(key for key in self._autoscalers.get(target, ()) if key != autoscaler.key)
            self._autoscalers[target] = (*others, autoscaler.key) if autoscaler is new else others
            self.enqueue("/".join(target))

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        if new is not None and new.identity in self._autoscalers and is_rescaled(old, new):
            self.enqueue("/".join(new.identity))

    def sync(self, key: str) -> None:
        kind, _, name = key.partition("/")
        target = self.store.find(kind, name)
        if target is None or (wanted := self._wanted(target)) is None:
            self._due.pop(key, None)
        elif key not in self._due:
            self._due[key] = self.clock.after(SYNC_SECONDS)
            self.enqueue_at(key, self._due[key])
        elif self._due[key] <= self.clock.now:
            del self._due[key]
            rescale(self.api, self.name, target, *wanted)

    def _wanted(self, target: Object) -> tuple[int, HorizontalPodAutoscaler] | None:
        """Another count, and who wants it. Of two that would undo each other for ever, the higher stands."""
        found = (self.store.get(HorizontalPodAutoscaler, key) for key in self._autoscalers[target.identity])
        autoscalers = [each for each in found if each is not None]
        if not autoscalers or (scale := scale_of(target)) is None or not scale.value or target.terminating:
            return None
        floor = max(autoscalers, key=lambda each: each.spec.min_replicas)
        ceiling = min(autoscalers, key=lambda each: each.spec.max_replicas)
        replicas = max(min(scale.value, ceiling.spec.max_replicas), floor.spec.min_replicas)
        autoscaler = floor if replicas > scale.value else ceiling
        return None if replicas == scale.value or fails_to_scale(autoscaler) else (replicas, autoscaler)


def fails_to_scale(autoscaler: Object) -> bool:
    """Whether its status says that its writes are refused, as by a policy."""
    conditions = field_at(document_of(autoscaler), "status", "conditions")
    return isinstance(conditions, list) and any(
        field_at(each, "reason") == "FailedUpdateScale" for each in conditions
    )
