"""Pieces that several sections share."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bayplan.results.document import Cell, Items, Section, Table
from bayplan.wording import duration

_LONGEST_LIST = 20


def time_cell(seconds: float | None) -> Cell:
    return Cell("never", math.inf, "bad") if seconds is None else Cell(duration(seconds), seconds)


def listed(title: str, items: Sequence[str], *, folded: bool = True) -> Section:
    """A section that is one list. A long one is a table, which a page can search."""
    block = Items(items) if len(items) <= _LONGEST_LIST else Table([title], [(item,) for item in items])
    return Section(title, [block], folded, len(items))
