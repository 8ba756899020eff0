"""The controllers that add-ons bring."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bayplan.objects.meta import Object
from bayplan.reconciler import Reconciler
from bayplan.simulation.autoscaling.autoscaler import NodeAutoscaler
from bayplan.store import Store


class AddonController(NamedTuple):
    """A controller that joins a world once the store has an object of one of `kinds`."""

    reconciler: type[Reconciler]
    kinds: tuple[type[Object], ...]
    # Whether it acts once in the frozen world of `explain`, where it makes what there is to explain.
    runs_when_frozen: bool = False


class ShownController(NamedTuple):
    """A controller that joins if the loaded cluster shows its operator, whose resources a dump may lack."""

    # Asked once, so it may look through a kind.
    is_shown: Callable[[Store], bool]
    # Imports its class, which most clusters have no use for.
    load: Callable[[], type[Reconciler]]
    # As the store files it. The controller also joins once a change brings an object of it.
    group_kind: str = ""


class AddonAutoscaler(NamedTuple):
    """A node autoscaler, which joins a world once its store shows it."""

    is_installed: Callable[[Store], bool]
    # Imports its class, which most clusters have no use for.
    load: Callable[[], type[NodeAutoscaler]]
    # The kinds that define its pools. Where one could not be read, a pod with no node may get one after all.
    pool_kinds: tuple[str, ...] = ()
    # Whether --pool and --max describe its pools. Giving either then says that the cluster runs it.
    takes_pools: bool = False
