"""Reads a document for validation, as the API server's decoder would, and words what is wrong in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from bayplan.apiserver.validation import problems
from bayplan.apiserver.validation.names import Grammar, spelling
from bayplan.apiserver.validation.problems import FieldError, MapKey, Problems
from bayplan.apiserver.validation.selectors import selector_problems
from bayplan.objects.codec import convert
from bayplan.objects.meta import Path
from bayplan.objects.selectors import LabelSelector
from bayplan.snapshot.digests import is_digest


class FieldAt:
    """One field of a document, with its path. It is true if it is set to something other than zero.

    Any field can be asked for. One that is absent, null or of another type reads as its type's zero.
    The checks find nothing wrong with a snapshot's digest, since the value behind it is not known.
    """

    __slots__ = ("path", "value")

    def __init__(self, value: Any, path: Path = ()) -> None:
        self.value, self.path = value, path

    def __getitem__(self, name: str) -> FieldAt:
        return FieldAt(self.mapping.get(name), (*self.path, name))

    def __iter__(self) -> Iterator[FieldAt]:
        """The items of a list."""
        for index, item in enumerate(self.value if isinstance(self.value, list) else ()):
            yield FieldAt(item, (*self.path, index))

    def __bool__(self) -> bool:
        return bool(self.value)

    def key(self, name: str) -> FieldAt:
        """An entry of a map."""
        return self[MapKey(name)]

    def entries(self) -> Iterator[tuple[str, FieldAt]]:
        return ((str(name), FieldAt(item, (*self.path, MapKey(name)))) for name, item in self.mapping.items())

    def otherwise(self, default: object) -> FieldAt:
        """With the default of a field that is left out or empty."""
        return self if self else FieldAt(default, self.path)

    @property
    def is_given(self) -> bool:
        """Whether it is there at all, if only as zero."""
        return self.value is not None

    @property
    def is_digest(self) -> bool:
        return is_digest(self.value)

    @property
    def mapping(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self]

    @property
    def number(self) -> int:
        value = self.value
        return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else 0

    def invalid(self, detail: str) -> FieldError:
        return problems.invalid(self.value, detail, *self.path)

    def invalid_as(self, shown: object, detail: str) -> FieldError:
        return problems.invalid(shown, detail, *self.path)

    def missing(self, detail: str = "") -> FieldError:
        return problems.required(detail, *self.path)

    def forbidden(self, detail: str) -> FieldError:
        return problems.forbidden(detail, *self.path)

    def duplicate(self, shown: object) -> FieldError:
        return problems.duplicate(shown, *self.path)

    def too_long(self, most: int) -> FieldError:
        return FieldError(self.path, f"Too long: may not be more than {most} bytes")

    def too_many(self, most: int) -> Problems:
        if (count := len(list(self))) > most:
            yield FieldError(self.path, f"Too many: {count}: must have at most {most} items")

    def needed(self, detail: str = "", grammar: Grammar | None = None) -> Problems:
        if not self:
            yield self.missing(detail)
        elif grammar:
            yield from self.spelled(grammar)

    def spelled(self, grammar: Grammar) -> Problems:
        if not self.is_digest:
            yield from spelling(grammar, self.text, *self.path)

    def spelled_if_given(self, grammar: Grammar) -> Problems:
        if self.is_given:
            yield from self.spelled(grammar)

    def one_of(self, choices: Sequence[str]) -> Problems:
        if not self.is_digest:
            yield from problems.one_of(self.text, choices, *self.path)

    def one_of_if_given(self, choices: Sequence[str]) -> Problems:
        if self.is_given:
            yield from self.one_of(choices)

    def as_selector(self) -> Problems:
        try:
            selector = convert(self.mapping, LabelSelector)
        except msgspec.ValidationError:
            return
        yield from problems.under(selector_problems(selector), *self.path)
