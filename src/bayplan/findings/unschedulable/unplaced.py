"""What is known of pods that have no node. Findings are worded from it, and fixes are sought with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from bayplan.objects.gangs import PodGroup
from bayplan.objects.pods import Pod
from bayplan.scheduler.judgement import Judgement
from bayplan.simulation.autoscaling.records import PoolRefusal, Prospect
from bayplan.unknowns import Unknown

if TYPE_CHECKING:
    from bayplan.scheduler.coscheduling.quorum import Objection

# What each node autoscaler would do for a pod, after its name.
Prospects = tuple[tuple[str, Prospect], ...]


class StuckGang(NamedTuple):
    """A gang that cannot reach its quorum."""

    key: str
    group: PodGroup | None
    waiting: tuple[Pod, ...]
    # How many members are bound or in the queue.
    members: int
    clause: str
    # Set if the group is turned away before any node is looked at.
    objection: Objection | None = None
    # Of the first member that finds no node, once those before it have theirs.
    judgement: Judgement | None = None
    unknowns: tuple[Unknown, ...] = ()
    # The member that was judged.
    left_over: Pod | None = None

    @property
    def ref(self) -> str:
        return f"PodGroup/{self.key}"


class Unplaced(Struct, frozen=True):
    """The cause of a finding about pods that have no node."""

    pods: tuple[Pod, ...]
    # Of the first pod. None where too many different pods wait for each to be judged.
    judgement: Judgement | None
    wants_a_node: bool
    # Set if the pods wait as a gang. The judgement is then of the first member that is left over.
    gang: StuckGang | None = None
    # For the pod that was judged. Empty where no new node could help it, or the cluster has no autoscaler.
    prospects: Prospects = ()
    # The sentences that tell what the nodes have against it.
    details: tuple[str, ...] = ()
    # Whether some node would take the pod if it had less to run.
    lacks_room: bool = False

    @property
    def refusals(self) -> list[PoolRefusal]:
        """Why each pool of each autoscaler does not grow for it."""
        return [refusal for _, prospect in self.prospects for refusal in prospect.refusals]

    @property
    def rescuers(self) -> list[Unknown]:
        """What is not known of the autoscalers, and with which one might launch a node after all."""
        return [unknown for _, prospect in self.prospects for unknown in prospect.unknowns]
