"""Snapshots need no cluster and no extra to be made from a dump, or to be asked."""

import gzip
import hashlib
import hmac
import json
import subprocess
import sys

import pytest
import yaml

import bayplan
from tests.snapshot.shop import FIXTURE, FORMAT_2, MARKER, others, secretive, workloads
from tests.snapshot.snapshots import json_patch, key_of, rolled, run, strategic, taken
from tests.support.answers import ask, on
from tests.support.builders import budget, deployment, dumped, node, obj, pod, write

EACH_FORMAT = pytest.mark.parametrize("fixture", [FIXTURE, FORMAT_2], ids=["format 1", "format 2"])


def items(**header):
    first, *rest = json.loads(FIXTURE.read_text())["items"]
    return [first | header, *rest]


def cleaned(tmp_path, *documents, flags=()):
    return json.loads(taken(tmp_path, *documents, flags=flags).read_text())["items"]


def test_format_1_is_as_documented():
    header, *objects = items()
    assert (header["format"], header["serverVersion"][:7], header["objects"]) == (1, "v1.34.3", len(objects))
    web = next(each for each in objects if each["kind"] == "Deployment")
    digest = hmac.new(header["salt"].encode(), f"{MARKER}-first".encode(), hashlib.sha256).hexdigest()
    assert web["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == f"digest:{digest[:32]}"
    assert web["spec"]["template"]["metadata"]["labels"]["env"] == "prod"
    assert MARKER not in FIXTURE.read_text()


@EACH_FORMAT
def test_unchanged_manifests_roll_nothing(fixture):
    answer = ask("plan", fixture, workloads())
    assert (answer.verdict, rolled(answer), answer.not_modelled) == ("ok", [], ())
    assert [each.reason for each in answer.timeline] == ["Unchanged"] * 3


@EACH_FORMAT
def test_a_changed_env_rolls(fixture):
    assert rolled(ask("plan", fixture, workloads("second"))) == ["agent", "db", "web"]


def test_new_pods_have_the_same_names_whatever_the_key(tmp_path):
    dump = [node("a"), *workloads()]
    clusters = dump, taken(tmp_path, *dump), cleaned(tmp_path, *dump)
    first, *rest = (ask("plan", cluster, workloads("second")).pods for cluster in clusters)
    assert any(each.deleted for each in first)
    assert rest == [first, first]


@EACH_FORMAT
def test_the_three_way_merge_removes_what_the_manifest_dropped(fixture):
    web = secretive("Deployment", "web", 2)
    del web["spec"]["template"]["spec"]["containers"][0]["args"]
    assert rolled(ask("plan", fixture, web)) == ["web"]


@EACH_FORMAT
@pytest.mark.parametrize("patch", [strategic, json_patch])
@pytest.mark.parametrize(("password", "rolls"), [("first", []), ("second", ["web"])])
def test_a_patch_rolls_only_if_it_changes_the_value(fixture, patch, password, rolls):
    answer = ask("plan", fixture, patch={"deploy/web": patch(f"{MARKER}-{password}")})
    assert (answer.verdict, rolled(answer)) == ("ok", rolls)


@EACH_FORMAT
def test_a_manifest_beside_the_snapshot_compares_with_the_change(fixture):
    extra = secretive("Deployment", "extra", 1)
    answer = ask("plan", [fixture, extra], extra)
    assert [each.reason for each in answer.timeline] == ["Unchanged"]


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ({"format": 3}, "Upgrade bayplan"),
        ({"format": 2}, "damaged"),
        ({"format": "1"}, "which format"),
        ({"salt": 5}, "damaged"),
    ],
)
def test_a_header_that_cannot_be_read_is_bad_input(header, words, tmp_path):
    unreadable = obj("v1", "Pod", "p", spec="written another way")
    done = run("plan", "-c", write(tmp_path / "new.json", *items(**header), unreadable))
    assert done.exit_code == 2
    assert words in done.stderr
    assert "new.json:" in done.stderr


