"""On an uneven cluster, losses and upgrades must go exactly as they would with no short cut."""

import gc

import pytest

import bayplan
from bayplan import fast_paths
from bayplan.manifests.reader import collector_paused
from bayplan.scheduler.cache.nodes import NodeTable
from benchmarks.fleet_cluster import Fleet
from tests.support.answers import as_json

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
UPGRADE = {"rolling": True, "surge": 1, "ignore_daemonsets": True, "delete_emptydir_data": True}


def played(objects, seed):
    cluster, once = bayplan.load(objects, workers=1), {"seed": seed, "fixes": False}
    answers = (
        bayplan.fail(cluster, each=HOST, **once),
        bayplan.fail(cluster, selector=f"{ZONE}=zone-a", deleted=bool(seed % 2), **once),
        bayplan.drain(cluster, selector="pool=general", **UPGRADE, **once),
    )
    return [(as_json(each), each.played.events) for each in answers]


@pytest.mark.parametrize("seed", range(2))
def test_short_cuts_change_no_answer_and_no_event(seed):
    objects = Fleet(12, seed).items
    quick = played(objects, seed)
    assert all(len(events) > 50 for _, events in quick)
    with fast_paths.disabled():
        assert played(objects, seed) == quick


@pytest.mark.parametrize("version", ["1.31", "1.35"])
def test_an_upgrade_frees_each_node_table_without_the_collector(version):
    def tables():
        return sum(type(each) is NodeTable for each in gc.get_objects())

    cluster = bayplan.load(Fleet(24, 0).items, workers=1, kubernetes_version=version)
    with collector_paused():
        before = tables()
        answer = bayplan.drain(cluster, selector="pool=general", **UPGRADE, seed=0, fixes=False)
        assert len(answer.played.drain.added) > 10
        assert tables() - before <= 5
