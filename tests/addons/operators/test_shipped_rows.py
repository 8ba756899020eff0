"""A change to a well-known custom resource reaches its pods, and a fix goes back into the resource."""

import pytest

from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.storage import PersistentVolumeClaim
from tests.addons.operators.installed import (
    BROKERS,
    BUS,
    BUS_BUDGET,
    DATABASE,
    DISKS,
    ELASTIC,
    INSTANCES,
    KAFKA,
    MONITORING,
    NODES,
    POOL,
    POSTGRES,
    PROMETHEUS,
    SEARCH,
    changed,
    needs,
    node_set,
)
from tests.support.answers import ask, row
from tests.support.builders import budget, deployment, obj, workload
from tests.support.operated import members, owned, resource


def plan(cluster, *change, **options):
    return ask("plan", cluster, list(change), **{"fixes": False, **options})


def rows(answer):
    return {
        each.name: (each.desired, each.ready, each.min_ready)
        for each in answer.workloads
        if each.name in moved(answer)
    }


def moved(answer):
    return {ref.rpartition("/")[2] for ref in answer.played.journal.workloads}


def made(answer):
    events = answer.played.events
    return [each.message.rpartition(" ")[2] for each in events if each.message.startswith("Created pod")]


def doubts(answer):
    return " ".join(each.reason for each in answer.not_modelled if each.bears)


def test_prometheus_rolls_its_set():
    answer = plan(MONITORING, changed(PROMETHEUS, resources=needs("2")))
    assert (answer.verdict, made(answer)) == ("ok", ["prometheus-main-1", "prometheus-main-0"])
    answer = plan(MONITORING, changed(PROMETHEUS, resources=needs("5")))
    assert (answer.verdict, answer.findings[0].object) == ("blocked", "StatefulSet/default/prometheus-main")


@pytest.mark.parametrize(
    ("fields", "verdict", "pods"),
    [
        ({"scrapeInterval": "15s", "ruleSelector": {}}, "ok", 0),
        ({"retention": "30d"}, "ok", 2),
        ({"replicas": 3}, "ok", 1),
        ({"shards": 2}, "ok", 2),
        ({"nodeSelector": {"pool": "none"}}, "blocked", 1),
        ({"paused": True, "resources": needs("5")}, "ok", 0),
        ({"hostNetwork": True}, "unknown", 0),
        ({"replicas": "many"}, "unknown", 0),
        ({"containers": "sidecar", "tolerations": 3}, "unknown", 0),
        ({"containers": [{"name": "proxy", "image": "a", "resources": needs("4")}]}, "blocked", 1),
    ],
)
def test_what_a_field_of_prometheus_does(fields, verdict, pods):
    answer = plan(MONITORING, changed(PROMETHEUS, **fields))
    assert (answer.verdict, len(made(answer))) == (verdict, pods)


def test_an_uncovered_field_is_named():
    assert "it changes spec.hostNetwork" in doubts(plan(MONITORING, changed(PROMETHEUS, hostNetwork=True)))


def test_new_storage_restarts_all_of_prometheus_at_once():
    claim = {"spec": {"storageClassName": "disks", "resources": {"requests": {"storage": "5Gi"}}}}
    answer = plan([*MONITORING, DISKS], changed(PROMETHEUS, storage={"volumeClaimTemplate": claim}))
    assert (answer.verdict, rows(answer)) == ("ok", {"prometheus-main": (2, 2, 0)})
    assert len(answer.played.world.store.all(PersistentVolumeClaim)) == 2


def test_a_resource_that_the_dump_lacks_is_compared_with_its_workload():
    cluster = [each for each in MONITORING if each is not PROMETHEUS]
    assert plan(cluster, changed(PROMETHEUS, resources=needs("5"))).verdict == "blocked"
    assert plan([*NODES, DISKS, *INSTANCES], changed(POSTGRES, resources=needs("5"))).verdict == "blocked"


def test_a_workload_that_the_dump_lacks_is_not_made_up():
    answer = plan([*NODES, PROMETHEUS], changed(PROMETHEUS, replicas=3))
    assert (answer.verdict, made(answer)) == ("unknown", [])


@pytest.mark.parametrize(
    ("new", "pods"),
    [
        ([PROMETHEUS], ["prometheus-main-0", "prometheus-main-1"]),
        ([resource("Alertmanager", "a", "monitoring.coreos.com/v1")], ["alertmanager-a-0"]),
        ([POSTGRES], ["db-1", "db-2", "db-3"]),
        ([KAFKA, POOL], ["bus-broker-0", "bus-broker-1", "bus-broker-2"]),
        ([ELASTIC], ["logs-es-data-0", "logs-es-data-1", "logs-es-data-2", "logs-es-master-0"]),
    ],
)
def test_a_new_resource_gets_its_pods(new, pods):
    answer = plan(SEARCH[:5], *map(changed, new))
    ready = sorted(each.name for each in answer.pods if each.ready)
    assert (answer.verdict, doubts(answer), ready) == ("ok", "", pods)


