"""In a full cluster, the short cuts for waiting pods and for preemption must lose nothing."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.objects.codec import view
from bayplan.objects.meta import find_condition
from bayplan.objects.nodes import Node, Taint
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.scheduler.scheduler import Scheduler
from bayplan.simulation.scheduling import SchedulerActor
from tests.scheduler.clusters import CLASSES, claim, configuration, create, mounting, version_for, world_of
from tests.support.builders import HOST, ZONE, anti_affinity, budget, node, obj, pod, priority_class

SEEDS = range(12)
APPS = "web", "db", "cache", "mail"
DRIVER = "disk.example.com"
MEEK = priority_class("meek", 50, preemptionPolicy="Never")


def rules(rng):
    app, key = rng.choice(APPS), rng.choice([HOST, ZONE])
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    spread = {**term, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    requests = {"requests": {"cpu": "500m"}}
    port = {"name": "main", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}]}
    return rng.choice(
        [
            *[{}] * 4,
            {"nodeSelector": {"disk": "ssd"}},
            {"topologySpreadConstraints": [spread]},
            {"topologySpreadConstraints": [{**spread, "nodeTaintsPolicy": "Honor"}]},
            {"affinity": anti_affinity(app, key if rng.random() < 0.3 else HOST)},
            {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
            {"containers": [{**port, "resources": requests}]},
            {"volumes": mounting(f"disk{rng.randrange(6)}")},
        ]
    )


def some_pod(rng, name):
    rank = rng.choice([None, None, "middle", "middle", "high", "meek"])
    size = {"cpu": rng.choice(["250m", "500m", "1", "2"]), "memory": rng.choice([None, "1Gi", "3Gi"])}
    spec = size | rules(rng) | ({"priorityClassName": rank} if rank else {})
    return pod(name, labels={"app": rng.choice(APPS)}, **spec)


def some_node(rng, name):
    labels = {"disk": rng.choice(["ssd", "hdd"])}
    return node(name, cpu=rng.choice(["2", "4"]), memory="8Gi", zone=rng.choice("abc"), labels=labels)


def disks(names):
    """Six bound claims, and nodes that can attach one each."""
    for name in names:
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": 1}}
        yield obj("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})
    for name in (f"disk{number}" for number in range(6)):
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "claimRef": {"namespace": "default", "name": name},
        }
        yield obj("v1", "PersistentVolume", name, spec=spec)
        yield claim(name, "", volumeName=name)


def crowded(rng, seed, size=8):
    names = [f"n{number}" for number in range(size)]
    sample = {"minCandidateNodesAbsolute": rng.choice([1, 3, 100]), "minCandidateNodesPercentage": 0}
    world = world_of(
        *CLASSES,
        MEEK,
        *(some_node(rng, name) for name in names),
        *disks(names),
        *(budget(app, app, minAvailable=rng.choice([1, 100])) for app in APPS[:3]),
        *(some_pod(rng, f"first{number}") for number in range(4 * size)),
        config=configuration({"pluginConfig": [{"name": "DefaultPreemption", "args": sample}]}),
        version=version_for(seed),
    )
    assert world.settle()
    return world


def disturb(world, rng, step):
    """Any change. Only the scheduler then acts, so victims stay and their preemptors wait."""
    api, store, roll = world.api, world.store, rng.random()
    placed = rng.choice([each for each in store.all(Pod) if each.spec.node_name])
    leaving = rng.choice([each for each in store.all(Pod) if each.terminating] or [placed])
    some, guard = rng.choice(store.all(Node)), rng.choice(store.all(PodDisruptionBudget))
    if roll < 0.4:
        create(world, some_pod(rng, f"p{step}"))
    elif roll < 0.62:
        api.delete(leaving, grace_seconds=0)
    elif roll < 0.72:
        api.delete(rng.choice(store.all(Pod)))
    elif roll < 0.77:
        labels = view(pod("any", labels={"app": rng.choice(APPS)})).metadata.labels
        api.update(replace(placed, metadata=replace(placed.metadata, labels=labels)))
    elif roll < 0.85:
        started = world.clock.after(rng.randrange(100))
        api.update(replace(placed, status=replace(placed.status, start_time=started)))
    elif roll < 0.92:
        api.update(replace(guard, status=replace(guard.status, disruptions_allowed=rng.randrange(3))))
    elif roll < 0.98:
        taints = () if some.spec.taints else (Taint("kept", "", "NoSchedule"),)
        api.update(replace(some, spec=replace(some.spec, taints=taints)))
    else:
        store.put(view(some_node(rng, f"added{step}")))


def schedule(world):
    actor = world.actor(SchedulerActor)
    while actor.busy:
        actor.run()


def plainly(world, pods, seed=0):
    with fast_paths.disabled():
        scheduler = Scheduler(world.store.fork(), world.scheduler.config)
        return [scheduler.judge(each, random.Random(seed)) for each in pods]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_pod_sleeps_that_could_be_placed_or_could_preempt(seed):
    rng = random.Random(seed)
    world, slept = crowded(rng, seed, size=5), 0
    for step in range(50):
        for change in range(rng.choice([1, 1, 4])):
            disturb(world, rng, f"{step}-{change}")
        if step % 20 == 0:
            world, parent = world.fork(), world
            schedule(parent)
        schedule(world)
        waiting = world.store.pods_on("")
        for each, judgement in zip(waiting, plainly(world, waiting), strict=True):
            assert (each.key, judgement.feasible, judgement.preemption) == (each.key, [], None)
        slept += bool(world.scheduler.queue.sleepers)
    assert slept
    assert world.settle()
    waiting = world.store.pods_on("")
    said = [find_condition(each.status.conditions, "PodScheduled").message for each in waiting]
    assert said == [judgement.message for judgement in plainly(world, waiting)]


@pytest.mark.parametrize("seed", SEEDS)
def test_preemption_on_columns_chooses_as_trials_pod_by_pod_do(seed):
    rng = random.Random(seed)
    world, outcomes = crowded(rng, seed), Counter()
    for step in range(40):
        disturb(world, rng, step)
        schedule(world)
        made = [view(some_pod(rng, "probe")) for _ in range(4)]
        probes = [world.api.admission.admit(each, each.metadata) for each in made]
        quick = [world.scheduler.judge(each, random.Random(step)) for each in probes]
        assert quick == plainly(world, probes, step)
        outcomes.update(bool(each.preemption) for each in quick if not each.feasible)
    assert outcomes[True]
    assert outcomes[False]


@pytest.mark.parametrize("seed", range(6))
def test_lineups_hold_in_forks_and_as_nodes_come_and_go(seed):
    rng = random.Random(seed)
    world, preemptions = crowded(rng, seed), 0
    for step in range(20):
        parent, world = world, world.fork()
        if rng.random() < 0.6:
            # Its pods stay, so they are there at once if it comes back.
            name = f"n{rng.randrange(8)}"
            if present := world.store.get(Node, name):
                world.store.remove(present)
            else:
                world.store.put(view(some_node(rng, name)))
        disturb(world, rng, step)
        schedule(world)
        made = [view(some_pod(rng, "probe")) for _ in range(4)]
        probes = [world.api.admission.admit(each, each.metadata) for each in made]
        quick = [world.scheduler.judge(each, random.Random(step)) for each in probes]
        assert quick == plainly(world, probes, step)
        preemptions += sum(bool(each.preemption) for each in quick)
        if rng.random() < 0.5:
            parent.scheduler.cluster.prepare_as(world.scheduler.cluster)
            world = parent
    assert preemptions
