"""No option that is given twice drops a value in silence, but for kubectl's own."""

import json

import click
import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from tests.support.builders import budget, deployment, nodes, running, write

# Two values that the option takes, where numbers will not do.
VALUES = {"--timeout": ("1m", "2m")}
REQUIRED = {"replay": ["--jobs", "1"], "serve": ["--scheduler-name", "1"]}
KUBECTLS = {"-n", "--context", "--kubeconfig", "-o", "--dry-run", "--cascade", "--field-manager"}
KUBECTLS |= {"--grace-period", "--timeout", "--skip-wait-for-delete-timeout"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stuck = deployment("db", namespace="data"), budget("db", "db", namespace="data", minAvailable=1)
    others = deployment("web", 2, namespace="shop"), running("bare", "n0")
    write(tmp_path / "cluster.json", *nodes(2), *stuck, *others)
    return lambda line: CliRunner().invoke(bayplan, f"{line} -c cluster.json", catch_exceptions=False)


@pytest.mark.parametrize("name", bayplan.commands)
def test_every_option_of_one_value_speaks_up(name, capsys):
    command, silent = bayplan.commands[name], set()
    options = [each for each in command.params if isinstance(each, click.Option)]
    for option in (each for each in options if not (each.is_flag or each.multiple)):
        flag = option.opts[0]
        first, second = getattr(option.type, "choices", VALUES.get(flag, "12"))[:2]
        try:
            command.make_context(name, [*REQUIRED.get(name, ()), flag, first, flag, second])
            said = capsys.readouterr().err
        except click.UsageError as error:
            said = error.message
        if f"{flag} takes one value" not in said:
            silent.add(flag)
    assert silent <= KUBECTLS | {"--workers", "--runs", "--tries"}


@pytest.mark.parametrize("line", ["-n data -n shop", "-n shop --namespace=data"])
def test_check_takes_every_namespace(run, line):
    result = run(f"check {line} --no-fixes --seed 0 -o json")
    totals = {each["check"]: each["total"] for each in json.loads(result.stdout)["checks"]}
    assert (result.exit_code, totals["rollout"]) == (1, 2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check -l app=db -lapp=web", "-l takes one value, and is given 2. Write one: a=1,b=2"),
        ("fail -l a=1 --selector a=2", "'a in (1,2)'"),
        ("fail --each zone --each host", "once for each"),
        ("plan --seed 1 --seed 2", "--runs"),
        ("explain --seed 1 --seed 2", "Keep one."),
        ("size --like n0 --price n0=1 --price n0=2", "--price for 'n0' takes one value"),
        ("snapshot -o a.json -o b.json", "-o takes one value"),
    ],
)
def test_values_that_cannot_both_count_are_refused(run, line, words):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    "line",
    ["plan --seed 1 --seed=1", "plan -n data -n shop --restart deploy/web", "plan -o json -o text"],
)
def test_the_same_value_or_an_override_as_in_kubectl_passes(run, line):
    result = run(line)
    assert (result.stdout[:2], result.stderr) == ("OK", "")


def test_a_value_may_begin_with_a_dash(run):
    assert run("drain n1 --pod-selector app=web --grace-period -1").exit_code == 0


def test_the_arguments_of_a_fix_can_be_appended(run):
    result = run("size --like n0 --max n0=1 --max n0=2")
    assert result.exit_code == 0
    assert result.stderr == "warning: --max for 'n0' takes one value, so only the last counts: n0=2\n"


@pytest.mark.parametrize(("flags", "code"), [("--force --force=false", 1), ("--force=false --force", 0)])
def test_the_last_value_of_a_flag_counts(run, flags, code):
    assert run(f"drain n0 --pod-selector app!=db --no-fixes {flags}").exit_code == code


@pytest.mark.parametrize(
    ("first", "second", "is_used"),
    [("", "", False), ("a=1:", "", False), ("a=1,b=2:", "a=1:", False), ("", "a=1:", True)],
)
def test_a_kubelet_configuration_that_a_later_one_hides_is_named(run, tmp_path, first, second, is_used):
    for name in "one.json", "two.json":
        config = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        (tmp_path / name).write_text(json.dumps(config))
    said = run(f"plan --kubelet-config {first}one.json --kubelet-config {second}two.json").stderr
    assert ("one.json:1: this kubelet configuration is not used" not in said) == is_used
