"""CloudNativePG's primaries and budgets. docs/addons/stateful-operators.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon

CLUSTER = "Cluster.postgresql.cnpg.io"
CLUSTER_LABEL = "cnpg.io/cluster"
# Releases before 1.21 have only the second.
ROLE_LABELS = ("cnpg.io/instanceRole", "role")

# The table of operators has its Clusters read.
ADDON = Addon(
    name="CloudNativePG",
    follows="CloudNativePG 1.30.0",
    behaviour_in="bayplan.addons.cloudnative_pg.behaviour",
)
