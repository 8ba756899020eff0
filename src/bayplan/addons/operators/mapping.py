"""From fields of a workload, back through the table, to those of its resource."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.addons.operators.behaviour import tabled
from bayplan.addons.operators.dialects import DIALECTS
from bayplan.addons.operators.editing import main_container
from bayplan.addons.operators.fields import CONTAINERS, items, merged, read, source_path, target_path, written
from bayplan.addons.operators.follower import is_superseded, parent_identity
from bayplan.addons.operators.parts import Part, parts_of
from bayplan.addons.operators.pods import owner_of
from bayplan.addons.operators.workloads import workload_of
from bayplan.apiserver.documents import live_document
from bayplan.controllers.operated.resources import Operated
from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Setting, Target
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document, Object
from bayplan.objects.paths import FieldPath, Item
from bayplan.store import Store

_ANTI_AFFINITY = ("template", "spec", "affinity", "podAntiAffinity")
# Admission adds these to a pod.
_DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class MadeFrom(NamedTuple):
    """The resource that a workload or some pods are made from."""

    resource: Object
    part: Part


def source_of(context: FixContext, owned: Object) -> MadeFrom | None:
    store, rows = context.store, tabled(context.run.world.api.extensions).rows
    opaque = snapshot.opaque_kinds if (snapshot := store.gaps.snapshot) else ()
    for row in (each for each in rows if each.makes and each.kind not in opaque):
        for resource in store.of_kind(row.kind):
            if resource.metadata.namespace != owned.metadata.namespace or is_superseded(
                store, rows, row, resource
            ):
                continue
            for part in parts_of(row, resource, store.find(*parent_identity(row, resource))).values():
                if _makes(store, resource, part, owned) and not part.is_paused:
                    return MadeFrom(resource, part)
    return None


def _makes(store: Store, resource: Object, part: Part, owned: Object) -> bool:
    if part.row.makes != "Pods":
        found = workload_of(store, resource, part)
        return found is not None and found.identity == owned.identity
    owner = owner_of(resource, part)
    return workload_kind(owned) is not None and (owner.kind, owner.name) == (owned.kind, owned.metadata.name)


def mapped(context: FixContext, owned: Object, source: MadeFrom, settings: list[Setting]) -> list[Setting]:
    """Empty if any of them has no field in the resource."""
    resource, part = source
    spec = (context.document if isinstance(owned, Operated) else live_document(owned))["spec"]
    main, dialect = main_container(spec["template"], part), DIALECTS[part.row.dialect]
    scope = first = dialect.inherited(part.scope)
    copying = _copying_main(spec, main)
    for _, path, value in settings:
        path = tuple(step._replace(place=None) if isinstance(step, Item) else step for step in path[1:])
        if path[:5] in copying:
            continue
        spec = written(spec, path, merged(read(spec, path), _plain(value)))
        for field in _leaves(path, value):
            is_anti = field[: len(_ANTI_AFFINITY)] == _ANTI_AFFINITY or field == _ANTI_AFFINITY[:-1]
            special = dialect.with_anti_affinity(scope, read(spec, _ANTI_AFFINITY)) if is_anti else None
            if (changed := special or _with_field(scope, part, spec, field, main)) is None:
                return []
            scope = changed
    return list(_differences(resource, part, first, scope))


def _copying_main(spec: Document, main: str) -> list[FieldPath]:
    """The resources of the init containers that have the main one's, and so follow it."""
    path, own = (
        ("template", "spec", "initContainers"),
        read(spec, (*CONTAINERS, Item("name", main), "resources")),
    )
    alike = (each for each in items(read(spec, path)) if each.get("resources") == own)
    return [(*path, Item("name", each.get("name")), "resources") for each in alike]


def _leaves(path: FieldPath, value: Any) -> Iterator[FieldPath]:
    if isinstance(value, dict) and value:
        for name, each in value.items():
            yield from _leaves((*path, name), each)
    else:
        yield path


def _plain(value: Any) -> Any:
    """Without the directives of a strategic merge patch."""
    if isinstance(value, list):
        return [_plain(each) for each in value if not (isinstance(each, dict) and "$patch" in each)]
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if not name.startswith("$")}
    return value


def _with_field(scope: Document, part: Part, spec: Document, field: FieldPath, main: str) -> Any:
    """The resource, with one field of the workload's spec written where it is copied from."""
    own = (*CONTAINERS, Item("name", main))
    named: FieldPath = (
        (*CONTAINERS, Item("name", part.row.container), *field[4:]) if field[:4] == own else field
    )
    copies = [
        (source_path(source), target_path(target, part.row.container))
        for source, target in part.row.copies.items()
        if not source.startswith("parent.") and not target.startswith("claims")
    ]
    places: list[FieldPath] = [
        (*source, *named[len(target) :]) for source, target in copies if named[: len(target)] == target
    ]
    if not places:
        return None
    # Of several, the last that is written wins. One container's resources are written together.
    cut = len(field) - field.index("resources") - 1 if "resources" in field else 0
    holders = [place[: len(place) - cut] for place in places]
    used = [index for index, each in enumerate(holders) if read(scope, each)]
    index = used[-1] if used else 0
    if cut and not used:
        return written(scope, holders[index], read(spec, field[:-cut]))
    value = read(spec, field)
    if field[-1] == "tolerations" and part.row.makes == "Pods":
        value = [each for each in value or () if not _is_default(each)]
    return written(scope, places[index], value)


def _is_default(toleration: Document) -> bool:
    return toleration.get("key") in _DEFAULT_TOLERATIONS and toleration.get("tolerationSeconds") == 300


def _differences(resource: Object, part: Part, before: Document, after: Document) -> Iterator[Setting]:
    """As settings of the stored resource, which may lack what it inherits."""
    if part.row.each:
        item: FieldPath = (*source_path(part.row.each), Item("name", before["item"].get("name")))
        before, after = (written(each, item, each["item"]) for each in (before, after))
    stored = document_of(resource).get("spec")
    for path, value in _changes(("spec",), stored, before["spec"], after["spec"]):
        yield Setting(Target.of(resource), path, value)


def _changes(path: FieldPath, stored: Any, before: Any, after: Any) -> Iterator[tuple[FieldPath, Any]]:
    if before == after:
        return
    if all(isinstance(each, dict) for each in (stored, before, after)):
        for name in dict.fromkeys((*before, *after)):
            yield from _changes((*path, name), stored.get(name), before.get(name), after.get(name))
    elif _names(stored) and _names(stored) == _names(before) == _names(after):
        for place, name in enumerate(_names(stored)):
            yield from _changes(
                (*path, Item("name", name, place)), stored[place], before[place], after[place]
            )
    else:
        yield path, after


def _names(value: Any) -> list[object]:
    """Those of a list's items, if each has one."""
    names = [read(each, ("name",)) for each in value] if isinstance(value, list) else []
    return names if all(names) else []
