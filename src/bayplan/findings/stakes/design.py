"""Whether a pod is kept out by design, so that no amount of room on the nodes that are left would help."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum

import numpy as np

from bayplan.findings.filters import filter_for
from bayplan.findings.stakes.ties import disk_ties, is_pinned_to_hosts
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.demand import demand_of
from bayplan.scheduler.cache.nodes import HARD_EFFECTS, Mask
from bayplan.scheduler.rejections import PortTaken, Repelled
from bayplan.scheduler.scheduler import Scheduler
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import subject_of

_ALL = slice(None)


class Design(Enum):
    """What of a pod's own keeps it out. The value is how a finding names it."""

    ANTI_AFFINITY = "its anti-affinity"
    SPREAD = "its topology spread"
    HOST_PORT = "its host port"
    DISK = "its disk"
    PIN = "its pin"


class Designs:
    """Judges pods that have no node, as `scheduler` sees the cluster at the end of a drain or an outage.

    It works on the scheduler's columns, since a zone's loss may leave thousands of workloads short.
    """

    def __init__(self, run: Run, scheduler: Scheduler) -> None:
        self._scheduler, self._store = scheduler, scheduler.cluster.store
        scheduler.cluster.refresh()
        table = self._table = scheduler.cluster.nodes
        self._in_service = ~table.cordoned
        self._in_service[table.rows_of(run.outage.nodes if run.outage else ())] = False
        self._is_stalled = run.drain is not None and not run.drain.drained
        self._successors = table.mask(False)
        self._successors[table.rows_of(run.drain.added if run.drain else ())] = True

    def keeping_out(self, pod: Pod, homes: Iterable[Node]) -> list[Design]:
        """Nothing if some node refuses it for another reason only. Its workload lost pods on `homes`."""
        if pod.spec.scheduler_name not in self._scheduler.config.profiles:
            return []
        spec, table = pod.spec, self._table
        selected = table.wanted_by(spec.node_selector, spec.affinity.node_affinity.required)
        reaching = self._reaching_its_disks(pod)
        meant = selected & self._able_to_run(pod)
        if not is_pinned_to_hosts(pod):
            # An upgrade's new node stands in for an old one, so labels or taints that bar it are a fault.
            meant |= self._successors
        if (left := meant & reaching & self._in_service).any():
            return self._own_rules(pod, left)
        if not any(self._would_suit(pod, home) for home in homes):
            return []
        if not reaching.all() or any(disk_ties(pod, self._store)):
            return [Design.DISK]
        if (selected & self._in_service).any() or selected.all():
            return []
        # A stalled drain of a whole pool leaves some pods there, and the rest lack only room.
        return [] if self._is_stalled and not is_pinned_to_hosts(pod) else [Design.PIN]

    def minds_other_pods(self, pod: Pod) -> bool:
        """Whether `keeping_out` may hang on where other pods are."""
        if pod.spec.scheduler_name not in self._scheduler.config.profiles:
            return False
        rules = (filter_for(self._scheduler, pod, name) for name in ("PodTopologySpread", "NodePorts"))
        return bool(pod.spec.affinity.pod_anti_affinity.required) or any(rules)

    def _reaching_its_disks(self, pod: Pod) -> Mask:
        mask = self._table.mask(True)
        if pod.claim_keys:
            for selector in disk_ties(pod, self._store):
                mask &= self._table.selected_by(selector)
            if by_labels := filter_for(self._scheduler, pod, "VolumeZone"):
                mask &= by_labels.passes(_ALL)
        return mask

    def _able_to_run(self, pod: Pod) -> Mask:
        """The nodes whose taints it tolerates, and which have some of each resource, such as a GPU."""
        mask: Mask = self._table.untolerated(pod.spec.tolerations, HARD_EFFECTS) == 0
        for resource, amount in demand_of(pod).amounts.items():
            offered = self._table.allocatable(resource) > 0
            if amount and offered.any():
                mask &= offered
        return mask

    def _would_suit(self, pod: Pod, node: Node) -> bool:
        ties = filter(None, disk_ties(pod, self._store))
        return pod.spec.selects(node) and all(each.matches(node.key, node.metadata.labels) for each in ties)

    def _own_rules(self, pod: Pod, left: Mask) -> list[Design]:
        """Those that bar some of these nodes, if between them they bar all."""
        found = []
        for design, barred in self._bars(pod, left):
            if (left & barred).any():
                found.append(design)
                left = left & ~barred
            if not left.any():
                return found
        return []

    def _bars(self, pod: Pod, among: Mask) -> Iterator[tuple[Design, Mask]]:
        if pod.spec.affinity.pod_anti_affinity.required:
            yield Design.ANTI_AFFINITY, self._repelling(pod, among)
        if spread := filter_for(self._scheduler, pod, "PodTopologySpread"):
            yield Design.SPREAD, ~spread.passes(_ALL)
        yield Design.HOST_PORT, self._ports_of_siblings(pod, among)

    def _repelling(self, pod: Pod, among: Mask) -> Mask:
        """The nodes that its own terms rule out. One node answers for its whole domain."""
        barred = self._table.mask(False)
        if company := filter_for(self._scheduler, pod, "InterPodAffinity"):
            for row in np.flatnonzero(among & ~company.passes(_ALL)).tolist():
                for each in () if barred[row] else company.rejections(row):
                    if isinstance(each, Repelled) and each.own:
                        codes = self._table.domains(each.term.topology_key).codes
                        barred |= codes == codes[row]
        return barred

    def _ports_of_siblings(self, pod: Pod, among: Mask) -> Mask:
        """The nodes on which another pod of its workload holds its host port."""
        barred, store = self._table.mask(False), self._store
        if ports := filter_for(self._scheduler, pod, "NodePorts"):
            own = subject_of(store, pod).ref
            for row in np.flatnonzero(among & ~ports.passes(_ALL)).tolist():
                taken = (each for each in ports.rejections(row) if isinstance(each, PortTaken))
                holders = filter(None, (store.get(Pod, each.holder) for each in taken))
                barred[row] = any(subject_of(store, holder).ref == own for holder in holders)
        return barred
