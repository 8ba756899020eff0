"""--operator: a user's table, wherever a question goes."""

import json
import pickle

import distributed
import pytest
from click.testing import CliRunner

import bayplan
from bayplan.addons.operators import ADDON
from bayplan.addons.operators.table import known_rows, reads_for
from bayplan.cli.commands import bayplan as command
from bayplan.engine.cluster import LoadedCluster
from bayplan.objects import reads
from tests.addons.operators.installed import (
    ELASTIC,
    MONITORING,
    NODES,
    PROMETHEUS,
    SEARCH,
    changed,
    needs,
    node_set,
    stateful_set,
)
from tests.support.answers import as_json, row
from tests.support.builders import budget, write
from tests.support.operated import members, owned, resource

SECRET = "hunter2-marker"
QUEUE = resource(size=3, resources=needs("100m"), password=SECRET)
COPIES = {"spec.size": "replicas", "spec.resources": "container.resources"}
ROW = {"kind": "Queue.example.com", "makes": "Pods", "copies": COPIES}
PODS = "operators:\n- kind: Q.a.io\n  makes: Pods\n  "
CLUSTER = [*NODES, QUEUE, *members(QUEUE)]


def table(**row):
    return {"operators": [ROW | row]}


def plan(change, cluster=CLUSTER, **row):
    return bayplan.plan(bayplan.load(cluster, operator=table(**row)), [change], seed=0, fixes=False)


@pytest.mark.parametrize(
    ("rolls", "updated", "lowest"), [("one-by-one", 3, 2), ("all-at-once", 3, 0), ("never", 0, 3)]
)
def test_pods_are_rolled_as_the_row_says(rolls, updated, lowest):
    answer = plan(changed(QUEUE, resources=needs("1")), rolls=rolls)
    assert (answer.verdict, row(answer, "bus").updated, row(answer, "bus").min_ready) == (
        "ok",
        updated,
        lowest,
    )


def test_a_field_is_unknown_until_the_row_covers_it():
    change = changed(QUEUE, topics=["a"])
    assert (plan(change).verdict, plan(change, harmless=["spec.top*"]).verdict) == ("unknown", "ok")


def test_a_table_that_is_given_twice_counts_once():
    loaded = bayplan.load(CLUSTER, operator=[table(), table()])
    assert row(bayplan.plan(loaded, [changed(QUEUE, size=4)]), "bus").ready == 4


def test_each_over_what_is_no_list_is_unknown():
    answer = plan(changed(QUEUE, size=4), each="spec.size", name="{item}")
    assert answer.verdict == "unknown"
    assert "that is no list" in answer.not_modelled[0].reason


def test_the_only_owned_workload_needs_no_name():
    cluster = [*NODES, QUEUE, stateful_set(QUEUE, "any", 3)]
    assert row(plan(changed(QUEUE, size=4), cluster, makes="StatefulSet"), "any").ready == 4


def test_a_row_vouches_for_a_budget():
    cluster = [*CLUSTER, owned(budget("bus", "bus", minAvailable=3), QUEUE)]
    loaded = bayplan.load(cluster, operator={"operators": [{"kind": ROW["kind"], "budgets": "fixed"}]})
    assert bayplan.drain(loaded, "n0", fixes=False).verdict == "blocked"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("kind: Queue.example.com", "t.yaml:1: this is no table of operators"),
        (
            "operators:\n- kind: Queue",
            "t.yaml:2: operators[0].kind: 'Queue' is no custom kind. Write Kind.group",
        ),
        (
            "operators:\n- kind: Q.a.io\n  copys: {}",
            "t.yaml:3: operators[0].copys: there is no such setting. Did you mean copies?",
        ),
        (
            "operators:\n- kind: Q.a.io\n  makes: Job",
            "t.yaml:3: operators[0].makes: Invalid enum value 'Job'. Use DaemonSet",
        ),
        ("operators:\n- kind: Q.a.io\n  copies: {spec.a: replicas}", "Add `makes`"),
        ("operators:\n- kind: Q.a.io\n  makes: Pods\n  copies:\n    size: replicas", "t.yaml:5"),
        ("operators:\n- kind: Q.a.io\n  makes: Pods\n  copies:\n    spec.a: resources", "container.FIELD"),
        ("operators:\n- kind: Q.a.io\n  makes: Pods\n  name: '{item}'", "{item} stands for nothing here"),
        (
            "operators:\n- kind: Q.a.io\n  makes: Pods\n  defaults: {pod.hostname: '{parent}'}",
            "{parent} stands for",
        ),
        (f"{PODS}copies: {{spec.a: container.resorces}}", "no field resorces. Did you mean resources?"),
        (f"{PODS}copies: {{spec.a: containers.b.image.tag}}", "leads into a list or a plain value"),
        (f"{PODS}copies: {{spec.a: workload.strategy}}", "a StatefulSetSpec has no field strategy"),
        (f"{PODS}copies: {{'spec.a[0]': replicas}}", "is no field of the resource"),
        (f"{PODS}defaults: {{replicas: many}}", "t.yaml:4: operators[0].defaults.replicas: Expected `int"),
        (f"{PODS}defaults: {{claims.data: 1Gi}}", "Expected `object`"),
        (f"{PODS}plural: ../pods", "Kubernetes takes no '../pods' there"),
        (f"{PODS}name: '{{name'", "Kubernetes takes no '{name' there"),
        (f"{PODS}labels: {{a: b c}}", "Kubernetes takes no 'b c' there"),
        (f"{PODS}firstNumber: -1", "Expected `int` >= 0"),
        (f"{PODS}parent: {{kind: Q.a.io, label: a}}", "its own parent"),
        (
            f"{PODS}\n- kind: Q.a.io\n  makes: Pods",
            "t.yaml:5: operators[1]: it makes the same as operators[0]",
        ),
        ("operators: []\nversion: 1", "t.yaml:2: version: there is no such setting"),
        ("operators:\n- kind: JobSet.jobset.x-k8s.io", "bayplan plays JobSet.jobset.x-k8s.io itself"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, said, tmp_path):
    (path := tmp_path / "t.yaml").write_text(text)
    with pytest.raises(bayplan.InputError) as raised:
        bayplan.load(NODES, operator=path)
    assert said in str(raised.value)


