"""Each cause gets the fix that its numbers call for. Every fix is replayed from the command line."""

import pytest

from tests.fixes.replaying import fixes, patches, proved, question
from tests.support.answers import on
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    deployment,
    node,
    nodes,
    obj,
    pod,
    priority_class,
    quota,
    running,
    workload,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
STORAGE = "storage.k8s.io/v1"
FAST = obj(STORAGE, "StorageClass", "fast", provisioner="d.example", volumeBindingMode="WaitForFirstConsumer")
SSD = {"labels": {"disktype": "ssd"}}
STRATEGY = "Set maxSurge to 0 and maxUnavailable to 1."


def tainted(key, value=""):
    return {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]}


def spread(key=ZONE, **fields):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return rule | {"labelSelector": {"matchLabels": {"app": "web"}}} | fields


def containing(document, **fields):
    document["spec"]["template"]["spec"]["containers"][0].update(fields)
    return document


def on_port(name, **fields):
    return containing(deployment(name, **fields), ports=[{"containerPort": 80, "hostPort": 8080}])


def claim_spec(**fields):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}, **fields}


def claim(name, **fields):
    return obj("v1", "PersistentVolumeClaim", name, "default", spec=claim_spec(**fields))


def mounting(name):
    return deployment("web", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])


def database(storage_class, **spec):
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName=storage_class)}]
    return workload("StatefulSet", "db", 1, fields={"volumeClaimTemplates": templates}, **spec)


def needing(key, *values):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def mislabelled():
    document = deployment("web")
    document["spec"]["template"]["metadata"] = {"labels": {"app": "wbe"}}
    return document


def zones(*sizes):
    return [node(f"n{place}", cpu, zone="abc"[place]) for place, cpu in enumerate(sizes)]


