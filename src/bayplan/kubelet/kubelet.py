"""The kubelets of all nodes, as one actor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from itertools import groupby, repeat
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.apiserver import ApiServer
from bayplan.kubelet import status
from bayplan.kubelet.admission import NO_SANDBOX, AdmissionFailure, NodeLoad, needs_own_checks
from bayplan.kubelet.history import History, Outlook
from bayplan.kubelet.managers import ManagerRefusal, Managers, PodAssignment
from bayplan.kubelet.preemption import admit
from bayplan.kubelet.starting.holds import ConfigNeed, Holds
from bayplan.objects.meta import Object, OwnerReference, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import FINISHED, Pod, PodStatus
from bayplan.objects.storage import PersistentVolumeClaim, VolumeAttachment
from bayplan.reconciler import Reconciler
from bayplan.store import PodBatch, Store
from bayplan.store.forkable import Index

if TYPE_CHECKING:
    from bayplan.kubelet.starting.disks import Disks

# A controller whose pods one node has refused this many times over is taken to go on for ever.
LOOP_ROUNDS = 3

_ARRIVALS = "arrivals"
_EXPORT = "export"
_CONFIGS = "configs"
_TIMED_STEP = "#"
# Followed by the key of a claim.
_DISK = "disk:"
_JITTER = (0.5, 0.75, 1.0, 1.25, 1.5)


class TimedStep(NamedTuple):
    """Pods that take the same step at the same moment, under one timer."""

    step: Literal["start", "succeed"]
    since: datetime
    # By key, as they were then.
    pods: dict[str, Pod]
    outlook: Outlook


class Kubelet(Reconciler):
    """Every node's kubelet: it admits the pods that come to a node, starts them, and ends them.

    It acts only on pods that have a node, and never chooses one. A pod that the scheduler has just placed is
    spared the checks that the scheduler has made, unless `trusts_scheduler` is off. Nothing starts or ends on
    a node that is `lost`. All times are the simulated clock's.
    """

    name = "kubelet"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # Whether to vary start-up times by the seed.
        self.jitter = False
        # False if the scheduler's profile leaves out one of the checks that a kubelet makes.
        self.trusts_scheduler = True
        # Nodes whose heartbeats have stopped, or whose objects the run deleted.
        self.lost: set[str] = set()
        self.managers = self._new_managers()
        self._unready: set[str] = set()
        self._history = History(Store())
        self.holds = Holds(api, self._history)
        self._arrivals: dict[str, bool] = {}  # Whether a scheduler has just found that the pod fits.
        self._timed_steps: dict[str, TimedStep] = {}
        self._tickets = 0
        self._refusals: dict[tuple[str, str], int] = {}
        self._looping: Index[str, str, None] = Index()
        self._awaiting_claim: Index[str, str, None] = Index()
        self._deleted_mirrors: dict[str, Pod] = {}

    def _new_managers(self) -> Managers:
        return Managers(self.store, self.release, self._holds_room, partial(self.enqueue, _EXPORT))

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin.managers = twin._new_managers()
        twin.managers.inherit(self.managers)
        twin.holds = Holds(api, self._history)
        twin.holds.inherit(self.holds)
        return twin

    def looping(self) -> list[Pod]:
        """Pods that would be refused and remade without end. They stay Pending, and give the reason."""
        keys = (key for node_name in self._looping.keys() for key in self._looping[node_name])  # noqa: SIM118
        return [pod for key in keys if (pod := self.store.get(Pod, key))]

    def resume(self, name: str, stopped: Iterable[Pod]) -> None:
        """A lost node is up again. It restarts the pods that `stopped`, and sees to what it has missed."""
        self.lost.discard(name)
        self._try_again(stopped)
        for pod in self.store.pods_on(name):
            self._pod_changed(None, pod)

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch_batches(self._pod_changed, self._batch_changed)
        self.store.watch(Node, self._node_changed)
        self.store.watch(PersistentVolumeClaim, self._claim_changed)
        self.store.watch_all_but_pods(self._other_changed, with_counts=False)

    def start(self) -> None:
        self._history = History(self.store.fork())
        self.holds = Holds(self.api, self._history)
        self._unready = {node.key for node in self.store.all(Node) if not node.ready}
        self.managers.start()
        for pod in self.store.all(Pod):
            if pod.status.phase == "Pending" or pod.metadata.deletion_timestamp:
                self._pod_changed(None, pod)
            if pod.spec.node_name and not pod.ready and not status.unseen(pod):
                self.holds.note_stuck(pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        has_stopped = new is None or new.status.phase in FINISHED
        is_ending = new is None or has_stopped or new.metadata.deletion_timestamp is not None
        if is_ending and old is not None and not old.finished:
            self._let_go(old, has_stopped=has_stopped)
        if new is None or has_stopped:
            if new is not None and new.metadata.deletion_grace_period_seconds:
                self.enqueue(new.key)
            if old is not None and old.spec.node_name in self._looping and not old.finished:
                self._review(old.spec.node_name)
            if new is None and old is not None and old.mirror:
                self._deleted_mirrors[old.key] = old
                self.enqueue(old.key)
        elif not new.spec.node_name:
            return
        elif end := new.metadata.deletion_timestamp:
            self.enqueue_at(new.key, self.clock.now if new.mirror else end)
        elif old is None:
            if status.unseen(new):
                self._arrive(new.key, scheduled=False)
        elif not old.spec.node_name:
            self._arrive(new.key, scheduled=True)

    def _let_go(self, pod: Pod, *, has_stopped: bool) -> None:
        """A pod that is ending waits for nothing more, and others may get its disks."""
        if self.holds.awaiting_config:
            self.holds.awaiting_config.pop(pod.key, None)
        if pod.spec.volumes and pod.claim_keys:
            stays_mounted = has_stopped and self._is_silent(pod.spec.node_name)
            for key in self.holds.let_go_of_disks(pod, stays_mounted=stays_mounted):
                self.enqueue(_DISK + key)

    def _is_silent(self, name: str) -> bool:
        if name in self.lost:
            return True
        node = self.store.get(Node, name) if name in self._unready else None
        return node is not None and _unreachable(node)

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        if old is not None and new is not None and old.origin is new.origin:
            return
        self.holds.forget_configs()
        if self.holds.awaiting_config:
            self.enqueue(_CONFIGS)
        if isinstance(old, VolumeAttachment):
            for key in self.holds.awaiting_disk.keys():  # noqa: SIM118
                self.enqueue(_DISK + key)

    def _batch_changed(self, batch: PodBatch) -> None:
        if not batch.old:
            for pod in batch.new:
                self._pod_changed(None, pod)
        elif not batch.old[0].spec.node_name:
            self._arrivals.update(dict.fromkeys(batch.keys, True))
            self.queue[_ARRIVALS] = None

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is not None:
            (self._unready.discard if new.ready else self._unready.add)(new.key)
        if old is not None and old.key in self._looping:
            self._review(old.key)
        if new is None and old is not None:
            self.lost.add(old.key)
        elif old is None and new is not None:
            self.lost.discard(new.key)
            for pod in self.store.pods_on(new.key):
                self._pod_changed(None, pod)

    def _claim_changed(self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None) -> None:
        if new is not None and new.key in self._awaiting_claim and _usable(new):
            for key in list(self._awaiting_claim[new.key]):
                self._awaiting_claim.discard(new.key, key)
                self._arrive(key, scheduled=True)

    def _review(self, node_name: str) -> None:
        """Admit a node's looping pods again, since room has come free or the node has changed."""
        for key in list(self._looping[node_name]):
            self._looping.discard(node_name, key)
            self._arrive(key, scheduled=False)

    def _arrive(self, key: str, *, scheduled: bool) -> None:
        self._arrivals[key] = scheduled
        self.queue[_ARRIVALS] = None

    def sync(self, key: str) -> None:
        if key == _ARRIVALS:
            self._admit_arrivals()
        elif key == _EXPORT:
            self.managers.export()
        elif key == _CONFIGS:
            self._try_again(self.holds.released_by_configs())
        elif key.startswith(_DISK):
            self._try_again(self.holds.released_by_disk(key.removeprefix(_DISK)))
        elif timed := self._timed_steps.pop(key, None):
            (self._start if timed.step == "start" else self._succeed)(timed)
        elif mirror := self._deleted_mirrors.pop(key, None):
            self._restore(mirror)
        elif pod := self.store.get(Pod, key):
            self._end(pod)

    def _try_again(self, pods: Iterable[Pod]) -> None:
        by_owner: defaultdict[tuple[OwnerReference, ...], dict[str, Pod]] = defaultdict(dict)
        for pod in pods:
            by_owner[pod.metadata.owner_references][pod.key] = pod
        for siblings in by_owner.values():
            self._begin(siblings)

    def _working_node(self, name: str) -> Node | None:
        node = None if name in self.lost else self.store.get(Node, name)
        return node if node is not None and node.ready else None

    def _admit_arrivals(self) -> None:
        loads: dict[str, NodeLoad] = {}
        refused: set[tuple[str, str]] = set()
        admitted: defaultdict[tuple[OwnerReference, ...], dict[str, Pod]] = defaultdict(dict)
        passes = self._admit_aligned if self.managers.active else self._admit
        find = self.store.getter(Pod)
        for key in list(self._arrivals):
            pod = find(key)
            if pod is not None and pod.active and passes(key, pod, loads, refused):
                admitted[pod.metadata.owner_references][key] = pod
            del self._arrivals[key]
        for subject in refused:
            self._refusals[subject] = self._refusals.get(subject, 0) + 1
        for pods in admitted.values():
            self._begin(pods)

    def _admit_aligned(
        self, key: str, pod: Pod, loads: dict[str, NodeLoad], refused: set[tuple[str, str]]
    ) -> bool:
        """As `_admit`, but the resource managers go first. No pod is evicted on their account."""
        name = pod.spec.node_name
        outcome = self.managers.place(pod, name) if self._working_node(name) else None
        if isinstance(outcome, ManagerRefusal):
            self.managers.refusals[pod.key] = outcome
            self._reject(pod, AdmissionFailure(outcome.reason, outcome.message), refused)
            return False
        admitted = self._admit(key, pod, loads, refused)
        if admitted and isinstance(outcome, PodAssignment):
            self.managers.hold(pod, outcome)
        return admitted

    def _admit(self, key: str, pod: Pod, loads: dict[str, NodeLoad], refused: set[tuple[str, str]]) -> bool:
        name = pod.spec.node_name
        if self._arrivals[key] and self.trusts_scheduler and not needs_own_checks(pod):
            if name in loads:
                loads[name].add(pod)
            return True
        if (node := self._working_node(name)) is None:
            state = "does not exist" if self.store.get(Node, name) is None else "is not ready"
            self.api.update(replace(pod, status=replace(pod.status, message=f"Its node {name} {state}")))
            return False
        if name not in loads:
            loads[name] = NodeLoad(node, filter(self._holds_room, self.store.pods_on(name)), self.release)
        verdict = admit(pod, loads[name])
        if isinstance(verdict, AdmissionFailure):
            self._reject(pod, verdict, refused)
            return False
        for victim in verdict:
            loads[name].remove(victim)
            self._write(victim, status.preempted(victim.status, self.clock.now))
        loads[name].add(pod)
        return True

    def _holds_room(self, pod: Pod) -> bool:
        waits = pod.key in self._arrivals or pod.key in self._looping[pod.spec.node_name]
        return not waits and not pod.finished

    def _reject(self, pod: Pod, failure: AdmissionFailure, refused: set[tuple[str, str]]) -> None:
        phase, owner = "Failed", pod.metadata.controller
        if owner is not None and failure.reason == NO_SANDBOX:
            # A real one stays Pending there, so its controller makes no other.
            phase = "Pending"
            self._looping.put(pod.spec.node_name, pod.key, None)
        # A Job's backoff limit ends its loop.
        elif owner is not None and owner.kind != "Job":
            subject = owner.uid, pod.spec.node_name
            refused.add(subject)
            if self._refusals.get(subject, 0) >= LOOP_ROUNDS:
                phase = "Pending"
                self._looping.put(pod.spec.node_name, pod.key, None)
        message = f"Pod was rejected: {failure.message}"
        self._write(pod, replace(pod.status, phase=phase, reason=failure.reason, message=message))

    def _write(self, pod: Pod, new: PodStatus) -> None:
        if new != pod.status:
            self.api.record(self.name, new.reason or "Completed", pod, new.message)
            self.api.update(replace(pod, status=new))

    def _begin(self, pods: dict[str, Pod]) -> None:
        """Set the timers that start the admitted pods of one owner."""
        outlook = self._history.outlook(next(iter(pods.values())), self.store)
        if not self.jitter:
            self._later("start", outlook.startup_seconds, pods, outlook)
            return
        groups: defaultdict[float, dict[str, Pod]] = defaultdict(dict)
        for key, pod in pods.items():
            groups[self.api.random.choice(_JITTER)][key] = pod
        for factor, group in groups.items():
            self._later("start", outlook.startup_seconds * factor, group, outlook)

    def _later(
        self, step: Literal["start", "succeed"], seconds: float, pods: dict[str, Pod], outlook: Outlook
    ) -> None:
        self._tickets += 1
        key = f"{_TIMED_STEP}{self._tickets}"
        self._timed_steps[key] = TimedStep(step, self.clock.now, pods, outlook)
        self.enqueue_after(key, seconds)

    def _members(self, timed: TimedStep) -> dict[str, Pod]:
        """The pods of a step that are still there, as they are now, on nodes that work."""
        find, members = self.store.getter(Pod), {}
        for key, then in timed.pods.items():
            pod = find(key)
            if pod is not then and not (pod and pod.metadata.uid == then.metadata.uid and pod.active):
                continue
            name = pod.spec.node_name
            # Two causes that go at the same moment both have a pod tried again.
            is_done = timed.step == "start" and pod is not then and pod.ready
            if name not in self.lost and name not in self._unready and not is_done:
                members[key] = pod
        return members

    def _start(self, timed: TimedStep) -> None:
        conditions = status.ready_conditions(timed.since, self.clock.now)
        started, members = dict[str, Pod](), self._set_up(self._members(timed), timed).items()
        for waiting, alike in groupby(members, lambda member: member[1].status):
            running = PodStatus(
                "Running", conditions=conditions, start_time=timed.since, qos_class=waiting.qos_class
            )
            pods = dict(alike)
            if timed.outlook.broken or not _can_start_together(pods, waiting):
                for key, pod in pods.items():
                    if self._run(pod, running, timed):
                        started[key] = pod
                continue
            old = list(pods.values())
            self.store.put_batch(PodBatch(list(pods), old, [replace(pod, status=running) for pod in old]))
            self.api.record_all(self.name, "Started", [f"Pod/{key}" for key in pods], repeat(""))
            started |= pods
        owner = next(iter(started.values())).metadata.controller if started else None
        if owner is not None and owner.kind == "Job" and timed.outlook.finishes:
            self._later("succeed", timed.outlook.job_seconds, started, timed.outlook)

    def _run(self, pod: Pod, running: PodStatus, timed: TimedStep) -> bool:
        if (
            timed.outlook.broken
            and (sibling := timed.outlook.broken_like(pod))
            and not self.holds.has_new_chance(sibling)
        ):
            self.holds.awaiting_config[pod.key] = sibling
            self.api.record(self.name, "BackOff", pod, f"It fails as {sibling.key} does")
            self.api.update(_with_status(pod, status.failing_like(sibling.status, timed.since)))
            return False
        self.store.put(_with_status(pod, running))
        self.api.record(self.name, "Started", pod)
        return True

    def _set_up(self, pods: dict[str, Pod], timed: TimedStep) -> dict[str, Pod]:
        """Those whose volumes can be mounted and whose containers can be created. The others wait."""
        holds = self.holds
        if with_claims := [pod for pod in pods.values() if pod.spec.volumes and pod.claim_keys]:
            disks = holds.disks()
            for pod in with_claims:
                if not (self._has_claims(pod) and self._attach(pod, disks, timed)):
                    del pods[pod.key]
        for key, fault in holds.sort_out(pods).items():
            pod = pods.pop(key)
            holds.awaiting_config[key] = fault
            if not isinstance(fault, ConfigNeed):
                self._hold(pod, timed, "Failed", fault.message(pod), fault.name)
            elif fault.use.in_env:
                self._hold(pod, timed, "Failed", fault.message, fault.use.user)
            else:
                self._hold(pod, timed, "FailedMount", fault.message)
        if holds.awaiting_config:
            for key in pods:
                holds.awaiting_config.pop(key, None)
        return pods

    def _hold(self, pod: Pod, timed: TimedStep, event: str, message: str, container: str = "") -> None:
        self.api.record(self.name, event, pod, message)
        self.api.update(replace(pod, status=status.held(pod, timed.since, message, container)))

    def _has_claims(self, pod: Pod) -> bool:
        for key in pod.claim_keys:
            claim = self.store.get(PersistentVolumeClaim, key)
            is_there = _usable(claim) if claim else self.store.gaps.hides(PersistentVolumeClaim, key)
            if not is_there and self.holds.is_mounted(pod, key):
                self._awaiting_claim.put(key, pod.key, None)
                self.api.record(self.name, "FailedMount", pod, f"PersistentVolumeClaim {key} is not bound")
                return False
        return True

    def _attach(self, pod: Pod, disks: Disks, timed: TimedStep) -> bool:
        """Whether the pod's node can have its disks now."""
        found = self.holds.await_disk(pod, disks)
        if found is None:
            return True
        if found.until is not None:
            self.enqueue_at(_DISK + found.claim.key, found.until)
        self._hold(pod, timed, "FailedAttachVolume", found.message)
        return False

    def _succeed(self, timed: TimedStep) -> None:
        for pod in self._members(timed).values():
            self._write(pod, status.stopped(pod.status, "Succeeded", self.clock.now))

    def _end(self, pod: Pod) -> None:
        """Remove a terminating pod whose time is up.

        A node that the input lacks is presumed alive, or no rollout in a partial dump would finish.
        """
        end, name = pod.metadata.deletion_timestamp, pod.spec.node_name
        if end is None or self._is_silent(name):
            return
        if end > self.clock.now and not pod.mirror and not pod.finished:
            return
        if pod.metadata.finalizers and not pod.finished:
            self.store.put(replace(pod, status=status.stopped(pod.status, "Failed", self.clock.now)))
        self.api.record(self.name, "Killing", pod, f"Stopped on {name}")
        self.api.delete(pod, grace_seconds=0)

    def _restore(self, mirror: Pod) -> None:
        """Bring a deleted mirror pod back as it was, since its static pod never stopped."""
        if (node := self._working_node(mirror.spec.node_name)) is None:
            return
        meta = replace(
            mirror.metadata,
            uid="",
            owner_references=(replace(node.as_controller(), block_owner_deletion=False),),
            deletion_timestamp=None,
            deletion_grace_period_seconds=None,
        )
        made = self.api.create(replace(mirror, metadata=meta))
        if isinstance(made, Pod):
            self._arrivals.pop(made.key, None)
            self.api.update(replace(made, status=mirror.status))


def _usable(claim: PersistentVolumeClaim) -> bool:
    return claim.bound or claim.status.phase == "Bound"


def _unreachable(node: Node) -> bool:
    ready = find_condition(node.status.conditions, "Ready")
    return ready is not None and ready.status == "Unknown"


def _can_start_together(pods: dict[str, Pod], shared: PodStatus) -> bool:
    """Whether one status serves them all: they have no report on a container or a claim."""
    if not fast_paths.enabled or len(pods) == 1:
        return False
    reports = shared.container_statuses or shared.init_container_statuses or shared.resource_claim_statuses
    return not reports and shared.start_time is None and shared.extended_resource_claim_status is None


def _with_status(pod: Pod, new: PodStatus) -> Pod:
    """The pod with a new status, but for the names of its claims, which are not the kubelet's to write."""
    claims = pod.status.resource_claim_statuses
    if claims or new.resource_claim_statuses:
        new = replace(new, resource_claim_statuses=claims)
    if (made := pod.status.extended_resource_claim_status) is not new.extended_resource_claim_status:
        new = replace(new, extended_resource_claim_status=made)
    return replace(pod, status=new)
