"""What spares `size` a replay, or part of one, must not change its answer."""

import copy
import math
import random

import pytest

import bayplan
from bayplan import fast_paths
from bayplan.engine.inputs import read
from bayplan.findings.unschedulable.causes import group_nodes, pinning_claim
from bayplan.results.sizing import Asked
from bayplan.simulation.question import Change, Question
from bayplan.sizing import search, shrinking, trials, waiting
from bayplan.sizing.growth import Candidate, grow
from bayplan.sizing.margins import room_for_losses
from bayplan.sizing.pools import read_pools
from bayplan.sizing.trials import Examiner, MixEvaluator
from tests.sizing.cases import Case, ask_size, cheapest_by_trying_all, generate, some_rules, works
from tests.support.answers import as_json, ask
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    budget,
    deployment,
    node,
    obj,
    priority_class,
    workload,
)

CLASSES = [priority_class("middle", 10), priority_class("high", 100)]


def ranked(rng):
    return rng.choice([{}, {"priorityClassName": "middle"}, {"priorityClassName": "high"}])


def on_a_disk(name, zone):
    tie = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]}
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    source = {"csi": {"driver": "disk.example", "volumeHandle": name}, "nodeAffinity": {"required": tie}}
    wanted = {**disk, "resources": {"requests": {"storage": "1Gi"}}}
    yield obj("v1", "PersistentVolume", name, spec={**disk, **source, "capacity": {"storage": "1Gi"}})
    yield obj("v1", "PersistentVolumeClaim", name, "default", spec=wanted)
    yield deployment(name, cpu="1", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])


def uneven(rng):
    objects = [*CLASSES, *(node(f"n{i}", "4", "16Gi", "ab"[i % 2]) for i in range(7))]
    objects.append(workload("DaemonSet", "agent", cpu="200m", priorityClassName="system-node-critical"))
    objects += on_a_disk("store", "b")
    for name in (f"app{i}" for i in range(7)):
        kind, cpu = (
            rng.choice(["Deployment", "Deployment", "StatefulSet"]),
            rng.choice(["300m", "1", "1500m"]),
        )
        objects.append(
            workload(kind, name, rng.randint(1, 3), cpu=cpu, **some_rules(rng, name) | ranked(rng))
        )
        if rng.random() < 0.3:
            objects.append(budget(name, name, maxUnavailable=1))
    return objects


@pytest.mark.parametrize("seed", range(10))
def test_shrinking_gives_what_the_plain_computation_gives(seed, monkeypatch):
    rng = random.Random(seed)
    objects = uneven(rng)
    change = deployment("added", 2, cpu="500m") if seed % 3 == 0 else ()
    options = {"shrink": True, "seed": seed % 2, "headroom": 10 * (seed % 5 == 4)}
    quick = ask("size", objects, change, **options)
    monkeypatch.setattr(shrinking._Shrinking, "_left_waiting", lambda *_: "")
    with fast_paths.disabled():
        plain = ask("size", objects, change, **options)
    assert as_json(quick, timeline=True) == as_json(plain, timeline=True)
    assert quick.remove
    assert quick.kept


def test_the_full_nodes_are_those_that_a_whole_judgement_names_first(monkeypatch):
    told, full_nodes = [], waiting._full_nodes

    def checked(world, pods):
        if quick := full_nodes(world, pods):
            judgement = world.judge(pods[0])
            assert (quick, None) == (group_nodes(judgement)[0], pinning_claim(judgement))
        told.append(bool(quick))
        return quick

    monkeypatch.setattr(waiting, "_full_nodes", checked)
    for rng in map(random.Random, range(12)):
        hungry = (
            deployment(f"big{i}", rng.randint(1, 3), memory=rng.choice(["6Gi", "9Gi"])) for i in range(3)
        )
        ask("size", [*uneven(rng), *hungry], shrink=True)
    assert told.count(True) > 10
    assert told.count(False) > 3


def test_a_pod_that_waits_only_for_the_cordoned_node_to_go_does_not_keep_it():
    rule = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule"}
    spread = [{**rule, "labelSelector": {"matchLabels": {"app": "web"}}}]
    objects = [node("n0", "4"), node("n1", "4"), deployment("web", 2, topologySpreadConstraints=spread)]
    assert ask("drain", objects, "n0", fixes=False).findings
    assert ask("size", objects, shrink=True).remove == ("n0",)


