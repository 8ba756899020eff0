"""The scheduler's view of a store: columns that are derived from it, and follow its changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import partial
from typing import Self, TypeVar, cast

import numpy as np

from bayplan import fast_paths
from bayplan.objects.devices import DeviceClass, classes_by_resource
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import TOPOLOGY_LABELS, Pod
from bayplan.objects.policy import Namespace
from bayplan.scheduler.cache.demand import Demand, demand_of
from bayplan.scheduler.cache.domain_counts import DomainCounts, DomainCountsCache, Query
from bayplan.scheduler.cache.footprint import footprint_in
from bayplan.scheduler.cache.nodes import NodeTable
from bayplan.scheduler.cache.reservations import HeldTerm, Reservation, may_attach, reservations_of
from bayplan.scheduler.cache.usage import FreeResources, ResourceUsage
from bayplan.store import Store
from bayplan.store.forkable import Index, Overlay, shallow_copy
from bayplan.store.labels import SelectorIndex
from bayplan.versions import Release
from bayplan.versions.gates import POD_TOPOLOGY_LABELS_ADMISSION


class Tracker:
    """State that a plugin keeps about one cluster. It is made on first use, and anew when the rows change."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def pod_changed(self, pod: Pod, row: int, sign: int) -> None:
        """A pod has come to a node, with a sign of 1, or has left it, with -1."""

    def pod_started(self, pod: Pod, row: int) -> None:
        """A placed pod has a new start time."""

    def object_changed(self, old: Object | None, new: Object | None) -> None:
        """Anything but a pod or a node has changed."""

    def _outlives_rows(self) -> bool:
        """The rows have changed. True if it has moved or dropped all that it knew by row, and is kept."""
        return False

    def _prepare_in(self, cluster: Cluster) -> None:
        """Have another cluster work out, of its own state, what this tracker has been asked."""

    def fork(self, cluster: Cluster) -> Self | None:
        """A copy for a forked cluster. With None, the fork makes its own."""
        return None

    def copy_for(self, cluster: Cluster) -> Self:
        twin = shallow_copy(self)
        twin.cluster = cluster
        return twin


T = TypeVar("T", bound=Tracker)
_MAX_TOUCHED = 100_000
# What a user's plugin may raise. Its exit code must not pass for a verdict.
FAULTS = (Exception, SystemExit)


