"""Which labels and annotations decide what a webhook does.

The catalog says so for the webhooks that it knows. For the others it is inferred: from a webhook's selectors
and name, and from which of the running pods it has changed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from bayplan.apiserver.admission.webhooks.catalog import Catalog, is_off, matches_any
from bayplan.apiserver.admission.webhooks.installed import Hook, Marks
from bayplan.objects.policy import NAMESPACE_NAME

Mark = tuple[str, str]

# Keys that name an object or its revision, or that are Kubernetes' own.
_INERT = re.compile(
    r"(app|name|version|component|tier|k8s-app|job-name|controller-uid"
    r"|pod-template-\w+|controller-revision-hash|checksum.*|.*(-checksum|-hash|-sha))"
    r"|(.*\.)?(app|apps|batch|kubectl|statefulset|deployment|pod-security)\.kubernetes\.io/.*"
    r"|kubernetes\.io/.*|bayplan/.*|deprecated\.daemonset\.template\.generation"
)
_ON = frozenset(("true", "enabled", "enable", "on", "yes"))
_ABOUT_INJECTION = re.compile(r"inject|sidecar", re.IGNORECASE)
_ABOUT_SIZE = re.compile(r"cpu|mem|gpu|resources|requests|limits|size|profile", re.IGNORECASE)
_ABOUT_A_RESOURCE = re.compile(r"cpu|memory", re.IGNORECASE)
_ABOUT_SKIPPING = re.compile(r"skip|ignore|disable|exclude", re.IGNORECASE)
# Many programs' names end in these.
_SHARED_DOMAINS = ("k8s.io", "kubernetes.io", "kb.io", "x-k8s.io", "amazonaws.com", "google.com")
# In place of a value, where only the key counts.
_ANY = "*"


def inert_keys(catalog: Catalog) -> Callable[[str], bool]:
    """A test for the keys that opt in to no webhook but one for which the catalog lists them."""
    return cache(lambda key: _INERT.fullmatch(key) is not None or catalog.is_foreign(key))


def looks_like_a_switch(key: str, value: str) -> bool:
    return value.lower() in _ON or (_ABOUT_INJECTION.search(key) is not None and not is_off(value))


def _may_be_a_first_switch(key: str, marks: Marks) -> bool:
    """A label such as `canary=true` is for selectors, unless a webhook's own selector names it."""
    is_plain_label = key in marks.labels and "/" not in key and marks[key].lower() == "true"
    if is_plain_label and "enable" not in key.lower() and not _ABOUT_INJECTION.search(key):
        return False
    return looks_like_a_switch(key, marks[key])


def opt_outs(marks: Marks) -> set[Mark]:
    """Those that look as if they turned a webhook off."""
    return {
        (key, value)
        for key, value in marks.items()
        if (is_off(value) and (_ABOUT_INJECTION.search(key) or "enable" in key.lower()))
        or (value.lower() in _ON and _ABOUT_SKIPPING.search(key))
    }


def sizes(marks: Marks, opt_ins: Iterable[Mark]) -> set[Mark]:
    """Those that look as if they sized a sidecar: by an opt-in's prefix, or by naming an amount."""
    prefixes = {key.rpartition("/")[0] for key, _ in opt_ins} - {""}
    return {
        (key, value)
        for key, value in marks.items()
        if (key.rpartition("/")[0] in prefixes and _ABOUT_SIZE.search(key.rpartition("/")[2]))
        or (_ABOUT_A_RESOURCE.search(key) and value[:1].isdigit())
    }


def _shares_domain(hook: Hook, key: str) -> bool:
    domain = ".".join(hook.name.split(".")[-2:])
    prefix = key.rpartition("/")[0]
    return "." in domain and domain not in _SHARED_DOMAINS and f".{prefix}".endswith(f".{domain}")


def _is_selected_on(hook: Hook, key: str) -> bool:
    if hook.spec is None:
        return False
    rules = (*hook.spec.namespace_selector.requirements, *hook.spec.object_selector.requirements)
    conditions = (each.expression for each in hook.spec.match_conditions)
    return any(rule.key == key and rule.operator in ("In", "Exists") for rule in rules) or any(
        f"'{key}'" in text or f'"{key}"' in text for text in conditions
    )


