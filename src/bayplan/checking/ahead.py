"""The look ahead of `plan`: the traps that a change sets, for what it touches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import chain, zip_longest

from msgspec.structs import replace

from bayplan.checking import probes
from bayplan.checking.hits import Hit, play
from bayplan.checking.probes import NodeProbes, Probe
from bayplan.checking.scope import Scope
from bayplan.checking.touched import touched_by
from bayplan.checking.traps import gather, with_common_causes
from bayplan.controllers.autoscaling.bounds import bounds_on
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.work import fixed_work
from bayplan.findings.assessment import assess
from bayplan.findings.baseline import Baseline
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.results.answers import Outcome
from bayplan.results.check import Trap
from bayplan.results.problems import Code, Problem
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.wording import count

# In the units of `work_of`: for all the probes, and about what it costs to move one pod.
_ALLOWANCE, _PER_POD, _PODS_COUNTED_PER_UNIT = 4_000, 15, 5
# The run of the change has told of these already.
_FORETOLD = (Code.RESTART_WILL_FAIL, Code.SIDECAR_WILL_NOT_FIT)
_WHOLE = Scope()
_MOST_STAND_INS = 3


def looking_ahead(cluster: LoadedCluster, outcome: Outcome, *, fixes: bool) -> Outcome:
    """The answer to a `plan` whose change goes through, with the traps that it sets."""
    run = outcome.played
    asked = run.question
    if not run.at_rest or not any(touched := touched_by(run)):
        return outcome
    before = cluster.rest(asked.seed)
    assessment = assess(asked, before, run)
    after = before.after(run, assessment.touched, assessment.builder.unmodelled, outcome.problems)
    foretold = {each.object for each in outcome.findings if each.code in _FORETOLD}
    named, others = (
        [after.statuses[ref] for ref in refs if ref in after.statuses and ref not in foretold]
        for refs in touched
    )
    look, statuses = _Look(before.quiet, after), [*named, *others]
    hits = with_common_causes([hit for hit in look.hits(named, others) if hit.finding.object not in foretold])
    gathered = gather(hits, strict=False, is_known=lambda _: False, new_in=lambda _: None)
    if not asked.strict:
        traps = [replace(each.trap, blocking=False) for each in gathered]
    elif fixes:
        from bayplan.checking.fixing import with_fixes

        traps = with_fixes(cluster, asked, gathered, hits)
    else:
        traps = [each.trap for each in gathered]
    if traps:
        outcome = _with_traps(outcome, traps, statuses[0].subject)
    if missed := len(look.passed_over):
        note = f"The look ahead leaves out {count(missed, 'workload')} of {len(statuses):,}; check plays all."
        outcome = outcome.replaced(assumptions=(*outcome.assumptions, note), asides=outcome.asides | {note})
    return outcome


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


class _Look:
    """Plays probes after a change, the surest to happen first, until its allowance is spent."""

    def __init__(self, before: Baseline, after: Baseline) -> None:
        self._before, self._after, self._asked = before, after, after.run.question
        self._left, self._fixed = _ALLOWANCE, fixed_work(after.run, ())
        self._nodes = NodeProbes(after.run.world)
        # By probe: the likeness of each hit that it has without the change.
        self._old: dict[object, set[object]] = {}
        # The refs of the workloads that were not tried even once.
        self.passed_over: set[str] = set()

    def hits(self, named: list[WorkloadStatus], others: list[WorkloadStatus]) -> Iterator[Hit]:
        self.passed_over = {each.subject.ref for each in (*named, *others)}
        # Whatever moves, the pods of its workload are counted again.
        counting = max((each.progress.desired for each in named), default=0) // _PODS_COUNTED_PER_UNIT
        tried: set[object] = set()
        for probe, pods in self._probes(named, others):
            room = self._left - self._fixed - counting
            if room < 0:
                return
            if probe[:2] not in tried and pods * _PER_POD <= room:
                tried.add(probe[:2])
                self.passed_over.discard(probe.target)
                self._left -= counting
                found = self._play(self._after, probe)
                yield from (it for it in found if it.finding.blocking and it.is_certain and self._is_new(it))

    def _probes(
        self, named: list[WorkloadStatus], others: list[WorkloadStatus]
    ) -> Iterator[tuple[Probe, int]]:
        """Each with about how many pods it moves. A node of each workload comes before any second one."""
        yield from self._of_workloads(named)
        hosts = self._hosts(named)
        yield from self._of_nodes(self._nodes.drains, [each[0] for each in hosts if each])
        yield from self._of_workloads(others)
        world, refs = self._after.run.world, {each.subject.ref for each in (*named, *others)}
        yield from ((probe, self._at_most(probe)) for probe in probes.full_loads(world, refs))
        turns = zip_longest(*hosts, *self._hosts(others))
        names = list(dict.fromkeys(name for turn in turns for name in turn if name))
        for some in names[: len(named)], names:
            yield from self._of_nodes(self._nodes.drains, some)
            yield from self._of_nodes(self._nodes.node_losses, some)
        per_node = len(world.store.all(Pod)) // max(1, len(self._nodes.up))
        yield from ((it, self._nodes.size_of(it) * per_node) for it in self._nodes.zone_losses(set(names)))

    def _of_workloads(self, statuses: list[WorkloadStatus]) -> Iterator[tuple[Probe, int]]:
        for each in statuses:
            replacement = probes.replacement(self._after.run.world, each.subject)
            rollout = probes.rollout(each)
            if not (replacement or rollout):
                self.passed_over.discard(each.subject.ref)
            yield from ((it, pods) for it, pods in ((replacement, 1), (rollout, each.progress.desired)) if it)

    def _hosts(self, statuses: list[WorkloadStatus]) -> list[list[str]]:
        store = self._after.run.world.store
        return [sorted(probes.hosts_of(store, [each.subject]) & self._nodes.up.keys()) for each in statuses]

    def _of_nodes(
        self, make: Callable[[Collection[str]], list[Probe]], names: list[str]
    ) -> Iterator[tuple[Probe, int]]:
        made, store = {probe.target: probe for probe in make(set(names))}, self._after.run.world.store
        return ((made[name], len(store.pods_on(name))) for name in names if name in made)

    def _at_most(self, probe: Probe) -> int:
        workload = self._after.statuses[probe.target].subject
        return min(each.most.value for each in bounds_on(self._after.run.world.api, workload))

    def _play(self, baseline: Baseline, probe: Probe) -> tuple[Hit, ...]:
        played = play(baseline, probe, self._asked, _WHOLE)
        self._left -= played.work
        return played.hits

    def _is_new(self, hit: Hit) -> bool:
        """Whether the same workload is spared without the change. That is played beyond the allowance."""
        return not any(hit.likeness in self._without_the_change(it) for it in self._counterparts(hit))

    def _counterparts(self, hit: Hit) -> Iterator[Probe]:
        probe, world = hit.probe, self._before.run.world
        if probe.change is not None:
            if status := self._before.statuses.get(probe.target):
                own = probes.rollout(status), probes.replacement(world, status.subject)
                found = chain(filter(None, own), probes.full_loads(world, [probe.target]))
                yield from (each for each in found if each.check == probe.check)
            return
        yield probe
        # The change may have moved the workload's pods, so the nodes that had most of them stand in.
        if status := self._before.statuses.get(hit.finding.object):
            pods = probes.serving_pods(world, status.subject)
            hosts = [
                name for name, _ in Counter(it.spec.node_name for it in pods).most_common(_MOST_STAND_INS)
            ]
            nodes = NodeProbes(world)
            ways = {"drain": nodes.drains, "node-loss": nodes.node_losses, "zone-loss": nodes.zone_losses}
            yield from ways[probe.check](hosts)

    def _without_the_change(self, probe: Probe) -> set[object]:
        if probe[:2] not in self._old:
            hits = self._play(self._before, probe)
            self._old[probe[:2]] = {hit.likeness for hit in hits if hit.stake != "warning"}
        return self._old[probe[:2]]
