"""The command, its bad input and its reports."""

import json
import re

import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.report import Style, render
from tests.support.answers import validated
from tests.support.builders import ZONE, anti_affinity, deployment, node, obj, pod, write


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "cluster.json", node("a", zone="a"), deployment("web", 9, cpu="1"))
    write(tmp_path / "pools.json", node("small", cpu="2"), node("large", cpu="8"))
    write(tmp_path / "pod.json", pod("web"))
    write(tmp_path / "empty.json", obj("v1", "Node", "hollow"))
    write(tmp_path / "tainted.json", node("odd", taints=[{"key": "a", "effect": "Never"}]))
    return lambda line, **more: CliRunner().invoke(command, f"size -c cluster.json {line}", **more)


def test_the_json_answer(run):
    result = run("--pool pools.json --price small=1 --price large=5 --max small=9 --headroom 10% -o json")
    answer = validated(result.stdout)
    assert (result.exit_code, answer["add"], answer["lowerBound"]) == (0, {"small": 3}, 3)
    assert answer["pools"][0] == {"name": "small", "price": 1, "maximum": 9, "add": 3}


def test_pools_from_standard_input(run):
    result = run("--pool - -o json", input=json.dumps(node("piped", cpu="8")))
    assert validated(result.stdout)["add"] == {"piped": 1}


def test_too_low_a_maximum_exits_with_1(run):
    assert run("--like a --max a=1").exit_code == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give --pool FILE or --like NODE"),
        ("--like b", "there is no node 'b'"),
        ("--pool pod.json", "pod.json:5: Pod/default/web is no Node"),
        ("--pool empty.json", "the pool hollow has no cpu or no memory"),
        ("--pool tainted.json", "the API server would refuse the nodes of the pool odd"),
        ("--pool cluster.json --like a", "two pools are named a"),
        ("--pool pools.json --price 3", "Write POOL=NUMBER"),
        ("--pool pools.json --price smal=3", "The pools are small and large"),
        *[(f"--like a --price a={text}", "is no price") for text in ("0", "-1", "nan", "$3", "0,5", "1e999")],
        *[(f"--like a --max a={text}", "is no maximum") for text in ("-1", "1.5", "inf", "")],
        *[(f"--like a --headroom {text}", "cannot be kept") for text in ("100", "-1", "nan")],
        ("--like a --headroom some", "is not a percentage"),
        ("--like a --survive zone", f"The nearest labels: {ZONE}"),
        (f"--pool pools.json --survive {ZONE}", "the pool small has no label"),
        ("--like a --shrink", "--shrink only removes nodes"),
        ("--like a -l pool=a", "Add --shrink"),
        ("--shrink -l ' '", "the selector is empty"),
        ("--pool - -f -", "can be read only once"),
    ],
)
def test_bad_input(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("output", ["markdown", "html"])
def test_reports(run, output):
    added, removed = run(f"--like a -o {output}").stdout, run(f"--shrink -o {output}").stdout
    assert all(words in added for words in ("bayplan size", "Nodes to add", "is proved cheapest"))
    assert "Nodes that stay" in removed


@pytest.mark.parametrize("output", ["text", "markdown", "html"])
def test_a_name_stays_text(output):
    hostile = "<img src=x>\x1b[2J"
    copied = node("a")
    copied["metadata"] |= {"name": hostile, "uid": "1"}
    answer = bayplan.size(bayplan.load(copied), shrink=True)
    written = b"".join(render(answer, output, Style())).decode()
    assert answer.remove == (hostile,)
    assert "\x1b" not in written
    assert output == "text" or "<img" not in re.sub("`[^`]*`", "", written)


def test_what_is_not_cured_is_counted_as_in_the_headline():
    zones = [node(f"n{zone}", zone=zone) for zone in "ab"]
    apps = [deployment(f"app-{index}", 2, affinity=anti_affinity(f"app-{index}", ZONE)) for index in range(5)]
    answer = bayplan.size(bayplan.load(zones, apps), like="na", survive=ZONE)
    text = b"".join(render(answer, "text", Style())).decode()
    assert len(answer.unmet) == 10
    assert "cures 5 problems" in text
    assert "And 2 more not cured" in text


@pytest.mark.parametrize("cheapest", [True, False])
def test_a_bound_of_zero_is_not_told(cheapest):
    answer = bayplan.size(bayplan.load(node("a"), deployment("web", 5, cpu="1")), like="a")
    text = b"".join(render(answer.replaced(lower_bound=0, cheapest=cheapest), "text", Style())).decode()
    assert f"and is {'' if cheapest else 'not '}proved cheapest" in " ".join(text.split())
    assert "bound" not in text
