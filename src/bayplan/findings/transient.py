"""What happened on the way, and left no stuck pod to show for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

from bayplan.apiserver.admission.webhooks.request import CONFIGURATIONS
from bayplan.apiserver.documents import field_at
from bayplan.controllers.operated.resources import custom_owner, runs_once
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.controllers.workloads.deployment import DEADLINE_EXCEEDED
from bayplan.controllers.workloads.kinds import scale_of, workload_kind
from bayplan.findings.empty_dirs import holding_data
from bayplan.findings.on_node import refusal_details
from bayplan.findings.shutdown import shutdown_problems
from bayplan.kubelet.shutdown import shut_down
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object, find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    StatefulSet,
)
from bayplan.results.problems import Code, Problem
from bayplan.simulation.clients.method import Merge, Method
from bayplan.simulation.question import Drain
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, lost_node
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, duration, listing, sentence

_PREEMPTIONS = ("PreemptionByScheduler", "TerminationByKubelet")
_WHY_DROPPED = {
    Merge.CLIENT_SIDE: (
        "kubectl removes `replicas` because the last applied manifest had it, and the default is 1.",
        "To keep the count, first take `replicas` out with `kubectl apply edit-last-applied`.",
    ),
    Merge.THREE_WAY: (
        "Helm removes `replicas` because the release's last manifest had it, and the default is 1.",
        "To keep the count, leave `replicas` in the chart, or scale up again right after the upgrade.",
    ),
    Merge.SERVER_SIDE: (
        "A server-side apply removes `replicas` because no other manager holds it, and the default is 1.",
        "To keep the count, leave `replicas` in until an autoscaler has changed it.",
    ),
    Merge.REPLACE: ("The manifest replaces the whole object, and the default is 1.",),
}


def transient_problems(run: Run, statuses: Mapping[str, WorkloadStatus] | None) -> Iterator[Problem]:
    """The problems that happened during a run, such as a preemption or a dip to no ready pod.

    `statuses` are those of the workloads that the run touched, or None for the first rest.
    """
    yield from _ended_pods(run, is_change=statuses is not None)
    if statuses is not None:
        yield from _dropped_replicas(run)
        yield from _lost_data(run)
        yield from _dropped_claims(run, statuses)
        yield from shutdown_problems(run)
        yield from _waiting_deletions(run)
        yield from _missed_deadlines(run, statuses)
        yield from _broken_spreads(run, statuses)
        yield from _downed_webhooks(run)
        displaced = _displaced(run)
        for ref, status in statuses.items():
            yield from _dip_to_zero(run, status, displaced.get(ref, []))


def _ended_pods(run: Run, *, is_change: bool) -> Iterator[Problem]:
    journal = run.journal
    victims: dict[str, tuple[Object, list[Pod]]] = {}
    for uid, pod in journal.last.items():
        if pod.active and uid not in journal.gone:
            continue
        first = journal.first[uid]
        if (first is not None and not first.active) or pod.status.phase == "Succeeded" or pod.mirror:
            continue
        subject = journal.subject(pod)
        if isinstance(subject, Pod):
            yield from _bare_pod(run, pod, is_change=is_change)
        elif _disruption(pod) in _PREEMPTIONS:
            victims.setdefault(subject.ref, (subject, []))[1].append(pod)
    preemptors = _preemptions(run) if victims else {}
    for subject, pods in victims.values():
        names = listing([pod.metadata.name for pod in pods], 2)
        summary = f"{count(len(pods), 'pod')} {agree(len(pods), 'is', 'are')} preempted: {names}."
        if pods[0].ref in preemptors:
            summary += f" {sentence(preemptors[pods[0].ref])}"
        yield Problem(Code.PREEMPTED, subject, summary, lasts=False, cause=tuple(pods))


def _preemptions(run: Run) -> dict[str, str]:
    return {
        event.object: event.message for event in run.events if event.reason in ("Preempted", "Preempting")
    }


def _disruption(pod: Pod) -> str:
    target = find_condition(pod.status.conditions, "DisruptionTarget")
    return target.reason if target and not shut_down(pod) else ""


def _bare_pod(run: Run, pod: Pod, *, is_change: bool) -> Iterator[Problem]:
    disruption, node, action = _disruption(pod), pod.spec.node_name, run.question.action
    lasts = is_change
    if disruption in _PREEMPTIONS:
        how = f"It is preempted on {node}"
    elif pod.finished and pod.status.reason and not (pod.terminating or shut_down(pod)):
        summary = f"The kubelet of {node} refuses it with {pod.status.reason}."
        yield Problem(Code.KUBELET_REFUSED, pod, summary, refusal_details(run.world, pod), cause=pod)
        return
    elif belongs_to_node(pod):
        return
    elif isinstance(action, Drain) and run.drain and any(each.name == node for each in run.drain.nodes):
        # Whoever passes --force has agreed to this.
        how, lasts = f"The drain removes it from {node}", pod.metadata.controller is not None
    elif node and lost_node(run.world, node):
        how = f"It goes with {node}"
    elif disruption == "EvictionByEvictionAPI":
        how = f"It is evicted from {node}"
    elif disruption:
        how = f"A NoExecute taint evicts it from {node}"
    else:
        return
    if (owner := pod.metadata.controller or custom_owner(pod)) is None:
        summary = f"{how}. With no controller to make it again, it is lost for good."
        yield Problem(Code.POD_LOST, pod, summary, lasts=lasts, cause=pod)
    else:
        unknown = Unknown(
            f"{owner.kind}/{pod.metadata.namespace}/{owner.name}",
            "whether it makes its pods again",
            Cause.NOT_PLAYED,
        )
        summary = f"{how}, and only the controller of its {owner.kind} could make it again."
        if runs_once(pod):
            summary += f" With restartPolicy {pod.spec.restart_policy}, it is taken to run only once."
        yield Problem(Code.POD_LOST, pod, summary, lasts=lasts, cause=pod, unknowns=(unknown,))


def _dropped_replicas(run: Run) -> Iterator[Problem]:
    """Applying removes a field that the last manifest had and this one lacks, and the default then holds."""
    for applied in run.manifests:
        given, before, after = applied[:3]
        if before is None or not isinstance(after, Object):
            continue
        old, new = scale_of(before), scale_of(after)
        if old and new and new.value < old.value and field_at(document_of(given), *new.path) is None:
            was, now = old.value, new.value
            summary = f"Its replicas drop from {was:,} to {now:,}, though the manifest gives no count."
            details = _WHY_DROPPED[(applied.method or Method()).merge]
            yield Problem(Code.REPLICAS_DROPPED, after, summary, details, lasts=False)


def _lost_data(run: Run) -> Iterator[Problem]:
    result = run.drain or run.outage
    losses = {
        (subject := run.journal.subject(loss.pod)).ref: (subject, loss)
        for loss in (result.lost if result else ())
        if loss.empty_dirs and not loss.ownerless
    }
    for subject, loss in losses.values():
        kind = workload_kind(subject)
        if names := holding_data(loss.pod, has_identity=kind is not None and kind.reuses_names):
            volumes = f"{agree(len(names), 'volume', 'volumes')} {listing(names)}"
            summary = f"Its displaced pods lose what they kept in the emptyDir {volumes}."
            yield Problem(Code.DATA_LOST, subject, summary, lasts=False, cause=loss)


def _broken_spreads(run: Run, statuses: Mapping[str, WorkloadStatus]) -> Iterator[Problem]:
    if run.question.change is None:
        return
    journal = run.journal
    made = (pod for uid, pod in journal.last.items() if journal.first[uid] is None)
    spread = {pod.metadata.owner_references: pod for pod in made if pod.spec.topology_spread_constraints}
    if refs := sorted({journal.subject(pod).ref for pod in spread.values()} & statuses.keys()):
        from bayplan.findings.broken_spread import broken_spreads

        yield from broken_spreads(run, (statuses[ref] for ref in refs))


def _dropped_claims(run: Run, statuses: Mapping[str, WorkloadStatus]) -> Iterator[Problem]:
    """A StatefulSet's claims are named after its pods."""
    gone: dict[str, list[str]] = {}
    asked = {event.object for event in run.events if event.actor == "kubectl"} if run.journal.deleted else ()
    for obj in run.journal.deleted.values():
        if isinstance(obj, PersistentVolumeClaim) and obj.ref not in asked:
            gone.setdefault(obj.key.rpartition("-")[0], []).append(obj.metadata.name)
    if gone:
        for subject, _ in statuses.values():
            if (
                isinstance(subject, StatefulSet)
                and subject.spec.persistent_volume_claim_retention_policy.when_scaled == "Delete"
            ):
                meta, templates = subject.metadata, subject.spec.volume_claim_templates
                stems = (f"{meta.namespace}/{each.metadata.name}-{meta.name}" for each in templates)
                if names := sorted(name for stem in stems for name in gone.get(stem, ())):
                    summary = f"Scaling down deletes {listing(names)}, because whenScaled is Delete."
                    yield Problem(Code.DATA_LOST, subject, summary, lasts=False)


