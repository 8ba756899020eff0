"""The user's manifests with a fix made, as one file to apply in their place."""

from __future__ import annotations

import codecs
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from bayplan.apiserver.admission.defaults import TEMPLATE_GENERATION
from bayplan.apiserver.documents import field_at, live_document
from bayplan.errors import InputError, RenderedSource
from bayplan.fixes.in_place import Rewrite, documents_in, rewritten
from bayplan.fixes.joining import Part, joined
from bayplan.fixes.ordering import arranged
from bayplan.fixes.reading_back import read_as_json, read_as_yaml
from bayplan.fixes.remedy import Target
from bayplan.fixes.rendered import where_to_edit
from bayplan.fixes.spelling import as_yaml
from bayplan.manifests.syntax.text import read_chunks
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Document, Object
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import is_inferred
from bayplan.results.answers import Fix
from bayplan.simulation.clients.method import Merge, Method
from bayplan.simulation.clients.patch_manifest import as_written, patched
from bayplan.simulation.question import Change
from bayplan.simulation.run import Run
from bayplan.snapshot.digests import LAST_APPLIED, holds_digests, may_hold_secrets

_KEPT_METADATA = ("name", "namespace", "labels", "annotations")
_SET_BY_OTHERS = (LAST_APPLIED, "deployment.kubernetes.io/revision", TEMPLATE_GENERATION)
_RENDERED = "# Rendered manifests with a fix made. This is not the source of a chart.\n"


class Saved(NamedTuple):
    """What to save for one fix."""

    # Empty if no manifest can hold the fix, and None if kubectl would misread the result.
    text: str | None
    # The fix's arguments that no manifest can stand for, quoted for a shell.
    rest: str
    # The files whose comments and layout could not be kept.
    reformatted: list[str]
    # What to edit, for the rendered manifests that the fix alters.
    sources: Sequence[str] = ()
    # Whether the text is what helm printed. What --chart and -k render is never in it.
    is_rendered: bool = False
    # Whether it lacks those, and so goes beside the chart or the kustomization.
    is_beside: bool = False


class _File(NamedTuple):
    """A file of manifests, read a second time."""

    name: str
    # None if it cannot be read again, or does not spell out what was loaded from it, as after an edit.
    text: str | None
    documents: list[Document]
    # For text from a pipe: the template that each document was rendered from, or "".
    templates: Sequence[str] = ()


def fixed_manifests(run: Run, fix: Fix) -> Saved:
    """The change's manifests with a fix made, and what of the fix they cannot hold.

    `run` is the question's own.
    """
    change = run.question.change
    given = change.objects if change else ()
    placed = {Target.of(each.given).reference: each.given for each in run.manifests}
    # Any other method removes a field that a manifest leaves out, and a null would take it from its manager.
    patched_by_kubectl = {
        Target.of(each.given).reference
        for each in run.manifests
        if (each.method or Method()).merge is Merge.CLIENT_SIDE
    }
    own = [obj for obj in given if not _is_built(obj, change)]
    # A file that is given twice is applied twice, and the last manifest of an object wins.
    files = [_file_of(name, list(objects)) for name, objects in groupby(own, _file)]
    altered: list[Object] = []
    rewrites: dict[str, list[Rewrite]] = {}
    extra: list[Document] = []
    rest: list[str] = []
    for flag, value in _options(fix.args):
        reference, _, content = value.partition("=")
        patch = json.loads(content) if flag == "--patch" else None
        live = _live(run, reference) if flag in ("--patch", "--delete") else None
        if change and reference in placed:
            obj = as_written(change, placed[reference])
            altered.append(obj)
            old = document_of(obj)
            new = (
                None
                if patch is None
                else _for_apply(obj, old, patch, live if reference in patched_by_kubectl else None)
            )
            rewrites.setdefault(_file(obj), []).append(Rewrite(old, new))
            # Leaving a manifest out does not delete what is there.
            if patch is None and live:
                rest += flag, value
        elif live is None or patch is None:
            rest += filter(None, (flag, value))
        elif not given and (file := _written_by_hand(live)):
            if file not in files:
                files.append(file)
            old = document_of(live)
            rewrites.setdefault(file.name, []).append(Rewrite(old, patched(live, old, patch)))
        elif manifest := _as_manifest(live):
            extra.append(_with_nulls(patched(live, manifest, patch), patch, manifest))
        else:
            rest += flag, value
    sources = sorted({where_to_edit(source) for source in filter(None, map(_rendered_from, altered))})
    if any(_is_built(obj, change) for obj in altered):
        return Saved("", shlex.join(rest), [], sources)
    parts = [part for file in files for part in _parts(file, rewrites.get(file.name, []))]
    text, reformatted = joined(arranged(parts, [*extra, *fix.objects]))
    is_rendered = any(map(_rendered_from, own))
    if text and is_rendered and not text.startswith(_RENDERED):
        text = _RENDERED + text
    if text and files and _has_byte_order_mark(files[0].name):
        text = f"\ufeff{text}"
    return Saved(text, shlex.join(rest), reformatted, sources, is_rendered, len(own) < len(given))


def _rendered_from(obj: Object) -> RenderedSource | None:
    return source if isinstance(source := obj.source(), RenderedSource) else None


def _is_built(obj: Object, change: Change | None) -> bool:
    """Whether --chart or -k rendered it. It may hold values that are in none of the user's files."""
    source = _rendered_from(obj)
    if source is None or change is None or source.is_saved:
        return False
    return bool(source.kustomization) or change.delivery.is_chart


