"""The workloads for which a change may have set a trap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from bayplan.controllers.autoscaling.bounds import all_bounds
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS
from bayplan.objects.kinds import is_custom
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget, ResourceQuota
from bayplan.objects.resources import pod_requests
from bayplan.objects.workloads import CronJob, DaemonSet, Deployment, StatefulSet
from bayplan.simulation.clients.apply import Applied
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import is_subject, pods_of_subject, status_of, subject_of
from bayplan.simulation.world import World
from bayplan.store import Store

# The kinds that have a say in the next pod of any workload in their namespace, or in the cluster.
_OF_A_NAMESPACE = frozenset(("LimitRange", "Namespace", "PersistentVolumeClaim", "ResourceQuota"))
_OF_THE_CLUSTER = frozenset(
    (
        *("Node", "PersistentVolume", "PriorityClass", "RuntimeClass", "StorageClass", "CSIDriver"),
        *("MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
        *("ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
        "DeviceClass",
    )
)
_ROLLING = Deployment, StatefulSet, DaemonSet
# These matter only when they go.
_NEEDED = ("ServiceAccount", "ResourceClaimTemplate")


def touched_by(run: Run) -> tuple[list[str], list[str]]:
    """The refs of those that the change names, and of the others. Of these, its neighbours come first."""
    store = run.world.store
    altered = (each for each in run.applied if each.action != "unchanged" and not _only_rolls(run, each))
    written = [each.after for each in altered if isinstance(each.after, Object)]
    deleted = [obj for obj in run.journal.deleted.values() if not store.find(*obj.identity)]
    named = [subject for obj in written for subject in _named_by(run, obj)]
    namespaces = {_namespace(obj) for obj in (*written, *deleted) if obj.kind in _OF_A_NAMESPACE}
    namespaces |= {_namespace(obj) for obj in deleted if obj.kind in _NEEDED}
    # What one workload takes of a quota, the others lack.
    namespaces |= {it for it in map(_namespace, named) if store.in_namespace(ResourceQuota, it)}
    neighbours = [subject for name in sorted(namespaces) for subject in _workloads(store, name)]
    is_wide = any(map(_bears_on_all, (*written, *deleted)))
    others = _workloads(store, None, first=_naming(written, deleted)) if is_wide else ()
    first = dict.fromkeys(each.ref for each in named)
    return list(first), list(dict.fromkeys(it.ref for it in (*neighbours, *others) if it.ref not in first))


def _only_rolls(run: Run, applied: Applied) -> bool:
    """Whether all its pods have been replaced by ones of the same size and rules, as for a new image.

    What fails after that did so before, or hangs on where ties have put the pods.
    """
    old, new = applied.before, applied.after
    if not isinstance(old, _ROLLING) or not isinstance(new, _ROLLING):
        return False
    return not status_of(run.world, new).progress.old and _rules(run.before, old) == _rules(run.world, new)


def _rules(world: World, workload: Deployment | StatefulSet | DaemonSet) -> object:
    """How it rolls, and all that the model reads of its pods but for images and annotations."""
    state, template = status_of(world, workload).progress, workload.spec.template
    pace = state.desired, state.ready, state.held, state.strategy, state.max_surge, state.max_unavailable
    spec = template.spec
    containers = [replace(each, image="") for each in (*spec.init_containers, *spec.containers)]
    # Webhooks may have made more of a new annotation than the template shows.
    pods = (pod for pod in pods_of_subject(world.store, workload) if pod.active)
    sizes = {frozenset(pod_requests(pod.spec).items()) for pod in pods}
    return pace, replace(spec, containers=(), init_containers=()), containers, template.metadata.labels, sizes


def _namespace(obj: Object) -> str:
    return obj.metadata.name if obj.kind == "Namespace" else obj.metadata.namespace


def _bears_on_all(obj: Object) -> bool:
    """A custom resource of no namespace may be a pool of nodes."""
    return obj.kind in _OF_THE_CLUSTER or (is_custom(obj.group_kind) and not obj.metadata.namespace)


def _named_by(run: Run, obj: Object) -> Iterator[Object]:
    """The workloads that an object is, owns, guards or scales."""
    store, namespace = run.world.store, obj.metadata.namespace
    if is_subject(subject := subject_of(store, obj)):
        yield subject
    elif isinstance(obj, PodDisruptionBudget):
        yield from _subjects(store, store.select_pods(namespace, obj.spec.selector))
    elif obj.kind == "HorizontalPodAutoscaler" or is_custom(obj.group_kind):
        scaled = (it.target for it in all_bounds(run.world.api, namespace) if it.autoscaler.ref == obj.ref)
        owned = (each for each in store.dependents(obj.metadata.uid) if is_subject(each))
        yield from (subject_of(store, it) for it in (*[store.find(*it) for it in scaled], *owned) if it)


def _subjects(store: Store, pods: Iterable[Pod]) -> Iterator[Object]:
    samples = {pod.metadata.owner_references or pod.key: pod for pod in pods if pod.active}
    return (subject_of(store, pod) for pod in samples.values())


def _naming(*groups: list[Object]) -> set[str]:
    return {obj.metadata.name for group in groups for obj in group}


def _workloads(store: Store, namespace: str | None, first: Iterable[str] = ()) -> list[Object]:
    """Those that have pods, and the CronJobs. Those that use a node or a class of the `first` names lead."""
    pods = store.all(Pod) if namespace is None else store.in_namespace(Pod, namespace)
    names = set(first)
    users = (
        pod
        for pod in pods
        if not names.isdisjoint(
            (pod.spec.node_name, pod.spec.priority_class_name, pod.spec.runtime_class_name)
        )
    )
    jobs = store.all(CronJob) if namespace is None else store.in_namespace(CronJob, namespace)
    found = (*_subjects(store, users), *_subjects(store, pods), *jobs)
    return [each for each in found if type(each) in WORKLOAD_KINDS]