def _waiting_deletions(run: Run) -> Iterator[Problem]:
    journal, store = run.journal, run.world.store
    pods = (pod for pod in journal.last.values() if pod.metadata.finalizers) if run.question.change else ()
    for deleted in (*journal.deleted.values(), *pods):
        obj = store.find(deleted.group_kind, deleted.key)
        if obj is not None and obj.terminating and obj.metadata.finalizers:
            summary = f"It stays Terminating, held by the finalizer {listing(obj.metadata.finalizers)}."
            yield Problem(Code.DELETION_WAITS, obj, summary, lasts=False)


def _missed_deadlines(run: Run, statuses: Mapping[str, WorkloadStatus]) -> Iterator[Problem]:
    for ref in dict.fromkeys(event.object for event in run.events if event.reason == DEADLINE_EXCEEDED):
        status = statuses.get(ref)
        if status is not None and isinstance(status.subject, Deployment) and not status.troubled:
            limit = duration(status.subject.spec.progress_deadline_seconds)
            summary = (
                f"The rollout finishes, but pauses for longer than its progress deadline of {limit},"
                " so `kubectl rollout status` fails on the way."
            )
            yield Problem(Code.DEADLINE_EXCEEDED, status.subject, summary, lasts=False)


def _downed_webhooks(run: Run) -> Iterator[Problem]:
    if any(run.world.store.of_kind(kind) for kind in CONFIGURATIONS):
        from bayplan.findings.downed_webhooks import downed_webhooks

        yield from downed_webhooks(run)


