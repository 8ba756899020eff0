"""Longhorn's budgets, and the replicas that decide them. docs/addons/stateful-operators.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.objects.meta import Object
from bayplan.objects.reads import Need, Reads
from bayplan.objects.storage import PersistentVolume, StorageClass

API_VERSION = "longhorn.io/v1beta2"
DRIVER = "driver.longhorn.io"
DEFAULTS = "longhorn-default-setting"


def _extract(obj: Object) -> str | None:
    if not isinstance(obj, PersistentVolume | StorageClass) and obj.metadata.name != DEFAULTS:
        return None
    from bayplan.addons.longhorn.reading import extract

    return extract(obj)


ADDON = Addon(
    name="Longhorn",
    follows="Longhorn 1.12.1",
    reads=Reads(
        without_view=tuple(
            Need.without_view(API_VERSION, kind, namespaced=True, optional=True)
            for kind in ("Volume", "Replica", "Setting")
        ),
        extract=_extract,
        # A backup's address may hold a password.
        secret_paths={
            "Volume.longhorn.io": {"spec.fromBackup": ()},
        },
    ),
    behaviour_in="bayplan.addons.longhorn.behaviour",
)
