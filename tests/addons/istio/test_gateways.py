import pytest

from bayplan.errors import InputError
from bayplan.objects.policy import Service
from bayplan.objects.resources import pod_requests
from tests.addons.istio.mesh import MESHED, config_map, gateway, gateway_class, namespace
from tests.addons.training.jobs import counts, live_pods
from tests.support.answers import as_json, ask, found
from tests.support.builders import deployment, node, nodes, obj, running, with_meta
from tests.support.stage import day_old, owner, with_conditions

REF = "Deployment/default/edge-istio"
NAME = {"gateway.networking.k8s.io/gateway-name": "edge"}


def proxy(**requests):
    return {
        "spec": {
            "template": {
                "spec": {"containers": [{"name": "istio-proxy", "resources": {"requests": requests}}]}
            }
        }
    }


def requests(answer):
    return [
        {name: str(n) for name, n in pod_requests(pod.spec).items()} for pod in live_pods(answer).values()
    ]


@pytest.mark.parametrize(
    ("class_name", "name", "service_type"),
    [("istio", "edge-istio", "LoadBalancer"), ("istio-waypoint", "edge", "ClusterIP")],
)
def test_a_built_in_class_needs_no_object(class_name, name, service_type):
    answer = ask("plan", [*nodes(1), MESHED], gateway(class_name))
    assert (answer.verdict, counts(answer)) == ("ok", [(f"Deployment/default/{name}", 1, 1, 0)])
    assert requests(answer) == [{"cpu": "100m", "memory": "128Mi"}]
    service = answer.played.world.store.get(Service, f"default/{name}").spec
    assert (service.type, service.selector, len(service.ports)) == (service_type, NAME, 2)
    assert not answer.not_modelled


def test_the_lists():
    cluster = [*nodes(1), namespace({"istio.io/rev": "canary"}), gateway_class("envoy", "example.com/envoy")]
    answer = as_json(ask("plan", cluster, gateway()))
    other, own = answer["gatewayClasses"]
    assert other == {
        "name": "envoy",
        "controller": "example.com/envoy",
        "accepted": None,
        "supportedFeatures": [],
    }
    assert (own["accepted"], "HTTPRoute" in own["supportedFeatures"]) == (True, True)
    assert answer["gateways"] == [
        {
            "namespace": "default",
            "name": "edge",
            "gatewayClassName": "istio",
            "revision": "canary",
            "programmed": True,
            "reason": None,
            "deployment": "edge-istio",
            "ready": 1,
        }
    ]
    assert "gateways" not in as_json(ask("plan", nodes(1)))


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ([gateway_class("istio", "example.com/envoy")], "controller example.com/envoy"),
        ([], "which the input lacks"),
    ],
)
def test_another_controllers_gateway_is_not_modelled(classes, words):
    answer = ask("plan", [*nodes(1), *classes], gateway("istio" if classes else "gke-l7"))
    assert (answer.workloads, answer.gateways[0].programmed) == ((), None)
    assert words in {each.object: each.reason for each in answer.not_modelled}["Gateway/default/edge"]


def test_a_class_of_its_own_names_the_deployment():
    answer = ask("plan", [*nodes(1), gateway_class("inner", "istio.io/gateway-controller")], gateway("inner"))
    assert counts(answer) == [("Deployment/default/edge-inner", 1, 1, 0)]


def test_istios_own_kind_of_the_same_name_is_left_alone():
    answer = ask("plan", nodes(1), obj("networking.istio.io/v1", "Gateway", "edge", spec={"servers": []}))
    assert (answer.verdict, answer.workloads, answer.gateways, answer.warnings) == ("ok", (), (), ())


def test_one_that_names_a_host_is_served_by_its_owners_deployment():
    manual = gateway(addresses=[{"type": "Hostname", "value": "ingress.default.svc.cluster.local"}])
    service = obj("v1", "Service", "ingress", "default", spec={"selector": {"app": "ingress"}})
    served = ask("plan", [*nodes(1), service, deployment("ingress", 2)], manual)
    assert (len(served.workloads), served.gateways[0].programmed, served.gateways[0].ready) == (1, True, 2)
    assert ask("plan", nodes(1), manual).gateways[0].reason == "AddressNotUsable"


def test_its_own_overlay_comes_after_that_of_its_class():
    label = {"gateway.istio.io/defaults-for-class": "istio"}
    defaults = config_map(
        "all", "istio-system", label, deployment={"spec": proxy(cpu="1")["spec"] | {"replicas": 3}}
    )
    answer = ask(
        "plan",
        [*nodes(1), defaults],
        [gateway(parameters="options"), config_map(deployment="spec: {replicas: 2}")],
    )
    assert requests(answer) == [{"cpu": "1", "memory": "128Mi"}] * 2


