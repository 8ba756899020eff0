"""Why a workload's pods find no node."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.findings.reason import Reason
from bayplan.findings.rows import why_unready
from bayplan.findings.unschedulable.anti_affinity import too_few_domains
from bayplan.findings.unschedulable.causes import (
    NodeGroup,
    a_new_node_could_help,
    group_nodes,
    idle_domain,
    missing_driver,
    pinning_claim,
)
from bayplan.findings.unschedulable.drivers import advice
from bayplan.findings.unschedulable.unplaced import Prospects, StuckGang, Unplaced
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.storage import PersistentVolume, PersistentVolumeClaim
from bayplan.results.problems import Code
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import ClaimProblem, OfThePod
from bayplan.scheduler.shape import shape_key
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.simulation.world import World
from bayplan.wording import agree, count, sentence

if TYPE_CHECKING:
    from bayplan.findings.unschedulable.gangs import GangStudies

_MOST_GROUPS = 4
# Pods times nodes. Beyond it a finding quotes the scheduler's own message, and `explain` has the numbers.
_MOST_JUDGED = 250_000


class _Study(NamedTuple):
    """The scheduler's judgement of one pod, with its nodes grouped by why they refuse it."""

    judgement: Judgement
    groups: list[NodeGroup]
    pinning: ClaimProblem | None
    details: tuple[str, ...]


class Placements:
    """Says why pods find no node in one world, which it does not change. It judges equal pods once.

    For the workloads in `unjudged` it only quotes the scheduler, and looks at no node.
    """

    def __init__(self, world: World, *, frozen: bool, unjudged: Container[str] = ()) -> None:
        self._world, self._frozen, self._unjudged = world, frozen, unjudged
        self._studies: dict[object, _Study] = {}
        self._prospects: dict[object, Prospects] = {}
        self._judged = 0
        self._gangs: GangStudies | None = None

    def why_not(self, status: WorkloadStatus, waiting: list[Pod]) -> Reason | None:
        """None if, in a frozen world, the pods only wait their turn."""
        reason = self._on_present_nodes(status, waiting)
        if reason is None or not self._world.autoscalers or not isinstance(reason.cause, Unplaced):
            return reason
        return self._with_prospects(reason, reason.cause)

    def _with_prospects(self, reason: Reason, cause: Unplaced) -> Reason:
        """Add why no autoscaler launches a node. That comes first, as it is what keeps the pods waiting."""
        from bayplan.findings.unschedulable.prospects import prospects_of, why_no_new_node

        gang = cause.gang
        pod = gang.left_over if gang and gang.left_over else cause.pods[0]
        if belongs_to_node(pod):
            said = why_no_new_node(prospects_of(self._world, pod, is_over=False))
            return reason._replace(details=(*reason.details, *said))
        is_unjudged = cause.judgement is None and gang is None
        if not cause.wants_a_node and not is_unjudged:
            return reason
        key = _likeness(pod)
        if key not in self._prospects:
            # An autoscaler sees a gang's members one by one, and may find room for each and not for all.
            self._prospects[key] = prospects_of(self._world, pod, is_over=not self._frozen and gang is None)
        cause = replace(cause, prospects=self._prospects[key])
        return reason._replace(
            cause=cause,
            details=(*why_no_new_node(cause.prospects), *reason.details),
            related=tuple(
                dict.fromkeys([*reason.related, *[each.ref for each in cause.refusals if each.ref]])
            ),
        )

    def _on_present_nodes(self, status: WorkloadStatus, waiting: list[Pod]) -> Reason | None:
        may_lack_claim = waiting[0].spec.resource_claims or waiting[0].ref in self._world.api.failed_creates
        if may_lack_claim and (refused := self._claim_refused(status, waiting)):
            return refused
        if gang := self._stuck_gang(waiting):
            return _about_gang(gang, waiting)
        pod = next((each for each in waiting if not self._only_waits_its_turn(each)), None)
        if pod is None:
            return None
        study = None if status.subject.ref in self._unjudged else self._study(pod)
        who = _who(status, waiting)
        pods = (pod, *[other for other in waiting if other is not pod])
        finds_none = f"{who} {agree(len(waiting), 'finds', 'find')} no node"
        if study is None or study.judgement.feasible:
            said = sentence(why_unready(pod)[1] or "The scheduler has not placed it")
            cause = Unplaced(pods, None, False)
            return Reason(
                Code.UNSCHEDULABLE, finds_none, (said,), cause, unknowns=self._world.scheduler.unknowns(pod)
            )
        judgement, groups, pinning, details = study
        wants_a_node = not belongs_to_node(pod) and a_new_node_could_help(groups)
        lacks_room = wants_a_node and any(group.is_only_full for group in groups)
        cause = Unplaced(pods, judgement, wants_a_node, details=details, lacks_room=lacks_room)
        code, clause = Code.UNSCHEDULABLE, finds_none
        if not groups:
            had_nodes = any(each.removals for each in self._world.autoscalers)
            clause += ", because none is left" if had_nodes else ", because the input has none"
        elif lacking := missing_driver(groups):
            clause = (
                f"{who} {agree(len(waiting), 'gets', 'get')} no volume, as the CSI driver {lacking.driver}"
            )
            clause += f" is not on {lacking.node}" if lacking.node else " is on no node"
            details += (advice(self._world.store, lacking),)
        elif pinning is not None:
            code, clause = Code.PINNED_BY_DISK, self._pinned(pod, pinning)
        elif crowded := too_few_domains(
            self._world.store, status, pod, judgement, groups[0], who, len(waiting)
        ):
            clause, details = crowded, details[1:]
        elif any(shape_key(other) != shape_key(pod) for other in waiting):
            # The details are true of this pod, and need not be of the others.
            clause += f", such as {pod.metadata.name}"
        return Reason(code, clause, details, cause, _related(groups), judgement.unknowns)

    def _only_waits_its_turn(self, pod: Pod) -> bool:
        study = self._study(pod) if self._frozen else None
        return study is not None and bool(study.judgement.feasible or study.judgement.preemption)

    def _claim_refused(self, status: WorkloadStatus, waiting: list[Pod]) -> Reason | None:
        """Where the API server refuses a claim from a template, or one for extended resources."""
        world, pod = self._world, waiting[0]
        if self._frozen and not pod.status.resource_claim_statuses:
            (world := world.fork()).with_claims(pod)
        refusal = world.api.failed_creates.get(pod.ref)
        if refusal is None or refusal.reason == "NotFound":
            return None
        waits = f"{_who(status, waiting)} {agree(len(waiting), 'waits', 'wait')} for a claim"
        code = Code.QUOTA_EXCEEDED if refusal.excess else Code.POD_REFUSED
        return Reason(code, f"{waits} that is refused: {refusal.message}", (), refusal, refusal.causes)

    def _stuck_gang(self, waiting: list[Pod]) -> StuckGang | None:
        if self._world.scheduler.gangs is None:
            return None
        # Few clusters have gangs, and the others need not load coscheduling.
        from bayplan.findings.unschedulable.gangs import GangStudies

        self._gangs = self._gangs or GangStudies(self._world)
        return next(filter(None, map(self._gangs.of, waiting)), None)

    def _study(self, pod: Pod) -> _Study | None:
        key = _likeness(pod)
        if key not in self._studies:
            if self._judged > _MOST_JUDGED and not self._frozen:
                return None
            judgement = self._world.judge(pod)
            self._judged += len(judgement.rejected)
            groups = group_nodes(judgement)
            details = *_details(groups), *filter(None, [idle_domain(judgement, groups, self._world.store)])
            self._studies[key] = _Study(judgement, groups, pinning_claim(judgement), details)
        return self._studies[key]

    def _pinned(self, pod: Pod, problem: ClaimProblem) -> str:
        store = self._world.store
        claim = store.get(PersistentVolumeClaim, problem.claim)
        volume = claim and store.get(PersistentVolume, claim.spec.volume_name)
        required = volume and volume.spec.node_affinity.required
        clause = f"{pod.metadata.name} is pinned by its disk"
        if not required:
            return clause
        clause += f" to {required}"
        if not any(required.matches(node.key, node.metadata.labels) for node in store.all(Node)):
            return f"{clause}, where no node is left"
        return f"{clause}, where no node can take it"


