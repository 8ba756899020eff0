"""Istio's mutating webhook: which pods get a sidecar."""

from __future__ import annotations

from msgspec.structs import replace

from bayplan.addons.istio.injection.security import OF_A_GATEWAY, of_a_sidecar
from bayplan.addons.istio.injection.settings import INTERCEPTION, Settings, settings_of
from bayplan.addons.istio.injection.sidecar import ANNOTATIONS, EMPTY_DIRS, templates_of, with_sidecar
from bayplan.addons.istio.injection.traces import traces_in
from bayplan.addons.istio.names import ENABLED, INJECT, REVISION, STATUS
from bayplan.apiserver.admission.defaults import default_pod
from bayplan.apiserver.admission.limit_ranger import fill_resources
from bayplan.apiserver.admission.webhooks.mutations import Mutation
from bayplan.apiserver.admission.webhooks.played import PlayedWebhooks
from bayplan.apiserver.admission.webhooks.request import Request, is_selected
from bayplan.apiserver.refusal import Refusal
from bayplan.objects.maps import Labels
from bayplan.objects.meta import DocumentPart, Object, ObjectMeta
from bayplan.objects.pods import MIRROR, Container, Pod, PodSpec
from bayplan.objects.policy import (
    LimitRange,
    MutatingWebhook,
    MutatingWebhookConfiguration,
    Namespace,
    namespace_labels,
)
from bayplan.store import Store

# The label of what istiod deploys for a Gateway.
_MANAGED = "gateway.istio.io/managed"
_IGNORED_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")


def _is_injector(hook: MutatingWebhook) -> bool:
    return hook.name.endswith("sidecar-injector.istio.io")


class InjectorWebhooks(PlayedWebhooks):
    def names_in(self, configuration: MutatingWebhookConfiguration) -> list[str]:
        return [each.name for each in configuration.webhooks if _is_injector(each)]

    def link(self, store: Store) -> Injector:
        return Injector(store)

    def without_traces(self, pod: Pod, mutation: Mutation) -> Mutation:
        return _without_sidecar(pod, mutation)


