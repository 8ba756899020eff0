"""The arguments of the questions, and the promises that they all keep."""

import inspect
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayplan
from bayplan.engine.sweep import summarise
from bayplan.simulation.subjects import all_statuses
from tests.support.answers import as_json, ask, found, on, row
from tests.support.builders import HOST, ZONE, budget, deployment, node, nodes, obj, pod, workload


def test_public_names_change_only_on_purpose():
    classes = [
        "Check",
        "Trap",
        "Cluster",
        "Explanation",
        "Finding",
        "InputError",
        "Outcome",
        "Replay",
        "Sizing",
    ]
    functions = ["check", "drain", "explain", "fail", "load", "load_live", "plan", "replay", "size"]
    assert {*classes, *functions} <= set(bayplan.__all__)
    names = [name for name in bayplan.__all__ if name not in ("CheckName", "Stake", "Verdict")]
    assert [getattr(bayplan, name).__name__ for name in names] == names
    assert [name for name in dir(bayplan.load(nodes(1))) if not name.startswith("_")] == []


@pytest.mark.parametrize(
    ("name", "positional", "keywords"),
    [
        (
            "load",
            "sources",
            "namespace config kubelet_config kubernetes_version feature_gates plugins"
            " pool maximum instance_types operator workers dask",
        ),
        ("check", "cluster", "namespace selector baseline strict assume_harmless seed runs fixes"),
        ("plan", "cluster change", "selector dry_run strict assume_harmless seed runs fixes"),
        ("explain", "cluster target", "change selector dry_run assume_harmless seed fixes"),
        (
            "fail",
            "cluster nodes",
            "selector each deleted graceful out_of_service change dry_run"
            " strict min_ready assume_harmless seed runs fixes",
        ),
        (
            "drain",
            "cluster nodes",
            "selector ignore_daemonsets delete_emptydir_data force disable_eviction pod_selector grace_period"
            " timeout skip_wait_for_delete_timeout rolling surge new_node reboot max_unavailable"
            " change dry_run strict min_ready assume_harmless seed runs fixes",
        ),
    ],
)
def test_arguments_change_only_on_purpose(name, positional, keywords):
    signature = inspect.signature(getattr(bayplan, name))
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    assert [each.name for each in parameters if each.kind != each.KEYWORD_ONLY] == positional.split()
    assert [each.name for each in parameters if each.kind == each.KEYWORD_ONLY] == keywords.split()


def test_a_question_never_changes_its_cluster():
    objects = [*nodes(3), deployment("web", 5), budget("web", "web", maxUnavailable=1), pod("p", cpu="9")]
    questions = [
        lambda cluster: bayplan.plan(cluster, deployment("web", 7, image="app:2"), runs=3),
        lambda cluster: bayplan.drain(cluster, "n0", seed=3),
        lambda cluster: bayplan.fail(cluster, each=HOST, deleted=True, runs=2),
        lambda cluster: bayplan.plan(cluster, delete="deploy/web"),
        bayplan.explain,
        bayplan.plan,
    ]
    shared = bayplan.load(objects)
    for question in questions * 2:
        assert as_json(question(shared), timeline=True) == as_json(
            question(bayplan.load(objects)), timeline=True
        )


@given(
    replicas=st.lists(st.integers(0, 5), min_size=3, max_size=3),
    scale=st.integers(0, 8),
    question=st.sampled_from(["drain", "fail"]),
    delete=st.sampled_from([(), "sts/db", "ds/agent", "node/n2"]),
    cascade=st.sampled_from(["background", "foreground", "orphan"]),
    joins=st.booleans(),
)
def test_counts_kept_from_changes_equal_a_full_recount(replicas, scale, question, delete, cascade, joins):
    web, cart, db = replicas
    objects = [
        *nodes(3),
        deployment("web", web, cpu="1"),
        deployment("cart", cart),
        workload("StatefulSet", "db", db),
    ]
    change = [deployment("web", scale, cpu="1", image="app:2"), *[node("n9")] * joins]
    cluster = bayplan.load(objects, workload("DaemonSet", "agent"))
    options = {"ignore_daemonsets": True, "force": True} if question == "drain" else {}
    answer = getattr(bayplan, question)(
        cluster, "n0", change=change, delete=delete, cascade=cascade, seed=0, fixes=False, **options
    )
    recount = all_statuses(answer.played.world, [])
    assert {
        each.ref: (each.desired, each.ready, each.pending, each.updated) for each in answer.workloads
    } == {ref: (each.desired, each.ready, each.pending, each.updated) for ref, (_, each) in recount.items()}


def test_a_change_is_applied_then_patched_then_deleted():
    patches = [
        'deploy/web={"spec":{"replicas":4}}',
        'deploy/web=[{"op":"add","path":"/spec/replicas","value":5}]',
    ]
    answer = ask("plan", nodes(1), [deployment("web"), deployment("old")], patch=patches, delete="deploy/old")
    assert [(each.name, each.ready) for each in answer.workloads] == [("web", 5)]


