"""Many independent runs of one question: other seeds, or the loss of each zone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.digests.weighing import allowing_for_digests
from bayplan.engine.work import PER_EVENT, work_of
from bayplan.engine.workers import run_all
from bayplan.errors import Notice
from bayplan.findings.assessment import Assessment, assess
from bayplan.findings.autoscaled import nodes_added
from bayplan.findings.impacts import impacts_of
from bayplan.findings.outcome import outcome_of, touched_workloads
from bayplan.objects.pods import Pod
from bayplan.progress import step
from bayplan.results.answers import Finding, Impact, Loss, NotModelled, Outcome, Runs, Verdict, WorkloadState
from bayplan.results.nodes import NodeAdded
from bayplan.results.problems import Code
from bayplan.simulation.nodes.selection import nodes_by_label
from bayplan.simulation.question import Nodes, Outage, Question
from bayplan.wording import listing

_WORST_FIRST = {"blocked": 0, "unknown": 1, "ok": 2}

MOST_RUNS_UNASKED = 20
# For the runs after the first, in the units of `work_of`.
ALLOWANCE = 30_000
# What it costs to look the cluster over at its first rest.
_PER_WORKLOAD, _PODS_PER_UNIT = 1, 20


class Summary(Struct, frozen=True):
    """As much of an answer as is needed to rank it. It holds no world, and so can be pickled."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    workloads: tuple[WorkloadState, ...]
    # What another seed of it would cost, in the units of `work_of`. Zero if every seed must end alike.
    work: int = 0
    nodes_added: tuple[NodeAdded, ...] = ()
    # The type and the zone of each node whose launch left a choice, those of the first rest too.
    choices: frozenset[tuple[str, str]] = frozenset()
    # Of an outage: what its verdict hangs on, and what it does to each workload.
    not_modelled: tuple[NotModelled, ...] = ()
    impacts: tuple[Impact, ...] = ()

    def as_loss(self, domain: str, nodes: tuple[str, ...]) -> Loss:
        return Loss(
            domain,
            nodes,
            self.verdict,
            self.findings,
            self.workloads,
            self.nodes_added,
            self.not_modelled,
            self.impacts,
        )

    @property
    def breaks_a_spread(self) -> bool:
        return any(finding.code == Code.SPREAD_BROKEN for finding in self.findings)

    @property
    def rank(self) -> tuple[int, ...]:
        """Workloads left with nothing, then missing pods, then dips to zero, then pods displaced."""
        blocked = {finding.object for finding in self.findings if finding.blocking}
        short = [each for each in self.workloads if each.ref in blocked]
        harms = (
            sum(not each.ready for each in short),
            sum(max(0, each.desired - each.ready) for each in short),
            len(blocked),
            sum(finding.code == Code.ZERO_READY for finding in self.findings),
            sum(each.ready - each.min_ready for each in self.workloads),
        )
        return _WORST_FIRST[self.verdict], *[-harm for harm in harms]


def summarise(cluster: LoadedCluster, question: Question) -> Summary:
    """One task. It depends on its arguments alone, so tasks can run anywhere and in any order."""
    baseline, run = cluster.play(question)
    summary = summary_of(assess(question, baseline, run))
    # Only a run without an action is kept for later questions.
    if question.action is not None:
        run.world.close()
    return summary


def summary_of(assessment: Assessment) -> Summary:
    found, problems = assessment.builder.sorted()
    findings = tuple(each for each in found if each.new or each.blocking)
    run = assessment.run
    has_ties = run.has_ties or assessment.baseline.run.has_ties
    work = work_of(run, problems) if has_ties else 0
    chosen = (one.machine for each in run.world.autoscalers for one in each.launches if one.is_a_choice)
    choices = frozenset((each.instance_type, each.zone) for each in chosen)
    workloads = tuple(touched_workloads(assessment))
    summary = Summary(assessment.builder.verdict, findings, workloads, work, nodes_added(run), choices)
    if run.outage is None:
        return summary
    hanging = sorted({each.object: each.reason for each in assessment.builder.affecting}.items())
    return replace(
        summary,
        not_modelled=tuple(NotModelled(ref, reason, True) for ref, reason in hanging),
        impacts=tuple(impacts_of(assessment, workloads, findings)),
    )


