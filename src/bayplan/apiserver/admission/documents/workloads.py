"""Validation of the documents of pods, workloads and claims."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from bayplan.apiserver.admission.plugin import AdmissionPlugin
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.validation.metadata import owner_reference_problems
from bayplan.apiserver.validation.names import dns_label
from bayplan.apiserver.validation.problems import FieldError, made_by, under
from bayplan.apiserver.whole_pods import Rewritten
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import MAX_TEMPLATES, DocumentPart, Object, Origin
from bayplan.objects.pods import Pod, Volume
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import Job, StatefulSet, Workload
from bayplan.versions.admission import VALIDATES_STATEFUL_TEMPLATES
from bayplan.versions.gates import IMAGE_VOLUME
from bayplan.versions.spans import Gate

if TYPE_CHECKING:
    from bayplan.apiserver.admission.documents.clear_annotations import ClearAnnotations

_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"


class WorkloadValidation(AdmissionPlugin):
    """Refuses what is wrong in the fields of pods, their templates and their workloads that no view holds.

    A template is checked once, where the API server first sees it: in its workload, or in the pods that an
    operator makes from it. Hand-written pods of the cluster are left to the checks of their views.
    """

    def field_errors(self, request: Request) -> Iterable[FieldError]:
        obj = request.obj
        problems = self._of_document(request)
        if problems:
            problems = self._of_this_cluster(problems)
        if request.sender == "user" and obj.metadata.owner_references:
            before = set(owner_reference_problems(request.old.metadata) if request.old else ())
            return [
                *problems,
                *(each for each in owner_reference_problems(obj.metadata) if each not in before),
            ]
        return problems

    def _of_this_cluster(self, problems: Sequence[FieldError]) -> list[FieldError]:
        """A gate counts as on if a dumped workload is valid only by it, unless it was set explicitly."""
        release, given = self.release, dict(self.release.feature_gates)
        found = made_by(release.has, problems)
        if not (lacked := {gate for gate in _lacked(found) if gate.name not in given}):
            return found
        shown = lacked & self._shown
        standing = made_by(lambda behaviour: behaviour in shown or release.has(behaviour), problems)
        return [each._replace(needs=()) for each in standing]

    @cached_property
    def _shown(self) -> set[Gate]:
        shown: set[Gate] = set()
        for obj in self.store.gaps.loaded:
            if obj.from_cluster and isinstance(obj, Workload):
                problems = self._problems(obj, obj, is_new=False)
                # What is at fault with the gate too says nothing about it.
                always = {each.path for each in problems if all(is_on for _, is_on in each.needs)}
                shown |= _lacked(
                    each for each in made_by(self.release.has, problems) if each.path not in always
                )
        return shown

    def _of_document(self, request: Request) -> Sequence[FieldError]:
        obj, old, sender = request
        if isinstance(obj, Pod):
            if sender == "loading":
                return ()
            if obj.origin is None:
                return self._of_made_pod(obj)
        elif not isinstance(obj, Workload | PersistentVolumeClaim) or self._is_copied(request):
            return ()
        problems = self._problems(obj, obj, is_new=old is None)
        if not problems or old is None:
            return problems
        # What an older release or a feature gate let in may stay, and may move within its list.
        tolerated = set(map(_anywhere, self._problems(old, obj, is_new=False)))
        return [problem for problem in problems if _anywhere(problem) not in tolerated]

    def _of_made_pod(self, pod: Pod) -> Sequence[FieldError]:
        """An operator's Job has only a view, and older releases do not read a StatefulSet's template."""
        owner = self.store.owner(pod, pod.metadata.controller)
        if isinstance(owner, StatefulSet) and not self.release.has(VALIDATES_STATEFUL_TEMPLATES):
            return [
                *self._problems(pod, pod, is_new=True),
                *(_of_subdomain(owner.origin) if owner.origin else ()),
            ]
        is_rewritten = isinstance(pod.template, DocumentPart) and isinstance(pod.template.whole, Rewritten)
        if is_rewritten or not isinstance(owner, Workload) or (isinstance(owner, Job) and owner.template):
            return self._problems(pod, pod, is_new=True)
        if pod.spec.volumes and pod.template and self.release.has(IMAGE_VOLUME):
            return [*_of_images(pod.template), *self._only_in_pods(pod)]
        return self._only_in_pods(pod)

    def _problems(self, obj: Object, sent: Object, *, is_new: bool) -> Sequence[FieldError]:
        """Behind a snapshot, it is read with the clear values of the manifest that `sent` comes from."""
        if isinstance(obj, Pod) and (written := obj.origin or obj.template):
            return _of_pod(written, tuple(self._annotations(obj).items()), obj.spec.volumes, is_new)
        if obj.origin is None:
            return ()
        from bayplan.apiserver.validation.pod_templates.workloads import DOCUMENTS
        from bayplan.snapshot.unsealing import clear_values, unsealed

        clear = clear_values(sent, self.store.gaps.snapshot)
        return list(DOCUMENTS[obj.group_kind](unsealed(obj.origin.document(), clear)))

    def _only_in_pods(self, pod: Pod) -> Sequence[FieldError]:
        """What a template may have and its pods may not, in the fields that no view holds."""
        annotations = pod.metadata.annotations
        if (
            not annotations
            or pod.template is None
            or not any(key.startswith(_APP_ARMOR) for key in annotations)
        ):
            return ()
        profiles = (entry for entry in self._annotations(pod).items() if entry[0].startswith(_APP_ARMOR))
        return _of_profiles(pod.template, tuple(profiles))

    def _annotations(self, pod: Pod) -> dict[str, str]:
        return self._clear.of(pod) if self.store.gaps.snapshot else pod.metadata.annotations

    @cached_property
    def _clear(self) -> ClearAnnotations:
        from bayplan.apiserver.admission.documents.clear_annotations import ClearAnnotations

        return ClearAnnotations(self.store)

    def _is_copied(self, request: Request) -> bool:
        """Whether a controller makes it from a part of a workload, as a Deployment does a ReplicaSet."""
        obj = request.obj
        owner = self.store.owner(obj, obj.metadata.controller)
        return request.sender == "controller" and isinstance(owner, Workload)


def _lacked(problems: Iterable[FieldError]) -> set[Gate]:
    """The gates that would lift them."""
    return {gate for each in problems for gate, is_on in each.needs if isinstance(gate, Gate) and not is_on}


def _anywhere(problem: FieldError) -> tuple[object, ...]:
    return (*(step for step in problem.path if not isinstance(step, int)), problem.text)


@lru_cache(maxsize=MAX_TEMPLATES)
def _of_subdomain(stateful_set: Origin) -> tuple[FieldError, ...]:
    """Its pods have its `serviceName` for that."""
    from bayplan.apiserver.validation.pod_templates.checks import part, spelt, text

    name = text(part(stateful_set.document(), "spec"), "serviceName")
    return tuple(under(spelt(dns_label)(name), "spec", "subdomain")) if name else ()


@lru_cache(maxsize=MAX_TEMPLATES)
def _of_images(template: Origin) -> tuple[FieldError, ...]:
    from bayplan.apiserver.validation.pod_templates.checks import each, fields
    from bayplan.apiserver.validation.pod_templates.volumes import IMAGE_IN_POD

    return tuple(fields(spec=fields(volumes=each(IMAGE_IN_POD)))(template.document()))


@lru_cache(maxsize=MAX_TEMPLATES)
def _of_profiles(template: Origin, annotations: tuple[tuple[str, str], ...]) -> tuple[FieldError, ...]:
    from bayplan.apiserver.validation.pod_templates.annotations import app_armor_problems
    from bayplan.apiserver.validation.pod_templates.checks import part

    return tuple(under(app_armor_problems(dict(annotations), part(template.document(), "spec")), "spec"))


@lru_cache(maxsize=1024)
def _of_pod(
    written: Origin, annotations: tuple[tuple[str, str], ...], volumes: tuple[Volume, ...], is_new: bool
) -> tuple[FieldError, ...]:
    """`volumes` are those of its view, which has what webhooks and its operator have added."""
    from bayplan.apiserver.validation.pod_templates.checks import part, parts, text
    from bayplan.apiserver.validation.pod_templates.pods import pod_problems

    spec = part(written.document(), "spec")
    own = {text(volume, "name"): volume for volume in parts(spec, "volumes")}
    # A StatefulSet's claim takes the place of the template's volume of that name.
    added = [
        to_builtins(volume)
        for volume in volumes
        if volume.name not in own
        or (volume.persistent_volume_claim and own[volume.name].get("persistentVolumeClaim") is None)
    ]
    return tuple(pod_problems(dict(annotations), spec, added, is_new=is_new))
