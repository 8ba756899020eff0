"""What comes before any use of a live cluster. It imports nothing of the `live` extra."""

from __future__ import annotations

import importlib.util

from bayplan.errors import InputError
from bayplan.live.kubeconfig import Context, find_context


def connect(kubeconfig: str | None, context: str | None) -> Context:
    """The context to use. Raises InputError if there is none, or no client for it."""
    found = find_context(kubeconfig, context)
    if not all(map(importlib.util.find_spec, ("kubernetes", "prometheus_client", "socks"))):
        mend = "Install it with `pip install 'bayplan[live]'`. Files, given with -c, need none."
        raise InputError("a live cluster needs the `live` extra", mend=mend)
    return found
