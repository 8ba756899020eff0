"""One turn of the controller on one Rollout. Each write wakes the Rollout again, so a turn does one thing."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from bayplan.addons.argo_rollouts import sizes
from bayplan.addons.argo_rollouts.adoption import essence, take_up
from bayplan.addons.argo_rollouts.restarts import restart
from bayplan.addons.argo_rollouts.sizes import BEFORE_PROMOTION, FULL_SIZE, PREVIEW, Split
from bayplan.addons.argo_rollouts.templates import (
    Holder,
    has_template,
    hash_of,
    replica_set_for,
    template_holder,
)
from bayplan.addons.argo_rollouts.validation import analyses, reference_faults, spec_faults
from bayplan.addons.argo_rollouts.versions import EXPERIMENT, RolloutSets
from bayplan.addons.argo_rollouts.views import BlueGreen, Canary, CanaryStep, Course, Rollout, Timed
from bayplan.addons.argo_rollouts.writing import SetWriter, scale_down_at
from bayplan.apiserver.templates import template_key
from bayplan.controllers.autoscaling.scale import rescale
from bayplan.controllers.workloads.owners import by_age
from bayplan.controllers.workloads.revisions import unused_hash
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.reconciler import Reconciler
from bayplan.unknowns import Cause, Unknown

# The reasons of the events from which an answer learns what was assumed.
PROMOTED_BY_HAND, ANALYSIS_PASSED, PLUGIN_PASSED = (
    "RolloutResumed",
    "AnalysisRunSuccessful",
    "StepPluginPassed",
)
_DEFAULT_DELAY = 30


class RolloutTurn:
    """Reads a Rollout's state, makes the next move, and stores the course."""

    def __init__(self, actor: Reconciler, rollout: Rollout) -> None:
        self.actor, self.api = actor, actor.api
        self.rollout = rollout if rollout.status.course else take_up(self.api, rollout)
        self.spec, self.course = self.rollout.spec, self.rollout.course
        self.holder = template_holder(self.api.store, self.rollout)
        self.writer = SetWriter(actor, self.rollout)

    def play(self) -> Course:
        if self.course.as_dumped is not None and self.course.as_dumped != essence(self.spec):
            self._note(as_dumped=None)
        self._note(fault=self._fault(), parked=False)
        if self.course.fault:
            self.actor.retry(self.rollout.key, 0)
        elif self._has_new_set():
            self._move()
        if self.course != self.rollout.course:
            self.api.update(replace(self.rollout, status=replace(self.rollout.status, course=self.course)))
        return self.course

    def _note(self, **fields: Any) -> None:
        self.course = replace(self.course, **fields)

    def _record(self, reason: str, message: str) -> None:
        self.api.record(self.actor.name, reason, self.rollout, message)

    def _sets(self) -> RolloutSets:
        return RolloutSets.of(self.api.store, self.rollout, self.course)

    def _fault(self) -> str:
        if self.course.unexplained:
            reason = "its status reports InvalidSpec, for a cause that is not played"
            self.api.ledger.note(self.rollout, Unknown(self.rollout.ref, reason, Cause.NOT_PLAYED))
            if self.course.as_dumped is not None:
                return reason
        faults = [*reference_faults(self.api, self.rollout, self.holder)]
        if self.course.as_dumped is None:
            faults[:0] = spec_faults(self.api.release, self.spec)
        return next((each for each in faults if each not in self.course.tolerated), "")

    def _has_new_set(self) -> bool:
        """Start over where the template or the steps have changed."""
        holder, sets = self.holder, self._sets()
        if self.spec.steps != self.course.steps:
            self._note(steps=self.spec.steps, step=0, waits_until=None, aborted=False)
        if holder is None:
            if sets.new is None:
                reason = "its pod template is in what its workloadRef names, which was not read"
                self.api.ledger.note(self.rollout, Unknown(self.rollout.ref, reason, Cause.NOT_IN_INPUT))
            return sets.new is not None
        if sets.new is None or template_key(holder) != self.course.template:
            self._begin(holder, sets)
            return False
        return True

    def _begin(self, holder: Holder, sets: RolloutSets) -> None:
        chosen = self.spec.chosen
        stable = next((each for each in sets.versions if hash_of(each) == self.course.stable), None)
        earlier = next((each for each in sets.versions if has_template(each, self.rollout, holder)), None)
        pod_hash = hash_of(earlier) if earlier else self._unused_hash(holder)
        apart_from = self.course.stable if stable and stable is not earlier else ""
        role = chosen.new_metadata if apart_from else chosen.stable_metadata
        wanted = replica_set_for(self.rollout, holder, pod_hash, role, apart_from)
        if earlier is None and not self.writer.create(wanted):
            self._note(current="", template="", as_dumped=None)
            return
        if earlier and earlier is not stable:
            self.writer.revive(earlier, wanted)
        is_fast = earlier and stable and self._is_fast_rollback(earlier, stable, sets)
        self.course = Course(
            template=template_key(holder),
            steps=self.spec.steps,
            current=pod_hash,
            stable=apart_from or pod_hash,
            step=len(self.spec.steps) + FULL_SIZE if is_fast else 0,
            restart_at=self.spec.restart_at,
            tolerated=self.course.tolerated,
        )
        self.api.ledger.withdraw(self.rollout, Cause.NOT_IN_INPUT)
        for each in sets.experiments:
            self.writer.scale(each, 0)

    def _unused_hash(self, holder: Holder) -> str:
        return unused_hash(self.api.store, replace(holder, metadata=self.rollout.metadata), ReplicaSet)

    def _is_fast_rollback(self, earlier: ReplicaSet, stable: ReplicaSet, sets: RolloutSets) -> bool:
        if isinstance(self.spec.chosen, BlueGreen) and scale_down_at(earlier):
            return True
        between = sum(by_age(earlier) < by_age(each) < by_age(stable) for each in sets.versions)
        return by_age(earlier) < by_age(stable) and between < self.spec.rollback_window.revisions

    def _move(self) -> None:
        sets, chosen = self._sets(), self.spec.chosen
        new, stable = sets.new, sets.stable
        assert new is not None
        self.course = restart(self.actor, self.rollout, self.course, sets.versions)
        if new.spec.min_ready_seconds != self.spec.min_ready_seconds and self.course.as_dumped is None:
            self.api.update(
                replace(new, spec=replace(new.spec, min_ready_seconds=self.spec.min_ready_seconds))
            )
            return
        if self.spec.paused and isinstance(chosen, Canary):
            return
        split = self._split(new, stable, sum(each.spec.replicas for each in sets.older))
        if (stable and self.writer.scale(stable, split.stable)) or self.writer.scale(new, split.new):
            return
        self._clear_older(sets)
        if stable is None:
            self._note(stable=self.course.current)
            self._take_over_from_deployment(new, sets)
        elif self.course.aborted:
            self._clear_aborted(new, stable)
        elif isinstance(chosen, Canary):
            self._advance_canary(chosen, new, stable, sets)
        elif not self.spec.paused:
            self._advance_blue_green(chosen, new, stable)

    def _split(self, new: ReplicaSet, stable: ReplicaSet | None, older: int) -> Split:
        spec, chosen, course = self.spec, self.spec.chosen, self.course
        if isinstance(chosen, Canary) and chosen.traffic_routing is None:
            if stable is None:
                most = spec.replicas + sizes.limits_of(spec).surge - older
                return Split(min(spec.replicas, max(new.spec.replicas, most)), 0)
            weight = 0 if course.aborted else sizes.weight_at(chosen, course.step)
            return sizes.next_basic_split(spec, weight, new, stable, older)
        if course.aborted and stable:
            return Split(new.spec.replicas, spec.replicas)
        if isinstance(chosen, BlueGreen):
            return sizes.blue_green_split(spec.replicas, chosen, course.step if stable else FULL_SIZE)
        step = course.step if stable else len(chosen.steps)
        return sizes.routed_split(spec.replicas, chosen, step, new.status.available_replicas)

    def _clear_older(self, sets: RolloutSets) -> None:
        """The sets that are neither new nor stable."""
        chosen, active = self.spec.chosen, [each for each in reversed(sets.older) if each.spec.replicas]
        if not active:
            self._prune(sets.older)
        elif isinstance(chosen, BlueGreen):
            self._retire(active)
        elif not [each for each in active if self.writer.scale(each, sizes.serving(each))]:
            spare = sum(map(sizes.serving, sets.versions)) - self.spec.replicas
            spare += sizes.limits_of(self.spec).unavailable
            if spare > 0 and chosen.traffic_routing is None:
                self.writer.scale(active[0], max(0, active[0].spec.replicas - spare))
            elif spare > 0:
                lingering = [each for each in active if sets.stable is None or scale_down_at(each)]
                lingering = [] if chosen.dynamic_stable_scale else lingering
                self._retire(lingering)
                for each in active:
                    if each not in lingering:
                        self.writer.scale(each, 0)

    def _retire(self, newest_first: list[ReplicaSet]) -> None:
        chosen = self.spec.chosen
        delay, limit = chosen.scale_down_delay_seconds, chosen.scale_down_delay_revision_limit
        for place, each in enumerate(newest_first):
            if limit is not None and place >= limit:
                self.writer.scale(each, 0)
            else:
                waits = self.course.as_dumped is None
                self.writer.retire(each, _DEFAULT_DELAY if delay is None else delay, waits=waits)

    def _prune(self, older: list[ReplicaSet]) -> None:
        if self.course.as_dumped is None:
            for each in older[: max(0, len(older) - self.spec.revision_history_limit)]:
                if not each.status.replicas and not each.status.terminating_replicas:
                    self.api.delete(each)

    def _clear_aborted(self, new: ReplicaSet, stable: ReplicaSet) -> None:
        delay = self.spec.chosen.abort_scale_down_delay_seconds
        if self.spec.is_side_by_side and new.spec.replicas and sizes.serving(stable) >= self.spec.replicas:
            self.writer.retire(new, _DEFAULT_DELAY if delay is None else delay, waits=False)

    def _advance_canary(self, canary: Canary, new: ReplicaSet, stable: ReplicaSet, sets: RolloutSets) -> None:
        index, available = self.course.step, new.status.available_replicas
        if index >= len(canary.steps):
            if sizes.is_enough(canary, available, self.spec.replicas):
                self._promote(new, stable)
            return
        step = canary.steps[index]
        if step.set_weight is not None or step.set_canary_scale:
            is_made = canary.dynamic_stable_scale or stable.status.replicas == stable.spec.replicas
            has_older = canary.traffic_routing is None and any(map(sizes.serving, sets.older))
            is_done = is_made and not has_older and sizes.is_enough(canary, available, new.spec.replicas)
        else:
            is_done = self._passes(step, sets)
        if is_done:
            self._record("RolloutStepCompleted", f"Rollout step {index + 1}/{len(canary.steps)} completed")
            self._note(step=index + 1, waits_until=None)

    def _passes(self, step: CanaryStep, sets: RolloutSets) -> bool:
        """For a step that sizes neither version."""
        if step.set_header_route or step.set_mirror_route:
            return True
        if self.course.as_dumped is not None:
            self._note(parked=True)
            return False
        if step.experiment:
            return self._experiment_is_over(step.experiment, sets)
        if step.plugin:
            self._record(PLUGIN_PASSED, "The step's plugin is taken to succeed")
        elif step.pause and step.pause.duration is None:
            self._record(PROMOTED_BY_HAND, "The pause is taken to be promoted")
        return step.pause is None or self._has_waited(sizes.seconds_of(step.pause.duration))

    def _has_waited(self, seconds: float) -> bool:
        end = self.course.waits_until or self.api.clock.after(seconds)
        self._note(waits_until=end)
        if end > self.api.clock.now:
            self.actor.enqueue_at(self.rollout.key, end)
        return end <= self.api.clock.now

    def _experiment_is_over(self, experiment: Timed, sets: RolloutSets) -> bool:
        """Its pods run beside both versions, from when all are available until its duration is over."""
        running, pending = [], False
        for each in experiment.templates:
            pod_hash = f"{self.course.current}-{self.course.step}-{each.name}"
            found = next((one for one in sets.experiments if hash_of(one) == pod_hash), None)
            if found is None and (model := sets.stable if each.spec_ref == "stable" else sets.new):
                wanted = replica_set_for(self.rollout, model, pod_hash, each.metadata)
                meta = replace(wanted.metadata, annotations={EXPERIMENT: each.name})
                self.writer.create(replace(wanted, metadata=meta))
            if (
                found is None
                or self.writer.scale(found, each.replicas)
                or sizes.serving(found) < each.replicas
            ):
                pending = True
            else:
                running.append(found)
        if pending or not self._has_waited(sizes.seconds_of(experiment.duration)):
            return False
        for found in running:
            self.writer.scale(found, 0)
        self._record(ANALYSIS_PASSED, "The experiment is taken to succeed")
        return True

    def _advance_blue_green(self, strategy: BlueGreen, new: ReplicaSet, stable: ReplicaSet) -> None:
        stage = self.course.step
        if stage != BEFORE_PROMOTION and new.status.available_replicas < new.spec.replicas:
            return
        is_gated = strategy.auto_promotion_seconds > 0 or strategy.pre_promotion_analysis is not None
        if stage == PREVIEW:
            self._note(step=BEFORE_PROMOTION)
        elif stage >= FULL_SIZE:
            self._promote(new, stable)
        elif self.course.as_dumped is not None and (is_gated or not strategy.auto_promotion_enabled):
            self._note(parked=True)
        elif not strategy.auto_promotion_enabled:
            self._record(PROMOTED_BY_HAND, "The preview is taken to be promoted")
            self._note(step=FULL_SIZE)
        elif self._has_waited(strategy.auto_promotion_seconds):
            self._note(step=FULL_SIZE, waits_until=None)

    def _promote(self, new: ReplicaSet, stable: ReplicaSet) -> None:
        chosen = self.spec.chosen
        if analyses(chosen):
            self._record(ANALYSIS_PASSED, "Its analyses are taken to pass")
        self._record("RolloutCompleted", f"{new.metadata.name} is the stable version")
        self._note(stable=self.course.current)
        self.writer.relabel(new, chosen.new_metadata, chosen.stable_metadata)
        # The turn may have resized it.
        self.writer.relabel(
            self.api.store.get(ReplicaSet, stable.key) or stable, chosen.stable_metadata, ObjectMeta()
        )

    def _take_over_from_deployment(self, new: ReplicaSet, sets: RolloutSets) -> None:
        """A first revision may scale down the Deployment that it refers to."""
        named, deployment = self.spec.workload_ref, self.holder
        if not named or not isinstance(deployment, Deployment) or sets.older or self.course.as_dumped:
            return
        lacking = max(0, self.spec.replicas - new.status.ready_replicas)
        is_healthy = new.status.available_replicas >= self.spec.replicas
        if (named.scale_down == "progressively" and new.status.ready_replicas) or (
            named.scale_down == "onsuccess" and is_healthy
        ):
            rescale(self.api, self.actor.name, deployment, lacking, self.rollout)
