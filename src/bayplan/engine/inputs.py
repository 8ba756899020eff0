"""The files, folders and documents that a user gives, read into objects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from bayplan import manifests
from bayplan.errors import InputError, Notice
from bayplan.manifests.snapshot_header import is_header
from bayplan.manifests.snapshot_keys import SUFFIX
from bayplan.objects.meta import Object
from bayplan.progress import announce
from bayplan.wording import count, listing

Input = str | os.PathLike[str] | Mapping[str, Any]
Inputs = Input | Iterable[Input]


def as_list(sources: Inputs) -> list[Input]:
    return [sources] if isinstance(sources, str | os.PathLike | Mapping) else list(sources)


def read(sources: list[Input], what: str, *, is_change: bool = False) -> tuple[list[Object], list[Notice]]:
    found = manifests.read(sources, progress=_announce_reading, is_change=is_change)
    if not found.objects:
        names = listing([os.fspath(each) for each in sources if not isinstance(each, Mapping)])
        mend = "If a command wrote it, see whether that command failed."
        raise InputError(f"{what} holds no Kubernetes object{f': {names}' if names else ''}", mend=mend)
    if files := _without_keys(found.skipped, found.objects):
        skipped = f"skipped {count(len(files), 'file')} with no Kubernetes object: {listing(files)}"
        return found.objects, [*found.notices, Notice(skipped)]
    return found.objects, found.notices


def read_previous(sources: list[Input]) -> list[Object]:
    """The manifests that were shipped before. Before a first release there are none."""
    return manifests.read(sources, progress=_announce_reading, is_change=True).objects


def _announce_reading(name: str, done: int, size: int) -> None:
    announce(f"Reading {name}", done, size)


def _without_keys(files: list[str], objects: list[Object]) -> list[str]:
    """A folder that holds a snapshot holds its key too."""
    places = (obj.source() for obj in objects if is_header(obj)) if files else ()
    keys = {place.file + SUFFIX for place in places if place}
    return [file for file in files if file not in keys]
