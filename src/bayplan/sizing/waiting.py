"""The commonest reason why a node stays, a pod that finds no other, told without judging the whole run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.findings.diagnosis import Diagnostician
from bayplan.findings.unschedulable.causes import NodeGroup
from bayplan.objects.pods import Pod
from bayplan.results.problems import Code, Problem
from bayplan.scheduler.cache.lesser import lesser_than
from bayplan.scheduler.framework import PluginError
from bayplan.scheduler.hopes import has_only_built_in_post_filters
from bayplan.scheduler.judgement import Blocker
from bayplan.scheduler.plugins.node_resources_fit import Fit, NodeResourcesFit
from bayplan.scheduler.shape import Shape, shape_key
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, status_of
from bayplan.simulation.world import World
from bayplan.sizing.troubles import waiting_pods
from bayplan.wording import sentence

_ALL = slice(None)
# A node that one of these refuses is out of the question, and is no near miss.
_RULING_OUT = ("NodeUnschedulable", "TaintToleration", "NodeAffinity")


def left_waiting(run: Run, at_first: Mapping[str, WorkloadStatus]) -> Problem | None:
    """The problem of a workload that was sound at first, if the run made a pod of it that finds no node.

    It tells of one that a disk pins, or else of the first by name. Only its first detail is filled in.
    """
    journal, world = run.journal, run.world
    has_disk: dict[str, bool] = {}
    for pod in world.store.pods_on(""):
        is_new = journal.first.get(pod.metadata.uid, pod) is None
        if is_new and pod.active and (ref := journal.subject(pod).ref) in journal.workloads:
            has_disk[ref] = bool(pod.claim_keys)
    if any(at_first[ref].troubled for ref in has_disk if ref in at_first):
        return None
    brief, thorough = Diagnostician(run, unjudged=has_disk), Diagnostician(run)

    def problems(refs: Iterable[str]) -> Iterator[Problem]:
        for subject in filter(None, (current(world.store, journal.workloads[ref]) for ref in sorted(refs))):
            status = status_of(world, subject)
            for problem in filter(waiting_pods, brief.examine(status)):
                if nearest := _full_nodes(world, waiting_pods(problem)):
                    yield replace(problem, details=(sentence(str(nearest)),))
                else:
                    yield from filter(waiting_pods, thorough.examine(status))

    pinned = (each for each in problems(filter(has_disk.get, has_disk)) if each.code is Code.PINNED_BY_DISK)
    return next(chain(pinned, problems(has_disk)), None)


def nothing_can_move(world: World) -> bool:
    """Whether, at rest, no pod could be made or placed after a node with only daemons on it is deleted.

    That takes a domain from the spread constraints and some pods from the quotas, and gives no node room.
    """
    if not fast_paths.enabled or world.api.failed_creates:
        return False
    return all(_lacks_room_everywhere(world, pod) for pod in world.store.pods_on("") if pod.active)


def _lacks_room_everywhere(world: World, pod: Pod) -> bool:
    """Even if it preempted all that it may, and if no rule about other pods held."""
    if (prepared := _prepared(world, pod)) is None:
        return False
    shape, fit = prepared
    lesser = lesser_than(pod.priority, shape.cluster)
    possible = shape.cluster.nodes.everywhere if shape.fixed is None else shape.fixed
    for failure in fit.failures(_ALL, lesser.usage if lesser else None):
        possible = possible & ~failure.refused
    return not possible.any()


def _full_nodes(world: World, pods: tuple[Pod, ...]) -> NodeGroup | None:
    """The first of the groups that a judgement would give, if its nodes plainly lack just one resource."""
    pod = pods[0]
    prepared = _prepared(world, pod) if fast_paths.enabled else None
    if prepared is None or any(shape_key(other) != shape_key(pod) for other in pods[1:]):
        return None
    shape, fit = prepared
    table = shape.cluster.nodes
    in_question, allowed = table.mask(True), table.mask(True)
    for plugin, each in shape.filters:
        if each is not fit:
            allowed &= (passes := each.passes(_ALL))
            if plugin.name in _RULING_OUT:
                in_question &= passes
    short = np.array([failure.refused for failure in fit.failures(_ALL)])
    lacking = short.sum(axis=0)
    by_resource = short & (allowed & (lacking == 1))
    # These have room, and may form a larger group or show that a disk pins the pod.
    roomy = np.count_nonzero(in_question & (lacking == 0))
    sizes = by_resource.sum(axis=1)
    *smaller, largest = sorted(sizes.tolist())
    if largest <= max((roomy, *smaller)) or (roomy and pod.claim_keys) or (allowed & (lacking == 0)).any():
        return None
    rows = np.array(sorted(by_resource[sizes.argmax()].nonzero()[0].tolist(), key=table.names.__getitem__))
    if not table.allocatable(list(fit.wanted)[sizes.argmax()])[rows].all():
        return None
    blockers = [Blocker(NodeResourcesFit.name, said[0]) for said in fit.rejections_at(rows)]
    return NodeGroup([table.names[row] for row in rows.tolist()], [blockers])


def _prepared(world: World, pod: Pod) -> tuple[Shape, Fit] | None:
    """A pod's filters, and the one for room among them. None if they are not all that decides."""
    scheduler = world.scheduler
    profile = scheduler.config.profiles.get(pod.spec.scheduler_name)
    if profile is None or scheduler.gangs or scheduler.cluster.promised or world.autoscalers:
        return None
    try:
        shape = scheduler.shape_of(pod, profile)
    except PluginError:
        return None
    fit = next((each for _, each in shape.filters if type(each) is Fit), None)
    is_plain = not shape.unfit and shape.candidates is None and has_only_built_in_post_filters(profile)
    return (shape, fit) if fit is not None and is_plain and shape.interruption() is None else None
