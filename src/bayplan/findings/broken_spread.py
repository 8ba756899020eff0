"""A rollout that ends with its pods spread worse than its own constraint allows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bayplan.findings.filters import filter_for
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.results.problems import Code, Problem
from bayplan.scheduler.rejections import Skewed
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, pods_of_subject
from bayplan.simulation.world import World
from bayplan.wording import count, domain_noun

# How the label ends by which a controller tells the pods of its templates apart.
_REVISION_LABELS = ("pod-template-hash", "controller-revision-hash")


def broken_spreads(run: Run, statuses: Iterable[WorkloadStatus]) -> Iterator[Problem]:
    """For workloads whose new pods have a hard spread. It is judged before any drain or outage."""
    world = run.world if run.question.action is None else run.onset.world
    for status in statuses:
        subject, earlier = current(world.store, status.subject), current(run.before.store, status.subject)
        if subject is None or earlier is None or status.troubled:
            continue
        pods = [pod for pod in pods_of_subject(world.store, subject) if pod.active and pod.spec.node_name]
        replaced = set(map(_revision, pods_of_subject(run.before.store, earlier))) - set(map(_revision, pods))
        if replaced and pods and (worst := max(_excesses(world, pods), key=_excess, default=None)):
            yield _problem(subject, pods[0], worst)


def _revision(pod: Pod) -> tuple[str, str] | None:
    return next((each for each in pod.metadata.labels.items() if each[0].endswith(_REVISION_LABELS)), None)


def _excesses(world: World, pods: list[Pod]) -> Iterator[Skewed]:
    """The domains of these pods that hold too many, each with the count that it has."""
    pod = pods[0]
    if (spread := filter_for(world.scheduler, pod, "PodTopologySpread")) is None:
        return
    rows = world.scheduler.cluster.nodes.rows_of({each.spec.node_name for each in pods})
    for row in rows[~spread.passes(rows)].tolist():
        for each in spread.rejections(row):
            selector = each.constraint.label_selector if isinstance(each, Skewed) else None
            if isinstance(each, Skewed) and selector and selector.matches(pod.metadata.labels):
                # The scheduler has counted one more pod, which it would place.
                held = Skewed(
                    each.reason, each.constraint, each.domain, each.count - 1, each.least, each.emptiest
                )
                if _excess(held) > 0:
                    yield held


def _excess(skewed: Skewed) -> int:
    return skewed.count - skewed.least - skewed.constraint.max_skew


def _problem(subject: Object, pod: Pod, worst: Skewed) -> Problem:
    rule, noun = worst.constraint, domain_noun(worst.constraint.topology_key)
    least = f"{worst.emptiest} has {worst.least:,}" if worst.emptiest else "minDomains is not reached"
    summary = (
        f"The rollout ends with a skew of {worst.count - worst.least:,}, where maxSkew is {rule.max_skew:,}:"
        f" the {noun} {worst.domain} has {count(worst.count, 'pod')}, and {least}."
    )
    details = ["Nothing evens that out later."]
    if (revision := _revision(pod)) and revision[0] not in rule.match_label_keys:
        cure = f"The old pods count while the new ones are placed. Add matchLabelKeys: [{revision[0]}]"
        details.insert(0, f"{cure} to the constraint.")
    return Problem(Code.SPREAD_BROKEN, subject, summary, tuple(details), lasts=False, cause=worst)
