"""The objects that Trainer makes of a TrainJob and its runtime."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import NamedTuple

from bayplan.addons.training.child_jobs import pods_at_once
from bayplan.addons.training.operator import owned_by
from bayplan.addons.training.trainer.runtimes import (
    PATCHES,
    mapping_at,
    mappings_at,
    override_field,
    overrides_in,
)
from bayplan.addons.training.views import JobSet, Runtime, TrainJob
from bayplan.apiserver.patches import merge
from bayplan.objects.codec import document_of, to_builtins, view, without_nulls
from bayplan.objects.gangs import API_VERSION, POD_GROUP, PodGroup, PodGroupSpec
from bayplan.objects.maps import ResourceList
from bayplan.objects.meta import Document, Object
from bayplan.objects.quantity import Quantity
from bayplan.objects.resources import add, pod_requests
from bayplan.store import Store

# The name of the training container and, in an MPI runtime, of the workers' replicated job.
NODE = "node"
_STEP, _TRAINER = "trainer.kubeflow.org/trainjob-ancestor-step", "trainer"
INITIALIZERS = {"dataset": "dataset-initializer", "model": "model-initializer"}


class Rendered(NamedTuple):
    job_set: JobSet
    # What its pods need first: their claims and their PodGroup.
    others: tuple[Object, ...]


def render(store: Store, job: TrainJob, runtime: Runtime) -> Rendered:
    """Raises `PatchError` or `msgspec.ValidationError` for an override that does not fit a JobSet."""
    asked = without_nulls(mapping_at(document_of(job), "spec"))
    template = without_nulls(mapping_at(document_of(runtime), "spec", "template"))
    spec, overrides = mapping_at(template, "spec"), list(overrides_in(asked))
    policies = mappings_at(spec, "volumeClaimPolicies")
    claims = [claim for each in policies for claim in mappings_at(each, "templates")]
    spec.pop("volumeClaimPolicies", None)
    for part in mappings_at(spec, "replicatedJobs"):
        for each in overrides:
            if each.part == part.get("name"):
                part["template"] = copy.deepcopy(merge(part.get("template"), each.patch, "Job"))
        _set_size(part, job, runtime)
        _set_programs(part, asked, runtime, merges=override_field(store, job) == PATCHES)
        _add_claims(part, job, claims)
        if runtime.spec.pod_group_policy.coscheduling:
            _inside(part, "template", "spec", "template", "metadata", "labels")[POD_GROUP] = job.metadata.name
    metadata = mapping_at(template, "metadata")
    for patch in mappings_at(asked, PATCHES):
        metadata = merge(metadata, mapping_at(patch, "trainingRuntimeSpec", "template", "metadata"), None)
    job_set = view(
        {
            "apiVersion": "jobset.x-k8s.io/v1alpha2",
            "kind": "JobSet",
            "metadata": _metadata(job, job.metadata.name, metadata),
            "spec": spec | {"suspend": job.spec.suspend},
        },
        job.origin,
    )
    assert isinstance(job_set, JobSet)
    return Rendered(job_set, (*(_claim(job, each) for each in claims), *_group(job, runtime, job_set)))


def takes_resources(part: Document, runtime: Runtime) -> bool:
    """Whether `resourcesPerNode` is for this replicated job."""
    mpi = runtime.spec.ml_policy.mpi
    return _step(part) == _TRAINER or bool(mpi and mpi.run_launcher_as_node and part.get("name") == NODE)


def pod_spec_of(part: Document) -> Document:
    return mapping_at(part, "template", "spec", "template", "spec")


def _step(part: Document) -> object:
    return mapping_at(part, "template", "metadata", "labels").get(_STEP)


def _inside(document: Document, *path: str) -> Document:
    """The mapping at a path, which is made if it is not there."""
    for name in path:
        document[name] = mapping_at(document, name)
        document = document[name]
    return document


def _metadata(job: TrainJob, name: str, written: Document) -> Document:
    kept = {field: written[field] for field in ("labels", "annotations") if field in written}
    metadata: Document = to_builtins(owned_by(job, name)) | kept
    return metadata


def _set_size(part: Document, job: TrainJob, runtime: Runtime) -> None:
    spec, policy, asked = (
        _inside(part, "template", "spec"),
        runtime.spec.ml_policy,
        job.spec.trainer.num_nodes,
    )
    is_trainer = _step(part) == _TRAINER
    pods = policy.num_nodes if is_trainer else spec.get("parallelism", 1)
    if asked is not None and policy.mpi is None and is_trainer:
        pods = asked
    elif asked is not None and policy.mpi is not None and part.get("name") == NODE:
        pods = max(asked - 1, 1) if policy.mpi.run_launcher_as_node else asked
    spec["parallelism"] = spec["completions"] = pods
    if is_trainer or _step(part) in INITIALIZERS.values():
        part["replicas"] = 1


def _set_programs(part: Document, asked: Document, runtime: Runtime, *, merges: bool) -> None:
    trainer, step = mapping_at(asked, "trainer"), _step(part)
    for container in mappings_at(pod_spec_of(part), "containers"):
        name = container.get("name")
        if name == NODE and step == _TRAINER:
            container |= {field: trainer[field] for field in ("image", "command", "args") if field in trainer}
        if name == NODE and takes_resources(part, runtime):
            _add_variables(container, trainer)
            if resources := mapping_at(trainer, "resourcesPerNode"):
                container["resources"] = merge(container.get("resources") if merges else {}, resources, None)
        for field, initializer in INITIALIZERS.items():
            if name == step == initializer:
                source = mapping_at(asked, "initializer", field)
                _add_variables(container, source)
                if secret := source.get("secretRef"):
                    container["envFrom"] = [*mappings_at(container, "envFrom"), {"secretRef": secret}]


def _add_variables(container: Document, source: Document) -> None:
    if added := mappings_at(source, "env"):
        by_name = {str(each.get("name")): each for each in (*mappings_at(container, "env"), *added)}
        container["env"] = list(by_name.values())


def _add_claims(part: Document, job: TrainJob, claims: list[Document]) -> None:
    """Give the pods a volume for each of the JobSet's claims that a container mounts."""
    spec = pod_spec_of(part)
    containers = (*mappings_at(spec, "containers"), *mappings_at(spec, "initContainers"))
    mounted = [mount.get("name") for each in containers for mount in mappings_at(each, "volumeMounts")]
    for claim in claims:
        if (name := mapping_at(claim, "metadata").get("name")) in mounted:
            volume = {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{job.metadata.name}"}}
            spec["volumes"] = [*mappings_at(spec, "volumes"), volume]


def _claim(job: TrainJob, template: Document) -> Object:
    written = mapping_at(template, "metadata")
    metadata = _metadata(job, f"{written.get('name')}-{job.metadata.name}", written)
    spec = mapping_at(template, "spec")
    return view({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})


def _group(job: TrainJob, runtime: Runtime, job_set: JobSet) -> Iterator[PodGroup]:
    """Its members are the pods of one Job of each part, the initializers too."""
    if (policy := runtime.spec.pod_group_policy.coscheduling) is None:
        return
    total: dict[str, Quantity] = {}
    for part in job_set.spec.replicated_jobs:
        requests = pod_requests(part.template.spec.template.spec)
        add(
            total,
            {name: Quantity(each * pods_at_once(part), each.notation) for name, each in requests.items()},
        )
    members = sum(map(pods_at_once, job_set.spec.replicated_jobs))
    spec = PodGroupSpec(members, ResourceList(total), policy.schedule_timeout_seconds)
    yield PodGroup(API_VERSION, "PodGroup", owned_by(job, job.metadata.name), spec=spec)
