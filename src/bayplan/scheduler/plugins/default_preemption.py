"""Makes room for a pod by choosing a node, and the pods of lower priority that must leave it."""

from __future__ import annotations

import random
from bisect import bisect_left
from collections import Counter
from operator import attrgetter
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from bayplan import fast_paths
from bayplan.objects.meta import find_condition
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.lesser import Lesser, lesser_than
from bayplan.scheduler.cache.lineup_table import PRIORITY_OFFSET, LineupTable, Trials
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.scheduler.diagnosis import Diagnosis, count_failures, summary
from bayplan.scheduler.framework import Args, FixedFilter, Status
from bayplan.scheduler.judgement import Nomination
from bayplan.scheduler.plugins.node_resources_fit import Fit
from bayplan.scheduler.post_filter import PostFilterPlugin, PostFilterResult
from bayplan.scheduler.shape import NodeTrial, Shape
from bayplan.versions.scheduling import RANKS_PROTECTED_VICTIMS_FIRST, REPORTS_PREEMPTION

PREEMPTED = "PreemptionByScheduler"

_NO_VICTIMS = "No preemption victims found for incoming pod"
_NOT_HELPFUL = "Preemption is not helpful for scheduling"


class PreemptionArgs(Args, frozen=True):
    min_candidate_nodes_percentage: Annotated[int, Meta(ge=0, le=100)] = 10
    min_candidate_nodes_absolute: Annotated[int, Meta(ge=0)] = 100

    def __post_init__(self) -> None:
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            raise ValueError("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be zero")


class _Harm(Struct, frozen=True, order=True, gc=False):
    """What a node's victims cost. The least is chosen, field by field."""

    budget_violations: int
    highest_priority: int
    priority_sum: int
    victims: int
    # Of the most important victim, and negated: the later it started, the less is lost.
    earliness: float


class _Candidate(Struct, frozen=True, gc=False):
    harm: _Harm
    row: int
    victims: tuple[Pod, ...]


class DefaultPreemption(PostFilterPlugin):
    name = "DefaultPreemption"
    Args = PreemptionArgs
    args: PreemptionArgs

    def post_filter(self, diagnosis: Diagnosis, rng: random.Random) -> PostFilterResult:
        if objection := _objection(diagnosis):
            return PostFilterResult(f"preemption: not eligible due to {objection}.")
        shape, table = diagnosis.shape, diagnosis.cluster.nodes
        potential = diagnosis.resolvable.nonzero()[0]
        reasons = Counter({_NOT_HELPFUL: table.size - len(potential), _NO_VICTIMS: len(potential)})
        share = len(potential) * self.args.min_candidate_nodes_percentage // 100
        enough = max(share, self.args.min_candidate_nodes_absolute, 1)
        offset, chosen = int(rng.random() * len(potential)), None
        if len(potential) and (lesser := lesser_than(shape.pod.priority, shape.cluster)):
            order = np.concatenate((potential[offset:], potential[:offset]))
            chosen = _Search(diagnosis, lesser, reasons).choose(order, enough)
        if not chosen and (errors := [each for each in reasons if each.startswith('running "')]):
            # A filter's error in a trial stands in place of the whole summary.
            listed = errors[0] if len(errors) == 1 else f"[{', '.join(errors)}]"
            return PostFilterResult(f"preemption: {listed}", final=True)
        if not chosen:
            return PostFilterResult(f"preemption: {summary(table.size, reasons)}", withdraws=True)
        # A kept candidate has its pods as they were, and their conditions may have changed since.
        victims = tuple([diagnosis.cluster.store.get(Pod, pod.key) or pod for pod in chosen.victims])
        node, message = table.names[chosen.row], ""
        if diagnosis.cluster.release.has(REPORTS_PREEMPTION):
            found = f"found a potential placement for pod on node {node}"
            message = f"preemption: {found}, preempting {len(victims)} victims"
        return PostFilterResult(message, final=True, nomination=Nomination(node, victims))


def _objection(diagnosis: Diagnosis) -> str | None:
    pod, cluster = diagnosis.pod, diagnosis.cluster
    if pod.spec.preemption_policy == "Never":
        return "preemptionPolicy=Never"
    row = cluster.nodes.rows.get(pod.status.nominated_node_name)
    if row is None or not diagnosis.resolvable[row]:
        return None
    for other in cluster.pods_at(row):
        target = find_condition(other.status.conditions, "DisruptionTarget")
        preempted = target is not None and (target.status, target.reason) == ("True", PREEMPTED)
        if preempted and other.terminating and other.priority < pod.priority:
            return "a terminating pod on the nominated node"
    return None


