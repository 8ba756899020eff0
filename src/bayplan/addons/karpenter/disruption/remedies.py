"""What might let a drift, or the deletion of a node, finish."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import cast

from msgspec.structs import replace

from bayplan.addons.karpenter.disruption.aftermath import Stall
from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, LimitExcess, Snag
from bayplan.addons.karpenter.disruption.budgets import Allowance, Motive
from bayplan.addons.karpenter.names import DO_NOT_DISRUPT
from bayplan.addons.karpenter.provisioning.refusals import OverLimit, amount
from bayplan.addons.karpenter.views import NodePool
from bayplan.apiserver.documents import field_at, live_document
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.disruptions import keep_one_budget, loosen_budget
from bayplan.fixes.remedies.labels import tolerate
from bayplan.fixes.remedies.rollouts import more_replicas
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Taint
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.quantity import readable
from bayplan.scheduler.cache.demand import to_millis
from bayplan.simulation.autoscaling.records import PoolRefusal, Prospect
from bayplan.simulation.subjects import subject_of
from bayplan.wording import agree, listing

# A fix that edits more workloads, or more budgets, than this is of no use to anyone.
_MOST_EDITED = 8
# How many nodes of the least size a higher limit makes room for.
_LIMIT_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_CONSOLIDATIONS = (Motive.EMPTY.value, Motive.UNDERUTILIZED.value)


class _StallRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterator[Escalation]:
        if isinstance(stall := context.problem.cause, Stall):
            for snag, derive in _BY_SNAG.items():
                if alike := [each for each in stall.blockers if each.snag is snag]:
                    yield from derive(context, alike)
            yield from _keep_template(context)


def _about(context: FixContext, subject: Object) -> FixContext:
    return FixContext(context.run, replace(context.problem, subject=subject, cause=None))


def _workloads(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> list[FixContext]:
    """Those of their pods. None if they are too many, or one is a bare pod."""
    found = {(top := subject_of(context.store, each.pod)).ref: top for each in blockers if each.pod}
    if len(found) > _MOST_EDITED or any(isinstance(each, Pod) for each in found.values()):
        return []
    return [_about(context, each) for each in found.values()]


def _open_budgets(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    allowance, pool = cast("Allowance", blockers[0].facts), blockers[0].objects[0]
    least = len(allowance.unready) + 1
    shut = [each.budget for each in allowance.rules if each.nodes < least and each.is_valid]
    if not shut or not isinstance(pool, NodePool):
        return
    # Each keeps its hold on consolidation, and one more is for drift alone.
    budgets = []
    for each in pool.spec.disruption.budgets:
        written = to_builtins(each) | {"nodes": str(each.nodes)}
        if each not in shut:
            budgets.append(written)
        elif others := [reason for reason in each.reasons or _CONSOLIDATIONS if reason != Motive.DRIFTED]:
            budgets.append(written | {"reasons": others})
    budgets.append({"nodes": str(least), "reasons": [Motive.DRIFTED.value]})
    nodes = amount("nodes", least)
    setting = _about(context, pool).setting(("spec", "disruption", "budgets"), budgets)
    summary = f"give {pool.key} a budget of {nodes} for the reason Drifted"
    gives_up = "its nodes are replaced whenever they drift, and their pods restart"
    yield [Remedy("pool budget", pool.key, Harm.MARGIN, summary, gives_up, (setting,))]


def _unannotate(context: FixContext, objects: Sequence[Object], noun: str) -> Iterator[Escalation]:
    if all(context.run.before.store.find(*each.identity) for each in objects):
        path = ("metadata", "annotations", DO_NOT_DISRUPT)
        names = f"{agree(len(objects), noun, noun + 's')} {listing([each.key for each in objects])}"
        settings = tuple(Setting(Target.of(each), path, None) for each in objects)
        gives_up = "the pods that it protects are evicted: ask whoever set it"
        summary = f"remove {DO_NOT_DISRUPT} from the {names}"
        yield [Remedy("do not disrupt", noun, Harm.RULE_DROPPED, summary, gives_up, settings)]


def _unannotate_nodes(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    return _unannotate(context, [each.objects[0] for each in blockers], "node")


def _unannotate_pods(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    yield from _unannotate(context, [each.pod for each in blockers if each.pod], "pod")
    if workloads := _workloads(context, blockers):
        settings = tuple(each.pod_metadata("false", "annotations", DO_NOT_DISRUPT) for each in workloads)
        summary = f'set {DO_NOT_DISRUPT} to "false"'
        gives_up = "the pods restart, and Karpenter may evict them from then on: ask whoever set it"
        yield [Remedy("do not disrupt template", "", Harm.DOWNTIME, summary, gives_up, settings)]


def _by_budgets(blockers: Sequence[DisruptionBlocker]) -> Iterator[tuple[Pod, list[PodDisruptionBudget]]]:
    distinct = {tuple(obj.ref for obj in each.objects): each for each in blockers}
    for each in islice(distinct.values(), _MOST_EDITED):
        if each.pod is not None:
            yield each.pod, cast("list[PodDisruptionBudget]", list(each.objects))


def _open_pdbs(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    for pod, budgets in _by_budgets(blockers):
        if pod.ready:
            ref = (owner := _about(context, subject_of(context.store, pod))).subject.ref
            for steps in more_replicas(owner):
                yield [replace(each, topic=ref) for each in steps]
        yield from loosen_budget(budgets[0], pod)


def _part_pdbs(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    for pod, budgets in _by_budgets(blockers):
        yield from keep_one_budget(_about(context, pod), budgets)


def _raise_limits(context: FixContext, pool: NodePool, over: OverLimit) -> Iterator[Escalation]:
    limits, about = pool.spec.limits, _about(context, pool)

    def step(many: int) -> Remedy:
        wanted = {name: used + many * over.needed[name] for name, used in over.used.items()}
        higher = {name: units for name, units in wanted.items() if to_millis(name, units) > limits[name]}
        settings = tuple(
            about.setting(("spec", "limits", name), readable(name, to_millis(name, units)))
            for name, units in higher.items()
        )
        summary = f"raise the limit of {pool.key} to {listing([amount(*each) for each in higher.items()])}"
        return Remedy("pool limit", pool.key, Harm.MACHINES, summary, "the pool may cost more", settings)

    if steps := [each for each in map(step, _LIMIT_STEPS) if each.settings]:
        yield steps


def _lift_excess(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    resource, used, limit = cast("LimitExcess", blockers[0].facts)
    over = OverLimit({resource: limit}, {resource: used - limit})
    return _raise_limits(context, cast("NodePool", blockers[0].objects[0]), over)


def _refusals(blocker: DisruptionBlocker) -> tuple[PoolRefusal, ...]:
    return cast("Prospect", blocker.facts).refusals


def _find_places(context: FixContext, blockers: Sequence[DisruptionBlocker]) -> Iterator[Escalation]:
    refusals = [each for blocker in blockers for each in _refusals(blocker)]
    limited = {each.pool: each.facts for each in refusals if isinstance(each.facts, OverLimit)}
    for name, over in limited.items():
        if pool := context.store.get(NodePool, name):
            yield from _raise_limits(context, pool, over)
    own = (each.facts for each in refusals if each.ref == context.subject.ref)
    for taint in dict.fromkeys(each for each in own if isinstance(each, Taint)):
        repelled = [each for each in blockers if any(refusal.facts == taint for refusal in _refusals(each))]
        workloads = _workloads(context, repelled)
        if ideas := [steps[0] for each in workloads for steps in tolerate(each, taint)]:
            settings = tuple(setting for each in ideas for setting in each.settings)
            gives_up = f"those workloads restart, and take room on the nodes that {taint.key} sets aside"
            yield [replace(ideas[0], gives_up=gives_up, settings=settings)]


def _keep_template(context: FixContext) -> Iterator[Escalation]:
    """The last resort: the part of the change that drifts the nodes is left out."""
    pool, before = context.subject, context.run.before.store.get(NodePool, context.name)
    if not isinstance(pool, NodePool) or before is None:
        return
    old, new = live_document(before), context.document
    settings = [
        context.setting(("spec", "template", part, name), was.get(name))
        for part in ("metadata", "spec")
        for was, now in [[field_at(each, "spec", "template", part) or {} for each in (old, new)]]
        for name in sorted(was.keys() | now.keys())
        if was.get(name) != now.get(name)
    ]
    if settings and before.spec.template != pool.spec.template:
        fields = listing([str(each.path[-1]) for each in settings])
        summary = f"do not change the {fields} of {pool.key}"
        gives_up = "that part of the change is not made, though a second NodePool could have it without drift"
        yield [Remedy("no drift", pool.key, Harm.LOSS, summary, gives_up, tuple(settings))]


_BY_SNAG: dict[Snag, Callable[[FixContext, Sequence[DisruptionBlocker]], Iterator[Escalation]]] = {
    Snag.POOL_BUDGET: _open_budgets,
    Snag.NODE_ANNOTATED: _unannotate_nodes,
    Snag.POD_ANNOTATED: _unannotate_pods,
    Snag.OVERLAPPING_PDBS: _part_pdbs,
    Snag.PDB: _open_pdbs,
    Snag.NO_PLACE: _find_places,
    Snag.OVER_LIMIT: _lift_excess,
}
REMEDIES = _StallRemedies()
