"""A report before it has a format: a `Document` of sections, each of blocks.

Every string is plain text, and may be a user's. The writers in `bayplan.report` do all the escaping.

A section needs only a title and blocks to appear in every format. A terminal has one screen, so it shows the
start of a long table and leaves the rest for -v. The fields that are marked "In a terminal" refine that, and
the other formats pass over them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

Tone = Literal["", "good", "bad", "warn"]


class Cell(NamedTuple):
    text: str
    # What it sorts by, in place of its text.
    key: float | None = None
    tone: Tone = ""
    # In a terminal, in place of `text`.
    short: str | None = None
    # Names that the text leaves out, as behind "and 3 more". A page's search finds them.
    hidden: tuple[str, ...] = ()
    # For words that hold an amount: what they sort by, first a group and then a number.
    order: tuple[str, float] | None = None


TableRow = Sequence[str | Cell]


def text_of(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def number(value: int, tone: Tone = "") -> Cell:
    return Cell(f"{value:,}", value, tone if value else "")


class ScreenLimit(NamedTuple):
    """How many rows or items a terminal shows without -v."""

    # None for all.
    most: int | None = 16
    # What the others are, as in "3 more that fit". By default they are only counted.
    rest: str = ""


_USUAL_LIMIT = ScreenLimit()
NO_LIMIT = ScreenLimit(None)


class Text(Struct, frozen=True):
    text: str
    # Something that a program said, word for word.
    quoted: bool = False
    # It is dim, in a terminal and on a page.
    aside: bool = False


def left_out(what: str) -> Text:
    """The line that ends a list which is cut to fit a screen."""
    return Text(f"And {what}; -v shows all.", aside=True)


class Items(Struct, frozen=True):
    items: Sequence[str]
    limit: ScreenLimit = _USUAL_LIMIT


class Snippet(Struct, frozen=True):
    """Lines to be copied, so none is ever wrapped or cut."""

    lines: Sequence[str]
    language: Literal["sh", "diff", "yaml"]
    # What a diff changes.
    place: str = ""

    @property
    def headed_lines(self) -> Sequence[str]:
        return [f"@@ {self.place} @@", *self.lines] if self.place else self.lines


class Table(Struct, frozen=True):
    """The rows that matter most come first. A column whose cells all have a key is set to the right.

    A terminal writes the header in capitals, except for a `Cell`, which may hold a name.
    """

    header: TableRow
    rows: Sequence[TableRow]
    # A short table that is read as a whole, and not searched or sorted.
    whole: bool = False
    limit: ScreenLimit = _USUAL_LIMIT
    # Each row is a name and a sentence. In a terminal they are wrapped, and have no header.
    prose: bool = False
    # How to read it.
    note: str = ""
    # Only in HTML: for each row, the texts and tables that it opens to.
    details: Sequence[Sequence[Block]] = ()

    @property
    def numeric(self) -> list[bool]:
        return [
            all(isinstance(cell := row[place], Cell) and cell.key is not None for row in self.rows)
            for place in range(len(self.header))
        ]


class CardFix(NamedTuple):
    summary: str
    trade_off: str = ""
    steps: Sequence[Snippet] = ()

    @property
    def blocks(self) -> list[Block]:
        """What follows the summary."""
        return [Text(f"Trade-off: {self.trade_off}"), *self.steps] if self.trade_off else list(self.steps)


class Card(Struct, frozen=True):
    """A finding: a sentence that is always seen, and more that unfolds."""

    title: str
    # A terminal shows only the first.
    tags: Sequence[str]
    place: str
    tone: Tone
    summary: str
    details: Sequence[Block] = ()
    fixes: Sequence[CardFix] = ()
    # A sentence that a terminal leaves out.
    see_also: str = ""
    # What was tried, where there is no fix.
    fix_note: str = ""
    # What follows the summary where the details are not shown: in a terminal, or on a page while folded.
    cause: str = ""
    # Of cards that have the same, a terminal tells one and a page unfolds one.
    likeness: Hashable = None

    @property
    def blocks(self) -> list[Block]:
        """What unfolds before the fixes."""
        return [*self.details, *[Text(each) for each in (self.see_also, self.fix_note) if each]]


class CardLimit(NamedTuple):
    """How much a terminal shows of some cards without -v. Those that are alike count as one."""

    # The first have their details, the next only their summary, and the rest are counted by tag.
    in_full: int = 3
    in_brief: int = 0
    # Above those in brief, if they need a title of their own.
    brief_title: str = ""
    # Of the cards in full: no fix, the first in one line, or all and the steps of the first.
    fixes: Literal["none", "first", "all"] = "all"


_USUAL_CARD_LIMIT = CardLimit()


class Cards(Struct, frozen=True):
    cards: Sequence[Card]
    limit: CardLimit = _USUAL_CARD_LIMIT
    # They are what was asked for, so a page unfolds the first few even if they do not block.
    are_the_answer: bool = False


def group_alike(cards: Sequence[Card]) -> list[list[Card]]:
    groups: dict[Hashable, list[Card]] = {}
    for card in cards:
        groups.setdefault(object() if card.likeness is None else card.likeness, []).append(card)
    return list(groups.values())


class Alternative(NamedTuple):
    label: str
    blocks: Sequence[Block]
    # In a terminal, on the line of the label.
    remark: str = ""


class Alternatives(Struct, frozen=True):
    """The reader of a page looks at one of them at a time."""

    label: str
    options: Sequence[Alternative]


class Series(NamedTuple):
    name: str
    # Each value holds until the next point.
    points: Sequence[tuple[float, float]]


Unit = Literal["count", "percent", "seconds"]


class Chart(NamedTuple):
    title: str
    series: Sequence[Series]
    note: str = ""
    x: Unit = "seconds"
    y: Unit = "count"
    # A level that the series should reach, and its name.
    goal: tuple[str, float] | None = None
    tone: Tone = ""
    # Where the series never reaches its end, a few words such as "stays short".
    stuck: str = ""


class Charts(Struct, frozen=True):
    """Only in HTML."""

    charts: Sequence[Chart]
    wide: bool = False


class MappedNode(NamedTuple):
    name: str
    # "", or a word such as "lost" or "new".
    state: str
    # For each resource, the percentage that is requested before and after. None where there is none to have.
    fills: Sequence[tuple[int | None, int | None]]


class NodeMap(Struct, frozen=True):
    """Only in HTML."""

    resources: Sequence[str]
    zones: Sequence[tuple[str, Sequence[MappedNode]]]
    # False if there is one moment to show, and no before and after.
    changes: bool = True


Block = Text | Items | Snippet | Table | Cards | Alternatives | Charts | NodeMap


class Section(Struct, frozen=True):
    """One topic of a report."""

    # Our own words, never a user's.
    title: str
    blocks: Sequence[Block]
    # In a comment, where room is short.
    folded: bool = True
    count: int | None = None
    # In a terminal the title stands above the blocks, leads the first `Text`, leads each as a footnote, or is
    # left out because the blocks speak for themselves.
    heading: Literal["above", "inline", "footnote", "none"] = "above"


class Document(NamedTuple):
    """A whole report. A writer needs nothing else."""

    command: str
    kubernetes_version: str
    verdict: str
    headline: str
    sections: Sequence[Section]
    # A sentence on how old the dump is, if the answer is about one.
    age: str = ""
