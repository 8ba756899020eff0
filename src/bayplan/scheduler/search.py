"""Finding feasible nodes, and the best of them."""

from __future__ import annotations

import random
from functools import lru_cache

import numpy as np
from msgspec import Struct

from bayplan.scheduler.cache.nodes import Column, Rows
from bayplan.scheduler.shape import Shape

_MIN_SAMPLE = 100


class SearchCursor(Struct, gc=False):
    """Where the next search starts, and how many feasible rows it wants."""

    start: int
    wanted: int


@lru_cache(maxsize=64)
def sample_size(nodes: int, percentage: int) -> int:
    """How many feasible nodes are enough. A percentage of 0 adapts to the size of the cluster."""
    if nodes < _MIN_SAMPLE:
        return nodes
    return max(nodes * (percentage or max(50 - nodes // 125, 5)) // 100, _MIN_SAMPLE)


def all_feasible(shape: Shape) -> Column:
    if shape.unfit:
        return np.zeros(0, np.int64)
    if shape.candidates is not None:
        return shape.candidates[shape.passes(shape.candidates)]
    return shape.passes(slice(None)).nonzero()[0]


def sample_feasible(shape: Shape, start: int, wanted: int) -> tuple[Rows | None, int]:
    """The first `wanted` feasible rows from `start` on, wrapping round, and where the next search starts."""
    size = shape.cluster.nodes.size
    end = min(start + max(shape.span, wanted), size)
    # A pod that is kept off some nodes needs a wider window, and its first search finds how wide.
    may_suffice = start + wanted <= size and (shape.span or shape.fixed is None)
    if may_suffice and shape.candidates is None and not shape.unfit:
        # Most searches end within a short window, where slices spare the copying of columns.
        found = shape.passes(slice(start, end)).nonzero()[0]
        if len(found) >= wanted:
            span = int(found[wanted - 1]) + 1
            rows = slice(start, start + span) if span == wanted else found[:wanted] + start
            return rows, (start + span) % size
    found = all_feasible(shape)
    if len(found) < wanted:
        shape.span = 0
        return found if len(found) else None, start
    first = int(found.searchsorted(start))
    beyond = first + wanted - len(found)
    found = np.concatenate((found[first:], found[:beyond])) if beyond > 0 else found[first : first + wanted]
    after = (int(found[-1]) + 1) % size
    span = (after - start - 1) % size + 1
    shape.span = max(shape.span, span + (span - wanted) // 8)
    return found, after


def best(shape: Shape, rows: Rows, rng: random.Random) -> int:
    """The row with the highest total score. The generator breaks ties."""
    count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    total = shape.totals(rows) if count > 1 else None
    if total is None:
        place = int(rng.random() * count)
    else:
        tied = (total == total[total.argmax()]).nonzero()[0]
        place = tied.item(int(rng.random() * len(tied)))
    return int(rows.start + place) if isinstance(rows, slice) else rows.item(place)


def score_table(shape: Shape, rows: Column) -> dict[str, list[int]]:
    """Plugin → the weighted score of each row."""
    if not len(rows):
        return {}
    table = {}
    for plugin, weight, scorer in shape.scorers:
        scores = scorer if isinstance(scorer, int) else scorer(rows)
        table[plugin.name] = np.broadcast_to(scores * weight, len(rows)).tolist()
    return table
