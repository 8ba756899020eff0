"""Which files a path stands for, and what their names and first lines say of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bayplan.errors import InputError, Source
from bayplan.objects.kinds import KINDS, Kind

_LEFTOVERS = ("~", ".bak", ".orig", ".rej")
_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_PREAMBLE = rb"(?:\s|#.*+|---|%YAML.*+|\{[{%].*+)*+"
_BEGINS_AS_DATA = re.compile(_PREAMBLE + rb"""(?:[{[]|(?:- +)?["']?[\w.-]+["']? *:\s)""")
_BEGINS_AS_MANIFEST = re.compile(_PREAMBLE + rb"""[-[{\s"']*(?:apiVersion|kind|metadata|items)["']? *:""")
_HAS_KIND = re.compile(
    rb"""(?:^[ \t-]{0,4}|["{])(?:kind|metadata)"? *:|^apiVersion:.*\nitems:""", re.MULTILINE
)


def walk(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Everything below, by name, and whether it is worth opening. What links repeat comes once."""
    seen = {folder.resolve()}
    waiting = _children(folder)
    while waiting:
        path = waiting.pop()
        if path.name.startswith(".") or path.name.endswith(_LEFTOVERS) or not os.path.exists(path):
            yield path, False
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            if not path.is_dir():
                yield path, path.is_file()
            elif folder.resolve().is_relative_to(real):
                yield path, False
            else:
                waiting += _children(path)


def _children(folder: Path) -> list[Path]:
    try:
        # Windows' paths sort without regard to case, and the order decides which of two copies wins.
        return sorted(folder.iterdir(), key=lambda path: path.name, reverse=True)
    except OSError as error:
        raise unreadable(str(folder), error) from None


def unreadable(name: str, error: OSError) -> InputError:
    if "\n" in name or (name.lstrip().startswith(("{", "[")) and '"' in name):
        # It may hold secrets, so it is not repeated.
        mend = "Give the file's path, - for standard input, or in Python the object as a dict."
        return InputError("a file's text is given in place of its path", mend=mend)
    if not isinstance(error, FileNotFoundError):
        return InputError(
            f"it cannot be read: {error.strerror}", Source(name), "Check the path and its permissions."
        )
    if "://" in name:
        return InputError("URLs are not fetched", Source(name), "Download it, or pipe it to standard input.")
    likely = _nearest_path(Path(name))
    mend = f"Did you mean {likely}?" if likely else "Check the path."
    return InputError("there is no such file or folder", Source(name), mend)


def _nearest_path(path: Path) -> Path | None:
    from difflib import get_close_matches

    found = Path()
    for part in path.parts:
        if not os.path.exists(found / part):
            try:
                names = {name.lower(): name for name in sorted(os.listdir(found))}
            except OSError:
                return None
            close = get_close_matches(part.lower(), names, 1)
            if not close:
                return None
            part = names[close[0]]
        found /= part
    return found if found != path else None


def _named_as_manifest(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_MANIFEST_SUFFIXES)


def worth_parsing(name: str, head: bytes) -> bool:
    """Logs, prose and programs are not."""
    return _named_as_manifest(name) or _BEGINS_AS_DATA.match(head) is not None


def meant_as_manifest(name: str, head: bytes) -> bool:
    """Whether a file that cannot be parsed is a broken manifest rather than something else."""
    begins, has_kind = _BEGINS_AS_MANIFEST.match(head), _HAS_KIND.search(head)
    if not _named_as_manifest(name):
        return bool(begins and has_kind) and b"\n```" not in head
    # A file that was cut short may not have got as far as its kind. Nothing is known of damaged gzip data.
    return bool(begins or has_kind) or not head


def kind_by_path(name: str) -> Kind | None:
    """Support bundles may name the kind only so: `nodes.json`, or `pods/NAMESPACE.json`."""
    path = Path(name)
    words = path.parent.name, path.name.partition(".")[0]
    return next(
        filter(None, (_kinds_by_word().get(re.sub("[-_]", "", word.lower())) for word in words)), None
    )


@cache
def _kinds_by_word() -> dict[str, Kind]:
    words = {word: kind for kind in KINDS.values() for word in (kind.plural, kind.name.lower())}
    return words | {"pvs": KINDS["PersistentVolume"], "pvcs": KINDS["PersistentVolumeClaim"]}
