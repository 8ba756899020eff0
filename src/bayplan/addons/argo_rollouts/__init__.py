"""Argo Rollouts. docs/addons/argo-rollouts.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.argo_rollouts.views import SCALE_DOWN_AT, Rollout
from bayplan.objects.kinds import Kind
from bayplan.objects.reads import Reads

_UNDERSTOOD = {
    "spec": "replicas selector template workloadRef minReadySeconds rollbackWindow strategy paused restartAt"
    " revisionHistoryLimit progressDeadlineSeconds progressDeadlineAbort analysis",
    "spec.strategy.canary": "canaryService stableService steps trafficRouting maxUnavailable maxSurge"
    " analysis antiAffinity canaryMetadata stableMetadata scaleDownDelaySeconds scaleDownDelayRevisionLimit"
    " pingPong abortScaleDownDelaySeconds dynamicStableScale minPodsPerReplicaSet replicaProgressThreshold",
    "spec.strategy.blueGreen": "activeService previewService previewReplicaCount autoPromotionEnabled"
    " autoPromotionSeconds maxUnavailable scaleDownDelaySeconds scaleDownDelayRevisionLimit antiAffinity"
    " prePromotionAnalysis postPromotionAnalysis previewMetadata activeMetadata abortScaleDownDelaySeconds",
}
_SECRET_PATHS = (
    "spec.strategy.canary.steps.plugin.config",
    "spec.strategy.canary.steps.setHeaderRoute.match",
    "spec.strategy.canary.steps.setMirrorRoute.match",
    "spec.strategy.canary.trafficRouting.plugins",
    "spec.strategy.canary.trafficRouting.nginx.additionalIngressAnnotations",
    "spec.strategy.canary.trafficRouting.nginx.canaryIngressAnnotations",
    # These may quote the template, or an analysis provider's address.
    "status.message",
    "status.conditions.message",
    "status.canary",
    "status.blueGreen.prePromotionAnalysisRunStatus",
    "status.blueGreen.postPromotionAnalysisRunStatus",
    # A guess at an analysis' arguments could be tested against it.
    "status.currentStepHash",
)

ADDON = Addon(
    name="Argo Rollouts",
    follows="Argo Rollouts 1.9.1",
    kinds=(
        Kind(
            Rollout,
            "argoproj.io/v1alpha1",
            "rollouts",
            True,
            "ro",
            custom=True,
            owns_pods=True,
            # Its ReplicaSets show its pods.
            optional=True,
            understood=_UNDERSTOOD,
        ),
    ),
    reads=Reads(
        checked_annotations=(SCALE_DOWN_AT,),
        secret_paths={"Rollout.argoproj.io": dict.fromkeys(_SECRET_PATHS, ())},
    ),
    behaviour_in="bayplan.addons.argo_rollouts.behaviour",
)
