"""The plain words for a workload that has more pods than there are nodes or zones to keep them apart."""

from __future__ import annotations

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.unschedulable.causes import (
    NodeGroup,
)
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import Repelled
from bayplan.simulation.subjects import WorkloadStatus, subject_of
from bayplan.store import Store
from bayplan.wording import agree, another, domain_noun, listing

_LONGEST_SELECTOR = 50


def too_few_domains(
    store: Store,
    status: WorkloadStatus,
    pod: Pod,
    judgement: Judgement,
    nearest_nodes: NodeGroup,
    who: str,
    waiting: int,
) -> str | None:
    """A clause for the finding, if all that keeps a pod off the nearest nodes is that its like are there.

    `who` names the pods that wait, and `waiting` counts them.
    """
    (nearest, *_), *other_reasons = nearest_nodes.reasons
    first = nearest.rejection
    if other_reasons or not isinstance(first, Repelled) or not first.own or belongs_to_node(pod):
        return None
    selector, noun = first.term.label_selector, domain_noun(first.term.topology_key)
    if selector is None or not selector.matches(pod.metadata.labels):
        return None
    # Every domain that has such a pod counts, whatever else its nodes have against this one.
    taken = {
        each.domain: each
        for blockers in judgement.rejected.values()
        for _, each in blockers
        if isinstance(each, Repelled) and each.own and each.term == first.term
    }
    rivals = [rival for each in taken.values() if (rival := store.get(Pod, each.example))]
    # A term can be about other namespaces only.
    if all(rival.metadata.namespace != pod.metadata.namespace for rival in rivals):
        return None
    rule = (
        f"its anti-affinity to {selector}" if len(str(selector)) <= _LONGEST_SELECTOR else "its anti-affinity"
    )
    if status.surging and any(_is_old(store, rival, pod) for rival in rivals):
        old = "the old pod" if status.progress.old == 1 else f"the {status.progress.old:,} old pods"
        needs = f"{who} {agree(waiting, 'needs', 'need')} {another(len(taken), noun)}"
        return f"{needs}, because {rule} also matches {old}"
    # A pod that has its node needs no other, ready or not.
    state = status.progress
    more = max(waiting, min(status.missing, waiting + state.desired - state.updated - state.old))
    needs = another(len(taken), noun) if more == 1 else f"{more:,} more {noun}s"
    some = "one" if all(each.count == 1 for each in taken.values()) else "at least one"
    full = f"{listing(sorted(taken))} {agree(len(taken), 'has', 'each have')} {some}"
    hosts = (store.get(Node, rival.spec.node_name) for rival in rivals)
    if down := [each.key for each in hosts if each and not each.ready]:
        needs = f"another {noun}" if more == 1 else needs
        full += f", counting what is left on the dead {listing(sorted(down), 2)}"
    return f"it needs {needs}, because {rule} allows one such pod per {noun}, and {full}"


def _is_old(store: Store, rival: Pod, pod: Pod) -> bool:
    """Whether it is of the pod's own workload, and of another revision."""
    same_workload = subject_of(store, rival).ref == subject_of(store, pod).ref
    return same_workload and rival.metadata.controller != pod.metadata.controller
