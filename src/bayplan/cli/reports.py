"""`--report`: further copies of the answer, each in a file and a format of its own."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import click

from bayplan.report import FORMATS

_SUFFIXES = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
}


class Report(NamedTuple):
    format: str
    file: str


class ReportFile(click.Path):
    """`[FORMAT=]FILE`. The sign is no colon, since a path on Windows has one."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, readable=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, Report):
            return value
        format, sign, file = value.partition("=")
        if not sign or format not in FORMATS:
            format, file = _SUFFIXES.get(os.path.splitext(value)[1].lower(), ""), value
        if not format:
            mend = (
                f"End it in .txt, .json, .md or .html, or write FORMAT=FILE with one of {', '.join(FORMATS)}."
            )
            self.fail(f"{value!r} does not show a format. {mend}", param, ctx)
        # A shell expands no ~ after the sign.
        file = file if file == value else os.path.expanduser(file)
        return Report(format, str(super().convert(file, param, ctx)))
