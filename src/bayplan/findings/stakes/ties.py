"""What ties a pod to some nodes, whatever else runs there."""

from __future__ import annotations

from bayplan.objects.nodes import HOSTNAME
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import NodeSelector
from bayplan.objects.storage import PersistentVolume, PersistentVolumeClaim
from bayplan.store import Store

_ONE_HOST_KEYS = (HOSTNAME, "metadata.name")


def disk_ties(pod: Pod, store: Store) -> list[NodeSelector | None]:
    """For each of its bound volumes, the nodes that can reach it."""
    claims = (store.get(PersistentVolumeClaim, key) for key in pod.claim_keys)
    volumes = (store.get(PersistentVolume, claim.spec.volume_name) for claim in claims if claim)
    return [volume.spec.node_affinity.required for volume in volumes if volume]


def names_hosts(selector: NodeSelector | None) -> bool:
    """Whether every term of it asks for nodes by name, so that no new node can match."""
    return selector is not None and all(
        any(
            rule.key in _ONE_HOST_KEYS and rule.operator == "In"
            for rule in (*term.match_expressions, *term.match_fields)
        )
        for term in selector.node_selector_terms
    )


def is_pinned_to_hosts(pod: Pod) -> bool:
    return HOSTNAME in pod.spec.node_selector or names_hosts(pod.spec.affinity.node_affinity.required)
