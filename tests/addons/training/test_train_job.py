import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.objects.codec import to_builtins
from bayplan.objects.gangs import PodGroup
from bayplan.objects.storage import PersistentVolumeClaim
from tests.addons.training.jobs import counts, job_set, live_pods, part, runtime, step, train_job
from tests.support.builders import dumped, node, nodes, obj, pod_spec, running, write
from tests.support.operated import owned

REF = "TrainJob/default/llm"
GPU_TAINT = {"key": "gpu", "effect": "NoSchedule"}


def overrides(field, **pod):
    job = {"name": "node", "template": {"spec": {"template": {"spec": pod}}}}
    entry = {
        "runtimePatches": {
            "manager": "example.com/team",
            "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [job]}}},
        },
        "podTemplateOverrides": {"targetJobs": [{"name": "node"}], "spec": pod},
        "podSpecOverrides": {"targetJobs": [{"name": "node"}], **pod},
    }
    return {field: [entry[field]]}


FIELDS = pytest.mark.parametrize("field", ["runtimePatches", "podTemplateOverrides", "podSpecOverrides"])


def plan(cluster, *change, **options):
    return bayplan.plan(bayplan.load(*cluster), list(change), seed=0, **options)


def proved(cluster, job, finding):
    """The summaries of the fixes that edit the TrainJob, each of which must replay."""
    found = [fix for fix in finding.fixes if any("llm" in each for each in fix.args)]
    for fix in found:
        assert plan(cluster, job, *fix.objects, patch=fix.args[1::2]).verdict == "ok"
    return " ".join(fix.summary for fix in found)


def test_the_job_is_laid_over_its_runtime():
    trainer = {"numNodes": 3, "image": "llm:2", "resourcesPerNode": {"requests": {"cpu": "3"}}}
    answer = plan([*nodes(), runtime(step(memory="1Gi"))], train_job(trainer))
    assert (answer.verdict, counts(answer), answer.not_modelled) == ("ok", [(REF, 3, 3, 0)], ())
    for name, pod in live_pods(answer).items():
        (container,) = pod.spec.containers
        assert name.startswith("llm-node-0-")
        assert (container.image, to_builtins(container.resources.requests)) == (
            "llm:2",
            {"cpu": "3", "memory": "1Gi"},
        )


def test_a_runtime_that_comes_with_the_job_gives_its_size():
    job = train_job(runtimeRef={"name": "torch-distributed", "kind": "TrainingRuntime"})
    other = runtime(namespace="default")
    other["metadata"]["name"] = "other"
    assert counts(plan([*nodes(), other], job, runtime(namespace="default"))) == [(REF, 2, 2, 0)]


@pytest.mark.parametrize(("as_node", "pods"), [(True, 4), (False, 5)])
def test_an_mpi_launcher_may_be_one_of_the_nodes(as_node, pods):
    policy = {"numNodes": 1, "mpi": {"runLauncherAsNode": as_node}}
    mpi = runtime(step(ancestor=None), step("launcher"), mlPolicy=policy)
    assert counts(plan([*nodes(), mpi], train_job({"numNodes": 4}))) == [(REF, pods, pods, 0)]


def test_initializers_finish_first_and_share_a_claim():
    mounts = [{"name": "initializer", "mountPath": "/workspace"}]
    needs = {"dependsOn": [{"name": "dataset-initializer", "status": "Complete"}]}
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = {"volumeClaimPolicies": [{"templates": [{"metadata": {"name": "initializer"}, "spec": spec}]}]}
    steps = (
        step("dataset-initializer", "dataset-initializer", mounts=mounts),
        step(fields=needs, mounts=mounts),
    )
    volume = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": "/d"}}
    cluster = [*nodes(), runtime(*steps, job_set=claims), obj("v1", "PersistentVolume", "d", spec=volume)]
    answer = plan(cluster, train_job(initializer={"dataset": {"storageUri": "hf://a/b"}}))
    assert (answer.verdict, counts(answer)) == ("ok", [(REF, 2, 2, 0)])
    assert (
        answer.played.world.store.get(PersistentVolumeClaim, "default/initializer-llm").spec.volume_name
        == "d"
    )


def test_a_gang_binds_all_or_none():
    gang = runtime(step(cpu="3"), podGroupPolicy={"coscheduling": {}})
    answer = plan([*nodes(), gang], train_job({"numNodes": 4}))
    assert counts(answer) == [(REF, 4, 0, 4)]
    assert [(each.code, each.object) for each in answer.findings] == [("gang-unschedulable", REF)]
    assert answer.played.world.store.get(PodGroup, "default/llm").spec.min_member == 4


def test_a_request_is_cut_in_the_train_job():
    cluster, job = [*nodes(), runtime()], train_job({"resourcesPerNode": {"requests": {"cpu": "5"}}})
    (finding,) = plan(cluster, job).findings
    assert (finding.code, finding.object) == ("unschedulable", REF)
    assert "Lower the cpu request" in proved(cluster, job, finding)


def test_fewer_nodes_are_offered():
    cluster = [*nodes(resources={"nvidia.com/gpu": "1"}), runtime()]
    job = train_job({"numNodes": 4, "resourcesPerNode": {"limits": {"nvidia.com/gpu": "1"}}})
    assert "numNodes from 4 to 3" in proved(cluster, job, plan(cluster, job).findings[0])


