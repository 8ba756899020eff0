"""What the controller does to a Rollout's ReplicaSets and pods."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from bayplan.addons.argo_rollouts.views import SCALE_DOWN_AT, Rollout
from bayplan.apiserver import Refusal
from bayplan.controllers.workloads.owners import controlled_pods
from bayplan.errors import InputError
from bayplan.manifests import MAX_REPLICAS
from bayplan.objects.maps import Labels
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.workloads import ReplicaSet
from bayplan.reconciler import Reconciler


def scale_down_at(replica_set: ReplicaSet) -> datetime | None:
    try:
        moment = datetime.fromisoformat(replica_set.metadata.annotations.get(SCALE_DOWN_AT, ""))
    except ValueError:
        return None
    return moment if moment.tzinfo else None


class SetWriter:
    """The writes of one turn, on behalf of one Rollout."""

    def __init__(self, actor: Reconciler, rollout: Rollout) -> None:
        self._actor, self._api, self._rollout = actor, actor.api, rollout

    def create(self, wanted: ReplicaSet) -> bool:
        api, rollout = self._api, self._rollout
        made = api.create(wanted)
        if isinstance(made, Refusal):
            api.failed_creates[rollout.ref] = made
            self._actor.retry(rollout.key)
            return False
        api.failed_creates.pop(rollout.ref, None)
        api.record(
            self._actor.name, "NewReplicaSetCreated", rollout, f"Created ReplicaSet {made.metadata.name}"
        )
        return True

    def scale(self, replica_set: ReplicaSet, size: int) -> bool:
        """Whether that is a change."""
        before, rollout = replica_set.spec.replicas, self._rollout
        if size == before:
            return False
        if size > MAX_REPLICAS:
            problem = f"{rollout.ref} asks for {size:,} pods, and at most {MAX_REPLICAS:,} are simulated"
            raise InputError(problem, rollout.source("spec"), "Use fewer replicas.")
        resized = replace(replica_set, spec=replace(replica_set.spec, replicas=max(size, 0)))
        self._api.update(resized if size else _with_deadline(resized, None))
        way = "up" if size > before else "down"
        message = f"Scaled {way} ReplicaSet {replica_set.metadata.name} from {before} to {size}"
        self._api.record(self._actor.name, "ScalingReplicaSet", rollout, message)
        return True

    def retire(self, replica_set: ReplicaSet, delay: int, *, waits: bool) -> None:
        """Empty it after a delay, which keeps the run going only if it `waits`. A delay of 0 never ends."""
        deadline, clock = scale_down_at(replica_set), self._api.clock
        if deadline is None:
            if delay:
                self._api.update(_with_deadline(replica_set, clock.after(delay)))
        elif deadline > clock.now:
            self._actor.enqueue_at(self._rollout.key, deadline, background=not waits)
        else:
            self.scale(replica_set, 0)

    def revive(self, replica_set: ReplicaSet, wanted: ReplicaSet) -> None:
        """Make an earlier set the new one again."""
        spec = replace(wanted.spec, replicas=replica_set.spec.replicas)
        self._api.update(_with_deadline(replace(replica_set, spec=spec, origin=wanted.origin), None))

    def relabel(self, replica_set: ReplicaSet, before: ObjectMeta, after: ObjectMeta) -> None:
        """Give a set and its pods the labels of another role."""
        if before.labels == after.labels:
            return

        def relabelled(meta: ObjectMeta) -> ObjectMeta:
            kept = {key: value for key, value in meta.labels.items() if key not in before.labels}
            return replace(meta, labels=Labels(kept | after.labels))

        spec = replica_set.spec
        template = replace(spec.template, metadata=relabelled(spec.template.metadata))
        self._api.update(replace(replica_set, spec=replace(spec, template=template)))
        for pod in controlled_pods(self._api.store, replica_set):
            self._api.update(replace(pod, metadata=relabelled(pod.metadata)))


def _with_deadline(replica_set: ReplicaSet, moment: datetime | None) -> ReplicaSet:
    meta = replica_set.metadata
    kept = {key: value for key, value in meta.annotations.items() if key != SCALE_DOWN_AT}
    annotations = kept | {SCALE_DOWN_AT: moment.isoformat()} if moment else kept
    return replace(replica_set, metadata=replace(meta, annotations=annotations))
