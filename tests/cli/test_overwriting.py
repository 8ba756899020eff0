"""No output replaces an input or another output."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from bayplan.report.files import is_among
from tests.support.builders import deployment, nodes, write

OUTPUTS = ("--trace", "--write-fix")
PLAN = "plan -c cluster.json -f web.json"
QUESTIONS = {
    name: each for name, each in bayplan.commands.items() if name not in ("snapshot", "serve", "example")
}
PLUGIN = """
from bayplan.plugins import Plugin
import {helper}

class Flat(Plugin):
    name = "Flat"

    def score(self, *_):
        return 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    write(tmp_path / "cluster.json", *nodes(1))
    write(tmp_path / "web.json", deployment("web", cpu="5"))
    # Reading it would fail, so a refusal for another reason has come before any work.
    Path("precious").write_text("{")
    return tmp_path


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


def refusal(line):
    before = contents()
    result = CliRunner().invoke(bayplan, line, catch_exceptions=False)
    assert (result.exit_code, result.stdout, contents()) == (2, "", before)
    return result.stderr


def shell(line):
    command = f"{shlex.quote(sys.executable)} -m bayplan {line}"
    return subprocess.run(command, shell=True, capture_output=True, text=True)


def file_options(command):
    return [each.opts[-1] for each in command.params if isinstance(each.type, click.Path)]


@pytest.mark.parametrize(
    ("name", "given", "output"),
    [
        (name, given, output)
        for name, command in QUESTIONS.items()
        for output in file_options(command)
        for given in (*file_options(command), "--kubelet-config")
        if output in OUTPUTS and given not in (*OUTPUTS, "--report")
    ],
)
def test_every_file_option_of_every_question(name, given, output):
    line = f"{name} -c cluster.json {given} precious {output} ./precious"
    assert f"./precious: {output} never changes the input" in refusal(line)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(
    ("given", "target"),
    [
        pytest.param("--kubelet-config pool=gpu:precious", "precious", id="after a selector"),
        pytest.param("", "cluster.json.key", id="a snapshot's key"),
        pytest.param("-f link", "precious", id="the input is a link"),
        pytest.param("-f precious", "link", id="the output is a link"),
        pytest.param("-f precious", "hard", id="a hard link"),
        pytest.param("-f manifests", "manifests/deep/a.yaml", id="in a folder"),
        pytest.param("-f manifests", "precious", id="a folder links to it"),
        pytest.param("-f manifests", "base/b.yaml", id="a folder links to its folder"),
        pytest.param("", ".kube/config", id="the default kubeconfig"),
        pytest.param("", "second", id="in KUBECONFIG"),
    ],
)
def test_inputs_by_other_names(given, target, output, monkeypatch):
    for name in "manifests/deep/a.yaml", "base/b.yaml", ".kube/config", "second", "cluster.json.key":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("{")
    os.symlink("precious", "link")
    os.link("precious", "hard")
    os.symlink("../precious", "manifests/linked.yaml")
    os.symlink("../base", "manifests/base")
    monkeypatch.setenv("KUBECONFIG", f"first{os.pathsep}second")
    assert "never changes the input" in refusal(f"{PLAN} {given} {output} {target}")


@pytest.mark.parametrize(
    "user", [{"client-key": "precious"}, {"tokenFile": "precious"}, {"exec": {"command": "./precious"}}]
)
def test_what_a_kubeconfig_names(user):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:0"}}],
        "users": [{"name": "u", "user": user}],
    }
    Path("config").write_text(json.dumps(config))
    assert "never changes the input" in refusal("plan --kubeconfig config --trace precious")


@pytest.mark.parametrize("target", ["flat.py", "flat_helper.py"])
def test_a_plugin_and_what_it_imports(target):
    Path("flat.py").write_text(PLUGIN.format(helper="flat_helper"))
    Path("flat_helper.py").write_text("WEIGHT = 1\n")
    before = contents()
    done = shell(f"{PLAN} --plugin flat:Flat --trace {target}")
    assert (done.returncode, contents()) == (2, before)
    assert "never changes the input" in done.stderr


@pytest.mark.parametrize("trace", ["new.yaml", "./new.yaml", "dangling", "here/new.yaml"])
def test_two_outputs_that_do_not_exist_yet(trace):
    os.symlink("new.yaml", "dangling")
    os.symlink(".", "here")
    assert "go to the same file" in refusal(f"{PLAN} --write-fix new.yaml --trace {trace}")


@pytest.mark.parametrize(("trace", "words"), [("-", "needs a file"), ("none/t.json", "no such folder")])
def test_one_bad_output_stops_the_other(trace, words):
    assert words in refusal(f"{PLAN} --write-fix fixed.yaml --trace {trace}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan -c cluster.json -f - --write-fix web.json < web.json", "never changes the input"),
        ("plan -c cluster.json -f /dev/stdin --trace web.json < web.json", "never changes the input"),
        (f"{PLAN} --trace precious >> precious", "--trace and standard output go to the same file"),
        (f"{PLAN} --write-fix /dev/stdout >> precious", "go to the same file"),
        (f"{PLAN} >> web.json", "web.json: standard output is redirected to this input"),
        ("plan -c . >> web.json", "web.json: standard output is redirected to this input"),
        ("replay -c cluster.json --jobs precious >> precious", "redirected to this input"),
        ("replay -c cluster.json --jobs web.json --config precious >> precious", "redirected to this input"),
    ],
)
def test_redirections(line, words):
    before = contents()
    done = shell(line)
    assert (done.returncode, contents()) == (2, before)
    assert words in done.stderr


def test_no_verdict_on_an_input_that_the_shell_emptied():
    done = shell("plan -c cluster.json -c web.json > web.json")
    assert done.returncode == 2
    assert "restore it" in done.stderr


@pytest.mark.parametrize(
    "outputs",
    [
        "--trace precious --write-fix manifests/new.yaml > manifests/answer.json",
        "--trace /dev/null --write-fix /dev/null >> manifests/log 2>&1",
    ],
)
def test_what_replaces_no_input_is_written(outputs):
    os.mkdir("manifests")
    os.rename("web.json", "manifests/web.json")
    Path("manifests/log").write_text("An earlier answer\n")
    assert shell(f"plan -c cluster.json -f manifests {outputs}").returncode == 1


def test_a_dash_among_the_inputs_is_standard_input(monkeypatch):
    with open("precious") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert (is_among("precious", ["-"]), is_among("web.json", ["-"])) == (True, False)
