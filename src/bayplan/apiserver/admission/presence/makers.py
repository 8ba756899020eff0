"""What a change makes besides its own objects."""

from __future__ import annotations

import re

import msgspec

from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KNOWN_RESOURCES
from bayplan.objects.meanings import meanings
from bayplan.objects.meta import Object
from bayplan.objects.workloads import Job
from bayplan.store import Store


def maker_of(name: str, namespace: str, store: Store) -> Object | None:
    """A new custom resource or hook Job that may make an object of that name.

    An operator names what it makes after its resource, or as the resource says. A hook has the name in its
    command or its environment. With no namespace, one from anywhere counts.
    """
    word = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])")
    for obj in store.all_but_pods():
        meta = obj.metadata
        if obj.from_cluster or (namespace and meta.namespace not in ("", namespace)):
            continue
        if obj.group_kind not in KNOWN_RESOURCES:
            text = msgspec.json.encode(document_of(obj).get("spec")).decode()
            if f"{name}-".startswith(f"{meta.name}-") or word.search(text):
                return obj
        elif (
            isinstance(obj, Job)
            and meta.annotations.keys() & meanings().hooks
            and word.search(_instructions(obj))
        ):
            return obj
    return None


def _instructions(job: Job) -> str:
    match document_of(job):
        case {"spec": {"template": {"spec": {"containers": list(containers)}}}}:
            given = [each.get(name) for each in containers for name in ("command", "args", "env")]
            return msgspec.json.encode(given).decode().replace("\\n", " ")
    return ""
