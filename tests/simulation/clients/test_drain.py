import pytest

from bayplan.objects.codec import view
from bayplan.objects.nodes import Node
from bayplan.objects.pods import MIRROR
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.simulation.clients.drain import drain
from bayplan.simulation.clients.upgrade import Upgrade
from bayplan.simulation.new_nodes import fresh_node
from bayplan.simulation.question import Drain, DrainOptions, Nodes
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    deployment,
    node,
    pod,
    running,
    with_meta,
    workload,
)
from tests.support.stage import (
    add,
    at_rest,
    day_old,
    owner,
    pod_names,
    ready_nodes,
    seconds,
    taints,
    with_conditions,
)

SCRATCH = [{"name": "cache", "emptyDir": {}}]
FORCE = DrainOptions(force=True)


def crowded(*documents):
    """Everything runs on n0, and n1 is empty."""
    world = at_rest(node("n0"), *documents)
    add(world, node("n1"))
    return world


def rolling_upgrade(world, names, options, surge=0, template=None):
    return Upgrade(world, names, Drain(Nodes(), options, True, surge, template)).play()


def causes(result):
    return [obstacle.cause for each in result.nodes for obstacle in each.obstacles]


def test_a_drain_cordons_evicts_and_waits_for_the_grace_period():
    world = crowded(deployment("web", 2))
    result = drain(world, ["n0"], DrainOptions())
    assert (result.drained, result.seconds, result.lost) == (True, 30, ())
    assert ready_nodes(world, "web") == ["n1", "n1"]
    assert taints(world, "n0") == ["unschedulable:NoSchedule"]


@pytest.mark.parametrize(
    ("blocker", "cause", "flags"),
    [
        (workload("DaemonSet", "agent", volumes=SCRATCH), "daemonset", ("--ignore-daemonsets",)),
        (
            day_old(running("a", "n0"), ownerReferences=[owner("DaemonSet", "x")]),
            "daemonset",
            ("--ignore-daemonsets",),
        ),
        (deployment("cache", volumes=SCRATCH), "emptydir", ("--delete-emptydir-data",)),
        (pod("a"), "unmanaged", ("--force",)),
        (pod("a", volumes=SCRATCH), "emptydir", ("--delete-emptydir-data", "--force")),
    ],
)
def test_a_missing_flag_stops_all_evictions_on_the_node(blocker, cause, flags):
    world = crowded(deployment("web"), blocker)
    mended = DrainOptions(**{flag[2:].replace("-", "_"): True for flag in flags})
    assert drain(world.fork(), ["n0"], mended).drained
    (obstacle,) = drain(world, ["n0"], DrainOptions()).stalled.obstacles
    assert (obstacle.cause, obstacle.flags, ready_nodes(world, "web")) == (cause, flags, ["n0"])


def test_finished_pods_go_and_mirror_pods_stay_without_flags():
    done = {**pod("done", nodeName="n0", volumes=SCRATCH), "status": {"phase": "Succeeded"}}
    world = crowded(done, with_meta(running("static", "n0"), annotations={MIRROR: "1"}))
    result = drain(world, ["n0"], DrainOptions())
    assert (result.drained, result.lost, pod_names(world)) == (True, (), ["static"])


def test_what_is_lost_for_good_is_listed():
    world = crowded(pod("a"), deployment("web"), workload("StatefulSet", "cache", 1, volumes=SCRATCH))
    result = drain(world, ["n0"], DrainOptions(force=True, delete_emptydir_data=True))
    assert sorted((loss.pod.key, *loss[1:]) for loss in result.lost) == [
        ("default/a", True, ()),
        ("default/cache-0", False, ("cache",)),
    ]


def test_a_pod_selector_leaves_the_others():
    world = crowded(deployment("web"), pod("a"))
    assert drain(world, ["n0"], DrainOptions(pod_selector=parse_selector("app=web"))).drained
    assert (ready_nodes(world, "web"), "a" in pod_names(world)) == (["n1"], True)


def test_a_budget_lets_each_pod_go_at_the_first_retry_after_the_last_one_is_replaced():
    world = crowded(deployment("web", 3), budget("b", "web", maxUnavailable=1))
    result = drain(world, ["n0"], DrainOptions())
    assert (result.drained, seconds(world, "Evicted", result.began)) == (True, [0, 15, 30])


def test_a_closed_budget_keeps_kubectl_waiting_and_later_nodes_are_only_cordoned():
    world = crowded(deployment("web"), budget("b", "web", minAvailable=1))
    result = drain(world, ["n0", "n1"], DrainOptions())
    (obstacle,) = result.stalled.obstacles
    assert (obstacle.cause, [each.key for each in obstacle.budgets]) == ("budget", ["default/b"])
    assert (result.seconds, result.not_reached, result.at_rest) == (None, ("n1",), True)
    assert taints(world, "n1") == ["unschedulable:NoSchedule"]


