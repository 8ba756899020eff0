"""A change to a NodePool or its node class, and the deletion of Karpenter's nodes."""

from datetime import UTC, datetime

import pytest

from bayplan.addons.karpenter.disruption.budgets import Allowance, Motive, budget_rules
from bayplan.addons.karpenter.views import NodePool
from bayplan.objects.codec import convert
from tests.addons.karpenter.fleets import DO_NOT_DISRUPT, NOW, app, condition, dump, hashed, machine, pool
from tests.addons.karpenter.pools import ZONES, karpenter, node_class, rule
from tests.support.answers import ask, found, row
from tests.support.builders import ZONE, budget, deployment, dumped, running, workload
from tests.test_reconciler import shared_state

TAINT = {"key": "dedicated", "value": "x", "effect": "NoSchedule"}
NEW = {"labels": {"generation": "2"}}
WEB = app("web", "a", "b", cpu="1")
OFFICE_HOURS = {"nodes": "0", "schedule": "0 8 * * mon-fri", "duration": "9h"}


def two(*more, pools=None, **claim):
    return dump(machine("a", **claim), machine("b", **claim), *(more or (WEB,)), pools=pools)


def plan(cluster, *change, fixes=False, **options):
    return ask("plan", cluster, list(change), fixes=fixes, **options)


def removed(answer):
    return sorted((each.name, each.reason) for each in answer.nodes_removed)


def finding(answer, code="drift-blocked"):
    return next(each for each in answer.findings if each.code == code)


def pdb(name="web", **spec):
    return dumped(budget(name, "web", **spec))


def allowance(*budgets, nodes=10, leaving=(), hour=9):
    view = convert(pool(disruption={"budgets": list(budgets)}), NodePool)
    now = datetime(2026, 5, 28, hour, tzinfo=UTC)
    return Allowance(Motive.DRIFTED, budget_rules(view, Motive.DRIFTED, nodes), now, leaving, ())


@pytest.mark.parametrize(
    ("given", "left"),
    [
        (allowance({"nodes": "10%"}, nodes=11), 2),
        (allowance({"nodes": "50%"}, {"nodes": "3"}), 3),
        (allowance({"nodes": "3"}, leaving=("a",)), 2),
        (allowance({"nodes": "0", "reasons": ["Empty"]}), 99),
        (allowance(OFFICE_HOURS, hour=8), 0),
        (allowance(OFFICE_HOURS, hour=17), 99),
        (allowance({"nodes": "5", "schedule": "never", "duration": "1h", "reasons": ["Empty"]}), 0),
        (allowance(), 99),
    ],
)
def test_the_least_active_budget_counts(given, left):
    assert given.left(99) == left


@pytest.mark.parametrize(
    ("windows", "opens"),
    [
        ([("0 8 * * *", "9h")], "28 17:00"),
        ([("0 8 * * *", "9h"), ("0 16 * * *", "10h")], "29 02:00"),
        ([("0 0 * * mon-fri", "24h")], "30 00:00"),
        ([("@daily", "24h")], None),
        ([("* * * * *", "1h")], None),
    ],
)
def test_when_schedules_leave_a_gap(windows, opens):
    moment = allowance(*[{"nodes": "0", "schedule": at, "duration": long} for at, long in windows]).opens
    assert (moment and f"{moment:%d %H:%M}") == opens


def test_drift_replaces_each_node_before_it_drains_it():
    answer = plan(two(), pool(**NEW))
    assert (answer.verdict, found(answer)) == ("ok", [])
    assert removed(answer) == [("a", "Drifted"), ("b", "Drifted")]
    first, second = answer.nodes_added
    assert first.seconds < answer.nodes_removed[0].seconds < second.seconds < answer.nodes_removed[1].seconds
    assert row(answer, "web").ready == 2
    assert not shared_state(answer.played.world, answer.played.world.fork())


@pytest.mark.parametrize(
    ("change", "drifted"),
    [
        (pool(weight=5, limits={"cpu": "100"}, disruption={"consolidateAfter": "1h"}), []),
        (pool(sizes=("large", "xlarge", "4xlarge")), []),
        (pool(sizes=("xlarge",)), ["a"]),
        (pool(template={"requirements": [rule(ZONE, "NotIn", ZONES[1])]}), ["b"]),
        (pool(template={"requirements": [rule("karpenter.k8s.aws/instance-category", "In", "m")]}), []),
        (pool(template={"expireAfter": "48h"}), ["a", "b"]),
        (node_class(userData="echo"), ["a", "b"]),
        (node_class(), []),
    ],
)
def test_what_drifts(change, drifted):
    cluster = dump(machine("a"), machine("b", "xlarge", zone=ZONES[1]), WEB)
    answer = plan(cluster, change)
    assert (answer.verdict, removed(answer)) == ("ok", [(name, "Drifted") for name in drifted])


