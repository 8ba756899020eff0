"""Small seeded sizing problems, and their answers by trying every mix."""

import random
from itertools import product
from typing import NamedTuple

import bayplan
from bayplan.engine.inputs import read
from bayplan.engine.sweep import answer
from bayplan.objects.codec import view
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.nodes.joining import Joining
from bayplan.simulation.question import Change, Nodes, Outage, Question
from tests.support.builders import HOST, ZONE, anti_affinity, deployment, node, priority_class, workload

TAINT = {"key": "batch", "effect": "NoSchedule"}


class Case(NamedTuple):
    objects: list
    change: list
    pools: list
    price: dict
    maximum: dict
    survive: str | None
    headroom: int


def some_rules(rng, name):
    spread = {
        "maxSkew": 1,
        "topologyKey": rng.choice([ZONE, ZONE, HOST]),
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": name}},
    }
    return rng.choice(
        [
            *[{}] * 4,
            {"affinity": anti_affinity(name)},
            {"topologySpreadConstraints": [spread]},
            {"nodeSelector": {ZONE: "a"}},
            {"tolerations": [TAINT]},
            {"priorityClassName": "high"},
        ]
    )


def _size(rng):
    return {"cpu": rng.choice(["300m", "700m", "1", "1500m"]), "memory": rng.choice(["1Gi", "2Gi", "5Gi"])}


def generate(seed):
    rng = random.Random(seed)
    objects = [node(f"n{i}", rng.choice("24"), "8Gi", "ab"[i % 2]) for i in range(rng.randint(1, 3))]
    objects.append(priority_class("high", 100))
    if rng.random() < 0.4:
        objects.append(workload("DaemonSet", "agent", cpu="400m", priorityClassName="system-node-critical"))
    change = []
    for name in ("web", "api", "db")[: rng.randint(1, 3)]:
        kind = rng.choice(["Deployment", "Deployment", "StatefulSet"])
        replicas, rules, size = rng.randint(1, 3), some_rules(rng, name), _size(rng)
        fate = rng.choice(["stays", "new", "scaled", "rolled", "resized"])
        if fate != "new":
            objects.append(workload(kind, name, replicas, **size, **rules))
        if fate in ("new", "scaled"):
            change.append(workload(kind, name, max(1, replicas + rng.randint(-1, 3)), **size, **rules))
        elif fate != "stays":
            size = _size(rng) if fate == "resized" else size
            change.append(workload(kind, name, replicas, image="app:2", **size, **rules))
    if rng.random() < 0.15:
        change.append(workload("Job", "batch", fields={"parallelism": 3, "completions": 3}, **_size(rng)))
    pools = [
        node(
            f"pool{i}",
            rng.choice("248"),
            rng.choice(["6Gi", "16Gi"]),
            rng.choice("aabbc"),
            taints=[TAINT] * (rng.random() < 0.15),
        )
        for i in range(rng.randint(2, 3))
    ]
    names = [each["metadata"]["name"] for each in pools]
    return Case(
        objects,
        change or [deployment("tiny", cpu="10m")],
        pools,
        {name: rng.randint(2, 9) for name in names},
        {name: rng.randint(2, 6 - len(pools)) for name in names},
        rng.choice([None, None, None, ZONE, HOST]),
        rng.choice([0, 0, 0, 25]),
    )


def ask_size(case, cluster=None):
    cluster = cluster or bayplan.load(case.objects)
    options = {name: getattr(case, name) for name in ("price", "maximum", "survive", "headroom")}
    return bayplan.size(cluster, case.change, pool=case.pools, **options)


def cost_of(case, add):
    return sum(case.price[name] * number for name, number in add.items())


def _short(outcome):
    return {w.ref for w in outcome.workloads if w.pending or not w.ready == w.updated == w.desired}


def _has_reserve(case, store):
    for taints in {view(pool).spec.taints for pool in case.pools}:
        nodes = {each.key: each for each in store.all(Node) if each.spec.taints == taints}
        pods = [pod for pod in store.all(Pod) if pod.active and pod.spec.node_name in nodes]
        for resource in ("cpu", "memory"):
            asked = sum(int(pod.spec.containers[0].resources.requests.get(resource, 0)) for pod in pods)
            offered = sum(int(each.allocatable[resource]) for each in nodes.values())
            if 100 * asked > (100 - case.headroom) * offered:
                return False
    return True


def works(case, cluster, add):
    """Judged by the counts of pods, and by nothing of the sizing package."""
    joining = tuple(
        Joining(like, tuple(f"{like.key}-new-{i + 1}" for i in range(add[like.key])))
        for like in map(view, case.pools)
        if add.get(like.key)
    )
    change = Change(tuple(read(case.change, "the change")[0]), joining=joining)
    outcome = answer(cluster._loaded, Question(change))
    store = outcome.played.world.store
    if _short(outcome) or (case.headroom and not _has_reserve(case, store)):
        return False
    domains = {}
    for each in sorted(store.all(Node), key=lambda each: each.key) if case.survive else ():
        domains.setdefault(each.metadata.labels[case.survive], []).append(each.key)
    losses = (Outage(Nodes(tuple(names)), deleted=True) for names in domains.values())
    return all(_stands(answer(cluster._loaded, Question(change, loss))) for loss in losses)


def _stands(outcome):
    """A loss may leave a workload short by design.

    The verdict will not do: `fail` forgives a workload that lacked room at first too, and `size` must not.
    """
    by_design = {each.object for each in outcome.findings if "That is by design" in " ".join(each.details)}
    return _short(outcome) <= by_design


def cheapest_by_trying_all(case, cluster):
    """None if no mix works."""
    counts = product(*[range(most + 1) for most in case.maximum.values()])
    mixes = sorted(
        (dict(zip(case.maximum, each, strict=True)) for each in counts), key=lambda add: cost_of(case, add)
    )
    return next((cost_of(case, add) for add in mixes if works(case, cluster, add)), None)
