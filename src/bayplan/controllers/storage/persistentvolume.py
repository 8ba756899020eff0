"""Binds claims to volumes, and reclaims the volumes whose claims have gone."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.apiserver.admission.default_storage_class import with_default_class
from bayplan.objects.storage import (
    BIND_COMPLETED,
    ObjectReference,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index

_RECLAIM_FINALIZERS = (
    "kubernetes.io/pv-controller",
    "external-provisioner.volume.kubernetes.io/finalizer",
    "external-attacher/",
)


def claim_key(volume: PersistentVolume) -> str | None:
    reference = volume.spec.claim_ref
    return None if reference is None else f"{reference.namespace}/{reference.name}"


def reference_to(claim: PersistentVolumeClaim) -> ObjectReference:
    meta = claim.metadata
    return ObjectReference(claim.api_version, claim.kind, meta.namespace, meta.name, meta.uid)


class PersistentVolumeController(Reconciler):
    """The binder of claims and volumes. Claims are queued as `namespace/name`, and volumes by name."""

    name = "persistentvolume-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._unbound: Index[str, str, None] = Index()  # By class.
        # Free volumes that differ only in name or place share an offer, so a claim need try only one.
        self._offers: Index[str, Hashable, None] = Index()  # By class.
        self._free: Index[Hashable, str, PersistentVolume] = Index()  # By offer.
        self._reserved: Index[str, str, None] = Index()  # By claim.
        self._wanted: Index[str, str, None] = Index()  # The unbound claims that name each volume.
        self._freed: dict[str, None] = {}  # The classes that have gained a free volume.

    def watch(self) -> None:
        self.store.watch(PersistentVolumeClaim, self._claim_changed)
        self.store.watch(PersistentVolume, self._volume_changed)
        self.store.watch(StorageClass, self._class_changed)

    def start(self) -> None:
        for volume in self.store.all(PersistentVolume):
            self._volume_changed(None, volume)
        for claim in self.store.all(PersistentVolumeClaim):
            self._claim_changed(None, claim)

    def _claim_changed(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        if old is not None:
            self._unbound.discard(old.class_name, old.key)
            self._wanted.discard(old.spec.volume_name, old.key)
            if new is None:
                self.queue.update(self._reserved[old.key])
        if new is not None:
            if not new.spec.volume_name:
                self._unbound.put(new.class_name, new.key, None)
            elif not new.bound:
                self._wanted.put(new.spec.volume_name, new.key, None)
            if not new.bound or new.status.phase != "Bound":
                self.enqueue(new.key)

    def _volume_changed(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if old is not None:
            if key := claim_key(old):
                self._reserved.discard(key, old.key)
                self.enqueue(key)
            else:
                self._free.discard(offer := _offer(old), old.key)
                if offer not in self._free:
                    self._offers.discard(old.class_name, offer)
        if new is None:
            return
        self.enqueue(new.key)
        self.queue.update(self._wanted[new.key])
        if key := claim_key(new):
            self._reserved.put(key, new.key, None)
            self.enqueue(key)
        else:
            self._free.put(offer := _offer(new), new.key, new)
            self._offers.put(new.class_name, offer, None)
            self._freed[new.class_name] = None

    def _class_changed(self, old: StorageClass | None, new: StorageClass | None) -> None:
        for storage_class in filter(None, (old, new)):
            self.queue.update({**self._unbound[storage_class.key], **self._unbound[""]})

    def run(self) -> None:
        """Volumes come first, so that each new one is Available by the time the claims choose."""
        claims = {key: None for key in self.queue if "/" in key}
        for key in claims:
            del self.queue[key]
        super().run()
        while self._freed:
            claims.update(self._unbound[self._freed.popitem()[0]])
        # A claim that names its volume must not lose it to one that would take any.
        self.queue.update(dict.fromkeys(sorted(claims, key=self._takes_any)))
        super().run()

    def _takes_any(self, key: str) -> bool:
        claim = self.store.get(PersistentVolumeClaim, key)
        return claim is None or not claim.spec.volume_name

    def sync(self, key: str) -> None:
        if claim := self.store.get(PersistentVolumeClaim, key):
            self._sync_claim(claim)
        elif volume := self.store.get(PersistentVolume, key):
            self._sync_volume(volume)

    def _sync_claim(self, claim: PersistentVolumeClaim) -> None:
        if not claim.spec.volume_name:
            if volume := self._match(claim):
                self._bind(claim, volume)
            elif (classed := with_default_class(claim, self.store)) != claim:
                self.api.update(classed)
                self._sync_claim(classed)
            return
        volume = self.store.get(PersistentVolume, claim.spec.volume_name)
        if volume is None:
            if claim.bound and not self.store.gaps.hides(PersistentVolume, claim.spec.volume_name):
                self._lose(claim, "ClaimLost", "Bound claim has lost its PersistentVolume.")
        elif volume.reserved_for(claim) or (volume.spec.claim_ref is None and claim.bound):
            self._bind(claim, volume)
        elif claim.bound:
            self._lose(claim, "ClaimMisbound", "Two claims are bound to the same volume")
        elif volume.spec.claim_ref is not None:
            message = f'volume "{volume.key}" already bound to a different claim.'
            self.api.record(self.name, "FailedBinding", claim, message)
        elif volume.class_name == claim.class_name and _serves(volume, claim):
            self._bind(claim, volume)
        else:
            self.api.record(
                self.name, "VolumeMismatch", claim, f'Cannot bind to requested volume "{volume.key}"'
            )

    def _reservations(self, claim: PersistentVolumeClaim) -> Iterator[PersistentVolume]:
        for name in self._reserved[claim.key]:
            volume = self.store.get(PersistentVolume, name)
            if volume is not None and volume.reserved_for(claim) and _serves(volume, claim):
                yield volume

    def _match(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """Of the volumes with the fewest access modes, one that is reserved for it, or else the smallest."""
        return min(
            (*self._reservations(claim), *self._available(claim)),
            key=lambda volume: (len(volume.spec.access_modes), volume.spec.claim_ref is None, volume.size),
            default=None,
        )

    def _available(self, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
        storage_class = self.store.get(StorageClass, claim.class_name)
        if storage_class is not None and storage_class.waits_for_consumer:
            return []
        samples = (next(iter(self._free[offer].values())) for offer in self._offers[claim.class_name])
        suitable = [volume for volume in samples if volume.available_to(claim)]
        if self.store.gaps.hides(StorageClass, claim.class_name) and any(map(_pinned, suitable)):
            return []  # Which one it gets depends on the binding mode, which is unknown.
        return suitable

    def _bind(self, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
        reference = volume.spec.claim_ref
        if volume.status.phase != "Bound" or reference is None or not reference.uid:
            spec = replace(volume.spec, claim_ref=reference_to(claim))
            self.api.update(replace(volume, spec=spec, status=replace(volume.status, phase="Bound")))
        if not claim.bound or claim.status.phase != "Bound":
            meta = replace(claim.metadata, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
            status = replace(claim.status, phase="Bound", capacity=volume.spec.capacity)
            spec_of_claim = replace(claim.spec, volume_name=volume.key)
            self.api.update(replace(claim, metadata=meta, spec=spec_of_claim, status=status))

    def _lose(self, claim: PersistentVolumeClaim, reason: str, message: str) -> None:
        if claim.status.phase != "Lost":
            self.api.record(self.name, reason, claim, message)
            self.api.update(replace(claim, status=replace(claim.status, phase="Lost")))

    def _sync_volume(self, volume: PersistentVolume) -> None:
        reference, key = volume.spec.claim_ref, claim_key(volume)
        if reference is None or key is None or not reference.uid:
            self._set_phase(volume, "Available")
            return
        claim = self.store.get(PersistentVolumeClaim, key)
        if claim is not None and claim.metadata.uid == reference.uid:
            return
        unknown = claim is None and self.store.gaps.hides(PersistentVolumeClaim, key)
        # A volume that a dump shows as Released or Failed has been left so by the real cluster.
        if unknown or volume.status.phase in ("Released", "Failed"):
            return
        self._reclaim(volume, key)

    def _reclaim(self, volume: PersistentVolume, key: str) -> None:
        policy = volume.spec.persistent_volume_reclaim_policy
        if policy == "Recycle":
            self.api.record(self.name, "VolumeRecycled", volume, f"Its data goes with the claim {key}")
            self.api.update(replace(volume, spec=replace(volume.spec, claim_ref=None)))
        elif policy == "Delete":
            self.api.record(self.name, "Deleted", volume, f"Its data goes with the claim {key}")
            kept = tuple(
                name for name in volume.metadata.finalizers if not name.startswith(_RECLAIM_FINALIZERS)
            )
            self._set_phase(replace(volume, metadata=replace(volume.metadata, finalizers=kept)), "Released")
            self.api.delete(volume)
        else:
            self._set_phase(volume, "Released")

    def _set_phase(self, volume: PersistentVolume, phase: str) -> None:
        if volume.status.phase != phase:
            self.api.update(replace(volume, status=replace(volume.status, phase=phase)))


def _pinned(volume: PersistentVolume) -> bool:
    return volume.spec.node_affinity.required is not None


def _offer(volume: PersistentVolume) -> Hashable:
    spec = volume.spec
    kind = volume.class_name, spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name
    return kind, volume.size, volume.metadata.labels, volume.status.phase, volume.terminating, _pinned(volume)


def _serves(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return volume.can_hold(claim) and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
