"""`check`: every probe of a cluster, and the answer that they come to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import get_args

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.checking import probes
from bayplan.checking.agreement import agreement_of
from bayplan.checking.earlier import Known
from bayplan.checking.hits import Hit, Played, play_at_rest
from bayplan.checking.probes import NodeProbes, Probe
from bayplan.checking.releases import as_it_runs, found_under, upgrade_hits
from bayplan.checking.scope import Scope
from bayplan.checking.traps import gather, with_common_causes
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.sweep import about_ties, affordable_runs
from bayplan.engine.workers import run_all
from bayplan.findings.baseline import Baseline
from bayplan.findings.unknowns.waivers import as_waived, idle_waivers
from bayplan.findings.verdict import VerdictBuilder
from bayplan.progress import step
from bayplan.results.answers import Finding, Verdict
from bayplan.results.check import NOUNS, Check, CheckCount, CheckName, Trap
from bayplan.simulation.question import Question
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, listing

# With more workloads than this, a rollout that replaces every pod stands for the replacement of one.
_MOST_WITH_BOTH = 500

_Results = list[tuple[Probe, Played]]


def check_answer(
    cluster: LoadedCluster, asked: Question, scope: Scope, known: Known, *, runs: int | None, fixes: bool
) -> Check:
    """`asked` has the seed, the waivers and `strict`, and neither a change nor an action."""
    results, skipped = _play_all(cluster, asked, scope)
    baseline, work = cluster.rest(asked.seed), sum(played.work for _, played in results)
    has_ties = baseline.run.has_ties or any(played.has_ties for _, played in results)
    total = runs or affordable_runs(cluster, asked.seed, work * has_ties)
    assumed, asides = _assumptions(results)
    for seed in range(asked.seed + 1, asked.seed + total):
        results += _play_all(cluster, replace(asked, seed=seed), scope)[0]
    own = as_it_runs(cluster)
    traps = _traps(cluster, own, asked, scope, known, results, fixes=fixes)
    hanging = {ref: why for it, played in results if it.check != "full-load" for ref, why in played.unknowns}
    listed = baseline.unmodelled.listed(Unknown(ref, why, Cause.NOT_PLAYED) for ref, why in hanging.items())
    later = (it.sentence for _, played in results for it in played.assumptions if it.bears)
    assumed = list(dict.fromkeys((*assumed, *later)))
    if waived := {ref for _, played in results for ref in played.waived}:
        assumed.insert(0, as_waived(waived))
    assumed += [about_ties(total)] * (has_ties and runs is None)
    assumed.insert(0 if cluster.recipe.release.stands_in_for else len(assumed), cluster.version_note)
    verdict: Verdict = "unknown" if hanging.keys() - known.unknowns else "ok"
    idle = idle_waivers(asked.harmless, (*[it.object for it in listed], *waived))
    with step("Checking the model against the cluster"):
        agreement = agreement_of(cluster, scope)
    return Check(
        verdict="blocked" if any(trap.blocking for trap in traps) else verdict,
        findings=(*traps, *_already_there(baseline, scope, traps)),
        not_modelled=listed,
        assumptions=tuple(filter(None, assumed)),
        asides=asides,
        topics={it.sentence: it.topic for _, played in results for it in played.assumptions},
        remarks=() if own is None else (_about_release(traps, cluster.recipe.release.minor),),
        warnings=cluster.warnings(baseline.run, idle),
        played=baseline.run,
        problems=(),
        checks=tuple(_counts(results)),
        agreement=agreement,
        skipped=tuple(skipped),
    )


def _play_all(cluster: LoadedCluster, asked: Question, scope: Scope) -> tuple[_Results, list[str]]:
    """With the notes on what was not played."""
    baseline = cluster.rest(asked.seed)
    world, subjects = baseline.run.world, scope.subjects(baseline)
    statuses = [baseline.statuses[each.ref] for each in subjects if each.ref in baseline.statuses]
    nodes = NodeProbes(world)
    hosts = nodes.up if scope.is_whole else probes.hosts_of(world.store, subjects)
    first = [
        *filter(None, (probes.rollout(world.store, each) for each in statuses)),
        *nodes.drains(hosts),
        *nodes.node_losses(hosts),
        *nodes.zone_losses(hosts),
        *probes.full_loads(world, {each.ref for each in subjects}),
    ]
    results = _play(cluster, asked, scope, first)
    renewed = {}
    if fast_paths.enabled and len(statuses) > _MOST_WITH_BOTH:
        renewed = {probe.target: played for probe, played in results if played.renews}
    replacements = list(filter(None, (probes.replacement(world, each.subject) for each in statuses)))
    results += _play(cluster, asked, scope, [each for each in replacements if each.target not in renewed])
    results += [(it, replace(renewed[it.target], work=0)) for it in replacements if it.target in renewed]
    unplayed = [(probe, played.skipped) for probe, played in results if played.skipped]
    return [each for each in results if not each[1].skipped], [*nodes.skipped, *_about_unplayed(unplayed)]


def _about_unplayed(unplayed: list[tuple[Probe, str]]) -> Iterator[str]:
    """One sentence for each sort of check, with the first one's reason."""
    for check in dict.fromkeys(probe.check for probe, _ in unplayed):
        own = [(probe.target, why) for probe, why in unplayed if probe.check == check]
        yield f"The {NOUNS[check][len(own) > 1]} of {listing([name for name, _ in own])}: {own[0][1]}."


