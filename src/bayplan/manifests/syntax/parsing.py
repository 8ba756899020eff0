"""Tells JSON from YAML by the text itself, as kubectl does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain

from bayplan.errors import InputError, Notice, Source
from bayplan.manifests.archive import Shelf
from bayplan.manifests.bad_values import CHART_MEND
from bayplan.manifests.limits import MIB
from bayplan.manifests.origins import Entry, Locate, Offer
from bayplan.manifests.syntax.json_stream import JsonStream, NotJson

_LARGE_YAML = 16 * MIB
_MAX_SECOND_TRY = 4 * MIB
_BEGINS_AS_JSON = re.compile(rb"\s*[{[]")


def parse(
    chunks: Iterator[bytes],
    name: str,
    shelf: Shelf,
    notices: list[Notice],
    take: Callable[[Iterator[Entry]], None],
    locate: Locate | None = None,
    offer: Offer | None = None,
) -> None:
    """`take` is called a second time, to start over, if what began like JSON turns out to be YAML.

    While it runs, `offer` may be shown the items of a JSON list. Those that it takes are left out.
    """
    head = next(chunks, b"")
    if head[257:262] == b"ustar" or head.startswith(b"PK\x03\x04"):
        is_chart = head[:100].rstrip(b"\0").endswith(b"/Chart.yaml")
        raise InputError(
            "this is an archive", Source(name), CHART_MEND if is_chart else "Unpack it, and give the folder."
        )
    chunks = chain([head], chunks)
    if not _BEGINS_AS_JSON.match(head):
        _parse_yaml(chunks, name, notices, take, locate)
        return
    stream, noted = JsonStream(chunks, name, shelf, offer), len(notices)
    try:
        take(stream.entries())
    except NotJson as not_json:
        archive = stream.archive
        if archive.size > _MAX_SECOND_TRY:
            raise
        del notices[noted:]
        from bayplan.manifests.syntax.yaml_stream import NotYaml

        try:
            _parse_yaml(chain([archive.slice(0, archive.size)], chunks), name, notices, take, locate)
        except NotYaml:
            raise not_json from None


def _parse_yaml(
    chunks: Iterator[bytes],
    name: str,
    notices: list[Notice],
    take: Callable[[Iterator[Entry]], None],
    locate: Locate | None,
) -> None:
    from bayplan.manifests.syntax.yaml_stream import YamlStream

    stream = YamlStream(chunks, name, notices, locate)
    take(stream.entries())
    if stream.size > _LARGE_YAML:
        advice = (
            f"{stream.size // MIB} MiB of YAML is slow to read; JSON (`kubectl get -o json`) is much faster"
        )
        notices.append(Notice(advice, Source(name)))