def test_snapshots_with_different_salts_do_not_mix():
    with pytest.raises(bayplan.InputError, match="second snapshot"):
        bayplan.load(FIXTURE, items(salt="other"))
    with pytest.raises(bayplan.InputError, match="Give it to `load"):
        ask("plan", [node("a")], FIXTURE)


@pytest.mark.parametrize("with_key", [True, False])
def test_cleaning_a_snapshot_again_changes_nothing(with_key, tmp_path):
    first = tmp_path / "first.json"
    assert run("snapshot", "-c", FORMAT_2, first).exit_code == 0
    # Only the header changes, which comes to name the kinds that this release misses.
    assert first.read_text().splitlines()[2:] == FORMAT_2.read_text().splitlines()[2:]
    if not with_key:
        key_of(first).unlink()
    done = run("snapshot", "-c", first)
    assert (done.stdout, done.stderr) == (first.read_text(), "")


def test_cleaning_cannot_bring_an_annotation_back():
    done = run("snapshot", "-c", FORMAT_2, "--keep-annotation", "example.com/token")
    assert (done.exit_code, "has digested example.com/token" in done.stderr) == (2, True)


def test_a_dump_loses_its_secrets_and_keeps_its_answer(tmp_path):
    crashed = pod("crashed", nodeName="a")
    last_words = {"terminated": {"exitCode": 1, "message": MARKER}}
    crashed["status"] = {"containerStatuses": [{"name": "main", "lastState": last_words}]}
    crashed["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "{" + MARKER}
    database = obj("example.com/v1", "Database", "orders", "default", spec={"replicas": 2, "dsn": MARKER})
    dump = [
        node("a"),
        *workloads(),
        *others(),
        *map(dumped, (crashed, database)),
        dumped(obj("apps/v1", "ControllerRevision", "vm", "default", data={"userData": MARKER}, revision=1)),
        obj("storage.k8s.io/v1", "StorageClass", "fast", provisioner="x", parameters={"key": MARKER}),
        obj("v1", "Event", "said", "default", message=MARKER),
    ]
    snapshot = cleaned(tmp_path, *dump)
    assert not {"Secret", "Event"} & {each["kind"] for each in snapshot}
    before, after = ask("plan", dump, database), ask("plan", tmp_path / "snapshot.json", database)
    assert (after.verdict, after.workloads, after.not_modelled) == (
        "ok",
        before.workloads,
        before.not_modelled,
    )


def test_a_gateways_overlay_is_digested_inside(tmp_path):
    reference = {"group": "", "kind": "ConfigMap", "name": "tuning"}
    spec = {"gatewayClassName": "istio", "infrastructure": {"parametersRef": reference}}
    overlay = yaml.safe_dump(strategic(MARKER) | {"metadata": {"annotations": {"a": MARKER}}}) + f"# {MARKER}"
    tuning = obj(
        "v1", "ConfigMap", "tuning", "default", data={"deployment": overlay, "service": "{" + MARKER}
    )
    gateway = obj("gateway.networking.k8s.io/v1", "Gateway", "edge", "default", spec=spec)
    [kept] = [
        each for each in cleaned(tmp_path, gateway, tuning, *others()) if each["metadata"]["name"] == "tuning"
    ]
    container = yaml.safe_load(kept["data"]["deployment"])["spec"]["template"]["spec"]["containers"][0]
    assert container["env"][0]["name"] == "PASSWORD"


def test_the_injectors_settings_survive_without_its_secrets(tmp_path):
    proxy = {"resources": {"requests": {"cpu": "3"}}, "token": MARKER}
    data = {"values": json.dumps({"global": {"proxy": proxy}}), "config": f"templates: {{sidecar: {MARKER}}}"}
    injector = obj("v1", "ConfigMap", "istio-sidecar-injector", "istio-system", data=data)
    meshed = obj("v1", "Namespace", "default", labels={"istio-injection": "enabled"})
    snapshot = taken(tmp_path, node("a"), *map(dumped, (injector, meshed)))
    answer = ask("plan", snapshot, [injector, deployment("web", 2)], fixes=False)
    assert [each.ready for each in answer.workloads] == [1]
    assert ("Unchanged", "ConfigMap/istio-system/istio-sidecar-injector") in [
        (each.reason, each.object) for each in answer.timeline
    ]


@pytest.mark.parametrize("clean", [False, True])
def test_a_saved_fix_holds_no_annotation_of_the_cluster_and_no_digest(clean, tmp_path):
    owned = [dumped(budget("web", "web", minAvailable=2)), dumped(deployment("web", 2, **on("a")))]
    for each in owned:
        each["metadata"]["annotations"] = {"example.com/token": MARKER}
    cluster = [node("a"), node("b"), *owned]
    path = write(tmp_path / "cluster.json", *(cleaned(tmp_path, *cluster) if clean else cluster))
    done = run("drain", "-c", path, "a", "--write-fix", tmp_path / "fix.yaml")
    assert done.exit_code == 1
    said = done.output + "".join(each.read_text() for each in tmp_path.glob("fix.yaml"))
    assert (MARKER in said, "digest:" in said) == (False, False)


def test_an_annotation_can_be_kept(tmp_path):
    document = pod("p")
    document["metadata"]["annotations"] = {"team/tier": "gold", "team/key": MARKER}
    _, kept = cleaned(tmp_path, document, flags=("--keep-annotation", "team/tier"))
    assert kept["metadata"]["annotations"]["team/tier"] == "gold"


def test_a_file_is_gzipped_by_its_suffix_and_survives_a_failure(tmp_path):
    target = tmp_path / "cluster.json.gz"
    assert run("snapshot", "-c", FORMAT_2, target).exit_code == 0
    assert run("snapshot", "-c", tmp_path / "missing.json", target).exit_code == 2
    assert gzip.decompress(target.read_bytes()) == run("snapshot", "-c", FORMAT_2).stdout.encode()


def test_files_need_no_network_code(tmp_path):
    script = (
        "import sys; from bayplan.cli.commands import bayplan\n"
        "for args in (['snapshot', '-c', sys.argv[1], sys.argv[2]], ['plan', '-c', sys.argv[2]]):\n"
        "    try: bayplan(args)\n"
        "    except SystemExit as stop: assert not stop.code\n"
        "assert not {'kubernetes', 'urllib3', 'bayplan.live'} & sys.modules.keys()"
    )
    subprocess.run(
        [sys.executable, "-c", script, FIXTURE, tmp_path / "out.json"], check=True, capture_output=True
    )


def without(kind):
    return [each for each in items(unread={kind: "reading them is forbidden"}) if each["kind"] != kind]


def bearing(answer):
    return answer.verdict, [(each.object, each.bears) for each in answer.not_modelled]


def test_forbidden_budgets_leave_a_drain_unknown_and_a_plan_alone():
    cluster = [*without("PodDisruptionBudget"), node("spare")]
    assert bearing(ask("drain", cluster, "a", ignore_daemonsets=True)) == (
        "unknown",
        [("PodDisruptionBudget/*", True)],
    )
    assert bearing(ask("plan", cluster, workloads("second"))) == ("ok", [("PodDisruptionBudget/*", False)])


def test_what_is_blocked_whatever_the_forbidden_kind_holds_stays_blocked():
    assert ask("plan", without("ResourceQuota"), deployment("big", cpu="64")).verdict == "blocked"
    assert ask("plan", without("ResourceQuota"), deployment("small")).verdict == "unknown"


@pytest.mark.parametrize("kind", ["NodePool", "Provisioner.karpenter.sh", "MachineAutoscaler"])
def test_forbidden_pools_leave_only_a_pod_without_a_node_unknown(kind):
    assert ask("plan", without(kind), deployment("big", cpu="64")).verdict == "unknown"
    assert ask("plan", without(kind), deployment("small")).verdict == "ok"


CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Node", {}),
        ("Pod", {}),
        ("Deployment", {}),
        ("PriorityClass", {"priorityClassName": "gold"}),
        ("RuntimeClass", {"runtimeClassName": "kata"}),
        ("PersistentVolumeClaim", {"volumes": CLAIM}),
    ],
)
def test_a_forbidden_kind_is_not_taken_for_empty(kind, fields):
    verdict, listed = bearing(ask("plan", without(kind), deployment("new", **fields)))
    assert verdict == "unknown"
    assert (f"{kind}/*", True) in listed


