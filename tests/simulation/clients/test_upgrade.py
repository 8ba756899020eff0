import pytest

from bayplan import InputError
from bayplan.objects.nodes import Node
from bayplan.objects.pods import MIRROR, Pod
from tests.support.answers import as_json, as_text, ask, found, on, row
from tests.support.builders import (
    HOST,
    anti_affinity,
    budget,
    deployment,
    node,
    nodes,
    pod,
    running,
    with_meta,
    workload,
)
from tests.support.stage import pod_names, taints, the_pod, with_conditions

POOL = {"selector": "kubernetes.io/os=linux", "ignore_daemonsets": True}
ANY_TAINT = [{"operator": "Exists"}]


def pinned(name, host, **fields):
    return deployment(name, nodeSelector={HOST: host}, **fields)


def one_per_host(name, replicas, **rule):
    return deployment(name, replicas, affinity=anti_affinity(name)), budget(name, name, **rule)


def turns(answer):
    return [(each.name, each.state, each.began, each.back) for each in answer.drains]


def blockers(answer):
    return {(code, name) for code, name, _, blocking in found(answer) if blocking}


def test_a_pinned_replica_returns_after_a_reboot():
    cluster = [*nodes(2), pinned("osd", "n0")]
    assert ask("drain", cluster, "n0", fixes=False).verdict == "blocked"
    answer = ask("drain", cluster, "n0", reboot=True)
    assert (answer.verdict, turns(answer)) == ("ok", [("n0", "drained", 0, 150)])
    assert answer.findings[0].summary.startswith("It has no ready pod for 2m40s")
    assert "The reboot of n0 evicts 1 pod and finishes in 2m30s." in as_text(answer)
    assert taints(answer.played.world, "n0") == []


@pytest.mark.parametrize("rolling", [False, True])
def test_the_pods_that_stay_go_down_and_come_back(rolling):
    static = with_meta(running("proxy-n0", "n0"), annotations={MIRROR: "1"})
    cluster = [with_conditions(node("n0"), Ready="True"), node("n1"), workload("DaemonSet", "agent"), static]
    answer = ask("drain", cluster, "n0", reboot=True, rolling=rolling, ignore_daemonsets=True)
    world, agent = answer.played.world, row(answer, "agent")
    assert (answer.verdict, agent.min_ready, agent.ready, agent.seconds) == ("ok", 1, 2, 130)
    assert pod_names(world) == pod_names(answer.played.before)
    assert the_pod(world, "proxy-n0").ready
    assert (world.store.get(Node, "n0").ready, taints(world, "n0")) == (True, [])


def test_a_pod_that_never_restarts_does_not_outlive_a_reboot():
    cluster = [node("n0"), pod("once", restartPolicy="Never"), pod("always")]
    world = ask("drain", cluster, "n0", reboot=True, pod_selector="app").played.world
    assert (the_pod(world, "once").status.phase, the_pod(world, "always").ready) == ("Failed", True)


def test_a_reboot_leaves_a_cordoned_node_cordoned_and_a_dead_one_dead():
    cluster = [node("n0", unschedulable=True), with_conditions(node("n1"), Ready="Unknown"), node("n2")]
    answer = ask("drain", cluster, rolling=True, reboot=True, **POOL)
    states = {each.key: (each.ready, each.spec.unschedulable) for each in answer.played.world.store.all(Node)}
    assert states == {"n0": (True, True), "n1": (False, False), "n2": (True, False)}
    assert "n0 was cordoned before, and stays so, as with kured." in answer.assumptions


@pytest.mark.parametrize("rolling", [False, True])
def test_a_node_whose_drain_times_out_is_uncordoned_and_not_rebooted(rolling):
    cluster = [*nodes(2), deployment("db", **on("n0")), budget("db", "db", minAvailable=1)]
    answer = ask("drain", cluster, "n0", reboot=True, rolling=rolling, timeout=60, fixes=False)
    assert (turns(answer), taints(answer.played.world, "n0")) == ([("n0", "stalled", 0, None)], [])


