"""The item that makes a List a snapshot. docs/input/snapshots.md defines the format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec.structs import replace

from bayplan.errors import InputError, Source
from bayplan.manifests.snapshot_keys import Key
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KNOWN_RESOURCES, find_kind
from bayplan.objects.meta import Document, Object, ObjectMeta, Origin, Path, Unstructured

FORMAT = 2
API_VERSION, KIND = "bayplan/v1", "Snapshot"

TAKE_AGAIN = "Take the snapshot again."

_Hex = Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{32})?\Z")]


class Rules(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Where the values are that a snapshot digests, by the names of fields at any depth.

    A holder is the map, or the list of maps, that a field is in. At the top it is the kind.
    """

    # Lists, and maps, of which every value is digested.
    lists: frozenset[str] = frozenset()
    maps: frozenset[str] = frozenset()
    # Holder → its fields that are digested.
    fields: dict[str, tuple[str, ...]] = {}
    # Holder → its field that is a URL's path, of which the query is digested.
    queries: dict[str, str] = {}
    # Maps in which nothing is digested, whatever its name.
    readable_maps: frozenset[str] = frozenset()
    # The values that stay readable in any annotation.
    switches: frozenset[str] = frozenset()
    # The names of the environment variables whose values stay readable.
    readable_variables: frozenset[str] = frozenset()
    # The keys of a ConfigMap that hold a patch in YAML, which is digested inside.
    overlays: frozenset[str] = frozenset()
    # A ConfigMap's key that holds YAML → the paths in it that stay readable.
    excerpts: dict[str, tuple[str, ...]] = {}
    # `Kind.group` → a dotted path, through any lists, at which all is digested → the keys that are spared.
    paths: dict[str, dict[str, tuple[str, ...]]] = {}


class Snapshot(msgspec.Struct, frozen=True, rename="camel"):
    """What an input says of itself: what was read, and what was digested.

    It states its own rules, so that a later release digests a change just as the snapshot was digested. Kinds
    go by what the store files them under, and in a file by `Kind.group`, which no later view changes.
    """

    format: int = FORMAT
    server_version: str = ""
    # When the reading of the cluster began. None in a cleaned dump, whose objects alone can tell.
    taken_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    # Such as "1.33", where the server emulates a release that is older than itself.
    emulated_version: str = ""
    # A control-plane pod's key → the flags of its digested command that say which release to play.
    control_plane_flags: dict[str, dict[str, str]] = {}
    # An object's ref → what an add-on plays of its digested values, such as a few flags of a command.
    extracts: dict[str, str] = {}
    # Format 1's digests are keyed with it. In format 2 it is left by a snapshot of format 1 that was cleaned
    # again, whose digests were digested once more.
    salt: str = ""
    # It makes the digests of each snapshot its own, although several share a key.
    nonce: _Hex = ""
    # Tells the right key from a wrong one.
    key_check: _Hex = ""
    # None in format 1, whose rules are fixed.
    rules: Rules | None = None
    # The annotations whose values stay readable.
    kept_annotations: frozenset[str] = frozenset()
    # The custom kinds, as `Kind.group`, of which every text outside `metadata` is digested.
    opaque_kinds: frozenset[str] = frozenset()
    # The keys of the ConfigMaps whose data is digested whole, although `rules` would look into some of it.
    plain_config_maps: frozenset[str] = frozenset()
    # The kinds that the release which took it would keep, and the other kinds that its input held.
    kept_kinds: frozenset[str] = frozenset()
    dropped_kinds: frozenset[str] = frozenset()
    # Kind → why it could not be read. Its objects are unknown, not absent.
    unread: dict[str, str] = {}
    # The kinds that were asked for in the whole cluster, and so have no objects but those that came.
    read: frozenset[str] = frozenset()
    # Kind → the only namespaces in which it was read. Such a kind is in `unread` too if answers may need it.
    read_only_in: dict[str, frozenset[str]] = {}
    # How many objects came with it.
    objects: int = 0
    # What stands for a template's hash → that hash, encrypted.
    masks: dict[str, _Hex] = {}
    # No document holds it, and no input can set it.
    key: Key | None = msgspec.field(default=None, name="(key)")

    @property
    def digested(self) -> bool:
        """False for a cluster that is read live."""
        return bool(self.salt or self.nonce)

    @property
    def keyless(self) -> bool:
        """Whether its key is not at hand, so that no value can be compared with its digests."""
        return bool(self.nonce) and (self.key is None or self.key.stands_in)

    def document(self) -> Document:
        written = _with_kinds(self, qualified) if self.digested else self
        fields: Document = msgspec.to_builtins(replace(written, key=None), order="deterministic")
        del fields["(key)"]
        for name in "salt", "takenAt", "plainConfigMaps", "emulatedVersion", "controlPlaneFlags", "extracts":
            if not fields[name]:
                del fields[name]
        return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": "snapshot"}, **fields}


