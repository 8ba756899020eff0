"""Each finding names its cause, with numbers."""

from pathlib import Path

import pytest

from bayplan.results.problems import Code
from tests.support.answers import ask, found, on
from tests.support.builders import (
    ZONE,
    anti_affinity,
    budget,
    deployment,
    dumped,
    node,
    nodes,
    obj,
    pod,
    quota,
    running,
    workload,
)
from tests.support.releases import component, kubelet

APART = {"affinity": anti_affinity("web")}
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
ZONAL = obj(
    "storage.k8s.io/v1",
    "StorageClass",
    "zonal",
    provisioner="disk.example",
    volumeBindingMode="WaitForFirstConsumer",
)
CLAIM = {
    "accessModes": ["ReadWriteOnce"],
    "storageClassName": "zonal",
    "resources": {"requests": {"storage": "1Gi"}},
}
WITH_DISK = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM}]}
TAINT = {"key": "gpu", "effect": "NoSchedule"}


def case(name, code, words, question, cluster, *args, **options):
    return pytest.param(code, words, question, cluster, args, options, id=name)


def crashing(name):
    waiting = {"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [waiting],
    }
    return {**running(name, "n0"), "status": status}


CASES = [
    case(
        "the surge pod has no host",
        "rollout-stalled",
        "the surge pod needs a fourth host, because its anti-affinity to app=web also matches the 3 old pods."
        " No old pod may go first: maxUnavailable is 25% of 3, which rounds down to 0.",
        "plan",
        [*nodes(3), deployment("web", 3, **APART)],
        deployment("web", 3, image="app:2", **APART),
    ),
    case(
        "too few hosts",
        "unschedulable",
        "it needs a third host",
        "plan",
        nodes(2),
        deployment("web", 3, **APART),
    ),
    case(
        "far too few hosts",
        "unschedulable",
        "it needs 3 more hosts",
        "plan",
        nodes(2),
        deployment("web", 5, **APART),
    ),
    case(
        "the roomiest node is one that it may use",
        "unschedulable",
        "On n0 and n1, it needs 2 cpu; each has at most 1.4 free. On n2, the taint gpu:NoSchedule",
        "plan",
        [node("n0", cpu="1"), node("n1", cpu="1400m"), node("n2", cpu="1900m", taints=[TAINT])],
        pod("p", cpu="2"),
    ),
    case(
        "a selector that nothing matches",
        "unschedulable",
        "nodeSelector needs disk=sdd; they have ssd",
        "plan",
        nodes(2, labels={"disk": "ssd"}),
        pod("p", nodeSelector={"disk": "sdd"}),
    ),
    case("no nodes", "unschedulable", "the input has none", "plan", [pod("p")]),
    case(
        "a daemon hears only of its own node",
        "unschedulable",
        "finds no node. On tiny, it needs 100m cpu; the node has 50m free.",
        "plan",
        [*nodes(2), node("tiny", cpu="50m")],
        workload("DaemonSet", "agent"),
    ),
    case(
        "later ordinals are never made",
        "unschedulable",
        "OrderedReady holds back the 3 pods after it.",
        "plan",
        nodes(1),
        workload("StatefulSet", "db", 5, cpu="3"),
    ),
    case(
        "a corrected StatefulSet stays stuck",
        "rollout-stalled",
        "db-0 is of the old template",
        "plan",
        [*nodes(1), workload("StatefulSet", "db", 2, cpu="9")],
        workload("StatefulSet", "db", 2),
    ),
    case(
        "a quota stops the surge",
        "quota-exceeded",
        "the surge pod would exceed the quota team, so it is never made."
        " The quota's cpu is at 2 of 2, and it asks for 1 more.",
        "plan",
        [*nodes(2), quota(cpu="2"), deployment("web", 2, cpu="1")],
        deployment("web", 2, cpu="1", image="app:2"),
    ),
    case(
        "a missing class",
        "pod-refused",
        "no PriorityClass with name gold was found",
        "plan",
        nodes(1),
        deployment("web", priorityClassName="gold"),
    ),
    case(
        "a removed API",
        "object-refused",
        "serves it as apps/v1",
        "plan",
        nodes(1),
        {**deployment("web"), "apiVersion": "extensions/v1beta1"},
    ),
    case(
        "a gate",
        "scheduling-gated",
        "gate a.example/hold",
        "plan",
        nodes(1),
        pod("p", schedulingGates=[{"name": "a.example/hold"}]),
    ),
    case(
        "a pod that names a full node",
        "kubelet-refused",
        "OutOfcpu",
        "plan",
        nodes(1),
        pod("p", cpu="9", nodeName="n0"),
    ),
    case(
        "a loop",
        "kubelet-refused",
        "without end",
        "plan",
        nodes(1),
        deployment("web", cpu="9", nodeName="n0"),
    ),
    case(
        "a pod that names no node of ours",
        "not-ready",
        "there is no node n7",
        "plan",
        nodes(1),
        pod("p", nodeName="n7"),
    ),
    case("a crashing pod", "not-ready", "CrashLoopBackOff", "plan", [*nodes(1), dumped(crashing("p"))]),
    case(
        "a Job out of time",
        "job-failed",
        "DeadlineExceeded",
        "plan",
        nodes(1),
        workload("Job", "migrate", fields={"activeDeadlineSeconds": 20}),
    ),
    case(
        "a budget for the only replica",
        "budget-never-allows",
        "With minAvailable 1 it needs 1 healthy pod, and there is only 1 in all.",
        "drain",
        [*nodes(2), deployment("web", **on("n0")), budget("keep", "web", minAvailable=1)],
        "n0",
    ),
    case(
        "a replacement without room keeps the budget shut",
        "budget-exhausted",
        "needs 1 healthy pod and has 1, so none may go. It never reopens, because web-",
        "drain",
        [*nodes(1), deployment("web", 2), budget("keep", "web", maxUnavailable=1)],
        "n0",
    ),
    case(
        "two budgets",
        "overlapping-budgets",
        "PodDisruptionBudgets a and b overlap",
        "drain",
        [*nodes(1), deployment("web"), *[budget(name, "web", maxUnavailable=1) for name in "ab"]],
        "n0",
    ),
    case(
        "a missing flag",
        "drain-needs-flag",
        "without --ignore-daemonsets",
        "drain",
        [*nodes(1), workload("DaemonSet", "agent")],
        "n0",
    ),
    case(
        "a timeout shorter than the grace period",
        "drain-unfinished",
        "the timeout of 10s ends before the grace period of 30s",
        "drain",
        [*nodes(2), deployment("web", **on("n0"))],
        "n0",
        timeout=10,
    ),
    case(
        "the disk is in the drained zone",
        "pinned-by-disk",
        f"db-0 is pinned by its disk to {ZONE}=a",
        "drain",
        [
            node("n0", zone="a"),
            node("n1", zone="b"),
            ZONAL,
            workload("StatefulSet", "db", 1, fields=WITH_DISK, **on("n0")),
        ],
        "n0",
    ),
    case(
        "a forced drain",
        "pod-lost",
        "no controller",
        "drain",
        [*nodes(2), running("p", "n0")],
        "n0",
        force=True,
    ),
    case(
        "emptyDir",
        "data-lost",
        "emptyDir",
        "drain",
        [*nodes(2), deployment("web", volumes=[{"name": "data", "emptyDir": {}}], **on("n0"))],
        "n0",
        delete_emptydir_data=True,
    ),
    case(
        "a StatefulSet waits for its dead node",
        "stuck-on-lost-node",
        "db-0 stays Terminating on n0",
        "fail",
        [*nodes(2), workload("StatefulSet", "db", 1, **on("n0"))],
        "n0",
    ),
    case(
        "most of a zone is down",
        "stuck-on-lost-node",
        "With 3 of the 4 nodes in its zone down, Kubernetes stops evicting.",
        "fail",
        [*nodes(4, zone="a"), deployment("web", **on("n0"))],
        ["n0", "n1", "n2"],
    ),
    case(
        "one replica",
        "zero-ready",
        "there is only one replica",
        "fail",
        [*nodes(2), deployment("web", **on("n0"))],
        "n0",
    ),
    case(
        "a kubelet ahead of the control plane",
        "version-skew",
        "1.35, is newer than the control plane, 1.34",
        "drain",
        [*nodes(2), component("kube-apiserver", "v1.34.1", on="n1")],
        "n0",
        rolling=True,
        new_node=kubelet("new", "v1.35.0"),
    ),
    case(
        "a finalizer",
        "deletion-waits",
        "a.example/cleanup",
        "plan",
        [{**obj("v1", "ConfigMap", "c"), "metadata": {"name": "c", "finalizers": ["a.example/cleanup"]}}],
        delete="cm/c",
    ),
]


