"""The public questions. They check their arguments, and turn them into a `Question`."""

from __future__ import annotations

from functools import partial
from typing import Literal, TypeVar, Unpack

from msgspec.structs import replace

from bayplan.api.arguments import (
    Names,
    as_names,
    checked_max_unavailable,
    checked_runs,
    chosen_nodes,
    read_node,
)
from bayplan.api.change import read_change
from bayplan.api.change_arguments import Change, ChangeArguments
from bayplan.api.cluster import Cluster
from bayplan.api.floors import Floors, with_floors
from bayplan.api.public import public
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.digests.weighing import allowing_for_digests
from bayplan.engine.inputs import Input, Inputs
from bayplan.engine.sweep import Sweep, answer_worst
from bayplan.errors import InputError, Notice
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.progress import step
from bayplan.results.answers import Answer, Explanation, Finding, Outcome
from bayplan.simulation.question import Drain, DrainOptions, Nodes, Outage, Question

A = TypeVar("A", bound=Answer)
DryRun = Literal["none", "server"]

_NOT_SENT = "The real server has not seen this fix, so make a dry run with it too."


@public
def plan(
    cluster: Cluster,
    change: Change | Inputs = (),
    *,
    selector: str | None = None,
    dry_run: DryRun = "none",
    strict: bool = False,
    assume_harmless: Names = (),
    seed: int | None = None,
    runs: int | None = None,
    fixes: bool = True,
    **how: Unpack[ChangeArguments],
) -> Outcome:
    """Apply a change: does everything become ready?"""
    made, notices = read_change(cluster, change, how, selector)
    question = Question(made, None, strict, seed or 0, as_names(assume_harmless))
    runs = checked_runs(runs, seed)
    loaded = _asked(cluster, dry_run, question, notices)
    outcome = answer_worst(loaded, question, notices, runs=runs)
    if outcome.verdict != "blocked" and made is not None:
        from bayplan.checking.ahead import looking_ahead

        with step("Looking ahead"):
            return looking_ahead(loaded, outcome, fixes=fixes)
    return _fixed(loaded, outcome, question) if fixes else outcome


@public
def explain(
    cluster: Cluster,
    target: str | None = None,
    *,
    change: Change | Inputs = (),
    selector: str | None = None,
    dry_run: DryRun = "none",
    assume_harmless: Names = (),
    seed: int | None = None,
    fixes: bool = True,
    **how: Unpack[ChangeArguments],
) -> Explanation:
    """Why is it stuck, or why that node? `target` is `KIND/NAME`; without one, all that is stuck."""
    made, notices = read_change(cluster, change, how, selector)
    question = Question(made, seed=seed or 0, harmless=as_names(assume_harmless))
    loaded = _asked(cluster, dry_run, question, notices)
    explanation = _explained(loaded, question, target, notices, tries_ties=made is not None and seed is None)
    question = replace(question, seed=explanation.played.question.seed)
    return _fixed(loaded, explanation, question) if fixes else explanation


@allowing_for_digests
def _explained(
    cluster: LoadedCluster, question: Question, target: str | None, notices: list[Notice], *, tries_ties: bool
) -> Explanation:
    """With `tries_ties`, of the run that `plan` would show."""
    from bayplan.explaining.explanation import explanation_of

    if not tries_ties:
        return explanation_of(cluster, question, target, notices)
    sweep = Sweep(cluster, question, None)
    runs = sweep.runs
    explanation = explanation_of(cluster, replace(question, seed=runs.seed), target, notices)
    about_ties = [] if runs.agree else [f"Ties decide it: the change is {runs.summary}."]
    about_ties += sweep.assumptions()
    return explanation.replaced(assumptions=(*explanation.assumptions, *about_ties))


