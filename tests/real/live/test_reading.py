"""One cluster, read live, from a snapshot and from kubectl's dump."""

import json

import pytest

from bayplan.objects import reads
from bayplan.objects.kinds import is_custom
from tests.real.live.clusters import DEPLOY, apply, bayplan, kubeconfig, open_shop, token_of
from tests.real.live.proxy import Proxy
from tests.snapshot.shop import MARKER, workloads
from tests.support.builders import deployment, pod, write

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reading")


@pytest.fixture(scope="module")
def proxy(module_plane):
    open_shop(module_plane)
    module_plane.create(pod("waiting", cpu="64"))
    # More than a page.
    for number in range(510):
        module_plane.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"n{number}"}})
    with Proxy(module_plane) as started:
        yield started


def account(proxy, folder, name, role):
    proxy.plane.kubectl("create", "serviceaccount", name)
    proxy.plane.kubectl(
        "create", "clusterrolebinding", name, "--clusterrole", role, f"--serviceaccount=default:{name}"
    )
    return kubeconfig(proxy.plane, folder / name, {"token": token_of(proxy.plane, name)}, proxy.url)


@pytest.fixture(scope="module")
def ways(proxy, folder):
    """The arguments for each way to the cluster. Live, it is read under exactly the role in deploy/."""
    plane = proxy.plane
    plane.kubectl("apply", "-f", DEPLOY / "reader.yaml")
    live = "--kubeconfig", account(proxy, folder, "reader", "bayplan-reader")
    served = plane.kubectl("api-resources", "-o", "name").stdout.split()
    kinds = [need.resource.qualified_plural for kind, need in reads.RESOURCES.items() if not is_custom(kind)]
    kinds = [each for each in kinds if each in served]
    dump = plane.kubectl("get", "-A", "-o", "json", ",".join([*kinds[::-1], "secrets", "configmaps"])).stdout
    assert MARKER in dump
    (folder / "dump.json").write_text(dump)
    for name, source in ("snapshot.json", live), ("cleaned.json", ("-c", folder / "dump.json")):
        done = bayplan("snapshot", *source, folder / name)
        assert (done.returncode, done.stderr) == (0, "")
    return [live, *[("-c", folder / name) for name in ("snapshot.json", "cleaned.json", "dump.json")]]


def without_sources(value):
    if isinstance(value, dict):
        return {key: without_sources(item) for key, item in value.items() if key != "source"}
    return [without_sources(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("question", "change", "code"),
    [
        pytest.param(["plan"], workloads(), 0, id="unchanged"),
        pytest.param(
            ["plan", "--timeline"], [*workloads("second"), deployment("big", cpu="3")], 1, id="changed"
        ),
        pytest.param(["drain", "a", "b", "--ignore-daemonsets"], [], 1, id="drain"),
        pytest.param(["explain"], [], 1, id="explain"),
    ],
)
def test_the_answer_is_the_same_every_way(question, change, code, ways, folder):
    flags = ("-f", write(folder / "change.json", *change)) if change else ()
    answers = []
    for way in ways:
        done = bayplan(*question, *way, *flags, "-o", "json")
        said = [line for line in done.stderr.splitlines() if not line.startswith("progress: ")]
        assert (done.returncode, said, MARKER in done.stdout) == (code, [], False)
        answer = without_sources(json.loads(done.stdout))
        # A dump lacks the server's version, so the evidence for the release differs.
        answer["assumptions"] = [each for each in answer["assumptions"] if not each.startswith("Played as")]
        answers.append(answer)
    live, snapshot, cleaned, dump = (each.pop("dump") for each in answers)
    assert (live, snapshot["basis"], cleaned["basis"]) == (None, "recorded", dump["basis"])
    assert dump["takenAt"] <= snapshot["takenAt"]
    assert answers[:-1] == [answers[-1]] * 3


def test_no_marker_is_in_a_snapshot_or_a_report(ways, folder):
    for name in "snapshot.json", "cleaned.json":
        assert MARKER not in (folder / name).read_text()
    # The API server's refusal of a change to a running pod quotes the difference.
    patch = 'pod/db-0={"spec":{"containers":[{"name":"main","args":["other"]}]}}'
    for output in "text", "markdown", "html":
        done = bayplan("plan", *ways[0], "--patch", patch, "--timeline", "-v", "-o", output)
        assert (done.returncode, MARKER in done.stdout + done.stderr) == (1, False)


@pytest.mark.sample
def test_it_only_reads_in_pages_and_never_secrets(ways, proxy):
    assert {method for method, _, _ in proxy.seen} == {"GET"}
    assert proxy.count(200, "continue=")
    assert not [path for _, path, _ in proxy.seen if "secrets" in path]


def test_what_rbac_forbids_is_unknown(ways, proxy, folder):
    role = json.loads(proxy.plane.kubectl("get", "clusterrole/bayplan-reader", "-o", "json").stdout)
    rules = [rule for rule in role["rules"] if rule["apiGroups"] != ["policy"]]
    apply(proxy.plane, role | {"metadata": {"name": "no-budgets"}, "rules": rules})
    config = account(proxy, folder, "limited", "no-budgets")
    assert "PodDisruptionBudget" in bayplan("snapshot", folder / "limited.json.gz", kubeconfig=config).stderr
    node = proxy.plane.kubectl("get", "pod/db-0", "-o", "jsonpath={.spec.nodeName}").stdout
    for way in ("--kubeconfig", config), ("-c", folder / "limited.json.gz"):
        done = bayplan("drain", node, "--pod-selector", "app=db", *way, "-o", "json")
        listed = [each["object"] for each in json.loads(done.stdout)["notModelled"]]
        assert (done.returncode, listed) == (3, ["PodDisruptionBudget/*"])
