"""The answer to `check`: the traps, what was played, and how far the model agrees with the cluster."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bayplan.report.contents.findings import card_of
from bayplan.report.contents.medium import Medium
from bayplan.results.check import BY_DESIGN, NOUNS, Agreement, Check, Trap, counted
from bayplan.results.document import (
    Block,
    Card,
    CardLimit,
    Cards,
    Cell,
    Items,
    ScreenLimit,
    Section,
    Snippet,
    Table,
    Text,
    number,
)
from bayplan.unknowns import Topic
from bayplan.wording import agree, count, listing

_MOST_IN_FULL, _MOST_IN_BRIEF, _MOST_WARNINGS = 4, 2, 3
_MOST_DISAGREEMENTS, _MOST_ASSUMED = 2, 2
_LONGEST_DETAIL = 200


def check_headline(answer: Check) -> str:
    return " ".join((_verdict(answer), *answer.remarks))


def _verdict(answer: Check) -> str:
    total = sum(each.total for each in answer.checks)
    checks, traps = count(total, "check"), answer.traps
    grave = (each for each in traps if each.stake != "warning" and each.checks.keys() != {"full-load"})
    known = sum(not each.new for each in grave)
    earlier = f" The baseline had {count(known, 'problem')} already." if known else ""
    if answer.verdict == "blocked":
        blocking = [each for each in traps if each.blocking]
        failed = [it for it in NOUNS if it != "full-load" and any(it in each.checks for each in blocking)]
        problems = count(len(blocking), "new problem" if known else "problem")
        where = listing([NOUNS[each][1] for each in failed], len(failed))
        return f"{problems} {agree(len(blocking), 'lies', 'lie')} ahead, in {where}.{earlier}"
    if answer.verdict == "unknown":
        refs = listing([each.object for each in answer.not_modelled if each.bears], 2)
        return (
            f"Nothing is known to break in {checks}, but some hang on what is not known of {refs}.{earlier}"
        )
    if known or any(each.unknown for each in answer.checks if each.check != "full-load"):
        return f"Nothing new breaks in {checks}.{earlier}"
    return f"Nothing breaks in {checks}." if total else "There is nothing to check."


def check_sections(answer: Check, medium: Medium) -> Iterator[Section]:
    blocking = [each for each in answer.traps if each.blocking]
    warnings = [each for each in answer.traps if each.new and not each.blocking]
    known = [each for each in answer.traps if not each.new]
    now = [card_of(each, medium) for each in answer.findings if not isinstance(each, Trap)]
    if blocking:
        alone = len(blocking) == 1
        limit = CardLimit(_MOST_IN_FULL, _MOST_IN_BRIEF, "Also", fixes="all" if alone else "first")
        cards = Cards([_card(each, medium, in_full=alone) for each in blocking], limit)
        yield Section("Causes", [cards], folded=False, count=len(blocking), heading="none")
    room = 0 if len(blocking) > _MOST_IN_FULL else 1 if len(blocking) > 1 else _MOST_WARNINGS
    lesser = {"Warnings": [_card(each, medium) for each in warnings], "Already wrong": now}
    lesser["In the baseline"] = [_card(each, medium) for each in known]
    for title, some in lesser.items():
        if some:
            yield _lesser(title, some, room * (title == "Warnings" or not (blocking or warnings)), medium)
    yield from _played(answer, medium)
    yield from _agreement(answer.agreement, medium)


def _lesser(title: str, cards: Sequence[Card], room: int, medium: Medium) -> Section:
    if medium.brief and not room:
        names = listing([f"{each.title} ({each.tags[0]})" for each in cards], 2)
        return Section(title, [Text(f"{names}; -v shows all.")], heading="footnote")
    return Section(title, [Cards(cards, CardLimit(0, room))], folded=title != "Warnings", count=len(cards))


def _card(trap: Trap, medium: Medium, *, in_full: bool = False) -> Card:
    """A screen with several has, of each one's details, only the first and the one on its reach."""
    card, others = card_of(trap, medium), len(trap.workloads) - 1
    title = f"{trap.object} and {others:,} more" if others and trap.object in trap.workloads else trap.object
    details: list[Block] = list(card.details)
    place = card.place
    if medium.brief and not in_full:
        has_reach = others or sum(trap.checks.values()) > 1
        own = details[: len(details) - bool(has_reach)]
        why = [each for each in trap.details[: len(own)] if len(each) <= _LONGEST_DETAIL]
        details, place = [*map(Text, why[:1]), *details[len(own) :]], ""
    elif trap.args:
        details += (
            Text("To see it in full, with your -c if you gave one:", aside=True),
            Snippet([shlex.join(("bayplan", *trap.args))], "sh"),
        )
    for name, names in () if medium.brief else (("Workloads", trap.workloads), ("Nodes", trap.nodes)):
        # The details name two at most.
        details += [Text(f"{name}: {', '.join(names)}.", aside=True)] * (len(names) > 2)
    gist = "That is by design." if trap.id == BY_DESIGN else "" if trap.certain else "This is not certain."
    gist = f"Fix: {trap.fixes[0].summary}" if trap.fixes else gist
    stake = f"{trap.stake} in {NOUNS[next(iter(trap.checks))][1]}"
    tags = (*card.tags[:1], stake, *[f"new in {trap.new_in}"] * bool(trap.new_in))
    return replace(
        card, title=title, tags=tags, place=place, details=details, see_also="", cause=gist, likeness=None
    )


