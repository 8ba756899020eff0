"""A proven bundle of remedies as a `Fix`: its arguments, its kubectl commands and its lines of YAML."""

from __future__ import annotations

import difflib
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bayplan.apiserver.documents import live_document
from bayplan.errors import RenderedSource
from bayplan.fixes.guard.judging import hazard_of
from bayplan.fixes.ordering import needed_first
from bayplan.fixes.remedy import (
    Remedy,
    Target,
    about_machines,
    flags_of,
    nested,
    patch_of,
    settings_by_target,
    value_at,
    with_remedies,
)
from bayplan.fixes.rendered import labelled, where_to_edit
from bayplan.fixes.spelling import as_yaml
from bayplan.kubelet.starting.holds import OUT_OF_SERVICE_TAINT
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KINDS, is_custom
from bayplan.objects.meta import Document, Object, Path, api_group
from bayplan.objects.paths import FieldPath, Item
from bayplan.results.answers import Edit, Fix
from bayplan.simulation.clients.apply import Applied
from bayplan.simulation.clients.method import Merge, Method
from bayplan.simulation.clients.patch_manifest import amends, as_written, patched
from bayplan.simulation.question import Delivery, Drain
from bayplan.simulation.run import Run
from bayplan.wording import duration, listing

# Stands in an excerpt for the fields that are not shown.
_GAP = "(gap)"
_KUBECTL_FLAGS = (
    "ignore_daemonsets",
    "delete_emptydir_data",
    "force",
    "disable_eviction",
    "timeout",
    "skip_wait_for_delete_timeout",
)


def summary_of(bundle: Sequence[Remedy]) -> str:
    """Its hazard comes first, and then the other workloads that it edits."""
    parts: dict[tuple[str, ...], list[str]] = {}
    for each in sorted(bundle, key=lambda each: not each.others):
        # A deletion names its object already.
        parts.setdefault(each.others if each.settings else (), []).append(each.summary)
    clauses: list[str] = []
    for others, summaries in parts.items():
        where = f"in {listing(others)}, " if others else "apart from that, " if clauses else ""
        clauses.append(where + ", and ".join(summaries))
    hazard = hazard_of(bundle)
    return (f"{hazard.words}: " if hazard else "") + "; ".join(clauses)


class _Patching(NamedTuple):
    """What the patch of one object adds to a fix."""

    commands: list[str]
    cautions: list[str]
    edit: Edit | None


def offer(run: Run, bundle: Sequence[Remedy], *, early: bool, new_nodes: str = "") -> Fix:
    """The fix that a proven bundle stands for.

    `run` is the question's own. An `early` fix fails as a patch after the change has been applied.
    `new_nodes` are those that autoscalers launch once it is made.
    """
    objects = tuple(needed_first(document for remedy in bundle for document in remedy.objects))
    objects, cautions = labelled(objects, run.question.change)
    args: list[str] = []
    commands = [_create(objects)] if objects else []
    edits = []
    for target, values in settings_by_target(bundle).items():
        args += "--patch", f"{target.reference}={_json(patch_of(values))}"
        part = _patching(run, target, values, early=early)
        commands += part.commands
        cautions += part.cautions
        if part.edit:
            edits.append(part.edit)
    for target in (target for remedy in bundle for target in remedy.deletes):
        args += "--delete", target.reference
        # A claim stays until its pod has gone, and kubectl would wait for that.
        hurry = ["--wait=false"] * (target.group_kind == "PersistentVolumeClaim")
        commands.append(shlex.join(("kubectl", "delete", *_named(target), *hurry)))
    for group, number in dict(each for remedy in bundle for each in remedy.most_added).items():
        args += "--max", f"{group}={number}"
        cautions.append(f"once it is raised, ask with --max {shlex.quote(f'{group}={number}')}")
    if flags := flags_of(bundle):
        args += _flags(flags)
    if flags.keys() - set(Delivery.__struct_fields__):
        commands += _action(run, bundle)
    if new_nodes:
        cautions.append(f"it comes to {new_nodes}")
    return Fix(
        _sentence(summary_of(bundle)),
        objects,
        tuple(args),
        tuple(commands),
        " ".join(map(_sentence, (_given_up(bundle), *dict.fromkeys(cautions)))),
        tuple(edits),
    )