@pytest.mark.parametrize(
    ("at_once", "began"),
    [(1, [0, 180, 360, 540]), (2, [0, 0, 180, 180]), ("80%", [0, 0, 0, 180]), (9, [0] * 4)],
)
def test_so_many_nodes_reboot_at_a_time(at_once, began):
    answer = ask("drain", nodes(4), reboot=True, max_unavailable=at_once, **POOL)
    assert [each["began"] for each in as_json(answer)["drains"]] == began


def test_a_budget_paces_the_nodes_that_are_drained_together():
    cluster = [*nodes(4), *one_per_host("web", 4, maxUnavailable=1)]
    answer = ask("drain", cluster, rolling=True, surge=1, max_unavailable=2, **POOL)
    assert (answer.verdict, row(answer, "web").min_ready) == ("ok", 3)
    assert "The upgrade of 4 nodes, 2 at a time, evicts 4 pods" in as_text(answer)
    assert [each.key for each in answer.played.world.store.all(Node)] == [f"n{i}-new" for i in range(4)]


def test_too_many_at_a_time_leave_no_room_and_fewer_are_the_fix():
    small = [node(f"n{index}", cpu="2") for index in range(2)]
    spread = [{"maxSkew": 2, "topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway"}]
    web = deployment("web", 4, topologySpreadConstraints=spread)
    answer = ask(
        "drain", [*small, web, budget("web", "web", maxUnavailable=1)], reboot=True, max_unavailable=2, **POOL
    )
    assert ("budget-exhausted", "web") in blockers(answer)
    assert answer.findings[0].fixes[0].args == ("--max-unavailable", "1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_unavailable": 2}, "only an upgrade"),
        ({"rolling": True, "reboot": True, "surge": 1}, "same nodes back"),
        ({"rolling": True, "max_unavailable": 0}, "no node is ever drained"),
        *[
            ({"rolling": True, "max_unavailable": each}, "cannot be")
            for each in (-1, "101%", "two", 1.5, True)
        ],
    ],
)
def test_senseless_options_are_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        ask("drain", nodes(), "n0", **options)


@pytest.mark.parametrize(
    ("options", "verdict", "drained"),
    [({}, "blocked", True), ({"rolling": True}, "blocked", False), ({"reboot": True}, "ok", True)],
)
@pytest.mark.parametrize("fields", [{"tolerations": ANY_TAINT, **on("n0")}, {"nodeName": "n0"}])
def test_a_pod_that_comes_back_blocks_all_but_a_reboot(fields, options, verdict, drained):
    answer = ask("drain", [*nodes(2), deployment("net", **fields)], "n0", **options)
    assert (answer.verdict, answer.drained, answer.findings[0].code) == (verdict, drained, "pod-returns")
    assert bool(answer.findings[0].fixes) == (verdict == "blocked")
    assert row(answer, "net").ready == 1


def test_the_narrowed_toleration_keeps_the_taints_of_the_cluster():
    tainted = nodes(2, taints=[{"key": "infra", "effect": "NoSchedule"}])
    answer = ask("drain", [*tainted, deployment("net", tolerations=ANY_TAINT, **on("n0"))], "n0", runs=5)
    assert "tolerate only infra and node.kubernetes.io/not-ready" in as_text(answer).replace("\n ", "")


def test_a_tolerant_pod_that_goes_elsewhere_is_no_problem():
    big = node("n1", cpu="64", memory="256Gi")
    cluster = [node("n0", cpu="200m"), deployment("net", tolerations=ANY_TAINT)]
    assert ask("drain", cluster, "n0", change=[big], runs=5).verdict == "ok"


