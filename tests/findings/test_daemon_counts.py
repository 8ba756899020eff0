"""A DaemonSet that is counted on the nodes that changed must come out as one that is counted on all."""

import random

import pytest

import bayplan
from bayplan.controllers.workloads import progress
from bayplan.findings.assessment import assess
from bayplan.simulation.subjects import status_of
from tests.support.builders import HOST, deployment, node, priority_class, workload

TAINT = {"key": "dedicated", "effect": "NoSchedule"}


def daemons(name, **spec):
    strategy = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": "40%"}}}
    return workload("DaemonSet", name, fields=strategy, **spec)


def random_cluster(rng):
    nodes = [
        node(f"n{n}", cpu=rng.choice("124"), labels={"pool": rng.choice("ab")}, taints=[TAINT] * (n % 4 == 3))
        for n in range(rng.randint(4, 9))
    ]
    return [
        *nodes,
        priority_class("high", 100),
        daemons("all", tolerations=[{"operator": "Exists"}]),
        daemons("some", nodeSelector={"pool": "a"}),
        daemons("large", cpu="1500m"),
        deployment("web", rng.randint(1, 6), cpu="800m", priorityClassName="high"),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_it_is_as_if_all_nodes_were_counted(seed):
    rng = random.Random(seed)
    cluster, names = bayplan.load(random_cluster(rng)), rng.sample(["n0", "n1", "n2", "n3"], 2)
    change = rng.choice([[], [node("new")], [daemons("some", image="app:2")], [node("n1", taints=[TAINT])]])
    options = {"change": change, "fixes": False, "runs": 1}
    answers = [
        bayplan.fail(cluster, names, **options),
        bayplan.fail(cluster, names, deleted=True, **options),
        bayplan.fail(cluster, names, out_of_service=True, **options),
        bayplan.drain(cluster, names, ignore_daemonsets=True, rolling=True, surge=1, **options),
    ]
    for answer in answers:
        question = answer.played.question
        found = assess(question, *cluster._loaded.play(question))
        assert "DaemonSet/default/all" in found.statuses
        for status in found.statuses.values():
            assert status == status_of(found.run.world, status.subject)


def test_a_loss_looks_only_at_the_lost_node(monkeypatch):
    cluster = bayplan.load([*[node(f"n{n}") for n in range(20)], daemons("agent")])
    bayplan.plan(cluster, runs=1)
    asked, plain = [], progress.eligibility
    monkeypatch.setattr(progress, "eligibility", lambda spec, at: asked.append(at.key) or plain(spec, at))
    bayplan.fail(cluster, selector=f"{HOST}=n3", runs=1)
    assert set(asked) == {"n3"}