def test_a_hand_written_resource_gets_its_pods():
    answer = ask("plan", [*NODES, changed(PROMETHEUS, resources=needs("5"))], fixes=False)
    assert answer.verdict == "blocked"


def test_a_deleted_pool_takes_its_pods():
    answer = ask("plan", BUS, delete=["kafkanodepool/broker"])
    assert (answer.verdict, answer.played.world.store.all(Pod)) == ("ok", [])
    assert ask("plan", BUS, delete=["kafka/bus"]).verdict == "unknown"


def test_postgres_restarts_its_primary_last():
    answer = plan(DATABASE, changed(POSTGRES, imageName="postgresql:17.5"))
    assert (answer.verdict, made(answer), rows(answer)) == ("ok", ["db-2", "db-1", "db-3"], {"db": (3, 3, 2)})


def test_a_major_release_of_postgres_is_not_played():
    assert "major release" in doubts(plan(DATABASE, changed(POSTGRES, imageName="postgresql:18.1")))


def test_the_init_container_shrinks_with_postgres():
    answer = plan(DATABASE, changed(POSTGRES, resources=needs("500m")))
    specs = [each.spec for each in answer.played.world.store.all(Pod)]
    assert all(each.init_containers[0].resources == each.containers[0].resources for each in specs)


def test_a_further_instance_has_a_claim_of_its_own():
    answer = plan(DATABASE, changed(POSTGRES, instances=4))
    pod = answer.played.world.store.get(Pod, "default/db-4")
    assert (answer.verdict, pod.ready, pod.claim_keys) == ("ok", True, ["default/db-4"])
    assert pod.metadata.labels.get("cnpg.io/instanceRole") == "replica"


def test_the_primary_is_not_scaled_away():
    answer = plan(DATABASE, changed(POSTGRES, instances=1))
    assert [each.metadata.name for each in answer.played.world.store.all(Pod)] == ["db-3"]


def test_postgres_keeps_its_instances_apart_when_required():
    change = changed(POSTGRES, instances=5, affinity={"podAntiAffinityType": "required"})
    answer = plan(DATABASE, change, fixes=True)
    assert answer.verdict == "blocked"
    assert any("podAntiAffinityType" in str(each) for each in answer.findings[0].fixes)


@pytest.mark.parametrize(
    ("size", "expands", "verdict"),
    [("2Gi", True, "ok"), ("2Gi", False, "blocked"), ("500Mi", True, "unknown")],
)
def test_storage_only_grows(size, expands, verdict):
    cluster = [*NODES, DISKS | {"allowVolumeExpansion": expands}, POSTGRES, *INSTANCES]
    answer = plan(cluster, changed(POSTGRES, storage={"size": size, "storageClass": "disks"}))
    assert (answer.verdict, made(answer)) == (verdict, [])


def test_a_pool_rolls_its_pod_set():
    answer = plan(BUS, changed(POOL, resources=needs("2")))
    assert (answer.verdict, rows(answer)) == ("ok", {"bus-broker": (3, 3, 2)})


def test_a_pool_inherits_the_template_of_its_kafka_unless_it_has_one():
    change = changed(KAFKA, kafka={"version": "4.1.0", "template": {"pod": {"priorityClassName": "none"}}})
    assert plan(BUS, change).verdict == "blocked"
    own = POOL | {"spec": POOL["spec"] | {"template": {"pod": {"tolerations": []}}}}
    answer = plan([*NODES, KAFKA, own, *BROKERS], change)
    assert (answer.verdict, made(answer)) == ("ok", [])


def test_a_kafka_without_pools_makes_its_own_pods():
    old = resource("Kafka", "bus", "kafka.strimzi.io/v1beta2", kafka={"replicas": 3})
    pods = members(resource("StrimziPodSet", "bus-kafka", "core.strimzi.io/v1beta2"))
    assert made(plan([*NODES, old, *pods], changed(old, kafka={"replicas": 4}))) == ["bus-kafka-3"]


def test_the_budget_follows_a_pool_that_shrinks():
    assert ask("drain", BUS, "n0", change=[changed(POOL, replicas=2)]).verdict == "ok"


@pytest.mark.parametrize(
    ("more", "verdict"), [([], "blocked"), ([deployment("strimzi-drain-cleaner")], "unknown")]
)
def test_only_the_drain_cleaner_lifts_a_budget_of_strimzi(more, verdict):
    shut = BUS_BUDGET | {"spec": BUS_BUDGET["spec"] | {"minAvailable": 3}}
    assert ask("drain", [*NODES, *BROKERS, shut, *more], "n0").verdict == verdict


def test_a_pod_set_has_no_scale():
    answer = ask("drain", [*NODES, *BROKERS, budget("own", "bus", maxUnavailable=1)], "n0", fixes=False)
    assert "does not implement the scale subresource" in answer.findings[0].message


