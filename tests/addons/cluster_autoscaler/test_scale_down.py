"""Which nodes go, and every reason for which the others stay."""

import pytest

from bayplan.objects.pods import Pod
from tests.addons.cluster_autoscaler.clusters import (
    SAFE,
    annotated,
    eks,
    fate,
    group,
    pool,
    program,
    removed,
    shrunk,
    status,
)
from tests.support.answers import on
from tests.support.builders import (
    anti_affinity,
    budget,
    deployment,
    node,
    priority_class,
    running,
    with_meta,
    workload,
)

SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}


def two(*objects, flags=(), least=0):
    """The second node is too busy to go."""
    return [
        *eks(pool("general", 2, least=least), flags=flags),
        running("busy", "general-1", cpu="2"),
        *objects,
    ]


def app(annotations=None, replicas=1, **spec):
    found = deployment("app", replicas, **{**on("general-0"), **spec})
    found["spec"]["template"]["metadata"]["annotations"] = annotations or {}
    return found


def owned_by(kind):
    owner = {"apiVersion": "example.com/v1", "kind": kind, "name": "x", "uid": "x", "controller": True}
    return with_meta(running("custom", "general-0"), uid="custom", ownerReferences=[owner])


STAYS = {
    "busy": (two(app(cpu="2")), "request 50% of its cpu. Only nodes below 50% are removed"),
    "memory": (two(app(memory="9Gi")), "56.2% of its memory"),
    "daemons count": (two(workload("DaemonSet", "agent", cpu="2")), "50% of its cpu"),
    "turned off": (two(flags=["--scale-down-enabled=false"]), "Scale-down is turned off"),
    "minimum": (two(least=2), "at its minimum size of 2"),
    "least cores": (two(flags=["--cores-total=6:99"]), "less than 6 cores"),
    "bare pod": (two(running("bare", "general-0")), "default/bare has no controller"),
    "custom controller": (two(owned_by("Rollout")), "belongs to a Rollout"),
    "not safe": (two(app({SAFE: "false"})), 'safe-to-evict: "false"'),
    "emptyDir": (two(app(**SCRATCH)), "local storage: the emptyDir tmp"),
    "hostPath": (two(app(volumes=[{"name": "logs", "hostPath": {"path": "/var"}}])), "the hostPath logs"),
    "budget": (two(app(), budget("app", "app", minAvailable=1)), "default/app, which allows no eviction"),
    "safe, and a budget": (
        two(app({SAFE: "true"}), budget("app", "app", minAvailable=1)),
        "allows no eviction",
    ),
    "two budgets": (
        two(app(), budget("a", "app", maxUnavailable=1), budget("b", "app", maxUnavailable=1)),
        "under two budgets",
    ),
    "few replicas": (two(app(), flags=["--min-replica-count=2"]), "--min-replica-count is 2"),
    "no place": (two(app(replicas=2, affinity=anti_affinity("app"))), "fits on no other node"),
}
GOES = {
    "empty": two(workload("DaemonSet", "agent")),
    "movable": two(app(cpu="1999m")),
    "higher threshold": two(app(cpu="2"), flags=["--scale-down-utilization-threshold", "0.6"]),
    "daemons ignored": two(
        workload("DaemonSet", "agent", cpu="2"), flags=["--ignore-daemonsets-utilization"]
    ),
    "safe bare pod": two(annotated(running("bare", "general-0"), **{SAFE: "true"})),
    "any controller": two(owned_by("Rollout"), flags=["--skip-nodes-with-custom-controller-pods=false"]),
    "memory emptyDir": two(app(volumes=[{"name": "tmp", "emptyDir": {"medium": "Memory"}}])),
    "safe volume": two(app({f"{SAFE}-local-volumes": "a,tmp"}, **SCRATCH)),
    "storage skipped": two(app(**SCRATCH), flags=["--skip-nodes-with-local-storage=false"]),
    "budget with room": two(app(replicas=3), budget("app", "app", maxUnavailable=1)),
    "expendable": two(
        priority_class("low", -11), running("bare", "general-0", cpu="4", priorityClassName="low")
    ),
}


@pytest.mark.parametrize(("cluster", "words"), STAYS.values(), ids=STAYS)
def test_a_node_stays(cluster, words):
    found = fate(cluster, "general-0")
    assert (found.goes, len(found.reasons)) == (False, 1)
    assert words in found.reasons[0]
    assert removed(shrunk(cluster)) == []


@pytest.mark.parametrize("cluster", GOES.values(), ids=GOES)
def test_a_node_goes(cluster):
    assert fate(cluster, "general-0").goes
    assert removed(shrunk(cluster)) == ["general-0"]


def test_every_reason_is_given():
    cluster = two(app({SAFE: "false"}, cpu="3"), running("bare", "general-0"), least=2)
    cluster[0] = annotated(cluster[0], **{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})
    assert len(fate(cluster, "general-0").reasons) == 6


def test_a_node_of_no_group_stays():
    assert fate(two(), "own").reasons == ("It is in no group that the cluster autoscaler scales.",)


def test_only_gpus_count_on_a_node_that_has_them():
    cluster = [*eks(pool("general", resources={"nvidia.com/gpu": "1"}), pool("other", least=1)), app(cpu="3")]
    assert fate(cluster, "general-0").goes


def test_a_system_pod_holds_its_node_for_an_hour_and_before_1_33_for_ever():
    cluster = two(app(namespace="kube-system"))
    assert "until the pod is 1h old" in fate(cluster, "general-0").reasons[0]
    assert removed(shrunk(cluster)) == ["general-0"]
    assert removed(shrunk([*cluster[:3], *program(tag="v1.32.0"), *cluster[5:]])) == []


def test_local_storage_keeps_no_node_on_aks():
    nodes = [node(f"aks-user-123-vmss00000{n}", labels={"agentpool": "user"}) for n in range(2)]
    cluster = [*nodes, status(group("aks-user-123-vmss", 2, least=1)), deployment("app", 2, **SCRATCH)]
    assert len(removed(shrunk(cluster))) == 1


def test_moved_pods_take_their_room_before_the_next_node_is_judged():
    world = shrunk([*eks(pool("general", 4)), deployment("app", 4, cpu="1500m")])
    assert len(removed(world)) == 2
    assert all(pod.ready for pod in world.store.all(Pod))


def test_empty_nodes_go_together_after_ten_minutes_down_to_the_minimum():
    world = shrunk(eks(pool("general", 5, least=2)))
    removals = world.autoscalers[0].removals
    assert [each.reason for each in removals] == ["Empty"] * 3
    assert len({each.at for each in removals}) == 1


def test_a_drain_that_a_finalizer_outlasts_is_given_up():
    pinned = with_meta(
        running("held", "general-0"), finalizers=["example.com/hold"], annotations={SAFE: "true"}
    )
    world = shrunk(two(pinned))
    node_left = world.store.find("Node", "general-0")
    assert (removed(world), node_left.spec.taints, node_left.spec.unschedulable) == ([], (), False)
    assert "default/held did not stop" in world.autoscalers[0].fate(node_left).reasons[0]
