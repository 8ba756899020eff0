"""Pod affinity and anti-affinity: the pod's own terms, and those of the pods that are already placed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from bayplan.objects.meta import MAX_TEMPLATES
from bayplan.objects.pods import NO_AFFINITY, Pod, PodAffinityTerm
from bayplan.objects.selectors import LabelSelector
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.domain_counts import DomainCounts, Query, Scope
from bayplan.scheduler.cache.nodes import FEW_DOMAINS, Column, Domains, Mask, Rows
from bayplan.scheduler.cache.reservations import HeldTerm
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
from bayplan.scheduler.rejections import MissingTopology, Rejection, Repelled, Unaccompanied
from bayplan.store import Store
from bayplan.versions import Release
from bayplan.versions.scheduling import TRIES_NAMESPACE_SELECTOR_ON_NO_LABELS

_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_EXISTING = "node(s) didn't satisfy existing pods anti-affinity rules"
_ALL_NAMESPACES = Scope((), LabelSelector())
_ZERO = np.array(0)


class AffinityArgs(Args, frozen=True):
    hard_pod_affinity_weight: Annotated[int, Meta(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _Count(Struct, frozen=True):
    """The pods that one term concerns, by the domains of its topology key."""

    term: PodAffinityTerm
    domains: Domains
    by_domain: Column
    # What was counted: the pods that the incoming pod's term matches, or those that hold a term.
    subject: Query | HeldTerm

    def at(self, row: int) -> int:
        return int(self.by_domain[self.domains.codes[row]])

    def occupied(self, rows: Rows) -> Mask:
        return self.domains.at(self.by_domain, rows) > 0


def _scope(term: PodAffinityTerm, namespace: str) -> Scope:
    own = not term.namespaces and term.namespace_selector is None
    return Scope((namespace,) if own else term.namespaces, term.namespace_selector)


def _query(terms: Sequence[PodAffinityTerm], namespace: str, release: Release) -> Query:
    """The pods that match all of an incoming pod's terms."""
    return _query_of(tuple(terms), namespace, release.has(TRIES_NAMESPACE_SELECTOR_ON_NO_LABELS))


@lru_cache(maxsize=MAX_TEMPLATES)
def _query_of(terms: tuple[PodAffinityTerm, ...], namespace: str, tries_no_labels: bool) -> Query:
    selectors = [term.label_selector for term in terms if term.label_selector is not None]
    if len(selectors) < len(terms):
        return Query(LabelSelector(), (Scope(()),), with_terminating=True)
    scopes = []
    for term in terms:
        scope = _scope(term, namespace)
        if tries_no_labels and scope.selector and scope.selector.matches({}):
            scope = _ALL_NAMESPACES
        scopes.append(scope)
    rules = tuple(rule for selector in selectors for rule in selector.requirements)
    selector = selectors[0] if len(selectors) == 1 else LabelSelector(match_expressions=rules)
    return Query(selector, tuple(scopes), with_terminating=True)


def _count(cluster: Cluster, term: PodAffinityTerm, subject: Query | HeldTerm) -> _Count:
    counts: DomainCounts = (
        cluster.count(subject) if isinstance(subject, Query) else cluster.count_holders(subject)
    )
    domains = cluster.nodes.domains(term.topology_key)
    return _Count(term, domains, counts.by_domain(domains), subject)


def _concerns(term: PodAffinityTerm, holder_namespace: str, pod: Pod, store: Store) -> bool:
    selector, meta = term.label_selector, pod.metadata
    in_scope = _scope(term, holder_namespace).covers(meta.namespace, store)
    return in_scope and selector is not None and selector.matches(meta.labels)


def _held_terms(pod: Pod, cluster: Cluster) -> list[HeldTerm]:
    namespace = pod.metadata.namespace
    return [
        held
        for held in cluster.terms_matching(pod)
        if _scope(held.term, held.namespace).covers(namespace, cluster.store)
    ]


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"
    reads_resources = False
    Args = AffinityArgs
    args: AffinityArgs
    wakes_on = (POD_LEFT, POD_CAME, "Namespace")

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | None:
        affinity = pod.spec.affinity
        if affinity is NO_AFFINITY and not cluster.has_terms:
            return None
        held = [each for each in _held_terms(pod, cluster) if each.effect == "repels"]
        if held or affinity.pod_affinity.required or affinity.pod_anti_affinity.required:
            return _Company(pod, cluster, held)
        return None

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | None:
        affinity = pod.spec.affinity
        if affinity is NO_AFFINITY and not cluster.has_terms:
            return None
        weighted: list[tuple[int, _Count]] = []
        for sign, side in (1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity):
            for each in side.preferred:
                query = _query([each.pod_affinity_term], pod.metadata.namespace, cluster.release)
                weighted.append((sign * each.weight, _count(cluster, each.pod_affinity_term, query)))
        if self.args.ignore_preferred_terms_of_existing_pods and not weighted:
            return None
        for held in _held_terms(pod, cluster):
            if weight := self.args.hard_pod_affinity_weight if held.effect == "attracts" else held.weight:
                weighted.append((weight, _count(cluster, held.term, held)))
        return _Attraction(weighted) if weighted else None


