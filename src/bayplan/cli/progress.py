"""What a long run is busy with, on standard error: one line on a terminal, a line now and then in a log."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from bayplan.progress import listener
from bayplan.report.escaping import printable

_USUAL_WIDTH = 80


class ProgressDisplay:
    """Shows the latest activity once the run has lasted `quiet_s`, and from then on every `interval_s`."""

    quiet_s: float
    interval_s: float

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._activity = "Starting", 0, 0

    def tell(self, label: str, done: int, total: int) -> None:
        self._activity = label, done, total

    def follow(self, has_ended: Callable[[float], bool], now: Callable[[], float]) -> None:
        """Until the run ends. `has_ended` waits for that, for at most so many seconds."""
        began, pause = now(), self.quiet_s
        while not has_ended(pause):
            label, done, total = self._activity
            if label:
                share = f" {100 * done // total}%" if total else ""
                self.show(f"{now() - began:3.0f}s{share} {printable(label)}")
            pause = self.interval_s
        self.clear()

    def show(self, text: str) -> None:
        raise NotImplementedError

    def clear(self) -> None:
        """Make way for the answer."""

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


class TerminalProgress(ProgressDisplay):
    """One line, which is drawn over and over, and wiped at the end."""

    quiet_s, interval_s = 1.0, 0.2
    _drawn = 0

    def show(self, text: str) -> None:
        width = 0
        # On Windows, NUL passes for a terminal and has no size.
        with suppress(OSError):
            width = os.get_terminal_size(self._stream.fileno()).columns
        text = text[: (width or _USUAL_WIDTH) - 1]
        self._write(f"\r{text.ljust(self._drawn)}")
        self._drawn = len(text)

    def clear(self) -> None:
        if self._drawn:
            self._write(f"\r{' ' * self._drawn}\r")


class LoggedProgress(ProgressDisplay):
    """Whole lines, with no control character, and few enough for a log."""

    quiet_s, interval_s = 10.0, 20.0

    def show(self, text: str) -> None:
        self._write(f"progress: {text.lstrip()}\n")


@contextmanager
def shown_progress() -> Iterator[None]:
    """Show progress on standard error meanwhile."""
    display = (TerminalProgress if sys.stderr.isatty() else LoggedProgress)(sys.stderr)
    ended = threading.Event()
    thread = threading.Thread(target=display.follow, args=(ended.wait, time.monotonic), daemon=True)
    token = listener.set(display.tell)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        listener.reset(token)
