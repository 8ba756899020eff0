"""From the objects of an input to a running API server."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from operator import itemgetter

from msgspec.structs import replace

from bayplan.apiserver.batches import submit_pods
from bayplan.apiserver.discovery import Discovery
from bayplan.apiserver.references import resolve_by_name
from bayplan.apiserver.refusal import Refusal
from bayplan.apiserver.server import ApiServer
from bayplan.clock import Clock
from bayplan.errors import Notice
from bayplan.extensions import NO_EXTENSIONS, Extensions
from bayplan.manifests.snapshot_header import split_snapshot
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import SYSTEM_CLASSES, PriorityClass, ResourceQuota, Service
from bayplan.objects.workloads import Deployment, ReplicaSet
from bayplan.simulation.clients.apply import apply_objects
from bayplan.simulation.clients.order import in_dependency_order
from bayplan.simulation.clients.redact_change import with_companions_sealed
from bayplan.simulation.implied import as_registered, implied_classes
from bayplan.store import Store
from bayplan.store.gaps import Gaps
from bayplan.versions import DEFAULT_RELEASE, Release

_UNDATED_START = datetime(2026, 1, 1, tzinfo=UTC)
_MAX_REPEAT_NOTICES = 3
# The namespaced kinds that a cluster has most of.
_PLENTIFUL = frozenset((Pod, ReplicaSet, Deployment, Service))

# By group and kind, key, and a number that tells apart those without a name.
_Distinct = dict[tuple[str, str, int], Object]


def load_cluster(
    objects: Sequence[Object],
    *,
    namespace: str = "default",
    seed: int = 0,
    register_node: Callable[[Node], Node] | None = None,
    release: Release = DEFAULT_RELEASE,
    extensions: Extensions = NO_EXTENSIONS,
) -> ApiServer:
    """Objects with a uid are stored as they are. The others are admitted, and may end in `refused`."""
    snapshot, objects = split_snapshot(objects)
    objects = with_companions_sealed(snapshot, objects)
    placed = _placed(objects, namespace)
    distinct, amendments, notices = _without_repeats(placed)
    dumped = _as_listed(distinct)
    written = [obj for obj in distinct.values() if not obj.metadata.uid]
    # In the order of the input, which is that of memory.
    newest = _newest([obj for obj in distinct.values() if obj.metadata.uid])
    start = max(filter(None, (newest, _newest(written))), default=_UNDATED_START)
    api = ApiServer(
        Store(Gaps([*dumped, *written], snapshot)), Clock(start), random.Random(seed), release, extensions
    )
    api.notices += notices
    api.admission.register_node = register_node
    # Quotas go first, so that each pod is counted as it arrives.
    for quota in api.store.gaps.loaded_of(ResourceQuota):
        if quota.metadata.uid:
            api.store.put(quota)
    for obj in dumped:
        if type(obj) is not ResourceQuota:
            api.store.put(obj)
    api.admission.quotas.note_unseen()
    api.dump, api.newest_in_dump = api.store.fork(), newest
    api.admission.learn_from(api.dump)
    _imply_classes(api)
    api.is_loading = True
    _admit(api, written)
    if amendments:
        apply_objects(api, amendments, namespace)
    api.is_loading = False
    return api


def _placed(objects: Sequence[Object], namespace: str) -> list[Object]:
    """Each object in its namespace, or in none if its kind is cluster-scoped."""
    discovery = Discovery([obj for obj in objects if type(obj) not in _PLENTIFUL])
    return [
        obj if type(obj) in _PLENTIFUL and obj.metadata.namespace else discovery.placed(obj, namespace)
        for obj in objects
    ]


def _without_repeats(objects: list[Object]) -> tuple[_Distinct, list[Object], list[Notice]]:
    """Each object once, and the manifests that amend an object which came from a cluster."""
    found: _Distinct = {}
    amendments, repeats = [], []
    for obj in objects:
        meta = obj.metadata
        place = obj.group_kind, obj.key, 0 if meta.name else len(found) + 1
        earlier = found.get(place)
        if earlier is not None and _differ(earlier, obj):
            repeats.append((earlier, obj))
        if earlier is not None and earlier.metadata.uid and not meta.uid:
            amendments.append(obj)
        else:
            found[place] = obj
    notices = [
        Notice(f"{later.ref} differs from its copy at {earlier.source()}; this one wins", later.source())
        for earlier, later in repeats[:_MAX_REPEAT_NOTICES]
    ]
    if more := len(repeats) - len(notices):
        notices.append(Notice(f"{more} more objects are given twice and differ; the later ones win"))
    return found, amendments, notices


def _as_listed(distinct: _Distinct) -> list[Object]:
    """Those that came from a cluster, in the order that kubectl lists them, whatever that of the input."""
    by_kind: defaultdict[str, list[tuple[str, Object]]] = defaultdict(list)
    for (kind, key, _), obj in distinct.items():
        if obj.metadata.uid:
            by_kind[kind].append((key, obj))
    return [obj for kind in sorted(by_kind) for _, obj in sorted(by_kind[kind], key=itemgetter(0))]


def _differ(earlier: Object, later: Object) -> bool:
    if replace(earlier, origin=None) != replace(later, origin=None):
        return True
    return not later.metadata.uid and document_of(earlier) != document_of(later)


def _newest(objects: list[Object]) -> datetime | None:
    times: list[datetime | None] = []
    for obj in objects:
        times.append(obj.metadata.creation_timestamp)
        if (status := getattr(obj, "status", None)) is not None:
            times.append(getattr(status, "start_time", None))
            for condition in getattr(status, "conditions", ()):
                times.append(condition.last_transition_time)
    return max(filter(None, times), default=None)


def _imply_classes(api: ApiServer) -> None:
    given = api.store.gaps.loaded_of(PriorityClass)
    names, has_default = {each.key for each in given}, any(each.global_default for each in given)
    for implied in implied_classes(api.dump.all(Pod), api.store):
        if implied.key in names:
            continue
        if implied.key in SYSTEM_CLASSES or not api.store.gaps.has_every_class("PriorityClass"):
            stored = replace(implied, global_default=implied.global_default and not has_default)
            api.store.put(replace(stored, metadata=api.new_metadata(stored)))


def _admit(api: ApiServer, written: list[Object]) -> None:
    nodes = as_registered(
        [obj for obj in written if type(obj) is Node], api.notices, api.admission.register_node
    )
    others = [obj for obj in written if type(obj) is not Node and type(obj) is not Pod]
    created = map(api.submit, in_dependency_order([*nodes, *others]))
    stored = [obj for obj in created if not isinstance(obj, Refusal)]
    stored += submit_pods(api, [obj for obj in written if type(obj) is Pod])
    resolve_by_name(stored, api.store)
