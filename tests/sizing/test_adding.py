"""Which nodes to add."""

import pickle

import pytest

import bayplan
from bayplan.sizing import adding, covering, trials
from bayplan.sizing.pools import PRICE
from tests.support.answers import as_json, as_text, ask, found, row
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    deployment,
    dumped,
    node,
    obj,
    pod,
    priority_class,
    running,
    workload,
)

FULL = [node("old", cpu="1"), deployment("filler", cpu="1")]
SMALL, LARGE = node("small", cpu="2"), node("large", cpu="8")


def size(objects, change=(), **options):
    return ask("size", objects, change, **options)


def spread(app, key):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return [{**rule, "labelSelector": {"matchLabels": {"app": app}}}]


def test_nothing_is_added_where_the_change_fits():
    answer = size([node("a")], deployment("web"), pool=SMALL)
    assert (answer.verdict, answer.add, answer.cost, answer.lower_bound, answer.cheapest) == (
        "ok",
        {},
        0,
        0,
        True,
    )


@pytest.mark.parametrize(
    ("options", "add", "cost"),
    [
        pytest.param({}, {"large": 2}, 2, id="each node costs one"),
        pytest.param({"price": {"small": 0.1, "large": 0.35}}, {"small": 3, "large": 1}, 0.65, id="prices"),
        pytest.param({"price": ["small=1", "large=5"]}, {"small": 7}, 7, id="prices as flags"),
        pytest.param({"maximum": {"large": 1}}, {"small": 3, "large": 1}, 4, id="a maximum"),
        pytest.param({"maximum": "large=0"}, {"small": 7}, 7, id="a maximum of none"),
    ],
)
def test_the_cheapest_mix(options, add, cost):
    answer = size(FULL, deployment("web", 14, cpu="1"), pool=[SMALL, LARGE], **options)
    assert (answer.add, answer.cost, answer.lower_bound, answer.cheapest) == (add, cost, cost, True)
    assert (as_json(answer)["add"], as_json(answer)["lowerBound"]) == (add, cost)
    assert "is proved cheapest" in as_text(answer)


def test_a_flag_wins_over_an_annotation():
    priced = {**LARGE, "metadata": {**LARGE["metadata"], "annotations": {PRICE: "9"}}}
    change, pools = deployment("web", 8, cpu="1"), [SMALL, priced]
    assert size(FULL, change, pool=pools).add == {"small": 4}
    assert size(FULL, change, pool=pools, price={"large": 3}).add == {"large": 1}


def test_the_surge_needs_a_host_that_the_end_does_not():
    rules = {"affinity": anti_affinity("web")}
    cluster = [node("a"), node("b"), deployment("web", 2, **rules)]
    answer = size(cluster, deployment("web", 2, image="app:2", **rules), like="a")
    assert (answer.verdict, answer.add, answer.lower_bound) == ("ok", {"a": 1}, 1)


def test_each_new_node_is_a_host_of_its_own():
    answer = size([node("a")], deployment("web", 4, affinity=anti_affinity("web")), like="node/a")
    assert (answer.add, answer.lower_bound) == ({"a": 3}, 3)
    assert {each.node for each in answer.pods} == {"a", "a-new-1", "a-new-2", "a-new-3"}


def test_a_copy_is_neither_cordoned_nor_named_as_another_node():
    cluster = [node("a", unschedulable=True), node("a-new-1", cpu="1")]
    answer = size(cluster, deployment("web", cpu="2"), like="a")
    assert [each.node for each in answer.pods] == ["a-new-2"]


