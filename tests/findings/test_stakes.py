"""Which shortages after a drain or an outage block, and which only warn."""

import pytest

import bayplan
from bayplan.errors import InputError
from tests.support.answers import ask, found, on, row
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
    running,
    with_meta,
    workload,
)

ZONES = [node(f"n{index}", zone=zone) for index, zone in enumerate("abc")]
WARNS = [("unschedulable", "web", True, False)]
BLOCKS = [("unschedulable", "web", True, True)]


def apart(replicas=3, key=HOST, kind="Deployment", **spec):
    return workload(kind, "web", replicas, affinity=anti_affinity("web", key), **spec)


def spread(replicas, **spec):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"app": "web"}}
    return deployment("web", replicas, topologySpreadConstraints=[rule], **spec)


def with_disks(key, places):
    """A StatefulSet with one disk in each place."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    templates = [{"metadata": {"name": "data"}, "spec": claim}]
    objects = [workload("StatefulSet", "web", len(places), fields={"volumeClaimTemplates": templates})]
    for index, place in enumerate(places):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [place]}]}
        volume = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": "/disk"},
            "claimRef": {"namespace": "default", "name": f"data-web-{index}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        bound = {**claim, "volumeName": f"pv{index}"}
        objects += [
            obj("v1", "PersistentVolume", f"pv{index}", spec=volume),
            obj("v1", "PersistentVolumeClaim", f"data-web-{index}", "default", spec=bound),
        ]
    return objects


def full(name, **fields):
    return [node(name, **fields), running(f"filler-{name}", name, cpu="4")]


def lose(objects, name="n0", question="fail", **options):
    return ask(question, objects, name, fixes=False, **options)


@pytest.mark.parametrize("question", ["fail", "drain"])
@pytest.mark.parametrize("key", [HOST, ZONE])
def test_one_for_each_domain_only_warns(question, key):
    answer = lose([*ZONES, apart(key=key)], question=question)
    assert (answer.verdict, found(answer)) == ("ok", WARNS)
    assert answer.findings[0].details[0] == (
        "That is by design: its anti-affinity keeps the missing pod out, and what is left is a majority."
    )
    assert found(lose([*ZONES, apart(key=key)], question=question, strict=True)) == BLOCKS


@pytest.mark.parametrize(
    ("replicas", "rule", "verdict", "words"),
    [
        (2, None, "blocked", "what is left is no majority"),
        (2, {"minAvailable": 1}, "ok", "what is left meets PodDisruptionBudget guard"),
        (3, {"minAvailable": 3}, "blocked", "PodDisruptionBudget guard needs 3 healthy pods and has 2"),
        (2, {}, "blocked", "what is left is no majority"),
    ],
)
def test_what_is_left_meets_its_budget_or_else_is_a_majority(replicas, rule, verdict, words):
    budgets = [] if rule is None else [budget("guard", "web", **rule)]
    answer = lose([*nodes(replicas), apart(replicas), *budgets])
    assert answer.verdict == verdict
    assert words in answer.findings[0].message


def test_no_ready_pod_blocks_whatever_the_budget_allows():
    pinned = deployment("web", nodeSelector={HOST: "n0"})
    assert found(lose([*nodes(), pinned, budget("web", "web", maxUnavailable=1)], question="drain")) == BLOCKS


def test_one_node_that_only_lacks_room_makes_it_a_lack_of_room():
    answer = lose([*nodes(), *full("other"), apart()])
    assert found(answer) == BLOCKS
    assert "design" not in answer.findings[0].message


def test_a_full_node_that_its_rule_bars_too_is_no_lack_of_room():
    assert found(lose([*ZONES, *full("other", zone="b"), apart(key=ZONE)])) == WARNS


def test_nodes_that_were_never_meant_for_it_do_not_count():
    tainted = node("master", taints=[{"key": "master", "effect": "NoSchedule"}])
    pool = [*nodes(labels={"pool": "web"}), node("other"), tainted]
    assert found(lose([*pool, apart(nodeSelector={"pool": "web"})])) == WARNS
    assert found(lose([*nodes(), tainted, apart()])) == WARNS


def test_the_anti_affinity_of_another_is_not_its_design():
    loner = running("loner", "other", affinity=anti_affinity("web"))
    assert found(lose([*nodes(), node("other"), loner, apart()])) == BLOCKS


def test_a_hard_spread_is_a_design_and_a_full_zone_is_not():
    assert found(lose([*ZONES, spread(6, cpu="1")], deleted=False)) == WARNS
    # With the lost zone gone, the spread would let both pods in.
    assert found(lose([*ZONES, spread(6, cpu="2")], deleted=True)) == BLOCKS


def test_a_host_port_counts_only_if_its_own_pods_hold_it():
    web, rival = deployment("web", 3), running("rival", "other")
    for spec in web["spec"]["template"]["spec"], rival["spec"]:
        spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    assert found(lose([*nodes(), web])) == WARNS
    assert found(lose([*nodes(), node("other"), rival, web])) == BLOCKS


@pytest.mark.parametrize(("key", "places"), [(HOST, ["n0", "n1", "n2"]), (ZONE, "abc")])
@pytest.mark.parametrize(("deleted", "code"), [(True, "pinned-by-disk"), (False, "stuck-on-lost-node")])
def test_a_disk_in_the_lost_place_only_warns(key, places, deleted, code):
    answer = lose([*ZONES, *with_disks(key, places)], deleted=deleted)
    assert found(answer) == [(code, "web", True, False)]
    assert "its disk keeps the missing pod out" in answer.findings[0].message


@pytest.mark.parametrize("deleted", [True, False])
def test_a_disk_whose_zone_has_a_full_node_left_lacks_room(deleted):
    assert (
        lose([*ZONES, *full("other", zone="a"), *with_disks(ZONE, "abc")], deleted=deleted).verdict
        == "blocked"
    )


def test_a_terminating_pod_is_judged_by_where_its_successor_could_go():
    stateful = apart(key=ZONE, kind="StatefulSet")
    assert found(lose([*ZONES, stateful])) == [("stuck-on-lost-node", "web", True, False)]
    spare = node("spare", zone="a", taints=[{"key": "spare", "effect": "PreferNoSchedule"}])
    assert found(lose([*ZONES, spare, stateful])) == [("stuck-on-lost-node", "web", True, True)]


def test_a_change_that_leaves_it_short_is_not_excused_by_the_outage():
    assert lose([*nodes(4), apart(4)], change=[apart(5)]).verdict == "blocked"
    assert lose([*nodes(4), apart(3)], change=[apart(4)]).verdict == "ok"


def test_a_plan_is_never_short_by_design():
    assert ask("plan", [*nodes(), apart(3)], [apart(4)], fixes=False).verdict == "blocked"


def test_a_successor_node_that_bars_it_is_a_fault():
    tainted = node("new", taints=[{"key": "new", "effect": "NoSchedule"}])
    assert found(lose([*nodes(), apart()], question="drain", rolling=True, new_node=tainted)) == BLOCKS


def operated(**spec):
    """Three pods of a custom resource that is not in the input."""
    owner = {"apiVersion": "db.example/v1", "kind": "Db", "name": "web", "uid": "db", "controller": True}
    pods = (
        running(f"web-{n}", f"n{n}", labels={"app": "web", "first": str(not n)}, **spec) for n in range(3)
    )
    return owner, [dumped(pod, ownerReferences=[owner]) for pod in pods]


@pytest.mark.parametrize("question", ["fail", "drain"])
def test_a_custom_resource_follows_the_same_rule(question):
    _, pods = operated(affinity=anti_affinity("web"))
    answer = lose([*nodes(), *pods], question=question)
    assert answer.verdict == "ok"
    assert [(each.object, each.blocking) for each in answer.findings] == [("Db/default/web", False)]
    assert lose([*nodes(), *full("other"), *pods], question=question).verdict == "blocked"


def test_an_operators_budget_for_the_lost_primary_follows_the_role():
    owner, pods = operated(affinity=anti_affinity("web"))
    primary = budget("primary", "web", minAvailable=1, selector={"matchLabels": {"first": "True"}})
    assert lose([*nodes(), *pods, with_meta(primary, ownerReferences=[owner])]).verdict == "ok"
    assert lose([*nodes(), *pods, primary]).verdict == "blocked"


def test_size_adds_no_node_for_a_shortage_by_design():
    cluster = bayplan.load([*nodes(), apart()])
    sizing = bayplan.size(cluster, like="n0", survive=HOST)
    assert (sizing.verdict, sizing.add) == ("ok", {})
    assert sum(bayplan.size(cluster, like="n0", survive=HOST, strict=True).add.values()) == 1


def test_the_bound_of_size_leaves_out_what_is_short_by_design():
    filler = deployment("filler", 3, cpu="3")
    small = node("small", cpu="1")
    sizing = bayplan.size(
        bayplan.load([*nodes(), apart(cpu="1", nodeSelector={"kubernetes.io/os": "linux"}), filler]),
        pool=[node("large"), small],
        price={"large": 4, "small": 1},
        survive=HOST,
    )
    assert sizing.verdict == "ok"
    assert sizing.lower_bound <= sizing.cost


def test_shrinking_leaves_no_workload_short_for_good():
    assert bayplan.size(bayplan.load([*nodes(), apart()]), shrink=True).remove == ()


CROWDED = [*ZONES, deployment("web", 9, cpu="1")]


def test_at_its_floor_even_a_lack_of_room_only_warns():
    assert found(lose(CROWDED)) == BLOCKS
    answer = lose(CROWDED, min_ready="deploy/web=6")
    assert (answer.verdict, found(answer)) == ("ok", WARNS)
    assert answer.findings[0].details[0] == "It only warns, as what is left meets its floor of 6."
    assert lose(CROWDED, min_ready="deploy/web=6", strict=True).verdict == "blocked"


def test_a_dip_below_the_floor_blocks_though_it_recovers():
    answer = lose([*nodes(), deployment("web", 2, **on("n0"))], min_ready={"Deployment/default/web": 1})
    assert (answer.verdict, row(answer, "web").ready) == ("blocked", 2)
    assert answer.findings[0].code == "below-floor"
    assert answer.findings[0].summary == (
        "It falls to 0 ready pods, below its floor of 1, and is back at it after 6m."
    )


def test_a_floor_overrules_the_design():
    answer = lose([*nodes(), apart()], min_ready=["deploy/web=3"])
    assert found(answer) == [*BLOCKS, ("below-floor", "web", True, True)]
    assert answer.findings[1].summary == "It falls to 2 ready pods, below its floor of 3, and ends with 2."


def test_a_floor_of_zero_lets_a_pinned_replica_wait():
    pinned = deployment("web", nodeSelector={HOST: "n0"})
    assert found(lose([*nodes(), pinned], question="drain", min_ready="deploy/web=0")) == WARNS


def test_a_floor_holds_from_the_loss_on_and_may_name_what_the_change_makes():
    assert lose(nodes(), change=[apart()], min_ready="deploy/web=2").verdict == "ok"


def test_a_floor_that_is_not_met_at_the_start_blocks():
    answer = lose([*nodes(), deployment("web", **on("n1"))], min_ready="deploy/web=2")
    assert (
        answer.findings[0].summary == "It has only 1 ready pod, below its floor of 2, even before the outage."
    )


def test_size_goes_by_the_floor():
    cluster = bayplan.load(CROWDED)
    assert sum(bayplan.size(cluster, like="n0", survive=HOST).add.values()) == 1
    assert bayplan.size(cluster, like="n0", survive=HOST, min_ready="deploy/web=6").add == {}
    with pytest.raises(InputError, match="Add `survive`"):
        bayplan.size(cluster, like="n0", min_ready="deploy/web=6")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("deploy/wbe=1", "names no top-level workload.*Deployment/default/web"),
        ("sts/web=1", "names no top-level workload"),
        ("web=1", "names no workload"),
        ("deploy/web", "needs a whole number"),
        ("deploy/web=-1", "needs a whole number"),
        ("deploy/web=50%", "needs a whole number"),
        ("deploy/api=1", "could be Deployment/a/api and Deployment/b/api"),
        (["deploy/web=1", "deployments/default/web=2"], "two floors"),
    ],
)
def test_a_floor_that_cannot_be_read_is_bad_input(given, words):
    twins = [deployment("api", namespace=each) for each in "ab"]
    with pytest.raises(InputError, match=words):
        lose([*CROWDED, *twins], min_ready=given)


@pytest.mark.parametrize("selector", [{}, {"pool": "a"}])
def test_a_stalled_drain_of_all_its_nodes_leaves_a_pod_without_room_and_not_pinned(selector):
    others = [node("other")] if selector else []
    web = deployment("web", 2, nodeSelector=selector), budget("web", "web", maxUnavailable=1)
    answer = ask("drain", [*nodes(2, labels={"pool": "a"}), *others, *web], ["n0", "n1"], fixes=False)
    assert {each.code for each in answer.findings if each.blocking} == {"budget-exhausted", "unschedulable"}