def test_a_snapshot_does_not_replace_its_input(tmp_path):
    dump = write(tmp_path / "dump.json", node("n0"))
    before = dump.read_bytes()
    result = run("snapshot", "-c", dump, dump)
    assert (result.exit_code, dump.read_bytes()) == (2, before)


def test_unread_nodes_are_the_first_doubt():
    (header, *_) = items(unread={"Deployment": "they are forbidden", "Node": "they are forbidden"})
    answer = ask("plan", [header], [deployment("web")])
    assert answer.verdict == "unknown"
    assert "Node/* is not modelled" in answer.findings[0].message


def test_any_other_config_map_keeps_only_its_keys_and_still_compares_as_unchanged(tmp_path):
    data = {"service": f"password: {MARKER}", "config": f"policy: {MARKER}", "plain": MARKER}
    settings = obj("v1", "ConfigMap", "settings", "default", data=data, immutable=True)
    [kept] = [each for each in cleaned(tmp_path, node("a"), dumped(settings)) if each["kind"] == "ConfigMap"]
    assert [(key, text[:7]) for key, text in kept["data"].items()] == [(key, "digest:") for key in data]
    answer = ask("plan", tmp_path / "snapshot.json", settings)
    assert (answer.verdict, [each.action != "refused" for each in answer.played.applied]) == ("ok", [True])


