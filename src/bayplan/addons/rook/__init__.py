"""Rook's budgets for a Ceph cluster. docs/addons/stateful-operators.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.objects.reads import Need, Reads

GROUP = "ceph.rook.io"
POOL_KINDS = ("CephBlockPool", "CephFilesystem", "CephObjectStore")

ADDON = Addon(
    name="Rook",
    follows="Rook 1.20.6",
    reads=Reads(
        without_view=tuple(
            Need.without_view(f"{GROUP}/v1", kind, namespaced=True, optional=True) for kind in POOL_KINDS
        ),
        # Only the pools are read. A gateway's settings may hold keys.
        secret_paths={
            f"CephObjectStore.{GROUP}": dict.fromkeys(("spec.gateway", "spec.security", "spec.auth"), ()),
        },
    ),
    behaviour_in="bayplan.addons.rook.behaviour",
)
