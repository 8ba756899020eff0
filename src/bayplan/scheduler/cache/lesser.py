"""The pods that preemption may remove: what they take of each node, and the order in which they stay."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

from msgspec import Struct

from bayplan import fast_paths
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.scheduler.cache.cluster import Cluster, Tracker
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.scheduler.cache.usage import ResourceUsage


class Lineup(Struct, frozen=True, gc=False):
    """A node's lesser pods, in the order in which they are given back: the protected first, by importance."""

    pods: list[Pod]
    # For each: its negated priority, and when it started.
    importance: list[tuple[int, float]]
    # For each: what it takes.
    amounts: list[dict[str, int]]
    # How many would break a budget, if all the more important ones were lost too.
    protected: int


class _Ranked(NamedTuple):
    """What of a node's lineup holds whatever the budgets allow."""

    # As if they allowed everything.
    lineup: Lineup
    # The place in it of each pod that has budgets, and their keys.
    guarded: tuple[tuple[int, tuple[str, ...]], ...]


class Lesser(Tracker):
    """The pods below a priority, and what they take."""

    def __init__(self, cluster: Cluster, priority: int) -> None:
        super().__init__(cluster)
        self.priority = priority
        self._table = cluster.nodes
        rows, footprint = cluster.nodes.rows, cluster.footprint
        below = [pod for pod in cluster.store.all(Pod) if (pod.spec.priority or 0) < priority]
        placed = (pod for pod in below if pod.spec.node_name in rows and not pod.finished)
        taken = ((rows[pod.spec.node_name], footprint(pod)) for pod in placed)
        self.usage = ResourceUsage(cluster.nodes, taken)
        self._forget()

    def _forget(self) -> None:
        # By node.
        self._ranked: dict[str, _Ranked] = {}
        self._lineups: dict[str, Lineup] = {}
        # By row: whether its lineup may have changed since `take_changed` last named it.
        self._changed = self._table.mask(True)
        # By budget: the nodes whose lineups have read its status.
        self._readers: dict[str, frozenset[str]] = {}

    def lineup(self, row: int) -> Lineup:
        """The same object, for as long as it holds."""
        if not fast_paths.enabled:
            self._forget()
        node = self._table.names[row]
        lineup = self._lineups.get(node)
        if lineup is None:
            lineup = self._lineups[node] = self._line_up(node)
        return lineup

    def take_changed(self, rows: Column) -> Mask:
        """Which of these rows' lineups may have changed since the last call. It has one caller."""
        changed = self._changed[rows]
        self._changed[rows] = False
        return changed

    def _line_up(self, node: str) -> Lineup:
        ranked = self._ranked.get(node)
        if ranked is None:
            ranked = self._ranked[node] = self._rank(node)
        lineup, guarded = ranked
        allowed: dict[str, int] = {}
        protected = [at for at, keys in guarded if self._breaks_budget(lineup.pods[at], keys, allowed)]
        for key in allowed:
            if node not in (readers := self._readers.get(key, frozenset())):
                self._readers[key] = readers | {node}
        if not protected:
            return lineup
        order = protected + [at for at in range(len(lineup.pods)) if at not in protected]
        return _in_order(lineup, order, len(protected))

    def _rank(self, node: str) -> _Ranked:
        cluster, bar = self.cluster, self.priority
        present = cluster.store.pods_on(node)
        pods = [pod for pod in present if (pod.spec.priority or 0) < bar and not pod.finished]
        importance = list(map(_importance, pods))
        as_found = Lineup(pods, importance, [each.amounts for each in map(cluster.footprint, pods)], 0)
        lineup = _in_order(as_found, sorted(range(len(pods)), key=importance.__getitem__), 0)
        budgets = enumerate(map(self._budgets, lineup.pods))
        return _Ranked(lineup, tuple([(at, keys) for at, keys in budgets if keys]))

    def _budgets(self, pod: Pod) -> tuple[str, ...]:
        budgets = self.cluster.store.selecting(PodDisruptionBudget, pod) if pod.metadata.labels else ()
        # Unlike eviction, preemption takes an empty selector to match nothing.
        return tuple([it.key for it in budgets if it.spec.selector and not it.spec.selector.empty])

    def _breaks_budget(self, pod: Pod, keys: tuple[str, ...], allowed: dict[str, int]) -> bool:
        """Charge the loss of a pod to what its budgets still allow."""
        breaks = False
        for key in keys:
            budget = self.cluster.store.get(PodDisruptionBudget, key)
            assert budget is not None
            left = allowed.setdefault(key, budget.status.disruptions_allowed)
            if pod.metadata.name not in budget.status.disrupted_pods:
                allowed[key] = left - 1
                breaks = breaks or left < 1
        return breaks

    def _drop(self, node: str) -> None:
        self._ranked.pop(node, None)
        self._drop_lineup(node)

    def _drop_lineup(self, node: str) -> None:
        if self._lineups.pop(node, None) is not None:
            self._changed[self._table.rows[node]] = True

    def object_changed(self, old: Object | None, new: Object | None) -> None:
        if not isinstance(old or new, PodDisruptionBudget):
            return
        if not (isinstance(old, PodDisruptionBudget) and isinstance(new, PodDisruptionBudget)) or (
            old.spec.selector != new.spec.selector
        ):
            self._forget()
        elif _allowance(old) != _allowance(new):
            for node in self._readers.pop(new.key, ()):
                self._drop_lineup(node)

    def pod_changed(self, pod: Pod, row: int, sign: int) -> None:
        if (pod.spec.priority or 0) < self.priority:
            self.usage.change(self.cluster.footprint(pod), row, sign)
            self._drop(pod.spec.node_name)

    def pod_started(self, pod: Pod, row: int) -> None:
        if (pod.spec.priority or 0) < self.priority:
            self._drop(pod.spec.node_name)

    def _outlives_rows(self) -> bool:
        cluster, table = self.cluster, self.cluster.nodes
        sources = table.rows_in(self._table)
        arrivals = [(row, pod) for row in (sources < 0).nonzero()[0].tolist() for pod in cluster.pods_at(row)]
        taken = ((row, cluster.footprint(pod)) for row, pod in arrivals if pod.priority < self.priority)
        usage, kept = ResourceUsage(table, taken), (sources >= 0).nonzero()[0]
        usage.take_over(self.usage, kept, sources[kept])
        for row in (self._table.rows_in(table) < 0).nonzero()[0].tolist():
            self._drop(self._table.names[row])
        changed = table.mask(True)
        changed[kept] = self._changed[sources[kept]]
        self._table, self.usage, self._changed = table, usage, changed
        return fast_paths.enabled

    def _prepare_in(self, cluster: Cluster) -> None:
        cluster.tracker(Lesser, self.priority)

    def fork(self, cluster: Cluster) -> Self:
        twin = self.copy_for(cluster)
        twin.usage = self.usage.copy()
        twin._lineups, twin._readers = self._lineups.copy(), self._readers.copy()
        twin._ranked, twin._changed = self._ranked.copy(), self._changed.copy()
        return twin


def lesser_than(priority: int, cluster: Cluster) -> Lesser | None:
    """None if no placed pod is below this priority."""
    lower = [level for level, count in cluster.priorities.items() if count and level < priority]
    return cluster.tracker(Lesser, max(lower) + 1) if lower else None


def _in_order(lineup: Lineup, order: list[int], protected: int) -> Lineup:
    pods, importance, amounts = lineup.pods, lineup.importance, lineup.amounts
    return Lineup(
        [pods[at] for at in order], [importance[at] for at in order], [amounts[at] for at in order], protected
    )


def _importance(pod: Pod) -> tuple[int, float]:
    started = pod.status.start_time
    return -(pod.spec.priority or 0), started.timestamp() if started else math.inf


def _allowance(budget: PodDisruptionBudget) -> tuple[object, ...]:
    return budget.status.disruptions_allowed, budget.status.disrupted_pods
