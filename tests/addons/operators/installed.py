"""Well-known operators' resources, with what they have made of them."""

import copy

from tests.support.builders import budget, dumped, node, obj, running, with_meta, workload
from tests.support.operated import owned, resource

DISKS = obj(
    "storage.k8s.io/v1",
    "StorageClass",
    "disks",
    provisioner="disk.example.com",
    volumeBindingMode="WaitForFirstConsumer",
    allowVolumeExpansion=True,
)
NODES = [dumped(node(f"n{index}", labels={"pool": "data"})) for index in range(4)]


def needs(cpu):
    return {"requests": {"cpu": cpu}}


def changed(document, **spec):
    """As a manifest, with these fields of its spec set or, with None, left out."""
    meta = {name: value for name, value in document["metadata"].items() if name != "uid"}
    spec = {
        name: value for name, value in (copy.deepcopy(document["spec"]) | spec).items() if value is not None
    }
    return document | {"metadata": meta, "spec": spec}


def stateful_set(owner, name, replicas, **fields):
    """Its controller makes its pods in the first rest."""
    fields = {"podManagementPolicy": "Parallel", **fields}
    return owned(workload("StatefulSet", name, replicas, fields=fields, cpu="1"), owner)


PROMETHEUS = resource("Prometheus", "main", "monitoring.coreos.com/v1", replicas=2, resources=needs("1"))
MONITORING = [*NODES, PROMETHEUS, stateful_set(PROMETHEUS, "prometheus-main", 2)]

POSTGRES = resource(
    "Cluster",
    "db",
    "postgresql.cnpg.io/v1",
    instances=3,
    imageName="postgresql:17.4",
    resources=needs("1"),
    storage={"size": "1Gi", "storageClass": "disks"},
)


def with_disk(pod, volume, claim):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks"}
    spec["resources"] = {"requests": {"storage": "1Gi"}}
    volumes = [{"name": volume, "persistentVolumeClaim": {"claimName": claim}}]
    bound = {"phase": "Bound", "capacity": {"storage": "1Gi"}}
    claimed = obj(
        "v1", "PersistentVolumeClaim", claim, "default", spec=spec | {"volumeName": claim}, status=bound
    )
    own = {"capacity": {"storage": "1Gi"}, "claimRef": {"namespace": "default", "name": claim}}
    own |= {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disks",
        "nfs": {"server": "a", "path": "/"},
    }
    disk = obj("v1", "PersistentVolume", claim, spec=own, status={"phase": "Bound"})
    claimed = dumped(claimed, annotations={"pv.kubernetes.io/bind-completed": "yes"})
    return [pod | {"spec": pod["spec"] | {"volumes": volumes}}, claimed, dumped(disk)]


def _instance(number):
    labels = {"cnpg.io/cluster": "db", "cnpg.io/instanceRole": "primary" if number == 3 else "replica"}
    pod = running(f"db-{number}", f"n{number}", labels=labels, cpu="1")
    pod["spec"]["initContainers"] = [{"name": "bootstrap-controller", "image": "a", "resources": needs("1")}]
    return with_disk(owned(pod, POSTGRES), "pgdata", f"db-{number}")


INSTANCES = [each for number in (1, 2, 3) for each in _instance(number)]
DATABASE = [*NODES, DISKS, POSTGRES, *INSTANCES]

STRIMZI = "kafka.strimzi.io/v1"
KAFKA = resource("Kafka", "bus", STRIMZI, kafka={"version": "4.1.0"})
POOL = resource(
    "KafkaNodePool", "broker", STRIMZI, {"strimzi.io/cluster": "bus"}, replicas=3, resources=needs("1")
)
POD_SET = resource("StrimziPodSet", "bus-broker", "core.strimzi.io/v1")
BROKERS = [
    owned(running(f"bus-broker-{index}", f"n{index}", labels={"app": "bus"}, cpu="1"), POD_SET)
    for index in range(3)
]
BUS_BUDGET = owned(budget("bus-kafka", "bus", minAvailable=2), KAFKA)
BUS = [*NODES, KAFKA, POOL, *BROKERS, BUS_BUDGET]


def node_set(name, count, cpu="1"):
    containers = [{"name": "elasticsearch", "resources": needs(cpu)}]
    return {"name": name, "count": count, "podTemplate": {"spec": {"containers": containers}}}


ELASTIC = resource(
    "Elasticsearch",
    "logs",
    "elasticsearch.k8s.elastic.co/v1",
    version="9.1.0",
    nodeSets=[node_set("master", 1), node_set("data", 3)],
)
_ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
SEARCH = [
    *NODES,
    with_meta(DISKS, annotations={"storageclass.kubernetes.io/is-default-class": "true"}),
    ELASTIC,
    stateful_set(ELASTIC, "logs-es-master", 1, **_ON_DELETE),
    stateful_set(ELASTIC, "logs-es-data", 3, **_ON_DELETE),
]
