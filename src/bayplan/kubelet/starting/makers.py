"""Who will make a ConfigMap or a Secret that the input lacks: a known program, an operator or a Job."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from bayplan.apiserver import ApiServer
from bayplan.kubelet.starting.programs import Fields, MakerRule, MakerRules
from bayplan.kubelet.starting.uses import ConfigUse, PodUses, uses_in
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KNOWN_RESOURCES
from bayplan.objects.meanings import meanings
from bayplan.objects.meta import Object, Origin
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import CronJob, DaemonSet, Deployment, Job, StatefulSet
from bayplan.snapshot.digests import DIGEST
from bayplan.store import Store

_RBAC = "rbac.authorization.k8s.io"
_READ_ONLY_ROLES = ("view", "system:auth-delegator", "extension-apiserver-authentication-reader")
_WRITES = frozenset(("*", "create", "update", "patch"))


class Maker(NamedTuple):
    """An object on account of which a ConfigMap or a Secret will be made, or may be."""

    obj: Object
    # None if they are not known.
    keys: frozenset[str] | None = None
    # Whether it is known to ask for that very name.
    is_sure: bool = False


class Makers:
    """Finds makers in one state of a store. `loaded` is the cluster as it was loaded."""

    def __init__(self, api: ApiServer, store: Store, loaded: Store) -> None:
        self._api, self._store, self._loaded = api, store, loaded
        self._rules = [rule for each in api.extensions.of(MakerRules) for rule in each.load()]

    def is_in_every_namespace(self, use: ConfigUse) -> bool:
        return any(rule.makes == use.kind and use.name in rule.names for rule in self._rules)

    def is_new(self, obj: Object) -> bool:
        """Whether no real cluster has acted on it as it is now."""
        before = self._loaded.find(*obj.identity)
        if before is None or not obj.from_cluster:
            return True
        if before.origin is obj.origin:
            return False
        annotations = before.metadata.annotations.items() >= obj.metadata.annotations.items()
        return not annotations or document_of(before).get("spec") != document_of(obj).get("spec")

    def known(self, namespace: str, use: ConfigUse) -> Iterator[Maker]:
        """The objects that ask a known program for it."""
        for rule in self._rules:
            if rule.makes != use.kind:
                continue
            asking = [each for each in self._asking(rule) if rule.anywhere or _is_in(each, namespace)]
            mounting = self._mounting(namespace, rule.while_mounted) if rule.while_mounted else None
            if rule.while_mounted and mounting is None:
                continue
            if mounting is not None and not asking:
                # The input lacks the object that says what the mount makes.
                yield Maker(mounting, is_sure=True)
            yield from filter(None, (_as_maker(rule, each, use.name) for each in asking))

    def _asking(self, rule: MakerRule) -> list[Object]:
        kinds = (name for kind in rule.kinds for name in (kind, kind.partition(".")[0]))
        return [obj for kind in kinds for obj in self._store.of_kind(kind) if not obj.terminating]

    def _mounting(self, namespace: str, driver: str) -> Object | None:
        for obj in self._workloads:
            if _is_in(obj, namespace) and any(each.startswith(driver) for each in _uses(obj).csi_drivers):
                return obj
        return None

    def possible(self, namespace: str, use: ConfigUse) -> Iterator[Maker]:
        """The custom resources, Jobs and other workloads that may make it, for all that the input shows."""
        for obj in self._custom_resources:
            if obj.metadata.namespace in ("", namespace) and self._operator_may_make(obj, use):
                yield Maker(obj)
        for obj in self._workloads:
            is_near = isinstance(obj, Job) or _is_in(obj, namespace)
            if is_near and self.is_new(obj) and self._pod_may_make(obj, namespace, use):
                yield Maker(obj)

    @cached_property
    def _custom_resources(self) -> list[Object]:
        """Those that are neither played nor covered by a rule."""
        ruled = {kind for rule in self._rules for kind in rule.kinds}
        others = self._store.all_but_pods()
        return [
            obj for obj in others if obj.group_kind not in KNOWN_RESOURCES and obj.group_kind not in ruled
        ]

    @cached_property
    def _workloads(self) -> list[Object]:
        kinds = Job, CronJob, Deployment, StatefulSet, DaemonSet, Pod
        return [obj for kind in kinds for obj in self._store.all(kind) if obj.metadata.controller is None]

    def _operator_may_make(self, obj: Object, use: ConfigUse) -> bool:
        body = {name: value for name, value in document_of(obj).items() if name != "metadata"}
        if any(text == use.name or DIGEST.fullmatch(text) for text in _texts_under(body, use.kind.lower())):
            return True
        if self._api.admission.catalog.makes_no_pods(obj):
            return False
        return obj.metadata.name in use.name or (bool(obj.metadata.namespace) and self.is_new(obj))

    def _pod_may_make(self, obj: Object, namespace: str, use: ConfigUse) -> bool:
        written = _template(obj)
        if written is None or (_is_in(obj, namespace) and _waits_at_once(uses_in(written), use)):
            return False
        spec = written.document().get("spec")
        account = next(_values(spec, ("serviceAccountName",), ("serviceAccount",)), "default")
        if self._may_write(obj.metadata.namespace, account, namespace, use):
            return True
        if not isinstance(obj, Job | Pod):
            return False
        # The roles of an account that came from a cluster are seldom in the input.
        stored = self._store.find("ServiceAccount.", f"{obj.metadata.namespace}/{account}")
        has_unseen_rights = account != "default" and (stored is None or stored.from_cluster)
        if (
            has_unseen_rights
            and _is_in(obj, namespace)
            and any(map(obj.metadata.annotations.get, meanings().hooks))
        ):
            return True
        words = " ".join(_commands(spec))
        is_named = re.search(rf"(?<![\w.-]){re.escape(use.name)}(?![\w.-])", words) is not None
        return is_named and (has_unseen_rights or use.kind.lower() in words.lower())

    def _may_write(self, home: str, account: str, namespace: str, use: ConfigUse) -> bool:
        """Whether a binding in the input lets a ServiceAccount write such an object in a namespace."""
        local = [each for each in self._store.of_kind(f"RoleBinding.{_RBAC}") if _is_in(each, namespace)]
        for binding in (*local, *self._store.of_kind(f"ClusterRoleBinding.{_RBAC}")):
            document = document_of(binding)
            subjects = (
                (each.get("kind"), each.get("namespace") or binding.metadata.namespace, each.get("name"))
                for each in _maps(document, "subjects")
            )
            if ("ServiceAccount", home, account) not in subjects:
                continue
            for reference in _maps(document, "roleRef"):
                kind, name = reference.get("kind"), reference.get("name")
                role = self._store.find(
                    f"{kind}.{_RBAC}", f"{namespace}/{name}" if kind == "Role" else str(name)
                )
                if _grants(role, use) if role else name not in _READ_ONLY_ROLES:
                    return True
        return False


def _is_in(obj: Object, namespace: str) -> bool:
    return obj.metadata.namespace == namespace


def _template(obj: Object) -> Origin | None:
    if isinstance(obj, CronJob):
        return obj.part("spec", "jobTemplate", "spec", "template")
    return obj.origin if isinstance(obj, Pod) else obj.part("spec", "template")


def _uses(obj: Object) -> PodUses:
    return uses_in(_template(obj))


def _waits_at_once(uses: PodUses, wanted: ConfigUse) -> bool:
    """Whether none of a pod's containers runs without the object, so that none can make it."""
    own = [use for use in uses.configs if (use.kind, use.name) == (wanted.kind, wanted.name)]
    first = ("initContainers" if uses.has_init_containers else "containers"), 0
    return any(not use.in_env or use.name_path[:2] == first for use in own)


