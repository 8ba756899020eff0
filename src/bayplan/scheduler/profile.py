"""The plugins that schedule the pods of one scheduler name."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from bayplan.objects.pods import Pod
from bayplan.scheduler.framework import Plugin
from bayplan.unknowns import Unknown


class FilterStep(NamedTuple):
    plugin: Plugin
    # Whether it is enabled at preFilter, and at filter.
    prepares: bool
    filters: bool


class Profile(Struct, frozen=True):
    """The plugins of one scheduler name, by extension point and in order. Forks share it."""

    gatekeepers: tuple[Plugin, ...]
    filters: tuple[FilterStep, ...]
    # The plugins that are enabled at preFilter, in that point's own order.
    pre_filters: tuple[Plugin, ...]
    post_filters: tuple[Plugin, ...]
    scores: tuple[tuple[Plugin, int], ...]
    pre_scores: tuple[Plugin, ...]
    percentage_of_nodes_to_score: int
    unknowns: tuple[Unknown, ...]
    # Whether a user's plugin may tell equal pods apart, so that each needs preparing for.
    each_pod_alone: bool = False
    # Whether any plugin is the user's.
    has_own_plugins: bool = False

    def gates(self, pod: Pod) -> tuple[str, ...]:
        gates: tuple[str, ...] = ()
        for plugin in self.gatekeepers:
            gates += plugin.pre_enqueue(pod)
        return gates

    def checks(self, *names: str) -> bool:
        """Whether all these plugins filter."""
        return {step.plugin.name for step in self.filters if step.filters}.issuperset(names)
