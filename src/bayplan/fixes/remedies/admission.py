"""Pods that the API server refuses: a quota, a LimitRange, Pod Security or an object that is missing."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.apiserver import Refusal
from bayplan.apiserver.admission import existing_namespace
from bayplan.apiserver.admission.critical_pods_quota import QUOTA_NAME
from bayplan.apiserver.admission.pod_security.refusal import Insecure
from bayplan.apiserver.admission.quota_usage import usage_of
from bayplan.apiserver.admission.service_account import ACCOUNT, DEFAULT
from bayplan.apiserver.refusal import Excess
from bayplan.controllers.workloads.progress import Progress
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.pod_security import comply_or_relabel
from bayplan.fixes.remedies.requests import as_quota_demands, within_limit_range
from bayplan.fixes.remedies.slips import meant, typo
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.objects.policy import SYSTEM_CLASSES, PriorityClass, ResourceQuota, RuntimeClass
from bayplan.objects.quantity import Quantity
from bayplan.objects.workloads import DaemonSet, Deployment
from bayplan.wording import listing

# Pods' worth of quota beyond the workload's own need, for when other workloads take some first.
_SPARE_PODS = (*range(16), 24, 32, 64)


def admit(context: FixContext, refusal: Refusal) -> Iterator[Escalation]:
    kind, _, key = refusal.causes[0].partition("/") if refusal.causes else ("", "", "")
    if refusal.excess and (quota := context.store.get(ResourceQuota, key)):
        yield _raise_quota(context, quota, refusal.excess)
    elif isinstance(refusal, Insecure):
        yield from comply_or_relabel(context, refusal)
    elif kind == "ServiceAccount":
        yield from _find_account(context, key.partition("/")[2])
    elif refusal.reason == existing_namespace.REASON:
        yield _create_namespace(key)
    elif refusal.causes == (f"ResourceQuota/{context.namespace}/{QUOTA_NAME}",):
        yield from _cover_critical_pods(context)
    elif refusal.reason == "ResourceQuota" and (quota := context.store.get(ResourceQuota, key)):
        yield from as_quota_demands(context, quota)
    elif kind == "LimitRange":
        yield from within_limit_range(context)
    elif kind == "PriorityClass" and context.store.get(PriorityClass, key) is None:
        yield from _respell(context, "priorityClassName", key, PriorityClass)
        document = {"apiVersion": "scheduling.k8s.io/v1", "kind": kind, "metadata": {"name": key}, "value": 0}
        gives_up = "with a value of 0 its pods have no priority over others"
        yield [Remedy("class", key, Harm.MARGIN, f"create the {kind} {key}", gives_up, objects=(document,))]
    elif kind == "RuntimeClass" and context.store.get(RuntimeClass, key) is None:
        # Creating this class proves nothing, as no object shows which handlers the nodes have.
        yield from _respell(context, "runtimeClassName", key, RuntimeClass)
        gives_up = f"its pods run under the default runtime, without what {key} was to give them"
        setting = context.pod_setting(None, "runtimeClassName")
        yield [
            Remedy("no class", key, Harm.RULE_DROPPED, "remove the runtimeClassName", gives_up, (setting,))
        ]


def _find_account(context: FixContext, name: str) -> Iterator[Escalation]:
    accounts = (each.metadata for each in context.store.of_kind(ACCOUNT))
    if right := meant(
        name, [DEFAULT, *[each.name for each in accounts if each.namespace == context.namespace]]
    ):
        # A dumped template has the name in the deprecated alias too, which the field overrides.
        yield typo("serviceAccountName", name, right, context.pod_setting(right, "serviceAccountName"))
    metadata = {"name": name, "namespace": context.namespace}
    document = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    summary = f"create the ServiceAccount {name}"
    gives_up = "it has no pull secret or cloud identity, and only the roles that are bound to its name"
    yield [
        Remedy("account", f"{context.namespace}/{name}", Harm.MARGIN, summary, gives_up, objects=(document,))
    ]


def _create_namespace(name: str) -> Escalation:
    document = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    gives_up = "it starts without the labels, quotas and policies that other namespaces may have"
    summary = f"create the Namespace {name} first"
    return [Remedy("namespace", name, Harm.MARGIN, summary, gives_up, objects=(document,))]


def _cover_critical_pods(context: FixContext) -> Iterator[Escalation]:
    namespace = context.namespace
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": list(SYSTEM_CLASSES)}
    document = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": QUOTA_NAME, "namespace": namespace},
        "spec": {"hard": {"pods": "1G"}, "scopeSelector": {"matchExpressions": [scope]}},
    }
    summary = f"create a quota for the system priority classes in {namespace}"
    gives_up = f"any pod in {namespace} may then take a system priority, and preempt other teams' pods"
    yield [Remedy("critical quota", namespace, Harm.MARGIN, summary, gives_up, objects=(document,))]
    gives_up = "its pods have the default priority, and others may preempt them"
    setting = context.pod_setting(None, "priorityClassName")
    yield [Remedy("no class", "", Harm.RULE_DROPPED, "remove the priorityClassName", gives_up, (setting,))]


def _respell(
    context: FixContext, field: str, name: str, kind: type[PriorityClass | RuntimeClass]
) -> Iterator[Escalation]:
    if right := meant(name, (each.key for each in context.store.all(kind))):
        yield typo(field, name, right, context.pod_setting(right, field))


def _raise_quota(context: FixContext, quota: ResourceQuota, excesses: tuple[Excess, ...]) -> Escalation:
    needs = {each: _peak(context, each) for each in excesses}

    def step(spare: int) -> Remedy:
        hard = {
            each.resource: str(Quantity(need + spare * each.requested, each.hard.notation))
            for each, need in needs.items()
        }
        changes = [f"{each.resource} from {each.hard} to {hard[each.resource]}" for each in needs]
        return Remedy(
            "quota",
            f"{quota.key} {' '.join(hard)}",
            Harm.MARGIN,
            f"raise {listing(changes, 4)} in the quota {quota.metadata.name}",
            f"the namespace {context.namespace} may take that much more of the cluster",
            tuple(Setting(Target.of(quota), ("spec", "hard", name), amount) for name, amount in hard.items()),
        )

    return list(map(step, _SPARE_PODS))


def _peak(context: FixContext, excess: Excess) -> int:
    """The most that the quota must allow at any moment until the workload has all its new pods."""
    state, each_new = context.progress, excess.requested
    held = [usage_of(pod).amounts.get(excess.resource, 0) for pod in context.pods if pod.active]
    each_old = max(0, sum(held) - state.updated * each_new) // state.old if state.old else 0
    peaks = (
        excess.used
        + (made - state.updated) * each_new
        - (state.old - _old_left(context, state, made)) * each_old
        for made in range(state.updated + 1, state.desired + 1)
    )
    return max(excess.used + each_new, max(peaks, default=0))


def _old_left(context: FixContext, state: Progress, made: int) -> int:
    """The old pods that must still be there when the new pod of this number is made."""
    if state.side_by_side:
        return state.old
    is_limited = state.max_surge or isinstance(context.subject, Deployment | DaemonSet)
    down = state.max_unavailable if is_limited else 1
    return min(state.old, max(0, state.desired - down + 1 - made))
