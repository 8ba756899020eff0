"""`--assume-harmless`: the user's word that something which is not modelled does not bear on the answer."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from bayplan.errors import Notice
from bayplan.objects.kinds import KNOWN_RESOURCES, plural_of
from bayplan.wording import agree, listing


def waives(waiver: str, ref: str) -> bool:
    """A waiver is KIND/NAME or KIND/NAMESPACE/NAME, with the kind spelt in any way that kubectl takes."""
    word, _, name = waiver.partition("/")
    kind, _, key = ref.partition("/")
    short_names = (
        short for each in KNOWN_RESOURCES.values() if each.kind == kind for short in each.short_names
    )
    spelt = word.lower() == kind.lower() or word.lower().partition(".")[0] in (
        kind.lower(),
        plural_of(kind),
        *short_names,
    )
    return spelt and name in (key, key.rpartition("/")[2])


def as_waived(refs: Collection[str]) -> str:
    """The assumption that waivers come to."""
    return f"{listing(sorted(refs), 6)} {agree(len(refs), 'is', 'are')} harmless, as --assume-harmless says."


def idle_waivers(waivers: Iterable[str], refs: Iterable[str]) -> Iterator[Notice]:
    """`refs` are those of all that could be waived, whether or not it bears."""
    known = set(refs)
    for waiver in waivers:
        if not any(waives(waiver, ref) for ref in known):
            yield Notice(f"--assume-harmless {waiver} names nothing that this answer lists as not modelled")


def without_idle(
    warnings: Iterable[Notice], waivers: Collection[str], refs: Iterable[str]
) -> tuple[Notice, ...]:
    """Without the warnings about those of the waivers that name one of these refs after all."""
    withdrawn = set(idle_waivers(waivers, ())) - set(idle_waivers(waivers, refs))
    return tuple(each for each in warnings if each not in withdrawn)
