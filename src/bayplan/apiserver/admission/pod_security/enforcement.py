"""Holding one pod to a standard, and weighing the result against what the cluster shows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from bayplan.apiserver.admission.plugin import AdmissionPlugin
from bayplan.apiserver.admission.pod_security.checks import Violation, hidden_profiles, violations
from bayplan.apiserver.admission.pod_security.evidence import Shown, breaches_of, flaws_of, shown_by
from bayplan.apiserver.admission.pod_security.levels import REASON, Standard
from bayplan.apiserver.admission.pod_security.refusal import Breach, Insecure
from bayplan.apiserver.admission.presence.loaded import admitted_pods, described_by
from bayplan.apiserver.admission.webhooks.examples import workload_of
from bayplan.apiserver.whole_pods import Injected, whole_spec
from bayplan.objects.meta import MAX_TEMPLATES, DocumentPart, Origin
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.policy import Namespace
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause, Unknown
from bayplan.versions import Release
from bayplan.wording import listing


def refusal_under(standard: Standard, pod: Pod, store: Store, release: Release) -> Insecure | None:
    """By the standard alone. None too for a pod of which only the view is known."""
    described = described_by(pod, store)
    if described is None:
        return None
    annotations = tuple(each for each in described.metadata.annotations.items() if ".security." in each[0])
    written = described.template, described.origin, described.injected_from
    if not (found := _violations(*written, described.spec, annotations, standard, release)):
        return None
    meta, breaches = pod.metadata, breaches_of(found)
    listed = ", ".join(map(str, found))
    return Insecure(
        f'pods "{meta.name}" is forbidden: violates PodSecurity "{standard}": {listed}',
        REASON,
        (f"Namespace/{meta.namespace}",),
        ("spec",),
        is_about_blanks=all(each.found is None for each in breaches),
        standard=standard,
        breaches=breaches,
    )


@lru_cache(maxsize=MAX_TEMPLATES)
def _violations(
    template: DocumentPart | None,
    origin: Origin | None,
    injected_from: tuple[DocumentPart, ...],
    spec: PodSpec,
    annotations: tuple[tuple[str, str], ...],
    standard: Standard,
    release: Release,
) -> Sequence[Violation]:
    whole = whole_spec(Pod(origin=origin, spec=spec, template=template, injected_from=injected_from)) or {}
    # A pod that stands for a new one may have been debugged since.
    return violations(whole | {"ephemeralContainers": []}, dict(annotations), standard, release)


def enforce(pod: Pod, standard: Standard, plugin: AdmissionPlugin) -> Insecure | None:
    """The refusal of a pod, unless running pods show that the real cluster lets such a one in."""
    store = plugin.store
    refusal = refusal_under(standard, pod, store, plugin.release)
    if refusal is None:
        _note_hidden_profiles(pod, plugin)
        return None
    shown = shown_by(store, plugin.release)
    if sentence := _why_admitted(pod, refusal, shown, store):
        plugin.ledger.note(pod, Assumption(sentence, Cause.NOT_PLAYED), REASON)
        return None
    return replace(refusal, unless=_doubt(pod, refusal.breaches, shown))


def _why_admitted(pod: Pod, refusal: Insecure, shown: Shown, store: Store) -> str:
    namespace = pod.metadata.namespace
    exemption = shown.exemption(namespace)
    if exemption and exemption.is_dated:
        # A user or a runtime class can be exempt too.
        example = exemption.pod
        is_alike = example.spec.runtime_class_name == pod.spec.runtime_class_name
        if is_alike and example.metadata.controller and pod.metadata.controller:
            return f"The namespace {namespace} is taken to be exempt from Pod Security, as {example.ref} was."
    flaws = flaws_of(refusal.breaches)
    added = {name for part in pod.injected_from for name in _containers(part)}
    if not shown.still_has_its_webhooks(store) or any(each.container in added for each in refusal.breaches):
        return ""
    for each in shown.mended_in(namespace):
        if flaws <= each.flaws:
            return f"Admission is taken to mend new pods for Pod Security, as it did {each.pod.ref}."
    return ""


def _containers(part: DocumentPart) -> list[str]:
    return [each["name"] for each in part.document()["spec"]["containers"]]


def _doubt(pod: Pod, breaches: Sequence[Breach], shown: Shown) -> Unknown | None:
    namespace = pod.metadata.namespace
    if exemption := shown.exemption(namespace):
        reason = f"it may be exempt from Pod Security, since {exemption.pod.ref} violates its level and runs"
        return Unknown(f"Namespace/{namespace}", reason, Cause.NOT_PLAYED)
    for part in pod.injected_from:
        guess = part.whole.guess if isinstance(part.whole, Injected) else None
        if guess and all(each.container in _containers(part) for each in breaches):
            return guess
    if all(each.is_in_context for each in breaches) and (example := shown.any_mended):
        reason = (
            f"admission has changed the security contexts of {example.ref}, and may mend those of new pods"
        )
        return Unknown(f"Namespace/{namespace}", reason, Cause.WEBHOOK)
    return None


def _note_hidden_profiles(pod: Pod, plugin: AdmissionPlugin) -> None:
    """A running pod has its annotation's profile in a field too, so one with an equal digest settles it."""
    annotations = pod.metadata.annotations
    for key in hidden_profiles(annotations):
        running = admitted_pods(plugin.store, pod.metadata.namespace)
        alike = (each for each in running if each.metadata.annotations.get(key) == annotations[key])
        example = next(alike, None)
        if example is None or refusal_under(Standard("baseline"), example, plugin.store, plugin.release):
            reason = f"Pod Security reads the annotation {key}, of which the snapshot has only a digest"
            plugin.ledger.note(pod, Unknown(pod.ref, reason, Cause.DIGEST), REASON)


def note_existing_pods(namespace: Namespace, standard: Standard, plugin: AdmissionPlugin) -> None:
    """A new level ends no pod, so the answer says whose replacements it would refuse."""
    store = plugin.store
    pods = {workload_of(each, store): each for each in admitted_pods(store, namespace.key)}
    if refs := sorted(
        ref for ref, pod in pods.items() if refusal_under(standard, pod, store, plugin.release)
    ):
        sentence = (
            f"Running pods of {listing(refs, 2)} violate the Pod Security level {standard}."
            " They keep running, and new ones like them are refused."
        )
        plugin.ledger.note(namespace, Assumption(sentence, Cause.NOT_PLAYED), REASON)