@pytest.mark.parametrize(("code", "words", "question", "cluster", "args", "options"), CASES)
def test_finding(code, words, question, cluster, args, options):
    messages = [
        each.message for each in ask(question, cluster, *args, **options).findings if each.code == code
    ]
    assert len(messages) == 1
    assert words in messages[0]


def test_every_code_is_documented():
    page = (Path(__file__).parents[2] / "docs/answers/findings.md").read_text()
    assert [line.split("`")[1] for line in page.splitlines() if line.startswith("| `")] == list(Code)


def test_a_forced_drain_only_warns_of_the_pod_that_an_outage_blocks_on():
    cluster = [*nodes(2), running("p", "n0")]
    assert found(ask("drain", cluster, "n0", force=True)) == [("pod-lost", "p", True, False)]
    assert found(ask("fail", cluster, "n0")) == [("pod-lost", "p", True, True)]


def test_equal_pods_that_fit_nowhere_are_judged_once(monkeypatch):
    from bayplan.simulation.world import World

    judged, judge = [], World.judge
    monkeypatch.setattr(World, "judge", lambda world, pod: judged.append(pod) or judge(world, pod))
    answer = ask(
        "plan",
        [*nodes(3), *[pod(f"p{index}", cpu="9") for index in range(20)], deployment("web", 20, cpu="9")],
        fixes=False,
    )
    assert (len(answer.findings), len(judged)) == (21, 2)


def test_unready_pods_that_have_a_host_need_no_other():
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "uid-ReplicaSet-web"}
    unready = [dumped(running(f"web-{n}", f"n{n}", labels={"app": "web"}, **APART)) for n in range(2)]
    for each in unready:
        each["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        each["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    answer = ask("plan", [*nodes(2), dumped(workload("ReplicaSet", "web", 3, **APART)), *unready])
    (message,) = [each.message for each in answer.findings if each.code == "unschedulable"]
    assert message.startswith("0 of 3 pods are ready: it needs a third host,")
