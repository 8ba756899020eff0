"""What any mix has to hold, read off one replay.

Every mix that works ends with the same pods, wherever they are. So pods that cannot move keep their
room, and all the others may be packed in the best way that there is.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.controllers.workloads.progress import pods_of_workload
from bayplan.findings.assessment import Assessment
from bayplan.findings.stakes.enough import margin_of
from bayplan.findings.stakes.ties import disk_ties
from bayplan.objects.meta import Object
from bayplan.objects.nodes import HOSTNAME, Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import CronJob, Deployment, Job, Workload
from bayplan.scheduler.cache.demand import demand_of
from bayplan.scheduler.cache.nodes import Column, Mask
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.sizing.covering import Constraint
from bayplan.sizing.offers import Offer
from bayplan.sizing.packing import EqualPods, packing_constraints
from bayplan.sizing.pools import Pool
from bayplan.sizing.reserve import Stock

# Leaving a situation out only weakens the bound.
_MOST_LOSSES = 12
_MOST_ROLLOUTS = 8


@dataclass(slots=True)
class _SubjectPods:
    """Equal pods of one subject."""

    pod: Pod
    subject: Object
    # Whether every mix that works has them all placed.
    required: bool
    # Whether those that were running stay where they are, unless they are preempted or their node is lost.
    settled: bool
    # The rows of those that were running, and of those that the run placed.
    old: list[int] = field(default_factory=list)
    new: list[int] = field(default_factory=list)
    unplaced: int = 0


def _safe_rows(group: _SubjectPods, rows: list[int], top_priority: Column) -> list[int]:
    """Those of the rows of its running pods from which nothing can move them."""
    priority = group.pod.priority
    return [row for row in rows if priority >= top_priority[row]] if group.settled else []


class Situation(NamedTuple):
    """Pods that must all have a node at the same time."""

    pods: list[EqualPods]
    # By row and resource: what the pods that cannot move leave free.
    room: Column


class Survey:
    """Derives constraints on mixes from the replay of one mix.

    What `at_rest`, `in_rollouts`, `after_losses` and `for_reserve` return must hold for every mix that
    stands, or the search would call a dearer mix the cheapest. So where in doubt, they leave a constraint
    out or ask for less. `for_balance` is only advice.

    `excused` has the refs of the subjects that need no room. With `waiting`, a pod of each subject that
    lacks room, the constraints are a guess and no bound.
    """

    def __init__(
        self,
        assessment: Assessment,
        pools: Sequence[Pool],
        excused: frozenset[str],
        waiting: Mapping[str, Pod] | None = None,
    ) -> None:
        self._assessment, self._run, self._waiting = assessment, assessment.run, waiting or {}
        self._is_a_guess = waiting is not None
        self._offer = offer = Offer(assessment.run.world, pools)
        self._table = offer.cluster.nodes
        # The replayed mix's own nodes. They give no room: the offer's spare nodes stand for the pools.
        self._added = self._table.mask(False)
        if change := assessment.question.change:
            for each in change.joining:
                self._added[self._table.rows_of(each.names)] = True
        self._owed = {ref for ref, _ in assessment.question.owed or ()}
        journal = self._run.journal
        self._excused = excused
        # The refs of the subjects that lost a pod in the run.
        self._thinned = {journal.subject(journal.last[uid]).ref for uid in journal.gone}
        self._groups = self._gather()
        self._resources = sorted({"pods"}.union(*(offer.amounts(each.pod) for each in self._groups)))
        self._capacity = np.column_stack([self._capacity_of(name) for name in self._resources])
        arriving = [each.pod for each in self._groups if each.new or each.unplaced or not each.settled]
        arriving += self._run.world.store.pods_on("")
        # Those of an old template may be made again on the way, and a Job's have come and gone.
        gone = (journal.last[uid] for uid in journal.gone)
        arriving += (pod for pod in gone if not belongs_to_node(pod) and self._status(journal.subject(pod)))
        # By row: pods below this priority may be preempted there.
        self._top_priority = self._contested_by(arriving, self._table.column() - 2**31)

    def _status(self, subject: Object) -> WorkloadStatus | None:
        touched = self._assessment.touched
        ref = subject.ref
        return touched[ref] if ref in touched else self._assessment.baseline.statuses.get(ref)

    def _gather(self) -> list[_SubjectPods]:
        """Group the pods that have a node when the run ends, and add those of `waiting`."""
        journal, store = self._run.journal, self._run.world.store
        groups: dict[Hashable, _SubjectPods] = {}
        for pod in store.all(Pod):
            spec, meta = pod.spec, pod.metadata
            row = self._table.rows.get(spec.node_name)
            if row is None or not pod.active or (self._added[row] and belongs_to_node(pod)):
                continue
            asked = *demand_of(pod).amounts.items(), spec.node_selector, spec.affinity, spec.tolerations
            owner = store.owner(pod, meta.controller)
            owner_uid = owner.metadata.uid if owner and owner.group_kind == owner.kind else ""
            group = groups.get((owner_uid, asked))
            if group is None:
                group = self._new_group(pod)
                # Without a workload, each pod is a subject of its own.
                groups[meta.uid if isinstance(group.subject, Pod) else (owner_uid, asked)] = group
            first = journal.first.get(meta.uid, pod)
            if first is not None and first.spec.node_name:
                group.old.append(row)
            else:
                group.new.append(row)
        for pod in self._waiting.values():
            subject = journal.subject(pod)
            if (status := self._status(subject)) and not belongs_to_node(pod):
                progress = status.progress
                unplaced = max(progress.desired - progress.updated + progress.pending, 1)
                groups[subject.ref] = _SubjectPods(
                    pod, subject, required=True, settled=False, unplaced=unplaced
                )
        return list(groups.values())

    def _new_group(self, pod: Pod) -> _SubjectPods:
        subject = self._run.journal.subject(pod)
        ref, status = subject.ref, self._status(subject)
        before = self._assessment.baseline.statuses.get(ref)
        owed = not (before and before.troubled) or ref in self._owed
        required = (
            owed
            and ref not in self._excused
            and not isinstance(subject, Job | CronJob)
            and not (status and status.troubled)
        )
        rolling = status is not None and not status.progress.rolled_out
        if waiting := self._waiting.get(ref):
            required = not rolling or pod.metadata.controller == waiting.metadata.controller
        return _SubjectPods(pod, subject, required, settled=ref not in self._thinned and not rolling)

    def _capacity_of(self, resource: str) -> Column:
        """By row: how much of a resource pods may take.

        An over-committed node is taken to be as large as what it holds.
        """
        table, free = self._table, self._offer.cluster.free.of(resource)
        before = self._run.before.scheduler.cluster
        before.refresh()
        excess = np.maximum(-free, 0)
        for row in np.flatnonzero(before.free.of(resource) < 0):
            if (now := table.rows.get(before.nodes.names[int(row)])) is not None:
                excess[now] = max(excess[now], -before.free.of(resource)[row])
        capacity = (table.allocatable(resource) + excess) * ~self._added
        capacity[self._offer.rows] = free[self._offer.rows]
        return capacity

    def _amounts(self, pod: Pod) -> tuple[int, ...]:
        amounts = self._offer.amounts(pod)
        return tuple(amounts.get(name, 0) for name in self._resources)

    def _situation(self, lost: Mask | None = None) -> Situation:
        """What must fit at rest after the change, or after the loss of these nodes as well."""
        after_loss = lost is not None
        if lost is None:
            lost, top_priority = self._table.mask(False), self._top_priority
        else:
            top_priority = self._top_priority_after(lost)
        room, pods = self._capacity.copy(), []
        for group in self._groups:
            pod = group.pod
            old = [row for row in group.old if not lost[row]]
            if belongs_to_node(pod) and group.required:
                staying = old + group.new
            else:
                staying = _safe_rows(group, old, top_priority)
            np.subtract.at(room, staying, self._amounts(pod))
            # A pod of no workload is not made again if it is lost.
            forgiven = after_loss and isinstance(group.subject, Pod)
            number = len(group.old) + len(group.new) + group.unplaced - len(staying)
            if number and after_loss and not forgiven:
                number -= self._may_stay_out(group, lost)
            if number > 0 and group.required and not forgiven and not belongs_to_node(pod):
                pods.append(self._movable(group, number, staying, old))
        room[lost] = 0
        return Situation(pods, room)

    def _may_stay_out(self, group: _SubjectPods, lost: Mask) -> int:
        """The most of its pods that could be missing after a loss, and only warn."""
        question, status = self._assessment.question, self._status(group.subject)
        floor = dict(question.floors).get(group.subject.ref)
        if question.strict or status is None:
            return 0
        if floor is None and not self._has_a_design(group.pod, status.progress.desired, lost):
            return 0
        return max(0, margin_of(self._run.world.store, status, floor).pods + status.missing)

    def _has_a_design(self, pod: Pod, replicas: int, lost: Mask) -> bool:
        """Whether something of its own might keep it out, whatever room there is."""
        spec, suited = pod.spec, self._offer.suited(pod) & ~lost
        present = suited.copy()
        present[self._offer.rows] = False
        terms = spec.affinity.pod_anti_affinity.required
        # Pods that keep to one a host are seldom kept out where there are hosts enough, though they may be.
        has_hosts = all(term.topology_key == HOSTNAME for term in terms) and present.sum() >= replicas
        if (terms or self._offer.excludes(pod, pod)) and not (self._is_a_guess and has_hosts):
            return True
        is_choosy = spec.node_selector or spec.affinity.node_affinity.required
        if any(disk_ties(pod, self._run.world.store)) or (is_choosy and not (present & ~self._added).any()):
            return True
        hard = [
            each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"
        ]
        if len(hard) != 1:
            return bool(hard)
        # The lost domain goes with its nodes. Another that takes none of these pods still counts.
        codes = self._table.domains(hard[0].topology_key).codes
        return bool(hard[0].min_domains) or not np.isin(codes[~lost & (codes > 0)], codes[suited]).all()

    def _top_priority_after(self, lost: Mask) -> Column:
        """By row: pods below this priority may be preempted, when those of the lost nodes seek room too."""
        homeless = (each.pod for each in self._groups if lost[each.old].any())
        return self._contested_by((pod for pod in homeless if not belongs_to_node(pod)), self._top_priority)

    def _contested_by(self, arriving: Iterable[Pod], top: Column) -> Column:
        """`top`, raised to the priority of each pod on the nodes that it may go to. So do its victims."""
        top = top.copy()

        def contest(pod: Pod) -> None:
            np.maximum(top, pod.priority, out=top, where=self._offer.suited(pod))
            # A template may name its node, whose kubelet makes room for a critical pod.
            if (row := self._table.rows.get(pod.spec.node_name)) is not None:
                top[row] = max(top[row], pod.priority)

        for pod in arriving:
            contest(pod)
        for group in sorted(self._groups, key=lambda each: -each.pod.priority):
            if (top[group.old] > group.pod.priority).any():
                contest(group.pod)
        return top

    def _movable(self, group: _SubjectPods, number: int, staying: list[int], old: list[int]) -> EqualPods:
        """The group's pods that need a place. `old` has the rows of its running pods that are not lost."""
        pod, suited = group.pod, self._offer.suited(group.pod)
        # A running pod may stay where it would no longer be let in, and a template may name its node.
        homes = [*(old if group.settled else self._former_rows(group.subject)), *group.new]
        placed = old + group.new
        alone = (
            len(staying) == len(old) and len(set(placed)) == len(placed) and self._offer.excludes(pod, pod)
        )
        if alone or not suited[homes].all():
            suited = suited.copy()
            suited[homes] = True
            if alone:
                suited[staying] = False
        return EqualPods(self._amounts(pod), number, suited, alone)

    def _former_rows(self, subject: Object) -> list[int]:
        """Where its pods were before the change: a scale-down may spare any of them."""
        pods = pods_of_workload(self._run.before.store, subject) if isinstance(subject, Workload) else []
        return list(map(int, self._table.rows_of({pod.spec.node_name for pod in pods})))

    def _evenly(self, pods: list[EqualPods]) -> Iterator[EqualPods]:
        """The pods, shared out equally among the zones that they can get new nodes in.

        Pods that must be spread need room in each zone, and the other pods fill all zones alike.
        """
        key, spares = self._spread_key(), self._offer.rows
        # By row: a number for the node's zone, or 0 if it has none.
        codes = self._table.column() if key is None else self._table.domains(key).codes
        exists = ~self._added
        exists[spares] = False
        can_grow = np.intersect1d(codes[exists], codes[spares])
        for each in pods:
            on_offer = codes[spares[each.suited[spares]]]
            zones = [code for code in can_grow if code and code in on_offer]
            if not zones:
                yield each
                continue
            share, rest = divmod(each.number, len(zones))
            for code in zones:
                yield each._replace(number=share, suited=each.suited & (codes == code))
            yield each._replace(number=rest)

    def _spread_key(self) -> str | None:
        """The first label, other than the hostname, over which an arriving pod must be spread."""
        for group in self._groups:
            if group.new or group.unplaced:
                for rule in group.pod.spec.topology_spread_constraints:
                    if rule.when_unsatisfiable == "DoNotSchedule" and rule.topology_key != HOSTNAME:
                        return rule.topology_key
        return None

    def _constraints(self, situation: Situation) -> list[Constraint]:
        return packing_constraints(*situation, self._offer.rows)

    def at_rest(self) -> list[Constraint]:
        """Room for every required pod, once the change has rolled out."""
        return self._constraints(self._situation())

    def for_balance(self) -> list[Constraint]:
        """Room for an equal share of the pods in each zone. It is advice, and no bound."""
        pods, room = self._situation()
        return self._constraints(Situation(list(self._evenly(pods)), room))

    def in_rollouts(self) -> Iterator[Constraint]:
        """Room for a rollout's first new pod beside all the old, where no pod may be unavailable."""
        for group, old in list(self._surging())[:_MOST_ROLLOUTS]:
            room, suited = self._capacity.copy(), self._offer.suited(group.pod).copy()
            suited[group.new] = True
            for other in self._groups:
                staying = _safe_rows(other, other.old, self._top_priority)
                np.subtract.at(room, staying, self._amounts(other.pod))
            for pod in old:
                row = self._table.rows[pod.spec.node_name]
                room[row] -= self._amounts(pod)
                if self._offer.excludes(group.pod, pod):
                    suited[row] = False
            yield from self._constraints(Situation([EqualPods(self._amounts(group.pod), 1, suited)], room))

    def _surging(self) -> Iterator[tuple[_SubjectPods, list[Pod]]]:
        """The new pods of each Deployment that must surge before any old pod goes, and those old pods."""
        change = self._assessment.question.change
        if change is None or change.deletes:
            return
        for group in self._groups:
            subject, status = group.subject, self._status(group.subject)
            if not (isinstance(subject, Deployment) and status and group.required and not group.settled):
                continue
            progress, old = status.progress, pods_of_workload(self._run.before.store, subject)
            if progress.strategy == "Recreate" or progress.max_unavailable:
                continue
            if 0 < len(old) <= progress.desired and all(self._outlasts_surge(pod, group.pod) for pod in old):
                yield group, old

    def _outlasts_surge(self, old: Pod, new: Pod) -> bool:
        """Whether an old pod is sure to keep its room until a new one is ready."""
        node_before = self._run.before.store.get(Node, old.spec.node_name)
        node_after = self._run.world.store.get(Node, old.spec.node_name)
        if node_before is None or node_after is None or node_before.spec != node_after.spec:
            return False
        return (
            old.active
            and old.ready
            and old.priority >= self._top_priority[self._table.rows[old.spec.node_name]]
            and old.metadata.controller != new.metadata.controller
        )

    def after_losses(self, label: str) -> Iterator[Constraint]:
        """Room for every required pod after the loss of a domain, for the domains with the most cpu."""
        codes, counted = self._table.domains(label).codes, ~self._added
        if label == HOSTNAME:
            counted[self._offer.rows] = False
            # Whichever new node helps may be the one that is lost, so it takes one more of the smallest.
            for gives, amount in self._constraints(self._situation(lost=self._table.mask(False))):
                gives = np.minimum(gives, amount)
                if gives.any():
                    yield Constraint(gives, amount + gives[gives > 0].min())
        cpu = np.bincount(codes, self._table.allocatable("cpu") * counted)
        for code in np.argsort(-cpu, kind="stable")[:_MOST_LOSSES]:
            if code and cpu[code]:
                yield from self._constraints(self._situation(lost=codes == code))

    def for_reserve(self, stocks: Sequence[Stock], percent: float) -> Iterator[Constraint]:
        """Room in each stock for its reserve, beside the pods that can go nowhere else."""
        pods, room = self._situation()
        spares = self._offer.rows
        for stock in stocks:
            if stock.resource not in self._resources:
                continue
            column, within = self._resources.index(stock.resource), stock.rows(self._offer.cluster)
            confined = (each for each in pods if not (each.suited & ~within).any())
            wanted = sum(each.number * each.amounts[column] for each in confined)
            reserve = self._table.allocatable(stock.resource) * percent / 100
            usable = (np.maximum(room[:, column], 0) - reserve) * (within & ~self._added)
            missing = float(wanted - usable.sum() + usable[spares].sum())
            # A constraint that is missed by a rounding error is met.
            if missing > 1e-9 * wanted + 1e-3:
                yield Constraint(np.maximum(usable[spares], 0), missing)