def declared_opt_ins(hook: Hook, marks: Marks, is_inert: Callable[[str], bool]) -> Iterator[Mark]:
    """Those that the catalog, or the webhook's own configuration, points to."""
    rules = hook.spec.namespace_selector.requirements if hook.spec and marks.unread_namespace else ()
    if not hook.has_listed_opt_ins and any(
        rule.key != NAMESPACE_NAME and rule.operator in ("In", "Exists") for rule in rules
    ):
        # Only its own pods show whether a namespace has the labels.
        yield NAMESPACE_NAME, marks.unread_namespace
    for key, value in marks.items():
        if hook.known is not None and hook.has_listed_opt_ins:
            if matches_any(key, hook.known.opt_ins):
                yield key, value
        elif not is_inert(key) and (
            _is_selected_on(hook, key)
            or (
                _shares_domain(hook, key)
                and (looks_like_a_switch(key, value) or is_off(value) or _ABOUT_SIZE.search(key))
            )
        ):
            yield key, value


class OptIn(NamedTuple):
    """A label or an annotation by which an object differs from the examples."""

    key: str
    is_label: bool
    # A label's value. Empty for an annotation, whose value may be secret.
    value: str
    # False where only the examples have it.
    is_held: bool


def opt_in(key: str, marks: Marks, example: Marks) -> OptIn:
    if key == NAMESPACE_NAME and marks.unread_namespace:
        return OptIn(key, True, marks.unread_namespace, True)
    holder = marks if key in marks else example
    is_label = key in holder.labels
    return OptIn(key, is_label, holder[key] if is_label else "", key in marks)


class Sample(NamedTuple):
    """An object that the webhooks have seen."""

    workload: str
    marks: Mapping[str, str]
    # What they changed, as `Mutation.outline` gives it.
    changes: frozenset[object]


class InferredOptIns:
    """What the objects that were sent to some webhooks show of the keys that those heed."""

    def __init__(
        self, hooks: Sequence[Hook], samples: Sequence[Sample], is_inert: Callable[[str], bool]
    ) -> None:
        self.is_inert = is_inert
        self._hooks = [hook for hook in hooks if not hook.has_listed_opt_ins]
        self._seen: set[Mark] = set()
        self._deciding: set[Mark] = set()
        if not self._hooks:
            return
        marks = [_with_any_values(each.marks, is_inert) for each in samples]
        holders: dict[Mark, set[int]] = {}
        changed: dict[object, set[int]] = {}
        for place, sample in enumerate(samples):
            for mark in marks[place]:
                holders.setdefault(mark, set()).add(place)
            for change in sample.changes:
                changed.setdefault(change, set()).add(place)
        self._seen = set(holders)
        for places in {frozenset(each) for each in changed.values()}:
            # The marks that exactly the changed objects have.
            found = [mark for mark in marks[min(places)] if holders[mark] == places]
            if switches := [mark for mark in found if mark[1] != _ANY and looks_like_a_switch(*mark)]:
                self._deciding.update(switches)
            elif len(places) < len(samples):
                # One workload's own value, such as its commit, tells it from the rest by chance.
                several = len({samples[place].workload for place in places}) > 1
                self._deciding.update(mark for mark in found if several or mark[1] == _ANY)

    @property
    def has_webhooks(self) -> bool:
        """Whether any of the webhooks may heed keys that the catalog does not list."""
        return bool(self._hooks)

    def among(self, marks: Marks) -> Iterator[Mark]:
        """Those that set changed objects apart from the rest, and those that are new and may opt in."""
        if not self._hooks:
            return
        yield from self._deciding.intersection(_with_any_values(marks, self.is_inert))
        for key, value in marks.items():
            is_new_switch = (key, value) not in self._seen and _may_be_a_first_switch(key, marks)
            is_new_key = (key, _ANY) not in self._seen and any(
                _shares_domain(each, key) for each in self._hooks
            )
            if (is_new_switch or is_new_key) and not self.is_inert(key):
                yield key, value


def _with_any_values(marks: Mapping[str, str], is_inert: Callable[[str], bool]) -> set[Mark]:
    return {mark for key, value in marks.items() if not is_inert(key) for mark in ((key, value), (key, _ANY))}