def troubled_pool():
    return [
        *nodes(5),
        deployment("db", **on("n0")),
        budget("db", "db", minAvailable=1),
        running("bare", "n1"),
        deployment("cache", volumes=[{"name": "scratch", "emptyDir": {}}], **on("n2")),
        deployment("queue", **on("n3")),
        budget("queue", "queue", maxUnavailable=0),
        pinned("licence", "n4"),
    ]


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_stalled_upgrade_lists_every_blocker_with_a_fix(at_once):
    answer = ask("drain", troubled_pool(), rolling=True, surge=1, max_unavailable=at_once, **POOL)
    assert blockers(answer) == {
        ("budget-never-allows", "db"),
        ("drain-needs-flag", "bare"),
        ("drain-needs-flag", "cache"),
        ("budget-never-allows", "queue"),
        ("unschedulable", "licence"),
    }
    blocking = [each for each in answer.findings if each.blocking]
    assert len(blocking) == 5
    assert all(each.fixes for each in blocking)
    assert (answer.stalled_at, answer.drains[-1].state) == ("n0", "not-reached")


def test_the_answer_shows_the_cluster_at_the_stall_and_counts_what_lies_further_on():
    answer = ask("drain", troubled_pool(), rolling=True, fixes=False, **POOL)
    assert "node 1 of 5, and 4 more blockers lie further on." in as_text(answer).replace("\n", " ")
    assert row(answer, "licence").ready == 1


def test_a_blocker_is_told_once_with_the_nodes_that_have_it():
    cluster = [*nodes(4), *one_per_host("db", 2, maxUnavailable=0)]
    answer = ask("drain", cluster, rolling=True, fixes=False, **POOL)
    hosts = sorted(f"Node/{each.spec.node_name}" for each in answer.played.before.store.all(Pod))
    (finding,) = answer.findings
    assert finding.related == ("PodDisruptionBudget/default/db", *hosts)


def test_pods_that_only_wait_for_the_stalled_node_are_no_blocker():
    stuck = deployment("db", **on("n0")), budget("db", "db", minAvailable=1)
    answer = ask(
        "drain", [*nodes(3), *stuck, *one_per_host("web", 3, maxUnavailable=1)], rolling=True, **POOL
    )
    assert blockers(answer) == {("budget-never-allows", "db")}
    assert row(answer, "web").pending == 1
    assert answer.findings[0].fixes


def test_a_later_budget_that_waits_for_room_is_found_with_its_cause():
    labelled = [node(f"n{index}", cpu="1", labels={"big": "yes"} if index else None) for index in range(2)]
    web = deployment("web", 2, nodeSelector={"big": "yes"})
    cluster = [*labelled, running("bare", "n0"), web, budget("web", "web", maxUnavailable=1)]
    answer = ask("drain", cluster, rolling=True, **POOL)
    assert blockers(answer) == {
        ("drain-needs-flag", "bare"),
        ("budget-exhausted", "web"),
        ("unschedulable", "web"),
    }
    assert all(each.fixes for each in answer.findings if each.blocking)


def test_a_budget_that_only_a_forced_pod_shuts_is_no_blocker():
    db = workload("StatefulSet", "db", 2, affinity=anti_affinity("db"))
    db["spec"]["template"]["metadata"]["finalizers"] = ["example.com/hold"]
    answer = ask(
        "drain", [*nodes(2), db, budget("db", "db", maxUnavailable=1)], rolling=True, fixes=False, **POOL
    )
    assert ("drain-unfinished", "db") in blockers(answer)
    assert not any(code.startswith("budget") for code, _ in blockers(answer))


def test_a_shortage_that_only_warns_at_the_stall_blocks_if_the_whole_upgrade_makes_it_worse():
    rule = {"key": HOST, "operator": "In", "values": ["n0", "n1", "n2"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    tied = anti_affinity("mon") | {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}
    }
    cluster = [*nodes(3), deployment("mon", 3, affinity=tied), running("bare", "n1")]
    answer = ask("drain", cluster, rolling=True, fixes=False, **POOL)
    assert found(answer) == [("drain-needs-flag", "bare", True, True), ("unschedulable", "mon", True, True)]
