"""Paths to a field, as a patch can name them."""

from __future__ import annotations

from typing import Any, NamedTuple


class Item(NamedTuple):
    """A step into a list that a strategic merge patch merges: the item whose `key` is `value`."""

    key: str
    value: object
    # Its place, in a custom resource. Only a JSON patch can name one item of its lists.
    place: int | None = None


FieldPath = tuple[str | Item, ...]


def patch_at(path: tuple[str, ...], value: object) -> dict[str, Any]:
    """A merge patch that sets one field."""
    return {path[0]: patch_at(path[1:], value) if path[1:] else value}
