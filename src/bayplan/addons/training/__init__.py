"""Kubeflow's TFJob, PyTorchJob, MPIJob and TrainJob, and JobSet. docs/addons/training.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.training.views import (
    REPLICATED_JOB,
    TRAINER_GROUP,
    ClusterTrainingRuntime,
    JobSet,
    MPIJob,
    PyTorchJob,
    TFJob,
    TrainingRuntime,
    TrainJob,
)
from bayplan.objects.kinds import Kind
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.reads import Reads

_RUN_POLICY = {
    "spec.runPolicy": "suspend cleanPodPolicy backoffLimit activeDeadlineSeconds managedBy"
    " ttlSecondsAfterFinished schedulingPolicy",
    "spec.runPolicy.schedulingPolicy": "minAvailable minResources scheduleTimeoutSeconds queue priorityClass",
}
_TF_JOB = _RUN_POLICY | {"spec": "runPolicy tfReplicaSpecs enableDynamicWorker successPolicy"}
_PYTORCH_JOB = _RUN_POLICY | {
    "spec": "runPolicy pytorchReplicaSpecs nprocPerNode elasticPolicy",
    "spec.elasticPolicy": "minReplicas maxReplicas maxRestarts nProcPerNode standalone"
    " rdzvBackend rdzvConf rdzvHost rdzvId rdzvPort",
}
_MPI_JOB = _RUN_POLICY | {
    "spec": "runPolicy mpiReplicaSpecs slotsPerWorker cleanPodPolicy mainContainer sshAuthMountPath"
    " launcherCreationPolicy mpiImplementation runLauncherAsWorker"
}
_JOB_SET = {
    "spec": "replicatedJobs network successPolicy failurePolicy startupPolicy suspend managedBy"
    " coordinator ttlSecondsAfterFinished",
    "spec.failurePolicy": "maxRestarts rules restartStrategy",
    "spec.replicatedJobs": "name groupName replicas dependsOn template",
}
_TRAINER_API = f"{TRAINER_GROUP}/v1alpha1"
_TRAIN_JOB = {
    "spec": "runtimeRef initializer trainer runtimePatches podTemplateOverrides podSpecOverrides labels"
    " annotations suspend activeDeadlineSeconds managedBy",
    "spec.trainer": "image command args env numNodes resourcesPerNode numProcPerNode",
}
_RUNTIME = {"spec": "mlPolicy podGroupPolicy template", "spec.mlPolicy": "numNodes torch mpi jax xgboost"}


def _finishes(job: Object | None, pod: Pod) -> bool:
    """A training job's pods wait for each other and run on, but for those that others wait to see finish."""
    return isinstance(job, JobSet) and job.spec.awaits_completion_of(pod.metadata.labels.get(REPLICATED_JOB))


def _kind(view: type[Object], api_version: str, understood: dict[str, str]) -> Kind:
    plural = f"{view.__name__.lower()}s"
    return Kind(
        view,
        api_version,
        plural,
        True,
        custom=True,
        owns_pods=True,
        understood=understood,
        job_pod_finishes=_finishes,
    )


def _runtime(view: type[Object], *, namespaced: bool) -> Kind:
    plural = f"{view.__name__.lower()}s"
    return Kind(
        view,
        _TRAINER_API,
        plural,
        namespaced,
        custom=True,
        optional=True,
        understood=_RUNTIME,
        goes_first=True,
    )


ADDON = Addon(
    name="Training jobs",
    follows="Kubeflow's training operator 1.9.0, its MPI operator 0.7.0, its Trainer 2.3.0 and JobSet 0.10.1",
    kinds=(
        _kind(TFJob, "kubeflow.org/v1", _TF_JOB),
        _kind(PyTorchJob, "kubeflow.org/v1", _PYTORCH_JOB),
        _kind(MPIJob, "kubeflow.org/v2beta1", _MPI_JOB),
        _kind(JobSet, "jobset.x-k8s.io/v1alpha2", _JOB_SET),
        _kind(TrainJob, _TRAINER_API, _TRAIN_JOB),
        _runtime(TrainingRuntime, namespaced=True),
        _runtime(ClusterTrainingRuntime, namespaced=False),
    ),
    reads=Reads(
        annotations=("alpha.jobset.sigs.k8s.io/exclusive-topology",),
        secret_fields={
            "rdzvConf": ("value",),
            "elasticPolicy": ("rdzvId",),
            "dataset": ("storageUri",),
            "model": ("storageUri",),
        },
    ),
    behaviour_in="bayplan.addons.training.behaviour",
)
