"""What a profile's plugins prepared for one pod, which serves every pod that looks the same to them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.objects.maps import Labels
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.demand import demand_of
from bayplan.scheduler.cache.nodes import Column, Mask, Rows
from bayplan.scheduler.cache.score_cache import NodeScoreCache
from bayplan.scheduler.framework import (
    Filter,
    FilterTrial,
    FixedFilter,
    Plugin,
    PluginError,
    Scorer,
    Status,
    Unfit,
)
from bayplan.scheduler.profile import FilterStep, Profile

# A plugin, its weight, and its scorer or the score that it gives every node.
Weighted = tuple[Plugin, int, Scorer | int]

# Judging every node costs about as much as this many searches of a sample.
_WORTH_CACHING = 4


def shape_key(pod: Pod, *, parking: bool = False) -> tuple[Hashable, ...]:
    """Equal for the pods that no built-in plugin tells apart. `parking` overlooks device claims."""
    meta, spec = pod.metadata, pod.spec
    own_claims = spec.volumes and spec.has_ephemeral_volumes
    if spec.resource_claims and not parking:
        return meta.uid, spec, meta.labels, pod.status.resource_claim_statuses
    return spec, meta.namespace, meta.labels, meta.owner_references, meta.uid if own_claims else ""


def key_without_resources(pod: Pod) -> Hashable:
    """Equal for the shapes that differ only in their containers' resources."""
    _, *rest = shape_key(pod)
    containers = [(each.image, each.ports, each.restart_policy_rules) for each in pod.spec.containers]
    return replace(pod.spec, containers=()), *rest, *containers


class NodeTrial:
    """All the filters' verdict on one node, while pods are taken off it and put on tentatively."""

    def __init__(self, shape: Shape, row: int) -> None:
        self._trials: list[FilterTrial] = [each.trial(row) for _, each in shape.filters]
        cluster = shape.cluster
        self._nominated = cluster.nominated_at(row, shape.pod.priority) if cluster.promised else []
        # The index of the filter that gave the latest status.
        self.refuser = 0

    def change(self, pod: Pod, sign: int) -> None:
        for trial in self._trials:
            trial.change(pod, sign)

    def status(self) -> Status | None:
        """A node has to pass both with its nominated pods and without: they may never come."""
        if self._nominated:
            for pod in self._nominated:
                self.change(pod, 1)
            status = self._first()
            for pod in self._nominated:
                self.change(pod, -1)
            if status:
                return status
        return self._first()

    def fits(self) -> bool:
        return self.status() is None if self._nominated else all(trial.fits() for trial in self._trials)

    def _first(self) -> Status | None:
        for trial in self._trials:
            if status := trial.status():
                self.refuser = self._trials.index(trial)
                return status
        return None


