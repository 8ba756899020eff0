"""Which of the fields that a change alters no row accounts for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from bayplan.addons.operators.fields import covers, items, read, source_path, written
from bayplan.addons.operators.table import Row
from bayplan.controllers.operated.habits import is_of_group
from bayplan.objects.meta import Document


def uncovered(kind: str, rows: Sequence[Row], old: Document, new: Document) -> list[str]:
    """`rows` are those of the kind, and those that have it as their parent."""
    own = [row for row in rows if row.kind == kind]
    patterns = [each for row in own for each in _patterns(row)]
    patterns += (
        each.removeprefix("parent.")
        for row in rows
        for each in _patterns(row)
        if row.kind != kind and each.startswith("parent.")
    )
    changed = list(_changed_keys(kind, old, new))
    for each in dict.fromkeys(row.each for row in own if row.each):
        path = source_path(each)
        before = {str(item.get("name")): item for item in items(read(old, path))}
        for item in items(read(new, path)):
            changed += _changed("item", before.get(str(item.get("name"))), item)
        old, new = written(old, path, None), written(new, path, None)
    changed += _changed("spec", old.get("spec"), new.get("spec"))
    # A section of which a row reads a part is only a holder.
    holders = {".".join(source_path(each)[:2]) for each in patterns}
    left = (
        each for each in changed if each not in holders and not any(covers(one, each) for one in patterns)
    )
    lists = next((row.each for row in own if row.each), "")
    return sorted({_shortest(field, patterns).replace("item.", f"{lists}[].", 1) for field in left})


def _patterns(row: Row) -> list[str]:
    label = [f"metadata.labels.{row.parent.label}"] if row.parent else []
    return [*row.read_fields, *row.restarts, *row.harmless, *label]


def _changed_keys(kind: str, old: Document, new: Document) -> Iterator[str]:
    """An operator is taken to heed only the labels and annotations of its own domain."""
    for name in "labels", "annotations":
        before, after = (read(each, ("metadata", name)) or {} for each in (old, new))
        for key in before.keys() | after.keys():
            if before.get(key) != after.get(key) and is_of_group(key, kind):
                yield f"metadata.{name}.{key}"


def _changed(place: str, old: Any, new: Any) -> Iterator[str]:
    """The places of the values that differ. What is empty or false is as good as absent."""
    if isinstance(old, dict) or isinstance(new, dict):
        before, after = (each if isinstance(each, dict) else {} for each in (old, new))
        if not (before or after) and (old is None) != (new is None) and place.count(".") == 1:
            # An empty section may switch a component on.
            yield place
        for name in before.keys() | after.keys():
            yield from _changed(f"{place}.{name}", before.get(name), after.get(name))
    elif old != new and not (_is_blank(old) and _is_blank(new)):
        yield place


def _is_blank(value: object) -> bool:
    return value is None or value is False or value in ("", [])


def _shortest(field: str, patterns: Sequence[str]) -> str:
    """The outermost field of which no row knows any part."""
    steps = source_path(field)
    for depth in range(2, len(steps)):
        start = ".".join(steps[:depth])
        if steps[0] != "metadata" and not any(each.startswith(f"{start}.") for each in patterns):
            return start
    return field
