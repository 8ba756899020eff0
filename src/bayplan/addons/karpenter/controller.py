"""Karpenter's turn in a world: it gathers unschedulable pods into batches, and launches nodes for them."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Self

from msgspec.structs import replace

from bayplan.addons.karpenter.disruption.disruptor import KEYS, Disruptor
from bayplan.addons.karpenter.disruption.fate import fate_of
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey
from bayplan.addons.karpenter.installation import (
    KarpenterSettings,
    is_karpenter,
    is_up,
    own_deployments,
    settings_of,
)
from bayplan.addons.karpenter.names import ACTOR, INSTANCE_TYPE, POOL_LABEL, PROVISIONER_LABEL
from bayplan.addons.karpenter.offers import Offers
from bayplan.addons.karpenter.providers import offers_for
from bayplan.addons.karpenter.provisioning import booting
from bayplan.addons.karpenter.provisioning.batch import soon_evicted
from bayplan.addons.karpenter.provisioning.claims import PlannedClaim
from bayplan.addons.karpenter.provisioning.fleet import Fleet, shows_it_is_leaving
from bayplan.addons.karpenter.provisioning.launching import NewNode, NodeMaker, buy, node_claim_for
from bayplan.addons.karpenter.provisioning.needs import belongs_to_its_node
from bayplan.addons.karpenter.provisioning.packing import Provisioning, provision
from bayplan.addons.karpenter.provisioning.refusals import overlooking
from bayplan.addons.karpenter.provisioning.table import table_of
from bayplan.addons.karpenter.unplayed import unplayed_pools
from bayplan.addons.karpenter.views import AnyNodeClass, NodeClaim, NodeClassRef, NodePool
from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.storage import CSIStorageCapacity, PersistentVolume, PersistentVolumeClaim, StorageClass
from bayplan.objects.workloads import DaemonSet, Deployment
from bayplan.simulation.autoscaling.autoscaler import NodeAutoscaler, is_unschedulable
from bayplan.simulation.autoscaling.records import Bar, Fate, Launch, Machine, Prospect
from bayplan.store import PodBatch
from bayplan.unknowns import Cause, Timing, Unknown
from bayplan.wording import agree, listing

# A new pod keeps a batch open. Any other change only opens one.
_NEW_POD, _CHANGE, _BATCH = "/new-pod", "/change", "/batch"
# These two are followed by a NodeClaim's name.
_JOINED, _STARTED = "/joined/", "/started/"
_BEARING = (Node, NodePool, NodeClaim, AnyNodeClass, PersistentVolumeClaim, PersistentVolume, StorageClass)
# How long a pod that is left over waits for the next pass.
_REQUEUE_SECONDS = 10
# Karpenter would go on for ever. The run stops once so many nodes for one pod are still empty.
_MOST_IN_VAIN = 2


class Karpenter(NodeAutoscaler):
    """`fleet` and `launch_claims` also serve whatever replaces nodes."""

    name = ACTOR
    program = "Karpenter"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self.disruptor = Disruptor(api)
        self.boot_time = booting.boot_time(self.store.all(NodeClaim))
        # The keys of its Deployments, also of those that have been deleted.
        self._deployments = {each.key: None for each in own_deployments(self.store)}
        # When the open batch closes at the latest, and when it does if no pod comes.
        self._batch: tuple[datetime, datetime] | None = None
        # Whether the last pass had any pod, and whether a change to other pods may alter its result.
        self._has_pods = self._waits_on_pods = False
        # By a pod's uid: the nodes that were launched for it.
        self._tries: dict[str, tuple[str, ...]] = {}
        # The pass for all waiting pods, with the version of the store that it is for.
        self._outlook: tuple[int, Provisioning] | None = None

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin._outlook, twin.disruptor = None, self.disruptor.fork(api)
        return twin

    @property
    def own_settings(self) -> KarpenterSettings:
        return settings_of(next(self._present_deployments(), None))

    def _present_deployments(self) -> Iterator[Deployment]:
        return filter(None, (self.store.get(Deployment, key) for key in self._deployments))

    @property
    def why_down(self) -> str:
        """A clause, or nothing while it runs."""
        present = list(self._present_deployments())
        if not self._deployments or any(is_up(self.store, each) for each in present):
            return ""
        if not present:
            return f"Deployment/{next(iter(self._deployments))} is gone"
        return f"{present[0].ref} {'has no ready pod' if present[0].spec.replicas else 'is scaled to zero'}"

    def offers(self, ref: NodeClassRef) -> Offers:
        return offers_for(self.store, ref, self.settings, self.own_settings.env)

    def fleet(self) -> Fleet:
        coming = (each.node for each in self.booting.values())
        return Fleet(self.scheduler.cluster, self.offers, self.own_settings, coming, self.lost_zones)

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch_batches(self._pod_changed, self._pods_changed)
        self.store.watch_all_but_pods(self._object_changed)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and not new.spec.node_name and is_unschedulable(new):
            if not belongs_to_its_node(new):
                self.enqueue(_CHANGE if old is not None and is_unschedulable(old) else _NEW_POD)
        elif self._waits_on_pods:
            self.enqueue(_CHANGE)

    def _pods_changed(self, _batch: PodBatch) -> None:
        if self._waits_on_pods:
            self.enqueue(_CHANGE)

    def _object_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        if isinstance(obj, Deployment | DaemonSet):
            if isinstance(old, Deployment | DaemonSet) and new is not None and old.spec is obj.spec:
                return
            if isinstance(obj, Deployment):
                if not is_karpenter(obj):
                    return
                self._deployments[obj.key] = None
        elif not isinstance(obj, _BEARING) or (old is None and isinstance(obj, NodeClaim)):
            return
        if old is None and isinstance(new, Node):
            self.enqueue(_JOINED + new.key)
        starts_to_leave = shows_it_is_leaving(new) if isinstance(new, Node) else new and new.terminating
        if self._has_pods or starts_to_leave:
            self.enqueue(_CHANGE)

    def start(self) -> None:
        self.disruptor.start()
        fleet = self.fleet() if self.store.all(NodeClaim) else None
        if fleet is not None:
            self._await_claims(fleet)
        if self.unschedulable_pods() or (fleet is not None and fleet.leaving):
            self.enqueue(_CHANGE)

    def _await_claims(self, fleet: Fleet) -> None:
        """Expect the nodes that were launched before the dump was taken, unless they are long overdue."""
        starting = {claim.key for claim in fleet.starting.values()}
        for claim in self.store.all(NodeClaim):
            asked = claim.metadata.creation_timestamp or self.clock.now
            if self.clock.since(asked) >= booting.REGISTRATION_SECONDS:
                continue
            due = max(asked + timedelta(seconds=self.boot_time.seconds), self.clock.after(1))
            if claim.key in starting:
                self.enqueue_at(_STARTED + claim.key, due)
            elif booting.is_on_its_way(claim):
                types = table_of(self.offers(claim.spec.node_class_ref), fleet.lost_zones).by_name
                coming = NodeMaker(fleet).node_of(
                    claim, types.get(claim.metadata.labels.get(INSTANCE_TYPE, ""))
                )
                self._send_for(coming, Launch(self._machine(coming.booting.node, claim.pool), asked, due, ()))

    def _send_for(self, coming: NewNode, launch: Launch) -> None:
        if coming.drivers is not None:
            self.api.create(coming.drivers)
        self.launch(launch, coming.booting)

    def act(self, key: str) -> None:
        if key.startswith(KEYS):
            self.disruptor.act(self, key)
        elif key in (_NEW_POD, _CHANGE):
            self._hold_batch(is_extended=key == _NEW_POD)
        elif key == _BATCH:
            if self._batch is not None and self.clock.now >= min(self._batch):
                self._batch = None
                self._provision()
        elif claim := self.store.get(NodeClaim, key.rpartition("/")[2]):
            self._initialize(claim, is_started=key.startswith(_STARTED))

    def _hold_batch(self, *, is_extended: bool) -> None:
        if self._batch is None or is_extended:
            settings = self.own_settings
            latest = self._batch[0] if self._batch else self.clock.after(settings.batch_max_seconds)
            self._batch = latest, self.clock.after(settings.batch_idle_seconds)
            self.enqueue_at(_BATCH, min(self._batch))

    def _initialize(self, claim: NodeClaim, *, is_started: bool) -> None:
        node = self.store.get(Node, claim.status.node_name or claim.key)
        if node is not None:
            if is_started:
                self.api.update(booting.initialized_node(node, claim, self.clock.now))
            self.api.update(booting.initialized_claim(claim, node.key, self.clock.now))

    def waiting_pods(self, fleet: Fleet) -> list[Pod]:
        """Those of a batch."""
        marked = (pod for pod in self.unschedulable_pods() if not belongs_to_its_node(pod))
        evicted = (pod for name in sorted(fleet.leaving) for pod in soon_evicted(self.store, name))
        return [pod for pod in (*marked, *evicted) if not self._is_given_up(pod)]

    def _is_given_up(self, pod: Pod) -> bool:
        tried = self._tries.get(pod.metadata.uid, ())
        if len(tried) < _MOST_IN_VAIN:
            return False
        empty = [name for name in tried if all(map(belongs_to_its_node, self.store.pods_on(name)))]
        return len(empty) >= _MOST_IN_VAIN

    def _provision(self) -> None:
        fleet = self.fleet()
        pods = self.waiting_pods(fleet)
        self._has_pods = self._waits_on_pods = bool(pods)
        if not pods or self.why_down:
            return
        plan = provision(fleet, pods, self.api.random)
        bars = {each.bar for prospect in plan.refused.values() for each in prospect.refusals}
        hosts = (plan.placed.get(pod.key) for pod in pods if not pod.spec.node_name)
        self._waits_on_pods = Bar.TOPOLOGY in bars or any(name in fleet.nodes for name in hosts)
        self.launch_claims(fleet, plan.claims)
        if plan.claims and plan.refused:
            # The claims now have a size and a zone, which may leave room for more.
            self.enqueue_after(_CHANGE, _REQUEUE_SECONDS)

    def launch_claims(self, fleet: Fleet, claims: list[PlannedClaim]) -> list[Launch]:
        """Store a NodeClaim for each, and have its node join once it has booted."""
        if not claims:
            return []
        api, maker, launches = self.api, NodeMaker(fleet), []
        pools = {each.pool.name: each.pool.pool for each in claims}
        doubts = {name: booting.launch_doubts(fleet, pool) for name, pool in pools.items()}
        for planned in claims:
            bought = buy(planned, api.random, varies_type=api.varies)
            claim = node_claim_for(planned, bought)
            claim = replace(claim, metadata=api.new_metadata(claim))
            self.store.put(claim)
            coming = maker.node_of(claim, bought.offer)
            for pod in planned.pods:
                self._tries[pod.metadata.uid] = (*self._tries.get(pod.metadata.uid, ()), claim.key)
            machine, joins = (
                self._machine(coming.booting.node, claim.pool),
                self.clock.after(self.boot_time.seconds),
            )
            keys = tuple(pod.key for pod in planned.pods)
            launches.append(
                Launch(machine, self.clock.now, joins, keys, bought.is_a_choice, doubts[claim.pool])
            )
            self._send_for(coming, launches[-1])
        return launches

    def machine(self, node: Node) -> Machine | None:
        labels = node.metadata.labels
        pool = labels.get(POOL_LABEL) or labels.get(PROVISIONER_LABEL)
        return self._machine(node, pool) if pool else None

    def _machine(self, node: Node, pool_name: str) -> Machine:
        instance_type, price = node.metadata.labels.get(INSTANCE_TYPE, ""), None
        if (pool := self.store.get(NodePool, pool_name)) and pool.is_played:
            offers = self.offers(pool.spec.template.spec.node_class_ref)
            price = table_of(offers, frozenset(self.lost_zones)).list_price(instance_type)
        return Machine(node.key, pool_name, instance_type, node.zone[1], price)

    def fate(self, node: Node) -> Fate:
        return fate_of(DisruptionSurvey(self, self.clock.now), self.disruptor, node)

    def begin_shrinking(self) -> None:
        self.disruptor.begin_shrinking()

    def prospect(self, pod: Pod) -> Prospect:
        if why := self.why_down:
            return overlooking(why)
        unplayed = unplayed_pools(self.store)
        if unplayed and not any(pool.is_played for pool in self.store.all(NodePool)):
            return Prospect(unknowns=unplayed)
        found = self._by_played_pools(pod)
        return found if found.machine else found._replace(unknowns=(*found.unknowns, *unplayed))

    def _by_played_pools(self, pod: Pod) -> Prospect:
        if self._is_given_up(pod):
            said = "Karpenter launches one node after another for it, and kube-scheduler places it on none."
            return Prospect(overlooked=said)
        fleet = self.fleet()
        plan = self._pass_with(fleet, pod)
        if pod.key in plan.refused:
            return plan.refused[pod.key]
        if (name := plan.placed.get(pod.key)) is None:
            planned = plan.claims[0]
            claim = node_claim_for(planned, buy(planned, random.Random(0), varies_type=False))
            node = Node(metadata=replace(claim.metadata, name=f"{claim.pool}-new"))
            return Prospect(
                self._machine(node, claim.pool), unknowns=booting.launch_doubts(fleet, planned.pool.pool)
            )
        if name in fleet.booting:
            return Prospect(self.machine(fleet.booting[name]))
        return self._expected_on(fleet, pod, name)

    def _pass_with(self, fleet: Fleet, pod: Pod) -> Provisioning:
        """That of all waiting pods, if it is one of them and nothing is left to launch. Else its own."""
        if is_unschedulable(pod):
            if self._outlook is None or self._outlook[0] != self.store.version:
                self._outlook = (
                    self.store.version,
                    provision(fleet, self.waiting_pods(fleet), random.Random(0)),
                )
            plan = self._outlook[1]
            if not plan.claims and (pod.key in plan.placed or pod.key in plan.refused):
                return plan
        return provision(fleet, [pod], random.Random(0))

    def _expected_on(self, fleet: Fleet, pod: Pod, name: str) -> Prospect:
        """For a pod that Karpenter finds a node for, though kube-scheduler does not."""
        if claim := fleet.starting.get(name):
            is_due = (
                self.clock.since(claim.metadata.creation_timestamp or self.clock.now)
                < booting.REGISTRATION_SECONDS
            )
            waits = overlooking(f"it waits for {name}, which has never been initialized")
            return Prospect(self.machine(fleet.nodes[name])) if is_due else waits
        prospect = overlooking(f"by its own rules the pod fits on {name}")
        if name in self.joined and (
            pod.spec.resource_claims or (pod.claim_keys and self.store.all(CSIStorageCapacity))
        ):
            reason = "the devices and the local storage that its new nodes report are not known"
            pool = fleet.nodes[name].metadata.labels[POOL_LABEL]
            return prospect._replace(unknowns=(Unknown(f"NodePool/{pool}", reason, Cause.AUTOSCALER),))
        return prospect

    def assumptions(self) -> Iterable[str]:
        if self.launches:
            yield Timing(self.boot_time.assumption)
        fleet = self.fleet()
        used = {each.machine.pool for each in self.launches}
        for pool in fleet.pools:
            if pool.name in used or not used:
                yield from pool.table.offers.assumptions
        starts = (pool.pool.spec.template.spec.startup_taints for pool in fleet.pools if pool.name in used)
        if keys := sorted({taint.key for taints in starts for taint in taints}):
            taints = agree(len(keys), "taint", "taints")
            yield f"Some agent removes the startup {taints} {listing(keys)} from a new node."
        if fleet.pools and not self._deployments:
            yield "Karpenter's own Deployment is not in the input, so it runs, with its default settings."
        if hidden := fleet.settings.hidden:
            yield f"The input does not show Karpenter's {listing(hidden)}, so it has its defaults."
