"""A custom resource as the one workload that its pods make up."""

from __future__ import annotations

from functools import lru_cache

from msgspec.structs import replace

from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS
from bayplan.objects.kinds import KINDS, is_custom, owner_group_kind
from bayplan.objects.meta import Object, ObjectMeta, OwnerReference, api_group
from bayplan.objects.pods import Pod
from bayplan.store import Store

BUILT_IN_VERSIONS = frozenset(("apps/v1", "batch/v1", "v1"))
# The kinds whose pods are meant to run on, whatever their restartPolicy. Add-ons fill it when installed.
LASTING_KINDS: set[str] = set()


class Operated(Object, frozen=True):
    """A custom resource that owns pods, and for whose kind no add-on has a `WorkloadKind`.

    It is made when asked for, and is never stored. If the input lacks the resource, it has no origin, and
    only the name and the uid that its pods give.
    """

    @property
    def group_kind(self) -> str:
        return owner_group_kind(OwnerReference(self.api_version, self.kind))


@lru_cache(maxsize=1024)
def _is_custom(api_version: str, kind: str) -> bool:
    # The group of a custom resource must have a dot.
    return "." in api_group(api_version) and is_custom(owner_group_kind(OwnerReference(api_version, kind)))


def custom_owner(obj: Object) -> OwnerReference | None:
    """The custom resource that controls it or, as some operators mark none as the controller, owns it."""
    meta = obj.metadata
    owners = (controller,) if (controller := meta.controller) else meta.owner_references
    return next((each for each in owners if _is_custom(each.api_version, each.kind)), None)


def runs_once(pod: Pod) -> bool:
    """Whether it is meant to end, as the pods of a workflow, a CI runner or a Spark job are."""
    if pod.spec.restart_policy == "Always":
        return False
    return all(owner_group_kind(each) not in LASTING_KINDS for each in pod.metadata.owner_references)


def operator_of(store: Store, pod: Pod) -> OwnerReference | None:
    """The resource whose operator is assumed to make the pod again.

    An add-on takes a kind over by giving it a view and a `WorkloadKind`. Then this holds only for the pods
    whose resource the input lacks.
    """
    owners = pod.metadata.owner_references
    if not owners or (owners[0].controller and owners[0].api_version in BUILT_IN_VERSIONS):
        return None
    owner = custom_owner(pod)
    if owner is None or runs_once(pod) or pod.mirror:
        return None
    kind = KINDS.get(owner_group_kind(owner))
    is_played = kind is not None and kind.view in WORKLOAD_KINDS and store.owner(pod, owner) is not None
    return None if is_played else owner


def stored_owner(store: Store, namespace: str, owner: OwnerReference) -> Object | None:
    """By its name alone, since a change may bring the manifest of a resource that the dump lacks."""
    kind = owner_group_kind(owner)
    return store.find(kind, f"{namespace}/{owner.name}") or store.find(kind, owner.name)


def operated(store: Store, namespace: str, owner: OwnerReference) -> Operated:
    found = stored_owner(store, namespace, owner)
    if found is None:
        return Operated(owner.api_version, owner.kind, ObjectMeta(owner.name, namespace, uid=owner.uid))
    meta = replace(found.metadata, uid=owner.uid)
    return Operated(found.api_version, found.kind, meta, found.origin)


def resource_of_pod(store: Store, pod: Pod) -> Operated | None:
    owner = operator_of(store, pod)
    return operated(store, pod.metadata.namespace, owner) if owner else None


def as_it_is_now(store: Store, resource: Operated) -> Operated | None:
    """None if it has been deleted."""
    now = operated(store, resource.metadata.namespace, resource.as_controller())
    return None if now.origin is None and resource.origin is not None else now


def operated_pods(store: Store, resource: Object) -> list[Pod]:
    """All of them, terminating and finished ones too."""
    meta = resource.metadata
    return [
        pod
        for pod in store.pods_of(meta.uid)
        if (owner := operator_of(store, pod))
        and (owner.kind, owner.name) == (resource.kind, meta.name)
        and meta.namespace in ("", pod.metadata.namespace)
    ]


def as_workload(store: Store, obj: Object) -> Operated | None:
    """For a stored custom resource that has such pods."""
    pods = operated_pods(store, obj) if is_custom(obj.group_kind) else ()
    return resource_of_pod(store, pods[0]) if pods else None
