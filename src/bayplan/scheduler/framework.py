"""What a plugin is. It prepares for a pod once, and what it prepared answers for many nodes at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.cluster import Cluster
from bayplan.scheduler.cache.demand import Demand, demand_of
from bayplan.scheduler.cache.domain_counts import Query
from bayplan.scheduler.cache.node_info import NodeInfo
from bayplan.scheduler.cache.nodes import Column, Mask, Rows
from bayplan.scheduler.cache.reservations import HeldTerm
from bayplan.scheduler.cache.usage import Demands
from bayplan.scheduler.rejections import Rejection
from bayplan.unknowns import Unknown

MAX_SCORE = 100

# Changes that can help a waiting pod, beside a change to an object of some kind, which goes by that kind.
POD_LEFT, POD_CAME = "pod left", "pod came"
# A node has gained a taint or a cordon, and is otherwise as it was.
NODE_TAINTED = "node tainted"


class PluginError(Exception):
    """Ends one pod's attempt. `message` is its FailedScheduling text."""

    def __init__(self, plugin: str, message: str) -> None:
        super().__init__(plugin, message)
        self.plugin, self.message = plugin, message


class Status(NamedTuple):
    """One filter's no for one node."""

    reasons: tuple[str, ...]
    # Whether removing pods might help.
    resolvable: bool = True


class Failure(NamedTuple):
    """The nodes that a filter refuses for one reason, and those of them where removing pods cannot help."""

    reason: str
    refused: Mask
    hopeless: Mask | None = None


class FilterTrial:
    """A filter's verdict on one node, while pods are taken off it and put on tentatively."""

    def __init__(self, status: Status | None = None) -> None:
        self._status = status

    def change(self, pod: Pod, sign: int) -> None:
        """Add a pod to the node, with a sign of 1, or remove one, with -1."""

    def status(self) -> Status | None:
        return self._status

    def fits(self) -> bool:
        return self.status() is None


class Filter:
    """One plugin's test for one pod. It serves equal pods too, so it reads the columns afresh each time."""

    # Whether only the pods on a node itself bear on that node, which lets its verdicts be kept.
    node_local = False
    # Whether other pods bear on a node only by the room that they take on it.
    checks_only_room = False
    # If set, the only rows worth testing.
    candidates: Column | None = None
    # A filter that can end the whole attempt in an error sets this to (), and is given those before it.
    earlier: Sequence[Filter] | None = None
    # The pods that bear on nodes other than their own, if it can list them. It must then override `swayed`.
    counted: Sequence[Query | HeldTerm] | None = None
    # Whether a taint on one node may let the pod onto another.
    honours_taints = False

    def failures(self, rows: Rows) -> Iterable[Failure]:
        """What the FailedScheduling message counts."""
        raise NotImplementedError

    def passes(self, rows: Rows) -> Mask:
        refused: Mask = np.logical_or.reduce([failure.refused for failure in self.failures(rows)])
        return ~refused

    def rejections(self, row: int) -> list[Rejection]:
        """All that is wrong with a node that does not pass."""
        return [Rejection(each.reason) for each in self.failures(slice(row, row + 1)) if each.refused[0]]

    def rejections_at(self, rows: Column) -> Iterable[Sequence[Rejection]]:
        """`rejections` for each of many rows. Rows that have the same may share one sequence."""
        return map(self.rejections, rows.tolist())

    def trial(self, row: int) -> FilterTrial:
        """Start a trial on one node.

        Override this if other pods bear on the verdict, or preemption cannot see that it would help.
        """
        failures = [failure for failure in self.failures(slice(row, row + 1)) if failure.refused[0]]
        return FilterTrial(Status(tuple(failure.reason for failure in failures), False) if failures else None)

    def minds(self, pod: Pod) -> bool:
        """Whether putting this pod on a node may change a trial, other than by the room that it takes."""
        return not self.checks_only_room

    def swayed(self, priority: int) -> list[int] | None:
        """The rows whose trial may change as pods below a priority are taken off. None means any."""
        return None

    def error(self) -> str | None:
        """The message of an error on a node that the earlier filters let through."""
        return None

    def reserve(self, row: int) -> Sequence[Object]:
        """Changed objects to write before the pod is bound to the node."""
        return ()


