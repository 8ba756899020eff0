"""A file's bytes to chunks of UTF-8, whatever it was compressed or encoded with."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from bayplan.errors import InputError, Source
from bayplan.manifests.limits import GIB, MAX_FILE_BYTES, MAX_GZIP_RATIO, MAX_UNPACKED_BYTES, MIB

CHUNK = 128 * 1024

_LOG_START = b"==== START logs for container "
_LOG_MARK = re.compile(rb"(^==== START|==== END) logs for container \S+ of pod \S+ ====", re.MULTILINE)


class _Counted(io.RawIOBase):
    """Pipes cannot tell their position, and may give their first bytes one at a time."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self.count += size
        return size


def read_chunks(stream: IO[bytes], name: str, report: Callable[[int], None]) -> Iterator[bytes]:
    """`report` is told how many bytes of `stream` have been read."""
    return _without_logs(_decoded(_Counted(stream), name, report))


def _decoded(counted: _Counted, name: str, report: Callable[[int], None]) -> Iterator[bytes]:
    stream: Any = io.BufferedReader(counted)
    packed, size = b"", 0
    try:
        if stream.peek(2).startswith(b"\x1f\x8b"):
            packed = stream.read()
            counted = _Counted(io.BytesIO(packed))
            stream = gzip.GzipFile(fileobj=counted)
        for chunk in _as_utf_8(stream):
            if packed and size:
                _check_unpacked_size(packed, name)
                packed = b""
            size += len(chunk)
            if size > MAX_FILE_BYTES:
                problem = f"it holds more than {MAX_FILE_BYTES // GIB} GiB"
                raise InputError(problem, Source(name), "Dump only the kinds that bear on scheduling.")
            yield chunk
            report(counted.count)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the gzip data is cut short or damaged", Source(name), "Copy it again.") from None
    except UnicodeError:
        raise InputError("this is not a text file", Source(name), "Give YAML or JSON.") from None


def _as_utf_8(stream: Any) -> Iterator[bytes]:
    """A chunk ends with its line, unless that is very long, so that no log marker is cut in two."""
    encoding = json.detect_encoding(stream.peek(4)[:4])
    # Nearly all chunks of a dump are ASCII, which needs no decoding.
    while encoding == "utf-8" and (plain := stream.read(CHUNK) + stream.readline(1024)):
        if not plain.isascii():
            # Any character that is cut in two ends within three more bytes, which all begin with 0b10.
            for _ in range(3):
                if b"\x80" <= stream.peek(1)[:1] < b"\xc0":
                    plain += stream.read(1)
            plain = _without_marks(plain.decode(errors="replace"))
        if plain:
            yield plain
    # kubectl too replaces the bytes that it cannot decode.
    text = io.TextIOWrapper(stream, encoding, "replace", newline="\n")
    while chunk := text.read(CHUNK) + text.readline(1024):
        yield _without_marks(chunk)


def _without_marks(text: str) -> bytes:
    """Files joined with `cat` keep their byte order marks."""
    return text.replace("\n\ufeff", "\n").removeprefix("\ufeff").encode()


def _check_unpacked_size(packed: bytes, name: str) -> None:
    """Unpacking is far quicker than parsing, so a trial run finds a bomb at once."""
    stored, size = io.BytesIO(packed), 0
    with gzip.GzipFile(fileobj=stored) as stream:
        while block := stream.read(MIB):
            size += len(block)
            if size > min(max(4 * MIB, MAX_GZIP_RATIO * stored.tell()), MAX_UNPACKED_BYTES):
                raise InputError(
                    f"it unpacks to more than {MAX_GZIP_RATIO} times its size,"
                    f" or to more than {MAX_UNPACKED_BYTES // GIB} GiB",
                    Source(name),
                    "If it really is a dump, unpack it with gunzip first.",
                )


def _without_logs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """`kubectl cluster-info dump` prints logs between its lists. They become empty lines."""
    in_log = False
    for chunk in chunks:
        if not in_log and (b"=" not in chunk or _LOG_START not in chunk):
            yield chunk
            continue
        kept, position = [], 0
        for mark in _LOG_MARK.finditer(chunk):
            before = chunk[position : mark.start()]
            starts = mark[1].endswith(b"START")
            if in_log or starts:
                kept.append(b"\n" * before.count(b"\n") if in_log else before)
                in_log, position = starts, mark.end()
        kept.append(b"\n" * chunk.count(b"\n", position) if in_log else chunk[position:])
        if text := b"".join(kept):
            yield text
