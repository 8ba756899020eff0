"""Carries a change of a part over to a real template, which keeps all that the operator adds of its own."""

from __future__ import annotations

from typing import Any

from bayplan.addons.operators.fields import CONTAINERS, NAMED_LISTS, items, merged, read, written
from bayplan.addons.operators.parts import Part
from bayplan.objects.meta import Document
from bayplan.objects.paths import FieldPath, Item

# A template differs by this where only fields that bayplan does not read have changed.
RESTARTED = "bayplan/restarted"
_UNKNOWN_IMAGE = "the-operators-own"
# Where the earlier resource is not known, these are taken to have come from it.
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName")


def main_container(template: Document, part: Part) -> str:
    """The one that the table names, or else the first."""
    names = [str(each.get("name")) for each in items(read(template, CONTAINERS[1:]))]
    return part.row.container if part.row.container in names or not names else names[0]


def new_template(part: Part) -> Document:
    """For a workload of which the cluster has no example."""
    base = {"metadata": {"labels": part.labels or {"bayplan/workload": part.name}}}
    return _completed(merged(merged(base, part.template), base), part.row.container)


def edited(template: Document, old: Part | None, new: Part) -> Document:
    """`old` is None where the input lacks the earlier resource."""
    main = main_container(template, new)
    after = _renamed(new, main)
    before = _renamed(old, main) if old else _as_if_copied(template, new, main)
    result: Any = template
    for name in "labels", "annotations":
        path: FieldPath = "metadata", name
        result = written(result, path, _fields(*[read(each, path) for each in (template, before, after)]))
    result = written(result, ("spec",), _fields(template.get("spec"), before["spec"], after["spec"]))
    result = _with_init_resources(_completed(result, main), template, after, main)
    if old is None or old.restarts != new.restarts:
        path = "metadata", "annotations", RESTARTED
        result = written(result, path, f"{read(result, path) or ''}+")
    return dict(result)


def changes_pods(old: Part | None, new: Part) -> bool:
    return old is None or (old.template, old.restarts) != (new.template, new.restarts)


def _renamed(part: Part, main: str) -> Any:
    return written(part.template, (*CONTAINERS[1:], Item("name", part.row.container), "name"), main)


def _as_if_copied(template: Document, part: Part, main: str) -> Any:
    targets = set(part.row.copies.values())
    paths: list[FieldPath] = [("spec", name) for name in _PLACEMENT if targets & {f"pod.{name}", "template"}]
    if targets & {"container.resources", "template"}:
        paths.append((*CONTAINERS[1:], Item("name", main), "resources"))
    result: Any = {"spec": {}}
    for path in paths:
        result = written(result, path, read(template, path))
    return result


def _fields(live: Any, before: Any, after: Any) -> Any:
    """Each field that differs is replaced whole, but a named list item by item."""
    result, before, after = dict(live or {}), before or {}, after or {}
    for name in dict.fromkeys((*before, *after)):
        if before.get(name) == after.get(name):
            continue
        if name in NAMED_LISTS and isinstance(before.get(name) or after.get(name), list):
            result[name] = _named(result.get(name), before.get(name), after.get(name), name)
        elif name in after:
            result[name] = after[name]
        elif name != "image":
            result.pop(name, None)
    return result or None


def _named(live: Any, before: Any, after: Any, list_name: str) -> Any:
    result: Any = items(live)
    for name in dict.fromkeys(str(each.get("name")) for each in (*items(before), *items(after))):
        step = (Item("name", name),)
        own, old, new = (read(each, step) for each in (result, before, after))
        if old == new:
            continue
        if not list_name.endswith("ontainers") or own is None:
            result = written(result, step, new) if own or new else result
        elif new is None and old.get("image"):
            result = written(result, step, None)
        else:
            # One that names no image only amends a container of the operator's.
            result = written(result, step, _fields(own, old, new or {"name": name}))
    return result


def _completed(template: Any, main: str) -> Document:
    """A container without an image is the operator's own, and is taken to be like the main one."""
    model = read(template, (*CONTAINERS[1:], Item("name", main))) or {}
    like = {"image": model.get("image") or _UNKNOWN_IMAGE, "securityContext": model.get("securityContext")}
    for name in "containers", "initContainers":
        found = items(read(template, ("spec", name)))
        whole = [each if each.get("image") else merged(like, each) for each in found]
        template = written(template, ("spec", name), whole or None)
    result: Document = template
    return result


def _with_init_resources(result: Any, live: Document, after: Document, main: str) -> Any:
    """Operators give their own init containers the main one's resources, where the pod shows that."""
    path = *CONTAINERS[1:], Item("name", main), "resources"
    for each in items(read(live, ("spec", "initContainers"))):
        own = "spec", "initContainers", Item("name", each.get("name"))
        is_kept = read(result, own) and read(after, (*own, "resources")) is None
        if is_kept and each.get("resources") and each["resources"] == read(live, path):
            result = written(result, (*own, "resources"), read(result, path))
    return result
