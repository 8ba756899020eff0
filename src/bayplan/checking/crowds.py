"""A short cut for a loss that leaves many pods waiting: few of them need to be asked why."""

from __future__ import annotations

from bayplan import fast_paths
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.run import Run

_MANY_WAITING, _JUDGED_OF_EACH = 100, 5


def short_of_room(run: Run) -> set[str]:
    """The refs of the workloads that need not be judged node by node.

    They have no rule but their choice of nodes. Others that choose alike are judged, and stand for them.
    """
    store = run.world.store
    if not fast_paths.enabled or run.outage is None or len(waiting := store.pods_on("")) < _MANY_WAITING:
        return set()
    alike: dict[object, dict[str, Pod]] = {}
    ruled: set[str] = set()
    for pod in waiting:
        spec, ref = pod.spec, run.journal.subject(pod).ref
        if _has_rules(pod):
            ruled.add(ref)
        else:
            alike.setdefault((spec.node_selector, spec.affinity.node_affinity, spec.tolerations), {})[ref] = (
                pod
            )
    nodes = [node for node in store.all(Node) if node.ready and not node.spec.unschedulable]
    groups = (each for each in alike.values() if any(map(next(iter(each.values())).spec.selects, nodes)))
    return {ref for each in groups for ref in list(each)[_JUDGED_OF_EACH:]} - ruled


def _has_rules(pod: Pod) -> bool:
    spec = pod.spec
    is_spread = any(each.when_unsatisfiable != "ScheduleAnyway" for each in spec.topology_spread_constraints)
    minds_others = spec.affinity.pod_affinity.required or spec.affinity.pod_anti_affinity.required
    has_port = any(port.host_port for each in spec.containers for port in each.ports)
    return bool(is_spread or minds_others or has_port or pod.claim_keys or spec.resource_claims)
