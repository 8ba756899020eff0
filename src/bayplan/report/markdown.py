"""Writes a Document as a pull-request comment, in GitHub's Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from bayplan.report.escaping import printable
from bayplan.results.document import (
    Alternatives,
    Block,
    Card,
    Cards,
    Document,
    Items,
    Section,
    Snippet,
    Table,
    Text,
    text_of,
)
from bayplan.wording import count

# GitHub refuses a comment of more than 65,536 characters. The rest is left for a workflow's own lines.
MAX_BYTES = 60_000
# How many items of a list, and how many characters of a text, are shown. The first that fits is taken.
_USUAL = ((20, 2000), (10, 1000), (5, 600), (2, 400), (1, 200), (0, 200))
_VERBOSE = ((2000, 20_000), (500, 5000), (200, 2000), (100, 2000), (50, 2000), *_USUAL)
_SIGNS = {"ok": "✅", "blocked": "⛔", "unknown": "❔"}
# A word of which GitHub makes nothing: no markup, link, mention, reference, emoji or formula.
_PLAIN = re.compile(r"(?!.*(?:www\.|gh-[0-9]))(?:[^\W_]|[-.,;()'\"%=/+?…×→])+:?", re.IGNORECASE)  # noqa: RUF001
_STARTS_A_BLOCK = re.compile(r"[-+=]+:?|[0-9]+[.)]")


def write(document: Document, *, verbose: bool = False) -> bytes:
    """The fullest comment that is within `MAX_BYTES`."""
    for most, longest in _VERBOSE if verbose else _USUAL:
        text = ("\n\n".join(_Writer(most, longest).document(document)) + "\n").encode()
        if len(text) <= MAX_BYTES:
            break
    return text


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *[len(run) + 1 for run in re.findall("`+", text)]])


def _span(text: str) -> str:
    """The text as a code span. That keeps GitHub from notifying @someone, and a backslash does not."""
    fence, pad = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}" if text.strip() else ""


class _Writer:
    """One attempt at a comment, with `most` items of a list and `longest` characters of a text.

    Its methods yield paragraphs.
    """

    def __init__(self, most: int, longest: int) -> None:
        self._most, self._longest = most, longest
        self._shortened = False

    def document(self, document: Document) -> Iterator[str]:
        name, verdict = f"bayplan {document.command}", document.verdict
        yield f"<!-- {name} -->\n### {_SIGNS[verdict]} {name}: {verdict}"
        yield self._words(document.headline)
        for section in document.sections:
            yield from self._section(section)
        rest = " Some is left out; `-o html` and `-o json` have more." if self._shortened else ""
        age = document.age and f" {document.age}"
        yield f"<sub>As Kubernetes {document.kubernetes_version} would play it.{age}{rest}</sub>"

    def _section(self, section: Section) -> Iterator[str]:
        title = section.title if section.count is None else f"{section.title} ({section.count:,})"
        if body := list(self._blocks(section.blocks)):
            yield from _folded(title, body) if section.folded else (f"#### {title}", *body)

    def _blocks(self, blocks: Iterable[Block]) -> Iterator[str]:
        for block in blocks:
            match block:
                case Text(text, quoted):
                    yield f"> {self._code(text)}" if quoted else self._words(text)
                case Items(items):
                    yield "\n".join(f"- {self._words(each)}" for each in items[: self._most])
                    yield from self._more(items)
                case Snippet():
                    yield self._snippet(block)
                case Table():
                    yield from self._table(block)
                case Cards(cards):
                    for card in cards[: self._most]:
                        yield from self._card(card)
                    yield from self._more(cards)
                case Alternatives(_, options):
                    most = (self._most + 3) // 4
                    for option in options[:most]:
                        yield f"**{self._code(option.label)}**"
                        yield from self._blocks(option.blocks)
                    yield from self._more(options, most)

    def _card(self, card: Card) -> Iterator[str]:
        place = [self._code(card.place)] if card.place else []
        title = " · ".join([f"**{self._code(card.title)}**", *map(self._words, card.tags), *place])
        yield f"{title}\\\n{self._words(card.summary)}"
        body = list(self._blocks(card.blocks))
        for index, fix in enumerate(card.fixes, 1):
            body += [f"**Fix {index}.** {self._words(fix.summary)}", *self._blocks(fix.blocks)]
        if body:
            fixes = {0: "", 1: " and a fix"}.get(len(card.fixes), f" and {len(card.fixes)} fixes")
            yield from _folded(f"Details{fixes}", body)

    def _snippet(self, snippet: Snippet) -> str:
        text = "\n".join(map(printable, snippet.headed_lines))
        if len(text) > 4 * self._longest:
            self._shortened = True
            return f"*Too long to show: {count(len(text), 'character')}.*"
        fence = _fence(text, 3)
        return f"{fence}{snippet.language}\n{text}\n{fence}"

    def _table(self, table: Table) -> Iterator[str]:
        most = self._most * (2 if table.whole else 1)
        if shown := table.rows[:most]:
            header, *rows = (
                [self._words(text_of(cell)).replace("|", "\\|") for cell in row]
                for row in (table.header, *shown)
            )
            rule = ["--:" if numeric else "---" for numeric in Table(table.header, shown).numeric]
            yield "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        yield from self._more(table.rows, most)
        if shown and table.note:
            yield self._words(table.note)

    def _more(self, items: Sequence[object], shown: int | None = None) -> Iterator[str]:
        if (left := len(items) - (self._most if shown is None else shown)) > 0:
            self._shortened = True
            yield f"*And {left:,} more.*"

    def _clipped(self, text: str) -> str:
        text = printable(text)
        if len(text) <= self._longest:
            return text
        self._shortened = True
        return f"{text[: self._longest]}…"

    def _code(self, text: str) -> str:
        return _span(self._clipped(text))

    def _words(self, text: str) -> str:
        return " ".join(
            word if _PLAIN.fullmatch(word) and (place or not _STARTS_A_BLOCK.fullmatch(word)) else _span(word)
            for place, word in enumerate(self._clipped(text).split())
        )


def _folded(summary: str, body: Iterable[str]) -> Iterator[str]:
    yield f"<details><summary>{summary}</summary>"
    yield from body
    yield "</details>"
