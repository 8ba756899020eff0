"""A change that might help, as a plain value that can be pickled."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from bayplan.objects.codec import view
from bayplan.objects.meta import Document, Object
from bayplan.objects.paths import FieldPath, Item
from bayplan.simulation.question import Change, Delivery, Drain, Outage, Patch, Question
from bayplan.wording import count

T = TypeVar("T")

_MOST_STEPS = 128


class Harm(IntEnum):
    """What a remedy costs, the least first."""

    NOTHING = 0
    # A rule is narrowed to what it was meant for.
    TECHNICALITY = 1
    SPARE_POD = 2
    # Fewer pods serve for a while, or a namespace may use more.
    MARGIN = 3
    LOOSER_RULE = 4
    SMALLER_PODS = 5
    MACHINES = 6
    RULE_DROPPED = 7
    DOWNTIME = 8
    LOSS = 9


class Target(NamedTuple):
    """The object that a remedy patches or deletes."""

    group_kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Target:
        return cls(obj.group_kind, obj.metadata.namespace, obj.metadata.name)

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def reference(self) -> str:
        """As `--patch` and `--delete` take it."""
        return f"{self.group_kind.rstrip('.')}/{self.key}"


class Setting(NamedTuple):
    """A value for one field of an object."""

    target: Target
    path: FieldPath
    # None removes the field.
    value: object


class Hazard(NamedTuple):
    """A cost that a fix states in its first words, or for which it is not offered at all."""

    # A clause about the fix: "takes X down". If it is barred, what it would do: "break the quorum of X".
    words: str
    is_barred: bool = False


class Remedy(Struct, frozen=True):
    """One change that might clear a finding, and the words that offer it.

    It is only a proposal, which a replay has to prove. It holds nothing of a run, so it can go to a
    worker.
    """

    # No two fixes of a finding have the same families, and no fix has one family and topic twice.
    family: str
    topic: str
    harm: Harm
    # A clause in the imperative, and a clause that follows "Gives up:".
    summary: str
    gives_up: str
    settings: tuple[Setting, ...] = ()
    objects: tuple[Document, ...] = ()
    deletes: tuple[Target, ...] = ()
    # Options of `drain` or `fail`, or of how the change is shipped, under the names of their fields.
    flags: tuple[tuple[str, Any], ...] = ()
    # Whether `gives_up` only says that nothing is lost.
    lossless: bool = False
    # For a bound that lies outside the cluster: a group's name and how many nodes it may gain, as with --max.
    most_added: tuple[tuple[str, int], ...] = ()
    # The guard sets these. `others` are the refs of the workloads that it edits, but for the finding's own.
    hazard: Hazard | None = None
    others: tuple[str, ...] = ()
    # Whether it comes after the fixes that edit no other workload.
    is_intrusive: bool = False


# One idea in growing strengths, such as one, two or three nodes. The search finds the mildest that works.
Escalation = Sequence[Remedy]
# Remedies that are made together, as one fix.
Bundle = tuple[Remedy, ...]


def thinned(steps: Sequence[T]) -> list[T]:
    """As many as an escalation should have, evenly spaced, with both ends."""
    if len(steps) <= _MOST_STEPS:
        return list(steps)
    return [steps[place * (len(steps) - 1) // (_MOST_STEPS - 1)] for place in range(_MOST_STEPS)]


def overlap(one: Remedy, other: Remedy) -> bool:
    """Whether two remedies set the same field."""
    return any((a.target, a.path) == (b.target, b.path) for a in one.settings for b in other.settings)


def settings_by_target(remedies: Iterable[Remedy]) -> dict[Target, dict[FieldPath, object]]:
    """The fields that some remedies set, by object.

    A later remedy was derived with the earlier ones made, so its value stands for both.
    """
    found: dict[Target, dict[FieldPath, object]] = {}
    for remedy in remedies:
        for target, path, value in remedy.settings:
            found.setdefault(target, {})[path] = value
    return found


def nested(values: dict[FieldPath, object]) -> Document:
    """The fields as one document, which is also their strategic merge patch."""
    root: Document = {}
    for path, value in values.items():
        holder: Any = root
        for step, following in pairwise(path):
            if isinstance(step, Item):
                if item_at(holder, step) is None:
                    holder.append({step.key: step.value})
                holder = item_at(holder, step)
            else:
                holder = holder.setdefault(step, [] if isinstance(following, Item) else {})
        holder[path[-1]] = value
    return root


def patch_of(values: dict[FieldPath, object]) -> Document | list[Document]:
    """A merge patch that sets the fields, or a JSON patch if a path counts the items of a list."""
    if not any(isinstance(step, Item) and step.place is not None for path in values for step in path):
        return nested(values)
    return [
        {"op": "remove", "path": _pointer(path)}
        if value is None
        else {"op": "add", "path": _pointer(path), "value": value}
        for path, value in values.items()
    ]


def _pointer(path: FieldPath) -> str:
    steps = (
        step.place if isinstance(step, Item) else step.replace("~", "~0").replace("/", "~1") for step in path
    )
    return "".join(f"/{step}" for step in steps)


def item_at(items: object, step: Item) -> Document | None:
    listed = items if isinstance(items, list) else ()
    return next(
        (each for each in listed if isinstance(each, dict) and each.get(step.key) == step.value), None
    )


def value_at(document: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(step, Item):
            document = item_at(document, step)
        else:
            document = document.get(step) if isinstance(document, dict) else None
    return document


def about_machines(number: int) -> str:
    """What a fix that adds so many nodes gives up."""
    return f"it takes {count(number, 'more machine')}, which you have to provide"


def flags_of(remedies: Iterable[Remedy]) -> dict[str, Any]:
    return {name: value for remedy in remedies for name, value in remedy.flags}


def with_remedies(question: Question, remedies: Sequence[Remedy]) -> Question:
    """The question as it is asked with the fix's objects as one more -f, and its arguments appended."""
    objects = [view(document) for remedy in remedies for document in remedy.objects]
    patches = [
        Patch(target.reference, patch_of(each)) for target, each in settings_by_target(remedies).items()
    ]
    deletes = [target.reference for remedy in remedies for target in remedy.deletes]
    most_added = [each for remedy in remedies for each in remedy.most_added]
    if objects or patches or deletes or most_added:
        given = question.change or Change()
        change = replace(
            given,
            objects=(*given.objects, *objects),
            patches=(*given.patches, *patches),
            deletes=(*given.deletes, *deletes),
            most_added=(*given.most_added, *most_added),
        )
        question = replace(question, change=change)
    action, flags = question.action, flags_of(remedies)
    shipping = {name: flags.pop(name) for name in Delivery.__struct_fields__ if name in flags}
    if shipping and question.change:
        delivery = replace(question.change.delivery, **shipping)
        question = replace(question, change=replace(question.change, delivery=delivery))
    if isinstance(action, Drain) and flags:
        own = {name: flags.pop(name) for name in Drain.__struct_fields__ if name in flags}
        action = replace(action, options=replace(action.options, **flags), **own)
    elif isinstance(action, Outage):
        action = replace(action, **flags)
    return replace(question, action=action)
