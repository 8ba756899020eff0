"""The nearest miss of `explain`, in every format."""

import pytest

import bayplan
from bayplan.report import Style, render
from bayplan.report.contents.misses import nearest_miss
from tests.support.builders import node, nodes, pod, running

TAINT = {"key": "db", "effect": "NoSchedule"}


def miss(*objects, target=None):
    return nearest_miss(bayplan.explain(bayplan.load(list(objects)), target, fixes=False).judgements[0])


@pytest.mark.parametrize("output", ["text", "markdown", "html"])
def test_every_format_has_it_in_plain_sight(output):
    objects = [*nodes(2), running("a", "n0", cpu="3"), running("b", "n1", cpu="2600m"), pod("p", cpu="2")]
    written = b"".join(render(bayplan.explain(bayplan.load(objects)), output, Style())).decode()
    in_sight = written.partition("<details>" if output == "markdown" else "</summary>")[0]
    assert "The nearest miss is n1: it lacks 600m cpu." in in_sight


def test_nodes_that_tie_are_told_together():
    found = miss(*nodes(3), node("small", cpu="1"), pod("p", cpu="5"))
    assert (
        found == "The nearest misses are n0 and 2 more: each lacks 1 cpu, and is too small even when empty."
    )


def test_bytes_are_rounded_up_so_that_freeing_them_is_enough():
    found = miss(node("a", memory="4Gi"), running("r", "a", memory="3073Mi"), pod("p", memory="2Gi"))
    assert found == "The nearest miss is a: it lacks 1.01Gi memory."


def test_a_node_that_is_overcommitted_lacks_more_than_the_request():
    assert "lacks 3 cpu." in miss(node("a", cpu="4"), running("r", "a", cpu="6"), pod("p", cpu="1"))


def test_every_reason_of_the_node_is_given():
    assert miss(node("a", taints=[TAINT]), running("r", "a", cpu="4"), pod("p", cpu="1")) == (
        "The nearest miss is a: the taint db:NoSchedule is not tolerated; also, it lacks 1 cpu."
    )


def test_a_pod_that_is_tied_to_one_node_misses_no_other():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["own"]}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    }
    found = miss(node("other"), node("own", cpu="1", taints=[TAINT]), pod("p", cpu="2", affinity=affinity))
    assert found.startswith("The nearest miss is own:")


def test_there_is_none_where_the_pod_fits_or_no_node_is_at_fault():
    assert miss(node("a"), node("b", cpu="1"), pod("p", cpu="2")) == ""
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}
    assert miss(*nodes(2), pod("p", volumes=[claim])) == ""
