"""Where Longhorn's replicas are, as nodes go and come."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from bayplan.addons.longhorn import SOFT_ANTI_AFFINITY
from bayplan.addons.longhorn.reading import (
    COMPONENT,
    VOLUME,
    ReplicaCopy,
    replica_copies,
    replicas_of_claim,
    replicas_wanted,
    setting,
    volume_name,
)
from bayplan.apiserver import ApiServer
from bayplan.objects.maps import Labels
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.storage import PersistentVolume
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index, Overlay

REBUILD_S = 60
# The default of replica-replenishment-wait-interval: so long a failed replica may yet be used again.
_REPLENISH_S = 600


def is_instance_manager(pod: Pod) -> bool:
    return pod.metadata.labels.get(COMPONENT) == "instance-manager"


class ReplicaKeeper(Reconciler):
    """The half of Longhorn's manager that follows replicas. They are its own state, and no object changes.

    Only a volume in use falls behind while a node is away, and only such a volume is rebuilt.
    """

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        managers = self.store.select_pods_in(bool, LabelSelector(Labels({COMPONENT: "instance-manager"})))
        self.namespace = managers[0].metadata.namespace
        # The nodes that can hold replicas, and whether each has joined in this run. Those have no pod here.
        self.hosts = {pod.spec.node_name: False for pod in managers if pod.spec.node_name}
        self.closed = {name for name in self.hosts if not self.is_open(name)}
        # By volume: its claim's key, its replicas if the input has them, and else how many it is to have.
        self.claims: Overlay[str, str] = Overlay()
        self.copies: Overlay[str, tuple[ReplicaCopy, ...]] = Overlay()
        self.unplaced: dict[str, int | None] = {}
        self.on_node: Index[str, str, None] = Index()
        # By volume: the replicas that it lacked when it was loaded. Whatever keeps them away goes on.
        self._lacking: Overlay[str, int] = Overlay()
        self._loaded: Overlay[str, int] = Overlay()
        # The volumes that are short of replicas, and when the next is ready, if one is being built.
        self.degraded: dict[str, datetime | None] = {}
        for name, copies in replica_copies(self.store).items():
            self.place(name, copies)
            self._loaded.put(name, len(copies))
            self._lacking.put(name, max(0, (self._wanted(name) or 0) - len(copies)))
            if not all(each.is_healthy for each in copies):
                self.degraded[name] = None
        for resource in self.store.of_kind(VOLUME):
            if self.copies.get(resource.metadata.name) is None:
                self.unplaced[resource.metadata.name] = None
        for volume in self.store.all(PersistentVolume):
            self.learn(volume)

    def learn(self, volume: PersistentVolume) -> None:
        if name := volume_name(volume):
            if claim := volume.spec.claim_ref:
                self.claims.put(name, f"{claim.namespace}/{claim.name}")
            if self.copies.get(name) is None:
                self.unplaced[name] = replicas_of_claim(self.store, volume)

    def called(self, name: str) -> str:
        """A volume, as its users know it."""
        claim = self.claims.get(name)
        return f"the volume of the claim {claim}" if claim else f"the volume {name}"

    def _wanted(self, name: str) -> int | None:
        resource = self.store.find(VOLUME, f"{self.namespace}/{name}")
        return replicas_wanted(resource) if resource else None

    def number_of(self, name: str) -> int | None:
        """How many replicas a volume is to have, if the input shows that."""
        return self._wanted(name) or self._loaded.get(name) or self.unplaced.get(name)

    def place(self, name: str, copies: tuple[ReplicaCopy, ...]) -> None:
        for each in self.copies.get(name) or ():
            self.on_node.discard(each.node, name)
        self.copies.put(name, copies)
        for each in copies:
            self.on_node.put(each.node, name, None)

    def users(self, name: str) -> list[Pod]:
        claim = self.claims.get(name)
        return [pod for pod in self.store.pods_using(claim) if not pod.finished] if claim else []

    def is_in_use(self, name: str) -> bool:
        return any(pod.status.phase == "Running" for pod in self.users(name))

    def serves(self, name: str) -> bool:
        """Whether the replicas on a node can be reached."""
        node = self.store.get(Node, name)
        if node is None or not node.ready:
            return False
        if self.hosts.get(name, True):
            return True
        return any(is_instance_manager(pod) and pod.active and pod.ready for pod in self.store.pods_on(name))

    def is_open(self, name: str) -> bool:
        """Whether a node's replicas count as protected, and it may get more."""
        node = self.store.get(Node, name)
        return node is not None and not node.spec.unschedulable and self.serves(name)

    def has_safe_copy(self, name: str) -> bool:
        return any(each.is_healthy and self.is_open(each.node) for each in self.copies.get(name) or ())

    def is_reachable(self, name: str) -> bool:
        return any(each.is_healthy and self.serves(each.node) for each in self.copies.get(name) or ())

    @property
    def may_share_node(self) -> bool:
        return setting(self.store, self.namespace, SOFT_ANTI_AFFINITY) == "true"

    def free_hosts(self, name: str) -> Iterator[str]:
        """The nodes that could take another replica of a volume, the newest first."""
        taken = set() if self.may_share_node else {each.node for each in self.copies.get(name) or ()}
        return (each for each in reversed(self.hosts) if each not in taken and self.is_open(each))

    def lose(self, node: str) -> None:
        """A node's replicas are out of reach: for now or, if it is deleted, for good."""
        is_gone = self.store.get(Node, node) is None
        for name in list(self.on_node[node]):
            copies = self.copies.get(name) or ()
            if is_gone:
                self.place(name, tuple(each for each in copies if each.node != node))
            elif self.users(name) and self.is_reachable(name):
                self.place(
                    name, tuple(ReplicaCopy(node, False) if each.node == node else each for each in copies)
                )
            self.degraded.setdefault(name, None)
            self.enqueue(f"volume/{name}")

    def rebuild(self, name: str) -> bool:
        """Take the next step with a volume that is short of replicas. Whether it has gained one."""
        copies = self.copies.get(name) or ()
        healthy = tuple(each for each in copies if each.is_healthy)
        if len(healthy) >= (self.number_of(name) or 0) - (self._lacking.get(name) or 0):
            self.degraded.pop(name, None)
            return False
        stale = [each for each in copies if not each.is_healthy]
        back = next((each.node for each in stale if self.is_open(each.node)), None)
        host = back or next(self.free_hosts(name), None)
        due, soon = self.degraded.get(name), self.clock.after(REBUILD_S)
        if host is None or not (self.is_in_use(name) and self.is_reachable(name)):
            self.degraded[name] = None
        elif due is None or (back and due > soon):
            due = self.degraded[name] = (
                self.clock.after(REBUILD_S + _REPLENISH_S) if stale and not back else soon
            )
            self.enqueue_at(f"volume/{name}", due)
        elif due <= self.clock.now:
            others = [each for each in stale if each.node != host] if back else stale[1:]
            self.place(name, (*healthy, ReplicaCopy(host, True), *others))
            self.degraded[name] = None
            self.enqueue(f"volume/{name}")
            return True
        return False
