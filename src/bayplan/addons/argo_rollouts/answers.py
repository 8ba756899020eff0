"""What is particular to Rollouts in an answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bayplan.addons.argo_rollouts.controller import RolloutController
from bayplan.addons.argo_rollouts.progress import where
from bayplan.addons.argo_rollouts.turn import ANALYSIS_PASSED, PLUGIN_PASSED, PROMOTED_BY_HAND
from bayplan.addons.argo_rollouts.versions import RolloutSets
from bayplan.addons.argo_rollouts.views import POD_HASH, Rollout
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.results.problems import Code, Problem
from bayplan.simulation.run import Run
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import count, listing, sentence

_ASSUMED = {
    PROMOTED_BY_HAND: "Where {} would wait to be promoted, someone does so at once.",
    ANALYSIS_PASSED: "The analyses of {} pass, take no time and run no pod of their own.",
    PLUGIN_PASSED: "The step plugins of {} succeed at once.",
}


def problems(world: World) -> Iterator[Problem]:
    for rollout in filter(None, map(world.store.getter(Rollout), world.actor(RolloutController).stuck)):
        course = rollout.course
        if course.fault:
            summary = sentence(f"Argo Rollouts rejects it: {course.fault}")
            fate = "It is stored and turns Degraded with InvalidSpec, and is neither rolled out nor scaled."
            yield Problem(Code.SPEC_REJECTED, rollout, summary, (fate,))
        else:
            budgets = course.restart_refused_by
            left = count(len(course.to_restart), "pod")
            summary = f"The restart stalls with {left} to go: {listing(budgets)} allows no eviction."
            why = "restartAt evicts each pod before its successor is made, and tries for ever."
            yield Problem(Code.ROLLOUT_STALLED, rollout, summary, (why,), related=budgets)


def unseen_referrers(store: Store, idle: Iterable[Deployment]) -> Iterator[Unknown]:
    """A Deployment at zero that selects the pods of a Rollout is most likely its template."""
    for deployment in idle:
        selector = deployment.spec.selector
        for each in store.in_namespace(ReplicaSet, deployment.metadata.namespace):
            meta = each.metadata
            is_of_unseen = POD_HASH in meta.labels and store.owner(each, meta.controller) is None
            if is_of_unseen and each.spec.replicas and selector and selector.matches(meta.labels):
                name = meta.controller.name if meta.controller else meta.name.rpartition("-")[0]
                reason = f"the input lacks it, and it may take its pod template from {deployment.ref}"
                yield Unknown(f"Rollout/{meta.namespace}/{name}", reason, Cause.NOT_IN_INPUT)
                break


def assumptions(run: Run, rollouts: Sequence[Rollout]) -> Iterator[str]:
    met = {(each.reason, each.object) for each in run.events if each.reason in _ASSUMED}
    for reason, text in _ASSUMED.items():
        if refs := sorted(ref for each, ref in met if each == reason):
            yield text.format(listing(refs))
    for rollout in rollouts:
        yield from _about(run, rollout)


def _about(run: Run, rollout: Rollout) -> Iterator[str]:
    spec, course, before = rollout.spec, rollout.course, run.before.store.get(Rollout, rollout.key)
    if course.parked:
        yield f"{rollout.ref} stays {where(rollout)}, as the input shows it."
    elif course.aborted:
        yield f"{rollout.ref} was aborted, and is not retried. A new template or new steps start it again."
    if spec.workload_ref and before and before.course.current != course.current:
        named = f"{spec.workload_ref.kind}/{rollout.metadata.namespace}/{spec.workload_ref.name}"
        yield f"{rollout.ref} rolls out the pod template of {named}, which its workloadRef names."
    if before and spec.restart_at and before.spec.restart_at != spec.restart_at:
        yield f"The restartAt of {rollout.ref} has come."
    older = RolloutSets.of(run.world.store, rollout, course).older
    if spec.chosen.scale_down_delay_seconds == 0 and any(each.spec.replicas for each in older):
        yield f"The old pods of {rollout.ref} stay, as a scaleDownDelaySeconds of 0 sets no deadline."
