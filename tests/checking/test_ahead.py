"""`plan` warns of the traps that its change sets, and of no others."""

import pickle

from bayplan.checking import ahead
from bayplan.findings import assessment
from tests.support.answers import as_text, ask, found
from tests.support.builders import (
    anti_affinity,
    budget,
    deployment,
    dumped,
    nodes,
    obj,
    priority_class,
    quota,
    workload,
)


def traps(answer):
    return [each for each in answer.findings if each.code == "trap-set"]


def apart(replicas, **fields):
    return deployment("web", replicas, affinity=anti_affinity("web"), **fields)


def test_a_quota_below_its_use_warns_and_blocks_if_strict():
    cluster, change = [*nodes(), deployment("web", 3, cpu="1")], quota(**{"requests.cpu": "2"})
    answer = ask("plan", cluster, change)
    assert answer.ok
    assert found(answer) == [("trap-set", "team", True, False)]
    assert "It sets 1 trap for later." in as_text(answer)
    strict = ask("plan", cluster, change, strict=True)
    assert as_text(strict).startswith("BLOCKED  The change goes through, but it sets 1 trap")
    assert ask("plan", cluster, change, strict=True, runs=3).runs is None
    assert strict.findings[0].fixes[0].summary == "Raise requests.cpu from 2 to 4 in the quota team."


def test_a_scale_up_that_leaves_no_host_for_the_next_rollout():
    (trap,) = traps(ask("plan", [*nodes(), apart(2)], apart(3)))
    assert trap.checks == {"rollout": 1}
    assert "needs a fourth host" in trap.summary


def test_the_change_is_assessed_once_and_a_trap_has_no_problem(monkeypatch):
    runs, touched = [], assessment.touched_statuses
    monkeypatch.setattr(
        assessment, "touched_statuses", lambda run, *rest: runs.append(run) or touched(run, *rest)
    )
    answer = ask("plan", [*nodes(), apart(2)], apart(3))
    assert (len(traps(answer)), answer.problems) == (1, ())
    assert sum(run is answer.played for run in runs) == 1
    assert pickle.loads(pickle.dumps(answer)).render("html") == answer.render("html")


def test_a_budget_that_allows_nothing():
    (trap,) = traps(ask("plan", [*nodes(), deployment("web", 2)], budget("web", "web", minAvailable=2)))
    assert (trap.object, trap.workloads) == ("PodDisruptionBudget/default/web", ("Deployment/default/web",))


def test_a_namespace_that_will_refuse_its_pods():
    plain = obj("v1", "Namespace", "default")
    strict = obj("v1", "Namespace", "default", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    (trap,) = traps(ask("plan", [*nodes(), plain, deployment("web", 2)], strict))
    assert "PodSecurity" in trap.message


def test_a_class_that_is_deleted():
    cluster = [*nodes(), priority_class("high", 10), deployment("web", 2, priorityClassName="high")]
    (trap,) = traps(ask("plan", cluster, delete="priorityclass/high"))
    assert "no PriorityClass with name high was found" in trap.message


def test_what_one_workload_takes_of_a_quota_traps_another():
    cluster = [*nodes(), quota(pods="5"), deployment("web", 2), deployment("cart", 1)]
    (trap,) = traps(ask("plan", cluster, deployment("cart", 3)))
    assert "Deployment/default/web" in trap.workloads


def test_a_trap_that_was_there_is_not_the_changes_although_its_pods_move():
    cluster = [*nodes(6), deployment("web", 1), budget("web", "web", minAvailable=1)]
    for seed in range(4):
        assert not traps(ask("plan", cluster, deployment("web", 1, cpu="200m"), seed=seed))


def test_a_new_image_sets_none_wherever_its_pods_land():
    def release(image):
        return [
            deployment(f"app-{index}", 2, cpu=cpu, image=image)
            for index, cpu in enumerate(("1", "1500m", "700m"))
        ]

    for seed in range(6):
        assert not traps(ask("plan", [*nodes(), *release("app:1")], release("app:2"), seed=seed))


def test_a_template_that_reaches_only_later_pods_is_tried():
    def agent(cpu):
        return workload("StatefulSet", "db", 2, cpu=cpu, fields={"updateStrategy": {"type": "OnDelete"}})

    (trap,) = traps(ask("plan", [*nodes(), agent("1")], agent("9")))
    assert trap.summary.startswith("When one of its pods is replaced")


def test_one_that_is_not_certain_says_so_and_is_unknown_if_strict():
    pool = {"karpenter.sh/nodepool": "default"}
    cluster = [*map(dumped, nodes(labels=pool)), apart(2)]
    answer = ask("plan", cluster, apart(3))
    assert (answer.verdict, traps(answer)[0].certain) == ("ok", False)
    assert "It may set 1 trap" in as_text(answer)
    assert ask("plan", cluster, apart(3), strict=True).verdict == "unknown"
    waived = ask("plan", cluster, apart(3), strict=True, assume_harmless="NodePool/default")
    assert (waived.verdict, waived.warnings) == ("blocked", ())


def test_a_strict_fix_that_leaves_a_trap_says_so_and_comes_last():
    cluster = [*nodes(), quota(**{"requests.cpu": "3"}), deployment("web", 2, cpu="1")]
    fixes = ask("plan", cluster, deployment("web", 2, cpu="1500m"), strict=True).findings[0].fixes
    leaves = ["It leaves a trap" in each.gives_up for each in fixes]
    assert (leaves[0], leaves[-1]) == (False, True)
    assert "At the next rollout" in fixes[-1].gives_up


def test_full_load_only_warns():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 20}
    autoscaler = obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", "default", spec=spec)
    answer = ask("plan", [*nodes(), deployment("web", 2, cpu="1")], autoscaler, strict=True)
    assert answer.ok
    assert [each.checks for each in traps(answer)] == [{"full-load": 1}]


def test_it_says_what_its_allowance_does_not_cover(monkeypatch):
    monkeypatch.setattr(ahead, "_ALLOWANCE", 500)
    cluster = [*nodes(), *[deployment(f"app-{index}", 1) for index in range(10)]]
    answer = ask("plan", cluster, quota(pods="100"))
    assert any(each.startswith("The look ahead leaves out") for each in answer.assumptions)
