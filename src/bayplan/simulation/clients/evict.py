"""What `kubectl drain` does on one node."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Self

from msgspec import Struct, field

from bayplan.apiserver import ApiServer, Refusal
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.meta import Object, OwnerReference
from bayplan.objects.nodes import UNSCHEDULABLE, Node, Taint
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.workloads import DaemonSet
from bayplan.reconciler import Reconciler
from bayplan.simulation.nodes.losses import empty_dirs
from bayplan.simulation.question import DrainOptions
from bayplan.store.forkable import Index
from bayplan.versions import Release
from bayplan.versions.controllers import DRAINS_ANY_DAEMON_SET_ALIKE, REPEATS_CANNOT_DELETE

CORDON = Taint(UNSCHEDULABLE, "", "NoSchedule")

_RETRY = timedelta(seconds=5)
_YEAR_S = 365 * 86400

Cause = Literal[
    # kubectl refuses the node before it evicts anything. `Obstacle.flags` lifts these.
    "daemonset",
    "missing-daemonset",
    "emptydir",
    "unmanaged",
    # The Eviction API refuses the pod.
    "budget",
    "overlapping-budgets",
    # The pod is deleted and has not gone: time ran out, a finalizer holds it, or its kubelet is silent.
    "grace-period",
    "finalizer",
    "dead-node",
    # The pod came to the node in spite of the cordon.
    "returns",
]


class Obstacle(NamedTuple):
    """A pod that keeps a node from being drained."""

    pod: Pod
    cause: Cause
    # kubectl's or the API server's words.
    message: str
    # Every flag that the pod needs, though kubectl names only the first.
    flags: tuple[str, ...] = ()
    # As they stood when kubectl gave up, or when nothing moved any more.
    budgets: tuple[PodDisruptionBudget, ...] = ()
    # The pods of a shut budget that were not ready then.
    lacking: tuple[Pod, ...] = ()


class NodeDrain(Struct, frozen=True):
    """How the drain of one node went."""

    name: str
    began: datetime
    # None where kubectl would wait for ever.
    ended: datetime | None
    # Evicted or deleted, as they were just before.
    removed: tuple[Pod, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    timed_out: bool = False
    # The pods that came to the cordoned node, where that did not stop the drain.
    returned: tuple[Obstacle, ...] = ()
    # When it was up again, after a reboot.
    back: datetime | None = None

    @property
    def drained(self) -> bool:
        return not self.obstacles


def come_back(api: ApiServer, node: str, options: DrainOptions) -> tuple[Obstacle, ...]:
    """The pods on a drained node that another drain would evict. kubectl lists a node's pods only once."""
    selector = options.pod_selector
    pods = (pod for pod in api.store.pods_on(node) if pod.active and not belongs_to_node(pod))
    chosen = (pod for pod in pods if selector is None or selector.matches(pod.metadata.labels))
    return tuple(Obstacle(pod, "returns", "") for pod in sorted(chosen, key=lambda pod: pod.key))


def pods_to_remove(api: ApiServer, node: str, options: DrainOptions) -> tuple[list[Pod], list[Obstacle]]:
    pods, obstacles = [], []
    for pod in sorted(api.store.pods_on(node), key=lambda pod: pod.key):
        if options.pod_selector is None or options.pod_selector.matches(pod.metadata.labels):
            if (objections := _objections(api, pod, options)) is None:
                continue
            if objections:
                cause, message, _ = objections[0]
                obstacles.append(Obstacle(pod, cause, message, tuple(flag for _, _, flag in objections)))
            else:
                pods.append(pod)
    return pods, obstacles


def _objections(api: ApiServer, pod: Pod, options: DrainOptions) -> list[tuple[Cause, str, str]] | None:
    """Cause, message and flag for each filter that refuses the pod; None if the pod is left where it is."""
    if (moment := _gives_up_on(options, pod)) and moment <= api.clock.now:
        return None
    owner = pod.metadata.controller
    found: list[tuple[Cause, str, str]] = []
    if owner and _is_daemon_set(owner, api.release) and not pod.finished:
        # A dump may lack the DaemonSet, but one that the run deleted has left its pods terminating.
        unknown = pod.from_cluster and not pod.terminating and owner.api_version == "apps/v1"
        if unknown or api.store.get(DaemonSet, f"{pod.metadata.namespace}/{owner.name}"):
            message = "cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore)"
            return None if options.ignore_daemonsets else [("daemonset", message, "--ignore-daemonsets")]
        if not options.force:
            found.append(
                ("missing-daemonset", f'cannot delete daemonsets.apps "{owner.name}" not found', "--force")
            )
    if pod.mirror:
        return None
    if not options.delete_emptydir_data and not pod.finished and empty_dirs(pod):
        message = "cannot delete Pods with local storage (use --delete-emptydir-data to override)"
        found.append(("emptydir", message, "--delete-emptydir-data"))
    if owner is None and not pod.finished and not options.force:
        stutter = "cannot delete " if api.release.has(REPEATS_CANNOT_DELETE) else ""
        message = f"{stutter}cannot delete Pods that declare no controller (use --force to override)"
        found.append(("unmanaged", message, "--force"))
    return found


