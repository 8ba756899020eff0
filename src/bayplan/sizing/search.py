"""The search for the cheapest mix: a guess, grown until it stands, then trimmed, then proved."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from bayplan.progress import announce
from bayplan.sizing.covering import MET, Constraint, Covering
from bayplan.sizing.growth import Candidate, grow
from bayplan.sizing.margins import room_for_losses
from bayplan.sizing.offers import Offer
from bayplan.sizing.pools import Mix
from bayplan.sizing.survey import Survey
from bayplan.sizing.trials import Excuses, MixEvaluator, is_excused
from bayplan.sizing.troubles import problems_of, waiting_pods

# Unless the user sets a number of tries, the search ends once it has done both this much work, in the units
# of `work_of`, and this many tries. Neither is a time, so that the answer is the same on every machine.
_WORK, _FEWEST_TRIES = 130_000, 12
# A try takes a replay for each loss. So with `--survive`, this much work lowers the number to that.
_WORK_ON_LOSSES, _FEWEST_TRIES_ON_LOSSES = 800_000, 4
_RESCUE_WORK = 60_000
_MOST_LISTED = 5_000
_BATCH = 16
_MOST_BALANCING = 8
_RESCUE_STEPS = (1, 3, 10, 30)
# Trimming starts with steps of this share of the cost.
_FIRST_STEP = 1 / 32
# Bisecting ends when no more than this share of the cost is left to gain.
_CLOSE = 1 / 200
# A constraint that is met this many times over no longer tells mixes apart.
_AMPLY = 1.5


class SearchResult(NamedTuple):
    candidate: Candidate
    # No mix that cures as much costs less.
    bound: int
    # Whether every cheaper mix fails a constraint or a replay.
    cheapest: bool


class _Coverings(NamedTuple):
    # Every mix that stands meets these constraints, so they may rule a mix out.
    required: Covering
    # With advice added. These may only choose what to try.
    advised: Covering


class _Allowance:
    """How many more mixes one stage of the search may try. It counts from the moment that it is made."""

    def __init__(self, evaluator: MixEvaluator, tries: int | None, work: int) -> None:
        self._evaluator, self._tries = evaluator, tries
        self._work, self._work_before, self._tried_before = work, evaluator.work, len(evaluator.tried)
        usual_work = _FEWEST_TRIES * evaluator.work / len(evaluator.tried)
        # Whether the losses cost so much to replay that the usual tries will not be made.
        self.is_tight = tries is None and bool(evaluator.asked.survive) and usual_work > _WORK_ON_LOSSES

    def tries_left(self) -> int:
        evaluator = self._evaluator
        tried = len(evaluator.tried) - self._tried_before
        if self._tries is not None:
            return self._tries - tried
        work_per_try, spent = evaluator.work / len(evaluator.tried), evaluator.work - self._work_before
        fewest = _FEWEST_TRIES_ON_LOSSES if self.is_tight and spent >= _WORK_ON_LOSSES else _FEWEST_TRIES
        return max(fewest - tried, int((self._work - spent) / work_per_try))

    def first_that_stands(self, mixes: Sequence[Mix], excuses: Excuses) -> Mix | None:
        """The first of the mixes that stands, as far as the tries go."""
        done = 0
        while done < len(mixes) and (left := self.tries_left()) > 0:
            batch = mixes[done : done + min(left, _BATCH)]
            if (mix := self._evaluator.first_that_stands(batch, excuses)) is not None:
                return mix
            done += len(batch)
        return None


class MixSearch:
    """Finds a mix that stands, and as cheap a one as the tries allow.

    1. `_guess` solves the constraints of the replay with no node added.
    2. `grow` adds nodes until the mix stands. If it had to excuse what another mix might cure, `_rescue`
       looks for that mix. With `tries_ties`, both go on under further seeds.
    3. `_Trimming` makes the mix cheaper, and tries to prove that none is cheaper still.

    The mix that `run` returns has been replayed in every case, however few the tries.
    """

    def __init__(self, evaluator: MixEvaluator, tries: int | None, *, tries_ties: bool = False) -> None:
        self._evaluator, self._tries, self._pools = evaluator, tries, evaluator.pools
        self._tries_ties, self.has_ties = tries_ties, False
        self._prices = [pool.price for pool in self._pools]
        # By pool: why none of its nodes is ever added.
        self.left_out = _too_small_for_daemons(evaluator)
        self._most = [0 if pool.name in self.left_out else pool.most for pool in self._pools]

    def run(self) -> SearchResult:
        with self._evaluator.searching():
            return self._search()

    def _search(self) -> SearchResult:
        evaluator = self._evaluator
        announce("Working out a first mix")
        candidate = self._grown_from_guess(self._most)
        if candidate.excuses - candidate.hopeless:
            candidate = self._rescue(candidate)
        if self._tries_ties and evaluator.add_seeds(candidate.mix):
            self.has_ties, known = True, candidate.excuses
            grow(evaluator, candidate, self._most, self.left_out)
            if candidate.excuses - candidate.hopeless - known:
                candidate = self._rescue(candidate)
        if not any(candidate.mix):
            return SearchResult(candidate, 0, cheapest=True)
        allowance = _Allowance(evaluator, self._tries, _WORK)
        coverings = self._coverings(candidate)
        bound = coverings.required.solve().bound
        cheapest = _Trimming(evaluator, candidate, coverings, self._most, allowance).run(bound)
        return SearchResult(candidate, bound, cheapest)

    def _grown_from_guess(self, most: Sequence[int]) -> Candidate:
        return grow(self._evaluator, Candidate(self._guess(most)), most, self.left_out)

    def _guess(self, most: Sequence[int]) -> Mix:
        run = self._evaluator.unaided.run
        offer = Offer(run.world, self._pools)
        waiting, beyond = {}, self._evaluator.out_of_reach
        for problem in problems_of(self._evaluator.unaided):
            pods = waiting_pods(problem)
            if (
                pods
                and problem.subject.ref not in beyond
                and not offer.fits_nowhere(pods[0], run.before.store)
            ):
                waiting[problem.subject.ref] = pods[0]
        survey = Survey(self._evaluator.unaided, self._pools, beyond, waiting)
        return Covering([*self._constraints(survey), *survey.for_balance()], self._prices, most).solve().mix

    def _constraints(self, survey: Survey) -> list[Constraint]:
        asked = self._evaluator.asked
        constraints = [*survey.at_rest(), *survey.in_rollouts()]
        if asked.survive:
            constraints += survey.after_losses(asked.survive)
        constraints += survey.for_reserve(self._evaluator.examiner.stocks, asked.headroom)
        return constraints

    def _coverings(self, candidate: Candidate) -> _Coverings:
        """What every mix meets that cures all that this one does."""
        evaluator, mix = self._evaluator, candidate.mix
        excused = frozenset(trouble for _, trouble in candidate.excuses if isinstance(trouble, str))
        survey = Survey(evaluator.assess(mix, evaluator.rest), self._pools, excused)
        # What this mix does without is not required: it belongs to a reserve that is excused.
        required = [each for each in self._constraints(survey) if each.gives @ mix >= each.amount * MET]
        advised = [*required, *survey.for_balance()]
        return _Coverings(
            Covering(required, self._prices, self._most), Covering(advised, self._prices, self._most)
        )

    def _rescue(self, candidate: Candidate) -> Candidate:
        """A mix that needs no excuse but the hopeless ones, or `candidate` if none is found.

        It tries fewer pools, since nodes can do harm, as by adding a zone. Then it tries more nodes, since
        those can help a pod that they do not fit by drawing others away.
        """
        allowance = _Allowance(self._evaluator, self._tries, _RESCUE_WORK)
        mix = self._with_fewer_pools(candidate, allowance)
        if mix is None:
            mix = allowance.first_that_stands(self._other_mixes(candidate), frozenset(candidate.hopeless))
        if mix is None:
            return candidate
        unmet = {excuse: each for excuse, each in candidate.unmet.items() if excuse in candidate.hopeless}
        return Candidate(mix, None, unmet, candidate.hopeless)

    def _with_fewer_pools(self, candidate: Candidate, allowance: _Allowance) -> Mix | None:
        """Start again without one of the pools in use, and then with each pool alone."""
        indexes = range(len(self._pools))
        if len(indexes) == 1:
            return None
        all_but_one = [frozenset(indexes) - {index} for index in indexes if candidate.mix[index]]
        single = [frozenset({index}) for index in indexes]
        for allowed in dict.fromkeys((*all_but_one, *single)):
            if allowance.tries_left() <= 0:
                break
            most = [limit if index in allowed else 0 for index, limit in enumerate(self._most)]
            other = self._grown_from_guess(most)
            if all(is_excused(each, frozenset(candidate.hopeless)) for each in other.unmet):
                return other.mix
        return None

    def _other_mixes(self, candidate: Candidate) -> list[Mix]:
        """The mix with more of one pool or of all, in growing steps. Then the cheapest that might stand."""
        indexes, mixes = range(len(self._pools)), []
        for step in _RESCUE_STEPS:
            more = {index: min(step, self._most[index] - candidate.mix[index]) for index in indexes}
            mixes += [_moved(candidate.mix, {index: more[index]}) for index in indexes]
            mixes.append(_moved(candidate.mix, more))
        cheapest, _ = self._coverings(candidate).required.cheaper(math.inf, _MOST_LISTED // 25)
        # Far larger mixes would be slow to replay, and tell no more than those above.
        mixes += [mix for mix in cheapest if sum(mix) <= sum(candidate.mix) + _RESCUE_STEPS[-2]]
        return list(dict.fromkeys(mixes))


def _too_small_for_daemons(evaluator: MixEvaluator) -> dict[str, str]:
    """By pool: which DaemonSet's pod its nodes have no room for, and why."""
    run = evaluator.unaided.run
    offer, reasons = Offer(run.world, evaluator.pools), {}
    for index, pod in offer.too_small_for_daemons():
        daemon_set = run.journal.subject(pod).ref
        objection = offer.objection(pod, offer.names[index], daemon=True)
        reasons[evaluator.pools[index].name] = f"the pod of {daemon_set} does not fit: {objection}"
    return reasons


