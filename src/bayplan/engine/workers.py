"""Independent runs on one cluster, spread over processes or a Dask cluster. They give the same results."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.tasks import Task, batches
from bayplan.progress import listener, step

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

# Left to choose, processes are started only for more work than this.
_WORTH_SPREADING_S = 2.0
_MOST_CHOSEN = 8
# One call cannot wait for many more pipes there.
_MOST_ON_WINDOWS = 61
# The collector's first threshold, from which on it is worth calling. Python's own is far below.
_SELDOM = 50_000
# After how many collections of one generation the next older is collected too.
_OLDER_EVERY = 31


def run_all(
    cluster: LoadedCluster,
    items: Sequence[T],
    task: Task[T, R],
    *,
    long: bool = False,
    label: Callable[[int], str] | None = None,
) -> Iterator[R]:
    """`task(cluster, item)` for each item, in order. The task, the items and the results can be pickled.

    `long` says that each run is worth a process. `label` words the progress, given how many are done.
    """
    results = _spread(cluster, items, task, long)
    for done in range(len(items)):
        with step(label(done) if label else f"Run {done + 1:,} of {len(items):,}", done, len(items)):
            result = next(results)
        if done == len(items) - 1:
            # The caller may never ask for more, and the workers must not wait for that.
            next(results, None)
        yield result


def _spread(cluster: LoadedCluster, items: Sequence[T], task: Task[T, R], long: bool) -> Iterator[R]:
    """Plays the items here, one by one, until it is clear that the rest are worth other processes."""
    if cluster.dask is not None and len(items) > 1:
        from bayplan.engine.dask.sending import run_on_dask

        yield from run_on_dask(cluster.dask, cluster.recipe, items, task)
        return
    workers = cluster.workers or min(os.cpu_count() or 1, _MOST_CHOSEN)
    done, began, long = 0, 0.0, long or cluster.workers is not None
    while done < len(items) and not (long and workers > 1 and len(items) - done > 1):
        yield _play(cluster, task, items, done)
        done += 1
        # The first run is no guide: it also works out the first rest.
        began = began or time.monotonic()
        left_s = (time.monotonic() - began) / max(done - 1, 1) * (len(items) - done)
        long = long or left_s > _WORTH_SPREADING_S
    if done < len(items):
        for result in _in_processes(cluster, items[done:], task, workers):
            done += 1
            yield result
    yield from (_play(cluster, task, items, place) for place in range(done, len(items)))


def _play(cluster: LoadedCluster, task: Task[T, R], items: Sequence[T], place: int) -> R:
    result = task(cluster, items[place])
    collect_world()
    return result


def collect_world() -> None:
    """Free the world of a run that is over, whose parts refer to each other.

    The command line collects seldom, and the worlds of many small runs would meanwhile leave the processor's
    caches. What one run keeps for the next, such as a baseline, grows old and needs the rarer collections.
    """
    if gc.isenabled() and gc.get_threshold()[0] >= _SELDOM:
        _, young, middle = gc.get_count()
        gc.collect(0 if young < _OLDER_EVERY else 1 if middle < _OLDER_EVERY else 2)


def _in_processes(cluster: LoadedCluster, items: Sequence[T], task: Task[T, R], workers: int) -> Iterator[R]:
    """The results up to the first run that raises, or until a worker dies, as when memory runs out.

    The caller plays the rest itself, and so meets the same exception.
    """
    workers = min(workers, len(items), _MOST_ON_WINDOWS if sys.platform == "win32" else workers)
    with suppress(EOFError, OSError), _started(workers, cluster, task, items) as pipes:
        for batch, results in _exchange(pipes, batches(len(items), workers)):
            yield from results
            if len(results) < len(batch):
                return


@contextmanager
def _started(
    count: int, cluster: LoadedCluster, task: Task[T, R], items: Sequence[T]
) -> Iterator[list[Connection]]:
    """A pipe to each of so many new workers, which are killed at the end, whatever they are doing.

    Nobody else holds a worker's end of its pipe, so reading ends when it dies, even halfway through a result.
    The standard library's pools share one pipe, and would wait for the rest of that result for ever.
    """
    import multiprocessing

    # A fork shares the loaded cluster at no cost. Only Linux forks safely.
    forks = sys.platform == "linux"
    context: Any = multiprocessing.get_context("fork" if forks else "spawn")
    inherited = (cluster, task, items) if forks else None
    pipes: list[Connection] = []
    processes = []
    try:
        with _ctrl_c_held_back():
            for _ in range(count):
                ours, theirs = context.Pipe()
                pipes.append(ours)
                with theirs:
                    # Python ends a daemon as it exits, should a caller still hold results that it never read.
                    process = context.Process(target=_work, args=(theirs, inherited), daemon=True)
                    process.start()
                    processes.append(process)
        if not forks:
            for pipe in pipes:
                pipe.send((cluster.recipe, task, items))
        yield pipes
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        for pipe in pipes:
            pipe.close()


def _exchange(pipes: list[Connection], work: list[range]) -> Iterator[tuple[range, list[Any]]]:
    """Each batch with its results, in order. A worker gets its next batch as soon as it returns one."""
    from multiprocessing.connection import wait

    unsent = iter(work)
    busy: dict[Any, range] = {}
    returned: dict[range, list[Any]] = {}

    def employ(pipe: Connection) -> None:
        if (batch := next(unsent, None)) is not None:
            pipe.send(batch)
            busy[pipe] = batch

    for pipe in pipes:
        employ(pipe)
    for batch in work:
        while batch not in returned:
            for pipe in cast("list[Connection]", wait(busy)):
                returned[busy.pop(pipe)] = pipe.recv()
                employ(pipe)
        yield batch, returned.pop(batch)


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


def _work(pipe: Connection, inherited: tuple[LoadedCluster, Task[Any, Any], Sequence[Any]] | None) -> None:
    """A worker's life: it answers each batch of places among the items with their results."""
    _start_worker()
    # The pipe ends only if the parent has died.
    with suppress(EOFError, OSError):
        source, task, items = inherited or pipe.recv()
        cluster = source if isinstance(source, LoadedCluster) else LoadedCluster(source)
        cluster.workers = 1
        while True:
            batch, results = pipe.recv(), []
            with suppress(Exception):
                for place in batch:
                    results.append(_play(cluster, task, items, place))
            pipe.send(results)


def _start_worker() -> None:
    import multiprocessing
    import threading

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    # Ctrl-C reaches the whole process group. The parent answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
    listener.set(None)
