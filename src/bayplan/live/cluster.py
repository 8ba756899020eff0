"""A live cluster for the Python functions."""

from __future__ import annotations

import os
from typing import Any

from bayplan.api.cluster import Cluster, load, operator_tables
from bayplan.api.public import public
from bayplan.errors import Notice
from bayplan.live.connecting import connect, unread_warnings


@public
def load_live(
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    *,
    namespace: str | None = None,
    secret_names: bool = False,
    **options: Any,
) -> Cluster:
    """Read a kubeconfig's cluster, as a command without -c does. `options` are those of `bayplan.load`.

    Questions about it may have `dry_run="server"`. It needs the `live` extra. Raises `InputError`.
    """
    options["operator"] = operator_tables(options.get("operator", ()))
    found = connect(None if kubeconfig is None else os.fspath(kubeconfig), context)
    from bayplan.live.dry_run.asking import LiveServer
    from bayplan.live.reading import read_cluster

    reading = read_cluster(found, namespace, secret_names=secret_names)
    cluster = load(*reading.sources, namespace=namespace or found.namespace, **options)
    cluster._loaded.recipe.notices.extend(map(Notice, unread_warnings(reading.header)))
    cluster._server = LiveServer(found)
    return cluster
