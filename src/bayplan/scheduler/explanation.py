"""Every blocker on every node, where kube-scheduler stops at the first."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.nodes import Column
from bayplan.scheduler.judgement import Blocker
from bayplan.scheduler.rejections import ClaimProblem, Described, Rejection, Unaccompanied
from bayplan.scheduler.shape import NodeTrial, Shape


def blockers(shape: Shape, feasible: Column) -> dict[str, list[Blocker]]:
    table = shape.cluster.nodes
    refused = table.mask(True)
    refused[feasible] = False
    # The volume plugins each stumble over the same claim: once is enough.
    everywhere = [Blocker(plugin.name, unfit.rejection) for plugin, unfit in shape.unfit[:1]]
    found = {row: everywhere.copy() for row in np.flatnonzero(refused).tolist()}
    for plugin, each in shape.filters:
        rows = np.flatnonzero(refused & ~each.passes(slice(None)))
        listed = list(each.rejections_at(rows) if fast_paths.enabled else map(each.rejections, rows.tolist()))
        # Nodes that say the same share their blockers.
        made: dict[int, list[Blocker]] = {}
        name, needs_care = plugin.name, everywhere or len(shape.pod.spec.affinity.pod_affinity.required) > 1
        for row, said in zip(rows.tolist(), listed, strict=True):
            if (shared := made.get(key := id(said))) is None:
                if needs_care:
                    said = [
                        _in_context(one, shape.pod)
                        for one in said
                        if not (everywhere and _is_missing_claim(one))
                    ]
                shared = made[key] = [Blocker(name, rejection) for rejection in said]
            found[row] += shared
    return {
        table.names[row]: found[row] or _beyond_filters(shape, row)
        for row in sorted(found, key=table.names.__getitem__)
    }


def _in_context(rejection: Rejection, pod: Pod) -> Rejection:
    """Add to a rejection about one affinity term that the pod has others, which change what it means."""
    has_others = isinstance(rejection, Unaccompanied) and len(pod.spec.affinity.pod_affinity.required) > 1
    return replace(rejection, among_others=True) if has_others else rejection


def _is_missing_claim(rejection: Rejection) -> bool:
    return isinstance(rejection, ClaimProblem) and rejection.kind == "missing"


def _beyond_filters(shape: Shape, row: int) -> list[Blocker]:
    trial = NodeTrial(shape, row)
    if status := trial.status():
        pods = ", ".join(sorted(pod.key for pod in shape.cluster.nominated_at(row, shape.pod.priority)))
        words = f"it conflicts with {pods}, nominated for this node"
        return [Blocker(shape.filters[trial.refuser][0].name, Described(status.reasons[0], words))]
    names = (plugin.name for plugin in shape.narrowed_by)
    return [
        Blocker(
            name, Described(f"node(s) didn't satisfy plugin(s) [{name}]", f"{name} allows only other nodes")
        )
        for name in names
    ]
