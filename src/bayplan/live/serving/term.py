"""One spell as the leader. It starts from fresh lists, so that it sees all that the last leader did."""

from __future__ import annotations

import random
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue

from bayplan.live.client import Client
from bayplan.live.serving.backoff import PacedQueue
from bayplan.live.serving.dispatcher import Dispatcher
from bayplan.live.serving.events import Recorder
from bayplan.live.serving.mirror import Mirror
from bayplan.live.serving.reflector import Reflector, WatchBatch
from bayplan.live.serving.settings import ServeSettings
from bayplan.live.serving.shadow import Shadow
from bayplan.live.serving.telemetry import DECIDING, PENDING, log, warn
from bayplan.live.serving.writer import Writer
from bayplan.objects.kinds import KINDS
from bayplan.objects.pods import Pod
from bayplan.scheduler.decisions import Placement
from bayplan.scheduler.scheduler import Scheduler
from bayplan.store import Store

# What the built-in plugins read. A plugin gets any further kind by naming it in `wakes_on`.
_WATCHED = (
    *("Pod", "Node", "Namespace", "Service", "ReplicationController", "ReplicaSet", "StatefulSet"),
    *("PodDisruptionBudget", "PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode"),
    *("CSIDriver", "CSIStorageCapacity", "VolumeAttachment", "DeviceClass", "ResourceClaim", "ResourceSlice"),
    "PodGroup",
)
_STORAGE = ("PersistentVolume", "PersistentVolumeClaim")
# Deciding further ahead of the writes would only make an urgent pod wait behind them.
_MOST_UNDER_WAY, _ROUND = 256, 64
_TICK_S, _FLUSH_S, _FINISH_S = 0.25, 300, 5


def watched_kinds(settings: ServeSettings) -> list[str]:
    named = (kind for plugin in settings.plugins() for kind in plugin.wakes_on or ())
    return [kind for kind in dict.fromkeys((*_WATCHED, *named)) if kind in KINDS]


class Term:
    """The loop of the scheduler's thread. It decides nothing until it is `ready`, and runs only once."""

    def __init__(
        self, client: Client, settings: ServeSettings, identity: str, leads: Callable[[], bool]
    ) -> None:
        # Once it is set, nothing more is written.
        self.over = threading.Event()
        self.heartbeat = time.monotonic()
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._rng, self._store = random.Random(settings.seed), Store()
        self._mirror = Mirror(self._store)
        scheduler = self._scheduler = Scheduler(self._store, settings.config)
        self._queue = scheduler.queue = PacedQueue(
            scheduler.cluster, settings.first_backoff_s, settings.longest_backoff_s
        )
        self._shadow = Shadow(scheduler, self._rng) if settings.shadow else None
        self._reflectors = {
            kind: Reflector(
                client, kind, self.over, lambda batch: self._inbox.put(partial(self._take, batch))
            )
            for kind in watched_kinds(settings)
        }
        writer = Writer(client, self.over, leads)
        self._events = Recorder(writer, settings.name, identity, self.over, lambda: self._busy)
        binds_volumes = (each for each in settings.plugins() if each.name == "VolumeBinding")
        timeout_s = next((each.args.bind_timeout_seconds for each in binds_volumes), None)
        self._dispatcher = Dispatcher(
            scheduler, self._queue, self._mirror, writer, self._events, self._inbox.put, timeout_s
        )
        self._busy = self._storage_changed = False
        self._ticked = self._flushed = time.monotonic()
        self._store.watch(Pod, self._pod_changed)

    @property
    def ready(self) -> bool:
        """No kind is taken for empty before it is listed, and nothing is placed on a stale picture."""
        listed = len(self._mirror.listed) == len(self._reflectors)
        return listed and self._reflectors["Pod"].current and self._reflectors["Node"].current

    def run(self, stop: threading.Event) -> bool:
        """Returns whether every write has ended, so that another replica may start at once."""
        for reflector in self._reflectors.values():
            threading.Thread(target=self._guarded, args=(reflector.run,), daemon=True).start()
        self._events.start()
        try:
            while not (stop.is_set() or self.over.is_set()):
                self._turn()
            deadline = time.monotonic() + _FINISH_S
            while self._dispatcher.under_way and time.monotonic() < deadline:
                self._read_inbox(_TICK_S)
            self._events.finish(deadline)
        finally:
            self.over.set()
            self._dispatcher.close()
            for reflector in self._reflectors.values():
                reflector.interrupt()
        if self._shadow:
            log("Compared with the real scheduler", **self._shadow.counts)
        return not self._dispatcher.under_way

    def _guarded(self, work: Callable[[], None]) -> None:
        """A watch that died unseen would leave pods waiting for ever."""

        def reraise(error: Exception) -> None:
            raise error

        try:
            work()
        except Exception as error:
            self._inbox.put(partial(reraise, error))

    def _turn(self) -> None:
        queue, dispatcher = self._queue, self._dispatcher
        now = self.heartbeat = time.monotonic()
        pause = min(queue.release(), _TICK_S)
        can_decide = self.ready and dispatcher.under_way < _MOST_UNDER_WAY
        self._busy = self._shadow is None and ((can_decide and queue.busy) or dispatcher.under_way > 0)
        if can_decide and queue.busy:
            self._decide()
            pause = 0
        self._read_inbox(pause)
        if self._storage_changed or now > self._ticked + _TICK_S:
            self._storage_changed = False
            dispatcher.check_volumes()
        if now > self._ticked + _TICK_S:
            self._ticked = now
            for name, length in queue.lengths().items():
                PENDING.labels(name).set(length)
        if now > self._flushed + _FLUSH_S and not queue.busy:
            self._flushed = now
            queue.flush(self._scheduler.cluster.version)

    def _read_inbox(self, pause: float) -> None:
        """Only what is there already, so that a flood of changes cannot keep pods waiting."""
        try:
            self._inbox.get(timeout=max(pause, 0))()
        except Empty:
            return
        for _ in range(self._inbox.qsize()):
            self._inbox.get()()

    def _take(self, batch: WatchBatch) -> None:
        self._reflectors[batch.kind].room.release()
        self._storage_changed |= batch.kind in _STORAGE
        was_listed = len(self._mirror.listed) == len(self._reflectors)
        if self._shadow and was_listed and not batch.complete:
            for obj, exists in batch.changes:
                if isinstance(obj, Pod) and exists:
                    self._shadow.compare(obj)
                self._mirror.take(batch._replace(changes=[(obj, exists)]))
            return
        self._mirror.take(batch)
        if not was_listed and len(self._mirror.listed) == len(self._reflectors):
            log("Synchronised", kinds=[kind for kind, each in self._reflectors.items() if each.collection])

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None and old is not None:
            self._queue.forget(old.key)

    def _decide(self) -> None:
        queue, dispatcher = self._queue, self._dispatcher
        queue.allowance = _ROUND
        if self._shadow:
            queue.wake()
            while queue.pop():
                pass
            return
        decisions = self._scheduler.decisions(self._rng)
        while True:
            began = time.perf_counter()
            try:
                decision = next(decisions, None)
            except Exception as error:
                # One odd pod must not stop all the others.
                pod = self._store.get(Pod, queue.latest or "")
                if pod is None or pod.spec.node_name:
                    raise
                warn("A scheduling cycle failed", pod=pod.key, traceback=traceback.format_exc())
                dispatcher.error(pod, f"the scheduler failed: {type(error).__name__}: {error}")
                return
            if decision is None:
                return
            DECIDING.observe(time.perf_counter() - began)
            if isinstance(decision, Placement):
                dispatcher.place(decision)
            else:
                dispatcher.refuse(decision)
