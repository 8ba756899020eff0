"""How an add-on proposes fixes."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator

from bayplan.extensions import RemediesIn
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Escalation, Remedy
from bayplan.objects.pods import Pod
from bayplan.scheduler.rejections import Rejection


class RemedySource:
    """An add-on's ideas, which are tried beside the core's. None has to be right, since a replay decides.

    A workload's requests, selectors and the like need none: its `WorkloadKind` is enough for those.
    """

    def for_problem(self, context: FixContext) -> Iterable[Escalation]:
        """Asked for every problem."""
        return ()

    def for_rejection(self, context: FixContext, pod: Pod, rejection: Rejection) -> Iterable[Escalation]:
        """Asked for each reason for which nodes refuse a pod."""
        return ()

    def labels_of_new_nodes(self, context: FixContext) -> Iterable[tuple[str, Iterable[str]]]:
        """The keys and values that the nodes which it could launch may have. A typo may be of one of them."""
        return ()

    def redirected(self, context: FixContext, remedy: Remedy) -> Remedy | None:
        """Asked of every remedy: the same one, made where it would last. None drops it."""
        return remedy

    def why_no_fix(self, context: FixContext) -> str:
        """A note for a finding whose search has found nothing. Empty leaves the usual one."""
        return ""


def redirected(context: FixContext, escalations: Iterable[Escalation]) -> Iterator[Escalation]:
    sources = sources_of(context)
    for escalation in escalations:
        for source in sources:
            escalation = list(filter(None, (source.redirected(context, each) for each in escalation)))
        if escalation:
            yield escalation


def sources_of(context: FixContext) -> tuple[RemedySource, ...]:
    world = context.run.world
    present = {"", *(each.name for each in world.autoscalers)}
    modules = (each for each in world.api.extensions.of(RemediesIn) if each.autoscaler in present)
    return tuple(importlib.import_module(each.module).REMEDIES for each in modules)