def _likeness(pod: Pod) -> object:
    """Pods that have the same are judged alike."""
    meta = pod.metadata
    return meta.namespace, meta.labels, pod.spec, pod.status.nominated_node_name, tuple(pod.claim_keys)


def _related(groups: list[NodeGroup]) -> tuple[str, ...]:
    """The refs of the claims and other objects for which nodes refuse a pod."""
    rejections = [each.rejection for group in groups for blockers in group.reasons for each in blockers[:1]]
    claims = [f"PersistentVolumeClaim/{each.claim}" for each in rejections if isinstance(each, ClaimProblem)]
    firsts = [group.reasons[0][0].rejection for group in groups]
    others = [each.object for each in firsts if isinstance(each, OfThePod)]
    return tuple(dict.fromkeys([*claims, *others]))


def _about_gang(gang: StuckGang, waiting: list[Pod]) -> Reason:
    groups = group_nodes(gang.judgement) if gang.judgement else []
    lacks_room = gang.objection.kind == "resources" if gang.objection else gang.judgement is not None
    cause = Unplaced(tuple(waiting), gang.judgement, lacks_room and a_new_node_could_help(groups), gang)
    return Reason(Code.GANG_UNSCHEDULABLE, gang.clause, _details(groups), cause, (gang.ref,), gang.unknowns)


def _details(groups: list[NodeGroup]) -> tuple[str, ...]:
    shown = groups if len(groups) <= _MOST_GROUPS else groups[: _MOST_GROUPS - 1]
    details = [sentence(str(group)) for group in shown]
    if rest := sum(len(group.nodes) for group in groups[len(shown) :]):
        details.append(f"{rest:,} more nodes refuse it for other reasons.")
    return tuple(details)


def _who(status: WorkloadStatus, waiting: list[Pod]) -> str:
    if isinstance(status.subject, Pod):
        return "it"
    surging = status.surging
    if len(waiting) > 1:
        return count(len(waiting), "surge pod" if surging else "pod")
    return "the surge pod" if surging else waiting[0].metadata.name