class Shape:
    """The filters and scorers that a profile's plugins prepared for one pod.

    It serves every pod with the same `shape_key`. What was prepared reads the cluster's columns afresh, so a
    shape follows pods as they come and go, but must be dropped when `cluster.epoch` changes. Filters are
    prepared at once and scorers on first use, and either may raise PluginError.

    `base` is a shape with the same `key_without_resources`. Only the plugins that read resources then
    prepare again.
    """

    def __init__(self, pod: Pod, profile: Profile, cluster: Cluster, base: Shape | None = None) -> None:
        self.pod, self.profile, self.cluster = pod, profile, cluster
        # In the order in which they were found. The scheduler itself stops at the first.
        self.unfit: list[tuple[Plugin, Unfit]] = []
        self.filters: list[tuple[Plugin, Filter]] = []
        self.candidates: Column | None = None
        self.narrowed_by: list[Plugin] = []
        # How many rows it last took to find enough feasible ones.
        self.span: int = base.span if base else 0
        # For the plugins' own use.
        self.notes: dict[Hashable, Any] = {}
        self._scorers: list[Weighted] | None = None
        # The filters again, by what can sway them: nothing, a node's own pods, or the pods of other nodes.
        self.fixed: Mask | None = None
        self._local: list[Filter] = []
        self._topological: list[Filter] = []
        self.score_cache: NodeScoreCache | None = None
        # The scorers that the cache cannot stand in for.
        self._uncached: list[Weighted] = []
        self._repeats = 0
        self._base = base
        # For the shapes that are based on this one: each plugin that had something to say, or that may have
        # for other resources.
        self._prepared_filters = self._prepare_filters()
        self._prepared_scorers: list[tuple[Plugin, int, Scorer | int | None]] = []
        for step, prepared in self._prepared_filters:
            if isinstance(prepared, Unfit):
                self._add_unfit(step, prepared)
            elif prepared is not None:
                self._add_filter(step, prepared)
        if len(self.unfit) > 1:
            order = [*profile.pre_filters, *(step.plugin for step in profile.filters)]
            self.unfit.sort(key=lambda found: order.index(found[0]))

    def _prepare_filters(self) -> list[tuple[FilterStep, Filter | Unfit | None]]:
        pod, cluster = self.pod, self.cluster
        if self._base is not None:
            return [
                (step, step.plugin.pre_filter(pod, cluster) if step.plugin.reads_resources else prepared)
                for step, prepared in self._base._prepared_filters
            ]
        found = []
        for step in self.profile.filters:
            prepared = step.plugin.pre_filter(pod, cluster)
            if prepared is not None or step.plugin.reads_resources:
                found.append((step, prepared))
        return found

    def _add_unfit(self, step: FilterStep, unfit: Unfit) -> None:
        if step.prepares or not unfit.found_by_filter_too or unfit.unknown:
            self.unfit.append((step.plugin, unfit))
        else:
            refused = {unfit.rejection.reason: self.cluster.nodes.everywhere}
            self._add_filter(step, FixedFilter(refused, lambda _: [unfit.rejection]))

    def _add_filter(self, step: FilterStep, prepared: Filter) -> None:
        if prepared.candidates is not None and step.prepares:
            if self.candidates is None:
                self.candidates = prepared.candidates
            else:
                self.candidates = self.candidates[np.isin(self.candidates, prepared.candidates)]
            self.narrowed_by.append(step.plugin)
        if prepared.earlier is not None:
            prepared.earlier = [each for _, each in self.filters]
        if not step.filters:
            return
        self.filters.append((step.plugin, prepared))
        if isinstance(prepared, FixedFilter):
            self.fixed = prepared.allowed if self.fixed is None else self.fixed & prepared.allowed
        elif prepared.node_local:
            self._local.append(prepared)
        else:
            self._topological.append(prepared)

    @property
    def node_local(self) -> bool:
        return not self._topological

    def interruption(self) -> str | None:
        """What stands in place of the usual message: a filter's error, or "" if the pod is never tried."""
        if self.unfit:
            return "" if any(unfit.unqueued for _, unfit in self.unfit) else None
        return next(filter(None, (each.error() for _, each in self.filters)), None)

    def repeat(self) -> None:
        """Count one more pod of this shape, and start to cache its node scores once that pays."""
        if not fast_paths.enabled:
            return
        self._repeats += 1
        # Scores come first: a plugin whose preparing fails must do so only once there are nodes to score.
        if self._repeats >= _WORTH_CACHING and self.score_cache is None and self._scorers is not None:
            demand = demand_of(self.pod) if self._locally_by_room() else None
            self.score_cache = NodeScoreCache(self.cluster, self.judge_locally, demand)
            self._uncached = [
                (plugin, weight, scorer)
                for plugin, weight, scorer in self.scorers
                if not (plugin.scores_locally or isinstance(scorer, int))
            ]

    def _locally_by_room(self) -> bool:
        return all(each.checks_only_room for each in self._local) and all(
            plugin._scores_by_room for plugin, _, _ in self.scorers if plugin.scores_locally
        )

    @property
    def scored(self) -> bool:
        """Whether its scorers have been prepared."""
        return self._scorers is not None

    @property
    def by_room(self) -> bool:
        """Whether other pods bear on a node only by the room that they take on it."""
        local = all(plugin.scores_locally or isinstance(scorer, int) for plugin, _, scorer in self.scorers)
        return local and self.node_local and self.candidates is None and self._locally_by_room()

    def judge_locally(self, rows: Rows) -> tuple[Mask, Column | int]:
        """The verdicts and total scores of the filters and scorers that look at one node alone."""
        scores = weighted_sum((each for each in self.scorers if each[0].scores_locally), rows)
        return self._passes_locally(rows), 0 if scores is None else scores

    def _passes_locally(self, rows: Rows) -> Mask:
        mask = None if self.fixed is None else self.fixed[rows]
        for each in self._local:
            mask = each.passes(rows) if mask is None else mask & each.passes(rows)
        return self.cluster.nodes.everywhere[rows] if mask is None else mask

    def passes(self, rows: Rows) -> Mask:
        """Which of these rows every filter lets through. The result must not be changed."""
        if self.score_cache is None:
            mask = self._passes_locally(rows)
        else:
            if type(rows) is slice and rows.stop is not None:
                self.score_cache.update(self.judge_locally, rows.start or 0, rows.stop)
            else:
                self.score_cache.update(self.judge_locally, 0, self.cluster.nodes.size)
            mask = self.score_cache.passes[rows]
        for each in self._topological:
            mask = mask & each.passes(rows)
        if self.cluster.promised and (contested := self.contested()) is not None:
            every_row, mask = np.arange(self.cluster.nodes.size)[rows], mask.copy()
            for place in np.flatnonzero(mask & contested[rows]):
                mask[place] = NodeTrial(self, int(every_row[place])).status() is None
        return mask

    def contested(self) -> Mask | None:
        """The nodes whose nominated pods need a trial. Their resources alone are already in the columns."""
        filters = [each for each in (*self._local, *self._topological) if not each.checks_only_room]
        if not filters or not self.cluster.promised:
            return None
        table, priority = self.cluster.nodes, self.pod.priority
        pods = [pod for pod in self.cluster.nominees if (pod.spec.priority or 0) >= priority]
        if fast_paths.enabled:
            pods = [pod for each in filters for pod in filter(each.minds, pods)]
        if not pods:
            return None
        contested = table.mask(False)
        contested[table.rows_of(pod.status.nominated_node_name for pod in pods)] = True
        return contested

    @property
    def scorers(self) -> list[Weighted]:
        if self._scorers is None:
            self._prepared_scorers = self._prepare_scorers()
            self._scorers = [
                (plugin, weight, scorer)
                for plugin, weight, scorer in self._prepared_scorers
                if scorer is not None
            ]
        return self._scorers

    def _prepare_scorers(self) -> list[tuple[Plugin, int, Scorer | int | None]]:
        if self._base is not None and self._base.scored:
            return [
                (plugin, weight, self._pre_score(plugin) if plugin.reads_resources else scorer)
                for plugin, weight, scorer in self._base._prepared_scorers
            ]
        found = []
        for plugin, weight in self.profile.scores:
            scorer = self._pre_score(plugin)
            if scorer is not None or plugin.reads_resources:
                found.append((plugin, weight, scorer))
        if scoring := dict(self.profile.scores):
            # One that is enabled at preScore alone can still fail the attempt.
            for plugin in self.profile.pre_scores:
                if plugin not in scoring:
                    plugin.pre_score(self.pod, self.cluster)
        return found

    def _pre_score(self, plugin: Plugin) -> Scorer | int | None:
        try:
            return plugin.pre_score(self.pod, self.cluster)
        except PluginError as error:
            if plugin in self.profile.pre_scores:
                raise
            # Without its preScore, an upstream plugin prepares as it scores.
            late = f'running Score plugins: plugin "{plugin.name}" failed with: '
            raise PluginError(plugin.name, late + error.message.partition(": ")[2]) from error

    def totals(self, rows: Rows) -> Column | None:
        """The total scores of rows that have just passed, less what they all share. None if all tie."""
        if self.score_cache is None:
            return weighted_sum(self.scorers, rows)
        kept = self.score_cache.scores[rows]
        return weighted_sum(self._uncached, rows, kept) if self._uncached else kept


class Families:
    """Makes each shape from the first one that differs from it only in resources, if there is such a one."""

    def __init__(self) -> None:
        # By namespace and labels, which set most shapes apart: the first, or None once it is in `_bases`.
        self._firsts: dict[tuple[str, Labels], Shape | None] = {}
        self._bases: dict[Hashable, Shape] = {}

    def shape(self, pod: Pod, profile: Profile, cluster: Cluster) -> Shape:
        group = pod.metadata.namespace, pod.metadata.labels
        if group not in self._firsts:
            shape = self._firsts[group] = Shape(pod, profile, cluster)
            return shape
        if (first := self._firsts[group]) is not None:
            self._bases[key_without_resources(first.pod)], self._firsts[group] = first, None
        family = key_without_resources(pod)
        base = self._bases.get(family)
        shape = Shape(pod, profile, cluster, base)
        if base is None:
            self._bases[family] = shape
        return shape


def weighted_sum(scorers: Iterable[Weighted], rows: Rows, total: Column | None = None) -> Column | None:
    for _, weight, scorer in scorers:
        if not isinstance(scorer, int) and not isinstance(scores := scorer(rows), int):
            weighted = scores if weight == 1 else scores * weight
            total = weighted if total is None else total + weighted
    return total
