"""Which program is taken to ship a change, what it objects to, and what it removes."""

import json

import pytest

import bayplan
from bayplan.simulation.clients.method import Merge
from tests.simulation.clients.charts import (
    annotated,
    as_hook,
    config,
    installed,
    job,
    labelled,
    names,
    needing,
    owned,
    rendered,
    shipment,
    written_by,
)
from tests.snapshot.snapshots import taken
from tests.support.answers import ask, found
from tests.support.builders import deployment, nodes, obj, pod, priority_class, with_meta
from tests.support.dumps import deployed, made

WEB, CACHE = deployment("web", image="app:2"), deployment("cache")
INSTANCE = "app.kubernetes.io/instance"


def applied(document):
    return annotated(document, **{"kubectl.kubernetes.io/last-applied-configuration": json.dumps(document)})


def definition(kind):
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": "example.com", "scope": "Namespaced", "versions": [version]}
    spec["names"] = {"kind": kind, "plural": f"{kind.lower()}s"}
    return obj(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.example.com", spec=spec
    )


def server_side(manager):
    return deployed(written_by(deployment("web"), manager, fields={"f:spec": {"f:replicas": {}}}))


@pytest.mark.parametrize(
    ("live", "options", "way", "merge"),
    [
        (installed(operation="Apply"), {}, ("Helm 4", "upgrade"), Merge.SERVER_SIDE),
        (installed(operation="Update"), {}, ("Helm 3", "upgrade"), Merge.THREE_WAY),
        (installed(), {}, ("Helm", "upgrade"), Merge.SERVER_SIDE),
        ([], {}, ("Helm", "install"), Merge.SERVER_SIDE),
        (deployed(applied(deployment("web"))), {}, ("kubectl", "apply"), Merge.CLIENT_SIDE),
        (deployed(deployment("web")), {}, ("kubectl", "apply"), Merge.CLIENT_SIDE),
        (server_side("kubectl"), {}, ("kubectl", "apply --server-side"), Merge.SERVER_SIDE),
        (server_side("pipeline"), {}, ("kubectl", "apply --server-side"), Merge.SERVER_SIDE),
        (installed(), {"server_side": True}, ("kubectl", "apply --server-side"), Merge.SERVER_SIDE),
        (installed(), {"field_manager": "me"}, ("kubectl", "apply"), Merge.CLIENT_SIDE),
    ],
)
def test_the_live_objects_show_who_ships_a_charts_output(tmp_path, live, options, way, merge):
    answer = ask("plan", [*nodes(1), *live], rendered(tmp_path, deployment("web")), **options)
    assert (shipment(answer)[:2], answer.played.manifests[0].method.merge) == (way, merge)


def test_a_plain_manifest_is_helms_until_kubectl_has_applied_it():
    top, *rest = installed()
    assert shipment(ask("plan", [*nodes(1), top, *rest], WEB)).tool == "Helm"
    assert shipment(ask("plan", [*nodes(1), applied(top), *rest], WEB)).tool == "kubectl"


@pytest.mark.parametrize(
    ("operation", "verdict"), [("Update", "ok"), ("Apply", "blocked"), (None, "unknown")]
)
def test_what_only_helm_3_takes_hangs_on_the_version(tmp_path, operation, verdict):
    change = rendered(tmp_path, WEB, config("new") | {"bogus": 1})
    answer = ask("plan", [*nodes(1), *installed(operation=operation)], change)
    assert answer.verdict == verdict
    assert any("bogus" in each.reason for each in answer.not_modelled) == (operation is None)


def test_a_template_needs_a_name(tmp_path):
    change = rendered(tmp_path, WEB, with_meta(config(""), generateName="a-"))
    assert "resource name may not be empty" in ask("plan", nodes(1), change).findings[0].message


