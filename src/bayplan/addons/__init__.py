"""The programs that are not Kubernetes: one folder for each, and one line in `ADDONS`.

The core never imports this package. It defines the classes of the parts that an add-on may bring, and `api`,
`live` and `cli` hand it those parts. CONTRIBUTING.md walks through adding one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import astuple, replace

from bayplan.addons import (
    argo_rollouts,
    argocd,
    cloudnative_pg,
    cluster_autoscaler,
    config_makers,
    flux,
    istio,
    karpenter,
    keda,
    longhorn,
    managed_schedulers,
    operators,
    rook,
    training,
    vpa,
)
from bayplan.addons.addon import Addon
from bayplan.extensions import Extensions
from bayplan.objects.kinds import register_kinds
from bayplan.objects.meanings import register_meanings
from bayplan.objects.reads import register_reads

if TYPE_CHECKING:
    from bayplan.addons.operators.table import Table

# Their controllers take their turns in this order.
ADDONS: list[Addon] = [
    training.ADDON,
    argo_rollouts.ADDON,
    cloudnative_pg.ADDON,
    longhorn.ADDON,
    rook.ADDON,
    istio.ADDON,
    keda.ADDON,
    # After the injectors, whose containers it may resize.
    vpa.ADDON,
    operators.ADDON,
    config_makers.ADDON,
    managed_schedulers.ADDON,
    flux.ADDON,
    argocd.ADDON,
    karpenter.ADDON,
    cluster_autoscaler.ADDON,
]


def install_kinds() -> None:
    """Make the add-ons' kinds, and what they read, known to this process. Call it before reading objects."""
    for addon in ADDONS:
        register_kinds(addon.kinds)
        register_reads(addon.reads, addon.kinds)
        register_meanings(addon.meanings)


class _OfAddons(Extensions):
    tables: tuple[Table, ...] = ()

    def __reduce__(self) -> tuple[Callable[..., Extensions], tuple[object, ...]]:
        # Another process has to install the add-ons for itself.
        return install, (self.tables,)


def install(tables: tuple[Table, ...] = ()) -> Extensions:
    """Install every add-on, and return the parts to hand to the core. `tables` are those of --operator."""
    from bayplan.addons.catalog import catalog
    from bayplan.addons.operators.behaviour import TabledOperators
    from bayplan.controllers.operated.keeper import FollowedKinds
    from bayplan.controllers.operated.resources import LASTING_KINDS
    from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS

    install_kinds()
    behaviours = [addon.behaviour() for addon in ADDONS]
    WORKLOAD_KINDS.update({kind.view: kind for each in behaviours for kind in each.workloads})
    LASTING_KINDS.update(kind for each in behaviours for one in each.operators for kind in one.lasting_kinds)
    parts = (part for each in behaviours for of_one_class in astuple(each) for part in of_one_class)
    tabled = TabledOperators(tables)
    following = (one.kinds for each in behaviours for one in each.operators if isinstance(one, FollowedKinds))
    followed = tabled.kinds.union(*following)
    extensions = _OfAddons((replace(catalog(), followed=followed), *parts, tabled))
    extensions.tables = tables
    return extensions
