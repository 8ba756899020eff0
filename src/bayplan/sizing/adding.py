"""Which nodes must be added, at the least?"""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.engine.pools import MAX_NEW_NODES
from bayplan.engine.sweep import about_ties
from bayplan.errors import InputError, Notice
from bayplan.findings.outcome import outcome_of
from bayplan.results.answers import Outcome
from bayplan.results.sizing import PoolState, Sizing, Unmet, sizing_of
from bayplan.simulation.new_nodes import fresh_node
from bayplan.simulation.nodes.selection import nodes_by_label
from bayplan.sizing.covering import has_solver
from bayplan.sizing.growth import Candidate
from bayplan.sizing.pools import PRICE_UNIT, Mix
from bayplan.sizing.search import MixSearch
from bayplan.sizing.trials import Case, CaseResult, Excuse, MixEvaluator
from bayplan.wording import listing

_NO_SOLVER = (
    "HiGHS is not installed, so the lower bound is a simpler one. pip install 'bayplan[size]' adds it."
)
_DAEMONS_FIRST = "A new node is ready at once, and its DaemonSet pods get their room before any other pod."


def answer_adding(
    evaluator: MixEvaluator, tries: int | None, notices: Sequence[Notice], *, tries_ties: bool
) -> Sizing:
    """Search for the cheapest mix, and answer with its worst replay.

    With `tries_ties` a mix must stand under as many further seeds as the size of a replay allows.
    """
    notices = [*notices, *_check_label(evaluator)]
    search = MixSearch(evaluator, tries, tries_ties=tries_ties)
    candidate, bound, cheapest = search.run()
    about_seeds = [about_ties(1)] if search.has_ties and evaluator.asked.runs == 1 else []
    notices += [Notice(f"the pool {name} is left out, as {why}") for name, why in search.left_out.items()]
    if not cheapest and not has_solver():
        notices.append(Notice(_NO_SOLVER))

    mix = candidate.mix
    results = _results(evaluator, mix)
    outcome = _worst_outcome(evaluator, mix, results, notices)
    unmet = _unmet(evaluator, candidate, results)
    assumptions = list(outcome.assumptions)
    if any(mix):
        assumptions.append(_DAEMONS_FIRST)
    pools = tuple(
        PoolState(pool.name, _money(pool.price), pool.most if pool.most < MAX_NEW_NODES else None, number)
        for pool, number in zip(evaluator.pools, mix, strict=True)
    )
    # A short reserve is no finding, so the outcome does not know of it.
    lacks_reserve = any(each.object is None for each in unmet)
    return sizing_of(
        outcome,
        verdict="blocked" if lacks_reserve else outcome.verdict,
        assumptions=(*assumptions, *about_seeds),
        add={pool.name: pool.add for pool in pools if pool.add},
        cost=_money(evaluator.cost(mix)),
        lower_bound=_money(bound),
        cheapest=cheapest and not unmet,
        tried=len(evaluator.tried),
        pools=pools,
        unmet=tuple(sorted(unmet, key=lambda each: (each.loss or "", each.object or ""))),
        asked=evaluator.asked,
    )


def _results(evaluator: MixEvaluator, mix: Mix) -> dict[Case, CaseResult]:
    cases = evaluator.cases(mix)
    return dict(zip(cases, evaluator.results([(mix, case) for case in cases]), strict=True))


def _worst_outcome(
    evaluator: MixEvaluator, mix: Mix, results: dict[Case, CaseResult], notices: Sequence[Notice]
) -> Outcome:
    """The outcome of the worst case. If that is a loss, it lists all the losses of the same seed."""
    shown, cluster = _worst(results), evaluator.cluster
    assessment = evaluator.assess(mix, shown)
    outcome = outcome_of(assessment, cluster.warnings(assessment.run, notices), cluster.version_note)
    if not shown.lost:
        return outcome
    cases = [case for case in results if case.lost and case.seed == shown.seed]
    losses = []
    for case in sorted(cases, key=lambda case: results[case].summary.rank):
        summary, domain = results[case].summary, f"{evaluator.asked.survive}={case.domain}"
        losses.append(summary.as_loss(domain, case.lost))
    return outcome.replaced(losses=tuple(losses))


def _unmet(evaluator: MixEvaluator, candidate: Candidate, results: dict[Case, CaseResult]) -> list[Unmet]:
    """All that the final mix's own replays leave unmet.

    The search gave up on these with other mixes. This one may cure some, or leave them only after a loss.
    What the search found is kept where it has asked the pools: its reason then says which mix it is of.
    """
    at_rest = {trouble for case, result in results.items() if not case.lost for trouble in result.troubles}
    unmet: dict[Excuse, Unmet] = {}
    for case, result in results.items():
        for trouble, reason in result.troubles.items():
            excuse = Excuse(case.where, trouble)
            known = candidate.unmet.get(excuse)
            told_at_rest = case.lost and trouble in at_rest and known is None
            if excuse in unmet or told_at_rest:
                continue
            if known and known.pools:
                unmet[excuse] = known
            else:
                ref = trouble if isinstance(trouble, str) else None
                unmet[excuse] = Unmet(ref, case.loss(evaluator.asked.survive), reason, {})
    return list(unmet.values())


def _worst(results: dict[Case, CaseResult]) -> Case:
    """The worst loss, unless the change fares as badly without one."""

    def worst_first(case: Case) -> tuple[int, ...]:
        summary = results[case].summary
        verdict, *harms = summary.rank
        # Of equal verdicts, `ok` is best shown by a loss, and any other by the case without one.
        telling = bool(case.lost) == (summary.verdict == "ok")
        return verdict, not telling, *harms

    return min(results, key=worst_first)


def _money(units: int) -> float:
    whole, rest = divmod(units, PRICE_UNIT)
    return units / PRICE_UNIT if rest else whole


def _check_label(evaluator: MixEvaluator) -> list[Notice]:
    """Refuse a pool that lacks the `--survive` label, and warn of the nodes that lack it."""
    if (label := evaluator.asked.survive) is None:
        return []
    lacking = [
        pool for pool in evaluator.pools if label not in fresh_node(pool.node, pool.name).metadata.labels
    ]
    if len(lacking) == len(evaluator.pools):
        # For a label that nothing has, this names the nearest ones.
        nodes_by_label(evaluator.unaided.run.world.store, label)
    if lacking:
        problem = f"the pool {lacking[0].name} has no label {label}, so its nodes would never be lost"
        mend = "Give it the label, with one pool for each value."
        raise InputError(problem, lacking[0].node.source("metadata", "labels"), mend)
    spared = [node.key for node in evaluator.nodes if label not in node.metadata.labels]
    return [Notice(f"without the label {label}, {listing(spared)} can never be lost")] if spared else []
