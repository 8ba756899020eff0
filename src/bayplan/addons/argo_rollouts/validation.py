"""What the controller rejects, in its words. The API server stores such a Rollout all the same."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import astuple

from bayplan.addons.argo_rollouts.sizes import full_weight, seconds_of
from bayplan.addons.argo_rollouts.templates import Holder
from bayplan.addons.argo_rollouts.views import (
    POD_HASH,
    Analysis,
    BlueGreen,
    Canary,
    CanaryStep,
    Rollout,
    RolloutSpec,
    VersionsApart,
)
from bayplan.apiserver import ApiServer
from bayplan.apiserver.validation.names import is_zero
from bayplan.apiserver.validation.problems import (
    HIDDEN,
    Problems,
    invalid,
    made_by,
    not_negative,
    required,
    under,
)
from bayplan.apiserver.validation.workloads import replica_set_problems
from bayplan.objects.policy import Service
from bayplan.objects.workloads import PodTemplate, ReplicaSetSpec
from bayplan.versions import Release

_SAME_SERVICE = (
    "This rollout uses the same service for the {} services, but two different services are required."
)


def spec_faults(release: Release, spec: RolloutSpec) -> Iterator[str]:
    return map(str, made_by(release.has, under(_spec_problems(spec), "spec")))


def _spec_problems(spec: RolloutSpec) -> Problems:
    if spec.workload_ref is not None:
        yield from not_negative(spec.replicas, "replicas")
        if spec.template.spec != PodTemplate().spec:
            yield invalid(HIDDEN, "template must be empty for workload reference rollout", "workloadRef")
    elif spec.selector is None:
        yield required("Rollout has missing field '.spec.selector'", "selector")
    else:
        own = ReplicaSetSpec(spec.replicas, spec.min_ready_seconds, spec.selector, spec.template)
        yield from replica_set_problems(own)
    yield from not_negative(spec.revision_history_limit, "revisionHistoryLimit")
    if spec.progress_deadline_seconds <= spec.min_ready_seconds:
        rule = "must be greater than minReadySeconds"
        yield invalid(spec.progress_deadline_seconds, rule, "progressDeadlineSeconds")
    yield from under(_strategy_problems(spec), "strategy")


def _strategy_problems(spec: RolloutSpec) -> Problems:
    canary, blue_green = spec.strategy.canary, spec.strategy.blue_green
    if canary and blue_green:
        yield invalid(HIDDEN, "Multiple Strategies can not be listed")
    elif canary:
        yield from under(_canary_problems(canary), "canary")
    elif blue_green:
        yield from under(_blue_green_problems(blue_green, spec.revision_history_limit), "blueGreen")
    else:
        yield required("Rollout has missing field '.spec.strategy.canary or .spec.strategy.blueGreen'")


def _blue_green_problems(strategy: BlueGreen, history: int) -> Problems:
    if not strategy.active_service:
        yield required("", "activeService")
    elif strategy.active_service == strategy.preview_service:
        yield invalid(strategy.active_service, _SAME_SERVICE.format("active and preview"), "activeService")
    if (limit := strategy.scale_down_delay_revision_limit or 0) > history:
        rule = "This rollout's revision history limit can not be smaller than the rollout's scale down limit"
        yield invalid(limit, rule, "scaleDownDelayRevisionLimit")
    yield from under(_anti_affinity_problems(strategy.anti_affinity), "antiAffinity")


def _anti_affinity_problems(rule: VersionsApart | None) -> Problems:
    if rule and (rule.required is None) == (rule.preferred is None):
        yield invalid(HIDDEN, "AntiAffinity must have exactly one strategy listed")
    elif rule and rule.preferred and not 1 <= rule.preferred.weight <= 100:
        yield invalid(rule.preferred.weight, "AntiAffinity weight must be between 1-100", "weight")


def _canary_problems(canary: Canary) -> Problems:
    if is_zero(canary.max_surge) and is_zero(canary.max_unavailable):
        yield invalid(canary.max_surge, "MaxSurge and MaxUnavailable both can not be zero", "maxSurge")
    if canary.canary_service and canary.canary_service == canary.stable_service:
        yield invalid(canary.stable_service, _SAME_SERVICE.format("stable and canary"), "stableService")
    yield from _routing_problems(canary)
    for index, step in enumerate(canary.steps):
        yield from under(_step_problems(canary, step), "steps", index)
    yield from under(_anti_affinity_problems(canary.anti_affinity), "antiAffinity")


def _routing_problems(canary: Canary) -> Problems:
    routing, delay = canary.traffic_routing, canary.scale_down_delay_seconds
    if routing is None:
        if delay is not None:
            rule = "Canary scaleDownDelaySeconds can only be used with traffic routing"
            yield invalid(delay, rule, "scaleDownDelaySeconds")
        if canary.dynamic_stable_scale:
            rule = "Canary dynamicStableScale can only be used with traffic routing"
            yield invalid(True, rule, "dynamicStableScale")
        return
    by_services = (routing.smi, routing.apisix, routing.ambassador, routing.nginx, routing.app_mesh)
    unless_ping_pong = routing.alb or (routing.istio and not routing.istio.destination_rule)
    if any(by_services) or routing.traefik or (unless_ping_pong and not canary.ping_pong):
        rule = "Canary service and Stable service must to be set to use Traffic Routing"
        names = {"stableService": canary.stable_service, "canaryService": canary.canary_service}
        yield from (invalid("", rule, field) for field, name in names.items() if not name)
    if delay is not None and canary.dynamic_stable_scale:
        rule = "Canary dynamicStableScale cannot be used with scaleDownDelaySeconds"
        yield invalid(True, rule, "dynamicStableScale")
    if routing.max_traffic_weight is not None and not (routing.nginx or routing.plugins):
        rule = "Canary maxTrafficWeight in traffic routing only supported in Nginx and Plugins"
        yield invalid(routing.max_traffic_weight, rule, "trafficRouting", "maxTrafficWeight")


def _step_problems(canary: Canary, step: CanaryStep) -> Problems:
    exclusive = step.set_weight, step.pause, step.experiment, step.analysis
    if all(each is None for each in astuple(step)) or sum(each is not None for each in exclusive) > 1:
        rule = (
            "Step must have one of the following set: experiment, setWeight, setCanaryScale, plugin or pause"
        )
        yield invalid(HIDDEN, rule)
    if not 0 <= (step.set_weight or 0) <= (full := full_weight(canary)):
        yield invalid(step.set_weight, f"SetWeight needs to be between 0 and {full}", "setWeight")
    if step.pause and seconds_of(step.pause.duration) < 0:
        yield invalid(step.pause.duration, "Duration needs to be greater than 0", "pause", "duration")
    routing = canary.traffic_routing
    if step.set_canary_scale and routing is None:
        yield invalid(HIDDEN, "SetCanaryScale requires TrafficRouting to be set", "setCanaryScale")
    if step.set_header_route and not (
        routing and (routing.istio or routing.alb or routing.apisix or routing.plugins)
    ):
        rule = "SetHeaderRoute requires TrafficRouting, supports Istio and ALB and Apisix"
        yield invalid(HIDDEN, rule, "setHeaderRoute")
    if step.set_mirror_route and not (routing and routing.istio):
        yield invalid(HIDDEN, "SetMirrorRoute requires TrafficRouting, supports Istio only", "setMirrorRoute")
    if (step.set_header_route or step.set_mirror_route) and routing and routing.managed_routes is None:
        yield required("Rollout has missing field 'spec.strategy.canary.trafficRouting.managedRoutes'")


def _services(chosen: Canary | BlueGreen) -> dict[str, str]:
    """Their names, by the field that gives each."""
    if isinstance(chosen, BlueGreen):
        names = {
            "blueGreen.activeService": chosen.active_service,
            "blueGreen.previewService": chosen.preview_service,
        }
    else:
        names = {"canary.stableService": chosen.stable_service, "canary.canaryService": chosen.canary_service}
        if pair := chosen.ping_pong:
            names["canary.pingPong.pingService"] = pair.ping_service
            names["canary.pingPong.pongService"] = pair.pong_service
    return {f"spec.strategy.{field}": name for field, name in names.items() if name}


def analyses(chosen: Canary | BlueGreen) -> list[Analysis]:
    if isinstance(chosen, BlueGreen):
        return list(filter(None, (chosen.pre_promotion_analysis, chosen.post_promotion_analysis)))
    return list(filter(None, (chosen.analysis, *(step.analysis for step in chosen.steps))))


def named_by(rollout: Rollout) -> Iterator[str]:
    """The refs of its Services, and of the workload that has its template."""
    namespace = rollout.metadata.namespace
    yield from (f"Service/{namespace}/{name}" for name in _services(rollout.spec.chosen).values())
    if named := rollout.spec.workload_ref:
        yield f"{named.kind}/{namespace}/{named.name}"


def reference_faults(api: ApiServer, rollout: Rollout, holder: Holder | None) -> Iterator[str]:
    """What it names is missing only if the input covers that kind."""
    store, namespace, named = api.store, rollout.metadata.namespace, rollout.spec.workload_ref

    def is_covered(kind: str) -> bool:
        return not api.dump.version or store.gaps.was_read(kind, namespace)

    if named and named.kind not in ("Deployment", "ReplicaSet", "PodTemplate"):
        yield f"spec.workloadRef: workload of type {named.kind} is not supported"
    elif named and holder is None and named.kind != "PodTemplate" and is_covered(named.kind):
        yield f'spec.workloadRef: {named.kind.lower()}s.apps "{named.name}" not found'
    for field, name in _services(rollout.spec.chosen).items():
        service = store.get(Service, f"{namespace}/{name}")
        if service is None and store.gaps.was_read("Service", namespace):
            yield f'{field}: Invalid value: "{name}": service "{name}" not found'
        elif service and holder:
            labels = holder.spec.template.metadata.labels
            for key in (key for key, value in service.spec.selector.items() if labels.get(key) != value):
                if key != POD_HASH:
                    yield f'{field}: Service "{name}" has unmatch label "{key}" in rollout'
    yield from _missing_analyses(api, rollout)


def _missing_analyses(api: ApiServer, rollout: Rollout) -> Iterator[str]:
    for each in (template for analysis in analyses(rollout.spec.chosen) for template in analysis.templates):
        kind = "ClusterAnalysisTemplate" if each.cluster_scope else "AnalysisTemplate"
        namespace = "" if each.cluster_scope else rollout.metadata.namespace
        group_kind, key = f"{kind}.argoproj.io", f"{namespace}/{each.template_name}".lstrip("/")
        if api.store.find(group_kind, key) is None and api.store.gaps.was_read(group_kind, namespace):
            yield f"spec.strategy: {kind} '{each.template_name}' not found"
