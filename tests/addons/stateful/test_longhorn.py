import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.objects.policy import PodDisruptionBudget
from tests.addons.stateful.clusters import (
    drain,
    drain_policy,
    instance_managers,
    longhorn_volume,
    said,
    selecting,
)
from tests.snapshot.snapshots import taken
from tests.support.builders import budget, deployment, nodes, obj, write


def cluster(*others, hosts=3):
    return [*nodes(hosts), *instance_managers(hosts), *others]


def test_without_replicas_in_the_input_a_replicated_volume_is_assumed_safe():
    answer = drain(cluster(*longhorn_volume(3)), "n0")
    assert answer.verdict == "ok"
    assert any("lacks Longhorn's Replicas" in each for each in answer.assumptions)


def test_a_lone_replica_on_an_unknown_node_is_unknown():
    answer = drain(cluster(*longhorn_volume(1)), "n0")
    assert answer.verdict == "unknown"
    assert "has only 1 replica" in said(answer)
    assert "never" not in said(answer)


@pytest.mark.parametrize(
    ("policy", "places", "drained"),
    [
        ("block-if-contains-last-replica", ["n0", "n1"], True),
        ("block-if-contains-last-replica", ["n1"], True),
        ("block-if-contains-last-replica", ["n0"], False),
        ("block-for-eviction-if-contains-last-replica", ["n0"], True),
        ("block-for-eviction", ["n0", "n1"], True),
        ("block-for-eviction", ["n0", "n1", "n2"], False),
    ],
)
def test_the_policy_decides(policy, places, drained):
    answer = drain(cluster(*longhorn_volume(len(places), places), drain_policy(policy)), "n0")
    assert answer.verdict == ("ok" if drained else "blocked")


@pytest.mark.parametrize("policy", ["always-allow", "allow-if-replica-is-stopped"])
def test_a_lax_policy_drains_and_leaves_the_volume_out_of_reach(policy):
    objects = cluster(*longhorn_volume(1, ["n0"]), drain_policy(policy))
    assert [(each.code, each.object) for each in drain(objects, "n0").findings if each.blocking] == [
        ("pinned-by-disk", "StatefulSet/default/notes")
    ]
    assert drain(objects, "n0", reboot=True).verdict == "ok"


def test_a_replica_on_another_cordoned_node_does_not_count():
    assert drain(cluster(*longhorn_volume(2, ["n0", "n1"])), "n0", "n1").verdict == "blocked"


def test_the_fixes_for_a_last_replica_keep_the_data():
    (finding,) = [
        each
        for each in drain(cluster(*longhorn_volume(1, ["n0"])), "n0", fixes=True).findings
        if each.blocking
    ]
    assert "last healthy replica of the volume of the claim default/data" in finding.message
    summaries = " ".join(each.summary for each in finding.fixes)
    assert "numberOfReplicas to 2" in summaries
    assert "block-for-eviction-if-contains-last-replica" in summaries
    assert "in the budget" not in summaries
    assert "disable-eviction" not in summaries


def test_a_volume_that_stays_attached_keeps_the_budget():
    answer = drain(cluster(*longhorn_volume(3, kind="DaemonSet")), "n0", ignore_daemonsets=True)
    assert answer.verdict == "blocked"
    assert "until no volume is attached" in said(answer)


def test_the_only_node_has_the_last_replica():
    assert "last healthy replica" in said(drain(cluster(*longhorn_volume(3), hosts=1), "n0", reboot=True))


def test_a_budget_that_a_user_wrote_is_not_lifted():
    own = selecting("mine", {"longhorn.io/component": "instance-manager"}, minAvailable=3)
    assert drain(cluster(own), "n0").verdict == "blocked"


@pytest.mark.parametrize("places", [None, ["n0", "n1"]])
def test_rolling_reboots_bring_each_budget_back(places):
    answer = drain(cluster(*longhorn_volume(2, places)), "n0", "n1", "n2", rolling=True, reboot=True)
    assert answer.verdict == "ok"
    assert len(answer.played.world.store.all(PodDisruptionBudget)) == 3


@pytest.mark.parametrize(("kind", "verdict"), [("StatefulSet", "ok"), (None, "blocked")])
def test_an_upgrade_rebuilds_only_volumes_in_use(kind, verdict):
    objects = cluster(*longhorn_volume(2, ["n0", "n1"], kind))
    assert drain(objects, "n0", "n1", "n2", rolling=True, surge=1).verdict == verdict


@pytest.mark.parametrize(("places", "verdict"), [(["n1"], "blocked"), (["n1", "n2"], "ok")])
def test_losing_every_replica_stops_the_workload(places, verdict):
    loaded = bayplan.load(*cluster(*longhorn_volume(len(places), places)))
    assert bayplan.fail(loaded, "n1", seed=0, fixes=False).verdict == verdict


@pytest.mark.parametrize(("places", "verdict"), [(None, "unknown"), (["n0"], "blocked"), (["n1"], "ok")])
def test_a_snapshot_gives_the_same_verdict(tmp_path, places, verdict):
    dump, saved = (
        write(tmp_path / "dump.json", *cluster(*longhorn_volume(1, places))),
        tmp_path / "saved.json",
    )
    assert CliRunner().invoke(command, ["snapshot", "-c", str(dump), str(saved)]).exit_code == 0
    assert drain([saved], "n0").verdict == verdict


@pytest.mark.parametrize("key", [True, False])
def test_a_snapshot_keeps_the_drain_policy(tmp_path, key):
    policy = drain_policy("block-for-eviction-if-contains-last-replica")
    saved = taken(tmp_path, *cluster(*longhorn_volume(1, ["n0"]), policy), key=key)
    assert drain([saved], "n0").verdict == "ok"


def test_a_change_of_the_drain_policy_counts_in_a_snapshot(tmp_path):
    objects = cluster(*longhorn_volume(1, ["n0"]), drain_policy("block-if-contains-last-replica"))
    patch = 'setting.longhorn.io/node-drain-policy={"value":"block-for-eviction"}'
    saved = taken(tmp_path, *objects)
    assert [drain([saved], "n0", patch=each).verdict for each in ((), patch)] == ["blocked", "ok"]


def test_the_sidecars_budgets_go_with_the_last_attached_volume():
    sidecar = deployment("csi-attacher"), budget("csi-attacher", "csi-attacher", minAvailable=1)
    objects = cluster(*longhorn_volume(1, ["n0"]), drain_policy("always-allow"), *sidecar, hosts=1)
    answer = drain(objects, "n0", reboot=True)
    assert (answer.verdict, len(answer.played.world.store.all(PodDisruptionBudget))) == ("ok", 2)


def test_a_setting_that_is_not_played_is_unknown():
    other = obj("longhorn.io/v1beta2", "Setting", "taint-toleration", "default", value="a=b:NoSchedule")
    loaded = bayplan.load(*cluster())
    verdicts = [
        bayplan.plan(loaded, each, seed=0).verdict
        for each in (other, other | {"metadata": {"name": "node-drain-policy"}})
    ]
    assert verdicts == ["unknown", "ok"]
