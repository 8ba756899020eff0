"""The public question. It checks its arguments, and adds nodes or removes them."""

from __future__ import annotations

from typing import Unpack

from bayplan.api.arguments import Names, as_names, checked_runs
from bayplan.api.change import read_change
from bayplan.api.change_arguments import Change, ChangeArguments
from bayplan.api.cluster import Cluster
from bayplan.api.floors import Floors, with_floors
from bayplan.api.public import public
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.digests.weighing import allowing_for_digests
from bayplan.engine.inputs import Inputs, as_list
from bayplan.engine.pools import PoolValues
from bayplan.errors import InputError
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.results.sizing import Asked, Sizing
from bayplan.simulation.question import DrainOptions, Question
from bayplan.sizing.adding import answer_adding
from bayplan.sizing.pools import read_pools
from bayplan.sizing.shrinking import answer_shrinking
from bayplan.sizing.trials import MixEvaluator
from bayplan.wording import listing

MAX_HEADROOM = 90


@public
def size(
    cluster: Cluster,
    change: Change | Inputs = (),
    *,
    pool: Inputs = (),
    like: Names = (),
    price: PoolValues = (),
    maximum: PoolValues = (),
    survive: str | None = None,
    min_ready: Floors = (),
    headroom: float = 0,
    tries: int | None = None,
    shrink: bool = False,
    autoscaler: bool = False,
    selector: str | None = None,
    delete_emptydir_data: bool = False,
    strict: bool = False,
    assume_harmless: Names = (),
    seed: int | None = None,
    runs: int | None = None,
    **how: Unpack[ChangeArguments],
) -> Sizing:
    """Which nodes must be added, at the least? With `shrink`, which can be removed?

    `pool` holds Nodes, and `like` names some of the cluster's. `price` and `maximum` are by pool.
    `survive` is a node label, and `headroom` a percentage. With `shrink` and `autoscaler`, the cluster's
    own autoscaler chooses the nodes.
    """
    if not 0 <= headroom <= MAX_HEADROOM:
        raise InputError(f"a headroom of {headroom:g}% cannot be kept", mend=f"Give 0 to {MAX_HEADROOM}.")
    if tries is not None and tries < 0:
        raise InputError("the number of tries cannot be negative")
    if min_ready and survive is None:
        raise InputError("--min-ready is about what a loss leaves", mend="Add --survive.")
    files, copied = as_list(pool), as_names(like)
    made, notices = read_change(cluster, change, how)
    question = Question(made, None, strict, seed or 0, as_names(assume_harmless))
    asked = Asked(survive, headroom, checked_runs(runs, seed) or 1)
    if autoscaler:
        from bayplan.sizing.scale_down import answer_scale_down

        others: dict[str, object] = {
            "--pool": files,
            "--like": copied,
            "--price": price,
            "--max": maximum,
            "--tries": tries,
        }
        others |= {"--survive": survive, "--headroom": headroom, "--runs": runs, "-l": selector}
        _check_left_to_autoscaler(shrink, others | {"--delete-emptydir-data": delete_emptydir_data})
        return allowing_for_digests(answer_scale_down)(cluster._loaded, question, notices)
    unplayed = cluster._loaded.without_autoscalers()
    question = with_floors(unplayed, question, min_ready)
    if shrink:
        if files or copied or price or maximum or tries is not None or asked.runs > 1:
            mend = "Leave out --pool, --like, --price, --max, --tries and --runs."
            raise InputError("--shrink only removes nodes", mend=mend)
        # An empty selector, as from an unset shell variable, would mean every node.
        if selector is not None and not selector.strip():
            raise InputError("the selector is empty", mend="Leave out -l to try every node.")
        options = DrainOptions(ignore_daemonsets=True, delete_emptydir_data=delete_emptydir_data)
        chosen = None if selector is None else parse_selector(selector)
        return allowing_for_digests(answer_shrinking)(unplayed, question, chosen, options, asked, notices)
    if selector is not None or delete_emptydir_data:
        raise InputError("-l and --delete-emptydir-data are about nodes to remove", mend="Add --shrink.")
    pools = read_pools(unplayed.rest(question.seed).run.world, files, copied, price, maximum, notices)
    tries_ties = seed is None and runs is None

    @allowing_for_digests
    def adding(loaded: LoadedCluster, question: Question) -> Sizing:
        return answer_adding(
            MixEvaluator(loaded, question, pools, asked), tries, notices, tries_ties=tries_ties
        )

    return adding(unplayed, question)


def _check_left_to_autoscaler(shrink: bool, others: dict[str, object]) -> None:
    if not shrink:
        mend = "Add --shrink. For the nodes that it adds, ask plan."
        raise InputError("--autoscaler is about the nodes that it removes", mend=mend)
    if given := [flag for flag, value in others.items() if value]:
        raise InputError("the autoscaler chooses the nodes itself", mend=f"Leave out {listing(given, 10)}.")
