"""Which nodes can be drained and removed, and in what order?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.workers import collect_world
from bayplan.errors import Notice
from bayplan.findings.assessment import Assessment, assess
from bayplan.findings.outcome import outcome_of
from bayplan.objects.nodes import Node
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.workloads import DaemonSet
from bayplan.progress import announce
from bayplan.results.problems import Problem
from bayplan.results.sizing import Asked, Kept, Sizing, Unmet, sizing_of
from bayplan.scheduler.cache.demand import demand_of
from bayplan.simulation.clients.drain import DrainResult
from bayplan.simulation.nodes.selection import nodes_by_label, select_nodes
from bayplan.simulation.question import Change, Drain, DrainOptions, Nodes, Outage, Question
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, status_of
from bayplan.simulation.world import World
from bayplan.sizing.protections import Protections
from bayplan.sizing.reserve import Stock, shortages, stocks_of
from bayplan.sizing.troubles import problems_of
from bayplan.sizing.waiting import left_waiting, nothing_can_move

_ONE_BY_ONE = "Each node is drained and deleted, and the cluster comes to rest, before the next is cordoned."


def answer_shrinking(
    cluster: LoadedCluster,
    question: Question,
    selector: LabelSelector | None,
    options: DrainOptions,
    asked: Asked,
    notices: Sequence[Notice],
) -> Sizing:
    """Remove as many of the selected nodes as the cluster can spare. None, if it is short already."""
    question = replace(question, change=question.change or Change(), owed=frozenset())
    shrinking = _Shrinking(cluster, question, options, asked)
    store = shrinking.start.world.store
    names = select_nodes(store, (), selector) if selector else [node.key for node in store.all(Node)]
    assessment, unmet = shrinking.check(assess(question, shrinking.baseline, shrinking.start))
    removed, kept = ([], []) if unmet else shrinking.remove_from(names)
    if removed:
        assessment = shrinking.all_removals(removed)
    outcome = outcome_of(assessment, cluster.warnings(assessment.run, notices), cluster.version_note)
    # A short reserve is no finding, so the outcome does not know of it.
    lacks_reserve = any(each.object is None for each in unmet)
    return sizing_of(
        outcome,
        verdict="blocked" if lacks_reserve else outcome.verdict,
        assumptions=(*outcome.assumptions, _ONE_BY_ONE) if removed else outcome.assumptions,
        drained=None,
        tried=shrinking.tried,
        unmet=tuple(unmet),
        remove=tuple(removed),
        kept=tuple(sorted(kept, key=lambda each: each.node)),
        asked=asked,
    )


class _Shrinking:
    """Tries the removal of one node after another, each on a fork of the world.

    It is greedy: the removals work in the order given, and another order might remove more.
    """

    def __init__(
        self, cluster: LoadedCluster, question: Question, options: DrainOptions, asked: Asked
    ) -> None:
        self._question, self._options, self._asked = question, options, asked
        self.baseline, self.start = cluster.play(question)
        self._stocks: list[Stock] = stocks_of(self.start.world.store.all(Node)) if asked.headroom else []
        self._protections = Protections(self.baseline.run.before, self.start.deleted)
        self.tried = 0
        # The removals up to now, as one run, and the drain of each.
        self._so_far, self._drains = self.start.fork(question), list[DrainResult]()
        self._daemons = _daemon_statuses(self.start.world, {})

    def remove_from(self, names: Sequence[str]) -> tuple[list[str], list[Kept]]:
        """The nodes that can go, in order, and those that stay.

        The emptiest is tried first, and each on what the removals before it have left.
        """
        removed, kept = [], []
        for done, name in enumerate(_emptiest_first(self.start.world, names)):
            announce(f"Trying without {name}", done, len(names))
            store = self._so_far.world.store
            node = store.get(Node, name)
            assert node is not None
            if reason := self._protections.reason(store, node) or self._try_without(name):
                kept.append(Kept(name, reason))
            else:
                removed.append(name)
            collect_world()
        return removed, kept

    def _try_without(self, name: str) -> str:
        """Why the node has to stay. Nothing, if it is now removed."""
        self.tried += 1
        run = Run(self._so_far.world, self._question)
        drained, reason = self._drain(run, name), ""
        if drained.drained and self._deleting_cures_nothing(run, drained):
            reason = self._left_waiting(run)
        if drained.drained and not reason:
            self._delete(run, name)
            reason = self._left_waiting(run)
        if not reason:
            assessment = assess(run.question, self.baseline, run, at_first=self._daemons)
            reason = self._objection(assessment)
        if reason:
            run.before.scheduler.cluster.prepare_as(run.world.scheduler.cluster)
            run.world.close()
            return reason
        self._so_far.take_up(run)
        self._drains.append(drained)
        self._daemons = _daemon_statuses(run.world, assessment.statuses)
        return ""

    def _deleting_cures_nothing(self, run: Run, drained: DrainResult) -> bool:
        """Whether the pods that wait after a drain would still wait once its node is deleted."""
        # The node may hold up a DaemonSet's rollout, and a pod that came back to it is made anew.
        if drained.nodes[0].returned or any(each.troubled for each in self._daemons.values()):
            return False
        return run.at_rest and nothing_can_move(run.world)

    def _left_waiting(self, run: Run) -> str:
        problem = left_waiting(run, self.baseline.statuses)
        return "" if problem is None else _words(_as_unmet(problem, None))

    def _objection(self, assessment: Assessment) -> str:
        """Why the node that a run took out has to stay, or nothing."""
        _, unmet = self.check(assessment)
        return _words(unmet[0]) if unmet else self._unknown(assessment)

    def all_removals(self, names: Sequence[str]) -> Assessment:
        """The removals as one run, for the answer's tables."""
        run, results = self._so_far, self._drains
        if not fast_paths.enabled:
            run = self.start.fork(self._question)
            results = [self._take_out(run, name) for name in names]
        drains = tuple(node for each in results for node in each.nodes)
        lost = tuple(pod for each in results for pod in each.abandoned)
        run.drain = replace(results[-1], began=drains[0].began, nodes=drains, abandoned=lost)
        run.question = replace(self._question, action=Drain(Nodes(tuple(names)), self._options))
        return assess(run.question, self.baseline, run)

    def _take_out(self, run: Run, name: str) -> DrainResult:
        """Drain a node and, if that succeeds, delete it."""
        if (drained := self._drain(run, name)).drained:
            self._delete(run, name)
        return drained

    def _drain(self, run: Run, name: str) -> DrainResult:
        drain = Drain(Nodes((name,)), self._options)
        run.question = replace(self._question, action=drain)
        run.act(drain)
        assert run.drain is not None
        return run.drain

    @staticmethod
    def _delete(run: Run, name: str) -> None:
        if node := run.world.store.get(Node, name):
            run.world.api.record("size", "RemovingNode", node)
            run.world.store.remove(node)
            run.settle()

    def check(self, assessment: Assessment) -> tuple[Assessment, list[Unmet]]:
        """What a state leaves unmet of its pods, else its reserve, else a loss; and the run that shows it."""
        world = assessment.run.world
        short = list(shortages(world.scheduler.cluster, self._stocks, self._asked.headroom))
        if unmet := _unmet(assessment, None):
            return assessment, unmet
        if short:
            return assessment, [Unmet(None, None, f"Only {each}.", {}) for each in short]
        for loss, after_loss in self._losses(world):
            if unmet := _unmet(after_loss, loss):
                return after_loss, unmet
        return assessment, []

    def _losses(self, world: World) -> Iterator[tuple[str, Assessment]]:
        """Play the loss of each domain of `--survive`, named as `label=value`."""
        label = self._asked.survive
        if label is None:
            return
        # A label that no node has is bad input at the start. Later, its last node may just have been removed.
        labelled = any(label in node.metadata.labels for node in world.store.all(Node))
        if not labelled and world is not self.start.world:
            return
        for domain, names in nodes_by_label(world.store, label).items():
            outage = Outage(Nodes(tuple(names)), deleted=True)
            question = replace(self._question, action=outage)
            run = Run(world, question)
            run.act(outage)
            yield f"{label}={domain}", assess(question, self.baseline, run)

    @staticmethod
    def _unknown(assessment: Assessment) -> str:
        """Why a pod of the node might not come back. Other unknowns go into the verdict."""
        for finding, problem in zip(*assessment.builder.sorted(), strict=True):
            if finding.new and problem.lasts and problem.unknowns and not problem.is_tolerated:
                return f"{finding.object}: {finding.message}"
        return ""


