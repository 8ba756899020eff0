"""Keeps the number of pods of each ReplicaSet and ReplicationController."""

from __future__ import annotations

from datetime import datetime
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.deletion_order import DeletionOrder
from bayplan.controllers.workloads.indexes import drain
from bayplan.controllers.workloads.owners import available_at, controlled_pods
from bayplan.controllers.workloads.pod_controller import (
    NONE_UNSEEN,
    PodController,
    new_pod,
    with_fewer_unseen,
)
from bayplan.objects.pods import FINISHED, Pod
from bayplan.objects.workloads import ReplicaSet, ReplicationController
from bayplan.store import PodBatch
from bayplan.store.forkable import Index, Overlay

Replicated = ReplicaSet | ReplicationController

# Crowding is worked out again after this many deletions.
_BURST = 500


class _ReplicaCounts(Struct, frozen=True, gc=False):
    """A set's pods, and what `pod_changed` needs to know of the set without looking it up."""

    active: int
    ready: int
    terminating: int
    min_ready_seconds: int = 0
    # The uid of the set's owner, or "".
    parent: str = ""


_UNCOUNTED, _TERMINATING = _ReplicaCounts(0, 0, 0), _ReplicaCounts(0, 0, 1)
_UNREADY, _READY = _ReplicaCounts(1, 0, 0), _ReplicaCounts(1, 1, 0)


def _counts_as(pod: Pod | None) -> _ReplicaCounts:
    if pod is None or pod.status.phase in FINISHED:
        return _UNCOUNTED
    if pod.metadata.deletion_timestamp is not None:
        return _TERMINATING
    return _READY if pod.ready else _UNREADY


