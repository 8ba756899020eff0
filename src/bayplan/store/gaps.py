"""What a partial dump leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar

from bayplan.manifests.snapshot_header import Snapshot
from bayplan.objects import devices, reads
from bayplan.objects.meta import Object, Unstructured
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.policy import SYSTEM_CLASSES, Namespace
from bayplan.objects.storage import PersistentVolume, PersistentVolumeClaim
from bayplan.objects.workloads import StatefulSet, Workload

T = TypeVar("T", bound=Object)


class Gaps:
    """The claims, volumes and classes that objects from a real cluster name and the input lacks.

    They are unknown, not absent. A missing owner is unknown in the same way, unless the run deleted it.
    """

    def __init__(self, objects: Sequence[Object] = (), snapshot: Snapshot | None = None) -> None:
        self._objects, self.snapshot = objects, snapshot
        # By kind: the namespaces in which the input has one.
        self._places: dict[str, set[str]] = {}

    @property
    def loaded(self) -> Sequence[Object]:
        return self._objects

    def loaded_of(self, view: type[T]) -> Sequence[T]:
        """Those that are of exactly this type, in order."""
        return self._by_type.get(view, ())

    @cached_property
    def _by_type(self) -> dict[type[Object], list[Any]]:
        found: dict[type[Object], list[Any]] = {}
        for view, run in groupby(self._objects, type):
            found.setdefault(view, []).extend(run)
        return found

    def hides(self, kind: type[Object], key: str) -> bool:
        """Whether the real cluster may have this object although the input lacks it."""
        namespace = key if kind is Namespace else key.rpartition("/")[0]
        return key in self.of(kind) or (bool(key) and self.is_unread(kind.__name__, namespace))

    def is_unread(self, group_kind: str, namespace: str = "") -> bool:
        """Whether reading this kind is known to have failed there or, with no namespace, anywhere.

        A Namespace counts as being in itself.
        """
        snapshot = self.snapshot
        if snapshot is None or group_kind not in snapshot.unread:
            return False
        return namespace not in snapshot.read_only_in.get(group_kind, ())

    def was_listed(self, group_kind: str, namespace: str = "") -> bool:
        """Whether an API server listed this kind there. A snapshot of a dump only says what that covered."""
        if (snapshot := self.snapshot) is None:
            return False
        is_live = bool(snapshot.server_version)
        return group_kind in snapshot.read or (
            is_live and namespace in snapshot.read_only_in.get(group_kind, ())
        )

    def has_every_class(self, kind: str) -> bool:
        """A pod outlives its PriorityClass or RuntimeClass, but only a whole listing shows that.

        One of the priority classes has the system's own.
        """
        dumped = {obj.key for obj in self._of_kind(kind) if obj.from_cluster}
        return self.was_listed(kind) or (kind == "PriorityClass" and SYSTEM_CLASSES.keys() <= dumped)

    def was_read(self, group_kind: str, namespace: str = "") -> bool:
        """Whether the input covers this kind there, so that an object which it lacks does not exist.

        A live read or a snapshot says so. Otherwise another object of the kind in that namespace does.
        """
        if snapshot := self.snapshot:
            if group_kind in snapshot.read or namespace in snapshot.read_only_in.get(group_kind, ()):
                return True
            if group_kind in snapshot.unread:
                return False
        if group_kind not in self._places:
            # A few ConfigMaps are asked for by name, which says nothing of the others.
            self._places[group_kind] = {
                obj.metadata.namespace
                for obj in self._of_kind(group_kind)
                if group_kind != reads.CONFIG_MAP or not (self.snapshot or reads.is_always_read(obj))
            }
        return namespace in self._places[group_kind]

    def _of_kind(self, group_kind: str) -> list[Object]:
        runs = (
            run for view, run in self._by_type.items() if view is Unstructured or view.__name__ == group_kind
        )
        return [obj for run in runs for obj in run if obj.group_kind == group_kind]

    def of(self, kind: type[Object]) -> frozenset[str]:
        """The keys of the objects of a kind that dumped objects name and the input lacks."""
        return self._missing.get(kind.__name__, frozenset())

    @cached_property
    def _missing(self) -> dict[str, frozenset[str]]:
        named: dict[str, set[str]] = {}
        for obj in self._objects:
            if obj.metadata.uid:
                for kind, key in _references(obj):
                    named.setdefault(kind, set()).add(key)
        for obj in self._objects:
            if obj.kind in named:
                named[obj.kind].discard(obj.key)
        for kind in "PriorityClass", "RuntimeClass":
            if named.get(kind) and self.has_every_class(kind):
                del named[kind]
        return {kind: frozenset(keys - {""}) for kind, keys in named.items()}


def _references(obj: Object) -> Iterator[tuple[str, str]]:
    if isinstance(obj, Pod):
        yield from _class_references(obj.spec)
        if obj.spec.resource_claims:
            yield from devices.references(obj, obj.spec)
        yield from (("PersistentVolumeClaim", key) for key in obj.claim_keys)
    elif isinstance(obj, PersistentVolumeClaim):
        yield "PersistentVolume", obj.spec.volume_name
        yield "StorageClass", obj.class_name
    elif isinstance(obj, PersistentVolume):
        # A released volume shows that its claim is gone.
        if (claim := obj.spec.claim_ref) and obj.status.phase not in ("Released", "Failed"):
            yield "PersistentVolumeClaim", f"{claim.namespace}/{claim.name}"
    elif isinstance(obj, devices.ResourceClaim | devices.ResourceClaimTemplate):
        yield from devices.references(obj, None)
    elif isinstance(obj, Workload):
        spec = obj.spec.template.spec
        yield from _class_references(spec)
        yield from devices.references(obj, spec)
        for volume in spec.volumes:
            if source := volume.persistent_volume_claim:
                yield "PersistentVolumeClaim", f"{obj.metadata.namespace}/{source.claim_name}"
        if isinstance(obj, StatefulSet):
            for template in obj.spec.volume_claim_templates:
                yield "StorageClass", template.spec.storage_class_name or ""


def _class_references(spec: PodSpec) -> Iterator[tuple[str, str]]:
    if spec.priority_class_name:
        yield "PriorityClass", spec.priority_class_name
    if spec.runtime_class_name:
        yield "RuntimeClass", spec.runtime_class_name