def summarise_all(
    cluster: LoadedCluster,
    questions: Sequence[Question],
    task: Callable[[LoadedCluster, Question], Any] = summarise,
) -> Iterator[Any]:
    """`task` is `summarise` or its like. It and its results can be pickled."""
    return run_all(cluster, questions, task)


def answer(cluster: LoadedCluster, question: Question, notices: Sequence[Notice] = ()) -> Outcome:
    return _in_full(cluster, assess(question, *cluster.play(question)), notices)


def _in_full(cluster: LoadedCluster, assessment: Assessment, notices: Sequence[Notice]) -> Outcome:
    return outcome_of(assessment, cluster.warnings(assessment.run, notices), cluster.version_note)


@allowing_for_digests
def answer_worst(
    cluster: LoadedCluster,
    question: Question,
    notices: Sequence[Notice],
    *,
    runs: int | None,
    each: str | None = None,
) -> Outcome:
    return Sweep(cluster, question, runs, each).worst(notices)


class Sweep:
    """A question played under `runs` seeds and, with `each`, for every loss under each seed.

    With None for `runs`, it plays as many seeds as its allowance of work covers, if a tie could matter.
    """

    def __init__(
        self, cluster: LoadedCluster, question: Question, runs: int | None, each: str | None = None
    ) -> None:
        self._cluster, self._question, self._asked, self._each = cluster, question, runs, each
        self._variants = {"": question} if each is None else each_loss(cluster, question, each)
        # Kept, since it is mostly the one that the answer shows.
        self._first = assess(question, *cluster.play(question)) if each is None else None
        if self._first is None:
            first = _summarise_losses(cluster, self._variants)
        else:
            first = [summary_of(self._first)]
        work = sum(one.work for one in first)
        self._has_ties = bool(work)
        runs = runs or affordable_runs(cluster, question.seed, work)
        later = range(question.seed + 1, question.seed + runs)
        questions = [replace(one, seed=seed) for seed in later for one in self._variants.values()]
        summaries = chain(first, summarise_all(cluster, questions) if questions else ())
        # By seed: each variant's summary, the worst first.
        self._ranked = {
            seed: sorted(((name, next(summaries)) for name in self._variants), key=lambda pair: pair[1].rank)
            for seed in (question.seed, *later)
        }
        verdicts = {seed: ranked[0][1].verdict for seed, ranked in self._ranked.items()}
        # Ties decide whether a spread ends broken, and a warning must not hang on the first seed.
        skewed = {seed for seed, ranked in self._ranked.items() if ranked[0][1].breaks_a_spread}
        worst = min(verdicts, key=lambda seed: (_WORST_FIRST[verdicts[seed]], seed not in skewed))
        counts = Counter(verdicts.values())
        self.runs = Runs(runs, counts["blocked"], counts["unknown"], worst)

    def assumptions(self) -> list[str]:
        """What the user is told of the seeds that were played unasked, and of a choice that decides."""
        if not self.runs.agree:
            return list(self._deciding_choice())
        if self._asked is not None or not self._has_ties:
            return []
        has_choices = any(one.choices for ranked in self._ranked.values() for _, one in ranked)
        return [about_ties(self.runs.total, has_choices=has_choices)]

    def _deciding_choice(self) -> Iterator[str]:
        """Where the runs that end as the worst does got other nodes than all those that end better."""
        variant, worst = self._ranked[self.runs.seed][0]
        alike = [one for ranked in self._ranked.values() for name, one in ranked if name == variant]
        bad = {one.choices for one in alike if one.verdict == worst.verdict}
        better = {one.choices for one in alike if one.verdict != worst.verdict}
        if worst.choices and all(better) and better and bad.isdisjoint(better):
            nodes = [" in ".join(filter(None, each)) or "a node" for each in sorted(worst.choices)]
            yield (
                "The type or zone of a new node is the cloud's choice, and decides it:"
                f" this run gets {listing(nodes)}, and those that end better get others."
            )

    def worst(self, notices: Sequence[Notice]) -> Outcome:
        """The whole answer, for the first of the worst runs."""
        cluster, seed = self._cluster, self.runs.seed
        ranked = self._ranked[seed]
        if self._first is not None and seed == self._question.seed:
            outcome = _in_full(cluster, self._first, notices)
        else:
            with step("Playing the worst again, for its details"):
                outcome = answer(cluster, replace(self._variants[ranked[0][0]], seed=seed), notices)
        outcome = outcome.replaced(assumptions=(*outcome.assumptions, *self.assumptions()))
        if self.runs.total > 1:
            others = (one for other, pairs in self._ranked.items() if other != seed for _, one in pairs)
            outcome = outcome.replaced(
                runs=self.runs,
                runs_were_asked_for=self._asked is not None,
                other_findings=tuple(finding for one in others for finding in one.findings),
            )
        if self._each is not None:
            losses = (
                one.as_loss(f"{self._each}={name}", _lost(self._variants[name])) for name, one in ranked
            )
            outcome = outcome.replaced(losses=tuple(losses))
        return outcome


