import pytest

import bayplan
from bayplan.objects.policy import PodDisruptionBudget
from tests.addons.stateful.clusters import drain, monitors, osds, said, selecting
from tests.support.builders import node, nodes
from tests.support.operated import resource

TWO_EACH = "n0", "n0", "n1", "n1", "n2", "n2"


def budgets(answer):
    return sorted(each.metadata.name for each in answer.played.world.store.all(PodDisruptionBudget))


def test_a_drain_takes_all_osds_of_a_host_and_protects_the_others():
    answer = drain([*nodes(), *osds(*TWO_EACH)], "n0")
    assert answer.played.drain.drained
    assert budgets(answer) == ["rook-ceph-osd-host-n1", "rook-ceph-osd-host-n2"]


def test_a_second_host_waits_for_the_first():
    answer = drain([*nodes(), *osds(*TWO_EACH)], "n0", "n1", fixes=True)
    assert answer.played.drain.stalled.name == "n1"
    assert "only one host of the Ceph cluster be down, and that is n0" in said(answer)
    assert not any(
        "budget" in fix.summary or "eviction" in fix.summary for each in answer.findings for fix in each.fixes
    )


@pytest.mark.parametrize("at_once", [1, 2])
def test_rolling_reboots_finish_and_bring_the_one_budget_back(at_once):
    objects = [*nodes(), *osds(*TWO_EACH), *monitors("n0", "n1", "n2")]
    answer = drain(objects, "n0", "n1", "n2", rolling=True, reboot=True, max_unavailable=at_once)
    assert answer.played.drain.drained
    assert budgets(answer) == ["rook-ceph-mon-pdb", "rook-ceph-osd"]
    assert answer.verdict == "ok"


def test_replacing_hosts_stalls_at_the_second():
    answer = drain([*nodes(), *osds(*TWO_EACH)], "n0", "n1", "n2", rolling=True)
    assert (answer.verdict, answer.played.drain.stalled.name) == ("blocked", "n1")
    assert "must be purged" in said(answer)


@pytest.mark.parametrize(("level", "drained"), [("zone", True), ("host", False)])
def test_the_pools_give_the_failure_domain(level, drained):
    pool = resource("CephBlockPool", "pool", "ceph.rook.io/v1", failureDomain=level, replicated={"size": 2})
    assert drain([*nodes(), *osds(*TWO_EACH), pool], "n0", "n1").played.drain.drained is drained


@pytest.mark.parametrize(("hosts", "expected"), [(4, 1), (3, 2)])
def test_a_dead_host_is_left_out_once_its_data_is_elsewhere(hosts, expected):
    loaded = bayplan.load(*nodes(hosts), *osds(*[f"n{index}" for index in range(hosts)]))
    assert len(budgets(bayplan.fail(loaded, "n0", seed=0, fixes=False))) == expected


def test_a_monitor_moves_to_a_spare_node():
    answer = drain([*nodes(4), *monitors("n0", "n1", "n2")], "n0")
    assert answer.verdict == "ok"
    assert any("replace a monitor" in each for each in answer.assumptions)


def test_the_monitors_quorum_is_protected():
    answer = drain([*nodes(), *monitors("n0", "n1", "n2")], "n0", "n1")
    assert "Rook protects the quorum of 3 Ceph monitors" in said(answer)


def test_a_dump_from_the_middle_of_a_drain_goes_on_from_there():
    _, *deployments = osds(*TWO_EACH)
    blocking = [
        selecting(f"rook-ceph-osd-host-{name}", {"topology-location-host": name}, maxUnavailable=0)
        for name in ("n1", "n2")
    ]
    objects = [node("n0", unschedulable=True), node("n1"), node("n2"), *deployments, *blocking]
    assert "and that is n0" in said(drain(objects, "n1"))
    uncordoned = drain(objects, "n1", patch=['node/n0={"spec":{"unschedulable":false}}'])
    assert uncordoned.played.drain.drained


def test_two_hosts_at_once_are_cured_by_taking_them_in_turn():
    answer = drain([*nodes(3), *osds("n0", "n1", "n2"), *monitors("n0", "n1", "n2")], "n0", "n1", fixes=True)
    cures = {each.fixes[0].args for each in answer.findings if each.blocking}
    assert cures == {("--rolling", "--reboot")}
