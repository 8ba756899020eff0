"""JSON to typed views. This is the hot loop: it runs once for each of a cluster's objects."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import force_setattr, replace

from bayplan.errors import InputError, Notice
from bayplan.manifests.bad_values import field_error, invalid, is_unrendered
from bayplan.manifests.identity import misspelt_kind_notice
from bayplan.manifests.limits import MAX_REPLICAS
from bayplan.manifests.origins import Json, WrittenOrigin, may_be_too_deep
from bayplan.manifests.remarks import remarks, screen
from bayplan.manifests.schemas.faults import faults_in, without
from bayplan.manifests.schemas.table import schema_of
from bayplan.manifests.snapshot_header import TAKE_AGAIN, header_of, is_header, snapshot_of
from bayplan.manifests.snapshot_keys import find_key
from bayplan.manifests.snapshot_masks import Unmasked, Unmasker
from bayplan.objects.codec import convert, decode_hook
from bayplan.objects.kinds import find_kind
from bayplan.objects.maps import NO_LABELS, Labels
from bayplan.objects.meta import Document, Object, ObjectMeta, Path, Unstructured, View, api_group
from bayplan.objects.pods import Pod, PodSpec, PodStatus
from bayplan.objects.policy import Namespace
from bayplan.objects.workloads import CronJob, Deployment, Job, ReplicaSet, ReplicationController, StatefulSet

_MAX_NOTICES = 50
_MAX_SHARED_SPECS = 4096
_MAX_PATTERN_BYTES = 4096
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_OPENING = re.compile(rb'\{\s*"(?:apiVersion|kind)": ?"[^"]*",\s*"(?:kind|apiVersion)": ?"[^"]*"')
# On indented JSON this is quicker than `find`.
_TEMPLATE = re.compile(rb"\{\{")
_NAMING = (("metadata",), *(("metadata", name) for name in ("name", "generateName", "namespace")))
_COUNTS: dict[type[Object], tuple[Path, ...]] = {
    **dict.fromkeys((Deployment, ReplicaSet, ReplicationController, StatefulSet), (("spec", "replicas"),)),
    Job: (("spec", "parallelism"), ("spec", "completions")),
    CronJob: (("spec", "jobTemplate", "spec", "parallelism"), ("spec", "jobTemplate", "spec", "completions")),
}


class _PlainMeta(View, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    namespace: str = ""
    labels: Labels = NO_LABELS
    annotations: dict[str, str] = {}


class _PlainPod(View, frozen=True, forbid_unknown_fields=True):
    """A pod as people and generators write it."""

    api_version: Literal["v1"]
    kind: Literal["Pod"]
    metadata: _PlainMeta
    spec: msgspec.Raw
    status: PodStatus = PodStatus()


@cache
def _decoder(view: type[View]) -> Callable[[Json], Any]:
    return msgspec.json.Decoder(view, dec_hook=decode_hook).decode


def _unmasked(unmasker: Unmasker, data: Json, origin: WrittenOrigin) -> tuple[Json, WrittenOrigin]:
    masked = bytes(data)
    clear = unmasker.unmasked(masked)
    return (data, origin) if clear == masked else (clear, Unmasked(origin, unmasker))


def view_despite_faults(document: Document, view: type[Object], api_version: str, kind: str) -> Object:
    """The view of a manifest, less the values of the wrong type, for which the API server will refuse it.

    Raises `msgspec.ValidationError` if the server is not known to, if the object cannot be named, or if a
    template is the cause.
    """
    try:
        return convert(document, view)
    except msgspec.ValidationError:
        schema = schema_of(None)
        root = schema.root(api_version, kind)
        faults = [fault for fault in faults_in(document, schema, root) if fault.wanted] if root else []
        if any(fault.path in _NAMING or is_unrendered(fault.value) for fault in faults):
            raise
    return convert(without(document, faults), view)


class _KindReader:
    """How the objects of one kind are decoded, and what those so far have shown."""

    def __init__(self, api_version: str, kind: str, view: type[Object], *, varies: bool = False) -> None:
        self.api_version, self.kind, self.view = api_version, kind, view
        self.decode = _decoder(view)
        # Whether it had no view when a snapshot was taken. The digests in its items would fit none.
        self.varies = varies
        self.has_hand_written_pods = False
        # Objects with nothing to remark on, with every digit made 0.
        self.clean: set[bytes] = set()


class Decoder:
    """Turns the JSON documents of one input into views, and adds its warnings to `notices`.

    An object is mostly of a kind that was met before: the one that its first fields name, or else the last.
    So `guess` decodes it as that, and checks afterwards. Where it gives None, the caller finds out the kind
    and calls `decode`. The faults of a change are left for the API server to refuse.
    """

    def __init__(self, notices: list[Notice], *, is_change: bool = False) -> None:
        self._notices, self._is_change = notices, is_change
        self._replicas = 0
        self._specs: dict[bytes, PodSpec] = {}
        self._previous_pod = Pod()
        self._decode_plain_pod = _decoder(_PlainPod)
        # Both come from a snapshot's header, for the items that follow it.
        self._opaque_kinds: frozenset[str] = frozenset()
        self._unmasker: Unmasker | None = None
        self._reader = _KindReader("v1", "Namespace", Namespace)
        # By the text with which an object of the kind began.
        self._readers: dict[bytes, _KindReader] = {}

    def _reader_of(self, api_version: str, kind: str, data: Json) -> _KindReader:
        known = find_kind(api_version, kind)
        varies = known is not None and f"{kind}.{api_group(api_version)}" in self._opaque_kinds
        digested = varies and b'"digest:' in bytes(data)
        return _KindReader(
            api_version, kind, known.view if known and not digested else Unstructured, varies=varies
        )

    def guess(self, data: Json, origin: WrittenOrigin) -> Object | None:
        """Decode a document as its likely kind. None unless it plainly is a named object of that kind.

        The text need not be JSON.
        """
        if opening := _OPENING.match(data):
            self._reader = self._readers.get(opening[0], self._reader)
        reader = self._reader
        if reader.varies:
            return None
        if self._unmasker:
            data, origin = _unmasked(self._unmasker, data, origin)
        if reader.has_hand_written_pods and (pod := self._plain_pod(bytes(data), origin)):
            return pod
        try:
            obj: Object = reader.decode(data)
        except (msgspec.DecodeError, RecursionError):
            return None
        if obj.kind != reader.kind or obj.api_version != reader.api_version or not obj.metadata.name:
            return None
        return self._finished(obj, data, origin)

    def decode(self, api_version: str, kind: str, data: Json, origin: WrittenOrigin) -> Object:
        reader = self._reader
        if reader.varies or (api_version, kind) != (reader.api_version, reader.kind):
            reader = self._reader = self._reader_of(api_version, kind, data)
        if self._unmasker:
            data, origin = _unmasked(self._unmasker, data, origin)
        try:
            obj = reader.decode(data)
        except (msgspec.ValidationError, RecursionError):
            document = origin.document()
            try:
                if self._is_change:
                    obj = view_despite_faults(document, reader.view, api_version, kind)
                else:
                    obj = convert(document, reader.view)
            except msgspec.ValidationError as error:
                raise invalid(error, document, origin) from None
        if obj.metadata.uid and not obj.metadata.name:
            raise field_error(origin.document(), origin, ("metadata", "name"), "is missing", "Put it back.")
        is_unknown = reader.view is Unstructured and not reader.varies
        if is_unknown and (notice := misspelt_kind_notice(api_version, kind, origin)):
            self._note([notice])
        elif opening := _OPENING.match(data):
            self._readers[opening[0]] = reader
        return self._finished(obj, data, origin)

    def _plain_pod(self, data: bytes, origin: WrittenOrigin) -> Pod | None:
        """Decode a hand-written pod. Replicas repeat their spec to the byte, so each is decoded once."""
        try:
            pod = self._decode_plain_pod(data)
            text = bytes(pod.spec)
            spec = self._specs.get(text) or self._new_spec(text)
        except (msgspec.DecodeError, RecursionError):
            return None
        if not self._is_clean(data):
            return None
        meta = pod.metadata
        metadata = ObjectMeta(meta.name, meta.namespace, labels=meta.labels, annotations=meta.annotations)
        return Pod("v1", "Pod", metadata, origin, spec, pod.status)

    def _new_spec(self, text: bytes) -> PodSpec:
        if len(self._specs) == _MAX_SHARED_SPECS:
            self._specs.clear()
        spec: PodSpec = _decoder(PodSpec)(text)
        self._specs[text] = spec
        return spec

    def _is_clean(self, data: bytes) -> bool:
        """Whether an object has nothing to remark on. Nor has one that differs from it only in digits."""
        if len(data) <= _MAX_PATTERN_BYTES and data.translate(_ZEROS) in self._reader.clean:
            return True
        if is_clean := self._passes_screen(data):
            self._remember_clean(data)
        return is_clean

    def _passes_screen(self, data: bytes) -> bool:
        if _TEMPLATE.search(data) or may_be_too_deep(data):
            return False
        reader = self._reader
        return reader.view is Unstructured or screen(reader.view, reader.api_version, reader.kind)(data)

    def _remember_clean(self, data: bytes) -> None:
        # In an escape, digits stand for letters.
        if len(data) <= _MAX_PATTERN_BYTES and b"\\u" not in data:
            clean = self._reader.clean
            if len(clean) == _MAX_SHARED_SPECS:
                clean.clear()
            clean.add(data.translate(_ZEROS))

    def _finished(self, obj: Object, data: Json, origin: WrittenOrigin) -> Object:
        """Give an object its origin, and check it. Nothing else holds it yet, so that is done in place."""
        reader, metadata = self._reader, obj.metadata
        force_setattr(obj, "origin", origin)
        force_setattr(obj, "kind", reader.kind)
        force_setattr(obj, "api_version", reader.api_version)
        is_made_by_a_controller = metadata.uid and metadata.owner_references
        if type(obj) is Pod:
            reader.has_hand_written_pods = not metadata.uid
            if is_made_by_a_controller:
                self._share_with_previous(obj)
        elif reader.view in _COUNTS:
            self._check_counts(obj, origin)
        elif is_header(obj):
            return self._opened(obj)
        # Only people make slips.
        if is_made_by_a_controller and reader.view is not Unstructured:
            return obj
        # No two objects of a dump look alike, as each has a uid.
        if not (self._passes_screen if metadata.uid else self._is_clean)(bytes(data)):
            document = origin.document()
            if reader.view is not Unstructured:
                found = list(remarks(obj, document, origin, is_change=self._is_change))
                self._note(found)
                if not found:
                    self._remember_clean(bytes(data))
        return obj

    def _opened(self, header: Object) -> Object:
        """A snapshot's header, with its key. A newer format is refused before its items are misread."""
        snapshot, place = snapshot_of(header), header.source()
        key = find_key(snapshot.nonce, snapshot.key_check, place) if snapshot.nonce else None
        self._opaque_kinds, self._readers = snapshot.opaque_kinds, {}
        if key and snapshot.masks:
            try:
                self._unmasker = Unmasker(key.derived("masks", snapshot.nonce), snapshot.masks)
            except ValueError:
                raise InputError("this snapshot's `masks` are damaged", place, TAKE_AGAIN) from None
        return header_of(replace(snapshot, key=key), place)

    def _share_with_previous(self, pod: Pod) -> None:
        """Keep one copy of what a pod has in common with the last. A dump lists an owner's together."""
        previous, self._previous_pod = self._previous_pod, pod
        owners = previous.metadata.owner_references
        if pod.metadata.owner_references == owners:
            force_setattr(pod.metadata, "owner_references", owners)
            spec, other = pod.spec, previous.spec
            if spec.containers == other.containers:
                force_setattr(spec, "containers", other.containers)
            if spec.tolerations and spec.tolerations == other.tolerations:
                force_setattr(spec, "tolerations", other.tolerations)
            if spec.affinity is not other.affinity and spec.affinity == other.affinity:
                force_setattr(spec, "affinity", other.affinity)
            if spec.init_containers and spec.init_containers == other.init_containers:
                force_setattr(spec, "init_containers", other.init_containers)
            statuses = previous.status.container_statuses
            if statuses and statuses == pod.status.container_statuses:
                force_setattr(pod.status, "container_statuses", statuses)

    def _check_counts(self, obj: Object, origin: WrittenOrigin) -> None:
        for path in _COUNTS[self._reader.view]:
            count: Any = obj
            for step in path:
                count = getattr(count, "job_template" if step == "jobTemplate" else str(step))
            if count and count > MAX_REPLICAS:
                problem = f"is {count:,}, and at most {MAX_REPLICAS:,} pods are simulated"
                raise field_error(origin.document(), origin, path, problem, "Use a smaller number.")
            if count and count > 0 and path[-1] != "completions" and not obj.metadata.owner_references:
                self._replicas += count
        if self._replicas > MAX_REPLICAS:
            problem = f"the workloads up to here ask for more than {MAX_REPLICAS:,} pods together"
            raise InputError(problem, origin.source(), "Use fewer replicas.")

    @property
    def _room(self) -> int:
        return max(_MAX_NOTICES + 1 - len(self._notices), 0)

    def _note(self, notices: list[Notice]) -> None:
        for notice in notices[: self._room]:
            self._notices.append(notice if self._room > 1 else Notice("further warnings are not shown"))
