"""The base of the programs that add and remove nodes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from bayplan.apiserver import ApiServer
from bayplan.objects.meta import find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.simulation.autoscaling.records import Fate, Launch, Machine, Prospect, Removal
from bayplan.simulation.autoscaling.settings import Autoscaling
from bayplan.simulation.new_nodes import Image

if TYPE_CHECKING:
    from bayplan.scheduler.scheduler import Scheduler

_JOIN = "/join/"


class Booting(NamedTuple):
    """A node that was launched, and has not joined yet."""

    node: Node
    # The node of the loaded cluster whose volume drivers, devices and static pods it has too, if any.
    copied: str = ""


class NodeAutoscaler(Reconciler):
    """Launches nodes for the pods that kube-scheduler marks unschedulable, and removes those it can spare.

    A subclass decides in `act`, and answers `prospect` and `fate` without changing anything. The world sets
    `scheduler` and `settings`, and seats the DaemonSet pods of the nodes in `arrived`.
    """

    # As answers name it, such as "the cluster autoscaler".
    program: ClassVar[str]
    scheduler: Scheduler

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self.settings = Autoscaling()
        self.launches: list[Launch] = []
        self.removals: list[Removal] = []
        self.booting: dict[str, Booting] = {}
        self.arrived: list[str] = []
        # The names of the launched nodes that have come, whether or not they are still there.
        self.joined: set[str] = set()
        # By pool: what the API server said as it last refused one of its new nodes.
        self.refused_nodes: dict[str, str] = {}
        # The zones in which nothing can be launched.
        self.lost_zones: set[str] = set()
        # While it is held, the keys that it will act on afterwards.
        self._deferred: dict[str, None] | None = None

    def act(self, key: str) -> None:
        """As `sync`, for the keys that the subclass has queued."""
        raise NotImplementedError

    def machine(self, node: Node) -> Machine | None:
        """None for a node that is not in one of its pools."""
        raise NotImplementedError

    def prospect(self, pod: Pod) -> Prospect:
        raise NotImplementedError

    def fate(self, node: Node) -> Fate:
        """For a node of its own."""
        raise NotImplementedError

    def begin_shrinking(self) -> None:
        """From now on also remove the nodes that it can spare, which no other question plays."""
        raise NotImplementedError

    def pool_names(self) -> Iterable[str]:
        """All by which --max can name one of its pools."""
        return ()

    def reconsider(self) -> None:
        """Its `settings` have changed."""

    def assumptions(self) -> Iterable[str]:
        """Sentences about what it has taken for granted so far."""
        return ()

    def unschedulable_pods(self) -> list[Pod]:
        """Those that wait for no preemption either."""
        return [pod for pod in self.store.pods_on("") if is_unschedulable(pod)]

    def launch(self, launch: Launch, booting: Booting) -> None:
        name = booting.node.key
        self.launches.append(launch)
        self.booting[name] = booting
        _, pool, instance_type, zone = launch.machine[:4]
        where = f" in {zone}" if zone else ""
        self.api.record(self.name, "Launched", booting.node, f"{instance_type or 'A node'} of {pool}{where}")
        self.enqueue_at(_JOIN + name, launch.joins)

    def remove(self, node: Node, removal: Removal) -> None:
        self.removals.append(removal)
        self.api.record(self.name, "RemovingNode", node, removal.reason)
        self.store.remove(node)

    def lose_zones(self, zones: Iterable[str]) -> None:
        """Nothing can be launched there any more, and what is on its way there never comes."""
        self.lost_zones.update(zones)
        for name in [name for name, each in self.booting.items() if each.node.zone[1] in self.lost_zones]:
            del self.booting[name]

    @property
    def is_held(self) -> bool:
        return self._deferred is not None

    def hold(self) -> None:
        """Decide nothing until `resume`. The nodes that are on their way still join."""
        self._deferred = self._deferred or {}

    def resume(self) -> None:
        self.queue.update(self._deferred or {})
        self._deferred = None

    def sync(self, key: str) -> None:
        if key.startswith(_JOIN):
            booting = self.booting.get(name := key.removeprefix(_JOIN))
            if booting is not None and booting.node.zone[1] not in self.lost_zones:
                self._join(self.booting.pop(name))
        elif self._deferred is not None:
            self._deferred[key] = None
        else:
            self.act(key)

    def _join(self, booting: Booting) -> None:
        node = self.api.create(booting.node)
        if isinstance(node, Node):
            self.api.record(self.name, "RegisteredNode", node)
            self.arrived.append(node.key)
            self.joined.add(node.key)
            if booting.copied:
                store = self.store if self.store.get(Node, booting.copied) else self.api.dump
                Image(store, booting.copied).install(self.api, node)
        else:
            pools = (each.machine.pool for each in self.launches if each.machine.name == booting.node.key)
            self.refused_nodes |= dict.fromkeys(pools, node.message)


def is_unschedulable(pod: Pod) -> bool:
    scheduled = find_condition(pod.status.conditions, "PodScheduled")
    waits = pod.active and not pod.spec.node_name and not pod.status.nominated_node_name
    return waits and scheduled is not None and scheduled.reason == "Unschedulable"