def _summarise_losses(cluster: LoadedCluster, losses: dict[str, Question]) -> list[Summary]:
    """It tells whoever waits how many have blocked so far, and which is the worst."""
    summaries: list[Summary] = []
    blocked, worst, so_far = 0, None, ""

    def label(done: int) -> str:
        return f"Loss {done + 1:,} of {len(losses):,}{so_far}"

    for name, summary in zip(
        losses, run_all(cluster, list(losses.values()), summarise, label=label), strict=True
    ):
        summaries.append(summary)
        if summary.verdict == "blocked":
            blocked += 1
            if worst is None or summary.rank < worst[1].rank:
                worst = name, summary
        if worst is not None:
            refs = list(dict.fromkeys(each.object for each in worst[1].findings if each.blocking))
            so_far = f", {blocked:,} blocked so far, worst {worst[0]} ({listing(refs, 2)})"
    return summaries


def about_ties(runs: int, *, has_choices: bool = False) -> str:
    """For an answer in which ties were broken, and whose runs agree."""
    ties = "ties and the choice of new nodes" if has_choices else "ties"
    if runs == 1:
        return (
            f"Only one run was played, as it is a large one: {ties} may go otherwise, and --runs plays more."
        )
    return f"{ties.capitalize()} do not decide it: {runs:,} runs agree."


def affordable_runs(cluster: LoadedCluster, seed: int, work: int) -> int:
    """How many seeds to play unasked, where the question costs `work` under each."""
    if not work:
        return 1
    baseline = cluster.rest(seed)
    if not baseline.holds_for_every_seed:
        work += len(baseline.run.events) * PER_EVENT + len(baseline.statuses) * _PER_WORKLOAD
        work += len(baseline.run.world.store.all(Pod)) // _PODS_PER_UNIT
    return min(MOST_RUNS_UNASKED, 1 + ALLOWANCE // work)


def each_loss(cluster: LoadedCluster, question: Question, label: str) -> dict[str, Question]:
    outage = question.action
    assert isinstance(outage, Outage)
    _, changed = cluster.play(replace(question, action=None))
    return {
        domain: replace(question, action=replace(outage, nodes=Nodes(tuple(names)), chosen_by=label))
        for domain, names in nodes_by_label(changed.world.store, label).items()
    }


def _lost(question: Question) -> tuple[str, ...]:
    return question.action.nodes.names if question.action else ()
