"""The parts that CloudNativePG hands to the core."""

from __future__ import annotations

from bayplan.addons.addon import Behaviour
from bayplan.addons.cloudnative_pg import CLUSTER, CLUSTER_LABEL, ROLE_LABELS
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.known import KnownOperator
from bayplan.extensions import RemediesIn
from bayplan.objects.meta import Document, Object
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.selectors import LabelSelector, Requirement
from bayplan.reconciler import Reconciler
from bayplan.simulation.operators import ShownController
from bayplan.store import Store


def _is_shown(store: Store) -> bool:
    roles = (Requirement(key, "In", ("primary", "replica", "unhealthy")) for key in ROLE_LABELS)
    selectors = (
        LabelSelector(match_expressions=(each, Requirement(CLUSTER_LABEL, "Exists"))) for each in roles
    )
    return any(store.select_pods_in(bool, each) for each in selectors)


def _controller() -> type[Reconciler]:
    from bayplan.addons.cloudnative_pg.controller import PostgresOperator

    return PostgresOperator


class _KnownPostgres(KnownOperator):
    def vouches_for(self, api: ApiServer, budget: PodDisruptionBudget) -> bool:
        labels = budget.spec.selector.match_labels if budget.spec.selector else {}
        return CLUSTER_LABEL in labels and any(key in labels for key in ROLE_LABELS)

    def spec_to_patch(self, api: ApiServer, resource: Object, fields: Document) -> Document | None:
        if resource.group_kind != CLUSTER:
            return None
        from bayplan.addons.cloudnative_pg.clusters import implied_spec

        return implied_spec(api.store, resource.key, fields)


BEHAVIOUR = Behaviour(
    controllers=(ShownController(_is_shown, _controller, CLUSTER),),
    operators=(_KnownPostgres(),),
    remedies=(RemediesIn("bayplan.addons.cloudnative_pg.remedies"),),
)
