"""What the answers about rollouts, drains and outages say of causes, and of their own limits."""

import pytest

from tests.support.answers import as_text, ask, found, on
from tests.support.builders import (
    ZONE,
    anti_affinity,
    deployment,
    dumped,
    node,
    nodes,
    obj,
    priority_class,
    running,
    workload,
)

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
TWO_ZONES = [node("n0", zone="a"), node("n1", zone="b"), ZONAL]


def message(answer, code):
    (text,) = [each.message for each in answer.findings if each.code == code]
    return text


@pytest.mark.parametrize(("question", "options"), [("drain", {}), ("fail", {"deleted": True})])
def test_the_disk_is_the_cause_even_where_a_sibling_repels_the_pod_too(question, options):
    db = workload("StatefulSet", "db", 2, fields=WITH_DISK, affinity=anti_affinity("db"))
    assert found(ask(question, [*TWO_ZONES, db], "n0", **options)) == [("pinned-by-disk", "db", True, True)]


def test_the_disk_is_not_the_cause_of_a_pod_that_fits_nowhere():
    db, big = (workload("StatefulSet", "db", 1, fields=WITH_DISK, cpu=cpu) for cpu in ("1", "9"))
    assert found(ask("plan", [*TWO_ZONES, db], big)) == [("unschedulable", "db", True, True)]


def test_a_disk_that_a_dead_node_holds_is_unknown_if_its_driver_is():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    claim = obj("v1", "PersistentVolumeClaim", "data", "default", spec=CLAIM)
    web = deployment("web", volumes=volumes, **on("n0"))
    web["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [
        {"name": "data", "mountPath": "/data"}
    ]
    cluster = [*nodes(2, zone="a"), ZONAL, claim, web]
    answer = ask("fail", cluster, "n0")
    (unknown,) = answer.not_modelled
    assert (answer.verdict, unknown.object) == ("unknown", "PersistentVolumeClaim/default/data")
    assert "in use on n0" in unknown.reason
    assert len(unknown.reason) < 200


@pytest.mark.parametrize(("members", "lost", "verdict"), [(1, 1, "unknown"), (3, 1, "ok"), (3, 2, "unknown")])
def test_nothing_is_promised_without_a_majority_of_the_control_plane(members, lost, verdict):
    control = nodes(members, labels={"node-role.kubernetes.io/control-plane": ""})
    cluster = [*control, node("worker"), deployment("web", **on("n0"))]
    assert ask("fail", cluster, [f"n{index}" for index in range(lost)]).verdict == verdict


@pytest.mark.parametrize(
    ("api_version", "kind", "verdict"),
    [("v1", "ConfigMap", "blocked"), ("a.example/v1", "Catalog", "ok")],
)
def test_an_operator_remakes_a_pod_that_it_owns_and_does_not_control(api_version, kind, verdict):
    pod = dumped(running("p", "n0"))
    pod["metadata"]["ownerReferences"] = [{"apiVersion": api_version, "kind": kind, "name": "x", "uid": "x"}]
    assert ask("fail", [*nodes(2), pod], "n0", deleted=True).verdict == verdict


@pytest.mark.parametrize(("grace", "missed"), [(590, False), (900, True)])
def test_a_rollout_can_finish_and_miss_its_progress_deadline(grace, missed):
    fields = {"fields": {"strategy": {"type": "Recreate"}}, "terminationGracePeriodSeconds": grace}
    answer = ask("plan", [*nodes(1), deployment("web", **fields)], deployment("web", image="app:2", **fields))
    assert answer.verdict == "ok"
    assert (("deadline-exceeded", "web", True, False) in found(answer)) == missed
    assert "for Deployment/default/web" in " ".join(answer.assumptions)


def test_a_job_is_not_condemned_for_its_assumed_running_time():
    assert (
        ask("plan", nodes(1), workload("Job", "j", fields={"activeDeadlineSeconds": 30})).verdict == "unknown"
    )


def test_the_running_time_is_stated_for_a_job_that_is_gone():
    answer = ask("plan", nodes(1), workload("Job", "j", fields={"ttlSecondsAfterFinished": 0}))
    assert "A new Job pod succeeds" in " ".join(answer.assumptions)


def test_a_dip_to_zero_has_its_cause():
    web = deployment("web", 2, **on("n0"))
    assert "were all on n0" in message(ask("drain", [*nodes(2), web], "n0"), "zero-ready")
    hasty = deployment("web", 2, image="app:2", fields={"strategy": {"rollingUpdate": {"maxUnavailable": 2}}})
    assert "maxUnavailable lets all" in message(ask("plan", [*nodes(2), web], hasty), "zero-ready")


def test_a_victim_is_told_with_its_preemptor():
    cluster = [*nodes(1), priority_class("high", 9), deployment("batch", cpu="4")]
    answer = ask("plan", cluster, deployment("pay", cpu="1", priorityClassName="high"))
    assert "Preempted by pod default/pay-" in as_text(answer)


def test_a_namespace_that_the_input_only_implies_can_be_deleted():
    answer = ask("plan", [*nodes(1), deployment("web", namespace="shop")], delete="ns/shop")
    assert [ref.partition("/")[0] for ref in answer.deleted] == [
        "Deployment",
        "Namespace",
        "Pod",
        "ReplicaSet",
    ]


def test_the_default_namespace_cannot_be_deleted():
    answer = ask("plan", [*nodes(1), deployment("web")], delete="ns/default")
    assert (answer.verdict, answer.deleted) == ("blocked", ())
    assert "this namespace may not be deleted" in message(answer, "object-refused")


def test_a_deleted_node_takes_its_pods_with_it():
    assert ask("plan", [*nodes(2), running("p", "n0")], delete="node/n0").deleted == (
        "Node/n0",
        "Pod/default/p",
    )


def test_claims_that_go_in_a_scale_down_are_warned_of():
    fields = WITH_DISK | {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    before, after = (workload("StatefulSet", "db", replicas, fields=fields) for replicas in (3, 1))
    assert "data-db-1 and data-db-2" in message(ask("plan", [*TWO_ZONES, before], after), "data-lost")


def test_an_upgrade_lasts_until_its_last_node_has_joined():
    assert "finishes in 2m2s" in as_text(ask("drain", nodes(1), "n0", rolling=True))


@pytest.mark.parametrize(("patience", "drained"), [(0, False), (60, True)])
def test_a_drain_can_give_up_on_a_pod_that_does_not_go(patience, drained):
    held = deployment("web", **on("n0"))
    held["spec"]["template"]["metadata"]["finalizers"] = ["a.example/hold"]
    assert ask("drain", [*nodes(2), held], "n0", skip_wait_for_delete_timeout=patience).drained == drained


def test_a_cordoned_zone_is_named_as_what_holds_up_the_spread():
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    web = deployment(
        "web", 2, topologySpreadConstraints=[rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]
    )
    text = message(ask("drain", [*TWO_ZONES, web], "n0"), "unschedulable")
    assert "The zone a takes none of these pods, yet counts for the spread" in text


def test_a_rollout_lasts_until_its_pods_are_available():
    fields = {"minReadySeconds": 300, "strategy": {"type": "Recreate"}}
    before, after = (deployment("web", image=image, fields=fields) for image in ("app:1", "app:2"))
    (web,) = ask("plan", [*nodes(1), before], after).workloads
    assert web.seconds == 30 + 10 + 300
