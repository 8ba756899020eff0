"""ResourceQuota: a namespace's totals, kept as objects come and go, and the limits on them."""

from __future__ import annotations

from datetime import datetime, timedelta

from bayplan.apiserver.admission.quota_usage import Scopes, Usage, as_extended_resources, usage_of
from bayplan.apiserver.refusal import Excess, Refusal
from bayplan.clock import Clock
from bayplan.objects.devices import DeviceClass, ResourceClaim, classes_by_resource
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.policy import ResourceQuota, Service
from bayplan.objects.quantity import ZERO, Quantity
from bayplan.objects.resources import Amounts, add, is_pod_level
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.store import Store
from bayplan.store.forkable import Index
from bayplan.versions import Release
from bayplan.versions.scheduling import CHARGES_CLAIMS_AS_EXTENDED_RESOURCES

# What every container must state once a quota limits it.
_MUST_SPECIFY = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")
_LONGEST_GRACE_S = 2**31


def released_at(pod: Pod) -> datetime | None:
    """When a pod that is stuck terminating, as on a dead node, stops holding its quota."""
    deadline, grace = pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds
    if deadline is None or grace is None or deadline.year > 9900:
        return None
    return deadline + timedelta(seconds=max(0, min(grace, _LONGEST_GRACE_S)))


class Quotas:
    """The ResourceQuota plugin: what each namespace uses, kept up to date by watching the store.

    Only namespaces that have had a quota are totalled.
    """

    def __init__(self, store: Store, clock: Clock, release: Release) -> None:
        self._store, self._clock, self._release = store, clock, release
        self._limited: set[str] = set()
        self._totals: Index[str, Scopes, Amounts] = Index()
        self._terminating: Index[str, str, Pod] = Index()
        # By a quota's uid: what its status counts and the dump does not show.
        self._unseen: dict[str, Amounts] = {}
        store.watch_all_but_pods(self._changed, with_counts=False)

    def inherit(self, parent: Quotas) -> None:
        self._limited, self._unseen = parent._limited.copy(), parent._unseen
        self._totals, self._terminating = parent._totals.fork(), parent._terminating.fork()
        if self._limited:
            self._store.watch_from_now(Pod, self._pod_changed)

    @property
    def limits_any(self) -> bool:
        return bool(self._limited)

    def limits(self, namespace: str) -> bool:
        return namespace in self._limited

    def terminating(self) -> list[Pod]:
        """The terminating pods of the namespaces that it limits."""
        return [pod for namespace in sorted(self._limited) for pod in self._terminating[namespace].values()]

    def note_unseen(self) -> None:
        """Call once a dump is stored. Usage beyond what the dump shows is taken to stay."""
        for quota in self._store.all(ResourceQuota):
            seen = self.used(quota)
            self._unseen[quota.metadata.uid] = {
                name: Quantity(amount - seen[name], amount.notation)
                for name, amount in quota.status.used.items()
                if amount > seen.get(name, amount)
            }

    def used(self, quota: ResourceQuota) -> dict[str, Quantity]:
        used = self._held(quota)
        for pod in self._terminating[quota.metadata.namespace].values():
            moment = released_at(pod)
            if moment and moment < self._clock.now and (usage := usage_of(pod)).scopes.within(quota):
                for name in used.keys() & usage.amounts.keys() - {"count/pods"}:
                    used[name] = used[name].plus(-usage.amounts[name])
        return used

    def check(self, new: Object, old: Object | None = None) -> Refusal | None:
        """Of several quotas that refuse, the real server names any. Here it is the first by name."""
        namespace = new.metadata.namespace
        if namespace not in self._limited:
            return None
        usage = usage_of(new)
        if isinstance(new, ResourceClaim) and old is None:
            provided = as_extended_resources(new, self._resource_classes(), self._store)
            usage = Usage(usage.scopes, {**usage.amounts, **provided})
        quotas = sorted(self._store.in_namespace(ResourceQuota, namespace), key=lambda each: each.key)
        quotas = [quota for quota in quotas if usage.scopes.within(quota)]
        if isinstance(new, Pod) and old is None:
            for quota in quotas:
                if refusal := _unspecified(new.spec, quota):
                    return refusal
        for quota in quotas:
            had = before.amounts if old and (before := usage_of(old)).scopes.within(quota) else {}
            wanted = {
                name: amount.plus(-had[name]) if name in had else amount
                for name, amount in usage.amounts.items()
                if name in quota.spec.hard and amount > had.get(name, 0)
            }
            # Only a request that seems too large is worth a look at the terminating pods.
            if _excess(wanted, self._held(quota), quota) and (
                over := _excess(wanted, self.used(quota), quota)
            ):
                return _exceeded(quota, over)
        return None

    def _resource_classes(self) -> dict[str, DeviceClass]:
        if not self._release.has(CHARGES_CLAIMS_AS_EXTENDED_RESOURCES):
            return {}
        return classes_by_resource(self._store.all(DeviceClass), self._release)

    def _held(self, quota: ResourceQuota) -> dict[str, Quantity]:
        held = dict.fromkeys(quota.spec.hard, ZERO)
        totals = [
            each for scopes, each in self._totals[quota.metadata.namespace].items() if scopes.within(quota)
        ]
        classes = self._resource_classes()
        if any(f"requests.{name}" in held for name in classes) and Scopes().within(quota):
            claims = self._store.in_namespace(ResourceClaim, quota.metadata.namespace)
            totals += [as_extended_resources(each, classes, self._store) for each in claims]
        for amounts in (self._unseen.get(quota.metadata.uid, {}), *totals):
            add(held, {name: amounts[name] for name in held if name in amounts})
        return held

    def _changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        if obj is None or not (namespace := obj.metadata.namespace):
            return
        if type(obj) is ResourceQuota and namespace not in self._limited:
            self._limited.add(namespace)
            self._store.watch_from_now(Pod, self._pod_changed)
            for pod in self._store.in_namespace(Pod, namespace):
                self._pod_changed(None, pod)
            for other in self._store.all_but_pods_in(namespace):
                self._recount(namespace, None, other)
        elif namespace in self._limited and (
            old is None or new is None or isinstance(obj, PersistentVolumeClaim | Service)
        ):
            self._recount(namespace, old, new)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or (namespace := pod.metadata.namespace) not in self._limited:
            return
        if new is not None and new.terminating:
            self._terminating.put(namespace, pod.metadata.name, new)
        elif old is not None and old.terminating:
            self._terminating.discard(namespace, pod.metadata.name)
        self._recount(namespace, old, new)

    def _recount(self, namespace: str, old: Object | None, new: Object | None) -> None:
        before, after = old and usage_of(old), new and usage_of(new)
        if before == after:
            return
        if before:
            self._count(namespace, Usage(before.scopes, {k: Quantity(-v) for k, v in before.amounts.items()}))
        if after:
            self._count(namespace, after)

    def _count(self, namespace: str, usage: Usage) -> None:
        total = dict(self._totals[namespace].get(usage.scopes, ()))
        self._totals.put(namespace, usage.scopes, add(total, usage.amounts))


