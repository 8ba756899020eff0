"""Keeps pods off cordoned nodes."""

from __future__ import annotations

from functools import lru_cache

from bayplan.objects.nodes import UNSCHEDULABLE, Taint, Toleration, untolerated
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import NodeTable
from bayplan.scheduler.framework import Filter, FixedFilter, Plugin
from bayplan.scheduler.rejections import Described

_CORDON = (Taint(UNSCHEDULABLE, "", "NoSchedule"),)
_REJECTION = Described("node(s) were unschedulable", "the node is cordoned")


class NodeUnschedulable(Plugin):
    name = "NodeUnschedulable"
    reads_resources = False
    wakes_on = ()

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | None:
        cordons = cluster.nodes.remember(_cordons)
        return cordons if cordons and _minds_cordons(pod.spec.tolerations) else None


@lru_cache(maxsize=1024)
def _minds_cordons(tolerations: tuple[Toleration, ...]) -> bool:
    return bool(untolerated(_CORDON, tolerations))


def _cordons(table: NodeTable) -> Filter | None:
    if not table.cordoned.any():
        return None
    return FixedFilter({_REJECTION.reason: table.cordoned}, lambda _: [_REJECTION])
