"""The options that several commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

import click

from bayplan.cli import connection, release
from bayplan.cli.reports import ReportFile
from bayplan.objects.syntax.durations import parse_duration
from bayplan.report import FORMATS

Command = Callable[..., Any]


def duration(text: str) -> float:
    """The seconds of a duration in Go's spelling, as kubectl takes it."""
    try:
        return parse_duration(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a duration such as 90s, 5m or 1h30m") from None


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _importable_here(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> object:
    # Last, so that no file there can take the place of a library.
    if given and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return given


PATH = click.Path(allow_dash=True, readable=False)

plugins = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE:CLASS",
    callback=_importable_here,
    help="A scheduler plugin of your own, for --config to enable. Repeats.",
)

workers = _together(
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Processes for independent runs, such as seeds and losses. Default: as many as pay off.",
    ),
    click.option("--dask", metavar="ADDRESS", help="A Dask scheduler for those runs, in place of --workers."),
)

operator = click.option(
    "--operator", multiple=True, type=PATH, help="A table of what an operator copies into pods. Repeats."
)


def cluster_with(namespace: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return _together(
        click.option(
            "-c",
            "--cluster",
            "sources",
            multiple=True,
            type=PATH,
            help="What exists: a file, a folder, or - for standard input. Repeats. Default: live cluster.",
        ),
        connection.options,
        connection.secret_names,
        click.option(
            "--kubelet-config",
            multiple=True,
            metavar="[SELECTOR:]FILE",
            shell_complete=PATH.shell_complete,
            help="A KubeletConfiguration, for all nodes or those selected. Repeats.",
        ),
        namespace,
        click.option("--config", type=PATH, help="A KubeSchedulerConfiguration."),
        operator,
        release.options,
        plugins,
        workers,
    )


cluster = cluster_with(
    click.option("-n", "--namespace", metavar="NAME", help="For objects and names that give none.")
)

instance_types = click.option(
    "--instance-types", multiple=True, type=PATH, help="What the cloud sells, as its CLI prints it. Repeats."
)

autoscaling = _together(
    click.option(
        "--pool", multiple=True, type=PATH, help="A Node of each group whose shape is not shown. Repeats."
    ),
    click.option(
        "--max", "maximum", multiple=True, metavar="POOL=N", help="The most nodes that it may gain. Repeats."
    ),
    instance_types,
)


def _setting(flag: str, what: str = "VALUE", *, help: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar=f"KEY={what}", help=help)


assume_harmless = click.option(
    "--assume-harmless",
    multiple=True,
    metavar="KIND/NAME",
    help="Answer as if this, which is not modelled, had no bearing. Repeats.",
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="Play one run, with ties broken so."
)

change = _together(
    click.option(
        "-f", "--filename", "change", multiple=True, type=PATH, help="What you would apply. Repeats."
    ),
    click.option(
        "-k",
        "--kustomize",
        multiple=True,
        type=click.Path(readable=False),
        metavar="FOLDER",
        help="A kustomization, for your kubectl to build. Repeats.",
    ),
    click.option("--chart", type=click.Path(readable=False), help="A chart, for your helm to render."),
    click.option("--release", metavar="NAME", help="The Helm release. --chart needs it."),
    click.option(
        "--create-namespace", is_flag=True, help="With --chart, make the namespace if it is missing."
    ),
    click.option("--values", multiple=True, type=PATH, help="A values file for --chart. Repeats."),
    _setting("--set", help="A value for --chart. Repeats."),
    _setting("--set-string", help="As in helm. Repeats."),
    _setting("--set-json", "JSON", help="As in helm. Repeats."),
    _setting("--set-file", "PATH", help="As in helm. Repeats."),
    _setting("--set-literal", help="As in helm. Repeats."),
    click.option(
        "--previous",
        multiple=True,
        type=PATH,
        callback=lambda _context, _option, given: given or None,
        help="What was shipped before, as from helm get manifest. Repeats.",
    ),
    click.option("--server-side", is_flag=True, help="As kubectl apply --server-side."),
    click.option("--force-conflicts", is_flag=True, help="With --server-side, take over others' fields."),
    click.option("--field-manager", metavar="NAME", help="The name to apply under. Default: the client's."),
    click.option("--prune", is_flag=True, help="Delete what the selector matches and the manifests lack."),
    click.option("--prune-selector", metavar="SELECTOR", help="As kubectl apply --prune -l SELECTOR."),
    click.option("--patch", multiple=True, metavar="KIND/NAME=JSON", help="As kubectl patch. Repeats."),
    click.option(
        "--restart", multiple=True, metavar="KIND/NAME", help="As kubectl rollout restart. Repeats."
    ),
    click.option("--delete", multiple=True, metavar="KIND/NAME", help="As kubectl delete. Repeats."),
    click.option(
        "--cascade",
        type=click.Choice(["background", "foreground", "orphan"]),
        default="background",
        help="What --delete does with dependents.",
    ),
    click.option("--hpa-max", is_flag=True, help="Scale each autoscaled workload to its maximum."),
    click.option(
        "--hpa-max-for", multiple=True, metavar="KIND/NAME", help="As --hpa-max, for one workload. Repeats."
    ),
    assume_harmless,
    seed,
)

manifest_selector = click.option(
    "-l", "--selector", metavar="SELECTOR", help="Apply, and prune, only what has these labels."
)

output = _together(
    click.option("-o", "--output", type=click.Choice(list(FORMATS)), default="text", help="Default: text."),
    click.option(
        "--report",
        "reports",
        multiple=True,
        type=ReportFile(),
        metavar="[FORMAT=]FILE",
        help="Also save the answer, as .txt, .json, .md or .html. Repeats.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Show everything, not only what fits a screen."),
)
runs = click.option(
    "--runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Play N seeds. Default: up to 20, where ties matter.",
)

playing = _together(
    click.option("--strict", is_flag=True, help="Also block on what passes, such as a dip to zero pods."),
    runs,
    click.option("--timeline", is_flag=True, help="Add what happened when."),
    click.option("--trace", type=click.Path(dir_okay=False), help="Write the timeline for Perfetto."),
)

floors = click.option(
    "--min-ready",
    multiple=True,
    metavar="KIND/NAME=N",
    help="Block if it ever has fewer ready pods, and else only warn. Repeats.",
)
no_fixes = click.option(
    "--no-fixes", "fixes", flag_value=False, default=True, help="Do not search for fixes."
)

fixes = _together(
    no_fixes,
    click.option(
        "--write-fix", type=click.Path(dir_okay=False), help="Save your manifests with the first fix made."
    ),
)

nodes = _together(
    click.argument("nodes", nargs=-1, metavar="[NODE]..."),
    click.option("-l", "--selector", metavar="SELECTOR", help="Choose the nodes by their labels."),
)