def _is_daemon_set(owner: OwnerReference, release: Release) -> bool:
    is_own = owner.api_version == "apps/v1"
    return owner.kind == "DaemonSet" and (is_own or release.has(DRAINS_ANY_DAEMON_SET_ALIKE))


class _Attempt(Struct):
    """One kubectl, at work on one node."""

    options: DrainOptions
    began: datetime
    deadline: datetime | None = None
    awaited: dict[str, Pod] = field(default_factory=dict)
    # None before the first request.
    refused: dict[str, Refusal | None] = field(default_factory=dict)
    # The refs of the budgets that have refused.
    budgets: set[str] = field(default_factory=set)
    removed: list[Pod] = field(default_factory=list)
    failed: list[Obstacle] = field(default_factory=list)

    def fork(self) -> _Attempt:
        pods = self.awaited.copy(), self.refused.copy(), self.budgets.copy()
        return _Attempt(self.options, self.began, self.deadline, *pods, self.removed[:], self.failed[:])


class Kubectl(Reconciler):
    """Evicts each node's pods side by side, and waits for them to go. Its keys are node names.

    kubectl asks again every five seconds. Only the attempts that follow a change to the pod or its budget
    are played, so a drain that would wait for ever lets the world come to rest.
    """

    name = "kubectl"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._attempts: dict[str, _Attempt] = {}
        # The nodes whose kubectl has exited, until `end` is asked how.
        self.finished: dict[str, None] = {}
        # By a budget's ref: the nodes that wait for it.
        self._held_by: Index[str, str, None] = Index()

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin._attempts = {node: each.fork() for node, each in self._attempts.items()}
        return twin

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(PodDisruptionBudget, self._budget_changed)

    @property
    def nodes(self) -> list[str]:
        """Those that are begun, and not ended."""
        return list(self._attempts)

    def begin(self, node: str, options: DrainOptions) -> None:
        attempt = self._attempts[node] = _Attempt(options, self.clock.now)
        pods, attempt.failed = pods_to_remove(self.api, node, options)
        if attempt.failed:
            self.finished[node] = None
            return
        # The requests race, so which of them gets a budget's last disruption is chance.
        attempt.awaited = {pod.key: pod for pod in self.api.random.sample(pods, len(pods))}
        attempt.refused = dict.fromkeys(attempt.awaited)
        if options.timeout:
            attempt.deadline = self.clock.after(options.timeout)
            self.enqueue_at(node, attempt.deadline, background=True)
        self.enqueue(node)

    def await_timeout(self) -> bool:
        """Keep the world going until the next timeout, if there is one."""
        deadline = min(filter(None, (each.deadline for each in self._attempts.values())), default=None)
        if deadline is not None:
            self.enqueue_at("", deadline)
        return deadline is not None

    def end(self, node: str) -> NodeDrain:
        """Stop trying, and say how it went."""
        attempt = self._attempts.pop(node)
        ended = self.clock.now if node in self.finished else None
        self.finished.pop(node, None)
        for ref in attempt.budgets:
            self._held_by.discard(ref, node)
        left = [*attempt.failed, *[self._obstacle(attempt, key) for key in attempt.awaited]]
        left.sort(key=lambda obstacle: obstacle.pod.key)
        if found := self.store.get(Node, node):
            self.api.record(self.name, "DrainFailed" if left else "Drained", found)
        timed_out = bool(left) and self._timed_out(attempt)
        return NodeDrain(node, attempt.began, ended, tuple(attempt.removed), tuple(left), timed_out)

    def _timed_out(self, attempt: _Attempt) -> bool:
        return attempt.deadline is not None and self.clock.now >= attempt.deadline

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None or (attempt := self._attempts.get(old.spec.node_name)) is None:
            return
        key = old.key
        if new is None:
            attempt.refused.pop(key, None)
            self._stop_waiting(old.spec.node_name, key)
        elif key in attempt.refused:
            self._try_again(old.spec.node_name)

    def _stop_waiting(self, node: str, key: str) -> None:
        awaited = self._attempts[node].awaited
        if awaited.pop(key, None) is not None and not awaited:
            self.finished[node] = None

    def _budget_changed(self, old: Object | None, _new: Object | None) -> None:
        if self._attempts and old is not None:
            for node in self._held_by[old.ref]:
                if self._attempts[node].refused:
                    self._try_again(node)

    def _try_again(self, node: str) -> None:
        began = self._attempts[node].began
        self.enqueue_at(node, began + _RETRY * ((self.clock.now - began) // _RETRY + 1))

    def sync(self, key: str) -> None:
        if (attempt := self._attempts.get(key)) is None:
            return
        if not self._timed_out(attempt):
            for pod_key in list(attempt.refused):
                if pod := self.store.get(Pod, pod_key):
                    self._remove(attempt, pod)
            if attempt.options.skip_wait_for_delete_timeout > 0:
                self._skip_overdue(key, attempt)
        if not attempt.awaited or self._timed_out(attempt):
            self.finished[key] = None

    def _skip_overdue(self, node: str, attempt: _Attempt) -> None:
        for key in list(attempt.awaited):
            pod = self.store.get(Pod, key)
            if pod is not None and (moment := _gives_up_on(attempt.options, pod)):
                if moment <= self.clock.now:
                    self._stop_waiting(node, key)
                else:
                    self.enqueue_at(node, moment)

    def _remove(self, attempt: _Attempt, pod: Pod) -> None:
        options, earlier, refusal = attempt.options, attempt.refused.pop(pod.key), None
        node, grace = pod.spec.node_name, options.grace_period if options.grace_period >= 0 else None
        if options.disable_eviction:
            self.api.delete(pod, grace_seconds=grace)
        else:
            refusal = self.api.evict(pod, grace_seconds=grace)
        if refusal is None:
            attempt.removed.append(pod)
            reason = "Deleted" if options.disable_eviction else "Evicted"
            self.api.record(self.name, reason, pod, f"Draining {node}")
            return
        if earlier is None:
            self.api.record(self.name, "EvictionRefused", pod, refusal.message)
        if refusal.reason == "DisruptionBudget":
            attempt.refused[pod.key] = refusal
            attempt.budgets.update(refusal.causes)
            for ref in refusal.causes:
                self._held_by.put(ref, node, None)
        else:
            self._stop_waiting(node, pod.key)
            attempt.failed.append(self._budget_obstacle(pod, "overlapping-budgets", refusal))

    def _budget_obstacle(self, pod: Pod, cause: Cause, refusal: Refusal) -> Obstacle:
        budgets = tuple(self.store.selecting(PodDisruptionBudget, pod))
        shut = budgets[:1] if cause == "budget" else ()
        covered = (
            each for it in shut for each in self.store.select_pods(it.metadata.namespace, it.spec.selector)
        )
        lacking = tuple(each for each in covered if each.active and not each.ready)
        return Obstacle(pod, cause, refusal.message, (), budgets, lacking)

    def _obstacle(self, attempt: _Attempt, key: str) -> Obstacle:
        pod = self.store.get(Pod, key) or attempt.awaited[key]
        if refusal := attempt.refused.get(key):
            return self._budget_obstacle(pod, "budget", refusal)
        meta = pod.metadata
        message = f'error when waiting for pod "{meta.name}" in namespace "{meta.namespace}" to terminate'
        if meta.deletion_timestamp is None or not meta.deletion_grace_period_seconds:
            return Obstacle(pod, "finalizer", message)
        in_grace = self._timed_out(attempt) and meta.deletion_timestamp >= self.clock.now
        return Obstacle(pod, "grace-period" if in_grace else "dead-node", message)


def _gives_up_on(options: DrainOptions, pod: Pod) -> datetime | None:
    """When kubectl stops waiting for a pod that is being deleted, if it ever does."""
    deleted, patience = pod.metadata.deletion_timestamp, options.skip_wait_for_delete_timeout
    return deleted + timedelta(seconds=min(patience, _YEAR_S) + 1) if deleted and patience > 0 else None
