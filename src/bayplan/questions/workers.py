"""Independent runs on one cluster, spread over processes or a Dask cluster. They give the same results."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from bayplan.questions.activity import announce, listener

if TYPE_CHECKING:
    from bayplan.questions.cluster import Cluster, Recipe

T = TypeVar("T")
R = TypeVar("R")
Task = Callable[["Cluster", T], R]

# Left to choose, processes are started only for more work than this.
_WORTH_SPREADING_S = 2.0
_MOST_CHOSEN = 8
_BATCHES_PER_WORKER = 16

# In a worker process: its cluster, the task, and all the items.
_work: tuple[Cluster, Task[Any, Any], Sequence[Any]]


def run_all(cluster: Cluster, items: Sequence[T], task: Task[T, R], *, long: bool = False) -> Iterator[R]:
    """`task(cluster, item)` for each item, in order. The task, the items and the results can be pickled.

    `long` says that each run is worth a process.
    """
    results = _spread(cluster, items, task, long)
    for done in range(len(items)):
        announce(f"Run {done + 1:,} of {len(items):,}", done, len(items))
        result = next(results)
        if done == len(items) - 1:
            # The caller may never ask for more, and the workers must not wait for that.
            next(results, None)
        yield result


def batches(count: int, workers: int) -> list[range]:
    size = -(-count // (workers * _BATCHES_PER_WORKER))
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def _spread(cluster: Cluster, items: Sequence[T], task: Task[T, R], long: bool) -> Iterator[R]:
    if cluster._dask is not None and len(items) > 1:
        from bayplan.questions.on_dask import run_on_dask

        yield from run_on_dask(cluster._dask, cluster._recipe, items, task)
        return
    workers = cluster._workers or min(os.cpu_count() or 1, _MOST_CHOSEN)
    done, began, long = 0, 0.0, long or cluster._workers is not None
    while done < len(items) and not (long and workers > 1 and len(items) - done > 1):
        yield task(cluster, items[done])
        done += 1
        # The first run is no guide: it also works out the first rest.
        began = began or time.monotonic()
        left_s = (time.monotonic() - began) / max(done - 1, 1) * (len(items) - done)
        long = long or left_s > _WORTH_SPREADING_S
    for result in _in_processes(cluster, items[done:], task, workers) if done < len(items) else ():
        done += 1
        yield result
    yield from (task(cluster, item) for item in items[done:])


def _in_processes(cluster: Cluster, items: Sequence[T], task: Task[T, R], workers: int) -> Iterator[R]:
    """It stops early if a worker dies, as one does when memory runs out."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # A fork shares the loaded cluster at no cost. Only Linux forks safely.
    forks = sys.platform == "linux"
    context = multiprocessing.get_context("fork" if forks else "spawn")
    others = multiprocessing.active_children()
    start = cluster if forks else cluster._recipe, task, items
    pool = ProcessPoolExecutor(min(workers, len(items)), context, _start_worker, start)
    try:
        with suppress(BrokenProcessPool):
            with _ctrl_c_held_back():
                futures = [pool.submit(_run_batch, batch) for batch in batches(len(items), workers)]
            for future in futures:
                yield from future.result()
    finally:
        for process in multiprocessing.active_children():
            if process not in others:
                process.kill()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A new process inherits this, so Ctrl-C cannot reach it before it has come to ignore the signal."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(source: Cluster | Recipe, task: Task[Any, Any], items: Sequence[Any]) -> None:
    import multiprocessing
    import threading

    from bayplan.questions.cluster import Cluster

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _work
    # Ctrl-C reaches the whole process group. The parent answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    listener.set(None)
    cluster = source if isinstance(source, Cluster) else Cluster(source)
    cluster._workers = 1
    _work = cluster, task, items


def _run_batch(places: range) -> list[Any]:
    cluster, task, items = _work
    return [task(cluster, items[place]) for place in places]
