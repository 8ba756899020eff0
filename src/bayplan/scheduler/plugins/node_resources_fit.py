"""Whether a node has room for a pod's requests, and how full it would then be."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from bayplan.objects.pods import Pod
from bayplan.objects.resources import is_extended
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.demand import MAX_AMOUNT, Demand, demand_of, is_scalar, to_millis
from bayplan.scheduler.cache.nodes import Column, Mask, NodeTable, Rows
from bayplan.scheduler.cache.usage import Demands, Gauge, ResourceUsage
from bayplan.scheduler.framework import (
    MAX_SCORE,
    POD_LEFT,
    Args,
    Failure,
    Filter,
    FilterTrial,
    RoomPlugin,
    Scorer,
    Status,
)
from bayplan.scheduler.rejections import Rejection, Shortage
from bayplan.versions.scheduling import PREEMPTS_ON_TOO_SMALL_NODES, SCORES_EXTENDED_DEVICES

# NumPy converts a Python number anew for each operation, which takes as long as the arithmetic.
_ZERO, _ONE, _HUNDRED = np.array(0), np.array(1), np.array(MAX_SCORE)
# Below this, a percentage of an amount is the same whether it is divided as a float or as an integer.
_EXACT_AS_FLOAT = 2**46

Percentage = Annotated[int, Meta(ge=0, le=100)]


class ResourceSpec(Args, frozen=True):
    name: str
    # Zero stands for one.
    weight: Percentage = 1


class ShapePoint(Args, frozen=True):
    utilization: Percentage = 0
    score: Annotated[int, Meta(ge=0, le=10)] = 0


def check_order(shape: Sequence[ShapePoint]) -> None:
    if any(low.utilization >= high.utilization for low, high in pairwise(shape)):
        raise ValueError("the utilization values must be sorted in increasing order")


class Ratio(Args, frozen=True):
    shape: Annotated[tuple[ShapePoint, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        check_order(self.shape)


DEFAULT_RESOURCES = (ResourceSpec("cpu"), ResourceSpec("memory"))


class ScoringStrategy(Args, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]
    resources: tuple[ResourceSpec, ...] = ()
    requested_to_capacity_ratio: Ratio | None = None

    def __post_init__(self) -> None:
        if self.type == "RequestedToCapacityRatio" and self.requested_to_capacity_ratio is None:
            raise ValueError("RequestedToCapacityRatio needs `requestedToCapacityRatio.shape`")


class FitArgs(Args, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[Annotated[str, Meta(pattern="^[^/]*$")], ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy("LeastAllocated")


def _reason(resource: str) -> str:
    return "Too many pods" if resource == "pods" else f"Insufficient {resource}"


def _is_past_preemption(resource: str, cluster: Cluster) -> bool:
    """Whether preemption passes over a node that has less of this in all than the pod requests."""
    return resource != "pods" and not cluster.release.has(PREEMPTS_ON_TOO_SMALL_NODES)


class Fit(Filter):
    """Passes the nodes with room for some amounts, beside the pods nominated at or above a priority."""

    node_local = checks_only_room = True

    def __init__(self, cluster: Cluster, wanted: dict[str, int], priority: int) -> None:
        self._cluster, self.wanted, self._priority = cluster, wanted, priority

    def _free(self, resource: str, rows: Rows) -> Column:
        cluster = self._cluster
        free = cluster.free.of(resource)[rows]
        for priority, promised in cluster.promised.items():
            if priority >= self._priority:
                free = free - promised.of(resource)[rows]
        return free

    def passes(self, rows: Rows) -> Mask:
        cluster, mask = self._cluster, None
        for resource, amount in self.wanted.items():
            if cluster.promised or cluster.free.gauge(resource).floor < amount:
                enough = self._free(resource, rows) >= amount
                mask = enough if mask is None else mask & enough
        return cluster.nodes.everywhere[rows] if mask is None else mask

    def failures(self, rows: Rows, relief: ResourceUsage | None = None) -> list[Failure]:
        """With `relief`, as if those pods were gone."""
        failures = []
        for resource, amount in self.wanted.items():
            free = self._free(resource, rows) + (relief.of(resource)[rows] if relief else 0)
            too_small = None
            if _is_past_preemption(resource, self._cluster):
                too_small = self._cluster.nodes.allocatable(resource)[rows] < amount
            failures.append(Failure(_reason(resource), free < amount, too_small))
        return failures

    def rejections(self, row: int) -> list[Rejection]:
        found: list[Rejection] = []
        for resource, amount in self.wanted.items():
            free = self._free(resource, slice(row, row + 1))[0]
            if free < amount:
                numbers = amount, free, self._cluster.nodes.allocatable(resource)[row]
                found.append(
                    Shortage(_reason(resource), resource, *(to_millis(resource, n) for n in numbers))
                )
        return found

    def rejections_at(self, rows: Column) -> list[list[Rejection]]:
        found: list[list[Rejection]] = [[] for _ in range(len(rows))]
        for resource, amount in self.wanted.items():
            free, reason, scale = self._free(resource, rows), _reason(resource), to_millis(resource, 1)
            short = (free < amount).nonzero()[0]
            whole = self._cluster.nodes.allocatable(resource)[rows[short]]
            for place, left, total in zip(short.tolist(), free[short].tolist(), whole.tolist(), strict=True):
                found[place].append(Shortage(reason, resource, amount * scale, left * scale, total * scale))
        return found

    def spare(self, rows: Rows) -> dict[str, Column]:
        """What would be left of each resource with the pod there, which is below zero where it lacks."""
        return {resource: self._free(resource, rows) - amount for resource, amount in self.wanted.items()}

    def trial(self, row: int) -> FilterTrial:
        return _FitTrial(self._cluster, self._wanted_at(row), row)

    def _wanted_at(self, row: int) -> dict[str, int]:
        return self.wanted


class _FitBesideDevices(Fit):
    """Leaves some extended resources to DynamicResources, on the nodes that list none of them."""

    def __init__(self, fit: Fit, backed: Sequence[str]) -> None:
        super().__init__(fit._cluster, fit.wanted, fit._priority)
        self._unlisted = {name: fit._cluster.nodes.allocatable(name) == 0 for name in backed}

    def _free(self, resource: str, rows: Rows) -> Column:
        free = super()._free(resource, rows)
        return (
            np.where(self._unlisted[resource][rows], MAX_AMOUNT, free) if resource in self._unlisted else free
        )

    def _wanted_at(self, row: int) -> dict[str, int]:
        left_out = [name for name, nodes in self._unlisted.items() if nodes[row]]
        return {name: amount for name, amount in self.wanted.items() if name not in left_out}


class _FitTrial(FilterTrial):
    def __init__(self, cluster: Cluster, wanted: dict[str, int], row: int) -> None:
        self._cluster, self._wanted, self._row = cluster, wanted, row
        self._spare = {name: cluster.free.of(name).item(row) - amount for name, amount in wanted.items()}

    def change(self, pod: Pod, sign: int) -> None:
        spare = self._spare
        for name, amount in self._cluster.footprint(pod).amounts.items():
            if name in spare:
                spare[name] -= sign * amount

    def fits(self) -> bool:
        return min(self._spare.values()) >= 0

    def status(self) -> Status | None:
        if self.fits():
            return None
        short = [name for name, spare in self._spare.items() if spare < 0]
        hopeless = any(
            _is_past_preemption(name, self._cluster)
            and self._cluster.nodes.allocatable(name).item(self._row) < self._wanted[name]
            for name in short
        )
        return Status(tuple(map(_reason, short)), not hopeless)


class NodeResourcesFit(RoomPlugin):
    name = "NodeResourcesFit"
    Args = FitArgs
    args: FitArgs
    wakes_on = (POD_LEFT, "DeviceClass")

    def __init__(self, args: FitArgs) -> None:
        super().__init__(args)
        strategy = args.scoring_strategy
        self._weights = [(each.name, each.weight or 1) for each in strategy.resources or DEFAULT_RESOURCES]
        self._spreads = strategy.type == "LeastAllocated"
        ratio = strategy.requested_to_capacity_ratio
        self._curve = curve_of(ratio.shape) if ratio and strategy.type == "RequestedToCapacityRatio" else None

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter:
        fit = self.fit(demand_of(pod), cluster, pod.spec.priority or 0)
        if cluster.resource_classes and (backed := cluster.backed_by_devices(pod)):
            return _FitBesideDevices(fit, backed)
        return fit

    def fit(self, demand: Demand, cluster: Cluster, priority: int) -> Fit:
        wanted = demand.amounts
        if self.args.ignored_resources or self.args.ignored_resource_groups:
            wanted = {name: amount for name, amount in wanted.items() if not self._ignores(name)}
        return Fit(cluster, wanted, priority)

    def _ignores(self, resource: str) -> bool:
        args = self.args
        listed = resource in args.ignored_resources or resource.split("/")[0] in args.ignored_resource_groups
        return listed and is_extended(resource)

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | int:
        if pod.spec.resources:
            # In 1.34 this score overlooks the incoming pod's pod-level requests.
            pod = replace(pod, spec=replace(pod.spec, resources=None))
        return self.scorer(demand_of(pod), cluster)

    def scorer(self, demand: Demand, cluster: Cluster, each: Demands | None = None) -> Scorer | int:
        parts: list[Part] = []
        asked = each or demand
        for name, weight in self._weights:
            if name in demand.padded:
                free, most, amount = cluster.free.padded[name], demand.padded[name], asked.padded[name]
                capacity = cluster.nodes.remember(capacity_of, name, lasting=True)
            elif counts_in_scores(name, most := demand.amounts.get(name, 0)):
                free, capacity = room_for_scores(name, cluster)
                amount = asked.amounts.get(name, 0)
            else:
                continue
            parts.append((free, most, amount, weight, capacity))
        return partial(self._score, parts) if parts else 0

    def _score(self, parts: list[Part], rows: Rows) -> Column:
        curve = self._curve
        total: Column | None = None
        weights: Column | int = 0
        for free, most, amount, weight, (whole, real, offered, small) in parts:
            left = free.column[rows] - amount
            if free.floor < most:
                left = np.maximum(left, _ZERO)
            share = left if self._spreads else whole[rows] - left
            share *= _HUNDRED
            # Dividing integers takes a processor ten times as long.
            scores = (share / real[rows]).astype(np.int64) if small else share // whole[rows]
            counted = None if offered is None else offered[rows]
            if curve is not None:
                scores = curve[scores]
                counted = scores > 0 if counted is None else counted & (scores > 0)
            part = weight if counted is None else counted * weight
            scores = scores if weight == 1 and counted is None else scores * part
            total, weights = scores if total is None else np.add(total, scores, total), weights + part
        assert total is not None
        if not isinstance(weights, int):
            weights = np.maximum(weights, 1)
        elif weights == 2 and curve is None:
            total >>= _ONE
            return total
        return total // weights if curve is None else (2 * total + weights) // (2 * weights)


def counts_in_scores(resource: str, amount: int) -> bool:
    """A device that the pod does not ask for must not sway its choice."""
    return resource in ("cpu", "memory", "ephemeral-storage") or (amount > 0 and is_scalar(resource))


class Capacity(NamedTuple):
    """The allocatable amounts of one resource, with ones for zeros so that they can divide."""

    whole: Column
    real: NDArray[np.float64]
    # The nodes that have any, unless all do.
    offered: Mask | None
    small: bool


# One resource in a score: what is free, the most that is asked, what is asked of each row, and its weight.
Part = tuple[Gauge, int, Column | int, int, Capacity]


def room_for_scores(resource: str, cluster: Cluster) -> tuple[Gauge, Capacity]:
    """What is free of a resource, and what there is. Devices count where a node lists none of it."""
    table, free = cluster.nodes, cluster.free.gauge(resource)
    if resource not in cluster.resource_classes or not cluster.release.has(SCORES_EXTENDED_DEVICES):
        return free, table.remember(capacity_of, resource, lasting=True)
    from bayplan.scheduler.devices.extended import device_totals

    listed, (devices, in_use) = table.allocatable(resource), device_totals(resource, cluster)
    left = np.where(listed > 0, free.column, devices - in_use)
    return Gauge(left), _capacity(np.where(listed > 0, listed, devices))


def capacity_of(table: NodeTable, resource: str) -> Capacity:
    return _capacity(table.allocatable(resource))


def _capacity(allocatable: Column) -> Capacity:
    whole = np.maximum(allocatable, 1)
    offered = None if (allocatable > 0).all() else allocatable > 0
    return Capacity(whole, whole.astype(np.float64), offered, bool((whole < _EXACT_AS_FLOAT).all()))


def curve_of(points: Sequence[ShapePoint]) -> Column:
    """The score of each whole percentage of utilization."""
    curve = np.full(101, points[0].score * 10, np.int64)
    for low, high in pairwise(points):
        steps = np.arange(101 - low.utilization).clip(max=high.utilization - low.utilization)
        rise = (high.score - low.score) * 10 * steps / (high.utilization - low.utilization)
        curve[low.utilization :] = low.score * 10 + np.trunc(rise)
    return curve
