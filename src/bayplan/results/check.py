"""The answer to `check`. Its fields are public, and those of the JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from bayplan.results.answers import Answer, Finding
from bayplan.results.row import Row
from bayplan.unknowns import Topic
from bayplan.wording import agree

# What is tried on a cluster. The first four are bound to happen, and the rest may.
CheckName = Literal["upgrade", "replacement", "rollout", "drain", "node-loss", "zone-loss", "full-load"]
# The worst first: a workload has no ready pod, it lacks some, the work does not finish, or none of these.
Stake = Literal["outage", "shortage", "stall", "warning"]

# The id of the trap that has the workloads which stay short by design.
BY_DESIGN = "warning/by-design"

NOUNS: dict[CheckName, tuple[str, str]] = {
    "upgrade": ("upgrade", "the upgrade"),
    "replacement": ("pod replacement", "pod replacements"),
    "rollout": ("rollout", "rollouts"),
    "drain": ("drain", "drains"),
    "node-loss": ("node loss", "node losses"),
    "zone-loss": ("zone loss", "zone losses"),
    "full-load": ("full load", "full loads"),
}


def counted(check: CheckName, number: int) -> str:
    return NOUNS[check][1] if check == "upgrade" else f"{number:,} {agree(number, *NOUNS[check])}"


class Trap(Finding, frozen=True, kw_only=True):
    """A finding about one cause, which does no harm yet, with all the checks that it fails.

    Its `object` is what is at fault, such as a budget, or else the workload that it hits worst.
    """

    # The same for the same cause, from one day to the next.
    id: str
    stake: Stake
    # False where it hangs on something that is not modelled.
    certain: bool
    workloads: tuple[str, ...]
    # The nodes whose drain or loss springs it, and the zones whose loss does.
    nodes: tuple[str, ...]
    zones: tuple[str, ...]
    # How many checks of each sort spring it.
    checks: dict[CheckName, int]
    # The arguments of the bayplan command that shows the worst of them in full.
    args: tuple[str, ...]
    # The release under which it is new, if another than the cluster's is played.
    new_in: str | None = None


class CheckCount(Row, frozen=True):
    """How the checks of one sort ended."""

    check: CheckName
    total: int
    blocked: int
    unknown: int


class Disagreement(Row, frozen=True):
    """Pods of one workload that are not as bayplan would have them."""

    object: str
    pods: int
    # What the cluster shows, and what bayplan makes of it.
    recorded: str
    modelled: str


class Agreement(Row, frozen=True):
    """How far bayplan agrees with what the cluster itself has recorded."""

    # The pods that the scheduler has refused, and those of them for which bayplan gives the same reasons.
    pending: int = 0
    pending_agreed: int = 0
    # The running pods of a current template, and those of them that bayplan would make alike.
    running: int = 0
    running_agreed: int = 0
    disagreements: tuple[Disagreement, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Check(Answer):
    """The answer to `check`. The findings that are a `Trap` come first, the worst at the head."""

    checks: tuple[CheckCount, ...] = field(repr=False)
    agreement: Agreement = field(repr=False)
    # Sentences on the checks that were not played.
    skipped: tuple[str, ...] = field(repr=False)
    # For the reports, and not in the JSON: what each assumption of a check is about.
    topics: dict[str, Topic] = field(default_factory=dict, repr=False)

    @property
    def traps(self) -> tuple[Trap, ...]:
        return tuple(each for each in self.findings if isinstance(each, Trap))
