"""Fixes for a TrainJob, made in the TrainJob. Its runtime is shared, and is left alone."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Set

from msgspec.structs import replace

from bayplan.addons.training.trainer.controller import job_set_of
from bayplan.addons.training.trainer.rendering import NODE, pod_spec_of, takes_resources
from bayplan.addons.training.trainer.runtimes import (
    PATCHES,
    RUNTIMES,
    SPEC_OVERRIDES,
    mapping_at,
    mappings_at,
    override_field,
    overrides_in,
    runtime_of,
)
from bayplan.addons.training.views import REPLICATED_JOB, JobSet, Runtime, TrainJob
from bayplan.apiserver import Refusal
from bayplan.apiserver.patches import merge
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies import admission, placement
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.slips import meant, typo
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, nested, thinned
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document
from bayplan.objects.paths import FieldPath, Item
from bayplan.wording import count

_RESOURCES = ("containers", Item("name", NODE), "resources")
_OVERRIDABLE = ("nodeSelector", "tolerations", "affinity", "schedulingGates", "serviceAccountName")
_CONTAINERS = ("containers", "initContainers")
_MANAGER = "bayplan.local/fix"


class _JobSetContext(FixContext):
    """Shows the core's remedies the JobSet's pod template. Their settings have paths within its spec."""

    def __init__(self, outer: FixContext, job_set: JobSet, runtime: Runtime) -> None:
        super().__init__(outer.run, replace(outer.problem, subject=job_set))
        self._stored, self._outer, self._runtime = job_set, outer, runtime
        parts = mappings_at(document_of(job_set), "spec", "replicatedJobs")
        name = self.sample.metadata.labels.get(REPLICATED_JOB) if self.sample else None
        named = [each for each in parts if each.get("name") == name]
        self._part = (named or [each for each in parts if takes_resources(each, runtime)] or [{}])[0]
        self._template = ("spec", "replicatedJobs", Item("name", self._part.get("name")), "template")
        self._template += ("spec", "template")

    def pod_setting(self, value: object, *path: str | Item) -> Setting:
        return Setting(self.target, path, value)

    def in_train_job(self, remedy: Remedy) -> Remedy | None:
        """None unless it is all about the pods' template, and a TrainJob can say it all."""
        resources: dict[FieldPath, object] = {}
        overridden: dict[FieldPath, object] = {}
        for target, path, value in remedy.settings:
            if (
                target == self.target
                and path[:3] == _RESOURCES
                and takes_resources(self._part, self._runtime)
            ):
                resources[path[3:]] = value
            elif target == self.target and path[0] in _OVERRIDABLE:
                overridden[path] = value
            else:
                return None
        settings = (*self._resources(resources), *self._override(overridden))
        is_whole = len(settings) == bool(resources) + bool(overridden)
        return replace(remedy, settings=settings) if settings and is_whole else None

    def _resources(self, values: dict[FieldPath, object]) -> Iterator[Setting]:
        """All of them are given, as Trainer before 2.3 drops the runtime's once the job sets any."""
        if values and all(values):
            whole = merge(self.written(*_RESOURCES), nested(values), None)
            yield Setting(self._outer.target, ("spec", "trainer", "resourcesPerNode"), whole)

    def _override(self, values: dict[FieldPath, object]) -> Iterator[Setting]:
        job, part = self._outer.subject, str(self._part.get("name"))
        if not values or not isinstance(job, TrainJob):
            return
        given = overrides_in(mapping_at(self._outer.document, "spec"))
        containers = (mappings_at(each.pod_spec, name) for each in given for name in _CONTAINERS)
        if any("env" in container for each in containers for container in each):
            # The patch repeats the whole list, and a variable may hold a secret.
            return
        field, patch = override_field(self.store, job), nested(values)
        entries = copy.deepcopy(mappings_at(self._outer.document, "spec", field))
        wanted = merge({name: self.written(name) for name in patch}, patch, "template.spec")
        _override_part(entries, field, part, wanted, patch.keys())
        # The parts that start later would meet the same taint.
        had = self.written("tolerations") or ()
        if added := [each for each in mappings_at(patch, "tolerations") if each not in had]:
            for other in mappings_at(self.document, "spec", "replicatedJobs"):
                own = mappings_at(pod_spec_of(other), "tolerations")
                if other.get("name") != part and (lacking := [each for each in added if each not in own]):
                    tolerations = {"tolerations": [*own, *lacking]}
                    _override_part(entries, field, str(other.get("name")), tolerations, tolerations.keys())
        yield Setting(self._outer.target, ("spec", field), entries)


