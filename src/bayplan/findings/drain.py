"""Why a drain does not finish."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import astuple, replace

from bayplan.controllers.operated.budgets import doubt_about
from bayplan.controllers.workloads.progress import pinned_by_template
from bayplan.objects.meta import Object, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.results.nodes import DrainedNode
from bayplan.results.problems import Code, Problem
from bayplan.simulation.clients.evict import CORDON, NodeDrain, Obstacle
from bayplan.simulation.question import Drain
from bayplan.simulation.run import Run
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, duration, listing

_OBJECTIONS = {
    "daemonset": "a DaemonSet manages the pod",
    "missing-daemonset": "kubectl finds no DaemonSet of the name that the pod gives",
    "emptydir": "the pod has an emptyDir volume, whose data would be lost",
    "unmanaged": "no controller would make the pod again",
}
_TO_SETTLE = (
    "If its operator lifts it, name it with --assume-harmless."
    " If not, give --operator a table that says `budgets: fixed` of its owner."
)


def drained_nodes(run: Run) -> tuple[DrainedNode, ...] | None:
    if run.drain is None:
        return None

    def row(node: NodeDrain) -> DrainedNode:
        moments = node.began, node.ended, node.back
        times = (None if each is None else (each - run.started).total_seconds() for each in moments)
        return DrainedNode(node.name, "drained" if node.drained else "stalled", len(node.removed), *times)

    return *map(row, run.drain.nodes), *[DrainedNode(name, "not-reached") for name in run.drain.not_reached]


def drain_problems(run: Run, unknowns_about: Callable[[str], Sequence[Unknown]]) -> Iterator[Problem]:
    """One for each workload and cause, however many pods and nodes it concerns.

    `unknowns_about` gives, by a workload's ref, why it may get the pods that it lacks after all.
    """
    action = run.question.action
    if run.drain is None or not isinstance(action, Drain):
        return
    groups = _grouped(run, action)
    if run.past_stall is not None:
        for key, (_, further) in _grouped(run.past_stall.end, action).items():
            if key in groups:
                groups[key][1].extend(further)
    for subject, obstacles in groups.values():
        if obstacles[0].cause == "returns":
            yield _returning(subject, obstacles, run, action)
            continue
        awaited = {run.journal.subject(pod).ref for pod in _awaited(obstacles[0])}
        unknowns = tuple(dict.fromkeys(unknown for ref in sorted(awaited) for unknown in unknowns_about(ref)))
        code, summary, details = _explain(obstacles, action.options.timeout, is_certain=not unknowns)
        related = _related(obstacles, action)
        if code is not Code.BUDGET_EXHAUSTED:
            unknowns = ()
        if obstacles[0].cause == "budget" and any(each.withheld for each in obstacles[0].budgets):
            yield replace(_withheld(subject, obstacles, unknowns), related=related)
            continue
        if code is Code.BUDGET_NEVER_ALLOWS and (doubt := _doubt(obstacles[0], run)):
            summary, details, unknowns = _as_it_stands(obstacles, doubt), (*details, _TO_SETTLE), (doubt,)
        yield Problem(
            code,
            subject,
            summary,
            details,
            cause=tuple(obstacles),
            related=related,
            unknowns=unknowns,
        )


def _withheld(subject: Object, obstacles: list[Obstacle], unknowns: tuple[Unknown, ...]) -> Problem:
    """For a budget whose operator is played, and has said why it stays shut."""
    budget = obstacles[0].budgets[0]
    assert budget.withheld is not None
    _, _, why, detail, by_design, doubt = astuple(budget.withheld)
    nodes = listing(_nodes_of(obstacles))
    pods = listing([each.pod.metadata.name for each in obstacles], 2)
    return Problem(
        Code.BUDGET_NEVER_ALLOWS if by_design else Code.BUDGET_EXHAUSTED,
        subject,
        f"{pods} {'may not' if doubt else 'cannot'} be evicted from {nodes}: {why}.",
        (detail,) if detail else (),
        cause=tuple(obstacles),
        unknowns=(Unknown(budget.ref, doubt, Cause.NOT_IN_INPUT),) if doubt else unknowns,
    )


def _grouped(run: Run, action: Drain) -> dict[tuple[str, str], tuple[Object, list[Obstacle]]]:
    groups: dict[tuple[str, str], tuple[Object, list[Obstacle]]] = {}
    for node in run.drain.nodes if run.drain else ():
        # `size` deletes the nodes that it drains, and with them what came back.
        is_there = action.reboot or run.world.store.get(Node, node.name) is not None
        for obstacle in (*node.obstacles, *(node.returned if is_there else ())):
            subject = run.journal.subject(obstacle.pod)
            groups.setdefault((subject.ref, obstacle.cause), (subject, []))[1].append(obstacle)
    return groups


def obstacles_of(problem: Problem) -> tuple[Obstacle, ...]:
    """Empty for a problem that is not one of these."""
    cause = problem.cause
    return cause if isinstance(cause, tuple) and cause and isinstance(cause[0], Obstacle) else ()


def _nodes_of(obstacles: list[Obstacle]) -> list[str]:
    return list(dict.fromkeys(each.pod.spec.node_name for each in obstacles))


def _related(obstacles: list[Obstacle], action: Drain) -> tuple[str, ...]:
    """The budgets and, in an upgrade, all the nodes, of which a summary names only the first."""
    nodes = _nodes_of(obstacles) if action.rolling else ()
    return *[budget.ref for budget in obstacles[0].budgets], *[f"Node/{name}" for name in nodes]


def _returning(subject: Object, obstacles: list[Obstacle], run: Run, action: Drain) -> Problem:
    nodes = listing(_nodes_of(obstacles))
    pod, number = obstacles[0].pod, len(obstacles)
    toleration = next((each for each in pod.spec.tolerations if each.tolerates(CORDON)), None)
    if toleration is None or pinned_by_template(run.world.store, pod):
        why = "the nodeName that it is made with passes the scheduler by"
    elif toleration.key:
        why = f"it tolerates {toleration.key}"
    else:
        why = f"it tolerates every {toleration.effect + ' ' if toleration.effect else ''}taint"
    comes = agree(number, "A new pod comes", "New pods come")
    summary = f"{comes} straight back to {nodes} in spite of the cordon: {why}."
    if action.reboot:
        detail = "It goes down with the node, and starts again when that is back."
    else:
        detail = "kubectl exits 0 all the same, but a managed upgrade waits for an empty node, and fails."
    lasts, related = not action.reboot, _related(obstacles, action)
    return Problem(Code.POD_RETURNS, subject, summary, (detail,), lasts, tuple(obstacles), related)


def _doubt(obstacle: Obstacle, run: Run) -> Unknown | None:
    return doubt_about(run.world.api, obstacle.budgets[0], obstacle.pod)


def _as_it_stands(obstacles: list[Obstacle], doubt: Unknown) -> str:
    nodes = listing(_nodes_of(obstacles))
    pods = listing([each.pod.metadata.name for each in obstacles], 2)
    return f"{pods} cannot be evicted from {nodes} while {doubt.object} stays as it is."


def _awaited(obstacle: Obstacle) -> list[Pod]:
    """A shut budget's pods that are not ready. If it has none, pods like the held one are missing."""
    if obstacle.cause != "budget" or not obstacle.budgets:
        return []
    return list(obstacle.lacking) or [obstacle.pod]


