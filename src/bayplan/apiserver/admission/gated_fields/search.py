"""Finding the fields of the gates that are off, in a document."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from bayplan.apiserver.admission.gated_fields.table import (
    IN_KINDS,
    IN_POD_SPECS,
    MARKS,
    POD_SPEC_PATHS,
    GatedField,
    may_be_gated,
)
from bayplan.manifests.origins import WrittenOrigin
from bayplan.objects.meta import MAX_TEMPLATES, Object, Origin, Path
from bayplan.objects.pods import Pod
from bayplan.versions import Release

# By step: the steps that follow it, or the row whose field it is.
_Tree = dict[str, Any]


class GatedUse(NamedTuple):
    """One place where a document sets a gated field."""

    field: GatedField
    path: Path


class FieldSearch:
    """Looks for the fields that one release drops from one kind. Get one from `search_for`."""

    def __init__(self, release: Release, group_kind: str) -> None:
        self._tree: _Tree = {}
        self._marks: tuple[bytes, ...] = ()
        rows: list[tuple[tuple[str, ...], GatedField]] = [((), each) for each in IN_KINDS.get(group_kind, ())]
        if (spec := POD_SPEC_PATHS.get(group_kind)) is not None:
            rows += [(spec, each) for each in IN_POD_SPECS]
        for root, field in rows:
            if not release.has(field.gate) and (field.only_in is None or release.has(field.only_in)):
                for path in field.paths.split():
                    self._add(self._tree, [*root, *path.split(".")], field)
        self._marks = tuple(dict.fromkeys(self._marks))

    def _add(self, tree: _Tree, steps: list[str], field: GatedField) -> None:
        for name in steps[0].split("|"):
            if len(steps) == 1:
                tree.setdefault(name, {})[""] = field
                self._marks += MARKS.get(name, (f'"{name}"'.encode(),))
            else:
                self._add(tree.setdefault(name, {}), steps[1:], field)

    def uses(self, obj: Object) -> tuple[GatedUse, ...]:
        """Those in its document, which for a controller's pod is its template."""
        origin = obj.origin
        if not self._tree:
            return ()
        if isinstance(obj, Pod):
            if origin is None:
                # The kubelet reads it next, so searching its text would not spare parsing it.
                return _of_template(self, obj.template) if obj.template else ()
            if isinstance(origin, WrittenOrigin) and not (
                may_be_gated(obj.spec) or origin.mentions(self._marks)
            ):
                return ()
        return self.in_document(origin) if origin else ()

    def in_document(self, origin: Origin) -> tuple[GatedUse, ...]:
        return tuple(_walk(origin.document(), self._tree, ()))


@lru_cache(maxsize=256)
def search_for(release: Release, group_kind: str) -> FieldSearch:
    return FieldSearch(release, group_kind)


@lru_cache(maxsize=MAX_TEMPLATES)
def _of_template(search: FieldSearch, template: Origin) -> tuple[GatedUse, ...]:
    return search.in_document(template)


def _walk(value: Any, tree: _Tree, path: Path) -> Iterator[GatedUse]:
    if value is None or value == []:
        return
    field = tree.get("")
    if field is not None and (field.is_gated is None or field.is_gated(value)):
        yield GatedUse(field, path)
    if "*" in tree and isinstance(value, list | dict):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, tree["*"], (*path, step))
    elif isinstance(value, dict):
        for name, item in value.items():
            if name and name in tree:
                yield from _walk(item, tree[name], (*path, name))
