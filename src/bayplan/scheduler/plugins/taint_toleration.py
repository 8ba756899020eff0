"""Keeps pods off nodes whose taints they do not tolerate."""

from __future__ import annotations

from bayplan.objects.nodes import Taint, Toleration, untolerated
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import HARD_EFFECTS, Mask, NodeTable
from bayplan.scheduler.framework import MAX_SCORE, Filter, FixedFilter, Plugin, Scorer, normalised
from bayplan.scheduler.rejections import Rejection, Untolerated
from bayplan.versions.scheduling import NAMES_UNTOLERATED_TAINTS

_REASON = "node(s) had untolerated taint(s)"


class TaintToleration(Plugin):
    name = "TaintToleration"
    reads_resources = False
    wakes_on = ()

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | None:
        table = cluster.nodes
        if not table.tainted:
            return None
        work = _naming_filter if cluster.release.has(NAMES_UNTOLERATED_TAINTS) else _filter
        return table.remember(work, pod.spec.tolerations)

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | int:
        table = cluster.nodes
        return table.remember(_scorer, pod.spec.tolerations) if table.tainted else MAX_SCORE


def _filter(table: NodeTable, tolerations: tuple[Toleration, ...]) -> Filter | None:
    nodes = table.nodes

    def explain(row: int) -> list[Rejection]:
        return [Untolerated(_REASON, taint) for taint in untolerated(nodes[row].spec.taints, tolerations)]

    refused = table.untolerated(tolerations, HARD_EFFECTS) > 0
    return FixedFilter({_REASON: refused}, explain) if refused.any() else None


def _naming_filter(table: NodeTable, tolerations: tuple[Toleration, ...]) -> Filter | None:
    """Counts each node under the first taint that keeps the pod off it."""
    nodes = table.nodes

    def reason(taint: Taint) -> str:
        return f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"

    def explain(row: int) -> list[Rejection]:
        taints = untolerated(nodes[row].spec.taints, tolerations)
        return [Untolerated(reason(taint), taint) for taint in taints]

    refused: dict[str, Mask] = {}
    for taint, tainted in table.by_first_untolerated(tolerations):
        refused[reason(taint)] = tainted | refused.get(reason(taint), False)
    return FixedFilter(refused, explain) if refused else None


def _scorer(table: NodeTable, tolerations: tuple[Toleration, ...]) -> Scorer | int:
    counts = table.untolerated(tolerations, ("PreferNoSchedule",))
    return (lambda rows: MAX_SCORE - normalised(counts[rows])) if counts.any() else MAX_SCORE
