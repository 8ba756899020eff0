"""Lifts the budget of a cordoned node's instance manager once the node can be spared, and puts it back."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from bayplan.addons.longhorn import POLICY, holds
from bayplan.addons.longhorn.reading import (
    COMPONENT,
    REPLICA,
    SETTING,
    VOLUME,
    DrainPolicy,
    ReplicaCopy,
    attached_without_pod,
    drain_policy,
    volume_name,
    volumes_of,
)
from bayplan.addons.longhorn.replicas import REBUILD_S, ReplicaKeeper, is_instance_manager
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.own_budgets import drop_budget, keep_budget
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget, Withheld
from bayplan.objects.storage import PersistentVolume
from bayplan.store.forkable import Index
from bayplan.unknowns import Assumption, Cause

# Longhorn gives these Deployments a budget while any volume is attached.
_SIDECARS = ("csi-attacher", "csi-provisioner")
_TYPE = "longhorn.io/instance-manager-type"


class LonghornManager(ReplicaKeeper):
    """Keys are `node/NAME` and `volume/NAME`."""

    name = "longhorn-manager"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By node: the budgets that it has lifted, to be made again.
        self._lifted: Index[str, str, PodDisruptionBudget] = Index()
        self._by_hand: Index[str, str, None] = Index()
        # The cordoned nodes with a budget that is yet to be lifted.
        self._holding: dict[str, None] = {}
        # By node: when its replicas will have been moved.
        self._evictions: dict[str, datetime] = {}
        for node, name in attached_without_pod(self.store):
            self._by_hand.put(node, name, None)

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch_all_but_pods(self._other_changed)

    def start(self) -> None:
        self.queue.update(dict.fromkeys(f"node/{name}" for name in sorted(self.closed)))
        self._wake(volumes=True)

    def _wake(self, *, volumes: bool = False) -> None:
        self.queue.update(dict.fromkeys(f"node/{name}" for name in self._holding))
        if volumes:
            self.queue.update(dict.fromkeys(f"volume/{name}" for name in self.degraded))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or not pod.spec.node_name:
            return
        if COMPONENT in pod.metadata.labels:
            self.enqueue(f"node/{pod.spec.node_name}")
        elif pod.spec.volumes and (self._holding or self.degraded):
            for volume in volumes_of(self.store, pod):
                self._wake()
                if (name := volume_name(volume)) in self.degraded:
                    self.enqueue(f"volume/{name}")

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj is not None
        if isinstance(obj, Node):
            if old is None:
                self.hosts[obj.key] = True
                self.closed.add(obj.key)
            self.enqueue(f"node/{obj.key}")
        elif isinstance(new, PersistentVolume):
            self.learn(new)
        elif isinstance(obj, PersistentVolume):
            self.unplaced.pop(volume_name(obj), None)
        elif obj.group_kind == VOLUME and new is None:
            self.place(obj.metadata.name, ())
            self.unplaced.pop(obj.metadata.name, None)
        elif obj.group_kind in (VOLUME, SETTING):
            if self.copies.get(obj.metadata.name):
                self.degraded.setdefault(obj.metadata.name, None)
            self._wake(volumes=True)

    def sync(self, key: str) -> None:
        kind, _, name = key.partition("/")
        if kind == "volume":
            if self.rebuild(name):
                self._wake()
        elif name in self.hosts:
            self._follow(name)
            self._keep_budgets(name)

    def _follow(self, name: str) -> None:
        """Note whether a node is open, and what it holds if it is out of reach."""
        if not self.serves(name):
            self.lose(name)
        was_closed = name in self.closed
        if self.store.get(Node, name) is None:
            del self.hosts[name]
            self.closed.discard(name)
        elif self.is_open(name):
            self.closed.discard(name)
        else:
            self.closed.add(name)
        if was_closed != (name in self.closed):
            self._wake(volumes=was_closed)

    def _keep_budgets(self, name: str) -> None:
        node = self.store.get(Node, name)
        self._holding.pop(name, None)
        if node is None or not node.spec.unschedulable:
            self._evictions.pop(name, None)
            if self.is_open(name):
                self._put_back(name)
            return
        for pod, budget in list(self._budgets_on(name)):
            if hold := self._hold(name, pod):
                keep_budget(self.api, budget.metadata, budget.spec, hold)
                self._holding[name] = None
            else:
                self._lift(name, budget, f"No volume needs {name} any more")
                self._note_assumptions(pod)
        if len(self.closed) == len(self.hosts):
            self._lift_sidecars(name)

    def _put_back(self, name: str) -> None:
        for budget in [*self._lifted[name].values(), *(each for _, each in self._budgets_on(name))]:
            self._lifted.discard(name, budget.key)
            keep_budget(self.api, budget.metadata, budget.spec)

    def _lift_sidecars(self, name: str) -> None:
        """While another node is open, their pods move there and their budgets are in no one's way."""
        for each in _SIDECARS:
            found = self.store.get(PodDisruptionBudget, f"{self.namespace}/{each}")
            if found and self._has_attached_volume():
                self._holding[name] = None
            elif found:
                self._lift(name, found, "No volume is attached")

    def _has_attached_volume(self) -> bool:
        return any(holds.attachment_hold(self, each, list(self._by_hand[each])) for each in self.hosts)

    def _lift(self, node: str, budget: PodDisruptionBudget, why: str) -> None:
        self._lifted.put(node, budget.key, budget)
        drop_budget(self.api, self.name, budget.key, why)

    def _budgets_on(self, node: str) -> Iterator[tuple[Pod, PodDisruptionBudget]]:
        """Longhorn's own, which are named after their pods. One that a user wrote stays."""
        for pod in self.store.pods_on(node):
            if is_instance_manager(pod) and pod.active and pod.ready:
                for budget in self.store.selecting(PodDisruptionBudget, pod):
                    labels = budget.spec.selector.match_labels if budget.spec.selector else {}
                    if budget.metadata.name == pod.metadata.name or node in labels.values():
                        yield pod, budget

    def _hold(self, node: str, manager: Pod) -> Withheld | None:
        policy = drain_policy(self.store, self.namespace) or DrainPolicy.LAST_REPLICA
        if policy in holds.EVICTS:
            self._evict_replicas(node, policy)
        attached = holds.attachment_hold(self, node, list(self._by_hand[node]))
        if attached or manager.metadata.labels.get(_TYPE) == "engine":
            return attached
        return holds.replica_hold(self, node, policy)

    def _evict_replicas(self, node: str, policy: DrainPolicy) -> None:
        moves = {name: next(self.free_hosts(name), None) for name in holds.guarded(self, node, policy)}
        if not any(moves.values()):
            return
        if node not in self._evictions:
            self._evictions[node] = self.clock.after(REBUILD_S)
            self.enqueue_at(f"node/{node}", self._evictions[node])
        elif self._evictions[node] <= self.clock.now:
            del self._evictions[node]
            for name, host in moves.items():
                if host:
                    others = (each for each in self.copies.get(name) or () if each.node != node)
                    self.place(name, (*others, ReplicaCopy(host, True)))

    def _note_assumptions(self, manager: Pod) -> None:
        policy = drain_policy(self.store, self.namespace)
        said = {
            "policy": policy is None and f"Longhorn's {POLICY} is assumed to be its default.",
            "replicas": (self.unplaced or not self.store.of_kind(REPLICA))
            and policy is not DrainPolicy.ALWAYS
            and "The input lacks Longhorn's Replicas, so each volume is assumed to have a healthy one on"
            " another node. Longhorn then lifts a cordoned node's budget once its volumes are detached.",
            "rebuild": self.store.of_kind(REPLICA)
            and "Longhorn is assumed to have room for a new replica on any of its nodes, and to build"
            " one in a minute.",
        }
        for topic, sentence in said.items():
            if isinstance(sentence, str):
                self.api.ledger.note(manager, Assumption(sentence, Cause.NOT_PLAYED), topic)