@pytest.mark.parametrize("seed", [3, 8, 11])
def test_a_replay_that_is_kept_serves_as_a_new_one_would(seed, monkeypatch):
    case, kept = generate(seed), Examiner.assess
    quick = as_json(ask_size(case))

    def anew(examiner, cluster, question):
        return kept(copy.copy(examiner), cluster, question)

    monkeypatch.setattr(Examiner, "assess", anew)
    assert as_json(ask_size(case)) == quick


def divided(seed):
    """Two groups of nodes, with pools for only one, and pods of three priorities in either or both."""
    rng = random.Random(seed)
    groups = ["open", "open", "closed", "closed"]
    objects = [node(f"n{i}", "3", zone="ab"[i % 2], labels={"group": it}) for i, it in enumerate(groups)]
    change = []
    for index, group in enumerate(["open", "closed", "open", rng.choice(["closed", None])]):
        spec = {"cpu": rng.choice(["1", "2"]), "nodeSelector": {"group": group} if group else {}} | ranked(
            rng
        )
        objects.append(deployment(f"app{index}", 1, **spec))
        if rng.random() < 0.6:
            change.append(deployment(f"app{index}", rng.randint(2, 3), **spec))
    pools = [
        node(f"pool{i}", rng.choice("24"), zone=it, labels={"group": "open"}) for i, it in enumerate("ab")
    ]
    price = {"pool0": rng.randint(2, 5), "pool1": rng.randint(2, 5)}
    change = change or [deployment("tiny", cpu="10m")]
    return Case([*CLASSES, *objects], change, pools, price, dict.fromkeys(price, 2), None, 0)


@pytest.mark.parametrize("seed", range(16))
def test_in_a_divided_cluster_size_equals_exhaustive_search(seed):
    case = divided(seed)
    cluster = bayplan.load(case.objects)
    best = cheapest_by_trying_all(case, cluster)
    options = {"pool": case.pools, "price": case.price, "maximum": case.maximum, "seed": 0}
    answer = bayplan.size(cluster, case.change, **options)
    if best is None:
        assert answer.verdict == "blocked"
    else:
        assert (answer.verdict, answer.cost, answer.cheapest) == ("ok", best, True)
        assert works(case, cluster, answer.add)


@pytest.mark.parametrize("seed", range(20))
def test_the_search_need_not_judge_the_pods_that_wait(seed, monkeypatch):
    case = generate(seed) if seed > 7 else divided(seed)._replace(survive=ZONE if seed % 2 else None)
    options = {"pool": case.pools, "price": case.price, "maximum": case.maximum, "survive": case.survive}
    plain = as_json(ask("size", case.objects, case.change, **options))
    monkeypatch.setattr(trials, "_MANY_NODES", 0)
    assert as_json(ask("size", case.objects, case.change, **options)) == plain


OPEN, CLOSED = {"group": "open"}, {"group": "closed"}
APART = [node("open", "2", zone="a", labels=OPEN), node("closed", "2", zone="b", labels=CLOSED)]


def test_a_pod_that_no_new_node_can_matter_to_ends_the_search_at_once():
    change = [
        deployment("web", 4, cpu="1", nodeSelector=OPEN),
        deployment("db", 3, cpu="1", nodeSelector=CLOSED),
    ]
    answer = ask("size", APART, change, like="open")
    assert (answer.verdict, answer.add, answer.lower_bound, answer.tried) == ("blocked", {"open": 1}, 1, 1)
    assert [(each.object, each.pools) for each in answer.unmet] == [
        ("Deployment/default/db", {"open": "nodeSelector needs group=closed; the node has group=open"})
    ]


def test_a_new_node_helps_a_pod_that_it_does_not_fit_by_drawing_another_away():
    full = [*APART, *CLASSES, deployment("filler", cpu="2", nodeSelector=OPEN, priorityClassName="high")]
    change = [
        deployment("any", cpu="2", priorityClassName="high"),
        deployment("db", cpu="2", nodeSelector=CLOSED),
    ]
    answer = ask("size", full, change, pool=node("large", "8", labels=OPEN))
    assert (answer.verdict, answer.add) == ("ok", {"large": 1})


def evaluator_of(objects, change=()):
    cluster = bayplan.load(objects)._loaded
    pools = read_pools(cluster.rest(0).run.world, [], ["open"], (), (), [])
    question = Question(Change(tuple(read(change, "the change")[0]) if change else ()))
    return MixEvaluator(cluster, question, pools, Asked(None, 0, 1))


