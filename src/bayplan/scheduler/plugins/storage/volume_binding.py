"""Keeps a pod where its bound volumes are, and where its waiting claims can be given one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from bayplan.objects.meta import Object
from bayplan.objects.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE, Node
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement
from bayplan.objects.storage import (
    SELECTED_NODE,
    CSIDriver,
    CSINode,
    ObjectReference,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.demand import to_units
from bayplan.scheduler.cache.nodes import Column, Mask, NodeTable, Rows
from bayplan.scheduler.framework import Args, Failure, Filter, FixedFilter, Plugin, PluginError, Scorer, Unfit
from bayplan.scheduler.plugins.node_resources_fit import ShapePoint, check_order
from bayplan.scheduler.plugins.storage.capacity import StorageUse, capacity_scores, reported_room
from bayplan.scheduler.plugins.storage.volumes import (
    STORAGE_KINDS,
    VolumeIndex,
    gap,
    in_tree,
    migrated,
    missing_claim,
)
from bayplan.scheduler.rejections import ClaimProblem, MissingDriver, Rejection
from bayplan.store import Store
from bayplan.store.csi_drivers import DriverPresence, driver_presence
from bayplan.versions.scheduling import SAYS_VOLUME_NODE_AFFINITY_CONFLICT, STORAGE_CAPACITY_SCORING

_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_SPACE = "node(s) did not have enough free storage"
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
_UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
# kube-scheduler knows nothing of drivers. It waits for the volume until its time is up, again and again.
_TIMED_OUT = 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'


class VolumeBindingArgs(Args, frozen=True):
    bind_timeout_seconds: Annotated[int, Meta(ge=0)] = 600
    # The score of each utilization, where StorageCapacityScoring is on.
    shape: tuple[ShapePoint, ...] = ()

    def __post_init__(self) -> None:
        check_order(self.shape)


class VolumeBinding(Plugin):
    name = "VolumeBinding"
    reads_resources = False
    Args = VolumeBindingArgs
    args: VolumeBindingArgs
    wakes_on = STORAGE_KINDS

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | Unfit | None:
        if not pod.spec.volumes:
            return None
        claims = _claims(pod, cluster.store)
        if isinstance(claims, Unfit):
            return claims
        for claim in claims:
            if not claim.bound and (unfit := _cannot_wait(claim, cluster)):
                return unfit
        binding = _BindingFilter(cluster, claims) if claims else None
        return _Failing(binding, *binding.fault) if binding and binding.fault else binding

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | None:
        if not pod.spec.volumes or not cluster.release.has(STORAGE_CAPACITY_SCORING):
            return None
        claims = _claims(pod, cluster.store)
        if isinstance(claims, Unfit) or all(claim.bound for claim in claims):
            return None
        if any(not claim.bound and _cannot_wait(claim, cluster) for claim in claims):
            return None
        binding = _BindingFilter(cluster, claims)
        scores = capacity_scores(binding.matched(), binding.provisioned, self.args.shape, cluster.nodes)
        return lambda rows: scores[rows]


def _claims(pod: Pod, store: Store) -> list[PersistentVolumeClaim] | Unfit:
    claims = []
    for volume in pod.spec.volumes:
        if (name := volume.claim_name(pod.metadata.name)) is None:
            continue
        key = f"{pod.metadata.namespace}/{name}"
        claim = store.get(PersistentVolumeClaim, key)
        owner = claim and claim.metadata.controller
        if claim is None and not volume.ephemeral:
            return missing_claim(store, key)
        if claim is None:
            reason = f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
        elif claim.status.phase == "Lost":
            lost = claim.spec.volume_name
            reason = f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{lost}"'
        elif claim.terminating:
            reason = f'persistentvolumeclaim "{name}" is being deleted'
        elif volume.ephemeral and not (owner and owner.uid == pod.metadata.uid):
            reason = f"PVC {key} was not created for pod {pod.key} (pod is not owner)"
        else:
            claims.append(claim)
            continue
        return Unfit(ClaimProblem(reason, reason, key, "unusable"), gap(store, PersistentVolumeClaim, key))
    return claims


def _cannot_wait(claim: PersistentVolumeClaim, cluster: Cluster) -> Unfit | None:
    """Only a claim whose class waits for the first consumer may still be unbound."""
    store, key, name = cluster.store, claim.key, claim.class_name
    storage_class = store.get(StorageClass, name)
    if claim.spec.volume_name:
        words, kind = f"the claim {key} is not bound to its volume {claim.spec.volume_name}", "unbound"
    elif storage_class is not None and storage_class.waits_for_consumer:
        return None
    elif storage_class is not None:
        if (presence := cluster.tracker(VolumeIndex).remember(_presence, name)).is_absent:
            return Unfit(_missing_driver(_UNBOUND, claim, presence.driver), None)
        words, kind = f"the claim {key} is not bound, and its class {name} does not wait for a pod", "unbound"
    elif name:
        words, kind = f"the claim {key} names the StorageClass {name}, which does not exist", "no-class"
    else:
        words, kind = f"the claim {key} has no StorageClass, and no volume matches it", "no-class"
    unknown = gap(store, PersistentVolume, claim.spec.volume_name) or gap(store, StorageClass, name)
    return Unfit(ClaimProblem(_UNBOUND, words, key, kind), unknown)


def _presence(index: VolumeIndex, _table: NodeTable, class_name: str) -> DriverPresence:
    storage_class = index.cluster.store.get(StorageClass, class_name)
    assert storage_class is not None
    return driver_presence(index.cluster.store, storage_class)


def _missing_driver(reason: str, claim: PersistentVolumeClaim, driver: str, node: str = "") -> MissingDriver:
    needs = f"the class {claim.class_name} of the claim {claim.key} needs the CSI driver {driver}"
    lacks = f"the node that was chosen for it, {node}, does not have" if node else "no CSINode lists"
    return MissingDriver(reason, f"{needs}, which {lacks}", claim.key, "no-driver", driver, node)


def _problems_at(problems: list[tuple[ClaimProblem, Mask]], row: int) -> list[Rejection]:
    return [problem for problem, nodes in problems if nodes[row]]


class _BindingFilter(FixedFilter):
    def __init__(self, cluster: Cluster, claims: list[PersistentVolumeClaim]) -> None:
        self._cluster, self._table = cluster, cluster.nodes
        self._index = cluster.tracker(VolumeIndex)
        # Each problem, with all the nodes that have it.
        self._problems: list[tuple[ClaimProblem, Mask]] = []
        # For each waiting claim: the volumes that could serve it, and by row the place of the chosen one.
        self._matches: list[tuple[PersistentVolumeClaim, list[PersistentVolume], Column]] = []
        # For each claim whose driver reports its room.
        self.provisioned: list[StorageUse] = []
        self._elsewhere = (
            "node(s) had volume node affinity conflict"
            if cluster.release.has(SAYS_VOLUME_NODE_AFFINITY_CONFLICT)
            else "node(s) didn't match PersistentVolume's node affinity"
        )
        self._reported = {reason: self._table.mask(False) for reason in (self._elsewhere, _NO_VOLUME)}
        # The nodes on which it cannot judge, and why.
        self.fault: tuple[Mask, str] | None = None
        self._check_bound([claim for claim in claims if claim.bound])
        if waiting := [claim for claim in claims if not claim.bound]:
            self._check_waiting(waiting)
        super().__init__(self._reported, partial(_problems_at, self._problems))

    def matched(self) -> list[StorageUse]:
        """How the waiting claims would fill the free volumes that they are given."""
        found = []
        for claim, volumes, chosen in self._matches:
            sizes = np.array([*(to_units("storage", each.size) for each in volumes), 0], np.int64)
            found.append(StorageUse(claim, chosen >= 0, sizes[chosen]))
        return found

    def _report(self, problem: ClaimProblem, nodes: Mask, unjudged: Mask) -> None:
        """The message counts only a node's first problem, and `unjudged` tells which have had none."""
        self._problems.append((problem, nodes))
        self._reported[problem.reason] = (nodes & unjudged) | self._reported.get(problem.reason, False)
        unjudged &= ~nodes

    def _check_bound(self, claims: list[PersistentVolumeClaim]) -> None:
        unjudged = self._table.mask(True)
        for claim in claims:
            key, name = claim.key, claim.spec.volume_name
            if volume := self._cluster.store.get(PersistentVolume, name):
                where = volume.spec.node_affinity.required or "its zone"
                problem = ClaimProblem(
                    self._elsewhere, f"the volume of {key} is tied to {where}", key, "pinned"
                )
                if not self.fault and (fault := _untranslatable(volume)):
                    self.fault = unjudged & self._index.remember(_migrated, "kubernetes.io/gce-pd"), fault
                self._report(problem, ~self._reach(volume), unjudged)
            else:
                problem = ClaimProblem(
                    _VOLUME_GONE, f"the volume {name} of {key} does not exist", key, "unusable"
                )
                self._report(problem, self._table.mask(True), unjudged)

    def _reach(self, volume: PersistentVolume) -> Mask:
        reach = _reachable(self._table, volume.spec.node_affinity.required)
        if (found := in_tree(volume.spec)) and found[0].zone_key:
            translated = _reachable(self._table, _for_driver(volume, found[0].zone_key))
            return np.where(self._index.remember(_migrated, found[0].plugin), translated, reach)
        return reach

    def _check_waiting(self, claims: list[PersistentVolumeClaim]) -> None:
        table, unjudged = self._table, self._table.mask(True)
        promised = [claim for claim in claims if SELECTED_NODE in claim.metadata.annotations]
        for claim in promised:
            node, others = claim.metadata.annotations[SELECTED_NODE], table.mask(True)
            others[table.rows_of([node])] = False
            words = f"the volume of {claim.key} is being made for the node {node}"
            self._report(ClaimProblem(_NO_VOLUME, words, claim.key, "pinned"), others, unjudged)
        unserved = [(claim, table.mask(True)) for claim in promised]
        for claim in sorted((claim for claim in claims if claim not in promised), key=lambda each: each.size):
            unserved.append((claim, self._match(claim) < 0))
        for claim, nodes in unserved:
            for problem, refused in self._provisioning_problems(claim):
                self._report(problem, nodes & refused, unjudged)

    def _match(self, claim: PersistentVolumeClaim) -> Column:
        """Give the claim, on each node, the smallest volume there that no earlier claim has been given."""
        reserved = self._index.reserved[claim.key].values()
        volumes = [
            volume
            for volume in reserved
            if volume.reserved_for(claim) and volume.can_hold(claim) and volume.class_name == claim.class_name
        ][:1] or sorted(
            (volume for volume in self._index.free[claim.class_name].values() if volume.available_to(claim)),
            key=lambda volume: (volume.size, volume.key),
        )
        chosen = self._table.column() - 1
        earlier = [({each.key: n for n, each in enumerate(theirs)}, got) for _, theirs, got in self._matches]
        for place, volume in enumerate(volumes):
            open_to = _reachable(self._table, volume.spec.node_affinity.required) & (chosen < 0)
            for places, got in earlier:
                if volume.key in places:
                    open_to &= got != places[volume.key]
            chosen[open_to] = place
        self._matches.append((claim, volumes, chosen))
        return chosen

    def _provisioning_problems(self, claim: PersistentVolumeClaim) -> Iterator[tuple[ClaimProblem, Mask]]:
        store, table, key = self._cluster.store, self._table, claim.key
        storage_class = store.get(StorageClass, claim.class_name)
        assert storage_class is not None
        name = storage_class.key
        if not storage_class.provisions:
            words = f"no free volume here suits the claim {key}, and its class {name} makes none"
            yield ClaimProblem(_NO_VOLUME, words, key, "no-volume"), table.mask(True)
            return
        presence = self._index.remember(_presence, name)
        chosen = claim.metadata.annotations.get(SELECTED_NODE) or self._index.held_for.get(claim.metadata.uid)
        foresees = self._cluster.foresees_binding
        if foresees and presence.is_absent:
            yield _missing_driver(_TIMED_OUT, claim, presence.driver), table.mask(True)
        elif foresees and chosen in presence.lacking and store.get(Node, chosen):
            yield _missing_driver(_TIMED_OUT, claim, presence.driver, chosen), table.mask(True)
        if allowed := storage_class.allowed_nodes:
            words = f"the class {name} of the claim {key} makes volumes only for {allowed}"
            yield ClaimProblem(_NO_VOLUME, words, key, "no-volume"), ~table.selected_by(allowed)
        driver = store.get(CSIDriver, storage_class.provisioner)
        if driver is not None and driver.spec.storage_capacity:
            self.provisioned.append(use := reported_room(claim, self._index.capacities[name].values(), table))
            words = f"the class {name} reports no room here for the {claim.size} of the claim {key}"
            yield ClaimProblem(_NO_SPACE, words, key, "no-capacity"), ~use.nodes

    def reserve(self, row: int) -> list[Object]:
        writes: list[Object] = []
        for claim, volumes, chosen in self._matches:
            meta = claim.metadata
            if chosen[row] < 0:
                self._await_driver(claim, self._table.names[row])
                annotations = meta.annotations | {SELECTED_NODE: self._table.names[row]}
                writes.append(replace(claim, metadata=replace(meta, annotations=annotations)))
            else:
                volume = volumes[chosen[row]]
                reference = ObjectReference("v1", claim.kind, meta.namespace, meta.name, meta.uid)
                writes.append(replace(volume, spec=replace(volume.spec, claim_ref=reference)))
        return writes

    def _await_driver(self, claim: PersistentVolumeClaim, node: str) -> None:
        """End the attempt if the node lacks the claim's driver. The claim stays with that node."""
        if node in self._index.remember(_presence, claim.class_name).lacking:
            self._index.held_for[claim.metadata.uid] = node
            self._cluster.object_changed(claim, claim)
            raise PluginError(VolumeBinding.name, _TIMED_OUT)


