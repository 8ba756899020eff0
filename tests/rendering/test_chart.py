"""--chart, with a stand-in for helm. tests/real/test_rendering.py runs the real ones."""

import io
import os
import tarfile
from pathlib import Path

import pytest

import bayplan
from bayplan.rendering.helm.templates import CHANCE, LOOKUP, ChartTemplates
from tests.rendering.texts import printed
from tests.support.answers import ask, validated
from tests.support.builders import deployment, dumped, nodes, obj, with_meta
from tests.support.dumps import marked

CHART = "plan -c cluster.json --chart chart --release shop"
WEB = printed(web=deployment("web"))
HUGE = printed(web=deployment("web", cpu="5"))
OWNED = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "default"}
MEMBER = dumped(with_meta(obj("v1", "ConfigMap", "settings", "default"), annotations=OWNED))
SECRET = "hunter2-correct"


def plan(*objects, **options):
    return ask("plan", [*nodes(2), *objects], chart="chart", release="shop", **options)


def definition(versions):
    spec = {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)


@pytest.mark.parametrize("line", ["plan", "explain", "drain n0", "fail n0", "size --like n0"])
def test_every_question_takes_a_chart(line, fakes, run):
    fakes.add("helm", WEB)
    result = run(f"{line} -c cluster.json --chart chart --release shop")
    assert (result.exit_code, result.stderr) == (0, "")
    assert fakes.calls[0]["arguments"][:3] == ["template", "shop", os.path.abspath("chart")]


@pytest.mark.parametrize(("version", "major"), [("v3.19.0+g1", 3), ("v4.2.0", 4)])
def test_the_change_is_a_whole_chart_of_that_helm(version, major, fakes):
    fakes.add("helm", WEB, version=version)
    delivery = plan().played.question.change.delivery
    assert (delivery.is_chart, delivery.helm_major, delivery.release) == (True, major, "shop")
    assert delivery.templates == {("Deployment", "web"): "shop/templates/web.yaml"}


def test_helm_is_told_of_the_cluster(fakes):
    fakes.add("helm", WEB)
    versions = [{"name": "v1", "served": True}, {"name": "v0", "served": False}]
    objects = [*nodes(1), dumped(definition(versions)), obj("other.io/v2", "Thing", "a", "default")]
    cluster = bayplan.load(objects, namespace="shop", kubernetes_version="1.32")
    bayplan.plan(cluster, chart="chart", release="shop")
    assert fakes.option("--namespace") == ["shop"]
    assert fakes.option("--kube-version")[0].startswith("v1.32.")
    apis = set(",".join(fakes.option("--api-versions")).split(","))
    assert {"v1/Pod", "policy/v1/PodDisruptionBudget", "example.com/v1/Widget", "other.io/v2"} <= apis
    assert not apis & {"example.com/v0", "resource.k8s.io/v1", "policy/v1beta1"}


@pytest.mark.parametrize(
    ("objects", "options", "flag"),
    [
        pytest.param([], {}, "--include-crds", id="new"),
        pytest.param([], {"previous": []}, "--include-crds", id="an empty previous"),
        pytest.param([MEMBER], {}, "--is-upgrade", id="an object of the release"),
        pytest.param([], {"previous": deployment("web")}, "--is-upgrade", id="previous"),
        pytest.param([deployment("web")], {}, "--is-upgrade", id="written by hand"),
    ],
)
def test_it_is_an_upgrade_where_the_release_exists(objects, options, flag, fakes):
    fakes.add("helm", WEB)
    plan(*objects, **options)
    assert [each for each in fakes.calls[-1]["arguments"] if each in ("--include-crds", "--is-upgrade")] == [
        flag
    ]


def test_a_release_of_that_name_elsewhere_is_pointed_out(fakes):
    fakes.add("helm", WEB)
    elsewhere = with_meta(MEMBER, annotations=OWNED | {"meta.helm.sh/release-namespace": "prod"})
    assert "release shop in prod" in plan(elsewhere).warnings[0].message


def test_helm_gets_no_way_to_a_cluster(fakes, monkeypatch):
    for name in "KUBECONFIG", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "KUBERNETES_SERVICE_HOST", "HELM_DEBUG":
        monkeypatch.setenv(name, "of-the-user")
    fakes.add("helm", WEB)
    plan()
    environment = fakes.calls[0]["environment"]
    assert environment["KUBECONFIG"] == os.devnull
    assert "of-the-user" not in environment.values()


