"""The look ahead of `plan`: the traps that a change sets, for what it touches."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bayplan.checking.hits import Hit
from bayplan.checking.look import Look
from bayplan.checking.touched import touched_by
from bayplan.checking.traps import gather, with_common_causes
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import answer
from bayplan.engine.work import PER_EVENT, work_of
from bayplan.findings.assessment import Assessment, assess
from bayplan.findings.unknowns.waivers import without_idle
from bayplan.objects.workloads import Deployment
from bayplan.results.answers import Outcome, Verdict
from bayplan.results.check import Trap
from bayplan.results.problems import Code
from bayplan.simulation.question import Question
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import count

# In the units of `work_of`: for the run that the answer shows, and for all the others.
_ALLOWANCE, _FOR_OTHER_SEEDS = 4_000, 3_000
# The run of the change has told of these already.
_FORETOLD = (Code.RESTART_WILL_FAIL, Code.SIDECAR_WILL_NOT_FIT)


def looking_ahead(cluster: LoadedCluster, outcome: Outcome, *, fixes: bool) -> Outcome:
    """The answer to a `plan` whose change goes through, with the traps that it sets."""
    run = outcome.played
    asked = run.question
    if not run.at_rest or not any(touched := touched_by(run)):
        return outcome
    foretold = {each.object for each in outcome.findings if each.code in _FORETOLD}
    named, others = ([ref for ref in refs if ref not in foretold] for refs in touched)
    assert isinstance(outcome.assessment, Assessment)
    look = Look(outcome.assessment, _ALLOWANCE)
    hits = [*look.hits(named, others), *_under_other_seeds(cluster, outcome, named, look)]
    hits = with_common_causes([hit for hit in hits if hit.finding.object not in foretold])
    gathered = gather(hits, strict=False, is_known=lambda _: False, new_in=lambda _: None)
    traps = [each.trap if asked.strict else replace(each.trap, blocking=False) for each in gathered]
    if fixes and any(each.blocking for each in traps):
        from bayplan.checking.fixing import with_fixes

        traps = with_fixes(cluster, asked, gathered, hits)
    if traps:
        outcome = _with_traps(outcome, traps)
    if asked.strict and any(not each.certain and "full-load" not in each.checks for each in traps):
        outcome = outcome.hanging_on(Unknown(*it, Cause.NOT_PLAYED) for it in sorted(look.unknowns.items()))
        if outcome.ok and look.unknowns:
            outcome = _judged(outcome, "unknown")
    if missed := len(look.passed_over):
        note = f"The look ahead leaves out {count(missed, 'workload')}; check plays all."
        outcome = outcome.replaced(assumptions=(*outcome.assumptions, note), asides=outcome.asides | {note})
    return outcome.replaced(warnings=without_idle(outcome.warnings, asked.harmless, look.waived))


def trap_in(cluster: LoadedCluster, question: Question) -> str:
    """For a strict `plan` with a fix made: a sentence on the first trap that it then blocks on, if any."""
    outcome = answer(cluster, question)
    if outcome.verdict == "blocked" or question.change is None:
        return ""
    trap = next((it for it in looking_ahead(cluster, outcome, fixes=False).findings if it.blocking), None)
    return f"It leaves a trap, on which --strict blocks. {trap.summary}" if trap else ""


def _under_other_seeds(
    cluster: LoadedCluster, outcome: Outcome, named: list[str], first: Look
) -> Iterator[Hit]:
    """Whether a surge pod shares a node with the old one, and so its disk, hangs on where ties put them."""
    asked, left = outcome.played.question, _FOR_OTHER_SEEDS
    statuses = (first.after.statuses[ref] for ref in named if ref in first.after.statuses)
    sharing = [
        it.subject.ref for it in statuses if isinstance(it.subject, Deployment) and _has_claim(it.subject)
    ]
    work = work_of(outcome.played, ()) + len(first.before.run.events) * PER_EVENT
    for seed in range(asked.seed + 1, asked.seed + (outcome.runs.total if outcome.runs and sharing else 1)):
        if (left := left - work) <= 0:
            return
        question = replace(asked, seed=seed)
        look = Look(assess(question, *cluster.play(question)), left)
        yield from look.hits_of_rollouts(sharing)
        left = look.left


def _has_claim(workload: Deployment) -> bool:
    return any(each.persistent_volume_claim for each in workload.spec.template.spec.volumes)


def _with_traps(outcome: Outcome, traps: list[Trap]) -> Outcome:
    """In their place among its findings."""
    findings = (*outcome.findings, *[replace(each, code=Code.TRAP_SET.value) for each in traps])
    ordered = sorted(findings, key=lambda it: (not it.blocking, not it.new, not isinstance(it, Trap)))
    outcome = outcome.replaced(findings=tuple(ordered))
    return _judged(outcome, "blocked") if ordered[0].blocking else outcome


def _judged(outcome: Outcome, verdict: Verdict) -> Outcome:
    """Only the run that is shown has been looked beyond, so how the others ended says nothing."""
    return outcome.replaced(verdict=verdict, runs=None)
