"""The part of the quota controller that admission cannot play: a release that only time brings about."""

from __future__ import annotations

from datetime import timedelta

from bayplan.apiserver.admission.resource_quota import released_at
from bayplan.objects.pods import Pod
from bayplan.objects.policy import ResourceQuota
from bayplan.reconciler import Reconciler


class ResourceQuotaController(Reconciler):
    """Writes a quota when a pod stuck terminating stops holding it, so that refused creates are retried."""

    name = "resourcequota-controller"

    def watch(self) -> None:
        self.store.watch(ResourceQuota, self._quota_changed)
        if self.api.admission.quotas.limits_any:
            self.store.watch_pod_lives(self._pod_changed)

    def _quota_changed(self, _old: ResourceQuota | None, _new: ResourceQuota | None) -> None:
        self.store.watch_from_now(Pod, self._pod_changed)

    def start(self) -> None:
        for pod in self.api.admission.quotas.terminating():
            self._pod_changed(None, pod)

    def _pod_changed(self, _old: Pod | None, pod: Pod | None) -> None:
        if pod is None or not pod.terminating or not self.api.admission.quotas.limits(pod.metadata.namespace):
            return
        if (moment := released_at(pod)) and moment >= self.clock.now:
            self.enqueue_at(pod.key, moment + timedelta(seconds=1))

    def sync(self, key: str) -> None:
        if (pod := self.store.get(Pod, key)) and pod.terminating:
            for quota in self.store.in_namespace(ResourceQuota, pod.metadata.namespace):
                self.api.update(quota)
