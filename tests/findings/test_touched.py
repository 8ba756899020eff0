"""A workload's progress from what changed must be what a count of all its pods gives."""

import random

import pytest

import bayplan
from bayplan.controllers.workloads.recount import Recount
from bayplan.findings.baseline import Baseline
from bayplan.findings.touched import touched_statuses
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import status_of
from benchmarks.fleet_cluster import Fleet
from tests.sizing.test_short_cuts import uneven
from tests.support.builders import node

DRAIN = {"ignore_daemonsets": True, "delete_emptydir_data": True}


def runs_on(objects, rng):
    cluster, once = bayplan.load(objects, workers=1), {"runs": 1, "fixes": False}
    names = [each["metadata"]["name"] for each in objects if each["kind"] == "Node"]
    for size in 1, 2, 4:
        yield bayplan.fail(cluster, rng.sample(names, size), **once).played
        yield bayplan.fail(cluster, rng.sample(names, size), deleted=True, **once).played
        yield bayplan.drain(cluster, rng.sample(names, size), **DRAIN, **once).played
    yield bayplan.drain(cluster, names[:2], rolling=True, surge=1, **DRAIN, **once).played
    yield bayplan.plan(cluster, node("joins", "4", "16Gi"), **once).played


@pytest.mark.parametrize("seed", range(6))
def test_a_recount_gives_what_a_whole_count_does(seed, monkeypatch):
    recounted = set()
    for name in "of_deployment", "of_daemon_set":

        def noting(*arguments, name=name, method=getattr(Recount, name)):  # noqa: B008
            if found := method(*arguments):
                recounted.add(name)
            return found

        monkeypatch.setattr(Recount, name, noting)
    rng = random.Random(seed)
    for run in runs_on(uneven(rng) if seed else Fleet(10, seed).items, rng):
        at_first = Baseline(Run(run.before, run.question)).statuses
        for status in filter(None, touched_statuses(run, at_first, ()).values()):
            assert status == status_of(run.world, status.subject)
    assert len(recounted) == 2