def test_elasticsearch_rolls_only_the_node_set_that_changes():
    answer = plan(SEARCH, changed(ELASTIC, nodeSets=[node_set("master", 1), node_set("data", 3, "2")]))
    assert (answer.verdict, rows(answer)) == ("ok", {"logs-es-data": (3, 3, 2)})


def test_a_node_set_takes_the_place_of_another():
    answer = plan(SEARCH, changed(ELASTIC, nodeSets=[node_set("master", 1), node_set("hot", 2)]))
    names = sorted(each.metadata.name for each in answer.played.world.store.all(Pod))
    assert (answer.verdict, names) == ("ok", ["logs-es-hot-0", "logs-es-hot-1", "logs-es-master-0"])


@pytest.mark.parametrize(
    ("cluster", "change", "kind"),
    [
        (MONITORING, changed(PROMETHEUS, resources=needs("5")), "prometheus"),
        (MONITORING, changed(PROMETHEUS, nodeSelector={"pool": "dta"}), "prometheus"),
        (DATABASE, changed(POSTGRES, resources=needs("5")), "cluster"),
        (BUS, changed(POOL, resources=needs("5")), "kafkanodepool"),
        (
            SEARCH,
            changed(ELASTIC, nodeSets=[node_set("master", 1), node_set("data", 3, "5")]),
            "elasticsearch",
        ),
    ],
)
def test_a_fix_is_made_in_the_resource_and_replays(cluster, change, kind):
    fixes = plan(cluster, change, fixes=True).findings[0].fixes
    flag, patch = fixes[0].args
    assert (flag, patch.lower().partition(".")[0]) == ("--patch", kind)
    assert plan(cluster, change, patch=[patch]).verdict == "ok"


def test_no_fix_edits_what_an_unknown_operator_owns():
    plain = workload("StatefulSet", "bus", 1, cpu="5")
    assert "--patch" in ask("explain", [NODES[0], plain], "sts/bus").findings[0].fixes[0].args
    [finding] = ask("explain", [NODES[0], owned(plain, resource())], "sts/bus").findings
    assert not any("--patch" in each.args for each in finding.fixes)
    assert finding.fixes or "make any change in Queue/default/bus" in finding.fix_note


def test_explain_plays_the_change_of_a_resource():
    answer = ask(
        "explain", DATABASE, "cluster/db", change=[changed(POSTGRES, instances=4, resources=needs("5"))]
    )
    assert answer.verdict == "blocked"
    assert row(plan(MONITORING, changed(PROMETHEUS, replicas=3)), "prometheus-main").ready == 3


def test_a_manifest_drops_a_node_set_of_a_resource_that_the_dump_lacks():
    cluster = [each for each in SEARCH if each is not ELASTIC]
    answer = plan(cluster, changed(ELASTIC, nodeSets=[node_set("master", 1)]))
    assert [each.metadata.name for each in answer.played.world.store.all(Pod)] == ["logs-es-master-0"]


def test_a_users_budget_counts_the_instances_that_are_left():
    own = budget("own", "", maxUnavailable=1)
    own["spec"]["selector"] = {"matchLabels": {"cnpg.io/cluster": "db"}}
    answer = plan([*DATABASE, own], changed(POSTGRES, instances=2))
    assert answer.played.world.store.get(PodDisruptionBudget, "default/own").status.expected_pods == 2


def test_an_edit_of_an_owned_workload_is_assumed_to_last():
    answer = ask("plan", MONITORING, patch={"sts/prometheus-main": {"spec": {"replicas": 3}}})
    assert any("not to undo the edit of StatefulSet" in each for each in answer.assumptions)


def test_a_new_resource_is_not_refused_for_what_its_operator_would_add():
    strict = obj("v1", "Namespace", "default", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    assert plan([*SEARCH[:5], strict], changed(POSTGRES), changed(PROMETHEUS)).verdict != "blocked"


@pytest.mark.parametrize(
    ("cluster", "change", "pods"),
    [
        (MONITORING, changed(PROMETHEUS, queryLogFile="queries.log"), 2),
        (MONITORING, changed(PROMETHEUS, scrapeFailureLogFile="failures.log"), 2),
        (MONITORING, changed(PROMETHEUS, scrapeInterval="10s"), 0),
        (DATABASE, changed(POSTGRES, monitoring={"tls": {"enabled": True}}), 3),
        (DATABASE, changed(POSTGRES, monitoring={"enablePodMonitor": True}), 0),
        (BUS, changed(POOL, template={"pod": {"dnsPolicy": "Default"}}), 3),
    ],
)
def test_a_setting_that_reaches_the_pods_restarts_them(cluster, change, pods):
    answer = plan(cluster, change)
    assert (answer.verdict, len(made(answer))) == ("ok", pods)
