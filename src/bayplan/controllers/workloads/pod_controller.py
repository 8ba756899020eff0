"""What the controllers that make pods share: adoption, creation and deletion."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import repeat, zip_longest
from typing import Generic, Self, TypeVar, get_args

from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.apiserver.batches import can_batch, create_replicas
from bayplan.controllers.workloads.owners import controlled_by, namespaces_with_orphans, with_controller
from bayplan.controllers.workloads.recorded import Record, all_records_for, confirmed, refusal_by
from bayplan.controllers.workloads.revisions import REVISION_HASH
from bayplan.objects.maps import Labels
from bayplan.objects.meta import DocumentPart, Object, ObjectMeta
from bayplan.objects.pods import Pod, PodStatus
from bayplan.objects.workloads import (
    DaemonSet,
    Job,
    PodTemplate,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Unseen,
)
from bayplan.reconciler import Reconciler
from bayplan.store import PodBatch
from bayplan.store.labels import SelectorIndex

T = TypeVar("T")
PodOwner = ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job
POD_OWNERS: tuple[type[PodOwner], ...] = get_args(PodOwner)
W = TypeVar("W", bound=PodOwner)

NONE_UNSEEN = Unseen()


def new_pod(
    owner: Object,
    template: PodTemplate,
    *,
    name: str = "",
    prefix: str = "",
    written: DocumentPart | None = None,
) -> Pod:
    """A pod that shares the template's labels and spec. Without a name it can be created again and again.

    `written` is the template's document, where that is not the owner's `spec.template`.
    """
    written = (
        written or (owner.template if isinstance(owner, Job) else None) or owner.part("spec", "template")
    )
    meta = ObjectMeta(
        name=name,
        namespace=owner.metadata.namespace,
        generate_name=prefix or f"{owner.metadata.name}-",
        labels=template.metadata.labels,
        annotations=template.metadata.annotations,
        finalizers=template.metadata.finalizers,
        owner_references=(owner.as_controller(),),
    )
    return Pod("v1", "Pod", meta, spec=template.spec, template=written)


def slow_start(items: Iterable[T], attempt: Callable[[T], bool]) -> bool:
    """Try the items in batches of 1, 2, 4 and so on, and stop after a batch in which one failed."""
    succeeded = True
    for number, item in enumerate(items, 1):
        if not succeeded and number & (number - 1) == 0:
            break
        succeeded &= attempt(item)
    return succeeded


def unseen_pod(unseen: Unseen) -> Pod:
    """A nameless pod that takes the place of one that the dump leaves out."""
    return Pod(
        metadata=ObjectMeta(labels=Labels({REVISION_HASH: unseen.revision})), status=PodStatus("Running")
    )


def with_fewer_unseen(owner: W, count: int, place: str = "") -> W:
    unseen = owner.status.unseen or NONE_UNSEEN
    left = replace(unseen, count=unseen.count - count, places=unseen.places - {place})
    return replace(owner, status=replace(owner.status, unseen=left))


class PodController(Reconciler, Generic[W]):
    """The base of the controllers that own pods: it adopts, releases, creates and deletes them.

    A subclass counts a workload's pods once, in `reconcile`, and from then on follows `pod_changed` until
    it is told to `forget`. It makes objects through `create` or `create_replicas`, which record a refusal
    and arrange the retry.
    """

    kind: type[W]

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # Made when the first pod is offered for adoption.
        self._selectors: SelectorIndex[str] | None = None
        # Worked out for the first workload of this kind.
        self._namespaces_with_orphans: set[str] | None = None
        self._may_adopt: set[str] = set()
        self._mismatched: dict[str, str] = {}  # Pod key → its controller's key.
        self._refusal: Refusal | None = None
        # By uid: the refusals that the dump records, and that may hit the workload.
        self._records: dict[str, tuple[Record, ...]] = {}

    def reconcile(self, owner: W) -> None:
        """Bring one workload toward its wanted state."""
        raise NotImplementedError

    def pod_changed(self, key: str, uid: str, old: Pod | None, new: Pod | None) -> None:
        """A pod came, changed or went, as the workload of that key and uid sees it."""
        raise NotImplementedError

    def batch_changed(self, key: str, uid: str, batch: PodBatch) -> None:
        for old, new in zip_longest(batch.old, batch.new):
            self.pod_changed(key, uid, old, new)

    def forget(self, owner: W) -> None:
        """Drop what was counted: the workload is gone, or its spec has changed."""
        raise NotImplementedError

    def is_idle(self, owner: W) -> bool:
        """Whether a workload of the loaded cluster needs no first sync."""
        return False

    def may_adopt(self, owner: W, pod: Pod) -> bool:
        return pod.active

    def fork(self, api: ApiServer) -> Self:
        twin = super().fork(api)
        twin._selectors = None if self._selectors is None else self._selectors.fork()
        return twin

    def watch(self) -> None:
        self.store.watch_pod_lives(self._route, progress_of=self.kind)
        self.store.watch_batches(self._route, self._route_batch)
        self.store.watch(self.kind, self._owner_changed)

    def start(self) -> None:
        self._selectors = self._namespaces_with_orphans = None
        for owner in self.store.all(self.kind):
            if not self.is_idle(owner) or self._has_orphans(owner.metadata.namespace):
                self._owner_changed(None, owner)

    def _owner_changed(self, old: W | None, new: W | None) -> None:
        if old is not None and new is not None and old.metadata.uid == new.metadata.uid:
            if old.spec is new.spec and old.metadata is new.metadata:
                return
            if old.spec.selector == new.spec.selector and self.keeps_counts(old, new):
                self.enqueue(new.key)
                return
        if old is not None:
            self.forget(old)
            self.api.failed_creates.pop(old.ref, None)
            if old.spec.selector is not None and self._selectors is not None:
                self._selectors.discard(old.spec.selector, old.key)
        if new is not None:
            if new.spec.selector is not None and not new.spec.selector.empty:
                if self._selectors is not None:
                    self._selectors.put(new.spec.selector, new.key)
                if self._has_orphans(new.metadata.namespace):
                    self._may_adopt.add(new.key)
            self.enqueue(new.key)

    def _has_orphans(self, namespace: str) -> bool:
        if self._namespaces_with_orphans is None:
            self._namespaces_with_orphans = set(namespaces_with_orphans(self.store))
        return namespace in self._namespaces_with_orphans

    def keeps_counts(self, old: W, new: W) -> bool:
        """Whether what was counted still holds after this update. If not, `forget` is called."""
        return old.origin is new.origin and old.spec == new.spec

    def _route(self, old: Pod | None, new: Pod | None) -> None:
        """Tell `pod_changed` of the workloads that a pod belonged and belongs to, or offer it for
        adoption.
        """
        if old is not None and new is not None and old.metadata is new.metadata:
            owner = new.metadata.controller
            if owner is not None and owner.kind == self.kind.__name__:
                self.pod_changed(f"{new.metadata.namespace}/{owner.name}", owner.uid, old, new)
            return
        before = None if old is None else old.metadata.controller
        after = None if new is None else new.metadata.controller
        stays = before is not None and after is not None and before.uid == after.uid
        if old is not None and before is not None and before.kind == self.kind.__name__:
            key = f"{old.metadata.namespace}/{before.name}"
            self.pod_changed(key, before.uid, old, new if stays else None)
            if stays and new is not None and new.metadata.labels != old.metadata.labels:
                self._mismatched[new.key] = key
        if new is None or stays:
            return
        if after is None:
            self._offer(new)
        elif after.kind == self.kind.__name__:
            self.pod_changed(f"{new.metadata.namespace}/{after.name}", after.uid, None, new)

    def _route_batch(self, batch: PodBatch) -> None:
        meta = batch.new[0].metadata
        if (owner := meta.controller) is not None and owner.kind == self.kind.__name__:
            self.batch_changed(f"{meta.namespace}/{owner.name}", owner.uid, batch)

    def _offer(self, orphan: Pod) -> None:
        namespace = orphan.metadata.namespace
        if self._namespaces_with_orphans is not None:
            self._namespaces_with_orphans.add(namespace)
        if self._selectors is None:
            self._selectors = SelectorIndex()
            for owner in self.store.all(self.kind):
                if owner.spec.selector is not None and not owner.spec.selector.empty:
                    self._selectors.put(owner.spec.selector, owner.key)
        for key in self._selectors.matching(orphan.metadata.labels):
            if key.startswith(f"{namespace}/"):
                self._may_adopt.add(key)
                self.enqueue(key)

    def run(self) -> None:
        relabelled, self._mismatched = self._mismatched, {}
        for pod_key, key in relabelled.items():
            pod, owner = self.store.get(Pod, pod_key), self.store.get(self.kind, key)
            if pod and owner and controlled_by(pod, owner) and not _selects(owner, pod):
                self.api.update(with_controller(pod, None))
        super().run()

    def sync(self, key: str) -> None:
        owner = self.store.get(self.kind, key)
        if owner is None:
            return
        if key in self._may_adopt:
            self._may_adopt.remove(key)
            self._adopt(owner)
        self._refusal = None
        self.reconcile(owner)
        if self._refusal is not None:
            if (earlier := self.api.failed_creates.get(owner.ref)) is None:
                self.api.record(self.name, "FailedCreate", owner, f"Error creating: {self._refusal.message}")
            elif earlier.uncertain != self._refusal.uncertain:
                # No pod shows this change, so the write is what has the workload judged anew.
                self.api.update(replace(self.current(owner)))
            self.api.failed_creates[owner.ref] = self._refusal
            self.retry(key)
        elif self.api.failed_creates:
            self.api.failed_creates.pop(owner.ref, None)

    def _adopt(self, owner: W) -> None:
        if owner.terminating:
            return
        for pod in self.store.select_pods(owner.metadata.namespace, owner.spec.selector):
            if pod.metadata.controller is None and not pod.terminating and self.may_adopt(owner, pod):
                self.api.update(with_controller(pod, owner.as_controller()))

    def current(self, owner: W) -> W:
        return self.store.get(self.kind, owner.key) or owner

    def drop_unseen(self, owner: W, place: str) -> None:
        self.api.update(with_fewer_unseen(self.current(owner), 1, place))

    def refused(self, refusal: Refusal) -> None:
        self._refusal = self._refusal or refusal

    def create(self, owner: W, obj: Object) -> bool:
        if records := self._records_for(owner):
            admitted = self.api.admission.admit(obj, self.api.new_metadata(obj))
            if isinstance(admitted, Refusal):
                # The input has a cause for what a status only counts, and that cause is played from here on.
                self._records[owner.metadata.uid] = tuple(each for each in records if each.message)
                return self._created(owner, confirmed(records, admitted))
            if (
                isinstance(obj, Pod)
                and isinstance(admitted, Pod)
                and (refusal := refusal_by(records, owner, obj, admitted, self.api))
            ):
                return self._created(owner, refusal)
        return self._created(owner, self.api.create(obj))

    def _records_for(self, owner: W) -> tuple[Record, ...]:
        uid = owner.metadata.uid
        if (records := self._records.get(uid)) is None:
            records = self._records[uid] = all_records_for(owner, self.api.dump)
        return records

    def _created(self, owner: W, made: Object | Refusal) -> bool:
        if isinstance(made, Refusal):
            self.refused(made)
            return False
        noun = "pod" if isinstance(made, Pod) else "claim"
        self.api.record(self.name, "SuccessfulCreate", owner, f"Created {noun}: {made.metadata.name}")
        return True

    def create_replicas(self, owner: W, pod: Pod, count: int) -> None:
        if count == 1:
            self.create(owner, pod)
        elif self._records_for(owner) or not can_batch(self.api, pod):
            slow_start(repeat(pod, count), lambda pod: self.create(owner, pod))
        elif self._created(owner, first := self.api.create(pod)) and isinstance(first, Pod):
            made = create_replicas(self.api, first, count - 1)
            messages = [f"Created pod: {each.metadata.name}" for each in made]
            self.api.record_all(self.name, "SuccessfulCreate", repeat(owner.ref), messages)

    def delete(self, owner: W, pod: Pod) -> None:
        self.api.record(self.name, "SuccessfulDelete", owner, f"Deleted pod: {pod.metadata.name}")
        self.api.delete(pod)


def _selects(owner: PodOwner, pod: Pod) -> bool:
    return owner.spec.selector is not None and owner.spec.selector.matches(pod.metadata.labels)
