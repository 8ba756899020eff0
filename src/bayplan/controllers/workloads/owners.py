"""Who owns what, and what the pods of any workload have in common."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from bayplan.errors import Source
from bayplan.objects.codec import document_of, to_builtins
from bayplan.objects.maps import Labels
from bayplan.objects.meta import SIMULATED_UID, Document, Object, Origin, OwnerReference, Path, find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import PodTemplate
from bayplan.store import Store

T = TypeVar("T", bound=Object)

LONG_AGO = datetime(1, 1, 1, tzinfo=UTC)


def controlled_by(obj: Object, owner: Object) -> bool:
    reference = obj.metadata.controller
    return reference is not None and reference.uid == owner.metadata.uid


def controlled_pods(store: Store, owner: Object) -> list[Pod]:
    pods = store.pods_of(owner.metadata.uid)
    return [
        pod
        for pod in pods
        if ((owners := pod.metadata.owner_references)[0].controller and len(owners) == 1)
        or controlled_by(pod, owner)
    ]


_with_orphans: WeakKeyDictionary[Store, tuple[int, frozenset[str]]] = WeakKeyDictionary()


def namespaces_with_orphans(store: Store) -> frozenset[str]:
    """Where a pod has no controller. Every controller asks as it starts, so one pass serves them all."""
    known = _with_orphans.get(store)
    if known is None or known[0] != store.version:
        found = frozenset(
            meta.namespace
            for pod in store.all(Pod)
            if not (owners := (meta := pod.metadata).owner_references)
            or (not owners[0].controller and meta.controller is None)
        )
        known = _with_orphans[store] = store.version, found
    return known[1]


def children(store: Store, owner: Object, kind: type[T]) -> list[T]:
    """What an owner controls, oldest first."""
    found = [
        obj
        for obj in store.dependents(owner.metadata.uid)
        if isinstance(obj, kind)
        and (
            ((owners := obj.metadata.owner_references)[0].controller and len(owners) == 1)
            or controlled_by(obj, owner)
        )
    ]
    return sorted(found, key=by_age) if len(found) > 1 else found


def by_age(obj: Object) -> tuple[datetime, str]:
    meta = obj.metadata
    # Simulated uids count up, which orders the objects of one virtual instant.
    is_dumped = meta.uid and not meta.uid.startswith(SIMULATED_UID)
    return meta.creation_timestamp or LONG_AGO, meta.name if is_dumped else meta.uid


def with_controller(obj: T, controller: OwnerReference | None) -> T:
    others = [owner for owner in obj.metadata.owner_references if not owner.controller]
    owners = (*others, controller) if controller else tuple(others)
    return replace(obj, metadata=replace(obj.metadata, owner_references=owners))


def with_labels(template: PodTemplate, labels: dict[str, str]) -> PodTemplate:
    meta = template.metadata
    return replace(template, metadata=replace(meta, labels=Labels(meta.labels | labels)))


def ready_since(pod: Pod) -> datetime:
    condition = find_condition(pod.status.conditions, "Ready")
    return (condition and condition.last_transition_time) or LONG_AGO


def available_at(pod: Pod, min_ready_seconds: int) -> datetime:
    """When a ready pod counts as available."""
    if min_ready_seconds <= 0:
        return LONG_AGO
    return later(ready_since(pod), min_ready_seconds)


def later(moment: datetime, seconds: float) -> datetime:
    try:
        return moment + timedelta(seconds=max(seconds, 0))
    except OverflowError:
        return datetime.max.replace(tzinfo=UTC)


class CopiedTemplate(Origin):
    """The document of an object that a controller made: its view, with its parent's whole pod template."""

    __slots__ = ("_made", "parent")

    def __init__(self, made: Object, parent: Object) -> None:
        self._made, self.parent = made, parent

    def document(self) -> Document:
        spec: Any = document_of(self.parent).get("spec") or {}
        if self.parent.kind == "CronJob":
            spec = (spec.get("jobTemplate") or {}).get("spec") or {}
        template = spec.get("template") or {}
        document: Document = to_builtins(self._made)
        if self._made.kind == "ControllerRevision":
            return document | {"data": {"spec": {"template": template}}}
        own = document.setdefault("spec", {})
        labels = own.get("template", {}).get("metadata", {}).get("labels")
        own["template"] = template | {"metadata": (template.get("metadata") or {}) | {"labels": labels}}
        return document

    def source(self, path: Path = ()) -> Source | None:
        if self.parent.kind == "CronJob" and path:
            path = ("spec", "jobTemplate", *path)
        return self.parent.source(*path)


def copied_from(made: T, parent: Object) -> T:
    return replace(made, origin=CopiedTemplate(made, parent))
