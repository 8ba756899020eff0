"""One reconciliation of one Kustomization, as a plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from bayplan.addons.flux import marks, names
from bayplan.addons.gitops.digested import HIDDEN
from bayplan.addons.gitops.ownership import (
    is_known_to_be_dropped,
    left_behind,
    not_pruned,
    shared_out,
    was_taken_over,
)
from bayplan.addons.gitops.rehearsal import Rehearsal
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object, api_group
from bayplan.simulation.clients.method import Merge, Method
from bayplan.simulation.clients.shipping.cargo import Cargo, writers_of
from bayplan.simulation.clients.shipping.plan import Sending, ShippingPlan, Spared, Stage
from bayplan.simulation.clients.shipping.sending import fails
from bayplan.snapshot.digests import is_digest
from bayplan.wording import listing

_STAGES = ("definitions", "classes", "resources")
_DEFINITIONS = ("CustomResourceDefinition", "Namespace", "ClusterRole")
_FIRST = (
    *(*_DEFINITIONS, "ClusterClass", "RuntimeClass", "PriorityClass", "StorageClass", "VolumeSnapshotClass"),
    *("IngressClass", "GatewayClass", "ClusterRoleBinding", "ResourceQuota", "ServiceAccount", "Role"),
    *("RoleBinding", "ConfigMap", "Secret", "Service", "LimitRange", "Deployment", "StatefulSet", "CronJob"),
    "PodDisruptionBudget",
)
_LAST = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_RANKS = {kind: rank - len(_FIRST) for rank, kind in enumerate((*_FIRST, "", *_LAST))}
# It takes these managers' fields for its own, and so undoes what was done by hand.
_ADOPTED = ("kubectl*", "before-first-apply*", f"{names.KUSTOMIZE_MANAGER}*")
# The fields of a Kustomization that alter what its source holds.
_RENDERING = ("patches", "images", "components", "postBuild", "namePrefix", "nameSuffix", "ignore")


def kustomization_plans(cargo: Cargo) -> Iterator[ShippingPlan]:
    def owner_of(manifest: Object) -> str | None:
        return _kustomization_of(cargo.live(manifest) or manifest)

    for key, manifests in shared_out(cargo, owner_of, lambda _: False).items():
        yield _Reconciliation(cargo, key, manifests).plan()


def _kustomization_of(obj: Object) -> str | None:
    """As `namespace/name`. Empty if only its field manager shows that it has one."""
    managers = {each.manager for each in writers_of(obj)}
    # Operators copy labels to what they make.
    if (managers and names.KUSTOMIZE_MANAGER not in managers) or was_taken_over(
        obj, [names.KUSTOMIZE_MANAGER]
    ):
        return None
    namespace, name = map(obj.metadata.labels.get, names.KUSTOMIZATION_LABELS)
    if name:
        return f"{namespace}/{name}" if namespace else name
    return "" if managers else None


def _stage_of(manifest: Object) -> str:
    return _STAGES[0 if manifest.kind in _DEFINITIONS else 1 if manifest.kind.endswith("Class") else 2]


def _rank(manifest: Object) -> tuple[int, str, str, str]:
    return _RANKS.get(manifest.kind, 0), api_group(manifest.api_version), manifest.kind, manifest.key


class _Reconciliation:
    """Makes one plan."""

    def __init__(self, cargo: Cargo, key: str, manifests: Sequence[Object]) -> None:
        self._cargo, self._store, self._key, self._manifests = cargo, cargo.store, key, manifests
        found = cargo.store.find(names.KUSTOMIZATION, key)
        spec = found and document_of(found).get("spec")
        # None if the input lacks the Kustomization.
        self._spec: dict[str, Any] | None = spec if isinstance(spec, dict) else None
        self._rehearsal = Rehearsal(cargo.api)
        self._kept: list[Spared] = []
        self._assumptions = list(self._about_its_settings())

    def plan(self) -> ShippingPlan:
        reasons = [self._why_skipped(each) for each in self._manifests]
        skipped = [Spared(*pair) for pair in zip(self._manifests, reasons, strict=True) if pair[1]]
        sent = sorted(
            (each for each, why in zip(self._manifests, reasons, strict=True) if not why), key=_rank
        )
        stages = [
            stage
            for name in _STAGES
            for stage in self._stages(name, [each for each in sent if _stage_of(each) == name])
        ]
        stages.append(Stage("garbage collection", removes=list(self._doomed())))
        shown = next(
            each for each in self._manifests if _kustomization_of(self._cargo.live(each) or each) is not None
        )
        return ShippingPlan(
            names.TOOL,
            "reconciliation",
            f"{shown.ref} has kustomize-controller's {'labels' if self._key else 'field manager'}",
            self._key,
            stages,
            skipped,
            self._kept,
            assumptions=self._assumptions,
        )

    def _about_its_settings(self) -> Iterator[str]:
        which = f"The Kustomization {self._key}" if self._key else "Flux's Kustomization"
        if self._spec is None:
            yield f"{which} does not set force."
            return
        if self._spec.get("suspend") is True:
            yield f"{which} is suspended, and is taken to be resumed."
        if fields := [name for name in _RENDERING if self._spec.get(name)]:
            yield f"{which} sets {listing(fields, len(fields))}; the manifests are taken to be the result."

    def _why_skipped(self, manifest: Object) -> str:
        store, live = self._store, self._cargo.live(manifest)
        objects = [manifest] if live is None else [manifest, live]
        if mark := next((mark for mark in marks.IGNORED for obj in objects if mark.is_on(store, obj)), None):
            return f"it has {mark}"
        if live is None:
            return ""
        if marks.IF_NOT_PRESENT.is_on(store, manifest):
            return f"it has {marks.IF_NOT_PRESENT}"
        return HIDDEN if marks.hides(store, live, names.SSA, names.RECONCILE) else ""

    def _stages(self, name: str, manifests: Sequence[Object]) -> Iterator[Stage]:
        """It tries each manifest of a stage in a dry run, and applies none of them if one is refused."""
        accepted, refused, replaced = [], [], []
        for sending in map(self._sending, manifests):
            applied = self._rehearsal.send(sending)
            if self._is_forced(sending.manifest) and (live := self._rehearsal.cures(sending, applied)):
                replaced.append(live)
            elif fails(applied):
                refused.append(sending)
                continue
            accepted.append(sending)
        if replaced:
            yield Stage(name, removes=replaced)
        yield from (Stage(name, each, is_ordered=True) for each in (refused, accepted) if each)

    def _is_forced(self, manifest: Object) -> bool:
        """Where its mark is hidden the answer is in doubt, so it must not be blocked for want of that."""
        store, live = self._store, self._cargo.live(manifest)
        return live is not None and (
            field_at(self._spec, "force") is True
            or any(marks.FORCED.is_on(store, each) for each in (manifest, live))
            or marks.hides(store, live, names.FORCE)
        )

    def _sending(self, manifest: Object) -> Sending:
        live = self._cargo.live(manifest)
        previous = self._cargo.previous.get(manifest.identity)
        merges = any(marks.MERGED.is_on(self._store, each) for each in (manifest, live or manifest))
        method = Method(
            Merge.SERVER_SIDE, names.KUSTOMIZE_MANAGER, True, previous, () if merges else _ADOPTED
        )
        namespace, _, name = self._key.rpartition("/")
        owner = {
            key: value
            for key, value in zip(names.KUSTOMIZATION_LABELS, (namespace, name), strict=True)
            if value
        }
        labels, annotations = (self._common(field, live) for field in ("labels", "annotations"))
        return Sending(manifest, method, labels=labels | owner, annotations=annotations)

    def _common(self, field: str, live: Object | None) -> dict[str, str]:
        """Its `commonMetadata`. A value that a snapshot has digested is taken from the live object."""
        given = field_at(self._spec, "commonMetadata", field)
        had = getattr(live.metadata, field) if live else {}
        pairs = given.items() if isinstance(given, dict) else ()
        values = {key: had.get(key) if is_digest(value) else value for key, value in pairs}
        return {key: value for key, value in values.items() if isinstance(value, str)}

    def _doomed(self) -> Iterator[Object]:
        cargo, prunes = self._cargo, field_at(self._spec, "prune") is True
        if not self._key or (cargo.delivery.prune is None and not prunes):
            return
        absent = []
        for obj in left_behind(cargo):
            if _kustomization_of(obj) != self._key or not self._may_be_in_inventory(obj):
                continue
            if not is_known_to_be_dropped(cargo, obj, prunes=prunes):
                absent.append(obj)
            elif reason := self._why_kept(obj):
                self._kept.append(Spared(obj, reason))
            else:
                yield obj
        self._assumptions += not_pruned(absent)

    def _may_be_in_inventory(self, obj: Object) -> bool:
        kustomization = self._store.find(names.KUSTOMIZATION, self._key)
        entries = kustomization and field_at(document_of(kustomization), "status", "inventory", "entries")
        ids = [field_at(each, "id") for each in entries] if isinstance(entries, list) else []
        meta = obj.metadata
        own = f"{meta.namespace}_{meta.name.replace(':', '__')}_{api_group(obj.api_version)}_{obj.kind}"
        return not ids or own in ids or any(map(is_digest, ids))

    def _why_kept(self, obj: Object) -> str:
        if field_at(self._spec, "prune") is False:
            return "its Kustomization has prune: false"
        if mark := next(
            (each for each in (marks.NOT_PRUNED, *marks.IGNORED) if each.is_on(self._store, obj)), None
        ):
            return f"it has {mark}"
        return HIDDEN if marks.hides(self._store, obj, names.PRUNE, names.SSA, names.RECONCILE) else ""
