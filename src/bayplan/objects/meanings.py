"""What other programs' annotations, labels and taints mean, where the core has to heed them.

They count on every cluster, whether or not it runs the program. An add-on's part joins through
`register_meanings`.
"""

from __future__ import annotations

from typing import NamedTuple


class ProtectingAnnotation(NamedTuple):
    """An annotation that keeps a node from being removed, and the values with which it does."""

    key: str
    values: tuple[str, ...] = ("true",)
    # Whether a duration protects too, for so long from the pod's start.
    timed: bool = False
    # Whether it counts on a DaemonSet's pod and on a static pod.
    on_node_bound_pods: bool = True


class Meanings(NamedTuple):
    """The keys of one program, by what they say."""

    # Annotations that make an object a hook of a release, and others that send it after the rest.
    hooks: tuple[str, ...] = ()
    waves: tuple[str, ...] = ()
    # Labels that name a node's pool.
    pool_labels: tuple[str, ...] = ()
    # How the keys of taints begin that tell of one machine's present state, and not of its pool.
    passing_taints: tuple[str, ...] = ()
    # The same for other taints that no workload is meant to tolerate.
    reserved_taints: tuple[str, ...] = ()
    node_protections: tuple[ProtectingAnnotation, ...] = ()
    pod_protections: tuple[ProtectingAnnotation, ...] = ()


_registered = [
    Meanings(
        hooks=("helm.sh/hook",), passing_taints=("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
    )
]


def meanings() -> Meanings:
    """Those of Kubernetes, of Helm and of every add-on."""
    return _registered[0]


def register_meanings(more: Meanings) -> None:
    _registered[0] = Meanings._make(
        tuple(dict.fromkeys((*known, *added))) for known, added in zip(meanings(), more, strict=True)
    )
