"""Defaulting, admission and validation, in the API server's order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.apiserver.admission.critical_pods_quota import CriticalPodsQuota
from bayplan.apiserver.admission.custom_resources.plugin import CustomResourceValidation
from bayplan.apiserver.admission.default_storage_class import with_default_class
from bayplan.apiserver.admission.default_toleration_seconds import tolerate_lost_nodes
from bayplan.apiserver.admission.defaults import (
    default_object,
    default_pod,
    default_pod_level_last,
    with_generated_selector,
    with_max_unavailable,
)
from bayplan.apiserver.admission.documents.others import KindValidation
from bayplan.apiserver.admission.documents.workloads import WorkloadValidation
from bayplan.apiserver.admission.existing_namespace import ExistingNamespace
from bayplan.apiserver.admission.gated_fields.step import GatedFields
from bayplan.apiserver.admission.gated_fields.table import may_be_gated
from bayplan.apiserver.admission.limit_ranger import check_claim_limits, check_pod_limits
from bayplan.apiserver.admission.match_label_keys import merge_label_keys, uses_label_keys
from bayplan.apiserver.admission.namespace_lifecycle import check_namespace
from bayplan.apiserver.admission.persistent_volume_claim_resize import check_resize
from bayplan.apiserver.admission.plugin import AdmissionPlugin, forbidden
from bayplan.apiserver.admission.pod_mutations import POD_MUTATIONS
from bayplan.apiserver.admission.pod_security.plugin import PodSecurity
from bayplan.apiserver.admission.pod_topology_labels import topology_of, with_topology
from bayplan.apiserver.admission.policies.mutating.plugin import MutatingAdmissionPolicies
from bayplan.apiserver.admission.policies.plugin import ValidatingAdmissionPolicies
from bayplan.apiserver.admission.precedents import Precedents
from bayplan.apiserver.admission.priority import check_single_default
from bayplan.apiserver.admission.resource_quota import Quotas
from bayplan.apiserver.admission.runtime_class import check_overhead
from bayplan.apiserver.admission.service_account import ServiceAccountAdmission
from bayplan.apiserver.admission.storage_object_in_use_protection import protected
from bayplan.apiserver.admission.webhook_availability import WebhookAvailability
from bayplan.apiserver.admission.webhooks.catalog import Catalog
from bayplan.apiserver.admission.webhooks.evidence import Evidence
from bayplan.apiserver.admission.webhooks.examples import Examples, workload_of
from bayplan.apiserver.admission.webhooks.learned import LearnedWebhooks
from bayplan.apiserver.admission.webhooks.played import PlayedWebhook, PlayedWebhooks
from bayplan.apiserver.admission.webhooks.request import HookId, Request, Sender, Webhook, is_called
from bayplan.apiserver.discovery import resource_of
from bayplan.apiserver.documents import live_document
from bayplan.apiserver.doubts import rebuttable
from bayplan.apiserver.ledger import Ledger
from bayplan.apiserver.refusal import Refusal
from bayplan.apiserver.validation import Validation, as_refusal, body_problems
from bayplan.apiserver.validation.devices import Claiming, admin_access_problems
from bayplan.apiserver.validation.metadata import metadata_problems
from bayplan.apiserver.validation.nodes import node_problems
from bayplan.apiserver.validation.pods import ephemeral_name_problems, pod_problems
from bayplan.apiserver.validation.problems import FieldError, made_by
from bayplan.apiserver.validation.resources import requirements_problems
from bayplan.apiserver.validation.updates import update_problems
from bayplan.clock import Clock
from bayplan.errors import Notice
from bayplan.extensions import Extensions
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Object, ObjectMeta
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Container, Pod, PodSpec
from bayplan.objects.policy import LimitRange, MutatingWebhookConfiguration, PriorityClass, RuntimeClass
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import Job, StatefulSet
from bayplan.store import Store
from bayplan.unknowns import Unknown
from bayplan.versions import Release
from bayplan.versions.admission import POD_LEVEL_RESOURCES_FIX_DEFAULTING
from bayplan.versions.gates import MAX_UNAVAILABLE_STATEFUL_SET, POD_TOPOLOGY_LABELS_ADMISSION

if TYPE_CHECKING:
    from bayplan.apiserver.admission.dry_run.replies import Reply, ServerReplies

# In the API server's order.
PLUGINS: tuple[type[AdmissionPlugin], ...] = (
    ExistingNamespace,
    ServiceAccountAdmission,
    WorkloadValidation,
    KindValidation,
    CustomResourceValidation,
    PodSecurity,
    ValidatingAdmissionPolicies,
    WebhookAvailability,
    CriticalPodsQuota,
)
# They are not asked about what the real server has accepted.
_POLICIES = PodSecurity, ValidatingAdmissionPolicies

_MAX_REMEMBERED = 50_000

W = TypeVar("W", bound=Webhook)


class _Verdict(NamedTuple):
    """What admission makes of a pod's spec, whatever the pod is called."""

    spec: PodSpec
    unmutable: Refusal | None = None
    invalid: Sequence[FieldError] = ()
    forbidden: Refusal | None = None


