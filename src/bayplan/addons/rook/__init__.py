"""Rook's budgets for a Ceph cluster. docs/addons/stateful-operators.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.objects.reads import Need, Reads, only_readable

GROUP = "ceph.rook.io"
# Beside numbers, only the pools' failure domains are read. A gateway's settings may hold keys.
_READ = {
    "CephBlockPool": {"spec": "failureDomain"},
    "CephFilesystem": {
        "spec": "metadataPool dataPools",
        "spec.metadataPool": "failureDomain",
        "spec.dataPools": "name failureDomain",
    },
    "CephObjectStore": {
        "spec": "metadataPool dataPool",
        "spec.metadataPool": "failureDomain",
        "spec.dataPool": "failureDomain",
    },
}
POOL_KINDS = tuple(_READ)

ADDON = Addon(
    name="Rook",
    follows="Rook 1.20.6",
    reads=Reads(
        without_view=tuple(
            Need.without_view(f"{GROUP}/v1", kind, namespaced=True, optional=True) for kind in POOL_KINDS
        ),
        secret_paths={f"{kind}.{GROUP}": only_readable(places) for kind, places in _READ.items()},
    ),
    behaviour_in="bayplan.addons.rook.behaviour",
)
