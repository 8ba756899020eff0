"""A seeded, uneven cluster at rest, as `kubectl get -o json` dumps it, and changes to it.

    python -m benchmarks.fleet_cluster NODES OUT_DIR [SEED]

It writes cluster.json, release-1.json, release-200.json, daemonset.json, blocked-1.json and blocked-20.json.
"""

from __future__ import annotations

import copy
import json
import random
import sys
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Obj = dict[str, Any]
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
ZONES = ("zone-a", "zone-b", "zone-c")
BORN, READY = "2026-01-05T10:00:00Z", "2026-01-05T10:00:12Z"
DRIVER, GPU = "disk.csi.example.com", "nvidia.com/gpu"
FULL = 0.8
PRIORITIES = {"low": -10, "normal": 1000, "high": 100000, "system-node-critical": 2000001000}
DAEMONS = {
    "kube-proxy": 100,
    "cni": 50,
    "csi-node": 30,
    "logs": 100,
    "metrics": 100,
    "dns": 25,
    "audit": 150,
    "tracing": 50,
}
GROUPS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
    "batch/v1": "Job CronJob",
    "policy/v1": "PodDisruptionBudget",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass CSINode CSIDriver",
}
VERSIONS = {kind: version for version, kinds in GROUPS.items() for kind in kinds.split()}


@dataclass(frozen=True)
class Pool:
    name: str
    share: float
    cores: int
    gib: int
    gpus: int = 0


POOLS = (
    Pool("general", 0.54, 16, 64),
    Pool("spot", 0.18, 16, 32),
    Pool("memory", 0.16, 16, 128),
    Pool("system", 0.06, 8, 32),
    Pool("gpu", 0.06, 32, 128, gpus=4),
)


@dataclass
class Node:
    name: str
    zone: str
    cpu: int
    mib: int
    gpus: int
    used_cpu: int = 0
    used_mib: int = 0

    def load(self, cpu: int = 0, mib: int = 0) -> float:
        return max((self.used_cpu + cpu) / self.cpu, (self.used_mib + mib) / self.mib)


def selector(app: str, **more: str) -> Obj:
    return {"matchLabels": {"app": app, **more}}


def relabelled(template: Obj, labels: dict[str, str]) -> Obj:
    return {**template, "metadata": {"labels": template["metadata"]["labels"] | labels}}


def conditions(*types: str) -> list[Obj]:
    return [{"type": kind, "status": "True", "lastTransitionTime": READY} for kind in types]


def with_image(template: Obj, tag: str) -> Obj:
    template = copy.deepcopy(template)
    main = template["spec"]["containers"][0]
    main["image"] = f"{main['image'].rpartition(':')[0]}:{tag}"
    return template


