"""Removes the pods that no kubelet will ever report on."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Condition, with_condition
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler

_PERIOD_S = 20.0
_QUARANTINE_S = 40.0
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_UNSCHEDULED = ""


def _out_of_service(node: Node) -> bool:
    return any(taint.key == _OUT_OF_SERVICE for taint in node.spec.taints) and not node.ready


class PodGCController(Reconciler):
    """Collects pods node by node, so its keys are node names.

    Each wait is the longest that upstream's period allows.
    """

    name = "pod-garbage-collector"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._quarantined: dict[str, datetime] = {}
        # Where no kubelet ends a terminating pod: on no node, a deleted one or one that is out of service.
        self._unserved: set[str] = {_UNSCHEDULED}

    def watch(self) -> None:
        self.store.watch(Node, self._node_changed)
        self.store.watch_pod_lives(self._pod_changed)

    def start(self) -> None:
        nodes = self.store.all(Node)
        for node in nodes:
            if node.spec.taints:
                self._node_changed(None, node)
        for pod in self.store.pods_on(_UNSCHEDULED):
            self._pod_changed(None, pod)
        named = set(self.store.named_nodes())
        for name in sorted(named.difference((_UNSCHEDULED, *(node.key for node in nodes)))):
            # A node that a dumped pod names is unknown, not gone. A new pod stays Pending, which says more.
            pods = self.store.pods_on(name)
            if not any(pod.from_cluster for pod in pods) and any(pod.ready for pod in pods):
                self._quarantine(name)

    def _quarantine(self, name: str) -> None:
        self._quarantined[name] = self.clock.after(_PERIOD_S + _QUARANTINE_S)
        self.enqueue_at(name, self._quarantined[name])

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is None and old is not None:
            self._unserved.add(old.key)
            if self.store.pods_on(old.key):
                self._quarantine(old.key)
        elif new is not None:
            self._quarantined.pop(new.key, None)
            if _out_of_service(new):
                self._unserved.add(new.key)
                self.enqueue_after(new.key, _PERIOD_S)
            else:
                self._unserved.discard(new.key)

    def _pod_changed(self, _old: Pod | None, new: Pod | None) -> None:
        if new is not None and new.metadata.deletion_timestamp and not new.finished:
            name = new.spec.node_name
            if name in self._unserved and name not in self._quarantined:
                self.enqueue_after(name, _PERIOD_S)

    def sync(self, key: str) -> None:
        due = self._quarantined.get(key)
        if due is not None and due <= self.clock.now:
            del self._quarantined[key]
            why = "PodGC: node no longer exists"
            target = Condition("DisruptionTarget", "True", "DeletionByPodGC", why, self.clock.now)
            for pod in self.store.pods_on(key):
                status = replace(pod.status, conditions=with_condition(pod.status.conditions, target))
                self._collect(replace(pod, status=status), why)
        elif key in self._unserved:
            for pod in self.store.pods_on(key):
                if pod.terminating and (not pod.finished or pod.metadata.deletion_grace_period_seconds):
                    self._collect(pod, "No kubelet will end it")

    def _collect(self, pod: Pod, why: str) -> None:
        if not pod.finished:
            self.store.put(replace(pod, status=replace(pod.status, phase="Failed")))
        self.api.record(self.name, "DeletionByPodGC", pod, why)
        self.api.delete(pod, grace_seconds=0)
