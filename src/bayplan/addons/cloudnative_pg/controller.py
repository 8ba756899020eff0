"""Moves each PostgreSQL cluster's primary off a cordoned or a lost node, and keeps its two budgets."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from bayplan.addons.cloudnative_pg import CLUSTER, CLUSTER_LABEL, ROLE_LABELS
from bayplan.addons.cloudnative_pg.clusters import (
    ClusterSettings,
    cluster_of,
    instances_of,
    instances_shown,
    role_of,
    settings_of,
)
from bayplan.addons.cloudnative_pg.switchover import held, is_draining, is_up, successor
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.own_budgets import drop_budget, keep_budget
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Object, ObjectMeta, find_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import BudgetSpec, PodDisruptionBudget, Withheld
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.reconciler import Reconciler
from bayplan.unknowns import Assumption, Cause

_PROMOTION_S = 10
_NAME, _PROGRAM = "app.kubernetes.io/name", "cloudnative-pg"
_PROMOTES = (
    "CloudNativePG is assumed to promote a ready replica in 10s, when a primary's node is cordoned or the"
    " primary is lost. Its clients must connect again."
)


class PostgresOperator(Reconciler):
    """Keys are the clusters', as `namespace/name`. Making a lost pod again is left to the `PodKeeper`."""

    name = "cloudnative-pg"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By cluster: the instances that its pods showed at first, its primary's name, and when that changes.
        self._shown: dict[str, int] = {}
        self._primaries: dict[str, str] = {}
        self._promotions: dict[str, datetime] = {}
        # The keys of the pods that have been given new claims, and still wait for a node.
        self._renewed: set[str] = set()
        self._sees_operator = False

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch_all_but_pods(self._other_changed)

    def start(self) -> None:
        for key in dict.fromkeys(filter(None, map(cluster_of, self.store.all(Pod)))):
            self._shown[key] = instances_shown(self.store, key)
            self.enqueue(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod is not None
        if CLUSTER_LABEL in pod.metadata.labels and (key := cluster_of(pod)):
            self._shown.setdefault(key, 1)
            self.enqueue(key)
        elif pod.metadata.labels.get(_NAME) == _PROGRAM and pod.ready:
            self.queue.update(dict.fromkeys(self._shown))

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj is not None
        if isinstance(obj, Node):
            self.queue.update(dict.fromkeys(filter(None, map(cluster_of, self.store.pods_on(obj.key)))))
        elif obj.group_kind == CLUSTER and obj.key in self._shown:
            self.enqueue(obj.key)
        elif isinstance(old, PodDisruptionBudget):
            key = old.key.removesuffix("-primary")
            if key in self._shown and (not isinstance(new, PodDisruptionBudget) or new.spec != old.spec):
                self.enqueue(key)

    def sync(self, key: str) -> None:
        pods, settings = instances_of(self.store, key), settings_of(self.store, key, self._shown[key])
        if not pods or (settings.resource and settings.resource.terminating):
            return
        if key not in self._primaries:
            self._primaries[key] = next((pod for pod in pods if role_of(pod) == "primary"), pods[0]).key
        if settings.is_paused or self._is_operator_down():
            why = "reconciliation is disabled" if settings.is_paused else "its operator has no ready pod"
            hold = held(f"CloudNativePG does not switch over while {why}")
            self._keep_budget(key, "primary", None, hold)
            return
        waits = self._promote(key, pods, settings)
        for pod in pods:
            self._label(pod, "primary" if pod.key == self._primaries[key] else "replica")
        self._keep_budgets(key, settings, waits)
        if settings.in_maintenance and not settings.reuses_claims and any(map(is_up, pods)):
            for pod in instances_of(self.store, key):
                self._renew_claims(pod)

    def _is_operator_down(self) -> bool:
        """Only where the input has its pods."""
        pods = self.store.select_pods_in(bool, LabelSelector(Labels({_NAME: _PROGRAM})))
        self._sees_operator |= bool(pods)
        return self._sees_operator and not any(map(is_up, pods))

    def _promote(self, key: str, pods: list[Pod], settings: ClusterSettings) -> Withheld | None:
        """Take the next step towards a new primary, if one is needed. The result is why there is none yet."""
        primary = next((pod for pod in pods if pod.key == self._primaries[key]), None)
        is_lost = primary is None or not is_up(primary)
        chosen: Pod | Withheld | None = None
        if is_lost:
            chosen = min(filter(is_up, pods), key=lambda pod: is_draining(self.store, pod), default=None)
        elif primary and is_draining(self.store, primary):
            chosen = successor(self.store, primary, pods, settings)
        if not isinstance(chosen, Pod):
            self._promotions.pop(key, None)
            return chosen
        if key not in self._promotions:
            self._promotions[key] = self.clock.after(_PROMOTION_S + settings.failover_delay * is_lost)
            self.enqueue_at(key, self._promotions[key])
        if self._promotions[key] > self.clock.now:
            return held("the switchover to a replica has not ended yet")
        del self._promotions[key]
        self._primaries[key] = chosen.key
        self.api.record(
            self.name, "FailingOver" if is_lost else "SwitchingOver", chosen, "It is the primary now"
        )
        self.api.ledger.note(chosen, Assumption(_PROMOTES, Cause.NOT_PLAYED), "promotion")
        return None

    def _label(self, pod: Pod, role: str) -> None:
        labels = pod.metadata.labels
        keys = [each for each in ROLE_LABELS if each in labels] or ROLE_LABELS
        if any(labels.get(each) != role for each in keys):
            meta = replace(pod.metadata, labels=Labels(labels | dict.fromkeys(keys, role)))
            self.api.update(replace(pod, metadata=meta))

    def _keep_budgets(self, key: str, settings: ClusterSettings, hold: Withheld | None) -> None:
        is_open = settings.in_maintenance and settings.reuses_claims
        wanted = {
            "primary": int(settings.has_budgets and not (is_open and settings.instances == 1)),
            "replica": settings.instances - 2 if settings.has_budgets and not is_open else 0,
        }
        for role, least in wanted.items():
            why = hold if role == "primary" else None
            if settings.resource is None:
                self._keep_budget(key, role, None, why)
            elif least > 0:
                self._keep_budget(key, role, (settings.resource, least), why)
            else:
                self._drop_budget(key, role)

    def _keep_budget(
        self, key: str, role: str, wanted: tuple[Object, int] | None, hold: Withheld | None
    ) -> None:
        """`wanted` is the resource and the budget's minAvailable. Without it, a budget stays as it is."""
        namespace, _, name = _budget_key(key, role).partition("/")
        if found := self.store.get(PodDisruptionBudget, f"{namespace}/{name}"):
            spec = BudgetSpec(found.spec.selector, wanted[1]) if wanted else found.spec
            keep_budget(self.api, found.metadata, spec, hold)
        elif wanted:
            resource, least = wanted
            selector = LabelSelector(Labels({CLUSTER_LABEL: resource.metadata.name, ROLE_LABELS[0]: role}))
            meta = ObjectMeta(name, namespace, owner_references=(resource.as_controller(),))
            keep_budget(self.api, meta, BudgetSpec(selector, least), hold)

    def _drop_budget(self, key: str, role: str) -> None:
        drop_budget(self.api, self.name, _budget_key(key, role), "Its Cluster wants none")

    def _renew_claims(self, pod: Pod) -> None:
        """Give new disks to an instance that finds no node. Here it keeps its name."""
        if pod.spec.node_name:
            self._renewed.discard(pod.key)
            return
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        if pod.key in self._renewed or scheduled is None or scheduled.reason != "Unschedulable":
            return
        self._renewed.add(pod.key)
        self.api.record(self.name, "DeletePVCs", pod, "It finds no node, and its claims are not to be reused")
        self.api.delete(pod)
        for claim in filter(None, (self.store.get(PersistentVolumeClaim, each) for each in pod.claim_keys)):
            old = claim.metadata
            meta = ObjectMeta(
                old.name, old.namespace, labels=old.labels, owner_references=old.owner_references
            )
            self.store.remove(claim)
            self.api.create(
                PersistentVolumeClaim("v1", claim.kind, meta, spec=replace(claim.spec, volume_name=""))
            )


def _budget_key(key: str, role: str) -> str:
    return f"{key}-primary" if role == "primary" else key
