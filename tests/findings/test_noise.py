"""What is worth a warning or a line on the screen, and what is not."""

import pytest

from tests.support.answers import as_json, as_text, ask, found, on
from tests.support.builders import HOST, anti_affinity, deployment, nodes, workload


def spread(image, when="DoNotSchedule", **more):
    rule = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": when, **more}
    rule["labelSelector"] = {"matchLabels": {"app": "web"}}
    return deployment("web", 4, image=image, topologySpreadConstraints=[rule])


def skew_of(answer):
    hosts = [pod.node for pod in answer.pods if pod.ready and not pod.deleted]
    counts = [hosts.count(f"n{index}") for index in range(3)]
    return max(counts) - min(counts)


def test_a_rollout_warns_exactly_where_it_ends_skewed():
    answers = [ask("plan", [*nodes(), spread("app:1")], spread("app:2"), seed=seed) for seed in range(8)]
    assert {skew_of(each) > 1 for each in answers} == {True, False}
    for answer in answers:
        assert found(answer) == ([("spread-broken", "web", True, False)] if skew_of(answer) > 1 else [])
    even = next(each for each in answers if not each.findings).played.question.seed
    swept = ask("plan", [*nodes(), spread("app:1")], spread("app:2"), seed=even, runs=10)
    assert swept.verdict == "ok"
    assert "a skew of 2, where maxSkew is 1" in swept.findings[0].summary
    assert "matchLabelKeys: [pod-template-hash]" in swept.findings[0].message


@pytest.mark.parametrize("rule", [{"matchLabelKeys": ["pod-template-hash"]}, {"when": "ScheduleAnyway"}])
def test_a_spread_by_revision_or_a_soft_one_is_never_broken(rule):
    assert not ask("plan", [*nodes(), spread("app:1", **rule)], spread("app:2", **rule), runs=8).findings


@pytest.mark.parametrize(
    ("kind", "name", "mount", "source", "warns"),
    [
        ("Deployment", "data", {"mountPath": "/data"}, {}, True),
        ("Deployment", "vol", {"mountPath": "/var/lib/mysql"}, {}, True),
        ("Deployment", "redis-data", None, {}, True),
        ("Deployment", "vol", {"mountPath": "/work"}, {}, False),
        ("StatefulSet", "vol", {"mountPath": "/work"}, {}, True),
        ("StatefulSet", "app-home", {"mountPath": "/home/app"}, {}, False),
        ("Deployment", "tmp", {"mountPath": "/tmp"}, {}, False),
        ("Deployment", "socket-dir", {"mountPath": "/var/lib/csi/sockets"}, {}, False),
        ("Deployment", "data", {"mountPath": "/usr/local/etc/haproxy"}, {}, False),
        ("Deployment", "data", {"mountPath": "/data", "readOnly": True}, {}, False),
        ("Deployment", "data", {"mountPath": "/data"}, {"medium": "Memory"}, False),
    ],
)
def test_only_an_empty_dir_that_may_hold_data_is_lost(kind, name, mount, source, warns):
    web = workload(kind, "web", 1, volumes=[{"name": name, "emptyDir": source}], **on("n0"))
    if mount:
        web["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": name, **mount}]
    answer = ask("drain", [*nodes(2), web], "n0", delete_emptydir_data=True)
    said = [each.summary for each in answer.findings if each.code == "data-lost"]
    assert said == [f"Its displaced pods lose what they kept in the emptyDir volume {name}."] * warns


@pytest.mark.parametrize(
    ("question", "options"),
    [("fail", {}), ("fail", {"deleted": True}), ("drain", {"rolling": True, "ignore_daemonsets": True})],
)
def test_a_daemon_set_that_follows_the_nodes_stays_off_the_screen(question, options):
    cluster = [*nodes(), workload("DaemonSet", "agent"), deployment("web", 2, **on("n0"))]
    answer = ask(question, cluster, "n0", **options)
    assert "agent" not in as_text(answer)
    assert "DaemonSet/default/agent" in as_text(answer, verbose=True)
    assert "agent" in [each["name"] for each in as_json(answer)["workloads"]]


def test_the_headline_does_not_say_that_all_recovers_when_some_stays_short():
    cluster = [*nodes(), deployment("web", 3, affinity=anti_affinity("web"))]
    assert "1 workload stays short, and all else recovers" in as_text(ask("fail", cluster, "n0"))
    assert "and 1 workload stays short." in as_text(ask("drain", cluster, "n0"))
    swept = ask("fail", cluster, each=HOST)
    assert "survives each of 3 losses, though 1 workload stays short." in as_text(swept)
    assert (
        "The input has no PodDisruptionBudget, so the cluster is assumed to have none." in swept.assumptions
    )


def test_a_long_list_of_assumptions_shows_what_the_verdict_hangs_on():
    cluster = [*nodes(), deployment("web", 2, **on("n0"))]

    def assumed(verbose=False, **options):
        answer = ask("drain", cluster, "n0", rolling=True, **options)
        answer = answer.replaced(assumptions=(*answer.assumptions, "One.", "Two.", "Three."))
        return " ".join(as_text(answer, verbose=verbose).partition("Assumed: ")[2].split())

    assert assumed().startswith("The input has no PodDisruptionBudget")
    assert assumed().endswith("Three. -v names 3 more, on times, prices and defaults.")
    assert "whole grace period" in assumed(verbose=True)
    assert "whole grace period" in assumed(timeout=600)
