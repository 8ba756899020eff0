"""What every object has: metadata, and the document that it is a view of."""

from __future__ import annotations

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from bayplan.errors import Source
from bayplan.objects.maps import NO_LABELS, Labels

Document = dict[str, Any]
# What tells objects apart: `Object.group_kind` and `Object.key`.
Identity = tuple[str, str]
Path = tuple[str | int, ...]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

SIMULATED_UID = "simulated-"
# The size of a cache with an entry for each pod template. A drain of 5,000 nodes meets about half as many.
MAX_TEMPLATES = 65_536


class View(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The fields of a document that the model reads. Change one with `msgspec.structs.replace`."""


class Origin:
    """An object's whole document and its place in the input. Readers subclass it to find both lazily."""

    __slots__ = ()

    def document(self) -> Document:
        """The document, which callers must not change."""
        raise NotImplementedError

    def source(self, path: Path = ()) -> Source | None:
        """Where the field at `path` was written, or failing that the nearest thing that holds it."""
        raise NotImplementedError


class Derived(Origin):
    """A document made in memory, which points at the place of the one it came from."""

    __slots__ = ("_document", "_first", "_parent")

    def __init__(self, document: Document, parent: Origin | None = None) -> None:
        self._document = document
        self._parent: Origin | None = parent._parent if isinstance(parent, Derived) else parent
        self._first = parent.first if isinstance(parent, Derived) else parent

    @property
    def first(self) -> Origin:
        """The document that it was made from, through any number of steps."""
        return self._first or self

    def document(self) -> Document:
        return self._document

    def source(self, path: Path = ()) -> Source | None:
        return self._parent.source(path) if self._parent else None


class DocumentPart(Origin):
    """A part of another document, such as a workload's pod template. Those of one place are equal."""

    __slots__ = ("path", "whole")

    def __init__(self, whole: Origin, path: Path = ()) -> None:
        self.whole, self.path = whole, path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DocumentPart) and other.whole is self.whole and other.path == self.path

    def __hash__(self) -> int:
        return hash((id(self.whole), self.path))

    def document(self) -> Document:
        found: Any = _recent_document(self.whole)
        for step in self.path:
            found = found[step] if isinstance(step, int) else found.get(step) or {}
        return found  # type: ignore[no-any-return]

    def source(self, path: Path = ()) -> Source | None:
        return self.whole.source((*self.path, *path))


@lru_cache(maxsize=128)
def _recent_document(origin: Origin) -> Document:
    """Admission and the kubelet each read a template, one soon after the other."""
    return origin.document()


class OwnerReference(View, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(View, frozen=True):
    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    uid: str = ""
    generation: Int64 = 0
    labels: Labels = NO_LABELS
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int64 | None = None

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class Condition(View, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    for condition in conditions:
        if condition.type == type_:
            return condition
    return None


def with_condition(conditions: tuple[Condition, ...], new: Condition) -> tuple[Condition, ...]:
    return (new, *[condition for condition in conditions if condition.type != new.type])


class Object(View, frozen=True):
    """A Kubernetes object. A subclass is named after its kind."""

    api_version: str = ""
    kind: str = ""
    metadata: ObjectMeta = ObjectMeta()
    # The odd name keeps any input from setting it.
    origin: Origin | None = msgspec.field(default=None, name="(origin)")

    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone for a cluster-scoped object."""
        meta = self.metadata
        return f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name

    @property
    def ref(self) -> str:
        """`Kind/namespace/name`, as answers name it. Kinds of two groups may share one."""
        meta = self.metadata
        return f"{self.kind}/{meta.namespace}/{meta.name}" if meta.namespace else f"{self.kind}/{meta.name}"

    @property
    def identity(self) -> Identity:
        return self.group_kind, self.key

    @property
    def group_kind(self) -> str:
        """What the store files it under: the kind alone if it is typed, else `Kind.group`."""
        return self.kind

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def from_cluster(self) -> bool:
        """Whether a real API server admitted it, as opposed to the simulated one."""
        uid = self.metadata.uid
        return bool(uid) and not uid.startswith(SIMULATED_UID)

    def source(self, *path: str | int) -> Source | None:
        return self.origin.source(path) if self.origin else None

    def part(self, *path: str | int) -> DocumentPart | None:
        """A part of its document. None if it has only its view."""
        return DocumentPart(self.origin, path) if self.origin else None

    def as_controller(self) -> OwnerReference:
        return OwnerReference(self.api_version, self.kind, self.metadata.name, self.metadata.uid, True, True)


class Unstructured(Object, frozen=True):
    """An object of a kind that has no typed view."""

    @property
    def group_kind(self) -> str:
        return f"{self.kind}.{api_group(self.api_version)}"


def api_group(api_version: str) -> str:
    return api_version.rpartition("/")[0]
