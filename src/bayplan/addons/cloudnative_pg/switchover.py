"""Which replica takes over from a primary on a cordoned node, or why none does."""

from __future__ import annotations

from bayplan.addons.cloudnative_pg.clusters import ClusterSettings
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import Withheld
from bayplan.store import Store
from bayplan.wording import agree, count, listing

LONE = "cloudnative-pg/lone"
_WAITS = "cloudnative-pg/waits"
_DRAIN_TAINTS = (
    "node.kubernetes.io/unschedulable",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)


def is_draining(store: Store, pod: Pod) -> bool:
    node = store.get(Node, pod.spec.node_name)
    return node is not None and (
        node.spec.unschedulable or any(each.key in _DRAIN_TAINTS for each in node.spec.taints)
    )


def is_up(pod: Pod) -> bool:
    return pod.active and pod.ready


def held(why: str, detail: str = "", doubt: str = "") -> Withheld:
    return Withheld(_WAITS, (), f"it is the primary, and {why}", detail, doubt=doubt)


def successor(store: Store, primary: Pod, pods: list[Pod], settings: ClusterSettings) -> Pod | Withheld:
    replicas = [pod for pod in pods if pod is not primary]
    if settings.instances == 1 and not replicas:
        why = "it is the only instance, so CloudNativePG has no replica to switch over to"
        return Withheld(LONE, (), why, "The operator keeps its budget shut until it has.", by_design=True)
    # The operator waits for a replica that is catching up or moving, but not for one that cannot start.
    is_hopeless = any(not pod.terminating and pod.status.phase != "Running" for pod in replicas)
    if not is_hopeless and (wait := _reason_to_wait(primary, replicas, settings)):
        return wait
    ready = list(filter(is_up, replicas))
    if found := next((pod for pod in ready if not is_draining(store, pod)), None):
        return found
    why = "CloudNativePG has no ready replica on a schedulable node to switch over to"
    if ready:
        detail = f"{_names(ready, 'is on a cordoned node', 'are on cordoned nodes')} too."
        return held(why, f"{detail} Drain the nodes one at a time.")
    return held(why, f"{_names(replicas, 'is', 'are')} not ready.")


def _reason_to_wait(primary: Pod, replicas: list[Pod], settings: ClusterSettings) -> Withheld | None:
    why = "CloudNativePG switches over only once every replica is ready, and on another node"
    if unready := [pod for pod in replicas if not is_up(pod)]:
        return held(why, f"{_names(unready, 'is', 'are')} not ready.")
    if beside := [pod for pod in replicas if pod.spec.node_name == primary.spec.node_name]:
        return held(why, f"{_names(beside, 'is', 'are')} on the same node.")
    if len(replicas) + 1 < settings.instances:
        there = f"{len(replicas) + 1} of its {count(settings.instances, 'instance')}"
        return held(why, f"There are pods for only {there}.", f"the input has pods for only {there}")
    return None


def _names(pods: list[Pod], singular: str, plural: str) -> str:
    return f"{listing([pod.metadata.name for pod in pods])} {agree(len(pods), singular, plural)}"
