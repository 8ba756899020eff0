"""The names of the package, the words of its errors, and `Change`."""

import ast
import inspect
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import bayplan
from bayplan.api.argument_names import naming_arguments
from bayplan.cli.commands import bayplan as command
from tests.support.builders import deployment, nodes, write

FUNCTIONS = {name: each for name in bayplan.__all__ if inspect.isfunction(each := getattr(bayplan, name))}
SCALED = {"deploy/web": {"spec": {"replicas": 3}}}


@pytest.fixture(scope="module")
def cluster():
    return bayplan.load(nodes(2), deployment("old"))


def test_a_type_checker_sees_the_same_names():
    tree = ast.parse(Path(bayplan.__file__).read_text())
    imports = (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom))
    seen = {name.asname: each.module.removeprefix("bayplan.") for each in imports for name in each.names}
    assert seen == bayplan._HOMES


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_is_marked_public_and_can_be_sent_to_a_process(name):
    assert hasattr(FUNCTIONS[name], "__wrapped__")
    assert pickle.loads(pickle.dumps(FUNCTIONS[name])) is FUNCTIONS[name]


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() & command.commands.keys()))
def test_each_flag_of_a_question_is_told_by_its_argument(name):
    taken = {each for it in (name, "load") for each in inspect.signature(FUNCTIONS[it]).parameters}
    reworded = naming_arguments(FUNCTIONS[name])
    for option in command.commands[name].params:
        # Messages use the short flag, and none names these two.
        if option.name in taken - {"sources", "fixes", "configs"} and option.opts[0].startswith("-"):
            assert reworded(f"Add {option.opts[0]}.") == f"Add `{option.name}`."


@pytest.mark.parametrize(
    ("line", "arguments", "with_flags", "with_arguments"),
    [
        (
            "drain a --reboot --surge 1",
            {"nodes": "a", "reboot": True, "surge": 1},
            "Leave out --surge and --with, or else --reboot.",
            "Leave out `surge` and `new_node`, or else `reboot`.",
        ),
        (
            "plan --set a=b",
            {"set": "a=b"},
            "--set is for a chart, and none is given. Add --chart PATH.",
            "`set` is for a chart, and none is given. Add `chart`.",
        ),
        (
            "plan --server-side",
            {"server_side": True},
            "-f, -k or --chart.",
            "`change`, `kustomize` or `chart`.",
        ),
        ("plan --patch deploy/old={", {"patch": "deploy/old={"}, """5}}'.""", """5}}'."""),
        ("size", {}, "Give --pool FILE or --like NODE.", "Give `pool` or `like`."),
    ],
)
def test_an_error_names_what_its_reader_wrote(cluster, tmp_path, line, arguments, with_flags, with_arguments):
    dump = write(tmp_path / "cluster.json", *nodes(1))
    assert CliRunner().invoke(command, [*line.split(), "-c", str(dump)]).stderr.endswith(f"{with_flags}\n")
    with pytest.raises(bayplan.InputError) as raised:
        FUNCTIONS[line.split()[0]](cluster, **arguments)
    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert str(error).endswith(with_arguments)
        assert "--" not in str(error)


@pytest.mark.parametrize(
    "message",
    [
        "give what `kubectl apply -f x --server-side` prints",
        "there is no node '--force'",
        'helm says: unknown flag "--set "',
        "Give the file that kube-scheduler's --config takes.",
        "dump with --show-managed-fields",
        "it reads dir/--force and --force.yaml and a--force",
    ],
)
def test_what_is_not_our_flag_stays(message):
    assert naming_arguments(bayplan.drain)(message) == message


def test_a_path_in_place_of_a_cluster():
    with pytest.raises(TypeError, match=r"plan\(\) first needs a cluster, as from bayplan.load"):
        bayplan.plan("cluster.json", "release.yaml")


def test_a_live_cluster_says_what_it_lacks():
    with pytest.raises(bayplan.InputError, match="Give a kubeconfig with `kubeconfig` or KUBECONFIG"):
        bayplan.load_live()


@pytest.mark.parametrize(
    "name", [name for name, each in FUNCTIONS.items() if "change" in inspect.signature(each).parameters]
)
def test_a_change_stands_for_the_arguments(cluster, name):
    own = {"drain": {"nodes": "n0"}, "fail": {"nodes": "n0"}, "size": {"like": "n0"}}.get(name, {})
    how = {"patch": SCALED, "delete": "deploy/old"}
    web = deployment("web", cpu="3")
    whole = FUNCTIONS[name](cluster, change=bayplan.Change(web, **how), **own).to_dict()
    assert whole == FUNCTIONS[name](cluster, change=web, **how, **own).to_dict()
    assert whole != FUNCTIONS[name](cluster, change=web, **own).to_dict()


def test_a_change_can_be_asked_about_again(cluster):
    change = bayplan.Change(iter([deployment("web")]), delete=iter(["deploy/old"]))
    assert pickle.loads(pickle.dumps(change)) == change
    first, second = bayplan.plan(cluster, change), bayplan.plan(cluster, change)
    assert "Deployment/default/old" in first.deleted
    assert first.to_dict() == second.to_dict()


def test_arguments_add_to_a_change_and_never_override_it(cluster):
    change = bayplan.Change(deployment("web"), delete="deploy/old")
    assert [each.desired for each in bayplan.plan(cluster, change, patch=SCALED).workloads] == [3]
    with pytest.raises(bayplan.InputError, match="`delete` is given both in the Change and beside it"):
        bayplan.plan(cluster, change, delete=[])
    assert not bayplan.plan(cluster, change.replaced(delete=[])).deleted
    assert bayplan.plan(cluster, change).deleted


def test_the_selector_of_a_change_chooses_manifests_where_the_questions_chooses_nodes(cluster):
    web, api = deployment("web"), deployment("api")
    web["metadata"]["labels"] = {"ship": "now"}
    change = bayplan.Change(web, api, selector="ship=now")
    answer = bayplan.drain(cluster, selector="kubernetes.io/hostname=n0", change=change)
    assert [each.object for each in answer.changes] == ["Deployment/default/web"]
    with pytest.raises(bayplan.InputError, match="`selector` is given both"):
        bayplan.plan(cluster, change, selector="a=b")


def test_a_misspelt_argument_of_a_change_is_refused_at_once():
    with pytest.raises(TypeError, match="'restarts'"):
        bayplan.Change(restarts="deploy/web")


def test_a_change_shows_no_value():
    change = bayplan.Change("a.yaml", {"data": "hunter2"}, chart="c", set="key=hunter2")
    assert repr(change) == "Change('a.yaml', {...}, chart='c', set=...)"
