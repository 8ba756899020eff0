"""The answers. Their fields are public, and those of the JSON."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from msgspec import json, structs

from bayplan.errors import Notice, Source
from bayplan.results.document import Document, Section
from bayplan.results.dump import Dump
from bayplan.results.listings import Listing, Lists
from bayplan.results.nodes import DrainedNode, NodeAdded, NodeRemoved, OnNode, PodStop
from bayplan.results.problems import Problem
from bayplan.results.row import Row
from bayplan.scheduler.judgement import Judgement
from bayplan.simulation.run import Run
from bayplan.unknowns import Unknown

if TYPE_CHECKING:
    from bayplan.report import Format, Style

# Marks a field that reaches into a simulation. A pickle leaves it out.
SIMULATION = {"simulation": True}

Verdict = Literal["ok", "blocked", "unknown"]
# `applied` is `created`, where the input does not show whether the cluster has the object already.
ChangeAction = Literal["created", "applied", "configured", "replaced"]
DifferenceTopic = Literal[
    "image",
    "env",
    "resources",
    "container",
    "checksum",
    "restart",
    "annotation",
    "label",
    "scheduling",
    "volume",
    "field",
    "template",
]


class Edit(Row, frozen=True):
    """The lines to change in one object's manifest."""

    object: str
    # None where the input has the object only as a dump.
    source: Source | None
    # YAML. As in a unified diff, each line begins with "+", "-" or a space.
    lines: tuple[str, ...]


class Fix(Row, frozen=True):
    """A further change that cures a finding. It has been played, and it worked."""

    summary: str
    objects: tuple[dict[str, Any], ...] = ()
    args: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    # Whole sentences.
    gives_up: str = ""
    edits: tuple[Edit, ...] = ()


class JointFix(Row, frozen=True):
    """The first fixes of several findings, which have been played together, and worked."""

    fix: Fix
    # The objects whose findings it clears.
    clears: tuple[str, ...]


class Finding(Row, frozen=True):
    """One thing that is wrong, or worth knowing, about one object."""

    code: str
    object: str
    summary: str
    details: tuple[str, ...]
    new: bool
    blocking: bool
    source: Source | None
    # The other objects that have a part in it: a quota, a budget, a claim.
    related: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    # Where there is no fix: what was tried, or why nothing was.
    fix_note: str | None = None

    @property
    def message(self) -> str:
        return " ".join((self.summary, *self.details))


class NotModelled(Row, frozen=True):
    """Something in the input that bayplan does not play, or that it could not see."""

    object: str
    reason: str
    # Whether the answer hangs on it.
    bears: bool = False