def test_a_copy_pays_for_the_static_pods():
    proxy = running("proxy-a", "a", cpu="2")
    proxy["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "1"}
    assert size([node("a"), proxy], deployment("web", 6, cpu="1"), like="a").add == {"a": 2}


@pytest.mark.parametrize("strategy", ["LeastAllocated", "MostAllocated"])
def test_daemon_sets_get_their_room_before_pods_that_wait(strategy):
    args = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"pluginConfig": [args]}],
    }
    agent = workload("DaemonSet", "agent", cpu="1500m", nodeSelector={"kind": "new"})
    pool = node("pool", labels={"kind": "new"})
    answer = size([*FULL, agent, deployment("web", 8, cpu="1")], pool=pool, config=config)
    assert (answer.verdict, answer.add, answer.lower_bound) == ("ok", {"pool": 4}, 4)
    assert row(answer, "agent").ready == 4


def test_a_pool_gets_the_platform_labels_that_daemon_sets_select():
    agent = workload("DaemonSet", "agent", cpu="2", nodeSelector={"kubernetes.io/os": "linux"})
    bare = obj("v1", "Node", "bare", status={"capacity": {"cpu": "4", "memory": "8Gi"}})
    assert size([node("a", cpu="2"), agent], deployment("web", 4, cpu="1"), pool=bare).add == {"bare": 2}


def test_a_pool_too_small_for_a_daemon_set_is_left_out():
    cluster = [node("a", cpu="3"), workload("DaemonSet", "agent", cpu="3")]
    answer = size(cluster, deployment("web", cpu="1"), pool=[SMALL, LARGE], price={"small": 1, "large": 9})
    assert answer.add == {"large": 1}
    assert "small is left out, as the pod of DaemonSet/default/agent does not fit" in str(answer.warnings[-1])


def test_a_kubelet_configuration_applies_to_pools():
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "kubeReserved": {"cpu": "1"},
    }
    cluster, change = bayplan.load(node("a", cpu="2"), kubelet_config=config), deployment("web", 7, cpu="1")
    assert bayplan.size(cluster, change, pool=node("pool", cpu="3")).add == {"pool": 3}
    # The reservation is not taken twice from a copy.
    assert bayplan.size(cluster, change, like="a").add == {"a": 6}


def test_old_pods_that_wait_for_room_get_it():
    cluster = [*FULL, dumped(pod("waiting", cpu="2"))]
    assert ask("plan", cluster).verdict == "ok"
    answer = size(cluster, pool=SMALL)
    assert (answer.verdict, answer.add, found(answer)) == ("ok", {"small": 1}, [])


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param({"schedulingGates": [{"name": "gate"}]}, id="gated"),
        pytest.param({"cpu": "1", "nodeSelector": {HOST: "old"}}, id="tied to a full host"),
    ],
)
def test_an_old_problem_that_no_node_cures_does_not_block(spec):
    cluster = [node("old", cpu="1"), running("filler", "old", cpu="1"), dumped(pod("stuck", **spec))]
    answer = size(cluster, deployment("web", cpu="2"), pool=SMALL)
    assert (answer.verdict, answer.add) == ("ok", {"small": 1})
    assert [(new, blocking) for _, _, new, blocking in found(answer)] == [(False, False)]


def test_a_node_autoscaler_does_not_make_the_answer_unknown():
    cluster = [*FULL, obj("karpenter.sh/v1", "NodePool", "default")]
    answer = size(cluster, deployment("web", 4, cpu="1"), pool=SMALL)
    assert (answer.verdict, answer.add) == ("ok", {"small": 2})


def test_job_pods_take_turns():
    job = workload("Job", "batch", cpu="2", fields={"parallelism": 6, "completions": 6})
    answer = size(FULL, job, pool=SMALL)
    assert (answer.add, answer.cheapest) == ({"small": 1}, True)


def test_victims_of_preemption_need_room_too():
    cluster = [node("a"), priority_class("high", 10), deployment("low", 4, cpu="1")]
    answer = size(cluster, deployment("big", cpu="4", priorityClassName="high"), pool=SMALL)
    assert (answer.verdict, answer.add, answer.lower_bound) == ("ok", {"small": 2}, 2)


def test_a_node_that_saves_a_bare_pod_from_preemption():
    cluster = [node("a"), priority_class("high", 10), running("bare", "a", cpu="4")]
    answer = size(cluster, deployment("big", cpu="4", priorityClassName="high"), like="a")
    assert (answer.verdict, answer.add) == ("ok", {"a": 1})