class _Failing(Filter):
    """Ends the attempt if the earlier filters let through a node on which the binding cannot judge."""

    earlier: Sequence[Filter] = ()

    def __init__(self, binding: _BindingFilter, nodes: Mask, fault: str) -> None:
        self._binding, self._nodes, self._fault = binding, nodes, fault

    def failures(self, rows: Rows) -> Iterable[Failure]:
        if np.logical_and.reduce([self._nodes[rows], *(each.passes(rows) for each in self.earlier)]).any():
            raise PluginError(VolumeBinding.name, f'running "VolumeBinding" filter plugin: {self._fault}')
        return self._binding.failures(rows)

    def rejections(self, row: int) -> list[Rejection]:
        return self._binding.rejections(row)

    def reserve(self, row: int) -> list[Object]:
        return self._binding.reserve(row)


def _reachable(table: NodeTable, affinity: NodeSelector | None) -> Mask:
    """Upstream matches a volume's affinity against a node's labels alone, and passes over `matchFields`."""
    if affinity is None:
        return table.mask(True)
    mask = table.mask(False)
    for term in affinity.node_selector_terms:
        if term.match_expressions or term.match_fields:
            mask |= table.meeting_all(term.match_expressions)
    return mask


def _migrated(index: VolumeIndex, table: NodeTable, plugin: str) -> Mask:
    store = index.cluster.store
    return table.column(migrated(store.get(CSINode, name), plugin) for name in table.names) > 0


