"""How many pods each version should have. Nothing here writes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bayplan.addons.argo_rollouts.views import BlueGreen, Canary, CanaryScale, CanaryStep, RolloutSpec
from bayplan.controllers.workloads.rollout import Limits
from bayplan.objects.selectors import parse_int64
from bayplan.objects.syntax.durations import parse_duration
from bayplan.objects.workloads import ReplicaSet, scaled

# The stages of a blue-green update.
PREVIEW, BEFORE_PROMOTION, FULL_SIZE = range(3)


class Split(NamedTuple):
    new: int
    stable: int


def limits_of(spec: RolloutSpec) -> Limits:
    """Upstream takes an amount that it cannot read for zero."""
    chosen, replicas = spec.chosen, spec.replicas
    try:
        unavailable = scaled(chosen.max_unavailable, replicas, round_up=False)
        surge = scaled(chosen.max_surge, replicas, round_up=True) if isinstance(chosen, Canary) else replicas
    except ValueError:
        return Limits(0, 0)
    return Limits(max(surge, 0), max(0, min(replicas, unavailable if surge or unavailable else 1)))


def seconds_of(duration: int | str | None) -> float:
    """A number alone is seconds. It is negative for what is no duration."""
    if not isinstance(duration, str):
        return duration or 0
    try:
        return parse_duration(duration) if (number := parse_int64(duration)) is None else number
    except ValueError:
        return -1


def full_weight(canary: Canary) -> int:
    return (canary.traffic_routing and canary.traffic_routing.max_traffic_weight) or 100


def _last_weight(steps: tuple[CanaryStep, ...]) -> int:
    return next((each.set_weight for each in reversed(steps) if each.set_weight is not None), 0)


def weight_at(canary: Canary, step: int) -> int:
    return _last_weight(canary.steps[: step + 1]) if step < len(canary.steps) else full_weight(canary)


def nearest_split(replicas: int, weight: int, *, may_surge: bool) -> Split:
    """Without a router, pods share the traffic: the split whose share is nearest to a percentage."""
    candidates = _splits(replicas, weight, may_surge) if replicas else ()
    return min(
        candidates, key=lambda each: abs(each.new * 100 / sum(each) - weight), default=Split(0, replicas)
    )


def _splits(replicas: int, weight: int, may_surge: bool) -> Iterator[Split]:
    """In upstream's order of preference. Each version keeps a pod, unless the weight or the size forbids."""
    down, up = replicas * weight // 100, -(-replicas * weight // 100)
    may_be_empty = weight in (0, 100) or (replicas == 1 and not may_surge)
    for total in (replicas, replicas + 1) if may_surge else (replicas,):
        if up < total or may_be_empty:
            yield Split(up, total - up)
        # In floats, as upstream, where not every half comes out as one.
        if total * (weight / 100) % 1 != 0.5 and (down or may_be_empty):
            yield Split(down, total - down)


def serving(replica_set: ReplicaSet) -> int:
    return min(replica_set.spec.replicas, replica_set.status.available_replicas)


def next_basic_split(
    spec: RolloutSpec, weight: int, new: ReplicaSet, stable: ReplicaSet, older: int
) -> Split:
    """As far towards the weight as maxSurge and maxUnavailable allow now. `older` pods have to go first."""
    surge, unavailable = limits_of(spec)
    goal = nearest_split(spec.replicas, weight, may_surge=surge > 0)
    most, least = spec.replicas + surge, spec.replicas - unavailable
    has = Split(new.spec.replicas, stable.spec.replicas)
    room = max(0, most - sum(has) - older)
    to_stable = max(0, min(room, goal.stable - has.stable))
    grown = Split(has.new + max(0, min(room - to_stable, goal.new - has.new)), has.stable + to_stable)
    if older:
        return grown
    if goal.new >= has.new:
        left, kept = _drained(stable, goal.stable, grown.stable, new, grown.new, least, most)
        return Split(kept, left)
    return Split(*_drained(new, goal.new, grown.new, stable, grown.stable, least, most))


def _drained(
    source: ReplicaSet, goal: int, size: int, sink: ReplicaSet, sink_size: int, least: int, most: int
) -> tuple[int, int]:
    """The sizes of the set that gives up pods and of the other. The first one's unready pods count too."""
    spare = source.spec.replicas + serving(sink) - least
    if spare <= 0:
        return size, sink_size
    if source.spec.replicas > goal:
        size = max(goal, source.spec.replicas - spare)
    # After a cut in replicas, the two may be above the limit together.
    sink_size, ready = min(sink_size, most - size), sink.status.available_replicas
    lacking = least - min(source.status.available_replicas, size) - min(ready, sink_size)
    sink_size += max(0, min(ready - sink_size, lacking))
    return max(0, min(size, most - sink_size)), max(0, sink_size)


def _scale_at(canary: Canary, step: int) -> CanaryScale:
    reached = canary.steps[: step + 1] if step < len(canary.steps) else ()
    scale = next((each.set_canary_scale for each in reversed(reached) if each.set_canary_scale), None)
    return scale if scale and not scale.match_traffic_weight else CanaryScale()


def routed_split(replicas: int, canary: Canary, step: int, available: int) -> Split:
    """With a router. Traffic follows the canary's `available` pods, and a dynamic stable set the traffic."""
    full, scale, weight = full_weight(canary), _scale_at(canary, step), weight_at(canary, step)

    def floored(pods: int) -> int:
        return max(pods, canary.min_pods_per_replica_set) if pods > 0 else 0

    def pods_for(share: int) -> int:
        return floored(-(-share * replicas // full))

    if scale.replicas is not None:
        scaled_for, new = 0, floored(scale.replicas) if canary.dynamic_stable_scale else scale.replicas
    else:
        scaled_for = weight if scale.weight is None else scale.weight
        new = pods_for(scaled_for)
    if not canary.dynamic_stable_scale:
        return Split(new, replicas)
    traffic = weight if is_enough(canary, available, new) else _last_weight(canary.steps[:step])
    return Split(new, pods_for(full - min(scaled_for, traffic)))


def is_enough(canary: Canary, available: int, wanted: int) -> bool:
    """Whether so many available pods let the canary move on."""
    threshold = canary.replica_progress_threshold
    if threshold is None or threshold.value < 0 or available >= wanted:
        return available >= wanted
    return (
        available * 100 >= threshold.value * wanted
        if threshold.type == "Percent"
        else available >= threshold.value
    )


def blue_green_split(replicas: int, strategy: BlueGreen, stage: int) -> Split:
    preview = strategy.preview_replica_count
    return Split(replicas if preview is None or stage >= FULL_SIZE else max(preview, 0), replicas)
