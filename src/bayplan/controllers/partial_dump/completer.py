"""Fills in what the workload controllers need and the input lacks, before they first act."""

from __future__ import annotations

import math

from msgspec.structs import replace

from bayplan.controllers.partial_dump.stand_ins import MARK, missing_owners, template_from
from bayplan.controllers.partial_dump.unseen import unseen_of
from bayplan.controllers.workloads.owners import (
    by_age,
    children,
    controlled_pods,
    copied_from,
    with_controller,
)
from bayplan.controllers.workloads.pod_controller import NONE_UNSEEN, POD_OWNERS
from bayplan.controllers.workloads.revisions import (
    AS_LOADED,
    POD_GENERATION,
    REVISION,
    REVISION_HASH,
    TEMPLATE_GENERATION,
    TEMPLATE_HASH,
    Revised,
    find_new_replica_set,
    find_update_revision,
    replica_set_for,
    revision_for,
    revision_number,
    revision_of,
    unused_hash,
)
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import SIMULATED_UID, Derived, find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import (
    ControllerRevision,
    DaemonSet,
    Deployment,
    ReplicaSet,
    ReplicaStatus,
    StatefulSet,
    Unseen,
    is_inferred,
)
from bayplan.reconciler import Reconciler
from bayplan.store import Store


class DumpCompleter(Reconciler):
    """Adds stand-ins for missing owners and revisions, and counts unseen pods. It works only in `start`."""

    name = "dump-completer"

    def start(self) -> None:
        store = self.store
        for owner in missing_owners(store):
            parent = _deployment_of(store, owner) if isinstance(owner, ReplicaSet) else None
            store.put(with_controller(owner, parent.as_controller()) if parent else owner)
        largest = _largest_sets(store)
        for deployment in store.all(Deployment):
            # Most have a set for all the pods in their status.
            if (
                largest.get(deployment.metadata.uid, 0) < deployment.status.replicas
                and deployment.from_cluster
            ):
                _complete_deployment(store, deployment)
        for kind in POD_OWNERS:
            for owner in store.all(kind):
                unseen = unseen_of(store, owner)
                if isinstance(owner, Revised):
                    unseen = replace(unseen, revision=_complete_history(store, owner))
                if unseen is not NONE_UNSEEN:
                    store.put(replace(owner, status=replace(owner.status, unseen=unseen)))


def _largest_sets(store: Store) -> dict[str, float]:
    """By a controller's uid: the replicas of its largest ReplicaSet. Less than any if one is a stand-in."""
    largest: dict[str, float] = {}
    with_stand_ins = []
    for each in store.all(ReplicaSet):
        if (each.spec.replicas > 0 or is_inferred(each)) and (owner := each.metadata.controller):
            largest[owner.uid] = max(each.spec.replicas, largest.get(owner.uid, 0))
            if is_inferred(each):
                with_stand_ins.append(owner.uid)
    return largest | dict.fromkeys(with_stand_ins, -math.inf)


def _deployment_of(store: Store, replica_set: ReplicaSet) -> Deployment | None:
    labels = replica_set.metadata.labels
    name, _, suffix = replica_set.key.rpartition("-")
    deployment = store.get(Deployment, name) if suffix == labels.get(TEMPLATE_HASH) else None
    selector = deployment and deployment.spec.selector
    return deployment if selector and selector.matches(labels) else None


