"""What every answer can do, whichever question it is to."""

import importlib
import inspect
import itertools
import json
import pickle
import pkgutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.cli.usage import QuestionCommand
from bayplan.report import FORMATS
from bayplan.results.answers import SIMULATION
from bayplan.results.row import Row
from tests.support.builders import deployment, nodes

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP, RELEASE = str(EXAMPLES / "shop/cluster.yaml"), str(EXAMPLES / "shop/release.yaml")
QUESTIONS = {
    "plan": lambda shop: bayplan.plan(shop, RELEASE, seed=0),
    "explain": lambda shop: bayplan.explain(shop, "deploy/web", change=RELEASE, seed=0),
    "drain": lambda shop: bayplan.drain(shop, "node-a", rolling=True, seed=0),
    "fail": lambda shop: bayplan.fail(shop, each="kubernetes.io/hostname", seed=0),
    "size": lambda shop: bayplan.size(shop, RELEASE, like="node-a", seed=0),
    "check": bayplan.check,
    "autoscaled": lambda _: bayplan.plan(bayplan.load(EXAMPLES / "karpenter/cluster.yaml"), seed=0),
}


@pytest.fixture(scope="module")
def shop():
    return bayplan.load(SHOP, namespace="shop")


def assert_alike(copy, answer):
    assert type(copy) is type(answer)
    for format, verbose, timeline in itertools.product(FORMATS, (False, True), (False, True)):
        style = {"verbose": verbose, "timeline": timeline}
        assert copy.render(format, **style) == answer.render(format, **style)
    for name, _ in inspect.getmembers(type(answer), lambda it: isinstance(it, property | cached_property)):
        assert getattr(copy, name) == getattr(answer, name)
    assert (copy.findings, repr(copy)) == (answer.findings, repr(answer))


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_pickled_answer_says_all_that_it_did(shop, question):
    answer = QUESTIONS[question](shop)
    data = pickle.dumps(answer)
    assert b"bayplan.simulation" not in data
    assert_alike(pickle.loads(pickle.dumps(pickle.loads(data))), answer)


def test_no_question_is_left_out():
    asked = {name for name, each in command.commands.items() if isinstance(each, QuestionCommand)}
    assert asked - QUESTIONS.keys() == {"replay"}


def test_a_replay_can_be_pickled(tmp_path):
    (tmp_path / "jobs.csv").write_text("name,arrival,duration,cpu\na,0,60,1\nb,5,60,4\n")
    answer = bayplan.replay(bayplan.load(nodes(1)), tmp_path / "jobs.csv")
    assert_alike(pickle.loads(pickle.dumps(answer)), answer)


@dataclass(frozen=True, kw_only=True, eq=False)
class Census(bayplan.Outcome):
    world: object = field(metadata=SIMULATION, repr=False)

    @cached_property
    def release(self):
        return self.world.api.release.version


def test_a_new_type_of_answer_needs_no_code(shop):
    outcome = QUESTIONS["plan"](shop)
    own = {name: getattr(outcome, name) for name in outcome.__dataclass_fields__}
    answer = Census(**own, world=outcome.played.world)
    assert_alike(pickle.loads(pickle.dumps(answer)), answer)


def test_another_process_reads_a_pickle(shop):
    answer = QUESTIONS["plan"](shop)
    code = (
        "import pickle, sys; sys.stdout.buffer.write(pickle.load(sys.stdin.buffer).render('html').encode())"
    )
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(answer), capture_output=True)
    assert done.stdout.decode() == answer.render("html")


def test_a_pickle_holds_no_secret():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "hunter2"}}
    web = deployment("web", cpu="99")
    web["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    cluster = bayplan.load(nodes(1))
    for answer in bayplan.plan(cluster, [secret, web]), bayplan.explain(cluster, change=[secret, web]):
        assert b"hunter2" not in pickle.dumps(answer)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("flags", [(), ("verbose", "timeline")])
def test_render_is_what_the_command_prints(shop, format, flags):
    line = ["plan", "-c", SHOP, "-n", "shop", "-f", RELEASE, "--seed=0", "-o", format]
    printed = CliRunner().invoke(command, [*line, *(f"--{each}" for each in flags)]).stdout
    answer = QUESTIONS["plan"](shop)
    assert answer.render(format, **dict.fromkeys(flags, True)) == printed
    if format == "json":
        assert answer.to_dict(timeline=bool(flags)) == json.loads(printed)


def test_rendered_text_is_the_same_on_any_terminal(shop, monkeypatch):
    answer = QUESTIONS["plan"](shop)
    plain = answer.render()
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys, "stdout", None)
    assert answer.render() == plain


def test_a_format_that_there_is_not(shop):
    with pytest.raises(bayplan.InputError, match="'yaml' is no format"):
        QUESTIONS["plan"](shop).render("yaml")


def test_only_ok_is_ok(shop):
    answer = QUESTIONS["plan"](shop)
    verdicts = ("ok", "blocked", "unknown")
    assert [answer.replaced(verdict=each).ok for each in verdicts] == [True, False, False]


def test_every_type_of_result_can_be_imported():
    for module in pkgutil.iter_modules(importlib.import_module("bayplan.results").__path__):
        for name, each in vars(importlib.import_module(f"bayplan.results.{module.name}")).items():
            if isinstance(each, type) and issubclass(each, Row | bayplan.Answer) and each is not Row:
                assert getattr(bayplan, name) is each
