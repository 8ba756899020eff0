"""The parts that Rook hands to the core."""

from __future__ import annotations

from bayplan.addons.addon import Behaviour
from bayplan.addons.rook.budgets import daemon_of
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.known import KnownOperator
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.reconciler import Reconciler
from bayplan.simulation.operators import ShownController
from bayplan.store import Store


def _is_shown(store: Store) -> bool:
    return any(daemon_of(each) for each in store.all(PodDisruptionBudget))


def _osds() -> type[Reconciler]:
    from bayplan.addons.rook.osds import OsdBudgets

    return OsdBudgets


def _monitors() -> type[Reconciler]:
    from bayplan.addons.rook.monitors import MonitorHealth

    return MonitorHealth


class _RookOperator(KnownOperator):
    def vouches_for(self, api: ApiServer, budget: PodDisruptionBudget) -> bool:
        # Old releases kept an OSD budget at 0, and lifted it in a way of their own.
        daemon = daemon_of(budget)
        return bool(daemon) and (daemon != "osd" or budget.spec.max_unavailable != 0)


BEHAVIOUR = Behaviour(
    controllers=(ShownController(_is_shown, _osds), ShownController(_is_shown, _monitors)),
    operators=(_RookOperator(),),
)
