"""What a cluster shows of its webhooks: pods beside their templates, and workloads beside their manifests."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from bayplan.apiserver.admission.defaults import TEMPLATE_GENERATION, default_pod
from bayplan.apiserver.admission.limit_ranger import fill_resources
from bayplan.apiserver.admission.webhooks.mutations import NO_MUTATION, Amount, Mutation, difference
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import convert, document_of
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Derived, Document, DocumentPart, Object, ObjectMeta
from bayplan.objects.nodes import Toleration
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.policy import PriorityClass, RuntimeClass
from bayplan.objects.resources import is_extended
from bayplan.objects.workloads import (
    ControllerRevision,
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    PodTemplate,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
    is_inferred,
)
from bayplan.snapshot.digests import LAST_APPLIED
from bayplan.store import Store

_LONG_AGO = datetime(1, 1, 1, tzinfo=UTC)
_TEMPLATE_HASH, _REVISION_HASH, _GENERATION = (
    "pod-template-hash",
    "controller-revision-hash",
    "pod-template-generation",
)
_CONTROLLERS_LABELS = (
    *(_TEMPLATE_HASH, _REVISION_HASH, _GENERATION, "statefulset.kubernetes.io/", "apps.kubernetes.io/"),
    *("batch.kubernetes.io/", "topology.kubernetes.io/"),
)
_LIMIT_RANGER = "kubernetes.io/limit-ranger"


class Example(NamedTuple):
    # A pod or a workload, as it is stored and as it was sent.
    stored: Object
    sent: Object
    workload: str
    admitted: datetime
    mutation: Mutation
    # The pod spec that it was sent with.
    given: PodSpec

    @property
    def is_changed(self) -> bool:
        return bool(self.mutation.outline)


def workload_of(obj: Object, store: Store) -> str:
    """The ref of the workload that it is or belongs to, whether or not the store has that."""
    meta = obj.metadata
    if (reference := meta.controller) is None:
        return obj.ref
    owner = store.owner(obj, reference)
    if isinstance(owner, ReplicaSet | Job) and (parent := owner.metadata.controller):
        return f"{parent.kind}/{meta.namespace}/{parent.name}"
    name, _, suffix = reference.name.rpartition("-")
    if reference.kind == "ReplicaSet" and suffix == meta.labels.get(_TEMPLATE_HASH):
        return f"Deployment/{meta.namespace}/{name}"
    return f"{reference.kind}/{meta.namespace}/{reference.name}"


def extended_tolerations(spec: PodSpec) -> list[Toleration]:
    """What the API server's optional plugin ExtendedResourceToleration gives such a pod."""
    containers = (*spec.init_containers, *spec.containers)
    names = {name for each in containers for name in (*each.resources.requests, *each.resources.limits)}
    return [Toleration(name, "Exists", "", "NoSchedule") for name in sorted(filter(is_extended, names))]


