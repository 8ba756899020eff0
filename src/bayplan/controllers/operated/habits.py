"""What a pod shows of how its operator would make it again."""

from __future__ import annotations

import re
from enum import Enum, auto

from msgspec.structs import replace

from bayplan.apiserver.documents import field_at
from bayplan.apiserver.whole_pods import EarlierPod
from bayplan.controllers.partial_dump.stand_ins import template_from
from bayplan.objects.codec import document_of
from bayplan.objects.meta import ObjectMeta, OwnerReference, api_group
from bayplan.objects.pods import Pod

_GENERATED_LETTERS = 5


class Tie(Enum):
    """How a pod depends on its node."""

    NONE = auto()
    # Its operator writes its nodeName.
    PINNED = auto()
    # It is named or labelled after its node, and so has no use on another, like a DaemonSet's.
    SERVES_NODE = auto()


def reuses_name(pod: Pod) -> bool:
    """Whether the operator chose its name, and not the API server."""
    meta = pod.metadata
    suffix = meta.name.removeprefix(meta.generate_name[:58])
    return not (meta.generate_name and len(suffix) == _GENERATED_LETTERS and suffix != meta.name)


def tie_of(pod: Pod, owner: OwnerReference) -> Tie:
    node, meta = pod.spec.node_name, pod.metadata
    if not node:
        return Tie.NONE
    is_named = any(_has_word(name, node) for name in (meta.name, owner.name))
    # A pod with a disk may be labelled with where it runs, and still move.
    if not pod.claim_keys and (is_named or node in meta.labels.values()):
        return Tie.SERVES_NODE
    return Tie.PINNED if is_named or _was_made_with_a_node(pod) else Tie.NONE


def _has_word(name: str, word: str) -> bool:
    return word in name and re.search(rf"(^|[-.]){re.escape(word)}($|[-.])", name) is not None


def _was_made_with_a_node(pod: Pod) -> bool:
    """A binding leaves no trace in `managedFields`."""
    entries = field_at(document_of(pod), "metadata", "managedFields") if pod.origin else None
    return isinstance(entries, list) and any(
        field_at(each, "fieldsV1", "f:spec", "f:nodeName") is not None for each in entries
    )


def blueprint(pod: Pod, tie: Tie) -> Pod:
    """What its operator would send to make it again."""
    meta, spec = pod.metadata, template_from(pod).spec
    new = ObjectMeta(
        name=meta.name if reuses_name(pod) else "",
        namespace=meta.namespace,
        generate_name=meta.generate_name,
        labels=meta.labels,
        annotations=meta.annotations,
        owner_references=meta.owner_references,
    )
    if tie is not Tie.NONE:
        spec = replace(spec, node_name=pod.spec.node_name)
    written = pod.template or (EarlierPod(pod.origin) if pod.origin else None)
    return Pod("v1", "Pod", new, spec=spec, template=written, injected_from=pod.injected_from)


def own_finalizers(pod: Pod, owner: OwnerReference) -> tuple[str, ...]:
    """Those in the domain of the resource's group, which its operator takes off."""
    return tuple(each for each in pod.metadata.finalizers if is_of_group(each, api_group(owner.api_version)))


def is_of_group(key: str, group: str) -> bool:
    """Whether a finalizer, a label or an annotation is in the domain of an API group."""
    return key.partition("/")[0].split(".")[-2:] == group.split(".")[-2:]
