"""The public `replay`."""

from __future__ import annotations

import os

from bayplan.api.cluster import Cluster
from bayplan.api.public import public
from bayplan.engine.inputs import Inputs
from bayplan.replaying.comparison import answer_replay
from bayplan.results.replay import Replay


@public
def replay(cluster: Cluster, jobs: str | os.PathLike[str], *, configs: Inputs = (), seed: int = 0) -> Replay:
    """Which scheduler policy serves this job history best?

    `jobs` is a CSV file. It is played under each KubeSchedulerConfiguration of `configs`; with none, under
    the one that the cluster was loaded with.
    """
    return answer_replay(cluster._loaded.without_autoscalers(), jobs, configs, seed)