def _override_part(entries: list[Document], field: str, part: str, wanted: Document, names: Set[str]) -> None:
    """The job's own override is corrected where it is. What the runtime sets can only be added to."""
    added = dict(wanted)
    own = [each.pod_spec for each in overrides_in({field: entries}) if each.part == part]
    if field == SPEC_OVERRIDES:
        own = [each for each in entries if {"name": part} in mappings_at(each, "targetJobs")]
    for spec in own:
        for name in spec.keys() & names:
            spec[name] = wanted.get(name)
            added.pop(name, None)
    if added:
        entries.append(_entry(field, part, added, len(entries)))


def _entry(field: str, part: str, pod_spec: Document, place: int) -> Document:
    if field != PATCHES:
        return {"targetJobs": [{"name": part}]} | (
            pod_spec if field == SPEC_OVERRIDES else {"spec": pod_spec}
        )
    job = {"name": part, "template": {"spec": {"template": {"spec": pod_spec}}}}
    manager = f"{_MANAGER}-{place}" if place else _MANAGER
    return {"manager": manager, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [job]}}}}


def mend_train_job(context: FixContext, job: TrainJob) -> Iterator[Escalation]:
    runtime, job_set = runtime_of(context.store, job), job_set_of(context.store, job)
    if runtime is None:
        yield from _find_runtime(context, job)
    elif job_set is not None and not context.refused:
        inner = _JobSetContext(context, job_set, runtime)
        for escalation in _for_its_pods(inner):
            if steps := list(filter(None, map(inner.in_train_job, escalation))):
                yield steps
        if isinstance(context.problem.cause, Unplaced | Refusal):
            yield from _fewer_nodes(context, job, runtime)


def _for_its_pods(context: FixContext) -> Iterator[Escalation]:
    cause = context.problem.cause
    if isinstance(cause, Refusal):
        yield from admission.admit(context, cause)
    elif isinstance(cause, Unplaced):
        pod = cause.pods[0]
        judgement = (cause.gang and cause.gang.judgement) or context.run.world.judge(pod)
        yield from placement.unblock(context, pod, judgement)


def _find_runtime(context: FixContext, job: TrainJob) -> Iterator[Escalation]:
    reference, path = job.spec.runtime_ref, ("spec", "runtimeRef")
    for kind, view in RUNTIMES.items():
        found = (each.metadata for each in context.store.all(view))
        names = [each.name for each in found if each.namespace in ("", context.namespace)]
        if kind != reference.kind and reference.name in names:
            yield typo("runtime's kind", reference.kind, kind, Setting(context.target, (*path, "kind"), kind))
        elif kind == reference.kind and (right := meant(reference.name, names)):
            yield typo("runtime", reference.name, right, Setting(context.target, (*path, "name"), right))


def _fewer_nodes(context: FixContext, job: TrainJob, runtime: Runtime) -> Iterator[Escalation]:
    """Down to half of them."""
    now = job.spec.trainer.num_nodes or runtime.spec.ml_policy.num_nodes
    if steps := thinned(range(now - 1, (now - 1) // 2, -1)):
        yield [
            Remedy(
                "fewer nodes",
                "",
                Harm.RULE_DROPPED,
                f"lower numNodes from {now} to {number}",
                f"it trains on {count(number, 'node')}, which takes longer and may change its batch size",
                (Setting(context.target, ("spec", "trainer", "numNodes"), number),),
            )
            for number in steps
        ]
