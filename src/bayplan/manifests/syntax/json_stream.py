"""Cuts a stream of JSON into documents and list items, without ever holding a large list whole."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator

import msgspec

from bayplan.errors import InputError, Source
from bayplan.manifests.archive import Archive, Shelf
from bayplan.manifests.bad_values import TEMPLATE_MEND
from bayplan.manifests.limits import MAX_OBJECT_BYTES, too_deep, too_large
from bayplan.manifests.origins import Entry, InJson, ListHead, Offer

_SPACE = re.compile(rb"[ \t\r\n]*")
_JOINT = re.compile(rb'\}\s*,\s*\{\s*"[^"]*"')
_MALFORMED = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_one_value = msgspec.json.Decoder(msgspec.Raw).decode


class NotJson(InputError):
    """It began like JSON, and may yet be YAML."""


def _is_one_value(data: bytes) -> bool:
    try:
        _one_value(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


class JsonStream:
    """An item that `offer` takes is no entry. Whoever decodes it anyway so spares a pass over its text."""

    def __init__(self, chunks: Iterator[bytes], name: str, shelf: Shelf, offer: Offer | None = None) -> None:
        self._offer = offer
        self.archive = Archive(name)
        self._chunks = chunks
        self._shelf = shelf
        self._buffer = b""
        self._at = 0
        self._base = 0

    def entries(self) -> Iterator[Entry]:
        while first := self._peek():
            if first == b"[":
                yield from self._list_items(ListHead())
                continue
            end = self._end_in_buffer()
            if first == b"{" and (end is None or self._buffer.find(b'"items"', self._at, end) >= 0):
                yield from self._object()
            else:
                yield *self._value(), None

    def _object(self) -> Iterator[Entry]:
        """Member by member, as it may be a list."""
        start, listing, is_list = self._base + self._at, ListHead(), False
        for _ in self._members(b"}"):
            if self._peek() != b'"':
                raise self._unexpected("a key in double quotes")
            key = self._value()[0]
            if self._peek() != b":":
                raise self._unexpected("a colon")
            self._at += 1
            if self._peek() == b"[" and key == b'"items"':
                is_list = True
                yield from self._list_items(listing)
                continue
            value = self._value()[0]
            if key == b'"kind"' and value.startswith(b'"'):
                listing.kind = msgspec.json.decode(value)
            elif key == b'"apiVersion"' and value.startswith(b'"'):
                listing.api_version = msgspec.json.decode(value)
            if not is_list and self._base + self._at - start > MAX_OBJECT_BYTES:
                raise too_large(self._source(start - self._base))
        if not is_list:
            origin = InJson(self.archive, start, self._base + self._at)
            yield origin.json(), origin, None

    def _list_items(self, listing: ListHead) -> Iterator[Entry]:
        start = self._base + self._at
        yield b"", InJson(self.archive, start, start), listing
        in_vain = -1
        for _ in self._members(b"]"):
            yield *self._value(), listing
            if in_vain != self.archive.size and not (yield from self._run_of_items(listing)):
                in_vain = self.archive.size

    def _run_of_items(self, listing: ListHead) -> Generator[Entry, None, bool]:
        """The items between joints that look like the one here. Returns whether there were any.

        A joint is a guess, but the text up to it only decodes if it does lie between two items.
        """
        joint = _JOINT.match(self._buffer, self._at - 1)
        if joint is None:
            return False
        joints, gap = re.compile(re.escape(joint[0])), joint[0].index(b"{") - 1
        archive, offer, first = self.archive, self._offer, self._base + self._at
        while True:
            buffer, base, began = self._buffer, self._base, self._at
            for found in joints.finditer(buffer, began):
                start, end = self._at + gap, found.start() + 1
                data, origin = buffer[start:end], InJson(archive, base + start, base + end)
                if not (offer and offer(data, origin)):
                    if not _is_one_value(data):
                        return base + self._at > first
                    yield data, origin, listing
                self._at = end
            if self._at == began or not self._fill():
                return self._base + self._at > first

    def _members(self, closing: bytes) -> Iterator[None]:
        """Stops at each member of the collection that opens here, for the caller to read it."""
        self._at += 1
        if self._peek() != closing:
            yield
            while self._peek() == b",":
                self._at += 1
                yield
            if self._peek() != closing:
                raise self._unexpected(f"a comma or {closing.decode()}")
        self._at += 1

    def _value(self) -> tuple[bytes, InJson]:
        self._peek()
        while (end := self._end_in_buffer()) is None:
            held = len(self._buffer) - self._at
            if held > MAX_OBJECT_BYTES:
                raise too_large(self._source(self._at))
            if not self._fill(min(held, MAX_OBJECT_BYTES - held)):
                end = self._end_in_buffer(last=True)
                if end is None:
                    raise self._cut_short()
                break
        start, self._at = self._at, end
        return self._buffer[start:end], InJson(self.archive, self._base + start, self._base + end)

    def _end_in_buffer(self, *, last: bool = False) -> int | None:
        """Where the value that starts here ends. None if the buffer ends first."""
        buffer = self._buffer
        try:
            end = self._at + len(_one_value(memoryview(buffer)[self._at :]))
        except RecursionError:
            raise too_deep(self._source(self._at)) from None
        except msgspec.DecodeError as error:
            malformed = _MALFORMED.match(str(error))
            if malformed is None:
                return None
            problem, end = malformed[1], self._at + int(malformed[2])
            if problem == "trailing characters":
                return self._at + len(_one_value(memoryview(buffer)[self._at : end - 1]))
            # A number or an escape that the buffer cuts in two looks malformed.
            if end + 12 >= len(buffer) and not last:
                return None
            raise self._malformed(problem, end) from None
        return end if last or end < len(buffer) else None

    def _peek(self) -> bytes:
        """The next byte that is not white space. Empty at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            assert space
            self._at = space.end()
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _fill(self, wanted: int = 0) -> bool:
        parts = [self._buffer[self._at :]]
        for chunk in self._chunks:
            self._shelf.keep(self.archive, chunk)
            parts.append(chunk)
            wanted -= len(chunk)
            if wanted < 0:
                break
        self._buffer, self._base, self._at = b"".join(parts), self._base + self._at, 0
        return len(parts) > 1

    def _source(self, position: int) -> Source:
        offset = min(self._base + position, self.archive.size - 1)
        return Source(self.archive.name, self.archive.line(offset))

    def _unexpected(self, wanted: str) -> InputError:
        return self._malformed(f"expected {wanted}", self._at) if self._peek() else self._cut_short()

    def _malformed(self, problem: str, position: int) -> NotJson:
        near = self._buffer[max(position - 2, 0) : position + 2]
        if b"{{" in near or b"${" in near:
            return NotJson("this is a template that was not rendered", self._source(position), TEMPLATE_MEND)
        return NotJson(
            f"this is not valid JSON at byte {self._base + position:,}: {problem}",
            self._source(position),
            "Correct it, or save the file again.",
        )

    def _cut_short(self) -> InputError:
        return InputError(
            "the file ends in the middle of a value, so it was probably cut short",
            self._source(len(self._buffer)),
            "Save or copy it again.",
        )
