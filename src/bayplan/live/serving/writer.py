"""The requests that change a cluster. They run on worker threads, and are those that kube-scheduler makes."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import urllib3
from msgspec.structs import replace

from bayplan.apiserver.documents import field_at
from bayplan.errors import InputError
from bayplan.live.client import ApiError, Client, Collection, pause
from bayplan.live.serving.reflector import version_of
from bayplan.live.serving.telemetry import FAILED_REQUESTS
from bayplan.objects.codec import to_builtins, view
from bayplan.objects.kinds import KINDS
from bayplan.objects.meta import Condition, Document, Object
from bayplan.objects.pods import Pod
from bayplan.objects.storage import PersistentVolume

_TIMEOUT = urllib3.Timeout(connect=5, read=25)
# A 500 may come from etcd, and pass, or from a webhook, and last.
_TRIES_AFTER_500 = 3
# A server that has just started forbids everything until it has read its roles.
_TRIES_AFTER_RESTART = 3
_TRIES_AFTER_CONFLICT, _TRIES_TO_KNOW = 5, 12
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


class Abandoned(Exception):
    """This replica may write no more."""


def path_of(obj: Object) -> str:
    return Collection(obj.api_version, obj.kind, KINDS[obj.kind].plural).path(obj.key)


class Writer:
    """Sends writes, and raises `Abandoned` in place of any once the term is over or the lease is lost."""

    def __init__(self, client: Client, over: threading.Event, leads: Callable[[], bool]) -> None:
        self._client, self._over, self._leads = client, over, leads

    def send(
        self, method: str, path: str, body: object = None, wanted: Callable[[], bool] = lambda: True
    ) -> bytes:
        """Tries until the server gives a verdict: a write that went unanswered may have happened."""
        grace = 0
        for tries in itertools.count(1):
            if not self._leads():
                self._over.set()
            if self._over.is_set():
                raise Abandoned
            if not wanted():
                raise ApiError(410, "the node was deleted")
            try:
                return self._client.send(method, path, body, timeout=_TIMEOUT).data
            except InputError as problem:
                error = ApiError(401, str(problem))
            except ApiError as problem:
                error = problem
            FAILED_REQUESTS.labels(error.status).inc()
            if error.status in (0, 502, 503, 504):
                grace = _TRIES_AFTER_RESTART
            elif error.status == 403 and grace:
                grace -= 1
            elif error.status not in (401, 429) and (error.status != 500 or tries >= _TRIES_AFTER_500):
                break
            self._over.wait(pause(error, tries))
        raise error

    def bind(self, pod: Pod, node: str, wanted: Callable[[], bool]) -> bool:
        """False if the pod has gone another way, which its watch will show. Raises if it still waits."""
        meta = pod.metadata
        binding = {"metadata": {"name": meta.name, "uid": meta.uid}, "target": {"kind": "Node", "name": node}}
        try:
            self.send("POST", f"{path_of(pod)}/binding", binding, wanted)
        except ApiError:
            # An earlier try may have succeeded, and then the room must not be given away.
            now = self._current(pod)
            if isinstance(now, Pod) and now.active and not now.spec.node_name:
                raise
            return isinstance(now, Pod) and now.spec.node_name == node
        return True

    def _current(self, obj: Object, tries: int = 1) -> Object | None:
        try:
            now = view(msgspec.json.decode(self.send("GET", path_of(obj))))
        except ApiError as error:
            if error.status == 404:
                return None
            # A server that has just started forbids everything until it has read its roles.
            if tries >= _TRIES_TO_KNOW:
                raise
            self._over.wait(pause(error, tries))
            return self._current(obj, tries + 1)
        return now if now.metadata.uid == obj.metadata.uid else None

    def set_status(self, pod: Pod, condition: Condition | None, nominated: str | None = None) -> str:
        """Like the others, it returns the new resource version."""
        status: Document = {} if nominated is None else {"nominatedNodeName": nominated or None}
        if condition is not None:
            observed = {"observedGeneration": pod.metadata.generation} if pod.metadata.generation else {}
            status["conditions"] = [to_builtins(condition) | observed]
        patch = {"metadata": {"uid": pod.metadata.uid}, "status": status}
        return version_of(self.send("PATCH", f"{path_of(pod)}/status", patch))

    def preempt(self, victim: Pod, condition: Condition) -> str | None:
        """None if it was gone already."""
        try:
            self.set_status(victim, condition)
            options = {
                "apiVersion": "v1",
                "kind": "DeleteOptions",
                "preconditions": {"uid": victim.metadata.uid},
            }
            return version_of(self.send("DELETE", path_of(victim), options))
        except ApiError:
            if self._current(victim) is not None:
                raise
            return None

    def unreserve(self, claim: Object, pod: Pod) -> None:
        status = {"reservedFor": [{"$patch": "delete", "uid": pod.metadata.uid}]}
        self.send(
            "PATCH", f"{path_of(claim)}/status", {"metadata": {"uid": claim.metadata.uid}, "status": status}
        )

    def update(self, before: Object, after: Object) -> str:
        """Writes the fields in which two views differ, provided that nobody else has changed those."""
        if isinstance(before, PersistentVolume) and before.spec.claim_ref is None:
            annotations = after.metadata.annotations | {_BOUND_BY_CONTROLLER: "yes"}
            after = replace(after, metadata=replace(after.metadata, annotations=annotations))
        changes = list(_differences(_fields(before), _fields(after), ()))
        for tries in itertools.count(1):
            try:
                return self._update(before, changes)
            except ApiError as error:
                if error.status != 409 or tries >= _TRIES_AFTER_CONFLICT:
                    raise
        raise AssertionError

    def _update(self, obj: Object, changes: list[tuple[tuple[str, ...], Any, Any]]) -> str:
        data = self.send("GET", path_of(obj))
        for of_status in False, True:
            document = msgspec.json.decode(data)
            current = view(document)
            now = _fields(current)
            if current.metadata.uid != obj.metadata.uid or any(
                field_at(now, *path) not in (old, new) for path, old, new in changes
            ):
                raise ApiError(412, f"{obj.ref} was changed in the meantime")
            due = [(path, new) for path, _, new in changes if field_at(now, *path) != new]
            due = [(path, new) for path, new in due if (path[0] == "status") == of_status]
            for (*parents, name), new in due:
                holder = document
                for parent in parents:
                    holder = holder.setdefault(parent, {})
                holder[name] = new
                if new is None:
                    del holder[name]
            if due:
                data = self.send("PUT", path_of(obj) + "/status" * of_status, document)
        return version_of(data)


def _fields(obj: Object) -> Any:
    return to_builtins(replace(obj, origin=None))


def _differences(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """A field of the spec or the status is written whole, and an annotation by itself."""
    if old == new:
        return
    if len(path) < 2 or path[-1] == "annotations":
        old, new = old or {}, new or {}
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), (*path, name))
    else:
        yield path, old, new
