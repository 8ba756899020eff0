"""What goes wrong with a user's input, and where."""

from __future__ import annotations

from collections.abc import Callable

import msgspec


class Source(msgspec.Struct, frozen=True):
    """A place in the input. Lines count from 1."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class RenderedSource(Source, frozen=True):
    """The place of a manifest that helm or Kustomize made.

    With a line, `file` is where the rendered text was saved. Without one, it is what the text was made from.
    """

    # A chart's file, as its `# Source:` comment names it.
    template: str = ""
    # The file of the kustomization that was built.
    kustomization: str = ""

    @property
    def is_saved(self) -> bool:
        return self.line is not None

    def __str__(self) -> str:
        return f"{self.file}:{self.line} (from {self.template})" if self.is_saved else self.file


class Notice(msgspec.Struct, frozen=True):
    """Something in the input that is probably a mistake, but does not stop the run."""

    message: str
    source: Source | None = None

    def __str__(self) -> str:
        return f"{self.source}: {self.message}" if self.source else self.message


class InputError(Exception):
    """The input cannot be used. Holds the problem, its place and how to mend it."""

    def __init__(self, problem: str, source: Source | None = None, mend: str = "") -> None:
        super().__init__(problem, source, mend)
        self.problem = problem
        self.source = source
        self.mend = mend
        # As it was raised, which is with flags, whatever `reword` has made of it since.
        self.for_command_line = str(self)

    def reword(self, reworded: Callable[[str], str]) -> None:
        """Put the problem and the mend in other words."""
        self.problem, self.mend = reworded(self.problem), reworded(self.mend)
        # The place of a value that is no file's is its flag, as in "--patch deploy/web".
        if self.source and self.source.file.startswith("--"):
            self.source = Source(reworded(self.source.file), self.source.line)
        self.args = self.problem, self.source, self.mend

    def __str__(self) -> str:
        text = f"{self.source}: {self.problem}" if self.source else self.problem
        return f"{text.rstrip('.')}. {self.mend}" if self.mend else text
