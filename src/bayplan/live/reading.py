"""Reads what the model needs from a cluster, and records what it could not. Every request is a GET."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec

from bayplan.addons import install_kinds
from bayplan.errors import InputError
from bayplan.live.client import (
    ONLY_METADATA,
    ApiError,
    Client,
    Collection,
    Misdirected,
    ServerDiscovery,
    Untrusted,
)
from bayplan.live.kubeconfig import Context
from bayplan.manifests.snapshot_header import Snapshot
from bayplan.objects import reads
from bayplan.objects.kinds import Resource
from bayplan.objects.meta import Document
from bayplan.progress import announce
from bayplan.snapshot.managed_fields import is_controlled, needed_entries

_CONFIG_MAPS = Collection("v1", "ConfigMap", "configmaps")
_SECRETS = Collection("v1", "Secret", "secrets", ONLY_METADATA)
_PODS = Collection("v1", "Pod", "pods")
# OpenShift lists a user's own namespaces as projects.
_PROJECTS = reads.Need(
    Resource("Project", "project.openshift.io", "projects", False), "project.openshift.io/v1"
)
# A server that fails on these is not well, and no answer is worth having.
_ESSENTIAL = ("Node", "Pod")
# The namespaces say where else to look. Pods change fastest.
_ORDER = {"Namespace": -1, "Pod": 1}
_NAMESPACES_AT_ONCE = 8
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

Items = list[msgspec.Raw]


class ClusterContents(NamedTuple):
    # Lists as `bayplan.load` takes them. The first holds the header.
    sources: list[Document]
    header: Snapshot


def read_cluster(context: Context, *namespaces: str | None, secret_names: bool = False) -> ClusterContents:
    """Read the objects that the model needs from a context's cluster.

    A kind that is forbidden in the whole cluster is read in `namespaces` and the user's other own. Secrets
    are read only with `secret_names`, and then only their metadata leaves the server.
    """
    install_kinds()
    with closing(Client(context)) as client:
        try:
            return _Reader(client, {context.namespace, *filter(None, namespaces)}).read(secret_names)
        except ApiError as error:
            raise explained(error, client, context) from None


def explained(error: ApiError, client: Client, context: Context) -> InputError:
    """A failure to reach or read a cluster, with what to do about it."""
    if isinstance(error, Untrusted):
        mend = "Check the cluster's `certificate-authority` and `tls-server-name`."
    elif isinstance(error, Misdirected):
        mend = "Make the cluster's `server` the address of the API server itself."
    elif error.status in (401, 403) and context.absent_user:
        mend = f"The context names the user {context.absent_user!r}, which the kubeconfig lacks: add it."
    elif error.status == 401:
        mend = "It does not accept the credentials: log in again, and check that kubectl works."
    elif error.status == 403:
        mend = "Check that the context has a user, and that kubectl works."
    elif client.proxy and error.status in (0, 407):
        mend = "Check the proxy's address, user and password, and that the cluster is up."
    else:
        mend = "Check that it is the right cluster and that it is up, or give files with -c."
    route = f"{client.server} through the proxy {client.proxy!r}" if client.proxy else client.server
    return InputError(f"cannot read the cluster at {route}: {error}", context.source, mend)


class _Reader:
    """One pass over the kinds that the model reads. The header names each that could not be read."""

    def __init__(self, client: Client, named: set[str]) -> None:
        self._client, self._named = client, named
        self._lists: dict[str, Items] = {}
        self._read: set[str] = set()
        self._unread: dict[str, str] = {}
        self._read_only_in: dict[str, frozenset[str]] = {}

    def read(self, secret_names: bool) -> ClusterContents:
        announce(f"Connecting to {self._client.server}")
        began = datetime.now(UTC).replace(microsecond=0)
        version, emulated = self._client.versions()
        self._discovery = ServerDiscovery(self._client)
        for kind in sorted(reads.RESOURCES, key=lambda kind: _ORDER.get(kind, 0)):
            self._kind(kind, reads.RESOURCES[kind])
        self._config_maps()
        if secret_names:
            self._collection(reads.SECRET, _SECRETS, namespaced=True)
        header = Snapshot(
            server_version=version,
            taken_at=began,
            emulated_version=emulated,
            unread=self._unread,
            read=frozenset(self._read),
            read_only_in=self._read_only_in,
        )
        lists: list[list[Any]] = [[header.document()], *filter(None, self._lists.values())]
        return ClusterContents(
            [{"apiVersion": "v1", "kind": "List", "items": each} for each in lists], header
        )

    def _attempt(self, fetch: Callable[[], Any]) -> Any:
        """The result, or an error that concerns this request alone. Any other is raised."""
        try:
            return fetch()
        except ApiError as error:
            if error.general:
                raise
            if not error.status:
                # Silence may be one kind's conversion webhook, or the whole server.
                self._client.get("/apis")
            return error

    def _kind(self, kind: str, need: reads.Need) -> None:
        collection = self._attempt(partial(self._discovery.find, need))
        if isinstance(collection, ApiError):
            # The kind itself may answer although the description of its group does not.
            collection = Collection(need.api_version, need.resource.kind, need.resource.plural)
        self._collection(kind, collection, namespaced=need.resource.namespaced)

    def _collection(self, kind: str, collection: Collection | None, *, namespaced: bool) -> None:
        """`collection` is None for a kind that is not served."""
        found = [] if collection is None else self._attempt(partial(self._list, collection))
        if not isinstance(found, ApiError):
            self._lists[kind] = found
            self._read.add(kind)
            return
        if found.status != 403 and kind in _ESSENTIAL:
            raise found
        assert collection is not None
        self._unread[kind] = _reason(collection, found)
        if found.status == 403 and kind == "Namespace":
            self._in_own_namespaces(kind, collection, partial(self._one, collection))
        elif found.status == 403 and namespaced:
            self._in_own_namespaces(kind, collection, partial(self._list_in, collection))

    def _in_own_namespaces(self, kind: str, collection: Collection, fetch: Callable[[str], Items]) -> None:
        own = self._own_namespaces
        announce(f"Reading {collection.plural} by namespace")
        found = self._in_each(own, fetch)
        self._lists[kind] = [item for items in found.values() for item in items]
        if "Namespace" in self._read and found.keys() >= _names(self._lists["Namespace"]) > set():
            del self._unread[kind]
            self._read.add(kind)
        elif found:
            self._read_only_in[kind] = frozenset(found)

    def _in_each(self, namespaces: Iterable[str], fetch: Callable[[str], Any]) -> dict[str, Any]:
        """By namespace, for those that answer."""
        ordered = sorted(namespaces)
        with ThreadPoolExecutor(_NAMESPACES_AT_ONCE) as threads:
            results = list(threads.map(lambda name: self._attempt(partial(fetch, name)), ordered))
        return {name: it for name, it in zip(ordered, results, strict=True) if not isinstance(it, ApiError)}

    @cached_property
    def _own_namespaces(self) -> set[str]:
        """The named ones and, for a user who may not list all pods, the listed ones whose pods they may.

        Asking for every forbidden kind in every namespace would take thousands of requests.
        """

        def some_pod(namespace: str) -> Any:
            return self._client.get(_PODS.path(f"{namespace}/"), limit=1)

        if not isinstance(self._attempt(partial(some_pod, "")), ApiError):
            return self._named
        listed = self._lists["Namespace"] if "Namespace" in self._read else self._attempt(self._projects)
        others = set() if isinstance(listed, ApiError) else _names(listed) - self._named
        return self._named.union(self._in_each(others, some_pod))

    def _projects(self) -> Items:
        collection = self._discovery.find(_PROJECTS)
        return self._list(collection) if collection else []

    def _list(self, collection: Collection, **query: str) -> Items:
        def progress(done: int, total: int) -> None:
            announce(f"Reading {collection.plural}: {done:,}", done, total)

        return self._client.list(collection, partial(_item, collection), progress, **query)[0]

    def _list_in(self, collection: Collection, namespace: str) -> Items:
        return self._client.list(collection, partial(_item, collection), namespace=namespace)[0]

    def _one(self, collection: Collection, key: str) -> Items:
        return [_item(collection, self._client.get(collection.path(key), msgspec.Raw))]

    def _config_maps(self) -> None:
        """All that the user may list. Failing that, those whose values are read, by name and by label."""
        self._collection(reads.CONFIG_MAP, _CONFIG_MAPS, namespaced=True)
        # An answer can do without the others, so only a failure below leaves the kind unread.
        if self._unread.pop(reads.CONFIG_MAP, None):
            self._named_config_maps()

    def _named_config_maps(self) -> None:
        listed_in = self._read_only_in.get(reads.CONFIG_MAP, ())
        fetches = []
        for source in reads.CONFIG_MAPS:
            users = [msgspec.json.decode(each) for kind in source.users for each in self._lists.get(kind, ())]
            if users and source.label:
                fetches.append(partial(self._list, _CONFIG_MAPS, labelSelector=source.label))
            keys = (
                {key for user in users for key in source.keys_for(user)}
                if source.users
                else {source.usual_key}
            )
            fetches += [
                partial(self._one, _CONFIG_MAPS, key)
                for key in sorted(keys)
                if key.partition("/")[0] not in listed_in
            ]
        for found in map(self._attempt, fetches):
            if not isinstance(found, ApiError):
                self._lists.setdefault(reads.CONFIG_MAP, []).extend(found)
            elif found.status != 404:
                self._unread[reads.CONFIG_MAP] = _reason(_CONFIG_MAPS, found)


def _reason(collection: Collection, error: ApiError) -> str:
    """Why a read failed. Snapshots save it, so it omits the server's words, which name users and hosts."""
    outcomes = {0: "gets no answer", 200: "gives no list", 403: "is forbidden"}
    return f"reading {collection.plural} {outcomes.get(error.status, f'fails with status {error.status}')}"


def _names(items: Items) -> set[str]:
    return {msgspec.json.decode(item)["metadata"]["name"] for item in items}


def _item(collection: Collection, raw: msgspec.Raw) -> msgspec.Raw:
    """An item with the kind that its list leaves out, and only what is needed of its `managedFields`."""
    try:
        members = _members(raw)
        meta = _members(members["metadata"])
        entries = meta.pop("managedFields", None)
        is_applied = entries and not is_controlled(msgspec.json.decode(meta.get("ownerReferences", b"[]")))
        if entries and is_applied and (needed := needed_entries(msgspec.json.decode(entries))):
            meta["managedFields"] = msgspec.Raw(msgspec.json.encode(needed))
    except (msgspec.DecodeError, KeyError, RecursionError):
        raise ApiError(200, f"one of its {collection.plural} is not a Kubernetes object") from None
    if collection is _SECRETS:
        # Its last-applied annotation may repeat its values.
        members, meta = {}, {name: meta[name] for name in ("name", "namespace", "uid") if name in meta}
    head = {"apiVersion": collection.api_version, "kind": collection.kind}
    return msgspec.Raw(msgspec.json.encode({**head, **members, "metadata": meta}))
