"""What the replays so far say of the room that each loss needs. It is advice, and no bound."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayplan.sizing.covering import Constraint
from bayplan.sizing.pools import Mix
from bayplan.sizing.trials import Excuses, MixEvaluator


def room_for_losses(
    evaluator: MixEvaluator, standing: Mix, excuses: Excuses, share: float
) -> Iterator[Constraint]:
    """For each loss that takes a pool with it: the cpu to be left on new nodes of the other pools.

    That is `share` of the way from the most that has failed to the least that has stood, and above the first.
    """
    label = evaluator.asked.survive or ""
    homes = np.array([pool.domain(label) for pool in evaluator.pools])
    cpu = np.array([float(pool.node.allocatable.get("cpu", 0)) for pool in evaluator.pools])
    for domain in dict.fromkeys(homes.tolist()):
        gives = cpu * (homes != domain)
        played = [
            (float(gives @ mix), not result.unexcused(case, excuses))
            for (mix, case), result in evaluator.played.items()
            if case.domain == domain
        ]
        enough = float(gives @ standing)
        failed = max((left for left, stood in played if not stood and left < enough), default=None)
        low = 0 if failed is None else failed + 1
        high = min((left for left, stood in played if stood and left >= low), default=enough)
        if played:
            yield Constraint(gives, low + share * (high - low))
