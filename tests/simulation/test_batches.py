"""Pods that are created, placed and started together must fare exactly as they would one by one."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

import bayplan
from bayplan import fast_paths
from bayplan.controllers.workloads import pod_controller
from bayplan.objects.meta import Condition
from bayplan.objects.pods import Pod
from bayplan.scheduler import search
from bayplan.scheduler.cache.lineup_table import LineupTable
from bayplan.scheduler.cache.score_cache import NodeScoreCache
from bayplan.scheduler.fastpath import batches, rounds
from bayplan.simulation.scheduling import SchedulerActor
from bayplan.store import Store
from tests.scheduler.clusters import (
    CLASSES,
    configuration,
    create,
    get,
    random_node,
    random_pod,
    settled,
    version_for,
)
from tests.support.answers import as_json
from tests.support.builders import budget, deployment, node, obj, pod, running, workload

STRATEGIES = "LeastAllocated", "MostAllocated"


@pytest.fixture
def small_samples(monkeypatch):
    """So that a few dozen nodes make a round of several searches."""
    monkeypatch.setattr(search, "_MIN_SAMPLE", 5)
    search.sample_size.cache_clear()
    yield
    search.sample_size.cache_clear()


def uneven_requests(rng):
    requests = {"cpu": f"{rng.randrange(50, 1200)}m", "memory": f"{rng.randrange(1, 3000)}Mi"}
    oddity = rng.choices([None, "none", "limit", "invalid", "extra"], [40, 1, 1, 1, 1])[0]
    return {
        None: {"requests": requests},
        "none": {},
        "limit": {"limits": requests},
        "invalid": {"requests": requests, "limits": {"cpu": "1m"}},
        "extra": {"requests": requests | {"ephemeral-storage": "0"}, "limits": {"memory": "4Gi"}},
    }[oddity]


def group(rng, name):
    size, template = rng.randrange(2, 40), random_pod(rng, name)
    kind = rng.choice(["bare", "uneven", "uneven", "Deployment", "Deployment", "Job"])
    if rng.random() < 0.5:
        template = pod(name, labels={"app": name}, cpu="300m", priorityClassName=rng.choice(["", "high"]))
    spec = template["spec"]
    if kind == "Deployment":
        return [deployment(name, size, fields={"minReadySeconds": rng.choice([0, 5])}, **spec)]
    if kind == "Job":
        return [workload("Job", name, fields={"parallelism": size, "completions": size}, **spec)]
    made = []
    for number in range(size):
        resized = [spec["containers"][0] | {"resources": uneven_requests(rng)}]
        meta = template["metadata"] | {
            "name": f"{name}-{number}" if rng.random() < 0.97 else f"Bad_{name}{number}"
        }
        made.append(
            template
            | {"metadata": meta, "spec": spec | {"containers": resized} if kind == "uneven" else spec}
        )
    return made


def answers(seed):
    rng = random.Random(seed)
    plain = rng.random() < 0.6
    hosts = [
        node(f"n{n}", cpu=rng.choice(["2", "4", "16"]), zone=rng.choice("abc"), labels={"disk": "ssd"})
        if plain
        else random_node(rng, f"n{n}")
        for n in range(rng.choice([20, 50, 63]))
    ]
    objects = [*CLASSES, *hosts, budget("web", "web", maxUnavailable=2)]
    if rng.random() < 0.2:
        limits = [{"type": "Container", "max": {"cpu": "1100m"}, "defaultRequest": {"cpu": "50m"}}]
        objects.append(obj("v1", "LimitRange", "bounds", "default", spec={"limits": limits}))
    objects += [each for number in range(7) for each in group(rng, f"g{number}")]
    scoring = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": rng.choice(STRATEGIES)}}}
    config = configuration({"pluginConfig": [scoring]}, percentageOfNodesToScore=10)
    cluster = bayplan.load(objects, config=config, kubernetes_version=version_for(seed))
    urgent = deployment("urgent", 25, cpu="1800m", priorityClassName="high")
    asked = (bayplan.plan(cluster, change, seed=seed % 2, fixes=False) for change in ((), [urgent]))
    return [as_json(each, timeline=True) for each in asked]


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.usefixtures("small_samples")
def test_batches_change_no_answer(seed):
    together = answers(seed)
    with fast_paths.disabled():
        assert answers(seed) == together


FAST_PATHS = (
    (pod_controller, "create_replicas"),
    (Store, "put_batch"),
    (batches, "place_batch"),
    (rounds, "place_equals"),
    (rounds, "place_resized"),
    (NodeScoreCache, "update"),
    (LineupTable, "_write"),
)


@pytest.fixture
def used(monkeypatch):
    """How much each fast path has done: the pods that it returned, or else its calls."""
    counts = Counter()

    def count(owner, name):
        real = getattr(owner, name)

        def counted(*args):
            found = real(*args)
            counts[name] += 1 if found is None else len(found)
            return found

        monkeypatch.setattr(owner, name, counted)

    for each in FAST_PATHS:
        count(*each)
    return counts


@pytest.mark.usefixtures("small_samples")
def test_those_cases_take_every_fast_path(used):
    for seed in range(8):
        answers(seed)
    assert len(used) == len(FAST_PATHS)
    assert min(used.values()) > 20


@pytest.mark.usefixtures("small_samples")
def test_the_switch_turns_every_fast_path_off(used):
    with fast_paths.disabled():
        for seed in range(4):
            answers(seed)
    assert not used
    assert fast_paths.enabled


def test_a_victim_keeps_the_conditions_that_it_gained_since_it_was_first_considered():
    hosts = [node(name, cpu="1") for name in ("a", "b")]
    world = settled(*CLASSES, *hosts, *(running(f"on-{name}", name, cpu="1") for name in ("a", "b")))
    create(world, pod("first", cpu="1", priorityClassName="high"))
    world.actor(SchedulerActor).run()
    (spared,) = [each for each in world.store.all(Pod) if each.spec.node_name and each.active]
    world.api.update(
        replace(spared, status=replace(spared.status, conditions=(Condition("Ready", "False"),)))
    )
    create(world, pod("second", cpu="1", priorityClassName="high"))
    world.actor(SchedulerActor).run()
    victim = get(world, spared.metadata.name)
    assert victim.terminating
    assert {each.type for each in victim.status.conditions} == {"DisruptionTarget", "Ready"}
