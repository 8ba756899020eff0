"""What the snapshot's pods tell of how their successors will fare."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple

from bayplan.objects.kinds import find_kind
from bayplan.objects.meta import Origin, find_condition
from bayplan.objects.pods import Pod
from bayplan.store import Store

# From admission to Ready, and from Ready to a Job pod's success, where no sibling shows better.
STARTUP_SECONDS = 10.0
JOB_SECONDS = 60.0

# A pod that turned Ready later than this had most likely been ready before, and recovered.
_LONGEST_STARTUP_S = 600
_REVISION = "controller-revision-hash"
_restart_count = attrgetter("restart_count")
_BROKEN = frozenset(
    ("CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "InvalidImageName", "CreateContainerConfigError")
)


class Outlook(NamedTuple):
    """How a controller's new pods are expected to fare."""

    startup_seconds: float = STARTUP_SECONDS
    job_seconds: float = JOB_SECONDS
    # One pod of each of the controller's templates that crashes or cannot be pulled, and has no ready pod.
    broken: tuple[Pod, ...] = ()
    # Whether a Job's pods succeed in time. Those of a Job that a custom resource owns may run on.
    finishes: bool = True

    def broken_like(self, pod: Pod) -> Pod | None:
        return next((other for other in self.broken if _template(other) == _template(pod)), None)


_UNINFORMED = Outlook()


class History:
    """Gives each new pod an `Outlook`, from its siblings in the snapshot.

    It holds the cluster as it was loaded, since the siblings may be gone by the time a pod starts.
    """

    def __init__(self, snapshot: Store) -> None:
        self.snapshot = snapshot
        # By namespace: what its pods show of its ConfigMaps and Secrets. `Configs` fills it.
        self.evidence: dict[str, Any] = {}
        self._documents: dict[str, Origin | None] = {}
        self._outlooks: dict[tuple[str, str], Outlook] = {}

    def outlook(self, pod: Pod, store: Store) -> Outlook:
        reference = pod.metadata.controller
        if reference is None:
            return _UNINFORMED
        owner = store.owner(pod, reference)
        parent = owner.metadata.controller if owner else None
        key = reference.uid, parent.uid if parent else ""
        if (outlook := self._outlooks.get(key)) is None:
            outlook = self._outlooks[key] = self._study(*key)
        kind = find_kind(parent.api_version, parent.kind) if parent else None
        if owner and kind and kind.job_pod_finishes:
            return outlook._replace(finishes=kind.job_pod_finishes(store.owner(owner, parent), pod))
        return outlook

    def sibling_document(self, pod: Pod) -> Origin | None:
        """The document of a pod in the snapshot that has the same controller."""
        if (owner := pod.metadata.controller) is None:
            return None
        if owner.uid not in self._documents:
            siblings = self.snapshot.pods_of(owner.uid)
            self._documents[owner.uid] = next((each.origin for each in siblings if each.active), None)
        return self._documents[owner.uid]

    def _study(self, owner_uid: str, parent_uid: str) -> Outlook:
        """A Deployment's or a CronJob's pods are all siblings, whichever ReplicaSet or Job made them."""
        snapshot = self.snapshot
        own = snapshot.pods_of(owner_uid)
        owners = snapshot.dependents(parent_uid) if parent_uid else []
        family = [pod for owner in owners for pod in snapshot.pods_of(owner.metadata.uid)] or own
        succeeded = [pod for pod in family if pod.status.phase == "Succeeded"]
        return Outlook(
            _median(map(_startup_seconds, family), STARTUP_SECONDS),
            _median(map(_seconds_to_last_readiness_change, succeeded), JOB_SECONDS),
            _broken(own),
        )


def _median(samples: Iterable[float | None], default: float) -> float:
    known = sorted(sample for sample in samples if sample is not None)
    return max(1.0, known[len(known) // 2]) if known else default


def _seconds_to_last_readiness_change(pod: Pod) -> float | None:
    ready, started = find_condition(pod.status.conditions, "Ready"), pod.status.start_time
    if ready and ready.last_transition_time and started and ready.last_transition_time >= started:
        return (ready.last_transition_time - started).total_seconds()
    return None


def _startup_seconds(pod: Pod) -> float | None:
    if not pod.ready or any(map(_restart_count, pod.status.container_statuses)):
        return None
    seconds = _seconds_to_last_readiness_change(pod)
    return seconds if seconds is not None and seconds <= _LONGEST_STARTUP_S else None


def _template(pod: Pod) -> tuple[str, ...]:
    images = (container.image for container in (*pod.spec.init_containers, *pod.spec.containers))
    return pod.metadata.labels.get(_REVISION, ""), *images


def _is_broken(pod: Pod) -> bool:
    states = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return any(each.state.waiting and each.state.waiting.reason in _BROKEN for each in states)


def _broken(pods: list[Pod]) -> tuple[Pod, ...]:
    """One ready pod clears its template: the fault of the others then lies with their nodes or their data."""
    broken = {_template(pod): pod for pod in pods if not pod.ready and pod.active and _is_broken(pod)}
    working = {_template(pod) for pod in pods if pod.ready} if broken else set()
    return tuple(pod for template, pod in broken.items() if template not in working)
