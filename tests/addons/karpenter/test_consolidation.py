"""Why a node is still here, and what Karpenter would remove."""

import random
from collections import Counter

import pytest

import bayplan
from bayplan.addons.karpenter.names import DISRUPTED, POOL_LABEL
from bayplan.addons.karpenter.views import NodePool
from bayplan.objects.codec import view
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.clients.apply import apply_objects
from tests.addons.karpenter.fleets import DO_NOT_DISRUPT, NOW, SIZES, app, dump, machine, pool
from tests.addons.karpenter.pools import INSTANCE_TYPE, ZONES, karpenter
from tests.support.answers import ask
from tests.support.builders import HOST, anti_affinity, budget, dumped

SPOT = {"bought": ("spot", "on-demand")}
ALL_AT_ONCE = {"budgets": [{"nodes": "100%"}]}
APART = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}
RATHER_APART = {
    "podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": APART}]
    }
}


def fate(cluster):
    answer = ask("explain", cluster, "node/a")
    (told,) = answer.findings
    return answer.verdict, told.code, " ".join((told.summary, *told.details))


def shrunk(cluster):
    return ask("size", cluster, shrink=True, autoscaler=True)


def pair(*more, a=None, pools=None, **spec):
    return dump(a or machine("a"), machine("b"), app("web", "a", "b", **spec), *more, pools=pools)


def just_used(name):
    node, claim = machine(name)
    return node, claim | {"status": {"nodeName": name, "lastPodEventTime": NOW}}


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        (pair(pools=[pool(disruption={"consolidationPolicy": "WhenEmpty"})]), "only empty nodes"),
        (pair(pools=[pool(disruption={"consolidateAfter": "Never"})]), "is Never"),
        (pair(a=just_used("a"), pools=[pool(disruption={"consolidateAfter": "6h"})]), "15:00 UTC, in 6h"),
        (
            pair(pools=[pool(disruption={"budgets": [{"nodes": "0"}]})]),
            "0 nodes to be disrupted as Underutilized",
        ),
        (pair(a=machine("a")[0]), "no NodeClaim"),
        (pair(a=machine("a", annotations={DO_NOT_DISRUPT: "true"})), "The node is annotated"),
        (pair(annotations={DO_NOT_DISRUPT: "4h"}), "holds until 2026-05-28 12:00 UTC"),
        (pair(dumped(budget("web", "web", minAvailable=2))), "allows no eviction of the pod default/web-0"),
        (pair(cpu="1500m"), "No type that fits is cheaper than m6i.large"),
        (
            pair(cpu="1500m", nodeSelector={"gone": "1"}),
            "No other node takes a pod of Deployment/default/web",
        ),
        (pair(affinity=RATHER_APART), "but for its pods' preferred affinity"),
        (dump(machine("a", "xlarge", bought="spot"), app("web", "a"), pools=[pool(**SPOT)]), "which is off"),
        (
            dump(machine("a", "xlarge"), app("web", "a", "a", cpu="1500m"), pools=[pool(sizes=("large",))]),
            "2 new",
        ),
    ],
)
def test_why_a_node_stays(cluster, said):
    verdict, code, reasons = fate(cluster)
    assert (verdict, code) == ("ok", "node-stays")
    assert said in reasons


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        (dump(machine("a")), "It is empty"),
        (pair(), "Its pod fits on b"),
        (pair(annotations={DO_NOT_DISRUPT: "30m"}), "Its pod fits on b"),
        (pair(a=just_used("a"), pools=[pool(disruption={"consolidateAfter": "5m"})]), "in 5m"),
        (pair(dumped(karpenter(PREFERENCE_POLICY="Ignore")), affinity=RATHER_APART), "fit"),
        (
            dump(machine("a", "xlarge"), app("web", "a")),
            "a new m6i.large, at $0.096 an hour in place of $0.192",
        ),
        (dump(machine("a"), app("web", "a"), pools=[pool(**SPOT)]), "a spot node"),
    ],
)
def test_how_a_node_goes(cluster, said):
    verdict, code, reasons = fate(cluster)
    assert (verdict, code) == ("ok", "node-goes")
    assert said in reasons
    assert len(shrunk(cluster).remove) >= 1


def test_an_unknown_price_matters_only_where_it_decides():
    node, claim = machine("a", "xlarge")
    node["metadata"]["labels"][INSTANCE_TYPE] = claim["metadata"]["labels"][INSTANCE_TYPE] = "zz9.xlarge"
    assert fate(dump(node, claim, app("web", "a")))[0] == "unknown"
    assert fate(dump(node, claim, app("web", "a", annotations={DO_NOT_DISRUPT: "true"})))[0] == "ok"
    assert fate(dump(node, claim, machine("b"), app("web", "a")))[:2] == ("ok", "node-goes")


