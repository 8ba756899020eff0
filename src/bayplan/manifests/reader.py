"""Files, folders and documents to objects."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from bayplan.errors import InputError, Notice, RenderedSource, Source
from bayplan.manifests import folders
from bayplan.manifests.archive import Shelf
from bayplan.manifests.bad_values import pasting_error
from bayplan.manifests.bundles import Bundles
from bayplan.manifests.collecting import Collector
from bayplan.manifests.decoding import Decoder
from bayplan.manifests.identity import NotAnObject, NotBuilt
from bayplan.manifests.limits import too_deep
from bayplan.manifests.origins import Entry, InMemory, Locate, WrittenOrigin
from bayplan.manifests.syntax.parsing import parse
from bayplan.manifests.syntax.text import read_chunks
from bayplan.manifests.unrendered import refuse_unrendered
from bayplan.objects.meta import Object, Origin

Input = str | os.PathLike[str] | Mapping[str, Any]
Progress = Callable[[str, int, int], None]

STDIN = "<stdin>"


class Manifests(Struct):
    objects: list[Object] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # The files in folders that hold no Kubernetes object. A hidden folder counts as one.
    skipped: list[str] = field(default_factory=list)


def read(sources: Iterable[Input], *, progress: Progress | None = None, is_change: bool = False) -> Manifests:
    """Read files, folders, `-` and mappings, in order. Raises InputError.

    `progress` is given a file's name, the bytes read and the file's size, which is 0 for a pipe.
    Where a support bundle has broken files, the objects end with a header that says which kinds are unread.
    In a change, a built-in object with a field of the wrong type is read, so that the API server refuses it.
    """
    reading = _Reading(progress, is_change)
    with collector_paused():
        for source in sources:
            if not reading.add(source):
                reading.found.notices.append(Notice("it holds no Kubernetes object", Source(_name(source))))
        reading.close_bundles()
    return reading.found


def read_rendered(text: bytes, name: str, locate: Locate) -> Manifests:
    """Read the change that a program has printed. `name` stands for the file in errors of syntax."""
    found = Manifests()
    collector = Collector(found.objects, Decoder(found.notices, is_change=True), name)
    with collector_paused():
        chunks = read_chunks(io.BytesIO(text), name, lambda _: None)
        parse(chunks, name, Shelf(), found.notices, collector.take, locate)
    return found


def read_document(source: Input) -> Origin:
    """The one mapping in a configuration file."""
    if isinstance(source, Mapping):
        return _in_memory(source)
    with _chunks(source, None) as chunks:
        origin = _only_document(chunks, _name(source))
    if origin is None or not isinstance(origin.value(), dict):
        raise InputError(
            "it must hold one mapping", Source(_name(source)), "Check that it is the right file."
        )
    return origin


def read_first_value(path: str) -> Any:
    """A file's first document, as kubectl reads a kubeconfig. None if it has only blanks and comments."""
    found: list[Any] = []

    def take(entries: Iterator[Entry]) -> None:
        found[:] = [[] if listing else origin.value() for _, origin, listing in islice(entries, 1)]

    with _chunks(path, None) as chunks:
        parse(chunks, _name(path), Shelf(), [], take)
    return found[0] if found else None


def read_values(path: str | os.PathLike[str]) -> list[Any]:
    """Each document of a file that holds no manifests. A list gives its items."""
    found: list[Any] = []

    def take(entries: Iterator[Entry]) -> None:
        # An entry without text only marks the start of a list.
        found[:] = [origin.value() for text, origin, _ in entries if text]

    with _chunks(path, None) as chunks:
        parse(chunks, _name(path), Shelf(), [], take)
    return found


def parse_value(text: str, name: str) -> Any:
    """One YAML or JSON value from a command line. `name` stands for the file in errors."""
    origin = InMemory(text.encode(errors="replace"))
    try:
        msgspec.json.decode(origin.data, type=msgspec.Raw)
        return origin.value()
    except (msgspec.DecodeError, RecursionError, InputError):
        from bayplan.manifests.syntax.yaml_stream import YamlStream

        return YamlStream(iter([origin.data]), name, []).value()


def _only_document(chunks: Iterator[bytes], name: str) -> WrittenOrigin | None:
    found: list[WrittenOrigin] = []

    def take(entries: Iterator[Entry]) -> None:
        found.clear()
        for _, origin, listing in entries:
            if found or listing:
                raise InputError("it must hold one mapping", origin.source(), "Keep only one document.")
            found.append(origin)

    parse(chunks, name, Shelf(), [], take)
    return found[0] if found else None


