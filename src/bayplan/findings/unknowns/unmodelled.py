"""What the input holds that is not modelled, and whether an answer hangs on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bayplan.findings.checks import checks_of
from bayplan.findings.unknowns import unread, webhooks
from bayplan.findings.unknowns.features import UnplayedFeatures
from bayplan.findings.unknowns.pod_autoscalers import rescaling_unknowns
from bayplan.objects.kinds import KNOWN_RESOURCES
from bayplan.objects.meta import Identity, Object, api_group
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import MutatingWebhookConfiguration, Service
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.results.answers import NotModelled
from bayplan.simulation.operators import AddonAutoscaler
from bayplan.simulation.subjects import subject_of
from bayplan.simulation.world import World
from bayplan.store.forkable import shallow_copy
from bayplan.unknowns import Cause, Unknown

# The kinds that a cluster has most of.
_WHOLLY_PLAYED = frozenset((Node, ReplicaSet, Deployment, Service))


class Unmodelled:
    """The list of all that a world holds and bayplan does not play."""

    def __init__(self, world: World, objects: Iterable[Object], pods: Iterable[Pod]) -> None:
        self.unread = unread.unread_kinds(world.store)
        autoscalers = world.api.extensions.of(AddonAutoscaler) if world.autoscaling.is_played else ()
        self.pool_kinds = tuple(kind for each in autoscalers for kind in each.pool_kinds)
        self._checks = checks_of(world)
        self.features = UnplayedFeatures(world.api.release, world.store.gaps.loaded)
        self._objects: dict[Identity, tuple[Object, str]] = {}
        # By ref: why it is listed, for all that is not such an object.
        others = *self.unread.values(), *world.scheduler.config.not_modelled
        self._others = {each.object: each.reason for each in (*others, *self.features.set_gates())}
        self._note(world, objects, pods)

    def after(
        self, world: World, applied: Sequence[Object], deleted: Iterable[Object], pods: Iterable[Pod]
    ) -> Unmodelled:
        twin = shallow_copy(self)
        twin._objects, twin._others = dict(self._objects), dict(self._others)
        kinds = (kind for check in self._checks for kind in check.partly_played)
        twin._note(world, [*applied, *[obj for kind in kinds for obj in world.store.all(kind)]], pods)
        for obj in deleted:
            twin._objects.pop(obj.identity, None)
            if obj.group_kind in KNOWN_RESOURCES:
                twin._others.pop(obj.ref, None)
        return twin

    def _note(self, world: World, objects: Iterable[Object], pods: Iterable[Pod]) -> None:
        for obj in objects:
            if type(obj) not in _WHOLLY_PLAYED and (reason := why_not_modelled(world, obj)):
                self._objects[obj.identity] = obj, reason
            elif self._objects:
                self._objects.pop(obj.identity, None)
        profiles = world.scheduler.config.profiles
        for pod in pods:
            if pod.spec.scheduler_name not in profiles and pod.active:
                unknown = other_scheduler(subject_of(world.store, pod), pod)
                self._others[unknown.object] = unknown.reason

    def listed(self, affecting: Iterable[Unknown]) -> tuple[NotModelled, ...]:
        """For the answer. Those `affecting` its verdict come first."""
        hanging = {unknown.object: unknown.reason for unknown in affecting}
        everything = (*self._others.items(), *[(obj.ref, reason) for obj, reason in self._objects.values()])
        return (
            *[NotModelled(ref, reason, True) for ref, reason in sorted(hanging.items())],
            *[NotModelled(ref, reason) for ref, reason in sorted(everything) if ref not in hanging],
        )

    def affecting(self, world: World, written: Sequence[Object], made: Sequence[Pod]) -> Iterator[Unknown]:
        """What a run hangs on. `written` are its question's objects, and `made` its new pods."""
        store = world.store
        for check in self._checks:
            yield from check.unknowns(world, written, made)
        samples = {pod.metadata.controller or pod.key: pod for pod in made}.values()
        yield from self.features.affecting(store, written, samples)
        yield from rescaling_unknowns(world.api, written)


def other_scheduler(subject: Object, pod: Pod) -> Unknown:
    return Unknown(
        subject.ref, f"its pods are placed by another scheduler, {pod.spec.scheduler_name}", Cause.NOT_PLAYED
    )


def why_not_modelled(world: World, obj: Object) -> str:
    """Empty for an object that is played, or that has nothing to play."""
    for check in checks_of(world):
        if type(obj) in check.partly_played:
            return check.why_not_modelled(world.store, obj)
    if isinstance(obj, MutatingWebhookConfiguration):
        return webhooks.why_not_modelled(obj, world.api.admission.catalog)
    if obj.group_kind in KNOWN_RESOURCES or obj.group_kind in world.api.admission.catalog.followed:
        return ""
    return f"a custom resource of {api_group(obj.api_version)}, whose operator is not played"
