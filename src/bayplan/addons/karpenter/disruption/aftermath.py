"""What a run leaves undone of a drift or of a node's deletion, and what it could not tell of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol, cast

from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, Snag
from bayplan.addons.karpenter.disruption.budgets import Allowance, Motive
from bayplan.addons.karpenter.disruption.disruptor import Disruptor
from bayplan.addons.karpenter.disruption.drift import node_class_of
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey, NodeProvisioner, OwnNode
from bayplan.addons.karpenter.disruption.telling import Teller, moment_in, related
from bayplan.addons.karpenter.names import POOL_LABEL
from bayplan.addons.karpenter.views import AnyNodeClass, NodeClaim, NodePool
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.results.problems import Code, Problem
from bayplan.simulation.autoscaling.records import Removal
from bayplan.simulation.run import Run
from bayplan.simulation.world import World
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, listing


class Stall(NamedTuple):
    """The cause of a problem: all that keeps some nodes for good."""

    blockers: tuple[DisruptionBlocker, ...]


class _WholeKarpenter(NodeProvisioner, Protocol):
    disruptor: Disruptor
    removals: list[Removal]


def karpenter_in(world: World) -> _WholeKarpenter | None:
    return next(
        (cast("_WholeKarpenter", each) for each in world.autoscalers if each.name == Disruptor.name), None
    )


class Aftermath:
    """Of a run in whose world Karpenter is."""

    def __init__(self, run: Run, karpenter: _WholeKarpenter) -> None:
        self._run, self._store, self._karpenter = run, run.world.store, karpenter
        self._disruptor = self._karpenter.disruptor
        self._terminator = self._disruptor.terminator
        self._teller = Teller(self._store, run.started)

    @cached_property
    def _survey(self) -> DisruptionSurvey:
        return DisruptionSurvey(self._karpenter, self._run.world.clock.now)

    @cached_property
    def _drifted(self) -> dict[str, list[str]]:
        """By pool: the names of its drifted nodes, whether or not they are gone."""
        found: dict[str, list[str]] = {}
        pools = {each.machine.name: each.machine.pool for each in self._karpenter.removals}
        for name in self._disruptor.drifted:
            node = self._store.get(Node, name)
            if pool := node.metadata.labels.get(POOL_LABEL) if node else pools.get(name):
                found.setdefault(pool, []).append(name)
        return found

    def problems(self) -> Iterator[Problem]:
        for name, nodes in self._drifted.items():
            if (pool := self._store.get(NodePool, name)) and pool.spec.replicas is None:
                yield from self._of_drift(pool, nodes)
        yield from self._of_deletions()

    def _of_drift(self, pool: NodePool, names: list[str]) -> Iterator[Problem]:
        drifts = [self._disruptor.drifted[name] for name in names]
        left = {name: self._blockers(own) for name in names if (own := self._survey.own.get(name))}
        stuck = {name: each for name, each in left.items() if not all(blocker.passes for blocker in each)}
        lead = f"{len(names):,} of its nodes {agree(len(names), 'drifts', 'drift')}, as {drifts[0].clause}"
        if all(each.is_old for each in drifts):
            lead = f"{len(names):,} of its nodes had drifted already"
        if stuck:
            blockers = [blocker for each in stuck.values() for blocker in each]
            doubts = [self._doubts(each, self._disruptor.drifted[name].doubt) for name, each in stuck.items()]
            which = f"{len(stuck):,} of them" if len(stuck) < len(names) else agree(len(names), "it", "them")
            yield Problem(
                Code.DRIFT_BLOCKED,
                pool,
                f"{lead}, and Karpenter can never replace {which}.",
                self._details(blockers, len(names)),
                lasts=not all(self._disruptor.drifted[name].is_old for name in stuck),
                cause=Stall(tuple(each for each in blockers if not each.passes)),
                related=self._related(blockers),
                unknowns=doubts[0] if all(doubts) else (),
            )
        elif blockers := [blocker for each in left.values() for blocker in each]:
            summary = f"{lead}, and {len(left):,} must wait."
            details = self._details(blockers, len(names))
            yield Problem(
                Code.DRIFT_WAITS, pool, summary, details, False, related=related(self._store, blockers)
            )
        elif not left and (awaited := self._disruptor.awaited.get(pool.key)):
            last = max(each.at for each in self._karpenter.removals if each.machine.name in names)
            summary = f"{lead}. The last goes only at {moment_in(last, self._run.started)}."
            yield Problem(Code.DRIFT_WAITS, pool, summary, tuple(self._teller.sentences([awaited])), False)

    def _related(self, blockers: Sequence[DisruptionBlocker]) -> tuple[str, ...]:
        """With the nodes and NodeClaims that stay Terminating."""
        underway = self._terminator.underway
        names = dict.fromkeys(each.node for each in blockers if each.node in underway)
        held = (
            it
            for name in names
            for it in (self._store.get(Node, name), self._store.get(NodeClaim, underway[name].claim))
        )
        return (*related(self._store, blockers), *[each.ref for each in held if each and each.terminating])

    def _blockers(self, own: OwnNode) -> list[DisruptionBlocker]:
        survey, name = self._survey, own.name
        if name in self._terminator.underway or self._karpenter.why_down:
            return self._holds(name)
        rehousing = survey.rehouse([name], with_held=not own.has_deadline)
        found = [*survey.budget_blockers(own, Motive.DRIFTED), *survey.blockers(own, Motive.DRIFTED)]
        return [*map(self._with_doubts, found), *rehousing.blockers]

    def _holds(self, name: str) -> list[DisruptionBlocker]:
        if why := self._karpenter.why_down:
            return [DisruptionBlocker(Snag.DOWN, name, facts=why)]
        return list(map(self._with_doubts, self._terminator.blockers(name)))

    def _with_doubts(self, blocker: DisruptionBlocker) -> DisruptionBlocker:
        """A budget may reopen if its pods find a node after all, and the pool's if it waits for that."""
        if blocker.snag is Snag.PDB and isinstance(budget := blocker.objects[0], PodDisruptionBudget):
            covered = self._store.select_pods(budget.metadata.namespace, budget.spec.selector)
            waiting = next((pod for pod in covered if pod.active and not pod.spec.node_name), None)
            if waiting is not None and budget.status.desired_healthy < budget.status.expected_pods:
                world = self._run.world
                unknowns = (*self._karpenter.prospect(waiting).unknowns, *world.scheduler.unknowns(waiting))
                return blocker._replace(unknowns=unknowns)
        if isinstance(allowance := blocker.facts, Allowance):
            holds = {
                name: self._holds(name) for name in allowance.leaving if name in self._terminator.underway
            }
            lasting = tuple(name for name, each in holds.items() if not all(hold.passes for hold in each))
            if blocker.until is None and allowance._replace(leaving=lasting).opens:
                return blocker._replace(is_temporary=True)
            if allowance._replace(leaving=()).opens:
                return blocker._replace(
                    unknowns=tuple(it for name in lasting for it in self._doubts(holds[name]))
                )
        return blocker

    @staticmethod
    def _doubts(blockers: Sequence[DisruptionBlocker], doubt: Unknown | None = None) -> tuple[Unknown, ...]:
        """Why a node may not be kept after all. One blocker that is certain settles it."""
        lasting = [each for each in blockers if not each.passes]
        found = [it for each in lasting for it in each.unknowns] if all(it.unknowns for it in lasting) else []
        return tuple(dict.fromkeys(filter(None, (doubt, *found))))

    def _details(self, blockers: Sequence[DisruptionBlocker], among: int) -> tuple[str, ...]:
        def led(sentence: str, alike: Sequence[DisruptionBlocker]) -> str:
            names = list(dict.fromkeys(each.node for each in alike))
            if alike[0].snag in (Snag.DOWN, Snag.POOL_BUDGET, Snag.OVER_LIMIT) or among == 1:
                return sentence
            return f"{listing(names) if len(names) < 3 else count(len(names), 'node')}: {sentence}"

        return tuple(led(sentence, alike) for sentence, alike in self._teller.told(blockers))

    def _of_deletions(self) -> Iterator[Problem]:
        """One for each node, or for their pool if that is what was deleted."""
        before, groups = self._run.before, dict[str, tuple[Object, list[DisruptionBlocker]]]()
        earlier = found.disruptor.terminator.underway if (found := karpenter_in(before)) else {}
        for name in self._terminator.underway:
            node = self._store.get(Node, name)
            if node is None or name in earlier:
                continue
            pool = node.metadata.labels.get(POOL_LABEL, "")
            is_kept = self._store.get(NodePool, pool) is not None
            if not (is_kept and name in self._disruptor.drifted):
                subject: Object = node if is_kept else before.store.get(NodePool, pool) or node
                groups.setdefault(subject.ref, (subject, []))[1].extend(self._holds(name))
        for subject, blockers in groups.values():
            if lasting := [each for each in blockers if not each.passes]:
                names = list(dict.fromkeys(each.node for each in lasting))
                what = "it" if isinstance(subject, Node) else f"{len(names):,} of its nodes"
                yield Problem(
                    Code.DRAIN_UNFINISHED,
                    subject,
                    f"Karpenter never finishes draining {what}.",
                    self._details(blockers, 1 if isinstance(subject, Node) else 2),
                    cause=Stall(tuple(lasting)),
                    related=tuple(ref for ref in self._related(blockers) if ref != subject.ref),
                    unknowns=self._doubts(lasting),
                )

    def unknowns(self) -> Iterator[Unknown]:
        for name in self._drifted:
            if (pool := self._store.get(NodePool, name)) and pool.spec.replicas is not None:
                reason = "its nodes drift, and a pool with a fixed number of nodes is not played"
                yield Unknown(pool.ref, reason, Cause.NOT_PLAYED)
        gaps = self._store.gaps
        if any(gaps.is_unread("PodDisruptionBudget", each) for each in self._terminator.evicted_in):
            reason = "they could not be read, and may keep Karpenter from draining a node"
            yield Unknown("PodDisruptionBudget/*", reason, Cause.UNREAD)
        for each in self._run.applied:
            if isinstance(obj := each.after, NodePool | AnyNodeClass) and self._may_drift_unseen(obj):
                reason = (
                    "the input has its nodes and lacks it, so it is not known whether the change drifts them"
                )
                yield Unknown(obj.ref, reason, Cause.NOT_IN_INPUT)

    def _may_drift_unseen(self, obj: NodePool | AnyNodeClass) -> bool:
        before = self._run.before.store
        if before.find(*obj.identity) or before.gaps.was_read(obj.group_kind):
            return False
        pools = {obj.key}
        if isinstance(obj, AnyNodeClass):
            refs = {pool.key: pool.spec.template.spec.node_class_ref for pool in before.all(NodePool)}
            pools = {
                name
                for name, ref in refs.items()
                if (it := node_class_of(self._store, ref)) and it.ref == obj.ref
            }
        nodes = (
            node for node in before.all(Node) if node.from_cluster and node.key not in self._disruptor.drifted
        )
        return any(node.metadata.labels.get(POOL_LABEL) in pools for node in nodes)

    def assumptions(self) -> Iterator[str]:
        for drift in dict.fromkeys(self._disruptor.drifted.values()):
            if drift.doubt is not None:
                yield f"{drift.clause}, which is taken to drift its nodes. Only the cloud can tell."
