"""Everything that changes in a run, and the loop that plays it to rest."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.controllers import cluster, storage, workloads
from bayplan.controllers.autoscaling.horizontal import HorizontalController
from bayplan.controllers.devices.devicetainteviction import DeviceTaintEvictionController
from bayplan.controllers.devices.resourceclaim import ResourceClaimController
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.controllers.partial_dump.completer import DumpCompleter
from bayplan.controllers.workloads.daemon_pods import belongs_to_node, target_node
from bayplan.controllers.workloads.daemon_set import DaemonSetController
from bayplan.kubelet import Kubelet
from bayplan.objects.devices import claim_names
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import (
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from bayplan.progress import elaborate
from bayplan.reconciler import Reconciler
from bayplan.scheduler.config import SchedulerConfig, load_config
from bayplan.scheduler.decisions import Placement
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import MissingDriver
from bayplan.scheduler.scheduler import Scheduler
from bayplan.simulation.autoscaling.autoscaler import NodeAutoscaler
from bayplan.simulation.autoscaling.settings import Autoscaling
from bayplan.simulation.operators import AddonAutoscaler, AddonController, ShownController
from bayplan.simulation.scheduling import SchedulerActor
from bayplan.store.forkable import shallow_copy
from bayplan.wording import duration

R = TypeVar("R", bound=Reconciler)

HORIZON_S = 30 * 86400.0
# Few moments take more turns than this. Those that do are allowed turns and writes by the cluster's size.
_FREE_TURNS = 50
_STEPS_AT_ONCE, _STEPS_PER_OBJECT = 5_000, 50
_EVENTS_PER_REPORT = 1_000
_KUBELET_CHECKS = ("NodeResourcesFit", "NodeAffinity", "NodePorts", "TaintToleration")


class World:
    """One state of a cluster: the API server, with the controllers, the scheduler and the kubelets.

    The actors take turns in a fixed order, so a seed decides everything. Nothing runs before the first
    `settle`: until then the world is frozen, and is the cluster as it was loaded.
    """

    def __init__(
        self, api: ApiServer, config: SchedulerConfig | None = None, autoscaling: Autoscaling | None = None
    ) -> None:
        self.api, self.store, self.clock = api, api.store, api.clock
        self._actors: dict[str, Reconciler] = {}
        self._in_turn: list[tuple[object, Reconciler]] = []
        self.autoscaling = autoscaling or Autoscaling()
        self.autoscalers: tuple[NodeAutoscaler, ...] = ()
        # Whether a run was given up because the actors kept each other busy with no time passing.
        self.spun = False
        # Of the present moment: the turns taken, and the sum of turns and writes at which it is given up.
        self._turns = self._last_step = 0
        self._events_told = 0
        controllers: tuple[type[Reconciler], ...] = (
            # Stand-ins must exist before the others start.
            DumpCompleter,
            *workloads.CONTROLLERS,
            PodKeeper,
            HorizontalController,
            *storage.CONTROLLERS,
            ResourceClaimController,
            DeviceTaintEvictionController,
            *cluster.CONTROLLERS,
        )
        for controller in controllers:
            self.add(controller(api))
        config = config or load_config(release=api.release)
        self.add(SchedulerActor(api, config))
        kubelet = self.add(Kubelet(api))
        kubelet.trusts_scheduler = all(each.checks(*_KUBELET_CHECKS) for each in config.profiles.values())
        for shown in api.extensions.of(ShownController):
            if shown.is_shown(self.store):
                self.add(shown.load()(api))
        self._start_operators()

    def _start_operators(self) -> None:
        for reconciler, kinds, _ in self.api.extensions.of(AddonController):
            if reconciler.name not in self._actors and any(map(self.store.all, kinds)):
                self.add(reconciler(self.api))
        for _, load, group_kind in self.api.extensions.of(ShownController):
            if group_kind and self.store.of_kind(group_kind) and load().name not in self._actors:
                self.add(load()(self.api))
        for each in self.api.extensions.of(AddonAutoscaler) if self.autoscaling.is_played else ():
            is_given = each.takes_pools and self.autoscaling.describes_pools
            if (is_given or each.is_installed(self.store)) and each.load().name not in self._actors:
                autoscaler = each.load()(self.api)
                autoscaler.scheduler, autoscaler.settings = self.scheduler, self.autoscaling
                self.autoscalers += (self.add(autoscaler),)

    def set_maximums(self, most_added: dict[str, int]) -> None:
        """From now on these groups may gain so many nodes, counted from the cluster as it was loaded."""
        self.autoscaling = replace(self.autoscaling, most_added=self.autoscaling.most_added | most_added)
        for each in self.autoscalers:
            each.settings = self.autoscaling
            each.reconsider()

    def run_frozen(self) -> None:
        """Give one turn to the few controllers that act although the world is frozen."""
        self.actor(PodKeeper).follow()
        for each in self.api.extensions.of(AddonController):
            if each.runs_when_frozen and each.reconciler.name in self._actors:
                self._actors[each.reconciler.name].run()

    def add(self, actor: R) -> R:
        """It takes its turn after the actors that are there, and replaces one of the same name."""
        self._actors[actor.name] = actor
        self._line_up()
        actor.watch()
        actor.start()
        return actor

    def _line_up(self) -> None:
        """Most actors are idle in most turns. An empty queue shows that at once, unless `busy` reads more."""
        self._in_turn = [
            (each.queue if type(each).busy is Reconciler.busy else True, each)
            for each in self._actors.values()
        ]

    def has_actor(self, kind: type[Reconciler]) -> bool:
        """An add-on's controller is there only once it has had work."""
        return kind.name in self._actors

    def actor(self, kind: type[R]) -> R:
        found = self._actors[kind.name]
        assert isinstance(found, kind)
        return found

    @property
    def scheduler(self) -> Scheduler:
        return self.actor(SchedulerActor).scheduler

    def fork(self) -> World:
        """An independent copy. It is cheap, since the two share all that neither changes."""
        twin = shallow_copy(self)
        api = twin.api = self.api.fork()
        twin.store, twin.clock, twin._events_told = api.store, api.clock, 0
        twin._actors = {name: actor.fork(api) for name, actor in self._actors.items()}
        twin._line_up()
        twin.autoscalers = tuple(twin.actor(type(each)) for each in self.autoscalers)
        for each in twin.autoscalers:
            each.scheduler = twin.scheduler
        return twin

    def close(self) -> None:
        """End a fork that nobody will use again, by cutting the references that go round among its parts.

        It is then freed at once, and Python's collector need not look through it. Its forks live on.
        """
        self.store.drop_watchers()
        del self.api.admission
        for part in self.scheduler.cluster, *self._actors.values():
            vars(part).clear()

    def settle(self, until: Callable[[], bool] | None = None, *, horizon_s: float = HORIZON_S) -> bool:
        """Run to rest, or until the test holds between two moments. False if neither ever comes."""
        self._start_operators()
        self._turns = 0
        clock, scheduling, horizon = self.clock, self.actor(SchedulerActor), self.clock.after(horizon_s)
        while self._take_turns():
            if until is not None and until():
                return True
            for actor in self._actors.values() if clock.has_retries else ():
                actor.schedule_retries()
            if (moment := clock.next_time) is None:
                scheduling.flush()
                if not scheduling.busy:
                    return True
            elif moment > horizon:
                break
            else:
                if moment > clock.now:
                    self._turns = 0
                for timer in clock.advance():
                    self._actors[timer.actor].enqueue(timer.key)
        return False

    def _take_turns(self) -> bool:
        """Let the actors work until none has anything left to do at this moment."""
        while not self._spins():
            worked = False
            for may_be_busy, actor in self._in_turn:
                if may_be_busy and actor.busy:
                    actor.run()
                    worked = True
            if len(self.api.events) >= self._events_told + _EVENTS_PER_REPORT:
                self._tell_progress()
            for each in self.autoscalers:
                if each.arrived:
                    self.seat_daemons(set(each.arrived))
                    each.arrived.clear()
            if not worked:
                return True
        self.spun = True
        return False

    def _tell_progress(self) -> None:
        events = self.api.events
        self._events_told, played = len(events), duration(self.clock.since(events[0].at))
        elaborate(f"{len(events):,} events in {played} of the cluster's time")

    def seat_daemons(self, names: set[str]) -> None:
        """Give DaemonSet pods their room on new nodes, before the pods that wait can take it."""
        api, scheduler = self.api, self.scheduler
        self.actor(DaemonSetController).run()
        waiting = filter(belongs_to_node, self.store.pods_on(""))
        due = [pod for pod in waiting if target_node(pod) in names]
        for pod in sorted(due, key=lambda pod: -pod.priority):
            profile = scheduler.config.profiles.get(pod.spec.scheduler_name)
            if profile is None or profile.gates(pod):
                continue
            decision = scheduler.decide(pod, api.random)
            if isinstance(decision, Placement):
                self.actor(SchedulerActor).carry_out(decision)

    def _spins(self) -> bool:
        """Count a turn. A long chain of work moves each object a few times, and a loop has no such bound."""
        self._turns += 1
        if self._turns < _FREE_TURNS:
            return False
        step = self._turns + self.store.version
        if self._turns == _FREE_TURNS:
            self._last_step = step + _STEPS_AT_ONCE + _STEPS_PER_OBJECT * self._size()
        return step > self._last_step

    def _size(self) -> int:
        """The objects that there are, and the pods that may yet be made."""
        store = self.store
        others = store.all_but_pods()
        size = len(others) + len(store.all(Pod)) + len(store.all(DaemonSet)) * len(store.all(Node))
        for each in others:
            if isinstance(each, Deployment | ReplicaSet | ReplicationController | StatefulSet):
                size += max(each.spec.replicas, 0)
            elif isinstance(each, Job):
                size += max(each.spec.completions or 0, each.spec.parallelism or 0)
        return size

    def with_claims(self, pod: Pod) -> Pod:
        """Make a pod's claims from their templates now, without waiting for the controller's turn."""
        return self.actor(ResourceClaimController).make_claims(pod) if pod.spec.resource_claims else pod

    def judge_as_kube_scheduler(self, pod: Pod) -> Judgement:
        """As `judge`, without foreseeing that a volume will never be made."""
        judgement = self.judge(pod)
        blockers = (each for said in judgement.rejected.values() for each in said)
        if not pod.spec.volumes or not any(isinstance(each.rejection, MissingDriver) for each in blockers):
            return judgement
        twin = self.fork()
        twin.scheduler.cluster.foresees_binding = False
        return twin.judge(pod)

    def judge(self, pod: Pod) -> Judgement:
        """A pod that has a node is judged as if it had none yet. The world does not change."""
        # A generator of its own, so that asking has no bearing on what happens next.
        rng = random.Random(self.api.random.getstate()[1][0])
        if not pod.spec.node_name and any(name is None for _, name in claim_names(pod)):
            twin = self.fork()
            return twin.scheduler.judge(twin.with_claims(pod), rng)
        if not pod.spec.node_name:
            return self.scheduler.judge(pod, rng)
        store = self.store.fork()
        scheduler = self.scheduler.fork(store)
        store.remove(pod)
        return scheduler.judge(replace(pod, spec=replace(pod.spec, node_name="")), rng)
