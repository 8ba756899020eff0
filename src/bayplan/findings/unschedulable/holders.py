"""What holds the room on the node that a pod misses most narrowly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.findings.unschedulable.causes import nearest_first
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.pods import Container, Pod
from bayplan.objects.quantity import readable
from bayplan.objects.resources import pod_requests
from bayplan.results.answers import Finding
from bayplan.results.problems import Problem
from bayplan.scheduler.rejections import Shortage
from bayplan.simulation.subjects import subject_of
from bayplan.store import Store
from bayplan.wording import agree, count, listing

# Of the findings of one answer, which come with the gravest first.
_MOST_FINDINGS = 20
_MOST_HOLDERS = 3


class _Holding(NamedTuple):
    pod: Pod
    amount: int


def with_holders(
    store: Store, findings: Sequence[Finding], problems: Sequence[Problem]
) -> tuple[Finding, ...]:
    """The findings of an answer, with what holds the room. Trials and sweeps need not know."""
    told = list(findings)
    for place, problem in enumerate(problems[:_MOST_FINDINGS]):
        if isinstance(cause := problem.cause, Unplaced) and (more := tuple(_about_room(store, cause))):
            # They follow what the nodes say, and come before what the controller does about it.
            details = told[place].details
            after = max((at for at, each in enumerate(details, 1) if each in cause.details), default=0)
            told[place] = replace(told[place], details=(*details[:after], *more, *details[after:]))
    return tuple(told)


def steady_request(pod: Pod, resource: str) -> int:
    """What its containers and sidecars ask for once it has started."""
    running = (*pod.spec.containers, *[each for each in pod.spec.init_containers if each.sidecar])
    return sum(each.resources.requests.get(resource, 0) for each in running)


def idle_init_container(pod: Pod, resource: str) -> Container | None:
    """The init container for whose sake a pod holds more than its running containers ask for."""
    spec = pod.spec
    if not spec.init_containers or (spec.resources and resource in spec.resources.requests):
        return None
    steady = steady_request(pod, resource)
    larger = (each for each in spec.init_containers if each.resources.requests.get(resource, 0) > steady)
    return max(larger, key=lambda each: each.resources.requests[resource], default=None)


def _about_room(store: Store, cause: Unplaced) -> Iterator[str]:
    judgement = cause.judgement
    if judgement is None or cause.gang or not judgement.rejected:
        return
    node = nearest_first(judgement)[0]
    said = [each.rejection for each in judgement.rejected[node]]
    shortages = [each for each in said if isinstance(each, Shortage) and each.allocatable]
    if len(shortages) < len(said):
        return
    shortage = max(shortages, key=lambda each: 1 - each.free / max(each.wanted, 1))
    if shortage.wanted <= shortage.allocatable:
        pods = sorted((pod for pod in store.pods_on(node) if not pod.finished), key=lambda pod: pod.key)
        held = [_Holding(pod, amount) for pod in pods if (amount := _held(pod, shortage.resource))]
        # An old finding was judged before the change, which may have moved the node's pods.
        if sum(each.amount for each in held) + shortage.wanted > shortage.allocatable:
            yield from _holders(store, node, shortage, held)
    yield from _own_surplus(cause.pods[0], shortage.resource)


def _held(pod: Pod, resource: str) -> int:
    return 1000 if resource == "pods" else pod_requests(pod.spec, pod.status).get(resource, 0)


def _amount(resource: str, millis: int) -> str:
    return count(millis // 1000, "pod") if resource == "pods" else f"{readable(resource, millis)} {resource}"


def _holders(store: Store, node: str, shortage: Shortage, held: Sequence[_Holding]) -> Iterator[str]:
    resource = shortage.resource
    by_workload = Counter[str]()
    for pod, amount in held:
        by_workload[subject_of(store, pod).ref] += amount
    (first, most), *others = by_workload.most_common(_MOST_HOLDERS)
    shares = [f"{first} holds {readable(resource, most)}"]
    shares += [f"{ref} {readable(resource, amount)}" for ref, amount in others]
    yield f"Of the {_amount(resource, shortage.allocatable)} on {node}, {listing(shares)}."
    yield from _unused(held, resource, shortage.wanted - shortage.free)


def _unused(held: Sequence[_Holding], resource: str, lacking: int) -> Iterator[str]:
    """Room that no running container asks for, where it is at least half of what is lacking."""
    leaving = [each for each in held if each.pod.terminating]
    if (amount := sum(each.amount for each in leaving)) * 2 >= lacking:
        names = listing([pod.metadata.name for pod, _ in leaving], 2)
        state = agree(len(leaving), "is Terminating, and holds", "are Terminating, and hold")
        yield f"{names} {state} {_amount(resource, amount)} until gone."
    idle = [
        (container.resources.requests[resource] - steady_request(pod, resource), pod, container)
        for pod, _ in held
        if not pod.terminating and (container := idle_init_container(pod, resource))
    ]
    if sum(each[0] for each in idle) * 2 >= lacking:
        _, pod, container = max(idle, key=lambda each: each[0])
        state = "finished init container" if pod.status.phase == "Running" else "init container"
        kept = _amount(resource, container.resources.requests[resource])
        alike = f" {count(len(idle) - 1, 'more pod')} there {agree(len(idle) - 1, 'does', 'do')} likewise."
        yield (
            f"{pod.metadata.name} keeps {kept} for its {state} {container.name},"
            f" though its containers ask for only {readable(resource, steady_request(pod, resource))}."
        ) + (alike if len(idle) > 1 else "")
    if (amount := sum(pod.spec.overhead.get(resource, 0) for pod, _ in held)) * 2 >= lacking:
        yield f"The pods there hold {_amount(resource, amount)} as the overhead of their RuntimeClass."


def _own_surplus(pod: Pod, resource: str) -> Iterator[str]:
    """Why the pod needs more than its containers seem to."""
    if container := idle_init_container(pod, resource):
        yield f"Its own need is set by its init container {container.name}."
    if overhead := pod.spec.overhead.get(resource):
        yield f"Its own need includes {_amount(resource, overhead)} of overhead for its RuntimeClass."
