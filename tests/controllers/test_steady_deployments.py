"""Deployments and budgets that keep their sets and scales must fare as if each sync looked them up."""

import random

import pytest

import bayplan
from bayplan import fast_paths
from bayplan.controllers.workloads import deployment as controller
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.workloads import Deployment, ReplicaSet
from tests.support.answers import as_json
from tests.support.builders import budget, deployment, nodes

COUNTING = Deployment, ReplicaSet, PodDisruptionBudget


def random_deployment(rng, name):
    fields = {
        "strategy": {"type": rng.choice(["RollingUpdate", "Recreate"])},
        "minReadySeconds": rng.choice([0, 20]),
        "revisionHistoryLimit": rng.choice([0, 10]),
        "paused": rng.random() < 0.15,
    }
    image, cpu = rng.choice(["app:1", "app:2"]), rng.choice(["100m", "900m"])
    return deployment(name, rng.randrange(5), image=image, cpu=cpu, fields=fields)


def played(seed):
    rng = random.Random(seed)
    budgets = [budget(name, name, maxUnavailable="50%") for name in "ac"]
    cluster = bayplan.load([*nodes(3, cpu="3"), *budgets, *[random_deployment(rng, name) for name in "abcd"]])
    options = {"change": [random_deployment(rng, name) for name in "ab"], "fixes": False, "runs": 1}
    for answer in bayplan.fail(cluster, "n0", **options), bayplan.drain(cluster, ["n1", "n2"], **options):
        store = answer.played.world.store
        statuses = [(each.key, each.status) for kind in COUNTING for each in store.all(kind)]
        yield as_json(answer), answer.timeline, statuses


@pytest.mark.parametrize("seed", range(12))
def test_it_is_as_if_each_sync_looked_the_sets_up(seed):
    with fast_paths.disabled():
        plain = list(played(seed))
    assert list(played(seed)) == plain


def test_the_loss_of_a_pod_looks_no_set_up(monkeypatch):
    cluster = bayplan.load([*nodes(3), deployment("web", 3)])
    bayplan.plan(cluster, runs=1)
    monkeypatch.setattr(controller, "children", lambda *_: pytest.fail("The sets are looked up."))
    assert bayplan.fail(cluster, "n0", runs=1).verdict == "ok"