class Fleet:
    def __init__(self, size: int, seed: int) -> None:
        self.random = random.Random(seed)
        self.items: list[Obj] = []
        self.namespaces = [f"team-{i}" for i in range(max(3, size // 10))]
        self.apps = 0
        self.add_basics()
        pools = {
            pool: [self.add_node(pool, i) for i in range(max(3, round(size * pool.share)))] for pool in POOLS
        }
        for name, cpu in DAEMONS.items():
            self.add_daemon_set(name, cpu, [node for nodes in pools.values() for node in nodes])
        for pool, nodes in pools.items():
            self.fill(pool, nodes)

    def word(self, length: int) -> str:
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def add(
        self,
        kind: str,
        name: str,
        namespace: str | None = None,
        labels: Obj | None = None,
        owner: Obj | None = None,
        **fields: Any,
    ) -> Obj:
        meta: Obj = {
            "name": name,
            "uid": str(uuid.UUID(int=self.random.getrandbits(128), version=4)),
            "creationTimestamp": BORN,
            "resourceVersion": str(len(self.items) + 1),
            "generation": 1,
        }
        if namespace:
            meta["namespace"] = namespace
        if labels:
            meta["labels"] = labels
        if owner:
            meta["namespace"] = owner["metadata"]["namespace"]
            meta["ownerReferences"] = [
                {
                    "apiVersion": owner["apiVersion"],
                    "kind": owner["kind"],
                    "name": owner["metadata"]["name"],
                    "uid": owner["metadata"]["uid"],
                    "controller": True,
                    "blockOwnerDeletion": True,
                }
            ]
        self.items.append({"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": meta, **fields})
        return self.items[-1]

    def add_basics(self) -> None:
        for name in ("default", "kube-system", *self.namespaces):
            self.add(
                "Namespace", name, labels={"kubernetes.io/metadata.name": name}, status={"phase": "Active"}
            )
        for name, value in PRIORITIES.items():
            self.add("PriorityClass", name, value=value, preemptionPolicy="PreemptLowerPriority")
        self.add("CSIDriver", DRIVER, spec={"attachRequired": True})
        self.add(
            "StorageClass",
            "ssd",
            provisioner=DRIVER,
            volumeBindingMode="WaitForFirstConsumer",
            reclaimPolicy="Delete",
        )

    def add_node(self, pool: Pool, index: int) -> Node:
        node = Node(
            f"{pool.name}-{index}", ZONES[index % 3], pool.cores * 1000 - 110, pool.gib * 960, pool.gpus
        )
        labels = {
            HOST: node.name,
            ZONE: node.zone,
            "pool": pool.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
        }
        room = {"cpu": f"{node.cpu}m", "memory": f"{node.mib}Mi", "pods": "110", "ephemeral-storage": "90Gi"}
        room |= {GPU: str(pool.gpus)} if pool.gpus else {}
        taints = (
            [] if pool.name == "general" else [{"key": "pool", "value": pool.name, "effect": "NoSchedule"}]
        )
        self.add(
            "Node",
            node.name,
            labels=labels,
            spec={"taints": taints},
            status={
                "capacity": room | {"cpu": str(pool.cores), "memory": f"{pool.gib}Gi"},
                "allocatable": room,
                "conditions": conditions("Ready"),
                "nodeInfo": {"kubeletVersion": "v1.34.3"},
            },
        )
        self.add(
            "CSINode",
            node.name,
            spec={
                "drivers": [
                    {
                        "name": DRIVER,
                        "nodeID": node.name,
                        "topologyKeys": [ZONE],
                        "allocatable": {"count": 25},
                    }
                ]
            },
        )
        return node

    def template(self, app: str, cpu: int, mib: int, priority: str, **spec: Any) -> Obj:
        container = {
            "name": "main",
            "image": f"registry.example.com/{app}:v3",
            "env": [
                {"name": f"SETTING_{i}", "value": self.word(12)} for i in range(self.random.randint(2, 8))
            ],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
            "resources": {
                "requests": {"cpu": f"{cpu}m", "memory": f"{mib}Mi"},
                "limits": {"memory": f"{mib}Mi"},
            },
        }
        return {
            "metadata": {"labels": {"app": app}},
            "spec": {
                "containers": [container],
                "priorityClassName": priority,
                "restartPolicy": "Always",
                "terminationGracePeriodSeconds": self.random.choice((30, 30, 30, 60)),
                **spec,
            },
        }

    def add_pod(
        self, name: str, owner: Obj, template: Obj, node: Node, phase: str = "Running", **more: Any
    ) -> None:
        spec = (
            template["spec"]
            | more
            | {"nodeName": node.name, "priority": PRIORITIES[template["spec"]["priorityClassName"]]}
        )
        if owner["kind"] != "DaemonSet":
            spec["tolerations"] = spec.get("tolerations", []) + [
                {
                    "key": f"node.kubernetes.io/{state}",
                    "operator": "Exists",
                    "effect": "NoExecute",
                    "tolerationSeconds": 300,
                }
                for state in ("not-ready", "unreachable")
            ]
        met = ("PodScheduled", "Initialized", *(("ContainersReady", "Ready") if phase == "Running" else ()))
        self.add(
            "Pod",
            name,
            labels=template["metadata"]["labels"],
            owner=owner,
            spec=spec,
            status={
                "phase": phase,
                "startTime": BORN,
                "qosClass": "Burstable",
                "conditions": conditions(*met),
            },
        )

    def add_revision(self, owner: Obj, revision: str) -> None:
        name, template = owner["metadata"]["name"], owner["spec"]["template"]
        self.add(
            "ControllerRevision",
            f"{name}-{revision}",
            labels={"app": name, "controller-revision-hash": revision},
            owner=owner,
            revision=1,
            data={"spec": {"template": {"$patch": "replace", **template}}},
        )

    def add_daemon_set(self, name: str, cpu: int, nodes: list[Node]) -> None:
        template = self.template(
            name, cpu, cpu * 2, "system-node-critical", tolerations=[{"operator": "Exists"}]
        )
        counts = (
            "currentNumberScheduled desiredNumberScheduled numberAvailable numberReady updatedNumberScheduled"
        )
        owner = self.add(
            "DaemonSet",
            name,
            "kube-system",
            spec={
                "selector": selector(name),
                "template": template,
                "updateStrategy": {
                    "type": "RollingUpdate",
                    "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0},
                },
            },
            status=dict.fromkeys(counts.split(), len(nodes))
            | {"observedGeneration": 1, "numberMisscheduled": 0},
        )
        revision = self.word(10)
        self.add_revision(owner, revision)
        template = relabelled(template, {"controller-revision-hash": revision})
        for node in nodes:
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
            pin = {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}
                }
            }
            self.add_pod(f"{name}-{self.word(7)}", owner, template, node, affinity=pin)
            node.used_cpu += cpu
            node.used_mib += cpu * 2

    def rules(self, app: str, pool: Pool, replicas: int, hosts: int) -> Obj:
        """Where a workload may run. Hard rules are given only to those with hosts to spare."""
        spec: Obj = {"nodeSelector": {"pool": pool.name}}
        if pool.name != "general":
            spec["tolerations"] = [
                {"key": "pool", "operator": "Equal", "value": pool.name, "effect": "NoSchedule"}
            ]
        term, roll = {"topologyKey": HOST, "labelSelector": selector(app)}, self.random.random()
        if roll < 0.15 and replicas * 3 <= hosts:
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        elif roll < 0.5:
            spec["affinity"] = {
                "podAntiAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {"weight": 100, "podAffinityTerm": term}
                    ]
                }
            }
        if (roll := self.random.random()) < 0.35:
            spec["topologySpreadConstraints"] = [
                {
                    "maxSkew": 1,
                    "topologyKey": ZONE,
                    "labelSelector": selector(app),
                    "whenUnsatisfiable": "DoNotSchedule" if roll < 0.1 and hosts >= 9 else "ScheduleAnyway",
                }
            ]
        return spec

    def place(self, nodes: list[Node], replicas: int, cpu: int, mib: int, gpus: int) -> list[Node]:
        """Nodes for the replicas, zone after zone, on hosts of their own while there are any; or none."""
        chosen: list[Node] = []
        first = self.random.randrange(3)
        for replica in range(replicas):
            zone, taken = nodes[(first + replica) % 3 :: 3], Counter(node.name for node in chosen)
            sample = self.random.sample(zone, min(len(zone), 3 + replica // 3))
            node = min(sample, key=lambda node: (taken[node.name], node.load()))
            count = taken[node.name] + 1
            if node.load(cpu * count, mib * count) > 0.95 or gpus * count >= node.gpus > 0:
                return []
            chosen.append(node)
        for node in chosen:
            node.used_cpu, node.used_mib, node.gpus = (
                node.used_cpu + cpu,
                node.used_mib + mib,
                node.gpus - gpus,
            )
        return chosen

    def fill(self, pool: Pool, nodes: list[Node]) -> None:
        misses, rng = 0, self.random
        while misses < 50 and sum(node.load() for node in nodes) < FULL * len(nodes):
            replicas = rng.choices((1, 2, 3, 4, 5, 6, 12, 40), (10, 32, 30, 10, 6, 8, 3, 1))[0]
            cpu = (
                rng.choice((50, 100, 200, 250, 300, 500, 500, 750, 1000, 1000, 1500, 2000)) * pool.cores // 16
            )
            mib = 32 * max(1, round(cpu * pool.gib / pool.cores * rng.uniform(0.4, 1.4) / 32))
            gpus = int(pool.gpus > 0 and rng.random() < 0.2)
            hosts = self.place(nodes, replicas, cpu, mib, gpus)
            misses = 0 if hosts else misses + 1
            if hosts:
                self.add_workload(pool, hosts, len(nodes), cpu, mib, gpus)

    def add_workload(
        self, pool: Pool, hosts: list[Node], pool_size: int, cpu: int, mib: int, gpus: int
    ) -> None:
        self.apps += 1
        app, namespace, roll = f"app-{self.apps}", self.random.choice(self.namespaces), self.random.random()
        priority = self.random.choices(("low", "normal", "high"), (15, 75, 10))[0]
        template = self.template(app, cpu, mib, priority, **self.rules(app, pool, len(hosts), pool_size))
        if gpus:
            for amounts in template["spec"]["containers"][0]["resources"].values():
                amounts[GPU] = str(gpus)
        self.add(
            "Service",
            app,
            namespace,
            spec={"selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}]},
        )
        if len(hosts) > 1 and self.random.random() < 0.5:
            self.add(
                "PodDisruptionBudget",
                app,
                namespace,
                spec={"selector": selector(app), "maxUnavailable": 1},
                status={
                    "observedGeneration": 1,
                    "disruptionsAllowed": 1,
                    "currentHealthy": len(hosts),
                    "desiredHealthy": len(hosts) - 1,
                    "expectedPods": len(hosts),
                },
            )
        counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), len(hosts)) | {
            "observedGeneration": 1
        }
        stateful = roll < 0.12 and len(hosts) <= 6 and pool_size >= 9
        (self.add_stateful_set if stateful else self.add_deployment)(app, namespace, template, hosts, counts)
        if roll > 0.92:
            self.add_finished_job(f"{app}-migrate", namespace, hosts[0])

    def add_deployment(self, app: str, namespace: str, template: Obj, hosts: list[Node], counts: Obj) -> None:
        owner = self.add(
            "Deployment",
            app,
            namespace,
            spec={"replicas": len(hosts), "selector": selector(app), "template": template},
            status=counts
            | {"updatedReplicas": len(hosts), "conditions": conditions("Available", "Progressing")},
        )
        owner["status"]["conditions"][1]["reason"] = "NewReplicaSetAvailable"
        revisions = self.random.randint(1, 6)
        for revision in range(1, revisions + 1):
            current, mark = revision == revisions, {"pod-template-hash": self.word(10)}
            own = relabelled(template if current else with_image(template, f"v2.{revision}"), mark)
            replica_set = self.add(
                "ReplicaSet",
                f"{app}-{mark['pod-template-hash']}",
                labels=own["metadata"]["labels"],
                owner=owner,
                spec={"replicas": len(hosts) * current, "selector": selector(app, **mark), "template": own},
                status=counts if current else {"replicas": 0, "observedGeneration": 1},
            )
            for holder in (owner, replica_set):
                holder["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(revision)}
        for node in hosts:
            self.add_pod(f"{replica_set['metadata']['name']}-{self.word(5)}", replica_set, own, node)

    def add_stateful_set(
        self, app: str, namespace: str, template: Obj, hosts: list[Node], counts: Obj
    ) -> None:
        word, size = self.word(10), {"storage": "50Gi"}
        disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": "ssd", "volumeMode": "Filesystem"}
        claim = disk | {"resources": {"requests": size}}
        owner = self.add(
            "StatefulSet",
            app,
            namespace,
            spec={
                "replicas": len(hosts),
                "serviceName": app,
                "selector": selector(app),
                "template": template,
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
            },
            status=counts
            | {
                "updatedReplicas": len(hosts),
                "currentReplicas": len(hosts),
                "currentRevision": f"{app}-{word}",
                "updateRevision": f"{app}-{word}",
            },
        )
        self.add_revision(owner, word)
        for ordinal, node in enumerate(hosts):
            pod, volume = f"{app}-{ordinal}", f"pv-{app}-{ordinal}"
            bound = self.add(
                "PersistentVolumeClaim",
                f"data-{pod}",
                namespace,
                {"app": app},
                spec=claim | {"volumeName": volume},
                status={"phase": "Bound", "capacity": size},
            )
            bound["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [node.zone]}]}
            self.add(
                "PersistentVolume",
                volume,
                status={"phase": "Bound"},
                spec=disk
                | {
                    "capacity": size,
                    "csi": {"driver": DRIVER, "volumeHandle": volume},
                    "claimRef": {key: bound["metadata"][key] for key in ("namespace", "name", "uid")},
                    "nodeAffinity": {"required": {"nodeSelectorTerms": [zone]}},
                },
            )
            marks = {"controller-revision-hash": f"{app}-{word}", "statefulset.kubernetes.io/pod-name": pod}
            self.add_pod(
                pod,
                owner,
                relabelled(template, marks),
                node,
                hostname=pod,
                subdomain=app,
                volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{pod}"}}],
            )

    def add_finished_job(self, name: str, namespace: str, node: Node) -> None:
        template = self.template(name, 100, 128, "low", restartPolicy="Never")
        owner = self.add(
            "Job",
            name,
            namespace,
            spec={
                "completions": 1,
                "parallelism": 1,
                "selector": selector(name),
                "manualSelector": True,
                "template": template,
            },
            status={
                "succeeded": 1,
                "startTime": BORN,
                "completionTime": READY,
                "conditions": conditions("Complete"),
            },
        )
        self.add_pod(f"{name}-{self.word(5)}", owner, template, node, "Succeeded")


def release(workload: Obj, cpu: str | None = None) -> Obj:
    """The workload's manifest with a new image, and perhaps a new cpu request."""
    template = with_image(workload["spec"]["template"], "v4")
    if cpu:
        template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
    return {
        "apiVersion": workload["apiVersion"],
        "kind": workload["kind"],
        "metadata": {key: workload["metadata"][key] for key in ("name", "namespace")},
        "spec": workload["spec"] | {"template": template},
    }


def write(size: int, out: Path, seed: int) -> None:
    fleet = Fleet(size, seed)
    workloads = [item for item in fleet.items if item["kind"] in ("Deployment", "StatefulSet")]
    fleet.random.shuffle(workloads)
    plain = [
        item
        for item in workloads
        if item["kind"] == "Deployment"
        and 2 <= item["spec"]["replicas"] <= 6
        and item["spec"]["template"]["spec"]["nodeSelector"] == {"pool": "general"}
        and item["spec"]["template"]["spec"]["priorityClassName"] == "low"
    ]
    plain += [item for item in workloads if item["kind"] == "Deployment" and item not in plain]
    files = {
        "cluster": fleet.items,
        "release-1": [release(plain[0])],
        "release-200": [release(item) for item in workloads[:200]],
        "daemonset": [release(item) for item in fleet.items if item["metadata"]["name"] == "logs"],
        "blocked-1": [release(plain[0], cpu="8")],
        "blocked-20": [release(item, cpu="8") for item in plain[:20]],
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, items in files.items():
        (out / f"{name}.json").write_text(
            json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4)
        )


if __name__ == "__main__":
    write(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 0)
