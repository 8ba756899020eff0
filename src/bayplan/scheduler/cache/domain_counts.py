"""Counts of placed pods by node and by domain, built when first asked for and then kept current."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from bayplan import fast_paths
from bayplan.objects.maps import Labels
from bayplan.objects.meta import MAX_TEMPLATES
from bayplan.objects.pods import FINISHED, TOPOLOGY_LABELS, Pod
from bayplan.objects.policy import Namespace, namespace_labels
from bayplan.objects.selectors import LabelSelector
from bayplan.scheduler.cache.nodes import Column, Domains, NodeTable
from bayplan.scheduler.cache.reservations import Reservation
from bayplan.store import Store
from bayplan.store.labels import SelectorIndex

_MAX_COLUMNS = 1024
_FEW_PODS = 64


class Scope(Struct, frozen=True, gc=False):
    """The namespaces that are named, and those that the selector matches."""

    names: tuple[str, ...]
    selector: LabelSelector | None = None

    def covers(self, namespace: str, store: Store) -> bool:
        if namespace in self.names or self.selector is None:
            return namespace in self.names
        return self.selector.matches(namespace_labels(namespace, store.get(Namespace, namespace)))


class Query(Struct, frozen=True, gc=False, cache_hash=True):
    """The pods that the selector matches, and that are in every one of the scopes."""

    selector: LabelSelector
    scopes: tuple[Scope, ...]
    with_terminating: bool

    def covers(self, namespace: str, store: Store) -> bool:
        if len(self.scopes) == 1:
            return self.scopes[0].covers(namespace, store)
        return all(scope.covers(namespace, store) for scope in self.scopes)

    def matches(self, pod: Pod, store: Store) -> bool:
        """Whether a pod has the labels and the namespace, be it terminating or not."""
        return self.selector.matches(pod.metadata.labels) and self.covers(pod.metadata.namespace, store)

    def placed(self, store: Store) -> list[Pod]:
        scope, *others = self.scopes
        if others or scope.selector is not None:
            pods = store.select_pods_in(lambda namespace: self.covers(namespace, store), self.selector)
        else:
            pods = store.select_pods_in(scope.names.__contains__, self.selector)
        if not self.with_terminating:
            pods = [pod for pod in pods if pod.metadata.deletion_timestamp is None]
        return [pod for pod in pods if pod.spec.node_name and pod.status.phase not in FINISHED]


class _Columns:
    """How many a cache holds. Its counts do not refer to the cache itself, so they are freed with it."""

    number = 0


class DomainCounts:
    """How many of some pods are on each node, and in each domain of a topology key.

    Its columns are changed in place, so whoever holds one sees every later placement.
    """

    def __init__(self, by_code: Column, total: int, columns: _Columns) -> None:
        """`by_code` has a zero and then the rows, so it serves a key that has a domain for each node."""
        self._by_code, self.by_node, self.total = by_code, by_code[1:], total
        self._columns = columns
        self._sums: dict[Domains, Column] = {}
        # Changing one number through NumPy takes four times as long.
        self._cells = self.by_node.data
        self._sum_cells: list[tuple[memoryview, memoryview, memoryview]] = []
        # The row of each pod, while they are few and have not changed.
        self._few: list[int] | None = None

    def start_with(self, rows: list[int]) -> None:
        """Count its first few pods, for which plain Python beats a pass over every node."""
        cells = self._cells
        for row in rows:
            cells[row] += 1
        self.total, self._few = len(rows), rows

    def by_domain(self, domains: Domains) -> Column:
        """The count in each domain, indexed by the domains' codes."""
        if domains.one_each and domains.counted is domains.labelled:
            return self._by_code
        sums = self._sums.get(domains)
        if sums is None:
            counted, codes = domains.cells
            if self._few is None:
                weighted = np.bincount(domains.codes, self.by_node * domains.counted, domains.size)
                sums = weighted.astype(np.int64)
            else:
                sums = np.zeros(domains.size, np.int64)
            cells = sums.data
            for row in self._few or ():
                if counted[row]:
                    cells[codes[row]] += 1
            self._sums[domains] = sums
            self._sum_cells.append((counted, codes, cells))
            self._columns.number += 1
        return sums

    def change(self, row: int, sign: int) -> None:
        self._cells[row] += sign
        self.total += sign
        self._few = None
        for counted, codes, sums in self._sum_cells:
            if counted[row]:
                sums[codes[row]] += sign


