"""Pods that come back to a drained node or wait for it, and upgrades that take too many nodes at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.kubelet import unpin
from bayplan.fixes.remedy import Escalation, Harm, Remedy, thinned
from bayplan.objects.meanings import meanings
from bayplan.objects.meta import Document
from bayplan.objects.nodes import NOT_READY, Node, Toleration
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import Shortage
from bayplan.simulation.clients.evict import CORDON, Obstacle
from bayplan.simulation.question import Drain
from bayplan.wording import listing

# What a new node has until its network and its cloud are set up. The pods that do that must tolerate them.
_WHILE_JOINING = (
    NOT_READY,
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
)


def get_through(context: FixContext, obstacles: Sequence[Obstacle]) -> Iterator[Escalation]:
    first = obstacles[0]
    if first.cause == "returns":
        yield from unpin(context) if context.spec.node_name else _heed_the_cordon(context)
        return
    if first.lacking:
        yield from _fewer_at_once(context)
    if any(each.withheld and not each.withheld.by_design for each in first.budgets):
        yield from filter(None, [_one_at_a_time(context)])


def bring_back(context: FixContext, judgement: Judgement) -> Iterator[Escalation]:
    """For a pod that only a drained node suits. It is no cure for a lack of room on the others."""
    action = context.run.question.action
    if not isinstance(action, Drain) or action.reboot or action.new_node:
        return
    if any(
        all(isinstance(each.rejection, Shortage) for each in said) for said in judgement.rejected.values()
    ):
        return
    summary = "bring the same node back after its drain, as --reboot does"
    if action.rolling:
        summary = "upgrade the nodes in place, as --reboot does"
    gives_up = "a node cannot be replaced this way, and the pods that need it are down until it is uncordoned"
    flags = (("reboot", True), ("surge", 0)) if action.surge else (("reboot", True),)
    yield [Remedy("reboot", "", Harm.MACHINES, summary, gives_up, flags=flags), *_one_at_a_time(context)]


def _one_at_a_time(context: FixContext) -> Escalation:
    """For several nodes that are drained together. Empty for any other question."""
    action, result = context.run.question.action, context.run.drain
    if not isinstance(action, Drain) or result is None or action.rolling:
        return []
    if len(result.nodes) + len(result.not_reached) < 2:
        return []
    summary = "bring each node back before the next is drained, as --rolling --reboot does"
    flags = (("rolling", True),) if action.reboot else (("rolling", True), ("reboot", True))
    return [
        Remedy("reboot", "", Harm.MACHINES, summary, "the nodes are never all empty at once", flags=flags)
    ]


def _heed_the_cordon(context: FixContext) -> Iterator[Escalation]:
    """Narrow the tolerations that cover the cordon to the other taints that the cluster's nodes have."""
    pairs = list(zip(context.written("tolerations") or (), context.spec.tolerations, strict=True))
    broad = [each for _, each in pairs if each.tolerates(CORDON)]
    if not broad:
        return
    kept = [written for written, each in pairs if each not in broad]
    summary, gives_up = f"remove the toleration of {CORDON.key}", "its pods no longer start on cordoned nodes"
    if blanket := [each for each in broad if not each.key]:
        keys = _other_taints(context)
        narrowed = [*_beyond_scheduling(blanket), *map(_tolerating, keys)]
        kept += [each for each in narrowed if each not in kept]
        summary = "narrow the toleration of every taint, so that it leaves out the cordon"
        gives_up = f"of the NoSchedule taints, its pods tolerate only {listing(keys)}"
    setting = context.pod_setting(kept or None, "tolerations")
    yield [Remedy("cordon", "", Harm.TECHNICALITY, summary, gives_up, (setting,))]


def _other_taints(context: FixContext) -> list[str]:
    taints = (taint for node in context.run.before.store.all(Node) for taint in node.spec.taints)
    keys = {each.key for each in taints if each.effect == "NoSchedule"}
    # Only a pod on the host's network can run before the node's network does.
    joining = _WHILE_JOINING if context.spec.host_network else _WHILE_JOINING[:1]
    return [*sorted(key for key in keys if not key.startswith(meanings().passing_taints)), *joining]


def _beyond_scheduling(blanket: Sequence[Toleration]) -> list[Document]:
    """What keeps its pods on a node that turns unhealthy stays as it is."""
    return [{"operator": "Exists", "effect": "NoExecute"}] if any(not each.effect for each in blanket) else []


def _tolerating(key: str) -> Document:
    return {"key": key, "operator": "Exists", "effect": "NoSchedule"}


def _fewer_at_once(context: FixContext) -> Iterator[Escalation]:
    action, result = context.run.question.action, context.run.drain
    if not isinstance(action, Drain) or result is None:
        return
    at_once = action.at_once(len(result.nodes) + len(result.not_reached))
    if steps := thinned(range(at_once - 1, 0, -1)):
        yield [
            Remedy(
                "at once",
                "",
                Harm.NOTHING,
                f"upgrade with --max-unavailable {number}",
                "the upgrade takes longer",
                flags=(("max_unavailable", number),),
            )
            for number in steps
        ]
