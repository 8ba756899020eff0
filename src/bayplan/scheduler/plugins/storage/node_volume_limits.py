"""Keeps a node within the number of volumes that each CSI driver can attach to it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.objects.pods import Pod
from bayplan.objects.storage import (
    CSIDriver,
    CSINode,
    DiskSources,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import Column, Mask, NodeTable, Rows
from bayplan.scheduler.cache.reservations import may_attach
from bayplan.scheduler.framework import POD_LEFT, Failure, Filter, FilterTrial, FixedFilter, Plugin, Status
from bayplan.scheduler.plugins.storage.volumes import (
    MIGRATIONS,
    STORAGE_KINDS,
    UNLIMITED,
    VolumeIndex,
    in_tree,
    migrated,
    missing_claim,
)
from bayplan.scheduler.rejections import Described, Rejection
from bayplan.store import Store
from bayplan.versions.scheduling import COUNTS_VOLUME_ATTACHMENTS, VOLUME_LIMIT_SCALING

_REASON = "node(s) exceed max volume count"
_NOT_INSTALLED = "{} CSI driver is not installed on the node"
_DRIVERS = {migration.plugin: migration.driver for migration in MIGRATIONS}
_PORTWORX = "kubernetes.io/portworx-volume"


class _Attachable(NamedTuple):
    driver: str
    handle: str
    # The in-tree plugin that it was written for, if any.
    plugin: str = ""


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"
    reads_resources = False
    wakes_on = (POD_LEFT, *STORAGE_KINDS)

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | None:
        if not pod.spec.volumes:
            return None
        # Seen only where a profile has none of the plugins that stumble over the claim sooner.
        if lacking := [
            key for key in pod.claim_keys if cluster.store.get(PersistentVolumeClaim, key) is None
        ]:
            problem = missing_claim(cluster.store, lacking[0]).rejection
            problem = replace(problem, reason=f"looking up PVC {lacking[0]}: {problem.reason}")
            return FixedFilter({problem.reason: cluster.nodes.everywhere}, lambda _: [problem])
        if not (wanted := _attachables(pod, cluster.store)):
            return None
        index, room = cluster.tracker(VolumeIndex), {}
        for driver, count in Counter(each.driver for each in wanted).items():
            if (slots := index.remember(_slots, driver)) is not None:
                room[driver] = slots - count
        limits = _Limits(cluster, wanted, list(room.values())) if room else None
        if cluster.release.has(VOLUME_LIMIT_SCALING):
            drivers = sorted({each.driver for each in wanted})
            absent = {name: nodes for name in drivers if (nodes := index.remember(_awaiting, name)).any()}
            if absent:
                return _Installed(absent, limits)
        return limits


def _awaiting(index: VolumeIndex, table: NodeTable, name: str) -> Mask:
    """The nodes that lack a driver which asks to keep pods off such nodes."""
    store = index.cluster.store
    driver = store.get(CSIDriver, name)
    # An input with no CSINode at all does not tell which nodes have the driver.
    if driver is None or not driver.spec.prevent_pod_scheduling_if_missing or not store.all(CSINode):
        return table.mask(False)
    nodes = (store.get(CSINode, each) for each in table.names)
    return (
        table.column(not node or all(each.name != name for each in node.spec.drivers) for node in nodes) > 0
    )


class _Installed(Filter):
    """Refuses the nodes that lack a driver, and holds the others to their limits."""

    node_local = True

    def __init__(self, absent: dict[str, Mask], limits: _Limits | None) -> None:
        self._absent, self._limits = absent, limits

    def failures(self, rows: Rows) -> list[Failure]:
        found = [Failure(_NOT_INSTALLED.format(name), nodes[rows]) for name, nodes in self._absent.items()]
        found += self._limits.failures(rows) if self._limits else []
        # A node counts under its first reason alone.
        earlier = np.zeros_like(found[0].refused)
        for place, (reason, refused, _) in enumerate(found):
            found[place], earlier = Failure(reason, refused & ~earlier), earlier | refused
        return found

    def _lacking(self, row: int) -> list[str]:
        return [name for name, nodes in self._absent.items() if nodes[row]]

    def rejections(self, row: int) -> list[Rejection]:
        found: list[Rejection] = [
            Described(_NOT_INSTALLED.format(name), f"the node's CSINode does not list the driver {name}")
            for name in self._lacking(row)
        ]
        return found + (self._limits.rejections(row) if self._limits else [])

    def trial(self, row: int) -> FilterTrial:
        if lacking := self._lacking(row):
            return FilterTrial(Status((_NOT_INSTALLED.format(lacking[0]),)))
        return self._limits.trial(row) if self._limits else FilterTrial()


def _limits(store: Store, node_name: str) -> dict[str, int]:
    node = store.get(CSINode, node_name)
    if node is None:
        return {}
    counts = ((each.name, each.allocatable.count) for each in node.spec.drivers)
    return {name: count for name, count in counts if count is not None}


def _slots(index: VolumeIndex, table: NodeTable, driver: str) -> Column | None:
    """Each node's limit less its VolumeAttachments. None if no node has a limit."""
    room = index.room(driver)
    return None if (room > UNLIMITED // 2).all() else room


def _attachables(pod: Pod, store: Store) -> list[_Attachable]:
    found = []
    for volume in pod.spec.volumes:
        if (name := volume.claim_name(pod.metadata.name)) is None:
            found.append(_translated(volume))
        elif claim := store.get(PersistentVolumeClaim, f"{pod.metadata.namespace}/{name}"):
            found.append(_behind(claim, store))
    return [each for each in found if each is not None]


def _translated(sources: DiskSources) -> _Attachable | None:
    if (found := in_tree(sources)) is None:
        return None
    migration, disk = found
    handle = disk.volume_id.rpartition("/")[2] or disk.pd_name or disk.disk_uri
    return _Attachable(migration.driver, handle, migration.plugin)


def _behind(claim: PersistentVolumeClaim, store: Store) -> _Attachable | None:
    if volume := store.get(PersistentVolume, claim.spec.volume_name):
        csi = volume.spec.csi
        return _Attachable(csi.driver, csi.volume_handle) if csi else _translated(volume.spec)
    if (storage_class := store.get(StorageClass, claim.class_name)) is None:
        return None
    provisioner, handle = storage_class.provisioner, f"claim {claim.key}"
    if provisioner in _DRIVERS:
        return _Attachable(_DRIVERS[provisioner], handle, provisioner)
    return _Attachable(provisioner, handle)


class _Limits(Filter):
    node_local = True
    counted = ()

    def __init__(self, cluster: Cluster, wanted: list[_Attachable], room: list[Column]) -> None:
        self._cluster, self._wanted = cluster, wanted
        self._room: Column = np.minimum.reduce(room)

    def failures(self, rows: Rows) -> list[Failure]:
        # Most nodes would have room even if no two of their mounts were the same volume.
        refused = self._cluster.mounts[rows] > self._room[rows]
        places = refused.nonzero()[0]
        if len(places):
            doubtful = np.arange(len(self._room))[rows][places].tolist()
            refused[places] = [not self.trial(row).fits() for row in doubtful]
        return [Failure(_REASON, refused)]

    def rejections(self, row: int) -> list[Rejection]:
        return [
            Described(_REASON, f"{driver} would have {count} volumes attached; the node's limit is {limit}")
            for driver, count, limit in self.trial(row).excesses()
        ]

    def minds(self, pod: Pod) -> bool:
        return any(map(may_attach, pod.spec.volumes))

    def swayed(self, priority: int) -> list[int]:
        rows: list[int] = (self._cluster.mounts > self._room).nonzero()[0].tolist()
        return rows

    def trial(self, row: int) -> _Attached:
        return _Attached(self._cluster, self._wanted, row)


class _Attached(FilterTrial):
    def __init__(self, cluster: Cluster, wanted: list[_Attachable], row: int) -> None:
        store, name = cluster.store, cluster.nodes.names[row]
        self._store, self._limits = store, _limits(store, name)
        self._portworx = migrated(store.get(CSINode, name), _PORTWORX)
        self._wanted = set(self._counted(wanted))
        self._in_use: Counter[tuple[str, str]] = Counter()
        for pod in cluster.pods_at(row):
            self.change(pod, 1)
        self._lingering: set[tuple[str, str]] = set()
        counts = cluster.release.has(COUNTS_VOLUME_ATTACHMENTS)
        attachments = cluster.tracker(VolumeIndex).attachments[name] if counts else {}
        for attachment in attachments.values():
            volume = store.get(PersistentVolume, attachment.spec.source.persistent_volume_name)
            if volume is not None and volume.spec.csi is not None:
                self._lingering.add((attachment.spec.attacher, volume.spec.csi.volume_handle))

    def _counted(self, volumes: list[_Attachable]) -> list[tuple[str, str]]:
        return [each[:2] for each in volumes if each.plugin != _PORTWORX or self._portworx]

    def change(self, pod: Pod, sign: int) -> None:
        for volume in self._counted(_attachables(pod, self._store)):
            self._in_use[volume] += sign

    def excesses(self) -> list[tuple[str, int, int]]:
        """Each driver that would be over its limit, with the count and the limit."""
        in_use = {volume for volume, users in self._in_use.items() if users > 0}
        attached = Counter(driver for driver, _ in in_use | self._lingering)
        # As upstream, a volume that still lingers on the node counts again for the pod that wants it.
        new = Counter(driver for driver, _ in self._wanted - in_use)
        totals = ((driver, attached[driver] + count) for driver, count in sorted(new.items()))
        return [(name, n, self._limits[name]) for name, n in totals if n > self._limits.get(name, UNLIMITED)]

    def status(self) -> Status | None:
        return Status((_REASON,)) if self.excesses() else None
