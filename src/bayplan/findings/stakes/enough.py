"""How many ready pods a workload can do with: by its floor, else by its budgets, else a majority."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.objects.kinds import is_custom, owner_group_kind
from bayplan.objects.meta import find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.simulation.subjects import WorkloadStatus, pods_of_subject
from bayplan.store import Store
from bayplan.wording import count


class Margin(NamedTuple):
    """How many more ready pods a workload could lose. Below zero, it has too few."""

    pods: int
    # A clause about what is left of it.
    words: str


def margin_of(store: Store, status: WorkloadStatus, floor: int | None) -> Margin:
    ready = status.progress.ready
    if floor is not None:
        verb = "meets" if ready >= floor else "is below"
        return Margin(ready - floor, f"what is left {verb} its floor of {floor:,}")
    if not ready:
        return Margin(-1, "no ready pod is left")
    if budgets := _budgets(store, pods_of_subject(store, status.subject)):
        tightest = min(budgets, key=lambda each: (_spare(each), each.key))
        name, spare = f"PodDisruptionBudget {tightest.metadata.name}", _spare(tightest)
        if spare >= 0:
            return Margin(min(spare, ready - 1), f"what is left meets {name}")
        needs = count(tightest.status.desired_healthy, "healthy pod")
        return Margin(spare, f"{name} needs {needs} and has {tightest.status.current_healthy:,}")
    spare = ready - ((ready + status.missing) // 2 + 1)
    return Margin(spare, f"what is left is {'a' if spare >= 0 else 'no'} majority")


def _budgets(store: Store, pods: Iterable[Pod]) -> list[PodDisruptionBudget]:
    """Those that select any of the pods, and that ask for a number which can be worked out."""
    unlike = {pod.metadata.labels: pod for pod in pods if not pod.finished}
    found = {each.key: each for pod in unlike.values() for each in store.selecting(PodDisruptionBudget, pod)}
    return [each for each in found.values() if _has_a_number(each) and not _guards_a_lost_role(each)]


def _guards_a_lost_role(budget: PodDisruptionBudget) -> bool:
    """Whether it is an operator's, for one pod that is down. The operator gives that role to another."""
    is_operated = any(is_custom(owner_group_kind(each)) for each in budget.metadata.owner_references)
    return is_operated and (budget.status.expected_pods, budget.status.current_healthy) == (1, 0)


def _has_a_number(budget: PodDisruptionBudget) -> bool:
    condition = find_condition(budget.status.conditions, "DisruptionAllowed")
    return budget.status.expected_pods > 0 and not (condition and condition.reason == "SyncFailed")


def _spare(budget: PodDisruptionBudget) -> int:
    return budget.status.current_healthy - budget.status.desired_healthy
