"""Why no node takes a pod: thousands of rejections, boiled down to a few groups of nodes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from msgspec import Struct

from bayplan.findings.unschedulable.shared_reasons import clauses, likeness
from bayplan.objects.nodes import NOT_READY, UNREACHABLE, UNSCHEDULABLE, Node
from bayplan.scheduler.judgement import Blocker, Judgement
from bayplan.scheduler.rejections import (
    ClaimProblem,
    DeviceShortage,
    LabelMismatch,
    MissingDriver,
    MissingTopology,
    OfThePod,
    Repelled,
    Shortage,
    Skewed,
    Untolerated,
)
from bayplan.store import Store
from bayplan.wording import agree, count, domain_noun, listing

# Blockers that put a node out of the question whatever else runs on it, the most basic first.
_OF_THE_POD, _NOT_ITS_NODE, _UNWANTED, _DISK_ELSEWHERE, _OUT_OF_SERVICE, _TAINTED, _CROWDED = range(7)
_STATES = {UNSCHEDULABLE: "cordoned", UNREACHABLE: "unreachable", NOT_READY: "not ready"}


class NodeGroup(Struct, frozen=True):
    """Nodes that refuse a pod for the same reasons."""

    nodes: list[str]
    # For each reason, what each node said, in the order of the nodes.
    reasons: list[list[Blocker]]

    @property
    def rank(self) -> int:
        return _rank(self.reasons[0][0])

    @property
    def is_only_full(self) -> bool:
        return all(isinstance(it := said[0].rejection, Shortage) and it.allocatable for said in self.reasons)

    @property
    def words(self) -> str:
        if state := _state(self.reasons[0][0]):
            return state
        reasons = [[each.rejection for each in said] for said in self.reasons]
        return "; also, ".join(clauses(self.nodes, reasons))

    @property
    def place(self) -> str:
        names = listing(self.nodes)
        return names if len(self.nodes) == 1 or len(names) <= 24 else count(len(self.nodes), "node")

    def __str__(self) -> str:
        if self.rank == _OUT_OF_SERVICE:
            return f"{self.place} {agree(len(self.nodes), 'is', 'are')} {self.words}"
        if self.rank == _OF_THE_POD:
            # A name that comes first stays as it is.
            first, space, rest = self.words.partition(" ")
            return (first[0].upper() + first[1:] if first.isalpha() else first) + space + rest
        return f"On {self.place}, {self.words}"


def group_nodes(judgement: Judgement) -> list[NodeGroup]:
    """The nearest misses first. A node that is out of the question counts under its most basic reason."""
    groups: dict[tuple[Hashable, ...], NodeGroup] = {}
    # By the identity of a blocker, since most are shared by many nodes.
    ranks: dict[int, int] = {}
    kinds: dict[int, Hashable] = {}
    for node, blockers in judgement.rejected.items():
        basic, least = blockers[0], _CROWDED
        for each in blockers:
            if (rank := ranks.get(id(each))) is None:
                rank = ranks[id(each)] = _rank(each)
            if rank < least:
                basic, least = each, rank
        if least == _CROWDED:
            distinct = {_kind(each): each for each in _once(blockers)}
        else:
            distinct = {kinds.get(id(basic)) or kinds.setdefault(id(basic), _kind(basic)): basic}
        key = tuple(distinct)
        if key not in groups:
            groups[key] = NodeGroup([], [[] for _ in distinct])
        groups[key].nodes.append(node)
        for said, blocker in zip(groups[key].reasons, distinct.values(), strict=True):
            said.append(blocker)
    ordered = sorted(groups.values(), key=lambda group: (-group.rank, len(group.reasons), -len(group.nodes)))
    return [group for group in ordered if group.rank != _NOT_ITS_NODE] or ordered


def _once(blockers: list[Blocker]) -> list[Blocker]:
    """Replicas repel each other both ways, which is one reason."""
    repelled = [each.rejection for each in blockers if isinstance(each.rejection, Repelled)]
    if not repelled:
        return blockers
    own = {each.term.topology_key for each in repelled if each.own}
    echoes = [each for each in repelled if not each.own and each.term.topology_key in own]
    return [each for each in blockers if each.rejection not in echoes] if echoes else blockers


def nearest_first(judgement: Judgement) -> list[str]:
    def distance(node: str) -> tuple[bool, int, int, float]:
        blockers = judgement.rejected[node]
        shortages = (each.rejection for each in blockers if isinstance(each.rejection, Shortage))
        lacking = sum(1 - each.free / max(each.wanted, 1) for each in shortages)
        ranks = list(map(_rank, blockers))
        return _NOT_ITS_NODE in ranks, len(ranks) - ranks.count(_CROWDED), len(ranks), lacking

    return sorted(judgement.rejected, key=distance)


def no_node_matters(judgement: Judgement) -> bool:
    """Whether every node refuses the pod for a fault of its own, such as a missing claim."""
    return all(_OF_THE_POD in map(_rank, said) for said in judgement.rejected.values())


def pinning_claim(judgement: Judgement) -> ClaimProblem | None:
    """The claim whose disk is all that keeps the pod off some node, or leaves it no node in service."""
    refusals = judgement.rejected.values()
    if not any(isinstance(rejection, ClaimProblem) for said in refusals for _, rejection in said):
        return None
    cut_off = all(any(_state(each) or _rank(each) == _DISK_ELSEWHERE for each in said) for said in refusals)
    for blockers in refusals:
        if cut_off or all(_rank(each) == _DISK_ELSEWHERE for each in blockers):
            for _, rejection in blockers:
                if isinstance(rejection, ClaimProblem) and rejection.kind == "pinned":
                    return rejection
    return None


def missing_driver(groups: Sequence[NodeGroup]) -> MissingDriver | None:
    """The driver for want of which no node takes the pod."""
    rejection = groups[0].reasons[0][0].rejection if len(groups) == 1 else None
    return rejection if isinstance(rejection, MissingDriver) else None


def idle_domain(judgement: Judgement, groups: Sequence[NodeGroup], store: Store) -> str | None:
    """Where a spread constraint waits for a domain whose nodes take no pods."""
    skews = (said[0].rejection for group in groups[:1] for said in group.reasons)
    skew = next((each for each in skews if isinstance(each, Skewed) and each.emptiest), None)
    if skew is None or skew.constraint.node_taints_policy == "Honor":
        return None
    key = skew.constraint.topology_key
    members = [node.key for node in store.all(Node) if node.metadata.labels.get(key) == skew.emptiest]
    if not all(any(map(_shuts, judgement.rejected.get(name, ()))) for name in members):
        return None
    where = f"The {domain_noun(key)} {skew.emptiest}"
    return (
        f"{where} takes none of these pods, yet counts for the spread, because nodeTaintsPolicy is not Honor."
    )


def _shuts(blocker: Blocker) -> bool:
    return blocker.plugin in ("TaintToleration", "NodeUnschedulable")


def a_new_node_could_help(groups: Sequence[NodeGroup]) -> bool:
    return all(group.rank != _OF_THE_POD for group in groups)


def _state(blocker: Blocker) -> str | None:
    if isinstance(blocker.rejection, Untolerated):
        return _STATES.get(blocker.rejection.taint.key)
    return "cordoned" if blocker.plugin == "NodeUnschedulable" else None


def _rank(blocker: Blocker) -> int:
    if isinstance(rejection := blocker.rejection, Shortage):
        return _CROWDED if rejection.allocatable else _TAINTED
    match rejection:
        case OfThePod():
            return _OF_THE_POD
        case DeviceShortage(matching=0):
            return _TAINTED
        case ClaimProblem(kind="missing" | "unbound" | "no-class" | "no-driver" | "in-use" | "unusable"):
            return _OF_THE_POD
        case ClaimProblem(kind="pinned"):
            return _DISK_ELSEWHERE
        case LabelMismatch(requirement=requirement):
            return _NOT_ITS_NODE if requirement.key == "metadata.name" else _UNWANTED
        case MissingTopology():
            return _TAINTED
    if _state(blocker):
        return _OUT_OF_SERVICE
    return {"TaintToleration": _TAINTED, "NodeAffinity": _UNWANTED, "VolumeZone": _DISK_ELSEWHERE}.get(
        blocker.plugin, _CROWDED
    )


def _kind(blocker: Blocker) -> Hashable:
    return _state(blocker) or (blocker.plugin, likeness(blocker.rejection))
