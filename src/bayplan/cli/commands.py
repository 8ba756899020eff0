"""The commands. Each option that is not about input or output is an argument of the Python function."""

from __future__ import annotations

from typing import Any

import click

from bayplan.cli import options
from bayplan.cli.check import check
from bayplan.cli.example import example
from bayplan.cli.replay import replay
from bayplan.cli.serve import serve
from bayplan.cli.size import size
from bayplan.cli.snapshot import snapshot
from bayplan.cli.usage import QuestionCommand, ask_and_exit


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="bayplan", message="bayplan %(version)s")
def bayplan() -> None:
    """Tells you what Kubernetes will do before it does it.

    \b
    Examples:
      bayplan check
      bayplan plan -c cluster.json -f release.yaml
      bayplan explain -c cluster.json deploy/web
      bayplan drain -c cluster.json node-1 --ignore-daemonsets
      bayplan fail -c cluster.json --each topology.kubernetes.io/zone
      bayplan size -c cluster.json -f release.yaml --like node-1

    Exit codes: 0 ok, 1 blocked, 2 bad input or usage, 3 unknown.

    \b
    Completion, also with zsh_source or fish_source:
      eval "$(_BAYPLAN_COMPLETE=bash_source bayplan)"
    """


bayplan.command_class = QuestionCommand
bayplan.add_command(check)
bayplan.add_command(size)
bayplan.add_command(replay)
bayplan.add_command(snapshot)
bayplan.add_command(serve)
bayplan.add_command(example)

dry_run = click.option(
    "--dry-run",
    type=click.Choice(["none", "server"]),
    default="none",
    help="With server: ask the live cluster's admission too. Nothing is stored.",
)


@bayplan.command()
@options.cluster
@options.autoscaling
@options.change
@options.manifest_selector
@dry_run
@options.playing
@options.fixes
@options.output
def plan(**given: Any) -> None:
    """Apply a change: does everything become ready?

    \b
    Examples:
      bayplan plan -c cluster.json -f release.yaml
      bayplan plan -c cluster.json -n shop --chart ./chart --release shop --values prod.yaml
      bayplan plan -c cluster.json -k overlays/prod --prune -l app=shop
      bayplan plan -c cluster.json -n shop --restart deploy/web
      bayplan plan -c cluster.json --patch 'deploy/web={"spec":{"replicas":20}}'
      bayplan plan -c cluster.json -f release.yaml --write-fix fixed.yaml
      bayplan plan -c cluster.json --hpa-max -o json
    """
    ask_and_exit("plan", given)


@bayplan.command()
@click.argument("target", required=False, metavar="[KIND/NAME]")
@options.cluster
@options.autoscaling
@options.change
@options.manifest_selector
@dry_run
@options.fixes
@options.output
def explain(**given: Any) -> None:
    """Why is it stuck, or why that node?

    Without a change, it judges the cluster as it stands. With one, it explains where plan ends.

    \b
    Examples:
      bayplan explain -c cluster.json
      bayplan explain -c cluster.json pod/shop/web-6d4b75cb6d-x7k2p
      bayplan explain -c cluster.json -f release.yaml -n shop deploy/web
    """
    ask_and_exit("explain", given)


@bayplan.command()
@options.nodes
@options.cluster
@click.option("--ignore-daemonsets", is_flag=True, help="Leave DaemonSet pods where they are.")
@click.option("--delete-emptydir-data", is_flag=True, help="Evict pods that have emptyDir volumes.")
@click.option("--force", is_flag=True, help="Evict pods that have no controller.")
@click.option("--disable-eviction", is_flag=True, help="Delete pods, passing over disruption budgets.")
@click.option("--pod-selector", metavar="SELECTOR", help="Evict only the pods that match.")
@click.option("--grace-period", type=int, default=-1, metavar="SECONDS", help="In place of each pod's own.")
@click.option(
    "--timeout", type=options.duration, default="0", metavar="DURATION", help="Give up after, say, 5m."
)
@click.option(
    "--skip-wait-for-delete-timeout",
    type=int,
    default=0,
    metavar="SECONDS",
    help="Do not wait for a pod that is this long overdue.",
)
@click.option("--rolling", is_flag=True, help="Upgrade the pool: drain and replace one node after another.")
@click.option(
    "--surge", type=click.IntRange(min=0), default=0, metavar="N", help="New nodes that come first."
)
@click.option("--with", "new_node", type=options.PATH, help="The new nodes are like this Node, not the old.")
@click.option("--reboot", is_flag=True, help="Reboot and uncordon the drained nodes, and replace none.")
@click.option("--max-unavailable", metavar="N", help="Nodes to upgrade at a time, such as 2 or 25%.")
@options.floors
@options.autoscaling
@options.change
@dry_run
@options.playing
@options.fixes
@options.output
def drain(**given: Any) -> None:
    """Does kubectl drain finish?

    \b
    Examples:
      bayplan drain -c cluster.json node-1 --ignore-daemonsets --delete-emptydir-data
      bayplan drain -c cluster.json -l pool=web --rolling --surge 1 --ignore-daemonsets
      bayplan drain -c cluster.json -l pool=db --rolling --reboot --max-unavailable 2
      bayplan drain -c cluster.json -f budget.yaml node-1 --timeout 10m
    """
    ask_and_exit("drain", given)


@bayplan.command()
@options.nodes
@options.cluster
@click.option("--each", metavar="LABEL", help="Lose each zone, host or rack in turn, and rank them.")
@click.option("--deleted", is_flag=True, help="The cloud removes the Node objects of the dead nodes.")
@click.option("--out-of-service", is_flag=True, help="The dead nodes get the out-of-service taint.")
@click.option("--graceful", is_flag=True, help="The nodes shut down, as --kubelet-config lets them.")
@options.floors
@options.autoscaling
@options.change
@dry_run
@options.playing
@options.fixes
@options.output
def fail(**given: Any) -> None:
    """What is left running after these nodes die?

    \b
    Examples:
      bayplan fail -c cluster.json node-1 node-2
      bayplan fail -c cluster.json node-1 --graceful --kubelet-config kubelet.yaml
      bayplan fail -c cluster.json -l topology.kubernetes.io/zone=eu-west-1a --deleted
      bayplan fail -c cluster.json --each kubernetes.io/hostname
    """
    ask_and_exit("fail", given)
