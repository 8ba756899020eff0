"""The arguments that say what a change is and how it is shipped, checked and read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from bayplan import manifests
from bayplan.api.arguments import as_names
from bayplan.api.change_arguments import SETTINGS, Change, ChangeArguments, Patches, Paths, check_names
from bayplan.api.cluster import Cluster
from bayplan.engine.cluster import LoadedCluster
from bayplan.engine.inputs import Inputs, as_list, read, read_previous
from bayplan.errors import InputError, Notice
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.simulation.clients.shippers import plans_for
from bayplan.simulation.clients.shipping.cargo import Cargo
from bayplan.simulation.clients.shipping.kubectl import KUBECTL
from bayplan.simulation.question import Change as ReadChange
from bayplan.simulation.question import Delivery, Patch
from bayplan.wording import listing

_OF_MANIFESTS = ("server_side", "field_manager", "prune", "prune_selector", "release")
_MAX_MANAGER_BYTES = 128


def read_change(
    cluster: Cluster, sources: Change | Inputs, given: ChangeArguments, selector: str | None = None
) -> tuple[ReadChange | None, list[Notice]]:
    """`selector` is kubectl apply's -l, in the questions where that does not choose nodes."""
    check_names(given)
    if isinstance(sources, Change):
        sources, given, selector = sources._joined(given, selector)
    cascade = given.get("cascade", "background")
    if cascade not in ("background", "foreground", "orphan"):
        raise InputError(f"{cascade!r} is no way to cascade", mend="Choose background, foreground or orphan.")
    change = ReadChange(
        patches=_patches(given.get("patch", ())),
        deletes=as_names(given.get("delete", ())),
        cascade=cascade,
        hpa_max=given.get("hpa_max", False),
        hpa_max_for=as_names(given.get("hpa_max_for", ())),
        restarts=as_names(given.get("restart", ())),
    )
    _check_flags(given)
    _check_chart_flags(given)
    chosen = _selector(given, selector)
    inputs, folders = as_list(sources), _paths(given.get("kustomize", ()))
    if not (inputs or folders or given.get("chart") is not None):
        _refuse_idle_flags(given, chosen)
        asked = change.patches, change.deletes, change.restarts, change.hpa_max, change.hpa_max_for
        return (change if any(asked) else None), []
    previous = given.get("previous")
    delivery = Delivery(
        server_side=given.get("server_side", False),
        force_conflicts=given.get("force_conflicts", False),
        field_manager=given.get("field_manager") or "",
        prune=chosen if given.get("prune") or given.get("prune_selector") else None,
        selector=chosen,
        previous=None if previous is None else tuple(read_previous(as_list(previous))),
        release=given.get("release") or "",
    )
    notices: list[Notice] = []
    change = _rendered(cluster._loaded, replace(change, delivery=delivery), given, folders, notices)
    if inputs:
        objects, more = read(inputs, "the change", is_change=True)
        change = change.with_manifests(objects)
        notices += more
    return change if chosen is None else _selected(cluster._loaded, change, chosen, notices), notices


def _paths(given: Paths) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(each) for each in given]


def _rendered(
    cluster: LoadedCluster,
    change: ReadChange,
    given: ChangeArguments,
    folders: list[str],
    notices: list[Notice],
) -> ReadChange:
    """The change with the manifests of its chart and its kustomizations."""
    if (chart := given.get("chart")) is not None:
        from bayplan.rendering.helm.chart import ChartRequest, with_chart, with_namespace

        values = as_list(given.get("values", ()))
        request = ChartRequest(os.fspath(chart), cluster.namespace, values, _settings(given))
        change = with_chart(change, request, cluster.world.api, notices)
        if given.get("create_namespace"):
            change = with_namespace(change, cluster.namespace, cluster.world.api)
    for folder in folders:
        from bayplan.rendering.kustomize.building import build_kustomization

        found = build_kustomization(folder)
        change = change.with_manifests(found.objects)
        notices += found.notices
    return change


