"""Numbers and lists as people say them."""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.objects.nodes import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_DOMAINS = {HOSTNAME: "host", ZONE: "zone", BETA_ZONE: "zone", REGION: "region", BETA_REGION: "region"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def agree(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural


def another(existing: int, noun: str) -> str:
    """Given two hosts, "a third host"."""
    if existing >= len(_ORDINALS):
        return f"one more {noun}"
    ordinal = _ORDINALS[existing]
    return f"{'an' if ordinal == 'eighth' else 'a'} {ordinal} {noun}"


def listing(names: Sequence[str], most: int = 3) -> str:
    shown = list(names) if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def one_like_the_others(names: Sequence[str]) -> str:
    """Several subjects for a verb in the singular: "a, like b and c,"."""
    return f"{names[0]}, like {listing(names[1:], 2)}," if names[1:] else names[0]


def domain_noun(topology_key: str) -> str:
    return _DOMAINS.get(topology_key, f"{topology_key} domain")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{n}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if n) or "0s"


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
