"""The arguments that several public functions share, checked and turned into plain values."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bayplan.engine.inputs import Input, read
from bayplan.errors import InputError, Notice
from bayplan.objects.nodes import Node
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.simulation.question import Nodes

Names = str | Iterable[str]

MAX_RUNS = 10_000


def as_names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def chosen_nodes(nodes: Names, selector: str | None) -> Nodes:
    names = as_names(nodes)
    if names and selector is not None:
        raise InputError("nodes are both named and selected", mend="Give names or -l, not both.")
    # An empty selector, as from an unset shell variable, would mean every node.
    if not names and not (selector or "").strip():
        raise InputError("no node is chosen", mend="Name the nodes, or select them with -l.")
    return Nodes(names, None if selector is None else parse_selector(selector))


def checked_max_unavailable(given: int | str | None) -> int | str:
    """A count of nodes, or a percentage of them."""
    if given is None:
        return 1
    found = re.fullmatch(r"([0-9]{1,9})(%?)", str(given))
    if found is None or (found[2] and int(found[1]) > 100):
        mend = "Give a count of nodes such as 2, or a percentage of them such as 25%."
        raise InputError(f"--max-unavailable cannot be {given!r}", mend=mend)
    if not int(found[1]):
        mend = "It counts the nodes that are drained at a time. To lose no capacity, give as large a --surge."
        raise InputError("with --max-unavailable 0, no node is ever drained", mend=mend)
    return found[0] if found[2] else int(found[1])


def checked_runs(runs: int | None, seed: int | None) -> int | None:
    """None leaves it to the sweep."""
    if runs is None:
        return None if seed is None else 1
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"{runs:,} runs cannot be played", mend=f"Ask for 1 to {MAX_RUNS:,}.")
    return runs


def read_node(source: Input, notices: list[Notice]) -> Node:
    objects, more = read([source], "the file of the new node")
    notices += more
    nodes = [obj for obj in objects if isinstance(obj, Node)]
    if len(nodes) != 1:
        raise InputError(
            f"{len(nodes)} Nodes are given as the new node", objects[0].source(), "Give exactly one."
        )
    return nodes[0]
