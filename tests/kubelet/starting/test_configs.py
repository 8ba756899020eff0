"""Missing ConfigMaps, Secrets and keys, and containers that must not run as root."""

import pytest

from bayplan.findings.rows import why_unready
from bayplan.kubelet.starting import uses
from bayplan.manifests.snapshot_header import Snapshot
from tests.kubelet.starting.needs import (
    CASES,
    ROOT,
    THERE,
    containing,
    items,
    mounting,
    projecting,
    secret,
    settings,
    variable,
    variables,
    web,
)
from tests.support.answers import as_text, ask, found, row
from tests.support.builders import node, nodes, obj, pod, with_meta, workload
from tests.support.dumps import deployed, made
from tests.support.stage import add, at_rest, the_pod

NEEDS_DB = variable("secretKeyRef", "db", "password")
BLOCKED = [("config-missing", "web", True, True)]


def listed(*kinds):
    """What a live read says of itself."""
    return Snapshot(read=frozenset(kinds)).document()


def by_name(name):
    return made(obj("v1", "Secret", name, "default"))


def stuck(message, reason="CreateContainerConfigError"):
    def mutate(document):
        state = {"waiting": {"reason": reason, "message": message}}
        document["status"] = {
            "phase": "Pending",
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": [{"name": "main", "state": state}],
        }

    return mutate


def about_configs(answer):
    return [each for each in answer.assumptions if "Secret/" in each or "ConfigMap/" in each]


@pytest.mark.parametrize("name", CASES)
def test_what_a_kubelet_says(name):
    spec, message = CASES[name]
    started = the_pod(at_rest(node("n0"), *THERE, pod(name, nodeName="n0", **spec)), name)
    assert (started.ready, why_unready(started)[1]) == (not message, message)


def test_a_pod_starts_once_all_that_it_needs_is_there():
    world = at_rest(node("n0"), secret(), pod("a", **NEEDS_DB))
    add(world, secret("other"))
    assert why_unready(the_pod(world, "a")) == ("CreateContainerConfigError", 'secret "db" not found')
    add(world, secret("db", password="x"))
    assert the_pod(world, "a").ready


def test_a_waiting_pod_tells_of_its_next_fault():
    answer = ask("plan", [node("n0"), secret(), web(NEEDS_DB)], [secret("db")])
    assert [each.summary.rpartition(", as ")[2] for each in answer.findings] == [
        "the Secret db has no key password."
    ]


@pytest.mark.parametrize(
    ("cluster", "verdict", "said"),
    [
        pytest.param([], "ok", ["Secret/default/db"], id="not read"),
        pytest.param([secret()], "blocked", [], id="another is there"),
        pytest.param(
            [with_meta(secret(), namespace="shop")], "ok", ["Secret/default/db"], id="only elsewhere"
        ),
        pytest.param([listed("Secret.")], "blocked", [], id="a live read"),
        pytest.param([by_name("db")], "ok", ["the key password of Secret/default/db"], id="only its name"),
        pytest.param([made(secret("db"))], "blocked", [], id="without the key"),
        pytest.param(deployed(web(NEEDS_DB, "api")), "ok", [], id="in use"),
        pytest.param([secret(), *deployed(web(NEEDS_DB, "api"))], "ok", [], id="in use, beside another"),
        pytest.param(
            [listed("Secret."), *deployed(web(NEEDS_DB, "api"))], "blocked", [], id="in use, and gone"
        ),
        pytest.param(
            deployed(web(NEEDS_DB, "api"), mutate=stuck('secret "db" not found')),
            "blocked",
            [],
            id="a kubelet says that it is missing",
        ),
    ],
)
def test_absent_is_not_missing(cluster, verdict, said):
    answer = ask("plan", [node("n0"), *cluster], [web(NEEDS_DB)])
    assert answer.verdict == verdict
    assert about_configs(answer) == [
        f"The input does not show {each}, which is assumed to exist." for each in said
    ]


def test_a_secret_in_the_change_does_not_show_that_secrets_were_read():
    assert ask("plan", nodes(1), [secret(), web(NEEDS_DB)]).verdict == "ok"


def test_a_drain_names_nothing_that_pods_depended_on_already():
    answer = ask("drain", [*nodes(2), web(NEEDS_DB, replicas=2)], "n0")
    assert (answer.verdict, about_configs(answer)) == ("ok", [])


@pytest.mark.parametrize("name", ["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"])
def test_what_every_namespace_has(name):
    answer = ask(
        "plan", [node("n0"), settings()], [web(projecting(configMap={"name": name, "items": items("a")}))]
    )
    assert (answer.verdict, about_configs(answer)) == ("ok", [])


def test_a_token_is_filled_in():
    token = obj("v1", "Secret", "db", "default", type="kubernetes.io/service-account-token")
    token = with_meta(token, annotations={"kubernetes.io/service-account.name": "default"})
    assert ask("plan", nodes(1), [token, web(variable("secretKeyRef", "db", "token"))]).verdict == "ok"


@pytest.mark.parametrize("kept", [slice(None), slice(2, None)], ids=["a whole dump", "only pods"])
def test_a_deletion_warns_and_a_drain_reveals_it(kept):
    cluster = [*nodes(2), made(secret("db", password="x")), *deployed(web(NEEDS_DB))[kept]]
    deleted = ask("plan", cluster, delete="secret/db")
    assert (deleted.verdict, [each.code for each in deleted.findings]) == ("ok", ["restart-will-fail"])
    drained = ask("drain", cluster, "n0", delete="secret/db")
    assert [(each.code, each.summary.rpartition(", as ")[2]) for each in drained.findings] == [
        ("config-missing", "the Secret db is deleted.")
    ]


