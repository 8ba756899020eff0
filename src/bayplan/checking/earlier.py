"""--baseline: what an earlier answer of `check` had found already."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from bayplan.checking.hits import Hit
from bayplan.checking.traps import WORDS
from bayplan.errors import InputError, Source
from bayplan.manifests.reader import read_first_value
from bayplan.results.check import Check, CheckName

Earlier = Check | Mapping[str, Any] | str | os.PathLike[str]

_SAVE_ONE = "Save one with: bayplan check -o json > FILE"


class _Finding(msgspec.Struct):
    id: str = ""
    certain: bool = True
    workloads: tuple[str, ...] = ()
    checks: dict[CheckName, int] = {}


class _NotModelled(msgspec.Struct):
    object: str
    bears: bool


class _Answer(msgspec.Struct, rename="camel"):
    findings: list[_Finding]
    not_modelled: list[_NotModelled]
    # Only `check` has it.
    checks: list[Any]


class Known:
    """With no earlier answer, nothing is known. Raises InputError."""

    def __init__(self, earlier: Earlier | None = None) -> None:
        answer = _Answer([], [], []) if earlier is None else _read(earlier)
        self.unknowns = {each.object for each in answer.not_modelled if each.bears}
        self._findings: dict[str, list[_Finding]] = {}
        for finding in answer.findings:
            self._findings.setdefault(finding.id, []).append(finding)

    def has(self, hit: Hit) -> bool:
        """It is new if it has become certain, or shows in a check that is surer to happen.

        Ties decide whom a shared cause hits, so that is not new for one more workload. Any other cause is.
        """
        return any(
            (finding.certain or not hit.is_certain)
            and (hit.cause.is_shared or hit.finding.object in finding.workloads)
            and any(WORDS[check].tier <= WORDS[hit.probe.check].tier for check in finding.checks)
            for finding in self._findings.get(hit.cause.id, ())
        )


def _read(earlier: Earlier) -> _Answer:
    source = None
    if isinstance(earlier, Check):
        document: object = earlier.to_dict()
    elif isinstance(earlier, Mapping):
        document = earlier
    else:
        document, source = read_first_value(os.fspath(earlier)), Source(os.fspath(earlier), 1)
    try:
        return msgspec.convert(document, _Answer)
    except msgspec.ValidationError:
        raise InputError("the baseline is not a JSON answer of `check`", source, _SAVE_ONE) from None
