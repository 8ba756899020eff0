"""From the hits of all probes to one finding for each cause, ranked by what is at stake."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, get_args

from bayplan.checking.causes import TrapCause
from bayplan.checking.hits import Hit
from bayplan.checking.probes import arguments_of
from bayplan.results.check import CheckName, Stake, Trap, counted
from bayplan.results.problems import Code
from bayplan.wording import agree, listing

_STAKES = get_args(Stake)
_CHECKS = get_args(CheckName)


class _Words(NamedTuple):
    # The lower, the surer it is to happen.
    tier: int
    # With the target, and with one that is the finding's own object.
    when: str
    when_own: str = ""


WORDS: dict[CheckName, _Words] = {
    "upgrade": _Words(0, "Under Kubernetes {}"),
    "replacement": _Words(0, "When a pod of {} is replaced", "When one of its pods is replaced"),
    "rollout": _Words(0, "At the next rollout of {}", "At its next rollout"),
    "drain": _Words(0, "When {} is drained"),
    "node-loss": _Words(1, "If {} is lost"),
    "zone-loss": _Words(2, "If the zone {} is lost"),
    "full-load": _Words(3, "With {} at its maximum", "At its autoscaler's maximum"),
}
_OF_A_CRON_JOB = _Words(0, "At the next run of {}", "At its next run")


def _rank_of_hit(hit: Hit) -> tuple[object, ...]:
    """The least is the worst. Of equals, the one that is about its own probe and cheap to play again."""
    check = hit.probe.check
    weight = hit.stake == "warning", not hit.is_certain, WORDS[check].tier, _STAKES.index(hit.stake)
    is_bystander = hit.probe.change is not None and hit.probe.target != hit.finding.object
    return *weight, is_bystander, _CHECKS.index(check), hit.work, hit.is_unjudged


def with_common_causes(hits: Sequence[Hit]) -> list[Hit]:
    """The hits, with what only all of them together show of their causes.

    A pod that cannot even be replaced fails every other check for that reason. And that many workloads' own
    rules fail a loss is one thing to know, unless a rule fails more than that.
    """
    grave = (hit for hit in hits if hit.stake != "warning")
    roots = {hit.finding.object: hit for hit in grave if hit.probe.key == ("replacement", hit.finding.object)}
    alone = {hit.cause.id for hit in hits if not hit.cause.family}

    def cause(hit: Hit) -> TrapCause:
        root = roots.get(hit.finding.object) if hit.stake != "warning" else None
        if root and hit.finding.code in (root.finding.code, Code.ROLLOUT_STALLED):
            return root.cause
        return hit.cause if hit.cause.id in alone else TrapCause(hit.cause.family)

    return [hit._replace(cause=cause(hit)) for hit in hits]


class Gathered(NamedTuple):
    """A trap, and the hits that it is made from. It is worded from the first."""

    trap: Trap
    hits: list[Hit]


def gather(
    hits: Iterable[Hit], *, strict: bool, is_known: Callable[[Hit], bool], new_in: Callable[[Hit], str | None]
) -> list[Gathered]:
    """The worst first. The hits that an earlier answer knew of make traps of their own, which only warn."""
    groups: dict[tuple[str, bool, str | None], list[Hit]] = {}
    for hit in sorted(hits, key=_rank_of_hit):
        groups.setdefault((hit.cause.id, is_known(hit), new_in(hit)), []).append(hit)
    found = []
    for (_, known, release), own in groups.items():
        lead = own[0]
        is_grave = (strict or lead.stake != "warning") and lead.probe.check != "full-load"
        trap = _trap(own, new=not known, blocking=is_grave and lead.is_certain and not known, new_in=release)
        found.append(Gathered(trap, own))
    return sorted(found, key=_rank)


def _rank(each: Gathered) -> tuple[object, ...]:
    trap, lead = each.trap, each.hits[0]
    reach = -len(trap.workloads), -len(trap.nodes), -len(trap.zones)
    return not trap.blocking, not trap.new, trap.new_in is None, *_rank_of_hit(lead)[:4], *reach, trap.id


def _trap(hits: Sequence[Hit], *, new: bool, blocking: bool, new_in: str | None) -> Trap:
    lead, finding = hits[0], hits[0].finding
    at_fault = lead.cause.culprit or finding.object
    workloads = tuple(dict.fromkeys(hit.finding.object for hit in hits))
    probes = {hit.probe.key for hit in hits}
    nodes = sorted({target for check, target in probes if check in ("drain", "node-loss")})
    zones = sorted(target for check, target in probes if check == "zone-loss")
    numbers = Counter(check for check, _ in probes)
    checks: dict[CheckName, int] = {check: numbers[check] for check in _CHECKS if numbers[check]}
    related = dict.fromkeys((*workloads, *[ref for hit in hits for ref in hit.finding.related]))
    since = (f"This is new under Kubernetes {new_in}.",) if new_in and lead.probe.check != "upgrade" else ()
    where = [f"Room runs out on the nodes with {lead.cause.place}."] * bool(lead.cause.place)
    return Trap(
        finding.code,
        at_fault,
        f"{_when(lead, at_fault)}: {finding.summary}",
        (*where, *finding.details, *since, *_reach(workloads, nodes, zones, checks)),
        new,
        blocking,
        None if lead.cause.culprit else finding.source,
        tuple(ref for ref in related if ref != at_fault),
        id=lead.cause.id,
        stake=lead.stake,
        certain=lead.is_certain,
        workloads=workloads,
        nodes=tuple(nodes),
        zones=tuple(zones),
        checks=checks,
        args=(*arguments_of(lead.probe), *(("--seed", str(lead.seed)) if lead.seed else ())),
        new_in=new_in,
    )


def _when(hit: Hit, at_fault: str) -> str:
    probe, subject = hit.probe, hit.finding.object
    is_a_run = probe.check == "rollout" and probe.target.startswith("CronJob/")
    words = _OF_A_CRON_JOB if is_a_run else WORDS[probe.check]
    when = words.when_own if probe.target == at_fault and words.when_own else words.when.format(probe.target)
    if hit.is_already and not is_a_run:
        return f"{'It' if subject == at_fault else subject} is short of pods now. {when}"
    return when if subject in (at_fault, probe.target) else f"{when}, for {subject}"


def _reach(
    workloads: Sequence[str], nodes: Sequence[str], zones: Sequence[str], checks: dict[CheckName, int]
) -> tuple[str, ...]:
    """A sentence on all that it touches, if the summary has not said that."""
    if len(workloads) == 1 and sum(checks.values()) == 1:
        return ()
    shows = listing([counted(check, number) for check, number in checks.items()], len(checks))
    touched = {"workload": workloads if len(workloads) > 1 else (), "node": nodes, "zone": zones}
    lists = [
        f"{agree(len(it), noun, noun + 's')} {listing(it, 2 + (noun == 'zone'))}"
        for noun, it in touched.items()
        if it
    ]
    return (f"It shows in {shows}{': ' if lists else ''}{'; '.join(lists)}.",)
