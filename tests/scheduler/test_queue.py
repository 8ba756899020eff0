"""The order in which pods are tried, and when a waiting pod is tried again."""

import pytest
from msgspec.structs import replace

from bayplan.objects.meta import find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.scheduler.scheduler import Scheduler
from bayplan.scheduler.search import sample_size
from bayplan.simulation.scheduling import SchedulerActor
from tests.scheduler.clusters import configuration, create, get, settled
from tests.support.builders import HOST, node, pod, priority_class, running

HIGH = priority_class("high", 100)


@pytest.fixture
def attempts(monkeypatch):
    names, decide = [], Scheduler.decide

    def counted(self, asked, rng):
        names.append(asked.metadata.name)
        return decide(self, asked, rng)

    monkeypatch.setattr(Scheduler, "decide", counted)
    return names


def test_the_higher_priority_gets_the_room_without_preempting():
    world = settled(node("n"), HIGH, pod("early", cpu="3"), pod("late", cpu="3", priorityClassName="high"))
    assert (get(world, "early").spec.node_name, get(world, "late").spec.node_name) == ("", "n")


def test_a_pod_short_of_room_is_retried_when_a_pod_leaves_and_not_when_one_comes(attempts):
    world = settled(node("n"), running("tenant", "n", cpu="3"), pod("waiting", cpu="2"))
    attempts.clear()
    create(world, pod("small"))
    for _ in range(2):
        world.actor(SchedulerActor).run()
    assert attempts == ["small"]
    world.api.delete(get(world, "tenant"), grace_seconds=0)
    world.actor(SchedulerActor).run()
    assert get(world, "waiting").spec.node_name == "n"


def test_a_pod_that_seeks_company_is_retried_when_it_comes():
    term = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": HOST}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    world = settled(node("a"), node("b"), pod("web", affinity=affinity))
    create(world, running("db", "b", labels={"app": "db"}))
    world.actor(SchedulerActor).run()
    assert get(world, "web").spec.node_name == "b"


def test_equal_waiting_pods_are_retried_only_until_one_fails(attempts):
    world = settled(node("n"), *(pod(f"p{number:02}", cpu="1") for number in range(50)))
    attempts.clear()
    for name in "p00", "p01":
        world.api.delete(get(world, name), grace_seconds=0)
    world.actor(SchedulerActor).run()
    assert attempts == ["p04", "p05", "p06"]


def test_room_wakes_only_the_pods_that_could_have_it_and_in_their_order(attempts):
    sizes = {"huge": "3", "first": "1500m", "second": "1600m", "small": "500m"}
    tenants = [running(f"{name}{number}", name, cpu="2") for name in "ab" for number in range(2)]
    elsewhere = pod("elsewhere", nodeSelector={HOST: "b"})
    world = settled(node("a"), node("b"), *tenants, elsewhere)
    for name, cpu in sizes.items():
        create(world, pod(name, cpu=cpu))
    world.actor(SchedulerActor).run()
    attempts.clear()
    world.api.delete(get(world, "a0"), grace_seconds=0)
    world.actor(SchedulerActor).run()
    assert attempts == ["first", "small"]


def test_a_taint_and_a_stranger_do_not_wake_a_pod_that_seeks_company(attempts):
    term = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": HOST}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    world = settled(node("a"), node("b"), running("tenant", "a"), pod("web", affinity=affinity))
    attempts.clear()
    create(world, running("stranger", "b", labels={"app": "mail"}))
    world.api.delete(get(world, "tenant"), grace_seconds=0)
    closed = world.store.get(Node, "a")
    world.api.update(replace(closed, spec=replace(closed.spec, unschedulable=True)))
    world.actor(SchedulerActor).run()
    assert attempts == []


def test_failed_attempts_are_counted_across_forks():
    world = settled(node("n"), pod("one", cpu="9"))
    before, twin = world.scheduler.failed_attempts, world.fork()
    create(twin, pod("two", cpu="8"))
    twin.actor(SchedulerActor).run()
    assert (world.scheduler.failed_attempts, twin.scheduler.failed_attempts) == (before, before + 1)


def test_at_rest_every_waiting_pod_carries_the_current_message():
    world = settled(node("a"), pod("one", cpu="9"), pod("two", cpu="9"))
    create(world, node("b"))
    world.settle()
    for name in "one", "two":
        message = find_condition(get(world, name).status.conditions, "PodScheduled").message
        assert message.startswith("0/2 nodes are available: 2 Insufficient cpu.")


def test_a_gated_pod_waits_until_its_gate_is_removed():
    world = settled(node("n"), pod("p", schedulingGates=[{"name": "example.com/queue"}]))
    gated = get(world, "p")
    assert (gated.spec.node_name, world.judge(gated).gates) == ("", ("example.com/queue",))
    world.api.update(replace(gated, spec=replace(gated.spec, scheduling_gates=())))
    world.settle()
    assert get(world, "p").spec.node_name == "n"


def test_another_schedulers_pod_is_left_alone_unless_a_profile_has_its_name():
    documents = node("n"), pod("p", schedulerName="batch")
    world = settled(*documents)
    assert get(world, "p").spec.node_name == ""
    assert [unknown.object for unknown in world.judge(get(world, "p")).unknowns] == ["Scheduler/batch"]
    assert (
        get(settled(*documents, config=configuration({"schedulerName": "batch"})), "p").spec.node_name == "n"
    )


def test_room_made_by_preemption_is_held_through_the_victims_grace_period():
    tenants = running("slow", "n", cpu="2"), running("quick", "n", cpu="2", terminationGracePeriodSeconds=1)
    world = settled(node("n"), HIGH, *tenants, pod("urgent", cpu="4", priorityClassName="high"), pod("small"))
    assert {each.key: each.spec.node_name for each in world.store.all(Pod)} == {
        "default/urgent": "n",
        "default/small": "",
    }


def test_a_nominated_pod_is_not_kept_out_by_its_own_nomination():
    nominated = {**pod("p", cpu="3"), "status": {"nominatedNodeName": "b"}}
    assert get(settled(node("a", cpu="64"), node("b"), nominated), "p").spec.node_name == "b"


@pytest.mark.parametrize(
    ("nodes", "percentage", "sample"),
    [(99, 0, 99), (150, 0, 100), (1000, 0, 420), (5000, 0, 500), (9000, 0, 450), (1000, 100, 1000)],
)
def test_the_size_of_the_sample(nodes, percentage, sample):
    assert sample_size(nodes, percentage) == sample


def test_a_large_cluster_misses_its_best_node_unless_all_are_scored():
    documents = *(node(f"n{number:03}") for number in range(300)), node("roomy", cpu="64"), pod("p", cpu="2")
    assert get(settled(*documents), "p").spec.node_name != "roomy"
    everything = configuration(percentageOfNodesToScore=100)
    assert get(settled(*documents, config=everything), "p").spec.node_name == "roomy"


def test_the_seed_breaks_ties():
    documents = node("a"), node("b"), node("c"), pod("p")
    chosen = [get(settled(*documents, seed=seed), "p").spec.node_name for seed in (*range(12), 0)]
    assert set(chosen) == {"a", "b", "c"}
    assert chosen[0] == chosen[-1]
