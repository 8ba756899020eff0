"""A node autoscaler that the core has never heard of, and every question asked of a cluster that runs it."""

import json
import pickle
from itertools import count

import pytest
from click.testing import CliRunner

import bayplan
from bayplan import addons
from bayplan.addons.addon import Addon, Behaviour
from bayplan.cli.commands import bayplan as command
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.dask.outbound import Outbound
from bayplan.objects.codec import convert, document_of
from bayplan.objects.nodes import Node, untolerated
from bayplan.objects.pods import Pod
from bayplan.objects.resources import pod_requests
from bayplan.report import Style, render
from bayplan.report.contents.headline import headline
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.simulation.autoscaling.autoscaler import Booting, NodeAutoscaler
from bayplan.simulation.autoscaling.records import Bar, Fate, Launch, Machine, PoolRefusal, Prospect, Removal
from bayplan.simulation.operators import AddonAutoscaler
from bayplan.unknowns import Cause, Unknown
from tests.support.answers import as_json, as_text, ask, found, row
from tests.support.builders import (
    ZONE,
    budget,
    deployment,
    dumped,
    node,
    obj,
    pod,
    priority_class,
    with_meta,
    workload,
    write,
)

POOL = "toy.example/pool"
BOOT_S = 90


class Toy(NodeAutoscaler):
    """Launches a node of 4 cpu for each pod that waits. Its pools are the entries of one ConfigMap."""

    name, program = "toy-autoscaler", "Toy"

    def watch(self):
        self.store.watch(Pod, lambda old, new: self.enqueue(""))
        self.store.watch(Node, lambda old, new: self.enqueue(""))

    def start(self):
        self.enqueue("")

    def pools(self):
        data = document_of(self.store.find("ConfigMap.", "default/toy"))["data"]
        pools = {name: dict(word.split("=") for word in text.split()) for name, text in data.items()}
        pools |= {each.key: {"most": 0, "zones": each.zone[1]} for each in self.settings.shapes}
        for name, most in self.settings.most_added.items():
            pools.get(name, {})["most"] = most
        return pools

    def machine(self, node):
        pool = node.metadata.labels.get(POOL)
        return Machine(node.key, pool, "t.large", node.zone[1], 0.19) if pool else None

    def options(self, name, pool):
        taken = {each.machine.name for each in self.launches}
        host = next(host for number in count(1) if (host := f"{name}-{number}") not in taken)
        taints = [{"key": pool["taint"], "effect": "NoSchedule"}] if "taint" in pool else []
        zones = [zone for zone in pool.get("zones", "a").split(",") if zone not in self.lost_zones]
        return [convert(node(host, zone=zone, labels={POOL: name}, taints=taints), Node) for zone in zones]

    def refusal(self, name, pool, pod):
        nodes = [*self.store.all(Node), *[each.node for each in self.booting.values()]]
        if not (options := self.options(name, pool)):
            return PoolRefusal(name, Bar.UNAVAILABLE, "has no zone left")
        if untolerated(options[0].spec.taints, pod.spec.tolerations):
            return PoolRefusal(name, Bar.TAINT, "has a taint that it does not tolerate")
        if pod_requests(pod.spec)["cpu"] > 4000:
            return PoolRefusal(name, Bar.TOO_SMALL, "has no node that is large enough", room={"cpu": 4000})
        if sum(each.metadata.labels.get(POOL) == name for each in nodes) >= int(pool["most"]):
            return PoolRefusal(
                name, Bar.LIMIT, f"is at its maximum of {pool['most']}", "ConfigMap/default/toy"
            )
        return None

    def prospect(self, pod):
        pools = self.pools()
        refusals = {name: self.refusal(name, pool, pod) for name, pool in pools.items()}
        if name := next((name for name, refusal in refusals.items() if refusal is None), None):
            return Prospect(self.machine(self.options(name, pools[name])[0]))
        vague = [name for name, pool in pools.items() if "vague" in pool]
        unknowns = tuple(Unknown(f"Pool/{name}", "its size is a guess", Cause.AUTOSCALER) for name in vague)
        return Prospect(refusals=tuple(refusals.values()), unknowns=unknowns)

    def act(self, key):
        for each in self.store.all(Node):
            if "toy.example/retire" in each.metadata.labels:
                self.remove(each, Removal(self.machine(each), self.clock.now, "Retired"))
        served = {key for each in self.launches for key in each.pods}
        for each in self.unschedulable_pods():
            if each.key not in served and not belongs_to_node(each) and (due := self.prospect(each).machine):
                options = self.options(due.pool, self.pools()[due.pool])
                new, now = self.api.random.choice(options), self.clock.now
                launch = Launch(
                    self.machine(new), now, self.clock.after(BOOT_S), (each.key,), len(options) > 1
                )
                self.launch(launch, Booting(new))

    def fate(self, node):
        if "toy.example/vague" in node.metadata.labels:
            return Fate(
                False, ("Its price is not known.",), (), (Unknown("Pool/main", "no price", Cause.AUTOSCALER),)
            )
        if pods := [each.ref for each in self.store.pods_on(node.key)]:
            return Fate(False, ("It is not empty.", "Toy moves no pod."), tuple(pods))
        return Fate(True, ("It is empty.",))

    def begin_shrinking(self):
        for each in self.store.all(Node):
            if self.machine(each) and self.fate(each).goes:
                self.remove(each, Removal(self.machine(each), self.clock.now, "Empty"))

    def pool_names(self):
        return self.pools()

    def assumptions(self):
        return ["A toy node boots in 1m30s."]


