"""What a row makes of one resource: the part of each workload's spec that the resource decides."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from bayplan.addons.operators.dialects import DIALECTS
from bayplan.addons.operators.fields import CONTAINERS, items, merged, read, source_path, target_path, written
from bayplan.addons.operators.table import Row
from bayplan.objects.codec import convert, document_of, without_nulls
from bayplan.objects.meta import Document, Object
from bayplan.objects.paths import Item
from bayplan.objects.workloads import StatefulSetSpec

MOST_SHARDS = 1000
_PLACEHOLDER = re.compile(r"\{(name|item|parent|shard)\}")


class Part(NamedTuple):
    row: Row
    # Of the workload or, for pods, of their owner.
    name: str
    # The resource's document, with `parent` and `item`.
    scope: Document
    labels: dict[str, str]
    # As a workload's spec, with only what is copied, and without its claims.
    spec: Document
    # The spec of each claim, by the name of its volume.
    claims: dict[str, Document]
    # The values of the fields whose change only restarts the pods.
    restarts: list[list[object]]

    @property
    def replicas(self) -> int | None:
        return self.spec.get("replicas")

    @property
    def template(self) -> Document:
        template: Document = self.spec["template"]
        return template

    @property
    def is_paused(self) -> bool:
        return any(
            read(self.scope, source_path(field)) == value for field, value in self.row.paused_by.items()
        )

    @property
    def claim_templates(self) -> list[Document]:
        return [{"metadata": {"name": name}, "spec": spec} for name, spec in self.claims.items()]

    def check(self) -> None:
        """Raises `msgspec.ValidationError` for a value that no workload could have."""
        shared = {name: value for name, value in self.spec.items() if name in ("replicas", "template")}
        convert(shared | {"volumeClaimTemplates": self.claim_templates}, StatefulSetSpec)


def scope_of(resource: Object, parent: Object | None) -> Document:
    def own(obj: Object) -> Document:
        return {name: without_nulls(document_of(obj).get(name) or {}) for name in ("metadata", "spec")}

    return own(resource) | ({"parent": own(parent)} if parent else {})


def parts_of(row: Row, resource: Object, parent: Object | None) -> dict[str, Part]:
    """By name."""
    scope = scope_of(resource, parent)
    if row.makes is None or (row.when and read(scope, source_path(row.when)) is None):
        return {}
    words = {"name": resource.metadata.name}
    words["parent"] = resource.metadata.labels.get(row.parent.label, "") if row.parent else ""
    shards = read(scope, source_path(row.shards)) if row.shards else 1
    listed = items(read(scope, source_path(row.each))) if row.each else [{}]
    parts = (
        _part(row, scope | {"item": item}, words | {"item": str(item.get("name")), "shard": str(shard)})
        for item in listed
        for shard in range(min(max(shards, 1), MOST_SHARDS) if isinstance(shards, int) else 1)
    )
    return {each.name: each for each in parts}


def _part(row: Row, scope: Document, words: Mapping[str, str]) -> Part:
    name = _filled(row.name, words) + (f"-shard-{words['shard']}" if words["shard"] != "0" else "")
    labels, dialect = _filled(row.labels, words), DIALECTS[row.dialect]
    full = dialect.spelt_out(dialect.inherited(scope), labels)
    spec = written({}, (*CONTAINERS, Item("name", row.container)), {"name": row.container})
    for source, target in row.copies.items():
        if (value := read(full, source_path(source))) is not None:
            spec = _with(spec, target, row, value)
    for target, value in row.defaults.items():
        if read(spec, target_path(target, row.container)) in (None, {}):
            spec = _with(spec, target, row, _filled(value, words))
    claims = _claims(spec.pop("claims", None), spec, words)
    restarts = [list(_matching(scope, source_path(each))) for each in row.restarts]
    return Part(row, name, scope, labels, spec, claims, restarts)


def _with(spec: Document, target: str, row: Row, value: Any) -> Any:
    path = target_path(target, row.container)
    if target == "claims":
        value = {str(read(each, ("metadata", "name"))): each for each in items(value)}
    return written(spec, path, merged(read(spec, path), value, str(path[-1])))


def _claims(found: Any, spec: Document, words: Mapping[str, str]) -> dict[str, Document]:
    """A claim gives way to a volume of its name."""
    claims = {
        str(read(each, ("metadata", "name")) or _filled(name, words)): merged(
            {"accessModes": ["ReadWriteOnce"]}, read(each, ("spec",)) or {}
        )
        for name, each in (found or {}).items()
    }
    volumes = [each.get("name") for each in items(read(spec, ("template", "spec", "volumes")))]
    return {name: each for name, each in claims.items() if name not in volumes}


def _matching(document: Any, pattern: tuple[str, ...]) -> Iterator[object]:
    if not pattern:
        yield document
    elif isinstance(document, dict):
        for name in sorted(each for each in document if fnmatchcase(each, pattern[0])):
            yield from ((name, each) for each in _matching(document[name], pattern[1:]))


def _filled(value: Any, words: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(each, words) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, words) for each in value]
    return _PLACEHOLDER.sub(lambda found: words.get(found[1], ""), value) if isinstance(value, str) else value
