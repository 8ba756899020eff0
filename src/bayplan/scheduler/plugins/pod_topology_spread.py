"""Topology spread constraints: a pod's own, or else the profile's defaults."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from bayplan.objects.maps import NO_LABELS, Labels
from bayplan.objects.meta import MAX_TEMPLATES
from bayplan.objects.nodes import HOSTNAME, ZONE, Toleration
from bayplan.objects.pods import Pod, TopologySpreadConstraint
from bayplan.objects.policy import Service
from bayplan.objects.selectors import LabelSelector, NodeSelector
from bayplan.objects.workloads import ReplicaSet, ReplicationController, StatefulSet
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.domain_counts import DomainCounts, Query, Scope
from bayplan.scheduler.cache.nodes import (
    FEW_DOMAINS,
    HARD_EFFECTS,
    Column,
    Domains,
    Mask,
    NodeTable,
    Rows,
    equalities,
)
from bayplan.scheduler.framework import (
    MAX_SCORE,
    POD_CAME,
    POD_LEFT,
    Args,
    Failure,
    Filter,
    FilterTrial,
    Plugin,
    Scorer,
    Status,
    largest,
    smallest,
)
from bayplan.scheduler.rejections import MissingTopology, Rejection, Skewed
from bayplan.store import Store

_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = f"{_SKEWED} (missing required label)"
_SYSTEM_DEFAULTS = (
    TopologySpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    TopologySpreadConstraint(5, ZONE, "ScheduleAnyway"),
)
_FEW_PODS = 128
_HALF = np.array(0.5)
_SPREAD_OWNERS = {("v1", "ReplicationController"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet")}


class SpreadArgs(Args, frozen=True):
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()
    defaulting_type: Literal["System", "List"] = "System"

    def __post_init__(self) -> None:
        if self.default_constraints and self.defaulting_type == "System":
            raise ValueError("`defaultConstraints` need `defaultingType: List`")
        for each in self.default_constraints:
            if each.label_selector is not None:
                raise ValueError("a default constraint must not have a `labelSelector`")
            known = each.when_unsatisfiable in ("DoNotSchedule", "ScheduleAnyway")
            if each.max_skew < 1 or not each.topology_key or not known:
                raise ValueError(
                    "a constraint needs `maxSkew` above 0, `topologyKey` and `whenUnsatisfiable`"
                )


class _CountedConstraint(Struct, frozen=True):
    constraint: TopologySpreadConstraint
    # Only the eligible nodes are counted.
    domains: Domains
    counts: DomainCounts
    query: Query


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"
    reads_resources = False
    Args = SpreadArgs
    args: SpreadArgs
    wakes_on = (POD_LEFT, POD_CAME)

    def __init__(self, args: SpreadArgs) -> None:
        super().__init__(args)
        self._defaults = _SYSTEM_DEFAULTS if args.defaulting_type == "System" else args.default_constraints
        self._default_actions: dict[str, list[TopologySpreadConstraint]] = {}
        for each in self._defaults:
            self._default_actions.setdefault(each.when_unsatisfiable, []).append(each)

    def _constraints(self, pod: Pod, store: Store, action: str) -> list[TopologySpreadConstraint]:
        if own := pod.spec.topology_spread_constraints:
            return [_with_label_keys(each, pod) for each in own if each.when_unsatisfiable == action]
        if action not in self._default_actions or (selector := _default_selector(pod, store)) is None:
            return []
        return [replace(each, label_selector=selector) for each in self._default_actions[action]]

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | None:
        constraints = self._constraints(pod, cluster.store, "DoNotSchedule")
        return (
            _Spread(pod, cluster, _rules(pod, constraints, cluster, all_keys=True)) if constraints else None
        )

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | None:
        constraints = self._constraints(pod, cluster.store, "ScheduleAnyway")
        if not constraints:
            return None
        # The system's defaults also serve clusters in which some nodes have no zone.
        all_keys = bool(pod.spec.topology_spread_constraints) or self._defaults is not _SYSTEM_DEFAULTS
        return _Evenness(_rules(pod, constraints, cluster, all_keys=all_keys), all_keys)


def _with_label_keys(constraint: TopologySpreadConstraint, pod: Pod) -> TopologySpreadConstraint:
    """A pod that an older API server admitted has not had its `matchLabelKeys` merged."""
    selector, labels = constraint.label_selector, pod.metadata.labels
    if selector is None or not constraint.match_label_keys:
        return constraint
    own = equalities({key: labels[key] for key in constraint.match_label_keys if key in labels})
    rules = tuple(dict.fromkeys((*selector.match_expressions, *own)))
    return replace(constraint, label_selector=replace(selector, match_expressions=rules))


def _default_selector(pod: Pod, store: Store) -> LabelSelector | None:
    """What the default constraints count: the pods in all the same Services, and with the same owner."""
    owner, own = pod.metadata.controller, None
    if owner and (owner.api_version, owner.kind) in _SPREAD_OWNERS:
        found = store.find(owner.kind, f"{pod.metadata.namespace}/{owner.name}")
        if isinstance(found, (ReplicaSet, ReplicationController, StatefulSet)):
            own = found.spec.selector
    return _joined(own, *[service.spec.selector for service in store.selecting(Service, pod)])


@lru_cache(maxsize=MAX_TEMPLATES)
def _joined(own: LabelSelector | None, *of_services: Labels) -> LabelSelector | None:
    labels: dict[str, str] = {}
    for each in of_services:
        labels |= each
    selector = LabelSelector(Labels(labels).hashed(), own.requirements if own else ()) if labels else own
    return None if selector is None or selector.empty else selector


def _rules(
    pod: Pod, constraints: list[TopologySpreadConstraint], cluster: Cluster, *, all_keys: bool
) -> list[_CountedConstraint]:
    spec, rules = pod.spec, list[_CountedConstraint]()
    keys = tuple([each.topology_key for each in constraints]) if all_keys else ()
    for each in constraints:
        affinity = each.node_affinity_policy == "Honor"
        domains = cluster.nodes.remember(
            _eligible,
            each.topology_key,
            keys,
            spec.node_selector if affinity else NO_LABELS,
            spec.affinity.node_affinity.required if affinity else None,
            spec.tolerations if each.node_taints_policy == "Honor" else None,
        )
        if rules and rules[-1].constraint.label_selector is each.label_selector:
            query, counts = rules[-1].query, rules[-1].counts
        else:
            counts = cluster.count(query := _query(each.label_selector, pod.metadata.namespace))
        rules.append(_CountedConstraint(each, domains, counts, query))
    return rules


@lru_cache(maxsize=MAX_TEMPLATES)
def _query(selector: LabelSelector | None, namespace: str) -> Query:
    selector = selector or LabelSelector()
    # Here an empty selector counts no pod, as an absent one does.
    return Query(selector, (Scope(() if selector.empty else (namespace,)),), with_terminating=False)


def _eligible(
    table: NodeTable,
    key: str,
    all_keys: tuple[str, ...],
    selector: Labels,
    required: NodeSelector | None,
    tolerations: tuple[Toleration, ...] | None,
) -> Domains:
    mask = table.wanted_by(selector, required)
    for other in all_keys:
        mask &= table.domains(other).labelled
    if tolerations is not None:
        mask &= table.untolerated(tolerations, HARD_EFFECTS) == 0
    return table.domains(key).only(mask)


def _selects(constraint: TopologySpreadConstraint, pod: Pod) -> bool:
    return constraint.label_selector is not None and constraint.label_selector.matches(pod.metadata.labels)


class _Limit:
    """One hard constraint."""

    def __init__(self, pod: Pod, rule: _CountedConstraint) -> None:
        self.constraint, self.domains = rule.constraint, rule.domains
        self.counts = rule.counts.by_domain(rule.domains)
        self.own = int(_selects(rule.constraint, pod))
        self.eligible = self.domains.eligible
        self.enough_domains = len(self.eligible) >= (rule.constraint.min_domains or 1)
        self._all_eligible = len(self.eligible) == len(self.counts) - 1
        self._few = self.enough_domains and self._all_eligible and len(self.counts) <= FEW_DOMAINS

    def least(self) -> int:
        if not self.enough_domains:
            return 0
        return smallest(self.counts[1:] if self._all_eligible else self.counts[self.eligible])

    def ceiling(self, least: int) -> int:
        """The most pods that a domain may have before this one comes."""
        return least + self.constraint.max_skew - self.own

    def passes(self, rows: Rows) -> Mask:
        if self._few:
            counts = self.counts.tolist()[1:]
            ceiling = self.ceiling(min(counts))
            return self.domains.among(tuple([count <= ceiling for count in counts]))[rows]
        roomy = self.counts <= self.ceiling(self.least())
        roomy[0] = False
        return roomy.take(self.domains.codes[rows])


class _Spread(Filter):
    def __init__(self, pod: Pod, cluster: Cluster, rules: list[_CountedConstraint]) -> None:
        self._namespace, self._cluster = pod.metadata.namespace, cluster
        self._limits = [_Limit(pod, rule) for rule in rules]
        # What a default constraint counts changes with the pod's Services and its owner.
        self.counted = [rule.query for rule in rules] if pod.spec.topology_spread_constraints else None
        self.honours_taints = any(rule.constraint.node_taints_policy == "Honor" for rule in rules)

    def passes(self, rows: Rows) -> Mask:
        mask = self._limits[0].passes(rows)
        for limit in self._limits[1:]:
            mask = mask & limit.passes(rows)
        return mask

    def failures(self, rows: Rows) -> list[Failure]:
        failures: list[Failure] = []
        left: Mask | bool = True
        for limit in self._limits:
            labelled, passes = limit.domains.labelled[rows], limit.passes(rows)
            failures += (
                Failure(_UNLABELLED, ~labelled & left, ~labelled),
                Failure(_SKEWED, labelled & ~passes & left),
            )
            left = passes & left
        return failures

    def rejections(self, row: int) -> list[Rejection]:
        found: list[Rejection] = []
        for limit in self._limits:
            domain, least = limit.domains.value(row), limit.least()
            if domain is None:
                found.append(MissingTopology(_UNLABELLED, limit.constraint.topology_key))
            elif (count := int(limit.counts[limit.domains.codes[row]])) > limit.ceiling(least):
                emptiest = None
                if limit.enough_domains:
                    emptiest = limit.domains.values[limit.eligible[limit.counts[limit.eligible].argmin()]]
                found.append(Skewed(_SKEWED, limit.constraint, domain, count + limit.own, least, emptiest))
        return found

    def minds(self, pod: Pod) -> bool:
        is_near = pod.metadata.namespace == self._namespace
        return is_near and any(_selects(limit.constraint, pod) for limit in self._limits)

    def swayed(self, priority: int) -> list[int]:
        select = self._cluster.store.select_pods
        selectors = (limit.constraint.label_selector for limit in self._limits)
        pods = (pod for selector in selectors for pod in select(self._namespace, selector))
        return self._cluster.rows_below(priority, pods)

    def trial(self, row: int) -> FilterTrial:
        return _SpreadTrial(self._namespace, self._limits, row)


class _SpreadTrial(FilterTrial):
    def __init__(self, namespace: str, limits: list[_Limit], row: int) -> None:
        self._namespace, self._limits, self._row = namespace, limits, row
        self._counts = [int(limit.counts[limit.domains.codes[row]]) for limit in limits]
        self._least_elsewhere = []
        for limit in limits:
            others = limit.counts[limit.eligible[limit.eligible != limit.domains.codes[row]]]
            self._least_elsewhere.append(smallest(others) if len(others) else math.inf)

    def change(self, pod: Pod, sign: int) -> None:
        if pod.metadata.namespace != self._namespace:
            return
        # As upstream, this also takes off a terminating pod, which was never counted.
        for place, limit in enumerate(self._limits):
            if limit.domains.counted[self._row] and _selects(limit.constraint, pod):
                self._counts[place] += sign

    def status(self) -> Status | None:
        for limit, count, elsewhere in zip(self._limits, self._counts, self._least_elsewhere, strict=True):
            if not limit.domains.labelled[self._row]:
                return Status((_UNLABELLED,), False)
            least = min(count, elsewhere) if limit.domains.counted[self._row] else limit.least()
            if count > limit.ceiling(int(least) if limit.enough_domains else 0):
                return Status((_SKEWED,))
        return None


class _Evenness:
    """Each matching pod in a node's domain counts against it, the more so the more domains there are."""

    def __init__(self, rules: list[_CountedConstraint], all_keys: bool) -> None:
        self._parts = [
            (rule.domains, rule.constraint.max_skew - 1, rule.counts.by_node, None)
            if rule.constraint.topology_key == HOSTNAME
            else (rule.domains, rule.constraint.max_skew - 1, None, rule.counts.by_domain(rule.domains))
            for rule in rules
        ]
        self._counts = rules[0].counts
        partial = [rule.domains.labelled for rule in rules if not rule.domains.everywhere]
        self._scored: Mask | None = np.logical_and.reduce(partial) if partial and all_keys else None

    def __call__(self, rows: Rows) -> Column | int:
        if self._scored is None:
            return self._scores(rows)
        scored = self._scored[rows]
        scores = np.zeros(len(scored), np.int64)
        if scored.any():
            scores[scored] = self._scores(np.arange(len(self._scored))[rows][scored])
        return scores

    def _scores(self, rows: Rows) -> Column | int:
        total = None
        for domains, slack, by_node, by_domain in self._parts:
            if by_node is not None:
                counts = by_node[rows]
                if len(self._parts) == 1 and domains.everywhere and (most := largest(counts)) < _FEW_PODS:
                    # Fewer pods than rows leave some row empty.
                    least = 0 if self._counts.total < len(counts) else smallest(counts)
                    return _by_count(least, most, len(counts), slack).take(counts) if most else MAX_SCORE
                part = counts * math.log(len(counts) + 2) + slack
            else:
                assert by_domain is not None
                part = (by_domain * math.log(domains.distinct(rows) + 2) + slack).take(domains.codes[rows])
            if not domains.everywhere:
                part *= domains.labelled[rows]
            total = part if total is None else total + part
        assert total is not None
        return _scaled(total)


def _scaled(total: NDArray[np.float64]) -> Column | int:
    raw: Column = (total + _HALF).astype(np.int64)
    most, least = largest(raw), smallest(raw)
    if most == least:
        return MAX_SCORE
    return _by_raw(least, most).take(raw) if most < _FEW_PODS else (most + least - raw) * MAX_SCORE // most


@lru_cache(maxsize=4096)
def _by_raw(least: int, most: int) -> Column:
    return (most + least - np.arange(most + 1)) * MAX_SCORE // most


@lru_cache(maxsize=4096)
def _by_count(least: int, most: int, nodes: int, slack: int) -> Column:
    """With one constraint, on hosts, a node's score follows from its count."""
    scores = np.zeros(most + 1, np.int64)
    scores[least:] = _scaled(np.arange(least, most + 1) * math.log(nodes + 2) + slack)
    return scores
