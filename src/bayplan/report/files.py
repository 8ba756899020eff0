"""Telling files apart, and writing them so that a reader finds the old content or the new, never a part."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from bayplan.errors import InputError, Source
from bayplan.manifests.folders import walk

WRITABLE = "Name a file in a folder that exists and can be written to."

# The same for every name of one file: its device and inode, or for one that is yet to be made, its path.
Identity = tuple[int, int] | str


def identity(name: str) -> Identity | None:
    """What tells a file from others, through links. None for a pipe or a device, which holds nothing."""
    with suppress(OSError):
        status = os.stat(name)
        # Some of Windows' network drives give every file the inode 0.
        if status.st_ino or not stat.S_ISREG(status.st_mode):
            return _of_status(status)
    # Some file systems take no notice of case.
    return os.path.realpath(name).casefold()


def stream_identity(stream: IO[Any] | None) -> Identity | None:
    """The file that a standard stream is redirected from or to, if any."""
    try:
        return _of_status(os.fstat(stream.fileno())) if stream else None
    except (OSError, ValueError):
        return None


def _of_status(status: os.stat_result) -> Identity | None:
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) and status.st_ino else None


def input_identity(source: str) -> Identity | None:
    """As `identity`, where "-" is standard input."""
    return stream_identity(sys.stdin) if source == "-" else identity(source)


def is_folder(source: str) -> bool:
    return source != "-" and os.path.isdir(source)


def is_among(name: str, inputs: Iterable[str]) -> bool:
    """Whether writing to it would replace one of these files, or a file in one of these folders.

    Links count, on either side. "-" among the inputs is standard input.
    """
    if not os.path.isfile(name):
        return False
    target = identity(name)
    return any(
        _holds(Path(source), name) if is_folder(source) else input_identity(source) == target
        for source in inputs
    )


def _holds(folder: Path, name: str) -> bool:
    places = Path(name).resolve(), Path(name).parent.resolve()
    if any(place.is_relative_to(folder.resolve()) for place in places):
        return True
    target = identity(name)
    return any(identity(str(path)) == target for path, _ in walk(folder))


def write_atomically(name: str, content: bytes, *, private: bool = False) -> None:
    """Replace the file in one step, or raise InputError.

    A private file can be read by its owner alone, whatever the file that it replaces allowed.
    """
    write_together({name: content}, private=private)


def write_together(contents: Mapping[str, bytes], *, private: bool = False) -> None:
    """As `write_atomically` for each file. None is replaced before the drafts of all are written."""
    if not contents:
        return
    import shutil
    import tempfile

    # A pipe or a device, such as /dev/stdout, has no old content and must not be replaced.
    streams = [name for name in contents if os.path.exists(name) and not os.path.isfile(name)]
    drafts: dict[str, Path] = {}
    with ExitStack() as folders:
        for name in (each for each in contents if each not in streams):
            with _writing(name):
                path = Path(name).resolve()
                # Only its owner can enter this folder, so nobody else can open a draft that lacks its mode.
                folder = tempfile.TemporaryDirectory(dir=path.parent, prefix=".bayplan-")
                draft = drafts[name] = Path(folders.enter_context(folder), path.name)
                draft.write_bytes(contents[name])
                if private:
                    draft.chmod(0o600)
                elif path.exists():
                    shutil.copymode(path, draft)
        for name in streams:
            with _writing(name):
                Path(name).write_bytes(contents[name])
        for name, draft in drafts.items():
            with _writing(name):
                draft.replace(Path(name).resolve())


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Source(name), WRITABLE) from None
