"""Validation of the fields that the views hold. The sub-packages read documents, for the rest.

A rule reads an object and yields field errors in upstream's words. It changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from bayplan.apiserver.discovery import resource_of
from bayplan.apiserver.refusal import Refusal, aggregate
from bayplan.apiserver.validation import batch, devices, nodes, pods, policy, storage, workloads
from bayplan.apiserver.validation.metadata import label_problems
from bayplan.apiserver.validation.problems import FieldError, under
from bayplan.objects.meta import Object
from bayplan.store import Store

Rule = Callable[[Any], Iterable[FieldError]]

_MAX_LISTED = 100


class Validation(NamedTuple):
    """What its schema, or an add-on's validating webhook, refuses in the objects of an add-on's kind."""

    view: type[Object]
    errors: Rule
    # Given the old object and the new.
    update_errors: Callable[[Any, Any], Iterable[FieldError]] | None = None
    # Given a new object and the store, for a webhook that looks up other objects.
    cluster_errors: Callable[[Any, Store], Iterable[FieldError]] | None = None


def of_spec(check: Rule) -> Rule:
    """A rule for a spec, as a rule for the whole object."""
    return lambda obj: under(check(obj.spec), "spec")


_CHECKS: dict[str, Rule] = {
    "Pod": lambda pod: pods.pod_problems(pod.spec),
    "Node": nodes.node_problems,
    "Service": of_spec(lambda spec: under(label_problems(spec.selector), "selector")),
    "Deployment": of_spec(workloads.deployment_problems),
    "ReplicaSet": of_spec(workloads.replica_set_problems),
    "ReplicationController": of_spec(workloads.replication_controller_problems),
    "StatefulSet": of_spec(workloads.stateful_set_problems),
    "DaemonSet": of_spec(workloads.daemon_set_problems),
    "Job": batch.job_problems,
    "CronJob": batch.cron_job_problems,
    "PersistentVolumeClaim": of_spec(storage.claim_spec_problems),
    "PersistentVolume": of_spec(storage.volume_spec_problems),
    "StorageClass": storage.storage_class_problems,
    "CSINode": storage.csi_node_problems,
    "CSIStorageCapacity": storage.capacity_problems,
    "DeviceClass": devices.class_problems,
    "ResourceSlice": devices.slice_problems,
    "ResourceClaim": devices.claim_problems,
    "ResourceClaimTemplate": devices.claim_problems,
    "PriorityClass": policy.priority_class_problems,
    "RuntimeClass": policy.runtime_class_problems,
    "LimitRange": of_spec(policy.limit_range_problems),
    "ResourceQuota": of_spec(policy.quota_problems),
    "PodDisruptionBudget": of_spec(policy.budget_problems),
    "HorizontalPodAutoscaler": of_spec(policy.autoscaler_problems),
}


def body_problems(obj: Object, of_addons: Sequence[Validation] = ()) -> list[FieldError]:
    """What is wrong with everything but the metadata."""
    check = _CHECKS.get(obj.group_kind) or next(
        (each.errors for each in of_addons if each.view is type(obj)), None
    )
    return list(check(obj)) if check else []


def as_refusal(obj: Object, problems: Sequence[FieldError]) -> Refusal:
    group, first = resource_of(obj).group, problems[0]
    kind = f"{obj.kind}.{group}" if group else obj.kind
    message = f'{kind} "{obj.metadata.name}" is invalid: {aggregate(map(str, problems[:_MAX_LISTED]))}'
    path = tuple(step if isinstance(step, int) else str(step) for step in first.written or first.path)
    return Refusal(message, "Invalid", path=path)
