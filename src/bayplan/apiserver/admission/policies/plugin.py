"""The ValidatingAdmissionPolicy plugin. Its rules are imported once there is a binding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bayplan.apiserver.admission.plugin import AdmissionPlugin
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.discovery import BINDING, MUTATING_POLICY, POLICY
from bayplan.apiserver.refusal import Refusal
from bayplan.apiserver.validation.problems import FieldError
from bayplan.objects.pods import Pod

if TYPE_CHECKING:
    from bayplan.apiserver.admission.policies.enforcer import Enforcer


class ValidatingAdmissionPolicies(AdmissionPlugin):
    """Refuses what a bound policy denies. Where it cannot tell, it lets it pass and notes an unknown.

    A hand-written object of the cluster is let in, since it is there. Pods made for it may not be.
    """

    _enforcer: Enforcer | None = None

    def reads_pods_in(self, namespace: str) -> bool:
        return bool(self.store.of_kind(BINDING)) and self._enforcing().reads_pods_in(namespace)

    def may_reconsider(self, pod: Pod) -> bool:
        return self.reads_pods_in(pod.metadata.namespace)

    def field_errors(self, request: Request) -> Iterable[FieldError]:
        if request.sender == "loading" or request.obj.group_kind not in (POLICY, BINDING, MUTATING_POLICY):
            return ()
        from bayplan.apiserver.admission.policies.validation import policy_problems

        return policy_problems(request.obj, request.old)

    def after_validation(self, request: Request) -> Refusal | None:
        if request.sender == "loading" or not self.store.of_kind(BINDING):
            return None
        return self._enforcing().refusal(request)

    def _enforcing(self) -> Enforcer:
        if self._enforcer is None:
            from bayplan.apiserver.admission.policies.enforcer import Enforcer

            self._enforcer = Enforcer(self.store, self.ledger)
        return self._enforcer