class ReplicaSetController(PodController[Replicated]):
    """Creates and deletes pods until a set has as many as it wants, and reports them in its status."""

    name = "replicaset-controller"
    kind: type[Replicated] = ReplicaSet

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By the set's uid.
        self._counts: Overlay[str, _ReplicaCounts] = Overlay()
        # By uid: the pods that are ready and not yet available, soonest first.
        self._warming: Index[str, str, datetime] = Index()
        # By the uid of the set's owner, or its own if it has none.
        self._orders: dict[str, dict[str, DeletionOrder]] = {}

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        # Orders change in place, and are worked out again when they are needed.
        twin._orders = {}
        return twin

    def is_idle(self, owner: Replicated) -> bool:
        """Most sets of a cluster are old revisions, which want no pod and have none."""
        status = owner.status
        counted = status.replicas or status.ready_replicas or status.available_replicas
        if owner.spec.replicas or counted or status.terminating_replicas or status.unseen:
            return False
        return not self.store.pods_of(owner.metadata.uid)

    def keeps_counts(self, old: Replicated, new: Replicated) -> bool:
        return (
            old.spec.min_ready_seconds == new.spec.min_ready_seconds
            and old.metadata.owner_references == new.metadata.owner_references
        )

    def forget(self, owner: Replicated) -> None:
        uid = owner.metadata.uid
        if counts := self._counts.pop(uid):
            self._orders.pop(counts.parent or uid, None)
        drain(self._warming, uid)

    def pod_changed(self, key: str, uid: str, old: Pod | None, new: Pod | None) -> None:
        before = self._counts.get(uid)
        if before is None:
            self.queue[key] = None
            return
        was, now = _counts_as(old), _counts_as(new)
        if before.min_ready_seconds:
            if old is not None and old.active:
                self._warming.discard(uid, old.key)
            if new is not None and now is _READY:
                self._warm(uid, new, before.min_ready_seconds)
        if orders := self._orders.get(before.parent or uid):
            if new is not None and new.active:
                orders.pop(uid, None)
            if before.parent:
                for order in orders.values():
                    order.related_changed(old, new)
        if was is not now:
            active = before.active + now.active - was.active
            ready = before.ready + now.ready - was.ready
            terminating = before.terminating + now.terminating - was.terminating
            self._counts.put(
                uid, _ReplicaCounts(active, ready, terminating, before.min_ready_seconds, before.parent)
            )
        if was is not now or (old and new and old.metadata is not new.metadata):
            self.queue[key] = None

    def batch_changed(self, key: str, uid: str, batch: PodBatch) -> None:
        if (counts := self._counts.get(uid)) is None:
            return
        if counts.min_ready_seconds or self._orders.get(counts.parent or uid):
            super().batch_changed(key, uid, batch)
            return
        old, new = batch.old, batch.new
        was_ready = bool(old) and old[0].ready
        came, readied = len(new) - len(old), len(new) * (new[0].ready - was_ready)
        if came or readied:
            self._counts.put(uid, replace(counts, active=counts.active + came, ready=counts.ready + readied))
            self.queue[key] = None

    def _warm(self, uid: str, pod: Pod, min_ready: int) -> None:
        if (moment := available_at(pod, min_ready)) > self.clock.now:
            self._warming.put(uid, pod.key, moment)

    def _counted(self, owner: Replicated) -> _ReplicaCounts:
        return self._counts.get(owner.metadata.uid) or self._count(owner)

    def _count(self, owner: Replicated) -> _ReplicaCounts:
        uid, min_ready, parent = owner.metadata.uid, owner.spec.min_ready_seconds, owner.metadata.controller
        pods = controlled_pods(self.store, owner)
        active = [pod for pod in pods if pod.active]
        ready = [pod for pod in active if pod.ready]
        terminating = 0
        if len(pods) > len(active):
            terminating = sum(pod.terminating and not pod.finished for pod in pods)
        counts = _ReplicaCounts(len(active), len(ready), terminating, min_ready, parent.uid if parent else "")
        self._counts.put(uid, counts)
        if parent:
            self._orders.pop(parent.uid, None)
        if min_ready:
            for pod in sorted(ready, key=lambda pod: available_at(pod, min_ready)):
                self._warm(uid, pod, min_ready)
        return counts

    def reconcile(self, owner: Replicated) -> None:
        stored, counts = owner, self._counted(owner)
        missing = owner.spec.replicas - counts.active - (owner.status.unseen or NONE_UNSEEN).count
        if missing and not owner.terminating:
            if missing > 0:
                self.create_replicas(stored, new_pod(owner, owner.spec.template), missing)
            else:
                owner = self._shrink(owner, min(owner.spec.replicas, 0) - missing)
            self.queue.pop(owner.key, None)
            counts = self._counted(owner)
        unseen = (owner.status.unseen or NONE_UNSEEN).count
        status = replace(
            owner.status,
            replicas=counts.active + unseen,
            ready_replicas=counts.ready + unseen,
            available_replicas=counts.ready
            + unseen
            - (counts.min_ready_seconds and self._still_warming(owner)),
            terminating_replicas=counts.terminating,
        )
        if status != stored.status:
            self.api.update(replace(owner, status=status))

    def _still_warming(self, owner: Replicated) -> int:
        uid = owner.metadata.uid
        while warming := self._warming[uid]:
            key, moment = next(iter(warming.items()))
            if moment > self.clock.now:
                self.enqueue_at(owner.key, moment)
                break
            self._warming.discard(uid, key)
        return len(warming)

    def _shrink(self, owner: Replicated, excess: int) -> Replicated:
        if unseen := (owner.status.unseen or NONE_UNSEEN).count:
            # They are ready, so they go after the unready pods.
            counts = self._counted(owner)
            dropped = max(0, min(unseen, excess - (counts.active - counts.ready)))
            owner, excess = with_fewer_unseen(owner, dropped), excess - dropped
        for done in range(0, excess, _BURST):
            for pod in self._order(owner).take(min(_BURST, excess - done), self._active_pod):
                self.delete(owner, pod)
        return owner

    def _active_pod(self, key: str) -> Pod | None:
        pod = self.store.get(Pod, key)
        return pod if pod is not None and pod.active else None

    def _order(self, owner: Replicated) -> DeletionOrder:
        uid = owner.metadata.uid
        parent = self._counted(owner).parent
        orders = self._orders.setdefault(parent or uid, {})
        if uid not in orders or orders[uid].stale:
            sets = (
                [each for each in self.store.dependents(parent) if each.kind == owner.kind] if parent else []
            )
            related = [pod for each in sets for pod in controlled_pods(self.store, each)]
            pods = [pod for pod in controlled_pods(self.store, owner) if pod.active]
            orders[uid] = DeletionOrder(pods, related, self.clock.now)
        return orders[uid]


class ReplicationControllerController(ReplicaSetController):
    name = "replication-controller"
    kind = ReplicationController
