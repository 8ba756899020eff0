"""The API server's verbs, and what it keeps of a run."""

from __future__ import annotations

import random
from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from typing import Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver.admission.chain import Admission
from bayplan.apiserver.admission.pod_topology_labels import with_topology
from bayplan.apiserver.admission.webhooks.request import Sender
from bayplan.apiserver.eviction import charge_budget
from bayplan.apiserver.ledger import Ledger
from bayplan.apiserver.managed_fields import FieldWrite
from bayplan.apiserver.refusal import Refusal
from bayplan.clock import Clock
from bayplan.errors import Notice
from bayplan.extensions import NO_EXTENSIONS, Extensions
from bayplan.objects.meta import (
    SIMULATED_UID,
    Condition,
    Identity,
    Object,
    ObjectMeta,
    Origin,
    with_condition,
)
from bayplan.objects.pods import Pod, PodStatus
from bayplan.objects.policy import Namespace
from bayplan.store import PodBatch, Store
from bayplan.store.forkable import Overlay
from bayplan.versions import Release
from bayplan.versions.gates import POD_TOPOLOGY_LABELS_ADMISSION

T = TypeVar("T", bound=Object)
Cascade = Literal["background", "foreground", "orphan"]

_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_NO_DUMP = Store()
_FINALIZERS: dict[Cascade, tuple[str, ...]] = {
    "background": (),
    "foreground": ("foregroundDeletion",),
    "orphan": ("orphan",),
}


class Event(Struct, frozen=True, gc=False):
    """Something that an actor did or could not do, named by upstream's event reason where there is one."""

    at: datetime
    actor: str
    reason: str
    object: str
    message: str


