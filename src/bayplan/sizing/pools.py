"""The kinds of node that can be added."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, islice

from bayplan.engine.inputs import Input
from bayplan.engine.pools import (
    MAX_NEW_NODES,
    MAXIMUM,
    PoolValue,
    PoolValues,
    as_maximum,
    as_number,
    by_name,
    check_accepted,
    pool_values,
    read_pool_nodes,
)
from bayplan.errors import InputError, Notice, Source
from bayplan.objects.nodes import Node
from bayplan.simulation.new_nodes import fresh_node
from bayplan.simulation.nodes.joining import Joining
from bayplan.simulation.nodes.selection import select_nodes
from bayplan.simulation.world import World
from bayplan.wording import listing

# How many nodes of each pool, in the order of the pools.
Mix = tuple[int, ...]

PRICE = "bayplan/price"
MAX_POOLS = 200
# Prices are whole millionths, so that costs compare exactly.
PRICE_UNIT = 10**6
_MAX_PRICE = 10**7
_LONGEST_STEM = 48


@dataclass(frozen=True, slots=True)
class Pool:
    """A kind of node on offer. `price` is in `PRICE_UNIT`s, and `most` nodes of it may be added."""

    name: str
    node: Node
    price: int
    most: int
    # Its nodes are called this, and a number.
    stem: str
    # Whether `node` is one of the cluster's.
    copied: bool

    def joining(self, number: int, taken: frozenset[str], first: int = 1) -> Joining:
        """So many new nodes, under the first names that are not `taken`."""
        names = (name for index in count(first) if (name := f"{self.stem}-{index}") not in taken)
        return Joining(self.node, tuple(islice(names, number)), self.name if self.copied else "")

    def domain(self, label: str) -> str:
        """The value of a label on one more node."""
        return fresh_node(self.node, self.spare.names[0]).metadata.labels[label]

    @property
    def spare(self) -> Joining:
        """One more node, under a name that no mix uses."""
        return Joining(self.node, (f"{self.stem}-spare",), self.name if self.copied else "")


def read_pools(
    world: World,
    sources: list[Input],
    like: Sequence[str],
    price: PoolValues,
    maximum: PoolValues,
    notices: list[Notice],
) -> list[Pool]:
    """The pools of `--pool`, then those of `--like`, checked. Adds what it assumes to `notices`."""
    copied = [node for name in select_nodes(world.store, like, None) if (node := world.store.get(Node, name))]
    given = read_pool_nodes(sources, world.store.all(Node), world.api.admission.register_node, notices)
    nodes = [*given, *copied]
    if not nodes:
        raise InputError("no kind of node is on offer", mend="Give --pool FILE or --like NODE.")
    if len(nodes) > MAX_POOLS:
        raise InputError(f"{len(nodes):,} pools are given", mend=f"Give at most {MAX_POOLS}.")
    named = by_name(nodes)
    prices = pool_values(price, "--price", PRICE, named)
    maximums = pool_values(maximum, "--max", MAXIMUM, named)
    if prices and (unpriced := [name for name in named if name not in prices]):
        notices.append(Notice(f"no price is given for {listing(unpriced)}; assuming 1 for each node"))
    first_copied = len(nodes) - len(copied)
    pools = [
        Pool(
            name=name,
            node=node,
            price=_price(name, *prices.get(name, PoolValue("1"))),
            most=as_maximum(name, *maximums.get(name, PoolValue(str(MAX_NEW_NODES)))),
            stem=_stem(name, index),
            copied=index >= first_copied,
        )
        for index, (name, node) in enumerate(named.items())
    ]
    check_accepted(world.api, {pool.spare.names[0]: pool.node for pool in pools})
    return pools


def _stem(name: str, index: int) -> str:
    """What a pool's nodes are called. A name that is cut short gets the pool's index, to keep it unique."""
    if len(name) <= _LONGEST_STEM:
        return f"{name}-new"
    return f"{name[:_LONGEST_STEM].rstrip('-.')}-new{index}"


def _price(name: str, text: str, source: Source | None) -> int:
    number = as_number(text)
    if number is None or not Decimal(1) / PRICE_UNIT <= number <= _MAX_PRICE:
        mend = f"Give a number from 0.000001 to {_MAX_PRICE:,}, such as 0.19, without a currency."
        raise InputError(f"{text!r} is no price for the pool {name}", source, mend)
    return round(number * PRICE_UNIT)
