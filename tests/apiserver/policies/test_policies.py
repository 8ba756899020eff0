"""ValidatingAdmissionPolicies."""

import sys

import pytest

from bayplan.apiserver.admission.policies import enforcer
from bayplan.findings.unknowns.policies import policy_unknowns
from bayplan.objects.codec import view
from bayplan.objects.pods import Pod
from tests.apiserver.policies.cases import (
    API,
    CASES,
    POD,
    SURROUNDINGS,
    WEB,
    named,
    policy,
    rule,
    with_params,
)
from tests.apiserver.serving import apply, message, serve
from tests.support.answers import ask, found
from tests.support.builders import deployment, dumped, nodes, obj, workload
from tests.support.dumps import deployed

DIGEST = f"digest:{7:032}"
NO_LATEST = "object.spec.containers.all(c, !c.image.endsWith(':latest'))"


def verdict(cluster, *change, **options):
    return ask("plan", [*nodes(2), *map(dumped, cluster)], list(change), fixes=False, **options).verdict


@pytest.mark.parametrize("case", CASES)
def test_a_request(case):
    api = serve(*SURROUNDINGS, *policy(**case.policy))
    after = apply(api, case.request).after
    if case.denial:
        assert message(after).endswith(
            f"ValidatingAdmissionPolicy 'p' with binding 'p' denied request: {case.denial}"
        )
    else:
        assert (message(after), list(api.ledger.unknowns([after]))) == (None, [])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"expression": "request.userInfo.username == 'a'"}, "unknown"),
        ({"expression": "authorizer.group('').resource('pods').check('get').allowed()"}, "unknown"),
        ({"expression": "request.userInfo.username == 'a' || true"}, "ok"),
        ({"expression": "request.userInfo.username == 'a' || object.x == 1"}, "unknown"),
        ({"expression": "request.userInfo.username == 'a' && false"}, "blocked"),
        ({"expression": "true", "matchConditions": named(a="request.userInfo.username == 'a'")}, "ok"),
        ({"expression": "false", "matchConditions": named(a="request.userInfo.username == 'a'")}, "unknown"),
        ({"expression": "variables.a == 'a'", "variables": named(a="request.userInfo.username")}, "unknown"),
        (
            {"expression": "request.userInfo.username == 'a'", "binding": {"validationActions": ["Warn"]}},
            "ok",
        ),
        ({"expression": "format.named('uuid').hasValue()"}, "unknown"),
        ({"expression": "format.named('uuid').hasValue()", "failurePolicy": "Ignore"}, "unknown"),
        ({"expression": "has(namespaceObject.metadata.annotations)"}, "unknown"),
        ({"expression": "namespaceObject.metadata.name == 'shop'"}, "ok"),
        (
            {"expression": "false", "match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}},
            "unknown",
        ),
        (with_params("true", name="unread"), "unknown"),
    ],
)
def test_what_a_dump_does_not_tell_neither_blocks_nor_passes(fields, expected):
    assert verdict(policy(**fields), POD) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("params.data.most == '1'", "unknown"),
        ("params.data['most'] != '1'", "unknown"),
        ("params.data.?most.orValue('') == '1'", "unknown"),
        ("params.data.all(k, params.data[k] == '1')", "unknown"),
        ("params.data.all(k, v, v == '1')", "unknown"),
        ("params.data == {'most': '1'}", "unknown"),
        ("has(params.data.most) && params.data != {} && params != null", "ok"),
        ("has(params.data.least)", "blocked"),
    ],
)
def test_a_digest_has_no_value(expression, expected):
    limits = obj("v1", "ConfigMap", "limits", "shop", data={"most": DIGEST})
    assert verdict([limits, *policy(**with_params(expression, name="limits"))], POD) == expected


