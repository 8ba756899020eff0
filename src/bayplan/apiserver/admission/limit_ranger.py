"""LimitRanger: a namespace's default requests and limits, and the bounds on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from bayplan.apiserver.refusal import Refusal, aggregate
from bayplan.objects.maps import NO_RESOURCES, ResourceList
from bayplan.objects.meta import Path
from bayplan.objects.pods import Container, PodSpec
from bayplan.objects.policy import LimitRange, LimitRangeItem
from bayplan.objects.quantity import Quantity
from bayplan.objects.resources import Amounts, pod_limits, pod_requests
from bayplan.objects.storage import PersistentVolumeClaim, ResourceRequirements
from bayplan.store import Store

Breaches = Iterator[tuple[Path, str]]


def _ranges(namespace: str, store: Store) -> list[LimitRange]:
    ranges = store.in_namespace(LimitRange, namespace)
    return ranges and sorted(ranges, key=lambda found: found.metadata.name)


def fill_resources(spec: PodSpec, namespace: str, store: Store) -> PodSpec:
    """Where two ranges give a default, the real server takes either. Here the first by name wins."""
    for limit_range in _ranges(namespace, store):
        requests: dict[str, Quantity] = {}
        limits: dict[str, Quantity] = {}
        for item in limit_range.spec.limits:
            if item.type == "Container":
                requests |= item.default_request
                limits |= item.default
        spec = replace(
            spec,
            containers=tuple([_filled(each, requests, limits) for each in spec.containers]),
            init_containers=tuple([_filled(each, requests, limits) for each in spec.init_containers]),
        )
    return spec


def _filled(container: Container, requests: Amounts, limits: Amounts) -> Container:
    own = container.resources
    filled = ResourceList({**requests, **own.requests}), ResourceList({**limits, **own.limits})
    return replace(container, resources=ResourceRequirements(*filled))


def check_pod_limits(spec: PodSpec, namespace: str, store: Store) -> Refusal | None:
    return _first_breached(namespace, store, lambda item: _pod_breaches(item, spec))


def check_claim_limits(claim: PersistentVolumeClaim, store: Store) -> Refusal | None:
    return _first_breached(claim.metadata.namespace, store, lambda item: _claim_breaches(item, claim))


def _first_breached(
    namespace: str, store: Store, check: Callable[[LimitRangeItem], Breaches]
) -> Refusal | None:
    for limit_range in _ranges(namespace, store):
        if breaches := [breach for item in limit_range.spec.limits for breach in check(item)]:
            message = aggregate(text for _, text in breaches)
            return Refusal(message, "LimitRanger", (limit_range.ref,), breaches[0][0])
    return None


def _pod_breaches(item: LimitRangeItem, spec: PodSpec) -> Breaches:
    if item.type == "Container":
        for field, containers in ("containers", spec.containers), ("initContainers", spec.init_containers):
            for index, container in enumerate(containers):
                own = container.resources
                for text in _out_of_bounds(item, own.requests, own.limits):
                    yield ("spec", field, index, "resources"), text
    elif item.type == "Pod":
        bare = replace(spec, overhead=NO_RESOURCES)
        for text in _out_of_bounds(item, pod_requests(bare), pod_limits(bare)):
            yield ("spec", "containers"), text


def _claim_breaches(item: LimitRangeItem, claim: PersistentVolumeClaim) -> Breaches:
    if item.type != "PersistentVolumeClaim":
        return
    path, requests = ("spec", "resources", "requests"), claim.spec.resources.requests
    for text in _below_minimum(item, requests, NO_RESOURCES):
        yield path, text
    for name, most in item.max.items():
        rule = f"maximum {name} usage per {item.type} is {most}"
        if name not in requests:
            yield path, f"{rule}.  No request is specified"
        elif requests[name] > most:
            yield path, f"{rule}, but request is {requests[name]}"


def _out_of_bounds(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    yield from _below_minimum(item, requests, limits)
    for name, most in item.max.items():
        rule = f"maximum {name} usage per {item.type} is {most}"
        if name not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[name] > most:
            yield f"{rule}, but limit is {limits[name]}"
        elif requests.get(name, 0) > most:
            yield f"{rule}, but request is {requests[name]}"
    for name, ratio in item.max_limit_request_ratio.items():
        rule = f"{name} max limit to request ratio per {item.type} is {ratio}"
        if not requests.get(name):
            yield f"{rule}, but no request is specified or request is 0"
        elif not limits.get(name):
            yield f"{rule}, but no limit is specified or limit is 0"
        elif (found := limits[name] / requests[name]) * 1000 > ratio:
            yield f"{rule}, but provided ratio is {found:f}"


def _below_minimum(item: LimitRangeItem, requests: Amounts, limits: Amounts) -> Iterator[str]:
    for name, least in item.min.items():
        rule = f"minimum {name} usage per {item.type} is {least}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[name] < least:
            yield f"{rule}, but request is {requests[name]}"
        elif limits.get(name, least) < least:
            yield f"{rule}, but limit is {limits[name]}"
