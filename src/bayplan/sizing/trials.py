"""Replaying a mix in each situation that it has to stand."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import ge
from typing import NamedTuple

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import Summary, affordable_runs, summarise_all, summary_of
from bayplan.engine.work import work_of
from bayplan.findings.assessment import Assessment, assess
from bayplan.objects.nodes import Node
from bayplan.progress import step
from bayplan.results.sizing import Asked
from bayplan.simulation.new_nodes import fresh_node
from bayplan.simulation.question import Change, Nodes, Outage, Question
from bayplan.sizing.pools import Mix, Pool
from bayplan.sizing.reach import out_of_reach
from bayplan.sizing.reserve import ReserveShortage, Stock, shortages, stocks_of
from bayplan.sizing.troubles import owed_by, problems_of

AT_REST = ""
# Stands for every domain that only one new node is in, since their names come and go with the mix.
_NEW_HOST = "(new)"
# A replay that moves more than this takes far longer than a full collection of garbage.
_MANY_PODS = 2_000
# From here on, judging a waiting pod on every node costs more in the search than the last replays do.
_MANY_NODES = 150

# A workload's or a pod's ref, or a part of the reserve.
Trouble = str | Stock


class Excuse(NamedTuple):
    """A trouble that further nodes were found not to cure."""

    # A `Case.where`. What is excused `AT_REST` is excused after any loss too.
    where: str
    trouble: Trouble


Excuses = frozenset[Excuse]


def is_excused(excuse: Excuse, excuses: Excuses) -> bool:
    return excuse in excuses or Excuse(AT_REST, excuse.trouble) in excuses


class Case(NamedTuple):
    """One situation that a mix has to stand: a seed, and perhaps the loss of one domain."""

    seed: int
    # The value of the `--survive` label, and the nodes that have it. None and nothing where no node is lost.
    domain: str | None = None
    lost: tuple[str, ...] = ()
    # Names the loss in a way that holds for every mix.
    where: str = AT_REST

    def loss(self, label: str | None) -> str | None:
        """`label=value`, as the answer names the loss."""
        return f"{label}={self.domain}" if self.lost else None


class CaseResult(NamedTuple):
    summary: Summary
    # Each with a sentence that says what is wrong.
    troubles: dict[Trouble, str]
    # Of playing it, in the units of `work_of`.
    work: int
    # False if it says of some pods only that they wait, and not why.
    is_whole: bool = True

    def unexcused(self, case: Case, excuses: Excuses) -> list[Trouble]:
        return [trouble for trouble in self.troubles if not is_excused(Excuse(case.where, trouble), excuses)]


class Examiner:
    """The task that plays one case. It and its result can be pickled."""

    def __init__(self, stocks: tuple[Stock, ...], percent: float, judges: bool = True) -> None:
        self.stocks, self.percent, self.judges = stocks, percent, judges
        # A case that fails is mostly looked at again at once, to see what it lacks.
        self._latest: Assessment | None = None

    def __reduce__(self) -> tuple[type[Examiner], tuple[object, ...]]:
        return Examiner, (self.stocks, self.percent, self.judges)

    def __call__(self, cluster: LoadedCluster, question: Question) -> CaseResult:
        return self.result(self.assess(cluster, question))

    def assess(self, cluster: LoadedCluster, question: Question) -> Assessment:
        if self._latest is None or self._latest.question != question:
            was_large = self._latest is not None and len(self._latest.run.journal.last) > _MANY_PODS
            self._latest = None
            if was_large:
                # It has lived long enough to be passed over by all but the rarest collections.
                gc.collect()
            baseline, run = cluster.play(question)
            waiting = () if self.judges else run.world.store.pods_on("")
            unjudged = {run.journal.subject(pod).ref for pod in waiting}
            self._latest = assess(question, baseline, run, unjudged=unjudged)
        return self._latest

    def result(self, assessment: Assessment) -> CaseResult:
        troubles: dict[Trouble, str] = {}
        for problem in problems_of(assessment):
            troubles.setdefault(problem.subject.ref, problem.summary)
        for shortage in self.shortages(assessment):
            troubles[shortage.stock] = f"Only {shortage}."
        is_whole = self.judges or not assessment.run.world.store.pods_on("")
        return CaseResult(summary_of(assessment), troubles, work_of(assessment.run, ()), is_whole)

    def shortages(self, assessment: Assessment) -> list[ReserveShortage]:
        """What the reserve lacks. After a loss it lacks nothing, as it is there to be used then."""
        run = assessment.run
        return [] if run.outage else list(shortages(run.world.scheduler.cluster, self.stocks, self.percent))


class MixEvaluator:
    """Replays mixes on one cluster and one change, and says which of them stand.

    `results` plays no mix twice in the same case, and counts what it plays in `tried` and `work`, which the
    search's limits go by. `assess` may have to play again, and counts only in `work`. `unaided` is the
    replay with no node added, and `rest` is the case of the first seed with no loss.
    """

    def __init__(
        self, cluster: LoadedCluster, question: Question, pools: Sequence[Pool], asked: Asked
    ) -> None:
        self.cluster, self.pools, self.asked = cluster, pools, asked
        baseline = cluster.rest(question.seed)
        self._question = replace(question, owed=owed_by(baseline, question))
        self._change = question.change or Change()
        no_nodes: Mix = (0,) * len(pools)
        self._latest_mix, self._latest_change = no_nodes, self._change
        stocks = stocks_of(pool.node for pool in pools) if asked.headroom else ()
        self.examiner = Examiner(tuple(stocks), asked.headroom)
        self.rest = Case(question.seed)
        self.work = 0
        self.tried: set[Mix] = set()
        # The case that failed last is the likeliest to fail again.
        self._hardest = self.rest
        self.played: dict[tuple[Mix, Case], CaseResult] = {}
        self._taken_names = frozenset(node.key for node in baseline.run.world.store.all(Node))
        self.unaided = self.assess(no_nodes, self.rest)
        self.nodes = sorted(self.unaided.run.world.store.all(Node), key=lambda node: node.key)
        self._taken_names |= {node.key for node in self.nodes}

    def cost(self, mix: Mix) -> int:
        return sum(number * pool.price for number, pool in zip(mix, self.pools, strict=True))

    def _change_with(self, mix: Mix) -> Change:
        # The cluster keeps the latest change that it played, and knows it by identity.
        if self._latest_mix != mix:
            joining = (
                pool.joining(n, self._taken_names) for n, pool in zip(mix, self.pools, strict=True) if n
            )
            self._latest_mix, self._latest_change = mix, replace(self._change, joining=tuple(joining))
        return self._latest_change

    def question(self, mix: Mix, case: Case) -> Question:
        action = Outage(Nodes(case.lost), deleted=True) if case.lost else None
        return replace(self._question, change=self._change_with(mix), action=action, seed=case.seed)

    def assess(self, mix: Mix, case: Case) -> Assessment:
        # Whether it is played again hangs on which process played it first, so it always counts.
        if known := self.played.get((mix, case)):
            self.work += known.work
        return self.examiner.assess(self.cluster, self.question(mix, case))

    @cached_property
    def out_of_reach(self) -> frozenset[str]:
        return out_of_reach(self.unaided.run, self.pools)

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Meanwhile it does not ask why pods wait, in a large cluster. Results that lack it are dropped."""
        whole = self.examiner
        if fast_paths.enabled and len(self.nodes) >= _MANY_NODES:
            self.examiner = Examiner(whole.stocks, whole.percent, judges=False)
        try:
            yield
        finally:
            self.examiner = whole
            self.played = {trial: each for trial, each in self.played.items() if each.is_whole}

    def add_seeds(self, mix: Mix) -> bool:
        """From now on, play as many seeds as replays like this mix's allow. False if no tie could matter."""
        results = list(self.results([(mix, case) for case in self.cases(mix)]))
        if has_ties := any(each.summary.work for each in results):
            runs = affordable_runs(self.cluster, self.rest.seed, sum(each.work for each in results))
            self.asked = self.asked._replace(runs=runs)
        return has_ties

    def cases(self, mix: Mix) -> list[Case]:
        """For each seed: the case without a loss, and then the loss of each domain."""
        losses = self._losses(mix)
        cases = []
        for seed in range(self.rest.seed, self.rest.seed + self.asked.runs):
            cases += [Case(seed), *[loss._replace(seed=seed) for loss in losses]]
        return cases

    def _losses(self, mix: Mix) -> list[Case]:
        label = self.asked.survive
        if label is None:
            return []
        domains: dict[str, list[str]] = {}
        for node in self.nodes:
            if label in node.metadata.labels:
                domains.setdefault(node.metadata.labels[label], []).append(node.key)
        new_names: set[str] = set()
        for like, names, _ in self._change_with(mix).joining:
            for name in names:
                domains.setdefault(fresh_node(like, name).metadata.labels[label], []).append(name)
            new_names.update(names)
        return [
            Case(
                self.rest.seed,
                domain,
                tuple(names),
                _NEW_HOST if domain in new_names else f"{label}={domain}",
            )
            for domain, names in sorted(domains.items())
        ]

    def _likeliest_first(self, mix: Mix) -> list[Case]:
        hardest = self._hardest.seed, self._hardest.domain
        return sorted(self.cases(mix), key=lambda case: (case.seed, case.domain) != hardest)

    def results(self, trials: Sequence[tuple[Mix, Case]]) -> Iterator[CaseResult]:
        """The result of each trial, in order. They are played no further than they are asked for.

        A result is filed under the trial that it was played for, whichever is being asked for. So trials
        may repeat, and another call may play some of them meanwhile.
        """
        fresh = [trial for trial in dict.fromkeys(trials) if trial not in self.played]
        questions = [self.question(*trial) for trial in fresh]
        played = zip(fresh, summarise_all(self.cluster, questions, self.examiner), strict=True)
        for trial in trials:
            while trial not in self.played:
                with step(f"Trying mix {len(self.tried) + (trial[0] not in self.tried):,}"):
                    (mix, case), result = next(played)
                self.played[mix, case] = result
                self.work += result.work
                self.tried.add(mix)
            yield self.played[trial]

    def failure(self, mix: Mix, excuses: Excuses, *, in_order: bool = False) -> Case | None:
        """A case that the mix does not stand. `in_order` tries it without a loss first."""
        first, *others = self._likeliest_first(mix)
        if in_order and first != self.rest:
            batches = [[self.rest], [first], [case for case in others if case != self.rest]]
        else:
            batches = [[first], others]
        for cases in batches:
            for case, result in zip(cases, self.results([(mix, case) for case in cases]), strict=True):
                if result.unexcused(case, excuses):
                    self._hardest = case
                    return case
        return None

    def passes_screen(self, mix: Mix, excuses: Excuses) -> bool:
        """Whether it stands the case that it is likeliest to fail, and no larger mix has failed a loss."""
        larger = (trial for trial in self.played if trial[1].lost and all(map(ge, trial[0], mix)))
        if any(self.played[each, case].unexcused(case, excuses) for each, case in larger):
            return False
        case = self._likeliest_first(mix)[0]
        return not next(self.results([(mix, case)])).unexcused(case, excuses)

    def first_that_stands(self, mixes: Sequence[Mix], excuses: Excuses) -> Mix | None:
        """The first of the mixes that stands, if any does.

        Each is screened by its likeliest failure. Give it a few at a time: one that passes that and fails
        another case changes what is likeliest, and the rest are screened anew.
        """
        trials = [(mix, self._likeliest_first(mix)[0]) for mix in mixes]
        screened = enumerate(zip(trials, self.results(trials), strict=True))
        passing = (at for at, ((_, case), result) in screened if not result.unexcused(case, excuses))
        index = next(passing, None)
        if index is None:
            return None
        if self.failure(mixes[index], excuses) is None:
            return mixes[index]
        return self.first_that_stands(mixes[index + 1 :], excuses)
