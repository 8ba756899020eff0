"""Fixes for those rollouts, drains and outages recorded on Kubernetes 1.34.3 that are blocked."""

import pytest

from tests.fixes.replaying import proved
from tests.real.scenarios.comparison import write_input
from tests.simulation.test_recorded_scenarios import CASES

# By generator: the code of each blocking finding, every one of which has a fix.
FIXED = {
    "apart": ["rollout-stalled"],
    "constrained": ["unschedulable"],
    "daemon-preempts": ["unschedulable"],
    "drained-job": ["job-failed"],
    "drifted": ["rollout-stalled"],
    "finalizers": ["not-ready"],
    "flags": ["unschedulable"],
    "growing-pods": ["unschedulable"],
    "hidden-requests": ["rollout-stalled"],
    "limit-range": ["rollout-stalled"],
    "loss-during-rollout": ["stuck-on-lost-node"],
    "node-loss": ["stuck-on-lost-node", "stuck-on-lost-node"],
    "overlapping": ["overlapping-budgets"],
    "preemption": ["unschedulable"],
    "prepared": ["budget-never-allows"],
    "replacements-preempt": ["unschedulable"],
    "several-nodes": ["drain-needs-flag", "unschedulable"],
    "stateful-quota": ["quota-exceeded"],
    "surge-preempts": ["unschedulable"],
    "survivors-preempt": ["unschedulable"],
    "tainted": ["unschedulable"],
    "timed-out": ["budget-never-allows", "unschedulable"],
    "unhealthy": ["budget-exhausted"],
    "unscalable-owners": ["budget-never-allows"],
    "zonal-disks": ["pinned-by-disk"],
    "zone-loss": ["unschedulable"],
}
# These leave a workload short by design, which blocks only with --strict.
BY_DESIGN = ("constrained", "loss-during-rollout", "node-loss", "zonal-disks")
# Some blocking finding of these has no fix.
NOT_ALL_FIXED = (
    "adoption",
    "after-bad-image",
    "changed-midway",
    "during-rollout",
    "lost-index",
    "refused",
    "rounding",
    "scaled-midway",
    "shared-disk",
    "stateful-unready",
    "stateful-update",
    "unready-old-pods",
)


@pytest.fixture
def findings(generator, tmp_path, monkeypatch):
    """The blocking findings of the generator's case, once each of their fixes has been replayed."""
    case = CASES[f"{generator}-0-0"]
    write_input(case, tmp_path)
    monkeypatch.chdir(tmp_path)
    return proved([*case["args"], "--seed", "0", *["--strict"] * (generator in BY_DESIGN)], tmp_path)


@pytest.mark.parametrize("generator", FIXED)
def test_every_blocking_finding_gets_a_fix_that_replays(generator, findings):
    assert [(each["code"], bool(each["fixes"])) for each in findings] == [
        (code, True) for code in FIXED[generator]
    ]


@pytest.mark.parametrize("generator", NOT_ALL_FIXED)
def test_a_finding_without_a_fix_says_so(findings):
    notes = [each["fixNote"] for each in findings if not each["fixes"]]
    assert notes
    assert all(note.startswith(("No fix found.", "Correct what the message names")) for note in notes)
