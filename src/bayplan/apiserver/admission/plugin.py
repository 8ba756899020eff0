"""An admission plugin that can refuse a request, and changes nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from msgspec.structs import replace

from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.discovery import resource_of
from bayplan.apiserver.ledger import Ledger
from bayplan.apiserver.refusal import Refusal
from bayplan.apiserver.validation.problems import FieldError
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.store import Store
from bayplan.versions import Release


class AdmissionPlugin:
    """One check on every create and update. Each world has its own instance, which may watch the store.

    It is asked at three points, and lets everything pass by default. Every new pod is asked about, so it must
    be quick where it has nothing to check. What it takes for granted, or cannot tell, it notes in the ledger
    under the request's object. A refusal's message is whole, as the API server's would be.
    """

    def __init__(self, store: Store, release: Release, ledger: Ledger) -> None:
        self.store, self.release, self.ledger = store, release, ledger

    def inherit(self, parent: Self) -> None:
        """Take over what the plugin of the world that this one was forked from has worked out."""

    def reads_pods_in(self, namespace: str) -> bool:
        """Whether it may tell apart two pods there that have equal views. If not, they can be a batch."""
        return False

    def may_reconsider(self, pod: Pod) -> bool:
        """Whether it may yet treat a copy of an admitted pod otherwise, while only pods and nodes change."""
        return False

    def before_mutation(self, request: Request) -> Refusal | None:
        """Asked of the object as it was sent, before any webhook."""
        return None

    def field_errors(self, request: Request) -> Iterable[FieldError]:
        """Asked after mutation. They join the errors of the object's view in one `is invalid` refusal."""
        return ()

    def after_validation(self, request: Request) -> Refusal | None:
        """Asked of a valid object, before quotas are."""
        return None


def forbidden(obj: Object, name: str, refusal: Refusal) -> Refusal:
    """A refusal in the API server's words for 403 Forbidden."""
    message = f'{resource_of(obj).qualified_plural} "{name}" is forbidden: {refusal.message}'
    return replace(refusal, message=message)
