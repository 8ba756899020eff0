"""The kubelet configurations that a user names, each for all nodes or for those of a selector."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from bayplan.errors import InputError, Notice
from bayplan.kubelet.config import KubeletConfigs, load_config
from bayplan.manifests import read_document
from bayplan.objects.nodes import Node
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.versions import DEFAULT_RELEASE, Release, Version

_Input = str | os.PathLike[str] | Mapping[str, Any]
# A file, `SELECTOR:FILE` as on the command line or a document; or a list of these and of (selector, source).
KubeletSources = _Input | Iterable[_Input | tuple[str, _Input]]

_OVERRIDDEN = "this kubelet configuration is not used, as a later one is for all of its nodes"


def read_configs(
    given: KubeletSources, release: Release = DEFAULT_RELEASE, nodes: Iterable[Node] = ()
) -> KubeletConfigs:
    """Read and check each configuration as the newest kubelet that it is for would. Raises InputError."""
    listed = [given] if isinstance(given, str | os.PathLike | Mapping) else given
    pairs = [(parse_selector(selector), source) for selector, source in map(_selector_and_source, listed)]
    versions: list[set[str]] = [set() for _ in pairs]
    if pairs:
        for node in nodes:
            places = [at for at, (selector, _) in enumerate(pairs) if selector.matches(node.metadata.labels)]
            if places:
                versions[places[-1]].add(node.status.node_info.kubelet_version)
    newest = (max(each, key=lambda text: Version.read(text) or Version(0), default="") for each in versions)
    entries = []
    for place, ((selector, source), version) in enumerate(zip(pairs, newest, strict=True)):
        config = load_config(origin := read_document(source), release.of_kubelet(version))
        rules = set(selector.match_expressions)
        if any(rules.issuperset(later.match_expressions) for later, _ in pairs[place + 1 :]):
            config = replace(config, notices=(*config.notices, Notice(_OVERRIDDEN, origin.source())))
        entries.append((selector, config))
    return KubeletConfigs(tuple(entries))


def _selector_and_source(given: _Input | tuple[str, _Input]) -> tuple[str, _Input]:
    if isinstance(given, tuple):
        return given
    if not isinstance(given, str) or ":" not in given or os.path.exists(given):
        return "", given
    if os.path.splitdrive(given)[0] and os.path.isabs(given):
        return "", given
    # No selector has a colon, and a path may.
    selector, _, path = given.partition(":")
    if not selector.strip() or not path or (os.path.isfile(selector) and not os.path.exists(path)):
        mend = "Write FILE for all nodes, or SELECTOR:FILE, such as pool=gpu:kubelet.yaml."
        raise InputError(f"{given!r} names no kubelet configuration", mend=mend)
    return selector, path
