"""What holds for every fix, and the limits of the search."""

import json
import pickle
import shlex
import subprocess
import sys

import pytest

import bayplan
from bayplan.fixes import answer
from bayplan.fixes import replays as playing
from tests.fixes.replaying import answer_to, fixes, patches, proved, question, run
from tests.fixes.test_causes import CASES, SSD, containing
from tests.support.answers import as_json, as_text, ask, on
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    deployment,
    node,
    nodes,
    obj,
    pod,
    workload,
    write,
)


@pytest.fixture
def replays(monkeypatch):
    """The questions that are replayed. Each goes through pickle, as it would to another process."""
    asked, real = [], playing.summarise_all

    def counted(cluster, questions, task):
        asked.extend(questions)
        questions, task = pickle.loads(pickle.dumps((questions, task)))
        return pickle.loads(pickle.dumps(list(real(cluster, questions, task))))

    monkeypatch.setattr(playing, "summarise_all", counted)
    return asked


def test_an_ok_answer_does_not_even_import_the_search():
    code = (
        "import sys, bayplan; from tests.support.builders import node, deployment;"
        "assert bayplan.plan(bayplan.load(node('n')), deployment('web')).verdict == 'ok';"
        "assert 'bayplan.fixes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_fixes_skips_the_search(tmp_path, replays):
    args = question(tmp_path, nodes(1), [deployment("web", cpu="5")])
    (finding,) = answer_to(*args, "--no-fixes")["findings"]
    assert (finding["fixes"], finding["fixNote"], replays) == ([], None, [])


def test_the_same_input_gives_the_same_bytes_and_the_cluster_stays(replays):
    objects, change, *_ = CASES["typo and taint"]
    cluster = bayplan.load(objects)
    unfixed = as_json(bayplan.plan(cluster, change, fixes=False))
    first, second = (as_json(bayplan.plan(cluster, change)) for _ in range(2))
    assert first["findings"][0]["fixes"]
    assert first == second
    assert as_json(bayplan.plan(cluster, change, fixes=False)) == unfixed


def test_over_a_thousand_findings_get_few_replays_and_say_so(replays):
    change = [pod(f"p{number}", cpu="5") for number in range(1_200)]
    findings = bayplan.plan(bayplan.load(nodes(2)), change).findings
    assert len(replays) <= 12
    assert all(each.fixes or each.fix_note for each in findings)
    assert "only the first 30" in findings[-1].fix_note


def test_ten_thousand_pods_that_fit_nowhere_are_not_replayed(replays):
    (finding,) = bayplan.plan(bayplan.load(nodes(2)), deployment("web", 10_000, cpu="5")).findings
    assert not replays
    assert "too large to replay" in finding.fix_note


def test_each_finding_gets_a_fix_before_any_gets_two(replays):
    findings = ask(
        "plan", nodes(1), [deployment(name, 2, affinity=anti_affinity(name)) for name in "abc"]
    ).findings
    assert [len(each.fixes) for each in findings] == [2, 2, 2]
    patched = [each.change.patches[0].reference for each in replays if each.change.patches]
    assert patched[:3] == [f"Deployment/default/{name}" for name in "abc"]
    assert [len(each.change.objects) for each in replays].index(4) >= 3


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(answer, "_ALLOWANCE", 900)
    monkeypatch.setattr(answer, "_PER_FURTHER_FINDING", 0)
    monkeypatch.setattr(answer, "_FOR_COMMON_FIX", 0)
    findings = ask(
        "plan", nodes(1), [deployment(name, 2, affinity=anti_affinity(name)) for name in "abc"]
    ).findings
    assert findings[0].fixes
    assert "limit of work" in findings[-1].fix_note


def test_a_fix_for_one_of_two_problems_leaves_the_other(tmp_path):
    args = question(
        tmp_path,
        nodes(1, **SSD),
        [deployment("a", cpu="64"), deployment("b", nodeSelector={"disktype": "sdd"})],
    )
    assert [bool(each["fixes"]) for each in proved(args, tmp_path)] == [False, True]


def test_a_finding_that_only_stops_blocking_is_not_fixed(tmp_path):
    """Once there is any change, what was stuck before no longer blocks."""
    cluster = [
        node("n0", zone="a"),
        deployment("web", affinity={"podAffinity": anti_affinity("none", ZONE)["podAntiAffinity"]}),
    ]
    assert [fix["summary"] for fix in fixes(tmp_path, cluster)] == [
        "Make the pod affinity by zone preferred."
    ]


def test_explain_gives_fixes_for_a_pod_by_name(tmp_path):
    stuck = [*nodes(1), workload("Deployment", "web", 1, cpu="5")]
    args = question(tmp_path, stuck, [deployment("other")], "explain")
    name = answer_to(*args, "--no-fixes")["pods"][0]["name"]
    (finding,) = proved([*args, f"pod/{name}"], tmp_path)
    assert finding["fixes"][0]["summary"] == "Lower the cpu request from 5 to 3900m."


def test_a_fix_foreach_loss_holds_for_all_of_them(tmp_path):
    cluster = [node("n0", "4", zone="a"), node("n1", "4", zone="b"), deployment("web", 2, cpu="4")]
    offered = fixes(tmp_path, cluster, (), f"fail --deleted --each {ZONE}")
    assert "Add 2 nodes like n1 (in b) and n0 (in a)." in [fix["summary"] for fix in offered]


def test_a_fix_under_runs_holds_for_every_seed(tmp_path, replays):
    objects, change, *_ = CASES["no room to surge"]
    assert fixes(tmp_path, objects, change, "plan --seed 3 --runs 3")
    assert {each.seed for each in replays} == {3, 4, 5}


def test_what_hangs_on_a_webhook_is_named_but_not_offered():
    rule = {"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]}
    hook = obj(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        "m",
        webhooks=[{"name": "a.b.c", "rules": [rule]}],
    )
    cluster = [*nodes(2), hook, deployment("web", **on("n0")), CASES["one replica"][0][-1]]
    (finding,) = [each for each in ask("drain", cluster, "n0").findings if each.blocking]
    assert not finding.fixes
    assert finding.fix_note.endswith("MutatingWebhookConfiguration/m, which is not modelled: run 2 replicas.")


@pytest.mark.parametrize(
    "name", ["request", "taint", "another's host port", "storage class's name", "devices"]
)
@pytest.mark.parametrize("output", ["text", "json", "markdown", "html"])
def test_no_fix_shows_env_args_or_secrets(tmp_path, name, output):
    objects, (change,), *_ = json.loads(json.dumps(CASES[name]))
    containing(change, env=[{"name": "TOKEN", "value": "hunter2"}], args=["hunter2"], command=["hunter2"])
    secret = obj("v1", "Secret", "s", stringData={"a": "hunter2"})
    result = run(*question(tmp_path, objects, [change, secret]), "-v", "-o", output)
    assert CASES[name][-1].split()[0] in result.stdout
    assert "hunter2" not in result.output


def test_a_command_is_quoted_for_the_shell(tmp_path):
    name = "o'dd $(name)"
    budget = CASES["one replica"][0][-1]
    budget = {**budget, "metadata": {**budget["metadata"], "name": name, "uid": "1"}}
    budget["spec"] = budget["spec"] | {"minAvailable": 2}
    fix = fixes(tmp_path, [*nodes(2), deployment("web", 2), budget], (), "drain n0")[1]
    (patch,) = patches(fix).values()
    words = ["kubectl", "patch", f"poddisruptionbudget/{name}", "-n", "default", "-p"]
    assert shlex.split(fix["commands"][0]) == [*words, json.dumps(patch, separators=(",", ":"))]


def test_the_lines_point_into_the_users_file(tmp_path):
    path = write(tmp_path / "web.json", deployment("web", cpu="5"))
    outcome = bayplan.plan(bayplan.load(nodes(1)), path)
    (edit,) = outcome.findings[0].fixes[0].edits
    assert path.read_text().splitlines()[edit.source.line - 1].strip() == '"cpu": "5"'
    assert [line.split() for line in edit.lines[-2:]] == [["-", "cpu:", '"5"'], ["+", "cpu:", '"4"']]
    assert f"In {edit.source}" in as_text(outcome)


def test_a_patch_does_not_hide_that_the_manifest_is_refused():
    live = deployment("web")
    refused = deployment("web", fields={"selector": {"matchLabels": {"app": "other"}}})
    outcome = ask("plan", [*nodes(1), live], refused, patch={"deploy/web": {"spec": {"replicas": 2}}})
    assert [each.code for each in outcome.findings] == ["object-refused"]


def test_a_job_that_exists_still_refuses_a_patch_of_its_template():
    job, patch = workload("Job", "once"), {"spec": {"template": {"spec": {"nodeSelector": {HOST: "n0"}}}}}
    assert ask("plan", nodes(1), job, patch={"job/once": patch}).verdict == "ok"
    assert ask("plan", [*nodes(1), job], job, patch={"job/once": patch}).verdict == "blocked"


@pytest.mark.parametrize("is_new", [True, False])
def test_a_cron_job_is_patched_and_never_made_anew(tmp_path, is_new):
    def nightly(**spec):
        template = {"spec": workload("Job", "nightly", **spec)["spec"]}
        return obj("batch/v1", "CronJob", "nightly", spec={"schedule": "0 3 * * *", "jobTemplate": template})

    (fix,) = fixes(tmp_path, [*nodes(1), *[nightly()] * (not is_new)], [nightly(nodeSelector={"a": "b"})])
    patch = '{"spec":{"jobTemplate":{"spec":{"template":{"spec":{"nodeSelector":{"a":null}}}}}}}'
    assert fix["commands"] == [f"kubectl patch cronjob/nightly -n default -p '{patch}'"]
    assert fix["givesUp"].endswith("keeps the old template, so delete one that is stuck.")


def test_a_fix_that_fails_as_a_later_patch_says_so(tmp_path):
    """The first rollout's pods hold the room that the second needs."""
    change = [deployment("web", 4, cpu="3")]
    new, late = (
        fixes(tmp_path, [*nodes(2), *old], change)[0] for old in ([], [deployment("web", 4, cpu=None)])
    )
    assert new["commands"][0].endswith("| kubectl replace --force -n default -f -")
    assert new["givesUp"].endswith("the command deletes it and makes it anew.")
    assert late["commands"][0].startswith("kubectl patch deployment/web")
    assert late["givesUp"].endswith("a patch afterwards is not enough.")


def test_a_pod_that_exists_is_not_patched_in_vain(replays):
    (finding,) = bayplan.explain(bayplan.load(nodes(1), pod("p", cpu="5"))).findings
    assert (finding.fixes, replays) == ((), [])
    assert "give its manifest with -f" in finding.fix_note
