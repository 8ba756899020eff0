"""Which workloads new nodes cannot matter to, however many are added."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.nodes import HOSTNAME
from bayplan.objects.pods import Pod, PodAffinityTerm
from bayplan.scheduler.cache.nodes import Mask
from bayplan.simulation.run import Run
from bayplan.sizing.offers import Offer
from bayplan.sizing.pools import Pool


def out_of_reach(run: Run, pools: Sequence[Pool]) -> frozenset[str]:
    """The refs of the subjects that share no node with a pool, not even by way of other subjects.

    New nodes neither take their pods nor draw any rival away. A mix changes only how their ties fall, which
    nobody can buy. `run` has the change, and no new node.
    """
    if run.world.scheduler.gangs is not None or any(each.never_sent for each in run.shipments):
        # Pods then wait for others wherever those run, and some may not have been made yet.
        return frozenset()
    offer = Offer(run.world, pools)
    left = _nodes_that_matter(run, offer)
    reached = offer.cluster.nodes.mask(False)
    reached[offer.rows] = True
    while touching := [ref for ref, nodes in left.items() if (nodes & reached).any()]:
        for ref in touching:
            reached |= left.pop(ref)
    return frozenset(left)


def _nodes_that_matter(run: Run, offer: Offer) -> dict[str, Mask]:
    """By subject: the nodes that its pods have or could take, and those whose pods their rules count."""
    journal, table = run.journal, offer.cluster.nodes
    nodes: dict[str, Mask] = {}
    terms: dict[tuple[str, str, PodAffinityTerm], None] = {}
    present = (pod for pod in run.world.store.all(Pod) if not pod.finished)
    for pod in chain(present, journal.last.values()):
        if belongs_to_node(pod):
            continue
        ref = journal.subject(pod).ref
        if ref not in nodes:
            nodes[ref] = table.mask(False)
        nodes[ref] |= _own_nodes(pod, offer)
        if (row := table.rows.get(pod.spec.node_name)) is not None:
            nodes[ref][row] = True
        terms.update(((ref, pod.metadata.namespace, term), None) for term in _beyond_the_host(pod))
    for ref, namespace, term in terms:
        for other in _counted_by(term, namespace, run):
            if not other.finished:
                # A DaemonSet has pods on the new nodes too.
                nodes[ref] |= True if belongs_to_node(other) else nodes[journal.subject(other).ref]
    return nodes


def _own_nodes(pod: Pod, offer: Offer) -> Mask:
    spec, table = pod.spec, offer.cluster.nodes
    if not (rules := spec.topology_spread_constraints):
        return offer.suited(pod)
    if any(rule.node_affinity_policy != "Honor" for rule in rules):
        return table.everywhere
    # A spread counts the domains of nodes whose taints keep the pod out.
    return offer.suited(pod) | table.wanted_by(spec.node_selector, spec.affinity.node_affinity.required)


def _beyond_the_host(pod: Pod) -> Iterator[PodAffinityTerm]:
    """Its terms that pods on other nodes than its own can sway."""
    affinity = pod.spec.affinity
    # Whether a pod is the first of its kind hangs on all nodes, whatever the key.
    yield from affinity.pod_affinity.required
    preferred = chain(affinity.pod_affinity.preferred, affinity.pod_anti_affinity.preferred)
    terms = chain(affinity.pod_anti_affinity.required, (each.pod_affinity_term for each in preferred))
    yield from (term for term in terms if term.topology_key != HOSTNAME)


def _counted_by(term: PodAffinityTerm, namespace: str, run: Run) -> list[Pod]:
    """At least the pods that a term counts."""
    store = run.world.store
    if term.label_selector is not None and (term.namespaces or term.namespace_selector is not None):
        return store.select_pods_in(lambda _: True, term.label_selector)
    return store.select_pods(namespace, term.label_selector)
