"""Reading a real cluster where no files are given. The client is imported only then."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

import click

from bayplan.cli import messages

if TYPE_CHECKING:
    from bayplan.manifests.snapshot_header import Snapshot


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
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    secret_names: bool,
) -> tuple[Sequence[str | Mapping[str, Any]], str]:
    """What to load, and the default namespace: the files if there are any, or else the live cluster."""
    if sources:
        if kubeconfig or context:
            raise click.UsageError("-c reads files, and --kubeconfig and --context a cluster. Give only one.")
        return sources, namespace or "default"
    from bayplan.live.connecting import connect

    found = connect(kubeconfig, context)
    from bayplan.live.reading import read_cluster

    reading = read_cluster(found, namespace, secret_names=secret_names)
    for warning in _warnings(reading.header):
        messages.warn(warning)
    return reading.sources, namespace or found.namespace


def _warnings(header: Snapshot) -> Iterator[str]:
    """One for the kinds that were not read at all, and one for each set of namespaces that others were in."""
    from bayplan.objects.reads import is_optional
    from bayplan.wording import listing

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
