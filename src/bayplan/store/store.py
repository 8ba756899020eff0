"""The objects of one cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any, TypeVar, cast

from msgspec import Struct

from bayplan import fast_paths
from bayplan.objects.kinds import owner_group_kind
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Identity, Object, ObjectMeta, OwnerReference
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget, Service
from bayplan.objects.selectors import LabelSelector
from bayplan.store.forkable import Index, Overlay
from bayplan.store.gaps import Gaps
from bayplan.store.labels import LabelIndex, SelectorIndex

T = TypeVar("T", bound=Object)
Handler = Callable[[T | None, T | None], None]

# The kinds whose status is written again whenever one of their pods moves.
_COUNTING_KINDS = frozenset(("Deployment", "PodDisruptionBudget", "ReplicaSet", "StatefulSet"))
_MAX_SELECTED = 100_000


class PodBatch(Struct, frozen=True, gc=False):
    """Active pods that are created, bound or started together. They are alike in owners and readiness."""

    keys: list[str]
    # Empty if they are new. Otherwise each keeps its metadata.
    old: list[Pod]
    new: list[Pod]


def _pod_selector(obj: Object) -> LabelSelector | None:
    if isinstance(obj, PodDisruptionBudget):
        return obj.spec.selector
    if isinstance(obj, Service) and obj.spec.selector:
        return LabelSelector(obj.spec.selector)
    return None


def _has_new_counts_only(old: Any, new: Any) -> bool:
    if old is None or new is None:
        return False
    return old.metadata is new.metadata and old.spec is new.spec and old.origin is new.origin


class Store:
    """Holds objects and tells watchers of each change.

    Each write updates the indexes and `version`, and calls the watchers before it returns. Nothing written
    to a fork reaches the original, or the other way round. It checks nothing, which is the API server's
    job, and it is for one thread.
    """

    def __init__(self, gaps: Gaps | None = None) -> None:
        self.gaps = gaps or Gaps()
        self.version = 0
        self._tables: defaultdict[str, Overlay[str, Any]] = defaultdict(Overlay)
        self._by_namespace: Index[tuple[str, str], str, None] = Index()
        self._by_owner: Index[str, Identity, None] = Index()
        self._pods_by_owner: Index[str, str, None] = Index()
        self._pods_by_node: Index[str, str, None] = Index()
        self._pods_by_claim: Index[str, str, None] = Index()
        self._pods_by_labels: LabelIndex[str, None] = LabelIndex()
        self._selectors: SelectorIndex[tuple[str, str, str]] = SelectorIndex()
        # By a pod's namespace and labels: what selects it. Forks share this until one changes a selector.
        self._selected: dict[tuple[str, Labels], list[tuple[str, str, str]]] = {}
        self._handlers: defaultdict[str, list[Handler[Any]]] = defaultdict(list)
        self._handlers_of_others: list[Handler[Object]] = []
        self._handlers_of_counts: list[Handler[Object]] = []
        # The handlers that hear of progress only for the pods of one kind of controller, or of none.
        self._progress_of: dict[Handler[Pod], str | None] = {}
        # By the kind of a pod's controller: who hears of its progress.
        # The same for its creation, its deletion and its removal, under the kind in a tuple.
        self._routes: dict[str | tuple[str], list[Handler[Pod]]] = {}
        self._at_once: dict[Handler[Pod], Callable[[PodBatch], None]] = {}

    def fork(self) -> Store:
        """An independent copy, without the watchers."""
        twin = Store(self.gaps)
        twin.version, twin._selected = self.version, self._selected
        twin._tables.update({kind: table.fork() for kind, table in self._tables.items()})
        for name, index in vars(self).items():
            if isinstance(index, (Index, LabelIndex, SelectorIndex)):
                setattr(twin, name, index.fork())
        return twin

    def watch(self, kind: type[T], handler: Handler[T]) -> None:
        """Call `handler(old, new)` after each change; one of the two is None on a create or a removal.

        A handler may read the store and must not write to it.
        """
        self._handlers[kind.__name__].append(handler)
        self._routes = {}

    def watch_from_now(self, kind: type[T], handler: Handler[T]) -> None:
        """As `watch`, unless it watches already. It is for a watcher that most clusters never need."""
        if handler not in self._handlers[kind.__name__]:
            self.watch(kind, handler)

    def watch_kind(self, group_kind: str, handler: Handler[Object]) -> None:
        """As `watch`, for a kind without a view."""
        self._handlers[group_kind].append(handler)

    def watch_pod_lives(self, handler: Handler[Pod], *, progress_of: type[Object] | None = None) -> None:
        """As `watch`, without the bindings and status changes of pods that nobody is deleting or holding.

        Those are most of all changes. They are told only for pods whose controller is a `progress_of`.
        If that is given, the lives of pods that stay with a controller of another kind are not told either.
        """
        self._progress_of[handler] = progress_of.__name__ if progress_of else None
        self.watch(Pod, handler)

    def watch_batches(self, handler: Handler[Pod], instead: Callable[[PodBatch], None]) -> None:
        """Give a handler of pods a quicker form, which does for a whole batch what it would for each pod."""
        self._at_once[handler] = instead

    def watch_all_but_pods(self, handler: Handler[Object], *, with_counts: bool = True) -> None:
        """Without counts, it is spared the writes to the status alone of a workload or a budget."""
        self._handlers_of_others.append(handler)
        if with_counts:
            self._handlers_of_counts.append(handler)

    def watch_counts(self, handler: Handler[Object], instead: Handler[Object]) -> None:
        """Give a handler of all but pods a quicker form for those writes to a status alone."""
        self._handlers_of_counts[self._handlers_of_counts.index(handler)] = instead

    def drop_watchers(self) -> None:
        self._handlers, self._handlers_of_others, self._handlers_of_counts = defaultdict(list), [], []
        self._progress_of, self._routes, self._at_once = {}, {}, {}

    @contextmanager
    def tentatively(self, handler: Handler[Object]) -> Iterator[None]:
        """Changes to objects that exist are told to this handler alone, and are undone on leaving."""
        kept = self.version, self._handlers, self._handlers_of_others, self._routes
        of_counts, self._routes = self._handlers_of_counts, {}
        replaced: list[Any] = []

        def tell(old: Object | None, new: Object | None) -> None:
            replaced.append(old)
            handler(old, new)

        self._handlers, self._handlers_of_others = defaultdict(list, Pod=[tell]), [tell]
        self._handlers_of_counts = [tell]
        try:
            yield
        finally:
            for obj in replaced[::-1]:
                self.put(obj)
            self.version, self._handlers, self._handlers_of_others, self._routes = kept
            self._handlers_of_counts = of_counts

    def get(self, kind: type[T], key: str) -> T | None:
        found: T | None = self._tables[kind.__name__].get(key)
        return found

    def getter(self, kind: type[T]) -> Callable[[str], T | None]:
        """`get`, for a loop over many keys."""
        return self._tables[kind.__name__].get

    def find(self, group_kind: str, key: str) -> Object | None:
        table = self._tables.get(group_kind)
        return table.get(key) if table else None

    def all(self, kind: type[T]) -> list[T]:
        return self._tables[kind.__name__].values()

    def of_kind(self, group_kind: str) -> list[Object]:
        """`all`, for a kind with or without a view."""
        table = self._tables.get(group_kind)
        return table.values() if table else []

    def all_but_pods(self) -> list[Object]:
        return [obj for kind in sorted(self._tables) if kind != "Pod" for obj in self._tables[kind].values()]

    def all_but_pods_in(self, namespace: str) -> list[Object]:
        tables = sorted(self._tables.items())
        return [obj for kind, table in tables for obj in table.get_all(self._by_namespace[kind, namespace])]

    def in_namespace(self, kind: type[T], namespace: str) -> list[T]:
        if kind is Pod:
            return cast("list[T]", self.select_pods(namespace, LabelSelector()))
        table = self._tables[kind.__name__]
        return cast("list[T]", [table.get(key) for key in self._by_namespace[kind.__name__, namespace]])

    def owner(self, obj: Object, reference: OwnerReference | None) -> Object | None:
        """The object that one of `obj`'s owner references names, if the store has it."""
        if reference is None:
            return None
        table, name = self._tables.get(owner_group_kind(reference)), reference.name
        if table is None:
            return None
        found: Object | None = table.get(f"{obj.metadata.namespace}/{name}") or table.get(name)
        return found if found is not None and found.metadata.uid == reference.uid else None

    def dependents(self, owner_uid: str) -> list[Object]:
        """What names the owner in any owner reference, apart from pods."""
        tables = self._tables
        found: list[Any] = [tables[kind].get(key) for kind, key in self._by_owner[owner_uid]]
        return found

    def has_dependents(self, owner_uid: str) -> bool:
        """Pods count here."""
        return owner_uid in self._pods_by_owner or owner_uid in self._by_owner

    def pods_of(self, owner_uid: str) -> list[Pod]:
        """The pods that name the owner in any owner reference."""
        keys = self._pods_by_owner[owner_uid]
        return self._tables["Pod"].get_all(keys) if keys else []

    def pods_on(self, node_name: str) -> list[Pod]:
        """The pods bound to a node; with "", those that have none."""
        return self._tables["Pod"].get_all(self._pods_by_node[node_name])

    def named_nodes(self) -> Collection[str]:
        """The names for which `pods_on` has any pod."""
        return self._pods_by_node.keys()

    def pods_using(self, claim_key: str) -> list[Pod]:
        return self._tables["Pod"].get_all(self._pods_by_claim[claim_key])

    def select_pods(self, namespace: str, selector: LabelSelector | None) -> list[Pod]:
        return [] if selector is None else self.select_pods_in(namespace.__eq__, selector)

    def select_pods_in(self, namespaces: Callable[[str], bool], selector: LabelSelector) -> list[Pod]:
        chosen: list[str] = []
        for group, keys in self._pods_by_labels.select(selector):
            if namespaces(group[0]):
                chosen += keys
        return self._tables["Pod"].get_all(chosen)

    def selecting(self, kind: type[T], pod: Pod) -> list[T]:
        """The Services or the PodDisruptionBudgets whose selector matches a pod, by name."""
        group = namespace, labels = pod.metadata.namespace, pod.metadata.labels
        found = self._selected.get(group)
        if found is None or not fast_paths.enabled:
            if len(self._selected) >= _MAX_SELECTED:
                self._selected.clear()
            matching = self._selectors.matching(labels)
            found = self._selected[group] = sorted([each for each in matching if each[1] == namespace])
        name = kind.__name__
        selecting: list[Any] = []
        for its_kind, _, key in found:
            if its_kind == name:
                selecting.append(self._tables[name].get(key))
        return selecting

    def put(self, obj: Object) -> None:
        key, kind = obj.key, obj.group_kind
        self._changed(kind, key, self._tables[kind].put(key, obj), obj)

    def put_batch(self, batch: PodBatch) -> None:
        """As a `put` of each, but that one handler hears of them all before the next does.

        New ones must differ only in their names and specs, and have no finalizers or ephemeral volumes.
        Those who watch pods' lives are not told of them, except for their own controller.
        """
        keys, old, new = batch.keys, batch.old, batch.new
        if not keys:
            return
        self.version += len(keys)
        self._tables["Pod"].put_all(keys, new)
        meta, place = new[0].metadata, self._pods_by_node.put
        if not old or old[0].spec.node_name != new[0].spec.node_name:
            if old:
                self._pods_by_node.discard_all("", keys)
            for key, pod in zip(keys, new, strict=True):
                place(pod.spec.node_name, key, None)
        if not old:
            self._pods_by_labels.put_all(meta.namespace, meta.labels, keys, None)
            for owner in meta.owner_references:
                self._pods_by_owner.put_all(owner.uid, dict.fromkeys(keys))
            for pod in [pod for pod in new if pod.spec.volumes]:
                for claim in pod.claim_keys:
                    self._pods_by_claim.put(claim, pod.key, None)
        elif not old[0].spec.node_name:
            self._relabel(batch)
        held = old and [pod for pod in new if pod.metadata.finalizers]
        handlers = self._handlers["Pod"] if held else self._route(meta)
        for handler in handlers:
            if instead := self._at_once.get(handler):
                instead(batch)
            else:
                for before, after in zip(old or repeat(None), new, strict=False):
                    handler(before, after)

    def _relabel(self, batch: PodBatch) -> None:
        """Binding may give each pod its node's labels."""
        index = self._pods_by_labels
        for key, old, new in zip(batch.keys, batch.old, batch.new, strict=True):
            if (before := old.metadata) is not (after := new.metadata):
                index.discard(before.namespace, before.labels, key)
                index.put(after.namespace, after.labels, key, None)

    def remove(self, obj: Object) -> None:
        key, kind = obj.key, obj.group_kind
        if (old := self._tables[kind].pop(key)) is not None:
            self._changed(kind, key, old, None)

    def _changed(self, kind: str, key: str, old: Any, new: Any) -> None:
        self.version += 1
        handlers = self._handlers[kind]
        if kind == "Pod":
            self._index_pod(key, old, new)
            meta = (old if new is None else new).metadata
            if old is None or new is None:
                handlers = self._route_of_life(meta)
            elif meta is old.metadata and not (meta.deletion_timestamp or meta.finalizers):
                handlers = self._route(meta)
            elif meta.owner_references is old.metadata.owner_references:
                handlers = self._route_of_life(meta)
        elif kind in _COUNTING_KINDS and fast_paths.enabled and _has_new_counts_only(old, new):
            for handler in self._handlers_of_counts:
                handler(old, new)
        else:
            self._index(kind, key, old, new)
            for handler in self._handlers_of_others:
                handler(old, new)
        for handler in handlers:
            handler(old, new)

    def _route(self, meta: ObjectMeta) -> list[Handler[Pod]]:
        """The handlers that hear of the progress of a pod with this controller."""
        kind = owner.kind if meta.owner_references and (owner := meta.controller) else ""
        route = self._routes.get(kind)
        if route is None:
            route = [each for each in self._handlers["Pod"] if self._progress_of.get(each, kind) == kind]
            self._routes[kind] = route
        return route

    def _route_of_life(self, meta: ObjectMeta) -> list[Handler[Pod]]:
        """The handlers that hear of the other changes to a pod that keeps this controller, or has none."""
        if (owner := meta.controller) is None or not fast_paths.enabled:
            return self._handlers["Pod"]
        kind = owner.kind
        route = self._routes.get((kind,))
        if route is None:
            route = [each for each in self._handlers["Pod"] if self._progress_of.get(each) in (None, kind)]
            self._routes[kind,] = route
        return route

    def _index(self, kind: str, key: str, old: Object | None, new: Object | None) -> None:
        if (
            old is not None
            and new is not None
            and old.metadata is new.metadata
            and _pod_selector(old) is _pod_selector(new)
        ):
            return
        if old is None or new is None or old.metadata.owner_references != new.metadata.owner_references:
            self._index_owners((kind, key), old, new)
        if old is not None:
            if new is None:
                self._by_namespace.discard((kind, old.metadata.namespace), key)
            if (selector := _pod_selector(old)) is not None:
                self._selectors.discard(selector, (kind, old.metadata.namespace, key))
                self._selected = {}
        if new is not None:
            if old is None:
                self._by_namespace.put((kind, new.metadata.namespace), key, None)
            if (selector := _pod_selector(new)) is not None:
                self._selectors.put(selector, (kind, new.metadata.namespace, key))
                self._selected = {}

    def _index_owners(self, member: Identity, old: Object | None, new: Object | None) -> None:
        if old is not None:
            for owner in old.metadata.owner_references:
                self._by_owner.discard(owner.uid, member)
        if new is not None:
            for owner in new.metadata.owner_references:
                self._by_owner.put(owner.uid, member, None)

    def _index_pod(self, key: str, old: Pod | None, new: Pod | None) -> None:
        if old is None or new is None or old.spec.node_name != new.spec.node_name:
            if old is not None:
                self._pods_by_node.discard(old.spec.node_name, key)
            if new is not None:
                self._pods_by_node.put(new.spec.node_name, key, None)
        if old is not None and new is not None:
            before, after = old.metadata, new.metadata
            if before is after or (
                (before.uid, before.labels, before.owner_references)
                == (after.uid, after.labels, after.owner_references)
            ):
                return
        self._index_pod_metadata(key, old, new)

    def _index_pod_metadata(self, key: str, old: Pod | None, new: Pod | None) -> None:
        if old is not None:
            meta = old.metadata
            self._pods_by_labels.discard(meta.namespace, meta.labels, key)
            for owner in meta.owner_references:
                self._pods_by_owner.discard(owner.uid, key)
            if old.spec.volumes:
                for claim in old.claim_keys:
                    self._pods_by_claim.discard(claim, key)
        if new is not None:
            meta = new.metadata
            self._pods_by_labels.put(meta.namespace, meta.labels, key, None)
            for owner in meta.owner_references:
                self._pods_by_owner.put(owner.uid, key, None)
            if new.spec.volumes:
                for claim in new.claim_keys:
                    self._pods_by_claim.put(claim, key, None)
