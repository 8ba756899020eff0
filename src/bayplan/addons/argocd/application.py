"""The settings of an Application, where the input has it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.addons.argocd.names import APPLICATION
from bayplan.addons.gitops.digested import has_key, recognised
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object, api_group
from bayplan.snapshot.digests import is_digest
from bayplan.store import Store

_OPTIONS = ("spec", "syncPolicy", "syncOptions")
# Those that bear on a sync as it is played.
_PLAYED = (
    *(
        "ServerSideApply=true",
        "Replace=true",
        "Prune=false",
        "Prune=confirm",
        "PruneLast=true",
        "Validate=false",
    ),
    *("CreateNamespace=true", "ApplyOutOfSyncOnly=true", "RespectIgnoreDifferences=true"),
    "ClientSideApplyMigration=false",
)
_HERE = {"server": "https://kubernetes.default.svc", "name": "in-cluster"}


class Application(NamedTuple):
    obj: Object
    options: frozenset[str]
    # Whether a snapshot hides some of its options.
    is_unreadable: bool
    # Whether it syncs by itself, and prunes when it does.
    prunes: bool

    def targets(self, store: Store, namespace: str) -> bool:
        """Whether that is its destination."""
        return _is(store, self.obj, ("spec", "destination", "namespace"), namespace)

    def ignored_paths(self, manifest: Object) -> Iterator[list[str]]:
        """The manifest's fields that `ignoreDifferences` names by a plain path."""
        for rule in _list(field_at(document_of(self.obj), "spec", "ignoreDifferences")):
            if isinstance(rule, dict) and _selects(rule, manifest):
                yield from (str(each).split("/")[1:] for each in _list(rule.get("jsonPointers")))
                yield from (str(each).split(".")[1:] for each in _list(rule.get("jqPathExpressions")))


class Applications:
    """Those of one cluster that deploy to that cluster itself."""

    def __init__(self, store: Store) -> None:
        self._store = store
        found = [each for each in store.of_kind(APPLICATION) if self._deploys_here(each)]
        # One outside Argo CD's own namespace is tracked as `namespace_name`.
        self._by_name = {each.metadata.name: each for each in found}
        self._by_name |= {f"{each.metadata.namespace}_{each.metadata.name}": each for each in found}
        self.tracked_names = tuple(self._by_name)

    def named(self, name: str) -> Application | None:
        if (obj := self._by_name.get(name)) is None:
            return None
        document, store = document_of(obj), self._store
        texts = [each for each in _list(field_at(document, *_OPTIONS)) if isinstance(each, str)]
        options = frozenset(filter(None, (recognised(store, obj, _OPTIONS, each, _PLAYED) for each in texts)))
        is_unreadable = any(map(is_digest, texts)) and not has_key(store)
        automated = field_at(document, "spec", "syncPolicy", "automated")
        prunes = field_at(automated, "prune") is True and field_at(automated, "enabled") is not False
        return Application(obj, options, is_unreadable, prunes)

    def _deploys_here(self, obj: Object) -> bool:
        """Or may do so. One that names another cluster's address may have a name for this one, too."""
        destination = field_at(document_of(obj), "spec", "destination")
        given = {field: value for field in _HERE if (value := field_at(destination, field))}
        return not given or any(
            _is(self._store, obj, ("spec", "destination", field), _HERE[field])
            or (is_digest(value) and not has_key(self._store))
            for field, value in given.items()
        )


def _is(store: Store, obj: Object, path: tuple[str, ...], wanted: str) -> bool:
    value = field_at(document_of(obj), *path)
    return (
        isinstance(value, str) and (recognised(store, obj, path, value, [wanted]) or "").rstrip("/") == wanted
    )


def _selects(rule: dict[str, Any], manifest: Object) -> bool:
    meta = manifest.metadata
    return (
        (rule.get("group") or "") in ("*", api_group(manifest.api_version))
        and rule.get("kind") in ("*", manifest.kind)
        and (rule.get("name") or meta.name) == meta.name
        and (rule.get("namespace") or meta.namespace) == meta.namespace
    )


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
