"""Which findings are new, and which block."""

import pytest

from tests.support.answers import ask, found, on, row
from tests.support.builders import deployment, dumped, node, nodes, pod, priority_class, running, workload

HUGE = deployment("huge", cpu="64")
RECREATE = {"strategy": {"type": "Recreate"}}


def test_a_change_that_fits_is_ok():
    answer = ask("plan", nodes(2), deployment("web", 3))
    assert (answer.verdict, found(answer)) == ("ok", [])
    web = row(answer, "web")
    assert (web.desired, web.ready, web.pending, web.updated, web.min_ready, web.seconds) == (
        3,
        3,
        0,
        3,
        0,
        10,
    )


def test_a_new_shortfall_blocks():
    answer = ask("plan", nodes(1), HUGE)
    assert (answer.verdict, found(answer)) == ("blocked", [("unschedulable", "huge", True, True)])
    assert row(answer, "huge").seconds is None


@pytest.mark.parametrize(
    ("existing", "options", "blocks"),
    [
        pytest.param(HUGE, {"change": deployment("web")}, False, id="another change is not to blame"),
        pytest.param(HUGE, {"change": HUGE}, True, id="the change applies it unchanged"),
        pytest.param(HUGE, {"patch": {"deploy/huge": {"spec": {"replicas": 2}}}}, True, id="it is patched"),
        pytest.param(HUGE, {}, True, id="no change and no uid"),
        pytest.param(dumped(HUGE), {}, False, id="no change, but it has a uid"),
        pytest.param(HUGE, {"change": deployment("web"), "strict": True}, False, id="strict spares the old"),
    ],
)
def test_an_old_finding(existing, options, blocks):
    answer = ask("plan", [*nodes(1), existing], **options)
    assert found(answer) == [("unschedulable", "huge", False, blocks)]
    assert answer.verdict == ("blocked" if blocks else "ok")


@pytest.mark.parametrize("question", ["drain", "fail"])
def test_an_old_finding_does_not_block_a_drain_or_an_outage(question):
    answer = ask(question, [*nodes(2), HUGE], "n0")
    assert (answer.verdict, found(answer)) == ("ok", [("unschedulable", "huge", False, False)])


def test_an_old_finding_that_worsens_is_new():
    answer = ask("drain", [*nodes(2), deployment("web", 3, cpu="3")], "n0")
    assert found(answer) == [("unschedulable", "web", True, True)]


def test_an_old_finding_that_is_cured_is_gone():
    answer = ask("plan", [*nodes(1), HUGE], node("big", cpu="64"))
    assert (found(answer, but=["trap-set"]), row(answer, "huge").ready) == ([], 1)


@pytest.mark.parametrize("strict", [False, True])
def test_a_dip_to_zero_blocks_only_under_strict(strict):
    old, new = (deployment("web", 2, fields=RECREATE, image=image) for image in ("app:1", "app:2"))
    answer = ask("plan", [*nodes(1), old], new, strict=strict)
    assert found(answer) == [("zero-ready", "web", True, strict)]
    assert "no ready pod for 40s: Recreate" in answer.findings[0].message
    assert (row(answer, "web").min_ready, row(answer, "web").ready) == (0, 2)


def test_victims_that_find_room_again_only_warn():
    cluster = [
        node("n0"),
        node("n1", cpu="2"),
        priority_class("high", 9),
        deployment("low", 2, cpu="1", **on("n0")),
    ]
    answer = ask("plan", cluster, deployment("big", cpu="3", priorityClassName="high"))
    assert (answer.verdict, found(answer, but=["trap-set"])) == ("ok", [("preempted", "low", True, False)])
    assert [(each.phase, each.node) for each in answer.pods if each.reason == "Preempted"] == [
        ("Failed", "n0")
    ]


def test_victims_that_find_no_room_block():
    cluster = [*nodes(1), priority_class("high", 9), deployment("low", 2, cpu="2")]
    answer = ask("plan", cluster, deployment("big", cpu="2", priorityClassName="high"))
    assert found(answer) == [("unschedulable", "low", True, True), ("preempted", "low", True, False)]


def test_a_bare_victim_is_lost_for_good():
    cluster = [*nodes(1), priority_class("high", 9), running("low", "n0", cpu="3")]
    answer = ask("plan", cluster, pod("big", cpu="3", priorityClassName="high"))
    assert found(answer) == [("pod-lost", "low", True, True)]


def test_a_daemonset_is_not_short_for_its_pods_on_lost_nodes():
    answer = ask("fail", [*nodes(3), workload("DaemonSet", "agent")], "n0")
    assert (answer.verdict, found(answer), row(answer, "agent").ready) == ("ok", [], 2)


def test_a_daemonset_that_was_short_is_no_worse_for_a_lost_node():
    cluster = [*nodes(2), node("tiny", cpu="50m"), workload("DaemonSet", "agent")]
    assert found(ask("fail", cluster, "n0")) == [("unschedulable", "agent", False, False)]


def test_min_ready_counts_from_the_first_rest():
    cluster = [*nodes(2), deployment("web", 4)]
    assert row(ask("plan", cluster), "web").min_ready == 4
    assert row(ask("plan", cluster, deployment("web", 4, image="app:2")), "web").min_ready == 3


def test_pods_lists_what_moved_and_what_is_not_ready():
    cluster = [
        *nodes(1),
        running("steady", "n0"),
        pod("placed"),
        pod("stuck", cpu="9"),
        running("doomed", "n0"),
    ]
    answer = ask("plan", cluster, pod("made"), delete="pod/doomed")
    assert [(each.name, each.node, each.ready, each.deleted, each.reason) for each in answer.pods] == [
        ("doomed", "n0", False, True, "Deleted"),
        ("made", "n0", True, False, None),
        ("placed", "n0", True, False, None),
        ("stuck", None, False, False, "Unschedulable"),
    ]
    assert answer.pods[-1].message.startswith("0/1 nodes are available: 1 Insufficient cpu.")
