"""ServiceAccount: a pod is refused if the account that it names does not exist."""

from __future__ import annotations

from functools import lru_cache
from typing import Self

from bayplan.apiserver.admission.plugin import AdmissionPlugin, forbidden
from bayplan.apiserver.admission.presence.loaded import (
    admitted_pods,
    as_loaded,
    described_by,
)
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.documents import field_at
from bayplan.apiserver.ledger import Absence, Ledger
from bayplan.apiserver.refusal import Refusal
from bayplan.objects.meta import MAX_TEMPLATES, Document, Origin
from bayplan.objects.pods import Pod
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause
from bayplan.versions import Release

REASON = "ServiceAccount"
ACCOUNT = "ServiceAccount."
DEFAULT = "default"


class ServiceAccountAdmission(AdmissionPlugin):
    """Reads a pod's document only where accounts were read, or where the change has applied something."""

    def __init__(self, store: Store, release: Release, ledger: Ledger) -> None:
        super().__init__(store, release, ledger)
        # The namespaces in which the change has applied something.
        self._changed: frozenset[str] = frozenset()
        # By namespace and account: whether one of the input's pods uses it.
        self._used: dict[tuple[str, str], bool] = {}

    def inherit(self, parent: Self) -> None:
        self._changed, self._used = parent._changed, parent._used.copy()

    def reads_pods_in(self, namespace: str) -> bool:
        return self.store.gaps.was_read(ACCOUNT, namespace)

    def may_reconsider(self, pod: Pod) -> bool:
        return self._account_not_in_store(pod) is not None

    def _account_not_in_store(self, pod: Pod) -> str | None:
        """The name of a pod's account, if that is checked and the store lacks it."""
        namespace = pod.metadata.namespace
        if not (namespace in self._changed or self.reads_pods_in(namespace)):
            return None
        name = account_used_by(described_by(pod, self.store) or pod)
        return None if name == DEFAULT or self.store.find(ACCOUNT, f"{namespace}/{name}") else name

    def before_mutation(self, request: Request) -> Refusal | None:
        pod, namespace = request.obj, request.obj.metadata.namespace
        if namespace not in self._changed and request.sender == "user":
            self._changed |= {namespace}
        if type(pod) is not Pod:
            return None
        if request.old or pod.mirror or (request.sender == "loading" and pod.spec.node_name):
            return None
        if (name := self._account_not_in_store(pod)) is None or self._is_assumed(pod, name):
            return None
        is_late = self.ledger.absent.get((ACCOUNT, f"{namespace}/{name}")) is Absence.NOT_YET_SHIPPED
        return _not_found(pod, name, " (the release makes it only after its hooks)" if is_late else "")

    def _is_assumed(self, pod: Pod, name: str) -> bool:
        """Whether an account that the store lacks is taken to exist. What is newly assumed is noted."""
        namespace = pod.metadata.namespace
        if self.reads_pods_in(namespace):
            return self._is_there_anyway(pod, name)
        absence = self.ledger.absent.get((ACCOUNT, f"{namespace}/{name}"))
        if absence and (absence is not Absence.NOT_YET_SHIPPED or not self._is_used(namespace, name)):
            return False
        if not self._is_used(namespace, name):
            self._assume(pod, f"The ServiceAccount {namespace}/{name} is assumed to exist.")
        return True

    def _is_there_anyway(self, pod: Pod, name: str) -> bool:
        """For a namespace whose accounts were read."""
        from bayplan.apiserver.admission.presence.makers import maker_of

        store, namespace = self.store, pod.metadata.namespace
        account = f"the ServiceAccount {namespace}/{name}"
        if deleted := as_loaded(store, REASON, namespace, name):
            owners = (store.owner(deleted, each) for each in deleted.metadata.owner_references)
            maker = next(filter(None, owners), None)
        elif self._is_used(namespace, name) and not self._were_all_listed(namespace):
            return True
        else:
            maker = maker_of(name, namespace, self.ledger.with_past_hooks(store))
        if maker:
            self._assume(pod, f"{maker.ref} is assumed to make {account}.")
        return maker is not None

    def _were_all_listed(self, namespace: str) -> bool:
        """A pod outlives its account, but only a whole listing shows that. One has the account `default`."""
        snapshot, default = self.store.gaps.snapshot, as_loaded(self.store, REASON, namespace, DEFAULT)
        return bool(snapshot and ACCOUNT in snapshot.read) or bool(default and default.from_cluster)

    def _is_used(self, namespace: str, name: str) -> bool:
        if (namespace, name) not in self._used:
            pods = {
                each.metadata.controller or each.key: each for each in admitted_pods(self.store, namespace)
            }
            self._used[namespace, name] = any(account_used_by(each) == name for each in pods.values())
        return self._used[namespace, name]

    def _assume(self, pod: Pod, sentence: str) -> None:
        self.ledger.note(pod, Assumption(sentence, Cause.NOT_IN_INPUT), REASON)


def account_in(spec: Document | None) -> str:
    """The account that a pod's spec names, by the field or its deprecated alias."""
    return str(field_at(spec, "serviceAccountName") or field_at(spec, "serviceAccount") or DEFAULT)


def account_used_by(pod: Pod) -> str:
    written = pod.template or pod.origin
    return _account_of(written) if written else DEFAULT


@lru_cache(maxsize=MAX_TEMPLATES)
def _account_of(written: Origin) -> str:
    return account_in(written.document().get("spec"))


def _not_found(pod: Pod, name: str, why: str = "") -> Refusal:
    meta = pod.metadata
    key = f"{meta.namespace}/{name}"
    message = f'error looking up service account {key}: serviceaccount "{name}" not found{why}'
    refusal = Refusal(message, REASON, (f"ServiceAccount/{key}",), ("spec", "serviceAccountName"))
    # The server has not generated a name yet. One that is generated has five letters after the prefix.
    is_generated = meta.generate_name and meta.name[:-5] == meta.generate_name[:58]
    return forbidden(pod, meta.generate_name if is_generated else meta.name, refusal)