def test_with_a_timeout_kubectl_goes_on_to_the_next_node():
    guarded = running("a", "n0", labels={"app": "web"}), budget("b", "web", minAvailable=1)
    world = at_rest(node("n0"), node("n1"), *guarded, running("b", "n1"))
    result = drain(world, ["n0", "n1"], DrainOptions(force=True, timeout=100))
    assert [(each.drained, each.timed_out) for each in result.nodes] == [(False, True), (True, False)]
    assert (result.drained, result.seconds, pod_names(world)) == (False, 130, ["a"])


@pytest.mark.parametrize(
    ("options", "expected", "took"),
    [
        (DrainOptions(timeout=20), ["grace-period"], 20),
        (DrainOptions(timeout=20, grace_period=5), [], 5),
        (DrainOptions(grace_period=0), [], 0),
    ],
)
def test_grace_period_and_timeout(options, expected, took):
    result = drain(crowded(deployment("web")), ["n0"], options)
    assert (causes(result), result.seconds) == (expected, took)


def test_overlapping_budgets_fail_one_pod_while_the_others_go():
    budgets = [budget(name, "web", maxUnavailable=1) for name in "ab"]
    world = crowded(deployment("web"), deployment("api"), *budgets)
    result = drain(world, ["n0"], DrainOptions())
    assert (causes(result), result.seconds, ready_nodes(world, "api")) == (
        ["overlapping-budgets"],
        30,
        ["n1"],
    )


def test_disabling_eviction_passes_budgets_by():
    world = crowded(deployment("web"), budget("b", "web", minAvailable=1))
    assert drain(world, ["n0"], DrainOptions(disable_eviction=True)).drained


@pytest.mark.parametrize(("policy", "drained"), [("IfHealthyBudget", False), ("AlwaysAllow", True)])
def test_an_unready_pod_under_a_budget_that_is_not_met(policy, drained):
    sick = with_conditions(running("a", "n0", labels={"app": "web"}), Ready="False")
    world = crowded(sick, budget("b", "web", minAvailable=1, unhealthyPodEvictionPolicy=policy))
    assert drain(world, ["n0"], FORCE).drained is drained


def test_a_finalizer_keeps_kubectl_waiting():
    world = crowded(with_meta(running("a", "n0"), finalizers=["example.com/hold"]))
    assert causes(drain(world, ["n0"], FORCE)) == ["finalizer"]


def test_so_does_a_dead_node():
    world = at_rest(with_conditions(node("n0"), Ready="Unknown"), node("n1"), running("a", "n0"))
    assert causes(drain(world, ["n0"], FORCE)) == ["dead-node"]


def one_per_node(**limit):
    web = deployment("web", 2, affinity=anti_affinity("web"))
    return at_rest(node("n0", zone="a"), node("n1", zone="b"), web, budget("b", "web", **limit))


@pytest.mark.parametrize("surge", [0, 1, 5])
def test_an_upgrade_replaces_every_node(surge):
    world = one_per_node(maxUnavailable=1)
    result = rolling_upgrade(world, ["n0", "n1"], DrainOptions(), surge=surge)
    assert result.drained
    assert ready_nodes(world, "web") == [each.key for each in world.store.all(Node)] == ["n0-new", "n1-new"]


def test_an_upgrade_to_nodes_that_are_too_small_stalls_at_the_second():
    world = one_per_node(maxUnavailable=1)
    result = rolling_upgrade(
        world, ["n0", "n1"], DrainOptions(), surge=1, template=view(node("tiny", cpu="50m"))
    )
    assert (result.stalled.name, causes(result), result.added) == ("n1", ["budget"], ("n0-new", "n1-new"))
    assert world.store.get(Node, "n1-new").metadata.labels[ZONE] == "b"


def test_an_upgrade_loses_the_pods_that_its_selector_passed_over():
    result = rolling_upgrade(crowded(pod("a")), ["n0"], DrainOptions(pod_selector=parse_selector("app")))
    assert [loss.pod.key for loss in result.lost] == ["default/a"]


def test_a_successor_brings_the_static_pods_along():
    world = at_rest(node("n0"), with_meta(running("proxy-n0", "n0"), annotations={MIRROR: "1"}))
    rolling_upgrade(world, ["n0"], DrainOptions())
    assert pod_names(world) == ["proxy-n0-new"]


def test_a_fresh_node_keeps_what_belongs_to_the_pool():
    worn = [{"key": key, "effect": "NoSchedule"} for key in ("gpu", "node.kubernetes.io/disk-pressure")]
    labels = {"pool": "n0", "topology.topolvm.io/node": "n0"}
    old = view(
        with_conditions(day_old(node("n0", labels=labels, unschedulable=True, taints=worn)), Ready="False")
    )
    new = fresh_node(old, "n9")
    assert [new.metadata.labels[key] for key in (HOST, *labels)] == ["n9", "n0", "n9"]
    assert (new.ready, new.spec.unschedulable, new.metadata.uid) == (True, False, "")
    assert (list(map(str, new.spec.taints)), new.allocatable) == (["gpu:NoSchedule"], old.allocatable)
