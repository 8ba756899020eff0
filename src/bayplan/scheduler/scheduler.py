"""Changes to a store go in, and decisions come out. Carrying them out is the caller's job."""

from __future__ import annotations

import random
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from bayplan import fast_paths
from bayplan.objects.devices import has_claims
from bayplan.objects.gangs import PodGroup
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import FINISHED, Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.storage import PersistentVolume
from bayplan.scheduler.cache.cluster import Cluster, only_tainted
from bayplan.scheduler.config import SchedulerConfig
from bayplan.scheduler.decisions import Placement, Unschedulable
from bayplan.scheduler.diagnosis import Diagnosis
from bayplan.scheduler.explanation import blockers
from bayplan.scheduler.fastpath.batches import BatchPlacement, BatchPlacer
from bayplan.scheduler.framework import PluginError
from bayplan.scheduler.hopes import hope_of
from bayplan.scheduler.judgement import Blocker, Judgement
from bayplan.scheduler.plugins.dynamic_resources import device_unknowns, unseen_provider
from bayplan.scheduler.post_filter import PostFilterResult, run_post_filters
from bayplan.scheduler.profile import Profile
from bayplan.scheduler.queue import Parking, Queue
from bayplan.scheduler.rejections import Described
from bayplan.scheduler.search import (
    SearchCursor,
    all_feasible,
    best,
    sample_feasible,
    sample_size,
    score_table,
)
from bayplan.scheduler.shape import Families, Shape, shape_key
from bayplan.store import PodBatch, Store
from bayplan.store.forkable import shallow_copy
from bayplan.unknowns import Cause, Unknown
from bayplan.versions.scheduling import NOMINATES_GATED_PODS

if TYPE_CHECKING:
    from bayplan.scheduler.coscheduling.gangs import Gangs

NO_NODES = "no nodes available to schedule pods"
_NO_CLAIMS = "this scheduler does not create the ResourceClaim for extended resources that devices provide"
_MAX_SHAPES = 256


