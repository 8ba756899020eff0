"""An assessment, written out as the answer to `plan`, `drain` or `fail`."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from bayplan.errors import Notice
from bayplan.findings.assessment import Assessment
from bayplan.findings.assumptions import asides_among, assumptions
from bayplan.findings.autoscaled import nodes_added, nodes_removed
from bayplan.findings.changes.shipments import shipment_state
from bayplan.findings.drain import drained_nodes
from bayplan.findings.rows import moved_pods, workload_state
from bayplan.findings.shutdown import pod_stops
from bayplan.findings.unschedulable.holders import with_holders
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.results.answers import ObjectChange, Outcome, WorkloadState
from bayplan.results.listings import lists_of
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, status_of
from bayplan.unknowns import Aside
from bayplan.wording import listing


def outcome_of(assessment: Assessment, warnings: tuple[Notice, ...], version_note: str) -> Outcome:
    baseline, run, builder = assessment.baseline, assessment.run, assessment.builder
    workloads, pods = dict(baseline.workloads), baseline.pods
    if run is baseline.run:
        for status in assessment.moved_at_first:
            seconds = _seconds(run, status, run.ready_over_time(status))
            workloads[status.subject.ref] = workload_state(status, status.progress.ready, seconds, status)
    else:
        for ref in assessment.touched:
            workloads.pop(ref, None)
        workloads |= {state.ref: state for state in touched_workloads(assessment)}
        pods = pods | moved_pods(run.journal)
    findings, problems = builder.sorted()
    stalled = run.drain.stalled if run.drain else None
    release = run.world.api.release
    if len(release.notes) == 1 and not release.stands_in_for:
        version_note = Aside(version_note)
    assumed = tuple(
        dict.fromkeys((*assumptions(assessment), *builder.waived(), *filter(None, [version_note])))
    )
    return Outcome(
        verdict=builder.verdict,
        findings=with_holders(run.world.store, findings, problems),
        not_modelled=builder.unmodelled.listed(builder.affecting),
        assumptions=tuple(map(str, assumed)),
        asides=asides_among(assumed, assessment),
        warnings=(*warnings, *builder.idle_waivers()),
        workloads=tuple(workloads[ref] for ref in sorted(workloads)),
        pods=tuple(pods[key] for key in sorted(pods)),
        nodes_added=nodes_added(run),
        nodes_removed=nodes_removed(run),
        deleted=run.deleted,
        changes=_changes(assessment),
        shipments=tuple(map(shipment_state, run.shipments)),
        seconds=run.seconds,
        drained=run.drain.drained if run.drain else None,
        stalled_at=stalled.name if stalled else None,
        drains=drained_nodes(run),
        shutdown=pod_stops(run),
        remarks=tuple(_later(run)),
        lists=lists_of(run.world),
        played=run,
        problems=problems,
        assessment=assessment,
    )


def _changes(assessment: Assessment) -> tuple[ObjectChange, ...]:
    if not assessment.run.applied:
        return ()
    from bayplan.findings.changes.objects import object_changes

    return object_changes(assessment)


def _later(run: Run) -> Iterator[str]:
    world = run.world
    stored = (current(world.store, each.after) for each in run.applied if isinstance(each.after, Object))
    if refs := {each.ref for each in stored if each and status_of(world, each).keeps_old_pods}:
        yield f"In {listing(sorted(refs))} it reaches only pods made later."


def touched_workloads(assessment: Assessment) -> Iterator[WorkloadState]:
    run = assessment.run
    for ref, status in sorted(assessment.statuses.items()):
        if not isinstance(status.subject, Pod):
            counts = run.ready_over_time(status)
            lowest, before = max(0, min(ready for _, ready in counts)), assessment.baseline.statuses.get(ref)
            yield workload_state(status, lowest, _seconds(run, status, counts), before)


def _seconds(run: Run, status: WorkloadStatus, counts: list[tuple[datetime, int]]) -> float:
    """Until the last change, or until the last new pod has been ready for `minReadySeconds`."""
    last = (counts[-1][0] - run.started).total_seconds()
    wait: int = getattr(getattr(status.subject, "spec", None), "min_ready_seconds", 0)
    gains = [at for (_, before), (at, ready) in pairwise(counts) if ready > before] if wait else []
    return max(last, (gains[-1] - run.started).total_seconds() + wait) if gains else last