def test_spread_needs_nodes_in_the_right_zones():
    cluster = [node("a", cpu="8", zone="a"), node("b", cpu="1", zone="b")]
    pools = [node("in-a", zone="a"), node("in-b", cpu="2", zone="b")]
    answer = size(
        cluster, deployment("web", 10, cpu="1", topologySpreadConstraints=spread("web", ZONE)), pool=pools
    )
    assert (answer.add, answer.cheapest) == ({"in-b": 2}, True)


def test_it_says_which_pod_fits_no_pool_and_sizes_for_the_rest():
    tainted = node("tainted", cpu="64", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    answer = size(FULL, [pod("huge", cpu="16"), deployment("web", 2, cpu="1")], pool=[SMALL, tainted])
    assert (answer.verdict, answer.add, answer.cheapest) == ("blocked", {"small": 1}, False)
    assert found(answer) == [("unschedulable", "huge", True, True)]
    assert [(each.object, each.reason, each.pools) for each in answer.unmet] == [
        (
            "Pod/default/huge",
            "It fits no pool.",
            {
                "small": "it needs 16 cpu; the node has 2 free",
                "tainted": "the taint gpu:NoSchedule is not tolerated",
            },
        )
    ]
    assert "small: it needs 16 cpu; the node has 2 free." in as_text(answer)


def test_an_old_pod_that_fits_no_pool_blocks():
    assert size([*FULL, dumped(pod("huge", cpu="16"))], pool=SMALL).verdict == "blocked"


def test_it_says_when_a_maximum_is_in_the_way():
    answer = size(FULL, deployment("web", 9, cpu="1"), pool=SMALL, maximum={"small": 3})
    assert (answer.verdict, answer.add) == ("blocked", {})
    assert answer.unmet[0].reason == "With 3 new nodes, 3 pods of it would still wait."
    assert answer.unmet[0].pools == {"small": "its maximum of 3 is reached"}


def test_no_node_cures_a_quota():
    quota = obj("v1", "ResourceQuota", "few", "default", spec={"hard": {"pods": "2"}})
    answer = size([node("a"), quota], deployment("web", 3), pool=SMALL)
    assert (answer.verdict, answer.add, found(answer)) == (
        "blocked",
        {},
        [("quota-exceeded", "web", True, True)],
    )


def test_surviving_a_zone_includes_the_new_nodes():
    cluster = [node("a", zone="a"), deployment("web", 6, cpu="1")]
    pools = [node("in-a", zone="a"), node("in-b", zone="b")]
    assert sum(size(cluster, pool=pools).add.values()) == 1
    answer = size(cluster, pool=pools, survive=ZONE)
    assert (answer.verdict, answer.add, answer.lower_bound) == ("ok", {"in-a": 1, "in-b": 2}, 3)
    assert {each.domain: each.verdict for each in answer.losses} == {f"{ZONE}=a": "ok", f"{ZONE}=b": "ok"}


def test_surviving_a_host_includes_the_new_nodes():
    answer = size([node("a", cpu="2"), deployment("web", 8, cpu="1")], pool=LARGE, survive=HOST)
    assert (answer.add, answer.lower_bound, len(answer.losses)) == ({"large": 2}, 2, 3)


def test_one_zone_cannot_be_survived():
    answer = size([node("a", zone="a"), deployment("web")], like="a", survive=ZONE)
    assert (answer.verdict, answer.unmet[0].loss) == ("blocked", f"{ZONE}=a")
    assert answer.unmet[0].pools == {"a": "its nodes are lost too, so offer a pool like it in another zone"}


def test_a_bare_pod_that_is_lost_only_warns():
    answer = size([node("a"), node("b"), running("bare", "a")], like="a", survive=HOST)
    assert (answer.verdict, answer.add) == ("ok", {})
    assert [each.code for loss in answer.losses for each in loss.findings] == ["pod-lost"]


@pytest.mark.parametrize(("percent", "added"), [(0, 1), (25, 1), (26, 2), (50, 2), (51, 3)])
def test_headroom(percent, added):
    answer = size([node("a"), deployment("web", 6, cpu="1")], like="a", headroom=percent)
    assert (answer.add, answer.lower_bound) == ({"a": added}, added)


def test_room_behind_a_taint_is_no_reserve_for_the_others():
    tainted = node("tainted", cpu="64", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert size(FULL, pool=[tainted, SMALL], headroom=50).add == {"small": 1}


def test_a_reserve_that_the_maximum_forbids_blocks():
    answer = size(FULL, pool=SMALL, maximum={"small": 1}, headroom=80)
    assert answer.verdict == "blocked"
    assert answer.unmet[0].reason == (
        "With 1 new node, only 2 of 3 cpu is free on the untainted nodes, which is less than 80%."
    )


def test_every_seed_must_stand():
    answer = size(FULL, deployment("web", 4, cpu="1"), pool=SMALL, runs=3)
    assert answer.add == {"small": 2}
    assert "Replays with 3 seeds confirm it" in as_text(answer)


def test_without_tries_it_says_that_nothing_is_proved(monkeypatch):
    for module in (covering, adding):
        monkeypatch.setattr(module, "has_solver", lambda: False)
    job = workload("Job", "batch", cpu="2", fields={"parallelism": 6, "completions": 6})
    answer = size(FULL, job, pool=SMALL, tries=0)
    assert (answer.verdict, answer.cheapest) == ("ok", False)
    assert "is not proved cheapest" in as_text(answer)
    assert "pip install 'bayplan[size]'" in str(answer.warnings[-1])


def test_runs_can_go_to_other_processes(monkeypatch):
    def over_the_wire(cluster, questions, task):
        for question in questions:
            sent_task, sent = pickle.loads(pickle.dumps((task, question)))
            yield pickle.loads(pickle.dumps(sent_task(cluster, sent)))

    monkeypatch.setattr(trials, "summarise_all", over_the_wire)
    answer = size([node("a", cpu="2")], deployment("web", 8, cpu="1"), pool=LARGE, survive=HOST, headroom=10)
    assert answer.add == {"large": 2}


def test_a_disk_in_the_lost_zone_ends_the_search_at_once():
    tie = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a"]}]}]}
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    source = {"csi": {"driver": "disk.example", "volumeHandle": "1"}, "nodeAffinity": {"required": tie}}
    volume = obj("v1", "PersistentVolume", "disk", spec={**disk, **source, "capacity": {"storage": "1Gi"}})
    wanted = {**disk, "resources": {"requests": {"storage": "1Gi"}}}
    claim = obj("v1", "PersistentVolumeClaim", "data", "default", spec=wanted)
    db = deployment("db", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    answer = size(
        [node("a", zone="a"), node("b", zone="b"), volume, claim, db], like=["a", "b"], survive=ZONE
    )
    assert (answer.verdict, answer.add, answer.tried) == ("blocked", {}, 1)
    assert [(each.object, each.loss) for each in answer.unmet] == [("Deployment/default/db", f"{ZONE}=a")]


@pytest.mark.parametrize(
    ("replicas", "strict", "add"),
    [
        pytest.param(3, False, {}, id="a majority is left"),
        pytest.param(3, True, {"n0": 1}, id="strict"),
        pytest.param(2, False, {"n0": 1}, id="no majority is left"),
    ],
)
def test_a_workload_that_a_loss_leaves_short_by_design_only_warns(replicas, strict, add):
    cluster = [node(f"n{i}") for i in range(replicas)]
    cluster.append(deployment("web", replicas, affinity=anti_affinity("web")))
    answer = size(cluster, like="n0", survive=HOST, strict=strict)
    assert (answer.verdict, answer.add, answer.unmet) == ("ok", add, ())
    assert (("unschedulable", "web", True, False) in found(answer)) == (not add)
