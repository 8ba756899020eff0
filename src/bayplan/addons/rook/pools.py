"""What a Ceph cluster's pools say of its failure domain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.addons.rook import GROUP, POOL_KINDS
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.store import Store

# From the narrowest to the widest.
LEVELS = ("host", "chassis", "rack", "row", "pdu", "pod", "room", "datacenter", "zone", "region")
_USUAL_COPIES = 3


class Redundancy(NamedTuple):
    # The narrowest failure domain of any pool. None if the input shows no pool.
    level: str | None
    # How many of those the widest pool needs.
    width: int


def redundancy(store: Store, namespace: str) -> Redundancy:
    pools = list(_pools(store, namespace))
    named = [field_at(each, "failureDomain") for each in pools]
    level = next((each for each in LEVELS if each in named), "host")
    return Redundancy(level if pools else None, max(map(_width, pools), default=0) or _USUAL_COPIES)


def _pools(store: Store, namespace: str) -> Iterator[Any]:
    opaque = store.gaps.snapshot.opaque_kinds if store.gaps.snapshot else frozenset()
    for kind in POOL_KINDS:
        for obj in store.of_kind(f"{kind}.{GROUP}"):
            if obj.metadata.namespace == namespace and obj.group_kind not in opaque:
                spec = field_at(document_of(obj), "spec")
                more = field_at(spec, "dataPools")
                yield from [spec] if kind == "CephBlockPool" else more if isinstance(more, list) else ()
                yield from filter(None, (field_at(spec, "metadataPool"), field_at(spec, "dataPool")))


def _width(pool: Any) -> int:
    places = ("replicated", "size"), ("erasureCoded", "dataChunks"), ("erasureCoded", "codingChunks")
    return sum(number for path in places if isinstance(number := field_at(pool, *path), int))
