"""What device selectors leave open without a CEL engine, beside the pods that a question places."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.objects.devices import DeviceClass, ResourceClaim, ResourceClaimTemplate, devices_of
from bayplan.objects.meta import Object
from bayplan.simulation.run import Run
from bayplan.unknowns import Cause, Unknown


def unchecked_selectors(run: Run) -> Iterator[Unknown]:
    # The API server refuses a selector that does not compile.
    unchecked = [
        each.given for each in run.applied if each.action != "unchanged" and _has_selectors(each.given)
    ]
    # A pod that only waits for want of the engine may really hold room, or be on a node that goes.
    pending = run.before.store.pods_on("") if run.question.action is not None or run.journal.last else ()
    waiting = [pod for pod in pending if pod.spec.resource_claims and pod.active and not pod.from_cluster]
    if not (unchecked or waiting):
        return
    from bayplan.objects import cel

    if cel.is_available():
        return
    for obj in unchecked:
        yield Unknown(obj.ref, f"its selectors cannot be checked, since {cel.NOT_INSTALLED}", Cause.NO_CEL)
    for pod in waiting:
        yield from run.before.scheduler.unknowns(pod)


def _has_selectors(obj: Object) -> bool:
    if isinstance(obj, ResourceClaim | ResourceClaimTemplate):
        return any(option.selectors for _, option in devices_of(obj).options)
    return isinstance(obj, DeviceClass) and bool(obj.spec.selectors)
