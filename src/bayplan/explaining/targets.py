"""What `explain` is asked about: the object that a name stands for, and its pods."""

from __future__ import annotations

from contextlib import suppress

from bayplan.apiserver import find_object
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.engine.cluster import LoadedCluster
from bayplan.errors import InputError
from bayplan.findings.checks import checks_of
from bayplan.findings.unknowns.waivers import waives
from bayplan.objects.gangs import POD_GROUP, PodGroup, group_key
from bayplan.objects.kinds import KNOWN_RESOURCES
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import (
    current,
    is_subject,
    subject_of,
)
from bayplan.simulation.world import World
from bayplan.store import Store


def is_made_later(cluster: LoadedCluster, run: Run, target: str) -> bool:
    """Whether only the controllers make it, or its members, so that a frozen world cannot explain it."""
    store = run.world.store
    try:
        found = _find_any(run, target, cluster.namespace)
    except InputError as error:
        try:
            find_object(cluster.rest(run.question.seed).run.world.store, target, cluster.namespace)
        except InputError as later:
            # Without any pod, the input has no name to suggest.
            raise (error if store.all(Pod) else later) from None
        return True
    return isinstance(found, PodGroup) and not (found.from_cluster and _members(store, found))


def _members(store: Store, group: PodGroup) -> list[Pod]:
    return [pod for pod in store.in_namespace(Pod, group.metadata.namespace) if group_key(pod) == group.key]


def subjects_of_target(store: Store, target: Object) -> dict[str, Object]:
    """By ref: those whose problems answer for it."""
    members = _members(store, target) if isinstance(target, PodGroup) else []
    return {(top := subject_of(store, each)).ref: top for each in (target, *members)}


def explained_by(world: World, obj: Object) -> Object | None:
    return next(filter(None, (check.explained_by(world.store, obj) for check in checks_of(world))), None)


def find_target(run: Run, target: str, namespace: str) -> Object:
    api, found = run.world.api, _find_any(run, target, namespace)
    if is_subject(found) or any(found is obj for obj, _ in api.refused.values()):
        return found
    if is_subject(workload := subject_of(api.store, found)):
        return workload
    if (other := explained_by(run.world, found)) is not None:
        return other
    if isinstance(found, PodGroup):
        if _members(api.store, found):
            return found
        mend = (
            f"No pod has the label {POD_GROUP}={found.metadata.name}. Name the workload that is to make them."
        )
        raise InputError(f"{found.ref} has no members", mend=mend)
    unknown = found.group_kind not in KNOWN_RESOURCES
    why = "is not modelled, so its pods are not known" if unknown else "has no pods to explain"
    raise InputError(f"{found.ref} {why}", mend="Name a pod, a node, or a workload such as deploy/web.")


def _find_any(run: Run, target: str, namespace: str) -> Object:
    """An object that was refused is not in the store, and is the one that most needs explaining."""
    refused = Store()
    for obj, _ in run.world.api.refused.values():
        refused.put(obj)
    try:
        return find_object(refused, target, namespace)
    except InputError:
        return _find_stored(run, target, namespace)


def _find_stored(run: Run, target: str, namespace: str) -> Object:
    """A pod that the change replaces, as a fix for it does, stands for its workload."""
    try:
        return find_object(run.world.store, target, namespace)
    except InputError as error:
        with suppress(InputError):
            replaced = find_object(run.before.store, target, namespace)
            if workload := current(run.world.store, subject_of(run.before.store, replaced)):
                return workload
        # The input may lack a custom resource that its pods name.
        wanted = target if target.count("/") > 1 else target.replace("/", f"/{namespace}/")
        for resource in run.world.actor(PodKeeper).resources():
            if waives(wanted, resource.ref):
                return resource
        raise error


def pods_to_judge(store: Store, target: Object | None) -> list[Pod]:
    if isinstance(target, Pod):
        pod = store.get(Pod, target.key)
        return [pod] if pod is not None and (pod.active or pod.spec.node_name) else []
    waiting = (
        pod for pod in store.pods_on("") if pod.active and (target is None or _belongs(store, pod, target))
    )
    return sorted(waiting, key=lambda pod: pod.key)


def _belongs(store: Store, pod: Pod, workload: Object) -> bool:
    if isinstance(workload, PodGroup):
        return group_key(pod) == workload.key
    owner = store.owner(pod, pod.metadata.controller)
    return workload.ref in (owner and owner.ref, subject_of(store, pod).ref)
