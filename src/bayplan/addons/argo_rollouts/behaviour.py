"""The parts that Argo Rollouts hands to the core. All that does work is imported once there is a Rollout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bayplan.addons.addon import Behaviour
from bayplan.addons.argo_rollouts.controller import RolloutController
from bayplan.addons.argo_rollouts.views import Rollout
from bayplan.controllers.workloads.kinds import Actors, Count, WorkloadKind
from bayplan.controllers.workloads.owners import children, controlled_pods
from bayplan.controllers.workloads.progress import Progress
from bayplan.extensions import RemediesIn
from bayplan.findings.checks import Check
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.results.problems import Problem
from bayplan.simulation.operators import AddonController
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.unknowns import Unknown


class _Rollouts(WorkloadKind[Rollout]):
    def progress(self, world: Actors, workload: Rollout) -> Progress:
        from bayplan.addons.argo_rollouts.progress import rollout_progress

        return rollout_progress(world.api, workload)

    def pods(self, store: Store, workload: Rollout) -> list[Pod]:
        return [pod for each in children(store, workload, ReplicaSet) for pod in controlled_pods(store, each)]

    def scale(self, workload: Rollout) -> Count:
        return Count(workload.spec.replicas, ("spec", "replicas"))

    def template_holder(self, store: Store, workload: Rollout) -> Object:
        from bayplan.addons.argo_rollouts.templates import template_holder

        return template_holder(store, workload) or workload

    def why_stalled(self, workload: Rollout, state: Progress) -> Iterable[str]:
        from bayplan.addons.argo_rollouts.progress import why_stalled

        return why_stalled(workload, state)


class _RolloutCheck(Check):
    def object_problems(self, world: World) -> Iterable[Problem]:
        if not world.has_actor(RolloutController):
            return ()
        from bayplan.addons.argo_rollouts import answers

        return answers.problems(world)

    def unknowns(self, world: World, written: Sequence[Object], made: Sequence[Pod]) -> Iterable[Unknown]:
        if not (idle := [each for each in written if type(each) is Deployment and not each.spec.replicas]):
            return ()
        from bayplan.addons.argo_rollouts import answers

        return answers.unseen_referrers(world.store, idle)

    def workload_assumptions(self, run: Run, statuses: Sequence[WorkloadStatus]) -> Iterable[str]:
        if not (rollouts := [each.subject for each in statuses if isinstance(each.subject, Rollout)]):
            return ()
        from bayplan.addons.argo_rollouts import answers

        return answers.assumptions(run, rollouts)


BEHAVIOUR = Behaviour(
    controllers=(AddonController(RolloutController, (Rollout,)),),
    workloads=(_Rollouts(Rollout),),
    checks=(_RolloutCheck(),),
    remedies=(RemediesIn("bayplan.addons.argo_rollouts.remedies"),),
)
