"""What a run does to pods and workloads, noted as it happens so that nothing has to be rescanned."""

from __future__ import annotations

from datetime import datetime
from itertools import zip_longest

from bayplan import fast_paths
from bayplan.controllers.operated.resources import operator_of
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS
from bayplan.objects.meta import Identity, Object, OwnerReference
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import ReplicaSet, Workload
from bayplan.simulation.subjects import subject_of
from bayplan.simulation.world import World
from bayplan.store import PodBatch, Store


class Journal:
    """The pods and workloads that one run has changed, as they were before and as they are now.

    Pods are by uid, since a StatefulSet gives a new pod the name of the old.
    """

    def __init__(self, world: World, before: Store, earlier: Journal | None = None) -> None:
        self._store, self._clock, self._before = world.store, world.clock, before
        # Each pod that changed: as it was at the start, None if the run made it, and as it was last seen.
        self.first: dict[str, Pod | None] = dict(earlier.first) if earlier else {}
        self.last: dict[str, Pod] = dict(earlier.last) if earlier else {}
        self.gone: dict[str, datetime] = dict(earlier.gone) if earlier else {}
        # By ref: the workloads that changed or whose pods did.
        self.workloads: dict[str, Object] = dict(earlier.workloads) if earlier else {}
        # All but pods.
        self.deleted: dict[Identity, Object] = dict(earlier.deleted) if earlier else {}
        # By workload: each change of its ready pods, as the difference from the start.
        self.steps: dict[str, list[tuple[datetime, int]]] = (
            {ref: steps.copy() for ref, steps in earlier.steps.items()} if earlier else {}
        )
        self.nodes_joined: bool = earlier.nodes_joined if earlier else False
        # The names of the nodes that came, changed or went.
        self.nodes: set[str] = set(earlier.nodes) if earlier else set()
        # By the uid of a pod's controller: its workload's ref, or "" if it has none.
        self._refs: dict[str, str] = dict(earlier._refs) if earlier else {}
        # By the uid of a pod's built-in controller: its workload, at one version of the store.
        self._subjects: dict[str, Object] = {}
        self._asked_at = -1
        self._store.watch(Pod, self._pod_changed)
        self._store.watch_batches(self._pod_changed, self._batch_changed)
        self._store.watch_all_but_pods(self._other_changed)
        self._store.watch_counts(self._other_changed, self._counts_changed)

    def take_up(self, later: Journal) -> None:
        """Add the journal of a run that began where this one ends. Neither may note anything after that."""
        self._store = later._store
        for uid, pod in later.first.items():
            self.first.setdefault(uid, pod)
        self.last |= later.last
        self.gone |= later.gone
        self.workloads |= later.workloads
        self.deleted |= later.deleted
        for ref, more in later.steps.items():
            steps = self.steps.setdefault(ref, [])
            so_far = steps[-1][1] if steps else 0
            steps += [(at, so_far + difference) for at, difference in more]
        self.nodes_joined |= later.nodes_joined
        self.nodes |= later.nodes
        self._refs |= later._refs

    def subject(self, obj: Object) -> Object:
        """The owners of a pod that is gone may be gone too, and are then found as they were."""
        if not obj.metadata.owner_references and type(obj) in WORKLOAD_KINDS:
            return obj
        if self._asked_at != self._store.version:
            self._subjects, self._asked_at = {}, self._store.version
        if type(obj) is Pod and fast_paths.enabled and self._is_known(obj.metadata.owner_references):
            uid = obj.metadata.owner_references[0].uid
            if (subject := self._subjects.get(uid)) is not None:
                return subject
            if isinstance(self._store.owner(obj, obj.metadata.controller), Workload):
                return self._subjects.setdefault(uid, subject_of(self._store, obj))
        present = self._store.owner(obj, obj.metadata.controller) is not None
        subject = subject_of(self._store if present else self._before, obj)
        return subject if present or subject is not obj else subject_of(self._store, obj)

    def bare_pods(self) -> list[Pod]:
        """The pods that changed and belong to no workload."""
        return [pod for pod in self.last.values() if not self._refs.get(self._owner_id(pod))]

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = old if new is None else new
        assert pod is not None
        meta = pod.metadata
        uid = meta.uid
        if uid not in self.first:
            self.first[uid] = old
        self.last[uid] = pod
        if new is None:
            self.gone[uid] = self._clock.now
        owners = meta.owner_references
        if (old is None or old.metadata.owner_references is owners) and self._is_known(owners):
            was = old is not None and old.active and old.ready
            if step := (new is not None and new.active and new.ready) - was:
                self._step(self._refs[owners[0].uid], step)
        elif owners or (old is not None and old.metadata.owner_references):
            before, after = self._counts_for(old), self._counts_for(new)
            if before != after:
                self._step(before, -1)
                self._step(after, 1)

    def _is_known(self, owners: tuple[OwnerReference, ...]) -> bool:
        """Whether the one owner is a built-in controller whose workload has been noted."""
        if len(owners) != 1:
            return False
        owner = owners[0]
        return owner.controller and owner.api_version == "apps/v1" and owner.uid in self._refs

    def _batch_changed(self, batch: PodBatch) -> None:
        old, new = batch.old, batch.new
        uids = [pod.metadata.uid for pod in new]
        for uid, before in zip_longest(uids, old):
            self.first.setdefault(uid, before)
        self.last.update(zip(uids, new, strict=True))
        was, now = self._counts_for(old[0] if old else None), self._counts_for(new[0])
        if was != now:
            for _ in new:
                self._step(was, -1)
                self._step(now, 1)

    def _counts_for(self, pod: Pod | None) -> str:
        """The workload that counts the pod as ready, if any."""
        if pod is None or not (owner := self._owner_id(pod)):
            return ""
        ref = self._refs.get(owner)
        if ref is None:
            ref = self._refs[owner] = self._touch(pod)
        return ref if pod.ready and pod.active else ""

    def _owner_id(self, pod: Pod) -> str:
        """Equal for the pods of one workload. A custom resource may own other pods too, which run once."""
        owner = pod.metadata.controller
        if owner is not None and owner.api_version == "apps/v1":
            return owner.uid
        if resource := operator_of(self._store, pod):
            return f"{resource.kind}/{pod.metadata.namespace}/{resource.name}"
        return owner.uid if owner else ""

    def _touch(self, obj: Object) -> str:
        subject = self.subject(obj)
        if isinstance(subject, Pod):
            return ""
        self.workloads[ref := subject.ref] = subject
        return ref

    def _step(self, ref: str, step: int) -> None:
        if ref:
            steps = self.steps.setdefault(ref, [])
            steps.append((self._clock.now, step + (steps[-1][1] if steps else 0)))

    def _counts_changed(self, _old: Object | None, new: Object | None) -> None:
        """A ReplicaSet's status adds nothing once one of its pods has been noted."""
        assert new is not None
        kind = type(new)
        if kind in WORKLOAD_KINDS and not (kind is ReplicaSet and new.metadata.uid in self._refs):
            self._touch(new)

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        obj = old if new is None else new
        assert obj is not None
        if new is None or (new.terminating and not (old and old.terminating)):
            self.deleted[obj.identity] = obj
        if type(obj) in WORKLOAD_KINDS:
            self._touch(obj)
            if old and new and old.metadata.owner_references != new.metadata.owner_references:
                self._refs[obj.metadata.uid] = self._touch(obj)
                self.workloads[obj.ref] = obj
        elif type(obj) is Node:
            self.nodes.add(obj.key)
            self.nodes_joined |= old is None
