"""Empties the namespaces that are being deleted."""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.apiserver import ApiServer
from bayplan.controllers.finalizers import release
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import Namespace
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index

_FINALIZER = "kubernetes"


class NamespaceController(Reconciler):
    """Deletes all that a terminating namespace holds.

    Upstream holds back all else until the pods have gone. Here they go together, to the same end.
    """

    name = "namespace-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By namespace: what has been deleted and has not gone yet.
        self._lingering: Index[str, str, None] = Index()

    def watch(self) -> None:
        self.store.watch(Namespace, self._namespace_changed)
        if not self._lingering.is_empty():
            self.store.watch(Pod, self._content_changed)
        self.store.watch_all_but_pods(self._content_changed, with_counts=False)

    def start(self) -> None:
        for namespace in self.store.all(Namespace):
            self._namespace_changed(None, namespace)

    def _namespace_changed(self, old: Namespace | None, new: Namespace | None) -> None:
        if new is not None and new.terminating:
            self.enqueue(new.key)
        elif new is None and old is not None and not old.terminating:
            self.enqueue(old.key)

    def _content_changed(self, old: Object | None, new: Object | None) -> None:
        if new is None and old is not None and (name := old.metadata.namespace) in self._lingering:
            self._lingering.discard(name, old.metadata.uid)
            if name not in self._lingering:
                self.enqueue(name)

    def sync(self, key: str) -> None:
        namespace = self.store.get(Namespace, key)
        if namespace is not None and not namespace.terminating:
            return
        self._delete(key, self.store.in_namespace(Pod, key))
        self._delete(key, [obj for obj in self.store.all_but_pods() if obj.metadata.namespace == key])
        if namespace is not None and key not in self._lingering:
            release(self.api, namespace, _FINALIZER)
            self.queue.pop(key, None)

    def _delete(self, namespace: str, content: Sequence[Object]) -> None:
        for obj in content:
            if not obj.terminating:
                self.api.record(self.name, "Deleted", obj, f"It goes with its namespace, {namespace}")
                self.api.delete(obj)
            if self.store.find(obj.group_kind, obj.key) is not None:
                self._lingering.put(namespace, obj.metadata.uid, None)
                self.store.watch_from_now(Pod, self._content_changed)
