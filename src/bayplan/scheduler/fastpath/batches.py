"""Pods that wait one behind the other and look alike, placed without a trip to the store for each.

Every choice is the one that a cycle for each pod would make, with the same draws from the generator.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import islice
from typing import cast

from msgspec import Struct

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.demand import demand_of
from bayplan.scheduler.fastpath import rounds
from bayplan.scheduler.framework import FixedFilter, RoomPlugin
from bayplan.scheduler.plugins.image_locality import ImageLocality
from bayplan.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from bayplan.scheduler.plugins.node_affinity import NodeAffinityPlugin
from bayplan.scheduler.plugins.node_ports import NodePorts
from bayplan.scheduler.plugins.pod_topology_spread import PodTopologySpread
from bayplan.scheduler.plugins.taint_toleration import TaintToleration
from bayplan.scheduler.queue import Queue
from bayplan.scheduler.search import SearchCursor, best, sample_feasible
from bayplan.scheduler.shape import Shape

_LEAST_REACH, _MOST_REACH = 16, 1024
# Once prepared, these know of other pods only through room and domain counts, which a batch keeps current.
_READ_COLUMNS = (
    RoomPlugin,
    ImageLocality,
    InterPodAffinity,
    NodeAffinityPlugin,
    NodePorts,
    PodTopologySpread,
    TaintToleration,
)


class BatchPlacement(Struct, frozen=True, gc=False):
    """The nodes for several like pods.

    Their room is taken already, so bind them as one PodBatch before taking another decision.
    """

    keys: list[str]
    pods: list[Pod]
    rows: list[int]
    nodes: list[str]


class BatchPlacer:
    """Places the like pods that wait behind one that a cycle has just placed."""

    def __init__(self) -> None:
        self.latest: BatchPlacement | None = None
        # How many pods to look ahead to. It doubles for as long as they all get placed.
        self._reach = _LEAST_REACH

    def after(
        self, leader: Pod, shape: Shape, queue: Queue, cursor: SearchCursor, rng: random.Random
    ) -> BatchPlacement | None:
        """Place the pods that follow a leader in the queue. None if there is none, or none gets a node.

        The leader must just have been bound without any other write, and its shape must still hold.
        """
        if not can_lead(leader, shape) or next(queue.newcomers(), None) is None:
            return None
        find = shape.cluster.store.getter(Pod)
        waiting = cast("Iterator[Pod]", map(find, queue.newcomers()))
        pods = _followers(leader, shape, cursor.wanted, islice(waiting, self._reach))
        rows = place_batch(pods, shape, cursor, rng) if pods else []
        self._reach = min(2 * self._reach, _MOST_REACH) if len(rows) == len(pods) else _LEAST_REACH
        if not rows:
            return None
        keys, names = list(islice(queue.newcomers(), len(rows))), shape.cluster.nodes.names
        self.latest = BatchPlacement(keys, pods[: len(rows)], rows, [names[row] for row in rows])
        return self.latest


def can_lead(pod: Pod, shape: Shape) -> bool:
    """Whether pods like this one can be placed while the store does not know of the earlier ones."""
    spec = pod.spec
    if shape.profile.each_pod_alone or shape.cluster.promised or not shape.scored:
        return False
    if spec.resource_claims or spec.has_ephemeral_volumes or pod.status.nominated_node_name:
        return False
    if shape.cluster.counts_by_binding(pod):
        return False
    if spec.init_containers and shape.cluster.footprint(pod) is not demand_of(pod):
        return False
    return all(
        isinstance(plugin, _READ_COLUMNS) or isinstance(each, FixedFilter) for plugin, each in shape.filters
    ) and all(isinstance(plugin, _READ_COLUMNS) for plugin, _, _ in shape.scorers)


def _followers(leader: Pod, shape: Shape, wanted: int, waiting: Iterator[Pod]) -> list[Pod]:
    meta, spec, status = leader.metadata, leader.spec, leader.status
    group, resources = (meta.namespace, meta.labels, meta.owner_references), demand_of(leader).amounts.keys()
    found, resizable = [], None
    for pod in waiting:
        meta = pod.metadata
        if (meta.namespace, meta.labels, meta.owner_references) != group or pod.status != status:
            break
        if pod.spec is not spec and pod.spec != spec:
            if resizable is None:
                resizable = rounds.suit_resized(shape, wanted)
            if not (
                resizable
                and pod.spec.equal_but_resources(spec)
                and demand_of(pod).amounts.keys() == resources
            ):
                break
        found.append(pod)
    return found


def place_batch(pods: list[Pod], shape: Shape, cursor: SearchCursor, rng: random.Random) -> list[int]:
    """Choose a row for each pod, in order, and take its room.

    May stop early. The next pod then needs a cycle of its own.
    """
    cluster, spec = shape.cluster, shape.pod.spec
    take = cluster.taker(pods[0])
    if not all(pod.spec is spec or pod.spec == spec for pod in pods):
        return rounds.place_resized(list(map(demand_of, pods)), shape, cursor, take, rng)
    demand, rows = demand_of(pods[0]), []
    if rounds.suit_equals(shape, cursor.wanted, len(pods)):
        rows = rounds.place_equals(demand, len(pods), shape, cursor, take, rng)
    for _ in range(len(pods) - len(rows)):
        shape.repeat()
        feasible, cursor.start = sample_feasible(shape, cursor.start, cursor.wanted)
        if feasible is None:
            break
        rows.append(row := best(shape, feasible, rng))
        take(row, demand)
    return rows
