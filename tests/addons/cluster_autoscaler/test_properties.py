"""What holds on any cluster. Each seed makes one."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

import bayplan
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from tests.addons.cluster_autoscaler.clusters import EKS_POOL, at_rest, eks, pool, shrunk
from tests.support.builders import HOST, ZONE, anti_affinity, budget, deployment, workload

SEEDS = range(30)


def some_pools(rng, most_nodes):
    pools = []
    for name in ["a", "b", "c", "d"][: rng.randint(1, 4)]:
        size, taints = (
            rng.randint(1, most_nodes),
            [{"key": "set-aside", "effect": "NoSchedule"}] * (rng.random() < 0.2),
        )
        shape = {"cpu": rng.choice("248"), "memory": rng.choice(["8Gi", "16Gi"]), "zone": rng.choice("xy")}
        pools.append(pool(name, size, size + rng.randint(0, 5), rng.randint(0, size), taints=taints, **shape))
    return pools


def some_app(rng, name, most):
    rule = {
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": name}},
    }
    placement = rng.choice(
        [
            {},
            {},
            {"affinity": anti_affinity(name)},
            {"nodeSelector": {ZONE: rng.choice("xy")}},
            {"tolerations": [{"key": "set-aside", "operator": "Exists"}]},
            {
                "topologySpreadConstraints": [
                    {**rule, "topologyKey": rng.choice([ZONE, HOST]), "nodeTaintsPolicy": "Honor"}
                ]
            },
        ]
    )
    requests = {
        "cpu": rng.choice(["200m", "700m", "1500m", "3"]),
        "memory": rng.choice(["256Mi", "2Gi", "5Gi"]),
    }
    return deployment(name, rng.randint(1, most), **requests, **placement)


def grown(seed):
    rng = random.Random(seed)
    pools = some_pools(rng, 3)
    nodes = sum(len(each) for each, _ in pools) + 1
    cores = sum(int(one["status"]["capacity"]["cpu"]) for each, _ in pools for one in each) + 1
    limits = nodes + rng.randint(0, 12), cores + rng.randint(0, 50)
    flags = [
        f"--max-nodes-total={limits[0]}",
        f"--cores-total=0:{limits[1]}",
        f"--expander={rng.choice(['least-waste', 'random', 'most-pods', 'least-nodes'])}",
        f"--balance-similar-node-groups={rng.random() < 0.5}",
    ]
    cluster = [
        *eks(*pools, flags=flags),
        workload("DaemonSet", "agent", tolerations=[{"operator": "Exists"}]),
    ]
    change = [some_app(rng, f"app{number}", 12) for number in range(rng.randint(1, 4))]
    return pools, limits, bayplan.plan(bayplan.load(cluster), change, seed=seed, fixes=False).played


def sizes(world):
    return Counter(node.metadata.labels.get(EKS_POOL) for node in world.store.all(Node))


@pytest.mark.parametrize("seed", SEEDS)
def test_growth_keeps_its_bounds_and_launches_only_what_takes_its_pods(seed):
    pools, (most_nodes, most_cores), run = grown(seed)
    world, nodes = run.world, run.world.store.all(Node)
    assert run.at_rest
    assert all(
        sizes(world)[name] <= entry["health"]["maxSize"]
        for name, (_, entry) in zip("abcd", pools, strict=False)
    )
    assert len(nodes) <= most_nodes
    assert sum(node.status.capacity["cpu"] for node in nodes) <= most_cores * 1000
    for launch in run.launches:
        pods = [world.store.get(Pod, key) for key in launch.pods]
        assert pods
        assert takes(world, launch.machine.name, pods)
    waiting = [pod for pod in world.store.pods_on("") if not belongs_to_node(pod)]
    assert not any(world.autoscalers[0].prospect(pod).machine for pod in waiting)


def takes(world, name, pods):
    """Whether kube-scheduler's filters pass the pods on the node, with the other pods gone."""
    twin = world.fork()
    for pod in twin.store.all(Pod):
        if not belongs_to_node(pod):
            twin.store.remove(pod)
    for pod in pods:
        # A spread depends on the pods that were there at the time.
        spec = replace(pod.spec, node_name="", topology_spread_constraints=())
        if name not in twin.judge(replace(pod, spec=spec)).feasible:
            return False
        twin.store.put(replace(pod, spec=replace(spec, node_name=name)))
    return True


@pytest.mark.parametrize("seed", SEEDS)
def test_a_removal_strands_no_pod_and_keeps_every_minimum(seed):
    rng = random.Random(seed)
    pools, apps = (
        some_pools(rng, 5),
        [some_app(rng, f"app{number}", 4) for number in range(rng.randint(1, 4))],
    )
    cluster = [
        *eks(*pools),
        *apps,
        workload("DaemonSet", "agent"),
        budget("app0", "app0", maxUnavailable=rng.randint(0, 1)),
    ]
    before, after = at_rest(cluster, seed), shrunk(cluster, seed)

    def ready(world):
        return Counter(
            pod.metadata.labels["app"]
            for pod in world.store.all(Pod)
            if pod.ready and not belongs_to_node(pod)
        )

    assert ready(after) >= ready(before)
    assert all(
        sizes(after)[name] >= entry["health"]["minSize"]
        for name, (_, entry) in zip("abcd", pools, strict=False)
    )
    autoscaler = after.autoscalers[0]
    assert not any(
        autoscaler.fate(node).goes for node in after.store.all(Node) if before.store.get(Node, node.key)
    )
