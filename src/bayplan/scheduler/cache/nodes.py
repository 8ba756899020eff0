"""The nodes as rows of columns. A table never changes, so forks share it and all that it has worked out."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain, count, repeat, zip_longest
from operator import or_
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bayplan import fast_paths
from bayplan.objects.nodes import Node, Taint, Toleration, untolerated
from bayplan.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement
from bayplan.scheduler.cache.demand import to_units
from bayplan.scheduler.cache.roster import Computed, Names, Roster, RowsByName
from bayplan.store.forkable import Overlay, shallow_copy

Column: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
# Some of a table's rows. Either form indexes a column.
Rows: TypeAlias = slice | Column
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# With no more domains than this, plain Python on them beats NumPy.
FEW_DOMAINS = 8
HARD_EFFECTS = ("NoSchedule", "NoExecute")
_MAX_REMEMBERED = 2048


class Domains:
    """The nodes grouped by the value of a label. Code 0 stands for the nodes that lack it."""

    def __init__(
        self, codes: Column, values: Sequence[str | None], code_of: Callable[[str], int | None]
    ) -> None:
        # The values are by code. `code_of` gives None for a value that no node has.
        self.codes, self.values, self.size, self.code_of = codes, values, len(values), code_of
        self.labelled: Mask = codes != 0
        # The nodes whose pods count towards their domain.
        self.counted = self.labelled
        # Reading one number through NumPy takes four times as long.
        self.cells = self.counted.data, codes.data
        # Whether each node's value is its name, as that of the hostname label mostly is.
        self.is_by_name = False
        self.everywhere = np.count_nonzero(codes) == len(codes)
        self._eligible: Column | None = None
        self._bytes = codes.astype(np.uint8) if self.size <= FEW_DOMAINS else None
        self._masks: dict[tuple[bool, ...], Mask] = {}
        # Codes count up in row order, so where each node has its own value they are the rows plus one.
        self.one_each = self.everywhere and self.size == len(codes) + 1

    def at(self, by_domain: Column, rows: Rows) -> Column:
        """Each row's entry of a column that is indexed by code."""
        return by_domain[1:][rows] if self.one_each else by_domain.take(self.codes[rows])

    def among(self, chosen: tuple[bool, ...]) -> Mask:
        """The nodes in the chosen domains, which are listed from code 1 on. Only for a few domains."""
        mask = self._masks.get(chosen)
        if mask is None:
            mask = self._masks[chosen] = np.array((False, *chosen))[self.codes]
        return mask

    def only(self, mask: Mask) -> Domains:
        twin = shallow_copy(self)
        twin.counted, twin._eligible = self.counted & mask, None
        twin.cells = twin.counted.data, self.codes.data
        return twin

    @property
    def eligible(self) -> Column:
        """The codes of the domains that have a counted node."""
        if self._eligible is None:
            self._eligible = np.bincount(self.codes[self.counted]).nonzero()[0]
        return self._eligible

    def present(self, rows: Rows) -> list[int]:
        """The codes that these rows have."""
        if self._bytes is None:
            codes: list[int] = np.bincount(self.codes[rows]).nonzero()[0].tolist()
            return codes
        sample = self._bytes[rows].tobytes()
        return [code for code in range(self.size) if code in sample]

    def distinct(self, rows: Rows) -> int:
        """How many values these rows have, where an absent label and an empty one are the same."""
        codes = self.present(rows)
        return len(codes) - (0 in codes and self.code_of("") in codes)

    def value(self, row: int) -> str | None:
        value: str | None = self.values[self.codes[row]]
        return value


class Move(NamedTuple):
    """How the rows of a table follow from those of an earlier one."""

    before: NodeTable
    after: NodeTable
    # By row: the earlier row of the node with that name, or -1.
    sources: Column
    # The rows whose nodes are new, or newer.
    fresh: list[int]

    def column(self, earlier: Column, value: Callable[[Node], int]) -> Column:
        """A column that has each node's `value`, from the one that the earlier table had."""
        column = earlier[self.sources]
        column[self.fresh] = [value(self.after.nodes[row]) for row in self.fresh]
        return column


class _Enrolment(NamedTuple):
    """What lets a table follow from another without a pass over the nodes."""

    roster: Roster
    # By row: the name's number in the roster.
    numbers: Column
    rows: RowsByName
    # By row: the node's place in the list that the table was made from.
    places: Column
    nodes: Overlay[str, Node]


