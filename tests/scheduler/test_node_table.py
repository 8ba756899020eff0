import random

import pytest
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.objects.codec import view
from bayplan.objects.nodes import Node
from bayplan.scheduler.config import load_config
from bayplan.scheduler.plugins.image_locality import _scorer
from bayplan.scheduler.plugins.storage.volumes import VolumeIndex
from bayplan.scheduler.scheduler import Scheduler
from bayplan.store import Store, forkable
from tests.support.answers import ask
from tests.support.builders import HOST, ZONE, anti_affinity, deployment, node, workload

MEGABYTE = 2**20
NAMES = 30


def some_node(rng, name, *, has_images):
    taints = [{"key": key, "effect": "NoSchedule"} for key in "ab" if rng.random() < 0.15]
    labels = {"rack": rng.choice("xyz")} if rng.random() < 0.7 else {}
    labels |= {HOST: "shared"} if rng.random() < 0.02 else {}
    zone, cordoned = rng.choice(["a", "b", "b", "c", None]), rng.random() < 0.1
    made = node(name, rng.choice("248"), zone=zone, labels=labels, taints=taints, unschedulable=cordoned)
    if has_images and rng.random() < 0.6:
        made["status"]["images"] = [{"names": ["app:1"], "sizeBytes": rng.choice([300, 900]) * MEGABYTE}]
    return made


def facts(table):
    scorer = _scorer(table, ("app:1",), 1)
    return (
        (list(table.nodes), list(table.names), table.names[1:3], dict(table.rows)),
        [(table.rows.get(f"n{index}"), table.domains(HOST).code_of(f"n{index}")) for index in range(NAMES)],
        (table.cordoned.tolist(), table.allocatable("cpu").tolist()),
        [(each.codes.tolist(), list(each.values)) for each in map(table.domains, (HOST, ZONE, "rack"))],
        [(taint, mask.tolist()) for taint, mask in table.by_first_untolerated(())],
        scorer if isinstance(scorer, int) else scorer(slice(None)).tolist(),
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_table_that_follows_from_another_is_as_one_made_anew(seed, monkeypatch):
    # A store with a shared base lists a node that comes back in its old place.
    monkeypatch.setattr(forkable, "_MAX_UNSHARED", 4)
    rng, store = random.Random(seed), Store()
    for index in range(12):
        store.put(view(some_node(rng, f"n{index}", has_images=True)))
    schedulers = [Scheduler(store, load_config())]
    for _ in range(60):
        scheduler = rng.choice(schedulers[-2:])
        if rng.random() < 0.15:
            schedulers.append(scheduler := scheduler.fork(scheduler.store.fork()))
        store, cluster = scheduler.store, scheduler.cluster
        for name in [f"n{rng.randrange(NAMES)}" for _ in range(rng.randint(1, 3))]:
            change(rng, store, name)
        cluster.refresh()
        anew = Scheduler(store.fork(), load_config()).cluster
        anew.refresh()
        assert facts(cluster.nodes) == facts(anew.nodes)
        if rng.random() < 0.5:
            assert room(cluster) == room(anew)


def change(rng, store, name):
    old, action = store.get(Node, name), rng.random()
    if old and action < 0.3:
        store.remove(old)
    elif old and action < 0.5:
        store.put(replace(old, spec=replace(old.spec, unschedulable=not old.spec.unschedulable)))
    elif action < 0.8:
        store.put(view(some_node(rng, name, has_images=rng.random() < 0.1)))
    elif action < 0.9:
        drivers = [{"name": "disk", "allocatable": {"count": rng.randrange(5)}}]
        store.put(storage("CSINode", name, {"drivers": drivers}))
    else:
        store.put(storage("VolumeAttachment", rng.choice("abc"), {"attacher": "disk", "nodeName": name}))


def storage(kind, name, spec):
    return view({"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})


def room(cluster):
    return cluster.tracker(VolumeIndex).room("disk").tolist()


@pytest.mark.parametrize("seed", range(3))
def test_an_upgrade_goes_the_same_way_without_the_fast_paths(seed):
    rng = random.Random(seed)
    cluster = [some_node(rng, f"n{index}", has_images=True) for index in range(12)]
    cluster += (
        deployment("web", 20),
        deployment("db", 4, affinity=anti_affinity("db")),
        workload("DaemonSet", "log"),
    )
    options = {"selector": HOST, "rolling": True, "surge": 1, "max_unavailable": 2, "ignore_daemonsets": True}
    quick = ask("drain", cluster, fixes=False, **options)
    with fast_paths.disabled():
        assert ask("drain", cluster, fixes=False, **options).timeline == quick.timeline
