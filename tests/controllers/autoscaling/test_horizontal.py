"""A HorizontalPodAutoscaler holds its target within its bounds."""

import json

import pytest

import bayplan
from bayplan.errors import InputError
from tests.support.answers import ask, found, row
from tests.support.autoscalers import hpa
from tests.support.builders import deployment, dumped, nodes, obj, quota, with_meta, workload
from tests.support.dumps import deployed

HPA = "HorizontalPodAutoscaler/default/web"


def aimed(api_version, kind="Deployment"):
    return {"scaleTargetRef": {"apiVersion": api_version, "kind": kind, "name": "web"}}


# As kube-controller-manager does. tests/real/test_autoscaler.py compares.
CASES = {
    "below the minimum": (1, [hpa(3, 5)], 3),
    "above the maximum": (6, [hpa(1, 2)], 2),
    "within the bounds": (4, [hpa(3, 5)], 4),
    "a target at zero": (0, [hpa(3, 5)], 0),
    "autoscaling/v1": (1, [hpa(2, 3, version="v1")], 2),
    "behavior": (1, [hpa(9, 10, behavior={"scaleUp": {"selectPolicy": "Disabled"}})], 9),
    "two autoscalers": (1, [hpa(2, 5), hpa(3, 6, name="other")], 3),
    "an old version of the group": (1, [hpa(2, 3, **aimed("apps/v1beta2"))], 2),
    "another group": (1, [hpa(2, 3, **aimed("extensions/v1beta1"))], 1),
    "another target": (1, [hpa(2, 3, target="gone")], 1),
}


@pytest.mark.parametrize(("replicas", "autoscalers", "after"), CASES.values(), ids=CASES)
def test_bounds(replicas, autoscalers, after):
    answer = ask("plan", [*nodes(1), *deployed(deployment("web", replicas))], autoscalers)
    assert (answer.verdict, row(answer, "web").ready, answer.not_modelled) == ("ok", after, ())


def test_a_stateful_set_is_scaled_too():
    cluster = [*nodes(1), workload("StatefulSet", "web", 1)]
    assert row(ask("plan", cluster, hpa(3, 4, **aimed("apps/v1", "StatefulSet"))), "web").ready == 3


def test_a_dump_in_mid_scale_comes_to_rest_before_the_change():
    cluster = [*nodes(1), *deployed(deployment("web", 1, cpu="1")), dumped(hpa(4, 5))]
    assert found(ask("plan", cluster, deployment("late"))) == [("unschedulable", "late", True, True)]


@pytest.mark.parametrize("more", [[], [quota(pods="4")]], ids=["no room", "a quota"])
def test_a_minimum_that_does_not_fit_is_named_and_lowered(more):
    cluster = [*nodes(1), *deployed(deployment("web", 2, cpu="1")), dumped(hpa(2, 9)), *more]
    answer = ask("plan", cluster, hpa(7, 9))
    (finding,) = answer.findings
    assert answer.verdict == "blocked"
    assert f"{HPA} holds it at its minimum of 7 replicas." in finding.details
    summaries = [each.summary.lower() for each in finding.fixes]
    assert any(f"minreplicas of {HPA.lower()} from 7 to 4" in each for each in summaries)


def test_dropped_replicas_dip_and_come_back_to_the_minimum():
    manifest = deployment("web", 6)
    noted = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(manifest)}
    cluster = [*nodes(1), *deployed(with_meta(manifest, annotations=noted)), dumped(hpa(4, 9))]
    answer = ask("plan", cluster, deployment("web", None))
    assert (answer.verdict, row(answer, "web").ready) == ("ok", 4)
    assert [each.code for each in answer.findings] == ["replicas-dropped"]
    assert any("noticed after 15s" in each for each in answer.assumptions)


def test_the_controller_takes_the_field_from_whoever_applied_it():
    cluster = [*nodes(1), deployment("web", 1), hpa(3, 5)]
    answer = ask("plan", cluster, deployment("web", None), server_side=True)
    assert (row(answer, "web").ready, answer.findings) == (3, ())


def test_bounds_that_exclude_each_other_never_rest():
    answer = ask("plan", [*nodes(1), deployment("web", 2), hpa(1, 2)], hpa(4, 5, name="other"))
    assert (answer.verdict, row(answer, "web").ready) == ("unknown", 4)


@pytest.mark.parametrize(("least", "verdict"), [(2, "ok"), (5, "unknown")])
def test_a_target_that_is_not_played(least, verdict):
    clones = dumped(obj("apps.kruise.io/v1alpha1", "CloneSet", "web", "default", spec={"replicas": 3}))
    change = hpa(least, 9, **aimed("apps.kruise.io/v1alpha1", "CloneSet"))
    assert ask("plan", [*nodes(1), clones], change).verdict == verdict


@pytest.mark.parametrize(("least", "verdict"), [(2, "ok"), (5, "unknown")])
def test_a_target_of_which_the_input_has_only_pods(least, verdict):
    pods = deployed(deployment("web", 3))[2:]
    assert ask("plan", [*nodes(1), *pods], hpa(least, 9)).verdict == verdict


def test_an_autoscaler_whose_writes_are_refused():
    failed = {"type": "AbleToScale", "status": "False", "reason": "FailedUpdateScale"}
    stuck = dumped(hpa(3, 9)) | {"status": {"conditions": [failed]}}
    answer = ask("plan", [*nodes(1), *deployed(deployment("web", 1)), stuck], hpa(4, 9))
    assert (answer.verdict, row(answer, "web").ready) == ("unknown", 1)


TWO = [*nodes(1), deployment("web"), deployment("api"), deployment("plain"), hpa(1, 5), hpa(1, 7, "api")]


@pytest.mark.parametrize("name", ["deploy/web", "hpa/default/web", ["deploy/web", "hpa/web"]])
def test_one_workload_at_its_maximum(name):
    answer = ask("plan", TWO, hpa_max_for=name)
    assert (row(answer, "web").ready, row(answer, "api").ready) == (5, 1)
    assert not [each for each in answer.assumptions if each.startswith("Load is not known")]


@pytest.mark.parametrize(
    ("name", "message"),
    [("deploy/plain", "no autoscaler sets"), ("deploy/wbe", "has no"), ("hpa/gone", "not in the input")],
)
def test_a_name_that_cannot_be_scaled(name, message):
    with pytest.raises(InputError, match=message):
        bayplan.plan(bayplan.load([*TWO, hpa(1, 2, "gone")]), hpa_max_for=name)


def test_a_minimum_beyond_what_is_simulated():
    with pytest.raises(InputError, match="at most 1,000,000"):
        bayplan.plan(bayplan.load(TWO), hpa(2_000_000, 2_000_000))


def test_a_release_with_a_hook_comes_to_its_new_minimum():
    hook = with_meta(workload("Job", "migrate"), annotations={"helm.sh/hook": "pre-install,pre-upgrade"})
    answer = ask("plan", nodes(1), [hook, deployment("web", None), hpa(4, 9)], release="shop")
    assert (answer.verdict, row(answer, "web").ready) == ("ok", 4)
