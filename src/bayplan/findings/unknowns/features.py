"""Features that a release has, that the input uses, and that bayplan does not play."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from bayplan.apiserver.admission.gated_fields.table import POD_SPEC_PATHS
from bayplan.apiserver.documents import field_at
from bayplan.findings.unknowns.feature_table import FEATURES, POD_SPEC, UnplayedFeature
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document, Object
from bayplan.objects.pods import Pod
from bayplan.simulation.subjects import subject_of
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.versions import Release


class UnplayedFeatures:
    """The rows of `FEATURES` that concern one cluster. It never changes."""

    def __init__(self, release: Release, loaded: Sequence[Object]) -> None:
        self._loaded = loaded
        self._programs = dict.fromkeys((release, release.of_scheduler, release.of_controllers))
        self._in_force = [each for each in FEATURES if self._is_in_force(each)]
        known = release.kubelet_gates.defaults
        self._possible = [
            each for each in FEATURES if each in self._in_force or (each.shows_gate and each.gate in known)
        ]

    def _is_in_force(self, feature: UnplayedFeature) -> bool:
        return any(
            gates.is_on(feature.gate, dict(program.feature_gates)) == feature.when
            for program in self._programs
            if feature.gate in (gates := program.kubelet_gates).defaults
        )

    def set_gates(self) -> Iterator[Unknown]:
        """The gates that the control plane sets against their defaults, and that nothing here reads."""
        for program in self._programs:
            for name, enabled in program.feature_gates:
                from bayplan.versions.modelled import modelled_gates

                if name not in modelled_gates() and enabled != program.kubelet_gates.is_on(name, {}):
                    reason = f"the control plane turns it {'on' if enabled else 'off'}"
                    yield Unknown(f"FeatureGate/{name}", reason, Cause.NOT_PLAYED)

    def affecting(self, store: Store, written: Iterable[Object], made: Iterable[Pod]) -> Iterator[Unknown]:
        """For the objects that a question has stored, and one of each controller's new pods."""
        kinds = {each.kind for each in self._possible}
        for obj in written:
            if obj.group_kind in kinds:
                rows = [each for each in self._possible if each.kind == obj.group_kind]
                yield from self._unknowns(obj, document_of(obj), rows)
        rows = [each for each in self._possible if each.kind == POD_SPEC]
        for pod in made:
            if concerning := [each for each in rows if each.concerns(pod.spec)]:
                document = pod.template.document() if pod.template else document_of(pod)
                for unknown in self._unknowns(pod, document.get("spec"), concerning):
                    yield unknown._replace(object=subject_of(store, pod).ref)

    def rescuing(self, subject: Object) -> Iterator[Unknown]:
        """Why the real cluster may not have a problem of this object, which may have been refused."""
        kind = subject.group_kind
        rows = [each for each in self._in_force if each.may_rescue]
        if own := [each for each in rows if each.kind == kind]:
            yield from self._unknowns(subject, document_of(subject), own)
        if kind in POD_SPEC_PATHS and (of_pods := [each for each in rows if each.kind == POD_SPEC]):
            yield from self._unknowns(subject, field_at(document_of(subject), *POD_SPEC_PATHS[kind]), of_pods)

    def _unknowns(self, obj: Object, document: Any, rows: list[UnplayedFeature]) -> Iterator[Unknown]:
        for row in rows:
            values = _uses(row, document)
            if values and row.is_proved_by_running:
                proved = list(self._of_running_pods(row))
                values = [each for each in values if each not in proved]
            if values:
                state = "" if row.when else " is off"
                reason = f"{row.does}, which bayplan does not play (the feature gate {row.gate}{state})"
                yield Unknown(obj.ref, reason, Cause.NOT_PLAYED)

    def _of_running_pods(self, row: UnplayedFeature) -> Iterator[Any]:
        pods = (obj for obj in self._loaded if type(obj) is Pod and obj.ready and row.concerns(obj.spec))
        for pod in {pod.metadata.controller or pod.key: pod for pod in pods}.values():
            yield from _uses(row, document_of(pod).get("spec"))


def _uses(row: UnplayedFeature, document: Document | None) -> list[Any]:
    found = (value for path in row.paths.split() for value in _values(document, path.split(".")))
    return [use for value in found if (use := row.use(value))]


def _values(value: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield value
    elif steps[0] == "*" and isinstance(value, list):
        for item in value:
            yield from _values(item, steps[1:])
    elif isinstance(value, dict):
        for name in steps[0].split("|"):
            if value.get(name) is not None:
                yield from _values(value[name], steps[1:])