def test_a_duration_that_is_spelt_otherwise_drifts_nothing():
    cluster = two(pools=[pool(template={"expireAfter": "720h"})])
    assert not plan(cluster, pool(template={"expireAfter": "720h0m0s"})).nodes_removed


@pytest.mark.parametrize(
    ("cluster", "change", "said", "fix"),
    [
        (
            two(),
            pool(disruption={"budgets": [{"nodes": "0"}]}, **NEW),
            "allows 0 nodes",
            "a budget of 1 node",
        ),
        (two(WEB, pdb(maxUnavailable=0)), pool(**NEW), "allows no eviction", "maxUnavailable to 1"),
        (
            two(WEB, pdb(maxUnavailable=1), pdb("all", maxUnavailable=1)),
            pool(**NEW),
            "overlap",
            "Delete the budget",
        ),
        (two(annotations={DO_NOT_DISRUPT: "true"}), pool(**NEW), "nodes are annotated", "from the nodes"),
        (
            two(app("web", "a", annotations={DO_NOT_DISRUPT: "true"})),
            pool(**NEW),
            "is annotated",
            "from the pod",
        ),
        (
            two(),
            pool(taints=[TAINT]),
            "taint that it does not tolerate",
            "In Deployment/default/web, tolerate dedicated=x",
        ),
        (two(), pool(sizes=("2xlarge",), limits={"cpu": "4"}), "limit of 4 cpu", "Raise the limit"),
        (two(), pool(limits={"cpu": "3"}, **NEW), "limit of 3 cpu", "Raise the limit"),
    ],
)
def test_a_drift_that_never_finishes_blocks(cluster, change, said, fix):
    answer = plan(cluster, change, fixes=True)
    stuck = finding(answer)
    assert (answer.verdict, stuck.object, stuck.blocking) == ("blocked", "NodePool/default", True)
    assert said in " ".join(stuck.details)
    assert any(fix in each.summary for each in stuck.fixes), [each.summary for each in stuck.fixes]


def test_every_blocker_is_named():
    cluster = two(WEB, pdb(minAvailable=2), annotations={DO_NOT_DISRUPT: "true"})
    stuck = finding(plan(cluster, pool(taints=[TAINT], disruption={"budgets": [{"nodes": "0%"}]})))
    assert (
        stuck.summary
        == "2 of its nodes drift, as the template changes in taints, and Karpenter can never replace them."
    )
    assert len(stuck.details) == 4
    assert {"PodDisruptionBudget/default/web", "Deployment/default/web"} <= set(stuck.related)


def test_a_replacement_takes_its_nodes_share_of_the_limit():
    assert len(plan(two(), pool(limits={"cpu": "4"}, **NEW)).nodes_removed) == 2


def test_a_drift_waits_for_a_schedule():
    answer = plan(two(), pool(disruption={"budgets": [OFFICE_HOURS]}, **NEW))
    assert (answer.verdict, len(answer.nodes_removed)) == ("ok", 2)
    assert "until 2026-05-28 17:00 UTC, in 8h" in finding(answer, "drift-waits").details[0]
    assert answer.nodes_removed[0].seconds > 8 * 3600


def test_a_wait_beyond_the_horizon_is_told_and_not_played():
    freeze = {"nodes": "0", "schedule": "0 0 1 5 *", "duration": "2000h"}
    answer = plan(two(), pool(disruption={"budgets": [freeze]}, **NEW))
    assert (answer.verdict, removed(answer)) == ("ok", [])
    assert "2026-07-23 08:00 UTC, in 56 days" in finding(answer, "drift-waits").details[0]


def test_many_nodes_drift_at_once_and_each_gets_one_replacement():
    names = [f"n{number}" for number in range(8)]
    cluster = dump(*map(machine, names), *[app(f"web-{name}", *[name] * 10, cpu="190m") for name in names])
    answer = plan(cluster, pool(sizes=("large",), disruption={"budgets": [{"nodes": "100%"}]}, **NEW))
    assert (answer.verdict, len(answer.nodes_removed), len(answer.nodes_added)) == ("ok", 8, 8)
    assert len({each.seconds for each in answer.nodes_added}) == 1


def test_a_deletion_that_the_dump_shows_stuck_is_old():
    node, claim = machine("a")
    node["metadata"]["deletionTimestamp"] = NOW
    answer = plan(dump(node, claim, machine("b"), WEB, pdb(minAvailable=2)), deployment("new"))
    assert (answer.verdict, found(answer)) == ("ok", [])


def test_a_drift_waits_for_a_duration_or_a_job():
    timed = plan(two(app("web", "a", cpu="1", annotations={DO_NOT_DISRUPT: "3h"})), pool(**NEW))
    assert timed.verdict == "ok"
    assert "11:00 UTC, in 2h" in finding(timed, "drift-waits").details[0]
    job = plan(two(app("export", "a", kind="Job", annotations={DO_NOT_DISRUPT: "true"})), pool(**NEW))
    assert (job.verdict, removed(job)) == ("ok", [("b", "Drifted")])
    assert "until the pod finishes" in finding(job, "drift-waits").details[0]


