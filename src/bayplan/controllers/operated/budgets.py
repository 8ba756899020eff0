"""Budgets and operators: which ones an operator may change, and how a custom resource's pods count."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from bayplan.apiserver import ApiServer
from bayplan.apiserver.admission.custom_resources.definitions import definition_of
from bayplan.apiserver.documents import field_at
from bayplan.controllers.operated.known import known_operators
from bayplan.controllers.operated.resources import custom_owner, stored_owner
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object, OwnerReference
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.reads import DEFINITION
from bayplan.unknowns import Cause, Unknown

T = TypeVar("T")

_MANAGED_BY = "app.kubernetes.io/managed-by"
_AN_OPERATOR = re.compile(r"operator|(^|-)manager$", re.IGNORECASE)
# They only ship what a user wrote.
_SHIPPERS = re.compile(
    r"helm|kustomize|argocd|flux|kapp|addon-?manager|kube-controller|pulumi", re.IGNORECASE
)


class CustomScale(NamedTuple):
    """What the input shows of a custom resource's scale subresource. None stands for not shown."""

    exists: bool | None = None
    replicas: int | None = None


def custom_scale(api: ApiServer, namespace: str, owner: OwnerReference) -> CustomScale:
    found = definition_of(Object(owner.api_version, owner.kind), api.store.of_kind(DEFINITION))
    version = found[1].served(owner.api_version) if found else None
    resource = stored_owner(api.store, namespace, owner)
    if version is None:
        said = (each.has_scale(api, owner) for each in known_operators(api))
        counts = (each.replicas_of(resource) for each in known_operators(api)) if resource else ()
        return CustomScale(_first(said), _first(counts))
    if "scale" not in version.subresources:
        return CustomScale(False)
    path = str(field_at(version.subresources, "scale", "specReplicasPath")).strip(".").split(".")
    replicas = field_at(document_of(resource), *path) if resource else None
    return CustomScale(True, replicas if isinstance(replicas, int) else None)


def _first(values: Iterable[T | None]) -> T | None:
    return next((each for each in values if each is not None), None)


def manager_of(budget: PodDisruptionBudget, pod: Pod) -> str:
    """The operator that the input shows to manage a budget of this pod, as a phrase. Empty if none."""
    meta = budget.metadata
    if owner := custom_owner(budget):
        return f"the operator of {owner.kind} {owner.name}"
    entries = field_at(document_of(budget), "metadata", "managedFields")
    writers = [
        str(each.get("manager"))
        for each in (entries if isinstance(entries, list) else ())
        if field_at(each, "fieldsV1", "f:spec") is not None
    ]
    names = [meta.labels.get(_MANAGED_BY, ""), *writers]
    if any(map(_SHIPPERS.search, names)):
        return ""
    if name := next(filter(_AN_OPERATOR.search, names), None):
        return name
    # A budget for one pod alone is no user's.
    if (owner := custom_owner(pod)) and meta.name == pod.metadata.name:
        return f"the operator of {owner.kind} {owner.name}"
    return ""


def doubt_about(api: ApiServer, budget: PodDisruptionBudget, pod: Pod) -> Unknown | None:
    """Why a budget that allows no eviction as it stands may allow one after all."""
    manager = manager_of(budget, pod)
    if not manager or any(each.vouches_for(api, budget) for each in known_operators(api)):
        return None
    reason = f"{manager} manages it, and may lift it once the node is cordoned or the service is healthy"
    return Unknown(budget.ref, reason, Cause.NOT_PLAYED)
