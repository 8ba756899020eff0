"""Rolls each Deployment out by sizing its ReplicaSets."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Self

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.apiserver import ApiServer, Refusal
from bayplan.controllers.workloads import rollout
from bayplan.controllers.workloads.owners import children, later, with_controller
from bayplan.controllers.workloads.revisions import (
    REVISION,
    find_new_replica_set,
    observed,
    replica_set_for,
    revision_number,
    unused_hash,
)
from bayplan.objects.meta import Condition, find_condition, with_condition
from bayplan.objects.workloads import Deployment, ReplicaSet, ReplicaStatus
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Overlay
from bayplan.store.labels import LabelIndex

DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
_ORPHANS = "orphans"
_COMPLETE = "NewReplicaSetAvailable"


class _Steady(NamedTuple):
    """The sets of a Deployment that has nothing to roll or to scale, whatever becomes of its pods."""

    new_key: str
    old: tuple[ReplicaSet, ...]
    # Its conditions, if they say that the rollout is over and no old set has a pod. Then only counts change.
    final: tuple[Condition, ...] | None


class DeploymentController(Reconciler):
    """Makes and sizes a Deployment's ReplicaSets by the rules of `rollout`. It never touches a pod."""

    name = "deployment-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # The sets that have no controller, or whose Deployment the dump leaves out.
        self._orphans: LabelIndex[str, None] = LabelIndex()
        # The namespaces that have had such a set, and those that have just gained one.
        self._namespaces: set[str] = set()
        self._gained: dict[str, None] = {}
        # By key, for rollouts under way: the last sign of progress, and when the deadline is next checked.
        self._progressed: dict[str, datetime] = {}
        self._checks: dict[str, datetime] = {}
        # By key: the set that the Progressing condition is about, if this controller wrote it.
        self._reported: dict[str, str] = {}
        # By key, until anything changes but the status of the Deployment or of its new set.
        self._steady: Overlay[str, _Steady] = Overlay()

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin._orphans = self._orphans.fork()
        return twin

    def watch(self) -> None:
        self.store.watch(Deployment, self._deployment_changed)
        self.store.watch(ReplicaSet, self._set_changed)

    def start(self) -> None:
        for each in self.store.all(ReplicaSet):
            if self.store.owner(each, each.metadata.controller) is None:
                self._note_orphan(each)
        for deployment in self.store.all(Deployment):
            self.enqueue(deployment.key)

    def _deployment_changed(self, old: Deployment | None, new: Deployment | None) -> None:
        if new is None and old is not None:
            self._progressed.pop(old.key, None)
            self._reported.pop(old.key, None)
            self._steady.pop(old.key)
            self.api.failed_creates.pop(old.ref, None)
        elif new is not None and (
            old is None or old.spec is not new.spec or old.metadata is not new.metadata
        ):
            self._steady.pop(new.key)
            self.enqueue(new.key)

    def _set_changed(self, old: ReplicaSet | None, new: ReplicaSet | None) -> None:
        if old is not None and new is not None and old.spec is new.spec and old.metadata is new.metadata:
            if key := _key_of_deployment(new):
                self.queue[key] = None
                if (steady := self._steady.get(key)) and steady.new_key != new.key:
                    self._steady.pop(key)
            return
        for each in old, new:
            if each is not None and (key := _key_of_deployment(each)):
                self.queue[key] = None
                self._steady.pop(key)
        if new is None or new.metadata.controller:
            return
        if old is None or old.metadata.controller or old.metadata.labels != new.metadata.labels:
            self._note_orphan(new)
            self._gained[new.metadata.namespace] = None
            self.enqueue(_ORPHANS)

    def _note_orphan(self, orphan: ReplicaSet) -> None:
        self._orphans.put(orphan.metadata.namespace, orphan.metadata.labels, orphan.key, None)
        self._namespaces.add(orphan.metadata.namespace)

    def sync(self, key: str) -> None:
        if key == _ORPHANS:
            self._offer_orphans()
            return
        deployment = self.store.get(Deployment, key)
        if deployment is None or deployment.terminating:
            return
        if deployment.metadata.namespace in self._namespaces:
            self._adopt(deployment)
        # Its status has a say in which set is the new one.
        is_known = fast_paths.enabled and deployment.status.updated_replicas > 0 and observed(deployment)
        steady = self._steady.get(key) if is_known else None
        if steady and (new := self.store.get(ReplicaSet, steady.new_key)):
            if steady.final is deployment.status.conditions:
                self._report_counts(deployment, new.status)
            else:
                self._report(deployment, new, steady.old)
            return
        version = self.store.version
        new, old = self._size_sets(deployment)
        if is_known and new and version == self.store.version and _is_rolled_out(deployment, new, old):
            conditions = deployment.status.conditions
            is_over = self._was_complete(deployment, new, find_condition(conditions, "Progressing"))
            final = conditions if is_over and not _have_pods(old) else None
            self._steady.put(key, _Steady(new.key, tuple(old), final))
        self._report(deployment, new, old)

    def _size_sets(self, deployment: Deployment) -> tuple[ReplicaSet | None, list[ReplicaSet]]:
        """Take the rollout's next step, and return the new set and the old ones."""
        sets = children(self.store, deployment, ReplicaSet)
        new = find_new_replica_set(deployment, sets)
        old = [each for each in sets if each is not new]
        if new is not None and (renewed := self._renewed(deployment, new, old)) is not new:
            sets, new = [renewed if each is new else each for each in sets], renewed
        if deployment.spec.paused or rollout.was_scaled(deployment, sets):
            for each, size in list(rollout.scaled_sizes(deployment, new, sets)):
                self._scale(deployment, each, size)
        elif deployment.spec.strategy.type == "Recreate":
            new = self._recreate(deployment, new, old)
        else:
            new = self._roll(deployment, new, old)
        return new, old

    def _offer_orphans(self) -> None:
        gained, self._gained = self._gained, {}
        for namespace in gained:
            for deployment in self.store.in_namespace(Deployment, namespace):
                self._adopt(deployment)

    def _adopt(self, deployment: Deployment) -> None:
        selector, meta = deployment.spec.selector, deployment.metadata
        if selector is None or selector.empty or deployment.terminating:
            return
        groups = self._orphans.select(selector)
        matching = [
            (labels, key)
            for (namespace, labels), keys in groups
            if namespace == meta.namespace
            for key in keys
        ]
        for labels, key in matching:
            orphan = self.store.get(ReplicaSet, key)
            if orphan is None or orphan.terminating or orphan.metadata.labels != labels:
                self._orphans.discard(meta.namespace, labels, key)
            elif (owner := orphan.metadata.controller) is None or (
                owner.kind == "Deployment" and owner.name == meta.name
            ):
                self._orphans.discard(meta.namespace, labels, key)
                self.api.update(with_controller(orphan, deployment.as_controller()))

    def _renewed(self, deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet]) -> ReplicaSet:
        """A set that is rolled back to becomes the latest revision."""
        renewed, number = new, _next_revision(old)
        if revision_number(new) < number:
            renewed = _annotated(new, {REVISION: str(number)})
        if new.spec.min_ready_seconds != deployment.spec.min_ready_seconds:
            spec = replace(new.spec, min_ready_seconds=deployment.spec.min_ready_seconds)
            renewed = replace(renewed, spec=spec)
        if renewed is not new:
            self.api.update(renewed)
        return renewed

    def _roll(
        self, deployment: Deployment, new: ReplicaSet | None, old: list[ReplicaSet]
    ) -> ReplicaSet | None:
        new = new or self._create(deployment, old)
        if new is None:
            return None
        size = rollout.grown_size(deployment, new.spec.replicas, old)
        if size != new.spec.replicas:
            self._scale(deployment, new, size)
        else:
            for each, size in rollout.shrunk_sizes(deployment, new, old):
                self._scale(deployment, each, size)
        return new

    def _recreate(
        self, deployment: Deployment, new: ReplicaSet | None, old: list[ReplicaSet]
    ) -> ReplicaSet | None:
        for each in old:
            if each.spec.replicas:
                self._scale(deployment, each, 0)
        if any(
            each.spec.replicas or each.status.replicas or each.status.terminating_replicas for each in old
        ):
            return new
        if new is None:
            return self._create(deployment, old)
        if new.spec.replicas != deployment.spec.replicas:
            self._scale(deployment, new, deployment.spec.replicas)
        return new

    def _create(self, deployment: Deployment, old: list[ReplicaSet]) -> ReplicaSet | None:
        size = rollout.grown_size(deployment, 0, old)
        wanted = replica_set_for(deployment, unused_hash(self.store, deployment, ReplicaSet), size)
        made = self.api.create(_annotated(wanted, {REVISION: str(_next_revision(old))} | _sizes(deployment)))
        if isinstance(made, Refusal):
            if deployment.ref not in self.api.failed_creates:
                message = f'Failed to create new replica set "{wanted.metadata.name}": {made.message}'
                self.api.record(self.name, "ReplicaSetCreateError", deployment, message)
            self.api.failed_creates[deployment.ref] = made
            self.retry(deployment.key)
            return None
        self.api.failed_creates.pop(deployment.ref, None)
        self._record_scaling(deployment, made, 0, size)
        return made

    def _scale(self, deployment: Deployment, replica_set: ReplicaSet, size: int) -> None:
        sizes, before = _sizes(deployment), replica_set.spec.replicas
        if not sizes.items() <= replica_set.metadata.annotations.items():
            replica_set = _annotated(replica_set, sizes)
        elif size == before:
            return
        self.api.update(replace(replica_set, spec=replace(replica_set.spec, replicas=size)))
        self._record_scaling(deployment, replica_set, before, size)

    def _record_scaling(
        self, deployment: Deployment, replica_set: ReplicaSet, before: int, size: int
    ) -> None:
        if size != before:
            way = "up" if size > before else "down"
            message = f"Scaled {way} replica set {replica_set.metadata.name} from {before} to {size}"
            self.api.record(self.name, "ScalingReplicaSet", deployment, message)

    def _report_counts(self, deployment: Deployment, of_set: ReplicaStatus) -> None:
        status = replace(
            deployment.status,
            replicas=of_set.replicas,
            ready_replicas=of_set.ready_replicas,
            available_replicas=of_set.available_replicas,
            updated_replicas=of_set.replicas,
        )
        if status != deployment.status:
            self.store.put(replace(deployment, status=status))

    def _report(self, deployment: Deployment, new: ReplicaSet | None, old: Sequence[ReplicaSet]) -> None:
        before = deployment.status
        replicas = ready = available = 0
        for each in (new, *old) if new else old:
            replicas += each.status.replicas
            ready += each.status.ready_replicas
            available += each.status.available_replicas
        status = replace(
            before,
            observed_generation=deployment.metadata.generation,
            replicas=replicas,
            ready_replicas=ready,
            available_replicas=available,
            updated_replicas=new.status.replicas if new else 0,
        )
        if condition := self._progressing(deployment, status, new):
            status = replace(status, conditions=with_condition(status.conditions, condition))
            self._reported[deployment.key] = new.metadata.name if new else ""
            if condition.reason == _COMPLETE:
                self._prune(deployment, old)
                if steady := self._steady.get(deployment.key):
                    final = None if _have_pods(old) else status.conditions
                    self._steady.put(deployment.key, _Steady(steady.new_key, steady.old, final))
        if status != before:
            self.api.update(replace(deployment, status=status))

    def _progressing(
        self, deployment: Deployment, status: ReplicaStatus, new: ReplicaSet | None
    ) -> Condition | None:
        """The Progressing condition, if it changes."""
        key, now, spec = deployment.key, self.clock.now, deployment.spec
        current = find_condition(status.conditions, "Progressing")
        was = current.reason if current else ""
        subject = f'ReplicaSet "{new.metadata.name}"' if new else f'Deployment "{deployment.metadata.name}"'
        holds, reason, message = "", was, ""
        if spec.paused:
            self._progressed.pop(key, None)
            holds, reason, message = "Unknown", "DeploymentPaused", "Deployment is paused"
        elif new is not None and self._is_complete(deployment, status, new, current):
            self._progressed.pop(key, None)
            holds, reason, message = "True", _COMPLETE, f"{subject} has successfully progressed."
        elif _advanced(deployment.status, status) or (
            was != DEADLINE_EXCEEDED and key not in self._progressed
        ):
            self._progressed[key] = now
            holds, reason, message = "True", "ReplicaSetUpdated", f"{subject} is progressing."
        elif key in self._progressed and now > later(self._progressed[key], spec.progress_deadline_seconds):
            del self._progressed[key]
            holds, reason, message = "False", DEADLINE_EXCEEDED, f"{subject} has timed out progressing."
            self.api.record(self.name, DEADLINE_EXCEEDED, deployment, message)
        if key in self._progressed and self._checks.get(key, now) <= now:
            self._checks[key] = later(self._progressed[key], max(spec.progress_deadline_seconds, 0) + 1)
            # Missing the deadline changes no pod, so the run need not wait for it.
            self.enqueue_at(key, self._checks[key], background=True)
        return None if reason == was else Condition("Progressing", holds, reason, message, now)

    def _is_complete(
        self, deployment: Deployment, status: ReplicaStatus, new: ReplicaSet, current: Condition | None
    ) -> bool:
        """Whether the rollout of `new` is over. Once it is, it stays so while pods come and go."""
        if status.replicas != status.updated_replicas:
            return False
        is_whole = deployment.spec.replicas == status.replicas == status.available_replicas
        return is_whole or self._was_complete(deployment, new, current)

    def _was_complete(self, deployment: Deployment, new: ReplicaSet, current: Condition | None) -> bool:
        if current is None or current.reason != _COMPLETE:
            return False
        if deployment.key in self._reported:
            return self._reported[deployment.key] == new.metadata.name
        # The condition came with the dump, and only upstream's message says which set it is about.
        return f'ReplicaSet "{new.metadata.name}"' in current.message

    def _prune(self, deployment: Deployment, old: Sequence[ReplicaSet]) -> None:
        excess = len(old) - deployment.spec.revision_history_limit
        for each in sorted(old, key=revision_number)[:excess] if excess > 0 else ():
            if not each.spec.replicas and not each.status.replicas:
                self.api.delete(each)


