"""What an answer says of the autoscalers that set replicas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.apiserver import ApiServer
from bayplan.apiserver.documents import field_at
from bayplan.controllers.autoscaling.bounds import ReplicaBounds, all_bounds, bounds_on
from bayplan.controllers.autoscaling.horizontal import SYNC_SECONDS, HorizontalController, fails_to_scale
from bayplan.controllers.workloads.kinds import scale_of
from bayplan.controllers.workloads.revisions import TEMPLATE_HASH
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import owner_group_kind
from bayplan.objects.meta import Identity, Object
from bayplan.objects.workloads import HorizontalPodAutoscaler, ReplicaSet
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, duration, listing


def held_at_minimum(api: ApiServer, status: WorkloadStatus) -> ReplicaBounds | None:
    """The autoscaler whose minimum is the count of which a workload falls short."""
    if not status.missing or (scale := scale_of(status.subject)) is None or scale.value < 2:
        return None
    return next((each for each in bounds_on(api, status.subject) if each.least.value == scale.value), None)


def why_so_many(bounds: ReplicaBounds) -> str:
    return f"{bounds.autoscaler.ref} holds it at its minimum of {count(bounds.least.value, 'replica')}."


def rescaling_unknowns(api: ApiServer, written: Sequence[Object]) -> Iterator[Unknown]:
    """Where an autoscaler or its target is written, and what follows is not played."""
    by_target: dict[Identity, list[ReplicaBounds]] = {}
    for each in all_bounds(api):
        by_target.setdefault(each.target, []).append(each)
    changed = {obj.identity for obj in written} if by_target else set()
    for target, bounds in by_target.items():
        if target in changed or any(each.autoscaler.identity in changed for each in bounds):
            yield from _about_target(api.store, bounds)


def _about_target(store: Store, bounds: list[ReplicaBounds]) -> Iterator[Unknown]:
    floor = max(bounds, key=lambda each: each.least.value)
    ceiling = min(bounds, key=lambda each: each.most.value)
    least, most, name = floor.least.value, ceiling.most.value, _name(floor.target)
    scale = scale_of(store.find(*floor.target))
    replicas = scale.value if scale else _replicas_shown(store, floor)
    if not replicas:
        return
    if least > most:
        fight = (
            f"it and {ceiling.autoscaler.ref} take {name} from {least} replicas to {most} and back for ever"
        )
        yield Unknown(floor.autoscaler.ref, fight, Cause.AUTOSCALER)
    elif not least <= replicas <= most:
        autoscaler = (floor if replicas < least else ceiling).autoscaler
        move = f"{name} from {count(replicas, 'replica')} to {min(max(replicas, least), most):,}"
        if scale is None:
            why = "is not played" if store.find(*floor.target) else "is not in the input"
            yield Unknown(autoscaler.ref, f"it will take {move}, and that workload {why}", Cause.AUTOSCALER)
        elif fails_to_scale(autoscaler):
            reason = f"it would take {move}, but its status says that its writes are refused"
            yield Unknown(autoscaler.ref, reason, Cause.AUTOSCALER)


def _name(target: Identity) -> str:
    return f"{target[0].partition('.')[0]}/{target[1]}"


def _replicas_shown(store: Store, bounds: ReplicaBounds) -> int:
    """For a target that is not played: by its own document, an autoscaler's status, or its ReplicaSets."""
    namespace = bounds.autoscaler.metadata.namespace
    places = [(each, ("spec", "replicas")) for each in [store.find(*bounds.target)] if each]
    places += [
        (each, ("status", "currentReplicas"))
        for each in store.in_namespace(HorizontalPodAutoscaler, namespace)
        if f"{each.spec.scale_target_ref.kind}/{namespace}/{each.spec.scale_target_ref.name}"
        == _name(bounds.target)
    ]
    for obj, path in places:
        if isinstance(replicas := field_at(document_of(obj), *path), int):
            return replicas
    return sum(
        each.spec.replicas
        for each in store.in_namespace(ReplicaSet, namespace)
        if bounds.target == _workload_of(each)
    )


def _workload_of(replica_set: ReplicaSet) -> Identity:
    meta = replica_set.metadata
    if owner := meta.controller:
        return owner_group_kind(owner), f"{meta.namespace}/{owner.name}"
    return "Deployment", replica_set.key.removesuffix(f"-{meta.labels.get(TEMPLATE_HASH)}")


def rescaling_assumptions(run: Run, statuses: Sequence[WorkloadStatus]) -> Iterator[str]:
    api, change = run.world.api, run.question.change
    if not (everything := list(all_bounds(api))):
        return
    written = {each.given.identity for each in run.applied if each.action in ("created", "configured")}
    targets = {each.subject.identity for each in statuses}
    targets |= {each.target for each in everything if each.autoscaler.identity in written}
    met = [each for each in everything if each.target in targets]
    is_at_maximum = change is not None and change.hpa_max
    left = [each for each in met if _is_played(api, each) and each.target not in run.at_maximum]
    if not is_at_maximum and (refs := sorted({_name(each.target) for each in left})):
        text = f"Load is not known, so within the autoscaler's bounds the count of {listing(refs, 2)} stays."
        if not (change and change.hpa_max_for) and any(
            e.actor == HorizontalController.name for e in run.events
        ):
            text += f" A count outside them is noticed after {duration(SYNC_SECONDS)}."
        yield text
    if idle := [each for each in met if not _is_played(api, each)]:
        names = listing(sorted(each.autoscaler.ref for each in idle), 2)
        verb = agree(len(idle), "names", "name")
        yield f"{names} {verb} no workload that is played here, so nothing is scaled."


def _is_played(api: ApiServer, bounds: ReplicaBounds) -> bool:
    return scale_of(api.store.find(*bounds.target)) is not None
