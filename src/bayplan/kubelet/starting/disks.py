"""Disks that attach to one node at a time, and which node has each."""

from __future__ import annotations

from collections.abc import Callable, Container
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

from bayplan.objects.meta import Origin, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim, VolumeAttachment
from bayplan.store import Store

_SHARED_MODES = frozenset(("ReadWriteMany", "ReadOnlyMany"))
# Whether a driver attaches, for an input without its CSIDriver.
_ATTACHES = {
    **dict.fromkeys(("ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"), True),
    **dict.fromkeys(("cinder.csi.openstack.org", "csi.vsphere.vmware.com"), True),
    **dict.fromkeys(("efs.csi.aws.com", "filestore.csi.storage.gke.io", "file.csi.azure.com"), False),
    **dict.fromkeys(("nfs.csi.k8s.io", "smb.csi.k8s.io"), False),
}
_NEVER = datetime.max.replace(tzinfo=UTC)


class DiskElsewhere(NamedTuple):
    """A pod's disk is attached to another node: a Multi-Attach error."""

    claim: PersistentVolumeClaim
    node: str
    # The pods for which it stays there. With none, only a VolumeAttachment shows it.
    holders: tuple[Pod, ...]
    # False if the input does not show whether its driver attaches at all.
    is_certain: bool = True
    # When it is detached by force, if it only waits for that.
    until: datetime | None = None

    @property
    def message(self) -> str:
        """As the attach and detach controller words it."""
        lead = f'Multi-Attach error for volume "{self.claim.spec.volume_name}" Volume is already'
        if not self.holders:
            return f"{lead} exclusively attached to one node and can't be attached to another"
        return f"{lead} used by pod(s) {', '.join(pod.metadata.name for pod in self.holders)}"


@lru_cache(maxsize=256)
def _attaches(driver: Origin) -> bool:
    return (driver.document().get("spec") or {}).get("attachRequired") is not False


class Disks:
    """Good for pods that start at the same moment. `waiting` gives the keys of those that await a claim."""

    def __init__(self, store: Store, waiting: Callable[[str], Container[str]]) -> None:
        self._store, self._waiting = store, waiting
        self._holders: dict[str, tuple[Pod, ...]] = {}

    def is_exclusive(self, claim: PersistentVolumeClaim) -> bool | None:
        """Whether its volume attaches, and to one node only. None if the input does not show."""
        volume = self._store.get(PersistentVolume, claim.spec.volume_name)
        if volume is None or not volume.spec.access_modes or _SHARED_MODES & set(volume.spec.access_modes):
            return False
        spec = volume.spec
        if spec.csi is None:
            in_tree = spec.aws_elastic_block_store, spec.gce_persistent_disk, spec.azure_disk, spec.cinder
            return any((*in_tree, spec.iscsi))
        name = spec.csi.driver
        if driver := self._store.get(CSIDriver, name):
            return _attaches(driver.origin) if driver.origin else True
        # No CSI driver has a slash in its name: that is a provisioner of paths on a host or a file server.
        if name in _ATTACHES or "/" in name:
            return _ATTACHES.get(name, False)
        if any(each.spec.attacher == name for each in self._store.all(VolumeAttachment)):
            return True
        # A driver without a CSIDriver attaches.
        return True if volume.from_cluster and self._store.gaps.was_read("CSIDriver") else None

    def holders(self, claim: PersistentVolumeClaim) -> tuple[Pod, ...]:
        """The pods that want the disk on the node that has it, or that gets it first."""
        if claim.key not in self._holders:
            pods = list(filter(_wants_its_disks, self._store.pods_using(claim.key)))
            nodes = {pod.spec.node_name for pod in pods if pod.status.phase == "Running"}
            if not nodes and pods:
                nodes = {self._first_in_line(claim, pods).spec.node_name}
            # Pods that run on two nodes show that the disk can be shared after all.
            self._holders[claim.key] = tuple(pod for pod in pods if nodes == {pod.spec.node_name})
        return self._holders[claim.key]

    def _first_in_line(self, claim: PersistentVolumeClaim, pods: list[Pod]) -> Pod:
        if len(pods) == 1:
            return pods[0]
        waiting, attached = self._waiting(claim.key), self._attached.get(claim.spec.volume_name)

        def place(pod: Pod) -> tuple[bool, bool, datetime]:
            bound = find_condition(pod.status.conditions, "PodScheduled")
            since = (bound and bound.last_transition_time) or pod.metadata.creation_timestamp or _NEVER
            return not (pod.from_cluster and pod.spec.node_name == attached), pod.key in waiting, since

        return min(pods, key=place)

    @cached_property
    def _attached(self) -> dict[str, str]:
        """By volume: its node as the input has it. A run makes and removes no VolumeAttachment."""
        specs = (each.spec for each in self._store.all(VolumeAttachment))
        return {each.source.persistent_volume_name: each.node_name for each in specs}

    def elsewhere(self, pod: Pod, claim: PersistentVolumeClaim) -> DiskElsewhere | None:
        if (is_exclusive := self.is_exclusive(claim)) is False:
            return None
        holders = self.holders(claim)
        if holders and holders[0].spec.node_name != pod.spec.node_name:
            return DiskElsewhere(claim, holders[0].spec.node_name, holders, bool(is_exclusive))
        # A disk that no pod holds is soon detached, unless a real pod is seen to wait for it still.
        if pod.from_cluster and pod.status.phase == "Pending" and not any(each.ready for each in holders):
            node = self._attached.get(claim.spec.volume_name, pod.spec.node_name)
            if node != pod.spec.node_name and self._is_left_behind(claim, pod):
                return self.left_on(claim, node)
        return None

    def is_shared_by_chance(self, pod: Pod, claim: PersistentVolumeClaim) -> bool:
        """Whether a pod is beside another user of its disk, although no rule keeps it there."""
        if (
            len(self.holders(claim)) < 2
            or not self.is_exclusive(claim)
            or pod.spec.affinity.pod_affinity.required
        ):
            return False
        volume = self._store.get(PersistentVolume, claim.spec.volume_name)
        reach = volume.spec.node_affinity.required if volume else None
        others = (node for node in self._store.all(Node) if node.key != pod.spec.node_name)
        return any(
            pod.spec.selects(node) and (reach is None or reach.matches(node.key, node.metadata.labels))
            for node in others
        )

    def left_on(
        self, claim: PersistentVolumeClaim, node: str, until: datetime | None = None
    ) -> DiskElsewhere:
        return DiskElsewhere(claim, node, (), until=until)

    def _is_left_behind(self, claim: PersistentVolumeClaim, pod: Pod) -> bool:
        """Whether the input had the disk attached elsewhere with no pod to account for that."""
        loaded = (each for each in self._store.gaps.loaded if isinstance(each, Pod) and each.spec.volumes)
        users = (each for each in loaded if claim.key in each.claim_keys and not each.finished)
        return all(each.spec.node_name == pod.spec.node_name for each in users)


def _wants_its_disks(pod: Pod) -> bool:
    """A terminating pod does for as long as its containers are not known to have stopped."""
    if pod.status.phase == "Pending":
        return bool(pod.spec.node_name) and pod.active and not pod.rejected
    return bool(pod.spec.node_name) and not pod.finished
