"""Unsafe sysctls on nodes whose kubelet configuration is not given. No object shows what it allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.kubelet import Kubelet
from bayplan.kubelet.config import UNCONFIGURED
from bayplan.kubelet.security import security_needs
from bayplan.kubelet.sysctls import forbidden
from bayplan.objects.meanings import meanings
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.simulation.run import Run
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import listing

# Nodes that agree in all of these are taken to be configured alike.
_POOL_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "eks.amazonaws.com/compute-type",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "agentpool",
    "nodepool",
    "pool",
)
_ROLE = "node-role.kubernetes.io/"

_Pool = frozenset[tuple[str, str]]


def sysctl_unknowns(run: Run, pods: Sequence[Pod]) -> Iterator[Unknown]:
    """For each workload of these pods that ran with a sysctl that no running pod of its node's pool has."""
    store, configs = run.world.store, run.world.actor(Kubelet).managers.configs
    release = run.world.api.release
    shown: set[tuple[_Pool, str]] | None = None
    doubtful: dict[str, dict[str, None]] = {}
    for pod in pods:
        names = security_needs(pod).sysctls
        node = store.get(Node, pod.spec.node_name) if names and not pod.rejected else None
        if node and configs.of(node) is UNCONFIGURED and (unsafe := forbidden(names, node, release)):
            shown, pool = _shown_allowed(run) if shown is None else shown, _pool(node)
            if unsafe := [name for name in unsafe if (pool, name) not in shown]:
                doubtful.setdefault(run.journal.subject(pod).ref, {}).update(dict.fromkeys(unsafe))
    for ref, unshown in doubtful.items():
        reason = (
            f"a kubelet refuses its pods unless allowedUnsafeSysctls has {listing(list(unshown))},"
            " which no running pod shows; give --kubelet-config"
        )
        yield Unknown(ref, reason, Cause.NOT_IN_INPUT)


def _shown_allowed(run: Run) -> set[tuple[_Pool, str]]:
    loaded = run.world.store.gaps.loaded
    pools = {obj.key: _pool(obj) for obj in loaded if isinstance(obj, Node)}
    return {
        (pools[obj.spec.node_name], name)
        for obj in loaded
        if isinstance(obj, Pod) and obj.status.phase == "Running" and obj.spec.node_name in pools
        for name in security_needs(obj).sysctls
    }


def _pool(node: Node) -> _Pool:
    labels, keys = node.metadata.labels.items(), (*_POOL_LABELS, *meanings().pool_labels)
    return frozenset(each for each in labels if each[0] in keys or each[0].startswith(_ROLE))
