"""The parts that Longhorn hands to the core."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from bayplan.addons.addon import Behaviour
from bayplan.controllers.operated.keeper import FollowedKinds, PodKeeper
from bayplan.controllers.operated.known import KnownOperator
from bayplan.extensions import RemediesIn
from bayplan.findings.checks import Check
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Identity, Object
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import LabelSelector
from bayplan.reconciler import Reconciler
from bayplan.results.problems import Problem
from bayplan.simulation.operators import ShownController
from bayplan.simulation.run import Run
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown

_MANAGERS = LabelSelector(Labels({"longhorn.io/component": "instance-manager"}))


def _instance_managers(store: Store) -> list[Pod]:
    return store.select_pods_in(bool, _MANAGERS)


def _controller() -> type[Reconciler]:
    from bayplan.addons.longhorn.controller import LonghornManager

    return LonghornManager


class _LonghornOperator(KnownOperator, FollowedKinds):
    kinds = frozenset(f"{kind}.longhorn.io" for kind in ("Volume", "Replica", "Setting"))
    lasting_kinds = tuple(f"{kind}Manager.longhorn.io" for kind in ("Instance", "Share", "BackingImage"))

    def follow(self, keeper: PodKeeper, earlier: Mapping[Identity, Object | None]) -> None:
        from bayplan.addons.longhorn.changes import why_not_played

        for identity, old in earlier.items():
            if (new := keeper.store.find(*identity)) and (reason := why_not_played(old, new)):
                keeper.api.ledger.note(new, Unknown(new.ref, reason, Cause.NOT_PLAYED))


class _LonghornCheck(Check):
    def later_problems(self, run: Run) -> Iterable[Problem]:
        if run.question.action is None or not run.world.store.of_kind("Replica.longhorn.io"):
            return ()
        from bayplan.addons.longhorn.findings import unreachable_volumes

        return unreachable_volumes(run)


BEHAVIOUR = Behaviour(
    controllers=(ShownController(lambda store: bool(_instance_managers(store)), _controller),),
    operators=(_LonghornOperator(),),
    checks=(_LonghornCheck(),),
    remedies=(RemediesIn("bayplan.addons.longhorn.remedies"),),
)
