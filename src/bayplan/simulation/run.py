"""Playing a question on a fork of a world."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from bayplan.apiserver import Event
from bayplan.errors import InputError
from bayplan.kubelet import Kubelet
from bayplan.objects.meta import Identity, Object
from bayplan.simulation.autoscaling.records import Launch, Removal
from bayplan.simulation.clients.apply import Applied
from bayplan.simulation.clients.drain import DrainResult, drain
from bayplan.simulation.clients.patch_manifest import amended
from bayplan.simulation.clients.shippers import plans_for
from bayplan.simulation.clients.shipping.cargo import Cargo
from bayplan.simulation.clients.shipping.errands import Errands
from bayplan.simulation.clients.shipping.kubectl import KUBECTL
from bayplan.simulation.clients.shipping.plan import ShippingPlan, Wait
from bayplan.simulation.clients.shipping.playing import Voyage
from bayplan.simulation.clients.shipping.record import Shipment
from bayplan.simulation.journal import Journal
from bayplan.simulation.nodes.joining import names_in, register
from bayplan.simulation.nodes.outage import OutageResult, lose_nodes
from bayplan.simulation.nodes.selection import select_nodes
from bayplan.simulation.nodes.shutdown import ShutdownResult, shut_down_nodes
from bayplan.simulation.question import Change, Drain, Outage, Question
from bayplan.simulation.subjects import WorkloadStatus, current, status_of
from bayplan.simulation.trace import chrome_trace
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.store.forkable import shallow_copy

if TYPE_CHECKING:
    from bayplan.simulation.clients.evict import NodeDrain
    from bayplan.simulation.clients.upgrade import Upgrade


# Each costs a fork and a look at the whole cluster.
_MOST_FURTHER_STALLS = 10


class SideRuns(NamedTuple):
    """A stalled upgrade, forced past each blocker. Their drains have only the obstacles that are new."""

    end: Run
    # As it stood where a further budget stayed shut, because a pod found no node.
    further_stalls: tuple[Run, ...]


class Onset(NamedTuple):
    """How things stood when a drain or an outage began, after any change. Neither part changes."""

    world: World
    # The journal's, up to then.
    steps: Mapping[str, Sequence[tuple[datetime, int]]]


class Run:
    """One playing of a question: a world, and the record of how it came from the unchanging `before`."""

    def __init__(self, before: World, question: Question) -> None:
        self.question, self.before, self.world = question, before, before.fork()
        self.started = before.clock.now
        self.journal = Journal(self.world, before.store)
        self.at_rest = True
        # What became of each manifest that was sent, and then of each patch.
        self.applied: list[Applied] = []
        # The manifests alone. A hook that is sent twice is here twice, and one that is skipped is not.
        self.manifests: list[Applied] = []
        # How they were shipped: one for each release, and one for what kubectl applied.
        self.shipments: tuple[Shipment, ...] = ()
        # What the change's deletions took with them, as refs.
        self.deleted: tuple[str, ...] = ()
        # The workloads that `--hpa-max` or `--hpa-max-for` took to their maximum.
        self.at_maximum: frozenset[Identity] = frozenset()
        self.drain: DrainResult | None = None
        self.past_stall: SideRuns | None = None
        self.outage: OutageResult | None = None
        self.shutdown: ShutdownResult | None = None
        self.onset = Onset(before, {})
        # Whether a change has been made since `onset` was taken.
        self._is_past_onset = False
        self._earlier_events: list[Event] = []

    @classmethod
    def seeded(cls, loaded: World, seed: int) -> Run:
        """The loaded cluster, frozen until it is settled."""
        run = cls(loaded, Question(seed=seed))
        run.reseed()
        return run

    def reseed(self) -> None:
        seed = self.question.seed
        self.world.api.random.seed(seed)
        # Tied to the seed, so that a seed which `runs` reports shows the same again when given alone.
        self.world.actor(Kubelet).jitter = self.world.api.varies = seed != 0

    @property
    def has_ties(self) -> bool:
        """Whether it moved a pod or left the cloud a choice of node, which another seed may do otherwise."""
        moved = any(event.reason in ("Scheduled", "Evicted", "Preempted") for event in self.furthest.events)
        return moved or any(each.is_a_choice for each in self.launches)

    @property
    def launches(self) -> list[Launch]:
        """Those of the nodes that joined during this run, in that order."""
        earlier = {name for each in self.before.autoscalers for name in each.joined}
        found = (
            launch
            for each in self.world.autoscalers
            for launch in each.launches
            if launch.machine.name in each.joined and launch.machine.name not in earlier
        )
        return sorted(found, key=lambda launch: launch.joins)

    @property
    def removals(self) -> list[Removal]:
        """Of the nodes that autoscalers removed during this run, in that order."""
        earlier = {each.name: len(each.removals) for each in self.before.autoscalers}
        found = (one for each in self.world.autoscalers for one in each.removals[earlier.get(each.name, 0) :])
        return sorted(found, key=lambda removal: removal.at)

    @property
    def events(self) -> list[Event]:
        return self._earlier_events + self.world.api.events

    @property
    def failed_attempts(self) -> int:
        """How often the scheduler has looked for a node and found none, most of which leave no event."""
        return self.world.scheduler.failed_attempts - self.before.scheduler.failed_attempts

    @property
    def seconds(self) -> float:
        return self.world.clock.since(self.started)

    def settle(self) -> None:
        self.at_rest &= self.world.settle()

    def fork(self, question: Question) -> Run:
        """To go on from here in another way."""
        twin = shallow_copy(self)
        twin.question, twin.world, twin._earlier_events = question, self.world.fork(), self.events
        twin.journal = Journal(twin.world, self.before.store, self.journal)
        if self.drain is None and self.outage is None:
            twin.onset, twin._is_past_onset = Onset(self.world, self.journal.steps), False
        return twin

    def take_up(self, later: Run) -> None:
        """Go on as a run did that began where this one ends. Neither may be played further."""
        assert later.before is self.world
        self._earlier_events += self.world.api.events
        self.world = later.world
        self.journal.take_up(later.journal)
        self.at_rest &= later.at_rest

    def what_if(self, change: Change) -> Run:
        """A side run: a further change, played to rest from where this run ends. This run stays as it is."""
        trial = Run(self.world, Question(change, seed=self.question.seed))
        trial.make(change, "")
        return trial

    def make(self, change: Change, namespace: str) -> None:
        """Make a change as the programs that ship it would, and play the world to rest."""
        self._make(change, namespace)
        if change.then is not None:
            applied, manifests = self.applied, self.manifests
            self.make(change.then, namespace)
            self.applied, self.manifests = [*applied, *self.applied], [*manifests, *self.manifests]

    def _make(self, change: Change, namespace: str) -> None:
        api, self._is_past_onset = self.world.api, True
        if change.most_added:
            self.world.set_maximums(dict(change.most_added))
        register(self.world, change.joining)
        change = amended(api, change, namespace)
        cargo, errands = Cargo.of(api, change, namespace), Errands(api, change, namespace)
        plans = plans_for(cargo)
        is_plain = all(plan.tool == KUBECTL for plan in plans)
        if not is_plain and errands.before(plans):
            plans = plans_for(cargo)
        takes_time = any(stage.wait is not Wait.NOTHING for plan in plans for stage in plan.stages)
        if change.joining and takes_time:
            self.world.seat_daemons(names_in(change.joining))
        self.manifests = []
        shipments = tuple(self._ship(plan, None if is_plain else errands) for plan in plans)
        self.shipments += shipments
        errands.finish(manifest for each in shipments for manifest in each.never_sent)
        self.applied = [*self.manifests, *errands.patched]
        if change.restarts and not any(each.never_sent for each in shipments):
            from bayplan.simulation.clients.restart import restart_named

            self.applied += restart_named(self.world, change.restarts, namespace)
        if change.remakes:
            from bayplan.simulation.clients.restart import delete_to_remake

            delete_to_remake(self.world, self.before.store, change.remakes)
        if change.hpa_max or change.hpa_max_for:
            from bayplan.simulation.clients.full_load import scale_to_maximum

            scaled = scale_to_maximum(api, change, namespace)
            self.applied += scaled
            self.at_maximum = frozenset(each.given.identity for each in scaled)
        if change.joining and not takes_time:
            self.world.seat_daemons(names_in(change.joining))
        self.settle()
        if change.deletes or any(each.removed for each in shipments):
            self.deleted = self._deletions()

    def _ship(self, plan: ShippingPlan, errands: Errands | None) -> Shipment:
        def on_sent(sent: list[Applied]) -> None:
            self.manifests += sent
            for applied in sent:
                self.world.api.record("kubectl", applied.told.capitalize(), applied.given)
            if errands is not None:
                errands.after(sent)

        voyage = Voyage(self.world, plan, on_sent)
        shipment = voyage.play()
        self.at_rest &= voyage.at_rest
        return shipment

    def _deletions(self) -> tuple[str, ...]:
        """The refs of what is gone. Hooks come and go with every release, and do not count."""
        api, journal = self.world.api, self.journal
        hooks = {hook.obj.ref for each in self.shipments for hook in each.hooks}
        hooks -= {obj.ref for each in self.shipments for obj in each.removed}
        told = {event.object for event in api.events if event.reason in ("Deleted", "DeletionByPodGC")}
        pods = [journal.last[uid] for uid in journal.gone if journal.last[uid].ref in told]
        others = [obj for obj in journal.deleted.values() if not api.store.find(*obj.identity)]
        gone = {obj.ref for obj in (*others, *pods) if hooks.isdisjoint((obj.ref, _controller_ref(obj)))}
        return tuple(sorted(gone))

    def act(self, action: Drain | Outage) -> None:
        """Drain or lose nodes, and play the world to rest."""
        world = self.world
        if self._is_past_onset:
            self.onset = Onset(world.fork(), {ref: each.copy() for ref, each in self.journal.steps.items()})
        self._check_still_there(action.nodes.names)
        names = select_nodes(world.store, action.nodes.names, action.nodes.selector)
        if isinstance(action, Outage):
            if world.autoscalers:
                from bayplan.simulation.nodes.zones import close_zones

                close_zones(world, names, action.nodes.selector, action.chosen_by)
            if action.graceful:
                self.shutdown = shut_down_nodes(
                    world, names, deleted=action.deleted, out_of_service=action.out_of_service
                )
                self.outage = self.shutdown.outage
            else:
                self.outage = lose_nodes(
                    world, names, deleted=action.deleted, out_of_service=action.out_of_service
                )
            self.at_rest &= self.outage.at_rest
            return
        if action.rolling:
            from bayplan.simulation.clients.upgrade import Upgrade

            at_first, upgrade = world.store.fork(), Upgrade(world, names, action)
            self.drain = upgrade.play()
            if self.drain.at_rest and not self.drain.drained:
                self.past_stall = self._look_past_stall(upgrade, action, at_first)
        else:
            self.drain = drain(world, names, action.options, reboot=action.reboot)
        self.at_rest &= self.drain.at_rest

    def _look_past_stall(self, upgrade: Upgrade, action: Drain, at_first: Store) -> SideRuns:
        from bayplan.simulation.clients.overrides import Overrider

        stalled, end, further = self.drain, self.fork(self.question), list[Run]()
        assert stalled is not None

        def keep(node: NodeDrain) -> None:
            if len(further) < _MOST_FURTHER_STALLS:
                further.append(end.fork(self.question))
                further[-1].drain = DrainResult(stalled.began, (node,), stalled.not_reached, True)

        overrider = Overrider(action.options, stalled, (at_first, self.world.store), keep)
        end.drain = overrider.further(upgrade.play_on(end.world, overrider))
        end.at_rest &= end.drain.at_rest
        return SideRuns(end, tuple(further))

    @property
    def furthest(self) -> Run:
        """This run, or for a stalled upgrade the side run that went on to the end."""
        return self.past_stall.end if self.past_stall else self

    def _check_still_there(self, names: tuple[str, ...]) -> None:
        named = {name.rpartition("/")[2] for name in names}
        for autoscaler in self.world.autoscalers:
            for removal in autoscaler.removals:
                if (name := removal.machine.name) in named:
                    problem = f"{autoscaler.program} removes {name} before its turn, as {removal.reason}"
                    raise InputError(problem, mend="Leave it out, or ask plan how that goes.")

    def ready_over_time(self, status: WorkloadStatus) -> list[tuple[datetime, int]]:
        """The count at the start, and after each change."""
        steps = self.journal.steps.get(status.subject.ref, ())
        at_start = status.progress.ready - (steps[-1][1] if steps else 0)
        return [(self.started, at_start), *[(at, at_start + difference) for at, difference in steps]]

    def chrome_trace(self) -> bytes:
        journal, world = self.journal, self.world
        pods = [(pod, journal.gone.get(uid)) for uid, pod in journal.last.items()]
        workloads = (current(world.store, journal.workloads[ref]) for ref in journal.steps)
        ready = {each.ref: self.ready_over_time(status_of(world, each)) for each in workloads if each}
        return chrome_trace(self.started, world.clock.now, self.events, pods, ready)


def _controller_ref(obj: Object) -> str:
    owner = obj.metadata.controller
    return f"{owner.kind}/{obj.metadata.namespace}/{owner.name}" if owner else ""
