"""The API server's no."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from bayplan.objects.meta import Path
from bayplan.objects.quantity import Quantity

# The reason of a refusal that is kubectl's own, and for which no request is sent.
BY_KUBECTL = "Kubectl"


class Excess(NamedTuple):
    """One resource by which a request overruns a quota."""

    resource: str
    requested: Quantity
    used: Quantity
    hard: Quantity


class Refusal(Struct, frozen=True):
    """Why the API server refuses a request. Code goes by `reason` and `causes`, never by `message`."""

    # Upstream's message.
    message: str
    # What refused: an admission plugin's name, or Invalid, AlreadyExists, NotFound, RemovedAPI,
    # DisruptionBudget or OverlappingBudgets.
    reason: str
    # The objects responsible, as `Kind/namespace/name`: the quota, the budgets, the missing class.
    causes: tuple[str, ...] = ()
    # The field at fault, in the refused object's document.
    path: Path = ()
    excess: tuple[Excess, ...] = ()
    # The cause is something that a partial dump lacks, so the real cluster may well accept.
    uncertain: bool = False


def aggregate(messages: Iterable[str]) -> str:
    """Several complaints as the API server lists them."""
    distinct = list(dict.fromkeys(messages))
    return distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"
