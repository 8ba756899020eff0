"""What does not come back when a pod leaves its node."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.controllers.operated.resources import custom_owner, runs_once
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.pods import Pod


class LostPod(NamedTuple):
    """A pod that a drain or an outage took, and what is lost with it."""

    pod: Pod
    # No controller will make the pod again.
    ownerless: bool
    # The names of its emptyDir volumes, whose data stays behind.
    empty_dirs: tuple[str, ...]


def empty_dirs(pod: Pod) -> tuple[str, ...]:
    return tuple(volume.name for volume in pod.spec.volumes if volume.empty_dir is not None)


def _is_ownerless(pod: Pod) -> bool:
    return pod.metadata.controller is None and (custom_owner(pod) is None or runs_once(pod))


def losses(pods: Iterable[Pod]) -> tuple[LostPod, ...]:
    """A pod that was ending anyway loses nothing."""
    at_risk = [pod for pod in pods if pod.spec.volumes or pod.metadata.controller is None]
    movable = (pod for pod in at_risk if pod.active and not belongs_to_node(pod))
    found = (LostPod(pod, _is_ownerless(pod), empty_dirs(pod)) for pod in movable)
    return tuple(loss for loss in found if loss.ownerless or loss.empty_dirs)
