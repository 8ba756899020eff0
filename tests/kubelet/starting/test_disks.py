"""A disk that attaches to one node at a time."""

import pytest

from bayplan.kubelet import STARTUP_SECONDS
from bayplan.kubelet.starting.holds import FORCED_DETACH_SECONDS
from tests.kubelet.starting.needs import mounting, web
from tests.support.answers import ask, found, on, row
from tests.support.builders import node, nodes, obj, pod, running
from tests.support.dumps import deployed, made
from tests.support.stage import at_rest, delete, seconds, the_pod, with_conditions

USES = mounting(persistentVolumeClaim={"claimName": "data"})
DRIVER = "disk.example.com"
BLOCKED = [("multi-attach", "web", True, True)]


def disk(mode="ReadWriteOnce", driver=DRIVER):
    modes, size = {"accessModes": [mode], "storageClassName": ""}, {"storage": "1Gi"}
    volume = modes | {"capacity": size, "csi": {"driver": driver, "volumeHandle": "1"}}
    claim = modes | {"resources": {"requests": size}, "volumeName": "pv"}
    return [
        obj("v1", "PersistentVolume", "pv", spec=volume),
        obj("v1", "PersistentVolumeClaim", "data", "default", spec=claim),
    ]


def csi_driver(**spec):
    return obj("storage.k8s.io/v1", "CSIDriver", DRIVER, spec=spec)


def attachment(name):
    spec = {"attacher": DRIVER, "nodeName": name, "source": {"persistentVolumeName": "pv"}}
    return made(obj("storage.k8s.io/v1", "VolumeAttachment", "csi-1", spec=spec))


