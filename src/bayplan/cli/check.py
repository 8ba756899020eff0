"""The `check` command."""

from __future__ import annotations

from typing import Any

import click

from bayplan.cli import options
from bayplan.cli.usage import QuestionCommand, ask_and_exit


@click.command(cls=QuestionCommand)
@options.cluster_with(
    click.option(
        "-n", "--namespace", multiple=True, metavar="NAME", help="Check only its workloads. Repeats."
    )
)
@click.option("-l", "--selector", metavar="SELECTOR", help="Check only the workloads that have these labels.")
@click.option("--baseline", type=options.PATH, help="An earlier JSON answer. Only what is new blocks.")
@click.option("--strict", is_flag=True, help="Also block on the warnings, but for those of full load.")
@options.autoscaling
@options.assume_harmless
@options.seed
@options.runs
@options.no_fixes
@options.output
def check(**given: Any) -> None:
    """What will break next?

    It plays the next rollout of every workload and the replacement of one of its pods, the drain and the loss
    of every node, the loss of every zone, and every autoscaled workload at its maximum. With
    --kubernetes-version, it also says what is new under that release.

    \b
    Examples:
      bayplan check
      bayplan check -c cluster.json -n shop -n payments
      bayplan check -c cluster.json --kubernetes-version 1.35
      bayplan check -c cluster.json --baseline yesterday.json -o json > today.json
    """
    ask_and_exit("check", given)
