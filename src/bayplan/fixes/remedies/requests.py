"""The largest request that fits, and never less than half."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.slips import NO_LOSS_IF_TYPO
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, thinned
from bayplan.objects.paths import Item
from bayplan.objects.pods import Container, Pod, PodSpec
from bayplan.objects.policy import LimitRange, LimitRangeItem, ResourceQuota
from bayplan.objects.qos import qos_class
from bayplan.objects.quantity import Notation, Quantity, readable
from bayplan.objects.resources import pod_requests
from bayplan.wording import listing

_MOST_MEMBERS_ON_A_NODE = 8
_MEBIBYTE = 2**20 * 1000


class _Cuttable(NamedTuple):
    # What a request is rounded down to, in thousandths.
    unit: int
    # What a smaller request risks.
    risk: str


# By resource. No device is cut.
_CUTTABLE = {
    "cpu": _Cuttable(1, "it may run slower on a busy node"),
    "memory": _Cuttable(_MEBIBYTE, "it is evicted sooner if it uses more"),
    "ephemeral-storage": _Cuttable(_MEBIBYTE, "it is evicted sooner if it uses more"),
}

# A container's name, "requests" or "limits", a resource, and an amount in thousandths.
_Size = tuple[str, str, str, int]
# In thousandths: for a container that names no amount at all.
_WHERE_NONE = {"cpu": 100, "memory": 128 * 2**20 * 1000}


def smaller_request(
    context: FixContext,
    pod: Pod,
    resource: str,
    free: Mapping[str, int],
    *,
    pinned: bool = False,
    core: int = 1,
) -> Iterator[Escalation]:
    """Lower a request to the sizes that would fit, the largest first.

    `free` is by node. What fits is a share of that room, with or without the room of the pods replaced.
    A `pinned` pod keeps whole CPUs, in multiples of `core`, and limits that equal its requests.
    """
    wanted = pod_requests(pod.spec).get(resource)
    if resource not in _CUTTABLE or not wanted or not _is_current(context, pod, resource):
        return
    own = defaultdict(list)
    for each in context.pods:
        if each.active and each.spec.node_name in free:
            own[each.spec.node_name].append(int(pod_requests(each.spec).get(resource, 0)))
    if isinstance(context.problem.cause, Unplaced) and context.problem.cause.gang:
        # The judgement is of a world in which the other members have their nodes.
        own |= {node: [wanted] * _MOST_MEMBERS_ON_A_NODE for node in free}
    rooms = {room for node, left in free.items() for room in accumulate(sorted(own[node]), initial=left)}
    unit = core * 1000 if pinned and resource == "cpu" else _CUTTABLE[resource].unit
    shares = _shares(rooms, wanted, unit)
    cuts = (
        _cut(context, pod, resource, wanted, share, unit, pinned)
        for share in thinned(sorted(shares, reverse=True))
    )
    if escalation := [remedy for remedy in cuts if remedy]:
        yield escalation


def _shares(rooms: set[int], wanted: int, unit: int) -> set[int]:
    """The requests, from half of `wanted` upward, with which some room holds more pods than it does now."""
    shares = {
        room // pods // unit * unit
        for room in rooms
        if room > 0
        for pods in range(room // wanted + 1, 2 * room // wanted + 1)
    }
    half = -(-wanted // 2 // unit) * unit
    if shares and (least := min(shares)) > half:
        # Other pods that wait may take some of that room first.
        shares |= {(least - (least - half) * part // 8) // unit * unit for part in range(1, 9)}
    return shares


def whole_cores(context: FixContext, core: int) -> Iterator[Escalation]:
    """Round each container's own CPUs to a multiple of `core`, down and then up."""
    unit = core * 1000
    odd = {name: now for name, now in _limits(context, "cpu").items() if now % unit and not now % 1000}
    down = {name: now // unit * unit for name, now in odd.items()}
    if odd and all(down.values()):
        gives_up = f"each pod can use {(sum(odd.values()) - sum(down.values())) // 1000} cpu less"
        yield [_resize(context, "request", "cpu", Harm.SMALLER_PODS, "lower", down, gives_up)]
    if odd:
        up = {name: size + unit for name, size in down.items()}
        yield [_resize(context, "round up", "cpu", Harm.SMALLER_PODS, "raise", up, "each pod takes more cpu")]


def whole_bytes(context: FixContext) -> Iterator[Escalation]:
    """Round memory up to whole mebibytes. Less than one, such as 400m, is a slip for 400Mi."""
    odd = {name: now for name, now in _limits(context, "memory").items() if now % 1000}
    sizes = {
        name: (now if now < _MEBIBYTE else -(-now // _MEBIBYTE)) * _MEBIBYTE for name, now in odd.items()
    }
    if sizes:
        slip = min(odd.values()) < _MEBIBYTE
        gives_up = NO_LOSS_IF_TYPO if slip else "each container takes less than 1Mi more"
        remedy = _resize(context, "round up", "memory", Harm.TECHNICALITY, "raise", sizes, gives_up)
        yield [replace(remedy, lossless=slip)]


def _limits(context: FixContext, resource: str) -> dict[str, int]:
    """The limits by container. A Guaranteed pod's requests are the same, written or not."""
    return {each.name: int(each.resources.limits.get(resource, 0)) for each in _containers(context.spec)}


def _as_written(resource: str, millis: int) -> str:
    return f"{millis}m" if millis % 1000 and millis < _MEBIBYTE else readable(resource, millis)


def _resize(
    context: FixContext,
    family: str,
    resource: str,
    harm: Harm,
    verb: str,
    sizes: dict[str, int],
    gives_up: str,
) -> Remedy:
    now = _limits(context, resource)
    changes = [
        f"{_as_written(resource, now[name])} to {_amount(resource, size)}"
        + (f" for {name}" if len(now) > 1 else "")
        for name, size in sizes.items()
    ]
    settings = tuple(
        size_setting(context, name, side, resource, size)
        for name, size in sizes.items()
        for side in ("requests", "limits")
    )
    summary = f"{verb} the {resource} request and limit from {listing(changes)}"
    return Remedy(family, resource, harm, summary, gives_up, settings)


def _is_current(context: FixContext, pod: Pod, resource: str) -> bool:
    """Whether the pod asks for what the template now does."""
    asked = {each.name: each.resources.requests.get(resource) for each in _containers(pod.spec)}
    return all(
        each.name in asked
        and (each.resources.limits | each.resources.requests).get(resource) in (None, asked[each.name])
        for each in _containers(context.spec)
    )


def _containers(spec: PodSpec) -> tuple[Container, ...]:
    return *spec.containers, *spec.init_containers


def _cut(
    context: FixContext, pod: Pod, resource: str, wanted: int, total: int, unit: int, pinned: bool
) -> Remedy | None:
    risk = _CUTTABLE[resource].risk
    room = total - pod.spec.overhead.get(resource, 0)
    now: dict[str, int] = {
        each.name: each.resources.requests.get(resource, 0) for each in _containers(pod.spec)
    }
    sizes = _sizes(context, pod, now, room, unit)
    if context.spec.resources and resource in context.spec.resources.requests:
        # The pod's own request goes under the empty name.
        now[""], sizes[""] = context.spec.resources.requests[resource], room // unit * unit
    least = _least(context, resource)
    if not sizes or any(size * 2 < now[name] or size < least for name, size in sizes.items()):
        return None
    changes = [
        f"{_amount(resource, now[name])} to {_amount(resource, size)}"
        + (f" for {name or 'the pod'}" if len(now) > 1 else "")
        for name, size in sizes.items()
    ]
    percent = max(1, round(100 - 100 * total / wanted))
    sides = ("requests", "limits") if pinned else ("requests",)
    gives_up = f"each pod is sure of {percent}% less {resource}, so {risk}"
    if pinned:
        gives_up = f"each pod can use {percent}% less {resource}"
    elif resource != "ephemeral-storage" and qos_class(pod.spec) == "Guaranteed":
        gives_up += ", and it is no longer Guaranteed"
    settings = tuple(
        size_setting(context, name, side, resource, size) for name, size in sizes.items() for side in sides
    )
    summary = f"lower the {resource} request{' and limit' if pinned else ''} from {listing(changes)}"
    return Remedy("request", resource, Harm.SMALLER_PODS, summary, gives_up, settings)


def _sizes(context: FixContext, pod: Pod, now: dict[str, int], room: int, unit: int) -> dict[str, int]:
    """The containers to cut. The largest bears it alone if it can, and else all do in proportion."""
    written = {each.name for each in _containers(context.spec) if now[each.name]}
    sidecars = [each.name for each in pod.spec.init_containers if each.sidecar]
    steady = [*(each.name for each in pod.spec.containers), *sidecars]
    excess, cuttable = sum(now[name] for name in steady) - room, [name for name in steady if name in written]
    sizes = {}
    if excess > 0 and cuttable:
        largest = max(cuttable, key=now.__getitem__)
        bearers = [largest] if excess * 2 <= now[largest] else cuttable
        whole = sum(now[name] for name in bearers)
        sizes = {name: now[name] * (whole - excess) // whole // unit * unit for name in bearers}
    for each in pod.spec.init_containers:
        if each.sidecar:
            room -= sizes.get(each.name, now[each.name])
        elif now[each.name] > room and each.name in written:
            sizes[each.name] = room // unit * unit
    return sizes


def _container_limits(context: FixContext) -> list[LimitRangeItem]:
    ranges = sorted(context.store.in_namespace(LimitRange, context.namespace), key=lambda each: each.key)
    return [item for each in ranges for item in each.spec.limits if item.type == "Container"]


def _least(context: FixContext, resource: str) -> int:
    return max((item.min.get(resource, 0) for item in _container_limits(context)), default=0)


def _amount(resource: str, millis: int) -> str:
    return str(
        Quantity(millis, Notation.DECIMAL if resource == "cpu" or millis % 1024_000 else Notation.BINARY)
    )


def size_setting(context: FixContext, container: str, side: str, resource: str, millis: int) -> Setting:
    field = (
        "containers" if any(each.name == container for each in context.spec.containers) else "initContainers"
    )
    holder = (field, Item("name", container)) if container else ()
    return context.pod_setting(_amount(resource, millis), *holder, "resources", side, resource)


def as_quota_demands(context: FixContext, quota: ResourceQuota) -> Iterator[Escalation]:
    """Give each container the requests and limits that a quota insists on. A limit is set to the request."""
    sizes: list[_Size] = []
    for container in _containers(context.spec):
        own = container.resources
        for resource, usual in _WHERE_NONE.items():
            amount = own.requests.get(resource) or own.limits.get(resource) or usual
            is_counted = not quota.spec.hard.keys().isdisjoint((resource, f"requests.{resource}"))
            lacks = {
                # A limit that stands alone is the request too.
                "requests": is_counted and resource not in own.requests | own.limits,
                "limits": f"limits.{resource}" in quota.spec.hard and resource not in own.limits,
            }
            sizes += ((container.name, side, resource, amount) for side in lacks if lacks[side])
    if sizes:
        gives_up = "these amounts only satisfy the quota, so check them: a container is held to its limits"
        summary, settings = _setting_sizes(context, sizes)
        yield [Remedy("amounts", quota.key, Harm.MARGIN, summary, gives_up, settings)]


def within_limit_range(context: FixContext) -> Iterator[Escalation]:
    """Bring each request and limit to the nearest value that the namespace allows."""
    items, sizes = _container_limits(context), list[_Size]()
    for container in _containers(context.spec):
        own = container.resources
        for side, amounts in ("requests", own.requests), ("limits", own.limits):
            for resource, amount in amounts.items():
                most = min((item.max.get(resource, amount) for item in items), default=amount)
                allowed = max(_least(context, resource), min(amount, most))
                # A limit that stands alone is the request too.
                if allowed * 2 < amount and (side == "requests" or resource not in own.requests):
                    return
                if allowed != amount:
                    sizes.append((container.name, side, resource, allowed))
    if sizes:
        gives_up = "it runs with the sizes that the LimitRange allows, and not those that were asked for"
        summary, settings = _setting_sizes(context, sizes)
        yield [Remedy("range", "", Harm.SMALLER_PODS, summary, gives_up, settings)]


def _setting_sizes(context: FixContext, sizes: list[_Size]) -> tuple[str, tuple[Setting, ...]]:
    """The summary and the settings of a remedy that sets them."""
    changes = [
        f"the {resource} {side[:-1]} of {container} to {_amount(resource, amount)}"
        for container, side, resource, amount in sizes
    ]
    return f"set {listing(changes, 4)}", tuple(size_setting(context, *each) for each in sizes)