def _commands(spec: Any) -> Iterator[str]:
    for containers in "initContainers", "containers":
        for fields in ("command",), ("args",), ("env", "value"):
            yield from _values(spec, (containers, *fields))


def _grants(role: Object, use: ConfigUse) -> bool:
    return any(
        not _WRITES.isdisjoint(_values(rule, ("verbs",)))
        and not {"*", f"{use.kind.lower()}s"}.isdisjoint(_values(rule, ("resources",)))
        and not {"*", ""}.isdisjoint(_found(rule, ("apiGroups",), str))
        and use.name in (list(_values(rule, ("resourceNames",))) or [use.name])
        for rule in _maps(document_of(role), "rules")
    )


def _as_maker(rule: MakerRule, obj: Object, name: str) -> Maker | None:

    meta = obj.metadata
    if rule.marks and not any(mark in meta.annotations or mark in meta.labels for mark in rule.marks):
        return None
    document = document_of(obj)
    names = list(_values(document, *rule.names_at))
    if name not in names and not any(map(DIGEST.fullmatch, names)):
        return None
    return Maker(obj, _keys(rule, document), name in names)


def _keys(rule: MakerRule, document: Any) -> frozenset[str] | None:
    if any(each for fields in rule.any_key_when for each in _found(document, fields, object)):
        return None
    keys = set(rule.keys)
    for fields in rule.keys_at:
        keys.update(_values(document, fields), *_found(document, fields, dict))
    return frozenset(keys) if keys and not any(map(DIGEST.fullmatch, keys)) else None


def _found(value: Any, fields: Fields, wanted: type) -> Iterator[Any]:
    """What is at the end of a path and is of one type. A document may have any shape."""
    if isinstance(value, list):
        for item in value:
            yield from _found(item, fields, wanted)
    elif not fields:
        if isinstance(value, wanted):
            yield value
    elif isinstance(value, dict) and fields[0] in value:
        yield from _found(value[fields[0]], fields[1:], wanted)
    elif fields == (value,):
        yield value


def _maps(value: Any, field: str) -> Iterable[dict[str, Any]]:
    return _found(value, (field,), dict)


def _values(value: Any, *choices: Fields) -> Iterator[str]:
    """The texts at the first of some paths that has any."""
    found = (list(filter(None, _found(value, fields, str))) for fields in choices)
    return iter(next(filter(None, found), []))


def _texts_under(value: Any, word: str, *, is_under: bool = False) -> Iterator[str]:
    """The texts anywhere below a field that has the word in its name."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts_under(item, word, is_under=is_under or word in name.lower())
    elif isinstance(value, list):
        for item in value:
            yield from _texts_under(item, word, is_under=is_under)
    elif is_under and isinstance(value, str):
        yield value
