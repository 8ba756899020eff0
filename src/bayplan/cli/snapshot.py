"""The `snapshot` command."""

from __future__ import annotations

import sys

import click

from bayplan.cli import connection, exit_codes, messages, options
from bayplan.cli.repeats import Command


@click.command(cls=Command)
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="The same as FILE; `json` is standard output.",
)
@click.option(
    "-c", "--cluster", "sources", multiple=True, type=options.PATH, help="Clean this dump instead. Repeats."
)
@connection.options
@connection.secret_names
@click.option(
    "--keep-annotation", multiple=True, metavar="KEY", help="Leave it readable, as for a plugin. Repeats."
)
@options.operator
def snapshot(
    file: str | None,
    output: str | None,
    sources: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    secret_names: bool,
    keep_annotation: tuple[str, ...],
    operator: tuple[str, ...],
) -> None:
    """Save a cluster, without its secrets.

    It writes one JSON List to FILE, gzipped if the name ends in .gz, or else to standard output. Of Secrets
    it keeps at most the names. The values of ConfigMaps, env, args, command, headers and annotations become
    keyed digests.

    The key is saved as FILE.key, or comes from BAYPLAN_SNAPSHOT_KEY. Keep it secret. A question needs it to
    tell whether a change alters a digested value.

    \b
    Examples:
      bayplan snapshot cluster.json.gz
      bayplan snapshot --context production cluster.json
      bayplan snapshot -c must-gather/ cleaned.json.gz
    """
    from bayplan.addons import install_kinds
    from bayplan.cli.overwriting import cluster_files
    from bayplan.cli.progress import shown_progress
    from bayplan.cli.snapshot_files import Destination
    from bayplan.engine.inputs import read
    from bayplan.errors import InputError
    from bayplan.objects.reads import SECRET
    from bayplan.progress import announce
    from bayplan.snapshot.cleaning import Cleaning, secret_name
    from bayplan.snapshot.opening import opened

    # Other commands take a format after -o.
    if output in ("text", "yaml", "markdown", "html"):
        raise click.UsageError(f"A snapshot is always JSON, and -o names its file. Write ./{output} if so.")
    output = None if output == "json" else output
    if file and output:
        raise click.UsageError("Name the file once: as FILE or with -o.")
    install_kinds()
    try:
        if operator:
            from bayplan.api.cluster import operator_tables

            operator_tables(operator)
        inputs = [*sources, *operator, *cluster_files(sources, kubeconfig, context)]
        destination = Destination(file or output or "-", inputs)
        with shown_progress():
            found, _ = connection.cluster_sources(sources, (), kubeconfig, context, secret_names)
            objects, _ = opened(read(list(found), "the dump")[0])
            announce("Digesting")
            objects = [secret_name(obj) if obj.group_kind == SECRET else obj for obj in objects]
            cleaning = Cleaning(objects, destination.key, keep_annotation, keeps_secrets=secret_names)
            content = b"".join(cleaning.chunks())
        if warning := destination.save(content, cleaning.header):
            messages.warn(warning)
    except InputError as error:
        messages.error(error)
        sys.exit(exit_codes.BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(exit_codes.INTERRUPTED)