def _displaced(run: Run) -> dict[str, list[str]]:
    """By workload, the node of each ready pod that a drain or an outage took."""
    drained = (pod for node in run.drain.nodes for pod in node.removed) if run.drain else ()
    found: dict[str, list[str]] = {}
    for pod in run.outage.pods if run.outage else drained:
        if pod.ready:
            found.setdefault(run.journal.subject(pod).ref, []).append(pod.spec.node_name)
    return found


def _dip_to_zero(run: Run, status: WorkloadStatus, displaced_from: list[str]) -> Iterator[Problem]:
    subject = status.subject
    if isinstance(subject, Pod | Job | CronJob) or not status.progress.ready:
        return
    counts = run.ready_over_time(status)
    gaps = [(at, until) for (at, ready), (until, _) in pairwise(counts) if ready <= 0]
    if not gaps or counts[0][1] <= 0:
        return
    total = sum((until - at).total_seconds() for at, until in gaps)
    summary = f"It has no ready pod for {duration(total)}"
    if run.outage is not None:
        total += (run.outage.noticed - run.outage.began).total_seconds() * (gaps[0][0] == run.outage.noticed)
        summary = f"It has no working pod for {duration(total)}"
    why = _why_all_at_once(status, displaced_from)
    yield Problem(Code.ZERO_READY, subject, f"{summary}: {why}." if why else f"{summary}.", lasts=False)


def _why_all_at_once(status: WorkloadStatus, displaced_from: list[str]) -> str:
    subject, state = status
    if state.strategy == "Recreate" and not displaced_from:
        return "Recreate ends the old pods before it makes new ones"
    if state.desired == 1 and not isinstance(subject, DaemonSet):
        return "there is only one replica"
    if displaced_from:
        return f"its ready pods were all on {listing(sorted(set(displaced_from)))}"
    if state.max_unavailable >= state.desired:
        return "maxUnavailable lets all its pods go at once"
    return ""
