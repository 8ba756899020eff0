"""Makes claims from templates, and frees a claim's devices when its last pod is done."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.objects.devices import (
    API_VERSION,
    FINALIZER,
    POD_CLAIM_NAME,
    Consumer,
    ResourceClaim,
    ResourceClaimTemplate,
    as_consumer,
    claim_keys,
    claim_names,
    has_claims,
)
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.pods import Pod, PodResourceClaim
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index, Overlay

_MAX_PREFIX = 57


def _done(pod: Pod) -> bool:
    return pod.finished or (pod.terminating and not pod.spec.node_name)


class ResourceClaimController(Reconciler):
    """Keeps ResourceClaims in step with their pods. Its keys begin with `pod:` or `claim:`.

    A pod or a claim that a dump names and lacks is unknown: it is neither made anew nor given up.
    """

    name = "resourceclaim-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        # Claim key → the pods that name it.
        self._users: Index[str, str, None] = Index()
        # The uids of the pods from a cluster that have gone during the run.
        self._gone: Overlay[str, bool] = Overlay()

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(ResourceClaim, self._claim_changed)

    def start(self) -> None:
        for pod in self.store.all(Pod):
            if has_claims(pod):
                self._pod_changed(None, pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = old if new is None else new
        if pod is None or not has_claims(pod):
            return
        if old is not None and new is not None and _stage(old) == _stage(new):
            return
        if old:
            for key in claim_keys(old):
                self._users.discard(key, pod.key)
        if new:
            for key in claim_keys(new):
                self._users.put(key, pod.key, None)
        if new is None and pod.from_cluster:
            self._gone.put(pod.metadata.uid, True)
        if new is None or _done(new):
            for key in claim_keys(pod):
                self.enqueue(f"claim:{key}")
        elif old is None:
            self.enqueue(f"pod:{pod.key}")

    def _claim_changed(self, old: ResourceClaim | None, new: ResourceClaim | None) -> None:
        if new is not None and new.terminating:
            self.enqueue(f"claim:{new.key}")
        elif old is not None and (new is None or (new.status.allocation and not old.status.allocation)):
            served = {each.name for each in new.status.reserved_for} if new else ()
            for key in self._users[old.key]:
                if key.partition("/")[2] not in served:
                    self.enqueue(f"pod:{key}")

    def sync(self, key: str) -> None:
        kind, _, key = key.partition(":")
        if kind == "claim":
            if claim := self.store.get(ResourceClaim, key):
                self._sync_claim(claim)
        elif (pod := self.store.get(Pod, key)) and pod.active:
            pod = self.make_claims(pod)
            if pod.spec.node_name:
                self._reserve(pod)

    def make_claims(self, pod: Pod) -> Pod:
        """Returns the pod, whose status names the claims."""
        statuses = {each.name: each for each in pod.status.resource_claim_statuses}
        for entry, name in claim_names(pod):
            if not entry.resource_claim_template_name or self._has(pod, name):
                continue
            claim = self._earlier(pod, entry) or self._create(pod, entry)
            if isinstance(claim, Refusal):
                self._failed(pod, entry, claim)
                return pod
            statuses[entry.name] = PodResourceClaim(entry.name, claim.metadata.name)
        self.api.failed_creates.pop(pod.ref, None)
        if (made := tuple(statuses.values())) != pod.status.resource_claim_statuses:
            pod = replace(pod, status=replace(pod.status, resource_claim_statuses=made))
            self.api.update(pod)
        return pod

    def _has(self, pod: Pod, name: str | None) -> bool:
        key = f"{pod.metadata.namespace}/{name}"
        if name and (claim := self.store.get(ResourceClaim, key)):
            return claim.is_owned_by(pod)
        return bool(name) and self.store.gaps.hides(ResourceClaim, key)

    def _earlier(self, pod: Pod, entry: PodResourceClaim) -> ResourceClaim | None:
        for obj in self.store.dependents(pod.metadata.uid):
            if isinstance(obj, ResourceClaim) and obj.metadata.annotations.get(POD_CLAIM_NAME) == entry.name:
                return obj
        return None

    def _create(self, pod: Pod, entry: PodResourceClaim) -> ResourceClaim | Refusal:
        namespace, name = pod.metadata.namespace, entry.resource_claim_template_name
        template = self.store.get(ResourceClaimTemplate, f"{namespace}/{name}")
        if template is None:
            message = f'resourceclaimtemplate.resource.k8s.io "{name}" not found'
            return Refusal(f'resource claim template "{name}": {message}', "NotFound")
        meta = ObjectMeta(
            namespace=namespace,
            generate_name=_prefix(pod.metadata.name, entry.name),
            labels=template.spec.metadata.labels,
            annotations=template.spec.metadata.annotations | {POD_CLAIM_NAME: entry.name},
            owner_references=(pod.as_controller(),),
        )
        # It keeps the template's version, in whose layout its requests are written.
        version = template.api_version or API_VERSION
        return self.api.create(ResourceClaim(version, "ResourceClaim", meta, spec=template.spec.spec))

    def _failed(self, pod: Pod, entry: PodResourceClaim, refusal: Refusal) -> None:
        if self.api.failed_creates.get(pod.ref) != refusal:
            message = f"PodResourceClaim {entry.name}: {refusal.message}"
            self.api.record(self.name, "FailedResourceClaimCreation", pod, message)
        self.api.failed_creates[pod.ref] = refusal
        self.retry(f"pod:{pod.key}")

    def _reserve(self, pod: Pod) -> None:
        """For a pod that got its node without the scheduler."""
        for key in claim_keys(pod):
            claim = self.store.get(ResourceClaim, key)
            if claim is not None and claim.status.allocation and not claim.is_reserved_for(pod):
                consumers = (*claim.status.reserved_for, as_consumer(pod))
                self.api.update(replace(claim, status=replace(claim.status, reserved_for=consumers)))

    def _still_there(self, claim: ResourceClaim, consumer: Consumer) -> bool:
        if consumer.api_group or consumer.resource != "pods":
            return True
        pod = self.store.get(Pod, f"{claim.metadata.namespace}/{consumer.name}")
        if pod is not None:
            return pod.metadata.uid == consumer.uid and not _done(pod)
        dumped = Pod(metadata=ObjectMeta(uid=consumer.uid)).from_cluster
        return dumped and claim.from_cluster and not self._gone.get(consumer.uid)

    def _sync_claim(self, claim: ResourceClaim) -> None:
        meta, status = claim.metadata, claim.status
        left = tuple(each for each in status.reserved_for if self._still_there(claim, each))
        # One that was written by hand as allocated stands for one that the scheduler allocated.
        ours = FINALIZER in meta.finalizers or not claim.from_cluster
        if not left and ours and (status.reserved_for or claim.terminating):
            finalizers = tuple(each for each in meta.finalizers if each != FINALIZER)
            meta, status = replace(meta, finalizers=finalizers), replace(status, allocation=None)
        if (updated := replace(claim, metadata=meta, status=replace(status, reserved_for=left))) != claim:
            self.api.update(updated)
        owner = self.store.owner(claim, meta.controller)
        if not left and isinstance(owner, Pod) and _done(owner):
            self.api.delete(claim)


def _stage(pod: Pod) -> tuple[object, ...]:
    return _done(pod), pod.status.resource_claim_statuses, pod.status.extended_resource_claim_status


def _prefix(pod: str, entry: str) -> str:
    """Where it would be too long, both names lose the same share."""
    length = len(whole := f"{pod}-{entry}-")
    if length <= _MAX_PREFIX:
        return whole
    return f"{pod[: len(pod) * _MAX_PREFIX // length]}-{entry[: len(entry) * _MAX_PREFIX // length]}"