class _Reading:
    """One call of `read`, which gathers the objects and notices of all its sources in `found`."""

    def __init__(self, progress: Progress | None, is_change: bool) -> None:
        self.found = Manifests()
        self._progress = progress
        self._decoder = Decoder(self.found.notices, is_change=is_change)
        self._shelf = Shelf()
        self._bundles = Bundles()

    def close_bundles(self) -> None:
        if header := self._bundles.conclude(self.found.notices):
            self.add(header.document())

    def add(self, source: Input) -> bool:
        """Whether it held objects, or at least an empty list of them."""
        if isinstance(source, Mapping):
            origin = _in_memory(source)
            Collector(self.found.objects, self._decoder, "").take(iter([(origin.data, origin, None)]))
            return True
        if source == "-" or not os.path.isdir(source):
            refuse_unrendered([Path(source)], read_first_value)
            return self._file(source, in_folder=False)
        held, paths = False, list(folders.walk(Path(source)))
        refuse_unrendered((path for path, worth_opening in paths if worth_opening), read_first_value)
        for path, worth_opening in paths:
            if worth_opening and self._file_in(Path(source), path):
                held = True
            else:
                self.found.skipped.append(str(path))
        return held

    def _file_in(self, folder: Path, path: Path) -> bool:
        """Whether it held objects, or is a bundle's file that should have."""
        file = self._bundles.locate(path, folder)
        if file is None:
            return self._file(path, in_folder=True)
        first = len(self.found.objects)
        try:
            held = self._file(path, in_folder=True)
        except InputError as error:
            self._bundles.note_broken(file, error)
            return True
        self._bundles.note_read(file, self.found.objects[first:])
        return held

    def _file(self, path: str | os.PathLike[str], *, in_folder: bool) -> bool:
        name, head = _name(path), b""
        collector = Collector(self.found.objects, self._decoder, name, patient=in_folder)
        locate = None if path != "-" and os.path.isfile(path) else _at_template
        with _chunks(path, self._progress) as chunks:
            try:
                head = next(chunks, b"")
                if in_folder and not folders.worth_parsing(name, head):
                    return False
                whole, notices = _rejoined(head, chunks), self.found.notices
                parse(whole, name, self._shelf, notices, collector.take, locate, collector.offer)
            except InputError as error:
                meant = not in_folder or folders.meant_as_manifest(name, head)
                if meant and not collector.met_object and (pasted := pasting_error(head, name)):
                    raise pasted from None
                stranger = isinstance(error, NotAnObject) or collector.met_stranger
                if not in_folder or collector.met_object or (meant and not stranger):
                    raise
                if isinstance(error, NotBuilt):
                    advice = "this kustomization is skipped; -k builds one that is named kustomization.yaml"
                    self.found.notices.append(Notice(advice, error.source))
                return False
        return collector.met_object or collector.met_list


def _at_template(template: str, _document: object) -> RenderedSource | None:
    """The lines of what comes through a pipe cannot be looked up, and its template can."""
    return RenderedSource(template, template=template) if template else None


def _rejoined(head: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    if head:
        yield head
    yield from rest


def _name(source: Input) -> str:
    return STDIN if source == "-" else str(source)


@contextmanager
def _chunks(path: str | os.PathLike[str], progress: Progress | None) -> Iterator[Iterator[bytes]]:
    name = _name(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            size = 0 if path == "-" else os.path.getsize(path)
            yield read_chunks(stream, name, lambda done: progress(name, done, size) if progress else None)
    except OSError as error:
        raise folders.unreadable(name, error) from None
    except MemoryError:
        mend = "Dump only the kinds that bear on scheduling, as JSON."
        raise InputError("there is not enough memory to read it", Source(name), mend) from None


def _in_memory(document: Mapping[str, Any]) -> InMemory:
    def as_dict(value: object) -> dict[Any, Any]:
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"it holds a value of type {type(value).__name__}")

    try:
        return InMemory(msgspec.json.encode(document, enc_hook=as_dict))
    except RecursionError:
        raise too_deep(None) from None
    except (TypeError, UnicodeError) as error:
        reason = error.reason if isinstance(error, UnicodeEncodeError) else error
        raise InputError(f"a document cannot be JSON: {reason}", None, "Use only JSON's types.") from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, so collecting would only slow it down."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