class _Search:
    """One pod's search for the node on which preempting does the least harm. It counts why others fail."""

    def __init__(self, diagnosis: Diagnosis, lesser: Lesser, reasons: Counter[str]) -> None:
        self._shape, self._lesser, self._reasons = diagnosis.shape, lesser, reasons
        self._fit: Fit | None = None
        # The nodes that may be candidates, and those of them that need a trial pod by pod. On the others
        # only room decides, and enough of it can be made.
        self._possible = diagnosis.resolvable & (lesser.usage.of("pods") > 0)
        self._doubtful = self._possible
        reasons[_NO_VICTIMS] -= int(np.count_nonzero(self._possible))
        if fast_paths.enabled:
            self._rule_out(diagnosis.contested)

    def _rule_out(self, contested: Mask | None) -> None:
        """A node counts under the first filter that refuses it, so it goes to trial at one that may yield."""
        shape, left = self._shape, self._possible
        doubtful = shape.cluster.nodes.mask(False)
        for _, each in shape.filters:
            if not np.count_nonzero(left):
                break
            if isinstance(each, Fit):
                self._fit, failures = each, each.failures(slice(None), self._lesser.usage)
            elif isinstance(each, FixedFilter):
                failures = list(each.failures(slice(None)))
            elif (swayed := each.swayed(shape.pod.priority)) is None:
                self._possible = self._doubtful = doubtful | left
                return
            else:
                if swayed or contested is not None:
                    doubtful[swayed] |= left[swayed]
                    doubtful |= left & (False if contested is None else contested)
                    left = left & ~doubtful
                failures = list(each.failures(slice(None)))
            left = left & ~count_failures(failures, left, self._reasons)[0]
        self._possible, self._doubtful = left | doubtful, doubtful

    def choose(self, order: Column, enough: int) -> _Candidate | None:
        """The mildest of the first so many candidates. If each breaks a budget, the next that breaks none."""
        order = order[self._possible[order]]
        tried: dict[int, _Candidate] = {}
        end = enough
        for place in self._doubtful[order].nonzero()[0].tolist():
            if place >= end:
                break
            if candidate := self._trial(order.item(place)):
                tried[place] = candidate
            else:
                end += 1
        if len(places := (~self._doubtful[order[:end]]).nonzero()[0]):
            table, trials = self._by_columns(order[places])
            at = table.mildest(trials)
            tried[places.item(at)] = self._candidate(trials.rows.item(at), trials.places(at))
        chosen = min((tried[place] for place in sorted(tried)), key=attrgetter("harm"), default=None)
        if chosen is None or not chosen.harm.budget_violations:
            return chosen
        return self._first_lawful(order[end:]) or chosen

    def _first_lawful(self, order: Column) -> _Candidate | None:
        found, end = None, len(order)
        if len(places := (~self._doubtful[order]).nonzero()[0]):
            _, trials = self._by_columns(order[places])
            if not trials.violations[at := int(trials.violations.argmin())]:
                found, end = self._candidate(trials.rows.item(at), trials.places(at)), places.item(at)
        earlier = order[:end]
        tried = filter(None, map(self._trial, earlier[self._doubtful[earlier]].tolist()))
        return next((each for each in tried if not each.harm.budget_violations), found)

    def _by_columns(self, rows: Column) -> tuple[LineupTable, Trials]:
        assert self._fit is not None
        table = self._shape.cluster.tracker(LineupTable, self._lesser.priority)
        return table, table.try_out(rows, self._fit.spare(rows))

    def _trial(self, row: int) -> _Candidate | None:
        shape = self._shape
        # Where only a node's own pods matter, its trial stands until they change.
        is_kept = fast_paths.enabled and shape.node_local
        known: dict[int, tuple[int, _Candidate | Status]] = (
            shape.notes.setdefault(_Candidate, {}) if is_kept else {}
        )
        version, entry = shape.cluster.row_versions[row], known.get(row)
        if entry is None or entry[0] != version:
            places = _try_out(shape, row, self._lesser.lineup(row).pods)
            entry = known[row] = (
                version,
                places if isinstance(places, Status) else self._candidate(row, places),
            )
        if isinstance(outcome := entry[1], Status):
            self._reasons.update(outcome.reasons)
            return None
        return outcome

    def _candidate(self, row: int, places: list[int]) -> _Candidate:
        """For the victims at these places in a node's lineup."""
        lineup = self._lesser.lineup(row)
        ranked = sorted([(*lineup.importance[place], place) for place in places])
        rank, started, _ = ranked[0]
        if lineup.protected and self._shape.cluster.release.has(RANKS_PROTECTED_VICTIMS_FIRST):
            rank = lineup.importance[places[0]][0]
        total = sum([PRIORITY_OFFSET - its_rank for its_rank, _, _ in ranked])
        harm = _Harm(bisect_left(places, lineup.protected), -rank, total, len(places), -started)
        return _Candidate(harm, row, tuple([lineup.pods[place] for _, _, place in ranked]))


def _try_out(shape: Shape, row: int, lesser: list[Pod]) -> list[int] | Status:
    """Take them all off, then give back in turn as many as can stay. Returns the places of the others."""
    trial, places = NodeTrial(shape, row), []
    for pod in lesser:
        trial.change(pod, -1)
    if status := trial.status():
        return status
    for place, pod in enumerate(lesser):
        trial.change(pod, 1)
        if not trial.fits():
            trial.change(pod, -1)
            places.append(place)
    return places or Status((f'expected at least one victim pod on node "{shape.cluster.nodes.names[row]}"',))