def test_several_nodes_become_one():
    machines = [machine(name, "2xlarge") for name in "ab"]
    pools = [pool(sizes=("2xlarge", "4xlarge"), disruption=ALL_AT_ONCE)]
    machines.append(machine("c", "2xlarge"))
    cluster = dump(*machines, app("web", *"abc", cpu="5"), pools=pools)
    # Two of them cost as much as the node that would take their pods, so bisection stops short of three.
    assert not shrunk(cluster).remove
    cluster = dump(*machines, machine("d", "2xlarge"), app("web", *"abcd", cpu="5"), pools=pools)
    assert "together with b and c" in fate(cluster)[2]
    answer = shrunk(cluster)
    assert (sorted(answer.remove), answer.hourly_saving) == (["a", "b", "c"], pytest.approx(0.384))


def test_shrinking_deletes_and_then_replaces():
    answer = shrunk(dump(machine("a", "2xlarge"), machine("b", "xlarge"), machine("c"), app("web", "a", "b")))
    assert (answer.verdict, sorted(answer.remove)) == ("ok", ["a", "b", "c"])
    assert [each.instance_type for each in answer.nodes_added] == ["m6i.large"]
    assert answer.hourly_saving == pytest.approx(0.576)
    assert "left alone while it shrinks" in answer.assumptions[0]


def random_fleet(rng):
    sizes = {f"n{number}": rng.choice(list(SIZES)) for number in range(rng.randint(3, 8))}
    free = {name: SIZES[size][0] * 1000 - 100 for name, size in sizes.items()}
    apps = []
    for number in range(rng.randint(2, 5)):
        name, cpu, hosts = f"app{number}", rng.choice((200, 500, 900, 1700)), []
        for host in rng.sample(list(sizes), rng.randint(1, 3)):
            if free[host] >= cpu:
                free[host] -= cpu
                hosts.append(host)
        rules = {"affinity": anti_affinity(name)} if rng.random() < 0.3 else {}
        apps.append(app(name, *hosts, cpu=f"{cpu}m", **rules))
        if rng.random() < 0.4:
            apps.append(dumped(budget(name, name, maxUnavailable=1)))
    most, limit = rng.randint(1, 3), sum(SIZES[size][0] for size in sizes.values()) + rng.choice((0, 2, 20))
    fields = {"limits": {"cpu": limit}, "disruption": {"budgets": [{"nodes": str(most)}]}}
    machines = [machine(name, size, zone=rng.choice(ZONES)) for name, size in sizes.items()]
    return dump(*machines, *apps, pools=[pool(**fields)]), fields, most


@pytest.mark.parametrize("drifts", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_no_pod_is_stranded_and_no_budget_or_limit_is_passed(seed, drifts):
    cluster, fields, most = random_fleet(random.Random(seed))
    world = bayplan.plan(bayplan.load(cluster), seed=seed, fixes=False).played.world.fork()
    store, (autoscaler,) = world.store, world.autoscalers
    before = {node.key for node in store.all(Node)}

    def serving():
        return Counter(pod.metadata.labels["app"] for pod in store.all(Pod) if pod.ready and pod.active)

    wanted = serving()
    guarded = [each["metadata"]["name"] for each in cluster if each["kind"] == "PodDisruptionBudget"]

    def check():
        nodes = [*store.all(Node), *[each.node for each in autoscaler.booting.values()]]
        staying = [node for node in nodes if all(taint.key != DISRUPTED for taint in node.spec.taints)]
        assert len(nodes) - len(staying) <= most
        limit = store.get(NodePool, "default").spec.limits["cpu"]
        assert (
            sum(node.status.capacity["cpu"] for node in staying if POOL_LABEL in node.metadata.labels)
            <= limit
        )
        assert all(serving()[name] >= wanted[name] - 1 for name in guarded)
        return False

    if drifts:
        apply_objects(world.api, [view(pool(labels={"generation": "2"}, **fields))], "default")
    else:
        autoscaler.begin_shrinking()
    assert world.settle(check)
    assert serving() == wanted
    gone = {each.machine.name for each in autoscaler.removals}
    if drifts:
        assert gone == before
    else:
        spent = sum(each.machine.hourly_price for each in autoscaler.launches)
        assert spent <= sum(each.machine.hourly_price for each in autoscaler.removals)
        assert not any(autoscaler.fate(node).goes for node in store.all(Node))
