"""Keeps one pod of each DaemonSet on each node that should have one, and rolls them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum, auto
from itertools import islice
from typing import Self, cast

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.daemon_pods import (
    daemon_spec,
    eligibility,
    target_node,
)
from bayplan.controllers.workloads.indexes import drain
from bayplan.controllers.workloads.owners import available_at, by_age, controlled_pods, with_labels
from bayplan.controllers.workloads.pod_controller import (
    NONE_UNSEEN,
    PodController,
    new_pod,
    slow_start,
    unseen_pod,
)
from bayplan.controllers.workloads.revisions import (
    POD_GENERATION,
    REVISION_HASH,
    Revision,
    ensure_update_revision,
)
from bayplan.controllers.workloads.rollout import daemon_set_limits
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod, with_required_nodes
from bayplan.objects.workloads import DaemonSet, PodTemplate
from bayplan.store.forkable import Index, Overlay

_LONGEST_BACKOFF_S = 900


class NodeStage(IntEnum):
    """Where one node is in a rollout."""

    NEEDS_POD = auto()
    UNAVAILABLE = auto()
    OLD = auto()
    OLD_UNAVAILABLE = auto()
    SURGING = auto()
    # An available old pod on a node that will not get a new one.
    LEAVING = auto()


class DaemonState(Struct, frozen=True, gc=False):
    """One DaemonSet on one node."""

    should_run: bool
    available: bool
    stage: NodeStage | None


_TO_ROLL = NodeStage.OLD, NodeStage.OLD_UNAVAILABLE, NodeStage.LEAVING
_SETTLED = DaemonState(True, True, None)
_ABSENT = DaemonState(False, False, None)


class DaemonSetState(Struct, frozen=True, gc=False):
    """One DaemonSet's current revision, and its counts of nodes."""

    uid: str
    revision: Revision
    template: PodTemplate
    surges: bool
    desired: int
    available: int
    # The nodes at a stage in `_TO_ROLL`.
    to_roll: int = 0