def test_a_grace_period_overrides_the_pods():
    cluster = dump(machine("a", terminationGracePeriod="1h"), app("web", "a"), pdb(maxUnavailable=0))
    answer = plan(cluster, pool(**NEW))
    assert (answer.verdict, removed(answer)) == ("ok", [("a", "Drifted")])
    assert 3600 <= answer.nodes_removed[0].seconds < 3700


def test_a_quick_drain_does_not_wait_out_the_grace_period():
    assert plan(two(terminationGracePeriod="48h"), pool(**NEW)).seconds < 900


def test_old_drift_is_no_part_of_another_question():
    node, claim = machine("a")
    claim["status"]["conditions"].append(condition("Drifted", reason="AMIDrift"))
    shut = pool(disruption={"budgets": [{"nodes": "0"}]})
    for before, change in (pool(), deployment("new")), (shut, shut), (pool(), pool(weight=1)):
        answer = plan(dump(node, claim, app("web", "a"), pools=[before]), change)
        assert (answer.verdict, found(answer), removed(answer)) == ("ok", [], [])
    opened = pool(disruption={"budgets": [{"nodes": "1"}]})
    assert removed(plan(dump(node, claim, pools=[shut]), opened)) == [("a", "Drifted")]


def test_a_rollback_spares_the_nodes_of_the_earlier_template():
    (a, old), (b, new) = machine("a"), machine("b", taints=[TAINT])
    cluster = dump(a, hashed(old, "1"), b, hashed(new, "2"), pools=[hashed(pool(taints=[TAINT]), "2")])
    assert removed(plan(cluster, pool())) == [("b", "Drifted")]


def test_nothing_is_replaced_while_karpenter_is_down():
    answer = plan(two(WEB, dumped(karpenter(0))), pool(**NEW))
    assert "scaled to zero" in finding(answer).details[0]


def test_a_pool_that_the_input_lacks_may_drift():
    cluster = [each for each in two() if each["kind"] != "NodePool"]
    assert plan(cluster, pool()).verdict == "unknown"


def test_a_bare_pod_is_lost():
    answer = plan(two(dumped(running("debug", "a"))), pool(**NEW))
    assert found(answer) == [("pod-lost", "debug", True, True)]


@pytest.mark.parametrize("target", ["node/a", "nodeclaim/a"])
def test_a_deleted_node_is_drained(target):
    answer = plan(two(), delete=[target])
    assert (answer.verdict, found(answer), removed(answer)) == ("ok", [], [("a", "Deleted")])
    assert (len(answer.nodes_added), row(answer, "web").ready) == (1, 2)
    assert {"Node/a", "NodeClaim/a"} <= set(answer.deleted)


def test_pods_are_evicted_in_waves():
    critical = app("dns", "a", priorityClassName="system-cluster-critical")
    staying = workload("DaemonSet", "cni", tolerations=[{"operator": "Exists"}])
    cluster = dump(machine("a"), critical, app("web", "a"), workload("DaemonSet", "logs"), staying)
    events = plan(cluster, delete=["node/a"]).played.events
    evicted = [(each.object.split("/")[2][:3], each.at) for each in events if each.reason == "Evicted"]
    assert [name for name, _ in evicted] == ["web", "log", "dns"]
    assert len({at for _, at in evicted}) == 3


def test_a_deletion_that_a_budget_holds_blocks():
    answer = plan(two(WEB, pdb(minAvailable=2)), delete=["node/a"], fixes=True)
    assert found(answer) == [("drain-unfinished", "a", True, True)]
    assert answer.findings[0].fixes


def test_a_deleted_pool_takes_its_nodes():
    answer = plan(two(pools=[pool(), pool("other")]), delete=["nodepool/default"])
    assert (answer.verdict, removed(answer)) == ("ok", [("a", "Deleted"), ("b", "Deleted")])
    assert {each.pool for each in answer.nodes_added} == {"other"}
    assert plan(two(), delete=["nodepool/default"]).verdict == "blocked"
    assert not plan(two(), delete=["nodepool/default"], cascade="orphan").nodes_removed


def test_the_pods_of_a_deleted_pool_get_another_pool_and_no_nodes_of_that_one():
    def offered(cluster):
        return [
            each.summary for each in plan(cluster, delete=["nodepool/default"], fixes=True).findings[0].fixes
        ]

    assert offered(two()) == ["Create a NodePool default-2 like default, to take over its pods."]
    choosy = app("web", "a", "b", cpu="1", nodeSelector={"karpenter.sh/nodepool": "default"})
    assert offered(two(choosy, pools=[pool(), pool("other")]))[0] == (
        "Drop karpenter.sh/nodepool=default from the nodeSelector, as that pool is deleted."
    )
