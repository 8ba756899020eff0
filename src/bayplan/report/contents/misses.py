"""The node that comes nearest to taking a pod, and by how much it misses."""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.findings.unschedulable.causes import nearest_first, no_node_matters
from bayplan.objects.quantity import readable
from bayplan.scheduler.judgement import Blocker, Judgement
from bayplan.scheduler.rejections import Shortage
from bayplan.wording import count, listing


def lack(shortage: Shortage) -> str:
    """What would have to be freed. It is rounded up, so that freeing as much is enough."""
    millis = shortage.wanted - shortage.free
    if shortage.resource == "pods":
        return f"room for {count(millis // 1000, 'pod')}"
    return f"{readable(shortage.resource, millis, round_up=True)} {shortage.resource}"


def nearest_miss(judgement: Judgement) -> str:
    """Empty if the pod gets a node, or if what keeps it off them is its own."""
    if judgement.feasible or judgement.preemption or not judgement.rejected or no_node_matters(judgement):
        return ""
    ranked = nearest_first(judgement)
    said = judgement.rejected[ranked[0]]
    tied = [node for node in ranked if judgement.rejected[node] == said]
    if len(tied) == 1:
        return f"The nearest miss is {tied[0]}: {_by_how_much(said, 'it')}."
    return f"The nearest misses are {listing(tied, 2)}: {_by_how_much(said, 'each')}."


def _by_how_much(said: Sequence[Blocker], who: str) -> str:
    shortages = [each.rejection for each in said if isinstance(each.rejection, Shortage)]
    clauses = [each.rejection.detail for each in said if not isinstance(each.rejection, Shortage)]
    if shortages:
        is_too_small = any(0 < each.allocatable < each.wanted for each in shortages)
        small = ", and is too small even when empty" if is_too_small else ""
        clauses.append(f"{who} lacks {listing(list(map(lack, shortages)), len(shortages))}{small}")
    return "; also, ".join(dict.fromkeys(clauses))
