"""What might help with a problem: one module for each sort of cause.

A remedy is derived from a problem's typed cause, never from its wording. Deriving one changes nothing in
the run. Nothing here has to be right, since the replay decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from bayplan.apiserver import Refusal
from bayplan.apiserver.managed_fields.conflicts import ApplyConflict
from bayplan.findings.on_node import refused_and_gone, was_refused
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies import (
    admission,
    disruptions,
    gangs,
    kubelet,
    labels,
    nodes,
    placement,
    rollouts,
    upgrades,
    webhooks,
)
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import redirected, sources_of
from bayplan.fixes.remedy import Escalation, Target
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import Job
from bayplan.results.problems import Code, Problem
from bayplan.scheduler.judgement import Judgement
from bayplan.simulation.clients.evict import Obstacle
from bayplan.simulation.run import Run

# The fields that can be patched even in a pod or a Job that exists.
_ALWAYS_OPEN = (
    ("spec", "tolerations"),
    ("spec", "schedulingGates"),
    ("spec", "backoffLimit"),
    ("metadata", "finalizers"),
)


def is_final(run: Run, subject: Object) -> bool:
    """Whether it is a pod or a Job that was there before the change, and so takes next to no patch."""
    return isinstance(subject, Pod | Job) and run.before.store.find(subject.kind, subject.key) is not None


def remedies_for(run: Run, problem: Problem) -> Iterator[Escalation]:
    """The core's and the add-ons' ideas for a problem, less those that its subject would refuse."""
    run = problem.seen_in or run
    final = Target.of(problem.subject) if is_final(run, problem.subject) else None
    for escalation in redirected(FixContext(run, problem), _escalations(run, problem)):
        if all(target != final or path[:2] in _ALWAYS_OPEN for target, path, _ in escalation[0].settings):
            yield escalation


def _escalations(run: Run, problem: Problem) -> Iterator[Escalation]:
    context, cause = FixContext(run, problem), problem.cause
    if isinstance(cause, Unplaced):
        yield from _for_unplaced(context, cause)
    elif isinstance(cause, Refusal):
        yield from _for_refusal(context, cause)
    elif isinstance(cause, tuple) and cause and isinstance(cause[0], Obstacle):
        yield from disruptions.unblock_drain(context, cause)
        yield from upgrades.get_through(context, cause)
    elif derive := _BY_CODE.get(problem.code):
        yield from derive(context)
    if any(each.halt and each.hooks for each in run.shipments):
        from bayplan.fixes.remedies.hooks import let_hook_finish

        yield from let_hook_finish(context)
    for source in sources_of(context):
        yield from source.for_problem(context)


def _for_refusal(context: FixContext, refusal: Refusal) -> Iterator[Escalation]:
    if isinstance(refusal, ApplyConflict):
        from bayplan.fixes.remedies.shipping.conflicts import settle_conflict

        yield from settle_conflict(context, refusal)
    yield from admission.admit(context, refusal)
    yield from webhooks.get_past(context, refusal)
    if context.refused:
        yield from labels.match_own_pods(context)
    elif refusal.excess:
        yield from rollouts.lower_minimum(context)
        yield from rollouts.make_room_first(context)


def _for_failed_pods(context: FixContext) -> Iterator[Escalation]:
    run, problem = context.run, context.problem
    pod = (
        context.sample
        or next(filter(was_refused, context.pods), None)
        or refused_and_gone(run).get(problem.subject.ref)
    )
    if pod:
        yield from _for_kubelet_refusal(FixContext(run, replace(problem, cause=pod)), pod)
    elif problem.code is Code.JOB_FAILED:
        yield from disruptions.more_retries(context)


def _for_lost_node(context: FixContext) -> Iterator[Escalation]:
    yield from kubelet.unpin(context)
    yield from disruptions.delete_dead_nodes(context, _pods_at_fault(context.problem))


def _for_unready(context: FixContext) -> Iterator[Escalation]:
    pods = _pods_at_fault(context.problem)
    # Any new pod is taken to turn ready, so replacing one of the current template would prove nothing.
    yield from rollouts.delete_stuck_pods(context)
    yield from disruptions.remove_finalizers(context, [pod for pod in pods if pod.terminating])
    if pods and pods[0].status.phase == "Pending" and not pods[0].status.container_statuses:
        yield from kubelet.unpin(context)


def _for_held(context: FixContext) -> Iterator[Escalation]:
    from bayplan.fixes.remedies.starting import let_start

    return let_start(context)


def _for_downtime(context: FixContext) -> Iterator[Escalation]:
    return rollouts.more_replicas(context) if context.run.question.action else rollouts.surge_first(context)


def _pods_at_fault(problem: Problem) -> list[Pod]:
    if not isinstance(problem.cause, tuple):
        return []
    return [each for each in problem.cause if isinstance(each, Pod)]


def _for_unplaced(context: FixContext, cause: Unplaced) -> Iterator[Escalation]:
    pod, gang = cause.pods[0], cause.gang
    yield from rollouts.delete_stuck_pods(context)
    yield from rollouts.make_room_first(context)
    yield from rollouts.lower_minimum(context)
    yield from disruptions.surge_nodes(context)
    if gang is None:
        # An old finding's own judgement is from before the change.
        judgement = context.run.world.judge(pod)
        yield from placement.place(context, pod, judgement)
        yield from upgrades.bring_back(context, judgement)
        yield from disruptions.release_holds(context, pod, judgement)
    elif gang.judgement is not None:
        yield from placement.place(context, pod, gang.judgement)
        yield from disruptions.release_holds(context, pod, gang.judgement)
    else:
        yield from gangs.complete_gang(context, gang)
        yield from rollouts.remove_gates(context)
        if cause.wants_a_node:
            yield from nodes.more_nodes(context, pod, Judgement([], {}, {}, None))


def _for_kubelet_refusal(context: FixContext, pod: Pod) -> Iterator[Escalation]:
    node = pod.spec.node_name
    yield from kubelet.unpin(context)
    yield from kubelet.align(context, pod, [node])
    # The kubelet's other checks are the scheduler's filters.
    judgement = context.run.world.judge(pod)
    if context.spec.node_name and node in judgement.rejected:
        yield from placement.unblock(
            context, pod, replace(judgement, rejected={node: judgement.rejected[node]})
        )
    # The scheduler sees no zones, but spreads the pods over more nodes.
    yield from nodes.more_nodes(context, pod, judgement)


# For the problems whose cause does not say enough by its type.
_BY_CODE: dict[Code, Callable[[FixContext], Iterator[Escalation]]] = {
    Code.KUBELET_REFUSED: _for_failed_pods,
    Code.JOB_FAILED: _for_failed_pods,
    Code.CONFIG_MISSING: _for_held,
    Code.RUNS_AS_ROOT: _for_held,
    Code.MULTI_ATTACH: _for_held,
    Code.STUCK_ON_LOST_NODE: _for_lost_node,
    Code.NOT_READY: _for_unready,
    Code.ROLLOUT_STALLED: _for_unready,
    Code.SCHEDULING_GATED: rollouts.remove_gates,
    Code.ZERO_READY: _for_downtime,
    Code.BELOW_FLOOR: _for_downtime,
}
