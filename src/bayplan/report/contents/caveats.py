"""What an answer is not sure of: what is not modelled, and what was assumed."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from bayplan.report.contents.blocks import listed
from bayplan.report.contents.medium import Medium
from bayplan.results.answers import Answer, NotModelled
from bayplan.results.check import Check
from bayplan.results.document import Block, Items, ScreenLimit, Section, Text
from bayplan.results.replay import Replay
from bayplan.wording import agree, listing

_MOST_UNKNOWNS = 4
# With more sentences than this, a screen has only those that the verdict hangs on.
_MOST_ASSUMED = 6


def unknown_sections(answer: Answer) -> Iterator[Section]:
    """What is not modelled and affects the verdict."""
    unknowns = [each for each in answer.not_modelled if each.bears]
    if not unknowns:
        return
    rest = listing([each.object for each in unknowns[_MOST_UNKNOWNS:]], 4)
    blocks: list[Block] = [Items(_reasons(unknowns), ScreenLimit(_MOST_UNKNOWNS, rest))]
    if answer.verdict == "unknown" and not isinstance(answer, Replay):
        blocks.append(Text(_how_to_waive(unknowns), aside=True))
    yield Section("The answer hangs on what is not modelled", blocks, folded=False, count=len(unknowns))


def _how_to_waive(unknowns: Sequence[NotModelled]) -> str:
    """The verdict stays `unknown` until every one is waived."""
    options = [f"--assume-harmless {shlex.quote(each.object)}" for each in unknowns]
    if len(options) > _MOST_UNKNOWNS:
        return f"To answer without them, waive each, as in: {options[0]}"
    return f"To answer without {agree(len(options), 'it', 'them')}: {' '.join(options)}"


def _reasons(entries: Sequence[NotModelled]) -> list[str]:
    return [f"{each.object}: {each.reason}." for each in entries]


def footnote_sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """The rest of what is not modelled, the notes on the input, and the assumptions."""
    harmless = [each for each in answer.not_modelled if not each.bears]
    if medium.terminal:
        # The notes have gone to standard error.
        gists = {"Not modelled": _gist(harmless, medium), "Assumed": [_assumed(answer, medium)]}
        for title, lines in gists.items():
            if any(lines):
                yield Section(title, list(map(Text, lines)), heading="footnote")
        return
    notes = [text for text in map(str, answer.warnings) if text not in answer.assumptions]
    lists = {"Not modelled": _reasons(harmless), "Notes on the input": notes, "Assumed": answer.assumptions}
    for title, items in lists.items():
        if items:
            yield listed(title, items)


def _assumed(answer: Answer, medium: Medium) -> str:
    if isinstance(answer, Check) and not medium.verbose:
        from bayplan.report.contents.check import assumed_in_brief

        return assumed_in_brief(answer)
    main = [each for each in answer.assumptions if each not in answer.asides]
    rest = len(answer.assumptions) - len(main)
    if medium.verbose or len(answer.assumptions) <= _MOST_ASSUMED or rest < 2:
        return " ".join(answer.assumptions)
    return " ".join((*main, f"-v names {rest:,} more, on times, prices and defaults."))


def _gist(entries: Sequence[NotModelled], medium: Medium) -> list[str]:
    """A line for each entry, or one line that counts them by kind."""
    if medium.verbose or len(entries) <= 1:
        return [f"{each.object}, {each.reason}." for each in entries]
    # A kind that could not be read stands as one entry, Kind/*.
    kinds = Counter(each.object if "*" in each.object else each.object.partition("/")[0] for each in entries)
    names = [kind if "*" in kind else f"{number:,} {kind}" for kind, number in kinds.most_common()]
    return [f"{listing(names, 4)}; -v says why."]
