"""Room that other pods hold: taken from them by priority, or freed from their finished init containers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bayplan.controllers.workloads.daemon_pods import belongs_to_node, target_node
from bayplan.findings.unschedulable.holders import idle_init_container, steady_request
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.requests import size_setting
from bayplan.fixes.remedy import Escalation, Harm, Remedy
from bayplan.objects.meta import Document
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PriorityClass
from bayplan.objects.qos import qos_class
from bayplan.objects.quantity import readable
from bayplan.objects.workloads import DaemonSet
from bayplan.simulation.subjects import subject_of
from bayplan.wording import agree, listing

_NEW_CLASS = "node-daemons"
_PRIORITY_STEP, _HIGHEST_USER_PRIORITY = 1000, 1_000_000_000
_PREEMPTS = "on a full node its pod preempts pods of lower priority"
_LEAST_CPU = 100
_MOST_HOLDERS = 2


def outrank(context: FixContext, pod: Pod, nodes: Sequence[str]) -> Iterator[Escalation]:
    """A daemon's pod has only one node to go to, so others have to make way."""
    if not isinstance(context.subject, DaemonSet):
        return
    store, own = context.store, pod.spec.priority or 0
    waiting = [each for each in context.pods if not each.spec.node_name]
    full = {*nodes, *filter(None, map(target_node, waiting))}
    rivals = (each for node in full for each in store.pods_on(node) if not belongs_to_node(each))
    levels = sorted({max(each.spec.priority or 0, own) for each in rivals if each.active})
    if not (levels := [each for each in levels if each < _HIGHEST_USER_PRIORITY]):
        return
    of_daemons = {each.spec.template.spec.priority_class_name for each in store.all(DaemonSet)}
    usable = {
        each.value: _with_class(context, each.key, f"set priorityClassName to {each.key}")
        for each in store.all(PriorityClass)
        if each.key in {*of_daemons, _NEW_CLASS}
        and each.preemption_policy != "Never"
        and levels[0] < each.value <= _HIGHEST_USER_PRIORITY
    }
    if store.get(PriorityClass, _NEW_CLASS) is None:
        for level in (each for each in levels if each >= max(usable, default=each)):
            value = min(level + _PRIORITY_STEP, _HIGHEST_USER_PRIORITY)
            summary = f"set priorityClassName to {_NEW_CLASS}, a new PriorityClass of value {value}"
            usable[value] = replace(_with_class(context, _NEW_CLASS, summary), objects=(_new_class(value),))
    if usable:
        yield [usable[value] for value in sorted(usable)]


def _with_class(context: FixContext, name: str, summary: str) -> Remedy:
    # Admission refuses a pod whose own number differs from its class's.
    stale = [context.pod_setting(None, "priority")] * (context.spec.priority is not None)
    settings = context.pod_setting(name, "priorityClassName"), *stale
    return Remedy("priority", "", Harm.LOOSER_RULE, summary, _PREEMPTS, settings)


def _new_class(value: int) -> Document:
    metadata = {"name": _NEW_CLASS}
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": metadata,
        "value": value,
    }


def smaller_init_containers(context: FixContext, pod: Pod, node: str) -> Iterator[Escalation]:
    """Cut the cpu of an init container, which its pod holds for life: the pod's own, or a neighbour's.

    Less cpu only slows its start, so it may lose more than half.
    """
    neighbours = sorted((each for each in context.store.pods_on(node) if each.active), key=lambda it: it.key)
    holders = {
        (top := subject_of(context.store, each)).ref: (top, each)
        for each in (*neighbours, pod)
        if idle_init_container(each, "cpu")
    }
    largest = sorted(holders.values(), key=lambda it: (it[0].ref != context.subject.ref, -_idle_cpu(it[1])))
    for subject, sample in largest[:_MOST_HOLDERS]:
        if not isinstance(subject, Pod):
            own = FixContext(context.run, replace(context.problem, subject=subject, cause=sample))
            yield from _halvings(own, sample)


def _idle_cpu(pod: Pod) -> int:
    container = idle_init_container(pod, "cpu")
    return container.resources.requests["cpu"] - steady_request(pod, "cpu") if container else 0


def _halvings(context: FixContext, pod: Pod) -> Iterator[Escalation]:
    written = {each.name for each in context.spec.init_containers if not each.sidecar}
    now = {
        each.name: int(each.resources.requests.get("cpu", 0))
        for each in pod.spec.init_containers
        if each.name in written
    }
    least, size = max(steady_request(pod, "cpu"), _LEAST_CPU), max(now.values(), default=0)
    gives_up = "its pods may start more slowly on a busy node"
    if qos_class(pod.spec) == "Guaranteed":
        gives_up += ", and are no longer Guaranteed"
    steps = []
    while size > least:
        size = max(size // 2, least)
        names = [name for name, amount in now.items() if amount > size]
        which = f"{agree(len(names), 'container', 'containers')} {listing(names)}"
        before = readable("cpu", max(now.values()))
        summary = f"lower the cpu request of the init {which} from {before} to {readable('cpu', size)}"
        settings = tuple(size_setting(context, name, "requests", "cpu", size) for name in names)
        steps.append(Remedy("init request", context.subject.ref, Harm.MARGIN, summary, gives_up, settings))
    if steps:
        yield steps
