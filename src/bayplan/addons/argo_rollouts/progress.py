"""How far a Rollout has got, and the words for where it stalls."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.argo_rollouts import sizes
from bayplan.addons.argo_rollouts.versions import RolloutSets
from bayplan.addons.argo_rollouts.views import BlueGreen, Canary, Rollout
from bayplan.addons.argo_rollouts.writing import scale_down_at
from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.owners import controlled_pods
from bayplan.controllers.workloads.pod_controller import NONE_UNSEEN
from bayplan.controllers.workloads.progress import Progress, refused_without_end
from bayplan.objects.workloads import ReplicaSet
from bayplan.wording import agree, count, duration


def rollout_progress(api: ApiServer, rollout: Rollout) -> Progress:
    rollout = api.store.get(Rollout, rollout.key) or rollout
    spec, sets = rollout.spec, RolloutSets.of(api.store, rollout, rollout.course)
    everything = [*sets.versions, *sets.experiments]
    pods = {each.key: controlled_pods(api.store, each) for each in everything}
    everyone = [pod for own in pods.values() for pod in own]
    active = [pod for pod in everyone if pod.active]

    def unseen(each: ReplicaSet) -> int:
        return (each.status.unseen or NONE_UNSEEN).count

    def counted(some: list[ReplicaSet], *, ready: bool = False) -> int:
        own = (pod for each in some for pod in pods[each.key])
        return sum(pod.active and (pod.ready or not ready) for pod in own) + sum(map(unseen, some))

    new, old = [each for each in [sets.new] if each], [each for each in sets.versions if each is not sets.new]
    held, limits = _held(rollout, sets), sizes.limits_of(spec)
    unknown = next(api.ledger.unknowns([rollout]), None)
    is_still = bool(held or (unknown and sets.new is None))
    is_promoted = sets.new is not None and sets.stable is None
    is_cleared = not counted(old) or (spec.is_side_by_side and counted(new, ready=True) >= spec.replicas)
    refusals = (api.failed_creates.get(each.ref) for each in (rollout, *new, *everything))
    return Progress(
        desired=sum(each.spec.replicas for each in sets.versions) if is_still else spec.replicas,
        ready=counted(everything, ready=True),
        pending=sum(not pod.spec.node_name for pod in active),
        updated=counted(new),
        old=counted(old),
        old_ready=counted(old, ready=True),
        terminating=sum(pod.terminating and not pod.finished for pod in everyone),
        rolled_out=is_still or (is_promoted and is_cleared),
        held=held,
        strategy=type(spec.chosen).__name__,
        max_surge=spec.replicas if spec.is_side_by_side else limits.surge,
        max_unavailable=0 if spec.is_side_by_side else limits.unavailable,
        side_by_side=spec.is_side_by_side,
        refusal=next(filter(None, refusals), None),
        looping=next((pod for pod in active if refused_without_end(pod)), None),
        unseen=sum(map(unseen, everything)),
        unknown=unknown,
    )


def _held(rollout: Rollout, sets: RolloutSets) -> str:
    spec, course = rollout.spec, rollout.course
    if course.fault:
        return "invalid"
    if course.aborted and sets.stable:
        return "aborted"
    is_sized = sets.stable is None and sets.new is not None and sets.new.spec.replicas == spec.replicas
    if course.parked or (spec.paused and not is_sized):
        return "paused"
    lingering = [each for each in sets.older if each.spec.replicas]
    stays = spec.chosen.scale_down_delay_seconds == 0 or any(map(scale_down_at, lingering))
    return "scaleDownDelaySeconds" if is_sized and lingering and stays and course.as_dumped else ""


def where(rollout: Rollout) -> str:
    """Its place in the strategy, as words that follow "it is"."""
    chosen, index = rollout.spec.chosen, rollout.course.step
    if isinstance(chosen, BlueGreen):
        is_preview = index < sizes.FULL_SIZE and chosen.preview_replica_count is not None
        return "at its preview" if is_preview else "before the switch of its active Service"
    if index >= len(chosen.steps):
        return (
            "after its last step, on the way to all its pods"
            if chosen.steps
            else "on the way to all its pods"
        )
    step = chosen.steps[index]
    names = zip(step.__struct_fields__, step.__struct_encode_fields__, strict=True)
    what = next((name for field, name in names if getattr(step, field) is not None), "")
    weight = "" if step.set_weight is None else f" {step.set_weight}"
    return f"at step {index + 1} of {len(chosen.steps)} ({what}{weight})"


def why_stalled(rollout: Rollout, state: Progress) -> Iterator[str]:
    spec, chosen = rollout.spec, rollout.spec.chosen
    if not rollout.course.current:
        return
    yield f"It stops {where(rollout)}."
    if isinstance(chosen, BlueGreen):
        pods = count(spec.replicas, "new pod")
        yield (
            f"Blue-green ends no old pod until {pods} {agree(spec.replicas, 'is', 'are')} available,"
            f" so it needs room for {2 * spec.replicas:,}."
        )
    else:
        yield _why_old_pods_stay(chosen, spec.replicas, state)
    if chosen.anti_affinity and chosen.anti_affinity.required:
        yield "The strategy's antiAffinity keeps new pods off every node that has a stable one."
    deadline = duration(spec.progress_deadline_seconds)
    if spec.progress_deadline_abort:
        yield f"After {deadline} it is aborted, and goes back to the stable version."
    else:
        yield f"It turns Degraded after {deadline}, and is not rolled back."


def _why_old_pods_stay(canary: Canary, replicas: int, state: Progress) -> str:
    if canary.traffic_routing and canary.dynamic_stable_scale:
        return "With dynamicStableScale, old pods go only once all the new pods of a step are available."
    if canary.traffic_routing:
        return (
            "With trafficRouting, maxSurge and maxUnavailable have no say: every old pod stays to the end,"
            f" so it needs room for {count(2 * replicas, 'pod')}."
        )
    if state.max_unavailable:
        return f"No more old pods may go: maxUnavailable allows {state.max_unavailable:,}."
    if canary.max_unavailable in (0, "0%"):
        return "No old pod may go first: maxUnavailable is 0."
    share = f"{canary.max_unavailable} of {replicas}"
    return f"No old pod may go first: maxUnavailable is {share}, which rounds down to 0."
