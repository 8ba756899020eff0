"""Template nodes: what the autoscaler takes a group's next node to be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.addons.cluster_autoscaler.flags import Flags
from bayplan.addons.cluster_autoscaler.groups import instance_type_of, zone_of
from bayplan.addons.cluster_autoscaler.names import PROGRAM, TO_BE_DELETED
from bayplan.addons.cluster_autoscaler.pods import is_daemon
from bayplan.controllers.workloads.daemon_pods import daemon_spec, eligibility
from bayplan.controllers.workloads.pod_controller import new_pod
from bayplan.objects.maps import Labels
from bayplan.objects.nodes import ZONE, Node, Taint
from bayplan.objects.pods import Pod, with_required_nodes
from bayplan.objects.workloads import DaemonSet
from bayplan.scheduler.cache.demand import demand_of
from bayplan.simulation.new_nodes import fresh_node
from bayplan.store import Store

_PASSING_PREFIXES = tuple(
    f"{sort}-taint.{PROGRAM}.kubernetes.io/" for sort in ("ignore", "startup", "status")
)
_PASSING_KEYS = ("cloud.google.com/impending-node-termination", "NodeWithImpairedVolumes")
_CRITICAL = "system-node-critical"


class Likeness(NamedTuple):
    """A kind of node that a group makes. A group has one for each of its zones and instance types."""

    node: Node
    # The node whose volume drivers, devices and static pods it has too. Empty if there is none.
    copied: str = ""

    @property
    def zone(self) -> str:
        return zone_of(self.node)


class NodeTemplate(NamedTuple):
    group: str
    likeness: Likeness
    # The DaemonSet and static pods that it starts with.
    pods: tuple[Pod, ...]

    @property
    def requested(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for pod in self.pods:
            total.update(demand_of(pod).amounts)
        return total


def is_good_sample(node: Node) -> bool:
    return (
        node.ready and not node.spec.unschedulable and all(t.key != TO_BE_DELETED for t in node.spec.taints)
    )


def lasting_taints(node: Node, flags: Flags) -> tuple[Taint, ...]:
    """Without those that something takes off again, once a node has started or is well."""
    passing = (*_PASSING_KEYS, *flags.ignore_taint, *flags.startup_taint, *flags.status_taint)
    return tuple(
        t for t in node.spec.taints if t.key not in passing and not t.key.startswith(_PASSING_PREFIXES)
    )


def likenesses(nodes: Sequence[Node], flags: Flags) -> list[Likeness]:
    """The newest node of each kind, without the labels and taints that someone gave only some of them."""
    kinds: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        kinds.setdefault((zone_of(node), instance_type_of(node)), []).append(node)
    found = []
    for _, alike in sorted(kinds.items()):
        newest = max(alike, key=_age)
        keys = set(newest.metadata.labels).intersection(*(each.metadata.labels for each in alike))
        labels = Labels({key: value for key, value in newest.metadata.labels.items() if key in keys})
        shared = set.intersection(*({taint.key for taint in each.spec.taints} for each in alike))
        taints = tuple(taint for taint in lasting_taints(newest, flags) if taint.key in shared)
        node = replace(
            newest, metadata=replace(newest.metadata, labels=labels), spec=replace(newest.spec, taints=taints)
        )
        found.append(Likeness(fresh_node(node, newest.key), newest.key))
    return found


def _age(node: Node) -> tuple[float, bool, str]:
    created = node.metadata.creation_timestamp
    return created.timestamp() if created else 0, not node.from_cluster, node.key


def in_zone(likeness: Likeness, zone: str) -> Likeness:
    node, old = likeness.node, likeness.zone
    moved = {
        key: zone for key, value in node.metadata.labels.items() if value == old and key.endswith("/zone")
    }
    labels = Labels(node.metadata.labels | moved | {ZONE: zone})
    return likeness._replace(node=replace(node, metadata=replace(node.metadata, labels=labels)))


def template_of(group: str, likeness: Likeness, store: Store, flags: Flags, *, is_live: bool) -> NodeTemplate:
    """A live sample brings the pods that run on it. Any other gets a pod of each DaemonSet that wants it."""
    running = [pod for pod in store.pods_on(likeness.copied) if pod.active] if likeness.copied else []
    pods = [pod for pod in running if pod.mirror or (is_live and is_daemon(pod))]
    owners = {owner.uid for pod in pods if (owner := pod.metadata.controller)}
    pods += _daemon_pods(store, likeness.node, owners, forced=flags.force_ds or not is_live)
    return NodeTemplate(group, likeness, tuple(pods))


def _daemon_pods(store: Store, node: Node, running: set[str], *, forced: bool) -> Iterator[Pod]:
    for each in store.all(DaemonSet):
        spec = daemon_spec(each.spec.template.spec)
        preempts = spec.priority_class_name == _CRITICAL and spec.preemption_policy != "Never"
        if each.metadata.uid not in running and (forced or preempts) and eligibility(spec, node)[0]:
            # A pod has what admission adds to the template, such as requests that default to limits.
            admitted = (pod for pod in store.pods_of(each.metadata.uid) if pod.active)
            pod = max(admitted, key=lambda pod: not pod.from_cluster, default=None)
            yield pod or replace(new_pod(each, each.spec.template), spec=with_required_nodes(spec, None))