def test_a_manifest_that_drops_a_key_in_use_is_unknown_if_the_secret_was_not_read():
    change = [secret("db"), web(NEEDS_DB, replicas=2)]
    answer = ask("plan", [node("n0"), *deployed(web(NEEDS_DB))], change)
    assert (answer.verdict, answer.findings[0].code) == ("unknown", "config-missing")


def test_a_patch_says_nothing_of_the_other_keys_of_a_secret_known_by_name():
    patch = {"secret/db": {"stringData": {"user": "x"}}}
    assert ask("plan", [node("n0"), by_name("db")], [web(NEEDS_DB)], patch=patch).verdict == "ok"


@pytest.mark.parametrize(
    ("spec", "state", "starts"),
    [
        pytest.param(NEEDS_DB, stuck('secret "db" not found'), True, id="it says so"),
        pytest.param(NEEDS_DB, stuck(f"digest:{'1' * 32}"), True, id="its message is digested"),
        pytest.param(
            mounting(secret={"secretName": "db"}), stuck("", "ContainerCreating"), True, id="a volume"
        ),
        pytest.param(NEEDS_DB, stuck("image will run as root"), False, id="another config error"),
        pytest.param(NEEDS_DB, stuck("", "ImagePullBackOff"), False, id="its image"),
    ],
)
def test_a_dumped_pod_starts_once_its_secret_appears(spec, state, starts):
    cluster = [node("n0"), *deployed(web(spec), mutate=state)]
    assert row(ask("plan", cluster, [secret("other")]), "web").ready == 0
    answer = ask("plan", cluster, [secret("db", password="x"), web(spec, replicas=2)])
    assert row(answer, "web").ready == (2 if starts else 0)


@pytest.mark.parametrize(
    "cluster",
    [
        pytest.param(deployed(web(NEEDS_DB), mutate=stuck('secret "db" not found')), id="dumped"),
        pytest.param([secret(), web(NEEDS_DB)], id="hand-written"),
    ],
)
def test_explain_names_the_cause(cluster):
    (finding,) = ask("explain", [node("n0"), *cluster], "deploy/web", seed=None).findings
    assert (finding.code, finding.blocking, finding.related) == (
        "config-missing",
        True,
        ("Secret/default/db",),
    )
    assert finding.details[0] == 'CreateContainerConfigError: secret "db" not found.'


def test_explain_names_what_a_pod_may_be_waiting_for():
    cluster = deployed(web(mounting(secret={"secretName": "db"})), mutate=stuck("", "ContainerCreating"))
    (finding,) = ask("explain", [node("n0"), *cluster], "deploy/web", seed=None).findings
    assert finding.code == "not-ready"
    assert finding.details[0].startswith("It may be waiting for Secret/default/db")


def test_a_pod_that_finds_no_node_is_told_of_its_secret_too():
    answer = ask("plan", [node("n0"), secret()], [web(NEEDS_DB, nodeSelector={"pool": "none"})])
    assert [each.code for each in answer.findings] == ["config-missing", "unschedulable"]


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet", "Job"])
def test_other_kinds(kind):
    assert found(ask("plan", [*nodes(2), secret()], [workload(kind, "web", **NEEDS_DB)])) == BLOCKED


def test_a_rollout_keeps_its_old_pods():
    answer = ask("plan", [node("n0"), secret(), web(containing(), replicas=2)], [web(NEEDS_DB, replicas=2)])
    assert (found(answer), row(answer, "web").ready) == (BLOCKED, 2)


@pytest.mark.parametrize(
    ("spec", "summaries"),
    [
        (
            variables("secretRef", "tokn"),
            ["Correct the Secret tokn to token.", "Mark the Secret tokn as optional."],
        ),
        (
            variable("secretKeyRef", "token", "DB_PASSWD"),
            [
                "Use the key db-password in place of DB_PASSWD.",
                "Mark the key DB_PASSWD of token as optional.",
            ],
        ),
        (
            projecting(secret={"name": "token", "items": items("db-pasword")}),
            ["Correct the key db-pasword to db-password.", "Mark the key db-pasword of token as optional."],
        ),
        (mounting(secret={"secretName": "unlike"}), ["Mark the Secret unlike as optional."]),
        (
            containing(securityContext=ROOT),
            ["Set runAsUser to 65532.", "Set runAsNonRoot to false for main."],
        ),
    ],
)
def test_fixes(spec, summaries):
    answer = ask("plan", [node("n0"), secret(**{"db-password": "hunter2"})], [web(spec)])
    (finding,) = answer.findings
    assert [fix.summary for fix in finding.fixes] == summaries
    assert not any(fix.objects for fix in finding.fixes)
    assert "hunter2" not in as_text(answer, verbose=True)


def test_no_document_is_parsed_where_nothing_could_be_wrong(monkeypatch, no_look_ahead):
    parsed = []
    monkeypatch.setattr(uses, "uses_of_spec", lambda spec: parsed.append(spec) or uses.NO_USES)
    plain = [pod(f"p{index}") for index in range(20)]
    ask("plan", [*nodes(3), *plain], [web(containing(), "plain", 20), web(NEEDS_DB, replicas=20)])
    assert len(parsed) == 1
