"""The work queue that the controllers and the kubelets share."""

from __future__ import annotations

import copy
from datetime import datetime
from typing import ClassVar, Final, Self

from bayplan.apiserver import ApiServer
from bayplan.store.forkable import Index, Overlay

_COPIED, _FORKED = (dict, set, list), (Overlay, Index)


class Reconciler:
    """Watches the store, queues the keys that a change concerns, and brings each one to its wanted state.

    A watcher may read the store and queue keys. Writes belong in `sync`, which must do nothing once there
    is nothing left to do, or the world never comes to rest. `name` is unique in a world, as timers go by
    it.

    Keep state in flat dicts, sets and lists of immutable values, or in an Overlay or Index: `fork` copies
    those, and shares everything else. For any other state that changes, override `fork`.
    """

    name: ClassVar[str]

    def __init__(self, api: ApiServer) -> None:
        self.api, self.store, self.clock = api, api.store, api.clock
        self.release = api.release.of_controllers
        self.queue: Final[dict[str, None]] = {}
        # By key: the store's version when it failed, and the seconds to wait once that has changed.
        self._retries: dict[str, tuple[int, float]] = {}

    def watch(self) -> None:
        """Register with the store. Called once before `start`, and again on each fork."""

    def start(self) -> None:
        """Queue whatever the loaded cluster leaves to be done."""

    def sync(self, key: str) -> None:
        """Bring what one key names to its wanted state. It may be gone by now."""
        raise NotImplementedError

    @property
    def busy(self) -> bool:
        return bool(self.queue)

    def enqueue(self, key: str) -> None:
        self.queue[key] = None

    def enqueue_at(self, key: str, moment: datetime, *, background: bool = False) -> None:
        self.clock.wake(moment, self.name, key, background=background)

    def enqueue_after(self, key: str, seconds: float, *, background: bool = False) -> None:
        self.clock.wake(self.clock.after(seconds), self.name, key, background=background)

    def retry(self, key: str, seconds: float = 1) -> None:
        """Sync again `seconds` after anything changes: until then it would fail the same way."""
        self._retries[key] = self.store.version, seconds
        self.clock.has_retries = True

    def run(self) -> None:
        """Sync what is queued now. What that queues waits for the next round."""
        keys = list(self.queue)
        self.queue.clear()
        for key in keys:
            if self._retries:
                self._retries.pop(key, None)
            self.sync(key)

    def schedule_retries(self) -> None:
        """Set the timer of each `retry` since which the store has changed."""
        for key, (version, seconds) in list(self._retries.items()):
            if version != self.store.version:
                del self._retries[key]
                self.enqueue_after(key, seconds)

    def fork(self, api: ApiServer) -> Self:
        """A copy that goes on from the same state, and watches the store of `api`, a fork of its own."""
        twin = object.__new__(type(self))
        for name, value in vars(self).items():
            if isinstance(value, _COPIED):
                setattr(twin, name, value.copy() if type(value) in _COPIED else copy.copy(value))
            else:
                setattr(twin, name, value.fork() if isinstance(value, _FORKED) else value)
        twin.api, twin.store, twin.clock = api, api.store, api.clock
        twin.watch()
        return twin
