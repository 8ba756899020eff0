"""What Trainer's webhook and its definition refuse in a TrainJob."""

from __future__ import annotations

import re

from bayplan.addons.training.trainer.rendering import INITIALIZERS, NODE, pod_spec_of
from bayplan.addons.training.trainer.runtimes import (
    PATCHES,
    RUNTIMES,
    mapping_at,
    mappings_at,
    override_field,
    overrides_in,
    runtime_namespace,
    runtime_of,
)
from bayplan.addons.training.views import TRAINER_GROUP, Runtime, TrainJob
from bayplan.apiserver.validation.names import service_name, spelling
from bayplan.apiserver.validation.problems import HIDDEN, Problems, forbidden, invalid, one_of, required
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document
from bayplan.store import Store

_MANAGERS = (f"{TRAINER_GROUP}/trainjob-controller", "kueue.x-k8s.io/multikueue")
_TORCH_VARIABLES = re.compile("PET_(NNODES|NPROC_PER_NODE|NODE_RANK|MASTER_ADDR|MASTER_PORT)")
_OWN_CONTAINERS = (*INITIALIZERS.values(), NODE)


def train_job_problems(job: TrainJob) -> Problems:
    reference = job.spec.runtime_ref
    yield from spelling(service_name, job.metadata.name, "metadata", "name")
    if not reference.name:
        yield required("", "spec", "runtimeRef", "name")
    yield from one_of(reference.kind, tuple(RUNTIMES), "spec", "runtimeRef", "kind")
    yield from one_of(reference.api_group, (TRAINER_GROUP,), "spec", "runtimeRef", "apiGroup")
    yield from one_of(job.spec.managed_by, _MANAGERS, "spec", "managedBy")


def problems_with_runtime(job: TrainJob, store: Store) -> Problems:
    reference = job.spec.runtime_ref
    if runtime := runtime_of(store, job):
        yield from _misfits(job, runtime, override_field(store, job))
    elif reference.name and store.gaps.was_read(reference.kind, runtime_namespace(job)):
        detail = f"the {reference.kind} is not found, and must be created before the TrainJob is"
        yield invalid(reference.name, detail, "spec", "runtimeRef")


def _misfits(job: TrainJob, runtime: Runtime, field: str) -> Problems:
    asked = mapping_at(document_of(job), "spec")
    parts = mappings_at(document_of(runtime), "spec", "template", "spec", "replicatedJobs")
    containers = {str(part.get("name")): _containers(pod_spec_of(part)) for part in parts}
    for source, name in INITIALIZERS.items():
        if source in mapping_at(asked, "initializer") and name not in containers.get(name, ()):
            detail = f"must have a {name} job with a container of that name, as the TrainJob sets a {source}"
            yield invalid(runtime.metadata.name, detail, "spec", "runtimeRef")
    for override in overrides_in(asked):
        if override.part not in containers:
            yield invalid(override.part, "must not have a job that the runtime lacks", "spec", field)
            continue
        for name, container in _containers(override.pod_spec).items():
            if name not in containers[override.part]:
                detail = f"must not have a container that the runtime's job {override.part} lacks"
                yield invalid(name, detail, "spec", field)
            elif container.get("env") and name in _OWN_CONTAINERS:
                yield invalid(HIDDEN, f"must not have envs for the {name} container", "spec", field)
    names = (str(each.get("name")) for each in mappings_at(asked, "trainer", "env"))
    if runtime.spec.ml_policy.torch and (reserved := sorted(filter(_TORCH_VARIABLES.fullmatch, names))):
        yield invalid(HIDDEN, f"must not have reserved envs: {', '.join(reserved)}", "spec", "trainer", "env")


def _containers(pod_spec: Document) -> dict[str, Document]:
    found = (*mappings_at(pod_spec, "containers"), *mappings_at(pod_spec, "initContainers"))
    return {str(each.get("name")): each for each in found}


def train_job_update_problems(old: TrainJob, new: TrainJob) -> Problems:
    before, after = (mapping_at(document_of(each), "spec") for each in (old, new))
    fixed = {
        "runtimeRef": old.spec.runtime_ref == new.spec.runtime_ref,
        "trainer": old.spec.trainer == new.spec.trainer,
        "initializer": mapping_at(before, "initializer").keys() == mapping_at(after, "initializer").keys(),
        "managedBy": old.spec.managed_by == new.spec.managed_by,
        "activeDeadlineSeconds": old.spec.active_deadline_seconds == new.spec.active_deadline_seconds,
    }
    for field in (field for field, is_same in fixed.items() if not is_same):
        yield invalid(HIDDEN, "field is immutable", "spec", field)
    if not (old.spec.suspend or new.spec.suspend) and list(overrides_in(before)) != list(overrides_in(after)):
        field = next((each for each in (*after, *before) if each.endswith("Overrides")), PATCHES)
        yield forbidden("can only be modified when the TrainJob is suspended", "spec", field)
