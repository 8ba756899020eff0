"""Reading settings that a snapshot may have digested."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bayplan.apiserver.documents import field_at
from bayplan.objects.meta import Derived, Object
from bayplan.snapshot.digests import Digester, is_digest
from bayplan.store import Store

# Why a manifest is not sent, or an object not pruned. It makes the verdict `unknown`.
HIDDEN = "the snapshot hides its annotations"


def as_written(manifest: Object, annotation: str) -> str:
    """A manifest's annotation, from before it was digested to meet a snapshot."""
    value = manifest.metadata.annotations.get(annotation, "")
    if is_digest(value) and isinstance(manifest.origin, Derived):
        return str(field_at(manifest.origin.first.document(), "metadata", "annotations", annotation) or value)
    return value


def has_key(store: Store) -> bool:
    """Whether a value that `recognised` does not find is sure to be none of its guesses."""
    snapshot = store.gaps.snapshot
    return snapshot is not None and not snapshot.keyless


def recognised(
    store: Store, obj: Object, path: tuple[str, ...], value: str, guesses: Iterable[str]
) -> str | None:
    """The text of a value at that path of the object. For a digest: the guess that it stands for, if any."""
    if not is_digest(value):
        return value
    snapshot = store.gaps.snapshot
    if snapshot is None or snapshot.keyless:
        return None
    digester = Digester(snapshot)
    for guess in guesses:
        document: Any = guess
        for name in reversed(path):
            document = {name: document}
        if field_at(digester.document(document, obj.group_kind), *path) == value:
            return guess
    return None
