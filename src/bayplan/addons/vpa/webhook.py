"""The admission controller: which recommendation a new pod gets."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from bayplan.addons.vpa.views import (
    RESOURCES,
    PodResourcePolicy,
    VerticalPodAutoscaler,
    given_requests,
    was_resized,
)
from bayplan.apiserver.admission.defaults import default_pod
from bayplan.apiserver.admission.limit_ranger import fill_resources
from bayplan.apiserver.admission.webhooks.examples import workload_of
from bayplan.apiserver.admission.webhooks.mutations import Mutation
from bayplan.apiserver.admission.webhooks.played import PlayedWebhooks
from bayplan.apiserver.admission.webhooks.request import MUTATING, Request, is_called
from bayplan.objects.pods import Pod
from bayplan.objects.policy import LimitRange, MutatingWebhook, MutatingWebhookConfiguration
from bayplan.store import Store

if TYPE_CHECKING:
    from bayplan.addons.vpa.resizing import Targets

KIND = VerticalPodAutoscaler.__name__


def _hooks_in(configuration: MutatingWebhookConfiguration) -> list[MutatingWebhook]:
    is_of_gke = configuration.key == "gke-vpa-webhook-config"
    return [each for each in configuration.webhooks if is_of_gke or each.name == "vpa.k8s.io"]


class VerticalWebhooks(PlayedWebhooks):
    def names_in(self, configuration: MutatingWebhookConfiguration) -> Collection[str]:
        return [each.name for each in _hooks_in(configuration)]

    def link(self, store: Store) -> Resizer:
        return Resizer(store)

    def without_traces(self, pod: Pod, mutation: Mutation) -> Mutation:
        if not was_resized(pod):
            return mutation
        main = {each.name for each in pod.spec.containers}
        others = (
            each for each in mutation.amounts if each.container not in main or each.resource not in RESOURCES
        )
        return replace(mutation, amounts=tuple(others))


class Advice(NamedTuple):
    """The requests that are recommended for a workload's pods."""

    # The autoscaler or, where the input lacks it, a running pod that it has resized.
    source: VerticalPodAutoscaler | Pod
    targets: Targets
    policies: PodResourcePolicy = PodResourcePolicy()


class _AsLoaded:
    """What the input shows before any change. It never changes, so forks share it."""

    def __init__(self, store: Store) -> None:
        self._gaps = store.gaps

    @cached_property
    def autoscalers(self) -> dict[str, VerticalPodAutoscaler]:
        return {each.key: each for each in self._gaps.loaded_of(VerticalPodAutoscaler)}

    @cached_property
    def had_webhook(self) -> bool:
        return any(map(_hooks_in, self._gaps.loaded_of(MutatingWebhookConfiguration)))

    @cached_property
    def resized(self) -> dict[str, Pod]:
        """By workload: the newest pod that an autoscaler has resized."""
        marked = (each for each in self._gaps.loaded_of(Pod) if each.metadata.annotations)
        pods = sorted(filter(was_resized, marked), key=lambda pod: str(pod.metadata.creation_timestamp))
        if not pods:
            return {}
        owners = Store()
        for each in self._gaps.loaded:
            if each.kind in ("ReplicaSet", "Job"):
                owners.put(each)
        return {workload_of(pod, owners): pod for pod in pods}


class Resizer:
    """The admission controller, as a link of the chain. Its name sorts after those of most injectors."""

    def __init__(self, store: Store) -> None:
        self._store, self._loaded = store, _AsLoaded(store)

    def inherit(self, parent: Resizer) -> None:
        self._loaded = parent._loaded

    @property
    def is_in_use(self) -> bool:
        return bool(self._store.all(VerticalPodAutoscaler) or self._loaded.resized)

    def matches(self, request: Request) -> bool:
        pod = request.obj
        if type(pod) is not Pod or request.old is not None or not pod.metadata.owner_references:
            return False
        advice = self.advice_for(pod)
        return advice is not None and bool(advice.targets) and self.is_sent(pod)

    def admit(self, request: Request) -> Pod:
        assert isinstance(request.obj, Pod)
        advice = self.advice_for(request.obj)
        return self.as_advised(request.obj, advice) if advice else request.obj

    def as_advised(self, pod: Pod, advice: Advice) -> Pod:
        from bayplan.addons.vpa.resizing import resized

        store, namespace = self._store, pod.metadata.namespace
        # The built-in plugins have run before it.
        spec = fill_resources(default_pod(pod.spec, namespace, store), namespace, store)
        ranges = store.in_namespace(LimitRange, namespace)
        return replace(pod, spec=resized(spec, advice.targets, advice.policies, ranges))

    def advice_for(self, pod: Pod) -> Advice | None:
        """None if no autoscaler sets its requests. Of several, the oldest does."""
        store, namespace = self._store, pod.metadata.namespace
        autoscalers = store.in_namespace(VerticalPodAutoscaler, namespace)
        if not (autoscalers or self._loaded.resized):
            return None
        workload = workload_of(pod, store)
        if own := [each for each in autoscalers if each.target == workload and not each.is_off]:
            return self._from(min(own, key=lambda each: (str(each.metadata.creation_timestamp), each.key)))
        example = self._loaded.resized.get(workload)
        if example is None or store.gaps.was_read(KIND, namespace):
            return None
        return Advice(example, given_requests(example))

    def _from(self, autoscaler: VerticalPodAutoscaler) -> Advice:
        policies, loaded = autoscaler.spec.resource_policy, self._loaded.autoscalers.get(autoscaler.key)
        if loaded is not None and loaded.target != autoscaler.target:
            return Advice(autoscaler, {})
        # The target was capped by the policy of its time.
        is_outdated = loaded is not None and loaded.spec.resource_policy != policies
        targets = {
            each.container_name: {**each.target, **each.uncapped_target} if is_outdated else each.target
            for each in autoscaler.status.recommendation.container_recommendations
        }
        return Advice(autoscaler, targets, policies)

    def is_sent(self, pod: Pod) -> bool:
        """Whether the webhook sees the pod. It is there unless the input shows otherwise."""
        store = self._store
        if hooks := [hook for each in store.all(MutatingWebhookConfiguration) for hook in _hooks_in(each)]:
            return any(is_called(hook, Request(pod), store) for hook in hooks)
        if not store.gaps.was_read(MUTATING):
            return True
        # A managed control plane may hide its configuration. A change that deletes it does not.
        return bool(self._loaded.resized) and not self._loaded.had_webhook
