"""Karpenter's part in the search for fixes. Every search imports this, so the work is in `pool_remedies`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from bayplan.addons.karpenter.names import ACTOR
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation

if TYPE_CHECKING:
    from bayplan.addons.karpenter.controller import Karpenter


def _karpenter(context: FixContext) -> Karpenter | None:
    found = (each for each in context.run.world.autoscalers if each.name == ACTOR)
    return cast("Karpenter | None", next(found, None))


class KarpenterRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterable[Escalation]:
        cause, karpenter = context.problem.cause, _karpenter(context)
        if karpenter is None or not isinstance(cause, Unplaced):
            return ()
        from bayplan.addons.karpenter.pool_remedies import for_deleted_pools, for_refusals

        refused = for_refusals(context, karpenter, cause) if cause.prospects else ()
        return *for_deleted_pools(context), *refused

    def labels_of_new_nodes(self, context: FixContext) -> Iterable[tuple[str, Iterable[str]]]:
        if (karpenter := _karpenter(context)) is None:
            return ()
        from bayplan.addons.karpenter.pool_remedies import labels_on_offer

        return labels_on_offer(karpenter)


REMEDIES = KarpenterRemedies()
