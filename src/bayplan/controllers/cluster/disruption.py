"""Keeps each PodDisruptionBudget's status current."""

from __future__ import annotations

from collections import Counter
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.budgets import custom_scale
from bayplan.controllers.workloads.kinds import scale_of
from bayplan.objects.kinds import find_kind, is_custom, owner_group_kind, plural_of
from bayplan.objects.maps import Labels
from bayplan.objects.meta import SIMULATED_UID, Condition, Object, OwnerReference, api_group, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import BudgetStatus, PodDisruptionBudget
from bayplan.objects.workloads import Deployment, ReplicaSet, scaled
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index, Overlay
from bayplan.unknowns import Assumption, Cause

_DELETION_TIMEOUT = timedelta(minutes=2)
_CONDITION = "DisruptionAllowed"
_SUFFICIENT = (Condition(_CONDITION, "True", "SufficientPods"),)
_INSUFFICIENT = (Condition(_CONDITION, "False", "InsufficientPods"),)


class BudgetCounts(Struct, frozen=True, gc=False):
    """The pods that a budget selects, and those of them that are ready and not terminating."""

    matched: int
    healthy: int


class SyncFailedError(Exception):
    """The budget's expected pods cannot be counted, so it allows nothing."""


def _healthy(pod: Pod) -> bool:
    return pod.metadata.deletion_timestamp is None and pod.ready


def _same_membership(old: Pod, new: Pod) -> bool:
    before, after = old.metadata, new.metadata
    return before is after or (before.labels, before.owner_references) == (
        after.labels,
        after.owner_references,
    )