class Injector:
    """The sidecar injector, as a link of the admission chain."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._forget(None, None)
        for kind in Namespace, MutatingWebhookConfiguration, LimitRange:
            store.watch(kind, self._forget)
        store.watch_all_but_pods(self._other_changed, with_counts=False)

    def _forget(self, _old: Object | None, _new: Object | None) -> None:
        # By namespace: whether a pod there may be injected without asking for it.
        self._meshed: dict[str, bool] = {}
        self._hooks: list[tuple[MutatingWebhook, str]] | None = None
        self._settings: dict[str, Settings] = {}
        self._specs: dict[tuple[object, ...], tuple[PodSpec | Refusal, tuple[DocumentPart, ...]]] = {}

    def inherit(self, parent: Injector) -> None:
        """Shared until either side changes what they were worked out from."""
        self._meshed, self._hooks = parent._meshed, parent._hooks
        self._settings, self._specs = parent._settings, parent._specs

    def _other_changed(self, old: Object | None, new: Object | None) -> None:
        if (obj := new or old) and obj.metadata.name.startswith("istio-sidecar-injector"):
            self._forget(old, new)

    @property
    def in_use(self) -> bool:
        return bool(self._specs)

    def matches(self, request: Request) -> bool:
        """A quick test, which most pods of a cluster without Istio fail."""
        pod, meta = request.obj, request.obj.metadata
        if type(pod) is not Pod or request.old is not None:
            return False
        meshed = self._meshed.get(meta.namespace)
        if meshed is None:
            hooks = self._installed()
            plain = Pod("v1", "Pod", ObjectMeta(namespace=meta.namespace))
            meshed = any(hook.match_conditions for hook, _ in hooks) or self._called(plain) is not None
            self._meshed[meta.namespace] = meshed
        return meshed or INJECT in meta.labels or REVISION in meta.labels

    def settings(self, revision: str) -> Settings:
        if revision not in self._settings:
            self._settings[revision] = settings_of(self._store, revision)
        return self._settings[revision]

    def revision_for(self, pod: Pod) -> str | None:
        """The revision that would inject such a pod, if any."""
        meta = pod.metadata
        if pod.spec.host_network or meta.namespace in _IGNORED_NAMESPACES or MIRROR in meta.annotations:
            return None
        revision = self._called(pod)
        if revision is None:
            return None
        asked, rules = meta.labels.get(INJECT, meta.annotations.get(INJECT)), self.settings(revision).policy
        if asked in ("true", "false"):
            wanted = asked == "true"
        else:
            never, always = (
                any(not each.empty and each.matches(meta.labels) for each in selectors)
                for selectors in (rules.never_inject_selector, rules.always_inject_selector)
            )
            wanted = not never and (always or rules.policy == "enabled")
        return revision if wanted else None

    def _installed(self) -> list[tuple[MutatingWebhook, str]]:
        """Istio's webhooks, each with its revision."""
        if self._hooks is None:
            self._hooks = [
                (hook, each.metadata.labels.get(REVISION, "default"))
                for each in self._store.all(MutatingWebhookConfiguration)
                for hook in each.webhooks
                if _is_injector(hook)
            ]
        return self._hooks

    def _called(self, pod: Pod) -> str | None:
        """Istio's webhooks choose by their selectors where the input has them, else as its chart's do."""
        if hooks := self._installed():
            request = Request(pod)
            return next(
                (revision for hook, revision in hooks if is_selected(hook, request, self._store)), None
            )
        revision = self._asked_for(pod)
        return None if revision is None or self.is_leftover(pod) else revision

    def _asked_for(self, pod: Pod) -> str | None:
        namespace, labels = pod.metadata.namespace, pod.metadata.labels
        around = namespace_labels(namespace, self._store.get(Namespace, namespace))
        if labels.get(INJECT) == "false":
            return None
        if ENABLED in around:
            return "default" if around[ENABLED] == "enabled" else None
        asked = "default" if labels.get(INJECT) == "true" else None
        return around.get(REVISION, labels.get(REVISION, asked))

    def is_leftover(self, pod: Pod) -> bool:
        """Whether a label asks for a sidecar in a cluster that, by its dump, has no Istio to give one."""
        if self._installed() or self._asked_for(pod) is None:
            return False

        traces, namespace = traces_in(self._store.gaps), pod.metadata.namespace
        if traces.of_istio:
            return False
        around = namespace_labels(namespace, self._store.get(Namespace, namespace))
        asking = {(key, around[key]) for key in (ENABLED, REVISION) if key in around} or {
            (key, pod.metadata.labels[key]) for key in (INJECT, REVISION) if key in pod.metadata.labels
        }
        # A label that someone has just written is evidence of its own, unless the dump shows the webhooks.
        return traces.of_other_webhooks or all((namespace, *label) in traces.labels for label in asking)

    def admit(self, request: Request) -> Object | Refusal:
        """The built-in plugins run before a webhook, and again on what it has changed."""

        pod = request.obj
        assert isinstance(pod, Pod)
        meta, spec = pod.metadata, pod.spec
        revision, namespace = self.revision_for(pod), meta.namespace
        if revision is None and _MANAGED in meta.labels:
            # The Deployment that is played for a Gateway leaves the proxy's security context out.
            return replace(pod, injected_from=(*pod.injected_from, OF_A_GATEWAY))
        if revision is None or STATUS in meta.annotations:
            return pod
        key = namespace, revision, spec, *map(meta.annotations.get, ANNOTATIONS)
        if key not in self._specs:
            filled = fill_resources(default_pod(spec, namespace, self._store), namespace, self._store)
            settings, contexts = self.settings(revision), tuple[DocumentPart, ...]()
            if "gateway" not in templates_of(meta.annotations):
                contexts = (of_a_sidecar(meta.annotations.get(INTERCEPTION), settings),)
            self._specs[key] = with_sidecar(filled, meta.annotations, settings), contexts
        injected, contexts = self._specs[key]
        if isinstance(injected, Refusal):
            return injected
        labels = Labels({"security.istio.io/tlsMode": "istio"} | meta.labels)
        annotations = meta.annotations | {STATUS: "{}", REVISION: revision}
        meta = replace(meta, labels=labels, annotations=annotations)
        return replace(pod, metadata=meta, spec=injected, injected_from=(*pod.injected_from, *contexts))


def _without_sidecar(pod: Pod, mutation: Mutation) -> Mutation:
    """What other webhooks than Istio's did to a pod."""
    if STATUS not in pod.metadata.annotations:
        return mutation

    def others(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(each for each in containers if not each.name.startswith("istio-"))

    return replace(
        mutation,
        containers=others(mutation.containers),
        first_init_containers=others(mutation.first_init_containers),
        last_init_containers=others(mutation.last_init_containers),
        amounts=tuple(each for each in mutation.amounts if not each.container.startswith("istio-")),
        volumes=tuple(each for each in mutation.volumes if each.name not in EMPTY_DIRS),
        labels=Labels({key: value for key, value in mutation.labels.items() if "istio.io/" not in key}),
    )
