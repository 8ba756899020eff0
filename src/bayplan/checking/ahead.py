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
from bayplan.findings.unknowns.waivers import without_idle
from bayplan.objects.meta import Object
from bayplan.objects.workloads import Deployment
from bayplan.results.answers import NotModelled, Outcome
from bayplan.results.check import Trap
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Question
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
    look = Look(cluster.rest(asked.seed), run, _ALLOWANCE)
    hits = [*look.hits(named, others), *_under_other_seeds(cluster, outcome, named, look)]
    hits = with_common_causes([hit for hit in hits if hit.finding.object not in foretold])
    gathered = gather(hits, strict=False, is_known=lambda _: False, new_in=lambda _: None)
    traps = [each.trap if asked.strict else replace(each.trap, blocking=False) for each in gathered]
    if fixes and any(each.blocking for each in traps):
        from bayplan.checking.fixing import with_fixes

        traps = with_fixes(cluster, asked, gathered, hits)
    if traps:
        outcome = _with_traps(outcome, traps, next(iter(look.after.statuses.values())).subject)
    if asked.strict and any(not each.certain and "full-load" not in each.checks for each in traps):
        outcome = _in_doubt(outcome, look.unknowns)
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
        look = Look(*cluster.play(replace(asked, seed=seed)), left)
        yield from look.hits_of_rollouts(sharing)
        left = look.left


def _has_claim(workload: Deployment) -> bool:
    return any(each.persistent_volume_claim for each in workload.spec.template.spec.volumes)


def _in_doubt(outcome: Outcome, unknowns: dict[str, str]) -> Outcome:
    bearing = (NotModelled(ref, why, True) for ref, why in sorted(unknowns.items()))
    others = (each for each in outcome.not_modelled if each.object not in unknowns)
    listed = sorted((*bearing, *others), key=lambda each: not each.bears)
    outcome = outcome.replaced(not_modelled=tuple(listed))
    return outcome.replaced(verdict="unknown", runs=None) if outcome.verdict == "ok" and unknowns else outcome


def _with_traps(outcome: Outcome, traps: list[Trap], subject: Object) -> Outcome:
    """In their place among its findings. Whose `Problem` stands beside each does not matter."""
    pairs = list(zip(outcome.findings, outcome.problems, strict=True))
    pairs += [
        (replace(each, code=Code.TRAP_SET.value), Problem(Code.TRAP_SET, subject, each.summary, lasts=False))
        for each in traps
    ]
    pairs.sort(key=lambda pair: (not pair[0].blocking, not pair[0].new, not isinstance(pair[0], Trap)))
    findings, problems = zip(*pairs, strict=True)
    outcome = outcome.replaced(findings=findings, problems=problems)
    # Only the run that is shown has been looked beyond, so how the others ended says nothing.
    return outcome.replaced(verdict="blocked", runs=None) if findings[0].blocking else outcome
