"""The findings, as cards with their fixes."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.report.contents.medium import Medium
from bayplan.report.contents.misses import nearest_miss
from bayplan.results.answers import Answer, Edit, Explanation, Finding, Fix, Outcome
from bayplan.results.document import Card, CardFix, CardLimit, Cards, Section, Snippet, Text, group_alike
from bayplan.results.problems import Code, Problem
from bayplan.wording import listing

_EACH_ALONE = "Each fix is proved for its own finding, and they could not be proved together."
_SIZE_IT = "To find the nodes for all: bayplan size ... --like NODE"
# Their summary says only that pods wait. The first detail says why.
_SYMPTOMS = (Code.UNSCHEDULABLE, Code.ROLLOUT_STALLED)
_FATES = (Code.NODE_STAYS, Code.NODE_GOES)


def finding_sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """What blocks, what is new, and what was there. An old finding that blocks is never folded away."""
    told = sorted(zip(answer.findings, _cards(answer, medium), strict=True), key=lambda pair: not pair[0].new)
    blocking = [card for each, card in told if each.blocking]
    warnings = [card for each, card in told if each.new and not each.blocking]
    old = [card for each, card in told if not each.new and not each.blocking]
    explains = isinstance(answer, Explanation) and not blocking
    crowded = _shares_the_screen(answer)
    if blocking:
        alone = not crowded and len(group_alike(blocking)) == 1
        limit = CardLimit(2 if crowded else 3, 4, "Also blocked", fixes="all" if alone else "first")
        cards = Cards(blocking, limit, are_the_answer=isinstance(answer, Explanation))
        yield Section("Blocking", [cards], folded=False, count=len(blocking), heading="none")
    if together := _about_all_fixes(answer):
        yield Section("All the fixes", [Text(together)], folded=False, heading="none")
    room = 2 if blocking or crowded else 4
    if warnings:
        cards = replace(_lesser(warnings, room, lead=not blocking), are_the_answer=explains)
        yield Section("Warnings", [cards], folded=False, count=len(warnings))
    if old:
        # With no change to compare, "already" would say nothing.
        is_present = isinstance(answer, Explanation) and answer.played.question.change is None
        cards = _lesser(old, room, lead=not blocking and not warnings)
        cards = replace(cards, are_the_answer=explains and not warnings)
        is_present |= told[0][0].code in _FATES
        title = "Findings" if is_present else "Already there"
        yield Section(title, [cards], folded=not cards.are_the_answer, count=len(old))


def _cards(answer: Answer, medium: Medium) -> list[Card]:
    """One for each finding. A terminal has the nearest miss a few lines further down, with its pod."""
    cards = [card_of(each, medium) for each in answer.findings]
    if medium.terminal or not isinstance(answer, Explanation):
        return cards
    return [_explained(*pair) for pair in zip(cards, answer.problems, strict=True)]


def _explained(card: Card, problem: Problem) -> Card:
    """What `explain` finds is what was asked about, so it is not greyed for being old."""
    if not card.tone and problem.code not in _FATES:
        card = replace(card, tone="warn")
    cause = problem.cause
    if isinstance(cause, Unplaced) and cause.judgement is not None and not cause.gang:
        return replace(card, summary=f"{card.summary} {nearest_miss(cause.judgement)}".rstrip())
    return card


def _about_all_fixes(answer: Answer) -> str:
    """Whether the first fixes work together. Empty unless there are several."""
    mendable = [each for each in answer.findings if each.fixes]
    if (joint := answer.together) is None:
        if all(each.fixes[0] == mendable[0].fixes[0] for each in mendable):
            return ""
        return f"{_EACH_ALONE} {_SIZE_IT}" if _needs_sizing(answer) else _EACH_ALONE
    left = list(dict.fromkeys(each.object for each in mendable if each.object not in joint.clears))
    but = f" Those for {listing(left)} may count on the same room, and are left out." if left else ""
    return f"{joint.fix.summary} A replay shows that they work together, and --write-fix saves them all.{but}"


def _shares_the_screen(answer: Answer) -> bool:
    """Whether the answer has a table that matters as much as its findings."""
    if isinstance(answer, Explanation):
        return bool(answer.pods)
    return not isinstance(answer, Outcome) or answer.losses is not None


def _lesser(cards: list[Card], room: int, *, lead: bool) -> Cards:
    """Cards that do not block. A screen has their details only if they are few and nothing worse is above."""
    if lead and len(group_alike(cards)) <= 2:
        return Cards(cards, CardLimit(in_full=2, fixes="none"))
    return Cards(cards, CardLimit(in_full=0, in_brief=room))


def _needs_sizing(answer: Answer) -> bool:
    """Whether several findings of a plan want more nodes. Their other fixes may count on the same room."""
    if not isinstance(answer, Outcome) or answer.played.question.action is not None:
        return False
    return sum(any(map(_adds_nodes, finding.fixes)) for finding in answer.findings) > 1


def _adds_nodes(fix: Fix) -> bool:
    return any(each["kind"] == "Node" for each in fix.objects)


def card_of(finding: Finding, medium: Medium) -> Card:
    # A page is searched, so it hides no name.
    most_related = len(finding.related) if medium.pictures else 10
    return Card(
        title=finding.object,
        tags=(finding.code, "new") if finding.new else (finding.code,),
        place=str(finding.source or ""),
        tone="bad" if finding.blocking else "warn" if finding.new else "",
        summary=finding.summary,
        details=list(map(Text, finding.details)),
        fixes=[_fix(fix, medium) for fix in finding.fixes],
        see_also=f"See also {listing(finding.related, most_related)}." if finding.related else "",
        fix_note=finding.fix_note or "",
        cause=finding.details[0] if finding.code in _SYMPTOMS and finding.details else "",
        likeness=(finding.code, finding.summary, finding.details),
    )


def _fix(fix: Fix, medium: Medium) -> CardFix:
    steps = [_diff(edit, medium) for edit in fix.edits]
    commands = fix.commands
    # The first command makes the objects, and a Node object is no machine.
    if _adds_nodes(fix) and not (medium.terminal and medium.verbose):
        commands = commands[1:]
    if commands:
        steps.append(Snippet(commands, "sh"))
    return CardFix(fix.summary, fix.gives_up, steps)


def _diff(edit: Edit, medium: Medium) -> Snippet:
    unfiled = f"the manifest of {edit.object}" if medium.terminal else edit.object
    return Snippet(edit.lines, "diff", str(edit.source or unfiled))
