"""The one switch for the fast paths: the short cuts that treat pods which look alike as a batch.

A fast path gives exactly what the plain path would, down to the draws from the random generator. Each one
reads `fast_paths.enabled` where it begins, so a test can ask a question both ways and compare. They are:

- creating pods as a batch, in `apiserver/batches.py`;
- placing them as a batch, and rounds, in `scheduler/fastpath/`;
- the node table that follows from the one before, in `scheduler/cache/nodes.py`;
- the cache of node scores, in `scheduler/cache/score_cache.py`;
- preemption's kept trials and its trial by subtraction, in `scheduler/plugins/default_preemption.py`;
- a DaemonSet's progress from the nodes that changed, in `controllers/workloads/progress.py`;
- starting pods as a batch, in `kubelet/kubelet.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

enabled = True


@contextmanager
def disabled() -> Iterator[None]:
    """Take every pod the plain way meanwhile, in this process. Load the cluster inside the block."""
    global enabled
    before, enabled = enabled, False
    try:
        yield
    finally:
        enabled = before
