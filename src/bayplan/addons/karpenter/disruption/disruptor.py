"""The loop that chooses nodes to replace or remove."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from typing import NamedTuple, Self

from msgspec.structs import replace

from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, Snag
from bayplan.addons.karpenter.disruption.budgets import Motive, budget_rules, first_gap
from bayplan.addons.karpenter.disruption.consolidation import (
    Bargain,
    bargain,
    disruption_cost,
    quiet_from,
    widest_bargain,
)
from bayplan.addons.karpenter.disruption.drift import Drift, Lineage, new_drift, node_class_of, old_drift
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey, NodeProvisioner, OwnNode, Rehousing
from bayplan.addons.karpenter.disruption.termination import TERMINATE, Terminator, tainted
from bayplan.addons.karpenter.names import DISRUPTED, INSTANCE_TYPE, POOL_LABEL
from bayplan.addons.karpenter.provisioning.needs import belongs_to_its_node
from bayplan.addons.karpenter.views import AnyNodeClass, NodeClaim, NodePool
from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.reconciler import Reconciler
from bayplan.simulation.autoscaling.records import Launch
from bayplan.simulation.world import HORIZON_S

_LOOK, _ALARM, _ORDERS = "/disrupt/look", "/disrupt/alarm", "/disrupt/orders"
# How the keys begin that Karpenter hands to `Disruptor.act`.
KEYS = ("/disrupt/", TERMINATE)
# Consolidation is played as far as it gets without waiting this long for anything.
PATIENCE = timedelta(hours=1)

_LOOP_SECONDS, _VALIDATION_SECONDS = 10, 15
# While nodes are starting or draining, a look ends after so many trials that fail. A later one tries all.
_TRIALS_WHILE_BUSY = 3
# Karpenter would go on for ever. The run stops once it has removed so many like nodes that it had launched.
_MOST_ROUNDS = 3
_NOTICEABLE = timedelta(minutes=1)
# A run is given up at its horizon. What has to wait longer than this is left as it is, and is told so.
_LONGEST_DRIFT = timedelta(seconds=0.75 * HORIZON_S)

# For each node that only time keeps: until when, its last blocker (None for consolidateAfter), and its pool.
_Waits = list[tuple[datetime, DisruptionBlocker | None, str]]


class Order(NamedTuple):
    """A node that is tainted, and is drained once its replacements have joined."""

    motive: Motive
    replacements: tuple[str, ...]


class _Command(NamedTuple):
    motive: Motive
    nodes: Sequence[OwnNode]
    rehousing: Rehousing


class Disruptor(Reconciler):
    """Replaces the nodes that a change drifts and, after `begin_shrinking`, consolidates the others.

    It is a part of Karpenter, as its `terminator` is. Until one of those two happens it is asleep: what
    the input shows of drift, expiry and consolidation is old, and is no part of another question.
    """

    name = "karpenter"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self.terminator = Terminator(api)
        self.is_shrinking = False
        # By a node's name. Those that are gone stay listed.
        self.drifted: dict[str, Drift] = {}
        self.orders: dict[str, Order] = {}
        # By a node's name: when a pod last came or went, since it began to shrink.
        self.stirred: dict[str, datetime] = {}
        # By pool: the first blocker for whose end its drift has waited.
        self.awaited: dict[str, DisruptionBlocker] = {}
        self._lineages: dict[str, Lineage] = {}
        # The pools whose budgets had stopped all drift, and no longer do.
        self._released: set[str] = set()
        # Whether `drifted` has to be worked out again.
        self._is_stale = False
        self._is_awake, self._woke = False, self.clock.now
        self._next_look: datetime | None = None
        # By a node's name: when a trial of it last failed. Such nodes are tried last.
        self._failed: dict[str, datetime] = {}
        # The keys that came while Karpenter was down.
        self._missed: dict[str, None] = {}
        # A node that is starting, and has room that the pods of drifted nodes would be sent to.
        self._held_for = ""
        self._replacements: set[str] = set()
        self._rounds = Counter[object]()

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin.terminator = self.terminator.fork(api)
        return twin

    def watch(self) -> None:
        self.store.watch_all_but_pods(self._object_changed)
        if self._is_awake:
            self.store.watch(Pod, self._pod_changed)

    def start(self) -> None:
        self.watch()
        self.terminator.watch()
        self.terminator.start()

    def _wake_up(self) -> None:
        if not self._is_awake:
            self._is_awake, self._woke = True, self.clock.now
            self.store.watch(Pod, self._pod_changed)

    def begin_shrinking(self) -> None:
        self.is_shrinking = self._is_stale = True
        self._wake_up()
        self._look_soon()

    def _look_soon(self) -> None:
        if self._next_look is None:
            self._next_look = self.clock.after(_VALIDATION_SECONDS if self.is_shrinking else _LOOP_SECONDS)
            self.enqueue_at(_LOOK, self._next_look)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self.is_shrinking and new is not None and _comes_or_goes(old, new):
            self.stirred[new.spec.node_name] = self.clock.now
        self._look_soon()

    def _object_changed(self, old: Object | None, new: Object | None) -> None:
        if isinstance(new, NodePool):
            self._pool_changed(old if isinstance(old, NodePool) else None, new)
        elif isinstance(new, AnyNodeClass) and isinstance(old, AnyNodeClass):
            for pool in self.store.all(NodePool):
                if node_class_of(self.store, pool.spec.template.spec.node_class_ref) is new:
                    self._remember(pool.key, Lineage(pool, old))
        elif self._is_awake and isinstance(new or old, Node | NodeClaim | PodDisruptionBudget):
            if (old is None or new is None) and self.orders:
                self.enqueue_after(_ORDERS, 1)
            self._is_stale |= old is None and isinstance(new, Node) and new.key in self._lineages
            self._look_soon()

    def _pool_changed(self, old: NodePool | None, new: NodePool) -> None:
        if old is not None and old.spec == new.spec:
            return
        if old is not None and self._stops_drift(old) and not self._stops_drift(new):
            self._released.add(new.key)
        ref = (old or new).spec.template.spec.node_class_ref
        self._remember(new.key, Lineage(old, node_class_of(self.store, ref)))

    def _stops_drift(self, pool: NodePool) -> bool:
        return first_gap(budget_rules(pool, Motive.DRIFTED, 1), 0, self.clock.now) is None

    def _remember(self, pool: str, lineage: Lineage) -> None:
        """For the pool's nodes, those on their way too, that no earlier change has met."""
        nodes = (each.key for each in self.store.all(Node) if each.metadata.labels.get(POOL_LABEL) == pool)
        claims = (
            each.status.node_name or each.key for each in self.store.all(NodeClaim) if each.pool == pool
        )
        for name in chain(nodes, claims):
            self._lineages.setdefault(name, lineage)
            self._is_stale = True
        if self._is_stale or self._is_awake:
            self.enqueue_after(_ALARM, 0)

    def act(self, karpenter: NodeProvisioner, key: str) -> None:
        if key == _LOOK:
            self._next_look = None
        if self._is_stale:
            self._find_drift(DisruptionSurvey(karpenter, self.clock.now))
        if karpenter.why_down:
            if key.startswith(TERMINATE) or key == _ORDERS:
                self._missed[key] = None
                self._wake_up()
            return
        for missed in self._missed:
            self.enqueue_after(missed, 0)
        self._missed.clear()
        if key.startswith(TERMINATE):
            self.terminator.act(karpenter, key)
        elif key == _ORDERS:
            self._follow_orders(karpenter)
        elif key == _LOOK:
            self._look(karpenter)
        elif self._is_awake:
            self._look_soon()

    def _find_drift(self, survey: DisruptionSurvey) -> None:
        self._is_stale = False
        for name, own in survey.own.items():
            if name in self.orders or name in self.terminator.underway:
                continue
            drift = new_drift(survey, own, self._lineages[name]) if name in self._lineages else None
            if drift is None and (self.is_shrinking or own.pool.key in self._released):
                drift = old_drift(own)
            if drift is None:
                self.drifted.pop(name, None)
            else:
                self.drifted[name] = drift
        if self.drifted:
            self._wake_up()

    def _follow_orders(self, karpenter: NodeProvisioner) -> None:
        """Drain the nodes whose replacements have joined, and give up on those whose never will."""
        claims = {each.status.node_name: each for each in self.store.all(NodeClaim)}
        for name, order in list(self.orders.items()):
            if any(each in karpenter.booting for each in order.replacements):
                continue
            del self.orders[name]
            if (node := self.store.get(Node, name)) is None or name in self.terminator.underway:
                continue
            if all(self.store.get(Node, each) for each in order.replacements):
                self.terminator.begin(name, claims.get(name), order.motive, order.replacements)
            else:
                taints = tuple(each for each in node.spec.taints if each.key != DISRUPTED)
                self.api.update(replace(node, spec=replace(node.spec, taints=taints)))

    def _look(self, karpenter: NodeProvisioner) -> None:
        """Empty nodes first, then drift, then consolidation. Only drift needs no time to be checked again."""
        if not self.drifted and not self.is_shrinking:
            return
        self.terminator.wait_for_old()
        survey = DisruptionSurvey(karpenter, self.clock.now, self.api.random)
        self._finish_what_is_due(survey)
        survey.is_busy, waits = self._is_busy(survey), _Waits()
        if self.is_shrinking and (command := self._empty_nodes(survey, waits)):
            self._issue(survey, command)
        elif command := self._drifted_node(survey, waits):
            while command:
                survey = survey.after(command.rehousing, self._issue(survey, command))
                command = self._drifted_node(survey, [])
        elif self.is_shrinking and (command := self._consolidation(survey, waits)):
            self._issue(survey, command)
        elif waits and not survey.is_busy:
            self._wait(*min(waits, key=lambda each: each[0]))

    def _wait(self, moment: datetime, blocker: DisruptionBlocker | None, pool: str) -> None:
        """Look again when the first node is free."""
        if not self.is_shrinking and blocker is not None and moment - self.clock.now > _NOTICEABLE:
            self.awaited.setdefault(pool, blocker)
        if moment < (self.clock.now + PATIENCE if self.is_shrinking else self._woke + _LONGEST_DRIFT):
            self.enqueue_at(_ALARM, moment)

    def _finish_what_is_due(self, survey: DisruptionSurvey) -> None:
        """Take up the nodes that the input shows chosen, as they use up the budgets, or expired."""
        for name, own in survey.own.items():
            if name in self.orders or name in self.terminator.underway:
                continue
            if name in survey.fleet.leaving:
                self.orders[name] = Order(Motive.DISRUPTED, ())
                self.enqueue_after(_ORDERS, 1)
            elif self.is_shrinking and (expiry := own.expiry) and expiry <= survey.now:
                self.terminator.begin(name, own.claim, Motive.EXPIRED)

    def _is_busy(self, survey: DisruptionSurvey) -> bool:
        """Whether something is under way that will end in a change, and so in another look."""
        draining = (pod for name in self.terminator.underway for pod in self.store.pods_on(name))
        now = survey.now
        is_ending = any((end := pod.metadata.deletion_timestamp) and end > now for pod in draining)
        return is_ending or bool(survey.fleet.booting or self.orders)

    def _issue(self, survey: DisruptionSurvey, command: _Command) -> list[Launch]:
        launches = survey.karpenter.launch_claims(survey.fleet, command.rehousing.claims)
        order = Order(command.motive, tuple(each.machine.name for each in launches))
        self._replacements.update(order.replacements)
        for own in command.nodes:
            if own.name in survey.karpenter.joined and own.name not in self._replacements:
                self._rounds[_likeness(survey, own)] += 1
            self.orders[own.name] = order
            self.api.record(
                self.name, "DisruptionTerminating", own.node, f"Disrupting Node: {command.motive}"
            )
            self.api.update(tainted(own.node))
        self.enqueue_after(_ORDERS, 1)
        return launches

    def would_come_back(self, survey: DisruptionSurvey, own: OwnNode) -> bool:
        """Whether nodes like it were removed, and launched again for the same pods, time after time."""
        return bool(self._rounds) and self._rounds[_likeness(survey, own)] >= _MOST_ROUNDS

    def _staying(self, survey: DisruptionSurvey, names: Iterable[str]) -> Iterator[OwnNode]:
        """A pool with a fixed number of nodes is not played."""
        for name in names:
            own = survey.own.get(name)
            is_going = name in survey.fleet.leaving or name in self.terminator.underway
            if own and own.pool.spec.replicas is None and not is_going:
                yield own

    def _candidates(
        self, survey: DisruptionSurvey, nodes: Iterable[OwnNode], motive: Motive, waits: _Waits
    ) -> Iterator[OwnNode]:
        """Those that nothing blocks. The ones that only time does are noted in `waits`."""
        budgets: dict[str, list[DisruptionBlocker]] = {}
        for own in nodes:
            pool = own.pool.key
            if pool not in budgets:
                budgets[pool] = list(survey.budget_blockers(own, motive))
            passing = _if_all_end(chain(budgets[pool], survey.blockers(own, motive)))
            if passing == []:
                yield own
            elif passing:
                waits.append((*passing[-1], pool))

    def _drifted_node(self, survey: DisruptionSurvey, waits: _Waits) -> _Command | None:
        if self._held_for in survey.fleet.booting:
            return None
        trials = _Trials(self._failed, survey)
        nodes = sorted(self._staying(survey, self.drifted), key=lambda own: not survey.is_empty(own.name))
        for own in trials.each(self._candidates(survey, trials.failed_last(nodes), Motive.DRIFTED, waits)):
            found = survey.rehouse([own.name])
            if not found.blockers:
                self._held_for = ""
                return _Command(Motive.DRIFTED, [own], found)
            if all(each.snag is Snag.TOO_EARLY for each in found.blockers):
                self._held_for = str(found.blockers[0].facts)
        return None

    def _quiet_nodes(self, survey: DisruptionSurvey, motive: Motive, waits: _Waits) -> list[OwnNode]:
        """The candidates for one sort of consolidation, the least costly first."""
        found = []
        for own in self._staying(survey, survey.own):
            is_meant = survey.is_empty(own.name) == (motive is Motive.EMPTY)
            if not is_meant or (motive is not Motive.EMPTY and not own.may_be_emptied):
                continue
            moment = quiet_from(survey, own, self.stirred)
            if moment is not None and moment > survey.now:
                waits.append((moment, None, own.pool.key))
            elif moment is not None and not self.would_come_back(survey, own):
                found.append(own)
        candidates = self._candidates(survey, found, motive, waits)
        return sorted(candidates, key=lambda own: disruption_cost(survey, own))

    def _empty_nodes(self, survey: DisruptionSurvey, waits: _Waits) -> _Command | None:
        nodes = _within_budgets(survey, self._quiet_nodes(survey, Motive.EMPTY, waits), Motive.EMPTY)
        return _Command(Motive.EMPTY, nodes, Rehousing([], {}, [])) if nodes else None

    def joint_bargain(self, survey: DisruptionSurvey) -> Bargain | None:
        """What it would do with several nodes at once."""
        nodes = self._quiet_nodes(survey, Motive.UNDERUTILIZED, [])
        return widest_bargain(survey, _within_budgets(survey, nodes, Motive.UNDERUTILIZED))

    def _consolidation(self, survey: DisruptionSurvey, waits: _Waits) -> _Command | None:
        motive, trials = Motive.UNDERUTILIZED, _Trials(self._failed, survey)
        nodes = self._quiet_nodes(survey, motive, waits)
        found = widest_bargain(survey, _within_budgets(survey, nodes, motive))
        if found is None:
            tried = (bargain(survey, [own]) for own in trials.each(trials.failed_last(_pools_in_turn(nodes))))
            found = next((each for each in tried if each.is_struck), None)
        return _Command(motive, found.nodes, found.rehousing) if found else None


