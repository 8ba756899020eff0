"""The cheapest counts that meet some linear constraints. It knows nothing of Kubernetes."""

from __future__ import annotations

import heapq
import importlib.util
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Rounding errs toward letting a mix through, which keeps a bound a bound.
MET = 1 - 1e-9
_MOST_BRANCHES = 20_000
_STEPS_PER_MIX, _MOST_STEPS = 50, 100_000


class Constraint(NamedTuple):
    """The counts, each times what one node of its pool `gives`, must add up to `amount`."""

    gives: Floats
    amount: float


class Solution(NamedTuple):
    mix: tuple[int, ...]
    # No mix that meets the constraints costs less.
    bound: int


def has_solver() -> bool:
    return importlib.util.find_spec("highspy") is not None


class _Prefix(NamedTuple):
    """The counts of the first few pools, of which the last may still rise. The most promising sorts first."""

    # No mix that begins so costs less.
    least_cost: float
    counts: tuple[int, ...]
    spent: float


class Covering:
    """An integer program: the cheapest mix that meets the constraints, with at most `most` of each pool.

    A constraint that the maximums cannot meet is cut down to what they can, so there is always a solution.
    Without HiGHS, the mix may cost more and the bound may be lower, but it is still a bound.
    """

    def __init__(self, constraints: Sequence[Constraint], prices: Sequence[int], most: Sequence[int]) -> None:
        self._most = np.array(most, np.float64)
        # Every cost is a multiple of this. Private methods count costs in this unit.
        self._grain = math.gcd(*prices)
        self._prices = np.array([price // self._grain for price in prices], np.float64)
        rows, usable = [], self._most > 0
        for gives, amount in constraints:
            reachable = min(amount, float(gives @ self._most))
            if reachable > 0:
                rows.append(np.minimum(gives * usable / reachable, 1))
        # Each row is the share of one constraint that a node of each pool meets.
        self._shares: Floats = np.unique(np.array(rows).reshape(-1, len(prices)), axis=0)

    def met(self, mix: Sequence[int]) -> Floats:
        """How many times over the mix meets each constraint."""
        met: Floats = self._shares @ np.array(mix)
        return met

    def allows(self, mix: Sequence[int]) -> bool:
        return bool((self.met(mix) >= MET).all())

    def levelled(self, mix: Sequence[int], times: float) -> tuple[int, ...]:
        """The cheapest mix that meets each constraint as well as this one, up to so many times over."""
        constraints = list(map(Constraint, self._shares, np.minimum(self.met(mix), times)))
        return Covering(constraints, list(map(int, self._prices)), list(map(int, self._most))).solve().mix

    def with_more(self, constraints: Sequence[Constraint], most: Sequence[int]) -> Covering:
        """With these constraints too, and other maximums."""
        own = [Constraint(row, 1) for row in self._shares]
        return Covering([*own, *constraints], [int(price) * self._grain for price in self._prices], most)

    def solve(self) -> Solution:
        """A greedy mix, which HiGHS improves unless a simple bound shows that it is the cheapest."""
        mix = self._greedy()
        bound = self._least_cost(np.ones(len(self._shares)), self._best_rates()[0])
        if bound < self._prices @ mix and has_solver():
            mix, solver_bound = self._optimise(mix)
            bound = max(bound, solver_bound)
        return Solution(tuple(round(number) for number in mix), int(bound) * self._grain)

    def _best_rates(self) -> Floats:
        """For the pools from each one on, and each constraint: the largest share that a unit of cost buys."""
        rates = np.vstack([(self._shares / self._prices).T, np.zeros(len(self._shares))])
        return np.maximum.accumulate(rates[::-1])[::-1]

    @staticmethod
    def _least_cost(unmet: Floats, rates: Floats) -> float:
        """A lower bound on the cost of meeting the `unmet` share of each constraint, at these rates."""
        is_open = unmet > 1 - MET
        if not is_open.any():
            return 0
        if not (rates := rates[is_open]).all():
            return math.inf
        return math.ceil(float(((unmet[is_open] - (1 - MET)) / rates).max()))

    def _greedy(self) -> Floats:
        """Add one node at a time, each time the one that meets the most for its price.

        Pools that tie take turns. They mostly differ in their zones, and an even mix stands more often.
        """
        mix, unmet = np.zeros(len(self._prices)), np.ones(len(self._shares))
        while (is_open := unmet > 1 - MET).any():
            shares, left = self._shares[is_open], unmet[is_open]
            gains = np.minimum(shares, left[:, None]).sum(axis=0) * (mix < self._most)
            best = int(np.lexsort((mix, -gains / self._prices))[0])
            if not gains[best]:
                break
            mix[best] += 1
            unmet -= self._shares[:, best]
        return mix

    def _optimise(self, start: Floats) -> tuple[Floats, int]:
        """HiGHS's mix, or `start` if that is as good, and its bound."""
        import highspy

        solver = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        # A limit on branches, unlike one on time, gives the same answer on every machine.
        options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "mip_max_nodes": _MOST_BRANCHES}
        for name, value in options.items():
            solver.setOptionValue(name, value)
        columns = np.arange(len(start), dtype=np.int32)
        solver.addVars(len(start), np.zeros(len(start)), self._most)
        solver.changeColsCost(len(start), columns, self._prices)
        solver.changeColsIntegrality(len(start), columns, np.ones(len(start), np.uint8))
        for row in self._shares:
            solver.addRow(MET, highspy.kHighsInf, len(start), columns, row)
        solver.run()
        found, bound = np.round(solver.getSolution().col_value), solver.getInfo().mip_dual_bound
        better = self.allows(found.tolist()) and self._prices @ found < self._prices @ start
        return found if better else start, math.ceil(bound * (1 - 1e-7)) if math.isfinite(bound) else 0

    def cheaper(self, cost: float, limit: int) -> tuple[list[tuple[int, ...]], bool]:
        """Up to `limit` mixes that meet the constraints for less, cheapest first; and whether that is all."""
        found: list[tuple[int, ...]] = []
        for mix in self._by_cost(cost / self._grain, min(_STEPS_PER_MIX * (limit + 100), _MOST_STEPS)):
            if mix is None or len(found) == limit:
                return found, False
            found.append(mix)
        return found, True

    def _by_cost(self, ceiling: float, steps: int) -> Iterator[tuple[int, ...] | None]:
        """The mixes that meet the constraints for less than `ceiling`, cheapest first.

        A best-first search fixes one pool's count at a time. The last item is None if the steps run out.
        """
        rates, pools = self._best_rates(), len(self._prices)
        frontier: list[_Prefix] = []

        def push(counts: tuple[int, ...], spent: float) -> None:
            chosen = counts[:pools]
            unmet = 1 - self._shares[:, : len(chosen)] @ np.array(chosen)
            least_cost = spent + self._least_cost(unmet, rates[len(counts) - 1])
            if least_cost < ceiling:
                heapq.heappush(frontier, _Prefix(least_cost, counts, spent))

        push((0,), 0)
        for _ in range(steps):
            if not frontier:
                return
            _, counts, spent = heapq.heappop(frontier)
            index = len(counts) - 1
            if index == pools:
                yield counts[:pools]
                continue
            # Either this pool's count is final, or it is one more.
            push((*counts, 0), spent)
            if counts[index] < self._most[index]:
                push((*counts[:index], counts[index] + 1), spent + self._prices[index])
        yield None