class _Attraction:
    def __init__(self, weighted: list[tuple[int, _Count]]) -> None:
        self._parts: dict[Domains, list[tuple[int, Column]]] = {}
        for weight, count in weighted:
            self._parts.setdefault(count.domains, []).append((weight, count.by_domain))

    def __call__(self, rows: Rows) -> Column | int:
        raw = None
        for domains, parts in self._parts.items():
            codes = domains.codes[rows]
            # Work on whichever is shorter: three zones, or a sample of thousands of hosts.
            if domains.size >= len(codes):
                pull = _weighted([(weight, domains.at(sums, rows)) for weight, sums in parts])
            elif len(self._parts) > 1 or domains.size > FEW_DOMAINS:
                pull = _weighted(parts).take(codes)
            else:
                return _scaled_by_domain(parts, domains.present(rows), codes)
            raw = pull if raw is None else raw + pull
        assert raw is not None
        least = smallest(raw)
        spread = largest(raw) - least
        return (MAX_SCORE * ((raw - least) / spread)).astype(np.int64) if spread else 0


def _weighted(parts: list[tuple[int, Column]]) -> Column:
    total = parts[0][0] * parts[0][1]
    for weight, sums in parts[1:]:
        total += weight * sums
    return total


def _scaled_by_domain(parts: list[tuple[int, Column]], among: list[int], codes: Column) -> Column | int:
    """The same scores, worked out once for each of a few domains."""
    pulls = [0] * len(parts[0][1])
    for weight, sums in parts:
        for code in among:
            pulls[code] += weight * sums.item(code)
    present = [pulls[code] for code in among]
    least = min(present)
    if not (spread := max(present) - least):
        return 0
    return np.array([int(MAX_SCORE * ((pull - least) / spread)) for pull in pulls]).take(codes)


