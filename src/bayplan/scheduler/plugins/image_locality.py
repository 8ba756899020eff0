"""Favours nodes that already have a pod's images, the more so the more nodes have them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import Column, Move, NodeTable
from bayplan.scheduler.framework import MAX_SCORE, Plugin, Scorer
from bayplan.versions.scheduling import SCORES_IMAGE_VOLUMES

_LEAST_BYTES = 23 * 2**20
_MOST_BYTES_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Plugin):
    name = "ImageLocality"
    reads_resources = False
    scores_locally = _scores_by_room = True

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | int:
        if not cluster.nodes.carry(_inventory, _moved).holders:
            return 0
        images = tuple(container.image for container in (*pod.spec.init_containers, *pod.spec.containers))
        containers = len(images)
        if pod.spec.volumes and cluster.release.has(SCORES_IMAGE_VOLUMES):
            images += tuple(volume.image.reference for volume in pod.spec.volumes if volume.image)
        return cluster.nodes.remember(_scorer, images, containers, lasting=True)


class _ImageInventory(NamedTuple):
    """The images that the nodes had when it was taken, and where those nodes are now."""

    # By image: the rows that had it then, in order of name, each with the size that it gave.
    holders: dict[str, dict[int, int]]
    # By such a row: the present one, or -1.
    rows: Column


def _inventory(table: NodeTable) -> _ImageInventory:
    found: dict[str, dict[int, int]] = {}
    for row in sorted(range(table.size), key=table.names.__getitem__):
        for image in table.nodes[row].status.images:
            for name in image.names:
                found.setdefault(name, {}).setdefault(row, image.size_bytes)
    return _ImageInventory(found, np.arange(table.size))


def _moved(earlier: _ImageInventory, move: Move) -> _ImageInventory | None:
    """It holds for as long as no node brings or drops an image."""
    for row in move.fresh:
        had = move.before.nodes[move.sources[row]].status.images if move.sources[row] >= 0 else ()
        if move.after.nodes[row].status.images != had:
            return None
    # One more entry takes the nodes that are new, and then stands for those that have gone.
    rows = np.full(move.before.size + 1, -1)
    rows[move.sources] = np.arange(move.after.size)
    rows[-1] = -1
    return earlier._replace(rows=rows[earlier.rows])


def _scorer(table: NodeTable, images: tuple[str, ...], containers: int) -> Scorer | int:
    inventory, most = table.carry(_inventory, _moved), _MOST_BYTES_PER_CONTAINER * containers
    present = table.column()
    for image in images:
        tagged = image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
        holders = inventory.holders.get(tagged, {})
        then = np.fromiter(holders, np.int64, len(holders))
        if len(then := then[inventory.rows[then] >= 0]):
            # Where nodes disagree on a size, upstream keeps the first that it hears of, listing them by name.
            size = holders[int(then[0])]
            present[inventory.rows[then]] += min(int(size * (len(then) / table.size)), most)
    if not present.any():
        return 0
    scores = MAX_SCORE * (present.clip(_LEAST_BYTES, most) - _LEAST_BYTES) // (most - _LEAST_BYTES)
    return lambda rows: scores[rows]
