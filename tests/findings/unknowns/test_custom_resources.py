"""A changed custom resource is unknown unless it is played or makes no pods. Its identity has its group."""

import copy

import pytest

import bayplan
from tests.support.answers import as_text, ask
from tests.support.builders import deployment, dumped, nodes, obj, pod_spec

DATABASE = obj("db.example.com/v1", "Cluster", "db", "default", spec={"instances": 3})
MACHINES = obj("cluster.x-k8s.io/v1beta1", "Cluster", "db", "default", spec={"paused": False})
RELEASE = obj(
    "helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", "default", {"version": "1"}, spec={"chart": "a"}
)


def job_set(**fields):
    job = {"name": "w", "template": {"spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}}}
    return obj(
        "jobset.x-k8s.io/v1alpha2", "JobSet", "train", "default", spec={"replicatedJobs": [job], **fields}
    )


@pytest.mark.parametrize(
    ("api_version", "kind", "verdict"),
    [
        ("kubeflow.org/v1", "XGBoostJob", "unknown"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", "unknown"),
        ("argoproj.io/v1alpha1", "Application", "unknown"),
        ("keda.sh/v1alpha1", "ScaledJob", "unknown"),
        ("monitoring.coreos.com/v1", "Prometheus", "unknown"),
        ("serving.knative.dev/v1", "Service", "unknown"),
        ("monitoring.coreos.com/v1", "ServiceMonitor", "ok"),
        ("monitoring.coreos.com/v1", "PrometheusRule", "ok"),
        ("cert-manager.io/v1", "Certificate", "ok"),
        ("gateway.networking.k8s.io/v1", "HTTPRoute", "ok"),
        ("route.openshift.io/v1", "Route", "ok"),
        ("external-secrets.io/v1", "ExternalSecret", "ok"),
    ],
)
def test_a_new_one(api_version, kind, verdict):
    assert ask("plan", nodes(1), obj(api_version, kind, "x", "default", spec={"a": "b"})).verdict == verdict


def test_one_that_exists():
    cluster = [*nodes(1), dumped(RELEASE)]
    relabelled = copy.deepcopy(RELEASE)
    relabelled["metadata"]["labels"]["version"] = "2"
    assert ask("plan", cluster, RELEASE).verdict == "ok"
    assert ask("plan", cluster, relabelled).verdict == "ok"
    assert ask("plan", cluster, RELEASE | {"spec": {"chart": "b"}}).verdict == "unknown"
    assert ask("plan", cluster, delete="helmrelease/shop").verdict == "unknown"


def test_an_edited_node_pool_is_played():
    pool = obj("karpenter.sh/v1", "NodePool", "spare", spec={"weight": 1})
    assert ask("plan", nodes(1), pool).verdict == "ok"
    assert ask("plan", [*nodes(1), dumped(pool)], pool | {"spec": {"weight": 2}}).verdict == "ok"
    assert ask("plan", nodes(1), pool | {"spec": {"replicas": 2}}).verdict == "unknown"


def test_a_played_kind_with_a_field_that_is_not():
    assert ask("plan", nodes(1), job_set(ttlSecondsAfterFinished=60)).verdict == "ok"
    answer = ask("plan", nodes(1), job_set(volumeClaimPolicies=[{"templates": []}]))
    assert answer.verdict == "unknown"
    assert "spec.volumeClaimPolicies" in as_text(answer)


@pytest.mark.parametrize("order", [1, -1])
def test_two_kinds_of_one_name_are_two_objects(order):
    cluster = [*nodes(1), *map(dumped, [DATABASE, MACHINES][::order])]
    assert len(ask("plan", cluster).not_modelled) == 2
    answer = ask("plan", cluster, [DATABASE | {"spec": {"instances": 9}}, MACHINES][::order])
    assert answer.verdict == "unknown"
    assert "db.example.com" in answer.not_modelled[0].reason
    with pytest.raises(bayplan.InputError, match="several API groups"):
        ask("plan", cluster, delete="cluster/db")
    left = ask("plan", cluster, delete="cluster.cluster.x-k8s.io/db").played.world.store
    assert [each.api_version for each in left.all_but_pods() if each.kind == "Cluster"] == [
        "db.example.com/v1"
    ]


def test_a_custom_kind_with_a_built_in_name_is_not_the_built_in():
    stuck = dumped(deployment("web", cpu="9"))
    namesake = obj("example.com/v1", "Deployment", "web", "default")
    answer = ask("plan", [*nodes(1), stuck], namesake)
    assert (answer.verdict, answer.findings[0].blocking) == ("unknown", False)
    target = {"apiVersion": "example.com/v1", "kind": "Deployment", "name": "web"}
    autoscaler = obj(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        "default",
        spec={"scaleTargetRef": target, "maxReplicas": 5},
    )
    assert ask("plan", [*nodes(1), deployment("web"), autoscaler], hpa_max=True).workloads[0].desired == 1
