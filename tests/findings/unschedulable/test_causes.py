"""What is said of a group of nodes is true of each of them."""

import re

import pytest

import bayplan
from bayplan.findings.unschedulable.causes import group_nodes
from tests.findings.unschedulable.claims import READERS, Claims
from tests.findings.unschedulable.uneven import REQUIRED, generate
from tests.kubelet.config_cases import STATIC
from tests.kubelet.machines import container, pinned, topology
from tests.scheduler.devices.cases import CLASS, claim, machine, request, using
from tests.support.answers import as_json, as_text, ask, on
from tests.support.builders import (
    HOST,
    ZONE,
    anti_affinity,
    deployment,
    node,
    nodes,
    obj,
    pod,
    running,
    workload,
)

SEEDS = range(120)


def check_findings(cluster, answer):
    """Returns the patterns that were read."""
    (judgement,) = answer.judgements
    groups, read = group_nodes(judgement), set()
    assert sorted(name for group in groups for name in group.nodes) == sorted(judgement.rejected)
    for group in groups:
        read |= Claims(cluster, group.nodes).check_sentence(str(group))
    sizes = {f"{group}.": len(group.nodes) for group in groups}
    for finding in answer.findings:
        assert finding.object == "Pod/default/waiting"
        counted = sum(sizes.get(each, 0) for each in finding.details)
        for detail in finding.details:
            if rest := re.fullmatch(r"(\d+) more nodes refuse it for other reasons\.", detail):
                counted += int(rest[1])
        if "allows one such pod" in finding.summary:
            check_hosts_needed(cluster, finding.summary)
            counted += len(groups[0].nodes)
        assert counted == len(cluster.nodes)
    return read


def check_hosts_needed(cluster, summary):
    noun, domains, some = re.search(r"pod per (.+), and (.+) (?:has|each have) (.+)\.", summary).groups()
    key, claims = {"host": HOST, "zone": ZONE}.get(noun, "rack"), Claims(cluster, list(cluster.nodes))
    counts = {each: n for each in claims.values(key) if (n := len(claims.matching("web", key, each)))}
    claims.check_list(domains, counts)
    assert some == ("one" if set(counts.values()) == {1} else "at least one")


def check_table(cluster, answer):
    """The rows of `explain`, in which nodes that say the same share a row."""
    rejected, read = answer.judgements[0].rejected, set()
    for name, blockers in rejected.items():
        read |= {Claims(cluster, [name]).check_clause(each.rejection.detail) for each in blockers}
    rows = as_text(answer).partition("REFUSES IT BECAUSE\n")[2]
    for name, other, more, words in re.findall(
        r"(?m)^  (n\d+)(?: and (n\d+)| and (\d+) more)? +\w+: (.+)", rows
    ):
        for each in filter(None, (name, other)):
            Claims(cluster, [each]).check_clause(words)
        if more:
            assert sum(words == said[0].rejection.detail for said in rejected.values()) >= 1 + int(more)
    return read


def test_each_sentence_is_true_of_every_node_that_it_counts():
    read = set()
    for seed in SEEDS:
        cluster = generate(seed)
        answer = bayplan.explain(bayplan.load(cluster.objects), "pod/waiting")
        try:
            read |= check_findings(cluster, answer) | check_table(cluster, answer)
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{as_text(answer, verbose=True)}")
            raise
    assert read == set(READERS)


def said(objects, change):
    (finding,) = (each for each in ask("plan", objects, change).findings if each.blocking)
    return finding.message


def spread(key):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return [rule | {"labelSelector": {"matchLabels": {"app": "web"}}}]


def web_on(*names, namespace="default"):
    return [
        running(f"web-{index}", name, namespace=namespace, labels={"app": "web"})
        for index, name in enumerate(names)
    ]


@pytest.mark.parametrize(
    ("objects", "spec", "words"),
    [
        pytest.param(
            [*nodes(4), node("b", labels={"pool": "batch"})],
            {"nodeSelector": {"pool": "web"}},
            "On b, n0 and 3 more, nodeSelector needs pool=web; 4 lack that label, and 1 has batch.",
            id="some lack the label",
        ),
        pytest.param(
            [node("a", zone="a"), node("b", zone="b"), node("c", "1m", zone="c"), *web_on("a", "b", "b")],
            {"topologySpreadConstraints": spread(ZONE)},
            "the zones a and b would each have at least 2 matching pods while c has 0; maxSkew is 1.",
            id="two zones are crowded",
        ),
        pytest.param(
            [node("a", "1", "4Gi"), node("b", "2", "1Gi")],
            {"cpu": "3", "memory": "5Gi"},
            "On a and b, it needs 3 cpu and 5Gi memory; each has at most 2 cpu and 4Gi memory free.",
            id="no node is the roomiest",
        ),
        pytest.param(
            [node("a", memory="2049Mi")],
            {"memory": "2050Mi"},
            "On a, it needs 2149580800 memory; the node has 2148532224 free.",
            id="amounts that round to the same",
        ),
    ],
)
def test_the_words(objects, spec, words):
    assert words in said(objects, pod("new", labels={"app": "web"}, **spec))