class NodeTable:
    """The nodes as rows, with masks and columns for their labels, taints and allocatable resources."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        zones: dict[tuple[str, str], list[Node]] = {}
        self._listed = list(nodes)
        for node in self._listed:
            zones.setdefault(node.zone, []).append(node)
        # Zones take turns, so that any window of rows samples them all.
        in_turns = chain.from_iterable(zip_longest(*zones.values()))
        self.nodes: Sequence[Node] = [node for node in in_turns if node is not None]
        names = [node.metadata.name for node in self.nodes]
        self._number(names, dict(zip(names, count())))
        # Made when the first table follows from this one.
        self._enrolment: _Enrolment | None = None
        self._taint_sets: dict[tuple[Taint, ...], int] = {}
        self._taint_codes = self.column(self._taint_code(node) for node in self.nodes)
        self.cordoned: Mask = self.column(node.spec.unschedulable for node in self.nodes) != 0

    def _number(self, names: Sequence[str], rows: Mapping[str, int]) -> None:
        self.names, self.rows, self.size = names, rows, len(names)
        self.everywhere: Mask = np.ones(self.size, np.bool_)
        self.everywhere.flags.writeable = False
        self._lasting: dict[Hashable, Any] = {}
        self._passing: dict[Hashable, Any] = {}
        # Each result, with what carries it over to the next table.
        self._carried: dict[tuple[Hashable, tuple[Hashable, ...]], tuple[Any, Callable[..., Any]]] = {}

    def _enrolled(self) -> _Enrolment:
        if self._enrolment is None:
            roster, numbers = Roster(self.names), np.arange(self.size)
            nodes = Overlay(dict(zip(self.names, self.nodes, strict=True)))
            places = self.column()
            places[[self.rows[node.metadata.name] for node in self._listed]] = numbers
            self._enrolment = _Enrolment(roster, numbers, RowsByName(roster, numbers), places, nodes)
        return self._enrolment

    def _hold(self, enrolment: _Enrolment) -> None:
        self._enrolment, names, find = enrolment, self.names, enrolment.nodes.get
        self.nodes = Computed(self.size, lambda row: cast("Node", find(names[row])))

    def moved(
        self, changed: Mapping[str, Node | None], listed: Callable[[], list[Node]], *, in_order: bool = True
    ) -> Move:
        """To the table of the `listed` nodes. Only the `changed` ones are read: the rest is array copies.

        They are `in_order` if the list has the new ones last, as they are given, and the others as before.
        """
        if not fast_paths.enabled or 2 * len(changed) >= self.size:
            table = NodeTable(listed())
            return Move(self, table, table.rows_in(self), list(range(table.size)))
        roster, numbers, _, places, nodes = self._enrolled()
        zones, zone_index = self.carry(_zones, _no_carrying)
        nodes, zone_index, present = nodes.fork(), zone_index.copy(), {}
        for name, node in changed.items():
            if node is None:
                nodes.pop(name)
            else:
                nodes.put(name, node)
                present[name] = node
        # First the nodes that are as they were, and then the others.
        untouched = self.mask(True)
        untouched[self.rows_of(changed)] = False
        rows = np.array([self.rows.get(name, -1) for name in present], np.int64)
        sources = np.concatenate((np.flatnonzero(untouched), rows))
        numbers, places, zones = numbers[sources], places[sources], zones[sources]
        kept = len(sources) - len(rows)
        numbers[kept:] = [roster.number(name) for name in present]
        zones[kept:] = [zone_index.setdefault(node.zone, len(zone_index)) for node in present.values()]
        places[kept:] = np.where(rows < 0, self.size + np.arange(len(rows)), places[kept:])
        if not in_order:
            place_of = {roster.numbers[node.metadata.name]: place for place, node in enumerate(listed())}
            places = np.array([place_of[number] for number in numbers.tolist()], np.int64)
        as_listed = places.argsort()
        places = _in_turns(zones[as_listed])
        order = as_listed[places]
        table, numbers = shallow_copy(self), numbers[order]
        by_name = RowsByName(roster, numbers)
        table._number(Names(roster, numbers), by_name)
        table._hold(_Enrolment(roster, numbers, by_name, places, nodes))
        table._carried[_zones, ()] = (zones[order], zone_index), _no_carrying
        table._take_over(move := Move(self, table, sources[order], np.flatnonzero(order >= kept).tolist()))
        return move

    def rows_in(self, other: NodeTable) -> Column:
        """By row: the row of the node with that name in another table, or -1."""
        mine, theirs = self._enrolment, other._enrolment
        if mine is None or theirs is None or mine.roster is not theirs.roster or not other.size:
            return self.column(map(other.rows.get, self.names, repeat(-1)))
        known = theirs.rows.by_number
        return np.where(mine.numbers < len(known), known.take(mine.numbers, mode="clip"), -1)

    def following(
        self, earlier: NodeTable, column: Column, changed: Iterable[str], value: Callable[[str], int]
    ) -> Column:
        """The `value` of each name. `column` has those of an earlier table, which hold but for `changed`."""
        if not earlier.size:
            return self.column(map(value, self.names))
        sources = self.rows_in(earlier)
        sources[self.rows_of(changed)] = -1
        column, fresh = column[sources], np.flatnonzero(sources < 0).tolist()
        column[fresh] = [value(self.names[row]) for row in fresh]
        return column

    def _take_over(self, move: Move) -> None:
        before = move.before
        self._taint_sets = before._taint_sets.copy()
        codes = move.column(before._taint_codes, self._taint_code)
        self._taint_codes, self._taint_sets = _renumbered(codes, list(self._taint_sets))
        self.cordoned = move.column(before.cordoned.astype(np.int64), lambda it: it.spec.unschedulable) != 0
        for key, (value, carry) in before._carried.items():
            if (carried := carry(value, move, *key[1])) is not None:
                self._carried[key] = carried, carry

    def retainted(self, nodes: Iterable[Node]) -> NodeTable:
        """The table with newer copies of nodes, which differ in no more than their specs and conditions."""
        enrolment, twin = self._enrolled(), shallow_copy(self)
        twin._hold(enrolment._replace(nodes=(by_name := enrolment.nodes.fork())))
        twin._taint_sets, twin._passing = self._taint_sets.copy(), {}
        twin._taint_codes, twin.cordoned = self._taint_codes.copy(), self.cordoned.copy()
        for node in nodes:
            row = self.rows[node.metadata.name]
            by_name.put(node.metadata.name, node)
            twin.cordoned[row] = node.spec.unschedulable
            twin._taint_codes[row] = twin._taint_code(node)
        return twin

    def _taint_code(self, node: Node) -> int:
        taints = node.spec.taints and tuple(Taint(t.key, t.value, t.effect) for t in node.spec.taints)
        return self._taint_sets.setdefault(taints, len(self._taint_sets))

    def remember(self, work: Callable[..., T], *key: Hashable, lasting: bool = False) -> T:
        """`work(table, *key)`, once. A lasting result does not depend on taints or cordons.

        The result must not refer to the table, or each table of an upgrade would wait for the collector.
        """
        memo = self._lasting if lasting else self._passing
        try:
            found: T = memo[work, key]
        except KeyError:
            if len(memo) >= _MAX_REMEMBERED:
                memo.clear()
            found = memo[work, key] = work(self, *key)
        return found

    def carry(self, work: Callable[..., T], carry: Callable[..., T | None], *key: Hashable) -> T:
        """As a lasting `remember`, for work that reads every node.

        When nodes come or go, `carry(result, move, *key)` gives the next table's result, if it can.
        """
        found = self._carried.get((work, key))
        if found is None:
            if len(self._carried) >= _MAX_REMEMBERED:
                self._carried.clear()
            found = self._carried[work, key] = work(self, *key), carry
        result: T = found[0]
        return result

    def column(self, values: Iterable[int] | None = None) -> Column:
        """A new column, of zeros unless values are given."""
        return np.zeros(self.size, np.int64) if values is None else np.fromiter(values, np.int64, self.size)

    def mask(self, value: bool) -> Mask:
        return self.everywhere.copy() if value else np.zeros(self.size, np.bool_)

    def allocatable(self, resource: str) -> Column:
        return self.carry(_allocatable, _moved_allocatable, resource)

    def domains(self, key: str) -> Domains:
        return self.carry(_domains, _moved_domains, key)

    def meeting(self, requirement: Requirement) -> Mask:
        return self.remember(_meeting, requirement, lasting=True)

    def meeting_all(self, requirements: Iterable[Requirement]) -> Mask:
        mask = self.mask(True)
        for requirement in requirements:
            mask &= self.meeting(requirement)
        return mask

    def matching(self, term: NodeSelectorTerm) -> Mask:
        mask = self.meeting_all(term.match_expressions) if term.match_expressions else None
        for rule in term.match_fields:
            named = self.mask(rule.operator != "In")
            for name in rule.values:
                if (row := self.rows.get(name)) is not None:
                    named[row] = rule.operator == "In"
            mask = named if mask is None else mask & named
        return self.mask(False) if mask is None else mask

    def selected_by(self, selector: NodeSelector | None) -> Mask:
        if selector is None or not selector.node_selector_terms:
            return self.mask(selector is None)
        return reduce(or_, map(self.matching, selector.node_selector_terms))

    def wanted_by(self, node_selector: Mapping[str, str], required: NodeSelector | None) -> Mask:
        """The nodes that meet a pod's `nodeSelector` and its required node affinity."""
        mask = self.selected_by(required)
        for key, value in node_selector.items():
            mask &= self.meeting(Requirement(key, "In", (value,)))
        return mask

    def rows_of(self, names: Iterable[str]) -> Column:
        return np.array(sorted(self.rows_with(names)), np.int64)

    def rows_with(self, names: Iterable[str]) -> list[int]:
        """The row of each name that has one, in their order."""
        if isinstance(self.rows, RowsByName):
            return self.rows.get_all(names)
        return [row for row in map(self.rows.get, names) if row is not None]

    @property
    def tainted(self) -> bool:
        """False only if no node has a taint."""
        return any(self._taint_sets)

    def untolerated(self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Column:
        """How many taints with these effects each node has that are not tolerated."""
        counts = [len(untolerated(taints, tolerations, effects)) for taints in self._taint_sets]
        return np.array(counts, np.int64)[self._taint_codes]

    def by_first_untolerated(self, tolerations: tuple[Toleration, ...]) -> list[tuple[Taint, Mask]]:
        """For each set of taints that keeps a pod off: the first that does, and the nodes with that set."""
        found = ((untolerated(taints, tolerations), code) for taints, code in self._taint_sets.items())
        return [(taints[0], self._taint_codes == code) for taints, code in found if taints]


def equalities(labels: Mapping[str, str]) -> list[Requirement]:
    return [Requirement(key, "In", (value,)) for key, value in labels.items()]


def _allocatable(table: NodeTable, resource: str) -> Column:
    # The nodes of a pool share one map.
    amounts = [node.allocatable.get(resource, 0) for node in table.nodes]
    units = {amount: to_units(resource, amount) for amount in set(amounts)}
    column = table.column(map(units.__getitem__, amounts))
    column.flags.writeable = False
    return column


def _moved_allocatable(earlier: Column, move: Move, resource: str) -> Column:
    column = move.column(earlier, lambda node: to_units(resource, node.allocatable.get(resource, 0)))
    column.flags.writeable = False
    return column


def _zones(table: NodeTable) -> tuple[Column, dict[tuple[str, str], int]]:
    index: dict[tuple[str, str], int] = {}
    return table.column(index.setdefault(node.zone, len(index)) for node in table.nodes), index


def _no_carrying(_earlier: object, _move: Move) -> None:
    return None


def _first_places(codes: Column, number: int) -> Column:
    """By code: where it first comes, or the length of the column if it never does."""
    first = np.full(number, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def _in_turns(zones: Column) -> Column:
    """The order in which each zone gives its next node in turn, the zones being in order of their first."""
    sizes, grouped = np.bincount(zones), zones.argsort(kind="stable")
    turns = np.empty_like(zones)
    turns[grouped] = np.arange(len(zones)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return (turns * len(zones) + _first_places(zones, len(sizes))[zones]).argsort(kind="stable")


def _renumbered(codes: Column, values: list[K], *, keeps_zero: bool = False) -> tuple[Column, dict[K, int]]:
    """The same values, with codes that count up in row order. Those that no row has are dropped."""
    first = _first_places(codes, len(values))
    if keeps_zero:
        first[0] = -1
    used = first.argsort(kind="stable")[: np.count_nonzero(first < len(codes))]
    renumbering = np.zeros(len(values), np.int64)
    renumbering[used] = np.arange(len(used))
    return renumbering[codes], dict(zip(map(values.__getitem__, used.tolist()), count()))


def _moved_domains(earlier: Domains, move: Move, key: str) -> Domains:
    fresh = (move.after.nodes[row].metadata for row in move.fresh)
    if earlier.is_by_name and all(each.labels.get(key) == each.name for each in fresh):
        return _by_name(move.after.names, move.after.rows)
    index = dict(zip(earlier.values, count()))
    codes = move.column(
        earlier.codes, lambda node: index.setdefault(node.metadata.labels.get(key), len(index))
    )
    codes, index = _renumbered(codes, list(index), keeps_zero=True)
    return Domains(codes, list(index), index.get)


def _by_name(names: Sequence[str], rows: Mapping[str, int]) -> Domains:
    def code_of(value: str) -> int | None:
        return None if (row := rows.get(value)) is None else row + 1

    values = Computed(len(names) + 1, lambda code: names[code - 1] if code else None)
    domains = Domains(np.arange(1, len(values)), values, code_of)
    domains.is_by_name = True
    return domains


def _domains(table: NodeTable, key: str) -> Domains:
    index: dict[str | None, int] = {None: 0}
    codes = table.column(index.setdefault(node.metadata.labels.get(key), len(index)) for node in table.nodes)
    domains = Domains(codes, values := list(index), index.get)
    domains.is_by_name = len(values) == table.size + 1 and values[1:] == list(table.names)
    return domains


def _meeting(table: NodeTable, requirement: Requirement) -> Mask:
    domains = table.domains(requirement.key)
    if requirement.operator == "In":
        # A local volume names one host of thousands.
        accepted = np.zeros(domains.size, np.bool_)
        accepted[list(filter(None, map(domains.code_of, requirement.values)))] = True
    else:
        accepted = np.array([requirement.accepts(value) for value in domains.values], np.bool_)
    return accepted[domains.codes]