class Cluster:
    """What plugins know of a cluster: its nodes as rows, the room left on them, and counts of its pods.

    Call `refresh` before reading. Columns stay the same objects for as long as `epoch` stays the same, and
    change in place as pods come and go. Only the scheduler tells it of changes.
    """

    def __init__(self, store: Store, release: Release) -> None:
        self.store, self.release = store, release
        # What a placed pod counts for.
        self.footprint = footprint_in(release)
        # The class whose devices provide each extended resource. It is replaced, and never changed.
        self.resource_classes = classes_by_resource(store.all(DeviceClass), release)
        # Whether a pod counts as fitting nowhere if its volume will never be made. kube-scheduler's filters
        # pass such a pod, and it then waits in vain.
        self.foresees_binding = True
        # Counts the changes after which what a plugin prepared for a pod is stale.
        self.epoch = 0
        # Counts every change that could alter a decision.
        self.version = 0
        self.nodes = NodeTable(())
        self.free: ResourceUsage = FreeResources(self.nodes)
        # By row: at least as many as the volumes that its pods attach.
        self.mounts = self.nodes.column()
        # By row: counts the changes to its pods.
        self.row_versions: list[int] = []
        # The rows whose pods have lately changed, in order, each with the demand that came to it if one did.
        # Only a new epoch empties it.
        self.touched: list[tuple[int, Demand | None]] = []
        self.priorities: Counter[int] = Counter()
        # Node name → pod key → the pod that preemption has made room for there.
        self.nominated: Index[str, str, Pod] = Index()
        # What nominated pods will take, by their priority.
        self.promised: dict[int, ResourceUsage] = {}
        self._nominations: dict[str, Pod] = {}
        self._holders: Index[Reservation, tuple[str, int], str] = Index()
        self._held_terms: SelectorIndex[HeldTerm] = SelectorIndex()
        self._counts = DomainCountsCache(store, self.nodes)
        self._trackers: dict[object, Tracker] = {}
        # By a method of Tracker: those that override it, each with its key and its own method.
        self._listeners: dict[str, list[tuple[object, Callable[..., None]]]] = {}
        # What a tracker raised as it followed a change, for the plugin that next asks for it.
        self._faults: dict[object, BaseException] = {}
        self._built = False
        # By name: the nodes that have changed since the table was made, in the order of their first change.
        self._changed: dict[str, Node | None] = {}
        # The store may list a node that has come back in its old place.
        self._departed: Overlay[str, bool] = Overlay()
        self._has_returners = False
        self._rows_stale = True

    def fork(self, store: Store) -> Cluster:
        self.refresh()
        twin = shallow_copy(self)
        twin.store, twin.free, twin.mounts = store, self.free.copy(), self.mounts.copy()
        twin.row_versions, twin.priorities = self.row_versions.copy(), self.priorities.copy()
        twin.nominated, twin._nominations = self.nominated.fork(), self._nominations.copy()
        twin.promised = {priority: usage.copy() for priority, usage in self.promised.items()}
        twin._holders, twin._held_terms = self._holders.fork(), self._held_terms.fork()
        twin._counts, twin._changed, twin.touched = DomainCountsCache(store, self.nodes), {}, []
        twin._departed = self._departed.fork()
        twin._trackers, twin._faults, twin._listeners = {}, self._faults.copy(), {}
        for key, tracker in self._trackers.items():
            try:
                if made := tracker.fork(twin):
                    twin._trackers[key] = made
            except FAULTS as error:
                twin._give_up(key, error)
        return twin

    def prepare_as(self, fork: Cluster) -> None:
        """Work out here what a fork had to, so that the next forks inherit it. No decision changes."""
        if fast_paths.enabled:
            self.refresh()
            for tracker in fork._trackers.values():
                tracker._prepare_in(self)

    def pods_at(self, row: int) -> list[Pod]:
        """The pods that take room on a node: terminating ones do, finished ones do not."""
        return [pod for pod in self.store.pods_on(self.nodes.names[row]) if not pod.finished]

    def backed_by_devices(self, pod: Pod) -> Sequence[str]:
        """The extended resources of a pod that a DeviceClass provides, on nodes that do not list them."""
        if not self.resource_classes:
            return ()
        return [name for name in demand_of(pod).amounts if name in self.resource_classes]

    def nominated_at(self, row: int, priority: int) -> list[Pod]:
        """The nominated pods that a pod of this priority must leave room for."""
        return [pod for pod in self.nominated[self.nodes.names[row]].values() if pod.priority >= priority]

    @property
    def nominees(self) -> Collection[Pod]:
        return self._nominations.values()

    def rows_below(self, priority: int, pods: Iterable[Pod]) -> list[int]:
        """The rows on which those of some pods take room that are below a priority."""
        rows = self.nodes.rows
        lesser = (pod for pod in pods if (pod.spec.priority or 0) < priority and not pod.finished)
        return [rows[pod.spec.node_name] for pod in lesser if pod.spec.node_name in rows]

    def count(self, query: Query) -> DomainCounts:
        return self._counts.of_query(query)

    def count_holders(self, reservation: Reservation) -> DomainCounts:
        return self._counts.of_reservation(reservation, self._holders[reservation].values())

    def holders(self, reservation: Reservation) -> list[tuple[str, str]]:
        """The key and the node of each pod that holds a reservation."""
        return [(key, node_name) for (key, _), node_name in self._holders[reservation].items()]

    @property
    def has_terms(self) -> bool:
        return bool(self._held_terms)

    def terms_matching(self, pod: Pod) -> list[HeldTerm]:
        """The terms of placed pods whose label selector matches a pod, in whatever namespace."""
        return self._held_terms.matching(pod.metadata.labels)

    def tracker(self, kind: type[T], *args: Hashable) -> T:
        tracker = self._trackers.get((kind, args))
        if tracker is None:
            if fault := self._faults.pop((kind, args), None):
                raise fault
            tracker = self._trackers[kind, args] = kind(self, *args)
            self._listeners = {}
        return cast("T", tracker)

    def _tell_trackers(self, method: str, *news: object) -> None:
        listeners = self._listeners.get(method)
        if listeners is None:
            listeners = self._listeners[method] = [
                (key, getattr(each, method))
                for key, each in self._trackers.items()
                if getattr(type(each), method) is not getattr(Tracker, method)
            ]
        for key, hear in listeners:
            try:
                hear(*news)
            except FAULTS as error:
                self._give_up(key, error)

    def _give_up(self, key: object, fault: BaseException) -> None:
        self._trackers.pop(key, None)
        self._faults[key], self._listeners = fault, {}
        self.epoch += 1

    def refresh(self) -> None:
        if self._rows_stale:
            self._lay_out()
        elif self._changed:
            self.nodes = self.nodes.retainted(filter(None, self._changed.values()))
        elif not self._counts.full and len(self.touched) < _MAX_TOUCHED:
            return
        self._changed, self._rows_stale, self._has_returners = {}, False, False
        self._drop_counts()

    def _drop_counts(self) -> None:
        self._counts = DomainCountsCache(self.store, self.nodes)
        self.epoch += 1
        self.touched = []

    def _lay_out(self) -> None:
        if not self._built:
            self._built = True
            placed = [pod for pod in self.store.all(Pod) if pod.spec.node_name and not pod.finished]
            self.priorities.update(pod.spec.priority or 0 for pod in placed)
            for pod in placed:
                if reservations := reservations_of(pod, self.release):
                    self._hold(pod, reservations, 1)
        free, mounts = self.free, self.mounts
        listed = partial(self.store.all, Node)
        _, table, sources, _ = self.nodes.moved(self._changed, listed, in_order=not self._has_returners)
        self.nodes = table
        arrivals = [(row, pod) for row in np.flatnonzero(sources < 0).tolist() for pod in self.pods_at(row)]
        taken = [(row, self.footprint(pod)) for row, pod in arrivals]
        self.free, self.mounts = FreeResources(table, taken), table.column()
        for row, pod in arrivals:
            if pod.spec.volumes and (count := sum(map(may_attach, pod.spec.volumes))):
                self.mounts[row] += count
        kept = np.flatnonzero(sources >= 0)
        self.free.take_over(free, kept, sources[kept])
        self.mounts[kept] = mounts[sources[kept]]
        self.row_versions, self.promised = [0] * table.size, {}
        self._trackers = {key: each for key, each in self._trackers.items() if each._outlives_rows()}
        self._listeners = {}
        for pod in self._nominations.values():
            self._promise(pod, 1)

    def node_changed(self, old: Node | None, new: Node | None) -> bool:
        """Note a change to a node. Returns whether it is one that scheduling can see."""
        name = cast("Node", new or old).metadata.name
        self._changed[name] = new
        if new is None:
            self._departed.put(name, True)
        elif old is None and self._departed.get(name):
            self._has_returners = True
        if old is None or new is None or _fixed_part(old) != _fixed_part(new):
            self._rows_stale = True
        elif old.spec == new.spec:
            return False
        self.version += 1
        return True

    def object_changed(self, old: Object | None, new: Object | None) -> None:
        self.epoch += 1
        self.version += 1
        if isinstance(old or new, Namespace):
            self._drop_counts()
        elif isinstance(old or new, DeviceClass):
            self.resource_classes = classes_by_resource(self.store.all(DeviceClass), self.release)
        if self._trackers:
            self._tell_trackers("object_changed", old, new)

    def pod_changed(self, pod: Pod, sign: int) -> None:
        """A pod has come to its node, with a sign of 1, or has left it, with -1."""
        self.version += 1
        if not self._built:
            return
        spec = pod.spec
        self.priorities[spec.priority or 0] += sign
        if reservations := reservations_of(pod, self.release):
            self._hold(pod, reservations, sign)
        row = self.nodes.rows.get(spec.node_name)
        if row is not None:
            self.row_versions[row] += 1
            self.free.change(demand := self.footprint(pod), row, sign)
            self.touched.append((row, demand if sign > 0 else None))
            if spec.volumes:
                self.mounts[row] += sign * sum(map(may_attach, spec.volumes))
            for counts in self._counts.counting(pod, reservations):
                counts.change(row, sign)
            if self._trackers:
                self._tell_trackers("pod_changed", pod, row, sign)

    def pod_marked(self, old: Pod, new: Pod) -> None:
        """As if a placed pod had left and come back, where only its metadata is new, as on a deletion."""
        self.version += 1
        row = self.nodes.rows.get(new.spec.node_name) if self._built else None
        if row is not None:
            self.row_versions[row] += 1
            self.touched.append((row, None))
            for pod, sign in (old, -1), (new, 1):
                for counts in self._counts.of_queries_for(pod):
                    counts.change(row, sign)
                if self._trackers:
                    self._tell_trackers("pod_changed", pod, row, sign)

    def counts_by_binding(self, pod: Pod) -> bool:
        """Whether the labels that binding gives a pod may change what selects it."""
        return self.release.has(POD_TOPOLOGY_LABELS_ADMISSION) and (
            self._counts.reads_topology or not pod.metadata.labels.keys().isdisjoint(TOPOLOGY_LABELS)
        )

    def taker(self, pod: Pod) -> Callable[[int, Demand], None]:
        """A function that takes a row's room for a pod of this one's batch, and counts it there.

        `batch_came` must follow, once the pods are in the store.
        """
        counted_in = self._counts.counting(pod, reservations_of(pod, self.release))
        change, touch = self.free.change, self.touched.append

        def take(row: int, demand: Demand) -> None:
            change(demand, row, 1)
            touch((row, demand))
            for counts in counted_in:
                counts.change(row, 1)

        return take

    def batch_came(self, pods: list[Pod], rows: list[int]) -> None:
        """Do for a placed batch what `pod_changed` does and `taker` has not.

        An earlier pod must hold all their reservations.
        """
        first = pods[0]
        self.version += len(pods)
        self.priorities[first.priority] += len(pods)
        for row in rows:
            self.row_versions[row] += 1
        if mounts := sum(map(may_attach, first.spec.volumes)):
            np.add.at(self.mounts, rows, mounts)
        for place, reservation in enumerate(reservations_of(first, self.release)):
            self._holders.put_all(reservation, {(pod.key, place): pod.spec.node_name for pod in pods})
        if self._trackers:
            for pod, row in zip(pods, rows, strict=True):
                self._tell_trackers("pod_changed", pod, row, 1)

    def pods_started(self, pods: Iterable[Pod]) -> None:
        """Note that placed pods have start times now, which rank them among the victims of a preemption."""
        self.version += 1
        rows, versions = self.nodes.rows, self.row_versions
        for pod in pods:
            if (row := rows.get(pod.spec.node_name)) is not None:
                versions[row] += 1
                if self._trackers:
                    self._tell_trackers("pod_started", pod, row)

    def _hold(self, pod: Pod, reservations: list[Reservation], sign: int) -> None:
        key, holders = pod.key, self._holders
        for place, reservation in enumerate(reservations):
            if sign > 0:
                is_alone = holders.put(reservation, (key, place), pod.spec.node_name)
            else:
                is_alone = holders.discard(reservation, (key, place))
            if is_alone and isinstance(reservation, HeldTerm):
                self.epoch += 1
                if (selector := reservation.term.label_selector) is not None:
                    (self._held_terms.put if sign > 0 else self._held_terms.discard)(selector, reservation)

    def nominate(self, pod: Pod) -> None:
        """Hold room for a pod on the node that its status names."""
        self._nominations[pod.key] = pod
        self.nominated.put(pod.status.nominated_node_name, pod.key, pod)
        self._promise(pod, 1)

    def withdraw(self, key: str) -> Pod | None:
        """Stop holding room for a pod, and return it if there was any."""
        pod = self._nominations.pop(key, None)
        if pod is not None:
            self.nominated.discard(pod.status.nominated_node_name, key)
            self._promise(pod, -1)
            if not self._nominations:
                self.promised = {}
        return pod

    def _promise(self, pod: Pod, sign: int) -> None:
        self.version += 1
        row = self.nodes.rows.get(pod.status.nominated_node_name)
        if row is not None:
            self.row_versions[row] += 1
            self.touched.append((row, None))
            if pod.priority not in self.promised:
                self.promised[pod.priority] = ResourceUsage(self.nodes)
            self.promised[pod.priority].change(self.footprint(pod), row, sign)


def only_tainted(old: Node, new: Node) -> bool:
    """Whether all that scheduling sees of a change to a node is that it gained taints or a cordon."""
    before, after = old.spec, new.spec
    is_closed = after.unschedulable >= before.unschedulable and set(before.taints) <= set(after.taints)
    return is_closed and _fixed_part(old) == _fixed_part(new)


def _fixed_part(node: Node) -> tuple[object, ...]:
    return node.metadata.labels, node.allocatable, node.status.images, node.declared_features
