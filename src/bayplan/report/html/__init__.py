"""Writes a Document as one HTML file that makes no request.

Prose and findings are elements, which ElementTree escapes. Tables, charts and the map can be large, so they
travel as JSON, and the script draws as much of them as is looked at.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from bayplan.report.escaping import printable
from bayplan.results.document import (
    Alternatives,
    Block,
    Card,
    Cards,
    Cell,
    Charts,
    Document,
    Items,
    NodeMap,
    Section,
    Snippet,
    Table,
    Text,
    group_alike,
    text_of,
)

_SCRIPTS = ("dom.js", "listing.js", "table.js", "chart.js", "map.js", "page.js")
_LINE_CLASSES = {"+": "added", "-": "removed", "@": "dim"}
_MOST_OPEN = 3
_LARGEST_KEY = 1e300


def write(document: Document, *, verbose: bool = False) -> bytes:
    """The page. It has room for everything, so `verbose` changes nothing."""
    assets = files(__name__)
    style = assets.joinpath("page.css").read_text("utf-8")
    script = "".join(assets.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    root = Element("html", lang="en")
    head, body = _add(root, "head"), _add(root, "body")
    _add(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": policy})
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", text=f"bayplan {document.command}: {document.verdict}")
    # Without an icon of its own, a page that is served makes the browser ask for one.
    _add(head, "link", rel="icon", href="data:,")
    _add(head, "style").text = style
    writer = _BodyWriter()
    writer.fill(body, document)
    _add(body, "script", type="application/json", id="data").text = writer.data()
    _add(body, "script").text = script
    return f"<!doctype html>\n{tostring(root, 'unicode', method='html')}\n".encode()


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _add(parent: Element, tag: str, classes: str = "", text: str = "", **attributes: str) -> Element:
    named = {name.replace("_", "-"): value for name, value in attributes.items()}
    element = SubElement(parent, tag, named | ({"class": classes.strip()} if classes.strip() else {}))
    element.text = printable(text)
    return element


class _BodyWriter:
    """Adds the elements of a body, and gathers the data of what the script draws."""

    def __init__(self) -> None:
        self._widgets: list[dict[str, Any]] = []
        # Thousands of nodes say the same, so each different cell is sent once.
        self._cells: dict[str | Cell, int] = {}
        self._layouts: dict[tuple[tuple[str, ...], tuple[bool, ...], bool], int] = {}

    def data(self) -> str:
        shared = {"cells": list(map(self._encodable, self._cells)), "layouts": list(self._layouts)}
        text = msgspec.json.encode({**shared, "widgets": self._widgets}).decode()
        return text.replace("<", "\\u003c")

    def fill(self, body: Element, document: Document) -> None:
        header = _add(body, "header", document.verdict)
        _add(header, "p", "dim", f"bayplan {document.command} · Kubernetes {document.kubernetes_version}")
        title = _add(header, "h1")
        _add(title, "span", "verdict", document.verdict).tail = f" {printable(document.headline)}"
        if document.age:
            _add(header, "p", "dim", document.age)
        nav = _add(body, "nav", aria_label="Sections")
        main = _add(body, "main")
        _add(main, "noscript", text="Tables, charts and the map of nodes need JavaScript.")
        anchors = {"data"}
        for section in document.sections:
            anchor = re.sub("[^a-z]+", "-", section.title.lower())
            while anchor in anchors:
                anchor += "-"
            anchors.add(anchor)
            self._title(_add(nav, "a", href=f"#{anchor}"), section)
            element = _add(main, "section", id=anchor)
            self._title(_add(element, "h2"), section)
            self._blocks(element, section.blocks, section.title)

    def _title(self, element: Element, section: Section) -> None:
        element.text = section.title
        if section.count is not None:
            element.text += " "
            _add(element, "span", "count", f"{section.count:,}")

    def _blocks(self, parent: Element, blocks: Iterable[Block], label: str) -> None:
        for block in blocks:
            match block:
                case Text(text, quoted, aside):
                    _add(parent, "blockquote" if quoted else "p", "dim" if aside else "", text)
                case Items(items):
                    holder = _add(parent, "ul")
                    for item in items:
                        _add(holder, "li", text=item)
                case Snippet():
                    _snippet(parent, block)
                case Cards(cards, _, are_the_answer):
                    holder = _add(
                        parent, "div", "cards answer" if are_the_answer else "cards", data_label=label
                    )
                    unfolded = _unfolded(block)
                    for card in cards:
                        self._card(holder, card, opened=any(card is each for each in unfolded))
                case Alternatives(name, options):
                    holder = _add(parent, "div", "choice", data_label=name)
                    for option in options:
                        element = _add(holder, "div")
                        _add(element, "h3", text=option.label)
                        self._blocks(element, option.blocks, label)
                case _:
                    if isinstance(block, Table) and block.note:
                        _add(parent, "p", "dim", block.note)
                    _add(parent, "div", data_widget=str(len(self._widgets)))
                    self._widgets.append({"label": label, **self._widget(block)})

    def _card(self, parent: Element, card: Card, *, opened: bool) -> None:
        unfolds = bool(card.blocks or card.fixes)
        element = _add(parent, "details" if unfolds else "div", f"card {card.tone}")
        if unfolds and opened:
            element.set("open", "")
        summary = _add(element, "summary" if unfolds else "div", "face")
        title = _add(summary, "span", "title")
        _add(title, "strong", text=card.title).tail = " "
        for tag in card.tags:
            _add(title, "span", "tag", tag).tail = " "
        if card.fixes:
            _add(title, "span", "tag good", "1 fix" if len(card.fixes) == 1 else f"{len(card.fixes)} fixes")
        _add(title, "span", "place", f" {card.place} ")
        _add(summary, "span", "sentence", card.summary)
        if card.cause:
            _add(summary, "span", "cause dim", f" {card.cause}")
        if unfolds:
            inside = _add(element, "div", "inside")
            self._blocks(inside, card.blocks, card.title)
            for index, fix in enumerate(card.fixes, 1):
                holder = _add(inside, "div", "fix")
                _add(_add(holder, "p"), "strong", text=f"Fix {index}.").tail = f" {printable(fix.summary)}"
                self._blocks(holder, fix.blocks, card.title)

    def _table(self, table: Table) -> dict[str, Any]:
        # Hundreds of rows open to tables that are laid out alike, so each layout is sent once too.
        layout = tuple(_texts(map(text_of, table.header))), tuple(table.numeric), table.whole
        sent: dict[str, Any] = {
            "layout": self._layouts.setdefault(layout, len(self._layouts)),
            "rows": [list(map(self._cell, row)) for row in table.rows],
        }
        if table.details:
            sent["details"] = [list(map(self._detail, blocks)) for blocks in table.details]
        return sent

    def _detail(self, block: Block) -> dict[str, Any] | int:
        assert isinstance(block, Table | Text)
        return self._table(block) if isinstance(block, Table) else self._cell(block.text)

    def _cell(self, cell: str | Cell) -> int:
        if isinstance(cell, Cell):
            for name in cell.hidden:
                self._cell(name)
        return self._cells.setdefault(_in_full(cell), len(self._cells))

    def _encodable(self, cell: str | Cell) -> object:
        """The cell for the script, with a finite key, as JSON has no infinity."""
        if isinstance(cell, str):
            return printable(cell)
        group, key = cell.order or ("", cell.key)
        order = None if key is None else max(-_LARGEST_KEY, min(key, _LARGEST_KEY))
        shown = printable(cell.text), (printable(group), order) if group else order, cell.tone
        return (*shown, [self._cells[name] for name in cell.hidden]) if cell.hidden else shown

    def _widget(self, block: Table | Charts | NodeMap) -> dict[str, Any]:
        if isinstance(block, Table):
            return {"kind": "table", **self._table(block)}
        if isinstance(block, Charts):
            charts = [
                chart._asdict()
                | {
                    "title": printable(chart.title),
                    "note": printable(chart.note),
                    "stuck": printable(chart.stuck),
                    "series": [(printable(name), points) for name, points in chart.series],
                }
                for chart in block.charts
            ]
            return {"kind": "charts", "wide": block.wide, "charts": charts}
        zones = [
            (printable(zone), [(printable(name), state, fills) for name, state, fills in nodes])
            for zone, nodes in block.zones
        ]
        return {"kind": "map", "resources": _texts(block.resources), "zones": zones, "changes": block.changes}


def _unfolded(block: Cards) -> list[Card]:
    """The first of those that are alike. If many block, the reader needs the whole list before any detail."""
    firsts = [group[0] for group in group_alike(block.cards)]
    if block.are_the_answer:
        return firsts[:_MOST_OPEN]
    return [each for each in firsts if each.tone == "bad"] if len(firsts) <= _MOST_OPEN else []


def _snippet(parent: Element, snippet: Snippet) -> None:
    holder = _add(_add(parent, "div", f"code {snippet.language}"), "pre")
    classes = _LINE_CLASSES if snippet.language == "diff" else {}
    for line in snippet.headed_lines:
        _add(holder, "span", classes.get(line[:1], ""), line).tail = "\n"


def _in_full(cell: str | Cell) -> str | Cell:
    """The cell without its short form, so that equal ones are sent once."""
    if isinstance(cell, str) or cell.short is None:
        return cell
    full = cell._replace(short=None)
    return cell.text if full == Cell(cell.text) else full


def _texts(texts: Iterable[str]) -> list[str]:
    return list(map(printable, texts))
