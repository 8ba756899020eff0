import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from tests.addons.stateful.clusters import drain, postgres, said
from tests.support.builders import HOST, node, nodes, obj, pod, write

REF = "Cluster/default/orders"
WITH_OR_WITHOUT = pytest.mark.parametrize("first", [0, 1], ids=["with its Cluster", "without"])


def primaries(answer):
    pods = answer.played.world.store.all(Pod)
    return [pod.metadata.name for pod in pods if pod.metadata.labels.get("cnpg.io/instanceRole") == "primary"]


def budgets(answer):
    return {
        each.metadata.name: each.spec.min_available
        for each in answer.played.world.store.all(PodDisruptionBudget)
    }


@WITH_OR_WITHOUT
@pytest.mark.parametrize("places", [("n0", "n1", "n2"), ("n0", "n1"), ("n0", "n0"), ("n0", "n0", "n0")])
def test_a_healthy_cluster_switches_over_and_drains(first, places):
    answer = drain([*nodes(), *postgres(places)[first:]], "n0")
    assert (answer.verdict, primaries(answer)) == ("ok", ["orders-2"])
    assert any("promote a ready replica" in each for each in answer.assumptions)


def test_a_replica_leaves_without_a_switchover():
    assert primaries(drain([*nodes(), *postgres()], "n1")) == ["orders-1"]


@pytest.mark.parametrize("options", [{"reboot": True}, {"surge": 1}])
def test_an_upgrade_goes_through(options):
    answer = drain([*nodes(), *postgres()], "n0", "n1", "n2", rolling=True, **options)
    assert (answer.verdict, len(primaries(answer))) == ("ok", 1)


@WITH_OR_WITHOUT
def test_a_lone_instance_blocks_and_is_fixed_in_its_cluster(first):
    objects = [*nodes(), *postgres(["n0"])[first:]]
    (finding,) = [each for each in drain(objects, "n0", fixes=True).findings if each.blocking]
    assert (finding.code, finding.object) == ("budget-never-allows", REF)
    assert "only instance" in finding.message
    assert finding.fixes[0].summary.startswith("Raise instances to 2")
    assert any(each.summary.startswith("Take the database orders down") for each in finding.fixes)
    assert drain(objects, "n0", patch=finding.fixes[0].args[1::2]).verdict == "ok"


@pytest.mark.parametrize(
    ("spec", "instances", "expected"),
    [
        ({}, 4, {"orders-primary": 1, "orders": 2}),
        ({"enablePDB": False}, 3, {}),
        ({"nodeMaintenanceWindow": {"inProgress": True}}, 3, {"orders-primary": 1}),
        ({"nodeMaintenanceWindow": {"inProgress": True}}, 1, {}),
        ({"nodeMaintenanceWindow": {"inProgress": True, "reusePVC": False}}, 1, {"orders-primary": 1}),
    ],
)
def test_the_budgets_follow_the_resource(spec, instances, expected):
    assert budgets(drain([*nodes(), *postgres(["n1"] * instances, **spec)], "n0")) == expected


def test_replicas_on_cordoned_nodes_take_no_primary():
    answer = drain([*nodes(4), *postgres()], "n0", "n1", "n2")
    assert answer.verdict == "blocked"
    assert "orders-2 and orders-3 are on cordoned nodes too" in said(answer)


def test_a_replica_that_runs_and_is_not_ready_holds_the_switchover():
    objects = postgres()
    waiting = {"name": "app", "ready": False, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    unready = [{"type": "Ready", "status": "False"}]
    objects[3]["status"] = {"phase": "Running", "conditions": unready, "containerStatuses": [waiting]}
    answer = drain([*nodes(), *objects], "n0")
    assert answer.verdict == "blocked"
    assert "orders-3 is not ready" in said(answer)


def test_a_replica_that_finds_no_node_does_not():
    objects = postgres()
    objects[3]["spec"] |= {"nodeName": "", "nodeSelector": {"pool": "gone"}}
    objects[3]["status"] = {"phase": "Pending"}
    assert primaries(drain([*nodes(), *objects], "n0")) == ["orders-2"]


def test_a_dump_that_lacks_the_replicas_is_unknown():
    cluster, primary, _, _, *others = postgres()
    assert drain([*nodes(), cluster, primary, *others], "n0").verdict == "unknown"


def test_a_lost_primary_fails_over():
    assert primaries(bayplan.fail(bayplan.load(*nodes(), *postgres()), "n0", seed=0, fixes=False)) == [
        "orders-2"
    ]


@pytest.mark.parametrize(("reuses", "ready"), [(True, 2), (False, 3)])
def test_a_maintenance_window_may_give_up_a_local_disk(reuses, ready):
    objects = postgres(nodeMaintenanceWindow={"inProgress": True, "reusePVC": reuses})
    objects[2]["spec"]["volumes"] = [{"name": "pgdata", "persistentVolumeClaim": {"claimName": "orders-2"}}]
    size, shared = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    claim = shared | {"resources": {"requests": size}, "volumeName": "n1"}
    objects.append(obj("v1", "PersistentVolumeClaim", "orders-2", "default", spec=claim))
    local = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    objects.append(obj("storage.k8s.io/v1", "StorageClass", "local", **local))
    for name in "n1", "n2":
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]}
        spec = {
            "capacity": size,
            "local": {"path": "/d"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        objects.append(obj("v1", "PersistentVolume", name, spec=shared | spec))
    assert [each.ready for each in drain([*nodes(), *objects], "n1").workloads] == [ready]


@pytest.mark.parametrize(("instances", "verdict"), [(1, "blocked"), (3, "ok")])
def test_a_new_cluster_gets_a_primary_and_budgets(instances, verdict):
    new = obj("postgresql.cnpg.io/v1", "Cluster", "orders", "default", spec={"instances": instances})
    answer = drain([node("n0"), new], "n0", change=[node("n1"), node("n2")])
    assert (answer.verdict, len(primaries(answer))) == (verdict, 1)


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [({}, "blocked"), ({"enablePDB": False}, "ok"), ({"nodeMaintenanceWindow": {"inProgress": True}}, "ok")],
)
def test_a_snapshot_gives_the_same_verdict(tmp_path, spec, verdict):
    dump, saved = write(tmp_path / "dump.json", *nodes(), *postgres(["n0"], **spec)), tmp_path / "saved.json"
    assert CliRunner().invoke(command, ["snapshot", "-c", str(dump), str(saved)]).exit_code == 0
    assert drain([saved], "n0").verdict == verdict


def test_nothing_is_promoted_while_the_operator_is_down():
    operator = pod("cnpg", labels={"app.kubernetes.io/name": "cloudnative-pg"}, nodeSelector={"pool": "gone"})
    assert "its operator has no ready pod" in said(drain([*nodes(), *postgres(), operator], "n0"))
