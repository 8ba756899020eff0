"""The text of a JSON file, kept so that documents and lines can be found when someone asks."""

from __future__ import annotations

import zlib
from bisect import bisect_right
from functools import lru_cache, partial

from bayplan.manifests.limits import MIB

_PLAIN_BYTES = 384 * MIB
_MOST_SEARCHED = 64 * MIB
_BYTES_PER_ASKING = 8 * 1024
# A whole piece is unpacked for one document or one line. zlib looks no further back than this.
_PACKED_BYTES = 32 * 1024
_WORTH_NUMPY = 16 * 1024

_unpack = lru_cache(maxsize=64)(partial(zlib.decompress, wbits=-zlib.MAX_WBITS))


def _pack(piece: bytes) -> bytes:
    """With no checksum, and a table that suits a small piece."""
    packer = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, memLevel=6)
    return packer.compress(piece) + packer.flush()


def _newlines(text: bytes, end: int) -> int:
    """How many come before `end`. NumPy counts far faster, but a short text is not worth its import."""
    if end < _WORTH_NUMPY:
        return text.count(b"\n", 0, end)
    import numpy as np

    return int(np.count_nonzero(np.frombuffer(text, np.uint8, end) == ord("\n")))


class Archive:
    """It is in memory, because a pipe cannot be read twice, a file may change and a worker may be remote."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.size = 0
        self._chunks: list[bytes] = []
        self._starts: list[int] = []
        self._first_lines = [1]
        self._packed = False
        self._lacks: dict[tuple[bytes, ...], bool] = {}
        self._asked: dict[tuple[bytes, ...], int] = {}

    def append(self, chunk: bytes) -> None:
        if not self._packed:
            self._add(chunk, len(chunk))
            return
        for start in range(0, len(chunk), _PACKED_BYTES):
            piece = chunk[start : start + _PACKED_BYTES]
            self._first_lines.append(self._first_lines[-1] + _newlines(piece, len(piece)))
            self._add(_pack(piece), len(piece))

    def _add(self, chunk: bytes, size: int) -> None:
        self._starts.append(self.size)
        self._chunks.append(chunk)
        self.size += size

    def pack(self) -> None:
        """Trade speed for memory from here on."""
        if not self._packed:
            plain = self._chunks[::-1]
            self._chunks, self._starts, self._first_lines, self.size, self._packed = [], [], [1], 0, True
            while plain:
                self.append(plain.pop())

    def slice(self, start: int, end: int) -> bytes:
        indexes = range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1))
        return b"".join(
            self._chunk(index)[max(start - self._starts[index], 0) : end - self._starts[index]]
            for index in indexes
        )

    def lacks(self, words: tuple[bytes, ...]) -> bool:
        """Whether the whole text is known to have none of these.

        It is searched once so many of its documents have been that this is the cheaper, unless it is large.
        """
        if (found := self._lacks.get(words)) is not None:
            return found
        self._asked[words] = asked = self._asked.get(words, 0) + 1
        if self._packed or self.size > min(_MOST_SEARCHED, asked * _BYTES_PER_ASKING):
            return False
        text = b"".join(self._chunks)
        found = self._lacks[words] = not any(word in text for word in words)
        return found

    def line(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        self._count_lines(index + 1)
        first = self._first_lines[index]
        if first == self._first_lines[index + 1]:
            return first
        chunk = self._chunk(index)
        return first + _newlines(chunk, min(offset - self._starts[index], len(chunk)))

    def _count_lines(self, chunks: int) -> None:
        for index in range(len(self._first_lines) - 1, chunks):
            chunk = self._chunks[index]
            self._first_lines.append(self._first_lines[-1] + _newlines(chunk, len(chunk)))

    def _chunk(self, index: int) -> bytes:
        return _unpack(self._chunks[index]) if self._packed else self._chunks[index]


class Shelf:
    """The archives of one reading. They are compressed once they grow large together."""

    def __init__(self) -> None:
        self._plain: dict[Archive, None] = {}
        self._size = 0

    def keep(self, archive: Archive, chunk: bytes) -> None:
        archive.append(chunk)
        self._plain[archive] = None
        self._size += len(chunk)
        if self._size > _PLAIN_BYTES:
            while self._plain:
                self._plain.popitem()[0].pack()
