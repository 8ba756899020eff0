"""Taking up a Rollout where a dump shows it, or its ReplicaSets, to be."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.addons.argo_rollouts.sizes import FULL_SIZE, PREVIEW
from bayplan.addons.argo_rollouts.templates import (
    Holder,
    gives_replicas,
    has_template,
    hash_of,
    replica_set_for,
    template_holder,
)
from bayplan.addons.argo_rollouts.validation import reference_faults, spec_faults
from bayplan.addons.argo_rollouts.views import POD_HASH, Course, Rollout, RolloutSpec
from bayplan.apiserver import ApiServer
from bayplan.apiserver.templates import template_key
from bayplan.controllers.partial_dump.stand_ins import MARK
from bayplan.controllers.workloads.owners import by_age, children, with_controller
from bayplan.controllers.workloads.revisions import unused_hash
from bayplan.objects.kinds import owner_group_kind
from bayplan.objects.meta import SIMULATED_UID, find_condition
from bayplan.objects.workloads import ReplicaSet, ReplicaStatus, Unseen, is_inferred
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause


def essence(spec: RolloutSpec) -> RolloutSpec:
    """A spec without the fields whose change leaves a pause as it is."""
    return replace(spec, replicas=0, restart_at=None)


def take_up(api: ApiServer, rollout: Rollout) -> Rollout:
    """Give it its ReplicaSets and its course."""
    store = api.store
    sets = children(store, rollout, ReplicaSet)
    if not sets or not rollout.from_cluster:
        sets = _adopt(store, rollout)
    if rollout.from_cluster:
        course = _as_dumped(api, rollout, sets)
    else:
        stable = _likely_stable(sets)
        course = Course(stable=hash_of(stable) if stable else "", restart_at=rollout.spec.restart_at)
        if stable and not gives_replicas(rollout):
            rollout = replace(rollout, spec=replace(rollout.spec, replicas=stable.spec.replicas))
        if stable:
            text = f"The input lacks {rollout.ref}, so {stable.ref} is taken for its stable version."
            api.ledger.note(rollout, Assumption(text, Cause.NOT_IN_INPUT), "stable")
    rollout = replace(rollout, status=replace(rollout.status, course=course))
    store.put(rollout)
    return rollout


def _adopt(store: Store, rollout: Rollout) -> list[ReplicaSet]:
    """The sets that are its own by name, where the dump lacks the Rollout or has only their pods."""
    for each in store.in_namespace(ReplicaSet, rollout.metadata.namespace):
        meta = each.metadata
        if (owner := meta.controller) is None:
            is_own = meta.name == f"{rollout.metadata.name}-{meta.labels.get(POD_HASH)}"
        else:
            is_own = (owner_group_kind(owner), owner.name) == (rollout.kind, rollout.metadata.name)
        if is_own and not each.terminating:
            store.put(with_controller(each, rollout.as_controller()))
    return children(store, rollout, ReplicaSet)


def _likely_stable(sets: list[ReplicaSet]) -> ReplicaSet | None:
    """Without a status to tell: the largest, and of those the oldest."""
    return max(sets, key=lambda each: each.spec.replicas, default=None)


def _as_dumped(api: ApiServer, rollout: Rollout, sets: list[ReplicaSet]) -> Course:
    spec, status, holder = rollout.spec, rollout.status, template_holder(api.store, rollout)
    likely = _likely_stable(sets)
    stable = status.blue_green.active_selector or status.stable_rs or (hash_of(likely) if likely else "")
    current = _current_hash(api.store, rollout, holder, sets)
    if current and holder and all(map(is_inferred, sets)):
        _add_unseen(api.store, rollout, holder, current, stable or current)
    step = FULL_SIZE if status.blue_green.scale_up_preview_check_point else PREVIEW
    invalid = find_condition(status.conditions, "InvalidSpec")
    is_valid = invalid is None or invalid.status != "True"
    faults = frozenset(reference_faults(api, rollout, holder))
    is_explained = not is_valid and bool(faults or any(spec_faults(api.release, spec)))
    return Course(
        template=template_key(holder) if holder and current else "",
        steps=spec.steps,
        current=current,
        stable=stable or current,
        step=len(spec.steps) + FULL_SIZE if status.promote_full else max(status.current_step_index, step),
        aborted=status.abort and current != stable,
        as_dumped=None if is_explained else essence(spec),
        restart_at=spec.restart_at,
        tolerated=faults if is_valid else frozenset(),
        unexplained=not is_valid and not is_explained,
    )


def _current_hash(store: Store, rollout: Rollout, holder: Holder | None, sets: list[ReplicaSet]) -> str:
    """Of the set that has the template. Empty if the controller is yet to make one."""
    status = rollout.status
    is_observed = str(status.observed_generation) in ("", str(rollout.metadata.generation)) and (
        holder is None or str(status.workload_observed_generation) in ("", str(holder.metadata.generation))
    )
    if status.current_pod_hash and is_observed:
        return status.current_pod_hash
    if holder and (alike := [each for each in sets if has_template(each, rollout, holder)]):
        return hash_of(max(alike, key=lambda each: each.spec.replicas))
    if sets and (holder is None or all(map(is_inferred, sets))):
        return hash_of(max(sets, key=lambda each: (each.spec.replicas > 0, by_age(each))))
    return unused_hash(store, rollout, ReplicaSet) if status.ready_replicas and not sets else ""


def _add_unseen(store: Store, rollout: Rollout, holder: Holder, current: str, stable: str) -> None:
    """Stand-ins for the ready pods that only the Rollout's status shows."""
    status = rollout.status
    shown = {hash_of(each): each for each in children(store, rollout, ReplicaSet)}
    updated = status.updated_replicas
    counted = {current: updated, stable: status.replicas - updated}
    if current == stable:
        counted[current] = updated or status.replicas
    unseen = status.ready_replicas - sum(each.spec.replicas for each in shown.values())
    for pod_hash, size in counted.items():
        found = shown.get(pod_hash)
        more = max(0, min(unseen, size - (found.spec.replicas if found else 0)))
        if found is None:
            found = replica_set_for(rollout, holder, pod_hash, rollout.spec.chosen.stable_metadata)
            meta = replace(found.metadata, uid=f"{SIMULATED_UID}{found.key}", annotations=MARK)
            found = replace(found, metadata=meta)
        unseen, replicas = unseen - more, found.spec.replicas + more
        own = ReplicaStatus(unseen=Unseen(more))
        store.put(replace(found, spec=replace(found.spec, replicas=replicas), status=own))
