"""What each node says to a pod: its score, or why it refuses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayplan.findings.unschedulable.causes import nearest_first
from bayplan.findings.unschedulable.unplaced import Unplaced
from bayplan.report.contents.medium import Medium
from bayplan.report.contents.misses import lack, nearest_miss
from bayplan.results.answers import Answer, Explanation
from bayplan.results.document import (
    NO_LIMIT,
    Alternative,
    Alternatives,
    Block,
    Cell,
    Section,
    Table,
    TableRow,
    Text,
    left_out,
    number,
)
from bayplan.scheduler.judgement import Judgement
from bayplan.scheduler.rejections import Rejection, Shortage
from bayplan.wording import agree, count, listing

# Pods times nodes, which keeps a page to some megabytes.
MAX_ROWS = 200_000
_MOST_ON_A_SCREEN = 2
_SHORT_NAMES = {
    "NodeResourcesFit": "Fit",
    "NodeResourcesBalancedAllocation": "Balance",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "PodAffinity",
    "TaintToleration": "Taints",
    "ImageLocality": "Image",
}


class _JudgedPod(NamedTuple):
    key: str
    node: str | None
    judgement: Judgement


def judgement_sections(answer: Answer, medium: Medium) -> Iterator[Section]:
    """One alternative for each group of equal pods. A terminal has them only for `explain`."""
    if medium.terminal and not isinstance(answer, Explanation):
        return
    if not (groups := _equal_pods(answer)):
        return
    shown = groups[: _groups_that_fit(groups, medium)]
    room = 11 if len(shown) == 1 else 4
    blocks: list[Block] = [Alternatives("Pod", [_alternative(pods, room, medium) for pods in shown])]
    if left := sum(map(len, groups[len(shown) :])):
        advice = Text(f"Left out: {count(left, 'more pod')}. Name one to bayplan explain.")
        blocks.append(left_out(f"{left:,} more without a node") if medium.terminal else advice)
    is_the_answer = isinstance(answer, Explanation) and not answer.findings
    yield Section("What each node says", blocks, folded=not is_the_answer, heading="none")


def _judged_pods(answer: Answer) -> Iterator[_JudgedPod]:
    if isinstance(answer, Explanation):
        for row, judgement in zip(answer.pods, answer.judgements, strict=True):
            yield _JudgedPod(f"{row.namespace}/{row.name}", row.node, judgement)
        return
    for problem in answer.problems:
        if isinstance(cause := problem.cause, Unplaced) and cause.judgement is not None:
            yield _JudgedPod(cause.pods[0].key, None, cause.judgement)


def _equal_pods(answer: Answer) -> list[list[_JudgedPod]]:
    """Pods that share a judgement, together. Those that fit nowhere come first."""
    groups: dict[int, list[_JudgedPod]] = {}
    for pod in _judged_pods(answer):
        judgement = pod.judgement
        if judgement.feasible or judgement.rejected or judgement.message:
            groups.setdefault(id(judgement), []).append(pod)
    return sorted(
        groups.values(),
        key=lambda pods: (bool(pods[0].judgement.feasible), bool(pods[0].judgement.preemption)),
    )


def _groups_that_fit(groups: Sequence[Sequence[_JudgedPod]], medium: Medium) -> int:
    if medium.terminal:
        return _MOST_ON_A_SCREEN if medium.brief else len(groups)
    rows = 0
    for place, pods in enumerate(groups):
        rows += len(pods[0].judgement.feasible) + len(pods[0].judgement.rejected)
        if place and rows > MAX_ROWS:
            return place
    return len(groups)


def _alternative(pods: Sequence[_JudgedPod], room: int, medium: Medium) -> Alternative:
    """What is said to equal pods. `room` is the rows that its tables have on a screen."""
    key, node, judgement = pods[0]
    fitting = len(judgement.feasible)
    fits = f"fits {fitting:,} of {count(fitting + len(judgement.rejected), 'node')}"
    blocks: list[Block] = []
    if not medium.terminal:
        blocks.append(Text(f"It is on {node}. Placed anew, it {fits}." if node else f"It {fits}."))
    if miss := nearest_miss(judgement):
        blocks.append(Text(miss))
    if judgement.message:
        blocks.append(Text(judgement.message, quoted=True))
    if nomination := judgement.preemption:
        victims = [each.key for each in nomination.victims]
        most = 3 if medium.brief else len(victims) if medium.terminal or medium.pictures else 10
        blocks.append(Text(f"It would preempt {listing(victims, most)} on {nomination.node}."))
    if judgement.scores:
        blocks += _scores(judgement, node, room // 2 + 1, medium)
    if judgement.rejected and medium.terminal:
        blocks += _rejections_in_short(judgement, room // 2 if fitting else room, medium)
    elif judgement.rejected:
        blocks.append(_rejections(judgement))
    others = f" and {len(pods) - 1:,} like it" if len(pods) > 1 else ""
    return Alternative(
        f"Pod/{key}{others}", blocks, f"is on {node}; placed anew, it {fits}" if node else fits
    )


def _scores(judgement: Judgement, own_node: str | None, most: int, medium: Medium) -> Iterator[Block]:
    """The best node first. The pod's own is never cut from a screen."""
    scores = judgement.scores
    ranked = sorted(scores, key=lambda node: (-sum(scores[node].values()), node != own_node))
    shown = ranked[:most] if medium.brief else ranked
    if own_node is not None and own_node in ranked[len(shown) :]:
        shown[-1] = own_node
    plugins = [plugin for plugin in scores[ranked[0]] if any(scores[node][plugin] for node in shown)]
    names = [Cell(plugin, short=_SHORT_NAMES.get(plugin) if medium.brief else None) for plugin in plugins]
    rows: list[TableRow] = [
        (node, number(sum(scores[node].values())), *[number(scores[node][each]) for each in plugins])
        for node in shown
    ]
    yield Table(("Node", "Score", *names), rows, limit=NO_LIMIT)
    if left := len(ranked) - len(shown):
        yield left_out(f"{left:,} more that {agree(left, 'fits', 'fit')}")