class FixedFilter(Filter):
    """A filter that no pod's coming or going can sway. Each reason has the nodes that it refuses."""

    node_local = True

    def __init__(self, refused: dict[str, Mask], explain: Callable[[int], list[Rejection]]) -> None:
        self._refused, self._explain = refused, explain
        # By row, once it has been asked for. Pods of many shapes may share the filter.
        self._said: dict[int, tuple[Rejection, ...]] = {}
        self._distinct: dict[tuple[Rejection, ...], tuple[Rejection, ...]] = {}
        first, *others = refused.values()
        self.allowed: Mask = ~np.logical_or.reduce([first, *others]) if others else ~first

    def failures(self, rows: Rows) -> Iterable[Failure]:
        return [Failure(reason, mask[rows], mask[rows]) for reason, mask in self._refused.items()]

    def passes(self, rows: Rows) -> Mask:
        return self.allowed[rows]

    def rejections(self, row: int) -> list[Rejection]:
        return self._explain(row)

    def rejections_at(self, rows: Column) -> Iterable[Sequence[Rejection]]:
        listed = rows.tolist()
        for row in filterfalse(self._said.__contains__, listed):
            said = tuple(self._explain(row))
            self._said[row] = self._distinct.setdefault(said, said)
        return map(self._said.__getitem__, listed)

    def trial(self, row: int) -> FilterTrial:
        return FilterTrial() if self.allowed[row] else super().trial(row)

    def minds(self, pod: Pod) -> bool:
        return False

    def swayed(self, priority: int) -> list[int]:
        return []


class Unfit(NamedTuple):
    """The pod can go nowhere, whatever the node."""

    rejection: Rejection
    # Set if the cause is a gap in the input, which the real cluster need not have.
    unknown: Unknown | None = None
    # Whether kube-scheduler keeps such a pod out of its queue, and so has no message for it.
    unqueued: bool = False
    # Whether, in a profile without the plugin's preFilter, its filter says the same of each node.
    found_by_filter_too: bool = False


# Gives the feasible rows their scores, from 0 to 100: a column, or one score for all. A plugin that
# scores locally is asked about infeasible rows too, and always gives a column.
Scorer = Callable[[Rows], Column | int]


class Args(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Part of a scheduler configuration. As for kube-scheduler, an unknown field is an error."""


class Plugin:
    """A scheduler plugin. It runs at each extension point whose method it overrides.

    It holds its arguments and nothing else: state about a cluster belongs in a Tracker.
    """

    name: ClassVar[str]
    # The type that its `pluginConfig` arguments are read into.
    Args: ClassVar[type] = dict
    # The changes after which a pod that it refused is tried again, beside any to a node. None means all.
    wakes_on: ClassVar[tuple[str, ...] | None] = None
    # Whether a node's score depends on that node and its pods alone, which lets it be kept.
    scores_locally: ClassVar[bool] = False
    # Whether, beyond that, the pods bear on the score only by the room that they take.
    _scores_by_room: ClassVar[bool] = False
    # If not, what it prepared for one pod also serves those that differ only in their containers' resources.
    reads_resources: ClassVar[bool] = True
    # Whether it reads only a pod's spec, namespace, labels and owners. Built-in plugins are taken to.
    serves_equal_pods: ClassVar[bool] = False

    def __init__(self, args: Any) -> None:
        self.args = args

    def serves(self, method: str) -> bool:
        """Whether it has a method of this name of its own, and so runs at that extension point."""
        return getattr(type(self), method, None) is not getattr(Plugin, method, None)

    def filter(self, pod: Pod, node: NodeInfo) -> str | None:
        """Why the pod cannot go to this node, or None. `pre_filter` is the form for all nodes at once."""
        return None

    def score(self, pod: Pod, node: NodeInfo) -> float:
        """From 0 to 100, for a node that the pod fits. `pre_score` is the form for all nodes at once."""
        return 0

    def pre_enqueue(self, pod: Pod) -> tuple[str, ...]:
        """The names of the gates that keep a pod out of the queue."""
        return ()

    def pre_filter(self, pod: Pod, cluster: Cluster) -> Filter | Unfit | None:
        """Prepare the test for a pod. None if every node passes."""
        return None

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | int | None:
        """Prepare the scorer for a pod. A number if all nodes score the same, and None to give no score."""
        return None


class RoomPlugin(Plugin):
    """Scores by a pod's demand and the room on a node, so it can score each node for a different pod."""

    scores_locally = _scores_by_room = True

    def scorer(self, demand: Demand, cluster: Cluster, each: Demands | None = None) -> Scorer | int | None:
        """Prepare the scorer for a demand.

        `each` gives the demand to score each row for, none of them more than `demand` or other in kind.
        """
        raise NotImplementedError

    def pre_score(self, pod: Pod, cluster: Cluster) -> Scorer | int | None:
        return self.scorer(demand_of(pod), cluster)


def largest(column: Column) -> int:
    # Several times quicker than `max` on short columns.
    return column.item(column.argmax())


def smallest(column: Column) -> int:
    return column.item(column.argmin())


def normalised(raw: Column) -> Column | int:
    """Scaled so that the largest is 100."""
    top = largest(raw)
    return raw * MAX_SCORE // top if top else 0