def _played(answer: Check, medium: Medium) -> Iterator[Section]:
    if medium.brief:
        played = listing([counted(each.check, each.total) for each in answer.checks], len(NOUNS))
        if played:
            yield Section("Played", [Text(f"{played}.")], heading="footnote")
    elif answer.checks:
        rows = [
            (
                Cell(NOUNS[it.check][1].capitalize()),
                number(it.total),
                number(it.blocked, "bad"),
                number(it.unknown, "warn"),
            )
            for it in answer.checks
        ]
        yield Section(
            "Checks", [Table(("Check", "Played", "Fail", "Unknown"), rows, whole=True)], folded=False
        )
    if answer.skipped:
        skipped = [Text(" ".join(answer.skipped))] if medium.terminal else [Items(answer.skipped)]
        yield Section("Skipped", skipped, heading="footnote")


def _agreement(found: Agreement, medium: Medium) -> Iterator[Section]:
    parts = []
    if found.pending:
        share = f"{found.pending_agreed:,} of {count(found.pending, 'Pending pod')}"
        parts.append(f"{share} {agree(found.pending, 'gets', 'get')} the scheduler's own reasons")
    if found.running:
        share = f"{found.running_agreed:,} of {count(found.running, 'running pod')}"
        parts.append(
            f"{share} {agree(found.running, 'is as its template', 'are as their templates')} would make"
        )
        parts[-1] += agree(found.running, " it", " them")
    said = "; ".join(parts) or "The input has no recorded pod to compare with"
    blocks: list[Block] = [Text(f"{said}.")]
    if found.disagreements:
        lines = [
            f"{it.object}, {count(it.pods, 'pod')}. The cluster: {it.recorded.rstrip('.')}."
            f" bayplan: {it.modelled.rstrip('.')}."
            for it in found.disagreements
        ]
        blocks.append(Items(lines, ScreenLimit(_MOST_DISAGREEMENTS)))
    yield Section("Model against cluster", blocks, folded=not found.disagreements, heading="footnote")


def assumed_in_brief(answer: Check) -> str:
    """Each check has its own, so a screen has only those that most of them hang on, one of a topic."""
    firsts: dict[Topic | str, str] = {}
    for each in answer.assumptions:
        if each not in answer.asides:
            # One about the whole answer, such as its ties, stands by itself.
            firsts.setdefault(answer.topics.get(each, each), each)
    shown = list(firsts.values())[:_MOST_ASSUMED]
    rest = len(answer.assumptions) - len(shown)
    return " ".join((*shown, *[f"-v names {rest:,} more."] * bool(rest)))
