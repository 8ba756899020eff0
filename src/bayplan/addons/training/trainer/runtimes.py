"""Finding a TrainJob's runtime, and reading the overrides that the job lays over it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from bayplan.addons.training.views import ClusterTrainingRuntime, Runtime, TrainingRuntime, TrainJob
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document
from bayplan.objects.reads import DEFINITION
from bayplan.store import Store

RUNTIMES: dict[str, type[Runtime]] = {
    each.__name__: each for each in (ClusterTrainingRuntime, TrainingRuntime)
}
# The field that holds a job's overrides: since Trainer 2.2, in 2.1 and in 2.0.
PATCHES, TEMPLATE_OVERRIDES, SPEC_OVERRIDES = "runtimePatches", "podTemplateOverrides", "podSpecOverrides"
_OVERRIDE_FIELDS = (PATCHES, TEMPLATE_OVERRIDES, SPEC_OVERRIDES)


class Override(NamedTuple):
    """A strategic merge patch of the Job template of one replicated job."""

    part: str
    patch: Document

    @property
    def pod_spec(self) -> Document:
        return mapping_at(self.patch, "spec", "template", "spec")


def mapping_at(document: Any, *path: str) -> Document:
    found = field_at(document, *path)
    return found if isinstance(found, dict) else {}


def mappings_at(document: Any, *path: str) -> list[Document]:
    found = field_at(document, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def runtime_namespace(job: TrainJob) -> str:
    return job.metadata.namespace if job.spec.runtime_ref.kind == TrainingRuntime.__name__ else ""


def runtime_of(store: Store, job: TrainJob) -> Runtime | None:
    reference, namespace = job.spec.runtime_ref, runtime_namespace(job)
    if (kind := RUNTIMES.get(reference.kind)) is None:
        return None
    found: Runtime | None = store.get(kind, f"{namespace}/{reference.name}" if namespace else reference.name)
    return found


def override_field(store: Store, job: TrainJob) -> str:
    """The one that the job uses, or else the one that the cluster's definition has."""
    fields = mapping_at(document_of(job), "spec")
    if fields.keys().isdisjoint(_OVERRIDE_FIELDS) and (
        definition := store.find(DEFINITION, "trainjobs.trainer.kubeflow.org")
    ):
        for version in mappings_at(document_of(definition), "spec", "versions"):
            fields = mapping_at(version, "schema", "openAPIV3Schema", "properties", "spec", "properties")
    return next((each for each in _OVERRIDE_FIELDS if each in fields), PATCHES)


def overrides_in(spec: Document) -> Iterator[Override]:
    """Those in a TrainJob's spec, in the order in which they are made."""
    for patch in mappings_at(spec, PATCHES):
        for part in mappings_at(patch, "trainingRuntimeSpec", "template", "spec", "replicatedJobs"):
            yield Override(str(part.get("name")), mapping_at(part, "template"))
    for field in TEMPLATE_OVERRIDES, SPEC_OVERRIDES:
        for entry in mappings_at(spec, field):
            rest = {name: value for name, value in entry.items() if name != "targetJobs"}
            template = rest if field == TEMPLATE_OVERRIDES else {"spec": rest}
            for target in mappings_at(entry, "targetJobs"):
                yield Override(str(target.get("name")), {"spec": {"template": template}})
