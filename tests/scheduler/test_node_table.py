import random

import pytest

from bayplan import fast_paths
from bayplan.objects.codec import view
from bayplan.scheduler.cache.nodes import NodeTable
from bayplan.scheduler.plugins.image_locality import _scorer
from tests.support.answers import ask
from tests.support.builders import HOST, ZONE, anti_affinity, deployment, node, workload

MEGABYTE = 2**20


def some_node(rng, name, *, has_images):
    taints = [{"key": key, "effect": "NoSchedule"} for key in "ab" if rng.random() < 0.15]
    labels = {"rack": rng.choice("xyz")} if rng.random() < 0.7 else {}
    zone, cordoned = rng.choice(["a", "b", "b", "c", None]), rng.random() < 0.1
    made = node(name, rng.choice("248"), zone=zone, labels=labels, taints=taints, unschedulable=cordoned)
    if has_images and rng.random() < 0.6:
        made["status"]["images"] = [{"names": ["app:1"], "sizeBytes": rng.choice([300, 900]) * MEGABYTE}]
    return made


def facts(table):
    scorer = _scorer(table, ("app:1",), 1)
    return (
        (table.nodes, table.names, table.rows, table.cordoned.tolist(), table.allocatable("cpu").tolist()),
        [(each.codes.tolist(), each.values) for each in map(table.domains, (HOST, ZONE, "rack"))],
        [(taint, mask.tolist()) for taint, mask in table.by_first_untolerated(())],
        scorer if isinstance(scorer, int) else scorer(slice(None)).tolist(),
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_table_that_follows_from_another_is_as_one_made_anew(seed):
    rng = random.Random(seed)
    nodes = {f"n{index}": view(some_node(rng, f"n{index}", has_images=True)) for index in range(12)}
    table = NodeTable(nodes.values())
    for _ in range(40):
        for name in [f"n{rng.randrange(20)}" for _ in range(rng.randint(1, 3))]:
            if rng.random() < 0.4:
                nodes.pop(name, None)
            else:
                nodes[name] = view(some_node(rng, name, has_images=rng.random() < 0.1))
        before, table, sources, _ = table.moved(list(nodes.values()))
        assert facts(table) == facts(NodeTable(nodes.values()))
        assert sources.tolist() == [before.rows.get(name, -1) for name in table.names]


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
