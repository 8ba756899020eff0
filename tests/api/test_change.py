"""How a change is shipped, as the arguments and the manifests' comments say it, and --restart."""

import gzip
import io
import sys

import pytest

import bayplan
from bayplan.errors import InputError
from tests.rendering.texts import printed
from tests.support.answers import as_json, ask, found, row
from tests.support.builders import deployment, nodes, obj, with_meta, workload
from tests.support.dumps import marked

WEB = with_meta(deployment("web"), labels={"app": "shop"})
TEXT = printed(settings=obj("v1", "ConfigMap", "settings"), web=deployment("web", cpu="9"))
TEMPLATES = {
    ("ConfigMap", "settings"): "shop/templates/settings.yaml",
    ("Deployment", "web"): "shop/templates/web.yaml",
}


def change_of(manifests, **options):
    return ask("plan", nodes(1), manifests, fixes=False, **options).played.question.change


def test_the_flags_reach_the_delivery(tmp_path):
    (tmp_path / "empty").write_text("\n")
    flags = {"server_side": True, "force_conflicts": True, "field_manager": "ci", "release": "shop"}
    delivery = change_of(WEB, previous=tmp_path / "empty", **flags).delivery
    assert ({name: getattr(delivery, name) for name in flags}, delivery.previous) == (flags, ())
    assert change_of(WEB).delivery.previous is None


@pytest.mark.parametrize(
    ("options", "prunes"),
    [
        ({"selector": "app=shop"}, False),
        ({"selector": "app=shop", "prune": True}, True),
        ({"prune_selector": "app=shop"}, True),
    ],
)
def test_a_selector_chooses_what_kubectl_applies(options, prunes):
    answer = ask("plan", nodes(1), [WEB, deployment("huge", cpu="9")], **options)
    assert (answer.verdict, answer.played.question.change.delivery.prune is not None) == ("ok", prunes)
    assert "leaves out Deployment/default/huge" in answer.warnings[0].message


def test_a_selector_does_not_choose_what_another_program_sends():
    assert len(change_of([WEB, deployment("other")], release="shop", selector="app=shop").objects) == 2


@pytest.mark.parametrize(
    ("question", "manifests", "options", "words"),
    [
        ("plan", WEB, {"force_conflicts": True}, "only works with `server_side`"),
        ("plan", WEB, {"prune": True}, "needs a selector"),
        ("plan", WEB, {"prune": True, "selector": " "}, "needs a selector"),
        ("plan", WEB, {"prune_selector": ""}, "needs a selector"),
        ("plan", WEB, {"prune_selector": "a", "selector": "b"}, "only one"),
        ("plan", WEB, {"selector": "app=other"}, "no manifest of the change matches"),
        ("plan", WEB, {"field_manager": "a" * 129}, "128 bytes"),
        ("plan", WEB, {"release": ""}, "`release` is empty"),
        ("plan", (), {"server_side": True}, "none are given"),
        ("plan", (), {"previous": []}, "none are given"),
        ("drain", WEB, {"prune": True, "selector": "app=shop"}, "`prune_selector`"),
    ],
)
def test_flags_that_do_not_go_together(question, manifests, options, words):
    with pytest.raises(InputError, match=words):
        ask(question, nodes(1), change=manifests, **options)


def test_an_unknown_argument_is_a_type_error():
    with pytest.raises(TypeError, match="serverside"):
        bayplan.plan(bayplan.load(nodes(1)), WEB, serverside=True)


SAVED = {
    "plain": TEXT.encode(),
    "by PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode()),
    "with no first separator": TEXT.removeprefix("---\n").encode(),
    "after a template of comments": f"---\n# Source: shop/templates/off.yaml\n# off\n{TEXT}".encode(),
    "after other line breaks": ("# \u2028\x85\u2029\n" * 9 + TEXT).encode(),
    "beyond one chunk": ("# filler\n" * 40_000 + TEXT).encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_source_comments_are_read_however_they_are_saved(content, tmp_path):
    own = b"---\n# Source: https://a.io/templates/a\n{apiVersion: v1, kind: Secret, metadata: {name: a}}"
    (tmp_path / "a.yaml").write_bytes(content)
    (tmp_path / "b.yaml").write_bytes(own)
    assert change_of(tmp_path).delivery.templates == TEMPLATES


def test_only_a_file_in_crds_has_one_comment_for_several_documents(tmp_path):
    a, b, c, d = (f"---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\n" for name in "abcd")
    text = f"---\n# Source: s/crds/x.yaml\n{a}{b}---\n# Source: s/templates/y.yaml\n{c[4:]}{d}"
    (tmp_path / "a.yaml").write_text(text)
    templates = {name: file for (_, name), file in change_of(tmp_path).delivery.templates.items()}
    assert templates == {"a": "s/crds/x.yaml", "b": "s/crds/x.yaml", "c": "s/templates/y.yaml"}


def test_a_line_is_given_only_with_the_file_that_has_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    piped = as_json(ask("plan", nodes(1), "-"))["findings"][0]["source"]
    assert piped == {"file": "shop/templates/web.yaml", "line": None}
    (tmp_path / "a.yaml").write_text(TEXT)
    saved = ask("plan", nodes(1), tmp_path / "a.yaml").findings[0].source
    assert str(saved) == f"{tmp_path}/a.yaml:{saved.line} (from shop/templates/web.yaml)"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_restart_replaces_every_pod_once(kind):
    cluster = [*nodes(2), workload(kind, "web", None if kind == "DaemonSet" else 2)]
    answer = ask("plan", cluster, restart=[f"{kind}/web", f"{kind}/default/web"])
    assert (answer.verdict, row(answer, "web").updated) == ("ok", 2)
    assert len(answer.played.journal.gone) == 2


def test_a_restart_needs_room_for_the_surge():
    answer = ask("plan", [*nodes(1), deployment("web", cpu="3")], restart="deploy/web")
    assert found(answer) == [("rollout-stalled", "web", True, True)]
    assert answer.findings[0].fixes


def test_a_restart_at_the_time_of_the_last_one_still_rolls():
    now = ask("plan", [*nodes(1), WEB]).played.world.clock.now.strftime("%Y-%m-%dT%H:%M:%SZ")
    restarted = marked(WEB, annotations={"kubectl.kubernetes.io/restartedAt": now})
    assert len(ask("plan", [*nodes(1), restarted], restart="deploy/web").played.journal.gone) == 1


def test_what_kubectl_does_not_restart():
    cluster = [*nodes(1), deployment("web", fields={"paused": True}), workload("ReplicaSet", "bare", 1)]
    paused = ask("plan", cluster, restart="deploy/web")
    assert paused.verdict == "blocked"
    assert "can't restart paused deployment" in paused.findings[0].message
    assert paused.findings[0].summary.startswith("kubectl refuses it")
    with pytest.raises(InputError, match=r'replicasets\.apps "bare" restarting is not supported'):
        ask("plan", cluster, restart="rs/bare")


def test_a_selector_may_name_the_labels_that_flux_adds():
    labels = {
        "kustomize.toolkit.fluxcd.io/name": "apps",
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    }
    cluster = [*nodes(1), *(with_meta(deployment(name), labels=labels) for name in ("web", "old"))]
    answer = ask("plan", cluster, deployment("web"), prune_selector="kustomize.toolkit.fluxcd.io/name=apps")
    assert [each for each in answer.deleted if each.startswith("Deployment")] == ["Deployment/default/old"]