@pytest.mark.parametrize(("operation", "says"), [("Update", "Helm removes"), ("Apply", "server-side apply")])
def test_a_count_that_the_chart_leaves_out_drops(tmp_path, operation, says):
    top, *rest = installed(replicas=3)
    top = written_by(top, operation=operation, fields={"f:spec": {"f:replicas": {}}})
    answer = ask("plan", [*nodes(1), top, *rest], rendered(tmp_path, deployment("web", None)))
    assert found(answer) == [("replicas-dropped", "web", True, False)]
    assert says in answer.findings[0].message


def test_helm_marks_its_objects_but_not_its_hooks(tmp_path):
    change = rendered(tmp_path, WEB, as_hook(config("first")))
    store = ask("plan", nodes(1), change, release="shop").played.world.store
    web, hook = store.find("Deployment", "default/web"), store.find("ConfigMap.", "default/first")
    assert web.metadata.labels["app.kubernetes.io/managed-by"] == "Helm"
    assert web.metadata.annotations["meta.helm.sh/release-name"] == "shop"
    assert (hook.metadata.labels, list(hook.metadata.annotations)) == ({}, ["helm.sh/hook"])


@pytest.mark.parametrize(
    ("live", "says"),
    [
        (made(config("settings")), 'missing key "meta.helm.sh/release-name": must be set to "shop"'),
        (owned(config("settings"), "other"), 'must equal "shop": current value is "other"'),
    ],
)
def test_an_object_that_is_not_the_releases_stops_everything(tmp_path, live, says):
    change = rendered(tmp_path, WEB, config("settings"), as_hook(job()))
    answer = ask("plan", [*nodes(1), *installed(), live], change)
    assert found(answer) == [("object-refused", "settings", True, True)]
    assert says in answer.findings[0].message
    assert sorted(names(shipment(answer).halt.unsent)) == ["migrate", "web"]


def test_an_object_is_adopted_once_it_has_the_marks(tmp_path):
    cluster, change = [*nodes(1), *installed(), made(config("a"))], rendered(tmp_path, WEB, config("a"))
    marks = {key: owned(config("a"))["metadata"][key] for key in ("labels", "annotations")}
    assert ask("plan", cluster, change, patch={"configmap/a": {"metadata": marks}}).verdict == "ok"
    assert ask("plan", cluster, change, delete="configmap/a").verdict == "ok"
    assert ask("plan", cluster, change, previous=[WEB, config("a")]).verdict == "ok"


def test_a_new_release_may_not_take_anothers_objects(tmp_path):
    cluster = [*nodes(1), *installed(labels={INSTANCE: "shop"}), *installed("cache")]
    answer = ask("plan", cluster, rendered(tmp_path, labelled(WEB, **{INSTANCE: "next"}), config("a")))
    assert (found(answer), answer.deleted) == ([("object-refused", "web", True, True)], ())


def test_a_hand_written_cluster_is_not_held_to_helms_marks(tmp_path):
    answer = ask("plan", [*nodes(1), deployment("web")], rendered(tmp_path, WEB), release="shop")
    assert (answer.verdict, shipment(answer).operation) == ("ok", "upgrade")


def test_a_whole_release_deletes_what_it_no_longer_renders(tmp_path):
    kept = annotated(owned(config("data")), **{"helm.sh/resource-policy": "keep"})
    marks = owned(config("x"))["metadata"]["annotations"]
    bystanders = [
        made(annotated(config("copy"), **marks)),
        written_by(owned(config("mirrored")), "reflector", "Update"),
        made(labelled(config("of-a-template"), **{"app.kubernetes.io/managed-by": "Helm"})),
        as_hook(owned(config("hook"))),
        owned(config("theirs"), "other"),
    ]
    cluster = [*nodes(1), *installed(), *installed("cache"), kept, *bystanders]
    answer = ask("plan", cluster, rendered(tmp_path, WEB, config("new")))
    assert (names(shipment(answer).removed), names(shipment(answer).kept)) == (["cache"], ["data"])
    assert [ref.partition("/")[0] for ref in answer.deleted] == ["Deployment", "Pod", "ReplicaSet"]
    assert any("taken to be all of it" in each for each in answer.assumptions)