class Examples:
    """Of the objects that came from a cluster. `store` holds those alone, and never changes."""

    def __init__(
        self,
        store: Store,
        without_played: Callable[[Pod, Mutation], Mutation],
        through_policies: Callable[[Pod], Pod] | None = None,
    ) -> None:
        self._through_policies = through_policies
        self.store, self._without_played = store, without_played
        self._of_workload: dict[str, list[Example]] = {}

    @cached_property
    def _samples(self) -> dict[str, list[Pod]]:
        """By workload: any one pod of each of its controllers."""
        by_controller = {
            owner.uid: pod
            for pod in self.store.all(Pod)
            for owner in pod.metadata.owner_references
            if owner.controller
        }
        found: dict[str, list[Pod]] = {}
        for pod in by_controller.values():
            found.setdefault(workload_of(pod, self.store), []).append(pod)
        return found

    def of_workload(self, ref: str) -> list[Example]:
        """The newest pod of each of its controllers whose template is known."""
        if ref not in self._of_workload:
            self._of_workload[ref] = list(
                filter(None, (self._example(ref, each) for each in self._samples.get(ref, ())))
            )
        return self._of_workload[ref]

    def of_kind(self, kind: str) -> list[Example]:
        if kind == "Pod":
            return [example for ref in self._samples for example in self.of_workload(ref)]
        return [self._as_applied(each) for each in self.store.of_kind(kind)]

    @cached_property
    def show_added_containers(self) -> bool:
        def count(spec: PodSpec) -> int:
            return len(spec.containers) + len(spec.init_containers)

        suspects = (
            ref
            for ref, pods in self._samples.items()
            for pod in pods
            if (
                count(pod.spec) > 1
                and (template := self._template(pod))
                and count(template.spec) < count(pod.spec)
            )
        )
        return any(example.mutation.added_containers for ref in suspects for example in self.of_workload(ref))

    @cached_property
    def show_extended_tolerations(self) -> bool:
        """Whether the API server runs ExtendedResourceToleration, as those of managed clusters do."""
        return any(
            toleration in pod.spec.tolerations and toleration not in template.spec.tolerations
            for pods in self._samples.values()
            for pod in pods
            for toleration in extended_tolerations(pod.spec)
            if (template := self._template(pod))
        )

    def _example(self, workload: str, sample: Pod) -> Example | None:
        controller = sample.metadata.controller
        batch = self.store.pods_of(controller.uid) if controller else []
        batch.sort(key=_freshness, reverse=True)
        for pod in batch:
            if template := self._template(pod):
                meta = pod.metadata
                given = ObjectMeta(
                    namespace=meta.namespace,
                    generate_name=meta.generate_name,
                    labels=template.metadata.labels,
                    annotations=template.metadata.annotations,
                    owner_references=meta.owner_references,
                )
                sent = self._as_sent(Pod("v1", "Pod", given, spec=template.spec), pod)
                template = PodTemplate(sent.metadata, sent.spec)
                mutation = replace(self._mutation(pod, template.spec), labels=_added_labels(template, batch))
                return Example(
                    pod, sent, workload, _created(pod), self._without_played(pod, mutation), template.spec
                )
        return None

    def _as_sent(self, made: Pod, stored: Pod) -> Pod:
        """What webhooks were sent, after the mutating policies."""
        if self._through_policies is None or (document := self.template_document(stored)) is None:
            return made
        named = replace(made.metadata, name=stored.metadata.name)
        return self._through_policies(replace(made, metadata=named, template=DocumentPart(Derived(document))))

    def _template(self, pod: Pod) -> PodTemplate | None:
        """The one that the pod was made from, if the input has it."""
        holder = self._holder_of_template(pod)
        if isinstance(holder, ControllerRevision):
            return _decoded(self.template_document(pod))
        return None if holder is None else holder.spec.template

    def template_document(self, pod: Pod) -> Document | None:
        """The same, as it is written."""
        holder = self._holder_of_template(pod)
        path = ("data", "spec") if isinstance(holder, ControllerRevision) else ("spec",)
        found = holder and field_at(document_of(holder), *path, "template")
        return found if isinstance(found, dict) else None

    def _holder_of_template(self, pod: Pod) -> Workload | ControllerRevision | None:
        store, labels = self.store, pod.metadata.labels
        owner = store.owner(pod, pod.metadata.controller)
        if owner is None and (ref := workload_of(pod, store)).startswith("Deployment/"):
            owner = store.get(Deployment, ref.removeprefix("Deployment/"))
        if not isinstance(owner, Workload) or isinstance(owner, CronJob) or is_inferred(owner):
            return None
        if _has_current_template(pod, owner):
            return owner
        label = labels.get(_REVISION_HASH)
        name = label if isinstance(owner, StatefulSet) else f"{owner.metadata.name}-{label}"
        return store.get(ControllerRevision, f"{pod.metadata.namespace}/{name}")

    def _mutation(self, pod: Pod, template: PodSpec) -> Mutation:
        """Without what the controllers and the built-in admission plugins do."""
        store, namespace, spec = self.store, pod.metadata.namespace, pod.spec
        given = default_pod(template, namespace, store)
        owner = store.owner(pod, pod.metadata.controller)
        if isinstance(owner, DaemonSet):
            spec = replace(spec, affinity=replace(spec.affinity, node_affinity=given.affinity.node_affinity))
        priority_class = store.get(PriorityClass, spec.priority_class_name)
        if priority_class is None or priority_class.global_default:
            spec = replace(spec, priority_class_name=given.priority_class_name)
        found = difference(given, default_pod(spec, namespace, store))
        # Any LimitRange may have changed since the pod was made.
        defaults = found.amounts and difference(given, fill_resources(given, namespace, store)).amounts
        filled = {each[:3] for each in defaults}

        def is_a_webhooks(amount: Amount) -> bool:
            by_default = amount[:3] in filled or (
                _LIMIT_RANGER in pod.metadata.annotations and amount.before is None
            )
            return not by_default and (pod.metadata.generation <= 1 or is_extended(amount.resource))

        tolerations = [
            each
            for each in found.tolerations
            if not each.key.startswith("node.kubernetes.io/") and each not in extended_tolerations(spec)
        ]
        selector = dict(found.node_selector)
        if given.runtime_class_name:
            runtime = store.get(RuntimeClass, given.runtime_class_name)
            tolerations = [
                each for each in tolerations if runtime and each not in runtime.scheduling.tolerations
            ]
            selector = {
                k: v for k, v in selector.items() if runtime and k not in runtime.scheduling.node_selector
            }
        claims = owner.spec.volume_claim_templates if isinstance(owner, StatefulSet) else ()
        return replace(
            found,
            amounts=tuple(filter(is_a_webhooks, found.amounts)),
            tolerations=tuple(tolerations),
            node_selector=Labels(selector),
            volumes=tuple(
                each for each in found.volumes if all(each.name != one.metadata.name for one in claims)
            ),
        )

    def _as_applied(self, workload: Object) -> Example:
        """Only kubectl's annotation shows what a workload's manifest said."""
        mutation, given = NO_MUTATION, PodSpec()
        if isinstance(workload, Workload) and (text := workload.metadata.annotations.get(LAST_APPLIED)):
            for template in _applied_template(text, workload):
                mutation, given = difference(template.spec, workload.spec.template.spec), template.spec
        # Its template was last admitted when its newest revision was made.
        admitted = max(map(_created, (workload, *self.store.dependents(workload.metadata.uid))))
        return Example(workload, workload, workload_of(workload, self.store), admitted, mutation, given)


