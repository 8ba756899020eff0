"""--chart and -k with the real programs, and --restart against the real kubectl."""

import json
import os
import tarfile
from pathlib import Path

import pytest
import yaml

import bayplan
from bayplan.errors import InputError
from bayplan.objects.codec import document_of
from tests.real.control_plane import BIN, ControlPlane
from tests.support.builders import deployment, nodes, workload

pytestmark = pytest.mark.real

SECRET = "hunter2-correct"
FACTS = """apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  version: {{ .Capabilities.KubeVersion.Minor | quote }}
  upgrade: "{{ .Release.IsUpgrade }}"
  namespace: {{ .Release.Namespace }}
  budgets: "{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}"
  widgets: "{{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}"
  value: {{ .Values.value }}
  {{- if .Values.fails }}{{ fail (printf "bad %s or %s" .Values.fails (b64enc .Values.fails)) }}{{ end }}
"""
DEFINITION = """apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    files = {
        "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        "chart/values.yaml": "value: default\n",
        "chart/templates/facts.yaml": FACTS,
        "chart/templates/web.yaml": yaml.dump(deployment("web", namespace=None)),
        "chart/crds/widgets.yaml": DEFINITION,
        "a,b.yaml": "value: first\n",
        "c.yaml": "value: second\n",
        "base/kustomization.yaml": "resources: [web.yaml]\n",
        "base/web.yaml": yaml.dump(deployment("web", cpu="9")),
        "overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(params=[3, 4])
def helm(request, project, monkeypatch):
    path = Path(os.environ.get(f"HELM_{request.param}", f"~/.cache/helm-{request.param}/bin/helm"))
    monkeypatch.setenv("PATH", f"{path.expanduser().parent}{os.pathsep}{os.environ['PATH']}")
    return request.param


def rendered(**options):
    cluster = bayplan.load(nodes(1), namespace="shop", kubernetes_version="1.33")
    change = bayplan.plan(cluster, chart="chart", release="shop", **options).played.question.change
    return change, next(document_of(each)["data"] for each in change.objects if each.kind == "ConfigMap")


def test_the_chart_sees_the_cluster(helm):
    change, facts = rendered()
    same = {"version": "33", "namespace": "shop", "budgets": "true", "value": "default"}
    assert (change.delivery.helm_major, facts) == (helm, same | {"upgrade": "false", "widgets": "true"})
    assert [str(each.source()) for each in change.objects] == [
        f"chart/{name}.yaml" for name in ("crds/widgets", "templates/facts", "templates/web")
    ]
    change, facts = rendered(previous=deployment("web"))
    assert (len(change.objects), facts) == (2, same | {"upgrade": "true", "widgets": "false"})


def test_values_rank_as_in_helm(helm):
    assert rendered(values=["c.yaml", "a,b.yaml"])[1]["value"] == "first"
    assert rendered(set="value=set", values=["c.yaml", {"value": "dict"}])[1]["value"] == "set"
    assert rendered(set_string="value=string", set="value=set")[1]["value"] == "string"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"set": f"fails={SECRET}"}, "templates/facts.yaml:11:"),
        ({"values": {"fails": SECRET}}, "bad (hidden) or (hidden)"),
        ({"set": f"value=a,{SECRET}"}, "has no value"),
        ({"set_literal": f"value=*{SECRET}"}, "unknown anchor"),
        ({"set_json": f"value={SECRET}"}, "failed parsing `set_json`"),
        ({"values": "bad.yaml"}, "failed to parse bad.yaml"),
    ],
)
def test_a_failure_shows_no_value(helm, options, words):
    Path("bad.yaml").write_text(f"value: !!int {SECRET}\n")
    with pytest.raises(InputError) as caught:
        rendered(**options)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_kustomization_is_built_and_traced_to_its_base():
    answer = bayplan.plan(bayplan.load(nodes(1)), kustomize="overlay")
    assert [(each.object, str(each.source)) for each in answer.findings] == [
        ("Deployment/default/prod-web", "base/web.yaml")
    ]
    assert not answer.played.question.change.objects[0].metadata.annotations


@pytest.mark.parametrize(
    "text",
    [
        f"secretGenerator: [{{name: a, literals: [{SECRET}]}}]",
        f"patches: [{{patch: 'stringData: {SECRET}'}}]",
        f"resources: [../base]\npatches: [{{patch: '{{kind: Secret, stringData: {{a: {SECRET}}}}}'}}]",
        "resources: [secret.yaml]",
    ],
)
def test_a_failed_build_shows_no_value(text):
    Path("overlay/secret.yaml").write_text(f"apiVersion: v1\nkind: Secret\nstringData: {{a: {SECRET}}}\n")
    Path("overlay/kustomization.yaml").write_text(text)
    with pytest.raises(InputError, match="kubectl kustomize failed") as caught:
        bayplan.plan(bayplan.load(nodes(1)), kustomize="overlay")
    assert "hunter2" not in str(caught.value)


def test_restart_refuses_what_kubectl_does():
    manifests = [
        deployment("paused", fields={"paused": True}),
        *(workload(kind, "web", 1) for kind in ("Deployment", "StatefulSet", "ReplicaSet")),
        workload("DaemonSet", "web"),
    ]
    cluster = bayplan.load([*nodes(1), *manifests])
    with ControlPlane() as plane:
        for manifest in manifests:
            reference = f"{manifest['kind']}/{manifest['metadata']['name']}"
            plane.kubectl("apply", "-f", "-", input=json.dumps(manifest))
            real = plane.kubectl("rollout", "restart", reference, check=False).stderr
            try:
                said = " ".join(
                    each.message
                    for each in bayplan.plan(cluster, restart=reference).findings
                    if each.blocking
                )
            except InputError as error:
                said = str(error)
            assert bool(real) == bool(said)
            assert real.removeprefix("error: ").strip() in said


def test_a_version_that_only_helm_template_affirms_is_not_picked(helm):
    text = """apiVersion: {{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}policy/v1beta1{{ else }}
  policy/v1{{ end }}
kind: PodDisruptionBudget
metadata: {name: web}
"""
    Path("chart/templates/budget.yaml").write_text(text)
    budget = next(each for each in rendered()[0].objects if each.kind == "PodDisruptionBudget")
    assert (budget.api_version, str(budget.source())) == ("policy/v1", "chart/templates/budget.yaml")
    assert Path("chart/templates/budget.yaml").read_text() == text


SEEN = """apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  version: {{ $.Capabilities.KubeVersion.GitVersion }}
  recent: "{{ semverCompare ">=1.21" .Capabilities.KubeVersion.Version }}"
  old: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  text: {{ ".Capabilities.KubeVersion.Version" }} .Capabilities.KubeVersion.Version
"""


def on(version, chart="chart"):
    cluster = bayplan.load(nodes(1), kubernetes_version=version)
    return bayplan.plan(cluster, chart=chart, release="shop").played.question.change.objects


@pytest.mark.parametrize("form", ["folder", "archive", "subchart"])
@pytest.mark.parametrize(("version", "recent"), [("v1.35.4-eks-3a1f9c2", "false"), ("v1.35.4+k3s1", "true")])
def test_a_chart_sees_what_an_upgrade_would_show_it(helm, form, version, recent):
    """The values are those of `helm upgrade --dry-run=server`, against a server that gave these versions."""
    Path("seen/templates").mkdir(parents=True)
    Path("seen/Chart.yaml").write_text("apiVersion: v2\nname: seen\nversion: 1.0.0\n")
    Path("seen/templates/seen.yaml").write_text(SEEN)
    Path("chart/charts").mkdir()
    with tarfile.open("chart/charts/seen.tgz", "w:gz") as archive:
        archive.add("seen")
    chart = {"folder": "seen", "archive": "chart/charts/seen.tgz", "subchart": "chart"}[form]
    seen = next(document_of(each)["data"] for each in on(version, chart) if each.metadata.name == "seen")
    text = ".Capabilities.KubeVersion.Version .Capabilities.KubeVersion.Version"
    assert seen == {"version": version, "recent": recent, "old": "false", "text": text}


def test_kube_version_is_held_to_the_version_with_its_suffix(helm):
    about = Path("chart/Chart.yaml").read_text()
    Path("chart/Chart.yaml").write_text(f'{about}kubeVersion: ">=1.25.0"\n')
    with pytest.raises(
        InputError, match=r">=1\.25\.0 which is incompatible with Kubernetes v1\.35\.4-gke\.1"
    ):
        on("1.35.4-gke.1")
    assert len(on("1.35.4+k3s1")) == 3
    Path("chart/Chart.yaml").write_text(f'{about}kubeVersion: ">=1.25.0-0"\n')
    assert len(on("1.35.4-gke.1")) == 3
