"""The `size` command."""

from __future__ import annotations

from typing import Any

import click

from bayplan.cli import options
from bayplan.cli.usage import QuestionCommand, ask_and_exit


def percentage(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise ValueError(f"{text!r} is not a percentage such as 20") from None


@click.command(cls=QuestionCommand)
@options.cluster
@click.option("--pool", multiple=True, type=options.PATH, help="Each Node in it is a kind to add. Repeats.")
@click.option("--like", multiple=True, metavar="NODE", help="Add nodes like this one. Repeats.")
@click.option("--price", multiple=True, metavar="POOL=PRICE", help="Of one node. Default: 1. Repeats.")
@click.option("--max", "maximum", multiple=True, metavar="POOL=N", help="The most to add. Repeats.")
@click.option("--survive", metavar="LABEL", help="Recover from the loss of any one zone, host or rack.")
@options.floors
@click.option(
    "--headroom", type=percentage, default="0", metavar="PERCENT", help="Keep this share unrequested."
)
@click.option("--tries", type=click.IntRange(min=0), metavar="N", help="Cheaper mixes to replay at most.")
@click.option("--shrink", is_flag=True, help="Find the nodes that can be drained and removed instead.")
@click.option(
    "--autoscaler", is_flag=True, help="With --shrink, those that the cluster's autoscaler removes."
)
@click.option("-l", "--selector", metavar="SELECTOR", help="With --shrink, remove only these nodes.")
@click.option("--delete-emptydir-data", is_flag=True, help="With --shrink, as in kubectl drain.")
@options.instance_types
@options.change
@options.playing
@options.output
def size(**given: Any) -> None:
    """Which nodes must I add, at the least?

    The change goes through, rollout surge included, and pods that already wait for room get it.

    \b
    Examples:
      bayplan size -c cluster.json -f release.yaml --like node-1
      bayplan size -c cluster.json --pool pools.yaml --price small=0.1 --price large=0.35 --max large=4
      bayplan size -c cluster.json --pool pools.yaml --survive topology.kubernetes.io/zone --headroom 20
      bayplan size -c cluster.json --shrink -l pool=web
      bayplan size -c cluster.json --shrink --autoscaler
    """
    ask_and_exit("size", given)
