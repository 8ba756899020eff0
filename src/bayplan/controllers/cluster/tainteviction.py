"""Deletes the pods that do not tolerate their node's NoExecute taints, or no longer do."""

from __future__ import annotations

from datetime import datetime
from functools import lru_cache

from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.progress import pinned_by_template, refused_without_end
from bayplan.objects.meta import find_condition
from bayplan.objects.nodes import Node, Taint, Toleration
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index, Overlay
from bayplan.unknowns import Cause, Unknown

# A controller whose pods are evicted from one node this many times over is taken to go on for ever.
_ENDLESS_ROUNDS = 20


@lru_cache(maxsize=1024)
def _patience(tolerations: tuple[Toleration, ...], taints: tuple[Taint, ...]) -> int | None:
    """Seconds until eviction; None for never. Of several tolerations for a taint, the first counts."""
    limits = []
    for taint in taints:
        used = next((toleration for toleration in tolerations if toleration.tolerates(taint)), None)
        if used is None:
            return 0
        if used.toleration_seconds is not None:
            limits.append(max(0, used.toleration_seconds))
    return min(limits, default=None)


def _no_execute(node: Node | None) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if taint.effect == "NoExecute") if node else ()


class TaintEvictionController(Reconciler):
    name = "taint-eviction-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._taints: dict[str, tuple[Taint, ...]] = {}
        self._due: Overlay[str, datetime] = Overlay()
        # By node and controller uid: the rounds of evictions, and when the last was.
        self._rounds: Index[str, str, tuple[int, datetime]] = Index()

    def watch(self) -> None:
        self.store.watch(Node, self._node_changed)
        if self._taints:
            self.store.watch(Pod, self._pod_changed)

    def start(self) -> None:
        for node in self.store.all(Node):
            if node.spec.taints and (taints := _no_execute(node)):
                self._note_taints(node, taints)
                for pod in self.store.pods_on(node.key):
                    if _patience(pod.spec.tolerations, taints) is not None:
                        self._review(pod, self._exposure(pod, taints))

    def _note_taints(self, node: Node, taints: tuple[Taint, ...]) -> None:
        self._taints[node.key] = taints
        self.store.watch_from_now(Pod, self._pod_changed)

    def _exposure(self, pod: Pod, taints: tuple[Taint, ...]) -> float:
        """How much of its toleration a pod had used up when the snapshot was taken."""
        limited = (taint for taint in taints if _patience(pod.spec.tolerations, (taint,)) is not None)
        tainted = min(taint.time_added or self.clock.now for taint in limited)
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        arrived = (scheduled and scheduled.last_transition_time) or pod.metadata.creation_timestamp or tainted
        return max(0.0, self.clock.since(max(tainted, arrived)))

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        taints = _no_execute(new)
        if (node := new or old) is None or taints == self._taints.get(node.key, ()):
            return
        if taints:
            self._note_taints(node, taints)
        else:
            del self._taints[node.key]
        for owner in list(self._rounds[node.key]):
            self._rounds.discard(node.key, owner)
        for pod in self.store.pods_on(node.key):
            self._review(pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            if old is not None and old.spec.node_name in self._taints:
                self._due.pop(old.key)
                self.api.ledger.withdraw(old, Cause.UNFINISHED)
        elif new.spec.node_name in self._taints and (
            old is None
            or old.spec is not new.spec
            or (refused_without_end(old) and not refused_without_end(new))
        ):
            self._review(new)

    def _review(self, pod: Pod, used_up: float = 0) -> None:
        self.api.ledger.withdraw(pod, Cause.UNFINISHED)
        seconds = _patience(pod.spec.tolerations, self._taints.get(pod.spec.node_name, ()))
        if seconds is None or pod.mirror:
            self._due.pop(pod.key)
        elif seconds == 0 or self._due.get(pod.key) is None:
            due = self.clock.after(seconds - used_up)
            self._due.put(pod.key, due)
            self.enqueue_at(pod.key, due)

    def sync(self, key: str) -> None:
        pod, due = self.store.get(Pod, key), self._due.get(key)
        if pod is None or due is None or due > self.clock.now or pod.terminating:
            return
        if refused_without_end(pod) or self._returns_to_dead_node(pod):
            # Its successor would fare the same, so it stands for them all.
            self._due.pop(key)
        elif self._keeps_returning(pod):
            # It is left running, or else it and its successors would be evicted without end.
            self._due.pop(key)
            why = f"its pods tolerate a NoExecute taint of {pod.spec.node_name} only for a while"
            reason = f"{why}, and are evicted and come back again and again"
            self.api.ledger.note(pod, Unknown(pod.ref, reason, Cause.UNFINISHED))
        else:
            self.api.record(self.name, "TaintManagerEviction", pod, f"Marking for deletion Pod {key}")
            self.api.disrupt(pod, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")

    def _returns_to_dead_node(self, pod: Pod) -> bool:
        """A Job's backoff limit ends its loop."""
        owner = pod.metadata.controller
        if pod.status.phase != "Pending" or pod.from_cluster or owner is None or owner.kind == "Job":
            return False
        node = self.store.get(Node, pod.spec.node_name)
        return node is not None and not node.ready and pinned_by_template(self.store, pod)

    def _keeps_returning(self, pod: Pod) -> bool:
        """Counts a round for each pod that was made no earlier than the last round's eviction."""
        owner, made = pod.metadata.controller, pod.metadata.creation_timestamp
        if owner is None or made is None or pod.from_cluster or pod.finished:
            return False
        rounds, last = self._rounds[pod.spec.node_name].get(owner.uid, (0, made))
        if rounds < _ENDLESS_ROUNDS and made >= last:
            self._rounds.put(pod.spec.node_name, owner.uid, (rounds + 1, self.clock.now))
        return rounds >= _ENDLESS_ROUNDS