BEHAVIOUR = Behaviour(
    autoscalers=(AddonAutoscaler(lambda store: bool(store.find("ConfigMap.", "default/toy")), lambda: Toy),)
)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """It stands in for the real ones, one of which would take the pools that a test gives."""
    toy = Addon(name="Toy", follows="no release", behaviour_in=__name__)
    monkeypatch.setattr(
        addons, "ADDONS", [*[each for each in addons.ADDONS if not each.behaviour().autoscalers], toy]
    )


def toy(**pools):
    return obj("v1", "ConfigMap", "toy", "default", data=pools or {"main": "most=3"})


def own(name, zone="a"):
    return node(name, zone=zone, labels={POOL: "main"})


def web(replicas, **spec):
    return deployment("web", replicas, cpu="3", **spec)


class TestNewNodes:
    def test_the_answer_counts_and_prices_them(self, no_look_ahead):
        answer = ask("plan", [own("n0"), toy(), web(1)], web(3))
        assert headline(answer) == "The change goes through in 1m40s, on 2 new t.large, about $0.38 an hour."
        assert as_json(answer)["nodesAdded"] == [
            {"name": name, "pool": "main", "instanceType": "t.large", "zone": "a", "seconds": 90}
            | {"hourlyPrice": 0.19}
            for name in ("main-1", "main-2")
        ]
        assert "A toy node boots in 1m30s." in answer.assumptions
        assert [each.message for each in answer.timeline if each.reason == "Launched"] == [
            "t.large of main in a"
        ] * 2
        for form in "markdown", "html":
            assert "main-2" in b"".join(render(answer, form, Style())).decode()
        assert "main-2" in as_text(answer, verbose=True)

    def test_what_the_cluster_launches_anyway_is_told_apart(self):
        answer = ask("plan", [own("n0"), toy(), web(2)], web(3))
        assert [each.name for each in answer.nodes_added] == ["main-2"]
        assert (
            "As the cluster stands, Toy is about to launch 1 t.large; that is not counted."
            in answer.assumptions
        )

    def test_an_idle_autoscaler_goes_unmentioned(self):
        answer = ask("plan", [own("n0"), toy()], web(1))
        assert (answer.nodes_added, answer.nodes_removed) == ((), ())
        assert "toy" not in " ".join(answer.assumptions).lower()

    def test_a_node_that_is_replaced_is_set_against_the_new_one(self):
        patch = 'node/n0={"metadata":{"labels":{"toy.example/retire":""}}}'
        answer = ask("plan", [own("n0"), toy(), web(1)], patch=patch)
        assert [(each.name, each.reason) for each in answer.nodes_removed] == [("n0", "Retired")]
        assert headline(answer).endswith("on 1 new t.large in place of 1 t.large, at the same price.")

    def test_a_bare_pod_takes_as_long_as_its_node(self):
        answer = ask("plan", [own("n0"), toy(), web(1)], pod("p", cpu="3"))
        assert headline(answer).startswith("The change goes through in 1m30s, on 1 new")

    def test_a_cluster_that_loses_its_last_node_is_not_said_to_have_had_none(self):
        patch = 'node/n0={"metadata":{"labels":{"toy.example/retire":""}}}'
        answer = ask("plan", [own("n0"), toy(main="most=0"), web(1)], patch=patch, fixes=False)
        assert answer.findings[0].summary.endswith("finds no node, because none is left.")
        assert headline(answer).endswith("That is with 1 fewer t.large, about $0.19 an hour less.")

    def test_daemons_get_their_room_first(self):
        cluster = [own("n0"), toy(), workload("DaemonSet", "agent", cpu="500m"), web(1)]
        answer = ask("plan", cluster, web(2))
        assert row(answer, "agent").ready == 2
        assert ("agent" in as_text(answer), "agent" in as_text(answer, verbose=True)) == (False, True)

    def test_the_boot_counts_against_the_progress_deadline(self):
        fields = {"progressDeadlineSeconds": 60}
        answer = ask("plan", [own("n0"), toy(), web(1, fields=fields)], web(1, fields=fields, image="app:2"))
        assert (answer.verdict, found(answer)) == ("ok", [("deadline-exceeded", "web", True, False)])

    def test_a_pod_that_can_preempt_gets_no_node_and_its_victim_does(self):
        cluster = [own("n0"), toy(), priority_class("high", 10), web(1)]
        answer = ask("plan", cluster, deployment("api", cpu="3", priorityClassName="high"))
        places = {each.name[:3]: each.node for each in answer.pods if each.ready and not each.deleted}
        assert (answer.verdict, places) == ("ok", {"api": "n0", "web": "main-1"})

    def test_nodes_that_join_at_one_moment_cost_one_new_table(self, monkeypatch, no_look_ahead):
        cluster, sizes, lay_out = bayplan.load(own("n0"), toy(main="most=30")), [], Cluster._lay_out
        monkeypatch.setattr(Cluster, "_lay_out", lambda self: (lay_out(self), sizes.append(self.nodes.size)))
        bayplan.plan(cluster, [web(21), workload("DaemonSet", "agent")], seed=0)
        assert [size for size in sizes if size > 1] == [21]


