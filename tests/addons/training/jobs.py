"""Documents of training jobs."""

from bayplan.objects.pods import Pod
from tests.support.builders import obj, pod_spec

TRAINER_API = "trainer.kubeflow.org/v1alpha1"
_SHAPES = {
    "TFJob": ("tfReplicaSpecs", "tensorflow"),
    "PyTorchJob": ("pytorchReplicaSpecs", "pytorch"),
    "MPIJob": ("mpiReplicaSpecs", "mpi"),
}


def role(replicas=None, restart=None, **spec):
    given = {"replicas": replicas, "restartPolicy": restart, "template": {"spec": pod_spec(**spec)}}
    return {key: value for key, value in given.items() if value is not None}


def kubeflow(kind, roles, name="train", version="v1", **spec):
    field, container = _SHAPES[kind]
    for each in roles.values():
        each["template"]["spec"]["containers"][0]["name"] = container
    return obj(f"kubeflow.org/{version}", kind, name, "default", spec={field: roles, **spec})


def part(name, replicas=1, pods=1, fields=None, job=None, **spec):
    """`fields` go into the replicated job, and `job` into its Job's spec."""
    template = {
        "parallelism": pods,
        "completions": pods,
        "template": {"spec": pod_spec(**spec)},
        **(job or {}),
    }
    return {"name": name, "replicas": replicas, "template": {"spec": template}, **(fields or {})}


def job_set(*parts, name="train", **spec):
    return obj("jobset.x-k8s.io/v1alpha2", "JobSet", name, "default", spec={"replicatedJobs": parts, **spec})


def live_pods(answer):
    """By name."""
    return {pod.metadata.name: pod for pod in answer.played.world.store.all(Pod) if pod.active}


def counts(answer):
    return [(each.ref, each.desired, each.ready, each.pending) for each in answer.workloads]


def step(name="node", ancestor="trainer", fields=None, mounts=(), **spec):
    written = pod_spec(**spec)
    written["containers"][0] |= {"name": "node" if name == "launcher" else name, "volumeMounts": list(mounts)}
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": ancestor} if ancestor else {}
    template = {"metadata": {"labels": labels}, "spec": {"template": {"spec": written}}}
    return {"name": name, "template": template, **(fields or {})}


def runtime(*steps, namespace=None, job_set=None, **spec):
    template = {"spec": {"replicatedJobs": list(steps or [step()]), **(job_set or {})}}
    kind = "TrainingRuntime" if namespace else "ClusterTrainingRuntime"
    policy = {"numNodes": 2, "torch": {}}
    return obj(
        TRAINER_API,
        kind,
        "torch-distributed",
        namespace,
        spec={"mlPolicy": policy, "template": template, **spec},
    )


def train_job(trainer=None, **spec):
    spec = {"runtimeRef": {"name": "torch-distributed"}, "trainer": trainer or {}, **spec}
    return obj(TRAINER_API, "TrainJob", "llm", "default", spec=spec)
