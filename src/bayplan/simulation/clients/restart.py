"""`kubectl rollout restart`, and deleting a pod so that it is made again."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from bayplan.apiserver import ApiServer, find_object
from bayplan.apiserver.discovery import resource_of
from bayplan.apiserver.refusal import BY_KUBECTL, Refusal
from bayplan.errors import InputError
from bayplan.objects.meta import Object
from bayplan.objects.workloads import DaemonSet, Deployment, StatefulSet
from bayplan.simulation.clients.apply import Applied, patch_object
from bayplan.simulation.clients.delete import delete_object
from bayplan.simulation.subjects import current, pods_of_subject, subject_of
from bayplan.simulation.world import World
from bayplan.store import Store

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def restart_named(world: World, references: Sequence[str], namespace: str) -> list[Applied]:
    """Restart each workload once. Raises InputError for a kind that kubectl cannot restart."""
    named = (find_object(world.store, reference, namespace) for reference in references)
    targets = {obj.identity: obj for obj in named}
    done = [_restart(world.api, obj, world.clock.now) for obj in targets.values()]
    for applied in done:
        world.api.record("kubectl", applied.told.capitalize(), applied.given)
    return done


def delete_to_remake(world: World, before: Store, references: Sequence[str]) -> None:
    """The pods are named as they were `before`. For one that is gone, another of its workload is deleted."""
    store = world.store
    for reference in references:
        named = find_object(before, reference)
        workload = current(store, subject_of(before, named))
        pods = [each for each in pods_of_subject(store, workload) if each.active] if workload else []
        if pods:
            delete_object(world.api, min(pods, key=lambda each: (each.key != named.key, each.key)))


def _restart(api: ApiServer, obj: Object, now: datetime) -> Applied:
    name = f'{resource_of(obj).qualified_plural} "{obj.metadata.name}"'
    if not isinstance(obj, Deployment | StatefulSet | DaemonSet):
        mend = "Name a Deployment, a StatefulSet or a DaemonSet. To remake a pod, --delete it."
        raise InputError(f"{name} restarting is not supported", mend=mend)
    if isinstance(obj, Deployment) and obj.spec.paused:
        message = f"{name} can't restart paused deployment (run rollout resume first)"
        return Applied(
            obj, obj, api.noted(obj, Refusal(message, BY_KUBECTL, path=("spec", "paused"))), "refused"
        )
    applied = _stamp(api, obj, now)
    # The clock starts at the latest time in the input, which may be that of the last restart.
    return _stamp(api, obj, now + timedelta(seconds=1)) if applied.action == "unchanged" else applied


def _stamp(api: ApiServer, obj: Object, at: datetime) -> Applied:
    annotations = {RESTARTED_AT: at.strftime("%Y-%m-%dT%H:%M:%SZ")}
    return patch_object(api, obj, {"spec": {"template": {"metadata": {"annotations": annotations}}}})
