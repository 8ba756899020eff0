"""What bayplan cannot tell, and what it takes for granted.

An `Unknown` that an answer hangs on makes the verdict `unknown`. An `Assumption` is only named in the answer.
Both have a `Cause`. Code decides by the cause, and the words are for people alone.
"""

from __future__ import annotations

from enum import StrEnum, auto
from typing import NamedTuple


class Cause(StrEnum):
    # The input lacks an object that the real cluster may have.
    NOT_IN_INPUT = auto()
    # The cluster would not show the objects of some kind.
    UNREAD = auto()
    # A snapshot has only the digest of a value.
    DIGEST = auto()
    # An operator, another scheduler, a field or a feature that bayplan does not play.
    NOT_PLAYED = auto()
    # A webhook whose effect on a pod has not been learned.
    WEBHOOK = auto()
    # An autoscaler of pods or of nodes.
    AUTOSCALER = auto()
    # A plugin or extender in the scheduler's configuration that bayplan lacks.
    SCHEDULER_PART = auto()
    # The optional CEL engine is not installed.
    NO_CEL = auto()
    # Timing, an exit code or a random choice, which differ from one real run to the next.
    CHANCE = auto()
    # The run did not come to rest.
    UNFINISHED = auto()


class Topic(StrEnum):
    """What an assumption is about. A short report that stands for many runs has one of each at most."""

    SHIPPING = auto()
    TIME = auto()
    # What add-ons assume of their workloads, and of the cluster.
    ADDON_WORKLOADS = auto()
    ADDONS = auto()
    LOAD = auto()
    PARTIAL_DUMP = auto()
    HELD_ROLLOUTS = auto()
    GANGS = auto()
    OUTAGE = auto()
    NODE_AUTOSCALERS = auto()
    WEBHOOKS = auto()
    BUDGETS = auto()
    DRAIN = auto()
    VERSION_SKEW = auto()
    DISKS = auto()
    CONFIGS = auto()
    ADMISSION = auto()


class Unknown(NamedTuple):
    # Usually the ref of an object, as in `Deployment/shop/web`. It is what --assume-harmless names.
    object: str
    # A clause in lower case, which follows the object and a colon.
    reason: str
    cause: Cause


class Aside(str):
    """The sentence of an assumption that does not bear on the verdict. A short report only counts these.

    It bears on times or prices alone, or names a source of facts, or has an `Unknown` where it would decide.
    """

    __slots__ = ()


class Timing(Aside):
    """One about how long things take. That does bear on the verdict where something has a time limit."""

    __slots__ = ()


class Assumption(NamedTuple):
    sentence: str
    cause: Cause
