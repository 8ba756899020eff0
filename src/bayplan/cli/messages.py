"""Errors, warnings and notes. One that cannot be written never changes the exit code."""

from __future__ import annotations

import io
import os
import sys
from typing import Any, TextIO

import click

from bayplan.errors import InputError
from bayplan.report.escaping import printable


def error(message: object) -> None:
    text = message.for_command_line if isinstance(message, InputError) else str(message)
    click.echo(f"error: {printable(text)}", err=True)


def warn(message: object) -> None:
    click.echo(f"warning: {printable(str(message))}", err=True)


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


class _Lossy(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def lossy_stderr() -> TextIO:
    """A stream for `sys.stderr` that drops what a full disk or a closed pipe does not take.

    The error would otherwise end the process with 1, which reads as "blocked".
    """
    if sys.stderr is None:
        return open(os.devnull, "w", errors="backslashreplace")
    if sys.stderr.isatty():
        return sys.stderr
    raw = _Lossy(sys.stderr.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), sys.stderr.encoding, sys.stderr.errors, line_buffering=True
    )
