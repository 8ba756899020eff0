"""Whether the cluster can do without a node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.addons.cluster_autoscaler.fleet import GPU, GPU_LABELS, GroupFleet
from bayplan.addons.cluster_autoscaler.groups import ScalingGroup
from bayplan.addons.cluster_autoscaler.names import SCALE_DOWN_DISABLED, TO_BE_DELETED
from bayplan.addons.cluster_autoscaler.pods import by_shape, is_daemon, spread_keys
from bayplan.addons.cluster_autoscaler.sandbox import Sandbox
from bayplan.addons.cluster_autoscaler.scale_down.blockers import (
    Hindrance,
    has_to_move,
    is_long_terminating,
    pod_hindrance,
)
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.demand import demand_of, to_units
from bayplan.scheduler.rejections import LabelMismatch, Untolerated
from bayplan.scheduler.scheduler import Scheduler
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import count

# Of the nodes that refuse a pod, so many are asked why.
_MOST_ASKED = 30


class Utilization(NamedTuple):
    resource: str
    share: float
    threshold: float

    def __str__(self) -> str:
        return f"{percent(self.share)} of its {self.resource}"


def percent(share: float) -> str:
    """Rounded down, so that a share below a threshold never reads as that threshold."""
    return f"{int(share * 1000 + 1e-6) / 10:g}%"


def is_being_deleted(node: Node) -> bool:
    return any(taint.key == TO_BE_DELETED for taint in node.spec.taints)


class NodeSurvey:
    """Judges nodes one after another. The pods of each that it gives up take their room for the next."""

    def __init__(self, fleet: GroupFleet, scheduler: Scheduler, now: datetime) -> None:
        self._fleet, self._now = fleet, now
        self._sandbox = Sandbox.of_cluster(scheduler, fleet.flags)
        # Utilization is that of the cluster as it stands, without the pods that have been moved.
        self._before = self._sandbox.store.fork()
        self._given_up: dict[str, Node] = {}

    def movers(self, node: Node) -> list[Pod]:
        """The pods that have to be evicted from it."""
        return [pod for pod in self._before.pods_on(node.key) if has_to_move(pod, self._now)]

    def hindrances(self, node: Node) -> Iterator[Hindrance]:
        """Every reason for which the node stays, the cheapest to tell first."""
        yield from self._standing(node)
        if self._fleet.group_of(node):
            yield from self._move(node)[1]

    def give_up(self, node: Node) -> Hindrance | None:
        """Count the node as gone, or else say why it stays."""
        if found := next(self._standing(node), None):
            return found
        sandbox, stuck = self._move(node, explains=False)
        if stuck:
            return stuck[0]
        self._sandbox, self._given_up[node.key] = sandbox, node
        return None

    def _standing(self, node: Node) -> Iterator[Hindrance]:
        fleet, flags = self._fleet, self._fleet.flags
        if not flags.scale_down_enabled:
            yield Hindrance(
                "Scale-down is turned off (--scale-down-enabled=false).", (fleet.installation.ref,)
            )
        if (group := fleet.group_of(node)) is None:
            yield self._ungrouped(node)
            return
        yield from self._at_least(node, group)
        if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
            yield Hindrance(f'It is annotated {SCALE_DOWN_DISABLED}: "true".')
        if node.key in fleet.booting:
            yield Hindrance("It is still starting.")
        elif not node.ready and not flags.scale_down_unready_enabled:
            yield Hindrance("It is not ready, and --scale-down-unready-enabled is off.")
        if (used := self.utilization(node)).share >= used.threshold:
            bar = percent(used.threshold)
            yield Hindrance(f"Its pods request {used}. Only nodes below {bar} are removed.")
        yield from self._of_pods(node)

    def _of_pods(self, node: Node) -> Iterator[Hindrance]:
        """One for all the pods of a controller."""
        held: dict[object, list[Hindrance]] = {}
        for pod in sorted(self._before.pods_on(node.key), key=lambda pod: pod.key):
            if found := pod_hindrance(pod, self._fleet.store, self._fleet.flags, self._now):
                held.setdefault(pod.metadata.controller or pod.key, []).append(found)
        for alike in held.values():
            longest = max(alike, key=lambda each: each.lasts)
            more = f" It has {count(len(alike) - 1, 'more such pod')}." if len(alike) > 1 else ""
            yield longest._replace(sentence=longest.sentence + more)

    def _ungrouped(self, node: Node) -> Hindrance:
        fleet = self._fleet
        found = Hindrance("It is in no group that the cluster autoscaler scales.")
        if not (why := fleet.installation.why_unplaced(node)):
            return found
        reason = f"the cluster autoscaler may scale the group of {node.key}, but {why}"
        unknown = Unknown(fleet.installation.ref, reason, Cause.AUTOSCALER)
        return Hindrance("Whether the cluster autoscaler scales its group is unknown.", unknown=unknown)

    def _at_least(self, node: Node, group: ScalingGroup) -> Iterator[Hindrance]:
        fleet, gone = self._fleet, self._given_up.values()
        if group.most is None and (why := fleet.installation.hidden_groups):
            reason = f"the cluster autoscaler may scale {group.pool} down, but {why}"
            unknown = Unknown(fleet.installation.ref, reason, Cause.AUTOSCALER)
            sentence = f"It is unknown whether its group {group.pool} is scaled, and down to what size."
            yield Hindrance(sentence, unknown=unknown)
        elif (
            fleet.size(group) - sum(fleet.members[name] == group.name for name in self._given_up)
            <= group.least
        ):
            sentence = f"Its group {group.pool} is at its minimum size of {group.least}."
            yield Hindrance(sentence, (group.ref,) if group.ref else ())
        for limit, total in fleet.totals.items():
            if (
                limit.least
                and limit.share(node)
                and total - sum(map(limit.share, (*gone, node))) < limit.least
            ):
                least = f"{limit.least:,} {limit.unit} ({limit.flag})"
                yield Hindrance(f"Without it, the cluster would have less than {least}.")

    def utilization(self, node: Node) -> Utilization:
        group = self._fleet.group_of(node)
        flags = self._fleet.flags_of(group) if group else self._fleet.flags
        requested: Counter[str] = Counter()
        ignored: Counter[str] = Counter()
        for pod in self._before.pods_on(node.key):
            if (flags.ignore_daemonsets_utilization and is_daemon(pod)) or (
                flags.ignore_mirror_pods_utilization and pod.mirror
            ):
                ignored.update(demand_of(pod).amounts)
            elif not pod.finished and not is_long_terminating(pod, self._now):
                requested.update(demand_of(pod).amounts)

        def share(name: str) -> float:
            room = to_units(name, node.allocatable.get(name, 0)) - ignored[name]
            return requested[name] / room if room > 0 else 0

        if node.allocatable.get(GPU) or any(key in node.metadata.labels for key in GPU_LABELS):
            return Utilization(GPU, share(GPU), flags.scale_down_gpu_utilization_threshold)
        busiest = max(("cpu", "memory"), key=share)
        return Utilization(busiest, share(busiest), flags.scale_down_utilization_threshold)

    def _move(self, node: Node, *, explains: bool = True) -> tuple[Sandbox, list[Hindrance]]:
        """The cluster with the node's pods on other nodes, and a hindrance if some find none."""
        here = (pod for pod in self._sandbox.store.pods_on(node.key) if has_to_move(pod, self._now))
        pods = [replace(pod, spec=replace(pod.spec, node_name="")) for pod in here]
        sandbox, gone = self._sandbox.fork(), {**self._given_up, node.key: node}
        sandbox.take_off(node, for_good=False)
        if not pods:
            return sandbox, []
        if any(map(spread_keys, pods)):
            for each in gone.values():
                sandbox.take_off(each, for_good=True)
        names = [
            each.key for each in self._fleet.nodes if each.key not in gone and not is_being_deleted(each)
        ]
        rows, stuck = sandbox.rows(names), list[Pod]()
        for alike in by_shape(pods):
            stuck += [pod for pod in alike if not sandbox.place(pod, rows)]
            if stuck and not explains:
                break
        return sandbox, [_no_place(sandbox, stuck, names if explains else [])] if stuck else []


def _no_place(sandbox: Sandbox, pods: list[Pod], names: list[str]) -> Hindrance:
    pod = pods[0]
    said = {name: found for name in names[:_MOST_ASKED] if (found := sandbox.rejections(pod, name))}
    # A node that was never meant for the pod says the least.
    foreign = {
        name: any(isinstance(each, Untolerated | LabelMismatch) for each in said[name]) for name in said
    }
    nearest = min(said, key=lambda name: (foreign[name], len(said[name])), default="")
    why = f". On {nearest}, for example, {said[nearest][0].detail}" if nearest else ""
    more = f" There is no place for {count(len(pods) - 1, 'more pod')} either." if len(pods) > 1 else ""
    return Hindrance(f"Its pod {pod.key} fits on no other node{why}.{more}", (pod.ref,))