def test_a_definition_keeps_its_schema_without_the_descriptions(tmp_path):
    def versions(**words):
        fields = {name: {"type": "object", **words} for name in ("annotations", "parameters", "description")}
        schema = {"type": "object", "properties": fields, "default": {"description": "stays"}, **words}
        return [{"name": "v1", "served": True, "schema": {"openAPIV3Schema": schema}}]

    spec = {"group": "example.com", "names": {"kind": "Thing", "plural": "things"}, "scope": "Namespaced"}
    conversion = {"webhook": {"clientConfig": {"url": f"https://example.com/{MARKER}"}}}
    written = spec | {"versions": versions(description="Words."), "conversion": conversion}
    definition = obj(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.example.com", spec=written
    )
    assert cleaned(tmp_path, dumped(definition))[-1]["spec"] == spec | {"versions": versions()}


def test_a_config_map_that_is_too_large_is_refused_although_its_digest_is_short(tmp_path):
    cleaned(tmp_path, node("a"))
    large = obj("v1", "ConfigMap", "dashboards", "default", data={"all": "x" * (2**20 + 1)})
    assert ask("plan", tmp_path / "snapshot.json", large, fixes=False).verdict == "blocked"


def test_a_secret_that_is_known_only_by_name_may_be_of_any_type(tmp_path):
    secret = obj("v1", "Secret", "tls", "default", type="kubernetes.io/tls")
    secret["stringData"] = {"tls.crt": MARKER, "tls.key": MARKER}
    dump, snapshot = write(tmp_path / "dump.json", node("a"), dumped(secret)), tmp_path / "snapshot.json"
    assert run("snapshot", "--secret-names", "-c", dump, snapshot).exit_code == 0
    assert ("tls.key" in snapshot.read_text(), ask("plan", snapshot, secret).verdict) == (False, "ok")
