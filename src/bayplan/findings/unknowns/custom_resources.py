"""Changes to custom resources. One is unknown unless it is played, or is known to make no pods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bayplan.apiserver.admission.webhooks.catalog import Catalog
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KINDS, KNOWN_RESOURCES
from bayplan.objects.meta import Document, Object, api_group
from bayplan.objects.workloads import Workload
from bayplan.snapshot.digests import LAST_APPLIED
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import listing

# Every release of a chart changes these, and no operator acts on them.
_RELEASE_LABELS = ("app.kubernetes.io/version", "helm.sh/chart", "chart", "version")


class Written(NamedTuple):
    """An object that a question makes, alters or deletes. None stands for absent."""

    before: Object | None
    after: Object | None


def custom_resource_unknowns(
    written: Iterable[Written], before: Store, catalog: Catalog
) -> Iterator[Unknown]:
    groups: dict[str, list[str]] = {}
    for old, new in written:
        obj = new or old
        if obj is None:
            continue
        if new is not None and (unknown := about_ignored_fields(new)):
            yield unknown
        elif (
            obj.group_kind not in KNOWN_RESOURCES
            and obj.group_kind not in catalog.followed
            and not catalog.makes_no_pods(obj)
            and _may_bear(old, new, before)
        ):
            # Kinds of several groups may share a name, and so a ref.
            groups.setdefault(obj.ref, []).append(api_group(obj.api_version))
    for ref, names in groups.items():
        reason = f"a custom resource of {listing(sorted(set(names)))}, whose operator may make or change pods"
        yield Unknown(ref, f"{reason} and is not played", Cause.NOT_PLAYED)


def about_ignored_fields(obj: Object) -> Unknown | None:
    """For an object of a kind that is played, if it sets fields that bear on its pods and are not."""
    if not (fields := sorted(set(_ignored_fields(obj)))):
        return None
    return Unknown(obj.ref, f"it sets {listing(fields)}, which bayplan does not play", Cause.NOT_PLAYED)


def _may_bear(old: Object | None, new: Object | None, before: Store) -> bool:
    if old is None:
        return new is not None
    if new is None:
        # What it owns goes with it, and the garbage collector is played.
        uid = old.metadata.uid
        owns = before.pods_of(uid) or any(isinstance(each, Workload) for each in before.dependents(uid))
        return not owns
    return _for_its_operator(old) != _for_its_operator(new)


def _for_its_operator(obj: Object) -> Document:
    meta = obj.metadata
    body = {key: value for key, value in document_of(obj).items() if key not in ("apiVersion", "status")}
    labels = {key: value for key, value in meta.labels.items() if key not in _RELEASE_LABELS}
    annotations = {key: value for key, value in meta.annotations.items() if key != LAST_APPLIED}
    return body | {"metadata": (labels, annotations)}


def _ignored_fields(obj: Object) -> Iterator[str]:
    if obj.group_kind not in KINDS:
        return
    for place, understood in KINDS[obj.group_kind].understood.items():
        found = field_at(document_of(obj), *place.split("."))
        for holder in found if isinstance(found, list) else [found]:
            if isinstance(holder, dict):
                names = (name for name, value in holder.items() if value and name not in understood.split())
                yield from (f"{place}.{name}" for name in names)
