"""The end of a node: the taint, the drain, and the finalizer."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.addons.karpenter.disruption.blockers import (
    DISRUPTED_TAINT,
    DisruptionBlocker,
    is_left_alone,
    pod_blockers,
    protection,
)
from bayplan.addons.karpenter.disruption.budgets import Motive, span_of
from bayplan.addons.karpenter.disruption.survey import NodeProvisioner
from bayplan.addons.karpenter.names import DISRUPTED, POOL_LABEL
from bayplan.addons.karpenter.views import NodeClaim, NodePool
from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.reconciler import Reconciler
from bayplan.simulation.autoscaling.records import Removal

FINALIZER = "karpenter.sh/termination"
# It is followed by a node's name.
TERMINATE = "/terminate/"

_RETRY_SECONDS = 1
_LEAST_DRAIN, _FIRST_STEP = timedelta(seconds=5), timedelta(seconds=15)
# A pod that is still there this long after its grace period is no longer waited for.
_STUCK = timedelta(seconds=61)
_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Termination(NamedTuple):
    """One node on its way out."""

    motive: Motive
    began: datetime
    # When its terminationGracePeriod ends.
    deadline: datetime | None
    # The name of its NodeClaim, if it has one.
    claim: str
    replacements: tuple[str, ...] = ()
    # Whether the input shows it. Time does not pass for such a one, so the baseline keeps the input's clock.
    is_old: bool = False


class Terminator(Reconciler):
    """Drains and removes the nodes that are deleted, or whose NodeClaim or NodePool is.

    It is a part of Karpenter, whose name it has: its timers wake Karpenter, which hands them to `act`.
    """

    name = "karpenter"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By a node's name, or by a NodeClaim's if that has no node.
        self.underway: dict[str, Termination] = {}
        # By a node's name: the refs of the budgets that have refused an eviction from it.
        self._refused: dict[str, frozenset[str]] = {}
        # The namespaces of the pods that it has evicted or deleted.
        self.evicted_in: set[str] = set()
        self._watches_pods = False

    def watch(self) -> None:
        self.store.watch(Node, self._node_changed)
        self.store.watch(NodeClaim, self._claim_changed)
        self.store.watch(NodePool, self._pool_changed)
        if self._watches_pods:
            self._watch_pods()

    def _watch_pods(self) -> None:
        """Most runs terminate no node, and need not hear of every pod."""
        self._watches_pods = True
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(PodDisruptionBudget, self._budget_changed)

    def start(self) -> None:
        for claim in self.store.all(NodeClaim):
            if claim.terminating:
                self._note(claim.status.node_name or claim.key, claim, claim.metadata.deletion_timestamp)
        for node in self.store.all(Node):
            if node.terminating and FINALIZER in node.metadata.finalizers:
                self._note(node.key, self._claim_of(node.key), node.metadata.deletion_timestamp)

    def _claim_of(self, name: str) -> NodeClaim | None:
        return next((each for each in self.store.all(NodeClaim) if each.status.node_name == name), None)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is not None and new.terminating and FINALIZER in new.metadata.finalizers:
            if new.key not in self.underway:
                self._note(new.key, self._claim_of(new.key))
        elif new is None and old is not None and old.key in self.underway:
            self.enqueue_after(TERMINATE + old.key, 0)

    def _claim_changed(self, old: NodeClaim | None, new: NodeClaim | None) -> None:
        if old is not None and not old.terminating and (new is None or new.terminating):
            self._note(old.status.node_name or old.key, old)

    def _pool_changed(self, old: NodePool | None, new: NodePool | None) -> None:
        """A pool owns its NodeClaims, whether or not the input shows them and says so."""
        if old is None or new is not None or not old.is_played or "orphan" in old.metadata.finalizers:
            return
        claims = {each.status.node_name or each.key: each for each in self.store.all(NodeClaim)}
        for name, claim in claims.items():
            if claim.pool == old.key:
                self._note(name, claim)
        if not self.store.gaps.was_read("NodeClaim"):
            for node in self.store.all(Node):
                if node.metadata.labels.get(POOL_LABEL) == old.key:
                    self._note(node.key, NodeClaim(spec=old.spec.template.spec))

    def _note(self, name: str, claim: NodeClaim | None, since: datetime | None = None) -> None:
        if name not in self.underway:
            self.begin(name, claim, Motive.DELETED, since=since)

    def begin(
        self,
        name: str,
        claim: NodeClaim | None,
        motive: Motive,
        replacements: tuple[str, ...] = (),
        since: datetime | None = None,
    ) -> None:
        """Have a node terminated. It writes nothing yet. `since` is for one that the input shows deleted."""
        began, grace = since or self.clock.now, span_of(self._grace_period(name, claim))
        deadline, claimed = None if grace is None else began + grace, claim.key if claim else ""
        self.underway[name] = Termination(motive, began, deadline, claimed, replacements, since is not None)
        self.enqueue_after(TERMINATE + name, 0)

    def _grace_period(self, name: str, claim: NodeClaim | None) -> str | None:
        if claim is not None:
            return claim.spec.termination_grace_period
        # With no NodeClaim in sight, the pool that the input shows is the best evidence.
        node = self.store.get(Node, name)
        pool = node.metadata.labels.get(POOL_LABEL) if node else None
        loaded = (each for each in self.store.gaps.loaded if isinstance(each, NodePool) and each.key == pool)
        return next((each.spec.template.spec.termination_grace_period for each in loaded), None)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is not None and pod.spec.node_name in self.underway:
            self.enqueue_after(TERMINATE + pod.spec.node_name, _RETRY_SECONDS)

    def _budget_changed(self, old: Object | None, _new: Object | None) -> None:
        for name, refs in self._refused.items():
            if old is not None and old.ref in refs:
                self.enqueue_after(TERMINATE + name, _RETRY_SECONDS)

    def act(self, karpenter: NodeProvisioner, key: str) -> None:
        name = key.removeprefix(TERMINATE)
        if (termination := self.underway.get(name)) is None:
            return
        if not self._watches_pods:
            self._watch_pods()
        self._refused.pop(name, None)
        if (node := self.store.get(Node, name)) is not None:
            node = self._mark(node)
            if not self._drain(node, termination):
                return
            if machine := karpenter.machine(node):
                karpenter.remove(
                    node, Removal(machine, self.clock.now, termination.motive.value, termination.replacements)
                )
            else:
                self.store.remove(node)
        if claim := self.store.get(NodeClaim, termination.claim):
            self.store.remove(claim)
        karpenter.booting.pop(name, None)
        del self.underway[name]

    def _mark(self, node: Node) -> Node:
        meta = node.metadata
        if not node.terminating:
            finalizers = tuple(dict.fromkeys((*meta.finalizers, FINALIZER)))
            meta = replace(meta, finalizers=finalizers, deletion_timestamp=self.clock.now)
        marked = replace(tainted(node), metadata=meta)
        if marked != node:
            self.store.put(marked)
        return marked

    def _wake(self, name: str, moment: datetime) -> None:
        """In ever longer steps: a timer cannot be taken back, and a far one would outlast a quick drain."""
        termination = self.underway[name]
        if not termination.is_old:
            moment = min(moment, self.clock.now + max(self.clock.now - termination.began, _FIRST_STEP))
        self.enqueue_at(TERMINATE + name, moment, background=termination.is_old)

    def wait_for_old(self) -> None:
        """Let time pass for the terminations that the input shows, as they use up the budgets."""
        for name, each in self.underway.items():
            if each.is_old:
                self.underway[name] = each._replace(is_old=False)
                self.enqueue_after(TERMINATE + name, 0)

    def _awaited(self, name: str) -> list[Pod]:
        now = self.clock.now
        pods = (pod for pod in self.store.pods_on(name) if not is_left_alone(pod))
        return [pod for pod in pods if (end := pod.metadata.deletion_timestamp) is None or now < end + _STUCK]

    def _drain(self, node: Node, termination: Termination) -> bool:
        """Evict the pods of the first wave that has any. True once none is left."""
        name, pods = node.key, self._awaited(node.key)
        if not pods:
            earliest = termination.began + _LEAST_DRAIN
            if self.clock.now < earliest:
                self.enqueue_at(TERMINATE + name, earliest)
            return self.clock.now >= earliest
        if termination.deadline is not None:
            pods = [pod for pod in pods if not self._force(pod, termination.deadline)]
        first = min(map(_wave, pods), default=None)
        # The requests race, so which of them gets a budget's last disruption is chance.
        for pod in self.api.random.sample(pods, len(pods)):
            if (end := pod.metadata.deletion_timestamp) is not None:
                may_linger = not node.ready or bool(pod.metadata.finalizers)
                self.enqueue_at(TERMINATE + name, end + _STUCK, background=not may_linger)
            elif _wave(pod) == first:
                self._evict(pod)
        return False

    def _force(self, pod: Pod, deadline: datetime) -> bool:
        """Delete a pod, past any budget, once only its own grace period is left before the deadline."""
        if (end := pod.metadata.deletion_timestamp) is not None and end <= max(deadline, self.clock.after(1)):
            return False
        due = deadline - timedelta(seconds=min(pod.spec.termination_grace_period_seconds, 2**31))
        if self.clock.now < due:
            self._wake(pod.spec.node_name, due)
            return False
        self.api.delete(pod, grace_seconds=max(int(-self.clock.since(deadline)), 1))
        self._record(pod, "Deleted")
        return True

    def _evict(self, pod: Pod) -> None:
        name = pod.spec.node_name
        if annotated := protection(pod, self.clock.now):
            if annotated.until is not None:
                self._wake(name, annotated.until)
        elif refusal := self.api.evict(pod):
            self._refused[name] = self._refused.get(name, frozenset()).union(refusal.causes)
        else:
            self._record(pod, "Evicted")

    def _record(self, pod: Pod, reason: str) -> None:
        self.evicted_in.add(pod.metadata.namespace)
        self.api.record(self.name, reason, pod, f"Draining {pod.spec.node_name}")

    def blockers(self, name: str) -> Iterator[DisruptionBlocker]:
        """What holds up the drain of a node. A deadline ends them all."""
        awaited, deadline = {pod.key for pod in self._awaited(name)}, self.underway[name].deadline
        for each in pod_blockers(self.store, name, self.clock.now):
            if each.pod is not None and each.pod.key in awaited:
                yield each._replace(until=min(filter(None, (each.until, deadline)), default=None))


def tainted(node: Node) -> Node:
    if any(taint.key == DISRUPTED for taint in node.spec.taints):
        return node
    return replace(node, spec=replace(node.spec, taints=(*node.spec.taints, DISRUPTED_TAINT)))


def _wave(pod: Pod) -> tuple[bool, bool]:
    """Ordinary pods go first, then those of DaemonSets, and then the critical ones of each."""
    is_daemon = any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references)
    return pod.spec.priority_class_name in _CRITICAL, is_daemon