class _Trimming:
    """Makes a candidate cheaper. Its mix is only ever replaced by one that has been replayed and stands."""

    def __init__(
        self,
        evaluator: MixEvaluator,
        candidate: Candidate,
        coverings: _Coverings,
        most: Sequence[int],
        allowance: _Allowance,
    ) -> None:
        self._evaluator, self._candidate, self._most, self._allowance = evaluator, candidate, most, allowance
        self._required, self._advised = coverings
        self._prices = [pool.price for pool in evaluator.pools]

    @property
    def _cost(self) -> int:
        return self._evaluator.cost(self._candidate.mix)

    def _stands(self, mix: Mix) -> bool:
        return self._evaluator.failure(mix, self._candidate.excuses) is None

    def run(self, bound: int) -> bool:
        """Trim toward the lower bound, and say whether the mix is then proved to be the cheapest."""
        if self._cost > bound and self._allowance.is_tight:
            self._level_by_screening(bound)
        elif self._cost > bound:
            self._bisect()
            self._balance_losses()
            self._level(bound)
        return self._cost <= bound or self._descend() or self._all_cheaper_have_failed()

    def _bisect(self) -> None:
        """Halve the way between the mix that stands and the last that did not."""
        candidate = self._candidate
        low = candidate.fell_short or (0,) * len(candidate.mix)
        while self._allowance.tries_left() > 0:
            middle = tuple((a + b) // 2 for a, b in zip(low, candidate.mix, strict=True))
            if middle == low or self._evaluator.cost(low) > (1 - _CLOSE) * self._cost:
                return
            if self._required.allows(middle) and self._stands(middle):
                candidate.mix = middle
            else:
                low = middle

    def _balance_losses(self) -> None:
        """Bisect the room that is left after each loss, all at once.

        Growing adds for one loss after another, and a node in the right domain may serve for several.
        """
        candidate, evaluator = self._candidate, self._evaluator
        for _ in range(_MOST_BALANCING if evaluator.asked.survive else 0):
            in_use = [most if number else 0 for number, most in zip(candidate.mix, self._most, strict=True)]
            advice = (
                list(room_for_losses(evaluator, candidate.mix, candidate.excuses, it)) for it in (0.5, 0)
            )
            mixes = (self._advised.with_more(each, in_use).solve().mix for each in advice if each)
            untried = (each for each in mixes if each not in evaluator.tried)
            mix = next((each for each in untried if evaluator.cost(each) < self._cost), None)
            if mix is None or self._allowance.tries_left() <= 0:
                return
            if self._stands(mix):
                candidate.mix = mix

    def _level(self, bound: int) -> None:
        """Choose the pools anew with the same margin on each constraint, and bisect that margin.

        Growing adds by guess, so it may have met some constraints far more amply than others.
        """
        low, high = 1.0, self._cost / max(bound, min(self._prices))
        while high - low > 4 * _CLOSE and self._allowance.tries_left() > 0:
            margin = (low + high) / 2
            mix = self._advised.levelled(self._candidate.mix, margin)
            if self._evaluator.cost(mix) >= self._cost:
                high = margin
            elif self._stands(mix):
                self._candidate.mix, high = mix, margin
            else:
                low = margin

    def _level_by_screening(self, bound: int) -> None:
        """As `_level`, but a mix is played only in its likeliest failure, and the last to pass in all."""
        candidate, evaluator = self._candidate, self._evaluator
        low, margins = 1.0, self._advised.met(candidate.mix)
        highest = max(self._cost / max(bound, min(self._prices)), min(margins, default=0))
        # Each margin is lower than the one before.
        passed: list[tuple[float, Mix]] = []
        while True:
            high = passed[-1][0] if passed else highest
            while high - low > 4 * _CLOSE and self._allowance.tries_left() > 0:
                margin = (low + high) / 2
                mix = self._advised.levelled(candidate.mix, margin)
                if evaluator.cost(mix) >= self._cost:
                    high = margin
                elif evaluator.passes_screen(mix, candidate.excuses):
                    passed.append((high := margin, mix))
                else:
                    low = margin
            if not passed:
                return
            low, mix = passed.pop()
            if self._stands(mix):
                candidate.mix = mix
                return

    def _descend(self) -> bool:
        """Step to cheaper neighbours until the tries are enough for every cheaper mix, and then try those.

        Returns whether it came to that, which proves the mix to be the cheapest.
        """
        share = _CLOSE if self._allowance.is_tight else _FIRST_STEP
        candidate, step, listed_for = self._candidate, self._cost * share, None
        while (left := self._allowance.tries_left()) > 0:
            if listed_for != candidate.mix:
                listed_for = candidate.mix
                cheaper, complete = self._required.cheaper(self._cost, min(4 * left, _MOST_LISTED))
            if complete and sum(mix not in self._evaluator.tried for mix in cheaper) <= left:
                self._take_first_that_stands(cheaper)
                return True
            near = self._likeliest(self._neighbours(step))
            is_finest_step = step < min(self._prices)
            if is_finest_step:
                near = list(dict.fromkeys((*near, *self._likeliest(cheaper))))
            else:
                # Many failures at one size of step say that it is too large.
                near = near[: max(2, left // 8)]
            mix = self._allowance.first_that_stands(near, candidate.excuses)
            if mix is not None:
                candidate.mix = mix
            elif is_finest_step:
                break
            else:
                step /= 2
        return False

    def _take_first_that_stands(self, mixes: Sequence[Mix]) -> None:
        """It goes on when the tries run out, since a proof must leave no mix out."""
        for start in range(0, len(mixes), _BATCH):
            mix = self._evaluator.first_that_stands(mixes[start : start + _BATCH], self._candidate.excuses)
            if mix is not None:
                self._candidate.mix = mix
                return

    def _all_cheaper_have_failed(self) -> bool:
        """Whether the mixes that were tried on the way happen to make up a proof."""
        tried = self._evaluator.tried
        cheaper, complete = self._required.cheaper(self._cost, len(tried))
        return complete and tried.issuperset(cheaper) and not any(map(self._stands, cheaper))

    def _neighbours(self, step: float) -> Iterator[Mix]:
        """Mixes that cost about `step` less: fewer of all, fewer of one, or some of one for another."""
        mix, share = self._candidate.mix, step / self._cost
        scaled = tuple(round(number * (1 - share)) for number in mix)
        if scaled != mix:
            yield scaled
        for index, number in enumerate(mix):
            if number:
                yield _moved(mix, {index: -min(number, math.ceil(step / self._prices[index]))})
        for out, into in permutations(range(len(mix)), 2):
            yield from self._swaps(out, into, step)

    def _swaps(self, out: int, into: int, step: float) -> Iterator[Mix]:
        """Trade one, half or all of one pool's nodes for as many of another's as save about `step`."""
        mix, price = self._candidate.mix, self._prices[into]
        for sold in sorted({min(mix[out], 1), (mix[out] + 1) // 2, mix[out]}):
            refund = sold * self._prices[out]
            bought = math.ceil((refund - step) / price)
            if step < price:
                # Rounding up may have spent all that the step was to save.
                bought -= 1
            if 0 < bought * price < refund and mix[into] + bought <= self._most[into]:
                yield _moved(mix, {out: -sold, into: bought})

    def _likeliest(self, mixes: Iterable[Mix]) -> list[Mix]:
        """The untried mixes that might stand. Those first that give up the least room for what they save."""
        evaluator, cost = self._evaluator, self._cost
        room = np.clip(self._advised.met(self._candidate.mix), 1e-9, _AMPLY)

        def risk(mix: Mix) -> float:
            lost = np.maximum(1 - self._advised.met(mix) / room, 0)
            return float(np.square(lost).sum() ** 0.5) / (cost - evaluator.cost(mix))

        untried = (mix for mix in dict.fromkeys(mixes) if mix not in evaluator.tried)
        return sorted(filter(self._required.allows, untried), key=risk)


def _moved(mix: Mix, changes: dict[int, int]) -> Mix:
    """The mix, with so many more or fewer nodes of the pools at these indexes."""
    return tuple(number + changes.get(index, 0) for index, number in enumerate(mix))