class Scheduler:
    """One kube-scheduler: it watches a store, queues the pods that wait, and decides where each goes.

    It only decides. The caller writes each decision to the store before it takes the next, and the
    scheduler learns of it from there. `judge` and `unknowns` answer for one pod and change nothing. All
    chance comes from the generator that is passed in.
    """

    def __init__(self, store: Store, config: SchedulerConfig, *, creates_claims: bool = False) -> None:
        """`creates_claims` says that the caller can create the claim for a pod's extended resources."""
        self._creates_claims = creates_claims
        self.config, self.cluster = config, Cluster(store, config.release)
        self.queue = Queue(self.cluster)
        # The cycles that found no node, those before a fork included. Bounds on work count them.
        self.failed_attempts = 0
        # The row at which the next search starts.
        self._start = 0
        self._attach(store)
        self.gangs: Gangs | None = None
        if store.all(PodGroup) or config.coschedules:
            self._coschedule()
        waiting = [pod for pod in store.pods_on("") if pod.active]
        if all(pod.metadata.creation_timestamp for pod in waiting):
            waiting.sort(key=lambda pod: pod.metadata.creation_timestamp or 0)
        for pod in waiting:
            self._waiting_changed(None, pod)

    def fork(self, store: Store) -> Scheduler:
        twin = shallow_copy(self)
        twin.cluster = self.cluster.fork(store)
        twin.queue = self.queue.fork(twin.cluster)
        twin._attach(store)
        twin.gangs = self.gangs and self.gangs.fork(twin)
        return twin

    def _coschedule(self) -> Gangs:
        # Most clusters have no gang, and need not wait for this import.
        from bayplan.scheduler.coscheduling.gangs import Gangs

        self.gangs = self.gangs or Gangs(self)
        return self.gangs

    def _attach(self, store: Store) -> None:
        self.store = store
        self._shapes: dict[Hashable, Shape] = {}
        self._families = Families()
        self._epoch = -1
        # How the last pod of each shape failed. The next fails likewise until the cluster's version changes.
        self._failures: dict[Hashable, Unschedulable] = {}
        self._failed_at = -1
        # The shape of the latest cycle.
        self._latest: Shape | None = None
        self._batches = BatchPlacer()
        store.watch(Pod, self._pod_changed)
        store.watch_batches(self._pod_changed, self._batch_changed)
        store.watch_all_but_pods(self._object_changed)
        if not any(each.has_own_plugins for each in self.config.profiles.values()):
            store.watch_counts(self._object_changed, self._counts_changed)

    def _counts_changed(self, old: Object | None, new: Object | None) -> None:
        """No built-in plugin reads a workload's status, so what they have prepared still holds."""
        if type(new) is PodDisruptionBudget:
            self.cluster.object_changed(old, new)
        else:
            self.cluster.version += 1
        if self.queue.parked:
            self.queue.note(cast("Object", new).kind)

    def _object_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        if isinstance(obj, Node):
            self._node_changed(cast("Node | None", old), cast("Node | None", new))
        elif isinstance(obj, PodGroup):
            self._coschedule().group_changed(obj.key)
        elif obj is not None:
            self.cluster.object_changed(old, new)
            self.queue.note(obj.kind)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if not self.cluster.node_changed(old, new):
            return
        if old is not None and new is not None and only_tainted(old, new):
            self.queue.node_tainted(self.cluster.nodes.rows.get(new.key))
        else:
            self.queue.nodes_changed()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        left = old if old is not None and old.spec.node_name and old.status.phase not in FINISHED else None
        came = new if new is not None and new.spec.node_name and new.status.phase not in FINISHED else None
        if left is not None and came is not None and _same_room(left, came):
            if left.metadata is not came.metadata:
                self.cluster.pod_marked(left, came)
                self.queue.pod_changed(left, -1)
                self.queue.pod_changed(came, 1)
            elif left.status.start_time != came.status.start_time:
                self.cluster.pods_started([came])
            return
        if left is not None:
            self.cluster.pod_changed(left, -1)
            if self.queue.parked:
                self.queue.pod_changed(left, -1)
                self.queue.room_freed(self.cluster.nodes.rows.get(left.spec.node_name))
        if came is not None:
            self.cluster.pod_changed(came, 1)
            self.queue.pod_changed(came, 1)
        waited = old if old is not None and not old.spec.node_name and old.active else None
        waits = new if new is not None and not new.spec.node_name and new.active else None
        if waited is not None or waits is not None:
            self._waiting_changed(waited, waits)

    def _batch_changed(self, batch: PodBatch) -> None:
        old, new = batch.old, batch.new
        if (placed := self._batches.latest) is not None and old is placed.pods:
            self.cluster.batch_came(new, placed.rows)
            self.queue.remove_newcomers(len(new))
            for pod in new if self.queue.sleepers else new[:1]:
                self.queue.pod_changed(pod, 1)
        elif old and old[0].spec.node_name:
            self.cluster.pods_started(new)
        else:
            for before, after in zip_longest(old, new):
                self._pod_changed(before, after)

    def _waiting_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and old.status.nominated_node_name:
            if new is not None and _same_request(old, new):
                return
            self.cluster.withdraw(old.key)
            self.queue.room_freed(self.cluster.nodes.rows.get(old.status.nominated_node_name))
        profile = None if new is None else self.config.profiles.get(new.spec.scheduler_name)
        gated = new is not None and profile is not None and profile.gates(new)
        if new is not None and profile is not None and new.status.nominated_node_name:
            self._nominate(new, bool(gated))
        if new is None or profile is None or gated:
            if old is not None:
                self.queue.remove(old.key)
        elif old is None or not _same_request(old, new):
            if self.gangs is None:
                self.queue.add(new.key, new.spec.priority or 0)
            else:
                self.gangs.enqueue(new)

    def _nominate(self, pod: Pod, gated: bool) -> None:
        if not gated or self.config.release.has(NOMINATES_GATED_PODS):
            self.cluster.nominate(pod)

    def decisions(self, rng: random.Random) -> Iterator[Placement | Unschedulable]:
        """A decision for each pod that is due. Put each into the store before taking the next."""
        queue = self.queue
        queue.wake()
        while (key := queue.pop()) is not None:
            pod = self.store.get(Pod, key)
            assert pod is not None
            if self.gangs is not None and (gang := self.gangs.gang_of(pod)):
                yield from self.gangs.decisions(gang, rng)
                continue
            decision = self.decide(pod, rng)
            if isinstance(decision, Unschedulable):
                self._park(pod, decision)
                if not decision.message:
                    continue
            yield decision

    def _park(self, pod: Pod, failure: Unschedulable) -> None:
        profile, result = self.config.profiles[pod.spec.scheduler_name], failure.post_filter
        nominated = pod.status.nominated_node_name
        alone = nominated or result.nomination or profile.each_pod_alone
        key, group = pod.key, pod.key if alone else shape_key(pod, parking=True)
        hope = None
        # A pod whose nomination changes is tried again at once.
        stays = result.nomination is None and not (nominated and result.withdraws)
        if stays and failure.wakes_on is not None and self._is_shared(pod, profile):
            if self.queue.join(key, group):
                return
            hope = hope_of(pod, self._shape(pod, profile)) if self.cluster.nodes.size else None
        self.queue.park(key, group, Parking(failure.wakes_on, self.cluster.version, hope))

    def _is_shared(self, pod: Pod, profile: Profile) -> bool:
        """Whether a pod's shape serves all with the same key."""
        return not profile.each_pod_alone and not self.cluster.backed_by_devices(pod)

    def postpone(self, pod: Pod) -> None:
        """Park a pod whose placement could not be carried out, until anything changes."""
        self.queue.park(pod.key, pod.key, Parking(None, self.cluster.version))

    def decisions_in_batches(
        self, rng: random.Random
    ) -> Iterator[Placement | Unschedulable | BatchPlacement]:
        """As `decisions`, but the like pods that wait behind a placed one are placed as one batch."""
        for decision in self.decisions(rng):
            yield decision
            leads = fast_paths.enabled and isinstance(decision, Placement) and not decision.writes
            if leads and (batch := self._batch_after(decision.pod, rng)):
                yield batch

    def _batch_after(self, leader: Pod, rng: random.Random) -> BatchPlacement | None:
        shape = self._latest
        if shape is None or self.gangs is not None:
            return None
        second = self.store.get(Pod, self.queue.next_in_line)
        if second is None or second.metadata.labels != leader.metadata.labels:
            return None
        self.cluster.refresh()
        if self._epoch != self.cluster.epoch:
            return None
        cursor = SearchCursor(self._start % self.cluster.nodes.size, _wanted(shape))
        batch = self._batches.after(leader, shape, self.queue, cursor, rng)
        if batch is not None:
            self._start = cursor.start
        return batch

    def decide(self, pod: Pod, rng: random.Random) -> Placement | Unschedulable:
        """One scheduling cycle, for a pod that one of the profiles takes."""
        is_known = self._failed_at == self.cluster.version and not pod.status.nominated_node_name
        if is_known and (failure := self._failures.get(shape_key(pod))):
            return failure._replace(pod=pod)
        try:
            shape = self._latest = self._shape(pod, self.config.profiles[pod.spec.scheduler_name])
            if not pod.status.nominated_node_name:
                return self._search(pod, shape, rng)
            with self._own_room_released(pod):
                row = self.cluster.nodes.rows.get(pod.status.nominated_node_name)
                if row is not None and not shape.unfit and shape.passes(slice(row, row + 1))[0]:
                    return self._placement(pod, shape, row)
                return self._search(pod, shape, rng)
        except PluginError as error:
            return Unschedulable(pod, error.message, PostFilterResult(withdraws=True), None, "SchedulerError")

    def _search(self, pod: Pod, shape: Shape, rng: random.Random) -> Placement | Unschedulable:
        cluster = self.cluster
        if size := cluster.nodes.size:
            shape.repeat()
            rows, self._start = sample_feasible(shape, self._start % size, _wanted(shape))
            if rows is not None:
                return self._placement(pod, shape, best(shape, rows, rng))
        failure = self._failure(pod, shape, rng)
        self.failed_attempts += 1
        is_alone = failure.post_filter.nomination or pod.status.nominated_node_name
        if not is_alone and self._is_shared(pod, shape.profile):
            if self._failed_at != cluster.version:
                self._failures, self._failed_at = {}, cluster.version
            self._failures[shape_key(pod)] = failure
        return failure

    def _placement(self, pod: Pod, shape: Shape, row: int) -> Placement:
        writes: list[Object] = []
        for _, each in shape.filters:
            writes += each.reserve(row)
        if writes and (amended := [each for each in writes if isinstance(each, Pod)]):
            if not self._creates_claims:
                raise PluginError("DynamicResources", _NO_CLAIMS)
            # The binding carries the pod's new status.
            pod, writes = amended[0], [each for each in writes if not isinstance(each, Pod)]
        return Placement(pod, self.cluster.nodes.names[row], writes)

    def _failure(self, pod: Pod, shape: Shape, rng: random.Random) -> Unschedulable:
        if not self.cluster.nodes.size:
            return Unschedulable(pod, NO_NODES, PostFilterResult(withdraws=True), frozenset({"Node"}))
        if (interruption := shape.interruption()) is not None:
            return Unschedulable(pod, interruption, PostFilterResult(), None)
        diagnosis = Diagnosis(pod, shape)
        result = run_post_filters(diagnosis, rng)
        message = f"{diagnosis.message} {result.message}".rstrip()
        hints = [plugin.wakes_on for plugin in diagnosis.refusers]
        wakes_on = None if None in hints else frozenset({"Node"}).union(*filter(None, hints))
        return Unschedulable(pod, message, result, wakes_on)

    def _shape(self, pod: Pod, profile: Profile) -> Shape:
        cluster = self.cluster
        cluster.refresh()
        if self._epoch != cluster.epoch or len(self._shapes) >= _MAX_SHAPES:
            self._shapes, self._families, self._epoch = {}, Families(), cluster.epoch
        if cluster.resource_classes and cluster.backed_by_devices(pod):
            # It gets a claim of its own, and its scores count devices as they are now.
            return Shape(pod, profile, cluster)
        key = pod.key if profile.each_pod_alone else shape_key(pod)
        shape = self._shapes.get(key)
        if shape is None or profile.each_pod_alone:
            shape = self._shapes[key] = self._families.shape(pod, profile, cluster)
        return shape

    @contextmanager
    def _own_room_released(self, pod: Pod) -> Iterator[None]:
        """Withdraw a pod's nomination for a while, since it does not compete with itself."""
        cluster = self.cluster
        version, held = cluster.version, cluster.withdraw(pod.key)
        try:
            yield
        finally:
            if held is not None:
                cluster.nominate(held)
                # Nothing has changed, so no parked pod is due another try.
                cluster.version = version

    def shape_of(self, pod: Pod, profile: Profile) -> Shape:
        """What the plugins prepare for a pod, to be read and not changed. It may raise PluginError."""
        return self._shape(pod, profile)

    def unknowns(self, pod: Pod) -> tuple[Unknown, ...]:
        """What is not modelled and bears on where a pod goes, whether or not it fits."""
        profile = self.config.profiles.get(pod.spec.scheduler_name)
        if profile is None:
            name = f"Scheduler/{pod.spec.scheduler_name}"
            return (
                Unknown(
                    name,
                    "pods name this scheduler, and the configuration has no profile for it",
                    Cause.NOT_PLAYED,
                ),
            )
        if has_claims(pod) or (not pod.spec.node_name and self.cluster.backed_by_devices(pod)):
            shape = None if pod.spec.node_name else self._shape(pod, profile)
            return *profile.unknowns, *device_unknowns(pod, self.cluster, shape)
        if not pod.spec.node_name:
            return *profile.unknowns, *unseen_provider(pod, self.cluster)
        return profile.unknowns

    def prepare_for_forks(self) -> None:
        """Index the volumes now, or each fork that places a pod with a disk would. No decision changes."""
        if fast_paths.enabled and self.cluster.store.all(PersistentVolume):
            from bayplan.scheduler.plugins.storage.volumes import VolumeIndex

            self.cluster.tracker(VolumeIndex)

    def judge(self, pod: Pod, rng: random.Random) -> Judgement:
        """Filter and score every node for one pod that has none. Nothing is changed."""
        profile = self.config.profiles.get(pod.spec.scheduler_name)
        if profile is None:
            return Judgement([], {}, {}, None, unknowns=self.unknowns(pod))
        try:
            return self._remembered_judgement(pod, self._shape(pod, profile), rng)
        except PluginError as error:
            blocker = Blocker(error.plugin, Described(error.message, error.message))
            rejected = {name: [blocker] for name in sorted(self.cluster.nodes.names)}
            return Judgement([], {}, rejected, error.message, unknowns=self.unknowns(pod))

    def _remembered_judgement(self, pod: Pod, shape: Shape, rng: random.Random) -> Judgement:
        nominated = pod.status.nominated_node_name
        version, judgement = shape.notes.get(Judgement, (None, None))
        if version != self.cluster.version or nominated:
            with self._own_room_released(pod):
                judgement = self._judgement(pod, shape, rng)
            shape.notes[Judgement] = None if nominated else self.cluster.version, judgement
        assert isinstance(judgement, Judgement)
        return judgement if self.gangs is None else self.gangs.judged(pod, judgement)

    def _judgement(self, pod: Pod, shape: Shape, rng: random.Random) -> Judgement:
        names, rows = self.cluster.nodes.names, all_feasible(shape)
        try:
            table = score_table(shape, rows)
        except PluginError:
            # kube-scheduler does not score a lone feasible node.
            if len(rows) > 1:
                raise
            table = {}
        scores = {
            name: {plugin: column[place] for plugin, column in table.items()}
            for name, place in sorted((names[row], place) for place, row in enumerate(rows.tolist()))
        }
        gates = shape.profile.gates(pod)
        failure = None if len(rows) or gates else self._failure(pod, shape, rng)
        unknowns = [unfit.unknown for _, unfit in shape.unfit if unfit.unknown]
        return Judgement(
            feasible=list(scores),
            scores=scores,
            rejected=blockers(shape, rows),
            message=(failure.message or None) if failure else None,
            preemption=failure.post_filter.nomination if failure else None,
            gates=gates,
            unknowns=tuple(dict.fromkeys((*unknowns, *self.unknowns(pod)))),
        )


def _wanted(shape: Shape) -> int:
    """How many feasible nodes a search looks for."""
    if not shape.profile.scores:
        return 1
    return sample_size(shape.cluster.nodes.size, shape.profile.percentage_of_nodes_to_score)


def _same_room(old: Pod, new: Pod) -> bool:
    before, after = old.status, new.status
    return (
        old.spec is new.spec
        and before.container_statuses is after.container_statuses
        and before.init_container_statuses is after.init_container_statuses
        and before.resources is after.resources
        and before.allocated_resources is after.allocated_resources
    )


def _same_request(old: Pod, new: Pod) -> bool:
    return (
        old.spec == new.spec
        and (old.metadata.uid, old.metadata.labels) == (new.metadata.uid, new.metadata.labels)
        and old.status.nominated_node_name == new.status.nominated_node_name
        and old.status.resource_claim_statuses == new.status.resource_claim_statuses
    )
