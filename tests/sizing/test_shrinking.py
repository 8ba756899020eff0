"""Which nodes to remove."""

import pytest

from tests.support.answers import as_json, as_text, ask, on, row
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    deployment,
    node,
    nodes,
    running,
    workload,
)


def shrink(objects, change=(), **options):
    return ask("size", objects, change, shrink=True, **options)


def reasons(answer):
    return {each.node: each.reason for each in answer.kept}


def test_it_removes_until_the_rest_is_full():
    cluster = [*nodes(5), workload("DaemonSet", "agent", cpu="1"), deployment("web", 6, cpu="1")]
    answer = shrink(cluster)
    assert (answer.verdict, len(answer.remove), len(answer.kept)) == ("ok", 3, 2)
    assert (row(answer, "web").ready, row(answer, "agent").ready) == (6, 2)
    assert as_json(answer)["remove"] == list(answer.remove)
    assert ask("drain", cluster, answer.remove, ignore_daemonsets=True).verdict == "ok"


def test_the_emptiest_goes_first():
    cluster = [*nodes(3), deployment("big", cpu="2", **on("n0")), deployment("little", cpu="1", **on("n1"))]
    assert shrink(cluster).remove == ("n2", "n1")


def test_a_budget_is_respected():
    cluster = [*nodes(2), deployment("db", **on("n0")), budget("db", "db", minAvailable=1)]
    answer = shrink([*cluster, deployment("web", cpu="2", **on("n1"))])
    assert answer.remove == ("n1",)
    assert "PodDisruptionBudget db can never allow an eviction" in reasons(answer)["n0"]


def test_a_budget_paces_the_removals():
    answer = shrink([*nodes(4), deployment("web", 4), budget("web", "web", maxUnavailable=1)])
    assert (len(answer.remove), row(answer, "web").min_ready) == (3, 3)


def test_anti_affinity_keeps_hosts():
    answer = shrink([*nodes(4), deployment("web", 3, affinity=anti_affinity("web"))])
    assert len(answer.remove) == 1
    assert "anti-affinity" in as_text(answer)


def test_what_kubectl_would_refuse_stays():
    cache = deployment("cache", volumes=[{"name": "tmp", "emptyDir": {}}], **on("n1"))
    cluster = [*nodes(2), running("bare", "n0"), cache]
    kept = reasons(shrink(cluster))
    assert ("--force" in kept["n0"], "--delete-emptydir-data" in kept["n1"]) == (True, True)
    assert shrink(cluster, delete_emptydir_data=True).remove == ("n1",)


def test_the_control_plane_and_nodes_not_selected_stay():
    control = node("control", labels={"node-role.kubernetes.io/control-plane": "", "pool": "a"})
    answer = shrink([control, node("a", labels={"pool": "a"}), node("b")], selector="pool=a")
    assert (answer.remove, reasons(answer)) == (("a",), {"control": "It is a control-plane node."})


@pytest.mark.parametrize(
    ("options", "left"), [({}, 1), ({"headroom": 10}, 2), ({"survive": HOST}, 2), ({"headroom": 60}, 3)]
)
def test_what_is_left_meets_the_goals(options, left):
    assert len(shrink([*nodes(5), deployment("web", 4, cpu="1")], **options).kept) == left


def test_the_change_comes_first():
    cluster = [*nodes(3), deployment("web", 12, cpu="1")]
    assert shrink(cluster).remove == ()
    assert len(shrink(cluster, deployment("web", 4, cpu="1")).remove) == 2


@pytest.mark.parametrize(
    "options", [{"change": deployment("big", cpu="9")}, {"survive": ZONE}, {"headroom": 90}]
)
def test_a_cluster_that_falls_short_loses_nothing(options):
    answer = shrink([*nodes(3, zone="a"), deployment("web", cpu="2")], **options)
    assert (answer.verdict, answer.remove) == ("blocked", ())
    assert answer.unmet


ONE_TO_A_HOST = deployment("web", 3, affinity=anti_affinity("web"))


def test_a_node_stays_if_a_pod_would_be_short_by_design_for_good():
    cluster = [*nodes(3), ONE_TO_A_HOST]
    assert ask("drain", cluster, "n0").verdict == "ok"
    answer = shrink(cluster)
    assert (answer.verdict, answer.remove) == ("ok", ())
    assert all("2 of 3 pods are ready: it needs a third host" in each for each in reasons(answer).values())


def test_a_loss_may_leave_short_by_design_what_a_removal_may_not():
    answer = shrink([*nodes(5), ONE_TO_A_HOST], survive=HOST)
    assert (answer.verdict, len(answer.remove), row(answer, "web").ready) == ("ok", 2, 3)
    assert len(shrink([*nodes(5), ONE_TO_A_HOST], survive=HOST, strict=True).remove) == 1