class ApiServer:
    """The simulated API server, through which clients and controllers change one world's objects.

    It holds what they all share: the store, the clock, the random generator, the release and the add-ons'
    extensions. Each verb takes effect at once, or returns a `Refusal` and stores nothing. `create` goes
    through admission; `update` and `bind` are trusted and do not. It runs no controller: they hear of a
    write by watching the store. Names and uids follow from the seed, so a run can be repeated.
    """

    def __init__(
        self,
        store: Store,
        clock: Clock,
        rng: random.Random,
        release: Release,
        extensions: Extensions = NO_EXTENSIONS,
        ledger: Ledger | None = None,
    ) -> None:
        self.extensions = extensions
        self.store, self.clock, self.random, self.release = store, clock, rng, release
        # False under seed 0, which takes the likeliest course where others draw one.
        self.varies = False
        self.events: list[Event] = []
        # By the ref of the object on whose behalf a controller tried: its latest create, if that failed.
        self.failed_creates: dict[str, Refusal] = {}
        # The user's objects that were refused, and have not been accepted since.
        self.refused: dict[Identity, tuple[Object, Refusal]] = {}
        self.notices: list[Notice] = []
        self.ledger = ledger or Ledger()
        # Whether `submit` is given the hand-written objects of the cluster, and not yet a change.
        self.is_loading = False
        # By uid: the last manifest applied during the run.
        self.last_applied: Overlay[str, Origin] = Overlay()
        # By uid: the clients' writes. They stand in for `managedFields` and kubectl's annotation.
        self.writes: Overlay[str, tuple[FieldWrite, ...]] = Overlay()
        self.admission = Admission(store, clock, release, extensions, self.ledger, self._notify)
        # The objects that came from a cluster, as they were loaded. It never changes.
        self.dump = _NO_DUMP
        # The latest of their timestamps. Forks do not have it.
        self.newest_in_dump: datetime | None = None
        self._uids = 0
        self._last_bound: tuple[PodStatus | None, datetime, PodStatus] = None, clock.now, PodStatus()

    def fork(self) -> ApiServer:
        """An independent copy, with its own store, clock and generator, and no events yet."""
        # `copy.copy` would first seed the new generator from the operating system.
        rng = random.Random.__new__(random.Random)
        rng.setstate(self.random.getstate())
        twin = ApiServer(
            self.store.fork(),
            self.clock.fork(),
            rng,
            self.release,
            self.extensions,
            self.ledger.fork(),
        )
        twin.failed_creates, twin._uids = self.failed_creates.copy(), self._uids
        twin.refused, twin.notices = self.refused.copy(), self.notices.copy()
        twin.last_applied, twin.dump = self.last_applied.fork(), self.dump
        twin.writes, twin.varies = self.writes.fork(), self.varies
        twin.admission.inherit(self.admission)
        return twin

    def _notify(self, notice: Notice) -> None:
        self.notices.append(notice)

    def record(self, actor: str, reason: str, obj: Object, message: str = "") -> None:
        self.events.append(Event(self.clock.now, actor, reason, obj.ref, message))

    def record_all(self, actor: str, reason: str, refs: Iterable[str], messages: Iterable[str]) -> None:
        self.events += map(Event, repeat(self.clock.now), repeat(actor), repeat(reason), refs, messages)

    def create(self, obj: T, sender: Sender = "controller") -> T | Refusal:
        """Default, admit, validate and store. A status or a timestamp that the object has is kept."""
        admitted = self.admission.admit(obj, self.new_metadata(obj), sender)
        if not isinstance(admitted, Refusal):
            self.store.put(admitted)
        return cast("T | Refusal", admitted)

    def submit(self, obj: Object) -> Object | Refusal:
        """Create an object that the user wrote."""
        return self.noted(obj, self.create(obj, "loading" if self.is_loading else "user"))

    def noted(self, obj: Object, result: Object | Refusal) -> Object | Refusal:
        """Keep `refused` up to date with what became of a user's request."""
        if isinstance(result, Refusal):
            prefix = "" if obj.metadata.name else obj.metadata.generate_name
            self.refused[obj.group_kind, obj.key + prefix] = obj, result
        elif self.refused:
            self.refused.pop(obj.identity, None)
        return result

    def new_uid(self) -> str:
        self._uids += 1
        return SIMULATED_UID + str(self._uids).zfill(9)

    def new_metadata(self, obj: Object) -> ObjectMeta:
        meta = obj.metadata
        return replace(
            meta,
            name=meta.name or (meta.generate_name and self.generate_names(obj, 1)[0]),
            uid=self.new_uid(),
            generation=1,
            creation_timestamp=meta.creation_timestamp or self.clock.now,
        )

    def generate_names(self, obj: Object, count: int) -> list[str]:
        """Distinct names from an object's `generateName`, which no stored object of its kind has."""
        meta, kind, names = obj.metadata, obj.group_kind, dict[str, None]()
        prefix, scope = meta.generate_name[:58], meta.namespace and f"{meta.namespace}/"
        while missing := count - len(names):
            letters = "".join(self.random.choices(_NAME_LETTERS, k=5 * missing))
            for first in range(0, len(letters), 5):
                name = prefix + letters[first : first + 5]
                if self.store.find(kind, scope + name) is None:
                    names[name] = None
        return list(names)

    def update(self, obj: Object) -> None:
        """A trusted write of a changed view, as controllers make: no admission, and the document stays."""
        meta = obj.metadata
        if meta.deletion_timestamp and not meta.finalizers and not meta.deletion_grace_period_seconds:
            self.store.remove(obj)
        else:
            self.store.put(obj)

    def bind(self, pod: Pod, node_name: str) -> None:
        spec = replace(pod.spec, node_name=node_name)
        meta = pod.metadata
        if self.release.has(POD_TOPOLOGY_LABELS_ADMISSION):
            meta = with_topology(meta, node_name, self.store)
        self.store.put(replace(pod, metadata=meta, spec=spec, status=self._once_bound(pod.status)))

    def bind_batch(self, keys: list[str], pods: list[Pod], node_names: list[str]) -> None:
        """Bind pods that have the same owners and the same status."""
        status = self._once_bound(pods[0].status)
        bound = [
            replace(pod, spec=replace(pod.spec, node_name=name), status=status)
            for pod, name in zip(pods, node_names, strict=True)
        ]
        if self.release.has(POD_TOPOLOGY_LABELS_ADMISSION):
            store = self.store
            bound = [
                replace(pod, metadata=with_topology(pod.metadata, pod.spec.node_name, store)) for pod in bound
            ]
        self.store.put_batch(PodBatch(keys, pods, bound))

    def _once_bound(self, waiting: PodStatus) -> PodStatus:
        before, now, status = self._last_bound
        # Replicas share their status, and come one after another.
        if before is not waiting or now is not self.clock.now:
            scheduled = Condition("PodScheduled", "True", last_transition_time=self.clock.now)
            conditions = with_condition(waiting.conditions, scheduled)
            status = replace(waiting, conditions=conditions, nominated_node_name="")
            self._last_bound = waiting, self.clock.now, status
        return status

    def delete(
        self, obj: Object, *, grace_seconds: int | None = None, cascade: Cascade = "background"
    ) -> None:
        """Delete an object. A pod on a node turns terminating, and stays until deleted with no grace."""
        current = self.store.find(obj.group_kind, obj.key)
        if current is None or current.metadata.uid != obj.metadata.uid:
            return
        self._delete(current, grace_seconds, cascade)

    def _delete(self, current: Object, grace_seconds: int | None, cascade: Cascade) -> None:
        meta, grace = current.metadata, 0
        if isinstance(current, Pod) and current.spec.node_name and not current.finished:
            grace = current.spec.termination_grace_period_seconds if grace_seconds is None else grace_seconds
        if meta.deletion_timestamp is not None and grace >= (meta.deletion_grace_period_seconds or 0):
            return
        added = _FINALIZERS[cascade]
        if type(current) is Namespace and not current.terminating:
            # Stands for its `spec.finalizers`, which hold it until it is empty.
            added += ("kubernetes",)
        if not (grace or added or meta.finalizers):
            self.store.remove(current)
            return
        meta = replace(
            meta,
            deletion_timestamp=self.clock.after(grace),
            deletion_grace_period_seconds=grace,
            finalizers=tuple(dict.fromkeys(meta.finalizers + added)),
        )
        self.store.put(replace(current, metadata=meta))

    def disrupt(self, pod: Pod, reason: str, message: str = "", *, grace_seconds: int | None = None) -> None:
        """Delete a pod, leaving why in its DisruptionTarget condition."""
        target = Condition("DisruptionTarget", "True", reason, message, self.clock.now)
        pod = replace(
            pod, status=replace(pod.status, conditions=with_condition(pod.status.conditions, target))
        )
        grace = pod.spec.termination_grace_period_seconds if grace_seconds is None else grace_seconds
        # One write does for both, where the pod lingers.
        if not (pod.active and pod.spec.node_name and grace > 0):
            self.store.put(pod)
        self._delete(pod, grace_seconds, "background")

    def evict(self, pod: Pod, *, grace_seconds: int | None = None) -> Refusal | None:
        """The Eviction API: delete a pod if its disruption budget allows."""
        current = self.store.get(Pod, pod.key)
        if current is None or current.metadata.uid != pod.metadata.uid:
            return Refusal(f'pods "{pod.metadata.name}" not found', "NotFound")
        refusal = charge_budget(current, self.store, self.clock.now)
        if refusal is None:
            reason, message = "EvictionByEvictionAPI", "Eviction API: evicting"
            self.disrupt(current, reason, message, grace_seconds=grace_seconds)
        return refusal
