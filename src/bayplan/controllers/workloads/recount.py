"""A workload's progress after a run, from its progress before it and the few pods and nodes that changed."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.controllers.workloads.progress import (
    Progress,
    coverage,
    is_past_deadline,
    old_pods,
    refused_without_end,
)
from bayplan.controllers.workloads.rollout import daemon_set_limits
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import DaemonSet, Deployment
from bayplan.store import Store

# A pod as it was and as it is. None where it did not exist, or no longer does.
PodChange = tuple[Pod | None, Pod | None]

_FEW_NODES = 50


class _Nodes:
    """The nodes of one store, each with its pods by their controller. Every DaemonSet asks for the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, dict[str, list[Pod]]] = {}

    def coverage(self, owner: DaemonSet, names: Collection[str]) -> tuple[int, int, int]:
        """Among these alone: the nodes that it should run on, `on_absent_nodes` and `on_lost_nodes`."""
        active = [pod for name in names for pod in self._pods_on(name).get(owner.metadata.uid, ())]
        nodes = [node for name in names if (node := self._store.get(Node, name))]
        eligible, elsewhere, on_lost_nodes = coverage(owner, active, nodes)
        return len(eligible), elsewhere, on_lost_nodes

    def _pods_on(self, name: str) -> dict[str, list[Pod]]:
        found = self._known.get(name)
        if found is None:
            found = self._known[name] = {}
            for pod in self._store.pods_on(name):
                if (owner := pod.metadata.controller) and owner.kind == "DaemonSet" and pod.active:
                    found.setdefault(owner.uid, []).append(pod)
        return found


class Recount:
    """Each method gives what `progress` would in `api`, or None where that is not plain from the changes.

    `earlier` is the workload's progress in `before`. `changes` are those of all its pods that changed, none
    of which has another controller than it had. `nodes` names the nodes that changed.
    """

    def __init__(self, before: ApiServer, api: ApiServer, nodes: Collection[str]) -> None:
        self._before, self._api, self._nodes = before, api, nodes
        self._then, self._now = _Nodes(before.store), _Nodes(api.store)

    def of_deployment(
        self, earlier: Progress, deployment: Deployment, changes: Sequence[PodChange]
    ) -> Progress | None:
        """For a run in which nobody but the controllers wrote to ReplicaSets, and none was deleted."""
        was = self._before.store.get(Deployment, deployment.key)
        if was is None or was.spec is not deployment.spec or was.metadata is not deployment.metadata:
            return None
        # With all of its pods in one set, which stays the new one, there is no rollout to look into.
        is_steady = earlier.updated and not (earlier.old or earlier.terminating or earlier.unseen)
        if not is_steady or deployment.spec.paused or self._api.failed_creates:
            return None
        sets = {pod.metadata.controller for change in changes for pod in change if pod}
        if [each and each.kind for each in sets] != ["ReplicaSet"]:
            return None
        if not any(old and old.active for old, _ in changes):
            return None
        counts = _with_changes(earlier, changes)
        return counts and replace(counts, refusal=None, deadline_exceeded=is_past_deadline(deployment))

    def of_daemon_set(
        self, earlier: Progress, owner: DaemonSet, changes: Sequence[PodChange]
    ) -> Progress | None:
        names = {*self._nodes, *[pod.spec.node_name for change in changes for pod in change if pod]}
        # Each node costs a look at all its pods, so with many of them the plain count is the quicker.
        if (
            len(names) > max(_FEW_NODES, earlier.desired // 10)
            or earlier.old
            or not self._is_as_before(owner)
        ):
            return None
        unchecked = [
            new
            for old, new in changes
            if new and new.active and not (old and old.active and old.metadata.labels is new.metadata.labels)
        ]
        counts = _with_changes(earlier, changes)
        if counts is None or (unchecked and old_pods(self._api.store, owner, unchecked)[0]):
            return None
        then, now = self._then.coverage(owner, names), self._now.coverage(owner, names)
        eligible = earlier.desired - earlier.on_absent_nodes - then[0] + now[0]
        elsewhere = earlier.on_absent_nodes - then[1] + now[1]
        surge, unavailable = daemon_set_limits(owner, eligible)
        return replace(
            counts,
            desired=eligible + elsewhere,
            max_surge=surge,
            max_unavailable=unavailable,
            refusal=self._api.failed_creates.get(owner.ref),
            on_lost_nodes=earlier.on_lost_nodes - then[2] + now[2],
            on_absent_nodes=elsewhere,
        )

    def _is_as_before(self, owner: DaemonSet) -> bool:
        """Whether it is the same object, with the same revisions."""
        uid, before = owner.metadata.uid, self._before.store
        then, now = (list(map(id, store.dependents(uid))) for store in (before, self._api.store))
        return before.get(DaemonSet, owner.key) is owner and then == now


def _with_changes(earlier: Progress, changes: Sequence[PodChange]) -> Progress | None:
    """Its counts of pods, all of which are of the latest template. None if the kubelet keeps refusing one."""
    if earlier.looping:
        return None
    ready, pending, updated, terminating = (
        earlier.ready,
        earlier.pending,
        earlier.updated,
        earlier.terminating,
    )
    for old, new in changes:
        for pod, sign in (old, -1), (new, 1):
            if pod is None:
                continue
            if not pod.active:
                terminating += sign * (not pod.finished)
            elif pod.status.reason and refused_without_end(pod):
                return None
            else:
                ready += sign * pod.ready
                pending += sign * (not pod.spec.node_name)
                updated += sign
    return replace(earlier, ready=ready, pending=pending, updated=updated, terminating=terminating)