def test_values_reach_helm_in_their_order(fakes, run):
    fakes.add("helm", WEB)
    for name in "a.yaml", "b.yaml", "c,d.yaml":
        Path(name).write_text(name)
    options = "--values b.yaml,a.yaml --values - --values c,d.yaml --set b=1 --set-string c=2 --set a=3,d=4"
    assert run(f"{CHART} {options} --set-file e=a.yaml", input="piped").exit_code == 0
    assert fakes.calls[0]["values"] == ["b.yaml", "a.yaml", "piped", "c,d.yaml"]
    given = [fakes.option(flag) for flag in ("--set", "--set-string", "--set-file")]
    assert given == [["b=1", "a=3,d=4"], ["c=2"], ["e=a.yaml"]]
    plan(values={"a": 1})
    assert fakes.calls[-1]["values"] == ['{"a": 1}']
    assert not os.path.exists(fakes.option("--values")[0])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--chart chart", "--release NAME"),
        ("--chart chart --release=-x", "refuses the release name"),
        ("--chart repo/name --release shop", "helm pull"),
        (f"--chart oci://u:{SECRET}@example.com/a --release shop", "helm pull"),
        ("--chart base --release shop", "no Chart.yaml"),
        ("--chart chart --release shop --values none.yaml", "none.yaml: there is no such file"),
        (f"--chart chart --release shop --set {SECRET}", "KEY=VALUE"),
        (f"--chart chart --release shop --set a= {SECRET}", "unexpected extra argument."),
        (f"--chart chart --release shop --set-file a={SECRET}", "names no file"),
        ("--chart chart --release shop --values - -f -", "only once"),
        ("--chart chart --release shop", "renders no Kubernetes object"),
        (f"-f cluster.json --set a={SECRET}", "--set is for a chart"),
    ],
)
def test_bad_input(line, words, fakes, run):
    fakes.add("helm")
    result = run(f"plan -c cluster.json {line}")
    assert (result.exit_code, words in result.stderr, SECRET in result.output) == (2, True, False)


def test_a_helm_that_is_missing_or_too_old(fakes, run):
    assert "--chart runs helm, which is not on PATH" in run(CHART).stderr
    fakes.add("helm", WEB, version="Client: v2.17.0")
    assert "not Helm 3 or later" in run(CHART).stderr


@pytest.mark.parametrize(
    ("options", "complaint", "shown"),
    [
        (
            f"--set a=8,b={SECRET}",
            f"at (shop/templates/a.yaml:8:24): bad {SECRET}",
            "a.yaml:8:24): bad (hidden)",
        ),
        ("--set pin=123", "bad pin 123", "bad pin (hidden)"),
        (f"--set a=x,{SECRET}", f'key "{SECRET}" has no value', 'key "(hidden)" has no value'),
        (f"--set-literal a={SECRET}", "bad aHVudGVyMi1jb3JyZWN0", "bad (hidden)"),
        ("--values secret.yaml", f"'{SECRET}' does not match pattern", "'(hidden)' does not match"),
        ("--set-file a=secret.yaml", f"bad db: {{password: {SECRET}}}", "bad (hidden)"),
        ("", f"unknown anchor '{SECRET}' referenced", "unknown anchor '(hidden)' referenced"),
        ("", f"cannot decode !!str `{SECRET}` as a !!int", "`(hidden)` as a !!int"),
        ("", "bad default-password", "bad (hidden)"),
    ],
)
def test_a_failure_has_helms_words_and_no_value(options, complaint, shown, fakes, run):
    Path("secret.yaml").write_text(f"db: {{password: {SECRET}}}\n")
    fakes.add("helm", complaint=f"warning: {SECRET}\nError: {complaint}\n\nUse --debug flag to render out")
    result = run(f"{CHART} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: chart: helm template failed: ")
    assert shown in result.stderr
    assert not any(each in result.stderr for each in ("hunter2", "--debug"))


def test_a_finding_and_its_fix_name_the_template(fakes, run):
    fakes.add("helm", HUGE)
    result = run(f"{CHART} --set password={SECRET} -o json")
    finding = validated(result.stdout)["findings"][0]
    assert finding["source"] == {"file": "chart/templates/web.yaml", "line": None}
    fix = next(each for each in finding["fixes"] if each["edits"])
    assert "edit the template chart/templates/web.yaml or its values" in fix["givesUp"]
    assert SECRET not in result.output
    assert run(CHART, *fix["args"]).exit_code == 0


