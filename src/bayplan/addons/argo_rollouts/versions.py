"""A Rollout's ReplicaSets, by the part that each plays."""

from __future__ import annotations

from typing import NamedTuple

from bayplan.addons.argo_rollouts.templates import hash_of
from bayplan.addons.argo_rollouts.views import Course, Rollout
from bayplan.controllers.workloads.owners import children
from bayplan.objects.workloads import ReplicaSet
from bayplan.store import Store

# Marks a set that runs for an experiment step. Upstream's belong to an Experiment, which the Rollout owns.
EXPERIMENT = "bayplan/experiment"


class RolloutSets(NamedTuple):
    new: ReplicaSet | None
    # None once the new one is promoted, or if none ever was.
    stable: ReplicaSet | None
    # Oldest first.
    older: list[ReplicaSet]
    experiments: list[ReplicaSet]

    @classmethod
    def of(cls, store: Store, rollout: Rollout, course: Course) -> RolloutSets:
        everything = children(store, rollout, ReplicaSet)
        by_hash = {hash_of(each): each for each in everything if EXPERIMENT not in each.metadata.annotations}
        new, stable = by_hash.pop(course.current, None), by_hash.pop(course.stable, None)
        experiments = [each for each in everything if EXPERIMENT in each.metadata.annotations]
        return cls(new, stable, list(by_hash.values()), experiments)

    @property
    def versions(self) -> list[ReplicaSet]:
        return [each for each in (self.stable, self.new, *self.older) if each]
