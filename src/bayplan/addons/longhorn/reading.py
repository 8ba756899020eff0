"""What the input shows of Longhorn's settings, volumes and replicas."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from bayplan.addons.longhorn import DEFAULTS, DRIVER, POLICY, SOFT_ANTI_AFFINITY
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.reads import CONFIG_MAP
from bayplan.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from bayplan.snapshot.digests import Digester, is_digest
from bayplan.store import Store

VOLUME, REPLICA, SETTING = (f"{kind}.longhorn.io" for kind in ("Volume", "Replica", "Setting"))
COMPONENT, NODE_LABEL = "longhorn.io/component", "longhorn.io/node"
_POLICY_LINE = re.compile(rf"^{POLICY}:\s*[\"']?([a-z-]+)", re.MULTILINE)


class DrainPolicy(StrEnum):
    LAST_REPLICA = "block-if-contains-last-replica"
    IF_STOPPED = "allow-if-replica-is-stopped"
    ALWAYS = "always-allow"
    EVICT_ALL = "block-for-eviction"
    EVICT_LAST = "block-for-eviction-if-contains-last-replica"


_CHOICES = {POLICY: tuple(map(str, DrainPolicy)), SOFT_ANTI_AFFINITY: ("true", "false")}


class ReplicaCopy(NamedTuple):
    node: str
    # False while it has yet to catch up.
    is_healthy: bool


def _readable(store: Store, group_kind: str) -> bool:
    """An older snapshot has only digests of these kinds."""
    return store.gaps.snapshot is None or group_kind not in store.gaps.snapshot.opaque_kinds


def _field(obj: Object, *path: str) -> Any:
    return field_at(document_of(obj), *path)


def extract(obj: Object) -> str | None:
    """Of the values that a snapshot digests: a number of replicas, or a setting that is played."""
    if obj.group_kind == SETTING:
        value = str(_field(obj, "value"))
        return value if value in _CHOICES.get(obj.metadata.name, ()) else None
    if isinstance(obj, PersistentVolume) and obj.spec.csi and obj.spec.csi.driver == DRIVER:
        number = str(_field(obj, "spec", "csi", "volumeAttributes", "numberOfReplicas"))
    elif isinstance(obj, StorageClass) and obj.provisioner == DRIVER:
        number = str(_field(obj, "parameters", "numberOfReplicas"))
    else:
        is_defaults = obj.group_kind == CONFIG_MAP
        found = _POLICY_LINE.search(str(_field(obj, "data", "default-setting.yaml"))) if is_defaults else None
        return found[1] if found else None
    return number if number.isdecimal() else None


def _extracted(store: Store, obj: Object | None) -> str | None:
    if obj is None:
        return None
    return extract(obj) or (store.gaps.snapshot.extracts.get(obj.ref) if store.gaps.snapshot else None)


def setting(store: Store, namespace: str, name: str) -> str | None:
    found = store.find(SETTING, f"{namespace}/{name}") if _readable(store, SETTING) else None
    snapshot, value = store.gaps.snapshot, found and _field(found, "value")
    if snapshot is not None and is_digest(value):
        # A change is digested too, and may have put another value in the place of the one extracted.
        digester = Digester(snapshot)
        for choice in _CHOICES[name]:
            if digester.document({"value": choice}, SETTING)["value"] == value:
                return choice
    return _extracted(store, found)


def drain_policy(store: Store, namespace: str) -> DrainPolicy | None:
    """None if the input does not show it."""
    value = setting(store, namespace, POLICY)
    value = value or _extracted(store, store.find(CONFIG_MAP, f"{namespace}/{DEFAULTS}"))
    return next((each for each in DrainPolicy if each == value), None)


def volume_name(volume: PersistentVolume) -> str:
    """Empty for another driver's."""
    csi = volume.spec.csi
    return (csi.volume_handle or volume.key) if csi and csi.driver == DRIVER else ""


def volumes_of(store: Store, pod: Pod) -> Iterator[PersistentVolume]:
    for key in pod.claim_keys:
        claim = store.get(PersistentVolumeClaim, key)
        volume = store.get(PersistentVolume, claim.spec.volume_name) if claim else None
        if volume is not None and volume_name(volume):
            yield volume


def replicas_of_claim(store: Store, volume: PersistentVolume) -> int | None:
    """How many replicas a volume was made with."""
    of_class = store.get(StorageClass, volume.spec.storage_class_name)
    number = _extracted(store, volume) or _extracted(store, of_class)
    return int(number) if number else None


def replicas_wanted(volume: Object) -> int | None:
    number = _field(volume, "spec", "numberOfReplicas")
    return number if isinstance(number, int) else None


def attached_without_pod(store: Store) -> Iterator[tuple[str, str]]:
    """The nodes and names of the volumes that are attached by hand, or for a backup."""
    for volume in store.of_kind(VOLUME) if _readable(store, VOLUME) else ():
        status = _field(volume, "status")
        users = field_at(status, "kubernetesStatus")
        is_used = field_at(users, "workloadsStatus") and not field_at(users, "lastPodRefAt")
        if field_at(status, "state") == "attached" and not is_used:
            yield str(field_at(status, "currentNodeID")), volume.metadata.name


def replica_copies(store: Store) -> dict[str, tuple[ReplicaCopy, ...]]:
    """By volume. One that has failed or has never held data is left out, unless it is being rebuilt."""
    found: dict[str, tuple[ReplicaCopy, ...]] = {}
    for replica in store.of_kind(REPLICA) if _readable(store, REPLICA) else ():
        spec = _field(replica, "spec")
        name, node = str(field_at(spec, "volumeName")), field_at(spec, "nodeID")
        found.setdefault(name, ())
        is_healthy = bool(field_at(spec, "healthyAt"))
        is_running = _field(replica, "status", "currentState") == "running"
        if node and not field_at(spec, "failedAt") and (is_healthy or is_running):
            found[name] += (ReplicaCopy(str(node), is_healthy),)
    return found