def _rejections(judgement: Judgement) -> Table:
    rows = [
        (node, plugin, *_reason_and_lack(rejection))
        for node in nearest_first(judgement)
        for plugin, rejection in judgement.rejected[node]
    ]
    header = ("Node", "Plugin", "Refuses it because", "Lacks")
    if any(row[-1] for row in rows):
        return Table(header, rows)
    return Table(header[:-1], [row[:-1] for row in rows])


def _reason_and_lack(rejection: Rejection) -> tuple[str | Cell, str | Cell]:
    if not isinstance(rejection, Shortage):
        return rejection.detail, ""
    return (
        Cell(rejection.detail, order=(f"needs {rejection.resource}", rejection.free)),
        Cell(lack(rejection), order=(rejection.resource, rejection.wanted - rejection.free)),
    )


def _rejections_in_short(judgement: Judgement, most: int, medium: Medium) -> Iterator[Block]:
    """Nodes that say the same, together. A screen has all of a node's reasons or none."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for node in nearest_first(judgement):
        reasons = tuple(f"{plugin}: {rejection.detail}" for plugin, rejection in judgement.rejected[node])
        alike.setdefault(reasons, []).append(node)
    rows: list[TableRow] = []
    left = len(judgement.rejected)
    for reasons, nodes in alike.items():
        if medium.brief and rows and len(rows) + len(reasons) > most:
            break
        left -= len(nodes)
        labels = [listing(nodes, 2)] if medium.brief else nodes
        for label in labels:
            rows += [("" if place else label, reason) for place, reason in enumerate(reasons)]
    yield Table(("Node", "Refuses it because"), rows, limit=NO_LIMIT)
    if left:
        yield left_out(f"{left:,} more that {agree(left, 'refuses', 'refuse')} it")