def _given_up(bundle: Sequence[Remedy]) -> str:
    # That one part loses nothing is not worth saying beside one that does.
    costly = [each for each in bundle if not each.lossless] or bundle[:1]
    adding = [each for each in costly if each.family == "nodes"]
    machines = sum(obj["kind"] == "Node" for each in adding for obj in each.objects)
    clauses = (about_machines(machines) if len(adding) > 1 and it in adding else it.gives_up for it in costly)
    return "; ".join(dict.fromkeys(clauses))


def _patching(run: Run, target: Target, values: dict[FieldPath, object], *, early: bool) -> _Patching:
    patch, applied = patch_of(values), _applied(run, target)
    is_new = applied is not None and applied.action == "created"
    too_late = early and applied is not None and any("template" in path for path in values)
    # The next Job is made from the patched template, so nothing calls for deleting a CronJob and its Jobs.
    is_for_next_job = too_late and any("jobTemplate" in path for path in values)
    # Whether the patch has to go into the manifest, which is then applied again.
    anew = applied is not None and (amends(applied, patch) or (too_late and is_new and not is_for_next_job))
    commands = list(_patch(run, target, patch, applied if anew else None))
    cautions = []
    if is_for_next_job and not anew:
        cautions.append(
            "a Job that it has already started keeps the old template, so delete one that is stuck"
        )
    elif too_late and not anew:
        cautions.append("it has to be in the manifest from the start, as a patch afterwards is not enough")
    elif anew and is_new and commands:
        cautions.append(f"if {target.name} is already applied, the command deletes it and makes it anew")
    change = run.question.change
    obj = as_written(change, applied.given) if change and applied else stored(run, target)
    if obj is None:
        return _Patching(commands, cautions, None)
    if owner := obj.metadata.controller:
        cautions.append(f"the {owner.kind} {owner.name} owns {target.name}, and may undo the change")
    if applied is not None and isinstance(source := obj.source(), RenderedSource):
        cautions.append(f"to make it last, edit {where_to_edit(source)}")
    written = applied is not None or not obj.from_cluster
    return _Patching(commands, cautions, _edit(obj, target, list(values), patch, written=written))


def stored(run: Run, target: Target) -> Object | None:
    return run.before.store.find(target.group_kind, target.key) or run.world.store.find(
        target.group_kind, target.key
    )


def _applied(run: Run, target: Target) -> Applied | None:
    """What became of the object's manifest, if the change has one."""
    return next((each for each in reversed(run.manifests) if Target.of(each.given) == target), None)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _named(target: Target) -> tuple[str, ...]:
    # With its kind in front, no name can pass for a flag.
    name = f"{target.group_kind.rstrip('.').lower()}/{target.name}"
    if target.group_kind in KINDS and is_custom(target.group_kind):
        # Other projects may have a kind of the same name.
        name = name.replace("/", f".{api_group(KINDS[target.group_kind].api_version)}/", 1)
    return (name, "-n", target.namespace) if target.namespace else (name,)


def _create(objects: Sequence[Document]) -> str:
    document = objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
    return f"printf %s {shlex.quote(_json(document))} | kubectl apply -f -"


def _patch(run: Run, target: Target, patch: object, applied: Applied | None) -> Iterator[str]:
    """The kubectl command that makes a patch, if there is one.

    `applied` is given where the live object cannot take the patch, so that its manifest has to.
    """
    form = ("--type", "json" if isinstance(patch, list) else "merge") if is_custom(target.group_kind) else ()
    content = *form, "-p", _json(patch)
    if applied is None:
        yield shlex.join(("kubectl", "patch", *_named(target), *content))
        return
    if steps := _remaking(run, target, content, applied):
        yield " | ".join(shlex.join(("kubectl", *step)) for step in steps)