CASES = {
    "request": (nodes(2), [deployment("web", 4, cpu="3")], "plan", "Lower the cpu request from 3 to 2."),
    "request beside others": (
        [node("n0"), running("other", "n0", memory="3000Mi")],
        [deployment("web", 3, memory="6Gi")],
        "plan",
        "Lower the memory request from 6Gi to 4461Mi.",
    ),
    "request of a new Job": (
        nodes(1),
        [workload("Job", "once", cpu="5")],
        "plan",
        "Lower the cpu request from 5 to 4.",
    ),
    "request of a new pod": (
        nodes(1),
        [pod("one", cpu="4100m")],
        "plan",
        "Lower the cpu request from 4100m to 4.",
    ),
    "no room to surge": (
        [*nodes(2), deployment("web", 2, cpu="3")],
        [deployment("web", 2, cpu="3", image="app:2")],
        "plan",
        STRATEGY,
    ),
    "taint": (
        nodes(1, **tainted("dedicated", "batch")),
        [deployment("web")],
        "plan",
        "Tolerate dedicated=batch:NoSchedule.",
    ),
    "selector's value": (
        nodes(1, **SSD),
        [deployment("web", nodeSelector={"disktype": "sdd"})],
        "plan",
        "Correct disktype=sdd to disktype=ssd in the nodeSelector.",
    ),
    "selector's key": (
        nodes(1, **SSD),
        [deployment("web", nodeSelector={"disk-type": "ssd"})],
        "plan",
        "Correct disk-type=ssd to disktype=ssd in the nodeSelector.",
    ),
    "node affinity": (
        nodes(1, **SSD),
        [deployment("web", affinity=needing("disktype", "SSD", "nvme"))],
        "plan",
        "Correct disktype in (SSD,nvme) to disktype in (ssd,nvme) in the node affinity.",
    ),
    "zone that does not exist": (
        zones("4"),
        [deployment("web", affinity=needing(ZONE, "d"))],
        "plan",
        "Make the node affinity preferred.",
    ),
    "only node is the control plane's": (
        [node("n0", labels={"node-role.kubernetes.io/control-plane": ""}), deployment("web")],
        [],
        "drain n0",
        "Add 1 node like n0.",
    ),
    "node's label": (
        [node("n0", "1", **SSD), node("n1", labels={"disktype": "sssd"})],
        [deployment("web", cpu="3", nodeSelector={"disktype": "ssd"})],
        "plan",
        "Label n1 with disktype=ssd.",
    ),
    "pod affinity": (
        [*nodes(1), deployment("cache")],
        [deployment("web", affinity={"podAffinity": anti_affinity("cahce")["podAntiAffinity"]})],
        "plan",
        "Correct app=cahce to app=cache in the pod affinity.",
    ),
    "topology key": (
        zones("4"),
        [deployment("web", topologySpreadConstraints=[spread("topology.kubernetes.io/zones")])],
        "plan",
        f"Correct the topologyKey topology.kubernetes.io/zones to {ZONE}.",
    ),
    "template's label": (
        nodes(1),
        [mislabelled()],
        "plan",
        "Correct app=wbe to app=web in the template's labels.",
    ),
    "typo and taint": (
        nodes(1, **SSD, **tainted("gpu")),
        [deployment("web", nodeSelector={"disktype": "sdd"})],
        "plan",
        "Correct disktype=sdd to disktype=ssd in the nodeSelector, and tolerate gpu:NoSchedule.",
    ),
    "anti-affinity to old pods": (
        [*nodes(2), deployment("web", 2, topologySpreadConstraints=[spread(HOST)])],
        [deployment("web", 2, affinity=anti_affinity("web"))],
        "plan",
        "Apply the anti-affinity only within a revision.",
    ),
    "anti-affinity on too few hosts": (
        nodes(2),
        [deployment("web", 3, affinity=anti_affinity("web"))],
        "plan",
        "Make the anti-affinity by host preferred.",
    ),
    "spread over a tainted node": (
        [*nodes(2), node("cp", **tainted("node-role.kubernetes.io/control-plane"))],
        [deployment("web", 4, topologySpreadConstraints=[spread(HOST)])],
        "plan",
        "Set nodeTaintsPolicy to Honor in the spread by host.",
    ),
    "spread over a small zone": (
        zones("8", "1"),
        [deployment("web", 6, cpu="1", topologySpreadConstraints=[spread()])],
        "plan",
        "Set maxSkew to 4 in the spread by zone.",
    ),
    "two spreads by one key": (
        zones("8", "1"),
        [
            deployment(
                "web",
                4,
                cpu="1",
                topologySpreadConstraints=[spread(whenUnsatisfiable="ScheduleAnyway"), spread()],
            )
        ],
        "plan",
        "Set maxSkew to 2 in the spread by zone.",
    ),
    "another's host port": (
        [*nodes(1), on_port("proxy")],
        [on_port("web")],
        "plan",
        "Move the host port from 8080 to 8081.",
    ),
    "its own host port": (
        [*nodes(2), on_port("web", replicas=2)],
        [on_port("web", replicas=2, image="app:2")],
        "plan",
        STRATEGY,
    ),
    "quota for more pods": (
        [*nodes(2), quota(**{"requests.cpu": "1", "pods": "4"})],
        [deployment("web", 7, cpu="300m")],
        "plan",
        "Raise requests.cpu from 1 to 2100m in the quota team, and raise pods from 4 to 7 in the quota team.",
    ),
    "quota for larger pods and the surge": (
        [*nodes(2), quota(**{"requests.memory": "3Gi"}), deployment("web", 3, memory="1Gi")],
        [deployment("web", 3, memory="2Gi")],
        "plan",
        "Raise requests.memory from 3Gi to 7Gi in the quota team.",
    ),
    "limit range": (
        [
            *nodes(1),
            obj(
                "v1",
                "LimitRange",
                "sizes",
                "default",
                spec={"limits": [{"type": "Container", "min": {"cpu": "200m"}}]},
            ),
        ],
        [deployment("web")],
        "plan",
        "Set the cpu request of main to 200m.",
    ),
    "priority class": (
        nodes(1),
        [deployment("web", priorityClassName="high")],
        "plan",
        "Create the PriorityClass high.",
    ),
    "priority class's name": (
        [*nodes(1), priority_class("high", 9)],
        [deployment("web", priorityClassName="hihg")],
        "plan",
        "Correct the priorityClassName hihg to high.",
    ),
    "runtime class": (
        nodes(1),
        [deployment("web", runtimeClassName="gvisor")],
        "plan",
        "Remove the runtimeClassName.",
    ),
    "claim": ([*zones("4"), FAST], [mounting("data")], "plan", "Create the claim data."),
    "claim's name": (
        [*zones("4"), FAST, claim("data", storageClassName="fast")],
        [mounting("dtaa")],
        "plan",
        "Correct the claimName dtaa to data.",
    ),
    "storage class of a claim that exists": (
        [*zones("4"), FAST, claim("data", storageClassName="gold")],
        [mounting("data")],
        "plan",
        "Create the StorageClass gold with the provisioner of fast.",
    ),
    "storage class's name": (
        [*zones("4"), FAST],
        [database("fats")],
        "plan",
        "Correct the storageClassName fats to fast.",
    ),
    "stuck StatefulSet pod": (
        [*nodes(1), workload("StatefulSet", "db", 2, cpu="64")],
        [workload("StatefulSet", "db", 2)],
        "plan",
        "Delete the stuck pod db-0.",
    ),
    "request and stuck pod": (
        [*nodes(1), workload("StatefulSet", "db", 1, cpu="5")],
        [],
        "explain",
        "Lower the cpu request from 5 to 4, and delete the stuck pod db-0.",
    ),
    "gate": (
        nodes(1),
        [deployment("web", schedulingGates=[{"name": "a.example/b"}])],
        "plan",
        "Remove the scheduling gate a.example/b.",
    ),
    "cordon": (nodes(1, unschedulable=True), [deployment("web")], "plan", "Uncordon n0."),
    "devices": (
        [node("small"), node("gpu", resources={"nvidia.com/gpu": "2"})],
        [containing(deployment("web", 5), resources={"limits": {"nvidia.com/gpu": "1"}})],
        "plan",
        "Add 2 nodes like gpu.",
    ),
    "one replica": (
        [*nodes(2), deployment("web", **on("n0")), budget("web", "web", minAvailable=1)],
        [],
        "drain n0",
        "Run 2 replicas.",
    ),
    "budget of nothing": (
        [*nodes(2), deployment("web", 2, **on("n0")), budget("web", "web", maxUnavailable=0)],
        [],
        "drain n0",
        "Set maxUnavailable to 1 in the budget web.",
    ),
    "budget of all": (
        [*nodes(2), deployment("web", 2, **on("n0")), budget("web", "web", minAvailable="100%")],
        [],
        "drain n0",
        "Set maxUnavailable to 1 in the budget web.",
    ),
    "two budgets": (
        [
            *nodes(2),
            deployment("web", 2, **on("n0")),
            budget("web", "web", maxUnavailable=1),
            budget("all", "", selector={}, maxUnavailable=1),
        ],
        [],
        "drain n0",
        "Leave the pods with app=web out of the budget all.",
    ),
    "drain flags": (
        [
            *nodes(2),
            workload("DaemonSet", "agent"),
            deployment("web", volumes=[{"name": "a", "emptyDir": {}}], **on("n0")),
        ],
        [],
        "drain n0",
        "Drain with --ignore-daemonsets and --delete-emptydir-data.",
    ),
    "flag and replica": (
        [
            *nodes(2),
            workload("DaemonSet", "agent"),
            deployment("web", **on("n0")),
            budget("web", "web", minAvailable=1),
        ],
        [],
        "drain n0",
        "In Deployment/default/web, run 2 replicas; apart from that, drain with --ignore-daemonsets.",
    ),
    "timeout": (
        [*nodes(2), deployment("web", terminationGracePeriodSeconds=200, **on("n0"))],
        [],
        "drain n0 --timeout 1m",
        "Drain with --timeout 5m.",
    ),
    "upgrade of a full pool": (
        [*nodes(2), deployment("web", 2, cpu="4"), budget("web", "web", minAvailable=2)],
        [],
        "drain n0 n1 --rolling",
        "Set minAvailable to 1 in the budget web.",
    ),
    "disk in the drained zone": (
        [*zones("4", "4"), FAST, database("fast", **on("n0"))],
        [],
        "drain n0",
        "Add 1 node like n0 (in a).",
    ),
    "dead node": (
        [*nodes(2), workload("StatefulSet", "db", 1, **on("n0"))],
        [],
        "fail n0",
        "Delete the Node objects of the dead machines.",
    ),
    "Recreate under --strict": (
        [*nodes(1), deployment("web", fields={"strategy": {"type": "Recreate"}})],
        [deployment("web", image="app:2", fields={"strategy": {"type": "Recreate"}})],
        "plan --strict",
        "Roll with maxSurge 1 and maxUnavailable 0, in place of Recreate.",
    ),
}


