"""Which webhooks a request is sent to, and what comes of one that is down."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import msgspec

from bayplan.apiserver.admission.webhooks.backends import (
    Backends,
    ServiceFault,
    pods_behind,
    servers_of,
    serves,
)
from bayplan.apiserver.admission.webhooks.examples import workload_of
from bayplan.apiserver.admission.webhooks.request import (
    CONFIGURATIONS,
    MUTATING,
    WEBHOOK_DOWN,
    HookId,
    Request,
    changes_nothing,
    comes_with_a_node,
    covers,
    doubt_about_call,
    is_called,
)
from bayplan.apiserver.ledger import Ledger
from bayplan.apiserver.refusal import Refusal
from bayplan.objects.codec import convert, document_of
from bayplan.objects.meanings import meanings
from bayplan.objects.meta import Identity, Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import MutatingWebhook, MutatingWebhookConfiguration, Service, ServiceReference
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause, Unknown

_DEADLOCK = "This is a deadlock: the webhook refuses the very pods that would bring it back"
_TOO_SOON = "The webhook's pods come with this change, so apply this object once they are ready"
# A change sends these last, wherever its files have them.
_REORDERED = ("Job", "Pod", "ReplicaSet")


class Configured(NamedTuple):
    """One webhook of a configuration. A validating one has the fields of a mutating one."""

    configuration: Object
    spec: MutatingWebhook

    @property
    def id(self) -> HookId:
        return self.configuration.key, self.spec.name

    @property
    def mutates(self) -> bool:
        return self.configuration.group_kind == MUTATING

    @property
    def fails_closed(self) -> bool:
        return self.spec.failure_policy != "Ignore"


def webhooks_of(configuration: Object) -> list[Configured]:
    if isinstance(configuration, MutatingWebhookConfiguration):
        specs = configuration.webhooks
    else:
        try:
            specs = convert(document_of(configuration).get("webhooks") or (), tuple[MutatingWebhook, ...])
        except msgspec.ValidationError:
            specs = ()
    return [Configured(configuration, each) for each in specs]


def configured_in(store: Store) -> list[Configured]:
    """In the order in which the API server calls them."""
    by_name = (sorted(store.of_kind(kind), key=lambda each: each.key) for kind in CONFIGURATIONS)
    return [hook for of_kind in by_name for each in of_kind for hook in webhooks_of(each)]


class WebhookCaller:
    """The webhooks of one store, for as long as no configuration and no Namespace changes.

    `places` is the order in which the user has sent objects. With `only_dumped`, a hand-written configuration
    counts as up, since the cluster that it describes has got its pods somehow.
    """

    def __init__(self, store: Store, ledger: Ledger, places: Mapping[Identity, int]) -> None:
        self._store, self._ledger, self._places = store, ledger, places
        self._hooks, self._backends = configured_in(store), Backends(store)
        self._by_verb: dict[tuple[str, str, str], list[Configured]] = {}
        # For the pods of one controller: by hook, whether they are sent to it.
        self._sent: dict[tuple[object, ...], bool] = {}

    def refusal(self, request: Request, *, mutating: bool, only_dumped: bool) -> Refusal | None:
        """That of the first fail-closed webhook, of the mutating or the validating ones, that is down."""
        for hook in self._covering(request):
            if hook.mutates != mutating or not hook.fails_closed:
                continue
            if (fault := self._fault(hook, request, only_dumped=only_dumped)) and (
                refusal := self._refused(hook, fault, request)
            ):
                return refusal
        return None

    def passed_over(self, request: Request, *, only_dumped: bool) -> frozenset[HookId]:
        """The mutating webhooks that fail open, and are surely down."""
        found = []
        for hook in self._covering(request):
            if hook.fails_closed or not hook.mutates or self._never_had_service(hook):
                continue
            if (fault := self._fault(hook, request, only_dumped=only_dumped)) and not fault.unless:
                found.append(hook.id)
                name = hook.configuration.key
                sentence = f"The webhook {name} fails open, and changes nothing while it has no ready pod."
                self._ledger.note(request.obj, Assumption(sentence, Cause.WEBHOOK), f"down {name}")
        return frozenset(found)

    def _never_had_service(self, hook: Configured) -> bool:
        """Whether the cluster has always lived without it. Running pods then show what the webhook does."""
        service = hook.spec.client_config.service
        if service is None or not hook.configuration.from_cluster or self._store.get(Service, service.key):
            return False
        return ("Service", service.key) not in self._loaded_services

    @cached_property
    def _loaded_services(self) -> set[Identity]:
        return {obj.identity for obj in self._store.gaps.loaded if isinstance(obj, Service)}

    def validators(self, request: Request) -> frozenset[str]:
        """The names of the validating configurations that get to see the request."""
        hooks = (hook for hook in self._covering(request) if not hook.mutates)
        return frozenset(
            hook.configuration.key
            for hook in hooks
            if self._is_sent(hook, request) and not self._fault(hook, request, only_dumped=False)
        )

    def may_be_sent(self, request: Request) -> bool:
        """Whether any webhook sees the request, or might see one that differs in what selectors ignore."""
        hooks = self._covering(request)
        return any(hook.spec.match_conditions or self._is_sent(hook, request) for hook in hooks)

    def _covering(self, request: Request) -> list[Configured]:
        obj = request.obj
        if comes_with_a_node(request):
            return []
        verb = obj.group_kind, obj.api_version, request.operation
        if verb not in self._by_verb:
            self._by_verb[verb] = [hook for hook in self._hooks if covers(hook.spec, request)]
        return self._by_verb[verb]

    def _is_sent(self, hook: Configured, request: Request) -> bool:
        obj, meta = request.obj, request.obj.metadata
        if request.sender != "controller" or not isinstance(obj, Pod):
            return is_called(hook.spec, request, self._store) and not changes_nothing(request)
        key = hook.mutates, hook.id, meta.namespace, meta.controller, meta.labels, obj.template
        if key not in self._sent:
            self._sent[key] = is_called(hook.spec, request, self._store)
        return self._sent[key]

    def _fault(self, hook: Configured, request: Request, *, only_dumped: bool) -> ServiceFault | None:
        """Why the call fails, if the request is sent to it. One that has a URL is taken to be up."""
        reference = hook.spec.client_config.service
        if reference is None or (only_dumped and not hook.configuration.from_cluster):
            return None
        fault = self._backends.fault(reference)
        return fault if fault and self._is_sent(hook, request) else None

    def _refused(self, hook: Configured, fault: ServiceFault, request: Request) -> Refusal | None:
        """None, with a note in the ledger, where the request may well get past."""
        obj, configuration, reference = request.obj, hook.configuration, hook.spec.client_config.service
        assert reference is not None
        if self._comes_first(request, configuration):
            sentence = f"The first pods are made before the new webhook {configuration.key} takes effect."
            self._ledger.note(obj, Assumption(sentence, Cause.CHANCE), f"new {configuration.key}")
            return None
        sent_later = *meanings().hooks, *meanings().waves
        if not configuration.from_cluster and not obj.metadata.annotations.keys().isdisjoint(sent_later):
            sentence = f"Hooks and later waves are sent once the new webhook {configuration.key} is up."
            self._ledger.note(obj, Assumption(sentence, Cause.NOT_PLAYED), f"new {configuration.key}")
            return None
        lead = f"its webhook {hook.spec.name} has no ready pod"
        if doubt := doubt_about_call(hook.spec, request, self._store):
            reason = f"{lead}, and whether it refuses {workload_of(obj, self._store)} hangs on {doubt}"
        elif fault.unless:
            reason = f"{lead} and refuses what it matches, unless the operator of {fault.unless} makes one"
        else:
            message = ". ".join((_message(hook.spec, reference, fault), *self._remarks(request, reference)))
            return Refusal(message, WEBHOOK_DOWN, (configuration.ref, f"Service/{reference.key}"))
        self._ledger.note(obj, Unknown(configuration.ref, reason, Cause.WEBHOOK), configuration.ref)
        return None

    def _comes_first(self, request: Request, configuration: Object) -> bool:
        """Whether its workload comes before the configuration in the change, and so wins the race."""
        obj, places = request.obj, self._places
        is_at_once = obj.metadata.creation_timestamp == configuration.metadata.creation_timestamp
        if configuration.from_cluster or configuration.identity not in places or not is_at_once:
            return False
        while owner := self._store.owner(obj, obj.metadata.controller):
            if obj.identity in places:
                break
            obj = owner
        if obj.identity not in places:
            return False
        return obj.group_kind in _REORDERED or places[obj.identity] < places[configuration.identity]

    def _remarks(self, request: Request, reference: ServiceReference) -> Iterator[str]:
        """What the server's words do not say: that the webhook can never come up, or soon will."""
        store, service = self._store, self._store.get(Service, reference.key)
        if service is None:
            return
        if serves(request.obj, service):
            if not any(pod.active and pod.status.phase == "Pending" for pod in pods_behind(service, store)):
                yield _DEADLOCK
        elif request.sender == "user" and any(
            each.identity in self._places and not each.from_cluster for each in servers_of(service, store)
        ):
            yield _TOO_SOON


def _message(spec: MutatingWebhook, reference: ServiceReference, fault: ServiceFault) -> str:
    path = (reference.path or "/").partition("?")[0]
    url = (
        f"https://{reference.name}.{reference.namespace}.svc:{reference.port}{path}"
        f"?timeout={spec.timeout_seconds}s"
    )
    return (
        f'Internal error occurred: failed calling webhook "{spec.name}": failed to call webhook:'
        f' Post "{url}": {fault.message}'
    )
