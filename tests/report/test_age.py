"""Every answer about a dump says how old the dump is."""

import json
import os
import pickle
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from tests.cli.test_reports import OWN, QUESTIONS
from tests.live.servers import Server, kubeconfig
from tests.support.answers import as_json
from tests.support.builders import deployment, node, nodes, write
from tests.support.dumps import made

OLD = "2026-01-01T00:00:00Z"


def reporting(name, heartbeat, status="True"):
    dumped = made(node(name), OLD)
    dumped["status"]["conditions"] = [{"type": "Ready", "status": status, "lastHeartbeatTime": heartbeat}]
    return dumped


def dump_of(*sources):
    return as_json(bayplan.explain(bayplan.load(*sources)))["dump"]


@pytest.mark.parametrize(
    ("objects", "time", "basis"),
    [
        (
            [reporting("a", "2026-05-20T10:02:00Z"), reporting("b", "2026-05-20T10:00:00Z")],
            "10:02",
            "heartbeat",
        ),
        ([reporting("a", "2026-05-20T12:02:00+02:00")], "10:02", "heartbeat"),
        (
            [reporting("a", "2026-05-20T10:02:00Z"), made(node("b"), "2026-05-20T10:05:00Z")],
            "10:05",
            "heartbeat",
        ),
        pytest.param(
            [reporting("a", OLD), made(node("b"), "2026-05-20T10:05:00Z")],
            *("10:05", "newest-timestamp"),
            id="no kubelet keeps the heartbeat",
        ),
        pytest.param(
            [reporting("a", "2026-05-20T10:02:00Z", "Unknown"), made(node("b"), "2026-05-20T10:05:00Z")],
            *("10:05", "newest-timestamp"),
            id="a dead node's says nothing of later times",
        ),
        ([reporting("a", None), made(node("b"), "2026-05-20T10:05:00Z")], "10:05", "newest-timestamp"),
    ],
)
def test_a_dump_is_dated_by_its_objects(objects, time, basis):
    assert dump_of(objects) == dump_of(objects[::-1]) == {"takenAt": f"2026-05-20T{time}:00Z", "basis": basis}


def test_a_manifest_beside_a_dump_does_not_make_it_younger():
    web = deployment("web")
    web["metadata"]["creationTimestamp"] = "2026-05-30T00:00:00Z"
    assert dump_of(made(node("a"), OLD), web)["takenAt"] == OLD


def test_what_is_written_by_hand_has_no_age():
    answer = bayplan.plan(bayplan.load(nodes(1)), deployment("web"))
    assert as_json(answer)["dump"] is None
    assert not any("The dump" in answer.render(each) for each in ("text", "markdown", "html"))


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_question_tells_it_in_every_format(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.utime(
        write(tmp_path / "c.json", *(reporting(f"n{n}", "2026-05-20T10:02:03Z") for n in (0, 1))), (0, 0)
    )
    (tmp_path / "jobs.csv").write_text("name,arrival,duration,cpu\na,0,60,1\n")
    line = f"{name} -c c.json {OWN.get(name, '')} --report a.json --report a.md --report a.html"
    text = CliRunner().invoke(command, line).stdout
    for report in text, (tmp_path / "a.md").read_text("utf-8"), (tmp_path / "a.html").read_text("utf-8"):
        assert "The dump is 11 days old: it was taken about 2026-05-20 10:02 UTC." in report
    assert json.loads((tmp_path / "a.json").read_text())["dump"]["takenAt"] == "2026-05-20T10:02:03Z"


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ("2025-12-31T22:00:00Z", "dated 2026-01-01 00:00 UTC, which is ahead of this machine's clock."),
        ("2025-12-31T23:58:00Z", "less than an hour old: its newest timestamp is 2026-01-01 00:00 UTC."),
        ("2026-01-01T02:00:00+01:00", "up to 1 hour old"),
        ("2026-01-02T23:59:00Z", "up to 47 hours old"),
        ("2026-01-03", "up to 2 days old"),
    ],
)
def test_the_words_follow_the_clock_and_json_does_not(now, said, monkeypatch):
    answer = bayplan.explain(cluster=bayplan.load(made(node("a"), OLD)))
    saved, before = pickle.dumps(answer), answer.render("json")
    monkeypatch.setenv("BAYPLAN_NOW", now)
    assert f"The dump is {said}" in pickle.loads(saved).render()
    assert answer.render("json") == before


def test_without_the_variable_it_is_the_clock(monkeypatch):
    monkeypatch.delenv("BAYPLAN_NOW")
    then = datetime.now(UTC) - timedelta(days=3, hours=1)
    assert (
        bayplan.explain(bayplan.load(reporting("a", then.isoformat()), made(node("b"), OLD))).dump.age.days
        == 3
    )


def test_a_variable_that_is_no_time(monkeypatch, tmp_path):
    monkeypatch.setenv("BAYPLAN_NOW", "today")
    result = CliRunner().invoke(command, ["explain", "-c", str(write(tmp_path / "c.json", made(node("a"))))])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "BAYPLAN_NOW is 'today', which is not a time" in result.stderr


@pytest.mark.parametrize("heartbeat", ["9999-12-31T23:59:59-10:00", "0001-01-01T00:00:00+10:00"])
def test_a_time_at_the_end_of_the_calendar(heartbeat):
    assert "The dump is " in bayplan.explain(bayplan.load(reporting("a", heartbeat))).render()


def test_a_snapshot_records_its_time_and_keeps_it(tmp_path):
    first, second = str(tmp_path / "first.json"), str(tmp_path / "second.json")
    began = datetime.now(UTC).replace(microsecond=0)
    with Server() as server:
        config = kubeconfig(tmp_path / "config", server.url)
        assert CliRunner().invoke(command, ["snapshot", "--kubeconfig", str(config), first]).exit_code == 0
        assert bayplan.explain(bayplan.load_live(config)).dump is None
    CliRunner().invoke(command, ["snapshot", "-c", first, second])
    dump = bayplan.explain(bayplan.load(first)).dump
    assert dump.basis == "recorded"
    assert began <= dump.taken_at <= datetime.now(UTC)
    assert dump_of(second) == dump_of(first)


def test_cleaning_a_dump_does_not_make_it_younger(tmp_path):
    dump, cleaned = write(tmp_path / "c.json", reporting("a", "2026-05-20T10:02:00Z")), tmp_path / "s.json"
    CliRunner().invoke(command, ["snapshot", "-c", str(dump), str(cleaned)])
    assert dump_of(cleaned) == {"takenAt": "2026-05-20T10:02:00Z", "basis": "heartbeat"}