class _Company(Filter):
    def __init__(self, pod: Pod, cluster: Cluster, held: list[HeldTerm]) -> None:
        self.pod, self.cluster = pod, cluster
        namespace, affinity = pod.metadata.namespace, pod.spec.affinity
        near, far = affinity.pod_affinity.required, affinity.pod_anti_affinity.required
        self.companions = _query(near, namespace, cluster.release) if near else None
        self.near = [_count(cluster, term, self.companions) for term in near] if self.companions else []
        self.far = [_count(cluster, term, _query([term], namespace, cluster.release)) for term in far]
        self.held = [_count(cluster, each.term, each) for each in held]
        self._apart = self.far + self.held
        self.counted = self._subjects = [count.subject for count in (*self.near[:1], *self._apart)]
        self._queries = [each for each in self._subjects if isinstance(each, Query)]
        self.own_kind = self.companions is not None and self.companions.matches(pod, cluster.store)
        self._examples: dict[int, tuple[int, dict[int, str]]] = {}

    def _first_of_its_kind(self) -> bool:
        """A pod that seeks its own kind may go anywhere while there is none, or no group could ever start."""
        return self.own_kind and not any(largest(count.by_domain) for count in self.near)

    def _refusals(self, rows: Rows) -> Iterator[tuple[str, Mask]]:
        first = self._first_of_its_kind()
        for count in self.near:
            yield _AFFINITY, ~(count.domains.labelled[rows] if first else count.occupied(rows))
        for count in self.far:
            yield _ANTI_AFFINITY, count.occupied(rows)
        for count in self.held:
            yield _EXISTING, count.occupied(rows)

    def passes(self, rows: Rows) -> Mask:
        taken = None
        for count in self._apart:
            pods = count.domains.at(count.by_domain, rows)
            taken = pods if taken is None else taken | pods
        mask: Mask | None = None if taken is None else taken == _ZERO
        first = bool(self.near) and self._first_of_its_kind()
        for count in self.near:
            met = count.domains.labelled[rows] if first else count.occupied(rows)
            mask = met if mask is None else mask & met
        assert mask is not None
        return mask

    def failures(self, rows: Rows) -> Iterator[Failure]:
        left: Mask | bool = True
        for reason, refused in self._refusals(rows):
            yield Failure(reason, refused & left, refused if reason is _AFFINITY else None)
            left = ~refused & left

    def rejections(self, row: int) -> list[Rejection]:
        found: list[Rejection] = []
        for count in self.near:
            if (domain := count.domains.value(row)) is None:
                found.append(MissingTopology(_AFFINITY, count.term.topology_key))
            elif not count.at(row) and not self._first_of_its_kind():
                found.append(Unaccompanied(_AFFINITY, count.term, domain))
        for reason, counts in (_ANTI_AFFINITY, self.far), (_EXISTING, self.held):
            for count in counts:
                if number := count.at(row):
                    domain, example = count.domains.value(row) or "", self._example(count, row)
                    found.append(Repelled(reason, count.term, domain, number, example, counts is self.far))
        return found

    def _example(self, count: _Count, row: int) -> str:
        """One of the counted pods in a row's domain."""
        cluster, subject = self.cluster, count.subject
        version, by_code = self._examples.get(id(count), (None, {}))
        if version != cluster.version:
            if isinstance(subject, Query):
                places = [(pod.key, pod.spec.node_name) for pod in subject.placed(cluster.store)]
            else:
                places = cluster.holders(subject)
            rows, codes = cluster.nodes.rows, count.domains.codes
            by_code = {
                int(codes[rows[name]]): key for key, name in sorted(places, reverse=True) if name in rows
            }
            self._examples[id(count)] = cluster.version, by_code
        return by_code[int(count.domains.codes[row])]

    def minds(self, pod: Pod) -> bool:
        store, meta = self.cluster.store, pod.metadata
        for query in self._queries:
            if query.selector.matches(meta.labels) and query.covers(meta.namespace, store):
                return True
        terms = pod.spec.affinity.pod_anti_affinity.required
        return bool(terms) and any(_concerns(term, meta.namespace, self.pod, store) for term in terms)

    def swayed(self, priority: int) -> list[int]:
        cluster, pods = self.cluster, list[Pod]()
        for subject in self._subjects:
            if isinstance(subject, Query):
                pods += subject.placed(cluster.store)
            else:
                pods += filter(None, (cluster.store.get(Pod, key) for key, _ in cluster.holders(subject)))
        return cluster.rows_below(priority, pods)

    def trial(self, row: int) -> FilterTrial:
        return _CompanyTrial(self, row)


class _CompanyTrial(FilterTrial):
    def __init__(self, company: _Company, row: int) -> None:
        self._company, self._row = company, row
        self._near = [count.at(row) for count in company.near]
        self._near_anywhere = sum(int(count.by_domain.sum()) for count in company.near)
        self._far = sum(count.at(row) for count in company.far)
        self._held = sum(count.at(row) for count in company.held)
        # Upstream skips the filter when no placed pod bears on this one, and nominated pods then go unseen.
        self._skipped = not (
            company.near or company.far or any(largest(each.by_domain) for each in company.held)
        )

    def change(self, pod: Pod, sign: int) -> None:
        company, row = self._company, self._row
        store, labels = company.cluster.store, company.cluster.nodes.nodes[row].metadata.labels
        if company.companions and company.companions.matches(pod, store):
            for place, count in enumerate(company.near):
                if count.term.topology_key in labels:
                    self._near[place] += sign
                    self._near_anywhere += sign
        for count in company.far:
            assert isinstance(count.subject, Query)
            self._far += sign * (count.term.topology_key in labels and count.subject.matches(pod, store))
        for term in pod.spec.affinity.pod_anti_affinity.required:
            if term.topology_key in labels and _concerns(term, pod.metadata.namespace, company.pod, store):
                self._held += sign

    def status(self) -> Status | None:
        if self._skipped:
            return None
        company = self._company
        labelled = all(count.domains.labelled[self._row] for count in company.near)
        if not labelled or not (all(self._near) or (company.own_kind and not self._near_anywhere)):
            return Status((_AFFINITY,), False)
        if self._far > 0 or self._held > 0:
            return Status((_ANTI_AFFINITY if self._far > 0 else _EXISTING,))
        return None