def creating(name, node_name):
    waiting = [{"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}]
    return made(
        pod(name, nodeName=node_name, **USES) | {"status": {"phase": "Pending", "containerStatuses": waiting}}
    )


ATTACHED = [*disk(), csi_driver()]
MOVED = web(USES | on("n1"))


@pytest.mark.parametrize(
    ("storage", "verdict"),
    [
        pytest.param(ATTACHED, "blocked", id="a driver attaches by default"),
        pytest.param([*disk(), csi_driver(attachRequired=False)], "ok", id="unless it says otherwise"),
        pytest.param([*disk("ReadWriteMany"), csi_driver()], "ok", id="many nodes may have it"),
        pytest.param([*disk(), attachment("n0")], "blocked", id="an attachment shows it"),
        pytest.param(disk(driver="ebs.csi.aws.com"), "blocked", id="a known disk"),
        pytest.param(disk(driver="nfs.csi.k8s.io"), "ok", id="a known file server"),
        pytest.param(disk(), "unknown", id="nothing shows it"),
        pytest.param(
            [*disk(), running("a", "n2", **USES)], "ok", id="pods on two nodes show that it can be shared"
        ),
    ],
)
def test_a_surge_pod_on_another_node(storage, verdict):
    assert ask("plan", [*nodes(3), *storage, *deployed(web(USES))], [MOVED]).verdict == verdict


def test_the_finding_and_its_fixes():
    answer = ask("plan", [*nodes(2), *ATTACHED, *deployed(web(USES))], [MOVED])
    assert found(answer) == BLOCKED
    (finding,) = answer.findings
    assert (
        finding.details[0]
        == 'Multi-Attach error for volume "pv" Volume is already used by pod(s) web-5d4c7b9f68-0.'
    )
    assert [fix.summary for fix in finding.fixes] == [
        "Takes Deployment/default/web down: set the strategy to Recreate.",
        "Takes Deployment/default/web down: set maxSurge to 0 and maxUnavailable to 1.",
    ]
    assert all("down" in fix.gives_up for fix in finding.fixes)


def test_a_surge_pod_on_the_same_node_starts_and_the_answer_says_why():
    answer = ask("plan", [*nodes(2), *ATTACHED, *deployed(web(USES))], [web(USES | on("n0"))])
    assert answer.verdict == "ok"
    said = "The pods that share PersistentVolumeClaim/default/data start only because they land on one node."
    assert said in answer.assumptions


def test_of_two_new_replicas_one_gets_the_disk():
    answer = ask("plan", [*nodes(2), *ATTACHED], [web(USES, replicas=2)])
    assert (found(answer), row(answer, "web").ready) == (BLOCKED, 1)
    assert [fix.summary for fix in answer.findings[0].fixes] == [
        "Keep its pods on one node, with a pod affinity."
    ]


def test_a_pod_starts_once_the_holder_is_gone():
    world = at_rest(*nodes(2), *ATTACHED, running("a", "n0", **USES), pod("b", nodeName="n1", **USES))
    assert not the_pod(world, "b").ready
    began = world.clock.now
    delete(world, "Pod", "default/a")
    assert seconds(world, "Started", began) == [30 + STARTUP_SECONDS]


def test_a_drain_moves_the_disk():
    answer = ask("drain", [*nodes(2), *ATTACHED, *deployed(web(USES))], "n0")
    assert (answer.verdict, row(answer, "web").ready) == ("ok", 1)


def test_a_lost_node_keeps_the_disk_until_it_is_deleted():
    cluster = [*nodes(3), *ATTACHED, *deployed(web(USES))]
    answer = ask("fail", cluster, "n0")
    assert found(answer) == BLOCKED
    assert "Delete the Node objects of the dead machines." in [
        fix.summary for fix in answer.findings[0].fixes
    ]
    deleted = ask("fail", cluster, "n0", deleted=True)
    times = {event.reason: event.at for event in deleted.played.events}
    assert deleted.verdict == "ok"
    assert (
        times["Started"] - times["DeletionByPodGC"]
    ).total_seconds() == FORCED_DETACH_SECONDS + STARTUP_SECONDS


def test_the_out_of_service_taint_frees_the_disk_at_once():
    dead = with_conditions(made(node("n0")), Ready="Unknown")
    cluster = [dead, node("n1"), node("n2"), *ATTACHED, *deployed(web(USES))]
    taints = [{"key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute"}]
    answer = ask("plan", cluster, patch={"node/n0": {"spec": {"taints": taints}}})
    assert row(answer, "web").ready == 1
    assert answer.seconds < FORCED_DETACH_SECONDS
    (finding,) = ask("plan", cluster, [web(USES)]).findings
    assert (
        finding.fixes[0].summary == "Taint n0 with node.kubernetes.io/out-of-service=nodeshutdown:NoExecute."
    )
    assert "make sure that it is off" in finding.fixes[0].gives_up


@pytest.mark.parametrize(
    ("holder", "release"),
    [
        pytest.param(made(running("a", "n0", **USES)), "pod/a", id="a pod"),
        pytest.param(attachment("n0"), "volumeattachment/csi-1", id="an attachment that was left behind"),
    ],
)
def test_a_dumped_pod_that_waits_for_its_disk(holder, release):
    cluster = [*nodes(2), *ATTACHED, holder, creating("b", "n1")]
    assert found(ask("explain", cluster, "pod/b", seed=None)) == [("multi-attach", "b", False, True)]
    assert the_pod(ask("plan", cluster, delete=release).played.world, "b").ready


def test_an_attachment_says_which_of_two_waiting_pods_has_the_disk():
    cluster = [*nodes(2), *ATTACHED, attachment("n1"), creating("a", "n0"), creating("b", "n1")]
    codes = {name: code for code, name, *_ in found(ask("explain", cluster, seed=None))}
    assert codes == {"a": "multi-attach", "b": "not-ready"}


def test_an_outage_is_offered_the_out_of_service_taint():
    cluster = [*nodes(3), *ATTACHED, *deployed(web(USES))]
    fixes = {fix.args: fix.commands for fix in ask("fail", cluster, "n0").findings[0].fixes}
    taint = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    assert fixes["--out-of-service",] == (f"kubectl taint nodes n0 {taint}",)
    tainted = ask("fail", cluster, "n0", out_of_service=True)
    assert tainted.verdict == "ok"
    assert tainted.seconds < FORCED_DETACH_SECONDS
