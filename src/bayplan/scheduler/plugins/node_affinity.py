"""`nodeSelector` and node affinity."""

from __future__ import annotations

from collections.abc import Iterable

from bayplan.objects import pods
from bayplan.objects.maps import Labels
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod, PreferredSchedulingTerm
from bayplan.objects.selectors import NodeSelector, NodeSelectorTerm, parse_int64
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.nodes import NodeTable, equalities
from bayplan.scheduler.framework import (
    Args,
    Filter,
    FixedFilter,
    Plugin,
    PluginError,
    Scorer,
    Unfit,
    normalised,
)
from bayplan.scheduler.rejections import Described, LabelMismatch, Rejection

_OWN = "node(s) didn't match Pod's node affinity/selector"
_ENFORCED = "node(s) didn't match scheduler-enforced node affinity"
_NO_INTEGER = "for 'Gt', 'Lt' operators, the value must be an integer"
_CONFLICT = Described("pod affinity terms conflict", "its node affinity asks for two node names at once")


class NodeAffinityArgs(Args, frozen=True):
    added_affinity: pods.NodeAffinity = pods.NodeAffinity()


class NodeAffinityPlugin(Plugin):
    """Upstream's NodeAffinity. The class of that name is the field of a pod's spec."""

    name = "NodeAffinity"
    reads_resources = False
    Args = NodeAffinityArgs
    args: NodeAffinityArgs
    wakes_on = ()

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | Unfit | None:
        selector, added = pod.spec.node_selector, self.args.added_affinity.required
        required = pod.spec.affinity.node_affinity.required
        if not selector and required is None and added is None:
            return None
        names = required and _named_nodes(required)
        if names is None:
            return cluster.nodes.remember(_filter, selector, required, added, lasting=True)
        if not names:
            return Unfit(_CONFLICT)
        # A DaemonSet's pods each name a node, and would crowd out all that is worth remembering.
        found = _filter(cluster.nodes, selector, required, added)
        found.candidates = cluster.nodes.rows_of(names)
        return found

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | None:
        terms = pod.spec.affinity.node_affinity.preferred + self.args.added_affinity.preferred
        return cluster.nodes.remember(_scorer, terms, lasting=True) if terms else None


def _named_nodes(required: NodeSelector) -> set[str] | None:
    """The nodes that the terms allow by name. None if one of them allows any."""
    allowed: set[str] = set()
    for term in required.node_selector_terms:
        lists = [set(rule.values) for rule in term.match_fields if rule.operator == "In"]
        if not lists:
            return None
        allowed |= set.intersection(*lists)
    return allowed if required.node_selector_terms else None


def _filter(
    table: NodeTable, selector: Labels, required: NodeSelector | None, added: NodeSelector | None
) -> FixedFilter:
    nodes = table.nodes

    def explain(row: int) -> list[Rejection]:
        node = nodes[row]
        return [
            *unmet(node, added, _ENFORCED, "the profile's added affinity"),
            *_mismatches(node, NodeSelectorTerm(tuple(equalities(selector))), _OWN, "nodeSelector"),
            *unmet(node, required, _OWN, "node affinity"),
        ]

    refused = ~table.wanted_by(selector, required)
    if added is None:
        return FixedFilter({_OWN: refused}, explain)
    allowed = table.selected_by(added)
    return FixedFilter({_ENFORCED: ~allowed, _OWN: refused & allowed}, explain)


def unmet(node: Node, selector: NodeSelector | None, reason: str, rule: str) -> Iterable[Rejection]:
    """What the node lacks for the term that it comes nearest to."""
    if selector is None or selector.matches(node.metadata.name, node.metadata.labels):
        return []
    terms = selector.node_selector_terms
    misses = filter(None, (_mismatches(node, term, reason, rule, len(terms) > 1) for term in terms))
    return min(
        misses, key=len, default=[Described(reason, f"{rule} has only empty terms, which match nothing")]
    )


def _mismatches(
    node: Node, term: NodeSelectorTerm, reason: str, rule: str, among_others: bool = False
) -> list[Rejection]:
    facts = [(each, node.metadata.labels.get(each.key)) for each in term.match_expressions]
    facts += [(each, node.metadata.name) for each in term.match_fields]
    return [
        LabelMismatch(reason, rule, each, actual, among_others=among_others)
        for each, actual in facts
        if not each.accepts(actual)
    ]


def _scorer(table: NodeTable, terms: tuple[PreferredSchedulingTerm, ...]) -> Scorer:
    # The API server lets these pass, and the scheduler then fails on them.
    faults = [
        f'[{place}].matchExpressions[{number}].values[0]: Invalid value: "{rule.values[0]}": {_NO_INTEGER}'
        for place, term in enumerate(terms)
        for number, rule in enumerate(term.preference.match_expressions)
        if rule.operator in ("Gt", "Lt") and rule.values and parse_int64(rule.values[0]) is None
    ]
    if faults:
        listed = faults[0] if len(faults) == 1 else f"[{', '.join(faults)}]"
        raise PluginError(
            NodeAffinityPlugin.name, f'running PreScore plugin "{NodeAffinityPlugin.name}": {listed}'
        )
    weights = table.column()
    for term in terms:
        weights += term.weight * table.matching(term.preference)
    return lambda rows: normalised(weights[rows])
