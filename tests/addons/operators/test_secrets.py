"""No secret of an operator's resource reaches a snapshot or an answer."""

import copy
import json

import pytest

from tests.addons import test_argo_rollouts as argo
from tests.addons.operators import installed
from tests.addons.operators.installed import NODES, changed, needs
from tests.addons.stateful.clusters import LONGHORN
from tests.addons.training.jobs import runtime, step, train_job
from tests.snapshot.shop import MARKER
from tests.snapshot.snapshots import run, taken
from tests.support.builders import dumped, node, obj, with_meta, write
from tests.support.operated import members, resource

URL = f"s3://me:{MARKER}@backups/"
ENV = [{"name": "PASSWORD", "value": MARKER}]
SIDECAR = {"name": "helper", "image": "a", "env": ENV, "args": [f"--key={MARKER}"], "command": [MARKER]}
STATUS = {"conditions": [{"type": "Ready", "status": "False", "message": f"cannot reach {URL}"}]}
CEPH = "ceph.rook.io/v1"
QUEUE = resource(size=3, resources=needs("1"))
COPIES = {
    "spec.size": "replicas",
    "spec.resources": "container.resources",
    "spec.extraEnv": "container.env",
    "spec.server.flags": "container.args",
    "spec.entrypoint": "container.command",
    "spec.podAnnotations": "annotations",
    "spec.sidecars": "pod.containers",
}
TABLE = {"operators": [{"kind": "Queue.example.com", "makes": "Pods", "copies": COPIES}]}


def _with(document, **spec):
    return document | {"spec": document["spec"] | spec, "status": STATUS}


def _elastic(cpu):
    data = installed.node_set("data", 3, cpu) | {"config": {"s3.secret_key": MARKER}}
    data["podTemplate"]["spec"]["containers"][0]["env"] = ENV
    return _with(installed.ELASTIC, nodeSets=[installed.node_set("master", 1), data])


def _prometheus(cpu):
    thanos = {"additionalArgs": [{"name": "token", "value": MARKER}]}
    return _with(
        installed.PROMETHEUS,
        resources=needs(cpu),
        remoteWrite=[{"url": URL}],
        containers=[SIDECAR],
        thanos=thanos,
        podMetadata={"annotations": {"example.com/key": MARKER}},
    )


def _postgres(cpu):
    return _with(
        installed.POSTGRES,
        resources=needs(cpu),
        env=ENV,
        externalClusters=[{"name": "old", "connectionParameters": {"password": MARKER}}],
        bootstrap={"initdb": {"postInitSQL": [f"CREATE USER a PASSWORD '{MARKER}'"]}},
        backup={"barmanObjectStore": {"destinationPath": URL}},
    )


def _pool(cpu):
    options = {"javaSystemProperties": [{"name": "key", "value": MARKER}]}
    template = {"kafkaContainer": {"env": ENV}}
    return _with(installed.POOL, resources=needs(cpu), template=template, jvmOptions=options)


def _queue(cpu):
    return _with(
        QUEUE,
        resources=needs(cpu),
        extraEnv=ENV,
        server={"flags": [f"--key={MARKER}"], "dsn": URL},
        entrypoint=["run", MARKER],
        podAnnotations={"example.com/key": MARKER},
        sidecars=[SIDECAR],
    ) | {"credentials": {"key": MARKER}}


def _rollout(cpu):
    analysis = {"templates": [{"templateName": "errors"}], "args": [{"name": "token", "value": MARKER}]}
    made = argo.rollout(cpu=cpu, steps=[{"setWeight": 25}, {"analysis": analysis}], analysis=analysis)
    made["spec"]["template"]["spec"]["containers"][0]["env"] = ENV
    return made


def _train_job(cpu):
    trainer = {"args": [MARKER], "env": ENV, "resourcesPerNode": needs(cpu)}
    return train_job(trainer, initializer={"model": {"storageUri": URL, "env": ENV}})


def _in(cluster, make):
    """The cluster with the secretive resource, and a manifest of it that asks for too much."""
    own = make("1")
    return [own if each["kind"] == own["kind"] else each for each in cluster], changed(make("5"))


CHANGES = {
    "Prometheus": _in(installed.MONITORING, _prometheus),
    "Cluster": _in(installed.DATABASE, _postgres),
    "KafkaNodePool": _in(installed.BUS, _pool),
    "Elasticsearch": _in(installed.SEARCH, _elastic),
    "Queue": _in([*NODES, QUEUE, *members(QUEUE)], _queue),
    "Rollout": ([node("n0", cpu="14"), *argo.dump(_rollout("1"))], _rollout("5")),
    "TrainJob": ([*NODES, runtime(step("model-initializer", "model-initializer"), step())], _train_job("5")),
}
SAVED = [
    dumped(obj(LONGHORN, "Setting", "backup-target", "default", value=URL)),
    dumped(obj(LONGHORN, "Setting", "node-drain-policy", "default", value=URL)),
    _with(resource("Volume", "v", LONGHORN), fromBackup=URL),
    _with(resource("Replica", "v-1", LONGHORN), backingImage=URL),
    _with(resource("CephBlockPool", "a", CEPH), parameters={"key": MARKER}),
    _with(resource("CephFilesystem", "a", CEPH), dataPools=[{"mirroring": {"peer": URL}}]),
    _with(resource("CephObjectStore", "a", CEPH), gateway={"rgwConfig": {"key": MARKER}}, hosting={"a": URL}),
    _with(resource("CephCluster", "a", CEPH), security={"kms": {"connectionDetails": {"token": MARKER}}}),
    _with(installed.KAFKA, kafka={"config": {"sasl.jaas.config": MARKER}, "listeners": [{"url": URL}]}),
    _with(resource("Alertmanager", "a", "monitoring.coreos.com/v1"), containers=[SIDECAR], externalUrl=URL),
    _with(resource("Kibana", "a", "kibana.k8s.elastic.co/v1"), config={"elasticsearch.password": MARKER}),
    _with(
        resource("AnalysisRun", "a", "argoproj.io/v1alpha1"), metrics=[{"provider": {"web": {"url": URL}}}]
    ),
    *[each for cluster, _ in CHANGES.values() for each in cluster if MARKER in str(each)],
]


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "table.json").write_text(json.dumps(TABLE))
    return "--operator", path


@pytest.mark.parametrize("document", SAVED, ids=lambda each: each["kind"])
def test_a_snapshot_keeps_none(document, table, tmp_path):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(document)}
    saved = taken(tmp_path, *NODES, with_meta(copy.deepcopy(document), annotations=applied), flags=table)
    assert MARKER in str(document)
    assert f'"kind":"{document["kind"]}"' in saved.read_text()


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("kind", CHANGES)
def test_an_answer_and_its_fixes_show_none(kind, is_saved, table, tmp_path):
    cluster, manifest = CHANGES[kind]
    source = taken(tmp_path, *cluster, flags=table) if is_saved else write(tmp_path / "dump.json", *cluster)
    rotated = json.loads(json.dumps(manifest).replace(f'"value": "{MARKER}', f'"value": "{MARKER}-new'))
    asked = "plan", "-c", source, "-f", write(tmp_path / "change.json", rotated), *table, "--seed", "0", "-v"
    outputs = {form: run(*asked, "-o", form).output for form in ("json", "html")}
    (finding,) = (each for each in json.loads(outputs["json"])["findings"] if each["blocking"])
    assert any(kind.lower() in each for fix in finding["fixes"] for each in fix["commands"]), finding
    assert [form for form, text in outputs.items() if MARKER in text] == []
