"""Lines and tables for a terminal. Everything that is written passes through here, and is escaped."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from bayplan.report.escaping import printable
from bayplan.results.document import left_out

T = TypeVar("T")

_WIDEST = 110


class Page:
    """Gathers lines, wrapped and coloured as standard output allows, unless they are to be `plain`.

    With `verbose` it cuts no list.
    """

    def __init__(self, *, verbose: bool, plain: bool = False) -> None:
        self.verbose = verbose
        # Left to itself rich keeps bold and dim under NO_COLOR.
        self._console = Console(color_system=None) if plain or os.environ.get("NO_COLOR") else Console()
        if self._console.legacy_windows:
            # Such a console would show the codes of the colours.
            self._console = Console(color_system=None)
        # In a pipe a sentence stays on one line, so that grep finds it.
        wraps = not plain and (self._console.is_terminal or "COLUMNS" in os.environ)
        self._encoding = "utf-8" if plain else sys.stdout.encoding
        self._width = min(self._console.width, _WIDEST) if wraps else None
        self._lines: list[Text] = []

    def line(self, *parts: str | tuple[str, str], indent: int = 0) -> None:
        """Add a sentence. A part is plain, or text with its style."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        text = Text.assemble(*[(printable(words), style) for words, style in styled])
        wrapped = [text]
        if self._width is not None:
            wrapped = list(text.wrap(self._console, max(20, self._width - indent), overflow="fold"))
        for each in wrapped:
            each.rstrip()
            self._lines.append(Text(" " * indent) + each)

    def verbatim(self, text: str, style: str, *, indent: int = 0) -> None:
        """Add a line that is never wrapped, so that it can be copied."""
        self._lines.append(Text(" " * indent + printable(text), style))

    def gap(self) -> None:
        self._lines.append(Text())

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], *, right: range, indent: int
    ) -> None:
        """Add aligned columns, those in `right` set to the right. No cell is cut, so a name can be copied.

        Where the rows are too wide for the screen, a long name stands on a line of its own, above its row.
        """
        cells = [list(map(printable, row)) for row in (header, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        room = (self._width or 0) - indent - sum(width + 2 for width in widths[1:])
        if 0 < room < widths[0] and len(widths) > 1:
            widths[0] = max((length for row in cells if (length := cell_len(row[0])) <= room), default=0)
        for row in cells:
            if cell_len(row[0]) > widths[0]:
                self._lines.append(Text(" " * indent + row[0], "dim" if row is cells[0] else ""))
                row[0] = ""
            padding = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            padded = [
                pad + cell if place in right else cell + pad
                for place, (cell, pad) in enumerate(zip(row, padding, strict=True))
            ]
            self._lines.append(
                Text(" " * indent + "  ".join(padded).rstrip(), "dim" if row is cells[0] else "")
            )

    def cut(self, items: Sequence[T], most: int | None) -> tuple[Sequence[T], Sequence[T]]:
        """What is shown, and what is left for -v."""
        return (items, ()) if self.verbose or most is None else (items[:most], items[most:])

    def more(self, what: str, *, indent: int = 0) -> None:
        self.line((left_out(what).text, "dim"), indent=indent)

    def finish(self) -> bytes:
        if self._console.color_system is None:
            text = "".join(f"{line.plain}\n" for line in self._lines)
        else:
            with self._console.capture() as captured:
                self._console.print(*self._lines, sep="\n", soft_wrap=True)
            text = captured.get()
        return text.encode(self._encoding, "backslashreplace")