def _file_of(name: str, objects: list[Object]) -> _File:
    documents = list(map(document_of, objects))
    file = _read_again(name, documents)
    templates = [source.template if source else "" for source in map(_rendered_from, objects)]
    if not any(templates):
        return file
    # Where the file has its text, its documents are those of one reading, though it be given twice.
    return file._replace(templates=templates[: len(file.documents)])


def _parts(file: _File, rewrites: Sequence[Rewrite]) -> list[Part]:
    """A file with the fix made. Its `# Source:` comments stay, since they say how it is shipped."""
    whole = _fixed(file, rewrites)
    if not file.templates or (whole.text is not None and read_as_yaml(whole.text) == whole.documents):
        return [whole]
    parts = []
    for document, template in zip(file.documents, file.templates, strict=True):
        if new := next((new for old, new in rewrites if old == document), document):
            comment = f"# Source: {template}\n" if template and template.isprintable() else ""
            parts.append(Part([new], f"---\n{comment}{as_yaml(new)}"))
    return parts


def _fixed(file: _File, rewrites: Sequence[Rewrite]) -> Part:
    changed = (next((new for old, new in rewrites if old == each), each) for each in file.documents)
    text = rewritten(file.text, rewrites) if file.text and rewrites else file.text
    # JSON has no comments to lose.
    is_json = file.text is not None and read_as_json(file.text) is not None
    return Part(list(filter(None, changed)), text, "" if is_json else file.name)


def _options(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    for flag, following in zip(args, (*args[1:], "--"), strict=False):
        if flag.startswith("--"):
            yield flag, "" if following.startswith("--") else following


def _live(run: Run, reference: str) -> Object | None:
    group_kind, _, key = reference.partition("/")
    return run.before.store.find(group_kind, key)


def _file(obj: Object) -> str:
    """The file that has its text. The template of a rendered manifest does not."""
    source = obj.source()
    return (
        "" if source is None or (isinstance(source, RenderedSource) and not source.is_saved) else source.file
    )


def _read_again(name: str, loaded: list[Document]) -> _File:
    text = _text(name)
    held = _documents(text)
    # It may have been given several times in a row.
    if text is None or not held or held * (len(loaded) // len(held)) != loaded:
        return _File(name, None, loaded)
    return _File(name, text if text.endswith("\n") else f"{text}\n", held)


def _documents(text: str | None) -> list[Document]:
    try:
        return documents_in(text) if text else []
    except InputError:
        return []


def _text(name: str) -> str | None:
    """A file's text. None for what cannot be read a second time, such as a pipe."""
    if not os.path.isfile(name):
        return None
    try:
        with open(name, "rb") as stream:
            return b"".join(read_chunks(stream, name, lambda _: None)).decode()
    except (OSError, InputError):
        return None


def _has_byte_order_mark(name: str) -> bool:
    """UTF-8's, without which some editors take the file for another encoding."""
    if not os.path.isfile(name):
        return False
    try:
        with open(name, "rb") as stream:
            return stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    except OSError:
        return False


def _written_by_hand(obj: Object) -> _File | None:
    """The file that the object is written in, unless that holds anything from a dump."""
    documents = [] if obj.from_cluster else _documents(_text(_file(obj)))
    if document_of(obj) not in documents or any(field_at(each, "metadata", "uid") for each in documents):
        return None
    return _read_again(_file(obj), documents)


def _for_apply(obj: Object, manifest: Document, patch: Document, live: Object | None) -> Document:
    new = patched(obj, manifest, patch)
    if live is None or LAST_APPLIED in live.metadata.annotations:
        return new
    return _with_nulls(new, patch, live_document(live))  # type: ignore[no-any-return]


def _with_nulls(new: Any, patch: Any, live: Any) -> Any:
    """`new`, with a null for each field that the patch removes from the live object.

    `kubectl apply` removes a field that is left out only if it applied that field before.
    """
    if isinstance(new, list) and isinstance(patch, list) and isinstance(live, list):
        # An item of a patch begins with the key that it is merged by.
        heads = [(item, next(iter(item.items()))) for item in patch if isinstance(item, dict) and item]
        for item, head in heads:
            if old := next((each for each in live if head in each.items()), None):
                new = [_with_nulls(each, item, old) if head in each.items() else each for each in new]
    elif isinstance(new, dict) and isinstance(patch, dict) and isinstance(live, dict):
        for name in filter(live.__contains__, patch):
            if patch[name] is None or name in new:
                new = new | {name: _with_nulls(new.get(name), patch[name], live[name])}
    return new


def _as_manifest(obj: Object) -> Document | None:
    """A stored object as a manifest to apply.

    None where that would copy secrets or digests out of a dump, or freeze what the cluster runs.
    """
    document = live_document(obj) if obj.from_cluster else document_of(obj)
    if isinstance(obj, Pod) or obj.metadata.controller or is_inferred(obj):
        return None
    meta = {name: value for name in _KEPT_METADATA if (value := document["metadata"].get(name))}
    own = {key: value for key, value in meta.pop("annotations", {}).items() if key not in _SET_BY_OTHERS}
    if own:
        meta["annotations"] = own
    if obj.metadata.namespace:
        meta["namespace"] = obj.metadata.namespace
    manifest = document | {"metadata": meta}
    private = may_hold_secrets(manifest, obj.group_kind) if obj.from_cluster else holds_digests(manifest)
    return None if private else manifest
