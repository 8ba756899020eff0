"""`explain`: each pod that has no node, judged alone, and each workload that is short of pods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.engine.cluster import LoadedCluster
from bayplan.errors import Notice
from bayplan.explaining.frozen import frozen_grounds
from bayplan.explaining.grounds import played_grounds
from bayplan.explaining.nodes import node_explanation, node_named
from bayplan.explaining.targets import (
    explained_by,
    find_target,
    is_made_later,
    pods_to_judge,
    subjects_of_target,
)
from bayplan.findings.baseline import Baseline
from bayplan.findings.on_node import on_node
from bayplan.findings.unknowns import unread
from bayplan.findings.unknowns.unmodelled import why_not_modelled
from bayplan.findings.unschedulable.holders import with_holders
from bayplan.findings.verdict import VerdictBuilder
from bayplan.objects.pods import Pod
from bayplan.progress import announce
from bayplan.results.answers import Explanation, PodExplanation, Preemption, Rejected
from bayplan.results.nodes import OnNode
from bayplan.scheduler.judgement import Blocker, Judgement
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run
from bayplan.simulation.world import World
from bayplan.unknowns import Cause, Unknown

_NAME_A_POD = "Name one of its pods to see why it has its node."


def explanation_of(
    cluster: LoadedCluster, question: Question, name: str | None, notices: Sequence[Notice]
) -> Explanation:
    """`name` is the target as the user gave it. With none, every pod that has no node is explained."""
    if name is not None and (node := node_named(cluster, name)):
        return node_explanation(cluster, question, node, notices)
    baseline, run = _run_to_explain(cluster, question, name)
    world, store = run.world, run.world.store
    target = None if name is None else find_target(run, name, cluster.namespace)
    subjects = None if target is None else subjects_of_target(store, target)
    pods = pods_to_judge(store, target)
    judgements = tuple(_judge(world, pods))
    if baseline is None:
        grounds = frozen_grounds(cluster, run, subjects, pods, judgements)
    else:
        grounds = played_grounds(question, baseline, run, subjects)

    builder = VerdictBuilder(grounds.unmodelled, question.harmless)
    builder.webhook_rescues = grounds.webhook_rescues
    builder.add_unknowns(grounds.unknowns)
    is_of_addon = target is not None and explained_by(world, target) is not None
    if target is not None and is_of_addon and (reason := why_not_modelled(world, target)):
        builder.add_unknowns([Unknown(target.ref, reason, Cause.NOT_PLAYED)])
    # A pod that was asked about by name answers for itself, and not for its siblings.
    is_fine = isinstance(target, Pod) and target.ready and target.active
    for problem, new in grounds.problems:
        if subjects is None or problem.subject.ref in subjects:
            builder.add(problem, new=new, counts=problem.lasts and not is_fine, settled=run.at_rest)
    builder.add_unknowns(unknown for judgement in judgements for unknown in judgement.unknowns)
    builder.add_unknowns(unread.affecting_pods(store, pods))
    findings, problems = builder.sorted()
    return Explanation(
        verdict=builder.verdict,
        findings=with_holders(store, findings, problems),
        not_modelled=builder.unmodelled.listed(builder.affecting),
        assumptions=(
            *map(str, grounds.assumptions),
            *builder.waived(),
            *filter(None, [cluster.version_note]),
        ),
        warnings=cluster.warnings(run, (*notices, *builder.idle_waivers())),
        remarks=() if pods or is_of_addon or isinstance(target, Pod | None) else (_NAME_A_POD,),
        target=target.ref if target else None,
        pods=tuple(_rows(pods, judgements, world if target else None)),
        lists=grounds.lists,
        nodes_added=grounds.nodes_added,
        nodes_removed=grounds.nodes_removed,
        judgements=judgements,
        played=run,
        problems=problems,
    )


def _run_to_explain(
    cluster: LoadedCluster, question: Question, name: str | None
) -> tuple[Baseline | None, Run]:
    """A frozen run, with no baseline, unless there is a change to play or the target is yet to be made."""
    if question.change is None:
        run = Run.seeded(cluster.world, question.seed)
        run.world.run_frozen()
        if name is None or not is_made_later(cluster, run, name):
            return None, run
    return cluster.play(question)


def _judge(world: World, pods: list[Pod]) -> Iterator[Judgement]:
    for done, pod in enumerate(pods):
        announce("Judging pods", done, len(pods))
        yield world.judge_as_kube_scheduler(pod)


def _rows(
    pods: list[Pod], judgements: tuple[Judgement, ...], world: World | None
) -> Iterator[PodExplanation]:
    """With a `world`, each also tells what the pod gets on its node."""
    facts: dict[object, OnNode] = {}
    worded: dict[int, dict[str, list[Rejected]]] = {}
    for pod, judgement in zip(pods, judgements, strict=True):
        if id(judgement) not in worded:
            worded[id(judgement)] = {
                node: list(map(_rejected, said)) for node, said in judgement.rejected.items()
            }
        nomination, alike = judgement.preemption, (id(judgement), pod.spec)
        if world is not None and alike not in facts:
            facts[alike] = on_node(world, pod, judgement)
        yield PodExplanation(
            pod.metadata.namespace,
            pod.metadata.name,
            pod.spec.node_name or None,
            judgement.feasible,
            judgement.scores,
            worded[id(judgement)],
            judgement.message,
            Preemption(nomination.node, tuple(each.key for each in nomination.victims))
            if nomination
            else None,
            facts.get(alike),
        )


def _rejected(blocker: Blocker) -> Rejected:
    """The scheduler's own words, which people search for, and then the numbers."""
    reason, detail = blocker.rejection.reason, blocker.rejection.detail
    return Rejected(blocker.plugin, reason if detail == reason else f"{reason}: {detail}")