def current_maker(store: Store, pod: Pod) -> ReplicaSet | StatefulSet | DaemonSet | Job | None:
    """The pod's controller, if the input has it and it still has the template that the pod was made from."""
    owner = store.owner(pod, pod.metadata.controller)
    if not isinstance(owner, ReplicaSet | StatefulSet | DaemonSet | Job) or is_inferred(owner):
        return None
    return owner if owner.from_cluster and _has_current_template(pod, owner) else None


def _created(obj: Object) -> datetime:
    return obj.metadata.creation_timestamp or _LONG_AGO


def _freshness(pod: Pod) -> tuple[bool, datetime, str]:
    """A pod whose spec was updated, as by a resize, no longer shows what admission did."""
    meta = pod.metadata
    return meta.generation <= 1, meta.creation_timestamp or _LONG_AGO, meta.name


def _has_current_template(pod: Pod, owner: Workload) -> bool:
    labels, meta = pod.metadata.labels, owner.metadata
    if isinstance(owner, ReplicaSet | Job) or meta.generation <= 1:
        return True
    if (
        isinstance(owner, CronJob | ReplicationController)
        or owner.status.observed_generation < meta.generation
    ):
        return False
    if isinstance(owner, StatefulSet):
        return labels.get(_REVISION_HASH) == owner.status.update_revision
    if isinstance(owner, DaemonSet):
        return labels.get(_GENERATION, "") == meta.annotations.get(TEMPLATE_GENERATION)
    return pod.active and 0 < owner.status.updated_replicas == owner.status.replicas


def _added_labels(template: PodTemplate, pods: list[Pod]) -> Labels:
    """A label that only some of the pods have was put there later, as on a database's primary."""
    added = pods[0].metadata.labels.items() - template.metadata.labels.items()
    added = {(key, value) for key, value in added if not key.startswith(_CONTROLLERS_LABELS)}
    return Labels(sorted(added.intersection(*[pod.metadata.labels.items() for pod in pods]) if added else ()))


def _applied_template(annotation: str, workload: Workload) -> Iterator[PodTemplate]:
    path = (
        ("spec", "jobTemplate", "spec", "template") if isinstance(workload, CronJob) else ("spec", "template")
    )
    try:
        template = _decoded(field_at(msgspec.json.decode(annotation), *path))
    except (msgspec.DecodeError, RecursionError):
        return
    if template is not None and template.spec.containers:
        yield template


def _decoded(template: object) -> PodTemplate | None:
    try:
        return convert(template, PodTemplate)
    except msgspec.ValidationError:
        return None