def test_one_template_deletes_nothing_unless_the_previous_manifests_are_given(tmp_path):
    cluster, change = [*nodes(1), *installed(), *installed("cache")], rendered(tmp_path, WEB)
    answer = ask("plan", cluster, change)
    assert answer.deleted == ()
    assert any("Deployment/default/cache stays" in each for each in answer.assumptions)
    assert "Deployment/default/cache" in ask("plan", cluster, change, previous=[WEB, CACHE]).deleted
    assert ask("plan", cluster, change, previous=[WEB]).deleted == ()


def test_the_previous_manifests_name_a_release_whose_objects_are_all_renamed(tmp_path):
    for change in rendered(tmp_path, deployment("front")), deployment("front"):
        answer = ask("plan", [*nodes(1), *installed()], change, previous=[WEB])
        assert (shipment(answer).release, names(shipment(answer).removed)) == ("shop", ["web"])


@pytest.mark.parametrize("key", [True, False])
def test_a_snapshot_keeps_what_helm_goes_by(tmp_path, key):
    kept = annotated(owned(config("data")), **{"helm.sh/resource-policy": "keep"})
    snapshot = taken(tmp_path, *nodes(1), *installed(), *installed("cache"), kept, key=key)
    told = shipment(ask("plan", snapshot, rendered(tmp_path, WEB, as_hook(job()))))
    assert (told.release, names(told.hooks)) == ("shop", ["migrate"])
    assert (names(told.removed), names(told.kept)) == (["cache"], ["data"])


def test_a_removed_secret_is_missed_although_secrets_were_not_read(tmp_path):
    change = rendered(tmp_path, deployment("web", **needing("db")))
    cluster = [*nodes(1), *installed(**needing("db"), nodeSelector={"kubernetes.io/os": "linux"})]
    rolling = rendered(tmp_path, deployment("web", **needing("db"), hostname="new"), name="next.yaml")
    assert ask("plan", cluster, change, previous=[WEB]).verdict == "ok"
    answer = ask("plan", cluster, rolling, previous=[WEB, config("db", "Secret")])
    assert found(answer) == [("config-missing", "web", True, True)]
    assert "no longer renders it" in answer.findings[0].message


@pytest.mark.parametrize("has_labels", [True, False])
def test_two_releases_of_one_chart_are_told_apart(tmp_path, has_labels):
    def of(release, document):
        return labelled(document, **{INSTANCE: release}) if has_labels else document

    cluster = [*nodes(1), owned(config("a-old"), "a"), owned(config("c-old"), "c")]
    documents = []
    for release in "ab":
        cluster += installed(f"{release}-web", release)
        documents += [("templates/web.yaml", of(release, deployment(f"{release}-web")))]
        documents += [("templates/new.yaml", of(release, config(f"{release}-new")))]
    answer = ask("plan", cluster, rendered(tmp_path, *documents))
    assert [each.release for each in answer.played.shipments] == ["a", "b"]
    assert (answer.verdict, answer.deleted) == ("ok", ("ConfigMap/default/a-old",))


def test_a_refused_create_ends_an_upgrade_and_a_refused_update_does_not(tmp_path):
    cluster = [*nodes(1), *installed(), *installed("cache"), owned(config("a"))]
    after = as_hook(job(), "post-upgrade")
    halt = shipment(ask("plan", cluster, rendered(tmp_path, WEB, config("a"), config("BAD"), after))).halt
    assert (names(halt.unsent), names(halt.unremoved)) == (["web", "migrate"], ["cache"])
    bad = labelled(config("a"), bad="not a value")
    halt = shipment(ask("plan", cluster, rendered(tmp_path, WEB, bad, after))).halt
    assert (names(halt.unsent), names(halt.unremoved)) == (["migrate"], ["cache"])


