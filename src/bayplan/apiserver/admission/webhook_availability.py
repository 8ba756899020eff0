"""A webhook needs its pods: what the API server does with a request for one that cannot be called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from bayplan.apiserver.admission.plugin import AdmissionPlugin
from bayplan.apiserver.admission.webhooks.request import CONFIGURATIONS, HookId, Request
from bayplan.apiserver.ledger import Ledger
from bayplan.apiserver.refusal import Refusal
from bayplan.objects.meta import Identity, Object
from bayplan.objects.pods import Pod
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause
from bayplan.versions import Release
from bayplan.wording import agree, listing

if TYPE_CHECKING:
    from bayplan.apiserver.admission.webhooks.dispatch import WebhookCaller

_READ_KINDS = frozenset((*CONFIGURATIONS, "Namespace"))


class WebhookAvailability(AdmissionPlugin):
    """Refuses what a fail-closed webhook matches while its Service has no ready pod.

    What a validating webhook that is up says cannot be known. It is taken to accept, and is named for that.
    """

    def __init__(self, store: Store, release: Release, ledger: Ledger) -> None:
        super().__init__(store, release, ledger)
        # Whether the controllers are still making the pods that hand-written objects stand for.
        self.is_first_rest = False
        # None where the cluster has no webhook, or until a request comes after a change to them.
        self._dispatcher: WebhookCaller | None = None
        self._is_stale = True
        # The order in which the user sent objects to this world. A fork starts afresh, as it comes later.
        self._places: dict[Identity, int] = {}
        # The configurations that are taken to accept, and by uid the objects that they have seen.
        self._trusted: frozenset[str] = frozenset()
        self._seen: dict[str, Object] = {}
        store.watch_all_but_pods(self._changed, with_counts=False)

    def inherit(self, parent: Self) -> None:
        self._trusted, self._seen = parent._trusted, parent._seen.copy()

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if not self._is_stale and (obj := new or old) and obj.group_kind in _READ_KINDS:
            self._is_stale = True

    def _webhooks(self) -> WebhookCaller | None:
        if self._is_stale:
            self._is_stale, self._dispatcher = False, None
            if any(map(self.store.of_kind, CONFIGURATIONS)):
                from bayplan.apiserver.admission.webhooks.dispatch import WebhookCaller

                self._dispatcher = WebhookCaller(self.store, self.ledger, self._places)
        return self._dispatcher

    def may_reconsider(self, pod: Pod) -> bool:
        return (webhooks := self._webhooks()) is not None and webhooks.may_be_sent(Request(pod))

    def before_mutation(self, request: Request) -> Refusal | None:
        if request.sender == "user":
            self._places.setdefault(request.obj.identity, len(self._places))
        if request.sender == "loading" or (webhooks := self._webhooks()) is None:
            return None
        return webhooks.refusal(request, mutating=True, only_dumped=self.is_first_rest)

    def passed_over(self, request: Request) -> frozenset[HookId]:
        """The mutating webhooks that are down and fail open, so that they change nothing about the object."""
        if request.sender == "loading" or (webhooks := self._webhooks()) is None:
            return frozenset()
        return webhooks.passed_over(request, only_dumped=self.is_first_rest)

    def after_validation(self, request: Request) -> Refusal | None:
        if request.sender == "loading" or (webhooks := self._webhooks()) is None:
            return None
        return webhooks.refusal(request, mutating=False, only_dumped=self.is_first_rest)

    def name_validators(self, request: Request) -> None:
        """Note that the validating webhooks which see an admitted request are taken to accept it."""
        if request.sender == "loading" or self.is_first_rest or (webhooks := self._webhooks()) is None:
            return
        if names := webhooks.validators(request):
            self._trust(names, request.obj)

    def _trust(self, names: frozenset[str], obj: Object) -> None:
        """All objects get the same sentence, so that an answer has it once."""
        self._seen[obj.metadata.uid] = obj
        concerned = [obj] if names <= self._trusted else self._seen.values()
        self._trusted |= names
        count = len(self._trusted)
        subject = f"The validating {agree(count, 'webhook', 'webhooks')} {listing(sorted(self._trusted), 4)}"
        verb = agree(count, "is taken to accept what it sees", "are taken to accept what they see")
        for each in concerned:
            self.ledger.note(each, Assumption(f"{subject} {verb}.", Cause.WEBHOOK), "validating")
