"""Keeps an answer from claiming more than a snapshot's digests show.

Without the key, the question is asked in each reading of the change, and the verdict is `unknown` where they
disagree. It is `unknown` too where an older snapshot has digested an annotation that the answer needs.
A checksum that a chart's `lookup` may keep has two readings as well.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from bayplan.engine.cluster import LoadedCluster
from bayplan.findings.unknowns.unread import unread_kinds
from bayplan.findings.unknowns.waivers import as_waived, waives, without_idle
from bayplan.manifests.snapshot_header import Snapshot
from bayplan.manifests.snapshot_keys import GIVE_KEY
from bayplan.results.answers import Answer, Finding, Loss, NotModelled, Outcome
from bayplan.simulation.question import Question
from bayplan.simulation.run import Run
from bayplan.snapshot.opening import NOT_YET_READ, digested_annotations, hidden_annotations
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import listing

A = TypeVar("A", bound=Answer)
P = ParamSpec("P")

_BEST_FIRST = ("ok", "unknown", "blocked")
_UNSURE = "This is not certain: it hangs on values that the snapshot has digested."
_UNSURE_OF_LOOKUP = "This is not certain: it hangs on what the chart's `lookup` finds."
_NO_LOOKUP = (
    "whether it rolls hangs on a checksum of what the chart's `lookup` finds;"
    " pipe `helm template --dry-run=server` to -f"
)
_NO_KEY = f"without the snapshot's key, it cannot be told whether its digested values change; {GIVE_KEY}"


def allowing_for_digests(
    ask: Callable[Concatenate[LoadedCluster, Question, P], A],
) -> Callable[Concatenate[LoadedCluster, Question, P], A]:
    """Wraps a function that answers a question about a cluster."""

    @wraps(ask)
    def asking(cluster: LoadedCluster, question: Question, /, *args: P.args, **options: P.kwargs) -> A:
        answer = minding_the_snapshot(cluster, question, *args, **options)
        if question.change is None or not question.change.delivery.kept_checksums:
            return answer
        from bayplan.simulation.clients.helm.checksums import with_checksums_changed

        rolling = replace(question, change=with_checksums_changed(question.change))
        return _minding_lookup(answer, minding_the_snapshot(cluster, rolling, *args, **options), question)

    def minding_the_snapshot(
        cluster: LoadedCluster, question: Question, /, *args: P.args, **options: P.kwargs
    ) -> A:
        answer = ask(cluster, question, *args, **options)
        snapshot = cluster.world.store.gaps.snapshot
        if snapshot is None or not snapshot.digested:
            return answer
        if snapshot.keyless:
            from bayplan.engine.digests.readings import other_readings

            others, refs = [], set[str]()
            for reading in other_readings(cluster, question, snapshot):
                others.append(ask(reading.cluster, reading.question, *args, **options))
                refs |= reading.refs
            others = [_with_changes_of(answer, each) for each in others]
            unwaived = sorted(ref for ref in refs if not _is_waived(ref, question))
            if unwaived or not refs:
                answer = _weighed(answer, others, unwaived)
            else:
                answer = _waiving(
                    min((answer, *others), key=lambda each: _BEST_FIRST.index(each.verdict)), refs, question
                )
        return _without_idle_kinds(_minding_annotations(answer, question), snapshot)

    return asking


def _minding_lookup(kept: A, changed: A, question: Question) -> A:
    """One answer for both readings of the checksums that `lookup` may keep."""
    if _decision(kept) == _decision(changed):
        return kept
    names = question.change.delivery.kept_checksums if question.change else {}
    given = (each.given for each in kept.played.manifests)
    refs = sorted({obj.ref for obj in given if (obj.kind, obj.metadata.name) in names})
    if all(_is_waived(ref, question) for ref in refs):
        return _waiving(kept, refs, question)
    worst = max((changed, kept), key=lambda each: _BEST_FIRST.index(each.verdict))
    findings = _unsure(worst.findings, _blocking(worst), _UNSURE_OF_LOOKUP)
    answer = _with_losses_weighed(worst, (kept, changed)).replaced(findings=findings)
    return _in_doubt(answer, [Unknown(ref, _NO_LOOKUP, Cause.DIGEST) for ref in refs])


def _with_changes_of(changed: A, reading: A) -> A:
    """A reading only supposes which values change. The change as it stands says which of them may."""
    return reading.replaced(changes=changed.changes) if isinstance(changed, Outcome) else reading


def _is_waived(ref: str, question: Question) -> bool:
    return any(waives(waiver, ref) for waiver in question.harmless)


def _waiving(answer: A, refs: Collection[str], question: Question) -> A:
    """--assume-harmless has been given for all of these, so it has named something."""
    warnings = without_idle(answer.warnings, question.harmless, refs)
    return answer.replaced(assumptions=(*answer.assumptions, as_waived(refs)), warnings=warnings)


def _weighed(changed: A, others: Sequence[A], refs: Sequence[str]) -> A:
    """One answer for all readings. `changed` takes every digested value for changed."""
    every = changed, *others
    agreed = all(_decision(each) == _decision(changed) for each in others)
    certain = set.intersection(*map(_blocking, every))
    # Two objects may each be blocked in one reading only, and neither in truth.
    if agreed and (changed.verdict != "blocked" or certain or len(refs) == 1):
        answer = _with_losses_weighed(changed, every)
        if certain:
            answer = _blocking_first(
                answer.replaced(findings=_unsure(answer.findings, _blocking(changed) - certain))
            )
        if all(_course(each) == _course(changed) for each in others):
            return answer
        taken = f"Without the snapshot's key, the digested values of {listing(refs)} are taken to change."
        return answer.replaced(
            assumptions=(f"{taken} The verdict is the same if they do not.", *answer.assumptions)
        )
    worst = min(every, key=lambda each: -_BEST_FIRST.index(each.verdict))
    troubled = {finding.object for finding in worst.findings if finding.blocking}
    unknowns = [
        Unknown(ref, _NO_KEY, Cause.DIGEST) for ref in [ref for ref in refs if ref in troubled] or refs
    ]
    answer = _with_losses_weighed(worst, every).replaced(findings=_unsure(worst.findings, _blocking(worst)))
    return _in_doubt(answer, unknowns)


def _blocking_first(answer: A) -> A:
    pairs = sorted(zip(answer.findings, answer.problems, strict=True), key=lambda pair: not pair[0].blocking)
    findings, problems = zip(*pairs, strict=True)
    return answer.replaced(findings=findings, problems=problems)


def _decision(answer: Answer) -> object:
    """Its verdict and, for `size`, the nodes to add or to remove."""
    return answer.verdict, getattr(answer, "add", None), getattr(answer, "remove", None)


def _course(answer: Answer) -> object:
    return answer.findings, answer.workloads if isinstance(answer, Outcome) else None


def _blocking(answer: Answer) -> set[tuple[str, str]]:
    return {(each.object, each.code) for each in answer.findings if each.blocking}


def _unsure(
    findings: Iterable[Finding], which: Collection[tuple[str, str]], why: str = _UNSURE
) -> tuple[Finding, ...]:
    """These findings no longer block."""
    return tuple(
        replace(each, blocking=False, details=(*each.details, why))
        if (each.object, each.code) in which
        else each
        for each in findings
    )


def _with_losses_weighed(answer: A, every: Sequence[Answer]) -> A:
    if not isinstance(answer, Outcome) or not answer.losses:
        return answer
    seen = {
        (loss.domain, loss.verdict)
        for each in every
        if isinstance(each, Outcome)
        for loss in each.losses or ()
    }

    def weighed(loss: Loss) -> Loss:
        if all(verdict == loss.verdict for domain, verdict in seen if domain == loss.domain):
            return loss
        blocking = {(each.object, each.code) for each in loss.findings if each.blocking}
        return replace(loss, verdict="unknown", findings=_unsure(loss.findings, blocking))

    return answer.replaced(losses=tuple(map(weighed, answer.losses)))


def _in_doubt(answer: A, unknowns: Sequence[Unknown]) -> A:
    """A digest is as unknown under any seed, so no run stays blocked."""
    if isinstance(answer, Outcome) and (runs := answer.runs):
        answer = answer.replaced(runs=replace(runs, blocked=0, unknown=max(runs.unknown + runs.blocked, 1)))
    return answer.hanging_on(unknowns).replaced(verdict="unknown")


def _minding_annotations(answer: A, question: Question) -> A:
    """New pods are made from their annotations, so a digest in one that is read makes them a guess."""
    unknowns, blocking = digested_unknowns(answer.played), _blocking(answer)
    lost = {each.object for each in unknowns}
    if not lost or any(ref not in lost for ref, _ in blocking):
        return answer
    if all(_is_waived(ref, question) for ref in lost):
        return _waiving(answer, lost, question)
    return _in_doubt(answer.replaced(findings=_unsure(answer.findings, blocking)), unknowns)


def digested_unknowns(run: Run) -> list[Unknown]:
    """One for each workload whose new pods have an annotation that is read, and only as a digest."""
    snapshot, journal = run.world.store.gaps.snapshot, run.journal
    if snapshot is None or not snapshot.digested or not (hidden := hidden_annotations(snapshot)):
        return []
    made = (pod for uid, pod in journal.last.items() if journal.first[uid] is None)
    lost = {journal.subject(pod).ref: keys for pod in made if (keys := digested_annotations(pod, hidden))}
    why = "the snapshot has only a digest of its pods' annotation {}; take the snapshot again"
    return [
        Unknown(ref, why.format(listing(sorted(keys))), Cause.DIGEST) for ref, keys in sorted(lost.items())
    ]


def _without_idle_kinds(answer: A, snapshot: Snapshot) -> A:
    """An older snapshot lacks many kinds that most clusters lack too. They are named only where they bear."""
    unread = unread_kinds(answer.played.world.store)
    not_yet = (unread[kind] for kind, why in snapshot.unread.items() if why == NOT_YET_READ)
    idle = {NotModelled(each.object, each.reason) for each in not_yet}
    return answer.replaced(not_modelled=tuple(each for each in answer.not_modelled if each not in idle))
