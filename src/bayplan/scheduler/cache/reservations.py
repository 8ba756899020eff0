"""What a placed pod holds that other pods must reckon with: host ports, disks and affinity terms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from bayplan.objects.meta import MAX_TEMPLATES
from bayplan.objects.pods import NO_AFFINITY, Affinity, Pod, PodAffinityTerm, PodSpec, Volume
from bayplan.versions import Release
from bayplan.versions.scheduling import COUNTS_SIDECAR_HOST_PORTS

ALL_ADDRESSES = "0.0.0.0"


class HostPort(NamedTuple):
    port: int
    protocol: str
    # None stands for the port on whichever address.
    address: str | None


class DiskUse(NamedTuple):
    disk: str
    # Whether the reservation stands for writers alone.
    writing: bool


class HeldTerm(Struct, frozen=True, gc=False, cache_hash=True):
    term: PodAffinityTerm
    namespace: str
    # Required anti-affinity repels, required affinity attracts, and a preference has a weight.
    effect: Literal["repels", "attracts", "prefers"]
    weight: int = 0


Reservation = HostPort | DiskUse | HeldTerm


def host_ports(spec: PodSpec, release: Release) -> list[HostPort]:
    containers = spec.containers
    if spec.init_containers and release.has(COUNTS_SIDECAR_HOST_PORTS):
        containers += tuple(container for container in spec.init_containers if container.sidecar)
    ports = []
    for container in containers:
        for port in container.ports:
            if port.host_port > 0:
                ports.append(HostPort(port.host_port, port.protocol or "TCP", port.host_ip or ALL_ADDRESSES))
    return ports


def disks(spec: PodSpec) -> Iterator[DiskUse]:
    """The in-tree disks that two pods on one node may share only to read."""
    for volume in spec.volumes:
        if disk := volume.gce_persistent_disk:
            yield DiskUse(f"GCE disk {disk.pd_name}", not disk.read_only)
        if disk := volume.aws_elastic_block_store:
            yield DiskUse(f"EBS volume {disk.volume_id}", True)
        if disk := volume.iscsi:
            yield DiskUse(f"iSCSI target {disk.iqn}", not disk.read_only)
        if disk := volume.rbd:
            for monitor in disk.monitors:
                yield DiskUse(f"RBD image {disk.pool}/{disk.image} at {monitor}", not disk.read_only)


def may_attach(volume: Volume) -> bool:
    return bool(
        volume.persistent_volume_claim
        or volume.ephemeral
        or volume.aws_elastic_block_store
        or volume.gce_persistent_disk
        or volume.azure_disk
        or volume.cinder
        or volume.portworx_volume
    )


def reservations_of(pod: Pod, release: Release) -> list[Reservation]:
    """All that a pod holds once it is placed. A term that it has twice is listed twice, and counts twice."""
    spec = pod.spec
    reservations: list[Reservation] = []
    for container in spec.containers:
        if container.ports or spec.init_containers:
            for port in host_ports(spec, release):
                reservations += port, port._replace(address=None)
            break
    if spec.volumes:
        for use in disks(spec):
            reservations += {use, use._replace(writing=False)}
    if spec.affinity is not NO_AFFINITY:
        reservations += _held_terms(spec.affinity, pod.metadata.namespace)
    return reservations


@lru_cache(maxsize=MAX_TEMPLATES)
def _held_terms(affinity: Affinity, namespace: str) -> tuple[HeldTerm, ...]:
    near, far = affinity.pod_affinity, affinity.pod_anti_affinity
    held = [HeldTerm(term, namespace, "repels") for term in far.required]
    held += [HeldTerm(term, namespace, "attracts") for term in near.required]
    for sign, side in (1, near), (-1, far):
        held += [
            HeldTerm(each.pod_affinity_term, namespace, "prefers", sign * each.weight)
            for each in side.preferred
        ]
    return tuple(held)
