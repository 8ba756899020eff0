"""Reading a real cluster where no files are given. The client is imported only then."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from bayplan.cli import messages


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    context = click.option(
        "--context", metavar="NAME", help="The kubeconfig's context. Default: the current."
    )
    kubeconfig = click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False, readable=False),
        help="For a live cluster. Default: KUBECONFIG, ~/.kube/config, or the pod's service account.",
    )
    return kubeconfig(context(command))


secret_names = click.option(
    "--secret-names", is_flag=True, help="Also list the names of Secrets, to find a pod that lacks one."
)


def cluster_sources(
    sources: Sequence[str],
    namespaces: Sequence[str],
    kubeconfig: str | None,
    context: str | None,
    secret_names: bool,
) -> tuple[Sequence[str | Mapping[str, Any]], str]:
    """What to load: the files if there are any, or else the live cluster. And the default namespace."""
    namespace = next(iter(namespaces), None)
    if sources:
        if kubeconfig or context:
            raise click.UsageError("-c reads files, and --kubeconfig and --context a cluster. Give only one.")
        return sources, namespace or "default"
    from bayplan.live.connecting import connect, unread_warnings

    found = connect(kubeconfig, context)
    from bayplan.live.reading import read_cluster

    reading = read_cluster(found, *namespaces, secret_names=secret_names)
    for warning in unread_warnings(reading.header):
        messages.warn(warning)
    return reading.sources, namespace or found.namespace
