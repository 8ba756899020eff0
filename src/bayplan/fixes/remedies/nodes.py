"""More nodes like those that are there, in the zones where they help."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, cycle, islice

from msgspec.structs import replace

from bayplan import wording
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Bundle, Escalation, Harm, Remedy, Setting, Target, about_machines
from bayplan.objects.codec import to_builtins
from bayplan.objects.devices import ResourceSlice, on_another_node
from bayplan.objects.kinds import is_custom
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Document, Object, ObjectMeta
from bayplan.objects.nodes import HOSTNAME, Node, NodeSystemInfo, untolerated
from bayplan.objects.pods import Pod
from bayplan.objects.resources import is_extended, pod_requests
from bayplan.objects.storage import CSINode
from bayplan.objects.topology import NodeResourceTopology
from bayplan.results.problems import Problem
from bayplan.scheduler.judgement import Blocker, Judgement
from bayplan.scheduler.rejections import (
    ClaimProblem,
    DeviceShortage,
    MissingTopology,
    OfThePod,
    Repelled,
    Skewed,
    Unaccompanied,
)
from bayplan.simulation.new_nodes import fresh_node
from bayplan.versions import Release
from bayplan.versions.scheduling import NODE_DECLARED_FEATURES

_MOST_NODES = 100
# How many of them are taken to fit on one node.
_PODS_WITHOUT_REQUESTS = 100
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


def more_nodes(context: FixContext, pod: Pod, judgement: Judgement) -> Iterator[Escalation]:
    """Add copies of the nodes that would suit a pod: in one zone, or in several by turns."""
    if belongs_to_node(pod) or context.spec.node_name:
        return
    present = context.store.all(Node)
    gone = [node for node in context.run.before.store.all(Node) if context.store.get(Node, node.key) is None]
    models = _models(context, pod, (*present, *gone))
    said = {node.key: judgement.rejected.get(node.key, ()) for node in models}
    models = [node for node in models if not any(map(_outlasts_a_copy, said[node.key]))]
    # A zone that is ahead in the spread needs nodes too, once the others have caught up.
    ready = [node for node in models if not any(map(_zone_is_ahead, said[node.key]))]
    zones = _one_per_zone(ready)
    # The zones of nodes that are gone were not judged, and are where a disk or a spread wants one.
    options = [zones[:1], _one_per_zone(node for node in ready if node.key not in judgement.rejected)]
    spec = pod.spec
    if (
        spec.topology_spread_constraints
        or spec.affinity.pod_anti_affinity.required
        or spec.volumes
        or context.run.outage
    ):
        options += [zones, _one_per_zone((*zones, *models))]
    distinct = {tuple(node.key for node in likes): likes for likes in options if likes}
    for likes in distinct.values():
        yield _escalation(context, likes, min(_MOST_NODES, _pods_in_need(context) * len(likes)))


def nodes_for_all(
    contexts: Sequence[FixContext], margins: Sequence[float]
) -> tuple[list[Problem], list[Bundle]]:
    """The problems whose pods a new node would suit, and for each margin the nodes for them all."""
    served: list[Problem] = []
    # By the nodes to copy, of which no two groups share any: how many the pods would fill.
    needs: dict[tuple[str, ...], float] = {}
    nodes = {node.key: node for each in contexts[:1] for node in each.store.all(Node)}
    for context in contexts:
        pod = context.sample
        if pod is None or belongs_to_node(pod) or context.spec.node_name:
            continue
        if likes := _one_per_zone(_models(context, pod, nodes.values())):
            own = tuple(node.key for node in likes)
            group = next((each for each in needs if not set(own).isdisjoint(each)), own)
            needs[group] = needs.get(group, 0) + _nodes_filled(context, pod, likes[0])
            served.append(context.problem)
    bundles = []
    for margin in margins if needs else ():
        sizes = {group: min(_MOST_NODES, math.ceil(need * margin)) for group, need in needs.items()}
        likes_of = {group: [nodes[name] for name in group] for group in needs}
        bundles.append(tuple(_escalation(contexts[0], likes_of[it], size)[-1] for it, size in sizes.items()))
    return served, bundles


def _nodes_filled(context: FixContext, pod: Pod, like: Node) -> float:
    """By the pods of a workload that are yet to be placed, each packed with its like."""
    progress, room = context.progress, like.allocatable
    fit = min((room[name] // amount for name, amount in pod_requests(pod.spec).items() if amount), default=0)
    pods = max(1, progress.pending + max(0, progress.desired - progress.updated))
    return pods / (fit or _PODS_WITHOUT_REQUESTS)


def _pods_in_need(context: FixContext) -> int:
    """The most pods that could each need a new node."""
    progress, drain = context.progress, context.run.drain
    waiting = len(context.store.pods_on("")) + max(0, progress.desired - progress.updated)
    if progress.looping is not None:
        waiting += max(0, progress.updated - progress.ready)
    displaced = progress.desired if drain and not drain.drained else 0
    return max(1, waiting, displaced)


def _models(context: FixContext, pod: Pod, nodes: Iterable[Node]) -> list[Node]:
    """The nodes whose empty copy would hold the pod. Those with devices that it has no use for come last."""
    wanted, action = pod_requests(pod.spec), context.run.question.action
    chosen = action.nodes.selector if action else None

    lost = set(context.run.outage.nodes if context.run.outage else ())

    def rank(node: Node) -> tuple[bool, int, bool, int, int, str]:
        sizes = node.allocatable
        devices = sum(is_extended(name) and name not in wanted and bool(size) for name, size in sizes.items())
        in_control = not node.metadata.labels.keys().isdisjoint(_CONTROL_PLANE)
        return in_control, devices, node.key in lost, -sizes.get("cpu", 0), -sizes.get("memory", 0), node.key

    def suits(node: Node) -> bool:
        labels = node.metadata.labels
        if any(taint.key in _CONTROL_PLANE for taint in node.spec.taints) or (
            chosen and chosen.matches(labels)
        ):
            return False
        if any(amount > node.allocatable.get(name, 0) for name, amount in wanted.items()):
            return False
        copy = fresh_node(node, "new") if node.spec.taints or _names_hosts(pod) else node
        return pod.spec.selects(copy) and not untolerated(copy.spec.taints, pod.spec.tolerations)

    closed = _closed_pools(context)
    return sorted((node for node in nodes if suits(node) and not _is_of(context, node, closed)), key=rank)


def _closed_pools(context: FixContext) -> set[str]:
    """Those not to add to by hand: they are deleted, or their autoscaler will not grow them for the pod."""
    cause, deleted = context.problem.cause, context.run.journal.deleted.values()
    closed = {each.pool for each in cause.refusals} if isinstance(cause, Unplaced) else set()
    return closed | {each.metadata.name for each in deleted if is_custom(each.group_kind)}


def _is_of(context: FixContext, node: Node, pools: set[str]) -> bool:
    machines = (
        each.machine(node) for each in (*context.run.world.autoscalers, *context.run.before.autoscalers)
    )
    return bool(pools) and any(each and each.pool in pools for each in machines)


def _names_hosts(pod: Pod) -> bool:
    return HOSTNAME in pod.spec.node_selector or pod.spec.affinity.node_affinity.required is not None


def _outlasts_a_copy(blocker: Blocker) -> bool:
    """Whether an empty copy of the node would refuse the pod too."""
    rejection = blocker.rejection
    if isinstance(rejection, Repelled):
        return rejection.term.topology_key != HOSTNAME
    if isinstance(rejection, DeviceShortage):
        return rejection.matching < rejection.wanted
    return isinstance(rejection, ClaimProblem | MissingTopology | OfThePod | Unaccompanied)


def _zone_is_ahead(blocker: Blocker) -> bool:
    return isinstance(blocker.rejection, Skewed) and blocker.rejection.constraint.topology_key != HOSTNAME


def _one_per_zone(nodes: Iterable[Node]) -> list[Node]:
    first: dict[tuple[str, str], Node] = {}
    for node in nodes:
        first.setdefault(node.zone, node)
    return list(first.values())


def _escalation(context: FixContext, likes: Sequence[Node], most: int) -> Escalation:
    names = {like.key: _free_names(context, like) for like in likes}
    equipment = {like.key: _equipment(context, like) for like in likes[:most]}
    objects: list[Document] = []
    topic, escalation = " ".join(names), []
    for number, like in enumerate(islice(cycle(likes), most), 1):
        objects += _documents(like, equipment[like.key], next(names[like.key]), context.run.world.api.release)
        models = [f"{each.key} (in {each.zone[1]})" if each.zone[1] else each.key for each in likes[:number]]
        summary = f"add {wording.count(number, 'node')} like {wording.listing(models)}"
        gives_up = about_machines(number)
        escalation.append(Remedy("nodes", topic, Harm.MACHINES, summary, gives_up, objects=tuple(objects)))
    return escalation


def _free_names(context: FixContext, like: Node) -> Iterator[str]:
    # The stem is cut so that the whole name fits the hostname label.
    names = (f"{like.key[:48].rstrip('-.')}-added-{number}" for number in count(1))
    stores = context.store, context.run.before.store
    return (name for name in names if not any(store.get(Node, name) for store in stores))


def _equipment(context: FixContext, like: Node) -> list[Object]:
    """What a machine of its kind would publish: volume drivers, devices and NUMA zones."""
    store = context.store if context.store.get(Node, like.key) else context.run.before.store
    slices = (each for each in store.all(ResourceSlice) if each.spec.node_name == like.key)
    named = store.get(CSINode, like.key), store.get(NodeResourceTopology, like.key)
    return [*[each for each in named if each], *slices]


def _documents(like: Node, equipment: list[Object], name: str, release: Release) -> Iterator[Document]:
    node = fresh_node(like, name)
    # Where the control plane's nodes also do the work, a new node is only a worker.
    labels = Labels({key: value for key, value in node.metadata.labels.items() if key not in _CONTROL_PLANE})
    declared = node.declared_features if release.has(NODE_DECLARED_FEATURES) else None
    status = replace(node.status, node_info=NodeSystemInfo(), declared_features=declared)
    yield to_builtins(replace(node, metadata=ObjectMeta(name, labels=labels), status=status))
    for number, each in enumerate(equipment):
        if isinstance(each, ResourceSlice):
            each = on_another_node(each, name)
        own_name = f"{name}-{number}" if isinstance(each, ResourceSlice) else name
        document = to_builtins(replace(each, metadata=ObjectMeta(own_name), origin=None))
        for driver in document.get("spec", {}).get("drivers", ()):
            driver["nodeID"] = name
        for zone in document.get("zones", ()):
            for amounts in zone.get("resources", ()):
                amounts["available"] = (
                    amounts.get("allocatable") or amounts.get("capacity") or amounts.get("available")
                )
        yield document


def uncordon(context: FixContext, judgement: Judgement) -> Iterator[Escalation]:
    """Uncordon nodes that were cordoned before, and that the question does not take away."""
    run, states = context.run, ("NodeUnschedulable", "TaintToleration")
    taken = {*(node.name for node in run.drain.nodes), *run.drain.not_reached} if run.drain else set()
    names = [
        name
        for name, said in judgement.rejected.items()
        if said[0].plugin == states[0] and all(each.plugin in states for each in said) and name not in taken
    ]
    nodes = [node for name in names if (node := run.before.store.get(Node, name)) and node.spec.unschedulable]
    if nodes := [node for node in nodes if node.ready][:_MOST_NODES]:
        settings = [Setting(Target.of(node), ("spec", "unschedulable"), False) for node in nodes]
        yield [
            Remedy(
                "uncordon",
                "",
                Harm.LOOSER_RULE,
                f"uncordon {wording.listing([node.key for node in nodes[:number]])}",
                "pods return to a node that someone took out of service",
                tuple(settings[:number]),
            )
            for number in range(1, len(nodes) + 1)
        ]