def _unspecified(spec: PodSpec, quota: ResourceQuota) -> Refusal | None:
    if spec.resources and any(map(is_pod_level, spec.resources.requests | spec.resources.limits)):
        return None
    missing = []
    for name in _MUST_SPECIFY:
        if name in quota.spec.hard:
            side, _, resource = name.rpartition(".")
            containers = (*spec.containers, *spec.init_containers)
            if lacking := [
                c.name for c in containers if resource not in getattr(c.resources, side or "requests")
            ]:
                missing.append(f"{name} for: {','.join(sorted(lacking))}")
    if not missing:
        return None
    message = f"failed quota: {quota.metadata.name}: must specify {'; '.join(missing)}"
    return Refusal(message, "ResourceQuota", (quota.ref,), ("spec", "containers"))


def _excess(wanted: Amounts, used: Amounts, quota: ResourceQuota) -> list[Excess]:
    hard = quota.spec.hard
    return [
        Excess(name, amount, used[name], hard[name])
        for name, amount in wanted.items()
        if used[name] + amount > hard[name]
    ]


def _exceeded(quota: ResourceQuota, over: list[Excess]) -> Refusal:
    excess = tuple(sorted(over))
    requested, used, limited = (",".join(f"{each[0]}={each[n]}" for each in excess) for n in (1, 2, 3))
    message = (
        f"exceeded quota: {quota.metadata.name}, requested: {requested}, used: {used}, limited: {limited}"
    )
    return Refusal(message, "ResourceQuota", (quota.ref,), excess=excess)