def test_a_live_read_fetches_the_tables_kinds():
    bayplan.load(NODES, operator=table(plural="queuen"))
    assert reads.RESOURCES["Queue.example.com"].resource.qualified_plural == "queuen.example.com"


def test_a_snapshot_leaves_readable_all_that_the_shipped_rows_read():
    for kind, places in reads_for(known_rows()).secret_paths.items():
        for place, names in places.items():
            assert set(names) <= set(ADDON.reads.secret_paths[kind].get(place, names)), (kind, place)


def test_a_worker_gets_the_table():
    recipe = bayplan.load(CLUSTER, operator=table())._loaded.recipe
    there = bayplan.Cluster(LoadedCluster(pickle.loads(pickle.dumps(recipe))))
    assert row(bayplan.plan(there, [changed(QUEUE, size=4)]), "bus").ready == 4


def test_dask_finds_the_same_fix():
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(processes=False, dashboard_address=None, **options) as dask:
        loaded = (
            bayplan.load(CLUSTER, operator=table(), dask=each) for each in (None, dask.scheduler_address)
        )
        here, there = (bayplan.plan(each, [changed(QUEUE, resources=needs("5"))], runs=2) for each in loaded)
    assert as_json(here) == as_json(there)
    assert "in Queue/default/bus" in there.findings[0].fixes[0].summary


def verdict_on_snapshot(tmp_path, cluster, change, taken_with=(), asked_with=()):
    snapshot = tmp_path / "snapshot.json"
    dump, manifest = write(tmp_path / "dump.json", *cluster), write(tmp_path / "change.json", change)
    assert (
        CliRunner().invoke(command, ["snapshot", "-c", str(dump), *taken_with, str(snapshot)]).exit_code == 0
    )
    assert SECRET not in snapshot.read_text()
    asked = ["plan", "-c", str(snapshot), "-f", str(manifest), "--no-fixes", "-o", "json", *asked_with]
    return json.loads(CliRunner().invoke(command, asked).stdout)["verdict"]


@pytest.mark.parametrize(("is_taken_with_it", "verdict"), [(True, "blocked"), (False, "unknown")])
def test_a_snapshot_needs_the_table_too(is_taken_with_it, verdict, tmp_path):
    (path := tmp_path / "table.json").write_text(json.dumps(table()))
    flag, change = ["--operator", str(path)], changed(QUEUE, resources=needs("5"))
    assert verdict_on_snapshot(tmp_path, CLUSTER, change, flag * is_taken_with_it, flag) == verdict


@pytest.mark.parametrize(("cpu", "verdict"), [("2", "ok"), ("5", "blocked")])
def test_a_snapshot_keeps_no_secret_of_a_shipped_kind(cpu, verdict, tmp_path):
    secretive = PROMETHEUS | {"spec": PROMETHEUS["spec"] | {"remoteWrite": [{"bearerToken": SECRET}]}}
    cluster = [secretive if each is PROMETHEUS else each for each in MONITORING]
    assert verdict_on_snapshot(tmp_path, cluster, changed(secretive, resources=needs(cpu))) == verdict


def test_a_snapshot_digests_within_the_items_of_a_list(tmp_path):
    def sets(cpu):
        return {"nodeSets": [node_set("master", 1) | {"config": {"key": SECRET}}, node_set("data", 3, cpu)]}

    cluster = [each | {"spec": each["spec"] | sets("1")} if each is ELASTIC else each for each in SEARCH]
    assert verdict_on_snapshot(tmp_path, cluster, changed(ELASTIC, **sets("5"))) == "blocked"