def qualified(group_kind: str) -> str:
    """As `Kind.group`, also where the store files it under the kind alone."""
    known = KNOWN_RESOURCES.get(group_kind)
    return f"{known.kind}.{known.group}" if known else group_kind


def filed_under(name: str) -> str:
    """What this release's store files `Kind.group` under."""
    kind, _, group = name.partition(".")
    return kind if find_kind(f"{group}/v1", kind) else name


def _with_kinds(snapshot: Snapshot, named: Callable[[str], str]) -> Snapshot:
    return replace(
        snapshot,
        kept_kinds=frozenset(map(named, snapshot.kept_kinds)),
        dropped_kinds=frozenset(map(named, snapshot.dropped_kinds)),
        unread={named(kind): why for kind, why in snapshot.unread.items()},
        read=frozenset(map(named, snapshot.read)),
        read_only_in={named(kind): places for kind, places in snapshot.read_only_in.items()},
    )


class _Opened(Origin):
    """The origin of a header, with what has been learnt since it was read, such as its key."""

    def __init__(self, snapshot: Snapshot, place: Source | None) -> None:
        self.snapshot, self._place = snapshot, place

    def document(self) -> Document:
        return self.snapshot.document()

    def source(self, path: Path = ()) -> Source | None:
        return self._place


def header_of(snapshot: Snapshot, place: Source | None = None) -> Object:
    """The object for which `snapshot_of` gives exactly this."""
    return Unstructured(API_VERSION, KIND, ObjectMeta("snapshot"), _Opened(snapshot, place))


def is_header(obj: Object) -> bool:
    return type(obj) is Unstructured and obj.kind == KIND and obj.api_version.startswith("bayplan/")


def snapshot_of(header: Object) -> Snapshot:
    if isinstance(header.origin, _Opened):
        return header.origin.snapshot
    document = document_of(header)
    number = document.get("format")
    if type(number) is not int or number < 1:
        raise InputError("this snapshot does not say which format it has", header.source(), TAKE_AGAIN)
    if number > FORMAT:
        problem = f"this snapshot has format {number}, and this release reads only up to format {FORMAT}"
        raise InputError(problem, header.source("format"), "Upgrade bayplan.")
    try:
        snapshot = replace(msgspec.convert(document, Snapshot), key=None)
    except msgspec.ValidationError as error:
        raise InputError(f"this snapshot is damaged: {error}", header.source(), TAKE_AGAIN) from None
    keyed = snapshot.nonce, snapshot.key_check, snapshot.rules
    if not all(keyed) and (any(keyed) or (number > 1 and snapshot.salt)):
        problem = "this snapshot is damaged: it lacks its `nonce`, its `keyCheck` or its `rules`"
        raise InputError(problem, header.source(), TAKE_AGAIN)
    return _with_kinds(snapshot, filed_under)


def split_snapshot(objects: Sequence[Object]) -> tuple[Snapshot | None, Sequence[Object]]:
    """The snapshot that the objects hold, if any, and the objects without its header."""
    headers = [obj for obj in objects if type(obj) is Unstructured and is_header(obj)]
    if not headers:
        return None, objects
    first = snapshot_of(headers[0])
    for header in headers[1:]:
        if replace(snapshot_of(header), key=first.key) != first:
            problem = (
                f"this is a second snapshot, after {headers[0].source() or 'the first'},"
                " and the digests of two snapshots cannot be compared"
            )
            raise InputError(problem, header.source(), "Give only one of them.")
    return first, [obj for obj in objects if not is_header(obj)]
