"""Whether the control plane, which the model keeps running, would outlive an outage."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.nodes import Node
from bayplan.simulation.run import Run
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown

_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


def _in_control_plane(node: Node | None) -> bool:
    return node is not None and not node.metadata.labels.keys().isdisjoint(_ROLES)


def control_plane_nodes(store: Store) -> set[str]:
    return {node.key for node in store.all(Node) if _in_control_plane(node)}


def lost_quorum(run: Run) -> Iterator[Unknown]:
    """etcd needs a majority. Without it, the surviving pods run on, but no other is made."""
    if run.outage is None or all(map(belongs_to_node, run.outage.pods)):
        return
    store = run.before.store
    if not any(_in_control_plane(store.get(Node, name)) for name in run.outage.nodes):
        return
    members = control_plane_nodes(store)
    lost = sorted(members.intersection(run.outage.nodes))
    if lost and 2 * len(lost) >= len(members):
        which = (
            "the only control-plane node is lost, so"
            if len(members) == 1
            else f"{len(lost)} of the {len(members)} control-plane nodes are lost; if etcd runs on them,"
        )
        yield Unknown(f"Node/{lost[0]}", f"{which} the real cluster replaces no pod at all", Cause.NOT_PLAYED)