def _play(cluster: LoadedCluster, asked: Question, scope: Scope, some: list[Probe]) -> _Results:
    """It tells whoever waits how many causes have been found."""
    causes: set[str] = set()

    def label(done: int) -> str:
        return f"Check {done + 1:,} of {len(some):,}" + (f", {len(causes):,} found so far" if causes else "")

    results = []
    for pair in zip(
        some, run_all(cluster, some, partial(play_at_rest, asked, scope), label=label), strict=True
    ):
        results.append(pair)
        causes.update(hit.cause.family or hit.cause.id for hit in pair[1].hits if hit.finding.blocking)
    return results


def _traps(
    cluster: LoadedCluster,
    own: LoadedCluster | None,
    asked: Question,
    scope: Scope,
    known: Known,
    results: _Results,
    *,
    fixes: bool,
) -> list[Trap]:
    """`own` is the cluster under its own release, if another is played."""
    hits = with_common_causes([hit for _, played in results for hit in played.hits])
    old: set[object] | None = None
    if own is not None:
        with step("Playing the cluster's own release"):
            old = found_under(own, hits, asked, scope)
            hits += upgrade_hits(cluster, own, asked, scope)

    def new_in(hit: Hit) -> str | None:
        return None if old is None or hit.likeness in old else cluster.recipe.release.minor

    gathered = gather(hits, strict=asked.strict, is_known=known.has, new_in=new_in)
    if not (fixes and any(each.trap.blocking for each in gathered)):
        return [each.trap for each in gathered]
    from bayplan.checking.fixing import with_fixes

    with step("Looking for fixes"):
        return with_fixes(cluster, asked, gathered, hits)


def _about_release(traps: Sequence[Trap], minor: str) -> str:
    number = sum(each.new_in is not None for each in traps)
    some = f"{count(number, 'finding')} {agree(number, 'is', 'are')}" if number else "Nothing is"
    return f"{some} new under Kubernetes {minor}."


def _already_there(baseline: Baseline, scope: Scope, traps: Sequence[Trap]) -> tuple[Finding, ...]:
    """What is wrong now, with the workloads for which no trap stands."""
    told = {ref for trap in traps if trap.stake != "warning" for ref in trap.workloads}
    builder, store = VerdictBuilder(baseline.unmodelled), baseline.run.world.store
    for problem in baseline.problems:
        subject = problem.subject
        if problem.lasts and subject.ref not in told and scope.holds(store, subject):
            builder.add(problem, new=False, counts=False)
    return builder.sorted()[0]


def _assumptions(results: _Results) -> tuple[list[str], frozenset[str]]:
    """Those of most probes first, and which of them do not bear on the verdict."""
    found = Counter(each for _, played in results for each in played.assumptions)
    sentences = list(dict.fromkeys(each.sentence for each, _ in found.most_common()))
    return sentences, frozenset(sentences) - {each.sentence for each in found if each.bears}


def _counts(results: _Results) -> Iterator[CheckCount]:
    """A probe counts once, with the worst end that any seed gives it."""
    for check in get_args(CheckName):
        own = [(probe.target, played) for probe, played in results if probe.check == check]
        blocked = {target for target, played in own if played.is_blocked}
        unknown = {target for target, played in own if played.unknowns} - blocked
        if own:
            yield CheckCount(check, len({target for target, _ in own}), len(blocked), len(unknown))
