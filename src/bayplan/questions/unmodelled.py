"""What the input holds that is not modelled, and whether an answer hangs on it."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bayplan.apiserver.admission.istio_injector import is_injector
from bayplan.apiserver.discovery import resource_of
from bayplan.objects.codec import document_of
from bayplan.objects.gateways import Gateway, GatewayClass
from bayplan.objects.kinds import BUILT_IN
from bayplan.objects.meta import Object, api_group
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import MutatingWebhookConfiguration, Namespace, Webhook, namespace_labels
from bayplan.objects.training import PyTorchJob, TrainingJob
from bayplan.objects.workloads import Deployment, HorizontalPodAutoscaler, Workload
from bayplan.questions import unread
from bayplan.questions.gateways import gateway_doubts, why_not_modelled
from bayplan.questions.results import NotModelled
from bayplan.questions.subjects import subject_of
from bayplan.scheduler.judgement import Doubt
from bayplan.simulation.world import World
from bayplan.store import Store

_NODE_AUTOSCALERS = frozenset(
    (
        "NodePool.karpenter.sh",
        "Provisioner.karpenter.sh",
        "ClusterAutoscaler.autoscaling.openshift.io",
        "MachineAutoscaler.autoscaling.openshift.io",
    )
)
_VERTICAL = "VerticalPodAutoscaler.autoscaling.k8s.io"
# A custom resource with one of these in its spec most likely stands for pods.
_POD_FIELDS = frozenset(
    ("containers", "image", "instances", "nodeSets", "podTemplate", "replicas", "requests")
)
_DEEPEST_POD_FIELD = 8


class Unmodelled:
    def __init__(self, world: World, objects: Iterable[Object], pods: Iterable[Pod]) -> None:
        # By ref.
        self._reasons: dict[str, str] = {}
        self._objects: dict[str, Object] = {}
        self.unread = unread.unread_kinds(world.store)
        self._reasons.update(self.unread.values())
        self._note(world, objects, pods)

    def after(
        self, world: World, applied: Sequence[Object], deleted: Iterable[str], pods: Iterable[Pod]
    ) -> Unmodelled:
        twin = copy.copy(self)
        twin._reasons, twin._objects = dict(self._reasons), dict(self._objects)
        # Whose a Gateway is can change with it, or with its class.
        gateways = [*world.store.all(Gateway), *world.store.all(GatewayClass)]
        for obj in gateways:
            if isinstance(twin._objects.get(obj.ref), Gateway | GatewayClass):
                del twin._reasons[obj.ref], twin._objects[obj.ref]
        twin._note(world, [*applied, *gateways], pods)
        for ref in deleted:
            twin._reasons.pop(ref, None)
            twin._objects.pop(ref, None)
        return twin

    def _note(self, world: World, objects: Iterable[Object], pods: Iterable[Pod]) -> None:
        for obj in objects:
            if type(obj) is not Node and (reason := _reason(obj, world.store)):
                self._reasons[obj.ref], self._objects[obj.ref] = reason, obj
        for name, reason in world.scheduler.config.not_modelled:
            self._reasons[name] = reason
        profiles = world.scheduler.config.profiles
        for pod in pods:
            if pod.spec.scheduler_name not in profiles and pod.active:
                doubt = other_scheduler(subject_of(world.store, pod), pod)
                self._reasons[doubt.object] = doubt.reason

    def listed(self, bearing: Iterable[Doubt]) -> tuple[NotModelled, ...]:
        """Those that the answer hangs on come first."""
        hanging = {doubt.object: doubt.reason for doubt in bearing}
        others = ((ref, reason) for ref, reason in sorted(self._reasons.items()) if ref not in hanging)
        return (
            *[NotModelled(ref, reason, True) for ref, reason in sorted(hanging.items())],
            *[NotModelled(ref, reason) for ref, reason in others],
        )

    def node_autoscalers(self) -> tuple[Doubt, ...]:
        return tuple(self._doubt(obj) for obj in self._objects.values() if _adds_nodes(obj))

    def bearing_on(self, store: Store, written: Sequence[Object], made: Sequence[Pod]) -> Iterator[Doubt]:
        """`written` are the objects that the question is about, and `made` the new pods."""
        yield from gateway_doubts(store)
        yield from _own_templates(store, made)
        if not self._objects or not (written or made):
            return
        admitted = [obj for obj in written if isinstance(obj, Workload | TrainingJob)]
        # Replicas look the same to a webhook or an autoscaler.
        samples = {(p.metadata.namespace, p.metadata.labels, p.metadata.controller): p for p in made}.values()
        subjects = {subject_of(store, pod).ref for pod in samples}
        refs = {obj.ref: obj for obj in written}
        for ref, obj in self._objects.items():
            if isinstance(obj, MutatingWebhookConfiguration):
                targets = (*samples, *admitted)
                hit = next((t for hook in obj.webhooks for t in targets if _mutates(hook, t, store)), None)
                if hit is not None:
                    yield Doubt(ref, f"a mutating webhook, which may change {hit.ref}")
            elif isinstance(obj, HorizontalPodAutoscaler):
                yield from _rescaling(obj, refs, store)
            elif obj.group_kind == _VERTICAL:
                if _resized_by(obj) in subjects:
                    yield Doubt(
                        ref, f"an autoscaler, which sets the requests of new pods of {_resized_by(obj)}"
                    )
            elif isinstance(obj, Gateway):
                if ref in refs:
                    yield self._doubt(obj)
            elif (
                ref in refs
                and obj.group_kind not in BUILT_IN
                and not _adds_nodes(obj)
                and _stands_for_pods(obj, store)
            ):
                yield Doubt(ref, "a custom resource that stands for pods, which only its operator can make")

    def _doubt(self, obj: Object) -> Doubt:
        return Doubt(obj.ref, self._reasons[obj.ref])


def _own_templates(store: Store, made: Sequence[Pod]) -> Iterator[Doubt]:
    for pod in made:
        annotations = pod.metadata.annotations
        if annotations and "sidecar.istio.io/status" in annotations:
            names = annotations.get("inject.istio.io/templates", "sidecar")
            if names.strip() not in ("sidecar", "gateway"):
                yield Doubt(subject_of(store, pod).ref, f"Istio injects its pods from the templates {names}")


def other_scheduler(subject: Object, pod: Pod) -> Doubt:
    return Doubt(subject.ref, f"its pods are placed by another scheduler, {pod.spec.scheduler_name}")


def _reason(obj: Object, store: Store) -> str:
    if isinstance(obj, Gateway | GatewayClass):
        return why_not_modelled(store, obj)
    if isinstance(obj, PyTorchJob) and obj.spec.elastic_policy and obj.spec.elastic_policy.metrics:
        return "an elastic job, whose autoscaler sets its workers by load"
    if isinstance(obj, MutatingWebhookConfiguration):
        if _is_played(obj):
            return ""
        return "a mutating webhook, which may change objects as they are admitted"
    if isinstance(obj, HorizontalPodAutoscaler):
        return "an autoscaler, which sets replicas by load"
    if obj.group_kind == _VERTICAL:
        return "an autoscaler, which sets requests by load"
    if _adds_nodes(obj):
        return "a node autoscaler, which may add a node for a pod that has none"
    return "" if obj.group_kind in BUILT_IN else "a custom resource, whose operator is not played"


def _is_played(configuration: MutatingWebhookConfiguration) -> bool:
    """Istio's injector, or JobSet's. Other operators have a hook named mpod.kb.io too."""
    others = {hook.name for hook in configuration.webhooks if not is_injector(hook)}
    return bool(configuration.webhooks) and others in (
        set(),
        {"mjobset.kb.io"},
        {"mjobset.kb.io", "mpod.kb.io"},
    )


def _adds_nodes(obj: Object) -> bool:
    name = obj.metadata.name
    if isinstance(obj, Deployment):
        return name.endswith("cluster-autoscaler") and obj.spec.replicas > 0
    return obj.group_kind in _NODE_AUTOSCALERS or (obj.kind, name) == (
        "ConfigMap",
        "cluster-autoscaler-status",
    )


def _mutates(hook: Webhook, obj: Object, store: Store) -> bool:
    meta = obj.metadata
    operations = {"*", "CREATE"} if isinstance(obj, Pod) else {"*", "CREATE", "UPDATE"}
    groups, resources = {"*", api_group(obj.api_version)}, {"*", "*/*", resource_of(obj).plural}
    return (
        any(
            operations.intersection(rule.operations)
            and groups.intersection(rule.api_groups)
            and resources.intersection(rule.resources)
            for rule in hook.rules
        )
        and hook.object_selector.matches(meta.labels)
        and hook.namespace_selector.matches(
            namespace_labels(meta.namespace, store.get(Namespace, meta.namespace))
        )
    )


def _rescaling(
    autoscaler: HorizontalPodAutoscaler, written: dict[str, Object], store: Store
) -> Iterator[Doubt]:
    """Within its bounds the count asked for may stand. Outside them it certainly does not."""
    spec, named = autoscaler.spec, autoscaler.spec.scale_target_ref
    target = store.find(named.kind, f"{autoscaler.metadata.namespace}/{named.name}")
    if target is None or not (target.ref in written or autoscaler.ref in written):
        return
    replicas = getattr(getattr(target, "spec", None), "replicas", 0)
    if replicas and not spec.min_replicas <= replicas <= spec.max_replicas:
        bounds = f"between {spec.min_replicas} and {spec.max_replicas}"
        yield Doubt(
            autoscaler.ref,
            f"an autoscaler, which will take {target.ref} from {replicas} replicas to {bounds}",
        )


def _resized_by(autoscaler: Object) -> str:
    match document_of(autoscaler).get("spec"):
        case {"updatePolicy": {"updateMode": "Off" | False}}:
            return ""
        case {"targetRef": {"kind": str(kind), "name": str(name)}}:
            return f"{kind}/{autoscaler.metadata.namespace}/{name}"
    return ""


def _stands_for_pods(obj: Object, store: Store) -> bool:
    uid = obj.metadata.uid
    if store.pods_of(uid) or any(isinstance(each, Workload) for each in store.dependents(uid)):
        return True
    level: list[Any] = [document_of(obj).get("spec")]
    for _ in range(_DEEPEST_POD_FIELD):
        maps = [each for each in level if isinstance(each, dict)]
        if any(not _POD_FIELDS.isdisjoint(each) for each in maps):
            return True
        lists = [each for each in level if isinstance(each, list)]
        level = [value for each in maps for value in each.values()] + [
            item for each in lists for item in each
        ]
    return False
