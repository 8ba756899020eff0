"""What is new under another release of Kubernetes than the cluster's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from bayplan.apiserver.served import check_served, served_version
from bayplan.checking.causes import TrapCause
from bayplan.checking.hits import Hit, play_at_rest
from bayplan.checking.probes import Probe
from bayplan.checking.scope import Scope
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.release.finding import find_release
from bayplan.engine.release.options import ReleaseOptions
from bayplan.engine.workers import run_all
from bayplan.findings.skew import most_lag
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.results.answers import Finding
from bayplan.results.check import Stake
from bayplan.results.problems import Code
from bayplan.simulation.question import Question
from bayplan.snapshot.digests import LAST_APPLIED
from bayplan.versions import Version


class _Manifest(msgspec.Struct, rename="camel"):
    api_version: str = ""


def as_it_runs(cluster: LoadedCluster) -> LoadedCluster | None:
    """The cluster under its own release. None if that is the one played, or the input does not show it."""
    recipe = cluster.recipe
    if recipe.release.control_plane is None:
        return None
    own = find_release(recipe.objects, ReleaseOptions(), has_config=recipe.config is not None)
    is_shown = own.control_plane or any(map(_kubelet, cluster.world.store.all(Node)))
    return (
        cluster.of(replace(recipe, release=own)) if is_shown and own.minor != recipe.release.minor else None
    )


def _kubelet(node: Node) -> Version | None:
    return Version.read(node.status.node_info.kubelet_version)


def found_under(own: LoadedCluster, hits: Sequence[Hit], asked: Question, scope: Scope) -> set[object]:
    """The `likeness` of each hit that the probes of these hits have under the cluster's own release."""
    found: set[object] = set()
    for seed in sorted({hit.seed for hit in hits}):
        probes = {hit.probe.key: hit.probe for hit in hits if hit.seed == seed}
        task = partial(play_at_rest, replace(asked, seed=seed), scope)
        found.update(hit.likeness for each in run_all(own, list(probes.values()), task) for hit in each.hits)
    return found


def upgrade_hits(cluster: LoadedCluster, own: LoadedCluster, asked: Question, scope: Scope) -> Iterator[Hit]:
    """What is wrong as soon as the control plane has the other release."""
    release, baseline = cluster.recipe.release, cluster.rest(asked.seed)
    probe, store = Probe("upgrade", release.minor), baseline.run.world.store

    def hit(finding: Finding, cause: str, stake: Stake, *, is_certain: bool = True) -> Hit:
        return Hit(probe, 0, finding, TrapCause(cause), stake, is_certain, 0)

    before = own.rest(asked.seed).codes
    for problem in baseline.problems:
        ref = problem.subject.ref
        if problem.lasts and (ref, problem.code) not in before and _is_in(scope, cluster, problem.subject):
            finding = _finding(problem.code, problem.subject, problem.summary, *problem.details)
            yield hit(finding, f"{problem.code}/{ref}", "shortage", is_certain=not problem.unknowns)
    server = release.control_plane or Version.of(release.version)
    for node in store.all(Node) if scope.is_whole else ():
        if (kubelet := _kubelet(node)) is None or 0 <= server.minor - kubelet.minor <= most_lag(kubelet):
            continue
        rule = f"may be at most {most_lag(kubelet)} minor releases behind"
        advice = "Upgrade the nodes on the way."
        if kubelet.minor > server.minor:
            rule, advice = "may not be newer than the control plane", "Ask about its release, or a later one."
        finding = _finding(Code.VERSION_SKEW, node, f"Its kubelet, 1.{kubelet.minor}, {rule}.", advice)
        yield hit(finding, Code.VERSION_SKEW.value, "stall")
    for obj in store.all_but_pods():
        version = _applied_version(obj)
        refusal = check_served(release, version, obj.kind)
        if (
            refusal
            and not check_served(own.recipe.release, version, obj.kind)
            and _is_in(scope, cluster, obj)
        ):
            now = served_version(release, obj.kind)
            summary = f"Its manifest can no longer be applied: {refusal.message}."
            finding = _finding(Code.OBJECT_REFUSED, obj, summary, *[f"Write it as {now}."] * bool(now))
            yield hit(finding, f"removed-api/{version}/{obj.kind}", "stall", is_certain=not refusal.uncertain)


def _is_in(scope: Scope, cluster: LoadedCluster, obj: Object) -> bool:
    return scope.holds(cluster.world.store, obj)


def _applied_version(obj: Object) -> str:
    """A dump has the version that the server prefers. Only kubectl's annotation has the manifest's."""
    try:
        return msgspec.json.decode(obj.metadata.annotations[LAST_APPLIED], type=_Manifest).api_version
    except (KeyError, msgspec.MsgspecError, RecursionError):
        return obj.api_version


def _finding(code: Code, obj: Object, summary: str, *details: str) -> Finding:
    return Finding(code.value, obj.ref, summary, details, True, True, obj.source())
