"""What the node autoscalers say of a pod that no node takes."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.unschedulable.unplaced import Prospects
from bayplan.objects.pods import Pod
from bayplan.simulation.autoscaling.records import Bar, PoolRefusal, Prospect
from bayplan.simulation.world import World
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import one_like_the_others, sentence

_MOST_CLAUSES = 4
# A pool that is merely full comes first, and one that was never meant for the pod last.
_NEAREST_FIRST = (Bar.LIMIT, Bar.UNAVAILABLE, Bar.TOO_SMALL, Bar.TOPOLOGY, Bar.OTHER, Bar.TAINT, Bar.LABELS)


def prospects_of(world: World, pod: Pod, *, is_over: bool) -> Prospects:
    """`is_over` if the autoscalers have had their turn, so that a node which one would launch is overdue."""
    found = []
    for each in world.autoscalers:
        if belongs_to_node(pod):
            prospect = Prospect(overlooked=f"A new node is of no use to it, so {each.program} launches none")
        elif each.is_held:
            prospect = Prospect(overlooked="No node can be launched in the lost region")
        else:
            prospect = each.prospect(pod)
        if is_over and prospect.machine is not None and not prospect.unknowns:
            reason = f"{each.program} could launch a node for a pod that still had none when the run ended"
            if refusal := each.refused_nodes.get(prospect.machine.pool):
                reason = f"the API server refuses the nodes that {each.program} launches: {refusal}"
            prospect = prospect._replace(
                unknowns=(Unknown(f"Pool/{prospect.machine.pool}", reason, Cause.AUTOSCALER),)
            )
        found.append((each.program, prospect))
    return tuple(found)


def why_no_new_node(prospects: Prospects) -> Iterator[str]:
    said = [prospect for _, prospect in prospects]
    if any(each.machine for each in said):
        return
    if refusals := [refusal for each in said for refusal in each.refusals]:
        is_certain = not any(each.unknowns for each in said)
        yield f"No pool {'can' if is_certain else 'is known to'} take it: {_clauses(refusals)}."
    yield from dict.fromkeys(sentence(each.overlooked) for each in said if each.overlooked)


def _clauses(refusals: list[PoolRefusal]) -> str:
    ordered = sorted(refusals, key=lambda each: _NEAREST_FIRST.index(each.bar))
    saying: dict[str, dict[str, None]] = {}
    for each in ordered:
        saying.setdefault(each.clause, {})[f"`{each.pool}`"] = None
    clauses = [f"{one_like_the_others(list(pools))} {clause}" for clause, pools in saying.items()]
    if len(clauses) > _MOST_CLAUSES:
        others = sum(map(len, list(saying.values())[_MOST_CLAUSES - 1 :]))
        clauses[_MOST_CLAUSES - 1 :] = [f"{others:,} more refuse it for other reasons"]
    comma = "; " if any(len(pools) > 1 for pools in saying.values()) else ", "
    return f"{comma}and ".join(filter(None, (comma.join(clauses[:-1]), clauses[-1])))
