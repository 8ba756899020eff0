"""The workloads that a check is about."""

from __future__ import annotations

from typing import NamedTuple

from bayplan.errors import InputError
from bayplan.findings.baseline import Baseline
from bayplan.manifests.typos import nearest
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import LabelSelector
from bayplan.simulation.subjects import pods_of_subject, subject_of
from bayplan.store import Store


class Scope(NamedTuple):
    """-n and -l. With neither, it is the whole cluster."""

    namespaces: tuple[str, ...] = ()
    selector: LabelSelector | None = None

    @property
    def is_whole(self) -> bool:
        return not self.namespaces and self.selector is None

    def holds(self, store: Store, subject: Object) -> bool:
        """The selector may match the workload's own labels, or those of its pods."""
        if self.namespaces and subject.metadata.namespace not in self.namespaces:
            return False
        if self.selector is None or self.selector.matches(subject.metadata.labels):
            return True
        return any(self.selector.matches(pod.metadata.labels) for pod in pods_of_subject(store, subject))

    def subjects(self, baseline: Baseline) -> list[Object]:
        """Its workloads and bare pods. Raises InputError if it or one of its namespaces has none.

        A slip would pass for `ok`.
        """
        store = baseline.run.world.store
        bare = (
            pod for pod in store.all(Pod) if not pod.metadata.controller and subject_of(store, pod) is pod
        )
        everything = {each.ref: each for each in (*(it.subject for it in baseline.statuses.values()), *bare)}
        namespaces = sorted({each.metadata.namespace for each in everything.values()})
        if empty := [each for each in self.namespaces if each not in namespaces]:
            meant = nearest(empty[0], namespaces)
            mend = f"Did you mean {meant}?" if meant else "Name another, or leave out -n."
            mend = "Give each namespace a -n of its own." if "," in empty[0] else mend
            raise InputError(f"the namespace {empty[0]!r} has no workload", mend=mend)
        found = [each for each in everything.values() if self.holds(store, each)]
        if found or (self.is_whole and store.all(Node)):
            return found
        if self.is_whole:
            mend = "Give -c a dump or a snapshot of the cluster."
            raise InputError("there is nothing to check: the input has no node and no workload", mend=mend)
        mend = "It is held against the labels of each workload, and of its pods."
        raise InputError(f"no workload matches the selector {self.selector}", mend=mend)
