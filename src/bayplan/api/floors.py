"""Reading `--min-ready`."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from bayplan.api.arguments import as_names
from bayplan.engine.cluster import LoadedCluster
from bayplan.errors import InputError
from bayplan.findings.unknowns.waivers import waives
from bayplan.objects.pods import Pod
from bayplan.simulation.question import Question
from bayplan.simulation.subjects import current
from bayplan.wording import listing

Floors = str | Iterable[str] | Mapping[str, int]

_FORM = "Write KIND/NAME=N or KIND/NAMESPACE/NAME=N, such as deploy/web=2."
_MOST_DIGITS = 9


def with_floors(cluster: LoadedCluster, question: Question, given: Floors) -> Question:
    """The question with these floors. They name workloads as they are once its change is made."""
    texts = [f"{name}={n}" for name, n in given.items()] if isinstance(given, Mapping) else as_names(given)
    asked = list(map(_parsed, texts))
    if not asked:
        return question
    baseline, run = cluster.play(replace(question, action=None))
    subjects = {ref: each.subject for ref, each in baseline.statuses.items()} | run.journal.workloads
    refs = [
        ref for ref, each in subjects.items() if not isinstance(each, Pod) and current(run.world.store, each)
    ]
    floors: dict[str, int] = {}
    for name, floor in asked:
        ref = _named(name, refs, cluster.namespace)
        if floors.setdefault(ref, floor) != floor:
            raise InputError(f"--min-ready gives {ref} two floors", mend="Keep one.")
    return replace(question, floors=tuple(floors.items()))


def _parsed(text: str) -> tuple[str, int]:
    name, _, number = (part.strip() for part in text.partition("="))
    parts = name.split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise InputError(f"--min-ready {text} names no workload", mend=_FORM)
    if not (number.isascii() and number.isdigit() and len(number) <= _MOST_DIGITS):
        raise InputError(f"--min-ready {text} needs a whole number of pods, 0 or more", mend=_FORM)
    return name, int(number)


def _named(name: str, refs: Collection[str], namespace: str) -> str:
    """Without a namespace, it is the one in the default namespace, or else the only one of its name."""
    found = sorted(ref for ref in refs if waives(name, ref))
    found = [ref for ref in found if ref.split("/")[1] == namespace] or found
    if len(found) > 1:
        raise InputError(f"--min-ready {name} could be {listing(found)}", mend="Write KIND/NAMESPACE/NAME=N.")
    if found:
        return found[0]
    by_name: dict[str, list[str]] = {}
    for ref in sorted(refs):
        by_name.setdefault(ref.rpartition("/")[2], []).append(ref)
    near = difflib.get_close_matches(name.rpartition("/")[2], by_name, 3, cutoff=0)
    nearest = ", ".join([ref for each in near for ref in by_name[each]][:3])
    mend = f"The nearest: {nearest}." if nearest else "The input has none."
    raise InputError(f"--min-ready {name} names no top-level workload", mend=mend)
