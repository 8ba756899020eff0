"""The one switch for the fast paths: the short cuts that treat pods which look alike as a batch.

A fast path gives exactly what the plain path would, down to the draws from the random generator. Each one
reads `fast_paths.enabled` where it begins, so a test can ask a question both ways and compare. They are:

- creating pods as a batch, in `apiserver/batches.py`;
- admitting a controller's pod as the one before it was, in `apiserver/admission/precedents.py`;
- placing pods as a batch, and rounds, in `scheduler/fastpath/`;
- the node table that follows from the one before, in `scheduler/cache/nodes.py`, and likewise the room for
  volumes, in `scheduler/plugins/storage/volumes.py`;
- the cache of node scores, in `scheduler/cache/score_cache.py`;
- keeping the sets of a Deployment that is rolled out, in `controllers/workloads/deployment.py`;
- a workload's progress from the pods and nodes that changed, in `controllers/workloads/recount.py`;
- keeping the scales that budgets count, in `controllers/cluster/disruption.py`;
- preemption's ruling out of nodes and its kept trials, in `scheduler/plugins/default_preemption.py`;
- its kept lineups and its trials on columns, in `scheduler/cache/lesser.py` and `lineup_table.py`;
- the rejections of many nodes at once, in `scheduler/explanation.py`;
- passing over the nominated pods that no filter minds, in `scheduler/shape.py`;
- the volumes that a baseline indexes for its forks, in `scheduler/scheduler.py`;
- in `check`, a rollout that stands for a replacement, and pods that go unjudged, in `checking/`;
- starting pods as a batch, in `kubelet/kubelet.py`;
- counting a few pods without a pass over the nodes, in `scheduler/cache/domain_counts.py`;
- sparing watchers the changes that cannot concern them, and keeping what selects a pod, in `store/store.py`;
- keeping what plugins prepared while workloads only count their pods, in `scheduler/scheduler.py`;
- keeping the workload of a controller's pods, in `simulation/journal.py`;
- judging a stranded pod's successor without a fork, in `findings/stakes/shortages.py`;
- lineups that outlive the rows, and that a world prepares for its forks, in `scheduler/cache/cluster.py`;
- not judging the pods that wait while `size` searches, in `sizing/trials.py`;
- telling why a node stays without deleting it or judging every node, in `sizing/waiting.py`;
- joining the runs of `size --shrink` into one, in `sizing/shrinking.py`.

Reading has short cuts too, which need no switch: `tests/manifests/test_properties.py` compares them with
reading each item alone.

The switch has no say in when a waiting pod is tried again, which is in `scheduler/sleepers.py`: each attempt
draws from the generator and may leave an event. Its property test asks a new scheduler, with the switch off,
whether a pod that sleeps could be placed or could preempt.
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
