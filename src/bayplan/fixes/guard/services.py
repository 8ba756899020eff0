"""What a fix must be careful with: services that need a majority, and pods with data on their host."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bayplan.apiserver.whole_pods import whole_spec
from bayplan.controllers.autoscaling.bounds import bounds_of
from bayplan.controllers.operated.resources import as_workload
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import is_custom
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.storage import PersistentVolume, PersistentVolumeClaim
from bayplan.objects.workloads import HorizontalPodAutoscaler
from bayplan.simulation.subjects import is_subject, subject_of
from bayplan.store import Store

# Words in the name of a workload, a container or an image.
_QUORUM_WORDS = frozenset(
    (
        *("apiserver", "etcd", "zookeeper", "zk", "consul", "vault", "openbao", "nats", "rabbitmq", "kafka"),
        *("redpanda", "ceph", "mon", "cockroach", "cockroachdb", "mongo", "mongod", "mongodb", "galera"),
        *("elasticsearch", "opensearch", "sentinel", "cassandra", "scylla", "tikv", "yugabyte", "minio"),
        *("pxc", "raft", "quorum"),
    )
)
# Those that mark a program which only works with one.
_BYSTANDER_WORDS = frozenset(
    (
        *("exporter", "operator", "agent", "injector", "client", "proxy", "ui", "dashboard", "dashboards"),
        *("connect", "consumer", "producer", "backup", "csi", "express", "webhook"),
    )
)
# Where peers talk: etcd, ZooKeeper, Consul, Vault, Elasticsearch, CockroachDB, Ceph, Galera and Sentinel.
_PEER_PORTS = frozenset((2380, 2888, 3888, 8300, 8201, 9300, 26257, 3300, 6789, 4567, 26379))

# What every node has, so that a pod which mounts it finds it anywhere.
_OF_EVERY_NODE = re.compile(
    r"/?$|/(proc|sys|run|etc|lib|usr|boot|tmp|opt/cni|dev(?!/(sd|vd|xvd|nvme|disk|mapper)))(/|$)"
    r"|/var/(run|log|lib/(kubelet|docker|containerd|containers|cni))(/|$)"
)
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_NO_DATA = ("Socket", "CharDevice")


def majority(members: int) -> int:
    return members // 2 + 1


def is_quorum_member(subject: Object, pod: Pod) -> bool:
    """Whether a pod's names or ports are those of a program that needs a majority of its members."""
    if not _BYSTANDER_WORDS.isdisjoint(_words(subject.metadata.name)):
        return False
    containers = pod.spec.containers
    images = (each.image.partition("@")[0].rpartition("/")[2].partition(":")[0] for each in containers)
    names = map(_words, (subject.metadata.name, subject.kind, *[each.name for each in containers], *images))
    return any(words & _QUORUM_WORDS and not words & _BYSTANDER_WORDS for words in names) or any(
        port.container_port in _PEER_PORTS for each in containers for port in each.ports
    )


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def is_of_control_plane(pods: Sequence[Pod]) -> bool:
    """Whether they ask for the control plane's nodes, and some have one."""
    spec = next((pod.spec for pod in pods if pod.spec.node_name), None)
    if spec is None:
        return False
    required = spec.affinity.node_affinity.required
    rules = (
        rule for term in (required.node_selector_terms if required else ()) for rule in term.match_expressions
    )
    keys = {*spec.node_selector, *[rule.key for rule in rules if rule.operator in ("In", "Exists")]}
    return not keys.isdisjoint(_CONTROL_PLANE)


def keeps_data_on_host(store: Store, pod: Pod) -> bool:
    """Whether it has data on its node that nothing but its own placement keeps it with.

    A volume with a node affinity holds its pod by itself.
    """
    if not pod.spec.volumes or belongs_to_node(pod):
        return False
    sources = [*(whole_spec(pod) or {}).get("volumes", ())]
    for key in pod.claim_keys:
        claim = store.get(PersistentVolumeClaim, key)
        volume = claim and store.get(PersistentVolume, claim.spec.volume_name)
        if volume and volume.origin and not volume.spec.node_affinity.required:
            sources.append(document_of(volume).get("spec") or {})
    paths = (each["hostPath"] for each in sources if each.get("hostPath"))
    return any(
        each.get("type") not in _NO_DATA and not _OF_EVERY_NODE.match(each.get("path") or "")
        for each in paths
    )


def is_kept_to_its_node(store: Store, pod: Pod) -> bool:
    """Whether its selectors leave it no other node than the one that it has."""
    spec = pod.spec
    if not (spec.node_selector or spec.affinity.node_affinity.required):
        return False
    return not any(node.key != spec.node_name and spec.selects(node) for node in store.all(Node))


def services_behind(store: Store, obj: Object) -> list[Object]:
    """The workloads and bare pods that a change of an object bears on."""
    return list({(top := subject_of(store, each)).ref: top for each in _behind(store, obj)}.values())


def _behind(store: Store, obj: Object) -> Iterator[Object]:
    if is_subject(obj):
        yield obj
    elif isinstance(obj, PodDisruptionBudget):
        yield from covered_by(store, obj)
    elif isinstance(obj, PersistentVolumeClaim):
        yield from store.pods_using(obj.key)
    elif isinstance(obj, HorizontalPodAutoscaler):
        yield from filter(None, [store.find(*bounds_of(obj).target)])
    elif is_custom(obj.group_kind):
        yield from filter(None, [as_workload(store, obj)])
        for each in store.dependents(obj.metadata.uid):
            if is_subject(each):
                yield each


def covered_by(store: Store, budget: PodDisruptionBudget) -> list[Pod]:
    pods = store.select_pods(budget.metadata.namespace, budget.spec.selector)
    return sorted((pod for pod in pods if pod.active), key=lambda pod: pod.key)
