"""Deletes the objects whose owners have all gone, and plays foreground and orphaning deletions."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.controllers.finalizers import release
from bayplan.errors import Notice
from bayplan.objects.kinds import KNOWN_RESOURCES, owner_group_kind
from bayplan.objects.meta import Object, OwnerReference
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Overlay

_FOREGROUND, _ORPHAN = "foregroundDeletion", "orphan"

# An owner is "waiting" while its foreground deletion waits for its dependents.
OwnerState = Literal["alive", "waiting", "gone"]


def _finalizing(obj: Object | None, finalizer: str) -> bool:
    return obj is not None and finalizer in obj.metadata.finalizers and obj.terminating


class GarbageCollector(Reconciler):
    """Deletes an object once none of its owners is alive.

    An owner that a dump lacks is unknown, and keeps its dependents.
    """

    name = "garbage-collector"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._gone: Overlay[str, bool] = Overlay()
        # Owners that hand-written objects name, and that never existed.
        self._absent: set[str] = set()
        # Owners in a foreground deletion: uid → queue key.
        self._waiting: dict[str, str] = {}
        # Replicas come in runs, so remembering the last owners that were found saves most look-ups.
        self._found: tuple[OwnerReference, ...] = ()

    def watch(self) -> None:
        self.store.watch_pod_lives(self._changed)
        self.store.watch_all_but_pods(self._changed, with_counts=False)

    def start(self) -> None:
        for obj in chain(self.store.all_but_pods(), self.store.all(Pod)):
            meta = obj.metadata
            if meta.finalizers or (meta.owner_references and not obj.from_cluster):
                self._changed(None, obj)

    def _queue(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            self.enqueue(f"{obj.group_kind}/{obj.key}")

    def _dependents(self, uid: str) -> list[Object]:
        return [*self.store.dependents(uid), *self.store.pods_of(uid)]

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old is not None and new is not None and old.metadata is new.metadata:
            return
        if old is not None:
            self._left(old, new)
        if new is None:
            return
        meta = new.metadata
        if meta.deletion_timestamp and not meta.finalizers:
            return
        if meta.deletion_timestamp and (_FOREGROUND in meta.finalizers or _ORPHAN in meta.finalizers):
            if _FOREGROUND in meta.finalizers and meta.uid not in self._waiting:
                self._waiting[meta.uid], self._found = f"{new.group_kind}/{new.key}", ()
                self._queue(self._dependents(meta.uid))
            self._queue([new])
        elif (owners := meta.owner_references) and owners != self._found:
            for owner in owners:
                if self._owner_state(new, owner) != "alive":
                    self._queue([new])
                    return
            self._found = owners

    def _left(self, old: Object, new: Object | None) -> None:
        if self._waiting:
            for owner in old.metadata.owner_references:
                if owner.uid in self._waiting:
                    self.enqueue(self._waiting[owner.uid])
        if new is None or new.metadata.uid != old.metadata.uid:
            uid, self._found = old.metadata.uid, ()
            self._waiting.pop(uid, None)
            if self.store.has_dependents(uid):
                self._gone.put(uid, True)
                self._queue(self._dependents(uid))

    def _owner_state(self, obj: Object, reference: OwnerReference) -> OwnerState:
        if (owner := self.store.owner(obj, reference)) is not None:
            return "waiting" if _finalizing(owner, _FOREGROUND) else "alive"
        resource = KNOWN_RESOURCES.get(owner_group_kind(reference))
        if resource is not None and resource.namespaced and not obj.metadata.namespace:
            return "alive"  # Upstream cannot resolve the reference, and never collects the object.
        if self._gone.get(reference.uid):
            return "gone"
        if resource is None or obj.from_cluster:
            return "alive"
        return "alive" if any(each.from_cluster for each in self._dependents(reference.uid)) else "gone"

    def sync(self, key: str) -> None:
        obj = self.store.find(*key.split("/", 1))
        if obj is None:
            return
        if _finalizing(obj, _ORPHAN):
            self._orphan(obj)
        elif _finalizing(obj, _FOREGROUND):
            self._finish_foreground(obj)
        elif obj.metadata.owner_references and not obj.terminating:
            self._collect(obj)

    def _set_owners(self, obj: Object, owners: Iterable[OwnerReference]) -> None:
        self.api.update(replace(obj, metadata=replace(obj.metadata, owner_references=tuple(owners))))

    def _orphan(self, owner: Object) -> None:
        uid = owner.metadata.uid
        for obj in self._dependents(uid):
            self.api.record(self.name, "Orphaned", obj, f"It outlives {owner.ref}")
            self._set_owners(obj, (each for each in obj.metadata.owner_references if each.uid != uid))
        release(self.api, owner, _ORPHAN)

    def _finish_foreground(self, owner: Object) -> None:
        uid = owner.metadata.uid
        references = (each for obj in self._dependents(uid) for each in obj.metadata.owner_references)
        if not any(each.block_owner_deletion and each.uid == uid for each in references):
            release(self.api, owner, _FOREGROUND)

    def _collect(self, obj: Object) -> None:
        owners = obj.metadata.owner_references
        states = [self._owner_state(obj, owner) for owner in owners]
        if "alive" in states:
            alive = [owner for owner, state in zip(owners, states, strict=True) if state == "alive"]
            if len(alive) < len(owners):
                self._set_owners(obj, alive)
            return
        self._announce(obj, owners[0], states[0])
        dependents = self._dependents(obj.metadata.uid) if "waiting" in states else []
        if any(_finalizing(dependent, _FOREGROUND) for dependent in dependents):
            # It may be a cycle, in which each would wait for the other.
            self._set_owners(obj, (replace(owner, block_owner_deletion=False) for owner in owners))
        self.api.delete(obj, cascade="foreground" if dependents else "background")

    def _announce(self, obj: Object, reference: OwnerReference, state: OwnerState) -> None:
        owner = f"{reference.kind}/{reference.name}"
        self.api.record(self.name, "Deleted", obj, f"It goes with its owner, {owner}")
        if state == "gone" and not self._gone.get(reference.uid) and owner not in self._absent:
            self._absent.add(owner)
            message = f"{obj.ref} is garbage collected, because its owner {owner} does not exist"
            self.api.notices.append(Notice(message, obj.source("metadata", "ownerReferences")))
