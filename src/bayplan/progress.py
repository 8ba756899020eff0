"""Telling whoever waits what a long question is busy with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with a label, how much is done, and of how much; 0 if that is not known. No label: show nothing.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)

_Activity = tuple[str, int, int]
_NOTHING = "", 0, 0
_latest: ContextVar[_Activity] = ContextVar("latest", default=_NOTHING)
_enclosing: ContextVar[_Activity] = ContextVar("enclosing", default=_NOTHING)


def announce(label: str, done: int = 0, total: int = 0) -> None:
    if tell := listener.get():
        outer, *share = _enclosing.get()
        if outer and label:
            label, (done, total) = f"{outer}; {label[0].lower()}{label[1:]}", share
        _latest.set((label, done, total))
        tell(label, done, total)


def elaborate(detail: str) -> None:
    """Say how far the latest activity has got."""
    if tell := listener.get():
        label, done, total = _latest.get()
        tell(f"{label}: {detail}" if label else detail, done, total)


@contextmanager
def step(label: str, done: int = 0, total: int = 0) -> Iterator[None]:
    """Announce a step. What is announced meanwhile follows its label, and keeps its share."""
    announce(label, done, total)
    token = _enclosing.set(_latest.get())
    try:
        yield
    finally:
        _enclosing.reset(token)
