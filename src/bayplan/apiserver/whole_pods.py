"""A pod's whole document, with the fields that its view leaves out, such as `securityContext` and `env`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

from msgspec.structs import replace

from bayplan.apiserver.documents import stored_form, updated
from bayplan.errors import Source
from bayplan.objects.codec import convert, to_builtins, without_nulls
from bayplan.objects.meta import Derived, Document, DocumentPart, Origin, Path
from bayplan.objects.pods import Container, Pod, PodSpec, Volume
from bayplan.unknowns import Unknown

_LISTS = ("containers", "initContainers", "volumes")


class Injected(Origin):
    """The security contexts of the containers that a webhook adds, as a document for `Pod.injected_from`.

    It holds no more, since their mounts and environments name things that the pod's view lacks.
    """

    __slots__ = ("_document", "guess")

    def __init__(self, contexts: Mapping[str, Document], guess: Unknown | None = None) -> None:
        containers = [{"name": name, "securityContext": context} for name, context in contexts.items()]
        self._document = {"spec": {"containers": containers}}
        # Why the real webhook may give others.
        self.guess = guess

    def document(self) -> Document:
        return self._document

    def source(self, path: Path = ()) -> Source | None:
        return None


class Rewritten(Derived):
    """A document that a mutating policy has changed."""

    __slots__ = ()


class EarlierPod(DocumentPart):
    """As a pod's template: the document of the pod that it copies, which has been through the webhooks."""

    __slots__ = ()


def security_contexts(pod: Document) -> dict[str, Document]:
    """Those of a pod's containers, by name."""
    spec = without_nulls(pod.get("spec") or {})
    containers = (*spec.get("initContainers", ()), *spec.get("containers", ()))
    return {each.get("name", ""): each.get("securityContext") or {} for each in containers}


@lru_cache(maxsize=1024)
def injected_like(example: DocumentPart, names: tuple[str, ...]) -> DocumentPart:
    """For containers of these names that are copied from a running pod."""
    contexts = security_contexts(example.document())
    return DocumentPart(Injected({name: contexts[name] for name in names if name in contexts}))


def whole_spec(pod: Pod) -> Document | None:
    """The pod's spec as the API server holds it, with its defaults. Callers must not change it.

    It is the pod's own document or its template's, with all that controllers and admission have changed in
    the view. None where only the view is known, as for the pods of a stand-in: then nothing can be told from
    a field that is absent. The pods of one template share the result, so its `id` can key a cache for as
    long as the cache holds it.
    """
    written = pod.template or pod.origin
    return None if written is None else _whole_spec(written, pod.injected_from, pod.spec)


def whole_pod(pod: Pod) -> Document | None:
    """The same, with the pod's metadata."""
    if (spec := whole_spec(pod)) is None:
        return None
    return {"apiVersion": "v1", "kind": "Pod", "metadata": to_builtins(pod.metadata), "spec": spec}


@lru_cache(maxsize=4096)
def _whole_spec(written: Origin, injected_from: tuple[Origin, ...], now: PodSpec) -> Document:
    own, *others = (without_nulls(each.document().get("spec") or {}) for each in (written, *injected_from))
    rest = {name: value for name, value in own.items() if name not in _LISTS}
    spec = updated(rest, convert(rest, PodSpec), replace(now, containers=(), init_containers=(), volumes=()))
    added = [
        item for each in others for field in ("initContainers", "containers") for item in each.get(field, ())
    ]
    containers = [*added, *own.get("initContainers", ()), *own.get("containers", ())]
    volumes = [item for each in (own, *others) for item in each.get("volumes", ())]
    spec = spec | {
        "containers": [_whole_container(each, containers) for each in now.containers],
        "initContainers": [_whole_container(each, containers) for each in now.init_containers],
        "volumes": [_whole_volume(each, volumes) for each in now.volumes],
    }
    whole: Document = stored_form({"kind": "Pod", "spec": spec})["spec"]
    return whole


def _whole_container(container: Container, known: Sequence[Document]) -> Any:
    """Where a webhook and the template both describe it, the template's fields win."""
    document = reduce(_overlaid, (each for each in known if each.get("name") == container.name), None)
    return updated(document, convert(document, Container), container) if document else to_builtins(container)


def _overlaid(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {name: _overlaid(below.get(name), value) for name, value in above.items()}
    return above


def _whole_volume(volume: Volume, known: Sequence[Document]) -> Any:
    document = next((each for each in known if each.get("name") == volume.name), None)
    # A StatefulSet's claim takes the place of the template's volume of that name, whatever that was.
    return document if document and convert(document, Volume) == volume else to_builtins(volume)