def test_an_overlays_autoscaler_and_budget():
    options = config_map(
        horizontalPodAutoscaler={"spec": {"minReplicas": 2, "maxReplicas": 5}},
        podDisruptionBudget={"spec": {"minAvailable": 2}},
    )
    cluster = [*nodes(1), gateway(parameters="options"), options]
    assert counts(ask("plan", cluster)) == [(REF, 2, 2, 0)]
    assert ask("drain", cluster, "n0").findings[0].code == "drain-needs-flag"
    assert ask("drain", cluster, "n0", delete_emptydir_data=True).findings[0].code == "budget-never-allows"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (config_map("other"), "names ConfigMap/default/options, which does not exist"),
        (config_map(deploymnet="{}"), "has the key deploymnet"),
        (config_map(deployment="spec: [hunter2"), "is not a patch of a Deployment"),
        (config_map(deployment="spec: {replicas: hunter2}"), "is not a patch of a Deployment"),
        (config_map(deployment="spec: {template: {spec: {hostAliases: [{}]}}}"), "is not a patch"),
        (config_map(service="metadata: {name: x}"), "changes more of the metadata"),
    ],
)
def test_a_bad_overlay_leaves_nothing(options, words):
    objects = [gateway(parameters="options"), options]
    answer = ask("plan", nodes(1), objects)
    assert (found(answer), answer.workloads) == ([("gateway-not-deployed", "edge", True, True)], ())
    assert words in answer.findings[0].message
    assert "hunter2" not in answer.findings[0].message
    assert ask("explain", [*nodes(1), *objects], "gateway/edge").verdict == "blocked"


def test_a_gateway_whose_pod_finds_no_node():
    for answer in ask("plan", node("n0", "50m"), gateway()), ask("explain", [node("n0", "50m"), gateway()]):
        assert [(each.code, each.object, each.blocking) for each in answer.findings] == [
            ("unschedulable", REF, True)
        ]
        assert (answer.gateways[0].programmed, answer.gateways[0].reason) == (False, "AddressNotAssigned")


def test_a_quota_on_load_balancers_refuses_its_service():
    quota = obj("v1", "ResourceQuota", "team", "default", spec={"hard": {"services.loadbalancers": "0"}})
    answer = ask("plan", [*nodes(1), quota], gateway())
    assert [(each.code, each.object) for each in answer.findings] == [
        ("object-refused", "Service/default/edge-istio")
    ]
    inner = with_meta(gateway(), annotations={"networking.istio.io/service-type": "ClusterIP"})
    assert ask("plan", [*nodes(1), quota], inner).verdict == "ok"


def test_istio_undoes_a_patch_of_its_own_fields_only():
    patch = {"spec": proxy(cpu="1")["spec"] | {"replicas": 2}}
    answer = ask("plan", [*nodes(1), gateway()], patch={"deploy/edge-istio": patch})
    assert requests(answer) == [{"cpu": "100m", "memory": "128Mi"}] * 2


def test_deleting():
    cluster = [*nodes(1), gateway()]
    assert counts(ask("plan", cluster, delete="deploy/edge-istio")) == [(REF, 1, 1, 0)]
    gone = ask("plan", cluster, delete="gateway/edge")
    assert (gone.workloads, live_pods(gone), REF in gone.deleted) == ((), {}, True)


def deployed():
    """As a real Istio, of another release, has left it."""
    labels = NAME | {"gateway.istio.io/managed": "istio.io-gateway-controller"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "istio-proxy", "image": "old:1"}]},
    }
    spec = {"replicas": 1, "selector": {"matchLabels": NAME}, "template": template}
    owners = [owner("Gateway", "edge", "gateway.networking.k8s.io/v1beta1", controller=False)]
    status = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}
    hashed = labels | {"pod-template-hash": "abc"}
    pod = running("edge-istio-abc-1", "n0", labels=hashed, image="old:1")
    return {
        "gateway": with_conditions(day_old(gateway(parameters="options")), Programmed="True"),
        "deployment": day_old(
            obj("apps/v1", "Deployment", "edge-istio", "default", labels, spec=spec, status=status),
            ownerReferences=owners,
        ),
        "pod": day_old(pod, ownerReferences=[owner("ReplicaSet", "edge-istio-abc")]),
    }


