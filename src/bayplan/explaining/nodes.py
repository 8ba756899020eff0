"""`explain node/NAME`: why the node is still there."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from bayplan.apiserver import find_object
from bayplan.engine.cluster import LoadedCluster
from bayplan.errors import InputError, Notice
from bayplan.findings.node_fates import autoscaler_of, fate_of
from bayplan.findings.verdict import VerdictBuilder
from bayplan.objects.nodes import Node
from bayplan.results.answers import Explanation
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run

_ALL_AT_ONCE = (
    "The node is judged alone. Others may count on the same free room: size --shrink --autoscaler plays all."
)
_BY_HAND = "To see whether its pods would fit elsewhere, ask size --shrink."


def node_named(cluster: LoadedCluster, name: str) -> Node | None:
    """The cluster's node that a target stands for, if it is one."""
    with suppress(InputError):
        if isinstance(found := find_object(cluster.world.store, name, cluster.namespace), Node):
            return found
    return None


def node_explanation(
    cluster: LoadedCluster, question: Question, node: Node, notices: Sequence[Notice]
) -> Explanation:
    """It is judged at rest, after the change if there is one. Its staying is no fault, and never blocks."""
    baseline, run = cluster.play(question)
    builder = VerdictBuilder(baseline.unmodelled, question.harmless)
    now = run.world.store.get(Node, node.key)
    problem = _gone(run, node) if now is None else _fate(run, now)
    builder.add(problem, new=False, counts=False)
    builder.add_unknowns(problem.unknowns)
    autoscaler = autoscaler_of(run.world, now or node)
    assumed = list(dict.fromkeys(autoscaler.assumptions())) if autoscaler else []
    if now is not None and problem.code is Code.NODE_GOES:
        assumed.append(_ALL_AT_ONCE)
    findings, problems = builder.sorted()
    return Explanation(
        verdict=builder.verdict,
        findings=findings,
        not_modelled=builder.unmodelled.listed(builder.affecting),
        assumptions=(*map(str, assumed), *builder.waived(), *filter(None, [cluster.version_note])),
        warnings=cluster.warnings(run, (*notices, *builder.idle_waivers())),
        remarks=() if autoscaler or now is None else (_BY_HAND,),
        target=node.ref,
        pods=(),
        judgements=(),
        played=run,
        problems=problems,
    )


def _fate(run: Run, node: Node) -> Problem:
    goes, (first, *others), related, unknowns = fate_of(run.world, node)
    code = Code.NODE_GOES if goes else Code.NODE_STAYS
    return Problem(code, node, first, tuple(others), lasts=False, related=related, unknowns=unknowns)


def _gone(run: Run, node: Node) -> Problem:
    removals = (one for each in run.world.autoscalers for one in each.removals)
    reason = next((each.reason for each in removals if each.machine.name == node.key), "")
    summary = f"Its autoscaler removes it, as {reason}." if reason else "It is deleted."
    return Problem(Code.NODE_GOES, node, summary, lasts=False)
