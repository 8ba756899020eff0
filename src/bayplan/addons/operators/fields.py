"""The paths of a table: where a value comes from in a resource, and where it goes in a workload's spec."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Any

from bayplan.objects.paths import FieldPath, Item

TARGETS = (
    "replicas, template, labels, annotations, pod.FIELD, container.FIELD, containers.NAME.FIELD,"
    " workload.FIELD, claims or claims.NAME[.size, .class or .spec]"
)
_TARGET = re.compile(
    r"replicas|template|labels|annotations|(pod|container|workload|containers\.[^.]+)(\.\w+)+"
    r"|claims(\.[^.]+(\.(size|class|spec))?)?"
)
_OF_CLAIM = {
    "size": ("spec", "resources", "requests", "storage"),
    "class": ("spec", "storageClassName"),
    "spec": ("spec",),
}
CONTAINERS = ("template", "spec", "containers")
# The lists whose items are told apart by their names.
NAMED_LISTS = ("containers", "initContainers", "volumes", "volumeMounts", "env")


def is_target(text: str) -> bool:
    return _TARGET.fullmatch(text) is not None


def target_path(target: str, container: str) -> FieldPath:
    """In a workload's spec. Its claims are under `claims`, by name."""
    head, *rest = target.split(".")
    match head:
        case "labels" | "annotations":
            return "template", "metadata", head
        case "pod":
            return "template", "spec", *rest
        case "container":
            return *CONTAINERS, Item("name", container), *rest
        case "containers":
            return *CONTAINERS, Item("name", rest[0]), *rest[1:]
        case "workload":
            return tuple(rest)
        case "claims" if rest[1:]:
            return head, rest[0], *_OF_CLAIM[rest[1]]
    return head, *rest


def source_path(source: str) -> tuple[str, ...]:
    """The key of a label or an annotation may have dots."""
    is_key = source.removeprefix("parent.").startswith("metadata.")
    return tuple(source.split(".", 2 + source.startswith("parent.") if is_key else -1))


def covers(pattern: str, field: str) -> bool:
    """Whether a pattern names this field, or one that holds it. A `*` stays within one step."""
    wanted, steps = source_path(pattern), source_path(field)
    return len(wanted) <= len(steps) and all(map(fnmatchcase, steps, wanted))


def read(document: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(step, Item):
            document = next((each for each in items(document) if each.get(step.key) == step.value), None)
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def items(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def written(document: Any, path: FieldPath, value: Any) -> Any:
    """A copy with that value, or without the field if the value is None."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, Item):
        old = read(document, (step,))
        new = written(old or {step.key: step.value}, rest, value)
        listed = (
            [new if each is old else each for each in items(document)] if old else [*items(document), new]
        )
        return [each for each in listed if each is not None]
    holder = dict(document) if isinstance(document, dict) else {}
    holder[step] = written(holder.get(step), rest, value)
    return {name: each for name, each in holder.items() if each is not None}


def merged(below: Any, above: Any, name: str = "") -> Any:
    """Maps are merged, and so are named lists. Anything else is replaced."""
    if isinstance(below, dict) and isinstance(above, dict):
        both = below | {key: merged(below.get(key), value, key) for key, value in above.items()}
        return {key: value for key, value in both.items() if value is not None}
    if name in NAMED_LISTS and isinstance(below, list) and isinstance(above, list):
        for each in items(above):
            step = (Item("name", each.get("name")),)
            below = written(below, step, merged(read(below, step), each))
        return below
    return above
