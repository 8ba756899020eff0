"""What keeps a drain from finishing, or a pod on a dead node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.fixes.remedies.budgets import leave_out_uncounted
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.rollouts import more_replicas
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target, thinned
from bayplan.kubelet.starting.holds import OUT_OF_SERVICE, OUT_OF_SERVICE_TAINT
from bayplan.objects.codec import to_builtins
from bayplan.objects.kinds import is_custom
from bayplan.objects.nodes import HOSTNAME, Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.selectors import Requirement
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import ClaimProblem, Repelled
from bayplan.simulation.clients.evict import Obstacle
from bayplan.simulation.question import Drain, Outage
from bayplan.simulation.subjects import lost_node
from bayplan.wording import agree, count, duration, listing


class _Cost(NamedTuple):
    harm: Harm
    gives_up: str


_FLAGS = {
    "--ignore-daemonsets": _Cost(Harm.NOTHING, "DaemonSet pods keep running on the node"),
    "--delete-emptydir-data": _Cost(Harm.DOWNTIME, "what the pods keep in emptyDir volumes is lost"),
    "--force": _Cost(Harm.LOSS, "pods that have no controller are lost for good"),
    "--disable-eviction": _Cost(
        Harm.LOSS,
        "every disruption budget is ignored, so all pods of a node stop at once",
    ),
}
_TIMEOUTS_S = (60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
_MOST_RETRIES = 32
_DETACHED_AT_ONCE = (
    "its pods are removed and their disks detached at once, which can corrupt them if the machine still runs:"
    " make sure that it is off, and remove the taint when it is back"
)
_ONLY_WHEN_OFF = "if a machine still runs, its pods run twice: make sure that it is off"


def _flags(flags: Sequence[str]) -> Escalation:
    harm = max(_FLAGS[flag].harm for flag in flags)
    gives_up = "; ".join(_FLAGS[flag].gives_up for flag in flags)
    options = tuple((flag.removeprefix("--").replace("-", "_"), True) for flag in flags)
    return [Remedy("flags", " ".join(flags), harm, f"drain with {listing(flags)}", gives_up, flags=options)]


def unblock_drain(context: FixContext, obstacles: Sequence[Obstacle]) -> Iterator[Escalation]:
    first, action, result = obstacles[0], context.run.question.action, context.run.drain
    assert isinstance(action, Drain)
    assert result is not None
    if first.flags:
        # kubectl evicts nothing until it has every flag that it asks for.
        needed = {flag for node in result.nodes for each in node.obstacles for flag in each.flags}
        if context.problem.seen_in:
            needed = {flag for each in obstacles for flag in each.flags}
        yield _flags([flag for flag in _FLAGS if flag in needed])
        return
    if first.cause in ("budget", "grace-period") and (timeout := action.options.timeout):
        yield [_timeout(seconds) for seconds in (*[each for each in _TIMEOUTS_S if each > timeout], 0)]
    if first.cause == "finalizer":
        yield from remove_finalizers(context, [each.pod for each in obstacles])
    elif first.cause == "dead-node" and not action.options.skip_wait_for_delete_timeout:
        summary, flag = "drain with --skip-wait-for-delete-timeout 60", ("skip_wait_for_delete_timeout", 60)
        gives_up = "the drain reports success, though the pods stay Terminating and may still run"
        yield [Remedy("skip wait", "", Harm.MARGIN, summary, gives_up, flags=(flag,))]
    elif first.cause == "overlapping-budgets":
        yield from keep_one_budget(context, first.budgets)
    elif first.cause == "budget" and first.budgets and first.budgets[0].withheld is None:
        yield from leave_out_uncounted(context, first.budgets[0])
        if first.pod.ready:
            yield from more_replicas(context)
        yield from loosen_budget(first.budgets[0], first.pod)
    if first.budgets and first.budgets[0].withheld is None:
        yield _flags(["--disable-eviction"])


def _timeout(seconds: int) -> Remedy:
    summary = f"drain with --timeout {duration(seconds)}"
    return Remedy(
        "timeout", "", Harm.NOTHING, summary, "the drain takes longer", flags=(("timeout", seconds),)
    )


def loosen_budget(budget: PodDisruptionBudget, pod: Pod) -> Iterator[Escalation]:
    spec, status, name, target = budget.spec, budget.status, budget.metadata.name, Target.of(budget)
    if not pod.ready and spec.unhealthy_pod_eviction_policy != "AlwaysAllow":
        summary = f"set unhealthyPodEvictionPolicy to AlwaysAllow in the budget {name}"
        setting = Setting(target, ("spec", "unhealthyPodEvictionPolicy"), "AlwaysAllow")
        gives_up = "an unready pod can be evicted before it has recovered"
        yield [Remedy("unhealthy", name, Harm.TECHNICALITY, summary, gives_up, (setting,))]
    total = status.expected_pods or status.current_healthy
    # Only a plain minAvailable can be worked out for pods whose controller has no replicas to read.
    as_minimum = isinstance(spec.min_available, int) or not status.expected_pods

    def step(kept: int) -> Remedy:
        fields = {"minAvailable": spec.min_available, "maxUnavailable": spec.max_unavailable}
        field, number = ("minAvailable", kept) if as_minimum else ("maxUnavailable", total - kept)
        values = {other: None for other, value in fields.items() if value is not None} | {field: number}
        settings = tuple(Setting(target, ("spec", each), value) for each, value in values.items())
        gives_up = f"{total - kept:,} of {count(total, 'pod')} may be down in a drain"
        if not kept:
            gives_up = f"{agree(total, 'its only pod', 'all its pods')} may be down in a drain"
        harm = Harm.LOOSER_RULE if kept else Harm.DOWNTIME
        return Remedy(
            "budget", name, harm, f"set {field} to {number} in the budget {name}", gives_up, settings
        )

    most = min(status.desired_healthy or total, total) - 1
    if steps := thinned(range(most, -1, -1)):
        yield list(map(step, steps))


def keep_one_budget(context: FixContext, budgets: Sequence[PodDisruptionBudget]) -> Iterator[Escalation]:
    """Leave a pod with one budget. The one that selects the fewest pods is taken to be its own."""

    def breadth(budget: PodDisruptionBudget) -> tuple[int, int, str]:
        selector = budget.spec.selector
        pods = context.store.select_pods(context.namespace, selector)
        return len(pods), -len(selector.requirements if selector else ()), budget.key

    own, *others = sorted(budgets, key=breadth)
    names = listing([each.metadata.name for each in others])
    wider = [each.spec.selector.requirements if each.spec.selector else () for each in others]
    marks = own.spec.selector.requirements if own.spec.selector else ()
    mark = next((m for m in marks if m.operator == "In" and all(m not in rules for rules in wider)), None)
    if mark is not None:
        without, path = Requirement(mark.key, "NotIn", mark.values), ("spec", "selector")
        # A patch replaces a budget's selector whole.
        selectors = (to_builtins(each.spec.selector) or {} for each in others)
        narrowed = (
            s | {"matchExpressions": [*s.get("matchExpressions", ()), to_builtins(without)]}
            for s in selectors
        )
        settings = tuple(Setting(Target.of(each), path, s) for each, s in zip(others, narrowed, strict=True))
        summary = f"leave the pods with {mark} out of the budget {names}"
        gives_up = f"only the budget {own.metadata.name} protects those pods"
        yield [Remedy("overlap", own.key, Harm.TECHNICALITY, summary, gives_up, settings)]
    # Keeping the widest leaves the fewest pods with no budget.
    *narrower, widest = own, *others
    names, deletes = listing([each.metadata.name for each in narrower]), tuple(map(Target.of, narrower))
    gives_up = f"only the budget {widest.metadata.name} protects those pods"
    yield [
        Remedy(
            "no budget", own.key, Harm.RULE_DROPPED, f"delete the budget {names}", gives_up, deletes=deletes
        )
    ]


def remove_finalizers(context: FixContext, pods: Sequence[Pod]) -> Iterator[Escalation]:
    if held := [
        pod for pod in pods if pod.metadata.finalizers and context.run.before.store.get(Pod, pod.key)
    ]:
        finalizers = listing(held[0].metadata.finalizers)
        summary = f"remove the finalizer {finalizers} from {listing([pod.metadata.name for pod in held])}"
        settings = tuple(Setting(Target.of(pod), ("metadata", "finalizers"), None) for pod in held)
        yield [
            Remedy(
                "finalizer", "", Harm.LOSS, summary, "the clean-up that it waits for is never done", settings
            )
        ]


def surge_nodes(context: FixContext) -> Iterator[Escalation]:
    action = context.run.question.action
    if isinstance(action, Drain) and action.rolling and not action.reboot:
        yield [
            Remedy(
                "surge",
                "",
                Harm.MARGIN,
                f"upgrade with --surge {surge}",
                f"it takes {count(surge, 'extra machine')} during the upgrade",
                flags=(("surge", surge),),
            )
            for surge in range(action.surge + 1, action.surge + 9)
        ]


def release_holds(context: FixContext, pod: Pod, judgement: Judgement) -> Iterator[Escalation]:
    """Delete the dead nodes whose pods are in this pod's way.

    Pods that linger on a dead node keep their devices and claims, and repel others from their zone.
    """
    said = [rejection for each in judgement.rejected.values() for _, rejection in each]
    in_use = {each.claim for each in said if isinstance(each, ClaimProblem) and each.kind == "in-use"}
    terms = {each.term for each in said if isinstance(each, Repelled) and each.term.topology_key != HOSTNAME}
    if not (pod.spec.resource_claims or in_use or terms):
        return
    dead = (node.key for node in context.store.all(Node) if lost_node(context.run.world, node.key))
    holders = [
        each
        for name in dead
        for each in context.store.pods_on(name)
        if (pod.spec.resource_claims and each.spec.resource_claims)
        or not in_use.isdisjoint(each.claim_keys)
        or (terms and each.terminating)
    ]
    if holders:
        yield from delete_dead_nodes(context, holders)


def more_retries(context: FixContext) -> Iterator[Escalation]:
    """Raise the retries of a job that fails because a drain or an outage takes its pods."""
    subject, run = context.subject, context.run
    kind = workload_kind(subject)
    if run.question.action is None or kind is None or (retries := kind.retries(subject)) is None:
        return
    # A Job's limit is one of the few fields that it lets change.
    if kind.is_immutable and is_custom(subject.group_kind) and run.before.store.find(*subject.identity):
        return
    now, path = retries
    gives_up = "the work of its lost pods is done again, and a real fault is retried too"
    yield [
        Remedy(
            "retries",
            "",
            Harm.MARGIN,
            f"set {'.'.join(map(str, path[1:]))} to {number}",
            gives_up,
            (context.setting(path, number),),
        )
        for number in range(now + 1, now + _MOST_RETRIES + 1)
    ]


def _out_of_service(context: FixContext, pods: Sequence[Pod]) -> Iterator[Escalation]:
    """For nodes that are down before the question. On a node that is up, the taint would be a drain."""
    found = (
        context.run.before.store.get(Node, name) for name in sorted({pod.spec.node_name for pod in pods})
    )
    nodes = [node for node in found if node and not node.ready]
    if nodes and not any(taint.key == OUT_OF_SERVICE for node in nodes for taint in node.spec.taints):
        taint = OUT_OF_SERVICE_TAINT
        # A patch replaces a node's taints whole.
        settings = tuple(
            Setting(Target.of(node), ("spec", "taints"), to_builtins([*node.spec.taints, taint]))
            for node in nodes
        )
        summary = f"taint {listing([node.key for node in nodes])} with {taint}"
        yield [Remedy("out of service", "", Harm.MARGIN, summary, _DETACHED_AT_ONCE, settings)]


def delete_dead_nodes(context: FixContext, pods: Sequence[Pod]) -> Iterator[Escalation]:
    action = context.run.question.action
    yield from _out_of_service(context, pods)
    if isinstance(action, Outage) and not action.deleted:
        summary = "delete the Node objects of the dead machines"
        yield [Remedy("dead nodes", "", Harm.MARGIN, summary, _ONLY_WHEN_OFF, flags=(("deleted", True),))]
        if not action.out_of_service:
            summary, flag = "give the dead nodes the out-of-service taint", ("out_of_service", True)
            yield [Remedy("out of service", "", Harm.MARGIN, summary, _DETACHED_AT_ONCE, flags=(flag,))]
    elif action is None:
        found = (
            context.run.before.store.get(Node, name) for name in sorted({pod.spec.node_name for pod in pods})
        )
        if nodes := tuple(Target.of(node) for node in found if node):
            summary = f"delete the Node {listing([node.name for node in nodes])}"
            yield [Remedy("dead nodes", "", Harm.MARGIN, summary, _ONLY_WHEN_OFF, deletes=nodes)]
