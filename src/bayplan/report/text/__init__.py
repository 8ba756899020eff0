"""Writes a Document for a terminal: the verdict, each problem once, and no more than fits a screen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from bayplan.report.text.page import Page
from bayplan.results.document import (
    Alternatives,
    Block,
    Card,
    CardFix,
    Cards,
    Cell,
    Document,
    Items,
    ScreenLimit,
    Section,
    Snippet,
    Table,
    Text,
    group_alike,
)
from bayplan.wording import count, listing

_VERDICT_COLOURS = {"ok": "bold green", "blocked": "bold red", "unknown": "bold yellow"}
_DIFF_COLOURS = {"+": "green", "-": "red", " ": "dim"}
_MOST_DIFF_LINES = 20


def write(document: Document, *, verbose: bool = False, plain: bool = False) -> bytes:
    """The text. With `verbose`, no limit of a block applies."""
    page = Page(verbose=verbose, plain=plain)
    page.line((f"{document.verdict.upper()}  ", _VERDICT_COLOURS[document.verdict]), document.headline)
    after_footnote = False
    for section in document.sections:
        is_footnote = section.heading == "footnote"
        if section.heading != "none" and not (is_footnote and after_footnote):
            page.gap()
        _section(page, section)
        after_footnote = is_footnote
    if document.age:
        if not after_footnote:
            page.gap()
        page.line((document.age, "dim"))
    return page.finish()


def _section(page: Page, section: Section) -> None:
    if section.heading == "none":
        for block in section.blocks:
            # Each card and each alternative begins with a gap of its own.
            if not isinstance(block, Cards | Alternatives):
                page.gap()
            _block(page, block, 0)
        return
    if section.heading == "above":
        page.line((section.title, "bold"))
    for place, block in enumerate(section.blocks):
        if isinstance(block, Text) and section.heading == "footnote":
            page.line((f"{section.title}: {block.text}", "dim"))
        elif isinstance(block, Text) and section.heading == "inline" and not place:
            page.line((f"{section.title}: ", "bold"), block.text)
        else:
            if place and isinstance(block, Table) and isinstance(section.blocks[place - 1], Table):
                page.gap()
            _block(page, block, 2)


def _blocks(page: Page, blocks: Sequence[Block], indent: int) -> None:
    for block in blocks:
        # A list hangs from the sentence before it.
        _block(page, block, indent + 2 if isinstance(block, Items) else indent)


def _block(page: Page, block: Block, indent: int) -> None:
    """Write any block but a picture."""
    match block:
        case Text():
            page.line((block.text, "dim" if block.quoted or block.aside else ""), indent=indent)
        case Items(items, limit):
            shown, hidden = page.cut(items, limit.most)
            for item in shown:
                page.line(item, indent=indent)
            _rest(page, hidden, limit, indent)
        case Snippet():
            _snippet(page, block, indent)
        case Table():
            _table(page, block, indent)
        case Cards():
            _cards(page, block, indent)
        case Alternatives(_, options):
            for option in options:
                if not indent:
                    page.gap()
                page.line((option.label, "bold"), f"  {option.remark}", indent=indent)
                _blocks(page, option.blocks, indent + 2)


def _rest(page: Page, hidden: Sequence[object], limit: ScreenLimit, indent: int) -> None:
    if hidden:
        page.more(limit.rest or f"{len(hidden):,} more", indent=indent)


def _snippet(page: Page, snippet: Snippet, indent: int) -> None:
    if snippet.place:
        page.line((f"In {snippet.place}", "dim"), indent=indent)
    if snippet.language != "diff":
        prompt = "$ " if snippet.language == "sh" else ""
        for line in snippet.lines:
            page.verbatim(prompt + line, "", indent=indent)
        return
    shown, hidden = page.cut(snippet.lines, _MOST_DIFF_LINES)
    for line in shown:
        page.verbatim(line, _DIFF_COLOURS.get(line[:1], ""), indent=indent)
    if hidden:
        page.more(count(len(hidden), "more line"), indent=indent)


def _table(page: Page, table: Table, indent: int) -> None:
    shown, hidden = page.cut(table.rows, table.limit.most)
    rows = [list(map(_short, row)) for row in shown]
    if table.prose:
        for name, sentence in rows:
            page.line((name, "bold"), f"  {sentence}", indent=indent)
    else:
        header = [name.upper() if isinstance(name, str) else _short(name) for name in table.header]
        # With no rules between them, columns read best if all from the name to the last number line up alike.
        last_number = max((place for place, numeric in enumerate(table.numeric) if numeric), default=0)
        page.table(header, rows, right=range(1, last_number + 1), indent=indent)
    _rest(page, hidden, table.limit, indent)
    if table.note:
        page.line((table.note, "dim"), indent=indent)


def _short(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return cell
    return cell.text if cell.short is None else cell.short


def _cards(page: Page, block: Cards, indent: int) -> None:
    limit = block.limit
    in_full, others = page.cut(group_alike(block.cards), limit.in_full)
    in_brief, hidden = page.cut(others, limit.in_brief)
    for group in in_full:
        if not indent:
            page.gap()
        _in_full(page, group, indent)
        if page.verbose:
            _fixes_of_each(page, group, indent + 2)
        elif limit.fixes != "none":
            _fixes(page, group[0], indent + 2, only_first=limit.fixes == "first")
    if in_brief and limit.brief_title:
        page.gap()
        page.line((limit.brief_title, "bold"), indent=indent)
        indent += 2
    for first, *alike in in_brief:
        _title(page, first, len(alike), indent)
        page.line(f"{first.summary} {first.cause}", indent=indent + 2)
    if tags := Counter(_tag(card) for group in hidden for card in group):
        counts = [f"{number:,} more {tag}".rstrip() for tag, number in tags.most_common()]
        page.more(listing(counts, 4), indent=indent)


def _tag(card: Card) -> str:
    return card.tags[0] if card.tags else ""


def _title(page: Page, card: Card, alike: int, indent: int) -> None:
    title = f"{card.title} and {alike:,} more" if alike else card.title
    colour = "red" if card.tone == "bad" else "yellow"
    page.line(
        (title, "bold"), (f"  {_tag(card)}", colour), (card.place and f"  {card.place}", "dim"), indent=indent
    )


def _in_full(page: Page, group: Sequence[Card], indent: int) -> None:
    if page.verbose:
        for card in group:
            _title(page, card, 0, indent)
    else:
        _title(page, group[0], len(group) - 1, indent)
    page.line(group[0].summary, indent=indent + 2)
    _blocks(page, group[0].details, indent + 2)


def _fixes_of_each(page: Page, group: Sequence[Card], indent: int) -> None:
    """Write the fixes of cards that are alike, and once only where their commands are the same."""
    told = set()
    for card in group:
        if (words := (card.fix_note, *map(_commands, card.fixes))) not in told:
            told.add(words)
            if len(group) > 1 and card.fixes:
                page.line((f"For {card.title}", "dim"), indent=indent)
            _fixes(page, card, indent, only_first=False)


def _commands(fix: CardFix) -> tuple[str, ...]:
    return tuple(line for step in fix.steps if step.language == "sh" for line in step.lines)


def _fixes(page: Page, card: Card, indent: int, *, only_first: bool) -> None:
    if not only_first:
        for place, fix in enumerate(card.fixes):
            page.line(("Or: " if place else "Fix: ", "bold green"), _offer(fix), indent=indent)
            if page.verbose or not place:
                _blocks(page, fix.steps, indent + 2)
    elif card.fixes:
        first, *others = card.fixes
        hint = f" -v shows how, and {len(others)} more." if others else " -v shows how."
        page.line(("Fix: ", "bold green"), _offer(first), (hint, "dim"), indent=indent)
    if card.fix_note:
        page.line((card.fix_note, "dim"), indent=indent)


def _offer(fix: CardFix) -> str:
    return f"{fix.summary} Trade-off: {fix.trade_off}" if fix.trade_off else fix.summary
