"""The `serve` command."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

import click

from bayplan.cli import connection, exit_codes, messages, options, release
from bayplan.cli.repeats import Command

if TYPE_CHECKING:
    from bayplan.versions import Release


def _name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    # It also names the Lease, and the reporter of events.
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?", name):
        raise click.BadParameter("Use up to 63 lower-case letters, digits, dashes and dots.")
    return name


@click.command(cls=Command)
@click.option(
    "--scheduler-name", required=True, metavar="NAME", callback=_name, help="The pods' spec.schedulerName."
)
@connection.options
@click.option("--config", type=options.PATH, help="A KubeSchedulerConfiguration.")
@options.plugins
@release.options
@click.option(
    "--shadow", is_flag=True, help="Write nothing. Print where the real scheduler chooses otherwise."
)
@click.option("--leader-elect/--no-leader-elect", default=True, help="Whether to hold a Lease. Default: yes.")
@click.option("--bind-address", default="127.0.0.1", show_default=True, help="For health and metrics.")
@click.option("--port", type=click.IntRange(0, 65535), default=10251, metavar="N", help="Default: 10251.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    help="Fixes the choice between tied nodes, which is otherwise random.",
)
def serve(
    scheduler_name: str,
    kubeconfig: str | None,
    context: str | None,
    config: str | None,
    plugins: tuple[str, ...],
    kubernetes_version: str | None,
    feature_gates: tuple[str, ...],
    shadow: bool,
    leader_elect: bool,
    bind_address: str,
    port: int,
    seed: int | None,
) -> None:
    """Be a real scheduler, for the pods that name it.

    This is the only command that writes to a cluster. It logs JSON lines to standard error, serves
    /healthz, /readyz and /metrics, and stops cleanly on SIGTERM.

    \b
    Examples:
      bayplan serve --scheduler-name bayplan
      bayplan serve --scheduler-name packer --config packer.yaml --plugin packing:Packing
      bayplan serve --scheduler-name default-scheduler --shadow
    """
    from bayplan.engine.release import read_options
    from bayplan.errors import InputError
    from bayplan.live.connecting import connect
    from bayplan.manifests import read_document
    from bayplan.scheduler.config import load_config

    try:
        asked = read_options(kubernetes_version, feature_gates)
        origin = None if config is None else read_document(config)
        profiles = load_config(origin, plugins)
        found = connect(kubeconfig, context)
        from bayplan.live.serving import server, settings

        if profiles.unused:
            mend = "Enable it under `plugins` in the configuration, or leave out its --plugin."
            raise InputError(f"the plugin {profiles.unused[0]} is not enabled by --config", mend=mend)

        def settings_of(played: Release) -> settings.ServeSettings:
            own = load_config(origin, plugins, played)
            return settings.settings_for(
                scheduler_name, own, origin, elect=leader_elect, shadow=shadow, seed=seed
            )

        server.serve(found, settings_of, asked, bind_address, port)
    except InputError as error:
        messages.error(error)
        sys.exit(exit_codes.BAD_INPUT)
