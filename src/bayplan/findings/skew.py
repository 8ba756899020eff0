"""Whether the new nodes of an upgrade may run under the control plane, by Kubernetes' version skew policy."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.objects.nodes import Node
from bayplan.results.problems import Code, Problem
from bayplan.simulation.question import Drain
from bayplan.simulation.run import Run
from bayplan.versions import Version

# How many minor releases a kubelet may be behind the API server. One before 1.25 may be only two.
_LAG, _EARLY_LAG, _FIRST_WITH_LAG = 3, 2, 25


def most_lag(kubelet: Version) -> int:
    return _LAG if kubelet.minor >= _FIRST_WITH_LAG else _EARLY_LAG


def _new_kubelet(run: Run) -> tuple[Node, Version] | None:
    action = run.question.action
    node = action.new_node if isinstance(action, Drain) else None
    version = node and Version.read(node.status.node_info.kubelet_version)
    return (node, version) if node and version else None


def skew_problems(run: Run) -> Iterator[Problem]:
    """Only where the control plane's own version is known."""
    server = run.world.api.release.control_plane
    if server is None or (new := _new_kubelet(run)) is None:
        return
    node, kubelet = new
    lag = most_lag(kubelet)
    start = f"The new nodes' kubelet, 1.{kubelet.minor}, is"
    if kubelet.minor > server.minor:
        summary = f"{start} newer than the control plane, 1.{server.minor}."
        detail = (
            f"Upgrade the control plane first. To play that, give --kubernetes-version 1.{kubelet.minor}."
        )
    elif server.minor - kubelet.minor > lag:
        summary = f"{start} too old for the control plane, 1.{server.minor}."
        detail = f"It may be at most {lag} minor releases behind."
    else:
        return
    yield Problem(Code.VERSION_SKEW, node, summary, (detail,))


def skew_assumptions(run: Run) -> Iterator[str]:
    release = run.world.api.release
    if release.control_plane is not None or (new := _new_kubelet(run)) is None:
        return
    minor = new[1].minor
    shown = (Version.read(node.status.node_info.kubelet_version) for node in run.before.store.all(Node))
    newest = max((each.minor for each in shown if each), default=0)
    if minor != newest:
        what = (
            f"have been upgraded to 1.{minor} first" if minor > newest else f"support kubelets of 1.{minor}"
        )
        yield f"The control plane's version is not known, so it is assumed to {what}."
