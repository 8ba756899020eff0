"""Names, labels, annotations and owners."""

from __future__ import annotations

from functools import lru_cache

from bayplan.apiserver.validation.names import (
    Grammar,
    as_name,
    dns_label,
    label_value,
    path_segment,
    qualified_name,
    service_name,
    spelling,
    subdomain,
)
from bayplan.apiserver.validation.problems import (
    HIDDEN,
    FieldError,
    Problems,
    either,
    invalid,
    required,
    under,
)
from bayplan.objects.kinds import is_custom
from bayplan.objects.maps import Labels
from bayplan.objects.meta import MAX_TEMPLATES, Object, ObjectMeta, Unstructured
from bayplan.versions.admission import RELAXED_SERVICE_NAME_VALIDATION, REPEATS_FIELDS_IN_MESSAGES

_NAMES: dict[str, Grammar] = {
    **dict.fromkeys(("Namespace", "StatefulSet"), dns_label),
    **dict.fromkeys(("ConfigMap.", "Secret.", "ServiceAccount."), subdomain),
    "PodDisruptionBudget": path_segment,
}
_STANDARD_FINALIZERS = ("kubernetes", "orphan", "foregroundDeletion")
# In these kinds any other finalizer must have a domain. Custom resources get only a warning.
_STRICT_FINALIZERS = frozenset(
    (
        *("Pod", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"),
        *("CronJob", "Service", "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"),
        *("Namespace", "LimitRange", "ResourceQuota", "HorizontalPodAutoscaler", "Ingress", "NetworkPolicy"),
        *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
    )
)
_MAX_ANNOTATION_BYTES = 256 << 10


@lru_cache(maxsize=MAX_TEMPLATES)
def label_problems(labels: Labels) -> tuple[FieldError, ...]:
    found = []
    for key, value in labels.items():
        if qualified_name(key) or label_value(value):
            both = *spelling(qualified_name, key), *spelling(label_value, value)
            found += [problem._replace(written=(key,)) for problem in both]
    return tuple(found)


def annotation_problems(annotations: dict[str, str]) -> Problems:
    for key in annotations:
        for fault in qualified_name(key.lower()):
            yield invalid(key, fault)._replace(written=(key,))
    if sum(map(len, annotations)) + sum(map(len, annotations.values())) > _MAX_ANNOTATION_BYTES:
        yield FieldError((), f"Too long: may not be more than {_MAX_ANNOTATION_BYTES} bytes")


def metadata_problems(obj: Object) -> list[FieldError]:
    meta, kind = obj.metadata, obj.group_kind
    if kind == "Service":
        relaxed, strict = _name_problems(meta, dns_label), _name_problems(meta, service_name)
        found = list(either(RELAXED_SERVICE_NAME_VALIDATION, relaxed, strict))
    else:
        found = _name_problems(
            meta, _NAMES.get(kind, path_segment if type(obj) is Unstructured else subdomain)
        )
    if meta.namespace and dns_label(meta.namespace):
        found += spelling(dns_label, meta.namespace, "namespace")
    if labels := label_problems(meta.labels):
        found += under(labels, "labels")
    if meta.annotations:
        found += under(annotation_problems(meta.annotations), "annotations")
    if len(meta.owner_references) > 1:
        found += _owner_problems(meta)
    if meta.finalizers:
        found += _finalizer_problems(obj)
    return found and list(under(found, "metadata"))


def _name_problems(meta: ObjectMeta, grammar: Grammar) -> list[FieldError]:
    found = list(_prefix_problems(meta.generate_name, grammar)) if meta.generate_name else []
    if not meta.name:
        found.append(required("name or generateName is required", "name"))
    elif grammar(meta.name):
        found += spelling(grammar, meta.name, "name")
    return found


@lru_cache(maxsize=MAX_TEMPLATES)
def _prefix_problems(prefix: str, grammar: Grammar) -> tuple[FieldError, ...]:
    return tuple(invalid(prefix, fault, "generateName") for fault in grammar(as_name(prefix)))


def _finalizer_problems(obj: Object) -> Problems:
    names = obj.metadata.finalizers
    is_strict = obj.kind in _STRICT_FINALIZERS and not is_custom(obj.group_kind)
    for index, name in enumerate(names):
        yield from spelling(qualified_name, name, "finalizers")
        if is_strict and "/" not in name and name not in _STANDARD_FINALIZERS:
            rule = "name is neither a standard finalizer name nor is it fully qualified"
            yield invalid(name, rule, "finalizers", index)
    if "orphan" in names and "foregroundDeletion" in names:
        yield invalid(names, "finalizer orphan and foregroundDeletion cannot be both set", "finalizers")


def owner_reference_problems(meta: ObjectMeta) -> Problems:
    """What a reference must say. The hand-written objects of a cluster may give only a kind and a name."""
    path = "metadata", "ownerReferences"
    for owner in meta.owner_references:
        if owner.api_version.count("/") > 1 or not owner.api_version.rpartition("/")[2]:
            yield invalid(owner.api_version, "version must not be empty", *path, "apiVersion")
        for field, value in ("kind", owner.kind), ("name", owner.name), ("uid", owner.uid):
            if not value:
                old, new = (
                    invalid(value, f"{lead}must not be empty", *path, field) for lead in (f"{field} ", "")
                )
                yield from either(REPEATS_FIELDS_IN_MESSAGES, [old], [new])


def _owner_problems(meta: ObjectMeta) -> Problems:
    controllers = [f"{owner.kind}/{owner.name}" for owner in meta.owner_references if owner.controller]
    for other in controllers[1:]:
        found = f'Found "true" in references for {controllers[0]} and {other}'
        yield invalid(
            HIDDEN, f"Only one reference can have Controller set to true. {found}", "ownerReferences"
        )