def _untranslatable(volume: PersistentVolume) -> str | None:
    """Why the zones of an in-tree regional GCE disk do not name its region."""
    labels = volume.metadata.labels
    zones = (labels.get(BETA_ZONE) or labels.get(ZONE, "")).split("__")
    if volume.spec.gce_persistent_disk is None or len(zones) < 2:
        return None
    regions = sorted({zone.rpartition("-")[0] for zone in zones})
    if odd := [zone for zone in zones if zone.count("-") != 2]:
        fault = f"zone in unexpected format, expected: {{locale}}-{{region}}-{{zone}}, got: {odd[0]}"
    elif len(regions) > 1:
        fault = f"multiple or no regions gotten from zones, got: map[{':{} '.join(regions)}:{{}}]"
    else:
        return None
    return f"could not translate pv: failed to get region from zones: {fault}"


def _for_driver(volume: PersistentVolume, driver_key: str) -> NodeSelector | None:
    """An in-tree volume's node affinity as its CSI driver sees it, with the driver's own label for zones."""
    affinity, labels = volume.spec.node_affinity.required, volume.metadata.labels
    terms = affinity.node_selector_terms if affinity else ()
    used = {rule.key for term in terms for rule in term.match_expressions}
    zone = next((key for keys in (used, labels) for key in (ZONE, BETA_ZONE) if key in keys), ZONE)
    renamed = {zone: driver_key} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    added: tuple[Requirement, ...] = ()
    if zone not in used and zone in labels:
        added, terms = (
            (Requirement(driver_key, "In", tuple(labels[zone].split("__"))),),
            terms or (NodeSelectorTerm(),),
        )

    def translated(term: NodeSelectorTerm) -> NodeSelectorTerm:
        rules = (replace(rule, key=renamed.get(rule.key, rule.key)) for rule in term.match_expressions)
        return replace(term, match_expressions=(*rules, *added))

    return NodeSelector(tuple(map(translated, terms))) if terms else affinity
