"""A kustomization's manifests, each pointing at the file that it began in."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayplan.apiserver.documents import field_at
from bayplan.errors import InputError, RenderedSource, Source
from bayplan.manifests import Manifests, parse_value, read_rendered
from bayplan.manifests.hiding import HIDDEN, scalars_in, spellings
from bayplan.objects.codec import document_of
from bayplan.progress import announce
from bayplan.rendering.kustomize.files import files_of, kustomization_in, value_of
from bayplan.rendering.programs import made_safe, run_program

_OUTPUT = "<kubectl kustomize>"
_ORIGIN = "config.kubernetes.io/origin"
_PLACES = re.compile(r"line \d+|[\w./-]+\.(?:ya?ml|json|env)\b|(?<=')/[^']+(?=')")
_WARNING = re.compile(r"^# Warning: .*\n?", re.MULTILINE)
# Kustomize prints whole patches, objects and lists of literals. `[noNs]` and its like are parts of a name.
_CONTENT = re.compile(
    r"(?<=[{[])(?!no[A-Z][a-z]+\]).*(?=[]}])|(?<=literal source ).*(?=, expected)", re.DOTALL
)
_LARGEST_SEARCHED = 1 << 20

# An object's apiVersion, kind, namespace and name.
_Name = tuple[str, ...]


def build_kustomization(folder: str) -> Manifests:
    """What `kubectl apply -k` would apply. Raises InputError."""
    file = _checked(folder)
    announce(f"Building {folder}")
    done = run_program("kubectl", ["kustomize", os.path.abspath(folder)], "-k")
    if done.complaint is not None:
        said = _CONTENT.sub(HIDDEN, _WARNING.sub("", done.complaint).removeprefix("error: "))
        secrets = (each for text in _secrets(folder) for each in spellings(text, is_encoded=True))
        raise InputError(f"kubectl kustomize failed: {made_safe(said, secrets, _PLACES)}", Source(file))
    origins = dict(_origins(folder))

    def locate(_template: str, document: Any) -> RenderedSource:
        return RenderedSource(origins.get(_name(document), file), kustomization=file)

    found = read_rendered(done.output, _OUTPUT, locate)
    if not found.objects:
        raise InputError("it builds no Kubernetes object", Source(file), "Check its `resources`.")
    return found


def _checked(folder: str) -> str:
    if file := kustomization_in(folder):
        return file
    if os.path.isdir(folder):
        raise InputError("it has no kustomization.yaml", Source(folder), "Give plain manifests to -f.")
    if os.path.exists(folder):
        raise InputError("-k takes a folder", Source(folder), "Give the one that holds kustomization.yaml.")
    mend = "Check the path. For a remote one, give what `kubectl kustomize` prints to -f."
    # An address may hold a token.
    raise InputError("-k names no folder", None if "://" in folder else Source(folder), mend)


def _origins(folder: str) -> Iterator[tuple[_Name, str]]:
    """Each object's local file, from a second build that has Kustomize note it.

    That build is not the one to play, as its notes are annotations.
    """
    with tempfile.TemporaryDirectory(prefix="bayplan-") as made:
        outer = os.path.realpath(made)
        resource = _relative(os.path.realpath(folder), outer)
        if os.path.isabs(resource):
            # Kustomize takes no absolute path.
            return
        wrapper = {"resources": [resource], "buildMetadata": ["originAnnotations"]}
        Path(outer, "kustomization.yaml").write_text(
            json.dumps(wrapper, ensure_ascii=False), "utf-8", "replace"
        )
        output = run_program("kubectl", ["kustomize", outer], "-k").output
    with suppress(InputError):
        for obj in read_rendered(output, _OUTPUT, lambda *_: None).objects:
            origin = parse_value(obj.metadata.annotations.get(_ORIGIN) or "{}", _OUTPUT)
            path = field_at(origin, "path") or field_at(origin, "configuredIn")
            if isinstance(path, str) and not field_at(origin, "repo"):
                file = os.path.normpath(os.path.join(outer, path))
                if os.path.isfile(file):
                    yield (
                        _name(document_of(obj)),
                        file if os.path.isabs(folder) else _relative(file, os.curdir),
                    )


def _relative(path: str, start: str) -> str:
    """The path as it is, if it is on another of Windows' drives."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return path


def _name(document: Any) -> _Name:
    paths = ("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name")
    return tuple(str(field_at(document, *path)) for path in paths)


def _secrets(folder: str) -> Iterator[str]:
    """What the generators are given, the values of Secrets, and the credentials in addresses."""
    for file in files_of(folder):
        value = value_of(file)
        for generators in "secretGenerator", "configMapGenerator":
            listed = field_at(value, generators)
            for generator in listed if isinstance(listed, list) else ():
                yield from scalars_in(field_at(generator, "literals"))
                for name in scalars_in([field_at(generator, "envs"), field_at(generator, "env")]):
                    yield from _lines(os.path.join(os.path.dirname(file), name))
        if field_at(value, "kind") == "Secret":
            yield from scalars_in([value.get("data"), value.get("stringData")])
        for text in scalars_in(value):
            yield from re.findall(r"(?<=://)[^/@\s]+(?=@)", text)


def _lines(file: str) -> list[str]:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return []
    with open(file, encoding="utf-8-sig", errors="replace") as stream:
        return [
            part for line in stream.read(_LARGEST_SEARCHED).splitlines() for part in (line, *line.split("="))
        ]
