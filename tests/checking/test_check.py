"""`check`: what it plays, how it gathers and ranks what fails, and that its fixes and commands hold."""

import pickle
import random

import pytest

import bayplan
from bayplan import fast_paths
from bayplan.checking import answer as checking
from bayplan.checking import crowds
from tests.support.answers import as_json, as_text, ask
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    deployment,
    dumped,
    node,
    nodes,
    obj,
    pod,
    priority_class,
    quota,
    workload,
)
from tests.support.dumps import deployed, pod_of


def zoned(number=6, **fields):
    return [node(f"n{index}", zone="abc"[index % 3], **fields) for index in range(number)]


def apart(name, replicas, **fields):
    return deployment(name, replicas, affinity=anti_affinity(name), **fields)


def autoscaler(name, most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": most}
    return obj("autoscaling/v2", "HorizontalPodAutoscaler", name, "default", spec=spec)


def blocking(answer):
    return [each for each in answer.traps if each.blocking]


def counts(answer):
    return {each.check: (each.total, each.blocked) for each in answer.checks}


def test_a_sound_cluster_passes_every_check():
    cluster = [
        *zoned(),
        apart("web", 3),
        budget("web", "web", maxUnavailable=1),
        workload("DaemonSet", "agent"),
    ]
    answer = ask("check", [*cluster, autoscaler("web", 5)])
    assert answer.ok
    assert not answer.findings
    assert counts(answer) == {
        "replacement": (2, 0),
        "rollout": (2, 0),
        "drain": (6, 0),
        "node-loss": (6, 0),
        "zone-loss": (3, 0),
        "full-load": (1, 0),
    }


def test_a_rollout_that_would_stall_gets_a_fix_that_holds():
    cluster = [*nodes(), apart("web", 3), deployment("cart", 2)]
    (trap,) = blocking(ask("check", cluster))
    assert (trap.code, trap.object, trap.stake) == ("rollout-stalled", "Deployment/default/web", "stall")
    assert trap.summary.startswith("At its next rollout: The rollout stalls")
    assert trap.args == ("plan", "--restart", "Deployment/default/web")
    assert trap.fixes[0].summary == "Set maxSurge to 0 and maxUnavailable to 1."
    rolling = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
    assert ask("check", [*nodes(), apart("web", 3, fields=rolling), deployment("cart", 2)]).ok


def test_one_budget_that_blocks_many_nodes_is_one_finding():
    answer = ask("check", [*nodes(12), apart("web", 10), budget("web", "web", maxUnavailable=0)])
    (trap,) = blocking(answer)
    assert (trap.code, trap.object) == ("budget-never-allows", "PodDisruptionBudget/default/web")
    assert (trap.workloads, len(trap.nodes), trap.checks) == (("Deployment/default/web",), 10, {"drain": 10})
    assert "maxUnavailable" in trap.fixes[0].summary
    assert trap.fix_note is None
    assert as_text(answer).count("can never allow") == 1


def test_a_quota_below_its_use_is_one_finding_whose_fix_serves_all():
    running = [
        *deployed(deployment("small", 2, cpu="100m")),
        *deployed(deployment("large", 2, cpu="1"), "n1"),
    ]
    answer = ask("check", [*map(dumped, nodes()), *running, dumped(quota(**{"requests.cpu": "1"}))])
    (trap,) = blocking(answer)
    assert trap.object == "ResourceQuota/default/team"
    assert set(trap.workloads) == {"Deployment/default/small", "Deployment/default/large"}
    assert trap.checks == {"replacement": 2, "rollout": 2, "drain": 2, "node-loss": 2}
    assert trap.fix_note is None
    raised = trap.fixes[0].edits[0].lines[-1].partition(": ")[2].strip("\"'")
    assert ask("check", [*map(dumped, nodes()), *running, dumped(quota(**{"requests.cpu": raised}))]).ok


def test_a_namespace_that_would_refuse_its_own_pods():
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster = [*map(dumped, nodes()), dumped(obj("v1", "Namespace", "default", labels=level))]
    (trap,) = blocking(ask("check", [*cluster, *deployed(deployment("web", 1))]))
    assert (trap.code, trap.stake) == ("pod-refused", "outage")
    assert trap.args[:2] == ("plan", "--delete")


def test_a_priority_class_is_gone_if_the_dump_lists_them_all():
    def admit(made):
        made["spec"]["priority"] = 5

    cluster = [*map(dumped, nodes()), *deployed(deployment("web", 2, priorityClassName="gone"), mutate=admit)]
    system = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
    assert ask("check", [*cluster, dumped(priority_class("other", 1))]).ok
    listed = [dumped(priority_class(*each)) for each in system.items()]
    assert [each.object for each in blocking(ask("check", [*cluster, *listed]))] == ["PriorityClass/gone"]


def test_what_is_bound_to_happen_comes_before_what_may():
    database = workload("StatefulSet", "db", 1)
    answer = ask("check", [*zoned(3), database, apart("web", 3)], fixes=False)
    assert [(each.code, each.stake) for each in blocking(answer)] == [
        ("rollout-stalled", "stall"),
        ("stuck-on-lost-node", "outage"),
    ]


def test_workloads_that_lack_the_same_room_are_one_finding():
    cluster = [*zoned(3), *[deployment(f"app-{index}", 1, cpu="1") for index in range(10)]]
    rooms = [each for each in blocking(ask("check", cluster)) if each.id.startswith("no-room/node")]
    assert [(each.id, len(each.nodes)) for each in rooms] == [("no-room/node/any", 3)]
    assert len(rooms[0].workloads) > 1
    assert rooms[0].fixes[0].summary.startswith("Add 1 node")


@pytest.mark.parametrize("seed", range(4))
def test_each_trap_is_what_its_own_command_finds(seed):
    rng = random.Random(seed)
    cluster = [*zoned(4), budget("b", "app-0", minAvailable=rng.choice([1, 3]))]
    for index in range(4):
        make = rng.choice([deployment, apart])
        cluster.append(make(f"app-{index}", rng.randint(1, 4), cpu=rng.choice(["500m", "1"])))
    loaded = bayplan.load(cluster)
    answer = bayplan.check(loaded, seed=0, fixes=False)
    flags = {
        "ignore_daemonsets": True,
        "delete_emptydir_data": True,
        "force": True,
        "fixes": False,
        "seed": 0,
    }
    drains = [f"n{it}" for it in range(4) if not bayplan.drain(loaded, f"n{it}", **flags).ok]
    losses = bayplan.fail(loaded, each=HOST, fixes=False, seed=0).losses
    zones = bayplan.fail(loaded, each=ZONE, fixes=False, seed=0).losses
    restarts = [bayplan.plan(loaded, restart=f"deploy/app-{it}", fixes=False, seed=0) for it in range(4)]
    assert {name: blocked for name, (_, blocked) in counts(answer).items() if name != "replacement"} == {
        "rollout": sum(not each.ok for each in restarts),
        "drain": len(drains),
        "node-loss": sum(each.verdict == "blocked" for each in losses),
        "zone-loss": sum(each.verdict == "blocked" for each in zones),
    }
    assert answer.verdict == "blocked"


@pytest.mark.parametrize("seed", range(6))
def test_a_rollout_stands_for_a_replacement_only_where_that_ends_alike(seed, monkeypatch):
    monkeypatch.setattr(checking, "_MOST_WITH_BOTH", 0)
    rng = random.Random(seed)
    cluster = [*map(dumped, nodes(3)), dumped(quota(pods=str(rng.randint(5, 12))))]
    for index in range(4):
        fields = rng.choice([{}, {"paused": True}, {"strategy": {"type": "Recreate"}}])
        cluster += deployed(deployment(f"app-{index}", 2, cpu="1", fields=fields), f"n{index % 3}")
    quick = as_json(ask("check", cluster, fixes=False))
    with fast_paths.disabled():
        plain = as_json(ask("check", cluster, fixes=False))
    assert [quick[name] for name in ("findings", "checks")] == [
        plain[name] for name in ("findings", "checks")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_pods_that_go_unjudged_have_the_causes_that_judging_gives(seed, monkeypatch):
    monkeypatch.setattr(crowds, "_MANY_WAITING", 0)
    monkeypatch.setattr(crowds, "_JUDGED_OF_EACH", 1)
    rng, cluster = random.Random(seed), zoned(4)
    for index in range(12):
        rule = rng.choice(
            [{}, {}, {"nodeSelector": {ZONE: "a"}}, {"affinity": anti_affinity(f"app-{index}")}]
        )
        cluster.append(deployment(f"app-{index}", 2, cpu="600m", **rule))

    def causes():
        traps = bayplan.check(bayplan.load(cluster), seed=0, fixes=False).traps
        return [(each.id, each.blocking, each.stake, set(each.workloads), each.checks) for each in traps]

    quick = causes()
    with fast_paths.disabled():
        assert causes() == quick
    assert any(each[0].startswith("no-room/zone") for each in quick)


def test_full_load_only_warns_even_if_strict():
    answer = ask("check", [*nodes(), deployment("web", 2, cpu="1"), autoscaler("web", 20)], strict=True)
    (trap,) = (each for each in answer.traps if "full-load" in each.checks)
    assert not trap.blocking
    assert trap.summary.startswith("At its autoscaler's maximum: 12 of 20 pods are ready")


def test_strict_blocks_on_a_dip_to_zero():
    cluster = [*nodes(), deployment("web", 1)]
    assert [(each.code, each.blocking) for each in ask("check", cluster).traps] == [("zero-ready", False)]
    strict = ask("check", cluster, strict=True)
    assert [(each.code, each.blocking) for each in strict.traps] == [("zero-ready", True)]


def test_a_loss_of_the_whole_cluster_is_skipped_with_a_note():
    answer = ask("check", [node("n0", zone="a"), deployment("web", 2)])
    assert answer.ok
    assert set(counts(answer)) == {"replacement", "rollout", "drain"}
    assert answer.skipped == (
        "The loss of n0, which would take the whole cluster.",
        "The loss of the zone a, which would take the whole cluster.",
    )


def test_so_is_that_of_the_only_control_plane_node():
    first = node("main", labels={"node-role.kubernetes.io/control-plane": ""})
    answer = ask("check", [first, *nodes(), deployment("web", 4)])
    assert answer.ok
    assert answer.skipped == ("The loss of main, which would take the whole control plane.",)


def test_a_workload_that_the_input_has_only_the_pods_of_is_skipped_and_no_error():
    daemon = dumped(workload("DaemonSet", "agent"))
    answer = ask("check", [*map(dumped, nodes(1)), pod_of(daemon, "agent-x", "n0")])
    assert "rollout" not in counts(answer)
    assert any("DaemonSet/default/agent" in each for each in answer.skipped)


def test_the_next_job_of_a_cron_job_is_its_rollout():
    spec = {"containers": [{"name": "main", "image": "a", "resources": {"requests": {"cpu": "9"}}}]}
    template = {"spec": {"template": {"spec": spec | {"restartPolicy": "Never"}}}}
    nightly = obj(
        "batch/v1", "CronJob", "nightly", "default", spec={"schedule": "0 0 * * *", "jobTemplate": template}
    )
    (trap,) = blocking(ask("check", [*map(dumped, nodes()), dumped(nightly)]))
    assert (trap.object, trap.checks) == ("CronJob/default/nightly", {"rollout": 1})
    # One that is written by hand has had a Job already, which must not count as well.
    (trap,) = blocking(ask("check", [*nodes(cpu="16"), nightly, quota(**{"requests.cpu": "1"})]))
    assert trap.summary.startswith("At the next run of CronJob/default/nightly: 0 of 1 pod")
    assert trap.fixes[0].summary == "Raise requests.cpu from 1 to 9 in the quota team."


def test_a_quota_that_insists_on_limits_gets_them():
    running = deployed(deployment("web", 2, memory="1Gi"))
    (trap,) = blocking(
        ask("check", [*map(dumped, nodes()), *running, dumped(quota(**{"limits.memory": "9Gi"}))])
    )
    assert trap.fixes[0].summary == "Set the memory limit of main to 1Gi."


def test_a_quota_of_replica_sets_is_said_to_refuse_one():
    counted = dumped(quota(**{"count/replicasets.apps": "1"}))
    (trap,) = blocking(ask("check", [*map(dumped, nodes()), *deployed(deployment("web", 2)), counted]))
    assert "its next ReplicaSet would exceed the quota" in trap.summary


def test_an_input_with_nothing_to_check_is_refused():
    with pytest.raises(bayplan.InputError, match="no node and no workload"):
        ask("check", [quota(pods="1")])


def test_a_screen_has_one_assumption_of_a_topic_however_they_begin():
    partition = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
    held = [workload("StatefulSet", name, 2, fields=partition) for name in "ab"]
    answer = ask("check", [*nodes(1), *held], fixes=False)
    assert sum("is held back" in each for each in answer.assumptions) == 2
    assert as_text(answer).count("is held back") == 1
    assert "The input has no PodDisruptionBudget" in as_text(answer)
    assert "topics" not in as_json(answer)


def test_what_only_warns_at_full_load_is_no_problem_of_the_baseline():
    cluster = [*nodes(), apart("web", 3), deployment("api", 2, cpu="1"), autoscaler("api", 50)]
    first = ask("check", cluster, fixes=False)
    assert {"full-load": 1} in [each.checks for each in first.traps]
    assert "1 problem lies ahead" in as_text(first)
    assert "had 1 problem already" in as_text(ask("check", cluster, baseline=first))


class TestScope:
    CLUSTER = (
        *nodes(3),
        apart("web", 3, namespace="shop"),
        deployment("db", 1, namespace="data"),
        budget("db", "db", namespace="data", minAvailable=1),
    )

    @pytest.mark.parametrize("scope", [{"namespace": "data"}, {"selector": "app=db"}])
    def test_it_has_only_a_teams_own(self, scope):
        answer = ask("check", list(self.CLUSTER), **scope)
        assert {ref for each in answer.traps for ref in each.workloads} == {"Deployment/data/db"}
        assert counts(answer)["drain"] == (1, 1)

    def test_several_namespaces_are_all_checked(self):
        cluster = [*self.CLUSTER, apart("cart", 3, namespace="other")]
        answer = ask("check", cluster, namespace=["shop", "data"], fixes=False)
        workloads = {ref for each in answer.traps for ref in each.workloads}
        assert workloads == {"Deployment/data/db", "Deployment/shop/web"}

    def test_another_teams_budget_is_left_out(self):
        answer = ask("check", list(self.CLUSTER), namespace="shop")
        assert [each.code for each in blocking(answer)] == ["rollout-stalled"]

    @pytest.mark.parametrize(
        ("scope", "message"),
        [
            ({"namespace": "shpo"}, "'shpo' has no workload. Did you mean shop"),
            ({"namespace": ["shpo", "data"]}, "'shpo' has no workload"),
            ({"namespace": "shop,data"}, "of its own"),
            ({"namespace": []}, "is empty"),
            ({"namespace": ["shop", ""]}, "is empty"),
            ({"selector": "app=none"}, "no workload matches"),
            ({"selector": " "}, "is empty"),
        ],
    )
    def test_one_that_has_nothing_is_refused(self, scope, message):
        with pytest.raises(bayplan.InputError, match=message):
            ask("check", list(self.CLUSTER), **scope)


class TestBaseline:
    OLD = (*nodes(3), apart("web", 3), workload("StatefulSet", "db", 1))

    def test_what_it_knew_of_does_not_block_night_after_night(self):
        answer = ask("check", list(self.OLD))
        assert len(blocking(answer)) == 2
        for _ in range(2):
            answer = ask("check", list(self.OLD), baseline=answer.to_dict())
            assert answer.ok
            assert not any(each.new for each in answer.findings)
        assert "The baseline had 2 problems already" in as_text(answer)

    def test_only_what_is_new_blocks(self):
        earlier = ask("check", list(self.OLD))
        answer = ask("check", [*self.OLD, workload("StatefulSet", "queue", 1)], baseline=earlier)
        assert [each.workloads for each in blocking(answer)] == [("StatefulSet/default/queue",)]

    def test_an_unknown_that_it_knew_of_does_not_fail(self):
        cluster = [*nodes(), deployment("web", 2, schedulerName="other")]
        earlier = ask("check", cluster)
        assert earlier.verdict == "unknown"
        assert ask("check", cluster, baseline=earlier).ok

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_a_file_as_a_shell_saves_it(self, tmp_path, encoding):
        text = ask("check", list(self.OLD)).render("json").replace("\n", "\r\n")
        (path := tmp_path / "earlier.json").write_bytes(text.encode(encoding))
        assert ask("check", list(self.OLD), baseline=path).ok

    def test_another_answer_is_refused(self):
        with pytest.raises(bayplan.InputError, match="not a JSON answer of"):
            ask("check", list(self.OLD), baseline=ask("plan", list(self.OLD)).to_dict())


class TestAnotherRelease:
    @staticmethod
    def cluster(*kubelets):
        made = [dumped(node(f"n{place}")) for place in range(len(kubelets))]
        for each, version in zip(made, kubelets, strict=True):
            each["status"]["nodeInfo"] = {"kubeletVersion": version}
        return made

    def test_a_kubelet_that_falls_too_far_behind(self):
        cluster = [*self.cluster("v1.31.4", "v1.33.4", "v1.33.4"), apart("web", 3)]
        answer = bayplan.check(bayplan.load(cluster, kubernetes_version="1.35"), seed=0)
        as_json(answer)
        assert [(each.code, each.object, each.new_in) for each in blocking(answer)] == [
            ("version-skew", "Node/n0", "1.35"),
            ("rollout-stalled", "Deployment/default/web", None),
        ]

    @pytest.mark.parametrize(("version", "verdict"), [("1.32", "blocked"), ("1.34", "ok")])
    def test_the_headline_says_what_is_new(self, version, verdict):
        answer = bayplan.check(bayplan.load(self.cluster("v1.33.4"), kubernetes_version=version))
        new = "Nothing is" if verdict == "ok" else "1 finding is"
        assert (answer.verdict, answer.remarks) == (verdict, (f"{new} new under Kubernetes {version}.",))

    def test_a_manifest_whose_api_is_removed(self):
        applied = '{"apiVersion":"flowcontrol.apiserver.k8s.io/v1beta3","kind":"FlowSchema"}'
        schema = dumped(obj("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "mine"))
        schema["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": applied}
        cluster = [*self.cluster("v1.31.4"), schema]
        assert bayplan.check(bayplan.load(cluster)).ok
        (trap,) = bayplan.check(bayplan.load(cluster, kubernetes_version="1.32")).traps
        assert (trap.object, trap.blocking) == ("FlowSchema/mine", True)
        assert "Write it as flowcontrol.apiserver.k8s.io/v1." in trap.details


class TestAgreement:
    @staticmethod
    def pending(message):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        return dumped(pod("big", cpu="9")) | {"status": {"phase": "Pending", "conditions": [condition]}}

    def test_the_schedulers_reasons_agree_whatever_their_counts(self):
        said = (
            "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: 2 No victims."
        )
        found = ask("check", [*map(dumped, nodes()), self.pending(said)]).agreement
        assert (found.pending, found.pending_agreed, found.disagreements) == (1, 1, ())

    def test_another_reason_is_shown(self):
        answer = ask("check", [*map(dumped, nodes()), self.pending("0/3 nodes are available: 3 No licence.")])
        (differs,) = answer.agreement.disagreements
        assert (differs.recorded, differs.modelled) == (
            "0/3 nodes are available: 3 No licence.",
            "0/3 nodes are available: 3 Insufficient cpu.",
        )
        assert "0 of 1 Pending pod gets" in as_text(answer)

    def test_a_pod_that_something_unknown_has_changed_is_shown(self):
        def enlarge(made):
            if made["metadata"]["name"].endswith("0"):
                made["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2"

        cluster = [
            *map(dumped, nodes()),
            *deployed(deployment("a", 2)),
            *deployed(deployment("b", 2), mutate=enlarge),
        ]
        found = ask("check", cluster).agreement
        assert (found.running, found.running_agreed) == (4, 3)
        assert found.disagreements == (
            bayplan.Disagreement("Deployment/default/b", 1, "requests: cpu 2", "requests: cpu 100m"),
        )


def test_workers_and_a_pickle_give_the_same_bytes():
    cluster = [*zoned(3), workload("StatefulSet", "db", 1), apart("web", 3)]
    alone, spread = (bayplan.check(bayplan.load(cluster, workers=each), runs=2) for each in (1, 2))
    assert alone.render("json") == spread.render("json")
    assert pickle.loads(pickle.dumps(alone)).render("html") == alone.render("html")
