"""One file's documents and list items to objects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bayplan.errors import InputError
from bayplan.manifests.decoding import Decoder
from bayplan.manifests.folders import kind_by_path
from bayplan.manifests.identity import Head, NotAnObject, head_of, identify
from bayplan.manifests.limits import MAX_OBJECTS, too_deep
from bayplan.manifests.origins import Entry, InMemory, Json, ListHead, OfKind, WrittenOrigin
from bayplan.objects.meta import Object

_MAX_STRANGERS = 100
_MAX_LIST_NESTING = 8


class _ItemWithoutKind(NamedTuple):
    """An item whose list has not named its kind yet."""

    # Of its placeholder among the objects.
    place: int
    origin: WrittenOrigin
    listing: ListHead


class Collector:
    """Appends the objects of one file to a list, and leaves none of them there if the file is faulty.

    A `patient` one reads past documents that are not objects, to learn whether any of the others are.
    """

    def __init__(self, objects: list[Object], decoder: Decoder, name: str, *, patient: bool = False) -> None:
        self.met_object = False
        self.met_list = False
        self._objects = objects
        self._first = len(objects)
        self._decoder = decoder
        self._name = name
        self._patient = patient
        self._strangers: list[NotAnObject] = []
        self._waiting: list[_ItemWithoutKind] = []
        self._offers_taken = 0
        self._declined: WrittenOrigin | None = None

    @property
    def met_stranger(self) -> bool:
        return bool(self._strangers)

    def offer(self, data: bytes, origin: WrittenOrigin) -> bool:
        """Append an item if it plainly is an object. Otherwise it comes to `take`, if it is JSON."""
        if len(self._objects) >= MAX_OBJECTS:
            return False
        if (obj := self._decoder.guess(data, origin)) is None:
            self._declined = origin
            return False
        self._objects.append(obj)
        self._offers_taken += 1
        return True

    def take(self, entries: Iterator[Entry]) -> None:
        objects, guess = self._objects, self._decoder.guess
        del objects[self._first :], self._strangers[:], self._waiting[:]
        listings, self._offers_taken = [], 0
        try:
            for count, (data, origin, listing) in enumerate(entries, self._first):
                if not data:
                    listings.append(listing)
                elif origin is not self._declined and (obj := guess(data, origin)):
                    objects.append(obj)
                else:
                    self._add(data, origin, listing, 0)
                if count + self._offers_taken > MAX_OBJECTS:
                    mend = "Dump only the kinds that bear on scheduling."
                    raise InputError(f"there are more than {MAX_OBJECTS:,} objects", origin.source(), mend)
        except InputError:
            self.met_object |= len(objects) - self._first > len(self._waiting)
            del objects[self._first :]
            raise
        self.met_list |= any(listing and listing.kind.endswith("List") for listing in listings)
        self.met_object |= len(objects) - self._first > len(self._waiting)
        self._finish()

    def _add(self, data: Json, origin: WrittenOrigin, listing: ListHead | None, nesting: int) -> None:
        if bytes(data) == b"null":
            return
        try:
            head = head_of(data, origin)
            if head.is_list:
                self._add_list(head, origin, nesting + 1)
            elif listing and not listing.kind and not head.kind and head.named:
                self._waiting.append(_ItemWithoutKind(len(self._objects), origin, listing))
                self._objects.append(Object())
            else:
                self._objects.append(self._decoded(head, data, origin, listing))
        except NotAnObject as stranger:
            self._strangers.append(stranger)
            if not self._patient or len(self._strangers) > _MAX_STRANGERS:
                raise self._strangers[0] from None

    def _add_list(self, head: Head, origin: WrittenOrigin, nesting: int) -> None:
        """A list inside a list, or one in memory. The lists of files come already taken apart."""
        if nesting > _MAX_LIST_NESTING:
            raise too_deep(origin.source())
        self.met_list |= bool(head.kind)
        listing = ListHead(str(head.api_version or ""), str(head.kind or ""))
        if isinstance(head.items, list):
            for index, item in enumerate(head.items):
                self._add(item, InMemory(bytes(item), origin, ("items", index)), listing, nesting)

    def _decoded(self, head: Head, data: Json, origin: WrittenOrigin, listing: ListHead | None) -> Object:
        try:
            api_version, kind = identify(head, listing, origin)
        except InputError as error:
            self.met_object |= not isinstance(error, NotAnObject)
            raise
        self.met_object = True
        if not head.kind or not head.api_version:
            origin = OfKind(origin, api_version, kind)
        return self._decoder.decode(api_version, kind, data, origin)

    def _finish(self) -> None:
        """Decode the items whose list named their kind only after them, or never."""
        by_path = kind_by_path(self._name) if self._waiting else None
        try:
            for index, origin, listing in self._waiting:
                if by_path and listing.kind in ("", "List"):
                    listing = ListHead(by_path.api_version, f"{by_path.name}List")
                data = origin.json()
                self._objects[index] = self._decoded(head_of(data, origin), data, origin, listing)
            if self._strangers:
                raise self._strangers[0]
        except InputError:
            del self._objects[self._first :]
            raise