def _explain(
    obstacles: list[Obstacle], timeout: float, *, is_certain: bool
) -> tuple[Code, str, tuple[str, ...]]:
    first = obstacles[0]
    nodes = listing(_nodes_of(obstacles))
    pods = listing([each.pod.metadata.name for each in obstacles], 2)
    if first.flags:
        summary = (
            f"kubectl refuses to drain {nodes} without {listing(first.flags)}: {_OBJECTIONS[first.cause]}."
        )
        return Code.DRAIN_NEEDS_FLAG, summary, ()
    if first.cause == "overlapping-budgets":
        names = listing([budget.metadata.name for budget in first.budgets])
        summary = f"{pods} cannot be evicted from {nodes}: the PodDisruptionBudgets {names} overlap."
        detail = "The Eviction API refuses a pod that more than one budget selects, whatever they allow."
        return Code.OVERLAPPING_BUDGETS, summary, (detail,)
    if first.cause == "budget" and first.budgets:
        return _budget(first, f"{pods} cannot be evicted from {nodes}", timeout, is_certain)
    meta = first.pod.metadata
    why = {
        "finalizer": f"the finalizer {listing(meta.finalizers)} holds the pod",
        "dead-node": "the node's kubelet is not there to confirm that the pod has stopped",
    }.get(
        first.cause,
        f"the timeout of {duration(timeout)} ends before the grace period of"
        f" {duration(meta.deletion_grace_period_seconds or 0)}, if the pod uses all of it",
    )
    return Code.DRAIN_UNFINISHED, f"kubectl waits in vain for {pods} to leave {nodes}: {why}.", ()


def _budget(
    obstacle: Obstacle, stuck: str, timeout: float, is_certain: bool
) -> tuple[Code, str, tuple[str, ...]]:
    budget, pod, lacking = obstacle.budgets[0], obstacle.pod, obstacle.lacking
    spec, status, name = budget.spec, budget.status, f"PodDisruptionBudget {budget.metadata.name}"
    rule = (
        f"minAvailable {spec.min_available}"
        if spec.max_unavailable is None
        else f"maxUnavailable {spec.max_unavailable}"
    )
    condition = find_condition(status.conditions, "DisruptionAllowed")
    never = f"{stuck}: {name} can never allow an eviction."
    if condition is not None and condition.reason == "SyncFailed":
        return Code.BUDGET_NEVER_ALLOWS, never, (f"Its {rule} cannot be worked out: {condition.message}.",)
    if status.expected_pods == 0:
        why = "It sets neither minAvailable nor maxUnavailable."
        if (spec.min_available, spec.max_unavailable) != (None, None):
            why = f"Its {rule} is counted from the replicas of its pods' controllers, and there are none."
        return Code.BUDGET_NEVER_ALLOWS, never, (why,)
    needs = f"{count(status.desired_healthy, 'healthy pod')}"
    if status.desired_healthy >= status.expected_pods:
        there = f"there {agree(status.expected_pods, 'is', 'are')} only {status.expected_pods:,} in all"
        return Code.BUDGET_NEVER_ALLOWS, never, (f"With {rule} it needs {needs}, and {there}.",)
    summary = f"{stuck}: {name} ({rule}) needs {needs} and has {status.current_healthy:,}, so none may go."
    shut = "It never reopens, because" if is_certain else "It stays shut while"
    if not pod.ready:
        why = "Even an unready pod is protected then, unless unhealthyPodEvictionPolicy is AlwaysAllow."
    elif waiting := [each.metadata.name for each in lacking if not each.spec.node_name]:
        why = f"{shut} {listing(waiting, 2)} {agree(len(waiting), 'finds', 'find')} no node."
    elif unready := [each.metadata.name for each in lacking]:
        why = f"{shut} {listing(unready, 2)} {agree(len(unready), 'stays', 'stay')} unready."
    elif timeout:
        why = f"The timeout of {duration(timeout)} ends before enough replacements are ready."
    else:
        why = f"{shut} the missing pods are not made again."
    return Code.BUDGET_EXHAUSTED, summary, (why,)
