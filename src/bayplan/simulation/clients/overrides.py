"""Takes a stalled upgrade past whatever is in its way, to find what else is."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.simulation.clients.drain import DrainResult
from bayplan.simulation.clients.evict import NodeDrain, Obstacle
from bayplan.simulation.question import DrainOptions
from bayplan.store import Store


class Overrider:
    """Passes each stall with the least force, and keeps the obstacles that stand by themselves.

    Left out are those that only follow from an earlier one: a pod that was forced off one node and is in the
    way on the next, or a budget that is shut because an earlier pod was forced out.
    """

    def __init__(
        self,
        options: DrainOptions,
        stalled: DrainResult,
        stores: tuple[Store, Store],
        on_waiting_pod: Callable[[NodeDrain], None],
    ) -> None:
        """`stores` are the cluster before the upgrade, and at its stall.

        `on_waiting_pod` is called while a further budget is shut for want of a pod that finds no node.
        """
        self._options, self._on_waiting_pod = options, on_waiting_pod
        self._at_first, self._at_stall = stores
        self._tried: dict[str, DrainOptions] = {}
        # By node.
        self._found: dict[str, list[Obstacle]] = {}
        # The uids of pods and of their controllers, each with the cause that it has been named for.
        self._named: set[tuple[str, str]] = set()
        # The budgets that were passed over, and the uids of the controllers whose pods were.
        self._forced: set[str] = set()
        for node in stalled.nodes:
            self._note(node.obstacles)

    def __call__(self, stalled: NodeDrain) -> DrainOptions | None:
        """The options with which to try the node again, if there are any."""
        own = [each for each in stalled.obstacles if self._stands_alone(each)]
        self._found.setdefault(stalled.name, []).extend(own)
        self._note(stalled.obstacles)
        if shut := tuple(each for each in own if self._awaits_a_node(each)):
            self._on_waiting_pod(replace(stalled, obstacles=shut))
        tried = options = self._tried.get(stalled.name, self._options)
        if any(each.flags for each in stalled.obstacles):
            options = replace(tried, ignore_daemonsets=True, delete_emptydir_data=True, force=True)
        elif any(each.budgets for each in stalled.obstacles):
            options = replace(tried, disable_eviction=True, timeout=0)
        self._tried[stalled.name] = options
        return None if options == tried else options

    def further(self, result: DrainResult) -> DrainResult:
        """The finished upgrade, with the obstacles that the stalled one does not have."""
        nodes = (replace(each, obstacles=tuple(self._found.get(each.name, ()))) for each in result.nodes)
        return replace(result, nodes=tuple(nodes))

    def _note(self, obstacles: tuple[Obstacle, ...]) -> None:
        for each in obstacles:
            self._named.update(((each.pod.metadata.uid, each.cause), (_family(each.pod), each.cause)))
            if not each.flags:
                self._forced.update((_family(each.pod), *map(self._guard, each.budgets)))

    def _stands_alone(self, obstacle: Obstacle) -> bool:
        pod, cause = obstacle.pod, obstacle.cause
        if (pod.metadata.uid, cause) in self._named:
            return False
        if cause == "budget" and self._was_open(obstacle):
            return self._forced.isdisjoint((_family(pod), self._guard(obstacle.budgets[0])))
        there = self._at_stall.get(Pod, pod.key)
        has_moved = there is None or there.metadata.uid != pod.metadata.uid
        return cause == "returns" or not has_moved or (_family(pod), cause) not in self._named

    def _guard(self, budget: PodDisruptionBudget) -> str:
        """The budgets that an operator makes along the way all guard one service, and count as one."""
        was_there = self._at_first.get(PodDisruptionBudget, budget.key) is not None
        return budget.key if was_there else budget.metadata.namespace

    def _was_open(self, obstacle: Obstacle) -> bool:
        budgets = (self._at_first.get(PodDisruptionBudget, each.key) for each in obstacle.budgets)
        return any(each is None or each.status.disruptions_allowed > 0 for each in budgets)

    def _awaits_a_node(self, obstacle: Obstacle) -> bool:
        return any(not pod.spec.node_name for pod in obstacle.lacking) and self._was_open(obstacle)


def _family(pod: Pod) -> str:
    return (pod.metadata.controller or pod.metadata).uid
