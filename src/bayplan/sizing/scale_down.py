"""Which nodes would the cluster's own autoscalers remove or replace?"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.errors import InputError, Notice
from bayplan.findings.assessment import assess
from bayplan.findings.autoscaled import price_of
from bayplan.findings.node_fates import autoscaler_of, fate_of
from bayplan.findings.outcome import outcome_of
from bayplan.objects.nodes import Node
from bayplan.progress import announce
from bayplan.results.answers import Outcome
from bayplan.results.sizing import Asked, Kept, Sizing, sizing_of
from bayplan.simulation.autoscaling.records import Fate
from bayplan.simulation.question import Change, Question

_LEFT_ALONE = "The cluster is left alone while it shrinks: no load changes, and no other pod comes or goes."


def answer_scale_down(cluster: LoadedCluster, question: Question, notices: Sequence[Notice]) -> Sizing:
    """Make the change, and then let the autoscalers remove nodes until they find no more."""
    question = replace(question, change=question.change or Change())
    baseline, start = cluster.play(question)
    if not start.world.autoscalers:
        mend = "Add its objects to -c, such as NodePools or the status ConfigMap, or leave out --autoscaler."
        raise InputError("the input shows no node autoscaler", mend=mend)
    announce("Playing the autoscaler")
    run = start.fork(question)
    world = run.world
    for autoscaler in world.autoscalers:
        autoscaler.begin_shrinking()
    run.settle()
    assessment = assess(question, baseline, run)
    there = {node.key for node in run.before.store.all(Node)}
    staying = [node for node in world.store.all(Node) if node.key in there]
    # Those that no autoscaler manages come last.
    staying.sort(key=lambda node: (autoscaler_of(world, node) is None, node.key))
    fates = {node.key: fate_of(world, node) for node in staying}
    assessment.builder.add_unknowns(each for fate in fates.values() for each in fate.unknowns)
    outcome = outcome_of(assessment, cluster.warnings(run, notices), cluster.version_note)
    own = (str(sentence) for each in world.autoscalers for sentence in each.assumptions())
    return sizing_of(
        outcome,
        assumptions=tuple(dict.fromkeys((_LEFT_ALONE, *own, *outcome.assumptions))),
        tried=len(there),
        remove=tuple(each.name for each in outcome.nodes_removed if each.name in there),
        kept=tuple(Kept(name, _why(fate)) for name, fate in fates.items()),
        hourly_saving=_saving(outcome),
        asked=Asked(None, 0, 1, by_autoscaler=True),
    )


def _why(fate: Fate) -> str:
    reasons = " ".join(fate.reasons)
    return f"It is due to go, and has not gone when the run ends. {reasons}" if fate.goes else reasons


def _saving(outcome: Outcome) -> float | None:
    """None unless the price of each node that comes or goes is known."""
    saved, spent = price_of(outcome.nodes_removed), price_of(outcome.nodes_added)
    return None if saved is None or spent is None else round(saved - spent, 6)
