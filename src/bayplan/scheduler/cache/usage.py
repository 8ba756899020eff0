"""Summed demand, by row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from bayplan.scheduler.cache.demand import Demand
from bayplan.scheduler.cache.nodes import Column, NodeTable
from bayplan.store.forkable import shallow_copy


class Demands(Struct, frozen=True, gc=False):
    """Many demands for the same resources, as columns."""

    amounts: dict[str, Column]
    padded: dict[str, Column]

    @classmethod
    def of(cls, demands: list[Demand]) -> Demands:
        amounts = {name: [each.amounts[name] for each in demands] for name in demands[0].amounts}
        columns = {name: np.array(values) for name, values in amounts.items()}
        padded = {name: [each.padded[name] for each in demands] for name in demands[0].padded}
        same = {name: columns[name] for name, values in padded.items() if values == amounts.get(name)}
        return cls(columns, {name: np.array(values) for name, values in padded.items()} | same)

    def extreme(self, pick: Callable[[Column], np.int64]) -> Demand:
        return Demand(*({name: int(pick(each)) for name, each in side.items()} for side in astuple(self)))

    def repeated(self, which: slice, times: int) -> Demands:
        """Some of them, each so many times over. No score counts pods, so those are left out."""
        amounts = {name: each[which].repeat(times) for name, each in self.amounts.items() if name != "pods"}
        padded = {
            name: amounts[name] if each is self.amounts.get(name) else each[which].repeat(times)
            for name, each in self.padded.items()
        }
        return Demands(amounts, padded)


class Gauge:
    """One resource on every node."""

    __slots__ = ("_cells", "column", "floor", "shown")

    def __init__(self, column: Column, floor: int | None = None) -> None:
        self.column = column
        # For plugins, which must not write to it.
        self.shown = column.view()
        self.shown.flags.writeable = False
        # No row is below this, which often settles a comparison for all rows at once.
        self.floor = floor if floor is not None else int(column.min()) if len(column) else 0
        # Changing one number through NumPy takes four times as long.
        self._cells = column.data

    def add(self, row: int, amount: int) -> None:
        value = self._cells[row] + amount
        try:
            self._cells[row] = value
        except ValueError:
            # Sums wrap round as Go's do.
            self._cells[row] = value = (value + 2**63) % 2**64 - 2**63
        if value < self.floor:
            self.floor = value

    def add_at(self, rows: Column, amounts: Column) -> None:
        if len(rows):
            np.add.at(self.column, rows, amounts)
            self.floor = int(self.column.min())


class ResourceUsage:
    """What some pods take of each resource."""

    _direction = 1

    def __init__(self, table: NodeTable, taken: Iterable[tuple[int, Demand]] = ()) -> None:
        """`taken` has a row and a demand for each pod."""
        self._table = table
        self._gauges: dict[str, Gauge] = {}
        self.padded = {name: Gauge(self._empty(name)) for name in ("cpu", "memory")}
        places: dict[int, int] = {}
        demands: list[Demand] = []
        rows, kinds = [], []
        for row, demand in taken:
            if (place := places.get(id(demand))) is None:
                place = places[id(demand)] = len(demands)
                demands.append(demand)
            rows.append(row)
            kinds.append(place)
        at, of_kind = np.array(rows, np.int64), np.array(kinds, np.int64)

        def add(gauge: Gauge, amounts: Iterable[int]) -> None:
            gauge.add_at(at, self._direction * np.fromiter(amounts, np.int64)[of_kind])

        for name in {name for demand in demands for name in demand.amounts}:
            add(self.gauge(name), (demand.amounts.get(name, 0) for demand in demands))
        for name, gauge in self.padded.items():
            add(gauge, (demand.padded[name] for demand in demands))

    def _empty(self, resource: str) -> Column:
        return self._table.column()

    def gauge(self, resource: str) -> Gauge:
        gauge = self._gauges.get(resource)
        if gauge is None:
            gauge = self._gauges[resource] = Gauge(self._empty(resource))
        return gauge

    def of(self, resource: str) -> Column:
        return self.gauge(resource).shown

    def change(self, demand: Demand, row: int, sign: int) -> None:
        sign *= self._direction
        gauges, padded = self._gauges, demand.padded
        for name, amount in demand.amounts.items():
            (gauges.get(name) or self.gauge(name)).add(row, sign * amount)
        self.padded["cpu"].add(row, sign * padded["cpu"])
        self.padded["memory"].add(row, sign * padded["memory"])

    @contextmanager
    def on_every_node(self, demand: Demand) -> Iterator[None]:
        """For a while, as if each node had one more pod."""
        parts = [(self.gauge(name), amount) for name, amount in demand.amounts.items()]
        parts += [(gauge, demand.padded[name]) for name, gauge in self.padded.items()]

        def shift(sign: int) -> None:
            for gauge, amount in parts:
                gauge.column += sign * amount
                gauge.floor += sign * amount

        shift(self._direction)
        try:
            yield
        finally:
            shift(-self._direction)

    def copy(self) -> ResourceUsage:
        twin = shallow_copy(self)
        twin._gauges = {name: Gauge(gauge.column.copy(), gauge.floor) for name, gauge in self._gauges.items()}
        twin.padded = {name: Gauge(gauge.column.copy(), gauge.floor) for name, gauge in self.padded.items()}
        return twin

    def take_over(self, other: ResourceUsage, rows: Column, their_rows: Column) -> None:
        """Add what the same pods take in another table."""
        for name, gauge in other._gauges.items():
            self.gauge(name).add_at(rows, (gauge.column - other._empty(name))[their_rows])
        for name, gauge in other.padded.items():
            self.padded[name].add_at(rows, (gauge.column - other._empty(name))[their_rows])


class FreeResources(ResourceUsage):
    """What the pods leave of each resource, which is below zero on an over-committed node."""

    _direction = -1

    def _empty(self, resource: str) -> Column:
        return self._table.allocatable(resource).copy()
