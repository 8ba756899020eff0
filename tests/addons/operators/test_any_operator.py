"""What is assumed of an operator that bayplan knows nothing of."""

import pytest

from tests.support.answers import ask, found, row
from tests.support.builders import anti_affinity, budget, node, nodes, obj, running, with_meta
from tests.support.operated import members, owned, resource

BUS = resource()


def placed(answer):
    return {each.name: each.node for each in answer.pods if not each.deleted}


@pytest.mark.parametrize("present", [[BUS], []])
def test_a_drained_pod_comes_back_under_its_name(present):
    pods = members(BUS, affinity=anti_affinity("bus"))
    answer = ask("drain", [*nodes(4), *present, *pods, budget("bus", "bus", minAvailable=2)], "n0")
    assert (answer.verdict, placed(answer)) == ("ok", {"bus-0": "n3"})
    state = row(answer, "bus")
    assert (state.kind, state.desired, state.ready, state.min_ready) == ("Queue", 3, 3, 2)
    assert any("Queue/default/bus is assumed to make a lost pod again" in each for each in answer.assumptions)


def test_a_pod_without_room_is_its_resources_finding():
    answer = ask("drain", [*nodes(3), *members(BUS, cpu="3")], "n0")
    assert (answer.verdict, found(answer)) == ("blocked", [("unschedulable", "bus", True, True)])
    assert answer.findings[0].object == "Queue/default/bus"


def test_a_generated_name_is_not_used_again():
    pod = owned(running("bus-x7k2p", "n0"), BUS, generateName="bus-")
    [(name, where)] = placed(ask("drain", [*nodes(2), pod], "n0")).items()
    assert (name[:4], name != "bus-x7k2p", where) == ("bus-", True, "n1")


def test_a_reused_name_waits_for_the_dead_node_to_be_deleted():
    cluster = [*nodes(4), *members(BUS)]
    assert [each.code for each in ask("fail", cluster, "n0").findings] == ["stuck-on-lost-node"]
    assert row(ask("fail", cluster, "n0", deleted=True), "bus").ready == 3


def test_a_pod_that_runs_once_is_not_made_again():
    answer = ask("drain", [*nodes(2), *members(BUS, 1, restartPolicy="Never")], "n0")
    assert (answer.verdict, placed(answer)) == ("unknown", {})
    assert "taken to run only once" in answer.findings[0].message


def test_kubectl_wants_force_for_a_pod_with_an_owner_and_no_controller():
    cluster = [*nodes(2), owned(running("bus-0", "n0"), BUS, controller=False)]
    assert ask("drain", cluster, "n0").findings[0].code == "drain-needs-flag"
    answer = ask("drain", cluster, "n0", force=True)
    assert (answer.verdict, placed(answer), row(answer, "bus").ready) == ("ok", {"bus-0": "n1"}, 1)


def test_a_pod_that_serves_its_node_is_not_made_elsewhere():
    answer = ask("drain", [*nodes(2), owned(running("agent-n0", "n0"), BUS)], "n0")
    assert (answer.verdict, placed(answer)) == ("ok", {})


def test_a_pod_that_was_made_with_its_node_is_short_without_it():
    fields = [{"manager": "bus", "operation": "Update", "fieldsV1": {"f:spec": {"f:nodeName": {}}}}]
    pod = owned(running("bus-0", "n0"), BUS, managedFields=fields)
    answer = ask("fail", [*nodes(2), pod], "n0", deleted=True)
    assert (answer.verdict, placed(answer)) == ("blocked", {})


def test_the_operator_takes_off_its_own_finalizer():
    pod = owned(running("bus-0", "n0"), BUS, finalizers=["queue.example.com/flush"])
    assert placed(ask("drain", [*nodes(2), pod], "n0")) == {"bus-0": "n1"}


def test_the_pods_go_with_their_resource():
    answer = ask("plan", [*nodes(3), BUS, *members(BUS)], delete=["queue/bus"])
    assert (answer.verdict, placed(answer)) == ("ok", {})


@pytest.mark.parametrize("present", [[BUS], []])
def test_explain_takes_the_resource(present):
    pod = owned(obj("v1", "Pod", "bus-0", "default", spec=running("x", "", cpu="9")["spec"]), BUS)
    answer = ask("explain", [node("n0"), *present, pod], "queue/bus")
    assert (answer.verdict, answer.findings[0].object) == ("blocked", "Queue/default/bus")


SHUT = budget("bus", "bus", minAvailable=3)


@pytest.mark.parametrize(
    ("shut", "verdict"),
    [
        (SHUT, "blocked"),
        (with_meta(SHUT, labels={"app.kubernetes.io/managed-by": "Helm"}), "blocked"),
        (with_meta(SHUT, labels={"app.kubernetes.io/managed-by": "queue-operator"}), "unknown"),
        (owned(SHUT, BUS), "unknown"),
    ],
)
def test_only_a_users_budget_can_never_allow_an_eviction(shut, verdict):
    answer = ask("drain", [*nodes(4), *members(BUS), shut], "n0")
    assert (answer.verdict, "can never" in answer.findings[0].message) == (verdict, verdict == "blocked")


def definition(subresources):
    version = {"name": "v1", "served": True, "storage": True, "subresources": subresources}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": "Queue", "plural": "queues"}
    spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "queues.example.com", spec=spec)


SCALE = {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}}


@pytest.mark.parametrize(
    ("subresources", "size", "codes"),
    [(SCALE, 3, []), (SCALE, 4, ["budget-exhausted"]), ({}, 3, ["budget-never-allows"])],
)
def test_a_budget_counts_by_the_scale_subresource(subresources, size, codes):
    cluster = [*nodes(4), definition(subresources), resource(size=size), *members(BUS)]
    answer = ask("drain", [*cluster, budget("bus", "bus", maxUnavailable=1)], "n0")
    assert [each.code for each in answer.findings] == codes
