"""Makes the pods of custom resources again, as their operators are assumed to."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.controllers.operated.habits import Tie, blueprint, own_finalizers, reuses_name, tie_of
from bayplan.controllers.operated.known import known_operators
from bayplan.controllers.operated.resources import (
    BUILT_IN_VERSIONS,
    Operated,
    as_it_is_now,
    operated,
    operator_of,
)
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Identity, Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import Namespace
from bayplan.reconciler import Reconciler
from bayplan.store import PodBatch
from bayplan.store.forkable import Index


class Place(NamedTuple):
    """One of the pods that a resource is to have."""

    # The latest pod to hold it, as it was last seen. It may be gone.
    pod: Pod
    tie: Tie
    # What is to take that pod's place, since the resource has changed.
    wanted: Pod | None = None


class Rolling(NamedTuple):
    """How an operator replaces the pods that a change has outdated."""

    # "one-by-one", "all-at-once" or "never".
    pace: str
    # The resources of one team take turns.
    team: str
    # A pod with one of these labels, such as a primary, goes last.
    last: tuple[tuple[str, str], ...] = ()

    def is_last(self, pod: Pod) -> bool:
        return any(pod.metadata.labels.get(key) == value for key, value in self.last)


class FollowedKinds:
    """An add-on's part that carries changes to custom resources over to their workloads and pods."""

    # As `Kind.group`.
    kinds: frozenset[str]

    def follow(self, keeper: PodKeeper, earlier: Mapping[Identity, Object | None]) -> None:
        """`earlier` has each resource that has changed as it was, or None for one that is new."""
        raise NotImplementedError