class WorkloadState(Row, frozen=True):
    """A workload's pod counts at the end of a run, and the fewest that were ready on the way."""

    kind: str
    namespace: str
    name: str
    desired: int
    ready: int
    pending: int
    updated: int
    min_ready: int
    # Simulated time to finish or recover: 0 if nothing happened to it, None if it never does.
    seconds: float | None
    # What `desired` was before the question. None for a workload that is new.
    desired_before: int | None = None
    # Whether it is a job that has run to its end, and so wants no pod.
    complete: bool = False

    @property
    def is_resized(self) -> bool:
        return self.desired_before not in (None, self.desired)

    @property
    def ref(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"


class TemplateDifference(Row, frozen=True):
    """One way in which a workload's pod template changes. It holds no value that may be secret."""

    topic: DifferenceTopic
    change: Literal["added", "removed", "changed", "renamed", "reordered"]
    # The variable, key, volume, container or field. None for an image, and for a whole template.
    name: str | None = None
    container: str | None = None
    # The role or the part, in a kind that has several templates.
    template: str | None = None
    before: str | None = None
    after: str | None = None
    # False where the input cannot show it, as in a snapshot without its key.
    certain: bool = True


class ObjectChange(Row, frozen=True):
    """What a change does to one object."""

    object: str
    action: ChangeAction
    # Whether a rollout begins. None if none of the reasons is certain.
    rolls: bool | None = False
    # Why a new template replaces no pod.
    held: str | None = None
    reasons: tuple[TemplateDifference, ...] = ()
    # What showed which live fields go, since the manifest has dropped them.
    basis: str | None = None


class HookState(Row, frozen=True):
    """A hook that was run."""

    object: str
    # As its program names it, such as "pre-upgrade".
    phase: str
    result: Literal["succeeded", "refused", "failed", "stuck"]
    # Whether its policy cleared it away afterwards.
    deleted: bool


class LeftAlone(Row, frozen=True):
    """A manifest that is not sent, or an object that is not removed, on purpose."""

    object: str
    reason: str


class ShipmentState(Row, frozen=True):
    """One command of one program that a change was played as, such as one `helm upgrade`."""

    tool: str
    operation: str
    # The name of the release or the application.
    release: str | None
    # Why it is taken to be this program.
    evidence: str | None
    hooks: tuple[HookState, ...]
    skipped: tuple[LeftAlone, ...]
    # What the manifests no longer have, and stays all the same.
    kept: tuple[LeftAlone, ...]
    # The manifests that it never came to, since it gave up.
    unsent: tuple[str, ...]


class PodState(Row, frozen=True):
    """A pod at the end of a run."""

    namespace: str
    name: str
    node: str | None
    phase: str
    reason: str | None = None
    message: str | None = None
    ready: bool = False
    deleted: bool = False


class Rejected(Row, frozen=True):
    """One plugin's reason to refuse a node."""

    plugin: str
    reason: str


class Preemption(Row, frozen=True):
    """The node that the scheduler would nominate, and the pods that it would preempt there."""

    node: str
    victims: tuple[str, ...]


class PodExplanation(Row, frozen=True):
    """What the scheduler makes of one pod. Equal pods share their lists and maps."""

    namespace: str
    name: str
    # Set only for a pod that was asked about by name and has a node.
    node: str | None
    feasible: list[str]
    scores: dict[str, dict[str, int]]
    rejected: dict[str, list[Rejected]]
    message: str | None
    preemption: Preemption | None
    # Only where a pod or a workload was asked about by name.
    on_node: OnNode | None = None


class GatewayClassState(Row, frozen=True):
    """A row of the JSON field `gatewayClasses`."""

    name: str
    controller: str
    # None where only another controller could tell.
    accepted: bool | None
    supported_features: tuple[str, ...]


class GatewayState(Row, frozen=True):
    """A row of the JSON field `gateways`."""

    namespace: str
    name: str
    gateway_class_name: str
    # None for another controller's Gateway.
    revision: str | None
    programmed: bool | None
    # Why it is not programmed.
    reason: str | None
    # The name of the Deployment that is made for it.
    deployment: str | None
    ready: int


class Impact(Row, frozen=True):
    """What one loss does to one workload. All is counted from the moment that the nodes die."""

    object: str
    # In the end.
    ready: int
    desired: int
    min_ready: int
    # The time with no working pod. None if it ends with none.
    down_seconds: float | None
    # Until its ready pods stop changing. None if it stays short.
    recovery_seconds: float | None
    # The loss, and whether a finding about the workload blocks it.
    domain: str = ""
    blocking: bool = False

    @property
    def rank(self) -> tuple[bool, float, float, float]:
        """The least is the worst: what blocks, then the time down, the share missing and the deepest dip."""
        down, wanted = math.inf if self.down_seconds is None else self.down_seconds, self.desired
        left, lowest = (min(1, self.ready / wanted), self.min_ready / wanted) if wanted else (1, 1)
        return not self.blocking, -down, left, lowest


class Loss(Row, frozen=True):
    """What the loss of one zone, host or rack comes to."""

    domain: str
    nodes: tuple[str, ...]
    verdict: Verdict
    # Only the new findings, and the workloads that lost a pod.
    findings: tuple[Finding, ...]
    workloads: tuple[WorkloadState, ...]
    nodes_added: tuple[NodeAdded, ...] = ()
    # What its verdict hangs on.
    not_modelled: tuple[NotModelled, ...] = ()
    # Its part of `Outcome.impacts`, which sets their `domain` and `blocking`.
    hits: tuple[Impact, ...] = ()

    @property
    def recovery_seconds(self) -> float | None:
        """None if it never recovers. With --strict a loss can block, and recover all the same."""
        blocked = {each.object for each in self.findings if each.blocking}
        recovered = {each.ref for each in self.workloads if each.seconds is not None}
        return (
            max((each.seconds or 0 for each in self.workloads), default=0) if blocked <= recovered else None
        )


class Runs(Row, frozen=True):
    """How the verdicts fell, where a question was played under several seeds."""

    total: int
    blocked: int
    unknown: int
    # The seed of the run that the rest of the answer shows: the first of the worst.
    seed: int

    @property
    def summary(self) -> str:
        unknown = f", unknown in {self.unknown:,}" if self.unknown else ""
        return (
            f"blocked in {self.blocked:,} of {self.total:,} runs{unknown}; --seed {self.seed} shows this one"
        )

    @property
    def agree(self) -> bool:
        return self.total in (self.blocked, self.unknown) or not (self.blocked or self.unknown)


class Moment(Row, frozen=True):
    """One event of an answer's timeline."""

    seconds: float
    actor: str
    reason: str
    object: str
    message: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer:
    """What every answer has: a verdict, the findings behind it, and what it takes for granted."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    not_modelled: tuple[NotModelled, ...] = field(repr=False)
    assumptions: tuple[str, ...] = field(repr=False)
    warnings: tuple[Notice, ...] = field(repr=False)
    # None unless findings have different fixes, and those work together.
    together: JointFix | None = field(default=None, repr=False)
    # Those of the assumptions that do not bear on the verdict, but on its times, prices and the like.
    asides: frozenset[str] = field(default=frozenset(), repr=False)
    # What the question makes the cluster's autoscalers do.
    nodes_added: tuple[NodeAdded, ...] = field(default=(), repr=False)
    nodes_removed: tuple[NodeRemoved, ...] = field(default=(), repr=False)
    # What add-ons list, by the name of its field in the JSON.
    lists: Lists = field(default_factory=dict, repr=False)
    # Sentences that follow the headline of an answer that is ok.
    remarks: tuple[str, ...] = field(default=(), repr=False)
    # None for a live cluster, and for one that is written by hand.
    dump: Dump | None = field(default=None, repr=False)
    # For the reports and the search for fixes: the question with the worlds before and after it, and
    # what each finding was made from. A `Trap` comes from other runs, and has no problem here.
    played: Run = field(repr=False, metadata=SIMULATION)
    problems: tuple[Problem, ...] = field(repr=False, metadata=SIMULATION)
    # In their place, once it has been pickled: what its reports say, by format and style.
    documents: dict[tuple[str, Style], Document] | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        """Whether the verdict is `ok`. It is false for `unknown` too."""
        return self.verdict == "ok"

    def to_dict(self, *, timeline: bool = False) -> dict[str, Any]:
        """What `-o json` prints, as plain values."""
        return json.decode(self.render("json", timeline=timeline), type=dict[str, Any])

    def render(self, format: Format = "text", *, verbose: bool = False, timeline: bool = False) -> str:
        """What `--report` writes in this format. Text has no colour, and is not wrapped."""
        from bayplan.report import Style, render

        return b"".join(render(self, format, Style(verbose, timeline), plain=True)).decode()

    def __getstate__(self) -> dict[str, Any]:
        """A simulation is large, and holds the input with its secrets, so only what follows from it is kept.

        That is the reports and each `cached_property`. So a property that reads a simulation must be one.
        """
        from bayplan.report import documents_of

        members = (each for kind in type(self).__mro__ for each in vars(kind).items())
        derived = {name: getattr(self, name) for name, each in members if isinstance(each, cached_property)}
        kept = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata != SIMULATION}
        return kept | derived | {"documents": self.documents or documents_of(self)}

    @cached_property
    def kubernetes_version(self) -> str:
        """The release that was played."""
        return self.played.world.api.release.version

    @property
    def gateways(self) -> tuple[GatewayState, ...]:
        return tuple(self.lists.get("gateways", ()))

    @property
    def gateway_classes(self) -> tuple[GatewayClassState, ...]:
        return tuple(self.lists.get("gatewayClasses", ()))

    def addon_sections(self) -> Iterable[Section]:
        """What add-ons add to a report."""
        listings = self.played.world.api.extensions.of(Listing) if self.lists else ()
        return [section for each in listings for section in each.sections(self.lists)]

    def hanging_on(self, unknowns: Iterable[Unknown]) -> Self:
        """With these at the head of what is not modelled. It leaves the verdict as it is."""
        bearing = [NotModelled(each.object, each.reason, True) for each in unknowns]
        named = {each.object for each in bearing}
        others = (each for each in self.not_modelled if each.bears or each.object not in named)
        return self.replaced(not_modelled=tuple(dict.fromkeys((*bearing, *others))))

    def replaced(self, **changes: Any) -> Self:
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome(Answer):
    """The answer to `plan`, `drain` or `fail`."""

    workloads: tuple[WorkloadState, ...] = field(repr=False)
    pods: tuple[PodState, ...] = field(repr=False)
    # What the change deleted, directly or through the garbage collector.
    deleted: tuple[str, ...] = field(repr=False)
    # What it created or altered, by ref.
    changes: tuple[ObjectChange, ...] = field(default=(), repr=False)
    # How its manifests were shipped.
    shipments: tuple[ShipmentState, ...] = field(default=(), repr=False)
    seconds: float
    drained: bool | None = None
    stalled_at: str | None = None
    drains: tuple[DrainedNode, ...] | None = field(default=None, repr=False)
    losses: tuple[Loss, ...] | None = field(default=None, repr=False)
    runs: Runs | None = None
    shutdown: tuple[PodStop, ...] | None = field(default=None, repr=False)
    runs_were_asked_for: bool = field(default=False, repr=False)
    # What the runs that are not shown found.
    other_findings: tuple[Finding, ...] = field(default=(), repr=False)
    # The `Assessment` that it was written from, for the look ahead. That type belongs to a higher layer.
    assessment: object = field(default=None, repr=False, metadata=SIMULATION)

    @cached_property
    def impacts(self) -> tuple[Impact, ...] | None:
        """With `losses`: a row for each workload and each loss that hits it, the worst first."""
        if self.losses is None:
            return None
        rows: list[Impact] = []
        for loss in self.losses:
            blocked = {each.object for each in loss.findings if each.blocking}
            rows += [
                structs.replace(it, domain=loss.domain, blocking=it.object in blocked) for it in loss.hits
            ]
        return tuple(sorted(rows, key=lambda each: each.rank))

    @cached_property
    def followers(self) -> frozenset[str]:
        """The refs of the DaemonSets to which nothing happens but that nodes come and go."""
        if not (self.played.question.action or self.nodes_added or self.nodes_removed):
            return frozenset()
        named = {each.object for each in self.findings if each.new or each.blocking}
        daemons = frozenset(each.ref for each in self.workloads if each.kind == "DaemonSet")
        return daemons - named - {each.object for each in self.changes}

    @cached_property
    def timeline(self) -> list[Moment]:
        """What happened when, from the start of the change."""
        start = self.played.started
        return [
            Moment((event.at - start).total_seconds(), event.actor, event.reason, event.object, event.message)
            for event in self.played.events
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation(Answer):
    """The answer to `explain`."""

    target: str | None
    pods: tuple[PodExplanation, ...] = field(repr=False)
    # What each of `pods` was made from, with the numbers still as numbers.
    judgements: tuple[Judgement, ...] = field(repr=False, metadata=SIMULATION)

    def addon_sections(self) -> Iterable[Section]:
        """An explanation of one pod has none."""
        return [] if (self.target or "").startswith("Pod/") else super().addon_sections()
