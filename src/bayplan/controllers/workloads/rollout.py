"""The sizes that a Deployment wants for its ReplicaSets. Sets are given oldest first."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bayplan.controllers.workloads.revisions import annotated_number
from bayplan.objects.workloads import DaemonSet, Deployment, ReplicaSet, RollingUpdate, Strategy, scaled

DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"

Sizes = Iterator[tuple[ReplicaSet, int]]


class Limits(NamedTuple):
    surge: int
    unavailable: int


def _resolve(amount: int | str | None, default: int | str, total: int, *, round_up: bool) -> int:
    try:
        return max(0, scaled(default if amount is None else amount, total, round_up=round_up))
    except ValueError:
        # Validation refuses it, so only an edited dump gets here.
        return scaled(default, total, round_up=round_up)


def deployment_limits(deployment: Deployment) -> Limits:
    return _deployment_limits(deployment.spec.strategy, deployment.spec.replicas)


@lru_cache(maxsize=1024)
def _deployment_limits(strategy: Strategy, replicas: int) -> Limits:
    if strategy.type == "Recreate":
        return Limits(0, 0)
    rolling = strategy.rolling_update or RollingUpdate()
    surge = _resolve(rolling.max_surge, "25%", replicas, round_up=True)
    unavailable = _resolve(rolling.max_unavailable, "25%", replicas, round_up=False)
    return Limits(surge, min(replicas, unavailable if surge or unavailable else 1))


def daemon_set_limits(daemon_set: DaemonSet, nodes: int) -> Limits:
    return _daemon_set_limits(daemon_set.spec.update_strategy, nodes)


@lru_cache(maxsize=1024)
def _daemon_set_limits(strategy: Strategy, nodes: int) -> Limits:
    if strategy.type == "OnDelete":
        return Limits(0, 0)
    rolling = strategy.rolling_update or RollingUpdate()
    surge = _resolve(rolling.max_surge, 0, nodes, round_up=True)
    unavailable = _resolve(rolling.max_unavailable, 1, nodes, round_up=True)
    return Limits(surge, unavailable if surge or unavailable else 1)


def _total(sets: list[ReplicaSet]) -> int:
    return sum([each.spec.replicas for each in sets])


def grown_size(deployment: Deployment, size: int, old: list[ReplicaSet]) -> int:
    """How large the new set may be, when it now has `size`."""
    wanted = deployment.spec.replicas
    if deployment.spec.strategy.type == "Recreate":
        return wanted
    return min(wanted, max(size, wanted + deployment_limits(deployment).surge - _total(old)))


def shrunk_sizes(deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet]) -> Sizes:
    """Old sets lose their unavailable pods first, then as many others as availability allows."""
    needed = deployment.spec.replicas - deployment_limits(deployment).unavailable
    budget = _total(old) + new.status.available_replicas - needed
    if budget <= 0:
        return
    spare = sum([each.status.available_replicas for each in (new, *old)]) - needed
    for each in old:
        size = each.spec.replicas
        unhealthy = max(0, min(budget, size - each.status.available_replicas))
        healthy = max(0, min(spare, size - unhealthy))
        budget, spare = budget - unhealthy, spare - healthy
        if unhealthy or healthy:
            yield each, size - unhealthy - healthy


def was_scaled(deployment: Deployment, sets: list[ReplicaSet]) -> bool:
    """Whether `replicas` has changed since the sets were last sized."""
    unchanged = None, deployment.spec.replicas
    for each in sets:
        if each.spec.replicas and annotated_number(each, DESIRED_REPLICAS) not in unchanged:
            return True
    return False


def scaled_sizes(deployment: Deployment, new: ReplicaSet | None, sets: list[ReplicaSet]) -> Sizes:
    """Follow a change of `replicas` without moving the rollout on."""
    wanted = deployment.spec.replicas
    active = [each for each in sets if each.spec.replicas]
    if len(active) <= 1:
        latest = [new] if new else sets[-1:]
        for each in active or latest:
            yield each, wanted
    elif new and wanted == new.spec.replicas == new.status.available_replicas == annotated_number(
        new, DESIRED_REPLICAS
    ):
        yield from ((each, 0) for each in active if each is not new)
    elif deployment.spec.strategy.type != "Recreate":
        yield from _proportional_sizes(deployment, active)


def _proportional_sizes(deployment: Deployment, active: list[ReplicaSet]) -> Sizes:
    wanted = deployment.spec.replicas
    most = wanted + deployment_limits(deployment).surge if wanted else 0
    change = left = most - _total(active)
    # The largest goes first. Among equals, growth favours the newer and shrinking the older.
    ordered = sorted(reversed(active) if change > 0 else active, key=lambda each: -each.spec.replicas)
    sizes = []
    for each in ordered:
        size, share = each.spec.replicas, 0
        before = annotated_number(each, MAX_REPLICAS) or deployment.status.replicas
        if left and before > 0:
            share = (2 * size * most + before) // (2 * before) - size
            share = min(share, left) if change > 0 else max(share, left)
        sizes.append(size + share)
        left -= share
    sizes[0] = max(0, sizes[0] + left)
    return zip(ordered, sizes, strict=True)
