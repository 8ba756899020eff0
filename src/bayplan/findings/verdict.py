"""Findings and unknowns as they are gathered, and the verdict that they come to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from bayplan.apiserver import Refusal
from bayplan.apiserver.admission.pod_security import levels
from bayplan.apiserver.doubts import Rebuttable
from bayplan.errors import Notice
from bayplan.findings.unknowns import unread
from bayplan.findings.unknowns.custom_resources import about_ignored_fields
from bayplan.findings.unknowns.unmodelled import Unmodelled
from bayplan.findings.unknowns.waivers import as_waived, idle_waivers, waives
from bayplan.findings.unknowns.webhooks import WebhookRescue
from bayplan.findings.unschedulable.by_gang import one_for_each_gang
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.meta import Path
from bayplan.results.answers import Finding, Verdict
from bayplan.results.problems import Code, Problem
from bayplan.unknowns import Cause, Unknown

HORIZON = Unknown("horizon", "the run was still going when its time ran out", Cause.UNFINISHED)
SPINNING = Unknown(
    "horizon",
    "the controllers kept undoing each other's work, so the run never came to rest",
    Cause.UNFINISHED,
)

_ORDER = {code: place for place, code in enumerate(Code)}


class VerdictBuilder:
    """Gathers the problems and unknowns of one answer, and turns them into findings and a verdict.

    The verdict is `blocked` if a problem counts and is certain. Else it is `unknown` if an unknown was added
    and is not waived. Else it is `ok`. `harmless` are the waivers of --assume-harmless.
    """

    def __init__(self, unmodelled: Unmodelled, harmless: Sequence[str] = ()) -> None:
        self.unmodelled, self._harmless = unmodelled, harmless
        # All that could change the verdict, waived or not.
        self.unknowns: list[Unknown] = []
        # By workload: the webhooks that may change its new pods in any way.
        self.webhook_rescues: Mapping[str, Sequence[WebhookRescue]] = {}
        # Why a run that is not settled was given up.
        self.unrest = HORIZON
        self._found: list[tuple[Finding, Problem]] = []
        self._by_subject: dict[str, list[Unknown]] = {}

    def add_unknowns(self, unknowns: Iterable[Unknown]) -> None:
        self.unknowns += unknowns

    @property
    def affecting(self) -> list[Unknown]:
        """The unknowns that the verdict hangs on: those that are not waived."""
        return self._unwaived(self.unknowns)

    def _unwaived(self, unknowns: Iterable[Unknown]) -> list[Unknown]:
        return [
            each for each in unknowns if not any(waives(waiver, each.object) for waiver in self._harmless)
        ]

    def unknowns_about(self, ref: str) -> list[Unknown]:
        """Why a workload may not have the lasting problems that were found."""
        return self._by_subject.get(ref, [])

    def add(self, problem: Problem, *, new: bool, counts: bool, settled: bool = True) -> None:
        """Add a problem. One that `counts` blocks if it is certain, and else makes the verdict `unknown`.

        Some problems exist only because something is not played, as when a pod waits for another scheduler.
        Waiving that makes a warning of the problem. Others are real unless something rescues the pod, such
        as an autoscaler. Waiving that lets the problem block.
        """
        own = problem.unknowns if settled else (*problem.unknowns, self.unrest)
        everything = (*own, *self._rescuers(problem))
        unknowns = self._unwaived(everything)
        is_excused = any(each not in unknowns and each.cause is not Cause.SCHEDULER_PART for each in own)
        details = problem.details
        if unknowns and unknowns[0] is self.unrest:
            details += (f"This is not certain: {unknowns[0].reason}.",)
        elif unknowns:
            details += (f"This is not certain. {unknowns[0].object} is not modelled: {unknowns[0].reason}.",)
        if counts:
            self.add_unknowns(everything)
        subject = problem.subject
        if problem.lasts:
            self._by_subject.setdefault(subject.ref, []).extend(unknowns)
        finding = Finding(
            problem.code.value,
            subject.ref,
            problem.summary,
            details,
            new,
            counts and not unknowns and not is_excused,
            subject.source(*_place_at_fault(problem)),
            problem.related,
        )
        self._found.append((finding, problem))

    def adopt(self, finding: Finding, problem: Problem) -> None:
        """Add what was judged in a side run."""
        self._found.append((finding, problem))

    def withdraw(self, ref: str, code: Code) -> None:
        self._found = [each for each in self._found if (each[1].subject.ref, each[1].code) != (ref, code)]

    def _rescuers(self, problem: Problem) -> Iterator[Unknown]:
        """What is not played, and with which the real cluster might not have the problem."""
        cause = problem.cause
        if isinstance(cause, Unplaced):
            yield from cause.rescuers
        yield from unread.unknowns_about(self.unmodelled.unread, problem, self.unmodelled.pool_kinds)
        yield from self.unmodelled.features.rescuing(problem.subject)
        if isinstance(cause, Rebuttable) and cause.unless:
            yield cause.unless
        # Its operator may complete the pod from those fields, as with a volume that the template mounts.
        if problem.code is Code.POD_REFUSED and (ignored := about_ignored_fields(problem.subject)):
            yield ignored
        for webhook in self.webhook_rescues.get(problem.subject.ref, ()):
            if _could_spare(webhook, cause):
                yield webhook.unknown

    def sorted(self, *, by_gang: bool = True) -> tuple[tuple[Finding, ...], tuple[Problem, ...]]:
        """The findings, with the problem behind each. Blocking ones come first, and then new ones."""
        found = self._found
        if by_gang and any(problem.code is Code.GANG_UNSCHEDULABLE for _, problem in found):
            found = one_for_each_gang(found)
        found = sorted(
            found, key=lambda it: (not it[0].blocking, not it[0].new, _ORDER[it[1].code], it[0].object)
        )
        return tuple(finding for finding, _ in found), tuple(problem for _, problem in found)

    @property
    def verdict(self) -> Verdict:
        if any(finding.blocking for finding, _ in self._found):
            return "blocked"
        return "unknown" if self.affecting else "ok"

    def waived(self) -> Iterator[str]:
        """The assumption that the waivers come to."""
        if refs := {each.object for each in self.unknowns} - {each.object for each in self.affecting}:
            yield as_waived(refs)

    def idle_waivers(self) -> Iterator[Notice]:
        listed = self.unmodelled.listed(self.unknowns) if self._harmless else ()
        return idle_waivers(self._harmless, (each.object for each in listed))


def _could_spare(webhook: WebhookRescue, cause: object) -> bool:
    if isinstance(cause, Rebuttable) and cause.reason == levels.REASON:
        return cause.is_about_blanks or not webhook.is_learned
    if webhook.is_learned:
        return False
    return _a_webhook_could_mend(cause) or (webhook.overwrites and _hangs_on_its_fields(cause))


def _a_webhook_could_mend(cause: object) -> bool:
    """Webhooks often add tolerations, and the requests and limits that a quota insists on."""
    if isinstance(cause, Refusal):
        return cause.reason == "ResourceQuota" and not cause.excess
    rejected = cause.judgement.rejected.values() if isinstance(cause, Unplaced) and cause.judgement else ()
    return any(all(each.plugin == "TaintToleration" for each in blockers) for blockers in rejected)


def _hangs_on_its_fields(cause: object) -> bool:
    """Whether other requests or another node selector could spare a pod the problem."""
    if isinstance(cause, Refusal):
        return cause.reason in ("ResourceQuota", "LimitRanger")
    return isinstance(cause, Unplaced)


def _place_at_fault(problem: Problem) -> Path:
    """The field of the subject for which it is refused, if that is known."""
    is_refused = problem.code is Code.OBJECT_REFUSED
    return problem.cause.path if is_refused and isinstance(problem.cause, Refusal) else ()