def test_each_affinity_term_is_told_only_of_the_nodes_that_miss_it():
    terms = [{"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key} for key in ("rack", ZONE)]
    places = {"both": ("a", "r1"), "rack": ("b", "r1"), "zone": ("a", "r2")}
    objects = [node(name, zone=zone, labels={"rack": rack}) for name, (zone, rack) in places.items()]
    objects[0]["spec"]["unschedulable"] = True
    message = said([*objects, *web_on("both")], pod("new", affinity={"podAffinity": {REQUIRED: terms}}))
    assert f"On rack, its pod affinity to app=web matches no pod in {ZONE}=b" in message
    assert "On zone, its pod affinity to app=web matches no pod in rack=r2" in message


def test_devices_are_told_as_a_bound():
    objects = [CLASS, *machine("n0", 1), *machine("n1", 2), claim("mine", request(count=3))]
    assert "needs 3 gpu devices; each has at most 2 free." in said(objects, pod("new", **using("mine")))


def test_a_name_at_the_start_of_a_sentence_keeps_its_case():
    spec = {"accessModes": ["ReadWriteOncePod"], "resources": {"requests": {"storage": "1Gi"}}}
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": spec["accessModes"], "hostPath": {"path": "/a"}}
    mount = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    objects = [
        *nodes(2),
        obj("v1", "PersistentVolume", "disk", spec=volume),
        obj("v1", "PersistentVolumeClaim", "data", "default", spec=spec),
        running("holder", "n0", **mount),
    ]
    assert ". default/holder holds the ReadWriteOncePod claim" in said(objects, pod("new", **mount))


def test_hosts_that_are_also_full_count_as_taken():
    objects = [node("n0"), node("n1", "150m"), *web_on("n0", "n1")]
    message = said(objects, pod("new", labels={"app": "web"}, affinity=anti_affinity("web")))
    assert "needs a third host" in message
    assert "n0 and n1 each have one." in message


def test_a_term_about_another_namespace_is_no_limit_on_its_own_kind():
    affinity = anti_affinity("web")
    affinity["podAntiAffinity"][REQUIRED][0]["namespaces"] = ["other"]
    objects = [node("n0"), obj("v1", "Namespace", "other"), *web_on("n0", namespace="other")]
    message = said(objects, pod("new", labels={"app": "web"}, affinity=affinity))
    assert "finds no node. On n0, its anti-affinity to app=web matches other/web-0" in message


def test_old_pods_are_not_blamed_by_a_term_that_spares_them():
    affinity = anti_affinity("web")
    affinity["podAntiAffinity"][REQUIRED][0]["matchLabelKeys"] = ["pod-template-hash"]
    surge = {"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}}}
    new = deployment("web", 3, affinity=affinity, fields=surge, image="app:2")
    message = said([*nodes(2), deployment("web", 3, fields=surge, **on("n0"))], new)
    assert "allows one such pod per host, and n0 and n1 each have one" in message
    assert "also matches" not in message


def test_the_pod_is_named_where_the_others_may_wait_for_other_reasons():
    objects = [node("small", "1"), node("tight", memory="1Gi")]
    answer = ask("plan", objects, workload("DaemonSet", "agent", cpu="2", memory="2Gi"))
    (finding,) = as_json(answer)["findings"]
    name, place = re.search(r"2 pods find no node, such as (\S+)\. On (\w+),", finding["message"]).groups()
    pods = {each.metadata.name: each for each in answer.played.world.store.pods_on("")}
    assert str(pods[name].spec.affinity.node_affinity.required) == f"metadata.name={place}"


def test_equal_pods_are_not_named():
    assert "2 pods find no node. On n0," in said(nodes(1), deployment("web", 2, cpu="9"))


def test_kubelets_that_refuse_for_different_reasons_are_each_quoted():
    options = {"cpuManagerPolicyOptions": {"full-pcpus-only": "true"}, "reservedSystemCPUs": "0"}
    kubelet = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    objects = [
        *nodes(2, cpu="8"),
        topology("n0", {"cpu": 8}),
        topology("n1", *[{"cpu": 2}] * 4, policy="single-numa-node"),
        pinned("new", container(3)),
    ]
    cluster = bayplan.load(objects, kubelet_config=kubelet | STATIC | options)
    (finding,) = bayplan.explain(cluster, "pod/new").findings
    assert finding.summary == "The kubelet will refuse new with SMTAlignmentError or TopologyAffinityError."
    assert [each[:6] for each in finding.details] == ["On n0,", "On n1,"]


def test_a_pod_on_a_dead_node_is_said_to_count_for_its_zone():
    cluster = [node(f"n{zone}", zone=zone) for zone in "abc"]
    answer = ask("fail", [*cluster, deployment("web", 3, affinity=anti_affinity("web", ZONE))], "na")
    assert "it needs another zone" in answer.findings[0].summary
    assert answer.findings[0].summary.endswith("counting what is left on the dead na.")
