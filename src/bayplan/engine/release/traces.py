"""What the objects that a real API server has stored give away about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from bayplan.objects.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice
from bayplan.objects.meta import Object, Unstructured, api_group
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import Deployment, StatefulSet
from bayplan.versions import Release, Version
from bayplan.versions.gates import (
    DYNAMIC_RESOURCE_ALLOCATION,
    MAX_UNAVAILABLE_STATEFUL_SET,
    POD_LEVEL_RESOURCES,
)

ByType = dict[type[Object], list[Object]]

_OF_DEVICES = (DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice)
# From these on, a StatefulSet's `maxUnavailable` may be left over from when its gate was on by default.
_GATE_WENT_OFF = Version(35, 4)


class Trace(NamedTuple):
    """Something that only a minor release or a later one writes."""

    minor: int
    kinds: Sequence[type[Object]]
    is_in: Callable[[Object], bool]
    # Follows "has", with the object's kind before it.
    words: str


def _in_status(field: str) -> Callable[[Object], bool]:
    value_of = attrgetter(f"status.{field}")
    return lambda obj: value_of(obj) is not None


# The newest first.
_TRACES = (
    Trace(36, (Node,), _in_status("declared_features"), "status.declaredFeatures"),
    Trace(35, (Deployment,), _in_status("terminating_replicas"), "status.terminatingReplicas"),
    Trace(34, _OF_DEVICES, lambda obj: obj.api_version.endswith("/v1"), "resource.k8s.io/v1"),
    Trace(33, (Pod,), lambda obj: obj.metadata.generation > 0, "metadata.generation"),
)


def _stored(objects: ByType, *kinds: type[Object]) -> Iterator[Object]:
    return (obj for kind in kinds for obj in objects.get(kind, ()) if obj.metadata.uid)


def newer_than(minor: int, objects: ByType) -> tuple[int, str] | None:
    """A later minor release that the server is at least of, and what shows it."""
    for trace in _TRACES:
        if trace.minor > minor and (found := next(filter(trace.is_in, _stored(objects, *trace.kinds)), None)):
            return trace.minor, f"a {found.kind} has {trace.words}"
    return None


def shown_apis(objects: ByType, release: Release) -> dict[str, bool]:
    """The alpha and beta versions of Kubernetes' own groups that are switched on, as objects came in them."""
    versions = {obj.api_version for obj in _stored(objects, Unstructured, *_OF_DEVICES)}
    own = (each for each in versions if api_group(each) in release.served_apis.kinds)
    return {each: True for each in own if "alpha" in each or "beta" in each}


def shown_gates(objects: ByType, release: Release) -> dict[str, bool]:
    """The gates that the objects show to differ from the release's defaults."""
    shown = {}
    if not release.has(DYNAMIC_RESOURCE_ALLOCATION) and any(_stored(objects, *_OF_DEVICES)):
        shown[DYNAMIC_RESOURCE_ALLOCATION.name] = True
    if not release.has(POD_LEVEL_RESOURCES) and any(
        isinstance(pod, Pod) and pod.spec.resources for pod in _stored(objects, Pod)
    ):
        shown[POD_LEVEL_RESOURCES.name] = True
    honoured = _honours_max_unavailable(objects, release)
    if honoured != release.has(MAX_UNAVAILABLE_STATEFUL_SET):
        shown[MAX_UNAVAILABLE_STATEFUL_SET.name] = honoured
    return shown


def _honours_max_unavailable(objects: ByType, release: Release) -> bool:
    """With the gate on, the server fills the field in wherever there is a `rollingUpdate`."""
    sets = (each for each in _stored(objects, StatefulSet) if isinstance(each, StatefulSet))
    updates = [update for each in sets if (update := each.spec.update_strategy.rolling_update) is not None]
    if any(each.max_unavailable is None for each in updates):
        return False
    if not updates or (release.control_plane or Version(0)) >= _GATE_WENT_OFF:
        return release.has(MAX_UNAVAILABLE_STATEFUL_SET)
    return True
