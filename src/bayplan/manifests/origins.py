"""Where objects came from. Each origin holds its document as JSON, and decodes it on request."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from bayplan.errors import InputError, RenderedSource, Source
from bayplan.manifests.archive import Archive
from bayplan.manifests.limits import MAX_DEPTH, too_deep
from bayplan.objects.meta import Derived, Document, Object, Origin, Path

Json = bytes | msgspec.Raw

_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[][{}]|[^][{}\s,:"]+')


class WrittenOrigin(Origin):
    """A value as the user wrote it."""

    __slots__ = ()

    def json(self) -> bytes:
        raise NotImplementedError

    def template(self) -> str:
        """The file of a chart that its `# Source:` comment names, if it has one."""
        return ""

    def mentions(self, words: tuple[bytes, ...]) -> bool:
        """Whether its text has one of these, which is far quicker to tell than to parse it."""
        text = self.json()
        return any(word in text for word in words)

    def value(self) -> Any:
        data = self.json()
        try:
            value = msgspec.json.decode(data)
        except RecursionError:
            raise too_deep(self.source()) from None
        except msgspec.DecodeError:
            raise InputError("a number is too large", self.source(), "Correct it, or quote it.") from None
        if may_be_too_deep(data) and _is_too_deep(value):
            raise too_deep(self.source())
        return value

    def document(self) -> Document:
        document: Document = self.value()
        return document


def template_of(obj: Object) -> str:
    """The file of a chart that a manifest was rendered from, as Helm names it. Empty if none is named."""
    origin = obj.origin.first if isinstance(obj.origin, Derived) else obj.origin
    return origin.template() if isinstance(origin, WrittenOrigin) else ""


def may_be_too_deep(data: bytes) -> bool:
    # `replace` finds rare bytes several times as fast as `count`.
    return (
        len(data) > 2 * MAX_DEPTH and len(data) - len(data.replace(b"{", b"").replace(b"[", b"")) > MAX_DEPTH
    )


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return False
    return True


class InJson(WrittenOrigin, msgspec.Struct, eq=False, gc=False):
    archive: Archive
    start: int
    end: int

    def json(self) -> bytes:
        return self.archive.slice(self.start, self.end)

    def mentions(self, words: tuple[bytes, ...]) -> bool:
        return not self.archive.lacks(words) and WrittenOrigin.mentions(self, words)

    def source(self, path: Path = ()) -> Source:
        offset = _offset_of(path, self.json()) if path else 0
        return Source(self.archive.name, self.archive.line(self.start + offset))


def _offset_of(path: Path, data: bytes) -> int:
    found = value = 0
    for step in path:
        # Of a repeated key, the last counts.
        places = [(name_at, value_at) for name, name_at, value_at in _members(data, value) if name == step]
        if not places:
            break
        found, value = places[-1]
    return found


def _members(data: bytes, start: int) -> Iterator[tuple[str | int, int, int]]:
    """The key or index of each member of the value at `start`, with the offsets of its name and value."""
    tokens = _TOKEN.finditer(data, start)
    opening = next(tokens)[0]
    depth, index = int(opening in (b"{", b"[")), 0
    while depth:
        token = next(tokens)
        if depth == 1 and token[0] not in (b"}", b"]"):
            name = token
            if opening == b"{":
                token = next(tokens)
            yield msgspec.json.decode(name[0]) if opening == b"{" else index, name.start(), token.start()
            index += 1
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))


class InYaml(WrittenOrigin, msgspec.Struct, eq=False, gc=False):
    """`lines` is JSON in the document's shape: a scalar's line, or a collection's line and its members'."""

    name: str
    data: bytes
    line: int
    lines: bytes
    source_comment: str = ""
    # What it was rendered from, where its text is in no file, so that its lines would mean nothing.
    made_from: RenderedSource | None = None

    def template(self) -> str:
        return self.source_comment

    def json(self) -> bytes:
        return self.data

    def source(self, path: Path = ()) -> Source:
        if self.made_from is not None:
            return self.made_from
        line, members = self.line, msgspec.json.decode(self.lines) if path else None
        for step in path:
            try:
                member = members[step]  # type: ignore[index]
            except (LookupError, TypeError):
                break
            line, members = member if isinstance(member, list) else (member, None)
        if self.source_comment:
            return RenderedSource(self.name, line, self.source_comment)
        return Source(self.name, line)


class InMemory(WrittenOrigin, msgspec.Struct, eq=False, gc=False):
    """A document given as a mapping, or else the part at `path` of something larger."""

    data: bytes
    holder: Origin | None = None
    path: Path = ()

    def template(self) -> str:
        return self.holder.template() if isinstance(self.holder, WrittenOrigin) else ""

    def json(self) -> bytes:
        return self.data

    def source(self, path: Path = ()) -> Source | None:
        return self.holder.source((*self.path, *path)) if self.holder else None


class OfKind(WrittenOrigin, msgspec.Struct, eq=False, gc=False):
    """An item that leaves its kind to its list. Its document names the kind, so that it can stand alone."""

    item: WrittenOrigin
    api_version: str
    kind: str

    def template(self) -> str:
        return self.item.template()

    def json(self) -> bytes:
        return self.item.json()

    def value(self) -> Any:
        named = {"apiVersion": self.api_version, "kind": self.kind}
        return named | self.item.value() | named

    def source(self, path: Path = ()) -> Source | None:
        return self.item.source(path)


class ListHead(msgspec.Struct):
    """What a list says of its items. JSON may say it only after them."""

    api_version: str = ""
    kind: str = ""


# From the template that a document's comment names, if any, and the document: what it was rendered from.
Locate = Callable[[str, Any], RenderedSource | None]

# A document or an item of a list. A list with no items is still announced, by an entry without data.
Entry = tuple[Json, WrittenOrigin, ListHead | None]

# Is shown a text that may be one item of a list, or no JSON at all. It says whether it has taken it.
Offer = Callable[[bytes, WrittenOrigin], bool]