def _key_of_deployment(replica_set: ReplicaSet) -> str:
    """Empty if no Deployment controls it."""
    meta = replica_set.metadata
    owner = meta.controller
    return f"{meta.namespace}/{owner.name}" if owner is not None and owner.kind == "Deployment" else ""


def _have_pods(sets: Sequence[ReplicaSet]) -> bool:
    statuses = [each.status for each in sets]
    return any(each.replicas or each.ready_replicas or each.available_replicas for each in statuses)


def _is_rolled_out(deployment: Deployment, new: ReplicaSet, old: list[ReplicaSet]) -> bool:
    spec = deployment.spec
    return (
        not spec.paused and new.spec.replicas == spec.replicas and not any(each.spec.replicas for each in old)
    )


def _advanced(before: ReplicaStatus, after: ReplicaStatus) -> bool:
    return (
        after.updated_replicas > before.updated_replicas
        or after.replicas - after.updated_replicas < before.replicas - before.updated_replicas
        or after.ready_replicas > before.ready_replicas
        or after.available_replicas > before.available_replicas
    )


def _next_revision(old: list[ReplicaSet]) -> int:
    return 1 + max(map(revision_number, old), default=0)


def _sizes(deployment: Deployment) -> dict[str, str]:
    replicas = deployment.spec.replicas
    most = replicas + rollout.deployment_limits(deployment).surge
    return {rollout.DESIRED_REPLICAS: str(replicas), rollout.MAX_REPLICAS: str(most)}


def _annotated(replica_set: ReplicaSet, annotations: dict[str, str]) -> ReplicaSet:
    meta = replica_set.metadata
    return replace(replica_set, metadata=replace(meta, annotations=meta.annotations | annotations))