def test_what_lookup_and_chance_mean_is_said(fakes):
    helpers = '{{- define "kept" -}}{{ if lookup "v1" "Secret" "" "" }}{{ end }}{{ randAlpha 5 }}{{- end -}}'
    Path("chart/templates/_helpers.tpl").write_text(helpers)
    Path("chart/templates/key.yaml").write_text('{{ include "kept" . }} {{ .Release.Revision }}')
    fakes.add("helm", WEB + printed(key=obj("v1", "Secret", "key", stringData={"a": "xRANDOM"})))
    said = " ".join(plan(MEMBER).assumptions)
    assert "templates/key.yaml renders differently each time" in said
    assert "`lookup` finds nothing in templates/key.yaml." in said
    assert "`.Release.Revision` is 1 in templates/key.yaml" in said


def test_an_api_that_the_input_cannot_show_is_named(fakes):
    asked = "".join(f'{{{{ .Capabilities.APIVersions.Has "{api}" }}}}' for api in ("a.io/v1", "apps/v1"))
    Path("chart/templates/web.yaml").write_text(asked)
    fakes.add("helm", WEB)
    assert "the chart found no a.io/v1." in " ".join(plan().assumptions)
    assert "a.io" not in " ".join(plan(dumped(definition([]))).assumptions)


def test_only_what_a_template_reaches_counts():
    text = (
        '{{/* lookup */}} lookup {{ .Values.lookup }} {{ "lookup now" }}{{ define "a" }}{{ lookup }}{{ end }}'
    )
    Path("chart/templates/web.yaml").write_text(text)
    Path("chart/charts").mkdir()
    with tarfile.open("chart/charts/db-1.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("db/templates/a.yaml")
        member.size = len(b"{{ uuidv4 }}")
        archive.addfile(member, io.BytesIO(b"{{ uuidv4 }}"))
    templates = ChartTemplates("chart")
    assert (templates.using(LOOKUP), templates.using(CHANCE)) == ([], ["charts/db-1.tgz/templates/a.yaml"])


@pytest.mark.parametrize(
    ("template", "value", "cpu", "options", "verdict", "rolls"),
    [
        pytest.param(
            "{{ lookup }}{{ uuidv4 }}", "RANDOM", "1", {}, "ok", False, id="kept, with room to roll"
        ),
        pytest.param("{{ lookup }}{{ uuidv4 }}", "RANDOM", "3", {}, "unknown", True, id="kept, with no room"),
        pytest.param(
            *("{{ lookup }}{{ uuidv4 }}", "RANDOM", "3", {"assume_harmless": "deploy/web"}, "ok", False),
            id="waived",
        ),
        pytest.param("{{ uuidv4 }}", "RANDOM", "3", {}, "blocked", True, id="no lookup"),
        pytest.param("{{ lookup }}{{ uuidv4 }}", "xRANDOM", "3", {}, "blocked", True, id="no checksum"),
        pytest.param("{{ lookup }}{{ uuidv4 }}", "b" * 64, "3", {}, "blocked", True, id="not random"),
    ],
)
def test_a_checksum_of_what_lookup_may_keep(template, value, cpu, options, verdict, rolls, fakes):
    Path("chart/templates/web.yaml").write_text(template)
    old, new = (
        marked(deployment("web", 2, cpu=cpu), annotations={"sum": each}) for each in ("a" * 64, value)
    )
    fakes.add("helm", printed(web=new))
    answer = plan(old, **options)
    assert (answer.verdict, bool(answer.played.journal.last)) == (verdict, rolls)


@pytest.mark.parametrize(("creates", "verdict"), [(False, "blocked"), (True, "ok")])
def test_create_namespace(creates, verdict, fakes):
    fakes.add("helm", printed(web=deployment("web", namespace=None)))
    cluster = bayplan.load([*nodes(1), dumped(obj("v1", "Namespace", "default"))], namespace="shop")
    assert bayplan.plan(cluster, chart="chart", release="shop", create_namespace=creates).verdict == verdict


@pytest.mark.parametrize(
    ("kubelets", "asked", "told"),
    [
        (["v1.34.1-eks-a", "v1.35.4-eks-b"], None, "v1.35.4-eks-b"),
        (["v1.35.4-gke.12"], "1.36.1", "v1.36.1-gke.12"),
        (["v1.35.4-gke.12"], "1.36.1+k3s1", "v1.36.1+k3s1"),
        (["v1.35.4-eks-b", "v1.35.4"], None, "v1.35.4"),
        (['v1.35.4-a"b'], None, "v1.35.4"),
    ],
)
def test_helm_is_told_the_providers_suffix(kubelets, asked, told, fakes):
    fakes.add("helm", WEB)
    machines = nodes(len(kubelets))
    for machine, version in zip(machines, kubelets, strict=True):
        machine["status"]["nodeInfo"] = {"kubeletVersion": version}
    bayplan.plan(bayplan.load(machines, kubernetes_version=asked), chart="chart", release="shop")
    assert fakes.option("--kube-version") == [told]
