"""No advice does harm: what is barred, what says its cost first, and what comes last."""

import pytest

from tests.fixes.replaying import proved, question
from tests.support.answers import ask
from tests.support.builders import (
    HOST,
    anti_affinity,
    budget,
    deployment,
    node,
    nodes,
    workload,
)

DRAIN = "drain n0 --ignore-daemonsets"
PORT = {"name": "main", "image": "app:1", "ports": [{"containerPort": 80}]}


def finding(folder, cluster, change=(), command="plan"):
    return proved(question(folder, cluster, change, command), folder)[0]


def summaries(*args, **options):
    return [fix["summary"] for fix in finding(*args, **options)["fixes"]]


def on_host(path, **source):
    return [{"name": "data", "hostPath": {"path": path, **source}}]


def pinned_to_n0(volumes, form):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    pin = {"nodeSelector": {HOST: "n0"}, "affinity": {"nodeAffinity": required}, "nodeName": "n0"}
    return deployment("store", volumes=volumes, **{form: pin[form]})


@pytest.mark.parametrize("form", ["nodeSelector", "affinity", "nodeName"])
def test_a_pod_is_not_unpinned_from_its_data(tmp_path, form):
    found = finding(tmp_path, [*nodes(2), pinned_to_n0(on_host("/var/lib/store"), form)], command="fail n0")
    assert found["fixes"] == []
    assert "would part Deployment/default/store from the data on its host." in found["fixNote"]


@pytest.mark.parametrize("volumes", [[], on_host("/var/log"), on_host("/srv/a.sock", type="Socket")])
def test_what_every_node_has_is_no_data(tmp_path, volumes):
    cluster = [*nodes(2), pinned_to_n0(volumes, "nodeSelector")]
    assert summaries(tmp_path, cluster, command="fail n0") == [f"Drop {HOST}=n0 from the nodeSelector."]


def test_a_new_node_does_not_lure_a_pod_from_its_data(tmp_path):
    store = deployment("store", volumes=on_host("/srv/data"), nodeSelector={"disk": "big"})
    cluster = [node("n0", labels={"disk": "big"}), node("n1"), store]
    assert summaries(tmp_path, cluster, command=DRAIN) == [
        "Bring the same node back after its drain, as --reboot does."
    ]


@pytest.mark.parametrize(
    ("name", "image", "is_weakened"),
    [("web", "app:1", True), ("apiserver", "app:1", False), ("db", "bitnami/etcd:3", False)],
)
def test_a_quorum_keeps_its_anti_affinity(tmp_path, name, image, is_weakened):
    change = [deployment(name, 3, image=image, affinity=anti_affinity(name))]
    weakened = ["Make the anti-affinity by host preferred."] * is_weakened
    assert summaries(tmp_path, nodes(2), change) == [*weakened, "Add 1 node like n0."]


def test_a_service_of_the_control_plane_stays_there_and_apart(tmp_path):
    role = {"node-role.kubernetes.io/master": ""}
    change = [deployment("oauth", 3, nodeSelector=role, affinity=anti_affinity("oauth"))]
    assert summaries(tmp_path, [*nodes(2, labels=role), node("worker")], change) == []


def test_a_helper_of_a_quorum_is_none(tmp_path):
    change = [deployment("etcd-exporter", 3, affinity=anti_affinity("etcd-exporter"))]
    assert summaries(tmp_path, nodes(2), change)[0] == "Make the anti-affinity by host preferred."


def test_the_budget_of_a_quorum_is_loosened_only_to_a_majority(tmp_path):
    members = [workload("StatefulSet", "zk", 3), budget("zk", "zk", minAvailable=3)]
    assert "Set minAvailable to 2 in the budget zk." in summaries(tmp_path, [*nodes(3), *members], (), DRAIN)
    offered = summaries(tmp_path, [*nodes(1), *members], (), DRAIN)
    assert "Set minAvailable to 2 in the budget zk, and add 1 node like n0." in offered
    assert not [each for each in offered if "--disable-eviction" in each or "to 0" in each or "to 1" in each]


def test_downtime_is_not_offered_beside_a_cure(tmp_path):
    cluster = [*nodes(2), deployment("web"), budget("web", "web", minAvailable=1)]
    command = "drain n0 n1 --rolling --surge 1"
    assert summaries(tmp_path, cluster, command=command) == ["Run 2 replicas."]


def test_the_only_real_cure_says_its_cost_first_and_comes_last(tmp_path):
    old, new = (deployment("edge", hostNetwork=True, containers=[PORT | {"image": each}]) for each in "ab")
    assert summaries(tmp_path, [*nodes(1), old], [new]) == [
        "Add 1 node like n0.",
        "Takes Deployment/default/edge down: set maxSurge to 0 and maxUnavailable to 1.",
    ]


def test_preempting_a_last_pod_is_told_first(tmp_path):
    web = deployment("web", cpu="1", affinity=preferring("n0"))
    cluster = [node("n0", cpu="1"), node("n1", cpu="2"), web]
    offered = summaries(tmp_path, cluster, [workload("DaemonSet", "logs", cpu="500m")])
    assert offered[-1].startswith("Takes Deployment/default/web down: set priorityClassName")


def preferring(name):
    term = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]},
    }
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_another_workload_is_named_first_and_edited_last(tmp_path):
    warm = [{"name": "warm", "image": "warm:1", "resources": {"requests": {"cpu": "3"}}}]
    cluster = [*nodes(1), deployment("batch", initContainers=warm)]
    assert summaries(tmp_path, cluster, [deployment("web", cpu="2")]) == [
        "Lower the cpu request from 2 to 1.",
        "Add 1 node like n0.",
        "In Deployment/default/batch, lower the cpu request of the init container warm from 3 to 750m.",
    ]


def test_a_budget_that_a_shortage_by_design_would_shut_is_cured_with_it(tmp_path):
    members = [
        workload("StatefulSet", "zk", 3, affinity=anti_affinity("zk")),
        budget("zk", "zk", minAvailable=3),
    ]
    offered = summaries(tmp_path, [*nodes(3), *members], (), "drain n0 n1")
    assert "Set minAvailable to 2 in the budget zk, and add 1 node like n0." in offered


def test_no_fix_takes_a_workload_below_its_floor_or_buys_for_replicas_that_it_drops():
    cluster = [*nodes(3), deployment("web", 3, affinity=anti_affinity("web"))]
    offered = [
        each.summary for each in ask("drain", cluster, "n0", min_ready="deploy/web=3").findings[0].fixes
    ]
    assert offered[0] == "Run 4 replicas, and add 1 node like n0."
    assert not [each for each in offered if "maxUnavailable" in each]
