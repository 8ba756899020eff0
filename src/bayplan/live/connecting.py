"""What the command line and `load_live` share. It imports nothing of the `live` extra."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from itertools import filterfalse

from bayplan.errors import InputError
from bayplan.live.kubeconfig import Context, find_context
from bayplan.manifests.snapshot_header import Snapshot
from bayplan.objects.reads import is_optional
from bayplan.wording import listing


def connect(kubeconfig: str | None, context: str | None) -> Context:
    """The context to use. Raises InputError if there is none, or no client for it."""
    found = find_context(kubeconfig, context)
    if not all(map(importlib.util.find_spec, ("kubernetes", "prometheus_client", "socks"))):
        mend = "Install it with `pip install 'bayplan[live]'`. Files, given with -c, need none."
        raise InputError("a live cluster needs the `live` extra", mend=mend)
    return found


def unread_warnings(header: Snapshot) -> Iterator[str]:
    """One for the kinds that were not read at all, and one for each set of namespaces that others were in."""
    if optional := [kind.partition(".")[0] for kind in sorted(header.unread) if is_optional(kind)]:
        lead = "these kinds could not be read in full, so they are assumed to stop nothing"
        yield f"{lead}: {', '.join(optional)}"
    by_places: dict[tuple[str, ...], list[str]] = {}
    for kind in sorted(filterfalse(is_optional, header.unread)):
        places = tuple(sorted(header.read_only_in.get(kind, ())))
        by_places.setdefault(places, []).append(kind.partition(".")[0])
    for places, kinds in sorted(by_places.items()):
        if places:
            lead = f"these kinds could be read only in {listing(places)}, so elsewhere they count as unknown"
        else:
            lead = "these kinds could not be read, so they count as unknown"
        yield f"{lead}: {', '.join(kinds)}"
