"""The order in which objects that are given together reach the API server."""

from __future__ import annotations

from collections.abc import Iterable

from bayplan.apiserver.discovery import BINDING, DEFINITION, POLICY
from bayplan.objects.kinds import KINDS
from bayplan.objects.meta import Object

# What admission reads comes before what it admits, and owners before what they own.
_FIRST = (
    "Namespace",
    DEFINITION,
    POLICY,
    BINDING,
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "LimitRange",
    "ResourceQuota",
    "Node",
    "PersistentVolume",
    "PersistentVolumeClaim",
)
_LAST = ("ReplicaSet", "Job", "ControllerRevision", "Pod")
_RANK = {kind: rank - len(_FIRST) for rank, kind in enumerate((*_FIRST, "", *_LAST))}


def in_dependency_order(objects: Iterable[Object]) -> list[Object]:
    return sorted(objects, key=rank_of)


def rank_of(obj: Object) -> int:
    kind = KINDS.get(obj.group_kind)
    return -1 if kind and kind.goes_first else _RANK.get(obj.group_kind, 0)
