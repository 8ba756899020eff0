"""Whatever the scheduler keeps between pods must equal what it would work out afresh."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.objects.codec import to_builtins, view
from bayplan.objects.maps import Labels
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.resources import Resizing
from bayplan.scheduler.cache import cluster, domain_counts, nodes
from bayplan.scheduler.cache.demand import demand_of, work_out
from bayplan.scheduler.cache.footprint import footprint_in
from bayplan.scheduler.cache.usage import Gauge
from bayplan.scheduler.plugins import inter_pod_affinity, node_resources_fit, pod_topology_spread
from bayplan.scheduler.scheduler import Scheduler
from bayplan.scheduler.search import all_feasible, sample_feasible, score_table
from bayplan.scheduler.shape import NodeTrial, Shape, key_without_resources
from bayplan.simulation.scheduling import SchedulerActor
from bayplan.versions import release_of
from tests.scheduler.clusters import CLASSES, create, random_node, random_pod, version_for, world_of
from tests.support.builders import pod

SEEDS = range(12)


def disturb(world, rng, step):
    """Any change, with victims left terminating and their preemptors nominated."""
    api, store = world.api, world.store
    some_pod, some_node = rng.choice(store.all(Pod) or [None]), rng.choice(store.all(Node))
    roll = rng.random()
    if roll < 0.65 or some_pod is None:
        create(world, random_pod(rng, f"p{step}"))
    elif roll < 0.8:
        api.delete(some_pod, grace_seconds=rng.choice([0, 30]))
    elif roll < 0.84:
        api.update(replace(some_pod, status=replace(some_pod.status, phase="Succeeded")))
    elif roll < 0.9:
        api.update(replace(some_node, spec=replace(some_node.spec, unschedulable=rng.random() < 0.5)))
    elif roll < 0.95:
        store.put(view(random_node(rng, rng.choice([some_node.key, f"added{step}"]))))
    elif len(store.all(Node)) > 2:
        store.remove(some_node)
    world.actor(SchedulerActor).run()


def busy_world(rng, seed, size=6):
    world = world_of(
        *CLASSES, *(random_node(rng, f"n{number}") for number in range(size)), version=version_for(seed)
    )
    for step in range(25):
        disturb(world, rng, -step - 1)
    return world


def probe(world, rng):
    return world.api.admission.admit(made := view(random_pod(rng, "probe")), made.metadata)


def afresh(world):
    return Scheduler(world.store.fork(), world.scheduler.config)


@pytest.mark.parametrize("tight", [False, True], ids=["roomy", "caches overflow"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_running_scheduler_judges_as_a_new_one_does(seed, tight, monkeypatch):
    if tight:
        for module, limit in (
            (nodes, "_MAX_REMEMBERED"),
            (domain_counts, "_MAX_COLUMNS"),
            (cluster, "_MAX_TOUCHED"),
        ):
            monkeypatch.setattr(module, limit, 3)
    rng = random.Random(seed)
    world = busy_world(rng, seed)
    for step in range(60):
        disturb(world, rng, step)
        if step % 15 == 0:
            world, parent = world.fork(), world
            disturb(parent, rng, f"elsewhere{step}")
        for asked in probe(world, rng), *world.store.pods_on("")[:1]:
            kept, fresh = (each.judge(asked, random.Random(1)) for each in (world.scheduler, afresh(world)))
            assert kept == fresh


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_follow_placed_pods_that_are_relabelled_or_start_to_terminate(seed):
    rng = random.Random(seed)
    world = busy_world(rng, seed)
    probes = [probe(world, rng) for _ in range(6)]
    for each in [each for each in world.store.all(Pod) if each.spec.node_name][:8]:
        if rng.random() < 0.5:
            world.api.delete(each, grace_seconds=30)
        else:
            labels = Labels(app="db" if each.metadata.labels["app"] == "web" else "web")
            world.store.put(replace(each, metadata=replace(each.metadata, labels=labels)))
        fresh = afresh(world)
        for asked in probes:
            assert world.scheduler.judge(asked, random.Random(1)) == fresh.judge(asked, random.Random(1))


@pytest.mark.parametrize("seed", SEEDS)
def test_kept_verdicts_and_scores_follow_placements(seed):
    rng = random.Random(seed)
    world = busy_world(rng, seed, size=30)
    asked, view_of = probe(world, rng), world.scheduler.cluster
    profile = world.scheduler.config.profiles["default-scheduler"]
    checked = 0
    for _ in range(5):
        view_of.refresh()
        epoch, kept = view_of.epoch, Shape(asked, profile, view_of)
        assert kept.scorers
        while kept.score_cache is None:
            kept.repeat()
        for _ in range(8):
            # Some take just what the shape itself does, which it has foreseen.
            more = pod(f"more{checked}", cpu=rng.choice(["100m", "1"]), labels={"app": "web"})
            if rng.random() < 0.6:
                more["spec"]["containers"][0]["resources"] = to_builtins(asked.spec.containers[0].resources)
            create(world, more)
            world.actor(SchedulerActor).run()
            assert view_of.epoch == epoch
            plain = Shape(asked, profile, view_of)
            rows, _ = sample_feasible(kept, rng.randrange(view_of.nodes.size), 4)
            if rows is not None:
                wanted = np.sum(
                    list(score_table(plain, np.arange(view_of.nodes.size)[rows]).values()), axis=0
                )
                assert len(set((wanted - kept.totals(rows)).tolist())) == 1
            assert all_feasible(kept).tolist() == all_feasible(plain).tolist()
            checked += 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shape_made_from_a_base_is_the_one_made_afresh(seed):
    rng = random.Random(seed)
    world = busy_world(rng, seed, size=12)
    view_of, profile = world.scheduler.cluster, world.scheduler.config.profiles["default-scheduler"]
    view_of.refresh()
    for _ in range(10):
        first, other = probe(world, rng), probe(world, rng)
        resized = replace(first.spec.containers[0], resources=other.spec.containers[0].resources)
        asked = replace(first, spec=replace(first.spec, containers=(resized, *first.spec.containers[1:])))
        assert key_without_resources(asked) == key_without_resources(first)
        base = Shape(first, profile, view_of)
        assert base.scorers
        shared, plain = Shape(asked, profile, view_of, base), Shape(asked, profile, view_of)
        rows = all_feasible(plain)
        assert all_feasible(shared).tolist() == rows.tolist()
        assert score_table(shared, rows) == score_table(plain, rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_short_cuts_in_the_arithmetic_change_no_choice(seed, monkeypatch):
    def placements():
        rng = random.Random(seed)
        world = world_of(
            *CLASSES, *(random_node(rng, f"n{number}") for number in range(130)), version=version_for(seed)
        )
        templates = [random_pod(rng, "") for _ in range(8)]
        for number in range(240):
            template = templates[number // 30]
            create(world, template | {"metadata": template["metadata"] | {"name": f"p{number}"}})
        world.actor(SchedulerActor).run()
        return {each.key: each.spec.node_name for each in world.store.all(Pod)}

    quick = placements()
    monkeypatch.setattr(node_resources_fit, "_EXACT_AS_FLOAT", 0)
    monkeypatch.setattr(pod_topology_spread, "_FEW_PODS", 0)
    for module in inter_pod_affinity, nodes, pod_topology_spread:
        monkeypatch.setattr(module, "FEW_DOMAINS", 0)
    monkeypatch.setattr(Gauge, "floor", property(lambda _: -(2**63), lambda *_: None))
    with fast_paths.disabled():
        assert placements() == quick
    assert any(quick.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_trial_agrees_with_really_removing_the_pods(seed):
    rng = random.Random(seed)
    world = busy_world(rng, seed)
    profile = world.scheduler.config.profiles["default-scheduler"]
    for _ in range(15):
        asked, before = probe(world, rng), afresh(world).cluster
        before.refresh()
        row = rng.randrange(before.nodes.size)
        trial, after = NodeTrial(Shape(asked, profile, before), row), afresh(world)
        for gone in before.pods_at(row):
            if not gone.terminating and rng.random() < 0.6:
                trial.change(gone, -1)
                after.store.remove(gone)
        assert trial.fits() == (before.nodes.names[row] in after.judge(asked, rng).feasible)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sample_is_the_first_feasible_rows_from_the_start(seed):
    rng = random.Random(seed)
    world = busy_world(rng, seed, size=40)
    view_of = afresh(world).cluster
    view_of.refresh()
    size = view_of.nodes.size
    shape = Shape(probe(world, rng), world.scheduler.config.profiles["default-scheduler"], view_of)
    feasible = all_feasible(shape).tolist()
    for _ in range(40):
        start, wanted = rng.randrange(size), rng.randrange(1, size)
        expected = sorted(feasible, key=lambda row, start=start: (row - start) % size)[:wanted]
        rows, after = sample_feasible(shape, start, wanted)
        assert sorted([] if rows is None else np.arange(size)[rows].tolist()) == sorted(expected)
        assert after == ((expected[-1] + 1) % size if len(expected) == wanted else start)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_remembered_demand_is_the_one_worked_out(seed):
    rng = random.Random(seed)

    def requests():
        names = rng.sample(["cpu", "memory", "ephemeral-storage", "example.com/gpu"], rng.randrange(4))
        return {"requests": {name: rng.choice(["0", "1", "1500m"]) for name in names}}

    for _ in range(100):
        containers = [{"name": f"c{n}", "resources": requests()} for n in range(rng.choice([1, 1, 2]))]
        document = pod("p", containers=containers)
        if rng.random() < 0.3:
            reported = rng.choice([requests(), containers[0]["resources"]])
            document["status"] = {"containerStatuses": [{"name": "c0", "resources": reported}]}
        made = view(document)
        assert demand_of(made) == work_out(made.spec, made.status)
        newest = work_out(made.spec, made.status, Resizing(True, True))
        assert footprint_in(release_of("1.37.0"))(made) == newest
