"""Rook's health check of the Ceph monitors: their budget, and the failover of one that stays down."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from bayplan.addons.rook.budgets import PREFIX
from bayplan.apiserver import ApiServer
from bayplan.apiserver.documents import live_document
from bayplan.apiserver.patches import merge
from bayplan.controllers.operated.own_budgets import keep_budget
from bayplan.controllers.workloads.progress import pods_of_workload
from bayplan.objects.codec import view
from bayplan.objects.nodes import HOSTNAME, Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget, Withheld
from bayplan.objects.workloads import Deployment
from bayplan.reconciler import Reconciler
from bayplan.unknowns import Assumption, Cause
from bayplan.wording import agree, count, listing

_APP = f"{PREFIX}mon"
_OUT_TIMEOUT_S = 600
_FAILOVER = "Rook is assumed to replace a monitor that is down for ten minutes. Here it keeps its name."


class MonitorHealth(Reconciler):
    """Keys are namespaces."""

    name = "rook-mon-health"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # By namespace: the keys of the monitors' Deployments.
        self._monitors: dict[str, tuple[str, ...]] = {}
        # By the key of a monitor that is down: when it is given up.
        self._deadlines: dict[str, datetime] = {}
        # Those that were down when the cluster was loaded. Whatever keeps Rook from replacing them goes on.
        self._left_down: set[str] = set()
        for each in self.store.all(Deployment):
            labels, namespace = each.spec.template.metadata.labels, each.metadata.namespace
            if labels.get("app") == _APP and "mon_canary" not in labels:
                self._monitors[namespace] = (*self._monitors.get(namespace, ()), each.key)
                if each.from_cluster and not self._is_up(each):
                    self._left_down.add(each.key)

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(Node, self._node_changed)

    def start(self) -> None:
        self.queue.update(dict.fromkeys(self._monitors))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and pod.metadata.namespace in self._monitors:
            self.enqueue(pod.metadata.namespace)

    def _node_changed(self, _old: Node | None, _new: Node | None) -> None:
        if self._deadlines:
            self.start()

    def _is_up(self, monitor: Deployment) -> bool:
        return any(pod.active and pod.ready for pod in pods_of_workload(self.store, monitor))

    def sync(self, key: str) -> None:
        monitors = list(filter(None, (self.store.get(Deployment, each) for each in self._monitors[key])))
        down = [each for each in monitors if not self._is_up(each)]
        self._keep_budget(key, len(monitors), [each.metadata.name for each in down])
        has_quorum = 2 * len(down) < len(monitors)
        for each in monitors:
            if each not in down:
                self._deadlines.pop(each.key, None)
            elif each.key not in self._deadlines and each.key not in self._left_down:
                self._deadlines[each.key] = self.clock.after(_OUT_TIMEOUT_S)
                self.enqueue_at(key, self._deadlines[each.key])
            elif has_quorum and each.key in self._deadlines and self._deadlines[each.key] <= self.clock.now:
                self._fail_over(each, monitors)

    def _keep_budget(self, namespace: str, number: int, down: list[str]) -> None:
        if budget := self.store.get(PodDisruptionBudget, f"{namespace}/{_APP}-pdb"):
            hold, allowed = None, max(0, (2 if number >= 5 else 1) - len(down))
            if down:
                why = f"Rook protects the quorum of {count(number, 'Ceph monitor')}"
                detail = f"{listing(down)} {agree(len(down), 'is', 'are')} down, so no other may go."
                hold = Withheld("rook/quorum", tuple(down), why, detail)
            keep_budget(self.api, budget.metadata, replace(budget.spec, max_unavailable=allowed), hold)

    def _fail_over(self, monitor: Deployment, monitors: list[Deployment]) -> None:
        """Free a monitor from its host, if another could take it. One with a claim is not tied to any."""
        if HOSTNAME not in monitor.spec.template.spec.node_selector or not self._has_spare(monitor, monitors):
            return
        apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": _APP}}}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        template = {"spec": {"nodeSelector": {HOSTNAME: None}, "affinity": affinity}}
        # Its old pod may never end, on a dead node.
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}
        patch = {"spec": {"template": template, "strategy": strategy}}
        new = view(merge(live_document(monitor), patch, None), monitor.origin)
        meta = replace(monitor.metadata, generation=monitor.metadata.generation + 1)
        self.api.update(replace(new, metadata=meta, status=monitor.status))
        self.api.record(self.name, "MonitorFailover", monitor, "It is replaced on another node")
        for pod in pods_of_workload(self.store, monitor):
            self.api.ledger.note(pod, Assumption(_FAILOVER, Cause.NOT_PLAYED), "rook")

    def _has_spare(self, monitor: Deployment, monitors: list[Deployment]) -> bool:
        taken = {pod.spec.node_name for each in monitors for pod in pods_of_workload(self.store, each)}
        tolerations = monitor.spec.template.spec.tolerations
        return any(
            node.ready
            and not node.spec.unschedulable
            and node.key not in taken
            and all(
                taint.effect == "PreferNoSchedule" or any(each.tolerates(taint) for each in tolerations)
                for taint in node.spec.taints
            )
            for node in self.store.all(Node)
        )
