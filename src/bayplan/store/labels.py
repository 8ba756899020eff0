"""Inverted label indexes: from a selector to what it matches, and from labels to the selectors that match."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Generic, TypeVar

from bayplan.objects.maps import Labels
from bayplan.objects.meta import MAX_TEMPLATES
from bayplan.objects.selectors import LabelSelector
from bayplan.store.forkable import Index

M = TypeVar("M", bound=Hashable)
V = TypeVar("V")
Group = tuple[str, Labels]
Pair = tuple[str, str]


@lru_cache(maxsize=MAX_TEMPLATES)
def _anchors(selector: LabelSelector) -> tuple[tuple[Pair, ...], ...]:
    """Sets of labels. Whatever the selector matches has one label from each set."""
    anchors: list[tuple[Pair, ...]] = [(pair,) for pair in selector.match_labels.items()]
    for rule in selector.match_expressions:
        if rule.operator == "In":
            anchors.append(tuple([(rule.key, value) for value in dict.fromkeys(rule.values)]))
    return tuple(dict.fromkeys(anchors))


def _emptiest(selector: LabelSelector, index: Index[Any, Any, Any]) -> tuple[Pair, ...] | None:
    """The first of its anchors under which an index has the fewest members. None if it has no anchor."""
    anchors = _anchors(selector)
    if len(anchors) < 2:
        return anchors[0] if anchors else None
    best, least = anchors[0], None
    for anchor in anchors:
        size = len(index[anchor[0]]) if len(anchor) == 1 else sum(map(len, index.buckets(anchor)))
        if not size:
            return anchor
        if least is None or size < least:
            best, least = anchor, size
    return best


class LabelIndex(Generic[M, V]):
    """Members grouped by namespace and labels, so that a selector is tried once for all replicas."""

    def __init__(self) -> None:
        self._members: Index[Group, M, V] = Index()
        self._groups: Index[Pair, Group, None] = Index()

    def put(self, namespace: str, labels: Labels, member: M, value: V) -> None:
        group = namespace, labels
        if self._members.put(group, member, value):
            for pair in labels.items():
                self._groups.put(pair, group, None)

    def put_all(self, namespace: str, labels: Labels, members: Sequence[M], value: V) -> None:
        self.put(namespace, labels, members[0], value)
        self._members.put_all((namespace, labels), dict.fromkeys(members, value))

    def discard(self, namespace: str, labels: Labels, member: M) -> None:
        group = namespace, labels
        if self._members.discard(group, member):
            for pair in labels.items():
                self._groups.discard(pair, group)

    def select(self, selector: LabelSelector) -> Iterator[tuple[Group, Mapping[M, V]]]:
        """The groups that match, in every namespace."""
        anchor = _emptiest(selector, self._groups)
        groups = self._members.keys() if anchor is None else chain.from_iterable(self._groups.buckets(anchor))
        for group in groups:
            if selector.matches(group[1]):
                yield group, self._members[group]

    def fork(self) -> LabelIndex[M, V]:
        twin: LabelIndex[M, V] = object.__new__(LabelIndex)
        twin._members, twin._groups = self._members.fork(), self._groups.fork()
        return twin


class SelectorIndex(Generic[M]):
    """Members that each hold a selector, found by the labels that the selector matches."""

    def __init__(self) -> None:
        self._anchored: Index[Pair | None, M, LabelSelector] = Index()

    def __bool__(self) -> bool:
        return not self._anchored.is_empty()

    def put(self, selector: LabelSelector, member: M) -> None:
        # The emptiest anchor, so that a label which every selector shares does not gather them all.
        anchor = _emptiest(selector, self._anchored)
        if anchor is None:
            self._anchored.put(None, member, selector)
        else:
            for pair in anchor:
                self._anchored.put(pair, member, selector)

    def discard(self, selector: LabelSelector, member: M) -> None:
        for pair in (None, *chain.from_iterable(_anchors(selector))):
            self._anchored.discard(pair, member)

    def matching(self, labels: Labels) -> list[M]:
        found = []
        for bucket in self._anchored.buckets((None, *labels.items())):
            for member, selector in bucket.items():
                if selector.matches(labels):
                    found.append(member)
        return found

    def fork(self) -> SelectorIndex[M]:
        twin: SelectorIndex[M] = object.__new__(SelectorIndex)
        twin._anchored = self._anchored.fork()
        return twin
