"""Why a pod fits nowhere, as kube-scheduler counts it: each node by the first filter that refuses it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.nodes import Mask
from bayplan.scheduler.framework import Failure, Plugin
from bayplan.scheduler.shape import NodeTrial, Shape
from bayplan.versions.scheduling import COUNTS_NODES_RULED_OUT_EARLY


def summary(nodes: int, reasons: Counter[str]) -> str:
    # Upstream sorts the finished strings, so 10 comes before 2.
    counted = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"0/{nodes} nodes are available:" + (f" {', '.join(counted)}." if counted else "")


def count_failures(failures: Iterable[Failure], among: Mask, reasons: Counter[str]) -> tuple[Mask, Mask]:
    """Count one filter's reasons on the nodes `among`. Returns those refused, and those of them past help."""
    refused = hopeless = np.zeros(len(among), np.bool_)
    for failure in failures:
        hit = failure.refused & among
        if count := int(np.count_nonzero(hit)):
            reasons[failure.reason] += count
            refused = refused | hit
            if failure.hopeless is not None:
                hopeless = hopeless | (failure.hopeless & hit)
    return refused, hopeless


class Diagnosis:
    """A failed attempt, as the postFilter plugins see it: its message, and where preemption might help."""

    def __init__(self, pod: Pod, shape: Shape) -> None:
        self.pod, self.shape, self.cluster = pod, shape, shape.cluster
        table = self.cluster.nodes
        # The nodes on which removing pods might help.
        self.resolvable = table.mask(False)
        self.refusers: list[Plugin] = []
        # The nodes on which a filter minds a nominated pod, if there are any.
        self.contested = None if shape.unfit else shape.contested()
        if shape.unfit:
            plugin, unfit = shape.unfit[0]
            self.refusers.append(plugin)
            self.message = f"0/{table.size} nodes are available: {unfit.rejection.reason}."
        else:
            self.message = summary(table.size, self._count())

    def reached(self, plugin: Plugin) -> bool:
        """Whether a plugin had prepared for the pod when the attempt failed."""
        order = self.shape.profile.pre_filters
        stopper = self.shape.unfit[0][0] if self.shape.unfit else None
        return plugin in (order[: order.index(stopper) + 1] if stopper in order else order)

    def _count(self) -> Counter[str]:
        shape, table = self.shape, self.cluster.nodes
        reasons: Counter[str] = Counter()
        left = table.mask(shape.candidates is None)
        if shape.candidates is not None:
            left[shape.candidates] = True
            if (nominated := table.rows.get(self.pod.status.nominated_node_name)) is not None:
                left[nominated] = True
            names = " ".join(sorted(plugin.name for plugin in shape.narrowed_by))
            if self.cluster.release.has(COUNTS_NODES_RULED_OUT_EARLY):
                reasons[f"node(s) didn't satisfy plugin(s) [{names}]"] = table.size - int(left.sum())
            self.refusers += shape.narrowed_by
        if (contested := self.contested) is not None:
            for row in np.flatnonzero(left & contested).tolist():
                trial = NodeTrial(shape, row)
                if status := trial.status():
                    reasons.update(status.reasons)
                    self.resolvable[row] = status.resolvable
                    self.refusers.append(shape.filters[trial.refuser][0])
            left &= ~contested
        for plugin, each in shape.filters:
            refused, hopeless = count_failures(each.failures(slice(None)), left, reasons)
            if np.count_nonzero(refused):
                self.refusers.append(plugin)
                self.resolvable |= refused & ~hopeless
                left &= ~refused
        return reasons
