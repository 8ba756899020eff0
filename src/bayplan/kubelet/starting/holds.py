"""Which admitted pods cannot start, and when they are worth another try."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from bayplan.apiserver import ApiServer
from bayplan.kubelet import status
from bayplan.kubelet.history import History
from bayplan.manifests.origins import WrittenOrigin
from bayplan.objects.meta import MAX_TEMPLATES, Origin
from bayplan.objects.nodes import Node, Taint
from bayplan.objects.pods import Pod
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.store.forkable import Index
from bayplan.unknowns import Assumption, Cause, Unknown

if TYPE_CHECKING:
    from bayplan.kubelet.starting.configs import Configs, ConfigState
    from bayplan.kubelet.starting.disks import DiskElsewhere, Disks
    from bayplan.kubelet.starting.uses import ConfigUse, PodUses, RootContainer

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
OUT_OF_SERVICE_TAINT = Taint(OUT_OF_SERVICE, "nodeshutdown", "NoExecute")
# How long the attach and detach controller waits for a lost node to unmount a disk that no pod there wants.
FORCED_DETACH_SECONDS = 360.0

# Parts of the names of all the fields that can keep a pod from starting.
_MAY_HOLD_BACK = (b"onfigMap", b"ecret", b"runAsNonRoot")
_FORCED_DETACH = "A disk is detached from a lost node by force, six minutes after its pod is removed."


class ConfigNeed(NamedTuple):
    """A pod's use of a ConfigMap or a Secret, and how it stands."""

    namespace: str
    use: ConfigUse
    standing: ConfigState

    @property
    def ref(self) -> str:
        return f"{self.use.kind}/{self.namespace}/{self.use.name}"

    @property
    def message(self) -> str:
        return self.use.message(self.namespace, exists=self.standing.exists)


