"""What the four volume plugins share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self, TypeVar

from bayplan import fast_paths
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.storage import (
    MIGRATED_PLUGINS,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    Disk,
    DiskSources,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from bayplan.objects.workloads import DaemonSet, Deployment
from bayplan.scheduler.cache.cluster import Cluster, Tracker
from bayplan.scheduler.cache.nodes import Column, NodeTable
from bayplan.scheduler.framework import Unfit
from bayplan.scheduler.rejections import ClaimProblem
from bayplan.store import Store
from bayplan.store.forkable import Index
from bayplan.unknowns import Cause, Unknown

T = TypeVar("T")

STORAGE_KINDS = tuple(
    kind.__name__
    for kind in (
        PersistentVolumeClaim,
        PersistentVolume,
        StorageClass,
        CSINode,
        CSIDriver,
        CSIStorageCapacity,
        VolumeAttachment,
    )
)


_INDEXED = PersistentVolume, VolumeAttachment, CSIStorageCapacity, CSINode, StorageClass, CSIDriver


class Migration(NamedTuple):
    """An in-tree volume plugin, and the CSI driver that has taken over its disks."""

    field: str
    plugin: str
    driver: str
    # The node label that the driver knows zones by, if the translation rewrites node affinity.
    zone_key: str = ""


UNLIMITED = 2**40

MIGRATIONS = (
    Migration(
        "aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone"
    ),
    Migration("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone"),
    Migration("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    Migration(
        "cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone"
    ),
    Migration("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)


def in_tree(sources: DiskSources) -> tuple[Migration, Disk] | None:
    for migration in MIGRATIONS:
        if (disk := getattr(sources, migration.field)) is not None:
            return migration, disk
    return None


def migrated(node: CSINode | None, plugin: str) -> bool:
    annotations = node.metadata.annotations if node else {}
    return plugin in annotations.get(MIGRATED_PLUGINS, "").split(",")


def named_claims(pod: Pod) -> list[str]:
    """The keys of the claims that a pod mounts, apart from ephemeral ones."""
    sources = (volume.persistent_volume_claim for volume in pod.spec.volumes)
    return [f"{pod.metadata.namespace}/{source.claim_name}" for source in sources if source is not None]


def gap(store: Store, kind: type[Object], key: str) -> Unknown | None:
    if store.gaps.hides(kind, key):
        return Unknown(
            f"{kind.__name__}/{key}",
            "the cluster refers to it, and the input does not have it",
            Cause.NOT_IN_INPUT,
        )
    return None


def missing_claim(store: Store, key: str) -> Unfit:
    reason = f'persistentvolumeclaim "{key.partition("/")[2]}" not found'
    problem = ClaimProblem(reason, f"the claim {key} does not exist", key, "missing")
    return Unfit(problem, gap(store, PersistentVolumeClaim, key))


def _is_new_spec(old: Object | None, new: Object | None) -> bool:
    """Whether a workload has come, gone or been edited. It may be what installs a driver."""
    return isinstance(old or new, DaemonSet | Deployment) and not (old and new and old.origin is new.origin)


class VolumeIndex(Tracker):
    """Spares each pod a scan of all the cluster's volumes."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        # By class, and by the key of the claim.
        self.free: Index[str, str, PersistentVolume] = Index()
        self.reserved: Index[str, str, PersistentVolume] = Index()
        # By node, and by class.
        self.attachments: Index[str, str, VolumeAttachment] = Index()
        self.capacities: Index[str, str, CSIStorageCapacity] = Index()
        # By the uid of a claim: the node that was chosen for it, and whose lack of a driver holds it up.
        self.held_for: dict[str, str] = {}
        # By driver, and by node: the most volumes that it attaches.
        self.limits: Index[str, str, int] = Index()
        # By node: how many VolumeAttachments it has.
        self.attached: dict[str, int] = {}
        self._memo: dict[Hashable, Any] = {}
        # By driver: the latest `room`, its table, and the nodes whose limits or attachments changed since.
        self._rooms: dict[str, tuple[Column, NodeTable, set[str]]] = {}
        for kind in PersistentVolume, VolumeAttachment, CSIStorageCapacity, CSINode:
            for obj in cluster.store.all(kind):
                self.object_changed(None, obj)

    def object_changed(self, old: Object | None, new: Object | None) -> None:
        if not isinstance(old or new, _INDEXED):
            if _is_new_spec(old, new):
                self._memo = {}
            return
        if isinstance(old or new, CSINode | VolumeAttachment | StorageClass | CSIDriver):
            self._memo = {}
        for each in old, new:
            if isinstance(each, CSINode | VolumeAttachment):
                for _, _, changed in self._rooms.values():
                    changed.add(each.key if isinstance(each, CSINode) else each.spec.node_name)
        if old is not None:
            self._leave(old)
        if new is not None:
            self._enter(new)

    def _leave(self, obj: Object) -> None:
        if place := self._place(obj):
            getattr(self, place[0]).discard(place[1], obj.key)
        if isinstance(obj, VolumeAttachment):
            self.attached[obj.spec.node_name] -= 1
        elif isinstance(obj, CSINode):
            for driver in obj.spec.drivers:
                self.limits.discard(driver.name, obj.key)

    def _enter(self, obj: Object) -> None:
        if place := self._place(obj):
            getattr(self, place[0]).put(place[1], obj.key, obj)
        if isinstance(obj, VolumeAttachment):
            self.attached[obj.spec.node_name] = len(self.attachments[obj.spec.node_name])
        elif isinstance(obj, CSINode):
            for driver in obj.spec.drivers:
                if driver.allocatable.count is not None:
                    self.limits.put(driver.name, obj.key, driver.allocatable.count)

    def _outlives_rows(self) -> bool:
        self._memo, self.held_for = {}, {}
        return fast_paths.enabled

    def room(self, driver: str) -> Column:
        """Each node's limit less its VolumeAttachments. It is above half of `UNLIMITED` if there is none."""
        table, limits = self.cluster.nodes, self.limits[driver]

        def of(name: str) -> int:
            return limits.get(name, UNLIMITED) - self.attached.get(name, 0)

        if driver in self._rooms and fast_paths.enabled:
            column, earlier, changed = self._rooms[driver]
            column = table.following(earlier, column, changed, of)
        else:
            column = table.column(map(of, table.names))
        column.flags.writeable = False
        self._rooms[driver] = column, table, set()
        return column

    def remember(self, work: Callable[[VolumeIndex, NodeTable, str], T], key: str) -> T:
        """`work(index, table, key)`, once for the present drivers, classes and VolumeAttachments."""
        if (work, key) not in self._memo:
            self._memo[work, key] = work(self, self.cluster.nodes, key)
        found: T = self._memo[work, key]
        return found

    @staticmethod
    def _place(obj: Object) -> tuple[str, str] | None:
        if isinstance(obj, PersistentVolume):
            claim = obj.spec.claim_ref
            return ("reserved", f"{claim.namespace}/{claim.name}") if claim else ("free", obj.class_name)
        if isinstance(obj, VolumeAttachment):
            return "attachments", obj.spec.node_name
        return ("capacities", obj.storage_class_name) if isinstance(obj, CSIStorageCapacity) else None

    def fork(self, cluster: Cluster) -> Self:
        twin = self.copy_for(cluster)
        twin.free, twin.reserved = self.free.fork(), self.reserved.fork()
        twin._rooms = {driver: (it[0], it[1], it[2].copy()) for driver, it in self._rooms.items()}
        twin.attachments, twin.capacities = self.attachments.fork(), self.capacities.fork()
        twin.held_for, twin.attached, twin.limits = (
            self.held_for.copy(),
            self.attached.copy(),
            self.limits.fork(),
        )
        return twin