@public
def drain(
    cluster: Cluster,
    nodes: Names = (),
    *,
    selector: str | None = None,
    ignore_daemonsets: bool = False,
    delete_emptydir_data: bool = False,
    force: bool = False,
    disable_eviction: bool = False,
    pod_selector: str | None = None,
    grace_period: int = -1,
    timeout: float = 0,
    skip_wait_for_delete_timeout: int = 0,
    rolling: bool = False,
    surge: int = 0,
    new_node: Input | None = None,
    reboot: bool = False,
    max_unavailable: int | str | None = None,
    change: Change | Inputs = (),
    dry_run: DryRun = "none",
    strict: bool = False,
    min_ready: Floors = (),
    assume_harmless: Names = (),
    seed: int | None = None,
    runs: int | None = None,
    fixes: bool = True,
    **how: Unpack[ChangeArguments],
) -> Outcome:
    """Does `kubectl drain` finish? Times are in seconds. A change is played to rest first."""
    chosen = chosen_nodes(nodes, selector)
    if reboot and (surge or new_node is not None):
        mend = "Leave out --surge and --with, or else --reboot."
        raise InputError("a reboot brings the same nodes back, and no new ones", mend=mend)
    if max_unavailable is not None and not (rolling or reboot):
        raise InputError("only an upgrade takes nodes in turns", mend="Add --rolling, or --reboot.")
    rolling = rolling or max_unavailable is not None
    at_once = checked_max_unavailable(max_unavailable)
    if not rolling and (surge or new_node is not None):
        raise InputError("new nodes come only in a rolling upgrade", mend="Add --rolling.")
    if surge < 0 or timeout < 0:
        raise InputError("the surge and the timeout cannot be negative")
    pods = None if pod_selector is None else parse_selector(pod_selector)
    options = DrainOptions(
        ignore_daemonsets,
        delete_emptydir_data,
        force,
        disable_eviction,
        pods,
        grace_period,
        timeout,
        skip_wait_for_delete_timeout,
    )
    made, notices = read_change(cluster, change, how)
    template = None if new_node is None else read_node(new_node, notices)
    action = Drain(chosen, options, rolling, surge, template, reboot, at_once)
    question = Question(made, action, strict, seed or 0, as_names(assume_harmless))
    runs = checked_runs(runs, seed)
    loaded = _asked(cluster, dry_run, question, notices)
    question = with_floors(loaded, question, min_ready)
    outcome = answer_worst(loaded, question, notices, runs=runs)
    return _fixed(loaded, outcome, question) if fixes else outcome


@public
def fail(
    cluster: Cluster,
    nodes: Names = (),
    *,
    selector: str | None = None,
    each: str | None = None,
    deleted: bool = False,
    graceful: bool = False,
    out_of_service: bool = False,
    change: Change | Inputs = (),
    dry_run: DryRun = "none",
    strict: bool = False,
    min_ready: Floors = (),
    assume_harmless: Names = (),
    seed: int | None = None,
    runs: int | None = None,
    fixes: bool = True,
    **how: Unpack[ChangeArguments],
) -> Outcome:
    """What is left running after these nodes die? With `each`, a label, the answer is the worst loss's."""
    if each is not None and (nodes or selector is not None):
        raise InputError("--each chooses the nodes itself", mend="Leave out the node names and -l.")
    outage = Outage(
        chosen_nodes(nodes, selector) if each is None else Nodes(), deleted, graceful, out_of_service
    )
    made, notices = read_change(cluster, change, how)
    question = Question(made, outage, strict, seed or 0, as_names(assume_harmless))
    runs = checked_runs(runs, seed)
    loaded = _asked(cluster, dry_run, question if each is None else replace(question, action=None), notices)
    question = with_floors(loaded, question, min_ready)
    outcome = answer_worst(loaded, question, notices, runs=runs, each=each)
    return _fixed(loaded, outcome, question, each) if fixes else outcome


def _asked(cluster: Cluster, dry_run: DryRun, question: Question, notices: list[Notice]) -> LoadedCluster:
    """The cluster to put the question to: with the real server's replies, if a dry run is asked for."""
    loaded = cluster._loaded
    if dry_run == "none":
        return loaded
    if dry_run != "server":
        raise InputError(f"{dry_run!r} is no kind of dry run", mend="Choose none or server.")
    if cluster._server is None:
        mend = "Read the cluster with `bayplan.load_live`, or leave out `dry_run`."
        raise InputError("a dry run on the server needs a live cluster", mend=mend)
    if loaded.dask is not None:
        notices.append(Notice("Dask is not used, since the replies of a dry run may hold secrets"))
    with cluster._server.asking(loaded.world.store, notices) as ask:
        return loaded.after_asking(ask, question)


def _fixed(cluster: LoadedCluster, answer: A, question: Question, each: str | None = None) -> A:
    if answer.verdict != "blocked":
        return answer
    from bayplan.fixes.answer import with_fixes

    still_blocks = None
    if question.strict and question.action is None:
        from bayplan.checking.ahead import trap_in

        still_blocks = partial(trap_in, cluster)
    with step("Looking for fixes"):
        answer = with_fixes(cluster, answer, question, each=each, still_blocks=still_blocks)
    if cluster.recipe.replies is None:
        return answer
    return answer.replaced(findings=tuple(map(_with_caution, answer.findings)))


def _with_caution(finding: Finding) -> Finding:
    """A replay takes the server to treat what a fix alters as it did the original."""
    fixes = (
        replace(fix, gives_up=f"{fix.gives_up} {_NOT_SENT}") if fix.edits or fix.objects else fix
        for fix in finding.fixes
    )
    return replace(finding, fixes=tuple(fixes))
