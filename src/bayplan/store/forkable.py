"""Maps that fork in time proportional to what changed, not to what they hold."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
M = TypeVar("M", bound=Hashable)
V = TypeVar("V")

_MAX_UNSHARED = 512


def shallow_copy(original: V) -> V:
    """As `copy.copy`, for a plain instance. It is quicker, and so is each later use of an attribute.

    CPython has its fastest look-ups only for an instance whose `__dict__` nobody has asked for.
    """
    twin = object.__new__(type(original))
    for name, value in vars(original).items():
        setattr(twin, name, value)
    return twin


class Overlay(Generic[K, V]):
    """A map whose forks share one base that never changes. None is not a value."""

    __slots__ = ("_base", "_changes", "_is_shared")

    def __init__(self, base: dict[K, V] | None = None) -> None:
        """It takes `base` over, and nobody may change that afterwards."""
        self._base: dict[K, V] = base or {}
        self._changes: dict[K, V | None] = {}
        # Whether a fork has the changes too, so that a write must copy them first.
        self._is_shared = False

    def _own(self) -> dict[K, V | None]:
        if self._is_shared:
            self._changes, self._is_shared = self._changes.copy(), False
        return self._changes

    def get(self, key: K) -> V | None:
        changes = self._changes
        return changes[key] if key in changes else self._base.get(key)

    def get_all(self, keys: Iterable[K]) -> list[V]:
        """The values of keys that are all there."""
        base, changes = self._base, self._changes
        return [changes[key] if key in changes else base[key] for key in keys]  # type: ignore[misc]

    def put(self, key: K, value: V) -> V | None:
        """Set a key, and return the value that it replaced."""
        changes = self._own() if self._is_shared else self._changes
        old = changes[key] if key in changes else self._base.get(key)
        changes[key] = value
        return old

    def put_all(self, keys: Iterable[K], values: Iterable[V]) -> None:
        self._own().update(zip(keys, values, strict=True))

    def pop(self, key: K) -> V | None:
        if key not in self._base:
            return self._own().pop(key, None) if key in self._changes else None
        old = self.get(key)
        self._own()[key] = None
        return old

    def values(self) -> list[V]:
        if not self._changes:
            return list(self._base.values())
        merged = {**self._base, **self._changes} if self._base else self._changes
        return [value for value in merged.values() if value is not None]

    def fork(self) -> Overlay[K, V]:
        if len(self._changes) > _MAX_UNSHARED:
            merged = {**self._base, **self._changes} if self._base else self._own()
            for key in [key for key, value in self._changes.items() if value is None]:
                del merged[key]
            self._base, self._changes = cast("dict[K, V]", merged), {}
        twin: Overlay[K, V] = object.__new__(Overlay)
        twin._base, twin._changes = self._base, self._changes
        twin._is_shared = self._is_shared = True
        return twin


class Index(Generic[K, M, V]):
    """Key → member → value, in insertion order. Forks share a bucket until one of them writes to it.

    As in an Overlay, they share one base of keys that never changes.
    """

    __slots__ = ("_base", "_changes", "_dropped", "_owned")

    def __init__(self) -> None:
        self._base: dict[K, dict[M, V]] = {}
        # An empty bucket hides that of the base.
        self._changes: dict[K, dict[M, V]] = {}
        # The keys of the base that have been emptied. One that comes back has lost its place in the order.
        self._dropped: set[K] = set()
        self._owned: dict[K, dict[M, V]] = {}

    def __getitem__(self, key: K) -> Mapping[M, V]:
        bucket = self._changes.get(key)
        return (self._base.get(key) or {}) if bucket is None else bucket

    def __contains__(self, key: K) -> bool:
        bucket = self._changes.get(key)
        return key in self._base if bucket is None else bool(bucket)

    def buckets(self, keys: Iterable[K]) -> list[dict[M, V]]:
        """Those of these keys that have one. They must not be changed."""
        base, changes = self._base, self._changes
        if not (base and changes):
            return list(filter(None, map((base or changes).get, keys)))
        return [bucket for key in keys if (bucket := changes[key] if key in changes else base.get(key))]

    def is_empty(self) -> bool:
        return len(self._base) == len(self._dropped) and not any(self._changes.values())

    def keys(self) -> Collection[K]:
        return self._merged().keys()

    def _merged(self) -> dict[K, dict[M, V]]:
        if not (self._base and self._changes):
            return self._base or self._changes
        merged = self._base.copy()
        for key in self._dropped:
            del merged[key]
        merged.update({key: bucket for key, bucket in self._changes.items() if bucket})
        return merged

    def put(self, key: K, member: M, value: V) -> bool:
        """Returns whether the key had no member before."""
        bucket = self._owned.get(key)
        if bucket is None:
            bucket = self._own(key)
        is_first = not bucket
        bucket[member] = value
        return is_first

    def put_all(self, key: K, members: Mapping[M, V]) -> None:
        """Add at least one member."""
        (self._owned.get(key) or self._own(key)).update(members)

    def discard_all(self, key: K, members: Iterable[M]) -> None:
        """Remove members that are all there."""
        bucket = self._owned.get(key) or self._own(key)
        for member in members:
            del bucket[member]
        if not bucket:
            self._drop(key)

    def discard(self, key: K, member: M) -> bool:
        """Returns whether it was the key's last member."""
        if member in ((bucket := self._owned.get(key)) or self[key]):
            bucket = bucket or self._own(key)
            del bucket[member]
            if not bucket:
                self._drop(key)
                return True
        return False

    def _drop(self, key: K) -> None:
        del self._owned[key]
        if key in self._base:
            self._dropped.add(key)
        else:
            del self._changes[key]

    def _own(self, key: K) -> dict[M, V]:
        shared = self._changes.get(key)
        if shared is None:
            shared = self._base.get(key)
        elif not shared:
            del self._changes[key]
        bucket = self._changes[key] = self._owned[key] = shared.copy() if shared else {}
        return bucket

    def fork(self) -> Index[K, M, V]:
        # One that is forked again with no write in between is likely to be forked many times.
        if self._changes and (len(self._changes) > _MAX_UNSHARED or not (self._base and self._owned)):
            self._base, self._changes, self._dropped = self._merged(), {}, set()
        twin: Index[K, M, V] = object.__new__(Index)
        twin._base, twin._changes, twin._dropped = self._base, self._changes.copy(), self._dropped.copy()
        self._owned, twin._owned = {}, {}
        return twin