@pytest.mark.parametrize(("cluster", "change", "command", "first"), CASES.values(), ids=CASES)
def test_the_first_fix(tmp_path, cluster, change, command, first):
    assert [fix["summary"] for fix in fixes(tmp_path, cluster, change, command)][:1] == [first]


def test_spread_has_three_fixes_the_least_harmful_first(tmp_path):
    cluster = zones("8", "1")
    change = [deployment("web", 4, cpu="1", topologySpreadConstraints=[spread()])]
    assert [fix["summary"] for fix in fixes(tmp_path, cluster, change)] == [
        "Set maxSkew to 2 in the spread by zone.",
        "Lower the cpu request from 1 to 500m.",
        "Add 1 node like n1 (in b).",
    ]


def test_spread_can_be_made_a_preference(tmp_path):
    gpus = {"resources": {"limits": {"a.example/gpu": "1"}}}
    cluster = [node("n0", zone="a", resources={"a.example/gpu": "4"}), node("n1", zone="b")]
    change = [containing(deployment("web", 3, topologySpreadConstraints=[spread()]), **gpus)]
    assert fixes(tmp_path, cluster, change)[1]["summary"].startswith(
        "Set whenUnsatisfiable to ScheduleAnyway"
    )


def test_anti_affinity_per_revision_is_not_offered_where_the_old_pods_still_repel(tmp_path):
    old, new = (deployment("web", 2, image=image, affinity=anti_affinity("web")) for image in ("a:1", "a:2"))
    offered = fixes(tmp_path, [*nodes(2), old], [new])
    assert [fix["summary"] for fix in offered] == [STRATEGY, "Add 1 node like n0."]
    assert offered[0]["givesUp"] == "1 of 2 replicas is down during the rollout."


