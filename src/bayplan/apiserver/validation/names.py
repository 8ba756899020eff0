"""The grammars of names, labels and percentages. Each returns what is wrong with a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

from bayplan.apiserver.validation.problems import FieldError, Problems, invalid, not_negative

Grammar = Callable[[str], tuple[str, ...]]

UNLIMITED = 2**31

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME_PART = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "must start and end with an alphanumeric character"
_LOWER_CASE = "must consist of lower case alphanumeric characters"
_ANY_CASE = f"consist of alphanumeric characters, '-', '_' or '.', and {_ENDS}"


def pattern_grammar(pattern: str, longest: int, rule: str, *examples: str) -> Grammar:
    """The grammar of the texts that match a pattern and are no longer than so many characters."""
    compiled = cache(partial(re.compile, pattern))
    shown = " or ".join(f"'{example}', " for example in examples)
    mismatch = (f"{rule} (e.g. {shown}regex used for validation is '{pattern}')",)

    # Most labels' values repeat from one object to the next.
    @lru_cache(maxsize=1024)
    def check(text: str) -> tuple[str, ...]:
        faults = () if compiled().fullmatch(text) else mismatch
        return faults if len(text) <= longest else (f"must be no more than {longest} characters", *faults)

    return check


subdomain = pattern_grammar(
    rf"{_LABEL}(\.{_LABEL})*",
    253,
    f"a lowercase RFC 1123 subdomain {_LOWER_CASE}, '-' or '.', and {_ENDS}",
    "example.com",
)
service_name = pattern_grammar(
    "[a-z]([-a-z0-9]*[a-z0-9])?",
    63,
    f"a DNS-1035 label {_LOWER_CASE} or '-', start with an alphabetic character,"
    " and end with an alphanumeric character",
    *("my-name", "abc-123"),
)
label_value = pattern_grammar(
    f"({_NAME_PART})?",
    63,
    f"a valid label must be an empty string or {_ANY_CASE}",
    *("MyValue", "my_value", "12345"),
)
_label = pattern_grammar(
    _LABEL, 63, f"a lowercase RFC 1123 label {_LOWER_CASE} or '-', and {_ENDS}", "my-name", "123-abc"
)
_name_part = pattern_grammar(_NAME_PART, 63, f"must {_ANY_CASE}", "MyName", "my.name", "123-abc")
_percentage = pattern_grammar(
    "[0-9]+%",
    UNLIMITED,
    "a valid percent string must be a numeric string followed by an ending '%'",
    "1%",
    "93%",
)


@lru_cache(maxsize=8192)
def dns_label(text: str) -> tuple[str, ...]:
    faults = _label(text)
    return (*faults[:-1], "must not contain dots") if "." in text and not subdomain(text) else faults


@lru_cache(maxsize=8192)
def qualified_name(text: str) -> tuple[str, ...]:
    *prefixes, name = text.split("/")
    if len(prefixes) > 1:
        prefix_rule = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        return (f"a qualified name {_name_part('')[0]} {prefix_rule}",)
    empty = ("must be non-empty",)
    return (
        *[
            f"prefix part {fault}"
            for prefix in prefixes
            for fault in (subdomain(prefix) if prefix else empty)
        ],
        *[f"name part {fault}" for fault in (() if name else empty) + _name_part(name)],
    )


def as_name(prefix: str) -> str:
    """What is checked of a name's prefix, which may end with a hyphen."""
    return prefix[:-2] + "a" if len(prefix) > 1 and prefix.endswith("-") else prefix


def path_segment(text: str) -> tuple[str, ...]:
    if text in (".", ".."):
        return (f"may not be '{text}'",)
    return tuple(f"may not contain '{character}'" for character in "/%" if character in text)


def spelling(grammar: Grammar, text: str, *path: str | int) -> Iterable[FieldError]:
    faults = grammar(text)
    return [invalid(text, fault, *path) for fault in faults] if faults else ()


def count_or_percentage(amount: int | str | None, *path: str | int, capped: bool = True) -> Problems:
    if not isinstance(amount, str):
        yield from not_negative(amount, *path)
    elif faults := spelling(_percentage, amount, *path):
        yield from faults
    elif capped and float(amount[:-1]) > 100:
        yield invalid(amount, "must not be greater than 100%", *path)


def is_zero(amount: int | str | None) -> bool:
    """As validation reads it, where text that is not a number is zero."""
    if isinstance(amount, str):
        return re.fullmatch("[+-]?0*[1-9][0-9]*%?", amount) is None
    return amount == 0
