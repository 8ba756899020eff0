"""GKE admits a pod of a system priority class only where a quota covers that class.

It does so with the `limitedResources` of the plugin ResourceQuota, which no object shows.
"""

from __future__ import annotations

from collections.abc import Iterable

from bayplan.apiserver.admission.plugin import AdmissionPlugin
from bayplan.apiserver.admission.presence.loaded import admitted_pods, loaded_in
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.refusal import Refusal
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import SYSTEM_CLASSES, ResourceQuota
from bayplan.objects.selectors import Requirement
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause

REASON = "CriticalPodsQuota"
# What a quota that is missing is called.
QUOTA_NAME = "critical-pods"

_GKE_QUOTA = "kube-system/gcp-critical-pods"
_SYSTEM = "kube-system"
_SCOPE = "PriorityClass"
_MESSAGE = (
    "insufficient quota to match these scopes:"
    " [{PriorityClass In [system-node-critical system-cluster-critical]}]"
)


class CriticalPodsQuota(AdmissionPlugin):
    """Refuses only where the nodes show GKE and the quotas were read."""

    def may_reconsider(self, pod: Pod) -> bool:
        is_critical = pod.spec.priority_class_name in SYSTEM_CLASSES
        return is_critical and pod.metadata.namespace != _SYSTEM and lacks_a_quota(pod, self.store)

    def after_validation(self, request: Request) -> Refusal | None:
        pod, store = request.obj, self.store
        if type(pod) is not Pod or pod.spec.priority_class_name not in SYSTEM_CLASSES:
            return None
        namespace = pod.metadata.namespace
        if namespace == _SYSTEM or request.old or request.sender == "loading" or pod.mirror:
            return None
        if not lacks_a_quota(pod, store) or not _is_gke(store):
            return None
        causes = (f"ResourceQuota/{namespace}/{QUOTA_NAME}",)
        refusal = Refusal(_MESSAGE, REASON, causes, ("spec", "priorityClassName"))
        if _covered(pod, loaded_in(store, namespace)):
            # The change has removed its quota.
            return refusal
        if any(each.spec.priority_class_name in SYSTEM_CLASSES for each in admitted_pods(store, namespace)):
            return None
        if _were_read(store, namespace):
            return refusal
        sentence = f"GKE wants a quota for system priority classes, which {namespace} is assumed to have."
        self.ledger.note(pod, Assumption(sentence, Cause.NOT_IN_INPUT), REASON)
        return None


def lacks_a_quota(pod: Pod, store: Store) -> bool:
    """Whether it has a system priority class that no quota of its namespace covers."""
    quotas = store.in_namespace(ResourceQuota, pod.metadata.namespace)
    return pod.spec.priority_class_name in SYSTEM_CLASSES and not _covered(pod, quotas)


def _covered(pod: Pod, objects: Iterable[Object]) -> bool:
    """One scope that matches is enough, whatever the quota's other scopes and its limits are."""
    specs = (each.spec for each in objects if isinstance(each, ResourceQuota))
    return any(
        _SCOPE in spec.scopes
        or any(
            Requirement(_SCOPE, rule.operator, rule.values).accepts(pod.spec.priority_class_name)
            for rule in spec.scope_selector.match_expressions
            if rule.scope_name == _SCOPE
        )
        for spec in specs
    )


def _is_gke(store: Store) -> bool:
    return store.get(ResourceQuota, _GKE_QUOTA) is not None or any(
        "cloud.google.com/gke-nodepool" in each.metadata.labels
        for each in loaded_in(store, "")
        if type(each) is Node
    )


def _were_read(store: Store, namespace: str) -> bool:
    """Most namespaces have no quota, so GKE's own one is what shows that a dump lists them."""
    gaps, kind = store.gaps, ResourceQuota.__name__
    return gaps.was_read(kind, namespace) or (
        gaps.was_read(kind, _SYSTEM) and not gaps.is_unread(kind, namespace)
    )