@pytest.mark.parametrize("shown", ["gateway deployment pod", "gateway deployment", "gateway pod", "gateway"])
def test_a_dump_stays_as_it_is(shown):
    cluster = [day_old(node("n0")), *map(deployed().get, shown.split())]
    for answer in ask("plan", cluster), ask("plan", cluster, gateway(parameters="options")):
        assert (answer.verdict, answer.findings, answer.pods, answer.gateways[0].programmed) == (
            "ok",
            (),
            (),
            True,
        )


def test_a_new_overlay_changes_a_dumped_deployment_only_by_what_it_says():
    answer = ask("plan", [day_old(node("n0")), *deployed().values()], config_map(deployment=proxy(cpu="1")))
    [pod] = live_pods(answer).values()
    assert (answer.verdict, pod.spec.containers[0].image, requests(answer)) == ("ok", "old:1", [{"cpu": "1"}])


def test_a_change_to_a_gateway_whose_deployment_the_dump_lacks_is_unknown():
    assert (
        ask(
            "plan", [day_old(node("n0")), deployed()["gateway"]], config_map(deployment=proxy(cpu="1"))
        ).verdict
        == "unknown"
    )


@pytest.mark.parametrize(
    ("class_name", "ending"),
    [
        ("isito", "which the input lacks (did you mean istio?)"),
        ("Envoy", "which the input lacks (did you mean envoy?)"),
        ("gke-l7", "which the input lacks"),
        ("envoy", "whose controller example.com/envoy is not played"),
    ],
)
def test_a_gateway_that_is_not_istios_bears_on_a_question_about_it(class_name, ending):
    cluster, edge = [*nodes(1), gateway_class("envoy", "example.com/envoy")], gateway(class_name)
    for answer in ask("plan", cluster, edge), ask("explain", [*cluster, edge], "gateway/edge"):
        first = answer.not_modelled[0]
        assert (answer.verdict, first.object, first.bears) == ("unknown", "Gateway/default/edge", True)
        assert first.reason.endswith(ending)
    assert ask("plan", [*cluster, edge], deployment("web", 1)).verdict == "ok"


@pytest.mark.parametrize("change", [gateway(), gateway_class("isito", "istio.io/gateway-controller")])
def test_a_gateway_that_becomes_istios_is_no_longer_in_doubt(change):
    answer = ask("plan", [*nodes(1), gateway("isito")], change)
    assert (answer.verdict, answer.not_modelled, answer.gateways[0].ready) == ("ok", (), 1)


@pytest.mark.parametrize("target", ["gateway/edge", None])
def test_explain_lists_a_gateway_as_its_finding_counts_it(target):
    options = config_map(deployment={"spec": proxy(cpu="2")["spec"] | {"replicas": 3}})
    answer = ask("explain", [*nodes(1), gateway(parameters="options"), options], target)
    assert answer.findings[0].summary.startswith("2 of 3 pods are ready")
    assert (answer.gateways[0].programmed, answer.gateways[0].ready) == (True, 2)


@pytest.mark.parametrize("running", [[], [gateway()]], ids=["created", "changed"])
def test_a_refusal_names_the_overlay_and_istios_limit(running):
    objects = [gateway(parameters="options"), config_map(deployment=proxy(cpu="3"))]
    assert (
        ask("plan", [*nodes(1), *running], objects)
        .findings[0]
        .summary.endswith(
            "cpu limit of 2. Istio makes it with the key deployment of ConfigMap/default/options."
            " The cpu limit of 2 is Istio's default: set a higher one there."
        )
    )


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("Deployment", "should be deployment."),
        ("pdb", "should be podDisruptionBudget."),
        ("notes", "is none of deployment,"),
    ],
)
def test_a_wrong_key_is_told_the_right_one(key, words):
    answer = ask("plan", nodes(1), [gateway(parameters="options"), config_map(**{key: "{}"})])
    assert f"has the key {key}, which {words}" in answer.findings[0].summary


def test_a_namespace_that_objects_live_in_can_be_patched():
    web = with_meta(deployment("web", 1), namespace="shop")
    patch = {"metadata": {"labels": {"istio-injection": "enabled"}}}
    answer = ask("plan", [*nodes(1), web], patch={"ns/shop": patch})
    assert any("1 running pod gets its sidecar only when restarted" in each for each in answer.assumptions)
    assert ask("plan", nodes(1), patch={"namespace/default": patch}).verdict == "ok"
    with pytest.raises(InputError, match="give its manifest with `change`"):
        ask("plan", [*nodes(1), web], patch={"ns/shpo": patch})
