"""Answers as text, JSON, Markdown and HTML.

`contents.document_of` turns an answer into a `Document`. `text`, `markdown` and `html` each write a Document,
escape it, and know nothing of answers. JSON is the answer's own fields, so it needs no Document.

A report decides no verdict, and changes nothing in the answer.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:
    from bayplan.results.answers import Answer
    from bayplan.results.document import Document, Section

# Each is a module here, imported only when it is asked for, so that --help stays quick.
Format = Literal["text", "json", "markdown", "html"]
FORMATS: tuple[str, ...] = get_args(Format)


class Style(NamedTuple):
    verbose: bool = False
    timeline: bool = False


def render(answer: Answer, output: str, style: Style, *, plain: bool = False) -> Iterator[bytes]:
    """The answer in one of `FORMATS`, in chunks. Nothing is worked out until the first is asked for.

    Text suits standard output, unless it is `plain`: UTF-8, with no colour, and not wrapped.
    """
    if output not in FORMATS:
        from bayplan.errors import InputError

        raise InputError(f"{output!r} is no format", mend=f"Choose one of {', '.join(FORMATS)}.")
    writer = importlib.import_module(f"{__name__}.{output}")
    if output == "json":
        yield from writer.write(answer, timeline=style.timeline)
        return
    document = answer.documents[output, style] if answer.documents else _document(answer, output, style)
    if answer.dump:
        from bayplan.report.age import age_sentence

        document = document._replace(age=age_sentence(answer.dump))
    yield writer.write(document, verbose=style.verbose, **({"plain": plain} if output == "text" else {}))


def documents_of(answer: Answer) -> dict[tuple[str, Style], Document]:
    """All that `render` needs of an answer's simulation. They share the sections that are equal."""
    documents, seen = {}, list["Section"]()
    for output in (each for each in FORMATS if each != "json"):
        for style in (Style(verbose, timeline) for verbose in (False, True) for timeline in (False, True)):
            document = _document(answer, output, style)
            seen += [each for each in document.sections if each not in seen]
            sections = [seen[seen.index(each)] for each in document.sections]
            documents[output, style] = document._replace(sections=sections)
    return documents


def _document(answer: Answer, output: str, style: Style) -> Document:
    from bayplan.report.contents import document_of
    from bayplan.report.contents.medium import Medium

    medium = Medium(
        terminal=output == "text", pictures=output == "html", verbose=style.verbose, timeline=style.timeline
    )
    return document_of(answer, medium)
