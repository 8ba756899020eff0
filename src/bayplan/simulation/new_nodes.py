"""Nodes that join a cluster in the likeness of others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.objects.devices import ResourceSlice, on_another_node
from bayplan.objects.maps import Labels
from bayplan.objects.meanings import meanings
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.nodes import BETA_ZONE, HOSTNAME, ZONE, Node, NodeSpec, NodeStatus
from bayplan.objects.pods import PodStatus
from bayplan.objects.storage import CSINode
from bayplan.store import Store

_HOST_KEYS = ("/hostname", "/node", "/nodename", "/nodeid")


def fresh_node(like: Node, name: str) -> Node:
    """A node of the same pool as it would register: Ready, schedulable and without images."""
    # Node-local volume drivers repeat the host's name in a topology label of their own.
    hosts = (
        key for key, value in like.metadata.labels.items() if value == like.key and key.endswith(_HOST_KEYS)
    )
    labels = Labels(like.metadata.labels | dict.fromkeys((HOSTNAME, *hosts), name[:63].rstrip("-.")))
    taints = tuple(taint for taint in like.spec.taints if not taint.key.startswith(meanings().passing_taints))
    status = NodeStatus(like.status.capacity, like.allocatable, (), (), like.status.node_info, *like.runtime)
    status = replace(status, declared_features=like.declared_features)
    return Node("v1", "Node", ObjectMeta(name, labels=labels), None, NodeSpec(taints=taints), status)


class Image:
    """The volume drivers, devices and static pods of a node, which others of its pool bring along too."""

    def __init__(self, store: Store, name: str, slices: Iterable[ResourceSlice] | None = None) -> None:
        """`slices` include the node's. By default they are all that the store has."""
        self._name, self._drivers = name, store.get(CSINode, name)
        slices = store.all(ResourceSlice) if slices is None else slices
        self._slices = [each for each in slices if each.spec.node_name == name]
        self._static_pods = [pod for pod in store.pods_on(name) if pod.mirror and not pod.finished]

    def install(self, api: ApiServer, node: Node) -> None:
        name = node.key
        if self._drivers is not None:
            api.create(replace(self._drivers, metadata=ObjectMeta(name), origin=None))
        for offered in self._slices:
            api.create(on_another_node(offered, name))
        for pod in self._static_pods:
            meta = replace(
                pod.metadata,
                name=f"{pod.metadata.name.removesuffix(f'-{self._name}')}-{name}",
                owner_references=(node.as_controller(),),
                creation_timestamp=None,
            )
            meta = api.new_metadata(replace(pod, metadata=meta))
            status = PodStatus(qos_class=pod.status.qos_class)
            api.store.put(replace(pod, metadata=meta, spec=replace(pod.spec, node_name=name), status=status))


class Replacement:
    """The successor of a node."""

    def __init__(self, old: Node, template: Node | None, image: Image) -> None:
        self._name, self._like = old.key, old if template is None else _in_place_of(old, template)
        self._image = image

    def join(self, api: ApiServer) -> str:
        # The stem is cut so that the whole name fits the hostname label.
        names = (f"{self._name[:54].rstrip('-.')}-new{number or ''}" for number in count())
        name = next(name for name in names if api.store.get(Node, name) is None)
        node = api.submit(fresh_node(self._like, name))
        if isinstance(node, Node):
            api.record("upgrade", "RegisteredNode", node, f"Replaces {self._name}")
            self._image.install(api, node)
        return name


def replacements(store: Store, names: Iterable[str], template: Node | None) -> Iterator[Replacement]:
    slices: dict[str, list[ResourceSlice]] = {}
    for each in store.all(ResourceSlice):
        slices.setdefault(each.spec.node_name, []).append(each)
    for name in names:
        if (old := store.get(Node, name)) is None:
            raise LookupError(name)
        yield Replacement(old, template, Image(store, name, slices.get(name, ())))


def _in_place_of(old: Node, template: Node) -> Node:
    """A template that names no zone stands in the zone of the node that it replaces."""
    labels = template.metadata.labels
    if ZONE in labels or BETA_ZONE in labels:
        return template
    place = {key: value for key, value in old.metadata.labels.items() if key.endswith(("/zone", "/region"))}
    return replace(template, metadata=replace(template.metadata, labels=Labels(place | labels)))
