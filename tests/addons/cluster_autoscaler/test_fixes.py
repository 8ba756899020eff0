"""The fixes for a pod that no group takes. Each is replayed from its arguments."""

import pytest

from tests.addons.cluster_autoscaler.clusters import (
    EKS_POOL,
    eks,
    group,
    members,
    openshift,
    plan,
    pool,
    said,
)
from tests.fixes.replaying import fixes, patches
from tests.support.builders import ZONE, deployment, node, running, write

WEB = deployment("web", 4, cpu="3")


def starting(found, words):
    return next(each for each in found if each["summary"].startswith(words))


def test_the_least_maximum_that_will_do(tmp_path):
    fix = starting(fixes(tmp_path, eks(pool("general", most=2)), [WEB]), "Raise")
    assert fix["summary"] == "Raise the maximum of the node group general from 2 to 4."
    assert fix["args"] == ["--max", "general=3"]
    assert "Once it is raised, ask with --max general=3." in fix["givesUp"]


def test_a_given_maximum_is_raised_too(tmp_path):
    found = fixes(tmp_path, eks(pool("general", most=9)), [WEB], "plan --max general=1")
    assert starting(found, "Raise")["args"] == ["--max", "general=3"]


def test_a_drain_gets_the_room_that_its_cordoned_node_holds(tmp_path):
    found = fixes(tmp_path, [*eks(pool("general", 4, most=4)), WEB], command="drain general-0")
    assert starting(found, "Raise")["args"] == ["--max", "general=1"]


def test_a_machine_autoscaler_is_patched(tmp_path):
    fix = starting(fixes(tmp_path, openshift(most=2), [WEB]), "Raise")
    assert patches(fix) == {"MachineAutoscaler/openshift-machine-api/workers": {"spec": {"maxReplicas": 4}}}


def test_the_taint_of_a_group_without_nodes_is_tolerated(tmp_path):
    shape = write(tmp_path / "pool.json", node("batch", taints=[{"key": "batch", "effect": "NoSchedule"}]))
    cluster = [*eks(pool("general", most=1), pool("batch", 0)), running("full", "general-0", cpu="4")]
    found = fixes(
        tmp_path, cluster, [deployment("web", nodeSelector={EKS_POOL: "batch"})], f"plan --pool {shape}"
    )
    assert starting(found, "Tolerate")["summary"] == "Tolerate batch:NoSchedule."


def test_the_name_of_a_group_without_nodes_is_corrected(tmp_path):
    shape = write(tmp_path / "pool.json", node("batch"))
    cluster, change = (
        eks(pool("general"), pool("batch", 0)),
        [deployment("web", nodeSelector={EKS_POOL: "bacth"})],
    )
    found = fixes(tmp_path, cluster, change, f"plan --pool {shape}")
    assert f"to {EKS_POOL}=batch" in found[0]["summary"]


def zonal(*maximums):
    """A pool with a group of one node in each zone, and six pods that spread over them, one to a node."""
    zones = [f"us-east-1{letter}" for letter in "abc"]
    groups = [
        (members("general", zone=zone, first=index), group(f"general-{zone}", most=most))
        for index, (zone, most) in enumerate(zip(zones, maximums, strict=True))
    ]
    spread = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    return eks(*groups), deployment("web", 6, cpu="3", topologySpreadConstraints=[spread])


@pytest.mark.parametrize(("maximums", "zones"), [((1, 1, 1), "abc"), ((1, 1, 9), "ab")])
def test_the_groups_of_a_pool_grow_together_for_pods_that_spread(tmp_path, maximums, zones):
    cluster, web = zonal(*maximums)
    fix = starting(fixes(tmp_path, cluster, [web]), "Raise")
    assert fix["summary"] == f"Raise the maximum of {len(zones)} node groups of general from 1 to 2 each."
    assert fix["args"][1::2] == [f"general-us-east-1{letter}=1" for letter in zones]


def test_a_full_group_is_named_by_the_zone_of_its_nodes():
    assert "`general` in us-east-1a is at its maximum of 1 node" in said(plan(*zonal(1, 9, 9)))
