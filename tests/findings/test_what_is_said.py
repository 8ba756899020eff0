"""Rows, warnings and assumptions that an answer must not leave out."""

import json

import pytest

from bayplan.report import Style, render
from tests.support.answers import as_text, ask, found, row
from tests.support.builders import budget, deployment, nodes, obj, workload
from tests.support.dumps import deployed, made

SIX = deployment("web", 6)


def applied_with_kubectl():
    objects = deployed(SIX)
    objects[0]["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(SIX)
    }
    return [*map(made, nodes(2)), *objects]


@pytest.mark.parametrize("replicas", [0, 1, 8])
def test_every_change_of_count_gets_a_row(replicas):
    answer = ask("plan", applied_with_kubectl(), deployment("web", replicas))
    assert (found(answer), row(answer, "web").desired_before) == ([], 6)
    for form in "text", "markdown":
        assert f"{replicas}/{replicas} (was 6)" in b"".join(render(answer, form, Style())).decode().replace(
            "\\", ""
        )


def test_a_drop_that_no_manifest_asks_for_warns():
    answer = ask("plan", applied_with_kubectl(), deployment("web", None))
    assert (answer.verdict, found(answer)) == ("ok", [("replicas-dropped", "web", True, False)])
    assert "from 6 to 1" in as_text(answer)
    assert ask("plan", applied_with_kubectl(), deployment("web", None), strict=True).verdict == "blocked"
    assert not ask("plan", applied_with_kubectl(), patch='deploy/web={"spec":{"replicas":null}}').findings


def test_an_object_of_a_kind_that_was_not_read_is_applied():
    change = [obj("v1", "ConfigMap", "settings", "default"), deployment("cart")]
    assert "1 created and 1 applied" in as_text(ask("plan", applied_with_kubectl(), change))
    assert "2 created" in as_text(ask("plan", nodes(1), change))


def test_a_drain_says_that_it_assumed_no_budgets():
    def says_so(*more, **options):
        answer = ask("drain", [*applied_with_kubectl(), *more], "n0", **options)
        return any("no PodDisruptionBudget" in each for each in answer.assumptions)

    assert says_so()
    assert not says_so(budget("cart", "cart", minAvailable=1))
    assert not says_so(disable_eviction=True)


@pytest.mark.parametrize(
    ("surge", "sentence"),
    [
        (0, "A new node is ready 2m after the old one is removed."),
        (1, "1 new node is ready before the first drain, and one more 2m after each removal"),
        (2, "Every new node is ready before the first old one is drained."),
    ],
)
def test_an_upgrade_says_when_its_nodes_come(surge, sentence):
    answer = ask("drain", applied_with_kubectl(), ["n0", "n1"], rolling=True, surge=surge)
    assert [each[: len(sentence)] for each in answer.assumptions if "new node" in each] == [sentence]


def test_a_finished_job_is_done_and_not_empty():
    answer = ask("plan", nodes(1), [workload("Job", "migrate")])
    assert row(answer, "migrate").complete
    assert "Job/default/migrate done" in " ".join(as_text(answer).split())
