"""What keeps Karpenter from taking a node, or from evicting a pod."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from bayplan.addons.karpenter.disruption.budgets import span_of
from bayplan.addons.karpenter.names import DISRUPTED, DO_NOT_DISRUPT
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Taint, untolerated
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.store import Store
from bayplan.unknowns import Unknown

DISRUPTED_TAINT = Taint(DISRUPTED, effect="NoSchedule")


class Snag(Enum):
    """The sorts of blocker, in the order in which they are told."""

    # Karpenter itself does not run. The facts are a clause.
    DOWN = auto()
    # The facts are the pool's `Allowance`.
    POOL_BUDGET = auto()
    UNINITIALIZED = auto()
    NODE_ANNOTATED = auto()
    POD_ANNOTATED = auto()
    OVERLAPPING_PDBS = auto()
    PDB = auto()
    # The facts are the pod's `Prospect`.
    NO_PLACE = auto()
    # A pool that would launch the replacement has more than its limit. The facts are an `LimitExcess`.
    OVER_LIMIT = auto()
    # Karpenter expects a pod on it.
    NOMINATED = auto()
    # A pod would have to go to a node that is still starting.
    TOO_EARLY = auto()


class LimitExcess(NamedTuple):
    """In the scheduler's units."""

    resource: str
    used: int
    limit: int


class DisruptionBlocker(NamedTuple):
    """One thing that keeps one node."""

    snag: Snag
    node: str
    pod: Pod | None = None
    # The budgets or the pool.
    objects: tuple[Object, ...] = ()
    # When it ends by itself, if that is known.
    until: datetime | None = None
    facts: object = None
    # With these, the real cluster may not have it.
    unknowns: tuple[Unknown, ...] = ()
    # Whether it ends by itself, at a time that is not known.
    is_temporary: bool = False

    @property
    def passes(self) -> bool:
        """Whether it ends by itself. A pod that is not restarted, such as a Job's, is meant to finish."""
        if self.until is not None or self.is_temporary:
            return True
        is_by_pod = self.snag in (Snag.POD_ANNOTATED, Snag.PDB, Snag.OVERLAPPING_PDBS)
        return is_by_pod and self.pod is not None and self.pod.spec.restart_policy in ("Never", "OnFailure")


def is_left_alone(pod: Pod) -> bool:
    """Whether a drain neither evicts it nor waits for it."""
    is_static = pod.mirror or any(owner.kind == "Node" for owner in pod.metadata.owner_references)
    return pod.finished or is_static or not untolerated((DISRUPTED_TAINT,), pod.spec.tolerations)


def protection(pod: Pod, now: datetime) -> DisruptionBlocker | None:
    """Its do-not-disrupt annotation, while that holds: for good, or for a duration from the pod's start."""
    value = pod.metadata.annotations.get(DO_NOT_DISRUPT)
    if value is None or not pod.active:
        return None
    until = None
    if value != "true":
        if not (span := span_of(value)):
            return None
        until = (pod.status.start_time or pod.metadata.creation_timestamp or now) + span
        if until <= now:
            return None
    return DisruptionBlocker(Snag.POD_ANNOTATED, pod.spec.node_name, pod, until=until)


def pod_blockers(store: Store, node_name: str, now: datetime) -> Iterator[DisruptionBlocker]:
    for pod in store.pods_on(node_name):
        if annotated := protection(pod, now):
            yield annotated
        if pod.active and (budgets := store.selecting(PodDisruptionBudget, pod)) and not is_left_alone(pod):
            if len(budgets) > 1:
                yield DisruptionBlocker(Snag.OVERLAPPING_PDBS, node_name, pod, tuple(budgets))
            elif _is_shut(budgets[0], pod):
                yield DisruptionBlocker(Snag.PDB, node_name, pod, tuple(budgets))


def _is_shut(budget: PodDisruptionBudget, pod: Pod) -> bool:
    is_waived = budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" and not pod.ready
    return budget.status.disruptions_allowed <= 0 and not is_waived