def _settings(given: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """By helm's flag."""
    for name in SETTINGS:
        if isinstance(given.get(name), Mapping):
            raise InputError(f"{name} takes KEY=VALUE texts", mend="Give a mapping as `values`.")
    return {_flag(name): as_names(given[name]) for name in SETTINGS if given.get(name)}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _check_chart_flags(given: Mapping[str, object]) -> None:
    if given.get("chart") is None:
        if name := next(filter(given.get, ("create_namespace", "values", *SETTINGS)), None):
            raise InputError(f"{_flag(name)} is for a chart, and none is given", mend="Add --chart PATH.")
    elif not given.get("release"):
        raise InputError("--chart needs the name of its release", mend="Add --release NAME.")


def _check_flags(given: ChangeArguments) -> None:
    if given.get("force_conflicts") and not given.get("server_side"):
        raise InputError("--force-conflicts only works with --server-side", mend="Add that, or leave it out.")
    manager = given.get("field_manager") or ""
    if not manager.isprintable() or len(manager.encode()) > _MAX_MANAGER_BYTES:
        mend = f"Give a name of at most {_MAX_MANAGER_BYTES} bytes, in printable characters."
        raise InputError("the API server refuses this --field-manager", mend=mend)
    if given.get("release") == "":
        raise InputError("--release is empty", mend="Give the name that `helm list` shows.")


def _selector(given: ChangeArguments, selector: str | None) -> LabelSelector | None:
    """What chooses the manifests to apply, and the objects to prune."""
    text = given.get("prune_selector")
    if text is not None and selector is not None:
        raise InputError("-l and --prune-selector are both given", mend="Give only one.")
    prunes = given.get("prune") or text is not None
    text = selector if text is None else text
    # An empty selector, as from an unset shell variable, would mean every object.
    if not (text or "").strip():
        if prunes:
            mend = "Add -l SELECTOR. In drain, fail and size, where -l chooses nodes, use --prune-selector."
            raise InputError("--prune needs a selector", mend=mend)
        return None
    return parse_selector(text or "")


def _refuse_idle_flags(given: Mapping[str, object], selector: LabelSelector | None) -> None:
    names = [_flag(name) for name in _OF_MANIFESTS if given.get(name)]
    names += ["--previous"] * (given.get("previous") is not None) + ["-l"] * (selector is not None)
    if names:
        problem = f"{names[0]} says how manifests are shipped, and none are given"
        raise InputError(problem, mend="Give them with -f, -k or --chart.")


def _selected(
    cluster: LoadedCluster, change: ReadChange, selector: LabelSelector, notices: list[Notice]
) -> ReadChange:
    """Without the manifests that `kubectl apply -l` leaves out.

    Other programs send all, and may add the labels themselves. A Node stands for a machine, and stays.
    """
    unmatched = [
        obj for obj in change.objects if obj.kind != "Node" and not selector.matches(obj.metadata.labels)
    ]
    if not unmatched:
        return change
    plans = plans_for(Cargo.of(cluster.world.api, change, cluster.namespace))
    by_kubectl = {id(obj.origin) for plan in plans if plan.tool == KUBECTL for obj in plan.manifests}
    left = {id(obj): obj.ref for obj in unmatched if id(obj.origin) in by_kubectl}
    kept = tuple(obj for obj in change.objects if id(obj) not in left)
    if not kept:
        mend = "kubectl applies only the manifests that have the labels, and fails if there are none."
        raise InputError(f"no manifest of the change matches {selector}", mend=mend)
    if left:
        refs = listing(list(left.values()))
        notices.append(Notice(f"kubectl applies only what matches {selector}, and so leaves out {refs}"))
    return replace(change, objects=kept)


def _patches(given: Patches) -> tuple[Patch, ...]:
    if isinstance(given, Mapping):
        return tuple(map(Patch._make, given.items()))
    return tuple(map(_patch, as_names(given)))


def _patch(text: str) -> Patch:
    reference, _, content = text.partition("=")
    mend = """Write KIND/NAME=JSON in single quotes, such as 'deploy/web={"spec":{"replicas":5}}'."""
    if not content.strip() or "{" in reference:
        raise InputError("--patch needs an object and a patch", mend=mend)
    try:
        return Patch(reference, manifests.parse_value(content, f"--patch {reference}"))
    except InputError as error:
        # The reader's mend is for files. Here it is usually the shell that took the quotes.
        problem = error.problem.replace("not valid YAML", "neither valid JSON nor YAML")
        raise InputError(problem, error.source, mend) from None
