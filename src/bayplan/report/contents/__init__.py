"""What a report says: `document_of` turns an answer into sections, for text, Markdown and HTML alike.

Each topic has a module here, and its place in `_sections`. An add-on's come from `Answer.addon_sections`.
Nothing here escapes, wraps or colours.
"""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.report.contents import (
    caveats,
    changes,
    findings,
    judgements,
    node_facts,
    outcome,
    pictures,
    replay,
    sizing,
)
from bayplan.report.contents.headline import headline
from bayplan.report.contents.medium import Medium
from bayplan.results.answers import Answer, Explanation, Outcome
from bayplan.results.check import Check
from bayplan.results.document import Document, Section
from bayplan.results.replay import Replay
from bayplan.results.sizing import Sizing


def document_of(answer: Answer, medium: Medium) -> Document:
    sections = list(_sections(answer, medium))
    return Document(_command(answer), answer.kubernetes_version, answer.verdict, headline(answer), sections)


def _command(answer: Answer) -> str:
    if isinstance(answer, Check):
        return "check"
    if isinstance(answer, Explanation):
        return "explain"
    if isinstance(answer, Replay):
        return "replay"
    if isinstance(answer, Sizing):
        return "size"
    return "drain" if answer.played.drain else "fail" if answer.played.outage else "plan"


def _sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """Every section, in the order of reading."""
    # Where they decide the verdict, they come before anything else.
    unknowns_lead = answer.verdict == "unknown"
    if unknowns_lead:
        yield from caveats.unknown_sections(answer)
    if isinstance(answer, Check):
        from bayplan.report.contents.check import check_sections

        yield from check_sections(answer, medium)
    else:
        yield from _question_sections(answer, medium)
    if not unknowns_lead:
        yield from caveats.unknown_sections(answer)
    yield from caveats.footnote_sections(answer, medium)


def _question_sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """Those of an answer that shows one run."""
    if isinstance(answer, Sizing):
        yield from sizing.sizing_sections(answer, medium)
    if isinstance(answer, Outcome) and answer.losses:
        from bayplan.report.contents.losses import loss_sections

        yield from loss_sections(answer, medium)
    yield from findings.finding_sections(answer, medium)
    if isinstance(answer, Replay):
        yield from replay.replay_sections(answer, medium)
        yield from answer.addon_sections()
    else:
        yield from _cluster_sections(answer, medium)


def _cluster_sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """How the workloads, the nodes and the pods fare."""
    if isinstance(answer, Outcome):
        yield from changes.change_sections(answer, medium)
        yield from outcome.workload_sections(answer, medium)
        if medium.pictures:
            yield from pictures.ready_sections(answer)
    if answer.nodes_added or answer.nodes_removed:
        from bayplan.report.contents.autoscaled import node_change_sections

        yield from node_change_sections(answer, medium)
    yield from node_facts.shutdown_sections(answer)
    yield from answer.addon_sections()
    yield from judgements.judgement_sections(answer, medium)
    yield from node_facts.pod_sections(answer)
    if medium.pictures:
        yield from pictures.node_sections(answer.played)
    if isinstance(answer, Outcome) and medium.timeline:
        yield outcome.timeline_section(answer, medium)
