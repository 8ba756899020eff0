"""Changes to a Rollout's strategy that might let it finish."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.argo_rollouts.views import PREFERRED, REQUIRED, Canary, Rollout
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target, thinned
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.results.problems import Code
from bayplan.wording import agree, count

_FOR_WANT_OF_ROOM = (Code.ROLLOUT_STALLED, Code.QUOTA_EXCEEDED, Code.PINNED_BY_DISK, Code.MULTI_ATTACH)


class RolloutRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterator[Escalation]:
        rollout, code = context.subject, context.problem.code
        if not isinstance(rollout, Rollout):
            return
        chosen = rollout.spec.chosen
        yield from _let_restart(context, rollout)
        if code is Code.SPEC_REJECTED and isinstance(chosen, Canary):
            yield from _drop_idle_fields(context, chosen)
        if code in _FOR_WANT_OF_ROOM and not context.progress.rolled_out:
            yield from _prefer_apart(context, rollout)
            if isinstance(chosen, Canary):
                yield from (_shrink_stable if chosen.traffic_routing else _make_room_first)(context, chosen)


def _in_canary(context: FixContext, **fields: object) -> tuple[Setting, ...]:
    return tuple(
        context.setting(("spec", "strategy", "canary", name), value) for name, value in fields.items()
    )


def _make_room_first(context: FixContext, _canary: Canary) -> Iterator[Escalation]:
    state = context.progress

    def step(down: int) -> Remedy:
        harm = Harm.MARGIN if down < state.desired else Harm.DOWNTIME
        who = f"{down:,} of {count(state.desired, 'replica')} {agree(down, 'is', 'are')}"
        summary = f"set maxSurge to 0 and maxUnavailable to {down}"
        settings = _in_canary(context, maxSurge=0, maxUnavailable=down)
        return Remedy("strategy", "", harm, summary, f"{who} down during the rollout", settings)

    # With a surge, a step may want one pod more than the replicas, however many may be down.
    least = max(1, state.max_unavailable + (not state.max_surge))
    if steps := thinned(range(least, state.desired + 1)):
        yield list(map(step, steps))


def _shrink_stable(context: FixContext, canary: Canary) -> Iterator[Escalation]:
    if canary.dynamic_stable_scale:
        return
    summary, settings = "set dynamicStableScale", _in_canary(context, dynamicStableScale=True)
    if canary.scale_down_delay_seconds is not None:
        summary += ", in place of scaleDownDelaySeconds"
        settings += _in_canary(context, scaleDownDelaySeconds=None)
    gives_up = "old pods end as traffic leaves them, so an abort has to wait for new ones"
    yield [Remedy("strategy", "", Harm.MARGIN, summary, gives_up, settings)]


def _prefer_apart(context: FixContext, rollout: Rollout) -> Iterator[Escalation]:
    chosen = rollout.spec.chosen
    if chosen.anti_affinity and chosen.anti_affinity.required:
        path = "spec", "strategy", "canary" if isinstance(chosen, Canary) else "blueGreen", "antiAffinity"
        settings = (
            context.setting((*path, REQUIRED), None),
            context.setting((*path, PREFERRED), {"weight": 100}),
        )
        summary = "make the strategy's antiAffinity a preference"
        gives_up = "an old and a new pod may share a host during a rollout"
        yield [Remedy("anti-affinity", "versions", Harm.LOOSER_RULE, summary, gives_up, settings)]


def _drop_idle_fields(context: FixContext, canary: Canary) -> Iterator[Escalation]:
    given = {
        "scaleDownDelaySeconds": canary.scale_down_delay_seconds is not None,
        "dynamicStableScale": canary.dynamic_stable_scale,
    }
    if canary.traffic_routing is None and (names := [name for name, is_set in given.items() if is_set]):
        settings = _in_canary(context, **dict.fromkeys(names))
        gives_up = "nothing is lost: only a canary with trafficRouting has a use for that"
        summary = f"remove {' and '.join(names)}"
        yield [Remedy("strategy", "", Harm.NOTHING, summary, gives_up, settings, lossless=True)]


def _let_restart(context: FixContext, rollout: Rollout) -> Iterator[Escalation]:
    for ref in rollout.course.restart_refused_by:
        if budget := context.store.get(PodDisruptionBudget, ref.partition("/")[2]):
            fields = {"minAvailable": None, "maxUnavailable": 1}
            settings = tuple(
                Setting(Target.of(budget), ("spec", name), each) for name, each in fields.items()
            )
            is_alone = rollout.spec.replicas == 1
            gives_up = "its only replica is down for a while" if is_alone else "one pod at a time may be down"
            harm = Harm.DOWNTIME if is_alone else Harm.MARGIN
            yield [Remedy("budget", ref, harm, f"let {ref} allow one disruption", gives_up, settings)]


REMEDIES = RolloutRemedies()
