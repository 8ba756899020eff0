"""Deletes the pods whose devices have a NoExecute taint that their claims do not tolerate."""

from __future__ import annotations

from datetime import datetime

from bayplan.apiserver import ApiServer
from bayplan.objects.device_taints import TAINT_RULE, DeviceTaints
from bayplan.objects.devices import ResourceClaim, ResourceSlice
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Taint
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Overlay
from bayplan.unknowns import Cause, Unknown

_ALL_TAINTS = "taints"


class DeviceTaintEvictionController(Reconciler):
    """Its keys are those of claims, and one for when the taints have changed."""

    name = "device-taint-eviction-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By driver, pool and device: each NoExecute taint, and since when. Replaced, and never changed.
        self._taints: dict[tuple[str, str, str], tuple[tuple[Taint, datetime], ...]] = {}
        # The keys of the claims that were given a device which already had such a taint.
        self._forewarned: Overlay[str, bool] = Overlay()

    def watch(self) -> None:
        self.store.watch_all_but_pods(self._changed, with_counts=False)

    def start(self) -> None:
        if self.store.all(ResourceSlice):
            self.enqueue(_ALL_TAINTS)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if (obj := new or old) is None:
            return
        if type(obj) is ResourceSlice or obj.kind == "DeviceTaintRule":
            self.enqueue(_ALL_TAINTS)
        elif self._taints and isinstance(new, ResourceClaim) and new.status.allocation:
            if not (isinstance(old, ResourceClaim) and old.status.allocation):
                self._forewarned.put(new.key, self._due(new) is not None)
            self.enqueue(new.key)

    def sync(self, key: str) -> None:
        if key == _ALL_TAINTS:
            self._gather()
        elif (claim := self.store.get(ResourceClaim, key)) and (due := self._due(claim)):
            if due > self.clock.now:
                self.enqueue_at(key, due)
                return
            for consumer in claim.status.reserved_for:
                pod = self.store.get(Pod, f"{claim.metadata.namespace}/{consumer.name}")
                if pod is not None and pod.active and pod.spec.node_name and pod.metadata.uid == consumer.uid:
                    self._evict(pod, claim)

    def _gather(self) -> None:
        taints, before = DeviceTaints(self.store.of_kind(TAINT_RULE), self.release), self._taints
        self._taints = {}
        for offered in self.store.all(ResourceSlice):
            for device in offered.spec.devices:
                if found := [each for each in taints.of(offered.spec, device) if each.effect == "NoExecute"]:
                    name = offered.spec.driver, offered.spec.pool.name, device.name
                    known = dict(before.get(name, ()))
                    self._taints[name] = tuple(
                        (each, each.time_added or known.get(each, self.clock.now)) for each in found
                    )
        if self._taints and self._taints != before:
            for claim in self.store.all(ResourceClaim):
                self.enqueue(claim.key)

    def _due(self, claim: ResourceClaim) -> datetime | None:
        """When its pods must leave. None for never."""
        if claim.status.allocation is None:
            return None
        options, moments = dict(claim.spec.devices.options), []
        for result in claim.status.allocation.devices.results:
            tolerations = options[result.request].tolerations if result.request in options else ()
            for taint, since in self._taints.get((result.driver, result.pool, result.device), ()):
                limits = [each.toleration_seconds for each in tolerations if each.tolerates(taint)]
                if None not in limits:
                    seconds = min((each or 0 for each in limits), default=0)
                    moments.append(self.clock.after(max(0.0, seconds - self.clock.since(since))))
        return min(moments, default=None)

    def _evict(self, pod: Pod, claim: ResourceClaim) -> None:
        if pod.metadata.controller and self._forewarned.get(claim.key):
            # It is left running, or else it and its successors would be evicted without end.
            reason = "its claim tolerates a device's NoExecute taint only for a while, so evictions never end"
            self.api.ledger.note(pod, Unknown(pod.ref, reason, Cause.UNFINISHED))
            return
        self.api.record(self.name, "DeviceTaintManagerEviction", pod, "Marking for deletion")
        self.api.disrupt(
            pod, "DeletionByDeviceTaintManager", "Device Taint manager: deleting due to NoExecute taint"
        )