def test_one_more_replica_is_asked_of_the_autoscaler(tmp_path):
    target = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 5,
    }
    autoscaler = obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", "default", spec=target)
    cluster, _, command, _ = CASES["one replica"]
    assert patches(fixes(tmp_path, [*cluster, autoscaler], (), command)[0]) == {
        "HorizontalPodAutoscaler/default/web": {"spec": {"minReplicas": 2}},
    }


@pytest.mark.parametrize(
    "key",
    [
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/disk-pressure",
        "node.cilium.io/agent-not-ready",
    ],
)
def test_some_taints_are_never_tolerated(tmp_path, key):
    ready = {"type": "Ready", "status": "False" if key == "node.kubernetes.io/not-ready" else "True"}
    only = node("n0", **tainted(key))
    only["status"]["conditions"] = [ready, {"type": "DiskPressure", "status": str("disk" in key)}]
    assert not any(fix["args"] for fix in fixes(tmp_path, [only], [deployment("web")]))


@pytest.mark.parametrize(("cpu", "offered"), [("8", ["Lower the cpu request from 8 to 4."]), ("8001m", [])])
def test_a_request_is_cut_by_half_at_most(tmp_path, cpu, offered):
    assert [fix["summary"] for fix in fixes(tmp_path, nodes(1), [deployment("web", cpu=cpu)])] == offered


def test_containers_share_a_cut_that_none_could_bear_alone(tmp_path):
    web = deployment("web", cpu="4")
    web["spec"]["template"]["spec"]["containers"].append(
        {"name": "side", "image": "a:1", "resources": {"limits": {"cpu": "4"}}}
    )
    summary = fixes(tmp_path, nodes(1, cpu="5"), [web])[0]["summary"]
    assert summary == "Lower the cpu request from 4 to 2500m for main and 4 to 2500m for side."


def test_a_fix_that_would_break_another_workload_is_not_offered(tmp_path):
    cluster = [
        node("n0", **tainted("gpu")),
        priority_class("high", 9),
        deployment("low", cpu="4", tolerations=[{"operator": "Exists"}]),
    ]
    offered = fixes(tmp_path, cluster, [deployment("web", cpu="4", priorityClassName="high")])
    assert "Tolerate gpu:NoSchedule." not in [fix["summary"] for fix in offered]
    assert any("Tolerate gpu:NoSchedule, and add 1 node" in fix["summary"] for fix in offered)


def test_when_nothing_works_the_note_says_what_was_tried(tmp_path):
    args = question(tmp_path, nodes(1, **tainted("gpu")), [deployment("web", cpu="64")])
    assert proved(args, tmp_path)[0]["fixNote"] == "No fix found. Tried in vain: tolerate gpu:NoSchedule."


def test_the_note_says_where_a_missing_flag_leads(tmp_path):
    web = deployment("web", nodeSelector={HOST: "n0"}, volumes=[{"name": "a", "hostPath": {"path": "/a"}}])
    cluster = [node("n0", **tainted("node-role.kubernetes.io/master")), workload("DaemonSet", "agent"), web]
    for each in cluster[1:]:
        each["spec"]["template"]["spec"]["tolerations"] = [
            {"key": "node-role.kubernetes.io/master", "operator": "Exists"}
        ]
    (finding,) = proved(question(tmp_path, cluster, (), "drain n0"), tmp_path)
    assert [each["args"] for each in finding["fixes"]] == [["--ignore-daemonsets", "--reboot"]]
    tolerations = web["spec"]["template"]["spec"]["tolerations"]
    small = node("n1", cpu="1", **tainted("node-role.kubernetes.io/master"))
    cluster = [*cluster[:2], small, deployment("web", cpu="3", tolerations=tolerations)]
    (finding,) = proved(question(tmp_path, cluster, (), "drain n0"), tmp_path)
    assert "which clears this but leads to unschedulable for Deployment/default/web." in finding["fixNote"]
