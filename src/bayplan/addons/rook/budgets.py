"""Which budgets are Rook's."""

from __future__ import annotations

from bayplan.addons.rook import GROUP
from bayplan.objects.policy import PodDisruptionBudget

PREFIX = "rook-ceph-"
_DAEMONS = ("osd", "mon", "mgr", "mds", "rgw")


def daemon_of(budget: PodDisruptionBudget) -> str:
    """The Ceph daemon that one of Rook's budgets is for. Empty for any other budget."""
    name, owners = budget.metadata.name, budget.metadata.owner_references
    if not name.startswith(PREFIX) and not (owners and owners[0].api_version.startswith(f"{GROUP}/")):
        return ""
    return next((word for word in name.split("-") if word in _DAEMONS), "")