class Admission:
    """What a new or changed object goes through before it is stored: webhooks, defaults, plugins, validation.

    It never writes to the store. It remembers what it made of each pod spec, until a policy changes.
    """

    def __init__(
        self,
        store: Store,
        clock: Clock,
        release: Release,
        extensions: Extensions,
        ledger: Ledger,
        notify: Callable[[Notice], None],
    ) -> None:
        self.gated = GatedFields(store, release, notify)
        self._policies = MutatingAdmissionPolicies(store, release)
        # What the mutating policies leave open about the request in hand.
        self._doubts: Sequence[Unknown] = ()
        # The same about the latest pod of each workload, by its ref.
        self.doubts_by_workload: dict[str, Sequence[Unknown]] = {}
        self._plugins = [plugin(store, release, ledger) for plugin in PLUGINS]
        self.availability = next(each for each in self._plugins if isinstance(each, WebhookAvailability))
        self._store, self._release, self._ledger = store, release, ledger
        # What the real server said in a dry run, if it was asked.
        self.replies: ServerReplies | None = None
        self.quotas = Quotas(store, clock, release)
        self._validations = extensions.of(Validation)
        played = extensions.of(PlayedWebhooks)
        self.catalog = replace(next(iter(extensions.of(Catalog)), Catalog()), played=played)
        # One for each program of `catalog.played`.
        self._links = tuple(each.link(store) for each in played)
        self._played: tuple[PlayedWebhook, ...] = tuple(filter(None, self._links))
        self._evidence: Evidence | None = None
        # By the webhooks that are passed over: what is learned of the rest.
        self._learned_without: dict[frozenset[HookId], LearnedWebhooks] = {}
        # None until `learn_from` has been called.
        self.learned: LearnedWebhooks | None = None
        self._webhooks: tuple[Webhook, ...] = self._played
        # What its kubelet makes of a new node, where kubelets have a configuration.
        self.register_node: Callable[[Node], Node] | None = None
        self._verdicts: dict[tuple[str, PodSpec, Labels | None], _Verdict] = {}
        self._precedents = Precedents(store)
        for kind in LimitRange, PriorityClass, RuntimeClass:
            store.watch(kind, self._forget)

    def learn_from(self, dumped: Store) -> None:
        """Learn what the other webhooks do. `dumped` holds the objects from a cluster, and never changes."""
        self.gated.dumped = dumped
        self._precedents.forget()
        policies = MutatingAdmissionPolicies(dumped, self._release).dispatcher()
        examples = Examples(dumped, self.catalog.without_played, policies.as_sent if policies else None)
        evidence = self._evidence = Evidence(examples, self.catalog)
        self._use(LearnedWebhooks(self._store, evidence, self.catalog))

    def _use(self, learned: LearnedWebhooks) -> None:
        self.learned, self._webhooks = learned, (learned, *self._played)

    def webhook(self, kind: type[W]) -> W:
        """An add-on's own link in the chain."""
        return next(each for each in self._played if isinstance(each, kind))

    def inherit(self, parent: Admission) -> None:
        """Take over what the admission of the store that this one was forked from has worked out."""
        # Shared until either side changes a policy, when that side starts afresh.
        self._verdicts = parent._verdicts
        self._precedents.inherit(parent._precedents)
        self.quotas.inherit(parent.quotas)
        self.doubts_by_workload = parent.doubts_by_workload.copy()
        self.gated.inherit(parent.gated)
        for own, parents in zip(self._played, parent._played, strict=True):
            own.inherit(parents)
        for plugin, parents_plugin in zip(self._plugins, parent._plugins, strict=True):
            plugin.inherit(parents_plugin)
        self.register_node, self._evidence = parent.register_node, parent._evidence
        self.replies = parent.replies and parent.replies.fork(self._store, self._ledger)
        if parent.learned is not None:
            self._use(parent.learned.fork(self._store))

    def _forget(self, _old: Object | None, _new: Object | None) -> None:
        self._verdicts = {}

    def admit(self, obj: Object, meta: ObjectMeta, sender: Sender = "controller") -> Object | Refusal:
        """A new object as it is to be stored, under the metadata that the server has given it."""
        if sender == "loading" and type(obj) is Node:
            return self._registered(replace(obj, metadata=meta))
        if sender != "controller" or type(obj) is not Pod or self.replies or not fast_paths.enabled:
            return self._admit_in_full(obj, meta, sender)
        if (pod := self._precedents.applied_to(obj, meta)) and not self.quotas.check(pod):
            return pod
        result = self._admit_in_full(obj, meta, sender)
        if isinstance(result, Pod) and self._is_precedent(obj, meta, result):
            self._precedents.keep(obj, result)
        return result

    def _is_precedent(self, sent: Pod, meta: ObjectMeta, admitted: Pod) -> bool:
        """Whether only the built-in plugins had a say on a controller's pod, and had nothing to guess."""
        if sent.metadata.name or sent.spec.node_name or not meta.owner_references:
            return False
        if self._policies.dispatcher() or self._ledger.has_entries(admitted) or self.gated.uses(sent):
            return False
        request = Request(replace(sent, metadata=meta))
        return not (
            any(each.may_reconsider(admitted) for each in self._plugins)
            or any(each.matches(request) for each in self._webhooks)
        )

    def _admit_in_full(self, obj: Object, meta: ObjectMeta, sender: Sender) -> Object | Refusal:
        request = Request(replace(obj, metadata=meta), None, sender)
        # Mutation comes before a name is generated, so its refusals show only the prefix.
        asked = obj.metadata.name or meta.generate_name
        if self.replies is None:
            return self._in_doubt(self._admit(request, asked, None))
        return self._in_doubt(self.replies.admitted(request, partial(self._admit, request, asked)))

    def mutated_pod(self, pod: Pod, meta: ObjectMeta) -> Pod | None:
        """A new pod after webhooks and defaults, whether or not it would be accepted. None if those fail."""
        sent, self._doubts = (
            self._prepared(Request(replace(pod, metadata=meta), None, "controller"), None),
            (),
        )
        if not isinstance(sent, Pod):
            return None
        verdict = self._verdict(meta.namespace, sent.spec, sent.metadata.labels)
        return None if verdict.unmutable else replace(sent, spec=verdict.spec)

    def _in_doubt(self, result: Object | Refusal) -> Object | Refusal:
        """A policy that cannot be played may change what is stored, and may mend what is refused."""
        if not (doubts := self._doubts):
            return result
        self._doubts = ()
        if isinstance(result, Refusal):
            return rebuttable(result, doubts[0])
        if isinstance(result, Pod):
            self.doubts_by_workload[workload_of(result, self._store)] = doubts
        # An answer looks at what the user wrote, and at pods.
        owner = None if isinstance(result, Pod) else self._store.owner(result, result.metadata.controller)
        for unknown in doubts:
            self._ledger.note(owner or result, unknown, f"{unknown.object} {result.kind}")
        return result

    def _registered(self, node: Node) -> Node | Refusal:
        """A hand-written node of the cluster. There may be thousands, and no plugin or webhook has a say."""
        node = self.register_node(node) if self.register_node else node
        if problems := [*metadata_problems(node), *node_problems(node)]:
            return as_refusal(node, problems)
        return self._already_there(node) or node

    def _already_there(self, obj: Object) -> Refusal | None:
        if self._store.find(obj.group_kind, obj.key) is None:
            return None
        message = f'{resource_of(obj).qualified_plural} "{obj.metadata.name}" already exists'
        return Refusal(message, "AlreadyExists", path=("metadata", "name"))

    def _admit(self, request: Request, asked: str, reply: Reply | None) -> Object | Refusal:
        obj, meta = request.obj, request.obj.metadata
        if refusal := check_namespace(meta.namespace, self._store):
            return forbidden(obj, asked, refusal)
        if isinstance(obj, Pod) and obj.spec.node_name and self._release.has(POD_TOPOLOGY_LABELS_ADMISSION):
            placed = replace(obj, metadata=with_topology(meta, obj.spec.node_name, self._store))
            request = request._replace(obj=placed)
        if isinstance(sent := self._prepared(request, reply), Refusal):
            return sent
        if isinstance(sent, Pod):
            spec, unmutable, invalid, refusal = self._verdict(meta.namespace, sent.spec, sent.metadata.labels)
            if unmutable:
                return forbidden(obj, asked, unmutable)
            obj = replace(sent, spec=spec)
            if spec.volumes:
                invalid = [*invalid, *ephemeral_name_problems(obj)]
        else:
            obj = self._mutated(sent)
            invalid, refusal = body_problems(obj, self._validations), self._check(obj)
            for each in self._validations:
                if each.view is type(obj) and each.cluster_errors:
                    invalid += each.cluster_errors(obj, self._store)
            if isinstance(obj, Claiming):
                invalid = [*invalid, *admin_access_problems(obj, self._store)]
        request = Request(obj, None, request.sender)
        problems = [*metadata_problems(obj), *invalid, *self._field_errors(request)]
        if problems and (problems := made_by(self._release.has, problems)):
            return as_refusal(obj, problems)
        return self._after_validation(request, refusal, reply) or self._already_there(obj) or obj

    def _prepared(self, request: Request, reply: Reply | None) -> Object | Refusal:
        """The object after webhooks, and without the fields whose gates are off."""
        sent = self._through_webhooks(request, reply)
        # What a real server has returned lacks what it drops.
        if isinstance(sent, Refusal) or (reply and reply.returned):
            return sent
        if isinstance(sent, Pod) and sent.spec.resources and sent is not request.obj:
            sent = self._without_early_defaults(request.obj, sent)
        sent = self.gated.dropped_from(request if sent is request.obj else request._replace(obj=sent))
        if type(sent) is StatefulSet and self._defaults_max_unavailable(request.old):
            return with_max_unavailable(sent)
        return sent

    def _without_early_defaults(self, given: Object, sent: Pod) -> Pod:
        """Webhooks are sent a defaulted pod. Where pod-level defaults come last, theirs are taken back."""
        if not isinstance(given, Pod) or not self._release.has(POD_LEVEL_RESOURCES_FIX_DEFAULTING):
            return sent
        if sent.spec.resources != default_pod(given.spec, given.metadata.namespace, self._store).resources:
            return sent
        return replace(sent, spec=replace(sent.spec, resources=given.spec.resources))

    def _defaults_max_unavailable(self, old: Object | None) -> bool:
        """A server with the gate on shows the default in every StatefulSet that it stores."""
        if isinstance(old, StatefulSet) and (rolling := old.spec.update_strategy.rolling_update):
            return rolling.max_unavailable is not None and self.gated.is_on(MAX_UNAVAILABLE_STATEFUL_SET)
        return self.gated.is_on(MAX_UNAVAILABLE_STATEFUL_SET)

    def _through_webhooks(self, request: Request, reply: Reply | None) -> Object | Refusal:
        # Even one that is refused has the accounts of its namespace checked from then on.
        if request.sender == "user" and request.obj.metadata.namespace:
            self._precedents.forget()
        for plugin in self._plugins:
            if refusal := plugin.before_mutation(request):
                return refusal
        down = self.availability.passed_over(request)
        if self.replies and reply and reply.returned is not None and reply.passed_over == down:
            return self.replies.mutated(request, reply)
        links = self._links_without(down, request) if down else self._webhooks
        # The real webhooks have had their chance to mend what the server refuses, so nothing is guessed.
        links = self._played if reply and reply.refusal else links
        if (policies := self._policies.dispatcher()) is None:
            return self._through(links, request)
        result, doubts = policies.around(request, partial(self._through, links))
        self._doubts = () if reply and reply.refusal else tuple(doubts)
        return result

    def _through(self, links: Iterable[Webhook], request: Request) -> Object | Refusal:
        for webhook in links:
            if webhook.matches(request):
                if isinstance(admitted := webhook.admit(request), Refusal):
                    return admitted
                request = request._replace(obj=admitted)
        return request.obj

    def _links_without(self, down: frozenset[HookId], request: Request) -> Iterator[Webhook]:
        """The chain for a request that some webhooks miss, as they are down and fail open."""
        if self.learned is not None and self._evidence is not None:
            if down not in self._learned_without:
                rest = LearnedWebhooks(self._store, self._evidence, replace(self.catalog, passed_over=down))
                rest.calls, self._learned_without[down] = self.learned.calls, rest
            yield self._learned_without[down]
        for program, link in zip(self.catalog.played, self._links, strict=True):
            called = {
                (each.key, hook.name)
                for each in self._store.all(MutatingWebhookConfiguration)
                for hook in each.webhooks
                if hook.name in program.names_in(each) and is_called(hook, request, self._store)
            }
            if link and not (called and called <= down):
                yield link

    def _field_errors(self, request: Request) -> list[FieldError]:
        return [error for plugin in self._plugins for error in plugin.field_errors(request)]

    def _after_validation(
        self, request: Request, earlier: Refusal | None, reply: Reply | None
    ) -> Refusal | None:
        """`earlier` is what the checks of the object's view have against it."""
        obj, is_vetted = request.obj, reply is not None and reply.is_vetted
        if earlier:
            return forbidden(obj, obj.metadata.name, earlier)
        for plugin in self._plugins:
            if is_vetted and isinstance(plugin, _POLICIES):
                continue
            if refusal := plugin.after_validation(request):
                return refusal
        if refusal := self.quotas.check(obj, request.old):
            return forbidden(obj, obj.metadata.name, refusal)
        if not is_vetted:
            self.availability.name_validators(request)
        return None

    def reads_pods_in(self, namespace: str) -> bool:
        """Whether two pods there that have equal views may fare differently."""
        return any(plugin.reads_pods_in(namespace) for plugin in self._plugins)

    def is_changed_by_webhooks(self, pod: Pod) -> bool:
        request = Request(pod)
        is_learned = self.learned is not None and self.learned.changes(request)
        return is_learned or any(each.matches(request) for each in self._played)

    def acceptor(self, given: Pod, admitted: Pod) -> Callable[[PodSpec], PodSpec | None]:
        """A shortcut that admits the specs of the rest of a batch. It gives None where `admit` must run."""
        meta, known, accepted = admitted.metadata, given.spec, admitted.spec
        # Otherwise admission may read a container's resources to judge something else.
        resizable = known.containers == accepted.containers and not (
            known.resources or self._store.in_namespace(LimitRange, meta.namespace)
        )

        def accept(spec: PodSpec) -> PodSpec | None:
            if spec is known:
                return accepted
            if (
                resizable
                and spec.equal_but_resources(known)
                and all(map(_has_usual_resources, spec.containers))
            ):
                return replace(accepted, containers=spec.containers)
            if may_be_gated(spec) or self._is_labelled_otherwise(spec, known):
                return None
            verdict = self._verdict(meta.namespace, spec, meta.labels)
            refused = verdict.unmutable or verdict.invalid or verdict.forbidden
            return None if refused or spec.has_ephemeral_volumes else verdict.spec

        return accept

    def _is_labelled_otherwise(self, spec: PodSpec, other: PodSpec) -> bool:
        return self._release.has(POD_TOPOLOGY_LABELS_ADMISSION) and (
            topology_of(spec.node_name, self._store) != topology_of(other.node_name, self._store)
        )

    def admit_update(self, old: Object, new: Object) -> Object | Refusal:
        """A user's new version of an object, as it is to be stored."""
        if isinstance(old, Pod) and isinstance(new, Pod):
            new = replace(new, spec=self._updated_pod(old, new.spec))
        request = Request(new, old, "user")
        if self.replies is None:
            return self._in_doubt(self._admit_update(old, request, None))
        return self._in_doubt(self.replies.admitted(request, partial(self._admit_update, old, request)))

    def _admit_update(self, old: Object, request: Request, reply: Reply | None) -> Object | Refusal:
        if isinstance(sent := self._prepared(request, reply), Refusal):
            return sent
        new = default_object(sent)
        # What an older release accepted stays acceptable for as long as it is left alone.
        tolerated = (
            {*metadata_problems(old), *body_problems(old, self._validations)} if old.from_cluster else set()
        )
        problems = [
            each
            for each in (*metadata_problems(new), *body_problems(new, self._validations))
            if each not in tolerated
        ]
        before, after = live_document(old, by_value=True), live_document(new, by_value=True)
        problems += update_problems(old, new, before, after)
        for validation in self._validations:
            if validation.view is type(new) and validation.update_errors:
                problems += validation.update_errors(old, new)
        request = request._replace(obj=new)
        if problems := made_by(self._release.has, [*problems, *self._field_errors(request)]):
            return as_refusal(new, problems)
        refusal = self._check(new)
        if isinstance(old, PersistentVolumeClaim) and isinstance(new, PersistentVolumeClaim):
            refusal = refusal or check_resize(old, new, self._store)
        return self._after_validation(request, refusal, reply) or new

    def _updated_pod(self, old: Pod, spec: PodSpec) -> PodSpec:
        namespace = old.metadata.namespace
        own = spec.resources
        spec = tolerate_lost_nodes(default_pod(spec, namespace, self._store), namespace, self._store)
        if self._release.has(POD_LEVEL_RESOURCES_FIX_DEFAULTING):
            spec = replace(spec, resources=own or old.spec.resources)
        return replace(
            spec,
            priority=old.spec.priority if spec.priority is None else spec.priority,
            preemption_policy=spec.preemption_policy or old.spec.preemption_policy,
        )

    def _mutated(self, obj: Object) -> Object:
        if isinstance(obj, Node):
            return self.register_node(obj) if self.register_node else obj
        is_labelled = bool(obj.metadata.labels)
        obj = protected(default_object(obj))
        if isinstance(obj, PersistentVolumeClaim):
            return with_default_class(obj, self._store)
        return with_generated_selector(obj, is_labelled=is_labelled) if isinstance(obj, Job) else obj

    def _check(self, obj: Object) -> Refusal | None:
        if isinstance(obj, PersistentVolumeClaim):
            return check_claim_limits(obj, self._store)
        return check_single_default(obj, self._store) if isinstance(obj, PriorityClass) else None

    def _verdict(self, namespace: str, spec: PodSpec, labels: Labels) -> _Verdict:
        verdict = self._verdicts.get((namespace, spec, None))
        if verdict is not None:
            return verdict
        key = namespace, spec, labels if uses_label_keys(spec) else None
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_REMEMBERED:
                self._verdicts = {}
            verdict = self._verdicts[key] = self._judge(*key)
        return verdict

    def _judge(self, namespace: str, spec: PodSpec, labels: Labels | None) -> _Verdict:
        store, own = self._store, spec.resources
        for mutate in POD_MUTATIONS:
            mutated = mutate(spec, namespace, store)
            if isinstance(mutated, Refusal):
                return _Verdict(spec, mutated)
            spec = mutated
        if own is not None and self._release.has(POD_LEVEL_RESOURCES_FIX_DEFAULTING):
            spec = replace(spec, resources=default_pod_level_last(spec, own))
        if labels is not None:
            spec = merge_label_keys(spec, labels, self._release)
        refusal = check_pod_limits(spec, namespace, store) or check_overhead(spec, store)
        return _Verdict(spec, None, made_by(self._release.has, pod_problems(spec)), refusal)


def _has_usual_resources(container: Container) -> bool:
    """Valid ones, with nothing to default."""
    resources = container.resources
    complete = not resources.limits or resources.limits.keys() <= resources.requests.keys()
    return complete and not requirements_problems(resources)