@lru_cache(maxsize=MAX_TEMPLATES)
def _reads_topology(selector: LabelSelector) -> bool:
    return any(each.key in TOPOLOGY_LABELS for each in selector.requirements)


class _Counting(Struct, frozen=True):
    """The counts of the queries that match some pods."""

    living: list[DomainCounts]
    terminating: list[DomainCounts]


class DomainCountsCache:
    """The counts that plugins have asked for, by the query or the reservation that they count."""

    def __init__(self, store: Store, table: NodeTable) -> None:
        self._store, self._table = store, table
        self._columns = _Columns()
        # Whether a query reads a label that a pod may get only when it is bound.
        self.reads_topology = False
        self._of_reservations: dict[Reservation, DomainCounts] = {}
        self._of_queries: dict[Query, DomainCounts] = {}
        self._queries: SelectorIndex[Query] = SelectorIndex()
        # By namespace and by labels. Each namespace that a query names is there.
        self._counting: dict[str, dict[Labels, _Counting]] = {}
        # Whether a query finds its namespaces by their labels.
        self._spans_namespaces = False

    @property
    def full(self) -> bool:
        return self._columns.number > _MAX_COLUMNS

    def of_query(self, query: Query) -> DomainCounts:
        counts = self._of_queries.get(query)
        if counts is None:
            counts = self._of_queries[query] = self._count(
                [p.spec.node_name for p in query.placed(self._store)]
            )
            self._queries.put(query.selector, query)
            scope = query.scopes[0]
            if scope.selector is not None:
                self._spans_namespaces = True
            for namespace in scope.names if scope.selector is None else list(self._counting):
                self._counting[namespace] = {}
            self.reads_topology |= _reads_topology(query.selector)
        return counts

    def of_reservation(self, reservation: Reservation, node_names: Iterable[str]) -> DomainCounts:
        counts = self._of_reservations.get(reservation)
        if counts is None:
            counts = self._of_reservations[reservation] = self._count(node_names)
        return counts

    def _count(self, node_names: Iterable[str]) -> DomainCounts:
        self._columns.number += 1
        table = self._table
        rows = table.rows_with(node_names)
        if len(rows) > _FEW_PODS or not fast_paths.enabled:
            by_code = np.bincount(np.array(rows, np.int64) + 1, minlength=table.size + 1)
            return DomainCounts(by_code, len(rows), self._columns)
        counts = DomainCounts(np.zeros(table.size + 1, np.int64), 0, self._columns)
        counts.start_with(rows)
        return counts

    def counting(self, pod: Pod, reservations: list[Reservation]) -> list[DomainCounts]:
        """The counts that include a pod, each as often as it does."""
        found = []
        for reservation in reservations:
            if counts := self._of_reservations.get(reservation):
                found.append(counts)
        return [*found, *self.of_queries_for(pod)] if self._of_queries else found

    def of_queries_for(self, pod: Pod) -> Sequence[DomainCounts]:
        meta = pod.metadata
        if not self._of_queries or not (self._spans_namespaces or meta.namespace in self._counting):
            return ()
        known = self._counting.setdefault(meta.namespace, {})
        found = known.get(meta.labels)
        if found is None:
            matching = self._queries.matching(meta.labels)
            queries = [each for each in matching if each.covers(meta.namespace, self._store)]
            found = known[meta.labels] = _Counting(
                [self._of_queries[each] for each in queries],
                [self._of_queries[each] for each in queries if each.with_terminating],
            )
        return found.living if meta.deletion_timestamp is None else found.terminating
