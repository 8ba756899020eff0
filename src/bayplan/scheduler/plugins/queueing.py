"""The plugins that stand before and after the choice of a node."""

from __future__ import annotations

from bayplan.objects.pods import Pod
from bayplan.scheduler.framework import Plugin


class SchedulingGates(Plugin):
    name = "SchedulingGates"

    def pre_enqueue(self, pod: Pod) -> tuple[str, ...]:
        gates = pod.spec.scheduling_gates
        return tuple(gate.name for gate in gates) if gates else ()


class PrioritySort(Plugin):
    """The only order that the queue has, so a profile just names it."""

    name = "PrioritySort"


class DefaultBinder(Plugin):
    """Whoever drives the scheduler binds, so a profile just names it."""

    name = "DefaultBinder"
