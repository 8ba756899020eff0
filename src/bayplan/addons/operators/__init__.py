"""Operators that copy fields of a custom resource into workloads or pods. See docs/addons/operators.md."""

from __future__ import annotations

from collections.abc import Mapping

from bayplan.addons.addon import Addon
from bayplan.objects.kinds import Resource
from bayplan.objects.reads import Need, Reads, only_readable

_MONITORING = (
    "replicas image resources nodeSelector affinity tolerations topologySpreadConstraints priorityClassName"
    " schedulerName serviceAccountName securityContext hostNetwork terminationGracePeriodSeconds containers"
    " initContainers volumes volumeMounts podMetadata minReadySeconds updateStrategy storage paused secrets"
    " configMaps"
)
_KAFKA = "replicas image resources storage template"
_ELASTIC = "name count image resources podTemplate volumeClaimTemplates"
# The kinds of known.yaml, with their plurals, and by place the fields that a snapshot leaves readable.
_KINDS = {
    "Prometheus.monitoring.coreos.com": (
        "prometheuses",
        {"spec": f"{_MONITORING} shards thanos", "spec.thanos": "resources"},
    ),
    "Alertmanager.monitoring.coreos.com": ("alertmanagers", {"spec": _MONITORING}),
    "Cluster.postgresql.cnpg.io": (
        "clusters",
        {
            "spec": "instances imageName resources affinity topologySpreadConstraints priorityClassName"
            " schedulerName stopDelay storage walStorage"
        },
    ),
    "Kafka.kafka.strimzi.io": (
        "kafkas",
        {
            "spec": "kafka zookeeper entityOperator",
            "spec.kafka": _KAFKA,
            "spec.zookeeper": _KAFKA,
            "spec.entityOperator": "topicOperator userOperator template",
            "spec.entityOperator.topicOperator": "resources",
            "spec.entityOperator.userOperator": "resources",
        },
    ),
    "KafkaNodePool.kafka.strimzi.io": ("kafkanodepools", {"spec": _KAFKA}),
    "Elasticsearch.elasticsearch.k8s.elastic.co": (
        "elasticsearches",
        {"spec": "image nodeSets", "spec.nodeSets": _ELASTIC},
    ),
    "Kibana.kibana.k8s.elastic.co": ("kibanas", {"spec": _ELASTIC}),
}
KNOWN_KINDS = frozenset(_KINDS)


def reads_of(kinds: Mapping[str, tuple[str, Mapping[str, str]]], annotations: tuple[str, ...] = ()) -> Reads:
    """These kinds are fetched, and a snapshot digests all of their texts but those that reach pods."""
    needs, paths = [], {}
    for kind, (plural, readable) in kinds.items():
        name, _, group = kind.partition(".")
        needs.append(Need(Resource(name, group, plural, True), f"{group}/v1", optional=True))
        paths[kind] = only_readable(readable)
    return Reads(without_view=tuple(needs), secret_paths=paths, annotations=annotations)


ADDON = Addon(
    name="Operators",
    follows="Prometheus Operator 0.93.0, CloudNativePG 1.30.0, Strimzi 1.2.0 and ECK 3.5.0",
    reads=reads_of(_KINDS),
    behaviour_in="bayplan.addons.operators.behaviour",
)
