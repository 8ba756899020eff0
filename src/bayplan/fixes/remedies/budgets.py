"""A budget that cannot be worked out, as it also selects pods whose controller has no replicas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.controllers.workloads.kinds import scale_of
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import Document, find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.selectors import Requirement
from bayplan.objects.workloads import Job
from bayplan.simulation.subjects import subject_of
from bayplan.wording import agree, listing

_JOB_LABELS = ("batch.kubernetes.io/job-name", "job-name")
_MOST_DELETED = 20


def leave_out_uncounted(context: FixContext, budget: PodDisruptionBudget) -> Iterator[Escalation]:
    condition = find_condition(budget.status.conditions, "DisruptionAllowed")
    if condition is None or condition.reason != "SyncFailed":
        return
    pods = sorted(context.store.select_pods(budget.metadata.namespace, budget.spec.selector), key=_key)
    counted = [pod for pod in pods if scale_of(subject_of(context.store, pod))]
    keys = set(map(_key, counted))
    strangers = [pod for pod in pods if pod.key not in keys and pod.metadata.controller]
    if counted and strangers:
        yield from _narrow(context, budget, counted, strangers)
        yield from _delete_finished(context, strangers)


def _key(pod: Pod) -> str:
    return pod.key


def _narrow(
    context: FixContext, budget: PodDisruptionBudget, counted: Sequence[Pod], strangers: Sequence[Pod]
) -> Iterator[Escalation]:
    rule = next(
        (
            each
            for each in _rules(context, counted, strangers)
            if all(each.accepts(pod.metadata.labels.get(each.key)) for pod in counted)
            and not any(each.accepts(pod.metadata.labels.get(each.key)) for pod in strangers)
        ),
        None,
    )
    if rule is None:
        return
    # A patch replaces a budget's selector whole.
    selector: Document = to_builtins(budget.spec.selector) or {}
    narrowed = selector | {"matchExpressions": [*selector.get("matchExpressions", ()), to_builtins(rule)]}
    owners = listing(list(dict.fromkeys(subject_of(context.store, pod).ref for pod in strangers)))
    summary = f"narrow the selector of the budget {budget.metadata.name} with {rule}"
    gives_up = f"it no longer covers the pods of {owners}"
    setting = Setting(Target.of(budget), ("spec", "selector"), narrowed)
    yield [Remedy("selector of budget", budget.key, Harm.TECHNICALITY, summary, gives_up, (setting,))]


def _rules(context: FixContext, counted: Sequence[Pod], strangers: Sequence[Pod]) -> Iterator[Requirement]:
    """What might tell the two apart. Only a workload's own selector is sure to hold for its later pods."""
    selector = getattr(getattr(subject_of(context.store, counted[0]), "spec", None), "selector", None)
    yield from selector.requirements if selector else ()
    yield from (Requirement(key, "DoesNotExist") for key in _JOB_LABELS)
    for key, value in sorted(strangers[0].metadata.labels.items()):
        if not key.endswith(("hash", "uid", "generation")):
            yield Requirement(key, "NotIn", (value,))


def _delete_finished(context: FixContext, strangers: Sequence[Pod]) -> Iterator[Escalation]:
    owners = [context.run.before.store.owner(pod, pod.metadata.controller) for pod in strangers]
    jobs = {each.key: each for each in owners if isinstance(each, Job)}
    if 0 < len(jobs) <= _MOST_DELETED and all(pod.finished for pod in strangers):
        summary = f"delete the finished {listing([each.ref for each in jobs.values()])}"
        logs = agree(len(jobs), "its logs go with it", "their logs go with them")
        gives_up = f"{logs}, and the next Job with those labels shuts the budget again"
        deletes = tuple(map(Target.of, jobs.values()))
        yield [Remedy("finished job", "", Harm.MARGIN, summary, gives_up, deletes=deletes)]
