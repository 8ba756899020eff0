"""What remedies are derived from: one problem, in the world at the end of its run."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from msgspec.structs import replace

from bayplan.apiserver.documents import live_document
from bayplan.controllers.operated.resources import Operated
from bayplan.controllers.operated.workload import with_template
from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.controllers.workloads.progress import Progress
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.fixes.remedy import Setting, Target, nested, value_at
from bayplan.objects.codec import convert, document_of
from bayplan.objects.kinds import is_custom
from bayplan.objects.meta import Document
from bayplan.objects.paths import FieldPath, Item
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.policy import Withheld
from bayplan.results.problems import Code, Problem
from bayplan.simulation.clients.evict import Obstacle
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import current, pods_of_subject, status_of

_NO_PROGRESS = Progress(desired=1, ready=0, pending=0, updated=0)


class FixContext:
    """One problem and its subject, as they stand at the end of a run.

    It knows where the subject describes its pods, so that a remedy can read and set their fields whatever
    the subject's kind. It only reads the run: a setting is a value, which a replay applies later.
    """

    def __init__(self, run: Run, problem: Problem) -> None:
        self.run, self.problem, self.store = run, problem, run.world.store
        self.refused = problem.code is Code.OBJECT_REFUSED
        self._stored = None if self.refused else current(self.store, problem.subject)
        self.subject = self._stored or problem.subject
        self.target = Target.of(self.subject)
        self.name, self.namespace = self.subject.metadata.name, self.subject.metadata.namespace

    @cached_property
    def progress(self) -> Progress:
        return status_of(self.run.world, self._stored).progress if self._stored else _NO_PROGRESS

    @cached_property
    def pods(self) -> list[Pod]:
        if self._stored is None or isinstance(self._stored, Pod):
            return []
        return sorted(pods_of_subject(self.store, self._stored), key=lambda pod: pod.key)

    @cached_property
    def document(self) -> Document:
        if isinstance(self.subject, Operated):
            return with_template(self.run.world, self.subject, self.sample)
        return live_document(self.subject) if self._stored else document_of(self.subject)

    @cached_property
    def sample(self) -> Pod | None:
        """The pod that the problem is about, if it is about one."""
        cause = self.problem.cause
        if isinstance(cause, Unplaced):
            return cause.pods[0] if cause.pods else None
        first = cause[0] if isinstance(cause, tuple) and cause else cause
        return first if isinstance(first, Pod) else None

    @property
    def withheld(self) -> Withheld | None:
        """For a drain that a played operator's budget holds up: why."""
        cause = self.problem.cause
        first = cause[0] if isinstance(cause, tuple) and cause else None
        return first.budgets[0].withheld if isinstance(first, Obstacle) and first.budgets else None

    @cached_property
    def _template(self) -> FieldPath:
        """Where its pods are described."""
        if kind := workload_kind(self.subject):
            return kind.template_path(self.subject, self.sample)
        return () if isinstance(self.subject, Pod) else ("spec", "template")

    @cached_property
    def _holder(self) -> FixContext:
        """Of the object in which they are described, which a few workloads only refer to."""
        kind = workload_kind(self.subject) if self._stored else None
        holder = kind.template_holder(self.store, self.subject) if kind else self.subject
        return self if holder is self.subject else FixContext(self.run, replace(self.problem, subject=holder))

    @cached_property
    def spec(self) -> PodSpec:
        """Its pods' spec, as it is written."""
        return convert(self.written() or {}, PodSpec)

    def written(self, *path: str | Item) -> Any:
        """A field of its pods' spec."""
        return value_at(self._holder.document, (*self._template, "spec", *path))

    def pod_setting(self, value: object, *path: str | Item) -> Setting:
        return self._holder.setting((*self._template, "spec", *path), value)

    def pod_metadata(self, value: str, field: str, key: str) -> Setting:
        return self._holder.setting((*self._template, "metadata", field, key), value)

    def setting(self, path: FieldPath, value: object) -> Setting:
        """A value for a field of the subject, in the form of patch that its kind takes."""
        if not is_custom(self.target.group_kind):
            return Setting(self.target, path, value)
        # A JSON patch counts items, and adds a field only to a parent that is there.
        holder: Any = self.document
        steps = []
        for depth, step in enumerate(path, 1):
            inner = value_at(holder, (step,))
            if inner and isinstance(step, Item):
                step = step._replace(place=holder.index(inner))
            steps.append(step)
            below = path[depth:]
            if inner is None and below and not any(isinstance(each, Item) for each in (step, *below)):
                return Setting(self.target, tuple(steps), nested({below: value}))
            holder = inner
        return Setting(self.target, tuple(steps), value)

    def list_settings(self, path: FieldPath, key: str, changes: dict[int, Document]) -> tuple[Setting, ...]:
        """Change fields of the items at some indexes of a list that patches merge by `key`."""
        items = self.written(*path)
        keys = [item.get(key) for item in items]
        if len(set(keys)) == len(keys) and not any(key in fields for fields in changes.values()):
            return tuple(
                self.pod_setting(value, *path, Item(key, keys[index]), name)
                for index, fields in changes.items()
                for name, value in fields.items()
            )
        # A patch cannot name an item whose key repeats or changes.
        changed = (item | changes.get(index, {}) for index, item in enumerate(items))
        whole = [{name: value for name, value in item.items() if value is not None} for item in changed]
        directives = [] if is_custom(self._holder.target.group_kind) else [{"$patch": "replace"}]
        return (self.pod_setting([*whole, *directives], *path),)
