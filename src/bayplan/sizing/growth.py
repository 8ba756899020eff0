"""From a mix that falls short to one that stands: add what each replay shows to be missing."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.engine.pools import MAX_NEW_NODES
from bayplan.objects.nodes import HOSTNAME
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import DaemonSet
from bayplan.results.problems import Code, Problem
from bayplan.results.sizing import Unmet
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.scheduler.shape import shape_key
from bayplan.sizing.covering import Constraint, Covering
from bayplan.sizing.offers import Offer
from bayplan.sizing.packing import EqualPods, packing_constraints
from bayplan.sizing.pools import Mix, Pool
from bayplan.sizing.reserve import ReserveShortage
from bayplan.sizing.trials import AT_REST, Case, Excuse, Excuses, MixEvaluator
from bayplan.sizing.troubles import problems_of, waiting_pods
from bayplan.wording import count, domain_noun, sentence

# For one case. From the third round on, each adds twice as much for what is missing as the last.
_MOST_ROUNDS = 12
_MOST_EXPLAINED = 20
# A loss shuffles many pods, and the few that are left over understate what it lacks. So a round adds at
# least one part in so many of the mix, and trimming takes back what was too much.
_LEAST_STEP_AFTER_A_LOSS = 8
# As a share of the mix, where at least one part in that many of the nodes is lost.
_STEP_AFTER_A_LARGE_LOSS = 1 / 3
# Besides pods that lack room, only these can go away when pods are placed otherwise.
_SWAYED_BY_NODES = (
    Code.POD_LOST,
    Code.PREEMPTED,
    Code.KUBELET_REFUSED,
    Code.ZERO_READY,
    Code.BELOW_FLOOR,
    Code.JOB_FAILED,
)


@dataclass(slots=True)
class Candidate:
    """The best mix so far, and the troubles that it is excused. The search changes it in place."""

    mix: Mix
    # The last mix on the way that fell short, if any did.
    fell_short: Mix | None = None
    unmet: dict[Excuse, Unmet] = field(default_factory=dict)
    # What no mix at all can cure: some of `unmet`, and perhaps all that is out of reach.
    hopeless: set[Excuse] = field(default_factory=set)

    @property
    def excuses(self) -> Excuses:
        return frozenset((*self.unmet, *self.hopeless))


def grow(
    evaluator: MixEvaluator, candidate: Candidate, most: Sequence[int], left_out: dict[str, str]
) -> Candidate:
    """Add nodes to a candidate until it stands, and excuse each trouble that no further node helps.

    `most` is the limit for each pool, and `left_out` says why a pool may not be used.
    """
    rounds = Counter[tuple[int, str]]()
    while (case := evaluator.failure(candidate.mix, candidate.excuses, in_order=True)) is not None:
        rounds[case.seed, case.where] += 1
        turn = rounds[case.seed, case.where]
        shortfall = _Shortfall(evaluator, candidate, case, most, left_out)
        if turn <= _MOST_ROUNDS and any(more := shortfall.cure(factor=2 ** max(turn - 2, 0))):
            if case.lost:
                more = shortfall.at_least(more, sum(candidate.mix) // _LEAST_STEP_AFTER_A_LOSS)
                more = _for_every_loss(evaluator, candidate.mix, case, more, most)
            candidate.fell_short = candidate.mix
            candidate.mix = tuple(has + extra for has, extra in zip(candidate.mix, more, strict=True))
        else:
            shortfall.excuse(candidate)
        # It holds several worlds.
        del shortfall
    if any(trouble in evaluator.out_of_reach for _, trouble in candidate.hopeless):
        # Ties decide which of these is left short, and must not tell one mix from another.
        candidate.hopeless.update(Excuse(AT_REST, ref) for ref in evaluator.out_of_reach)
    return candidate


def _for_every_loss(evaluator: MixEvaluator, mix: Mix, case: Case, more: Mix, most: Sequence[int]) -> Mix:
    """After a large loss, a large mix grows in every pool, as the other losses will lack about as much."""
    is_large = len(case.lost) * _LEAST_STEP_AFTER_A_LOSS >= len(evaluator.nodes) + sum(mix)
    if not is_large or not _LEAST_STEP_AFTER_A_LOSS <= sum(mix) <= (MAX_NEW_NODES - sum(more)) // 2:
        return more
    steps = (
        min(round(has * _STEP_AFTER_A_LARGE_LOSS), limit - has) for has, limit in zip(mix, most, strict=True)
    )
    return tuple(map(max, more, steps))


class _Shortfall:
    """What one case leaves unmet, and what one more node of each pool would do for it."""

    def __init__(
        self,
        evaluator: MixEvaluator,
        candidate: Candidate,
        case: Case,
        most: Sequence[int],
        left_out: dict[str, str],
    ) -> None:
        self._evaluator, self._case, self._mix = evaluator, case, candidate.mix
        self._pools, self._label = evaluator.pools, evaluator.asked.survive
        self._assessment = assessment = evaluator.assess(self._mix, case)
        result = next(evaluator.results([(self._mix, case)]))
        troubles = set(result.unexcused(case, candidate.excuses))
        self._problems = [each for each in problems_of(assessment) if each.subject.ref in troubles]
        self._shortages = [
            each for each in evaluator.examiner.shortages(assessment) if each.stock in troubles
        ]
        # By name, each pool has either a reason why it is of no use in this case, or an offer.
        self._unusable = dict(left_out)
        self._offers: dict[str, Offer] = {}
        # By the pool's index: how many more of its nodes are allowed.
        self._may_add: list[int] = []
        for pool, has, limit in zip(self._pools, self._mix, most, strict=True):
            if self._is_lost(pool):
                elsewhere = f"offer a pool like it in another {domain_noun(self._label or '')}"
                self._unusable.setdefault(pool.name, f"its nodes are lost too, so {elsewhere}")
            if pool.name in self._unusable:
                self._may_add.append(0)
            else:
                # One pool at a time: a node of another could add a domain that pods must spread to.
                self._offers[pool.name] = Offer(assessment.run.world, [pool])
                self._may_add.append(min(limit - has, MAX_NEW_NODES - sum(self._mix)))

    def _is_lost(self, pool: Pool) -> bool:
        return bool(self._case.lost) and pool.domain(self._label or "") == self._case.domain

    def cure(self, factor: int) -> Mix:
        """The cheapest nodes to add for the reserve, and for `factor` times the pods that wait."""
        constraints = [*self._for_pods(factor), *map(self._for_reserve, self._shortages)]
        return Covering(constraints, [pool.price for pool in self._pools], self._may_add).solve().mix

    def at_least(self, more: Mix, nodes: int) -> Mix:
        """A cure, scaled up to about so many nodes as far as the maximums allow."""
        times = max(1, nodes / sum(more))
        return tuple(min(round(each * times), most) for each, most in zip(more, self._may_add, strict=True))

    def _for_pods(self, factor: int) -> list[Constraint]:
        waiting = [each for problem in self._problems for each in self._waiting(problem)]
        if not (waiting and self._offers):
            return []
        # What a pod asks for, and whether it keeps off its like, is the same in every offer.
        any_offer = next(iter(self._offers.values()))
        asked = [any_offer.amounts(pod) for pod, _ in waiting]
        resources = sorted({name for amounts in asked for name in amounts})
        pods = []
        for (pod, number), amounts in zip(waiting, asked, strict=True):
            suited = self._pools_that_take(pod)
            if suited.any():
                sizes = tuple(amounts.get(name, 0) for name in resources)
                pods.append(EqualPods(sizes, number * factor, suited, alone=any_offer.excludes(pod, pod)))
        return packing_constraints(pods, self._room_of_spares(resources), np.arange(len(self._pools)))

    def _pools_that_take(self, pod: Pod) -> Mask:
        takes = np.zeros(len(self._pools), np.bool_)
        for index, pool in enumerate(self._pools):
            if self._may_add[index]:
                takes[index] = self._offers[pool.name].takes(pod)
        return takes

    def _room_of_spares(self, resources: Sequence[str]) -> Column:
        """By pool and resource: what one more node has free. Nothing, for a pool that is of no use."""
        room = np.zeros((len(self._pools), len(resources)), np.int64)
        for index, pool in enumerate(self._pools):
            if offer := self._offers.get(pool.name):
                room[index] = [offer.cluster.free.of(name)[offer.rows[0]] for name in resources]
        return room

    def _waiting(self, problem: Problem) -> Iterator[tuple[Pod, int]]:
        """One pod of each shape, and how many of them to find room for in this round."""
        pods = [pod for pod in waiting_pods(problem) if not belongs_to_node(pod)]
        shapes: dict[Hashable, list[Pod]] = {}
        for pod in pods:
            shapes.setdefault(shape_key(pod), []).append(pod)
        status = self._assessment.touched.get(problem.subject.ref)
        for alike in shapes.values():
            number = len(alike)
            if status and len(pods) == 1:
                # A StatefulSet has yet to make the pods behind the one that waits.
                number = max(number, status.missing)
            yield alike[0], math.ceil(number / self._domains(alike[0]))

    def _domains(self, pod: Pod) -> int:
        """How many domains it must be spread over, or 1.

        Pods that must be spread are let into only some zones now, and need only those zones' share.
        """
        table = self._assessment.run.world.scheduler.cluster.nodes
        keys = (
            rule.topology_key
            for rule in pod.spec.topology_spread_constraints
            if rule.when_unsatisfiable == "DoNotSchedule" and rule.topology_key != HOSTNAME
        )
        return max((1, *[len(table.domains(key).values) - 1 for key in keys]))

    def _for_reserve(self, shortage: ReserveShortage) -> Constraint:
        gives = np.zeros(len(self._pools))
        for index, pool in enumerate(self._pools):
            if (offer := self._offers.get(pool.name)) and shortage.stock.rows(offer.cluster)[offer.rows[0]]:
                row, resource = offer.rows[0], shortage.stock.resource
                kept = offer.cluster.nodes.allocatable(resource)[row] * shortage.percent / 100
                gives[index] = max(offer.cluster.free.of(resource)[row] - kept, 0)
        return Constraint(gives, shortage.missing)

    def excuse(self, candidate: Candidate) -> None:
        """Give up on this case's troubles, and record in `candidate` why no pool helps."""
        where, run = self._case.where, self._assessment.run
        for shortage in self._shortages:
            candidate.unmet[Excuse(where, shortage.stock)] = self._unmet_reserve(shortage)
        every_pool = Offer(run.world, [pool for pool in self._pools if not self._is_lost(pool)])
        for problem in reversed(self._problems):
            excuse = Excuse(where, problem.subject.ref)
            explained = (
                problem in self._problems[:_MOST_EXPLAINED] and len(candidate.unmet) < 5 * _MOST_EXPLAINED
            )
            candidate.unmet[excuse] = self._unmet_problem(problem, explained=explained)
            if self._is_hopeless(problem, every_pool):
                candidate.hopeless.add(excuse)

    def _is_hopeless(self, problem: Problem, every_pool: Offer) -> bool:
        """Whether no mix at all can cure it."""
        if pods := waiting_pods(problem):
            if problem.subject.ref in self._evaluator.out_of_reach:
                return True
            before = self._assessment.run.before.store
            return every_pool.fits_nowhere(pods[0], before) and not belongs_to_node(pods[0])
        return problem.code not in _SWAYED_BY_NODES and not isinstance(problem.subject, DaemonSet)

    def _unmet_reserve(self, shortage: ReserveShortage) -> Unmet:
        gives = self._for_reserve(shortage).gives
        pools = {
            pool.name: self._limit(index) if gives[index] else "its nodes add nothing to that reserve"
            for index, pool in enumerate(self._pools)
        }
        only = f"With {count(sum(self._mix), 'new node')}, only" if any(self._mix) else "Only"
        return Unmet(None, self._case.loss(self._label), f"{only} {shortage}.", pools)

    def _unmet_problem(self, problem: Problem, *, explained: bool) -> Unmet:
        """The answer's row for a problem. If `explained`, each pool is asked about a pod that waits."""
        pods, loss = waiting_pods(problem), self._case.loss(self._label)
        if not pods or belongs_to_node(pods[0]) or not explained:
            return Unmet(problem.subject.ref, loss, problem.summary, {})
        objections = [self._objection(pool, pods[0]) for pool in self._pools]
        if not all(objections):
            added = count(sum(self._mix), "new node")
            reason = f"With {added}, {count(len(pods), 'pod')} of it would still wait"
        elif isinstance(problem.subject, Pod):
            reason = "It fits no pool"
        else:
            reason = f"Its pod {pods[0].metadata.name} fits no pool"
        pools = {pool.name: objections[index] or self._limit(index) for index, pool in enumerate(self._pools)}
        return Unmet(problem.subject.ref, loss, sentence(reason), pools)

    def _objection(self, pool: Pool, pod: Pod) -> str:
        offer = self._offers.get(pool.name)
        return offer.objection(pod, offer.names[0]) if offer else self._unusable[pool.name]

    def _limit(self, index: int) -> str:
        """Why no more nodes of a pool are added, although they would fit."""
        pool, has = self._pools[index], self._mix[index]
        if self._may_add[index]:
            return f"its nodes fit, but {has:,} of them did not help"
        return f"its maximum of {pool.most:,} is reached" if has >= pool.most else "no more nodes are tried"