class DisruptionController(Reconciler):
    """A budget's pods are listed once. From then on each change to a pod adjusts its budgets' counts."""

    name = "disruption-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By budget key: the replicas that are assumed for controllers whose scale the input does not show.
        self._assumed_replicas: dict[str, int] = {}
        self._counts: Overlay[str, BudgetCounts] = Overlay()
        self._has_counted = False
        self._owners: Index[str, tuple[OwnerReference, ...], int] = Index()
        self._budgets_of: dict[tuple[str, Labels], tuple[str, ...]] = {}
        self._deleted: set[str] = set()
        # By namespace and controller: the uid and the replicas of what scales it, until a workload changes.
        self._scales: dict[tuple[str, OwnerReference], tuple[str, int]] = {}

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(PodDisruptionBudget, self._budget_changed)
        self.store.watch_all_but_pods(self._other_changed, with_counts=False)

    def start(self) -> None:
        for budget in self.store.all(PodDisruptionBudget):
            self.enqueue(budget.key)

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        if new is None and old is not None:
            self._deleted.add(old.metadata.uid)
        if not isinstance(new or old, Node | PodDisruptionBudget):
            self._scales = {}

    def _budget_changed(self, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
        if old is not None and (new is None or new.spec.selector != old.spec.selector):
            self._counts.pop(old.key)
            self._budgets_of.clear()
            self._assume_nothing(old)
            for owners in list(self._owners[old.key]):
                self._owners.discard(old.key, owners)
        if new is not None:
            self.enqueue(new.key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not self._has_counted:
            return
        if old is not None and new is not None and _same_membership(old, new):
            if (keys := self._counted_budgets(new)) and (change := _healthy(new) - _healthy(old)):
                for key in keys:
                    counts = self._counted(key)
                    self._counts.put(key, BudgetCounts(counts.matched, counts.healthy + change))
                    self.enqueue(key)
            return
        if old is not None:
            self._adjust(old, -1)
        if new is not None:
            self._adjust(new, 1)

    def _counted_budgets(self, pod: Pod) -> tuple[str, ...]:
        """The keys of the pod's budgets, but for those that are yet to be counted."""
        group = pod.metadata.namespace, pod.metadata.labels
        keys = self._budgets_of.get(group)
        if keys is None:
            found = [budget.key for budget in self.store.selecting(PodDisruptionBudget, pod)]
            keys = self._budgets_of[group] = tuple(filter(self._counts.get, found))
        return keys

    def _counted(self, key: str) -> BudgetCounts:
        counts = self._counts.get(key)
        assert counts is not None
        return counts

    def _adjust(self, pod: Pod, step: int) -> None:
        owners = pod.metadata.owner_references
        for key in self._counted_budgets(pod):
            counts = self._counted(key)
            self._counts.put(key, BudgetCounts(counts.matched + step, counts.healthy + step * _healthy(pod)))
            if count := self._owners[key].get(owners, 0) + step:
                self._owners.put(key, owners, count)
            else:
                self._owners.discard(key, owners)
            self.enqueue(key)

    def _pods(self, budget: PodDisruptionBudget) -> list[Pod]:
        return self.store.select_pods(budget.metadata.namespace, budget.spec.selector)

    def sync(self, key: str) -> None:
        budget = self.store.get(PodDisruptionBudget, key)
        if budget is None:
            return
        if self._counts.get(key) is None:
            pods = self._pods(budget)
            self._budgets_of.clear()
            self._counts.put(key, BudgetCounts(len(pods), sum(map(_healthy, pods))))
            self._has_counted = True
            for owners, count in Counter([pod.metadata.owner_references for pod in pods]).items():
                self._owners.put(key, owners, count)
        try:
            status = self._status(budget)
        except SyncFailedError as failure:
            failed = Condition(_CONDITION, "False", "SyncFailed", str(failure))
            status = replace(budget.status, disruptions_allowed=0, conditions=(failed,))
            if status != budget.status:
                message = f"Failed to calculate the number of expected pods: {failure}"
                self.api.record(self.name, "CalculateExpectedPodCountFailed", budget, message)
        if status != budget.status:
            self.api.update(replace(budget, status=status))
            self.queue.pop(key, None)

    def _status(self, budget: PodDisruptionBudget) -> BudgetStatus:
        expected, desired = self._targets(budget)
        healthy, disrupted = self._health(budget)
        allowed = max(0, healthy - desired) if expected > 0 else 0
        return BudgetStatus(
            observed_generation=budget.metadata.generation,
            disruptions_allowed=allowed,
            current_healthy=healthy,
            desired_healthy=desired,
            expected_pods=expected,
            disrupted_pods=disrupted,
            conditions=_SUFFICIENT if allowed else _INSUFFICIENT,
        )

    def _health(self, budget: PodDisruptionBudget) -> tuple[int, dict[str, datetime]]:
        """A pod whose eviction was granted counts as gone, until it is or two minutes have passed."""
        healthy, disrupted = self._counted(budget.key).healthy, {}
        for name, evicted in budget.status.disrupted_pods.items():
            pod = self.store.get(Pod, f"{budget.metadata.namespace}/{name}")
            if pod is not None and not pod.terminating and self.clock.now - evicted < _DELETION_TIMEOUT:
                disrupted[name] = evicted
                healthy -= pod.ready
                self.enqueue_at(budget.key, evicted + _DELETION_TIMEOUT)
        return healthy, disrupted

    def _targets(self, budget: PodDisruptionBudget) -> tuple[int, int]:
        """How many pods are expected, and how many of them must be healthy."""
        least, most = budget.spec.min_available, budget.spec.max_unavailable
        if most is not None:
            expected = self._expected_scale(budget)
            return expected, max(0, expected - _resolve(most, expected))
        if least is None:
            return 0, 0
        if isinstance(least, int):
            self._assume_nothing(budget)
            return self._counted(budget.key).matched, least
        expected = self._expected_scale(budget)
        return expected, _resolve(least, expected)

    def _expected_scale(self, budget: PodDisruptionBudget) -> int:
        scales: dict[str, int] = {}
        unknown: dict[OwnerReference, int] = {}
        for owners, count in self._owners[budget.key].items():
            for reference in owners:
                if not reference.controller:
                    continue
                if scale := self._scale(budget, reference):
                    scales[scale[0]] = scale[1]
                elif (replicas := self._custom_replicas(budget, reference)) is not None:
                    scales[f"{reference.kind}/{reference.name}"] = replicas
                else:
                    unknown[reference] = unknown.get(reference, 0) + count
        known = sum(scales.values())
        if unknown and budget.key not in self._assumed_replicas:
            self._assumed_replicas[budget.key], why = _assume(budget, known, unknown)
            self.api.ledger.note(budget, Assumption(f"For {budget.ref}, {why}.", Cause.NOT_IN_INPUT))
        return known + (self._assumed_replicas[budget.key] if unknown else 0)

    def _scale(self, budget: PodDisruptionBudget, reference: OwnerReference) -> tuple[str, int] | None:
        key = budget.metadata.namespace, reference
        if (found := self._scales.get(key)) is None or not fast_paths.enabled:
            owner = self._scaled_by(budget, reference)
            if owner is None or not (scale := scale_of(owner)):
                return None
            found = self._scales[key] = owner.metadata.uid, scale.value
        return found

    def _custom_replicas(self, budget: PodDisruptionBudget, reference: OwnerReference) -> int | None:
        if not is_custom(owner_group_kind(reference)):
            return None
        scale = custom_scale(self.api, budget.metadata.namespace, reference)
        if scale.exists is False and not self._was_counted(budget):
            resource = f"{plural_of(reference.kind)}.{api_group(reference.api_version)}"
            raise SyncFailedError(f"{resource} does not implement the scale subresource")
        return scale.replicas

    def _was_counted(self, budget: PodDisruptionBudget) -> bool:
        """Whether the real controller has worked this very rule out, and so has found every scale."""
        dumped = self.api.dump.get(PodDisruptionBudget, budget.key)
        condition = dumped and find_condition(dumped.status.conditions, _CONDITION)
        return bool(dumped and dumped.spec == budget.spec and condition and condition.reason != "SyncFailed")

    def _assume_nothing(self, budget: PodDisruptionBudget) -> None:
        self._assumed_replicas.pop(budget.key, None)
        self.api.ledger.withdraw(budget, Cause.NOT_IN_INPUT)

    def _scaled_by(self, budget: PodDisruptionBudget, reference: OwnerReference) -> Object | None:
        """The object whose replicas count for a pod's controller; None if the input cannot tell."""
        owner = self.store.owner(budget, reference)
        if isinstance(owner, ReplicaSet):
            parent = self.store.owner(owner, owner.metadata.controller)
            return parent if isinstance(parent, Deployment) else owner
        if scale_of(owner):
            return owner
        kind = find_kind(reference.api_version, reference.kind)
        if kind and (kind.owns_pods or not kind.custom) and not _has_scale(kind.view):
            resource = f"{kind.plural}.{api_group(kind.api_version)}".rstrip(".")
            raise SyncFailedError(f"{resource} does not implement the scale subresource")
        if owner is None and (reference.uid in self._deleted or reference.uid.startswith(SIMULATED_UID)):
            orphans = (pod for pod in self._pods(budget) if reference in pod.metadata.owner_references)
            raise SyncFailedError(f'found no controllers for pod "{next(orphans).metadata.name}"')
        return None


def _has_scale(view: type[Object]) -> bool:
    return scale_of(view()) is not None


def _resolve(amount: int | str, total: int) -> int:
    try:
        return scaled(amount, total, round_up=True)
    except ValueError as error:
        raise SyncFailedError(f"invalid value for IntOrString: {error}") from None


def _assume(budget: PodDisruptionBudget, known: int, unknown: dict[OwnerReference, int]) -> tuple[int, str]:
    """The replicas to count for the `unknown` controllers, and why."""
    dumped = find_condition(budget.status.conditions, _CONDITION)
    if budget.from_cluster and dumped and dumped.reason == "SyncFailed":
        raise SyncFailedError(dumped.message)
    names = ", ".join(f"{owner.kind}/{budget.metadata.namespace}/{owner.name}" for owner in unknown)
    cause = f"the input does not show the scale of {names}"
    if budget.from_cluster and budget.status.expected_pods > known:
        return budget.status.expected_pods - known, f"{cause}, so status.expectedPods is kept"
    return sum(unknown.values()), f"{cause}, so each of its pods is counted as one replica"
