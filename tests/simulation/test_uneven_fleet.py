"""On an uneven cluster, losses and upgrades must go exactly as they would with no short cut."""

import pytest

import bayplan
from bayplan import fast_paths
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
