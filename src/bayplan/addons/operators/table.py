"""The table of what operators copy, and the reading of one."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path as FilePath
from typing import Annotated, Any, Literal

import msgspec

from bayplan import manifests
from bayplan.addons.operators import reads_of
from bayplan.addons.operators.fields import TARGETS, is_target
from bayplan.addons.operators.targets import misfit, unknown_field
from bayplan.apiserver.validation.names import dns_label, label_value, qualified_name, subdomain
from bayplan.engine.inputs import Input
from bayplan.errors import InputError
from bayplan.manifests.bad_values import dotted
from bayplan.objects.kinds import KNOWN_RESOURCES, plural_of
from bayplan.objects.meta import Origin, Path
from bayplan.objects.reads import Reads, register_reads

_KIND = re.compile(r"[A-Z][A-Za-z0-9]*(\.[a-z0-9][a-z0-9-]*){2,}")
_SOURCE = re.compile(r"(parent\.)?(spec|metadata\.labels|metadata\.annotations)\.[^\s\[]+|item\.[^\s\[]+")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_CHOICES = {
    "makes": "DaemonSet, Deployment, StatefulSet or Pods",
    "storage": "expands or restarts",
    "rolls": "one-by-one, all-at-once or never",
    "budgets": "fixed, or leave it out",
}
# The fields of a pod that may hold secrets: lists, with what stays readable of each item, and the others.
_READABLE_IN_ITEMS = {"env": ("name", "valueFrom"), "httpHeaders": ("name",), "sysctls": ("name",)}
_SECRET_WHOLE = ("args", "command", "annotations", "gmsaCredentialSpec")
_SEE = "docs/addons/operators.md describes the format."


class _Entry(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Parent(_Entry, frozen=True):
    """Another resource, whose name is in a label, and whose fields a row may read as `parent.`."""

    kind: str
    label: str


class Row(_Entry, frozen=True):
    """One thing that an operator makes of a kind. docs/addons/operators.md explains each field."""

    kind: str
    plural: str = ""
    makes: Literal["StatefulSet", "Deployment", "DaemonSet", "Pods"] | None = None
    name: str = "{name}"
    when: str = ""
    each: str = ""
    shards: str = ""
    parent: Parent | None = None
    owner: str = ""
    container: str = "main"
    labels: dict[str, str] = {}
    copies: dict[str, str] = {}
    defaults: dict[str, Any] = {}
    restarts: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()
    paused_by: dict[str, Any] = {}
    storage: Literal["expands", "restarts"] | None = None
    rolls: Literal["one-by-one", "all-at-once", "never"] = "one-by-one"
    last: dict[str, str] = {}
    first_number: Annotated[int, msgspec.Meta(ge=0)] = 0
    budgets: Literal["fixed"] | None = None
    budgets_lifted_by: str = ""
    budgets_follow: bool = False
    scale: bool | None = None
    dialect: Literal["prometheus", "cloudnative-pg", "strimzi"] | None = None

    @property
    def read_fields(self) -> list[str]:
        """Those whose values count, and not only whether they change."""
        return [*self.copies, *self.paused_by, *filter(None, (self.shards, self.each and "item.name"))]

    @property
    def product(self) -> tuple[object, ...]:
        """Equal for rows that would make the same thing."""
        return self.kind, self.makes, self.name, self.when


class Table(_Entry, frozen=True):
    operators: tuple[Row, ...]


@cache
def known_rows() -> tuple[Row, ...]:
    return _Reader(manifests.read_document(FilePath(__file__).with_name("known.yaml"))).table().operators


def read_tables(sources: Iterable[Input | Table]) -> tuple[Table, ...]:
    """Users' tables. From then on this process reads their kinds from a cluster. Raises InputError."""
    tables = tuple(
        each if isinstance(each, Table) else _Reader(manifests.read_document(each)).table()
        for each in sources
    )
    register_reads(reads_for([row for each in tables for row in each.operators]), ())
    return tables


def reads_for(rows: Iterable[Row]) -> Reads:
    readable: dict[str, dict[str, set[str]]] = {}
    plurals: dict[str, str] = {}
    annotations = []
    for row in (each for each in rows if each.makes):
        plurals[row.kind] = row.plural or plurals.get(row.kind) or plural_of(row.kind.partition(".")[0])
        for kind in (row.kind, row.parent.kind) if row.parent else (row.kind,):
            readable.setdefault(kind, {})
        for field in row.read_fields:
            kind = row.parent.kind if row.parent and field.startswith("parent.") else row.kind
            path = re.sub(r"^item(?=\.)", row.each, field.removeprefix("parent."))
            steps = path.split(".")
            # Under a name of the operator's own, a snapshot would not know a secret field of a pod.
            lands_in = row.copies.get(field, "").rpartition(".")[2]
            if lands_in != steps[-1] and lands_in in _READABLE_IN_ITEMS:
                readable[kind].setdefault(path, set()).update(_READABLE_IN_ITEMS[lands_in])
            elif lands_in != steps[-1] and lands_in in _SECRET_WHOLE:
                readable[kind].setdefault(path, set())
            elif path.startswith("metadata.annotations."):
                annotations.append(path.split(".", 2)[2])
            for depth in range(1, len(steps) if steps[0] == "spec" else 0):
                readable[kind].setdefault(".".join(steps[:depth]), set()).add(steps[depth])
    kinds = {
        kind: (
            plurals.get(kind) or plural_of(kind.partition(".")[0]),
            {place: " ".join(sorted(names)) for place, names in places.items()},
        )
        for kind, places in readable.items()
    }
    return reads_of(kinds, tuple(annotations))