def test_without_the_cel_engine(monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    assert verdict(policy("true"), POD) == "unknown"
    assert verdict(policy("true", "services"), POD) == "ok"


def test_no_message_quotes_a_secret():
    validation = {"expression": "false", "messageExpression": "object.data.key"}
    secret = obj("v1", "Secret", "s", "default", data={"key": "aHVudGVyMg=="})
    assert message(apply(serve(*policy(validation, "secrets")), secret).after).endswith(
        "failed expression: false"
    )


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job"])
def test_the_pods_of_a_workload_are_asked_about(kind):
    assert verdict(policy(NO_LATEST), workload(kind, "web", image="app:latest")) == "blocked"
    assert verdict(policy(NO_LATEST), workload(kind, "web", image="app:1")) == "ok"


@pytest.mark.parametrize(
    ("resource", "expression", "expected"),
    [
        ("replicasets", "object.spec.template.spec.containers[0].image == 'app:1'", "ok"),
        ("replicasets", "object.spec.replicas < 3", "blocked"),
        ("replicasets", "authorizer.path('/').check('get').allowed()", "unknown"),
        ("replicasets", "request.userInfo.username.endsWith(':deployment-controller')", "ok"),
        ("pods", "request.userInfo.username.endsWith(':replicaset-controller')", "ok"),
        ("pods", "object.metadata.name.startsWith('web-')", "ok"),
        ("pods", "authorizer.path('/').check('get').allowed()", "unknown"),
    ],
)
def test_what_a_deployment_makes(resource, expression, expected):
    assert verdict(policy(expression, resource), WEB) == expected


def test_one_pod_of_a_template_may_be_denied_by_its_name():
    assert verdict(policy("object.metadata.name != 'db-2'"), workload("StatefulSet", "db", 3)) == "blocked"


def test_the_pods_of_one_template_share_an_evaluation(monkeypatch, no_look_ahead):
    calls, decide = [], enforcer.decide
    monkeypatch.setattr(enforcer, "decide", lambda *args: calls.append(1) or decide(*args))
    assert verdict(policy(NO_LATEST), deployment("web", 40, cpu="10m")) == "ok"
    assert len(calls) == 1


def test_a_drain_reveals_a_policy_that_came_after_the_pods():
    cluster = [*nodes(2), *map(dumped, policy(NO_LATEST)), *deployed(deployment("web", image="app:latest"))]
    assert ask("plan", cluster).verdict == "ok"
    answer = ask("drain", cluster, ["n0"])
    assert found(answer) == [("pod-refused", "web", True, True)]
    assert "ValidatingAdmissionPolicy 'p'" in answer.findings[0].summary


def test_a_changed_parameter_is_read_anew():
    api = serve(*SURROUNDINGS, *policy(**with_params("params.data.most == '1'", name="low")))
    owned = view(
        POD | {"metadata": POD["metadata"] | {"ownerReferences": [{"kind": "Job", "controller": True}]}}
    )
    assert message(api.admission.admit(owned, api.new_metadata(owned))) is None
    apply(api, obj("v1", "ConfigMap", "low", "shop", data={"most": "2"}))
    assert "denied request" in message(api.admission.admit(owned, api.new_metadata(owned)))


def test_an_update_is_compared_with_the_old_object():
    cluster = [WEB, *policy("object.spec.replicas >= oldObject.spec.replicas", "deployments")]
    assert verdict(cluster, deployment("web", 4, namespace="shop")) == "ok"
    assert verdict(cluster, deployment("web", 2, namespace="shop")) == "blocked"


def test_an_apply_that_changes_nothing_is_not_sent():
    assert verdict([WEB, *policy("false", "deployments")], WEB) == "ok"


def test_a_policy_in_the_same_change_races_with_the_objects_and_meets_their_pods():
    assert verdict([], WEB, *policy("false", "deployments")) == "unknown"
    assert verdict([], WEB, *policy("false")) == "blocked"


def test_a_hand_written_object_of_the_cluster_is_there_whatever_a_policy_says():
    assert not serve(*policy("false"), POD).refused


def test_a_policy_engine_may_mend_a_pod_first():
    hooks = [{"name": "mutate.kyverno.svc-ignore", "rules": [rule("pods")], "failurePolicy": "Ignore"}]
    assert (
        verdict([obj(API, "MutatingWebhookConfiguration", "m", webhooks=hooks), *policy("false")], WEB)
        == "unknown"
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"expression": "1 +"}, 'spec.validations[0].expression: Invalid value: "1 +": compilation failed'),
        ({"expression": "object.spec.paused"}, "must evaluate to bool but got dyn"),
        (
            {"expression": "true", "binding": {"validationActions": []}},
            "spec.validationActions: Required value",
        ),
        (
            {"expression": "true", "binding": {"paramRef": {"name": "a"}}},
            "parameterNotFoundAction: Required value",
        ),
    ],
)
def test_a_broken_policy_is_refused(fields, expected):
    api = serve()
    (refusal,) = filter(None, (message(apply(api, each).after) for each in policy(**fields)))
    assert expected in refusal


def test_a_deletion_or_an_eviction_that_a_policy_may_deny_is_unknown():
    keeps = policy("oldObject.metadata.name != 'a'", match={"resourceRules": [rule("pods", "DELETE")]})
    api = serve(POD, *keeps, *policy("false", "pods/eviction", "q"))
    before, pod = api.store.fork(), api.store.get(Pod, "shop/a")
    assert [each.object for each in policy_unknowns([pod], [pod], before)] == ["ValidatingAdmissionPolicy/p"]
    seen = []
    api.store.watch(Pod, lambda _, new: new and seen.append(new))
    api.evict(pod)
    assert [each.object for each in policy_unknowns([], seen, before)] == ["ValidatingAdmissionPolicy/q"]


@pytest.mark.parametrize(("image", "expected"), [("app:latest", "blocked"), ("app:1", "ok")])
def test_a_pod_whose_owner_the_dump_lacks_stands_for_its_replacement(image, expected):
    pods = [each for each in deployed(deployment("web", image=image)) if each["kind"] == "Pod"]
    assert ask("drain", [*nodes(2), *map(dumped, policy(NO_LATEST)), *pods], ["n0"]).verdict == expected


@pytest.mark.parametrize(("image", "expected"), [("app:2", "ok"), ("other:latest", "blocked")])
def test_a_recorded_denial_gives_way_to_the_played_one(image, expected):
    said = "ValidatingAdmissionPolicy 'p' with binding 'p' denied request: no"
    stuck = deployed(deployment("web", image="app:latest"), refusal=f'pods "web-a" is forbidden: {said}')
    cluster = [*nodes(2), *map(dumped, policy(NO_LATEST)), *stuck]
    assert ask("plan", cluster, [deployment("web", image=image)]).verdict == expected


def test_a_verdict_hangs_on_a_policy_for_deletions_or_evictions():
    cluster = [*nodes(2), *deployed(deployment("web"))]
    keeps = policy("false", match={"resourceRules": [rule("deployments", "DELETE")]})
    assert ask("plan", [*cluster, *map(dumped, keeps)], delete=["deployment/web"]).verdict == "unknown"
    assert (
        ask("drain", [*cluster, *map(dumped, policy("false", "pods/eviction"))], ["n0"]).verdict == "unknown"
    )