class TestNoPool:
    POOLS = toy(gpu="most=1 taint=gpu", main="most=2")

    def test_it_blocks_with_each_pools_reason(self):
        answer = ask("plan", [own("n0"), self.POOLS], web(3))
        (finding,) = answer.findings
        assert (answer.verdict, len(answer.nodes_added)) == ("blocked", 1)
        assert finding.details[0] == (
            "No pool can take it: `main` is at its maximum of 2,"
            " and `gpu` has a taint that it does not tolerate."
        )
        assert finding.related == ("ConfigMap/default/toy",)
        assert [each.bar for each in answer.problems[0].cause.refusals] == [Bar.TAINT, Bar.LIMIT]

    def test_pools_with_one_reason_are_named_together(self):
        pools = toy(a="most=0", b="most=0", c="most=1 taint=x")
        (finding,) = ask("plan", [node("n0"), pools], web(2), fixes=False).findings
        assert "it: `a`, like `b`, is at its maximum of 0; and `c` has a taint" in finding.details[0]

    def test_what_is_not_known_of_a_pool_makes_it_unknown_until_it_is_waived(self):
        cluster = [own("n0"), toy(main="most=1 vague=yes")]
        answer = ask("plan", cluster, web(2))
        assert (answer.verdict, [each.object for each in answer.not_modelled]) == ("unknown", ["Pool/main"])
        assert answer.findings[0].details[0].startswith("No pool is known to take it")
        assert ask("plan", cluster, web(2), assume_harmless="pool/main").verdict == "blocked"

    def test_a_fix_names_the_nodes_that_it_takes(self):
        (finding,) = ask("plan", [own("n0"), toy(), web(1)], deployment("api", cpu="4100m")).findings
        (fix,) = [each for each in finding.fixes if each.summary.startswith("Lower the cpu request")]
        assert fix.gives_up.endswith("It comes to 1 new t.large, about $0.19 an hour.")

    def test_only_nodes_that_no_autoscaler_owns_are_to_be_added_by_hand(self):
        (finding,) = ask("plan", [own("n0"), node("n1"), toy(main="most=1")], web(3)).findings
        assert [each.summary for each in finding.fixes if each.objects] == ["Add 1 node like n1."]

    def test_a_daemon_gets_no_node(self):
        cluster = [own("n0"), toy(main="most=3 vague=yes"), web(1)]
        answer = ask("plan", cluster, workload("DaemonSet", "agent", cpu="2"))
        assert answer.verdict == "blocked"
        assert answer.findings[0].details[-1] == "A new node is of no use to it, so Toy launches none."

    @pytest.mark.parametrize(("most", "verdict"), [(3, "ok"), (2, "blocked")])
    def test_a_gang_starts_only_if_all_its_members_get_nodes(self, most, verdict):
        group = obj("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "default", spec={"minMember": 3})
        members = [pod(f"p{n}", labels={"scheduling.x-k8s.io/pod-group": "g"}, cpu="3") for n in range(3)]
        answer = ask("plan", [own("n0"), toy(main=f"most={most}")], [group, *members], fixes=False)
        assert answer.verdict == verdict
        assert all("is at its maximum of 2" in each.message for each in answer.findings)


class TestExplain:
    def test_a_pod_that_waits_for_a_node_is_not_stuck(self):
        waiting = [dumped(pod(name, cpu="3")) for name in ("p", "q")]
        answer = ask("explain", [node("n0", cpu="1"), toy(), *waiting], "pod/p")
        assert (
            headline(answer) == "Pod/default/p is not stuck. It waits for 1 new t.large, about $0.19 an hour."
        )
        assert (answer.findings, len(as_json(answer)["nodesAdded"])) == ((), 1)

    def test_pods_beyond_the_maximum_are_stuck_though_each_alone_would_get_a_node(self):
        waiting = [dumped(pod(name, cpu="3")) for name in ("p", "q")]
        answer = ask("explain", [node("n0", cpu="1"), toy(main="most=1"), *waiting])
        assert found(answer) == [("unschedulable", "q", False, True)]
        assert "`main` is at its maximum of 1" in answer.findings[0].message

    def test_a_pod_that_no_pool_takes_is_stuck(self):
        answer = ask("explain", [own("n0"), toy(), dumped(pod("p", cpu="5"))], "pod/p")
        assert (answer.verdict, answer.nodes_added) == ("blocked", ())
        assert "A toy node boots in 1m30s." in answer.assumptions


class TestDrains:
    def test_a_budget_waits_for_the_new_node(self):
        cluster = [
            own("n0"),
            toy(),
            deployment("web", 2, cpu="1500m"),
            budget("web", "web", maxUnavailable=1),
        ]
        answer = ask("drain", cluster, "n0")
        assert (answer.verdict, answer.played.drain.seconds > BOOT_S) == ("ok", True)
        assert headline(answer).endswith("with 1 new t.large, about $0.19 an hour.")

    def test_it_stalls_for_certain_at_the_maximum(self):
        cluster = [
            own("n0"),
            toy(main="most=1"),
            deployment("web", 2),
            budget("web", "web", maxUnavailable=1),
        ]
        assert ("budget-exhausted", "web", True, True) in found(ask("drain", cluster, "n0"))

    def test_an_upgrade_keeps_the_place_of_each_successor(self):
        answer = ask("drain", [own("n0"), own("n1"), toy(main="most=2"), web(2)], ["n0", "n1"], rolling=True)
        assert (answer.verdict, answer.nodes_added) == ("ok", ())
        assert sorted(each.key for each in answer.played.world.store.all(Node)) == ["n0-new", "n1-new"]
        assert any("Toy waits while a successor" in each for each in answer.assumptions)


class TestOutages:
    CLUSTER = (own("n0"), node("n1", cpu="1", zone="b"), toy(main="most=3 zones=a"), web(1))

    def test_nothing_launches_in_a_lost_zone(self):
        answer = ask("fail", self.CLUSTER, selector=f"{ZONE}=a")
        assert (answer.verdict, answer.nodes_added) == ("blocked", ())
        assert "Nothing launches in the lost zone a." in answer.assumptions

    @pytest.mark.parametrize("chosen", [{"nodes": "n0"}, {"selector": f"{POOL}=main"}])
    def test_a_zones_only_node_is_not_the_zone(self, chosen):
        answer = ask("fail", self.CLUSTER, **chosen)
        assert (answer.verdict, [each.zone for each in answer.nodes_added]) == ("ok", ["a"])

    def test_each_loss_has_its_own_nodes(self):
        cluster = [own("n0"), node("n1", cpu="1", zone="b"), toy(main="most=3 zones=a,b"), web(1)]
        answer = ask("fail", cluster, each=ZONE)
        zones = {
            each["domain"]: [n["zone"] for n in each["nodesAdded"]] for each in as_json(answer)["losses"]
        }
        assert zones == {f"{ZONE}=a": ["b"], f"{ZONE}=b": []}
        assert headline(answer) == "The cluster recovers from each of 2 losses, on at most 1 new node."
        assert "NEW NODES" in as_text(answer)

    def test_a_lost_region_takes_the_zones_that_have_no_node(self):
        region = {"topology.kubernetes.io/region": "r"}
        cluster = [node("n0", zone="a", labels=region), toy(main="most=3 zones=b"), web(1)]
        answer = ask("fail", cluster, selector="topology.kubernetes.io/region=r", deleted=True, fixes=False)
        assert (answer.verdict, answer.nodes_added) == ("blocked", ())

    def test_a_node_on_its_way_to_a_lost_zone_never_joins(self):
        world = bayplan.load(node("n0", cpu="1"), toy(), web(1))._loaded.world.fork()
        (autoscaler,) = world.autoscalers
        world.settle(lambda: bool(autoscaler.booting))
        autoscaler.lose_zones(["a"])
        assert (world.settle(), len(autoscaler.launches), len(world.store.all(Node))) == (True, 1, 1)


class TestTheCloudsChoice:
    CLUSTER = (node("n0", cpu="1"), toy(main="most=1 zones=a,b"))

    def test_the_answer_says_when_it_decides(self):
        answer = ask("plan", self.CLUSTER, web(1, nodeSelector={ZONE: "a"}), seed=None, fixes=False)
        assert (answer.verdict, 0 < answer.runs.blocked < answer.runs.total) == ("blocked", True)
        assert "decides it: this run gets t.large in b" in answer.assumptions[-1]

    def test_and_when_it_does_not(self):
        answer = ask("plan", self.CLUSTER, web(1), seed=None)
        assert answer.assumptions[-1] == "Ties and the choice of new nodes do not decide it: 20 runs agree."


class TestGivenPools:
    CLUSTER = (own("n0"), node("n1", cpu="1"), toy(main="most=0"), web(1))
    SPARE = with_meta(node("spare", zone="z"), annotations={"bayplan/max": "1", "note": "hunter2"})

    @pytest.mark.parametrize("question", ["plan -f web.json", "explain -f web.json", "drain n0", "fail n0"])
    @pytest.mark.parametrize(("most", "code", "pools"), [("", 0, ["spare"]), ("--max spare=0", 1, [])])
    def test_every_question_takes_them(self, question, most, code, pools, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        for name, documents in ("c", self.CLUSTER), ("web", [web(2)]), ("pool", [self.SPARE]):
            write(tmp_path / f"{name}.json", *documents)
        result = CliRunner().invoke(command, f"{question} -c c.json --pool pool.json {most} --seed 0 -o json")
        added = json.loads(result.stdout)["nodesAdded"]
        assert (result.exit_code, [each["pool"] for each in added]) == (code, pools)

    @pytest.mark.parametrize(
        ("given", "problem"),
        [
            ({"maximum": "main"}, "needs a pool and a number"),
            ({"maximum": "mian=1"}, "names no node group: 'mian'"),
            ({"maximum": {"main": -1}}, "is no maximum"),
            ({"pool": [SPARE, SPARE]}, "two pools are named spare"),
            ({"pool": node("spare", labels={"a b": "c"})}, "would refuse the nodes of the pool spare"),
        ],
    )
    def test_a_mistake_in_them_is_bad_input(self, given, problem):
        with pytest.raises(bayplan.InputError, match=problem):
            bayplan.load(self.CLUSTER, **given)

    @pytest.mark.parametrize("question", ["plan", "size --like n0"])
    def test_a_file_of_instance_types_is_read_and_checked(self, question, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        write(tmp_path / "c.json", *self.CLUSTER)
        (tmp_path / "types.json").write_text('[{"name": "t-4", "guestCpus": 4, "memoryMb": 16384}]')
        (kind,) = bayplan.load("c.json", instance_types="types.json")._loaded.world.autoscaling.instance_types
        assert kind.name == "t-4"
        result = CliRunner().invoke(command, f"{question} -c c.json --instance-types c.json")
        assert (result.exit_code, "does not describe an instance type" in result.stderr) == (2, True)

    def test_a_dask_worker_gets_them_without_their_secrets(self):
        recipe = bayplan.load(own("n0"), toy(), pool=self.SPARE)._loaded.recipe
        packed = Outbound(recipe).packed_recipe(recipe)
        settings = LoadedCluster(pickle.loads(packed)).world.autoscaling
        assert ([each.zone[1] for each in settings.shapes], settings.most_added) == (["z"], {"spare": 1})
        assert b"hunter2" not in packed


class TestQuestionsThatAddNodesThemselves:
    @pytest.mark.parametrize(("cluster", "change"), [([toy(), web(2)], web(3)), ([], [toy(), web(3)])])
    def test_size_counts_every_node_that_is_needed(self, cluster, change):
        answer = ask("size", [own("n0"), *cluster], change, like="n0")
        assert (answer.add, answer.nodes_added) == ({"n0": 2}, ())

    def test_replay_has_only_the_nodes_that_are_there(self, tmp_path):
        (jobs := tmp_path / "jobs.csv").write_text("name,arrival,duration,cpu,memory\na,0,1h,1,1Gi\n")
        answer = bayplan.replay(bayplan.load(own("n0"), toy(), web(3)), jobs)
        assert len(answer.played.world.store.all(Node)) == 1


class TestWhyANodeIsThere:
    CLUSTER = (own("busy"), own("idle"), node("fixed"), toy(), pod("a", nodeName="busy"))

    @pytest.mark.parametrize(
        ("name", "code", "says", "message"),
        [
            ("busy", "node-stays", "stays.", "It is not empty. Toy moves no pod."),
            ("idle", "node-goes", "is due to go.", "It is empty."),
            ("fixed", "node-stays", "stays. To see whether", "It is in no pool of Toy."),
        ],
    )
    def test_explain_gives_its_autoscaler_s_reasons(self, name, code, says, message):
        answer = ask("explain", self.CLUSTER, f"node/{name}")
        assert (answer.verdict, [(each.code, each.message) for each in answer.findings]) == (
            "ok",
            [(code, message)],
        )
        assert headline(answer).startswith(f"Node/{name} {says}")

    def test_it_is_judged_after_the_change(self):
        assert found(ask("explain", self.CLUSTER, "no/busy", delete="pod/a"))[0][0] == "node-goes"
        assert (
            ask("explain", self.CLUSTER, "no/busy", delete="node/busy").findings[0].message
            == "It is deleted."
        )

    def test_shrinking_lists_what_goes_and_stays(self):
        answer = ask("size", self.CLUSTER, shrink=True, autoscaler=True)
        assert headline(answer) == "Toy would remove 1 of 3 nodes: 1 fewer t.large, about $0.19 an hour less."
        told = as_json(answer)
        assert (told["remove"], told["hourlySaving"]) == (["idle"], 0.19)
        assert [each["node"] for each in told["kept"]] == ["busy", "fixed"]

    def test_what_the_autoscaler_cannot_tell_is_unknown(self):
        cluster = [node("n0", labels={POOL: "main", "toy.example/vague": "1"}), toy()]
        assert ask("explain", cluster, "node/n0").verdict == "unknown"
        assert ask("size", cluster, shrink=True, autoscaler=True).verdict == "unknown"

    @pytest.mark.parametrize(
        ("cluster", "options", "problem"),
        [
            ([node("n0")], {"shrink": True}, "shows no node autoscaler"),
            (CLUSTER, {}, "about the nodes that it removes"),
            (CLUSTER, {"shrink": True, "selector": "a=b"}, "chooses the nodes itself"),
        ],
    )
    def test_a_question_that_it_cannot_answer(self, cluster, options, problem):
        with pytest.raises(bayplan.InputError, match=problem):
            ask("size", cluster, autoscaler=True, **options)


def test_a_node_that_the_change_has_removed_cannot_be_drained():
    retire = 'node/n0={"metadata":{"labels":{"toy.example/retire":"now"}}}'
    with pytest.raises(bayplan.InputError, match="Toy removes n0 before its turn, as Retired"):
        ask("drain", [own("n0"), own("n1"), toy()], "n0", patch=retire)