@FIELDS
def test_an_override_places_the_pods_and_is_corrected_where_it_is(field):
    cluster = [node("n0"), node("n1", labels={"pool": "training"}), runtime()]
    answer = plan(cluster, train_job(**overrides(field, nodeSelector={"pool": "training"})))
    assert {pod.spec.node_name for pod in live_pods(answer).values()} == {"n1"}
    job = train_job(**overrides(field, nodeSelector={"pool": "trainig"}))
    assert "training" in proved(cluster, job, plan(cluster, job).findings[0])


def test_a_toleration_is_added_to_every_part():
    cluster, job = [node("n0", taints=[GPU_TAINT]), runtime(step(), step("launcher", None))], train_job()
    assert "olerat" in proved(cluster, job, plan(cluster, job).findings[0])


def test_a_missing_runtime_is_refused_only_if_runtimes_were_read():
    job = train_job(runtimeRef={"name": "torch-distributd"})
    assert plan(nodes(), job).verdict == "unknown"
    cluster = [*nodes(), runtime()]
    (finding,) = plan(cluster, job).findings
    assert (finding.code, finding.object) == ("object-refused", REF)
    assert "torch-distributed" in proved(cluster, job, finding)


@pytest.mark.parametrize(
    "job",
    [
        train_job(initializer={"model": {"storageUri": "hf://a/b"}}),
        train_job({"env": [{"name": "PET_NNODES", "value": "2"}]}),
        train_job(**overrides("runtimePatches", containers=[{"name": "other"}])),
        train_job(managedBy="example.com/other"),
    ],
)
def test_the_webhook_refuses(job):
    assert [each.code for each in plan([*nodes(), runtime()], job).findings] == ["object-refused"]


@pytest.mark.parametrize(
    "spec", [{"podGroupPolicy": {"volcano": {}}}, {"mlPolicy": {"flux": {"numProcPerNode": 1}}}]
)
def test_what_is_not_played_is_unknown(spec):
    assert plan([*nodes(), runtime(**spec)], train_job()).verdict == "unknown"


def test_it_is_resumed_where_its_new_patch_says():
    cluster = [node("n0"), node("n1", labels={"pool": "a"}), runtime(), train_job(suspend=True)]
    answer = plan(
        cluster, train_job(suspend=False, **overrides("runtimePatches", nodeSelector={"pool": "a"}))
    )
    assert [pod.spec.node_name for pod in live_pods(answer).values()] == ["n1", "n1"]
    assert not live_pods(plan([*nodes(), runtime(), train_job()], train_job(suspend=True)))


def test_its_trainer_cannot_change():
    answer = plan([*nodes(), runtime(), train_job({"numNodes": 1})], train_job({"numNodes": 2}))
    assert [each.code for each in answer.findings] == ["object-refused"]


def test_a_drain_moves_its_pods():
    answer = bayplan.drain(bayplan.load(*nodes(), runtime(), train_job({"numNodes": 3})), "n0", seed=0)
    assert (answer.verdict, counts(answer)) == ("ok", [(REF, 3, 3, 0)])


def test_a_dump_without_its_job_set_gets_no_second_set_of_pods():
    job = dumped(train_job()) | {"status": {"jobsStatus": [{"name": "node", "active": 1}]}}
    assert not live_pods(plan([*nodes(), dumped(runtime()), job]))


def test_a_snapshot_plays_it_and_keeps_no_secret(tmp_path):
    secret = {"env": [{"name": "TOKEN", "value": "hunter2"}]}
    trainer = {"args": ["--key=hunter2"], "command": ["run", "hunter2"], "numNodes": 3, **secret}
    job = train_job(trainer, initializer={"dataset": {"storageUri": "s3://me:hunter2@b", **secret}})
    steps = step("dataset-initializer", "dataset-initializer"), step()
    dump, saved = write(tmp_path / "dump.json", *nodes(), runtime(*steps), job), tmp_path / "snapshot.json"
    assert CliRunner().invoke(command, ["snapshot", "-c", str(dump), str(saved)]).exit_code == 0
    assert "hunter2" not in saved.read_text()
    assert counts(bayplan.drain(bayplan.load(saved), "n0", seed=0)) == [(REF, 4, 4, 0)]


def test_explain_makes_the_pods_of_a_job_that_has_none_yet():
    answer = bayplan.explain(bayplan.load(node("n0"), runtime(step(cpu="9")), train_job()), "trainjob/llm")
    assert [(each.code, each.object) for each in answer.findings] == [("unschedulable", REF)]


@pytest.mark.parametrize("left_out", ["", "JobSet", "ClusterTrainingRuntime"])
def test_a_dumped_job_is_the_workload_of_its_pods(left_out):
    job = dumped(train_job({"numNodes": 1})) | {"status": {"jobsStatus": [{"name": "node", "active": 1}]}}
    labels = {"jobset.sigs.k8s.io/jobset-name": "llm", "jobset.sigs.k8s.io/replicatedjob-name": "node"}
    made = owned(job_set(part("node"), name="llm"), job)
    template = {"metadata": {"labels": labels}, "spec": pod_spec(restartPolicy="OnFailure")}
    spec = {"parallelism": 1, "completions": 1, "selector": {"matchLabels": labels}, "template": template}
    child = owned(obj("batch/v1", "Job", "llm-node-0", "default", labels, spec=spec), made)
    pod = owned(running("llm-node-0-abcde", "n0", labels=labels, restartPolicy="OnFailure"), child)
    objects = [each for each in (dumped(runtime()), job, made, child, pod) if each["kind"] != left_out]
    answer = bayplan.drain(bayplan.load(*nodes(), *objects), "n0", seed=0)
    assert (answer.verdict, counts(answer)) == ("ok", [(REF, 1, 1, 0)])
