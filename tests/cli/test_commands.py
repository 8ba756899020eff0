import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from bayplan.cli.options import duration
from tests.support.answers import validated
from tests.support.builders import deployment, nodes, pod, running, write

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "cluster.json", *nodes(2), deployment("web", 2), running("bare", "n0"))
    write(tmp_path / "huge.json", deployment("huge", cpu="9"))
    write(tmp_path / "foreign.json", pod("p", schedulerName="other"))
    return lambda line, **options: CliRunner().invoke(bayplan, line, catch_exceptions=False, **options)


@pytest.mark.parametrize(
    ("line", "code", "verdict"),
    [
        ("plan", 0, "ok"),
        ("plan -f huge.json", 1, "blocked"),
        ("plan -f foreign.json", 3, "unknown"),
        ("""plan --patch 'deploy/web={"spec":{"replicas":200}}'""", 1, "blocked"),
        ("explain -f huge.json deploy/huge", 1, "blocked"),
        ("drain n0", 1, "blocked"),
        ("drain n0 --force=true --timeout 5m --grace-period=5", 0, "ok"),
        ("drain node/n0 --force=false", 1, "blocked"),
        ("drain n0 --pod-selector app=web", 0, "ok"),
        ("drain n0 --force --strict", 1, "blocked"),
        ("fail n1 --runs 2 --timeline", 0, "ok"),
        ("fail --each kubernetes.io/hostname", 1, "blocked"),
    ],
)
def test_exit_code(run, line, code, verdict):
    result = run(f"{line} -c cluster.json -o json")
    assert (result.exit_code, validated(result.stdout)["verdict"], result.stderr) == (code, verdict, "")
    assert run(f"{line} -c cluster.json").stdout.startswith(verdict.upper())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan", "-c"),
        ("plan -c missing.json", "missing.json"),
        ("plan -c - -f -", "only once"),
        ("plan -c cluster.json -f -", "no Kubernetes object"),
        ("plan -c cluster.json --trace nowhere/trace.json", "cannot be written"),
        ("plan -c cluster.json --patch deploy/web={", "--patch"),
        ("drain -c cluster.json n0 --timeout 5", "90s"),
        ("drain -c cluster.json n00", "n0"),
        ("fail -c cluster.json linux", "write -l kubernetes.io/os=linux"),
        ("plan -c cluster.json --patch deploy/web={spec:{replicas:2}}", "in single quotes"),
        ("plan -c cluster.json huge.json", "-f for the change"),
        ("plan -c cluster.json -f huge.json foreign.json", "'foreign.json'. Each file needs an option"),
        ("replay -c cluster.json --jobs a.csv huge.json", "--jobs or --config"),
        ("explain -c cluster.json deploy web", "in one word: KIND/NAME"),
        ("size -c cluster.json --like n0 n1", "repeat it"),
        ("plan -c cluster.json -k .", "no kustomization.yaml"),
        ("plan -c cluster.json -R -f .", "always read recursively"),
        ("explain -c cluster.json -A", "every namespace"),
        ("drain -c cluster.json n0 --dry-run=server", "asks a live cluster"),
        ("size -c cluster.json --shrink --dry-run=server", "no question changes a cluster"),
        ("drain -c cluster.json n0 --forse", "--force"),
        ("plan -c cluster.json -o answer.json", "--report FILE"),
    ],
)
def test_bad_input_is_exit_2_on_stderr(run, line, words):
    result = run(line, input="")
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_warnings_go_to_stderr(run):
    result = run("plan -c cluster.json -f - -n shop -o json", input=json.dumps(pod("p", None, memory="512m")))
    assert "512Mi" in result.stderr
    assert ("shop", "p") in [(each["namespace"], each["name"]) for each in validated(result.stdout)["pods"]]


def test_a_finding_has_its_file_and_line(run):
    (finding,) = validated(run("plan -c cluster.json -f huge.json -o json").stdout)["findings"]
    assert finding["source"] == {"file": "huge.json", "line": 5}


def test_the_trace_has_a_track_for_each_node_and_controller(run):
    run("drain n0 --force -c cluster.json --trace trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {"Node/n0", "Node/n1", "kubelet", "kubectl"} <= {
        each["args"]["name"] for each in events if each["ph"] == "M"
    }
    spans = {(each["name"], each["ts"], each["dur"]) for each in events if each["ph"] == "X"}
    assert spans == {
        ("Terminating", 0, 30_000_000),
        ("Starting", 0, 10_000_000),
        ("Ready", 10_000_000, 20_000_000),
    }
    assert [each["args"]["ready"] for each in events if each["ph"] == "C"] == [2, 1, 2]


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("500ms", 0.5)]
)
def test_durations(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize("name", bayplan.commands)
def test_help_has_examples_that_parse_and_every_option_is_documented(name):
    command = bayplan.commands[name]
    examples = [
        line.partition(f"bayplan {name} ")[2] for line in command.help.splitlines() if "bayplan " in line
    ]
    assert examples
    for example in examples:
        assert command.make_context(name, shlex.split(example.partition(" > ")[0])).params
    pages = [ROOT / "docs/commands/options.md", *ROOT.glob(f"docs/**/{name}*.md")]
    page = "".join(each.read_text() for each in pages)
    assert [
        each.name
        for each in command.params
        if each.opts[0].startswith("-") and not re.search(rf"[` ]{each.opts[0]}\b", page)
    ] == []


def test_help_has_the_change_before_the_options_that_few_need(run):
    shown = run("plan --help").stdout
    assert shown.index("--cluster") < shown.index("--filename") < shown.index("--kubelet-config")