class PodKeeper(Reconciler):
    """Keeps as many pods for each `Operated` resource as it had. Keys are from `key_of`."""

    name = "operator"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._resources: dict[str, Operated] = {}
        # By resource, and then by the key of the place's pod.
        self._places: Index[str, str, Place] = Index()
        # The resources with a pod that is held back.
        self._waiting: dict[str, None] = {}
        self._follows_progress = False
        self._rolling: dict[str, Rolling] = {}
        # The followed resources that have changed, as they were.
        self._earlier: dict[Identity, Object | None] = {}

    def resources(self) -> list[Operated]:
        """Those that are to have any pod."""
        found = (as_it_is_now(self.store, each) for key, each in self._resources.items() if self._places[key])
        return list(filter(None, found))

    def places(self, resource: Object) -> list[Place]:
        return list(self._places[key_of(resource)].values())

    def rolling(self, resource: Object) -> Rolling | None:
        return self._rolling.get(key_of(resource))

    def known(self, resource: Operated) -> Operated:
        """With the uid that its pods give, if it has any."""
        return self._resources.get(key_of(resource), resource)

    def take(self, resource: Operated, rolling: Rolling) -> None:
        """From now on its places may be changed."""
        self._resources[key := key_of(resource)] = resource
        self._rolling[key] = rolling
        self.enqueue(key)

    def put(self, resource: Operated, place: Place) -> None:
        self._places.put(key_of(resource), place.pod.key, place)

    def drop(self, resource: Operated, place: Place) -> None:
        self._places.discard(key_of(resource), place.pod.key)
        self.api.delete(place.pod)

    def team(self, rolling: Rolling) -> list[Place]:
        return [place for key in self._team_keys(rolling) for place in self._places[key].values()]

    def _team_keys(self, rolling: Rolling) -> list[str]:
        return [key for key, each in self._rolling.items() if each.team == rolling.team]

    def follow(self) -> None:
        """Let the add-ons act on the resources that have changed."""
        earlier, self._earlier = self._earlier, {}
        for each in self.api.extensions.of(FollowedKinds):
            if own := {identity: old for identity, old in earlier.items() if identity[0] in each.kinds}:
                each.follow(self, own)

    @property
    def busy(self) -> bool:
        return bool(self.queue or self._earlier)

    def run(self) -> None:
        self.follow()
        super().run()

    def _followed_kinds(self) -> list[str]:
        return sorted(kind for each in self.api.extensions.of(FollowedKinds) for kind in each.kinds)

    def _resource_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj is not None
        # One that joins with a real uid was there all along, and only the input lacked it.
        self._earlier.setdefault(obj.identity, old or (obj if obj.from_cluster else None))

    def watch(self) -> None:
        for kind in self._followed_kinds():
            self.store.watch_kind(kind, self._resource_changed)
        self.store.watch_pod_lives(self._pod_came)
        if self._follows_progress:
            self._follow_progress()

    def _follow_progress(self) -> None:
        """Most clusters have no such pod, and are spared these calls."""
        self._follows_progress = True
        self.store.watch(Pod, self._pod_changed)
        self.store.watch_batches(self._pod_changed, self._batch_changed)
        self.store.watch_all_but_pods(self._other_changed)

    def start(self) -> None:
        followed = (each for kind in self._followed_kinds() for each in self.store.of_kind(kind))
        self._earlier = {each.identity: None for each in followed if not each.from_cluster}
        for pod in self.store.all(Pod):
            owners = pod.metadata.owner_references
            if owners and (len(owners) > 1 or owners[0].api_version not in BUILT_IN_VERSIONS):
                self._pod_came(None, pod)
        if self._resources and not self._follows_progress:
            self._follow_progress()

    def _pod_came(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or (
            old is not None and old.metadata.owner_references is new.metadata.owner_references
        ):
            return
        # One that is on its way out, and whose name was generated, has its successor already.
        if (owner := operator_of(self.store, new)) and not new.finished and (new.active or reuses_name(new)):
            resource = operated(self.store, new.metadata.namespace, owner)
            self._resources[key := key_of(resource)] = resource
            if new.key not in self._places[key]:
                self._places.put(key, new.key, Place(new, tie_of(new, owner)))
            self.enqueue(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None or (owner := operator_of(self.store, old)) is None:
            return
        key = key_of(operated(self.store, old.metadata.namespace, owner))
        place = self._places[key].get(old.key)
        if place is not None and place.pod.metadata.uid == old.metadata.uid:
            if new is not None and operator_of(self.store, new) != owner:
                self._places.discard(key, old.key)
            else:
                self._places.put(key, old.key, place._replace(pod=new or _as_gone(old, self.clock.now)))
        self.enqueue(key)

    def _batch_changed(self, batch: PodBatch) -> None:
        if batch.old and operator_of(self.store, batch.old[0]):
            for old, new in zip(batch.old, batch.new, strict=True):
                self._pod_changed(old, new)

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj is not None
        if type(obj) is Node:
            self.queue.update(self._waiting)
        elif (key := key_of(obj)) in self._resources:
            if new is None or new.terminating:
                self._forget(key)
            self.enqueue(key)
        elif type(obj) is Namespace and (new is None or new.terminating):
            for key in [key for key, each in self._resources.items() if each.metadata.namespace == obj.key]:
                self._forget(key)

    def _forget(self, key: str) -> None:
        for name in list(self._places[key]):
            self._places.discard(key, name)

    def sync(self, key: str) -> None:
        if not self._follows_progress:
            self._follow_progress()
        self._waiting.pop(key, None)
        resource = as_it_is_now(self.store, self._resources[key])
        if resource is None or resource.terminating:
            self._forget(key)
            return
        self._release_ended(resource)
        refusals = [self._keep(resource, place) for place in list(self._places[key].values())]
        self._report(resource, next(filter(None, refusals), None))
        if rolling := self._rolling.get(key):
            self._roll(rolling)

    def _roll(self, rolling: Rolling) -> None:
        """An outdated pod that is not ready goes at once. The others wait until every pod is ready."""
        places = self.team(rolling)
        outdated = [each.pod for each in places if each.wanted and each.pod.metadata.uid and each.pod.active]
        if rolling.pace == "one-by-one" and outdated:
            # From the highest number down.
            outdated.sort(key=lambda pod: (not rolling.is_last(pod), len(pod.key), pod.key), reverse=True)
            is_calm = all(each.pod.active and each.pod.ready for each in places)
            outdated = outdated[:1] if is_calm else [pod for pod in outdated if self._is_stuck(pod)]
        for pod in outdated if rolling.pace != "never" else ():
            self.api.record(self.name, "SuccessfulDelete", pod, "It is replaced, as its resource has changed")
            self.api.delete(pod)

    def _is_stuck(self, pod: Pod) -> bool:
        return not pod.ready and self.store.get(Pod, pod.key) is not None

    def _release_ended(self, resource: Operated) -> None:
        for pod in self.store.pods_of(resource.metadata.uid):
            if pod.terminating and (own := own_finalizers(pod, resource.as_controller())):
                left = tuple(each for each in pod.metadata.finalizers if each not in own)
                self.api.update(replace(pod, metadata=replace(pod.metadata, finalizers=left)))

    def _keep(self, resource: Operated, place: Place) -> Refusal | None:
        pod = self.store.get(Pod, place.pod.key)
        if pod is not None and pod.rejected and pod.metadata.controller is None:
            # The kubelet ends a series of refusals only for pods with a controller.
            return None
        if pod is not None and pod.finished and not pod.terminating:
            self.api.delete(pod)
            pod = self.store.get(Pod, pod.key)
        if pod is not None and (pod.active or reuses_name(pod)):
            return None
        new = self._successor(resource, place)
        if new is None:
            self._waiting[key_of(resource)] = None
            return None
        made = self.api.create(new)
        if isinstance(made, Refusal):
            return made
        self._places.discard(key_of(resource), place.pod.key)
        self._places.put(key_of(resource), made.key, Place(made, place.tie))
        self.api.record(self.name, "SuccessfulCreate", resource, f"Created pod: {made.metadata.name}")
        return None

    def _successor(self, resource: Operated, place: Place) -> Pod | None:
        owner, rolling = resource.as_controller(), self.rolling(resource)
        pod: Pod | None = blueprint(place.pod, place.tie)
        if place.wanted and rolling:
            # Its role may have changed while it waited for its turn.
            roles = {key: value for key, _ in rolling.last if (value := place.pod.metadata.labels.get(key))}
            meta = place.wanted.metadata
            pod = replace(place.wanted, metadata=replace(meta, labels=Labels(meta.labels | roles)))
        for each in known_operators(self.api):
            pod = pod and each.remade(self.api, owner, pod)
        if pod is not None and pod.spec.node_name and not self.has_its_node(place):
            return None
        return pod

    def has_its_node(self, place: Place) -> bool:
        """Whether a pod that is tied to its node could stay there. If not, none is made until it could."""
        spec = place.pod.spec
        node = self.store.get(Node, spec.node_name)
        if node is None or not node.ready or (node.spec.unschedulable and place.tie is Tie.SERVES_NODE):
            return False
        lasting = [each for each in spec.tolerations if each.toleration_seconds is None]
        evicting = (taint for taint in node.spec.taints if taint.effect == "NoExecute")
        return all(any(each.tolerates(taint) for each in lasting) for taint in evicting)

    def _report(self, resource: Operated, refusal: Refusal | None) -> None:
        failed = self.api.failed_creates
        if refusal is None:
            failed.pop(resource.ref, None)
            return
        if resource.ref not in failed:
            self.api.record(self.name, "FailedCreate", resource, f"Error creating: {refusal.message}")
        failed[resource.ref] = refusal
        self.retry(key_of(resource))


def _as_gone(pod: Pod, now: datetime) -> Pod:
    return replace(pod, metadata=replace(pod.metadata, deletion_timestamp=now))


def key_of(resource: Object) -> str:
    return f"{resource.group_kind}/{resource.key}"