def test_helm_sends_by_kind_and_knows_no_runtime_class(tmp_path):
    change = rendered(tmp_path, pod("p", priorityClassName="high"), priority_class("high", 5))
    assert ask("plan", nodes(1), change).verdict == "ok"
    runtime = obj("node.k8s.io/v1", "RuntimeClass", "fast", handler="fast")
    answer = ask("plan", nodes(1), rendered(tmp_path, runtime, pod("p", runtimeClassName="fast")))
    assert found(answer) == [("object-refused", "p", True, True)]


def test_only_crds_serve_a_kind_in_time_and_only_at_an_install(tmp_path):
    cluster, thing = [*nodes(1), made(definition("Other"))], obj("example.com/v1", "Thing", "one")
    in_crds = rendered(tmp_path, ("crds/thing.yaml", definition("Thing")), thing, WEB)
    assert "blocked" not in ask("plan", cluster, in_crds).verdict
    upgrade = ask("plan", [*cluster, *installed()], in_crds)
    assert (upgrade.verdict, names(shipment(upgrade).skipped)) == ("blocked", ["things.example.com"])
    answer = ask("plan", cluster, rendered(tmp_path, ("templates/crds/a.yaml", definition("Thing")), thing))
    assert "ensure CRDs are installed first" in answer.findings[0].message


def test_kubectl_is_warned_of_a_new_kind_and_a_late_class():
    cluster, thing = [*nodes(1), made(definition("Other"))], obj("example.com/v1", "Thing", "one")
    change = [definition("Thing"), thing, pod("p", priorityClassName="high"), priority_class("high", 5)]
    first, second = (
        each.message for each in ask("plan", cluster, change).warnings if "kubectl" in each.message
    )
    assert "Thing/default/one" in first
    assert "PriorityClass/high comes after it" in second


def test_kubectl_prunes_what_it_applied_where_it_applies():
    def ours(document):
        return made(applied(labelled(document, team="a")))

    cluster = [
        *nodes(1),
        *map(ours, (config("old"), config("far", namespace="other"), config("account", "ServiceAccount"))),
        made(labelled(config("created"), team="a")),
        made(applied(config("unlabelled"))),
    ]
    answer = ask("plan", cluster, labelled(WEB, team="a"), prune_selector="team=a")
    assert answer.deleted == ("ConfigMap/default/old",)
    assert sorted(names(shipment(answer).kept)) == ["account", "created", "far"]
    refused = [labelled(each, team="a") for each in (WEB, config("BAD"))]
    assert ask("plan", cluster, refused, prune_selector="team=a").deleted == ()
    with pytest.raises(bayplan.InputError, match="`prune` together with `server_side`"):
        ask("plan", cluster, labelled(WEB, team="a"), prune_selector="team=a", server_side=True)


def test_a_hand_written_object_counts_as_applied():
    cluster = [*nodes(1), labelled(CACHE, team="a")]
    answer = ask("plan", cluster, with_meta(WEB, labels={"team": "a"}), prune_selector="team=a")
    assert "Deployment/default/cache" in answer.deleted


def test_a_manifest_without_a_namespace_goes_where_its_release_is(tmp_path):
    def in_shop(name):
        live = owned(config(name, namespace="shop"))
        return annotated(live, **{"meta.helm.sh/release-namespace": "shop"})

    bare = config("bare") | {"metadata": {"name": "bare"}}
    change = rendered(tmp_path, config("named", namespace="shop"), bare)
    cluster = [*nodes(1), made(obj("v1", "Namespace", "shop")), in_shop("named"), in_shop("bare")]
    answer = bayplan.plan(bayplan.load(cluster), [change, bare | {"metadata": {"name": "beside"}}], seed=0)
    assert answer.deleted == ()
    assert {each.given.key for each in answer.played.applied} == {"shop/named", "shop/bare", "default/beside"}