class DaemonSetController(PodController[DaemonSet]):
    """Keeps a `DaemonState` for each DaemonSet and node, and rolls by the nodes at each `NodeStage`.

    Each sync looks only at the nodes where something has changed.
    """

    name = "daemonset-controller"
    kind = DaemonSet

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # All by the DaemonSet's key, and then by node.
        self._sets: dict[str, DaemonSetState] = {}
        self._pods: dict[str, Overlay[str, tuple[Pod, ...]]] = {}
        self._daemons: dict[str, Overlay[str, DaemonState]] = {}
        self._stages: Index[tuple[str, NodeStage], str, None] = Index()
        self._changed: dict[str, dict[str, None]] = {}
        self._due: Index[str, str, datetime] = Index()
        self._backoffs: dict[tuple[str, str], tuple[datetime, int]] = {}
        self._removed_nodes: set[str] = set()

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin._pods = {key: each.fork() for key, each in self._pods.items()}
        twin._daemons = {key: each.fork() for key, each in self._daemons.items()}
        twin._changed = {key: each.copy() for key, each in self._changed.items()}
        return twin

    def watch(self) -> None:
        super().watch()
        self.store.watch(Node, self._node_changed)

    def may_adopt(self, owner: DaemonSet, pod: Pod) -> bool:
        return True

    def forget(self, owner: DaemonSet) -> None:
        key = owner.key
        for table in self._sets, self._pods, self._daemons, self._changed:
            table.pop(key, None)
        drain(self._due, key)
        for stage in NodeStage:
            drain(self._stages, (key, stage))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and new and (old.metadata.labels, old.spec.taints) == (new.metadata.labels, new.spec.taints):
            return
        name = cast("Node", new or old).key
        if new is None:
            self._removed_nodes.add(name)
        for key in self._sets:
            self._changed[key][name] = self.queue[key] = None

    def pod_changed(self, key: str, uid: str, old: Pod | None, new: Pod | None) -> None:
        if (state := self._sets.get(key)) is None or state.uid != uid:
            return
        pods, changed = self._pods[key], self._changed[key]
        if old is not None:
            node, name = target_node(old), old.metadata.name
            pods.put(node, tuple([pod for pod in pods.get(node) or () if pod.metadata.name != name]))
            changed[node] = None
        if new is not None:
            node = target_node(new)
            pods.put(node, (*(pods.get(node) or ()), new))
            changed[node] = None
        self.queue[key] = None

    def _pods_on(self, key: str, node: str) -> tuple[Pod, ...]:
        return self._pods[key].get(node) or ()

    def reconcile(self, owner: DaemonSet) -> None:
        if owner.terminating:
            return
        key = owner.key
        if key not in self._sets:
            self._take_stock(owner)
        if key in self._due:
            for node in [node for node, moment in self._due[key].items() if moment <= self.clock.now]:
                self._due.discard(key, node)
                self._changed[key][node] = None
        state = self._review_changed(owner, key)
        if lacking := self._stages[key, NodeStage.NEEDS_POD]:
            # The rollout waits for the sync that the new pods bring about, or for a refusal to end.
            self._create_on(owner, list(lacking))
        elif state.to_roll and owner.spec.update_strategy.type != "OnDelete":
            self._roll(owner)

    def _take_stock(self, owner: DaemonSet) -> None:
        """Index the pods by node, and mark every node for review that is not plainly settled."""
        key, revision = owner.key, ensure_update_revision(self.api, owner)
        labels = {REVISION_HASH: revision.label}
        if revision.generation is not None:
            labels[POD_GENERATION] = revision.generation
        template = with_labels(owner.spec.template, labels)
        template = replace(template, spec=daemon_spec(template.spec))
        by_node: dict[str, tuple[Pod, ...]] = {}
        for pod in controlled_pods(self.store, owner):
            node = pod.spec.node_name or target_node(pod)
            by_node[node] = (*by_node[node], pod) if node in by_node else (pod,)
        unseen = owner.status.unseen or NONE_UNSEEN
        by_node |= dict.fromkeys(sorted(unseen.places), (unseen_pod(unseen),))
        self._pods[key] = Overlay(by_node)
        settled, others = {}, []
        for each in self.store.all(Node):
            name = each.metadata.name
            should_run, _ = eligibility(template.spec, each)
            pods = by_node.get(name, ())
            if should_run and _are_settled(owner, revision, pods):
                settled[name] = _SETTLED
            elif should_run or pods:
                others.append(name)
        # Upstream goes through the nodes in the random order of a map.
        self.api.random.shuffle(others)
        self._changed[key] = dict.fromkeys(others)
        self._daemons[key] = Overlay(settled)
        surges, count = daemon_set_limits(owner, 1).surge > 0, len(settled)
        self._sets[key] = DaemonSetState(owner.metadata.uid, revision, template, surges, count, count)

    def _review_changed(self, owner: DaemonSet, key: str) -> DaemonSetState:
        nodes, self._changed[key] = self._changed[key], {}
        state, daemons, pods = self._sets[key], self._daemons[key], self._pods[key]
        desired, available, to_roll = state.desired, state.available, state.to_roll
        for node in nodes:
            before = daemons.get(node) or _ABSENT
            after = self._review(owner, state, node, pods.get(node) or ())
            if before != after:
                daemons.put(node, after)
                desired += after.should_run - before.should_run
                available += after.available - before.available
                to_roll += (after.stage in _TO_ROLL) - (before.stage in _TO_ROLL)
                if before.stage:
                    self._stages.discard((key, before.stage), node)
                if after.stage:
                    self._stages.put((key, after.stage), node, None)
        state = self._sets[key] = replace(state, desired=desired, available=available, to_roll=to_roll)
        return state

    def _review(self, owner: DaemonSet, state: DaemonSetState, name: str, pods: Sequence[Pod]) -> DaemonState:
        """Delete the pods that do not belong on a node, and say what is left."""
        if (node := self.store.get(Node, name)) is None:
            # Bound pods are left to the pod garbage collector.
            for pod in pods if name in self._removed_nodes else ():
                if not pod.spec.node_name and not pod.terminating:
                    self._remove(owner, name, pod)
            return _ABSENT
        should_run, may_stay = eligibility(state.template.spec, node)
        if should_run and _are_settled(owner, state.revision, pods):
            return _SETTLED
        surges, living = state.surges, [pod for pod in pods if not pod.terminating]
        new, old = self._keep(owner, state, name, living, may_stay)
        if old is not None:
            available = self._available(owner, name, old)
            if new is not None:
                return DaemonState(should_run, available, NodeStage.SURGING)
            if not available:
                return DaemonState(should_run, False, NodeStage.OLD_UNAVAILABLE)
            return DaemonState(
                should_run, True, NodeStage.LEAVING if surges and not should_run else NodeStage.OLD
            )
        if new is not None:
            available = self._available(owner, name, new)
            return DaemonState(should_run, available, None if available else NodeStage.UNAVAILABLE)
        has_pod = any(not (pod.terminating and pod.finished) for pod in pods)
        if should_run and (surges or not has_pod):
            return DaemonState(True, False, NodeStage.NEEDS_POD)
        return DaemonState(should_run, False, NodeStage.UNAVAILABLE if has_pod else None)

    def _keep(
        self, owner: DaemonSet, state: DaemonSetState, node: str, pods: list[Pod], may_stay: bool
    ) -> tuple[Pod | None, Pod | None]:
        """The new and the old pod that stay. Both do only while the new one starts."""
        kept: dict[bool, Pod] = {}
        if len(pods) > 1:
            pods = sorted(pods, key=lambda pod: (not pod.spec.node_name, by_age(pod)))
        for pod in pods:
            is_new = state.revision.made(pod)
            if may_stay and pod.status.phase == "Failed":
                self._remove_failed(owner, node, pod)
            elif not may_stay or pod.finished or is_new in kept or (kept and not state.surges):
                self._remove(owner, node, pod)
            else:
                kept[is_new] = pod
        new, old = kept.get(True), kept.get(False)
        if new is not None and old is not None and (not old.ready or self._available(owner, node, new)):
            self._remove(owner, node, old)
            old = None
        return new, old

    def _available(self, owner: DaemonSet, node: str, pod: Pod) -> bool:
        if not pod.ready:
            return False
        moment = available_at(pod, owner.spec.min_ready_seconds)
        if moment > self.clock.now:
            self._review_at(owner, node, moment)
        return moment <= self.clock.now

    def _review_at(self, owner: DaemonSet, node: str, moment: datetime) -> None:
        self._due.put(owner.key, node, min(moment, self._due[owner.key].get(node, moment)))
        self.enqueue_at(owner.key, moment)

    def _remove_failed(self, owner: DaemonSet, node: str, pod: Pod) -> None:
        until, seconds = self._backoffs.get((owner.key, node), (self.clock.now, 1))
        if until > self.clock.now:
            self._review_at(owner, node, until)
            return
        self._backoffs[owner.key, node] = self.clock.after(seconds), min(2 * seconds, _LONGEST_BACKOFF_S)
        message = f"Found failed daemon pod {pod.key} on node {node}, will try to kill it"
        self.api.record(self.name, "FailedDaemonPod", owner, message)
        self._remove(owner, node, pod)

    def _remove(self, owner: DaemonSet, node: str, pod: Pod) -> None:
        if pod.metadata.name:
            self.delete(owner, pod)
        else:
            self.drop_unseen(owner, node)
            others = [each for each in self._pods_on(owner.key, node) if each is not pod]
            self._pods[owner.key].put(node, tuple(others))
            self._changed[owner.key][node] = None
            self.enqueue(owner.key)

    def _create_on(self, owner: DaemonSet, nodes: list[str]) -> None:
        pod = new_pod(owner, self._sets[owner.key].template)
        slow_start(
            nodes, lambda node: self.create(owner, replace(pod, spec=with_required_nodes(pod.spec, (node,))))
        )

    def _roll(self, owner: DaemonSet) -> None:
        key = owner.key
        state = self._sets[key]

        def first(stage: NodeStage, count: int | None = None) -> list[str]:
            return list(islice(self._stages[key, stage], None if count is None else max(0, count)))

        surge, unavailable = daemon_set_limits(owner, state.desired)
        broken = first(NodeStage.OLD_UNAVAILABLE)
        if surge:
            wanted = {node: (self._daemons[key].get(node) or _ABSENT).should_run for node in broken}
            spare = surge - len(self._stages[key, NodeStage.SURGING])
            self._create_on(owner, [node for node in broken if wanted[node]] + first(NodeStage.OLD, spare))
            ending = [node for node in broken if not wanted[node]]
            ending += first(NodeStage.LEAVING, state.available - state.desired)
        else:
            down = len(self._stages[key, NodeStage.UNAVAILABLE]) + len(broken)
            ending = broken + first(NodeStage.OLD, unavailable - down)
        for node in ending:
            for pod in self._pods_on(key, node):
                if pod.active:
                    self._remove(owner, node, pod)


def _are_settled(owner: DaemonSet, revision: Revision, pods: Sequence[Pod]) -> bool:
    """Whether a node's pods are plainly all that it needs."""
    if len(pods) != 1 or owner.spec.min_ready_seconds:
        return False
    return pods[0].ready and pods[0].active and revision.made(pods[0])
