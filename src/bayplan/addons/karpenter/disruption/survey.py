"""The cluster at one moment, judged for disruption."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Protocol

from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, LimitExcess, Snag, pod_blockers
from bayplan.addons.karpenter.disruption.budgets import Allowance, Motive, budget_rules, span_of
from bayplan.addons.karpenter.names import DO_NOT_DISRUPT, INSTANCE_TYPE, POOL_LABEL
from bayplan.addons.karpenter.offers import InstanceOffer, Offers
from bayplan.addons.karpenter.provisioning.batch import needs_a_new_place, soon_evicted
from bayplan.addons.karpenter.provisioning.claims import PlannedClaim
from bayplan.addons.karpenter.provisioning.fleet import Fleet
from bayplan.addons.karpenter.provisioning.packing import Provisioning, provision
from bayplan.addons.karpenter.views import NodeClaim, NodeClassRef, NodePool
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.autoscaling.autoscaler import Booting
from bayplan.simulation.autoscaling.records import Launch, Machine, Prospect, Removal

_CROWD = 40


class NodeProvisioner(Protocol):
    """What disruption needs of the rest of Karpenter."""

    booting: dict[str, Booting]
    joined: set[str]

    @property
    def why_down(self) -> str: ...
    def fleet(self) -> Fleet: ...
    def offers(self, ref: NodeClassRef) -> Offers: ...
    def waiting_pods(self, fleet: Fleet) -> list[Pod]: ...
    def launch_claims(self, fleet: Fleet, claims: list[PlannedClaim]) -> list[Launch]: ...
    def machine(self, node: Node) -> Machine | None: ...
    def prospect(self, pod: Pod) -> Prospect: ...
    def remove(self, node: Node, removal: Removal) -> None: ...


class OwnNode(NamedTuple):
    """A node that Karpenter manages."""

    node: Node
    pool: NodePool
    # None where the input has no NodeClaims.
    claim: NodeClaim | None

    @property
    def name(self) -> str:
        return self.node.metadata.name

    @property
    def may_be_emptied(self) -> bool:
        """Whether consolidation may move its pods."""
        return self.pool.spec.disruption.consolidation_policy != "WhenEmpty"

    @property
    def has_deadline(self) -> bool:
        """Whether its drain ends after a terminationGracePeriod. It keeps that of its launch."""
        spec = self.claim.spec if self.claim else self.pool.spec.template.spec
        return span_of(spec.termination_grace_period) is not None

    @property
    def expiry(self) -> datetime | None:
        """None if it never expires, or the input does not say when it was launched."""
        obj, spec = (self.claim, self.claim.spec) if self.claim else (self.node, self.pool.spec.template.spec)
        born, life = obj.metadata.creation_timestamp, span_of(spec.expire_after)
        return born + life if born and life is not None and obj.from_cluster else None


class Rehousing(NamedTuple):
    """Where the pods of some nodes would go. It can be done only if nothing blocks it."""

    claims: list[PlannedClaim]
    # By a pod's key, the waiting ones too: the node that is expected to take it.
    placed: dict[str, str]
    blockers: list[DisruptionBlocker]


class DisruptionSurvey:
    """Like its `Fleet`, it is good only until the cluster changes. It changes nothing but `rng`."""

    def __init__(
        self,
        karpenter: NodeProvisioner,
        now: datetime,
        rng: random.Random | None = None,
        fleet: Fleet | None = None,
    ) -> None:
        self.karpenter, self.now, self._rng = karpenter, now, rng or random.Random(0)
        self.fleet = fleet or karpenter.fleet()
        self.store = self.fleet.store
        # Whether nodes are starting or draining, so that this is not the last look.
        self.is_busy = False
        self._by_name: dict[NodeClassRef, dict[str, InstanceOffer]] = {}

    @cached_property
    def own(self) -> dict[str, OwnNode]:
        """By name, in that order. A node with no NodeClaim is not Karpenter's, if NodeClaims were read."""
        pools = {pool.key: pool for pool in self.store.all(NodePool) if pool.is_played}
        claims, has_claims = self.fleet.claims, self.store.gaps.was_read("NodeClaim")
        return {
            name: OwnNode(node, pool, claims.get(name))
            for name, node in sorted(self.fleet.nodes.items())
            if (pool := pools.get(node.metadata.labels.get(POOL_LABEL, "")))
            if name in claims or not has_claims
        }

    @cached_property
    def _initialized(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for name, each in self.own.items():
            if name not in self.fleet.starting:
                found.setdefault(each.pool.key, []).append(each.node)
        return found

    def allowance(self, pool: NodePool, motive: Motive) -> Allowance:
        nodes, gone = self._initialized.get(pool.key, []), self.fleet.leaving
        leaving = tuple(node.key for node in nodes if node.key in gone)
        unready = tuple(node.key for node in nodes if not node.ready and node.key not in gone)
        return Allowance(motive, budget_rules(pool, motive, len(nodes)), self.now, leaving, unready)

    def budget_blockers(self, own: OwnNode, motive: Motive) -> Iterator[DisruptionBlocker]:
        allowance = self.allowance(own.pool, motive)
        if not allowance.left(1):
            yield DisruptionBlocker(Snag.POOL_BUDGET, own.name, None, (own.pool,), allowance.opens, allowance)

    def offer(self, own: OwnNode) -> InstanceOffer | None:
        """Its instance type. None if the catalog lacks it."""
        name = own.node.metadata.labels.get(INSTANCE_TYPE)
        return self._types(own.pool.spec.template.spec.node_class_ref).get(name or "")

    def _types(self, ref: NodeClassRef) -> dict[str, InstanceOffer]:
        if ref not in self._by_name:
            self._by_name[ref] = {each.name: each for each in self.karpenter.offers(ref).types}
        return self._by_name[ref]

    def movable(self, name: str) -> list[Pod]:
        """A node without any is empty."""
        return list(filter(needs_a_new_place, self.store.pods_on(name)))

    def is_empty(self, name: str) -> bool:
        return not any(map(needs_a_new_place, self.store.pods_on(name)))

    @cached_property
    def waiting(self) -> list[Pod]:
        """The pods that have no node, and those of the nodes that are leaving."""
        return self.karpenter.waiting_pods(self.fleet)

    @cached_property
    def _outlook(self) -> Provisioning:
        return (
            provision(self.fleet, self.waiting, random.Random(0))
            if self.waiting
            else Provisioning({}, [], {})
        )

    @cached_property
    def _placed(self) -> dict[str, str]:
        """By the key of a waiting pod: the node that is nominated for it."""
        return self._outlook.placed

    @cached_property
    def _nominated(self) -> dict[str, Pod]:
        return {self._placed[pod.key]: pod for pod in self.waiting if pod.key in self._placed}

    def after(self, rehousing: Rehousing, launches: Sequence[Launch]) -> DisruptionSurvey:
        """That of the cluster once one of its rehousings is under way, whose places are then promised."""
        following = DisruptionSurvey(self.karpenter, self.now, self._rng)
        following.is_busy = True
        awaited = {key: each.machine.name for each in launches for key in each.pods}
        following._placed = self._placed | rehousing.placed | awaited
        return following

    @cached_property
    def _crowded_fleet(self) -> Fleet | None:
        """The fleet less the room that is promised, if too many pods wait to pack them in each trial.

        Their spread and affinity are then not counted where they will be, which a later look makes up for.
        """
        if not self.is_busy or len(self.waiting) <= _CROWD or len(self._placed) < len(self.waiting) - _CROWD:
            return None
        promised: dict[str, Counter[str]] = {}
        for pod in self.waiting:
            if name := self._placed.get(pod.key):
                promised.setdefault(name, Counter()).update(self.fleet.cluster.footprint(pod).amounts)
        fleet = copy.copy(self.fleet)
        fleet.promised = promised
        return fleet

    def blockers(self, own: OwnNode, motive: Motive) -> Iterator[DisruptionBlocker]:
        """What keeps a node from being a candidate. Drift overrides its pods, if its drain has a deadline."""
        name = own.name
        if name in self.fleet.starting:
            yield DisruptionBlocker(Snag.UNINITIALIZED, name)
        if own.node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            yield DisruptionBlocker(Snag.NODE_ANNOTATED, name, None, (own.node,))
        if motive is not Motive.DRIFTED or not own.has_deadline:
            yield from pod_blockers(self.store, name, self.now)
        if name in self._nominated:
            yield DisruptionBlocker(Snag.NOMINATED, name, self._nominated[name])

    def rehouse(self, names: Sequence[str], *, with_held: bool = False) -> Rehousing:
        """Provision for the pods of these nodes, and for all that wait, as if the nodes were gone.

        As upstream, no place is sought for a pod that may never be evicted, unless `with_held` says so.
        """
        fleet, waiting = self.fleet, self.waiting
        if self._crowded_fleet is not None:
            fleet, waiting = self._crowded_fleet, [pod for pod in waiting if pod.key not in self._placed]
        pods = [
            pod
            for name in names
            for pod in (self.movable(name) if with_held else soon_evicted(self.store, name))
        ]
        plan = provision(fleet, [*waiting, *pods], self._rng, names)
        blockers = [
            DisruptionBlocker(Snag.NO_PLACE, names[0], pod, facts=prospect, unknowns=prospect.unknowns)
            for pod in (*pods, *waiting)
            if pod.spec.node_name and (prospect := plan.refused.get(pod.key))
        ]
        for pod in pods:
            if (host := plan.placed.get(pod.key)) and (host in fleet.booting or host in fleet.starting):
                blockers.append(
                    DisruptionBlocker(Snag.TOO_EARLY, names[0], pod, facts=host, is_temporary=True)
                )
        blockers += self._excesses(names[0], plan.claims)
        return Rehousing(plan.claims, plan.placed, blockers)

    def _excesses(self, name: str, claims: Iterable[PlannedClaim]) -> Iterator[DisruptionBlocker]:
        """A replacement may take its node's share of the limits, but not while the pool is beyond them."""
        for pool in dict.fromkeys(claim.pool for claim in claims):
            for resource, used in self.fleet.used(pool).items():
                if used > pool.limits[resource]:
                    excess = LimitExcess(resource, used, pool.limits[resource])
                    yield DisruptionBlocker(Snag.OVER_LIMIT, name, None, (pool.pool,), facts=excess)
