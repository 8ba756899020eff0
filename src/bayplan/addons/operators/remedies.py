"""A fix to what an operator owns is made in its custom resource, or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from bayplan.addons.operators.behaviour import tabled
from bayplan.addons.operators.dialects import DIALECTS
from bayplan.addons.operators.editing import main_container
from bayplan.addons.operators.fields import CONTAINERS, items, merged, read, source_path, target_path, written
from bayplan.addons.operators.follower import is_superseded, parent_identity
from bayplan.addons.operators.parts import Part, parts_of
from bayplan.addons.operators.pods import owner_of
from bayplan.addons.operators.workloads import workload_of
from bayplan.apiserver.documents import live_document
from bayplan.controllers.operated.resources import Operated, custom_owner
from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Remedy, Setting, Target
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document, Object
from bayplan.objects.paths import FieldPath, Item
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.workloads import DaemonSet, Deployment, StatefulSet
from bayplan.simulation.clients.evict import Obstacle
from bayplan.store import Store

_ANTI_AFFINITY = ("template", "spec", "affinity", "podAntiAffinity")
# Admission adds these to a pod.
_DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class _Source(NamedTuple):
    """The resource that a workload or some pods are made from."""

    resource: Object
    part: Part


class _InTheResource(RemedySource):
    def redirected(self, context: FixContext, remedy: Remedy) -> Remedy | None:
        if any(_is_reverted(context.store.find(each.group_kind, each.key)) for each in remedy.deletes):
            return None
        kept: list[Setting] = []
        for target in dict.fromkeys(each.target for each in remedy.settings):
            settings = [each for each in remedy.settings if each.target == target]
            if (owned := _owned(context, target, settings)) is None:
                kept += settings
            elif (source := _source_of(context, owned)) and (
                mapped := _mapped(context, owned, source, settings)
            ):
                kept += mapped
                remedy = replace(remedy, summary=f"{remedy.summary}, in {source.resource.ref}")
            else:
                return None
        return replace(remedy, settings=tuple(kept))

    def why_no_fix(self, context: FixContext) -> str:
        cause, subject = context.problem.cause, context.subject
        is_held = isinstance(cause, tuple) and cause and isinstance(cause[0], Obstacle)
        budgets = cause[0].budgets if isinstance(cause, tuple) and is_held else ()
        obj = next(filter(_is_reverted, (*budgets, subject)), None)
        if obj is not None and (owner := custom_owner(obj)):
            where = f"{owner.kind}/{obj.metadata.namespace}/{owner.name}"
            return (
                f"No fix found. Its operator would undo an edit of {obj.ref}, so make any change in {where}."
            )
        if isinstance(subject, Operated):
            source = _source_of(context, subject)
            where = (
                source.resource.ref if source else f"{subject.ref}, or in the resource that it is made from"
            )
            return f"No fix found. Its operator makes these pods, so make any change in {where}."
        return ""


def _is_reverted(obj: Object | None) -> bool:
    kinds = Deployment | StatefulSet | DaemonSet | PodDisruptionBudget
    return isinstance(obj, kinds) and custom_owner(obj) is not None


def _owned(context: FixContext, target: Target, settings: list[Setting]) -> Object | None:
    """The target, if an operator decides these fields of it."""
    if target == context.target and isinstance(context.subject, Operated):
        is_of_pods = any(each.path[:2] == ("spec", "template") for each in settings)
        return context.subject if is_of_pods else None
    found = context.store.find(target.group_kind, target.key)
    return found if _is_reverted(found) and any(each.path[0] == "spec" for each in settings) else None


def _source_of(context: FixContext, owned: Object) -> _Source | None:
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
                    return _Source(resource, part)
    return None


def _makes(store: Store, resource: Object, part: Part, owned: Object) -> bool:
    if part.row.makes != "Pods":
        found = workload_of(store, resource, part)
        return found is not None and found.identity == owned.identity
    owner = owner_of(resource, part)
    return workload_kind(owned) is not None and (owner.kind, owner.name) == (owned.kind, owned.metadata.name)


def _mapped(context: FixContext, owned: Object, source: _Source, settings: list[Setting]) -> list[Setting]:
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


REMEDIES = _InTheResource()