def _complete_deployment(store: Store, deployment: Deployment) -> None:
    """Give it the set that has its template, if its status or its pods show that there is one."""
    sets, status = children(store, deployment, ReplicaSet), deployment.status
    stand_ins = [each for each in sets if is_inferred(each)]
    real = [each for each in sets if not is_inferred(each)]
    if (status.replicas and not status.updated_replicas) or not (stand_ins or status.replicas):
        return
    if find_new_replica_set(deployment, real) and not _named_in_status(deployment, stand_ins):
        return
    if status.observed_generation and status.observed_generation < deployment.metadata.generation:
        return
    found = _named_in_status(deployment, stand_ins) or _newest_alike(deployment, stand_ins)
    if found is not None:
        new = replica_set_for(deployment, found.metadata.labels[TEMPLATE_HASH], 0)
        meta, shown = found.metadata, found.spec.replicas
    elif status.updated_replicas and not any(each.spec.replicas >= status.replicas for each in real):
        new = replica_set_for(deployment, unused_hash(store, deployment, ReplicaSet), 0)
        meta, shown = replace(new.metadata, uid=f"{SIMULATED_UID}{deployment.metadata.uid}"), 0
    else:
        return
    others = [each for each in sets if each is not found]
    ready = status.ready_replicas - sum(each.spec.replicas for each in others)
    if found is not None:
        ready -= sum(pod.active and pod.ready for pod in controlled_pods(store, found))
    unseen = max(0, min(status.updated_replicas - shown, ready))
    meta = replace(meta, annotations=MARK | {REVISION: str(1 + max(map(revision_number, others), default=0))})
    spec = replace(new.spec, replicas=max(shown, status.updated_replicas))
    new = replace(new, metadata=meta, spec=spec, status=ReplicaStatus(unseen=Unseen(unseen)), origin=None)
    store.put(copied_from(new, deployment))


def _named_in_status(deployment: Deployment, sets: list[ReplicaSet]) -> ReplicaSet | None:
    condition = find_condition(deployment.status.conditions, "Progressing") if sets else None
    return next((each for each in sets if condition and f'"{each.metadata.name}"' in condition.message), None)


def _newest_alike(deployment: Deployment, sets: list[ReplicaSet]) -> ReplicaSet | None:
    """A webhook may add containers or rewrite images, so the status is believed before the images."""
    wanted = {container.image for container in deployment.spec.template.spec.containers}
    alike = [each for each in sets if wanted <= {one.image for one in each.spec.template.spec.containers}]
    finished = 0 < deployment.status.updated_replicas == deployment.status.replicas
    return next(reversed(alike or (sets if finished else [])), None)


def _complete_history(store: Store, owner: Revised) -> str:
    """Store the revisions that the set's pods are of. Returns the latest one's label."""
    latest = find_update_revision(store, owner)
    if latest is None:
        history = children(store, owner, ControllerRevision)
        pods = controlled_pods(store, owner) or store.select_pods(
            owner.metadata.namespace, owner.spec.selector
        )
        known = {revision_of(owner, each).label for each in history}
        label, annotations = _latest_label(owner, [pod for pod in pods if pod.active], known)
        latest = revision_for(store, owner, label, annotations)
        _put_revision(store, latest)
    label = revision_of(owner, latest).label
    if isinstance(owner, StatefulSet):
        current = owner.status.current_revision
        if current and store.get(ControllerRevision, f"{owner.metadata.namespace}/{current}") is None:
            _infer_revision(store, owner, current)
    return label


def _latest_label(owner: Revised, pods: list[Pod], known: set[str]) -> tuple[str, dict[str, str]]:
    """The label of the pods that have the set's template, if any do, and the annotations of its revision."""
    annotations, status = {AS_LOADED: "true"}, owner.status
    if 0 < status.observed_generation < owner.metadata.generation:
        return "", annotations
    if isinstance(owner, DaemonSet):
        generation = owner.metadata.annotations.get(TEMPLATE_GENERATION) or str(
            owner.spec.template_generation
        )
        if owner.from_cluster and generation != "0":
            annotations[TEMPLATE_GENERATION] = generation
            pods = [pod for pod in pods if pod.metadata.labels.get(POD_GENERATION, generation) == generation]
    elif owner.status.update_revision and owner.status.update_revision not in known:
        return owner.status.update_revision, annotations
    label = max(pods, key=by_age).metadata.labels.get(REVISION_HASH, "") if pods else ""
    return "" if label in known else label, annotations


def _infer_revision(store: Store, owner: StatefulSet, name: str) -> None:
    """A pod below the partition comes back with its old template, which only the pods still show."""
    for pod in controlled_pods(store, owner):
        if pod.metadata.labels.get(REVISION_HASH) == name:
            document = {"data": {"spec": {"template": to_builtins(template_from(pod))}}}
            made = revision_for(store, owner, name, MARK)
            _put_revision(store, replace(made, revision=0, origin=Derived(document, pod.origin)))
            return


def _put_revision(store: Store, revision: ControllerRevision) -> None:
    meta = revision.metadata
    store.put(replace(revision, metadata=replace(meta, uid=f"{SIMULATED_UID}{revision.key}")))