@pytest.mark.parametrize(
    ("cascade", "kinds", "left"),
    [
        ("background", ["Deployment", "Pod", "Pod", "ReplicaSet"], []),
        ("foreground", ["Deployment", "Pod", "Pod", "ReplicaSet"], []),
        ("orphan", ["Deployment"], [("ReplicaSet", 2, 2)]),
    ],
)
def test_delete_lists_what_goes(cascade, kinds, left):
    answer = ask("plan", [*nodes(1), deployment("web", 2)], delete="deploy/web", cascade=cascade)
    assert [ref.partition("/")[0] for ref in answer.deleted] == kinds
    assert [(each.kind, each.ready, each.min_ready) for each in answer.workloads] == left
    assert found(answer) == []


def test_hpa_max():
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 6,
    }
    cluster = [
        *nodes(1),
        deployment("web", cpu="1"),
        obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec),
    ]
    answer = ask("plan", cluster, hpa_max=True)
    assert (answer.verdict, row(answer, "web").desired, row(answer, "web").ready) == ("blocked", 6, 4)


def test_a_drain_starts_where_the_change_ends():
    cluster = [*nodes(1), deployment("web", 2), budget("web", "web", maxUnavailable=1)]
    assert ask("drain", cluster, "n0").drained is False
    answer = ask("drain", cluster, selector=f"{HOST}=n0", change=node("spare"))
    assert (answer.drained, answer.verdict, row(answer, "web").min_ready) == (True, "ok", 1)


def test_an_upgrade_names_the_node_at_which_it_stalls():
    cluster = [*nodes(3), deployment("web", **on("n1")), budget("web", "web", minAvailable=1)]
    assert ask("drain", cluster, selector=HOST, rolling=True).stalled_at == "n1"


def test_an_upgrade_to_smaller_nodes():
    cluster, options = (
        [*nodes(2), deployment("web", 2, cpu="3")],
        {"selector": HOST, "rolling": True, "surge": 1},
    )
    assert ask("drain", cluster, **options).verdict == "ok"
    assert ask("drain", cluster, **options, new_node=node("small", cpu="2")).verdict == "blocked"


def testeach_loss_is_ranked_and_the_worst_is_the_answer():
    zones = [node("a", zone="a"), node("b", zone="b"), node("c", zone="c")]
    cluster = [*zones, workload("StatefulSet", "db", 1, **on("c")), deployment("web", **on("b"))]
    answer = ask("fail", cluster, each=ZONE)
    assert [(each.nodes, each.verdict) for each in answer.losses] == [
        (("c",), "blocked"),
        (("b",), "ok"),
        (("a",), "ok"),
    ]
    assert found(answer) == [("stuck-on-lost-node", "db", True, True)]
    assert ask("fail", cluster, each=ZONE, deleted=True).verdict == "ok"


def test_runs_give_a_seed_that_shows_the_block():
    # The first pod ties between the nodes, and the second fits only on the one of them.
    cluster = [*nodes(2), deployment("first", cpu="3")]
    change = deployment("second", cpu="3", nodeSelector={HOST: "n0"})
    verdicts = [ask("plan", cluster, change, seed=seed).verdict for seed in range(12)]
    answer = ask("plan", cluster, change, runs=12)
    assert 0 < answer.runs.blocked == verdicts.count("blocked") < 12
    assert (answer.verdict, answer.runs.seed) == ("blocked", verdicts.index("blocked"))


def test_a_task_can_travel(tmp_path):
    path = tmp_path / "web.json"
    path.write_text(json.dumps(deployment("web", 3, cpu="3")))
    cluster = bayplan.load(nodes(3))
    question = bayplan.drain(cluster, "n0", change=path).played.question
    summary = summarise(bayplan.load(nodes(3))._loaded, pickle.loads(pickle.dumps(question)))
    assert pickle.loads(pickle.dumps(summary)) == summarise(cluster._loaded, question)
    assert summary.verdict == "blocked"


@pytest.mark.parametrize(
    ("question", "options", "words"),
    [
        ("drain", {"nodes": "n-1"}, "no node 'n-1'. The nearest names: n1"),
        ("drain", {"selector": f"{ZONE}=b"}, f"The nearest labels: {ZONE}=a"),
        ("drain", {"selector": ""}, "no node is chosen"),
        ("drain", {"nodes": "n0", "selector": HOST}, "not both"),
        ("drain", {"nodes": "n0", "surge": 1}, "`rolling`"),
        ("drain", {"nodes": "n0", "rolling": True, "new_node": pod("p")}, "0 Nodes"),
        ("fail", {}, "no node is chosen"),
        ("fail", {"each": "zone"}, f"The nearest labels: {ZONE}"),
        ("fail", {"each": ZONE, "nodes": "n0"}, "chooses the nodes itself"),
        ("plan", {"patch": "deploy/web"}, "KIND/NAME=JSON"),
        ("plan", {"delete": "deploy/web"}, "no Deployment/default/web"),
        ("plan", {"cascade": "all"}, "orphan"),
        ("plan", {"runs": 0}, "Ask for 1 to"),
    ],
)
def test_bad_arguments(question, options, words):
    with pytest.raises(bayplan.InputError, match=words):
        ask(question, nodes(2, zone="a"), **options)