def spread(**policy):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **policy}
    return {"topologySpreadConstraints": [{**rule, "labelSelector": {"matchLabels": {"app": "db"}}}]}


@pytest.mark.parametrize(
    ("rules", "is_out_of_reach"),
    [
        ({}, True),
        (spread(), True),
        (spread(nodeAffinityPolicy="Ignore"), False),
        ({"affinity": anti_affinity("web", HOST)}, True),
        ({"affinity": anti_affinity("db", ZONE)}, True),
        ({"affinity": anti_affinity("web", ZONE)}, False),
    ],
)
def test_rules_that_look_at_other_nodes_bring_a_workload_within_reach(rules, is_out_of_reach):
    objects = [*APART, deployment("web", nodeSelector=OPEN), deployment("db", nodeSelector=CLOSED, **rules)]
    assert evaluator_of(objects).out_of_reach == ({"Deployment/default/db"} if is_out_of_reach else set())


def test_a_high_priority_elsewhere_does_not_weaken_the_bound():
    objects = [*APART, *CLASSES, deployment("filler", 2, cpu="500m", nodeSelector=OPEN)]
    change = [
        deployment("web", 2, cpu="1500m", nodeSelector=OPEN),
        deployment("db", cpu="1", nodeSelector=CLOSED, priorityClassName="high"),
    ]
    answer = ask("size", objects, change, pool=node("large", "2900m", labels=OPEN))
    assert (answer.add, answer.lower_bound) == ({"large": 2}, 2)


def test_pods_that_find_no_node_count_as_work():
    def work(millis):
        apps = [deployment(f"app{i}", cpu=f"{millis + i}m") for i in range(5)]
        evaluator = evaluator_of([APART[0]], apps)
        return next(evaluator.results([((0,), evaluator.rest)])).work

    assert work(9000) > work(10)


def test_the_advice_on_losses_asks_for_more_than_has_failed():
    """Each loss needs four new nodes left. Three have failed for the first two, and two for the third."""
    objects = [node(f"n{zone}", "2", zone=zone) for zone in "abc"]
    pools = [node(f"in-{zone}", "2", zone=zone) for zone in "abc"]
    evaluator = MixEvaluator(
        cluster := bayplan.load([*objects, deployment("web", 12, cpu="1")])._loaded,
        Question(Change()),
        read_pools(cluster.rest(0).run.world, pools, (), (), (), []),
        Asked(ZONE, 0, 1),
    )
    for mix in (1, 1, 2), (3, 2, 1), (4, 4, 0):
        list(evaluator.results([(mix, case) for case in evaluator.cases(mix)]))
    advice = list(room_for_losses(evaluator, (4, 4, 0), frozenset(), 0))
    assert [math.ceil(amount / gives.max()) for gives, amount in advice] == [4, 4, 3]


def test_a_large_mix_grows_in_large_steps_after_a_loss():
    """Each new node holds one pod, and the loss of the old zone needs 40 of them."""
    objects = [node("old", "40", zone="a"), deployment("web", 40, cpu="1")]
    cluster = bayplan.load(objects)._loaded
    pools = read_pools(cluster.rest(0).run.world, [node("small", "1", zone="b")], (), (), (), [])
    evaluator = MixEvaluator(cluster, Question(Change()), pools, Asked(ZONE, 0, 1))
    assert grow(evaluator, Candidate((39,)), [100], {}).mix == (43,)
    assert grow(evaluator, Candidate((39,)), [41], {}).mix == (41,)
    assert ask("size", objects, pool=node("small", "1", zone="b"), survive=ZONE).add == {"small": 40}


def test_where_losses_are_dear_the_mix_grows_in_every_pool_and_is_trimmed_by_screening(monkeypatch):
    """Each node holds two pods, and not the two and a half that the bound counts on."""
    objects = [*(node(f"n{zone}{i}", "5", zone=zone) for zone in "abc" for i in range(8))]
    objects.append(deployment("web", 76, cpu="2"))
    options = {"pool": [node(f"in-{zone}", "5", zone=zone) for zone in "abc"], "survive": ZONE, "seed": 0}
    monkeypatch.setattr(search, "_WORK_ON_LOSSES", 10_000)
    answer = ask("size", objects, **options)
    assert (answer.verdict, answer.add) == ("ok", {"in-a": 11, "in-b": 11, "in-c": 11})
