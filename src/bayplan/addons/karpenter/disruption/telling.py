"""Blockers in plain sentences."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import cast

from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, LimitExcess, Snag
from bayplan.addons.karpenter.disruption.budgets import Allowance, BudgetRule
from bayplan.addons.karpenter.names import DO_NOT_DISRUPT
from bayplan.addons.karpenter.provisioning.refusals import amount
from bayplan.findings.unschedulable.prospects import why_no_new_node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.simulation.autoscaling.records import Prospect
from bayplan.simulation.subjects import subject_of
from bayplan.store import Store
from bayplan.wording import agree, count, duration, listing

_DAY_SECONDS = 86400


def moment_in(moment: datetime, now: datetime) -> str:
    """As in "2026-05-29 17:00 UTC, in 8h"."""
    seconds = (moment - now).total_seconds()
    far = count(round(seconds / _DAY_SECONDS), "day") if seconds >= 3 * _DAY_SECONDS else duration(seconds)
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC, in {far}"


def related(store: Store, blockers: Iterable[DisruptionBlocker]) -> tuple[str, ...]:
    """The refs of what their sentences name, with a pod's workload in its place."""
    objects = (
        obj for each in blockers for obj in (*each.objects, each.pod and subject_of(store, each.pod)) if obj
    )
    return tuple(dict.fromkeys(obj.ref for obj in objects))


class Teller:
    """Tells the blockers that are alike in one sentence. `now` is the moment that times are counted from."""

    def __init__(self, store: Store, now: datetime) -> None:
        self._store, self._now = store, now

    def told(self, blockers: Iterable[DisruptionBlocker]) -> Iterator[tuple[str, list[DisruptionBlocker]]]:
        groups: dict[tuple[Snag, tuple[str, ...], bool, str], list[DisruptionBlocker]] = {}
        for each in sorted(blockers, key=lambda each: each.snag.value):
            refs = () if each.snag is Snag.NODE_ANNOTATED else tuple(obj.ref for obj in each.objects)
            why = _no_new_node(each) if each.snag is Snag.NO_PLACE else ""
            groups.setdefault((each.snag, refs, each.passes, why), []).append(each)
        tellers: dict[Snag, Callable[[Sequence[DisruptionBlocker]], str]] = {
            Snag.DOWN: lambda alike: f"Karpenter does nothing, as {alike[0].facts}.",
            Snag.POOL_BUDGET: self._pool_budget,
            Snag.UNINITIALIZED: lambda alike: f"{_nodes_are(alike)} not initialized.",
            Snag.NODE_ANNOTATED: lambda alike: f"{_nodes_are(alike)} annotated {DO_NOT_DISRUPT}.",
            Snag.POD_ANNOTATED: self._annotated,
            Snag.OVERLAPPING_PDBS: self._overlapping,
            Snag.PDB: self._shut,
            Snag.NO_PLACE: self._no_place,
            Snag.OVER_LIMIT: _over_limit,
            Snag.NOMINATED: lambda alike: f"Karpenter keeps room on it for {_pods(alike)}.",
            Snag.TOO_EARLY: lambda alike: (
                f"{alike[0].facts}, which would take {_pods(alike)}, is still starting."
            ),
        }
        for (snag, *_), alike in groups.items():
            yield tellers[snag](alike), alike

    def sentences(self, blockers: Iterable[DisruptionBlocker]) -> list[str]:
        return [sentence for sentence, _ in self.told(blockers)]

    def _end(self, alike: Sequence[DisruptionBlocker]) -> str:
        if ends := [each.until for each in alike if each.until]:
            return f" until {moment_in(max(ends), self._now)}"
        if alike[0].passes:
            return f" until {agree(len(alike), 'the pod finishes', 'the pods finish')}"
        return ""

    def _pool_budget(self, alike: Sequence[DisruptionBlocker]) -> str:
        allowance, pool = cast("Allowance", alike[0].facts), alike[0].objects[0]
        rule, budget = cast("BudgetRule", allowance.tightest), f"A budget of {pool.ref}"
        if not rule.is_valid:
            return f"{budget} cannot be read, so it allows nothing."
        when = f" for {rule.budget.duration} from each `{rule.budget.schedule}`" if rule.windows else ""
        text = f"{budget} allows {count(rule.nodes, 'node')} to be disrupted as {allowance.motive}{when}"
        if rule.nodes:
            users = (allowance.leaving, "being removed"), (allowance.unready, "not ready")
            uses = [
                f"{listing(names)} {agree(len(names), 'is', 'are')} {what}" for names, what in users if names
            ]
            text += f", and {' and '.join(uses)}"
        if alike[0].until is not None:
            return f"{text}. That holds{self._end(alike)}."
        return f"{text}, and the schedules leave no gap." if rule.windows and not rule.nodes else f"{text}."

    def _annotated(self, alike: Sequence[DisruptionBlocker]) -> str:
        are, end = agree(len(alike), "is", "are"), self._end(alike)
        return f"{_capital(_pods(alike))} {are} annotated {DO_NOT_DISRUPT}{end and f', which holds{end}'}."

    def _overlapping(self, alike: Sequence[DisruptionBlocker]) -> str:
        names = listing([each.key for each in alike[0].objects])
        held = f"{_pods(alike)} cannot be evicted{self._end(alike)}"
        return f"The PodDisruptionBudgets {names} overlap, so {held}."

    def _shut(self, alike: Sequence[DisruptionBlocker]) -> str:
        budget = cast("PodDisruptionBudget", alike[0].objects[0])
        spec, status = budget.spec, budget.status
        text = f"PodDisruptionBudget {budget.key} allows no eviction of {_pods(alike)}{self._end(alike)}"
        if not status.expected_pods or (spec.min_available, spec.max_unavailable) == (None, None):
            return f"{text}."
        rule = f"minAvailable {spec.min_available}"
        if spec.max_unavailable is not None:
            rule = f"maxUnavailable {spec.max_unavailable}"
        there = f"{status.current_healthy:,} {agree(status.current_healthy, 'is', 'are')} healthy"
        if status.desired_healthy >= status.expected_pods:
            there = f"there {agree(status.expected_pods, 'is', 'are')} only {status.expected_pods:,}"
        return f"{text}: with {rule} it needs {count(status.desired_healthy, 'healthy pod')}, and {there}."

    def _no_place(self, alike: Sequence[DisruptionBlocker]) -> str:
        owners = [subject_of(self._store, each.pod) for each in alike if each.pod]
        refs = list(dict.fromkeys(each.ref for each in owners))
        whom = listing(refs) if isinstance(owners[0], Pod) and len(refs) == 1 else f"a pod of {listing(refs)}"
        return f"No other node takes {whom}. {_no_new_node(alike[0])}"


def _no_new_node(blocker: DisruptionBlocker) -> str:
    return " ".join(why_no_new_node((("Karpenter", cast("Prospect", blocker.facts)),)))


def _over_limit(alike: Sequence[DisruptionBlocker]) -> str:
    resource, used, limit = cast("LimitExcess", alike[0].facts)
    excess = f"{amount(resource, used)}, beyond its limit of {amount(resource, limit)}"
    return f"{alike[0].objects[0].ref} has {excess}, so it launches no replacement."


def _pods(alike: Sequence[DisruptionBlocker]) -> str:
    keys = list(dict.fromkeys(each.pod.key for each in alike if each.pod))
    return f"the {agree(len(keys), 'pod', 'pods')} {listing(keys, 2)}"


def _nodes_are(alike: Sequence[DisruptionBlocker]) -> str:
    return agree(len(alike), "The node is", "The nodes are")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
