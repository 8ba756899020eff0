"""Hashable maps, so that a whole spec can be a cache key."""

from __future__ import annotations

from typing import Self, TypeVar

from bayplan.objects.quantity import Quantity

V = TypeVar("V")


class FrozenMap(dict[str, V]):
    """A dict that is never changed once made. It stays a dict because lookups must run at C speed."""

    __slots__ = ("_hash",)
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash or self.hashed()._hash
        except AttributeError:
            return self.hashed()._hash

    def hashed(self) -> Self:
        """Working the hash out ahead of its use spares an exception, which costs more than the hash."""
        self._hash = hash(frozenset(self.items()))
        return self

    def unhashed(self) -> Self:
        """For one that may never be hashed. This spares the exception too."""
        self._hash = 0
        return self

    def __reduce__(self) -> tuple[type, tuple[dict[str, V]]]:
        # String hashes differ between processes, so the cached one must not travel.
        return type(self), (dict(self),)


class Labels(FrozenMap[str]):
    __slots__ = ()


class ResourceList(FrozenMap[Quantity]):
    __slots__ = ()


NO_LABELS = Labels()
NO_RESOURCES = ResourceList()
