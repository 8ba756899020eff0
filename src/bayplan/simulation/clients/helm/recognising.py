"""Which manifests of a change belong to which Helm release."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.simulation.clients.helm.marks import ReleaseName, is_hook, release_of
from bayplan.simulation.clients.shipping.cargo import Cargo, writers_of
from bayplan.simulation.subjects import is_subject
from bayplan.snapshot.digests import DIGEST, LAST_APPLIED

# By custom, these labels have the name of the release.
_INSTANCE = ("app.kubernetes.io/instance", "release")
_IN_CRDS = re.compile(r"[^/]+(/charts/[^/]+)*/crds/")


class Rendering(NamedTuple):
    """The manifests of one release."""

    release: ReleaseName
    manifests: list[Object]
    evidence: str


def renderings(cargo: Cargo) -> list[Rendering]:
    groups: dict[tuple[str, str], list[Object]] = {}
    for manifest in cargo.manifests:
        # A node is there to ask what a cluster with it would do.
        if type(manifest) is not Node:
            groups.setdefault(_origin(cargo, manifest), []).append(manifest)
    if cargo.delivery.release or cargo.delivery.is_chart:
        return list(_as_named(cargo, groups))
    found: dict[ReleaseName, Rendering] = {}
    for manifests in groups.values():
        for each in _as_shown(cargo, manifests):
            found.setdefault(each.release, each._replace(manifests=[])).manifests.extend(each.manifests)
    return list(found.values())


def is_in_crds(cargo: Cargo, manifest: Object) -> bool:
    return _IN_CRDS.match(cargo.template(manifest)) is not None


def members(cargo: Cargo, release: ReleaseName) -> list[Object]:
    """The live objects that Helm made for a release. Controllers copy its marks onto what they make."""
    store = cargo.store
    others = store.all_but_pods()
    pods = (pod for pod in store.of_kind("Pod") if not pod.metadata.owner_references)
    return [
        obj
        for obj in (*others, *pods)
        if release_of(obj) == release and not obj.metadata.owner_references and not is_hook(obj)
    ]


def _origin(cargo: Cargo, manifest: Object) -> tuple[str, str]:
    """The chart that rendered it or, failing that, its file."""
    if template := cargo.template(manifest):
        return template.partition("/")[0], ""
    return "", source.file if (source := manifest.source()) else ""


def _as_named(cargo: Cargo, groups: dict[tuple[str, str], list[Object]]) -> Iterator[Rendering]:
    """What is given beside a rendered chart is no part of it."""
    of_charts = [each for (chart, _), group in groups.items() if chart for each in group]
    of_files = [each for (_, file), group in groups.items() if file for each in group]
    manifests = of_charts or of_files or groups.get(("", ""))
    if not manifests:
        return
    named = ReleaseName(cargo.delivery.release, cargo.namespace)
    owners = _owners(cargo, (*manifests, *cargo.previous.values()))
    # Without -n, the namespace is that of the release's objects.
    alike = (
        each
        for each, _ in owners.most_common()
        if DIGEST.fullmatch(each.name) or (named.name in ("", each.name) and named.namespace == "default")
    )
    release = named if named in owners else next(alike, named)
    yield Rendering(release, manifests, f"{'--chart' if cargo.delivery.is_chart else '--release'} is given")


def _as_shown(cargo: Cargo, manifests: list[Object]) -> Iterator[Rendering]:
    """The releases among the manifests of one chart, or of one file that names no chart."""
    is_rendered = bool(cargo.template(manifests[0])) or any(map(is_hook, manifests))
    owners = {id(each): owner for each in manifests if (owner := _owner(cargo, each))}
    if not (is_rendered or cargo.delivery.previous is not None):
        # Without a chart's traces, what kubectl has applied since stays kubectl's, as does another's object.
        manifests = [each for each in manifests if _may_be_helms(cargo.live(each))]
        owners = {id(each): owners[id(each)] for each in manifests if id(each) in owners}
    if owners:
        yield from _by_owner(cargo, manifests, owners)
    elif earlier := _of_previous(cargo, manifests):
        yield Rendering(earlier, manifests, "the objects of --previous have Helm's annotations")
    elif is_rendered and not _is_applied_otherwise(cargo, manifests):
        reason = "the manifests are a chart's output"
        for name, share in _by_instance(manifests).items():
            yield Rendering(_find(cargo, name, share), share, reason)


def _owner(cargo: Cargo, manifest: Object) -> ReleaseName | None:
    live = cargo.live(manifest)
    return release_of(live) if live else None


def _owners(cargo: Cargo, manifests: Iterable[Object]) -> Counter[ReleaseName]:
    return Counter(filter(None, (_owner(cargo, each) for each in manifests)))


def _of_previous(cargo: Cargo, manifests: list[Object]) -> ReleaseName | None:
    """The release of the previous manifests, where all of its objects are renamed."""
    # What has no place in the input was added to the question, as by a fix.
    if not manifests or (not manifests[0].source() and any(each.source() for each in cargo.manifests)):
        return None
    taken = _owners(cargo, cargo.everything)
    left = [each for each, _ in _owners(cargo, cargo.previous.values()).most_common() if each not in taken]
    named = [each for each in left if each.name in map(_instance, manifests)]
    return next(iter(named or left), None)


def _may_be_helms(live: Object | None) -> bool:
    if live is None:
        return True
    is_made = live.metadata.controller is not None
    return release_of(live) is not None and LAST_APPLIED not in live.metadata.annotations and not is_made


def _instance(manifest: Object) -> str:
    return next(filter(None, map(manifest.metadata.labels.get, _INSTANCE)), "")


def _by_owner(cargo: Cargo, manifests: list[Object], owners: dict[int, ReleaseName]) -> Iterator[Rendering]:
    """One chart may be in the input twice, as two releases. Or one release may claim another's object."""
    real = _real_releases(cargo, manifests, owners)
    by_name = {each.name: each for each in real}
    current = real[0]
    shares: dict[ReleaseName, list[Object]] = {}
    for manifest in manifests:
        owner = owners.get(id(manifest))
        current = by_name.get(_instance(manifest)) or (owner if owner in real else None) or current
        shares.setdefault(current, []).append(manifest)
    for release, share in shares.items():
        is_live = release in owners.values()
        reason = (
            "the live objects have Helm's annotations" if is_live else "the manifests are a chart's output"
        )
        yield Rendering(release, share, reason)


