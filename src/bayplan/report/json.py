"""Answers as JSON. schema.json describes it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from bayplan.errors import Source
from bayplan.results.answers import Answer, Explanation, Finding, Fix, Loss, Outcome
from bayplan.results.check import Check, Trap
from bayplan.results.replay import Replay
from bayplan.results.sizing import Sizing

API_VERSION = "bayplan/v1"


def write(answer: Answer, *, timeline: bool) -> Iterator[bytes]:
    """The answer as one JSON object, with one row to a line."""
    # Each row of an explanation has an entry for every node.
    at_once = 1 if isinstance(answer, Explanation) else 1000
    encode, opening = msgspec.json.Encoder().encode, b"{\n"
    for name, value in _fields(answer, timeline).items():
        yield b'%b  "%b": ' % (opening, name.encode())
        if isinstance(value, list | tuple) and value:
            separator = b"[\n    "
            for first in range(0, len(value), at_once):
                yield separator + b",\n    ".join(map(encode, value[first : first + at_once]))
                separator = b",\n    "
            yield b"\n  ]"
        else:
            yield encode(value)
        opening = b",\n"
    yield b"\n}\n"


def _fields(answer: Answer, timeline: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "apiVersion": API_VERSION,
        "kubernetesVersion": answer.kubernetes_version,
        "dump": answer.dump,
        "verdict": answer.verdict,
        "findings": list(map(_finding, answer.findings)),
        "notModelled": answer.not_modelled,
        "assumptions": answer.assumptions,
    }
    if answer.together:
        fields["together"] = replace(answer.together, fix=_fix(answer.together.fix))
    if isinstance(answer, Sizing):
        fields |= _sizing(answer)
    fields |= answer.lists
    if isinstance(answer, Check):
        return fields | {"checks": answer.checks, "skipped": answer.skipped, "agreement": answer.agreement}
    if not isinstance(answer, Replay):
        fields |= {"nodesAdded": answer.nodes_added, "nodesRemoved": answer.nodes_removed}
    if isinstance(answer, Explanation):
        fields["pods"] = answer.pods
    elif isinstance(answer, Replay):
        fields |= {"policies": answer.policies, "jobs": answer.jobs}
    elif isinstance(answer, Outcome):
        optional = {
            "drained": answer.drained,
            "stalledAt": answer.stalled_at,
            "drains": answer.drains,
            "runs": answer.runs,
            "shutdown": answer.shutdown,
            "losses": answer.losses and list(map(_loss, answer.losses)),
            "impacts": answer.impacts,
            "timeline": answer.timeline if timeline else None,
        }
        fields |= {name: value for name, value in optional.items() if value is not None}
        fields |= {"seconds": answer.seconds, "shipments": answer.shipments}
        fields |= {"changes": answer.changes, "deleted": answer.deleted}
        fields |= {"workloads": answer.workloads, "pods": answer.pods}
    return fields


def _sizing(answer: Sizing) -> dict[str, Any]:
    fields = {
        "add": answer.add,
        "cost": answer.cost,
        "lowerBound": answer.lower_bound,
        "cheapest": answer.cheapest,
        "tried": answer.tried,
        "pools": answer.pools,
        "unmet": answer.unmet,
    }
    if answer.asked.by_autoscaler:
        fields["hourlySaving"] = answer.hourly_saving
    return fields if answer.remove is None else fields | {"remove": answer.remove, "kept": answer.kept}


def _finding(finding: Finding) -> dict[str, Any]:
    fields = {
        "code": finding.code,
        "object": finding.object,
        "message": finding.message,
        "new": finding.new,
        "blocking": finding.blocking,
        "source": finding.source and _source(finding.source),
        "related": finding.related,
        "fixes": list(map(_fix, finding.fixes)),
        "fixNote": finding.fix_note,
    }
    if isinstance(finding, Trap):
        own = msgspec.structs.fields(Trap)[len(Finding.__struct_fields__) :]
        fields |= {each.encode_name: getattr(finding, each.name) for each in own}
    return fields


def _fix(fix: Fix) -> Fix:
    edits = (replace(edit, source=edit.source and _source(edit.source)) for edit in fix.edits)
    return replace(fix, edits=tuple(edits))


def _source(source: Source) -> Source:
    # A file's name need not be UTF-8, and JSON must be.
    return Source(source.file.encode(errors="backslashreplace").decode(), source.line)


def _loss(loss: Loss) -> dict[str, Any]:
    fields = msgspec.structs.asdict(loss) | {"findings": list(map(_finding, loss.findings))}
    fields["nodesAdded"], fields["notModelled"] = fields.pop("nodes_added"), fields.pop("not_modelled")
    del fields["hits"]
    return fields
