"""What is wrong with a workload, before it is known whether the change is to blame."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from msgspec import Struct

from bayplan.objects.meta import Object
from bayplan.unknowns import Unknown

if TYPE_CHECKING:
    from bayplan.simulation.run import Run


class Code(StrEnum):
    """Public, and documented in docs/answers/findings.md. Findings are listed in this order."""

    OBJECT_REFUSED = "object-refused"
    SPEC_REJECTED = "spec-rejected"
    GATEWAY_NOT_DEPLOYED = "gateway-not-deployed"
    VERSION_SKEW = "version-skew"
    SYNC_STUCK = "sync-stuck"
    DRAIN_NEEDS_FLAG = "drain-needs-flag"
    OVERLAPPING_BUDGETS = "overlapping-budgets"
    BUDGET_NEVER_ALLOWS = "budget-never-allows"
    BUDGET_EXHAUSTED = "budget-exhausted"
    DRAIN_UNFINISHED = "drain-unfinished"
    POD_RETURNS = "pod-returns"
    DRIFT_BLOCKED = "drift-blocked"
    QUOTA_EXCEEDED = "quota-exceeded"
    POD_REFUSED = "pod-refused"
    CONFIG_MISSING = "config-missing"
    RUNS_AS_ROOT = "runs-as-root"
    MULTI_ATTACH = "multi-attach"
    ROLLOUT_STALLED = "rollout-stalled"
    PINNED_BY_DISK = "pinned-by-disk"
    GANG_UNSCHEDULABLE = "gang-unschedulable"
    UNSCHEDULABLE = "unschedulable"
    SCHEDULING_GATED = "scheduling-gated"
    KUBELET_REFUSED = "kubelet-refused"
    STUCK_ON_LOST_NODE = "stuck-on-lost-node"
    NOT_READY = "not-ready"
    JOB_FAILED = "job-failed"
    HOOK_UNFINISHED = "hook-unfinished"
    POD_LOST = "pod-lost"
    BELOW_FLOOR = "below-floor"
    ZERO_READY = "zero-ready"
    SPREAD_BROKEN = "spread-broken"
    DEADLINE_EXCEEDED = "deadline-exceeded"
    REPLICAS_DROPPED = "replicas-dropped"
    PREEMPTED = "preempted"
    SIDECAR_WILL_NOT_FIT = "sidecar-will-not-fit"
    TRAP_SET = "trap-set"
    RESTART_WILL_FAIL = "restart-will-fail"
    WEBHOOK_DOWN = "webhook-down"
    GRACE_CUT_SHORT = "grace-cut-short"
    DATA_LOST = "data-lost"
    DRIFT_WAITS = "drift-waits"
    DELETION_WAITS = "deletion-waits"
    NODE_STAYS = "node-stays"
    NODE_GOES = "node-goes"


class Problem(Struct, frozen=True):
    """The makings of a `Finding`, with objects where a finding has only words."""

    code: Code
    # The top-level workload, the bare pod, or the object that was refused.
    subject: Object
    summary: str
    details: tuple[str, ...] = ()
    # Whether it is still there at rest. The others pass on the way.
    lasts: bool = True
    # What the words were made from, for whoever looks for a fix: a Refusal, an Unplaced, a pod.
    cause: object = None
    related: tuple[str, ...] = ()
    # If there are any, the real cluster may not have the problem.
    unknowns: tuple[Unknown, ...] = ()
    # The side run that has it, if it lies past the stall of an upgrade.
    seen_in: Run | None = None
    # Whether it lasts and yet only warns: the workload is short by design, or keeps its floor.
    is_tolerated: bool = False