def _real_releases(
    cargo: Cargo, manifests: list[Object], owners: dict[int, ReleaseName]
) -> list[ReleaseName]:
    """Those that the manifests were rendered for, in the order of the input. There is at least one."""
    owned = [(each, owners[id(each)]) for each in manifests if id(each) in owners]
    if named := [owner for each, owner in owned if _instance(each) == owner.name]:
        return list(dict.fromkeys((*named, *_new_instances(cargo, manifests, named))))
    main = Counter(owners.values()).most_common(1)[0][0]
    for each, _ in owned:
        # The live object has one release's name in that label, and the manifest has another's.
        if _instance(each) and (live := cargo.live(each)) and _instance(live) == owners[id(each)].name:
            return [_find(cargo, _instance(each), manifests)]
    files = {cargo.template(each) for each, owner in owned if owner == main}
    return list(dict.fromkeys(owner for each, owner in owned if cargo.template(each) in files))


def _new_instances(cargo: Cargo, manifests: list[Object], known: list[ReleaseName]) -> Iterator[ReleaseName]:
    """The further releases of the same chart whose objects are all new."""
    for name, share in _by_instance(manifests).items():
        if all(name != each.name for each in known) and not any(_owner(cargo, each) for each in share):
            yield _find(cargo, name, share)


def _by_instance(manifests: list[Object]) -> dict[str, list[Object]]:
    """One share for each release that the labels name. Charts also put other things in these labels."""
    names = Counter(filter(None, map(_instance, manifests)))
    kinds = Counter(
        kind for kind, _ in {(each.kind, _instance(each)) for each in manifests if is_subject(each)}
    )
    prefixed = {_instance(each) for each in manifests if each.metadata.name.startswith(_instance(each))}
    if len(names) < 2 or len(names) not in kinds.values() or not prefixed.issuperset(names):
        usual = (name for name, times in names.items() if 2 * times > len(manifests))
        return {next(usual, ""): manifests}
    shares: dict[str, list[Object]] = {}
    name = next(iter(names))
    for manifest in manifests:
        name = _instance(manifest) or name
        shares.setdefault(name, []).append(manifest)
    return shares


def _find(cargo: Cargo, name: str, manifests: Sequence[Object]) -> ReleaseName:
    """A release that no live object of these manifests names. It is taken to live where they do."""
    namespaces = Counter(filter(None, (each.metadata.namespace for each in manifests)))
    is_given = cargo.namespace in namespaces or not namespaces
    return ReleaseName(name, cargo.namespace if is_given else namespaces.most_common(1)[0][0])


def _is_applied_otherwise(cargo: Cargo, manifests: list[Object]) -> bool:
    """Whether the cluster shows that a chart's output has been shipped, and not by Helm."""
    for manifest in manifests:
        live = cargo.live(manifest)
        if live is None or is_in_crds(cargo, manifest):
            continue
        if LAST_APPLIED in live.metadata.annotations and manifest.kind != "Namespace":
            return True
        if is_hook(manifest) or not live.from_cluster:
            continue
        is_operated = live.group_kind in cargo.api.admission.catalog.followed
        if is_subject(live) or is_operated or any(each.applies for each in writers_of(live)):
            return True
    return False