class _Trials:
    """Hands out the nodes to try in one look, and keeps a cluster of many hopeless ones quick."""

    def __init__(self, failed: dict[str, datetime], survey: DisruptionSurvey) -> None:
        self._failed, self._now, self._is_busy = failed, survey.now, survey.is_busy

    def failed_last(self, nodes: Sequence[OwnNode]) -> list[OwnNode]:
        failed = sorted(
            (own for own in nodes if own.name in self._failed), key=lambda own: self._failed[own.name]
        )
        return [*(own for own in nodes if own.name not in self._failed), *failed]

    def each(self, nodes: Iterable[OwnNode]) -> Iterator[OwnNode]:
        """Asking for the next one says that the last has failed."""
        for failures, own in enumerate(nodes, 1):
            yield own
            self._failed[own.name] = self._now
            if self._is_busy and failures >= _TRIALS_WHILE_BUSY:
                return


def _comes_or_goes(old: Pod | None, new: Pod) -> bool:
    is_event = old is None or not old.spec.node_name or old.active != new.active
    return is_event and bool(new.spec.node_name) and not belongs_to_its_node(new)


def _if_all_end(blockers: Iterable[DisruptionBlocker]) -> list[tuple[datetime, DisruptionBlocker]] | None:
    """The blockers with their ends, in that order. None if one has no known end."""
    found = []
    for each in blockers:
        if each.until is None:
            return None
        found.append((each.until, each))
    return sorted(found, key=lambda each: each[0])


def _within_budgets(survey: DisruptionSurvey, nodes: Sequence[OwnNode], motive: Motive) -> list[OwnNode]:
    left: dict[str, int] = {}
    found = []
    for own in nodes:
        if own.pool.key not in left:
            left[own.pool.key] = survey.allowance(own.pool, motive).left(len(nodes))
        if left[own.pool.key]:
            left[own.pool.key] -= 1
            found.append(own)
    return found


def _pools_in_turn(nodes: Iterable[OwnNode]) -> list[OwnNode]:
    """The first of each pool, then the second of each."""
    pools: dict[str, list[OwnNode]] = {}
    for own in nodes:
        pools.setdefault(own.pool.key, []).append(own)
    return [own for turn in zip_longest(*pools.values()) for own in turn if own]


def _likeness(survey: DisruptionSurvey, own: OwnNode) -> object:
    owners = frozenset(pod.metadata.controller for pod in survey.movable(own.name))
    return own.pool.key, own.node.metadata.labels.get(INSTANCE_TYPE), owners
