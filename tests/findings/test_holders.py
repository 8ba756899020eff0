"""What holds the room that a pod lacks."""

import pytest

from tests.support.answers import ask
from tests.support.builders import deployment, nodes, obj, pod, running, with_meta

WARM = [{"name": "warm", "image": "warm:1", "resources": {"requests": {"cpu": "3"}}}]
SANDBOX = obj("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead={"podFixed": {"cpu": "1"}})


def details(there, question="plan", **spec):
    change = [deployment("web", **{"cpu": "2"} | spec)]
    cluster = [*nodes(1), *there]
    given = (cluster, change) if question == "plan" else ([*cluster, *change],)
    answer = ask(question, *given, fixes=False)
    return next(each for each in answer.findings if each.object.endswith("/web")).details[1:]


@pytest.mark.parametrize("question", ["plan", "explain"])
def test_the_largest_holders(question):
    sizes = {"a": "250m", "b": "1500m", "c": "1", "d": "500m"}
    there = [running(name, "n0", cpu=cpu) for name, cpu in sizes.items()]
    assert details(there, question) == (
        "Of the 4 cpu on n0, Pod/default/b holds 1.5, Pod/default/c 1 and Pod/default/d 500m.",
    )


def test_a_finished_init_container():
    assert details([running("batch", "n0", initContainers=WARM)])[1:] == (
        "batch keeps 3 cpu for its finished init container warm, though its containers ask for only 100m.",
    )


def test_a_sidecar_is_not_finished():
    sidecar = [WARM[0] | {"restartPolicy": "Always"}]
    assert details([running("batch", "n0", initContainers=sidecar)])[1:] == ()


def test_a_terminating_pod():
    old = with_meta(
        running("old", "n0", cpu="3"), deletionTimestamp="2026-01-01T00:00:00Z", finalizers=["example.com/x"]
    )
    answer = ask("explain", [*nodes(1), old, pod("web", cpu="2")], fixes=False)
    assert "old is Terminating, and holds 3 cpu until gone." in answer.findings[0].details


def test_overhead():
    there = [SANDBOX, deployment("jail", 2, cpu="500m", runtimeClassName="kata")]
    assert details(there, cpu="500m", runtimeClassName="kata")[1:] == (
        "The pods there hold 2 cpu as the overhead of their RuntimeClass.",
        "Its own need includes 1 cpu of overhead for its RuntimeClass.",
    )


def test_no_one_holds_what_an_empty_node_would_lack():
    assert details([deployment("a")], cpu="5") == ()
    assert details([], initContainers=[WARM[0] | {"resources": {"requests": {"cpu": "5"}}}]) == (
        "Its own need is set by its init container warm.",
    )