def _daemon_statuses(world: World, known: Mapping[str, WorkloadStatus]) -> dict[str, WorkloadStatus]:
    return {each.ref: known.get(each.ref) or status_of(world, each) for each in world.store.all(DaemonSet)}


def _unmet(assessment: Assessment, loss: str | None) -> list[Unmet]:
    return [_as_unmet(problem, loss) for problem in problems_of(assessment)]


def _as_unmet(problem: Problem, loss: str | None) -> Unmet:
    return Unmet(problem.subject.ref, loss, " ".join((problem.summary, *problem.details[:1])), {})


def _words(unmet: Unmet) -> str:
    after = f"After the loss of {unmet.loss}, " if unmet.loss else ""
    return f"{after}{unmet.object}: {unmet.reason}" if unmet.object else unmet.reason


def _emptiest_first(world: World, names: Sequence[str]) -> list[str]:
    """Sort by the largest share of any resource that the pods to be moved take, then by the node's cpu."""
    cluster = world.scheduler.cluster
    cluster.refresh()
    table = cluster.nodes

    def fullness(name: str) -> tuple[float, int, str]:
        row, used = table.rows[name], Counter[str]()
        for pod in cluster.pods_at(row):
            if not belongs_to_node(pod):
                used.update(demand_of(pod).amounts)
        shares = (amount / np.maximum(table.allocatable(each)[row], 1) for each, amount in used.items())
        return max(shares, default=0), table.allocatable("cpu")[row], name

    return sorted(names, key=fullness)
