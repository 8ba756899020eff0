"""The ledger: what the actors of one world could not tell, or took for granted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TypeVar

from bayplan.objects.meta import Identity, Object
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause, Unknown

Entry = Unknown | Assumption
E = TypeVar("E", Unknown, Assumption)


class Absence(Enum):
    """Why an object is known not to be there, though the input may not cover its kind."""

    NOT_YET_SHIPPED = auto()
    REMOVED = auto()
    # It was a hook, and its policy has deleted it.
    CLEARED_HOOK = auto()


class Ledger:
    """An actor notes an entry where it has to guess, under the object that the guess is about.

    An answer names only the entries of the objects that its run has met, so a guess in one corner of a
    cluster does not cloud a question about another. An object has at most one entry for each cause and topic.
    A new object of the same name starts with none.
    """

    def __init__(self) -> None:
        # By uid. The inner dicts are replaced and never changed, so that forks can share them.
        self._entries: dict[str, dict[tuple[Cause, str], Entry]] = {}
        # What a release shows to be absent whenever the store lacks it. It too is replaced, never changed.
        self.absent: dict[Identity, Absence] = {}
        # The hooks that have been sent. What they make outlasts them.
        self.hooks: tuple[Object, ...] = ()

    def fork(self) -> Ledger:
        twin = Ledger()
        twin._entries, twin.absent = self._entries.copy(), self.absent
        twin.hooks = self.hooks
        return twin

    def with_past_hooks(self, store: Store) -> Store:
        """The store or, if some hooks are gone from it, a fork that has them."""
        if gone := [each for each in self.hooks if store.find(*each.identity) is None]:
            store = store.fork()
            for each in gone:
                store.put(each)
        return store

    def know_absent(self, identities: Iterable[Identity], why: Absence) -> None:
        if known := dict.fromkeys(identities, why):
            self.absent = self.absent | known

    def note(self, obj: Object, entry: Entry, topic: str = "") -> None:
        uid = obj.metadata.uid
        self._entries[uid] = self._entries.get(uid, {}) | {(entry.cause, topic): entry}

    def withdraw(self, obj: Object, cause: Cause, topic: str = "") -> None:
        uid = obj.metadata.uid
        if entries := self._entries.get(uid):
            self._entries[uid] = {key: entry for key, entry in entries.items() if key != (cause, topic)}

    def has_entries(self, obj: Object) -> bool:
        return bool(self._entries.get(obj.metadata.uid))

    def unknowns(self, objects: Iterable[Object]) -> Iterator[Unknown]:
        return self._of(Unknown, objects)

    def assumptions(self, objects: Iterable[Object]) -> Iterator[Assumption]:
        return self._of(Assumption, objects)

    def _of(self, kind: type[E], objects: Iterable[Object]) -> Iterator[E]:
        if not self._entries:
            return
        for obj in objects:
            if entries := self._entries.get(obj.metadata.uid):
                yield from (entry for entry in entries.values() if isinstance(entry, kind))