class Holds:
    """Tells what keeps a pod from starting, and keeps track of the pods that wait.

    It writes nothing to the store. The kubelet tells it of changes, and tries again the pods that it names.
    """

    def __init__(self, api: ApiServer, history: History) -> None:
        self._api, self._store, self._history = api, api.store, history
        # What started pods have needed and the input does not hold.
        self.taken_on_trust: dict[ConfigNeed, None] = {}
        # By key: the pods that wait for a ConfigMap or a Secret. Each has its first fault, or else the
        # dumped pod whose state shows that it may have one.
        self.awaiting_config: dict[str, Pod | ConfigNeed | RootContainer] = {}
        self.awaiting_disk: Index[str, str, None] = Index()
        # By claim: the lost node that still has its disk, and when that is detached by force.
        self.detaching: dict[str, tuple[str, datetime]] = {}
        self._configs: Configs | None = None

    def inherit(self, other: Holds) -> None:
        self.taken_on_trust, self.awaiting_config = other.taken_on_trust.copy(), other.awaiting_config.copy()
        self.awaiting_disk, self.detaching = other.awaiting_disk.fork(), other.detaching.copy()

    def forget_configs(self) -> None:
        """To be called when an object other than a pod has changed."""
        self._configs = None

    def _written(self, pod: Pod) -> Origin | None:
        """The document of its spec. A stand-in's pod has none, and is like the pods that it stands in for."""
        return pod.template or pod.origin or self._history.sibling_document(pod)

    def _uses(self, pod: Pod) -> PodUses | None:
        """None if a glance at its text shows that nothing there can hold it back."""
        written = self._written(pod)
        if written is None:
            return None
        if isinstance(written, WrittenOrigin):
            # There may be one of these for every pod, which would only flush a cache.
            return None if _is_plainly_free(written) else _uses_in(written)
        return _uses_of_template(written)

    def _judge(self, *, as_loaded: bool = False) -> Configs:
        from bayplan.kubelet.starting.configs import Configs

        loaded, evidence = self._history.snapshot, self._history.evidence
        if as_loaded:
            return Configs(self._api, loaded, loaded, evidence)
        self._configs = self._configs or Configs(self._api, self._store, loaded, evidence)
        return self._configs

    def steps(self, pod: Pod) -> list[ConfigNeed | RootContainer]:
        """All that a kubelet checks before it creates the pod's containers, in its order."""
        if (uses := self._uses(pod)) is None or not uses.steps:
            return []
        from bayplan.kubelet.starting.uses import ConfigUse

        namespace, judge = pod.metadata.namespace, self._judge()
        # A StatefulSet's claim takes the place of the template's volume of that name.
        claims = [volume.name for volume in pod.spec.volumes if volume.persistent_volume_claim]
        return [
            ConfigNeed(namespace, step, judge.standing(namespace, step))
            if isinstance(step, ConfigUse)
            else step
            for step in uses.steps
            if not (claims and isinstance(step, ConfigUse) and not step.in_env and step.user in claims)
        ]

    def faults(self, pod: Pod) -> list[ConfigNeed | RootContainer]:
        """Those of its `steps` that fail."""
        return [step for step in self.steps(pod) if not isinstance(step, ConfigNeed) or step.standing.blocks]

    def sort_out(self, pods: dict[str, Pod]) -> dict[str, ConfigNeed | RootContainer]:
        """By key, the first fault of each pod that has one. What the others take on trust is noted."""
        held: dict[str, ConfigNeed | RootContainer] = {}
        last: object = None
        fault = None
        for key, pod in pods.items():
            if pod.template is None and _is_plainly_free(pod.origin):
                continue
            # Replicas share their template, and come one after another.
            if pod.template is None or pod.template is not last:
                last, fault = pod.template, self._first_fault(pod)
            if fault is not None:
                held[key] = fault
        return held

    def _first_fault(self, pod: Pod) -> ConfigNeed | RootContainer | None:
        trusted = []
        for step in self.steps(pod):
            if not isinstance(step, ConfigNeed) or step.standing.blocks:
                return step
            if step.standing.is_on_trust:
                trusted.append(step)
        if trusted:
            self.taken_on_trust.update(dict.fromkeys(trusted))
        return None

    def suspects(self, dumped: Pod) -> list[ConfigNeed]:
        """What a dumped pod may have been waiting for, by its state and by how things stood when loaded."""
        if not status.is_being_set_up(dumped) or (uses := self._uses(dumped)) is None:
            return []
        from bayplan.kubelet.starting.configs import complaints

        namespace, judge, said = dumped.metadata.namespace, self._judge(as_loaded=True), complaints(dumped)
        in_env = status.CONFIG_ERROR in status.waiting_reasons(dumped)
        needs = [ConfigNeed(namespace, use, judge.standing(namespace, use)) for use in uses.configs]
        if said:
            return [need for need in needs if need.standing.blocks and need.use.in_env]
        # Without a config error it has not got as far as its variables.
        needs = [need for need in needs if need.use.in_env == in_env or need.standing.blocks]
        return [need for need in needs if need.standing.blocks or need.standing.is_on_trust]

    def has_new_chance(self, dumped: Pod) -> bool:
        """Whether the run has changed something that a dumped pod may have been waiting for."""
        return any(
            self._judge().standing(namespace, use) != then for namespace, use, then in self.suspects(dumped)
        )

    def note_stuck(self, dumped: Pod) -> None:
        """A pod that has not started in the input does so only once the run removes a likely cause."""
        if status.is_being_set_up(dumped):
            self.awaiting_config[dumped.key] = dumped
            if dumped.claim_keys:
                for found in self.disks_elsewhere(dumped, self.disks()):
                    self.awaiting_disk.put(found.claim.key, dumped.key, None)

    def released_by_configs(self) -> Iterator[Pod]:
        """The pods whose reason to wait for a ConfigMap or a Secret is gone. They may have another."""
        for key, why in list(self.awaiting_config.items()):
            pod = self._store.get(Pod, key)
            if pod is None or not pod.active:
                del self.awaiting_config[key]
            elif self.has_new_chance(why) if isinstance(why, Pod) else self.faults(pod)[:1] != [why]:
                del self.awaiting_config[key]
                yield pod

    def disks(self) -> Disks:
        from bayplan.kubelet.starting.disks import Disks

        return Disks(self._store, self.awaiting_disk.__getitem__)

    def is_mounted(self, pod: Pod, claim_key: str) -> bool:
        """A kubelet waits only for the volumes that a container mounts."""
        unmounted: Container[str] = _uses_in(self._written(pod)).unmounted
        name = claim_key.partition("/")[2]
        return any(
            each.claim_name(pod.metadata.name) == name and each.name not in unmounted
            for each in pod.spec.volumes
        )

    def disks_elsewhere(self, pod: Pod, disks: Disks) -> Iterator[DiskElsewhere]:
        for claim in self.claims(pod):
            if (found := disks.elsewhere(pod, claim)) and self.is_mounted(pod, claim.key):
                yield found

    def await_disk(self, pod: Pod, disks: Disks) -> DiskElsewhere | None:
        """The disk for which a pod has to wait, if there is one. What is not certain goes in the ledger."""
        ledger = self._api.ledger
        for found in (*self.disks_elsewhere(pod, disks), *self._still_attached(pod, disks)):
            if found.is_certain:
                self.awaiting_disk.put(found.claim.key, pod.key, None)
                if found.until is not None:
                    ledger.note(pod, Assumption(_FORCED_DETACH, Cause.NOT_IN_INPUT), "detach")
                return found
            if any(each.active or not each.ready for each in found.holders):
                held = f"its disk is in use on {found.node}, and no CSIDriver says whether it attaches"
                reason = f"{held}, so {pod.key} may never start (a Multi-Attach error)"
                ledger.note(pod, Unknown(found.claim.ref, reason, Cause.NOT_IN_INPUT))
        for claim in self.claims(pod):
            if disks.is_shared_by_chance(pod, claim):
                sentence = f"The pods that share {claim.ref} start only because they land on one node."
                ledger.note(pod, Assumption(sentence, Cause.CHANCE), claim.key)
        return None

    def _still_attached(self, pod: Pod, disks: Disks) -> Iterator[DiskElsewhere]:
        for claim in self.claims(pod):
            node, due = self.detaching.get(claim.key, ("", self._api.clock.now))
            is_late = due > self._api.clock.now and node != pod.spec.node_name
            if is_late and disks.is_exclusive(claim) and self.is_mounted(pod, claim.key):
                yield disks.left_on(claim, node, due)

    def let_go_of_disks(self, pod: Pod, *, stays_mounted: bool) -> list[str]:
        """For a pod that is ending. Returns the keys of its claims that other pods wait for."""
        node = self._store.get(Node, pod.spec.node_name)
        is_off = node is not None and any(taint.key == OUT_OF_SERVICE for taint in node.spec.taints)
        for key in pod.claim_keys:
            self.awaiting_disk.discard(key, pod.key)
            if stays_mounted and pod.status.phase == "Running" and not is_off:
                self.detaching[key] = pod.spec.node_name, self._api.clock.after(FORCED_DETACH_SECONDS)
        return [key for key in pod.claim_keys if key in self.awaiting_disk]

    def released_by_disk(self, claim_key: str) -> list[Pod]:
        """Those of the pods that wait for a disk whose node can now have it."""
        claim, disks = self._store.get(PersistentVolumeClaim, claim_key), self.disks()
        waiting = (
            pod for pod in self._store.pods_using(claim_key) if pod.key in self.awaiting_disk[claim_key]
        )
        served = [pod for pod in waiting if claim is None or disks.elsewhere(pod, claim) is None]
        for pod in served:
            self.awaiting_disk.discard(claim_key, pod.key)
        return served

    def claims(self, pod: Pod) -> Iterable[PersistentVolumeClaim]:
        return filter(None, (self._store.get(PersistentVolumeClaim, key) for key in pod.claim_keys))


def _is_plainly_free(written: Origin | None) -> bool:
    return isinstance(written, WrittenOrigin) and not written.mentions(_MAY_HOLD_BACK)


@lru_cache(maxsize=MAX_TEMPLATES)
def _uses_of_template(written: Origin) -> PodUses | None:
    text = msgspec.json.encode(written.document())
    return _uses_in(written) if any(word in text for word in _MAY_HOLD_BACK) else None


def _uses_in(written: Origin | None) -> PodUses:
    from bayplan.kubelet.starting.uses import uses_in

    return uses_in(written)