class _Reader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin

    def table(self) -> Table:
        try:
            table = msgspec.convert(self._origin.document(), Table)
        except msgspec.ValidationError as error:
            raise self._mistyped(error) from None
        first: dict[object, int] = {}
        for index, row in enumerate(table.operators):
            for find in _kind_faults, _field_faults, _name_faults, _spelling_faults:
                for path, problem, mend in find(row):
                    raise self._error(("operators", index, *path), problem, mend)
            if row.makes and (earlier := first.setdefault(row.product, index)) != index:
                problem = f"it makes the same as operators[{earlier}]"
                raise self._error(("operators", index), problem, "Join the two, or give each its own `name`.")
        return table

    def _error(self, path: Path, problem: str, mend: str) -> InputError:
        return InputError(f"{dotted(path)}: {problem}" if path else problem, self._origin.source(path), mend)

    def _mistyped(self, error: msgspec.ValidationError) -> InputError:
        problem, _, place = str(error).partition(" - at `$")
        steps = re.findall(r"\.(\w+)|\[(\d+)\]", place)
        path: Path = tuple(int(index) if index else name for name, index in steps)
        unknown = re.search("unknown field `(.*)`", problem)
        if not path and unknown and "operators" in self._origin.document():
            return self._error((unknown[1],), "there is no such setting", "A table has only `operators`.")
        if not path:
            return self._error((), "this is no table of operators", f"Put its rows under `operators`. {_SEE}")
        if unknown:
            near = difflib.get_close_matches(unknown[1], Row.__struct_encode_fields__, 1)
            mend = f"Did you mean {near[0]}?" if near else _SEE
            return self._error((*path, unknown[1]), "there is no such setting", mend)
        choices = _CHOICES.get(str(path[-1]))
        return self._error(path, problem, f"Use {choices}." if choices else _SEE)


_Fault = tuple[Path, str, str]


def _kind_faults(row: Row) -> Iterator[_Fault]:
    kinds = {("kind",): row.kind, ("owner",): row.owner or row.kind}
    for path, kind in (*kinds.items(), *([(("parent", "kind"), row.parent.kind)] if row.parent else ())):
        name, _, group = kind.partition(".")
        if not _KIND.fullmatch(kind):
            yield path, f"{kind!r} is no custom kind", "Write Kind.group, as in Queue.example.com."
        elif any((each.kind, each.group) == (name, group) for each in KNOWN_RESOURCES.values()):
            yield path, f"bayplan plays {kind} itself", "Take the row out."
    if row.parent and row.parent.kind == row.kind:
        yield ("parent", "kind"), "a kind cannot be its own parent", "Name the other kind."
    if row.makes is None and (row.copies or row.restarts):
        mend = "Add `makes`: StatefulSet, Deployment, DaemonSet or Pods."
        yield (), "it does not say what the operator makes", mend


def _field_faults(row: Row) -> Iterator[_Fault]:
    sources: list[tuple[Path, str]] = [
        *[(("copies", each), each) for each in row.copies],
        *[(("pausedBy", each), each) for each in row.paused_by],
        *[(("restarts", index), each) for index, each in enumerate(row.restarts)],
        *[(("harmless", index), each) for index, each in enumerate(row.harmless)],
        *[((name,), each) for name in ("when", "each", "shards") if (each := getattr(row, name))],
    ]
    for path, source in sources:
        if not _SOURCE.fullmatch(source):
            yield path, f"{source!r} is no field of the resource", "Write a path such as spec.replicas."
        elif source.startswith("item.") and not row.each:
            yield path, "there is no `item`", "Name the list with `each`."
        elif source.startswith("parent.") and not row.parent:
            yield path, "there is no `parent`", "Give its kind and label under `parent`."
    targets = [(("copies", source), target) for source, target in row.copies.items()]
    for path, target in (*targets, *[(("defaults", each), each) for each in row.defaults]):
        if not is_target(target):
            yield path, f"{target!r} is nothing that a field can be copied to", f"Use {TARGETS}."
        elif fault := unknown_field(target, row.makes):
            yield path, *fault
    for target, value in row.defaults.items():
        if problem := misfit(target, value):
            yield ("defaults", target), problem, "Write the value as a workload's manifest would have it."


def _name_faults(row: Row) -> Iterator[_Fault]:
    known = [
        "name",
        *["item"] * bool(row.each),
        *["parent"] * bool(row.parent),
        *["shard"] * bool(row.shards),
    ]
    texts: dict[Path, str] = {("name",): row.name}
    for name in "labels", "copies", "defaults":
        texts |= {(name, key): f"{key} {value}" for key, value in getattr(row, name).items()}
    for path, text in texts.items():
        for word in _PLACEHOLDER.findall(text):
            if word not in known:
                yield path, f"{{{word}}} stands for nothing here", f"Use {{{'} or {'.join(known)}}}."
    if row.each and "{item}" not in row.name:
        yield ("name",), "every item would make a workload of the same name", "Put {item} into `name`."


def _spelling_faults(row: Row) -> Iterator[_Fault]:
    """Of what goes into the name of an object, a label or the address of a request."""
    texts: list[tuple[Path, str, Callable[[str], object]]] = [
        (("name",), row.name, subdomain),
        (("container",), row.container, dns_label),
        *[(("plural",), each, dns_label) for each in filter(None, [row.plural])],
        *[(("labels", key), key, qualified_name) for key in row.labels],
        *[(("labels", key), value, label_value) for key, value in row.labels.items()],
    ]
    for path, text, grammar in texts:
        if grammar(_PLACEHOLDER.sub("a", text)):
            yield path, f"Kubernetes takes no {text!r} there", "Use lower-case letters, digits and dashes."
