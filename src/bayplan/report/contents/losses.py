"""What `fail --each` comes to: the losses, and the workloads against the losses."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from bayplan.report.contents.blocks import time_cell
from bayplan.report.contents.medium import Medium
from bayplan.results.answers import Finding, Impact, Loss, Outcome, Verdict
from bayplan.results.document import Block, Cell, ScreenLimit, Section, Table, TableRow, Text, Tone, number
from bayplan.wording import count, domain_noun, duration, listing

_TONES: dict[Verdict, Tone] = {"ok": "good", "blocked": "bad", "unknown": "warn"}
_MOST_NAMED = 3
_MOST_NODES = 50
_ROWS_ON_A_SCREEN = 8
# With more losses than this, a workload has its worst one in place of a column for each.
_MOST_COLUMNS = 6
# Of 80 columns, what the cells of the losses may take. A name that does not fit beside them stands above.
_ROOM_ON_A_SCREEN = 72
_IMPACT_HEADER = ("Ready", Cell("Lowest ready", short="LOWEST"), Cell("Time down", short="DOWN"), "Recovery")


def loss_sections(outcome: Outcome, medium: Medium) -> Iterator[Section]:
    if not (losses := outcome.losses):
        return
    by_workload: dict[str, list[Impact]] = {}
    for impact in outcome.impacts or ():
        by_workload.setdefault(impact.object, []).append(impact)
    yield Section("Losses", [_losses(outcome, medium)], folded=False, count=len(losses), heading="none")
    blocks = _workloads(losses, by_workload, medium) if by_workload else []
    if not medium.terminal:
        blocks.append(Text(f"The rest of this report is about the worst loss, {losses[0].domain}."))
    elif losses[0].findings:
        blocks.append(Text(f"The worst is {losses[0].domain}."))
    if blocks:
        yield Section(
            "Workloads against losses", blocks, folded=False, count=len(by_workload), heading="none"
        )


def _value(domain: str) -> str:
    return domain.partition("=")[2] or '""'


def _noun(domain: str) -> str:
    """Such as "zone", and "loss" for a label that has no short name."""
    noun = domain_noun(domain.partition("=")[0])
    return "loss" if " " in noun else noun


def _names(names: Sequence[str]) -> Cell:
    hidden = tuple(names[_MOST_NAMED - 1 :]) if len(names) > _MOST_NAMED else ()
    return Cell(listing(names, _MOST_NAMED), short=f"{len(names):,}", hidden=hidden)


def _losses(outcome: Outcome, medium: Medium) -> Table:
    losses = outcome.losses or ()
    label, noun = losses[0].domain.partition("=")[0], _noun(losses[0].domain)
    # A page names the label once, above its values.
    first = Cell(label if medium.pictures else "Loss", short=noun.upper())
    header: list[str | Cell] = [first, "Nodes", "Verdict", "Blocked", "Warned", "Recovery"]
    rows = [_loss(loss, medium) for loss in losses]
    if any(each.nodes_added for each in losses):
        header.append("New nodes")
        rows = [(*row, number(len(loss.nodes_added))) for row, loss in zip(rows, losses, strict=True)]
    details = []
    if medium.pictures:
        hit: dict[str, list[Impact]] = {loss.domain: [] for loss in losses}
        for impact in outcome.impacts or ():
            hit[impact.domain].append(impact)
        details = [list(_about_loss(loss, hit[loss.domain], is_shown=loss is losses[0])) for loss in losses]
    most = _ROWS_ON_A_SCREEN if len(losses) <= _ROWS_ON_A_SCREEN else 5
    return Table(header, rows, limit=ScreenLimit(most), details=details)


def _loss(loss: Loss, medium: Medium) -> TableRow:
    blocked = dict.fromkeys(each.object for each in loss.findings if each.blocking)
    warned = dict.fromkeys(each.object for each in loss.findings if each.object not in blocked)
    value = _value(loss.domain)
    nodes = [name for name in loss.nodes if name != value]
    return (
        Cell(value if medium.pictures else loss.domain, short=value, hidden=(*nodes, loss.domain)),
        number(len(loss.nodes)),
        Cell(loss.verdict, tone=_TONES[loss.verdict]),
        _names(list(blocked)),
        _names(list(warned)),
        Cell("?", math.inf) if loss.verdict == "unknown" else time_cell(loss.recovery_seconds),
    )


def _about_loss(loss: Loss, impacts: Sequence[Impact], *, is_shown: bool) -> Iterator[Block]:
    """What a page shows when the loss is opened."""
    launched = f" {count(len(loss.nodes_added), 'node')} launched." if loss.nodes_added else ""
    yield Text(f"Lost: {listing(loss.nodes, _MOST_NODES)}.{launched}")
    if loss.not_modelled:
        yield Table(("It hangs on", "Because"), [(each.object, each.reason) for each in loss.not_modelled])
    if loss.findings:
        details = [list(map(Text, each.details)) for each in loss.findings]
        yield Table(
            ("Object", "Finding", "What happens"), list(map(_finding, loss.findings)), details=details
        )
    if impacts:
        yield Table(("Workload", *_IMPACT_HEADER), [(each.object, *_numbers(each)) for each in impacts])
    elif not loss.findings:
        yield Text("No workload is hit.")
    if loss.verdict == "blocked" and not is_shown:
        yield Text(f"For its fixes, ask again with -l {loss.domain} in place of --each.")


def _finding(finding: Finding) -> TableRow:
    kind = (
        Cell(f"{finding.code}, blocks", tone="bad") if finding.blocking else Cell(finding.code, tone="warn")
    )
    return finding.object, kind, finding.summary


def _numbers(impact: Impact) -> TableRow:
    share = impact.ready / impact.desired if impact.desired else 1
    ready = Cell(f"{impact.ready:,}/{impact.desired:,}", share, _tone(impact) if share < 1 else "")
    if impact.down_seconds is None:
        down = Cell("for good", math.inf, "bad")
    elif impact.down_seconds:
        down = Cell(duration(impact.down_seconds), impact.down_seconds, "warn")
    else:
        down = Cell("-", 0)
    return ready, number(impact.min_ready), down, time_cell(impact.recovery_seconds)


def _tone(impact: Impact) -> Tone:
    is_harmed = impact.down_seconds != 0 or impact.ready < impact.desired
    return "bad" if impact.blocking else "warn" if is_harmed else ""


def _workloads(losses: Sequence[Loss], by_workload: dict[str, list[Impact]], medium: Medium) -> list[Block]:
    """The worst workload first, with a column for each loss if they fit."""
    limit = ScreenLimit(_ROWS_ON_A_SCREEN, f"{len(by_workload) - _ROWS_ON_A_SCREEN:,} more that a loss hits")
    details = list(map(_about_workload, by_workload.values())) if medium.pictures else []
    if len(losses) <= _MOST_COLUMNS:
        domains = [loss.domain for loss in losses]
        header = [Cell(_value(domain)) for domain in domains]
        cells = [_against(domains, impacts) for impacts in by_workload.values()]
        if not medium.terminal or _width([header, *cells]) <= _ROOM_ON_A_SCREEN:
            rows: list[TableRow] = [(ref, *row) for ref, row in zip(by_workload, cells, strict=True)]
            table = Table(
                ("Workload", *header), rows, limit=limit, details=details, note=_key(losses, medium)
            )
            return [table]
    worst = Cell("Worst loss", short=f"WORST {_noun(losses[0].domain).upper()}")
    header_of_worst = ("Workload", "Hits", "Blocks", "Ready", _IMPACT_HEADER[2], worst)
    note = "Hits and blocks count losses. Ready and time down are those of the worst loss."
    rows_of_worst = [_with_worst(impacts, medium) for impacts in by_workload.values()]
    return [Table(header_of_worst, rows_of_worst, limit=limit, details=details, note=note)]


def _key(losses: Sequence[Loss], medium: Medium) -> str:
    key = "Ready pods in the end, and the time down, with no working pod."
    blocks = medium.terminal and any(each.verdict == "blocked" for each in losses)
    return f"{key} ! blocks." if blocks else key


def _width(rows: Sequence[Sequence[Cell]]) -> int:
    return sum(2 + max(len(cell.short or cell.text) for cell in column) for column in zip(*rows, strict=True))


def _against(domains: Sequence[str], impacts: Sequence[Impact]) -> list[Cell]:
    by_domain = {each.domain: each for each in impacts}
    return [_in_a_cell(by_domain[domain]) if domain in by_domain else Cell("-") for domain in domains]


def _in_a_cell(impact: Impact) -> Cell:
    text = f"{impact.ready:,}/{impact.desired:,}"
    if impact.down_seconds is None:
        text += " stays down"
    elif impact.down_seconds:
        text += f" down {duration(impact.down_seconds)}"
    elif impact.min_ready < impact.ready:
        text += f" dips to {impact.min_ready:,}"
    # The worst sorts first.
    down = math.inf if impact.down_seconds is None else impact.down_seconds
    harm = -down if down else (impact.ready + impact.min_ready) / max(impact.desired, 1)
    if impact.blocking:
        return Cell(f"{text}, blocks", tone="bad", short=f"{text} !", order=("blocks", harm))
    return Cell(text, tone=_tone(impact), order=("hits", harm))


def _with_worst(impacts: Sequence[Impact], medium: Medium) -> TableRow:
    worst, *others = impacts
    ready, _, down, _ = _numbers(worst)
    hidden = tuple(_value(each.domain) for each in others) if medium.pictures else ()
    blocking = number(sum(each.blocking for each in impacts), "bad")
    return (
        worst.object,
        number(len(impacts)),
        blocking,
        ready,
        down,
        Cell(_value(worst.domain), hidden=hidden),
    )


def _about_workload(impacts: Sequence[Impact]) -> list[Block]:
    """What a page shows when the workload is opened."""
    rows = [
        (_value(each.domain), Cell("yes", tone="bad") if each.blocking else "no", *_numbers(each))
        for each in impacts
    ]
    return [Table(("Loss", "Blocks", *_IMPACT_HEADER), rows)]
