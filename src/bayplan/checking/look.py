"""The probes of one run of a change, and which of their hits the change is to blame for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, zip_longest

from bayplan.checking import probes
from bayplan.checking.hits import Hit, Played, play
from bayplan.checking.probes import NodeProbes, Probe
from bayplan.checking.scope import Scope
from bayplan.controllers.autoscaling.bounds import bounds_on
from bayplan.engine.work import fixed_work
from bayplan.findings.assessment import Assessment
from bayplan.findings.baseline import Baseline
from bayplan.objects.pods import Pod
from bayplan.simulation.subjects import WorkloadStatus

# In the units of `work_of`: about what it costs to move one pod, and to count some.
_PER_POD, _PODS_COUNTED_PER_UNIT = 15, 5
_WHOLE = Scope()
_MOST_STAND_INS = 3


class Look:
    """Plays probes after a change, the surest to happen first, until its allowance is spent."""

    def __init__(self, judged: Assessment, allowance: int) -> None:
        before, run = judged.baseline, judged.run
        self.before, self._asked = before.quiet, run.question
        self.after = before.after(run, judged.touched, judged.builder.unmodelled, judged.builder.sorted()[1])
        self.left, self._fixed, self._nodes = allowance, fixed_work(run, ()), NodeProbes(run.world)
        # By probe: the likeness of each hit that it has without the change.
        self._old: dict[object, set[object]] = {}
        # The refs of the workloads that were not tried even once.
        self.passed_over: set[str] = set()
        # By ref: what the new hits that are not certain hang on. And what --assume-harmless has named.
        self.unknowns: dict[str, str] = {}
        self.waived: set[str] = set()

    def hits(self, named: list[str], others: list[str]) -> Iterator[Hit]:
        first, rest = self._statuses(named), self._statuses(others)
        self.passed_over = {each.subject.ref for each in (*first, *rest)}
        # Whatever moves, the pods of its workload are counted again.
        counting = max((each.progress.desired for each in first), default=0) // _PODS_COUNTED_PER_UNIT
        return self._new_hits(self._probes(first, rest), counting)

    def hits_of_rollouts(self, refs: list[str]) -> Iterator[Hit]:
        return self._new_hits(
            (it for it in self._of_workloads(self._statuses(refs)) if it[0].check == "rollout"), 0
        )

    def _statuses(self, refs: list[str]) -> list[WorkloadStatus]:
        return [self.after.statuses[ref] for ref in refs if ref in self.after.statuses]

    def _new_hits(self, some: Iterable[tuple[Probe, int]], counting: int) -> Iterator[Hit]:
        tried: set[object] = set()
        for probe, pods in some:
            if (room := self.left - self._fixed - counting) < 0:
                return
            if probe.key in tried or pods * _PER_POD > room:
                continue
            tried.add(probe.key)
            self.passed_over.discard(probe.target)
            self.left -= counting
            played = self._play(self.after, probe)
            self.waived |= played.waived
            new = [hit for hit in played.hits if hit.stake != "warning" and self._is_new(hit)]
            if not all(hit.is_certain for hit in new):
                self.unknowns |= played.unknowns
            yield from new

    def _probes(
        self, named: list[WorkloadStatus], others: list[WorkloadStatus]
    ) -> Iterator[tuple[Probe, int]]:
        """Each with about how many pods it moves. A node of each workload comes before any second one."""
        yield from self._of_workloads(named)
        hosts = self._hosts(named)
        yield from self._of_nodes(self._nodes.drains, [each[0] for each in hosts if each])
        yield from self._of_workloads(others)
        world, refs = self.after.run.world, {each.subject.ref for each in (*named, *others)}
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
            replacement = probes.replacement(self.after.run.world, each.subject)
            rollout = probes.rollout(self.after.run.world.store, each)
            if not (replacement or rollout):
                self.passed_over.discard(each.subject.ref)
            yield from ((it, pods) for it, pods in ((replacement, 1), (rollout, each.progress.desired)) if it)

    def _hosts(self, statuses: list[WorkloadStatus]) -> list[list[str]]:
        store = self.after.run.world.store
        return [sorted(probes.hosts_of(store, [each.subject]) & self._nodes.up.keys()) for each in statuses]

    def _of_nodes(
        self, make: Callable[[Collection[str]], list[Probe]], names: list[str]
    ) -> Iterator[tuple[Probe, int]]:
        made, store = {probe.target: probe for probe in make(set(names))}, self.after.run.world.store
        return ((made[name], len(store.pods_on(name))) for name in names if name in made)

    def _at_most(self, probe: Probe) -> int:
        workload = self.after.statuses[probe.target].subject
        return min(each.most.value for each in bounds_on(self.after.run.world.api, workload))

    def _play(self, baseline: Baseline, probe: Probe) -> Played:
        played = play(baseline, probe, self._asked, _WHOLE)
        self.left -= played.work
        return played

    def _is_new(self, hit: Hit) -> bool:
        """Whether the same workload is spared without the change. That is played beyond the allowance."""
        return not any(hit.likeness in self._without_the_change(it) for it in self._counterparts(hit))

    def _counterparts(self, hit: Hit) -> Iterator[Probe]:
        probe, world = hit.probe, self.before.run.world
        if probe.change is not None:
            if status := self.before.statuses.get(probe.target):
                own = probes.rollout(world.store, status), probes.replacement(world, status.subject)
                found = chain(filter(None, own), probes.full_loads(world, [probe.target]))
                yield from (each for each in found if each.check == probe.check)
            return
        yield probe
        # The change may have moved the workload's pods, so the nodes that had most of them stand in.
        if status := self.before.statuses.get(hit.finding.object):
            pods = probes.serving_pods(world, status.subject)
            hosts = [
                name for name, _ in Counter(it.spec.node_name for it in pods).most_common(_MOST_STAND_INS)
            ]
            nodes = self._nodes_before
            ways = {"drain": nodes.drains, "node-loss": nodes.node_losses, "zone-loss": nodes.zone_losses}
            yield from ways[probe.check](hosts)

    @cached_property
    def _nodes_before(self) -> NodeProbes:
        return NodeProbes(self.before.run.world)

    def _without_the_change(self, probe: Probe) -> set[object]:
        if probe.key not in self._old:
            hits = self._play(self.before, probe).hits
            self._old[probe.key] = {hit.likeness for hit in hits if hit.stake != "warning"}
        return self._old[probe.key]
