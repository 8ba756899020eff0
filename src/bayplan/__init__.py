"""Tells you what Kubernetes will do before it does it."""

import importlib as _importlib

# Not `typing`'s, which takes longer to import than all of this. Type checkers go by the name.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from bayplan.api.change_arguments import Change as Change
    from bayplan.api.check import check as check
    from bayplan.api.cluster import Cluster as Cluster
    from bayplan.api.cluster import load as load
    from bayplan.api.questions import drain as drain
    from bayplan.api.questions import explain as explain
    from bayplan.api.questions import fail as fail
    from bayplan.api.questions import plan as plan
    from bayplan.api.replay import replay as replay
    from bayplan.api.size import size as size
    from bayplan.errors import InputError as InputError
    from bayplan.errors import Notice as Notice
    from bayplan.errors import Source as Source
    from bayplan.live.cluster import load_live as load_live
    from bayplan.results.answers import Answer as Answer
    from bayplan.results.answers import Edit as Edit
    from bayplan.results.answers import Explanation as Explanation
    from bayplan.results.answers import Finding as Finding
    from bayplan.results.answers import Fix as Fix
    from bayplan.results.answers import GatewayClassState as GatewayClassState
    from bayplan.results.answers import GatewayState as GatewayState
    from bayplan.results.answers import HookState as HookState
    from bayplan.results.answers import Impact as Impact
    from bayplan.results.answers import JointFix as JointFix
    from bayplan.results.answers import LeftAlone as LeftAlone
    from bayplan.results.answers import Loss as Loss
    from bayplan.results.answers import Moment as Moment
    from bayplan.results.answers import NotModelled as NotModelled
    from bayplan.results.answers import ObjectChange as ObjectChange
    from bayplan.results.answers import Outcome as Outcome
    from bayplan.results.answers import PodExplanation as PodExplanation
    from bayplan.results.answers import PodState as PodState
    from bayplan.results.answers import Preemption as Preemption
    from bayplan.results.answers import Rejected as Rejected
    from bayplan.results.answers import Runs as Runs
    from bayplan.results.answers import ShipmentState as ShipmentState
    from bayplan.results.answers import TemplateDifference as TemplateDifference
    from bayplan.results.answers import Verdict as Verdict
    from bayplan.results.answers import WorkloadState as WorkloadState
    from bayplan.results.check import Agreement as Agreement
    from bayplan.results.check import Check as Check
    from bayplan.results.check import CheckCount as CheckCount
    from bayplan.results.check import CheckName as CheckName
    from bayplan.results.check import Disagreement as Disagreement
    from bayplan.results.check import Stake as Stake
    from bayplan.results.check import Trap as Trap
    from bayplan.results.dump import Dump as Dump
    from bayplan.results.nodes import CgroupFiles as CgroupFiles
    from bayplan.results.nodes import ContainerOnNode as ContainerOnNode
    from bayplan.results.nodes import DrainedNode as DrainedNode
    from bayplan.results.nodes import NodeAdded as NodeAdded
    from bayplan.results.nodes import NodeRemoved as NodeRemoved
    from bayplan.results.nodes import OnNode as OnNode
    from bayplan.results.nodes import PodStop as PodStop
    from bayplan.results.nodes import Refused as Refused
    from bayplan.results.replay import JobResult as JobResult
    from bayplan.results.replay import PolicyResult as PolicyResult
    from bayplan.results.replay import Replay as Replay
    from bayplan.results.replay import Waits as Waits
    from bayplan.results.sizing import Kept as Kept
    from bayplan.results.sizing import PoolState as PoolState
    from bayplan.results.sizing import Sizing as Sizing
    from bayplan.results.sizing import Unmet as Unmet

# The same names, by module. Each is imported on first use, so that `bayplan --help` does not wait for NumPy.
_NAMES = {
    "api.change_arguments": "Change",
    "api.check": "check",
    "api.cluster": "Cluster load",
    "api.questions": "drain explain fail plan",
    "api.replay": "replay",
    "api.size": "size",
    "errors": "InputError Notice Source",
    "live.cluster": "load_live",
    "results.answers": (
        "Answer Edit Explanation Finding Fix GatewayClassState GatewayState HookState Impact JointFix "
        "LeftAlone Loss Moment NotModelled ObjectChange Outcome PodExplanation PodState Preemption "
        "Rejected Runs ShipmentState TemplateDifference Verdict WorkloadState"
    ),
    "results.dump": "Dump",
    "results.check": "Agreement Check CheckCount CheckName Disagreement Stake Trap",
    "results.nodes": "CgroupFiles ContainerOnNode DrainedNode NodeAdded NodeRemoved OnNode PodStop Refused",
    "results.replay": "JobResult PolicyResult Replay Waits",
    "results.sizing": "Kept PoolState Sizing Unmet",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'bayplan' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"bayplan.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING"})
