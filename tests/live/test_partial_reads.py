"""A server that shows only some kinds, or some namespaces: what is read, and what that leaves unknown."""

import pytest
from click.testing import CliRunner

from bayplan import InputError, explain, load_live
from bayplan.cli.commands import bayplan
from bayplan.live.kubeconfig import find_context
from bayplan.live.reading import read_cluster
from bayplan.objects import reads
from bayplan.objects.kinds import is_custom
from tests.live.servers import Server, kubeconfig
from tests.support.answers import ask
from tests.support.builders import deployment, dumped, obj, running, workload

BUDGETS = "/apis/policy/v1/poddisruptionbudgets"
PROJECTS = "/apis/project.openshift.io/v1/projects"
NAMESPACES = ("shop", "bank", "vault")


def path_of(kind, namespace=""):
    need = reads.RESOURCES[kind]
    root = "/api/v1" if need.api_version == "v1" else f"/apis/{need.api_version}"
    return f"{root}{namespace and f'/namespaces/{namespace}'}/{need.resource.plural}"


def replicas(namespace, number):
    return workload("ReplicaSet", namespace, number, namespace=namespace, cpu="1")


def contents():
    for namespace in NAMESPACES:
        yield dumped(obj("v1", "Namespace", namespace))
        yield (owner := dumped(replicas(namespace, 2)))
        for number in range(2):
            labels = {"app": namespace}
            member = dumped(
                running(f"{namespace}-{number}", "n0", namespace=namespace, labels=labels, cpu="1")
            )
            reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": namespace, "controller": True}
            member["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
            yield member
    yield dumped(obj("v1", "ResourceQuota", "few", "shop", spec={"hard": {"pods": "3"}}))


class Cluster(Server):
    """It serves every built-in kind, also by namespace."""

    def __init__(self):
        super().__init__()
        for kind in reads.RESOURCES:
            if not is_custom(kind):
                self.lists.setdefault(path_of(kind), [])
        for each in contents():
            self.lists[path_of(each["kind"])].append(each)
        self.objects = {
            f"/api/v1/namespaces/{each['metadata']['name']}": each
            for each in self.lists[path_of("Namespace")]
        }

    def answer(self, path, query):
        root, _, rest = path.partition("/namespaces/")
        namespace, _, plural = rest.partition("/")
        if (items := self.lists.get(f"{root}/{plural}")) is None:
            return super().answer(path, query)
        return {"metadata": {}, "items": [it for it in items if it["metadata"]["namespace"] == namespace]}

    def confine(self, *own, also=(), kinds=None):
        """As RBAC would. `kinds` are those that are confined, and `also` is open in the whole cluster."""
        closed = set(map(path_of, kinds or reads.RESOURCES)) - set(also)

        def rule(request):
            root, _, rest = request.path.partition("/namespaces/")
            namespace, _, plural = rest.partition("/")
            foreign = rest and namespace not in own and (kinds is None or f"{root}/{plural}" in closed)
            return 403 if foreign or request.path in closed else None

        self.rule = rule


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("bayplan.live.client.pause", lambda *_: 0)
    with Cluster() as started:
        yield started


@pytest.fixture
def config(server, tmp_path):
    return kubeconfig(tmp_path / "config", server.url, namespace="shop")


@pytest.fixture
def read(config):
    return lambda namespace=None: read_cluster(find_context(config), namespace)


def bearing(answer):
    return answer.verdict, [each.object for each in answer.not_modelled if each.bears]


def test_every_kind_that_was_asked_for_is_read_even_if_it_is_not_served(read):
    header = read().header
    assert (header.read, header.unread, header.read_only_in) == (reads.RESOURCES.keys(), {}, {})


@pytest.mark.parametrize("status", [400, 404, 429, 500, 503])
def test_a_kind_that_fails_is_unread_and_the_rest_is_answered(status, server, read):
    server.rule = lambda request: status if request.path == BUDGETS else None
    reading = read()
    assert reading.header.unread == {
        "PodDisruptionBudget": f"reading poddisruptionbudgets fails with status {status}"
    }
    assert "PodDisruptionBudget" not in reading.header.read
    assert bearing(ask("plan", reading.sources, deployment("web"))) == ("ok", [])
    assert bearing(ask("drain", reading.sources, "n0")) == ("unknown", ["PodDisruptionBudget/*"])


def hang_up():
    raise ConnectionAbortedError


def test_a_kind_that_gets_no_answer_is_unread(server, read):
    server.rule = lambda request: hang_up() if request.path == BUDGETS else None
    assert read().header.unread == {"PodDisruptionBudget": "reading poddisruptionbudgets gets no answer"}


@pytest.mark.parametrize("fault", [hang_up, lambda: 401], ids=["goes down", "stops taking the credentials"])
def test_a_server_that_fails_halfway_gives_no_answer(fault, server, read):
    server.rule = lambda request: fault() if any(each.path == BUDGETS for each in server.requests) else None
    with pytest.raises(InputError, match="cannot read the cluster"):
        read()


def test_a_list_of_something_else_is_unread(server, read):
    server.lists[BUDGETS] = ["no object"]
    assert read().header.unread == {"PodDisruptionBudget": "reading poddisruptionbudgets gives no list"}


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_broken_api_group_loses_only_its_own_kinds(status, server, read):
    server.lists["/apis/metrics.k8s.io/v1beta1/pods"] = []
    server.rule = lambda request: (
        status if request.path.startswith(("/apis/policy/", "/apis/metrics")) else None
    )
    assert list(read().header.unread) == ["PodDisruptionBudget"]


def test_a_kind_is_read_although_its_group_is_not_described(server, read):
    server.rule = lambda request: 503 if request.path == "/apis/apps/v1" else None
    assert read().header.unread == {}


@pytest.mark.parametrize(
    ("also", "given", "expected"),
    [
        pytest.param([], None, {"shop"}, id="the context's"),
        pytest.param([], "bank", {"shop", "bank"}, id="that of -n too"),
        pytest.param([], "vault", {"shop"}, id="not a forbidden one"),
        pytest.param([path_of("Namespace")], None, {"shop", "bank"}, id="the listed ones"),
        pytest.param([PROJECTS], None, {"shop", "bank"}, id="OpenShift's projects"),
    ],
)
def test_a_confined_user_reads_their_own_namespaces(also, given, expected, server, read):
    if PROJECTS in also:
        server.lists[PROJECTS] = [{"metadata": {"name": name}} for name in ("shop", "bank")]
    server.confine("shop", "bank", also=also)
    reading = read(given)
    header, objects = reading.header, [each for source in reading.sources for each in source["items"]]
    assert header.read_only_in["Pod"] == header.read_only_in["PodDisruptionBudget"] == expected
    assert {"Pod", "Node"} <= header.unread.keys() - header.read
    assert sum(b'"kind":"Pod"' in bytes(each) for each in objects[1:]) == 2 * len(expected)


def test_a_kind_that_was_read_in_every_namespace_is_read(server, read):
    server.confine(*NAMESPACES, kinds=["Pod", "ReplicaSet"])
    header = read().header
    assert (header.unread, header.read) == ({}, reads.RESOURCES.keys())


def test_check_reads_every_namespace_that_it_is_given(server, tmp_path):
    server.confine("shop", "bank", kinds=["Pod", "Namespace"])
    config = kubeconfig(tmp_path / "elsewhere", server.url, namespace="vault")
    done = CliRunner().invoke(bayplan, ["check", "--kubeconfig", config, "-n", "bank", "-n", "shop"])
    assert "only in bank and shop" in done.stderr


def test_the_warning_says_where_a_kind_was_read(server, config):
    server.confine("shop", "bank", kinds=["Pod", "Node", "Namespace"])
    done = CliRunner().invoke(bayplan, ["plan", "--kubeconfig", config, "-n", "bank"])
    assert "could not be read, so they count as unknown: Node\n" in done.stderr
    assert "only in bank and shop, so elsewhere they count as unknown: Namespace, Pod\n" in done.stderr


@pytest.mark.parametrize(
    ("change", "verdict", "cause"),
    [
        pytest.param(replicas("shop", 1), "ok", None, id="fewer pods"),
        pytest.param(obj("v1", "ConfigMap", "c", "shop"), "ok", None, id="no pods"),
        pytest.param(replicas("shop", -1), "blocked", None, id="invalid"),
        pytest.param(replicas("shop", 3), "unknown", "Pod/*", id="a pod needs room"),
        pytest.param(replicas("vault", 1), "unknown", "ReplicaSet/*", id="another's namespace"),
        pytest.param(workload("DaemonSet", "d", namespace="shop"), "unknown", "Node/*", id="a DaemonSet"),
    ],
)
def test_a_confined_user_is_answered_where_nothing_hidden_matters(change, verdict, cause, server, read):
    server.confine("shop")
    found, causes = bearing(ask("plan", read().sources, change))
    assert (found, cause in causes if cause else not causes) == (verdict, True)


def test_with_only_other_peoples_pods_hidden_a_quota_still_blocks_and_a_drain_is_unknown(server, read):
    server.confine("shop", kinds=["Pod", "ReplicaSet", "ResourceQuota", "LimitRange"])
    sources = read().sources
    assert ask("plan", sources, replicas("shop", 4)).verdict == "blocked"
    assert bearing(ask("plan", sources, replicas("shop", 3))) == ("unknown", ["Pod/*"])
    assert bearing(ask("drain", sources, "n1")) == ("unknown", ["Pod/*"])


def test_with_all_pods_in_sight_only_the_namespace_of_the_change_matters(server, read):
    server.confine("shop", kinds=["Deployment", "ResourceQuota", "LimitRange", "PersistentVolumeClaim"])
    sources = read().sources
    assert bearing(ask("plan", sources, deployment("web", namespace="shop"))) == ("ok", [])
    assert ask("plan", sources, deployment("web", namespace="bank")).verdict == "unknown"


def test_python_gets_the_warnings_that_the_command_prints(server, config):
    server.rule = lambda request: 403 if request.path.startswith(BUDGETS) else None
    [warning] = (each.message for each in explain(load_live(config)).warnings if "Budget" in each.message)
    assert f"warning: {warning}\n" in CliRunner().invoke(bayplan, ["explain", "--kubeconfig", config]).stderr
