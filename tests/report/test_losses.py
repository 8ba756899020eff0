"""The table of workloads against losses."""

import pytest

import bayplan
from bayplan.report import Style, render
from tests.support.answers import as_json, as_text, ask
from tests.support.builders import HOST, ZONE, deployment, node, priority_class, workload


def prefers(zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    weighted = {"weight": 100, "preference": term}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}}


def three_zones(name="api"):
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}
    return [
        *[node(f"n{zone}", zone=zone, cpu="8" if zone == "b" else "4") for zone in "abc"],
        workload("DaemonSet", "agent"),
        deployment("big", cpu="5"),
        deployment(name, affinity=prefers("a")),
        deployment(
            "web", 3, topologySpreadConstraints=[spread | {"labelSelector": {"matchLabels": {"app": "web"}}}]
        ),
    ]


def each_zone(cluster, **options):
    return ask("fail", cluster, each=ZONE, fixes=False, runs=1, **options)


def table(answer):
    return [
        (it.object.rpartition("/")[2], it.domain[-1], it.blocking, it.ready, it.min_ready, it.down_seconds)
        for it in answer.impacts
    ]


def test_the_worst_comes_first_and_a_daemon_set_is_left_out():
    answer = each_zone(three_zones())
    assert table(answer) == [
        ("big", "b", True, 0, 0, None),
        # 50s until it is noticed, 5m of toleration, and 10s to start.
        ("api", "a", False, 1, 0, 360),
        *[("web", zone, False, 3, 2, 0) for zone in "bac"],
    ]
    assert as_json(answer)["impacts"][1] == {
        "object": "Deployment/default/api",
        "domain": f"{ZONE}=a",
        "blocking": False,
        "ready": 1,
        "desired": 1,
        "minReady": 0,
        "downSeconds": 360,
        "recoverySeconds": 360,
    }


def test_only_each_has_the_table():
    answer = ask("fail", three_zones(), "na")
    assert answer.impacts is None
    assert "impacts" not in as_json(answer)


def test_what_a_change_did_before_the_loss_does_not_count():
    recreated = deployment(
        "api", affinity=prefers("a"), image="app:2", fields={"strategy": {"type": "Recreate"}}
    )
    answer = each_zone(three_zones(), change=recreated)
    (hit,) = [each for each in answer.impacts if each.object.endswith("/api")]
    assert (hit.domain, hit.down_seconds, hit.recovery_seconds) == (f"{ZONE}=a", 360, 360)


def test_a_preempted_workload_worked_until_it_was_preempted():
    cluster = [
        *[node(f"n{zone}", zone=zone, cpu=cpu) for zone, cpu in zip("abc", "442", strict=True)],
        priority_class("high", 100),
        deployment("first", cpu="3", priorityClassName="high", affinity=prefers("a")),
        deployment("victim", cpu="2", affinity=prefers("b")),
    ]
    answer = each_zone(cluster)
    assert ("victim", "a", False, 1, 0, 10) in table(answer)
    said = {it.summary for loss in answer.losses if loss.domain[-1] == "a" for it in loss.findings}
    assert "It has no working pod for 10s: there is only one replica." in said


def test_a_loss_says_what_its_verdict_hangs_on():
    cluster = [*three_zones()[:3], deployment("own", cpu="5", schedulerName="other")]
    answer = each_zone(cluster[:3], change=cluster[3])
    assert {each.verdict for each in answer.losses} == {"unknown"}
    for loss in as_json(answer)["losses"]:
        assert [each["object"] for each in loss["notModelled"]] == ["Deployment/default/own"]


def words(text):
    return [line.split() for line in text.splitlines()]


def test_three_zones_are_columns():
    answer = each_zone(three_zones())
    lines = words(as_text(answer))
    first = lines.index(["WORKLOAD", "b", "a", "c"])
    assert list(map(" ".join, lines[first + 1 : first + 4])) == [
        "Deployment/default/big 0/1 stays down ! - -",
        "Deployment/default/api - 1/1 down 6m -",
        "Deployment/default/web 3/3 dips to 2 3/3 dips to 2 3/3 dips to 2",
    ]
    comment = b"".join(render(answer, "markdown", Style())).decode()
    assert "| Workload | b | a | c |" in comment
    assert "| Deployment/default/big | 0/1 stays down, blocks |" in comment


@pytest.fixture(scope="module")
def many_hosts():
    names = [f"ip-10-0-{number}-100.us-east-2.compute.internal" for number in range(12)]
    pinned = deployment("a-rather-long-name-for-a-pinned-workload", nodeSelector={HOST: names[7]})
    cluster = bayplan.load([*map(node, names), pinned, deployment("web", 12)])
    return bayplan.fail(cluster, each=HOST, fixes=False, runs=1)


def test_many_hosts_leave_each_workload_its_worst(many_hosts):
    lines = words(as_text(many_hosts))
    name, worst = "Deployment/default/a-rather-long-name-for-a-pinned-workload", many_hosts.losses[0].nodes[0]
    assert [name, "1", "1", "0/1", "for", "good", worst] in lines
    assert next(line for line in lines if line[:1] == ["Deployment/default/web"])[2:5] == ["0", "12/12", "-"]


def test_the_tables_fit_80_columns_and_cut_no_name(many_hosts, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for answer in many_hosts, each_zone(three_zones("x" * 50)):
        text = as_text(answer)
        assert max(map(len, text.splitlines())) <= 80
        assert {each.object for each in answer.impacts} <= set(text.split())