def _remaking(run: Run, target: Target, content: Sequence[str], applied: Applied) -> list[tuple[str, ...]]:
    """The pipeline of kubectl commands that patches a manifest and sends it again, if there is one."""
    namespace, source, method = _named(target)[1:], applied.given.source(), applied.method or Method()
    is_rendered = isinstance(source, RenderedSource)
    if applied.action == "refused":
        way = ["--server-side"] * (method.merge is Merge.SERVER_SIDE)
        if way and method.manager != "kubectl":
            way.append(f"--field-manager={method.manager}")
        send = ("apply", *way, *namespace, "-f", "-")
    else:
        send = ("replace", "--force", *namespace, "-f", "-")
        # No other way of shipping leaves the annotation.
        if method.merge is Merge.CLIENT_SIDE:
            find = ("apply", "view-last-applied", *_named(target), "-o", "json")
            return [find, ("patch", "--local", "-f", "-", *content, "-o", "json"), send]
    if source is None or is_rendered or not _is_alone(run, source.file):
        return []
    return [("patch", "--local", "-f", source.file, *content, "-o", "json"), send]


def _is_alone(run: Run, file: str) -> bool:
    """Whether a file holds one object only, since kubectl patches every object of a file."""
    objects = run.question.change.objects if run.question.change else ()
    there = [obj for obj in objects if (source := obj.source()) and source.file == file]
    return len(there) == 1 and os.path.isfile(file) and file.isprintable()


def _flags(flags: dict[str, Any]) -> Iterator[str]:
    for name, value in flags.items():
        yield f"--{name.replace('_', '-')}"
        if value is not True:
            yield duration(value) if name == "timeout" else str(value)


def _action(run: Run, bundle: Sequence[Remedy]) -> Iterator[str]:
    action = with_remedies(run.question, bundle).action
    if run.outage is not None and "out_of_service" in flags_of(bundle):
        yield shlex.join(("kubectl", "taint", "nodes", *run.outage.nodes, str(OUT_OF_SERVICE_TAINT)))
    elif run.outage is not None:
        yield shlex.join(("kubectl", "delete", *[f"node/{name}" for name in run.outage.nodes]))
    elif isinstance(action, Drain) and run.drain and flags_of(bundle).keys() & set(_KUBECTL_FLAGS):
        options, selector = action.options, action.nodes.selector
        nodes = [
            f"node/{name}" for name in (*(each.name for each in run.drain.nodes), *run.drain.not_reached)
        ]
        if action.rolling:
            # An upgrade is one drain after another.
            nodes = [f"node/{run.drain.nodes[-1].name}"]
        elif selector is not None:
            nodes = ["-l", str(selector)]
        flags = {name: value for name in _KUBECTL_FLAGS if (value := getattr(options, name))}
        if options.grace_period >= 0:
            flags["grace_period"] = options.grace_period
        if options.pod_selector:
            flags["pod_selector"] = options.pod_selector
        yield shlex.join(("kubectl", "drain", *nodes, *_flags(flags)))


def _edit(obj: Object, target: Target, paths: list[FieldPath], patch: object, *, written: bool) -> Edit:
    """A patch as a diff. Only the fields that change are shown, so no other value is repeated."""
    before = document_of(obj) if written else live_document(obj)
    after = patched(obj, before, patch)
    old, new = _excerpt(before, paths), _excerpt(after, paths)
    lines = []
    for verb, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if verb == "equal":
            lines += [f"  {line}" for line in old[i:j]]
        else:
            lines += [f"- {line}" for line in old[i:j]] + [f"+ {line}" for line in new[k:m]]
    source = obj.source(*_indexed(before, paths[0])) if written else None
    return Edit(f"{obj.kind}/{target.key}", source, tuple(lines))


def _excerpt(document: Document, paths: list[FieldPath]) -> list[str]:
    """The fields, or for one that is absent as much of the way to it as there is."""
    values: dict[FieldPath, object] = {}
    for path in paths:
        if (value := value_at(document, path)) is None:
            path, value = (*path[: len(_indexed(document, path))], _GAP), None
        values[path] = value
    lines = as_yaml(nested(values)).splitlines()
    return [line for line in lines if not line.endswith(f"{_GAP}: null")]


def _indexed(document: Any, path: FieldPath) -> Path:
    """A path with indexes for its items, as far as the document has it."""
    steps: list[str | int] = []
    for step in path:
        if (inner := value_at(document, (step,))) is None:
            break
        steps.append(document.index(inner) if isinstance(step, Item) else step)
        document = inner
    return tuple(steps)
