"""The cures for stuck drains, upgrades and daemons. Each is replayed from its own arguments."""

import json

import pytest

from tests.fixes.replaying import fixes, patches
from tests.support.builders import HOST, budget, deployment, node, nodes, obj, priority_class, workload

CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


def summaries(*args, **options):
    return [fix["summary"] for fix in fixes(*args, **options)]


def database(replicas=1):
    return workload("StatefulSet", "db", replicas, fields={"volumeClaimTemplates": [CLAIM]})


def storage_class(name="disks", **fields):
    fields = {"provisioner": "disks.example", "volumeBindingMode": "WaitForFirstConsumer"} | fields
    return obj("storage.k8s.io/v1", "StorageClass", name, **fields)


def full_node(*more):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0"]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
    web = deployment("web", 4, affinity={"nodeAffinity": preferred})
    return [node("n0", resources={"pods": "4"}), node("n1"), web, *more]


def test_a_daemon_gets_a_priority_class(tmp_path):
    (fix,) = fixes(tmp_path, full_node(), [workload("DaemonSet", "logs")])
    assert fix["summary"] == "Set priorityClassName to node-daemons, a new PriorityClass of value 1000."
    assert fix["givesUp"].endswith("here it preempts pods of Deployment/default/web.")


def test_a_daemon_gets_the_class_that_other_daemons_have(tmp_path):
    other = workload("DaemonSet", "gpu", priorityClassName="agents", nodeSelector={"gpu": "yes"})
    cluster = full_node(other, priority_class("agents", 50), priority_class("batch", 10))
    assert summaries(tmp_path, cluster, [workload("DaemonSet", "logs")]) == [
        "Set priorityClassName to agents."
    ]


def test_a_budget_that_selects_a_finished_job(tmp_path):
    job = workload("Job", "report", restartPolicy="Never")
    job["metadata"]["uid"] = "job"
    job["status"] = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
    done = obj("v1", "Pod", "report-1", "default", {"app": "report"}, status={"phase": "Succeeded"})
    done["spec"] = job["spec"]["template"]["spec"] | {"nodeName": "n1"}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "report", "uid": "job", "controller": True}
    done["metadata"]["ownerReferences"] = [owner]
    wide = budget("all", "", selector={}, maxUnavailable=1)
    assert summaries(tmp_path, [*nodes(2), deployment("web", 4), job, done, wide], (), "drain n0") == [
        "Narrow the selector of the budget all with app=web.",
        "Delete the finished Job/default/report.",
    ]


def with_disk(key, value):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disks",
        "claimRef": {"namespace": "default", "name": "data-db-0"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "csi": {"driver": "disks.example", "volumeHandle": "a"},
    }
    claim = CLAIM["spec"] | {"storageClassName": "disks", "volumeName": "disk"}
    default = storage_class()
    default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    return [
        *(node("n0", zone="a"), node("n1", zone="b"), default, database()),
        obj("v1", "PersistentVolume", "disk", spec=spec),
        obj("v1", "PersistentVolumeClaim", "data-db-0", "default", spec=claim),
    ]


def test_an_upgrade_that_takes_the_local_disks_of_an_ordered_set(tmp_path):
    *_, default, _, disk, claim = with_disk(HOST, "n0")
    cluster = [*nodes(3), default, database(3), budget("db", "db", maxUnavailable=1)]
    for index in range(3):
        text = json.dumps([disk, claim]).replace("db-0", f"db-{index}").replace('"n0"', f'"n{index}"')
        cluster += json.loads(text.replace('"disk"', f'"disk-{index}"'))
    offered = summaries(tmp_path, cluster, (), "drain n0 n1 n2 --rolling --surge 1")
    assert offered[-1].startswith("Gives up the data of data-db-0, data-db-1 and data-db-2: delete")


def test_an_upgrade_that_takes_a_local_disk(tmp_path):
    in_place, afresh = fixes(tmp_path, with_disk(HOST, "n0"), (), "drain n0 --rolling --surge 1")
    assert in_place["args"] == ["--reboot", "--surge", "0"]
    assert afresh["summary"].startswith("Gives up the data of data-db-0: delete the claim")
    assert afresh["commands"] == ["kubectl delete persistentvolumeclaim/data-db-0 -n default --wait=false"]


def test_the_claim_of_a_disk_that_is_gone_already(tmp_path):
    (fix,) = fixes(tmp_path, with_disk(HOST, "gone"))
    assert fix["args"] == ["--delete", "PersistentVolumeClaim/default/data-db-0"]


@pytest.mark.parametrize(
    ("key", "value", "command"),
    [(HOST, "n0", "drain n0"), ("topology.kubernetes.io/zone", "a", "fail n0 --deleted")],
)
def test_a_disk_that_still_exists_keeps_its_claim(tmp_path, key, value, command):
    assert not [
        fix for fix in fixes(tmp_path, with_disk(key, value), (), command) if "--delete" in fix["args"]
    ]


def test_a_pod_on_the_hosts_network_gets_another_port(tmp_path):
    main = {"name": "main", "image": "app:1", "ports": [{"containerPort": 9100}]}
    old, new = (workload("DaemonSet", name, hostNetwork=True, containers=[main]) for name in ("a", "b"))
    (fix,) = fixes(tmp_path, [*nodes(2), old], [new])
    assert fix["summary"] == "Have it listen on port 9101 in place of 9100."


@pytest.mark.parametrize(
    ("more", "first"),
    [
        ([], "Install a volume provisioner, such as rancher.io/local-path, and create a default"),
        (
            [obj("storage.k8s.io/v1", "CSIDriver", "ebs.csi.aws.com", spec={})],
            "Create a default StorageClass for the driver ebs.csi.aws.com.",
        ),
    ],
)
def test_a_cluster_with_no_storage_class_gets_one(tmp_path, more, first):
    assert summaries(tmp_path, [*nodes(1), *more], [database()])[0].startswith(first)


def test_a_class_is_made_the_default(tmp_path):
    offered = summaries(tmp_path, [*nodes(1), storage_class()], [database()])
    assert "Make disks the default StorageClass." in offered


def test_a_lone_database_gets_a_replica(tmp_path):
    cluster = [*with_disk("kubernetes.io/os", "linux"), budget("db", "db", minAvailable=1)]
    (fix,) = fixes(tmp_path, cluster, (), "drain n0 n1 --rolling --surge 1")
    assert patches(fix) == {"StatefulSet/default/db": {"spec": {"replicas": 2}}}
    assert "must be set to replicate" in fix["givesUp"]
