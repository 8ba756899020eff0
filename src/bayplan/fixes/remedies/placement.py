"""From the blockers of a pod that finds no node to the remedies for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from bayplan.findings.unschedulable.causes import nearest_first
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies import devices, kubelet, labels, neighbours, nodes, requests, room, storage
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import sources_of
from bayplan.fixes.remedy import Escalation
from bayplan.objects.pods import Pod
from bayplan.objects.resources import pod_requests
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import (
    ClaimProblem,
    DeviceShortage,
    LabelMismatch,
    MissingTopology,
    OfThePod,
    PortTaken,
    Rejection,
    Repelled,
    Shortage,
    Skewed,
    Unaccompanied,
    Untolerated,
)

# Of distinct blockers, taken from the nodes that miss most narrowly.
_MOST_BLOCKERS = 8


def place(context: FixContext, pod: Pod, judgement: Judgement) -> Iterator[Escalation]:
    """The remedies for a pod that finds no node: in its own spec first, and then in the nodes."""
    yield from unblock(context, pod, judgement)
    yield from nodes.uncordon(context, judgement)
    yield from nodes.more_nodes(context, pod, judgement)


def unblock(context: FixContext, pod: Pod, judgement: Judgement) -> Iterator[Escalation]:
    """The remedies for each distinct blocker, beginning with the nearest node's."""
    if not context.written():
        # A gang of several workloads has no one template to change.
        return
    met: dict[object, dict[str, Rejection]] = defaultdict(dict)
    for node in nearest_first(judgement):
        for rejection in _foremost([each.rejection for each in judgement.rejected[node]]):
            met[_topic(rejection)][node] = rejection
    for resource, free in _room_on_new_nodes(context, pod).items():
        yield from requests.smaller_request(context, pod, resource, free)
    for said in islice(met.values(), _MOST_BLOCKERS):
        yield from _remedies(context, pod, said)
        for source in sources_of(context):
            yield from source.for_rejection(context, pod, next(iter(said.values())))


def _foremost(said: list[Rejection]) -> list[Rejection]:
    """What to mend first for one node. The search comes to the rest if that moves the problem.

    The taints of a node that the pod does not select are beside the point, and so is its room.
    """
    if not any(isinstance(each, LabelMismatch) for each in said):
        return said
    return [each for each in said if isinstance(each, LabelMismatch | ClaimProblem | OfThePod)]


def _room_on_new_nodes(context: FixContext, pod: Pod) -> dict[str, dict[str, int]]:
    """By each resource of which the pod asks too much: what a new node of each pool would have for it."""
    cause, wanted = context.problem.cause, pod_requests(pod.spec)
    rooms: dict[str, dict[str, int]] = defaultdict(dict)
    for refusal in cause.refusals if isinstance(cause, Unplaced) else ():
        for resource, left in refusal.room.items():
            if left < wanted.get(resource, 0):
                rooms[resource][f"pool/{refusal.pool}"] = left
    return rooms


def _topic(rejection: Rejection) -> object:
    """What makes rejections by different nodes the same blocker."""
    match rejection:
        case LabelMismatch():
            return rejection.rule, rejection.requirement
        case Untolerated():
            return str(rejection.taint)
        case Skewed():
            return rejection.constraint
        case Repelled() | Unaccompanied():
            return rejection.reason, rejection.term
        case PortTaken():
            return rejection.port, rejection.protocol
        case ClaimProblem():
            return rejection.claim, rejection.kind
    return rejection.reason


def _remedies(context: FixContext, pod: Pod, said: dict[str, Rejection]) -> Iterator[Escalation]:
    """The remedies for one blocker. `said` is that blocker as each node has it."""
    match first := next(iter(said.values())):
        case Shortage():
            free = {node: each.free for node, each in said.items() if isinstance(each, Shortage)}
            yield from room.outrank(context, pod, list(free))
            if first.resource == "cpu":
                yield from room.smaller_init_containers(context, pod, next(iter(free)))
            yield from requests.smaller_request(context, pod, first.resource, free)
        case DeviceShortage():
            shortages = (each for each in said.values() if isinstance(each, DeviceShortage))
            yield from devices.ask_for_less(context, max(shortages, key=lambda each: each.matching))
        case OfThePod():
            yield from devices.correct_names(context, first)
        case Untolerated():
            yield from labels.tolerate(context, first.taint)
        case LabelMismatch():
            yield from labels.select_nodes(context, first, list(said))
        case MissingTopology() | Unaccompanied() | Repelled() | Skewed() | PortTaken():
            yield from _among_neighbours(context, said)
        case ClaimProblem():
            yield from storage.provide(context, pod, first)
        # The reason is that of the NodeResourceTopologyMatch plugin upstream.
        case Rejection(reason=reason) if reason.startswith("cannot align"):
            yield from kubelet.align(context, pod, said)


def _among_neighbours(context: FixContext, said: dict[str, Rejection]) -> Iterator[Escalation]:
    match first := next(iter(said.values())):
        case MissingTopology():
            yield from labels.find_topology(context, first.key)
        case Unaccompanied():
            yield from labels.find_company(context, first.term)
            yield from neighbours.prefer(context, first.term, anti=False)
        case Repelled(own=True):
            yield from neighbours.per_revision(context, first.term)
            yield from neighbours.prefer(context, first.term, anti=True)
        case Skewed():
            skews = (each for each in said.values() if isinstance(each, Skewed))
            yield from neighbours.spread(context, min(skews, key=lambda each: each.count))
        case PortTaken():
            yield from neighbours.host_port(context, first, list(said))
