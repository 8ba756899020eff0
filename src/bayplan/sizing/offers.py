"""What one more node of a pool would offer, asked of the scheduler itself."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from bayplan.controllers.workloads.daemon_pods import target_node
from bayplan.findings.stakes.ties import disk_ties
from bayplan.findings.unschedulable.causes import group_nodes
from bayplan.findings.unschedulable.shared_reasons import lacks_room
from bayplan.objects.nodes import HOSTNAME
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.demand import demand_of
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.scheduler.cache.reservations import host_ports
from bayplan.scheduler.framework import FixedFilter, Unfit
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.plugins.node_resources_fit import Fit
from bayplan.scheduler.search import all_feasible
from bayplan.scheduler.shape import Shape
from bayplan.simulation.nodes.joining import names_in, register
from bayplan.simulation.world import World
from bayplan.sizing.pools import Pool
from bayplan.store import Store

# What these say of a pod and a node holds whatever else is placed or added.
_FIXED_FILTERS = ("NodeAffinity", "NodeUnschedulable", "TaintToleration")


class Offer:
    """A fork of a world, with one spare node of each pool and its DaemonSet pods.

    `names` and `rows` locate the spare nodes, in the order of the pools. The given world does not change.
    """

    def __init__(self, world: World, pools: Sequence[Pool]) -> None:
        self.world, spares = world.fork(), tuple(pool.spare for pool in pools)
        register(self.world, spares)
        self.world.seat_daemons(names_in(spares))
        self.cluster = self.world.scheduler.cluster
        self.cluster.refresh()
        self.names = [spare.names[0] for spare in spares]
        self.rows: Column = np.array([self.cluster.nodes.rows[name] for name in self.names], np.int64)
        self._profiles = self.world.scheduler.config.profiles
        self._suited: dict[Hashable, Mask] = {}

    def amounts(self, pod: Pod) -> dict[str, int]:
        """What it takes of a node, less any resource that its scheduler is rejections to ignore."""
        profile = self._profiles.get(pod.spec.scheduler_name)
        if profile is not None:
            for step in profile.filters:
                if step.plugin.name == "NodeResourcesFit":
                    fit = step.plugin.pre_filter(pod, self.cluster)
                    if isinstance(fit, Fit):
                        return fit.wanted
        return {name: amount for name, amount in demand_of(pod).amounts.items() if "/" not in name}

    def suited(self, pod: Pod) -> Mask:
        """The nodes whose labels and taints let it in. Pods that ask the same share one mask."""
        spec = pod.spec
        key = spec.scheduler_name, spec.node_selector, spec.affinity.node_affinity, spec.tolerations
        if key not in self._suited:
            self._suited[key] = self._passing_fixed_filters(pod)
        return self._suited[key]

    def _passing_fixed_filters(self, pod: Pod) -> Mask:
        mask, profile = self.cluster.nodes.mask(True), self._profiles.get(pod.spec.scheduler_name)
        if profile is None:
            return mask
        for plugin, _, filters in profile.filters:
            if filters and plugin.name in _FIXED_FILTERS:
                prepared = plugin.pre_filter(pod, self.cluster)
                if isinstance(prepared, FixedFilter):
                    mask &= prepared.allowed
                elif isinstance(prepared, Unfit):
                    mask[:] = False
        return mask

    def excludes(self, pod: Pod, other: Pod) -> bool:
        """Whether `pod` is sure not to come to a node that has `other`."""
        profile = self._profiles.get(pod.spec.scheduler_name)
        if profile is None:
            return False
        ports, others = (set(host_ports(each.spec, self.cluster.release)) for each in (pod, other))
        if ports & others and profile.checks("NodePorts"):
            return True
        return any(
            term.topology_key == HOSTNAME
            and not term.namespaces
            and term.namespace_selector is None
            and term.label_selector is not None
            and term.label_selector.matches(other.metadata.labels)
            and pod.metadata.namespace == other.metadata.namespace
            and self.cluster.nodes.domains(HOSTNAME).everywhere
            and profile.checks("InterPodAffinity")
            for term in pod.spec.affinity.pod_anti_affinity.required
        )

    def takes(self, pod: Pod) -> bool:
        """Whether a waiting pod passes every filter on a spare node."""
        shape = Shape(pod, self._profiles[pod.spec.scheduler_name], self.cluster)
        return bool(np.isin(self.rows, all_feasible(shape)).any())

    def fits_nowhere(self, pod: Pod, before: Store) -> bool:
        """Whether no node, old or spare, would take a waiting pod even if it were empty.

        Only the disks that it had `before` hold it: where a new one is made depends on the mix.
        """
        mask, table = self.suited(pod), self.cluster.nodes
        for selector in disk_ties(pod, before):
            mask = mask & table.selected_by(selector)
        for resource, amount in self.amounts(pod).items():
            room = table.allocatable(resource).copy()
            room[self.rows] = self.cluster.free.of(resource)[self.rows]
            mask = mask & (room >= amount)
        return not mask.any()

    def objection(self, pod: Pod, name: str, *, daemon: bool = False) -> str:
        """Why a spare node refuses a waiting pod, with the numbers. Empty if it does not."""
        blockers = self.world.judge(pod).rejected.get(name)
        if not blockers:
            return ""
        group = group_nodes(Judgement([], {}, {name: blockers}, None))[0]
        rejections = [alike[0].rejection for alike in group.reasons]
        partly_taken = any(lacks_room(each) and each.free < each.allocatable for each in rejections)
        if daemon or not partly_taken:
            return group.words
        if all(map(lacks_room, rejections)):
            return f"{group.words}, once its DaemonSet and static pods have theirs"
        return f"{group.words}; the node's DaemonSet and static pods get their room first"

    def too_small_for_daemons(self) -> Iterator[tuple[int, Pod]]:
        """The index of each pool that is too small for a DaemonSet's pod, and the pod."""
        free = self.cluster.free
        for pod in self.world.store.pods_on(""):
            if (name := target_node(pod)) in self.names:
                index = self.names.index(name)
                if any(free.of(each)[self.rows[index]] < n for each, n in self.amounts(pod).items()):
                    yield index, pod
