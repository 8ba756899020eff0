"""The names of a table's rows, and the rows of its names, without a Python object for each.

When a node joins or goes, nearly every row shifts. Lists and dicts would have to be made anew, which makes an
upgrade's time grow with the square of its nodes. These need only a column of numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


class Roster:
    """A number for each name that any table of a family has had. It only grows, so forks share it."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.numbers = {name: number for number, name in enumerate(self.names)}

    def number(self, name: str) -> int:
        if name not in self.numbers:
            self.numbers[name] = len(self.names)
            self.names.append(name)
        return self.numbers[name]


class Computed(Sequence[T]):
    """A sequence whose items are looked up when they are asked for."""

    def __init__(self, size: int, item: Callable[[int], T]) -> None:
        self._places, self._item = range(size), item

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        if type(place) is slice:
            return list(map(self._item, self._places[place]))
        return self._item(self._places[place])

    def __iter__(self) -> Iterator[T]:
        return map(self._item, self._places)


class Names(Sequence[str]):
    """By row. `numbers` has each row's number in the roster."""

    def __init__(self, roster: Roster, numbers: NDArray[np.int64]) -> None:
        self._names, self._cells = roster.names, numbers.data

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, row: Any) -> Any:
        if type(row) is slice:
            return list(map(self._names.__getitem__, self._cells[row]))
        return self._names[self._cells[row]]

    def __iter__(self) -> Iterator[str]:
        return map(self._names.__getitem__, self._cells)


class RowsByName(Mapping[str, int]):
    def __init__(self, roster: Roster, numbers: NDArray[np.int64]) -> None:
        self._numbers, self._names = roster.numbers, Names(roster, numbers)
        # By number: the row, or -1. Names that the roster gains later lie past its end.
        self.by_number = np.full(len(roster.names), -1, np.int64)
        self.by_number[numbers] = np.arange(len(numbers))
        self._cells, self._end = self.by_number.data, len(roster.names)

    def get(self, name: str, default: Any = None, /) -> Any:
        number = self._numbers.get(name, self._end)
        return row if number < self._end and (row := self._cells[number]) >= 0 else default

    def get_all(self, names: Iterable[str]) -> list[int]:
        """The rows of those that have one."""
        cells, end = self._cells, self._end
        numbers = map(self._numbers.get, names, repeat(end))
        return [row for number in numbers if number < end and (row := cells[number]) >= 0]

    def __getitem__(self, name: str) -> int:
        row: int | None = self.get(name)
        if row is None:
            raise KeyError(name)
        return row

    def __contains__(self, name: Any) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
