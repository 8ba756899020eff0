"""A fix to what an operator owns is made in its custom resource, or not at all."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.controllers.operated.resources import Operated, custom_owner
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Remedy, Setting, Target
from bayplan.objects.meta import Object
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.workloads import DaemonSet, Deployment, StatefulSet
from bayplan.simulation.clients.evict import Obstacle


class _InTheResource(RemedySource):
    def redirected(self, context: FixContext, remedy: Remedy) -> Remedy | None:
        if any(_is_reverted(context.store.find(each.group_kind, each.key)) for each in remedy.deletes):
            return None
        kept: list[Setting] = []
        for target in dict.fromkeys(each.target for each in remedy.settings):
            settings = [each for each in remedy.settings if each.target == target]
            if (owned := _owned(context, target, settings)) is None:
                kept += settings
                continue
            from bayplan.addons.operators.mapping import mapped, source_of

            source = source_of(context, owned)
            if source is None or not (moved := mapped(context, owned, source, settings)):
                return None
            kept += moved
            remedy = replace(remedy, summary=f"{remedy.summary}, in {source.resource.ref}")
        return replace(remedy, settings=tuple(kept))

    def why_no_fix(self, context: FixContext) -> str:
        cause, subject = context.problem.cause, context.subject
        is_held = isinstance(cause, tuple) and cause and isinstance(cause[0], Obstacle)
        budgets = cause[0].budgets if isinstance(cause, tuple) and is_held else ()
        obj = next(filter(_is_reverted, (*budgets, subject)), None)
        if obj is not None and (owner := custom_owner(obj)):
            where = f"{owner.kind}/{obj.metadata.namespace}/{owner.name}"
            return (
                f"No fix found. Its operator would undo an edit of {obj.ref}, so make any change in {where}."
            )
        if isinstance(subject, Operated):
            from bayplan.addons.operators.mapping import source_of

            source = source_of(context, subject)
            where = (
                source.resource.ref if source else f"{subject.ref}, or in the resource that it is made from"
            )
            return f"No fix found. Its operator makes these pods, so make any change in {where}."
        return ""


def _is_reverted(obj: Object | None) -> bool:
    kinds = Deployment | StatefulSet | DaemonSet | PodDisruptionBudget
    return isinstance(obj, kinds) and custom_owner(obj) is not None


def _owned(context: FixContext, target: Target, settings: list[Setting]) -> Object | None:
    """The target, if an operator decides these fields of it."""
    if target == context.target and isinstance(context.subject, Operated):
        is_of_pods = any(each.path[:2] == ("spec", "template") for each in settings)
        return context.subject if is_of_pods else None
    found = context.store.find(target.group_kind, target.key)
    return found if _is_reverted(found) and any(each.path[0] == "spec" for each in settings) else None


REMEDIES = _InTheResource()
