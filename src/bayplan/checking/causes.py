"""Which problems are one and the same cause, in whichever probe they show."""

from __future__ import annotations

from typing import NamedTuple

from bayplan.apiserver import Refusal
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.results.check import BY_DESIGN, CheckName
from bayplan.results.problems import Code, Problem
from bayplan.scheduler.rejections import ClaimProblem
from bayplan.store import Store

# The first related object is at fault.
_OF_RELATED = frozenset(
    (
        *(Code.BUDGET_NEVER_ALLOWS, Code.BUDGET_EXHAUSTED, Code.OVERLAPPING_BUDGETS),
        *(Code.QUOTA_EXCEEDED, Code.POD_REFUSED, Code.OBJECT_REFUSED, Code.CONFIG_MISSING),
    )
)
# Each workload has its own reason for these, but it is the same story for all.
_ALIKE = frozenset((Code.PINNED_BY_DISK, Code.STUCK_ON_LOST_NODE, Code.POD_LOST, Code.JOB_FAILED))
_LOSSES = ("node-loss", "zone-loss")
# The checks that lack room for the same reason: one pod more, one node less, or a zone less.
_SQUEEZES: dict[CheckName, str] = {"drain": "node", "node-loss": "node", "zone-loss": "zone"}


class TrapCause(NamedTuple):
    id: str
    # The object at fault, where that is not the workload itself.
    culprit: str = ""
    # Whether one mend serves all the workloads that it hits. If not, each needs its own.
    is_shared: bool = False
    # For a rule of the workload's own: the id under which it joins others, if only a loss springs it.
    family: str = ""
    # For a lack of room: a selector of the nodes that lack it, unless all do.
    place: str = ""


def cause_of(problem: Problem, check: CheckName, store: Store, *, is_grave: bool) -> TrapCause:
    code, cause, squeeze = problem.code, problem.cause, _SQUEEZES.get(check, check)
    if not is_grave:
        return TrapCause(f"warning/{code}") if not problem.is_tolerated else TrapCause(BY_DESIGN)
    related = [ref for ref in problem.related if not ref.startswith("Node/")]
    if code in _OF_RELATED and related:
        return TrapCause(related[0], related[0], is_shared=True)
    if code is Code.POD_REFUSED and isinstance(cause, Refusal):
        return TrapCause(f"{code}/{cause.reason}/{problem.subject.metadata.namespace}")
    if check in _LOSSES and (code is Code.MULTI_ATTACH or _waits_for_its_claim(problem)):
        # The pod that holds the disk is the one that is stuck.
        code = Code.STUCK_ON_LOST_NODE
    if code in _ALIKE:
        return TrapCause(f"{code}/{squeeze}" if code is Code.PINNED_BY_DISK else code.value)
    if isinstance(cause, Unplaced):
        # Pods go unjudged only where many wait.
        if not problem.unknowns and (cause.lacks_room or not (cause.judgement or cause.gang)):
            place = _place(cause.pods[0], store)
            return TrapCause(f"no-room/{squeeze}/{place or 'any'}", is_shared=check in _SQUEEZES, place=place)
        family = f"placement-rule/{squeeze}" if check in _LOSSES else ""
        return TrapCause(f"placement-rule/{problem.subject.ref}", family=family)
    return TrapCause(f"{code}/{problem.subject.ref}")


def _waits_for_its_claim(problem: Problem) -> bool:
    cause = problem.cause
    if problem.code is not Code.UNSCHEDULABLE or not isinstance(cause, Unplaced) or cause.judgement is None:
        return False
    said = (each.rejection for each in next(iter(cause.judgement.rejected.values()), ()))
    return any(isinstance(each, ClaimProblem) and each.kind == "in-use" for each in said)


def _place(pod: Pod, store: Store) -> str:
    """The nodes that it may run on, as a selector without the terms that every node meets."""
    nodes, required = store.all(Node), pod.spec.affinity.node_affinity.required
    terms = [
        f"{key}={value}"
        for key, value in sorted(pod.spec.node_selector.items())
        if any(node.metadata.labels.get(key) != value for node in nodes)
    ]
    if required and not all(required.matches(node.key, node.metadata.labels) for node in nodes):
        terms.append(str(required))
    return ",".join(terms)
