"""Longhorn's budgets, and the replicas that decide them. docs/addons/stateful-operators.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.objects.meta import Object
from bayplan.objects.reads import Need, Reads, only_readable
from bayplan.objects.storage import PersistentVolume, StorageClass

API_VERSION = "longhorn.io/v1beta2"
DRIVER = "driver.longhorn.io"
DEFAULTS = "longhorn-default-setting"
POLICY, SOFT_ANTI_AFFINITY = PLAYED_SETTINGS = "node-drain-policy", "replica-soft-anti-affinity"
# The texts that are read. A backup's address, in a setting or a volume, may hold a password.
_READ = {
    "Volume": {"status": "state currentNodeID kubernetesStatus"},
    "Replica": {"spec": "volumeName nodeID healthyAt failedAt", "status": "currentState"},
    "Setting": {},
}


def _extract(obj: Object) -> str | None:
    is_named = obj.metadata.name in (DEFAULTS, *PLAYED_SETTINGS)
    if not (is_named or isinstance(obj, PersistentVolume | StorageClass)):
        return None
    from bayplan.addons.longhorn.reading import extract

    return extract(obj)


ADDON = Addon(
    name="Longhorn",
    follows="Longhorn 1.12.1",
    reads=Reads(
        without_view=tuple(
            Need.without_view(API_VERSION, kind, namespaced=True, optional=True) for kind in _READ
        ),
        extract=_extract,
        secret_paths={f"{kind}.longhorn.io": only_readable(places) for kind, places in _READ.items()},
    ),
    behaviour_in="bayplan.addons.longhorn.behaviour",
)
