"""Clusters as CloudNativePG, Longhorn and Rook leave them."""

import bayplan
from tests.support.builders import HOST, deployment, dumped, obj, running, workload
from tests.support.operated import owned, resource

LONGHORN = "longhorn.io/v1beta2"


def selecting(name, labels, **spec):
    return obj(
        "policy/v1",
        "PodDisruptionBudget",
        name,
        "default",
        spec={"selector": {"matchLabels": labels}, **spec},
    )


def drain(objects, *names, **options):
    options = {"seed": 0, "fixes": False} | options
    return bayplan.drain(bayplan.load(*objects), list(names), **options)


def said(answer):
    return " ".join(f"{each.message} {' '.join(each.details)}" for each in answer.findings)


def postgres(places=("n0", "n1", "n2"), **spec):
    """The Cluster first, then its pods, of which the first is the primary, and its budgets."""
    cluster = resource("Cluster", "orders", "postgresql.cnpg.io/v1", instances=len(places), **spec)
    primary, replica = (
        {"cnpg.io/cluster": "orders", "cnpg.io/instanceRole": each} for each in ("primary", "replica")
    )
    made = [
        running(f"orders-{n}", node, labels=replica if n > 1 else primary) for n, node in enumerate(places, 1)
    ]
    made.append(selecting("orders-primary", primary, minAvailable=1))
    if len(places) > 2:
        made.append(selecting("orders", replica, minAvailable=len(places) - 2))
    return [cluster, *[owned(each, cluster) for each in made]]


def instance_managers(number=3):
    made = []
    for node in (f"n{index}" for index in range(number)):
        name, labels = (
            f"instance-manager-{node}",
            {"longhorn.io/component": "instance-manager", "longhorn.io/node": node},
        )
        pod = running(name, node, labels=labels, restartPolicy="Never")
        made += [
            owned(pod, resource("InstanceManager", name, LONGHORN)),
            dumped(selecting(name, labels, minAvailable=1)),
        ]
    return made


def longhorn_volume(number, places=None, kind="StatefulSet"):
    """A volume with so many replicas, and a workload of that kind that uses it."""
    size, modes = {"storage": "1Gi"}, ["ReadWriteOnce"]
    csi = {
        "driver": "driver.longhorn.io",
        "volumeHandle": "v",
        "volumeAttributes": {"numberOfReplicas": str(number)},
    }
    spec = {
        "capacity": size,
        "accessModes": modes,
        "csi": csi,
        "claimRef": {"namespace": "default", "name": "data"},
    }
    claim = {"accessModes": modes, "resources": {"requests": size}, "volumeName": "v"}
    made = [
        obj("v1", "PersistentVolume", "v", spec=spec),
        obj("v1", "PersistentVolumeClaim", "data", "default", spec=claim),
    ]
    if kind:
        prefers = {
            "weight": 100,
            "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0"]}]},
        }
        fields = {
            "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefers]}}
        }
        if kind == "DaemonSet":
            fields = {"nodeSelector": {HOST: "n0"}}
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        made.append(workload(kind, "notes", volumes=volumes, **fields))
    if places:
        made.append(resource("Volume", "v", LONGHORN, numberOfReplicas=number))
        made += [
            resource(
                "Replica",
                f"v-{each}",
                LONGHORN,
                volumeName="v",
                nodeID=each,
                healthyAt="2026-01-01T00:00:00Z",
            )
            for each in places
        ]
    return made


def drain_policy(value):
    return dumped(obj(LONGHORN, "Setting", "node-drain-policy", "default", value=value))


def _daemon(name, node, labels):
    made = deployment(name, nodeSelector={HOST: node}, fields={"strategy": {"type": "Recreate"}})
    made["spec"]["selector"]["matchLabels"] = made["spec"]["template"]["metadata"]["labels"] = labels
    return made


def osds(*places):
    """Nodes with numbers below 2 are in the zone a, and the others in b."""
    made = [selecting("rook-ceph-osd", {"app": "rook-ceph-osd"}, maxUnavailable=1)]
    for index, node in enumerate(places):
        where = {"topology-location-host": node, "topology-location-zone": "a" if node < "n2" else "b"}
        made.append(
            _daemon(f"rook-ceph-osd-{index}", node, {"app": "rook-ceph-osd", "osd": str(index), **where})
        )
    return made


def monitors(*places):
    named = zip("abcde", places, strict=False)
    made = [
        _daemon(f"rook-ceph-mon-{name}", node, {"app": "rook-ceph-mon", "mon": name}) for name, node in named
    ]
    return [*made, selecting("rook-ceph-mon-pdb", {"app": "rook-ceph-mon"}, maxUnavailable=len(places) // 2)]
