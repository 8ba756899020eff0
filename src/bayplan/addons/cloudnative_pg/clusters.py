"""What the input shows of one PostgreSQL cluster, with or without its resource. Keys are `namespace/name`."""

from __future__ import annotations

from typing import NamedTuple

from bayplan.addons.cloudnative_pg import CLUSTER, CLUSTER_LABEL, ROLE_LABELS
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Document, Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.selectors import LabelSelector
from bayplan.store import Store


class ClusterSettings(NamedTuple):
    instances: int
    # The resource. Without it, the budgets stay as they are.
    resource: Object | None = None
    has_budgets: bool = True
    in_maintenance: bool = False
    reuses_claims: bool = True
    failover_delay: int = 0
    is_paused: bool = False


def role_of(pod: Pod) -> str:
    return next(filter(None, map(pod.metadata.labels.get, ROLE_LABELS)), "")


def cluster_of(pod: Pod) -> str:
    """Empty for a pod that is no instance. A pooler's and a Job's have the label too."""
    name, owner = pod.metadata.labels.get(CLUSTER_LABEL), pod.metadata.controller
    is_instance = name and (owner.kind == "Cluster" if owner else role_of(pod))
    return f"{pod.metadata.namespace}/{name}" if is_instance else ""


def instances_of(store: Store, key: str) -> list[Pod]:
    """By their numbers."""
    namespace, _, name = key.partition("/")
    pods = store.select_pods(namespace, LabelSelector(Labels({CLUSTER_LABEL: name})))
    return sorted(filter(cluster_of, pods), key=lambda pod: (len(pod.key), pod.key))


def instances_shown(store: Store, key: str) -> int:
    """Its pods or, if that shows more, its replicas' budget, which is two short of the instances."""
    budget = store.get(PodDisruptionBudget, key)
    least = budget.spec.min_available if budget else None
    return max(len(instances_of(store, key)), least + 2 if isinstance(least, int) else 0)


def settings_of(store: Store, key: str, shown: int) -> ClusterSettings:
    resource, snapshot = store.find(CLUSTER, key), store.gaps.snapshot
    if resource is None:
        return ClusterSettings(shown)
    spec = field_at(document_of(resource), "spec")
    instances, delay = field_at(spec, "instances"), field_at(spec, "failoverDelay")
    # An older snapshot has digests of its texts.
    if snapshot and not isinstance(instances, int):
        return ClusterSettings(shown)
    return ClusterSettings(
        instances if isinstance(instances, int) else 1,
        resource,
        has_budgets=field_at(spec, "enablePDB") is not False,
        in_maintenance=field_at(spec, "nodeMaintenanceWindow", "inProgress") is True,
        reuses_claims=field_at(spec, "nodeMaintenanceWindow", "reusePVC") is not False,
        failover_delay=max(delay, 0) if isinstance(delay, int) else 0,
        is_paused=resource.metadata.annotations.get("cnpg.io/reconciliationLoop") == "disabled",
    )


def implied_spec(store: Store, key: str, fields: Document) -> Document | None:
    """The spec of a Cluster that the input lacks, if its pods and budgets show all that a patch sets."""
    if not fields.keys() <= {"instances", "enablePDB", "nodeMaintenanceWindow"}:
        return None
    has_budget = store.get(PodDisruptionBudget, f"{key}-primary") is not None
    return {"instances": instances_shown(store, key), "enablePDB": has_budget}
