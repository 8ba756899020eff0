"""How a played operator writes the budgets that it owns."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.policy import BudgetSpec, PodDisruptionBudget, Withheld


def keep_budget(api: ApiServer, meta: ObjectMeta, spec: BudgetSpec, withheld: Withheld | None = None) -> None:
    """Make a budget, or put back what someone has changed in it. Nothing is written if it is as wanted."""
    found = api.store.get(PodDisruptionBudget, f"{meta.namespace}/{meta.name}")
    if found is None:
        new = ObjectMeta(
            meta.name, meta.namespace, labels=meta.labels, owner_references=meta.owner_references
        )
        api.create(PodDisruptionBudget("policy/v1", "PodDisruptionBudget", new, spec=spec, withheld=withheld))
    elif (found.spec, found.withheld) != (spec, withheld):
        api.update(replace(found, spec=spec, withheld=withheld))


def drop_budget(api: ApiServer, actor: str, key: str, why: str) -> None:
    if found := api.store.get(PodDisruptionBudget, key):
        api.record(actor, "DeletedBudget", found, why)
        api.store.remove(found)
