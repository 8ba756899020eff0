"""The step of admission that drops the fields whose feature gate is off."""

from __future__ import annotations

from collections.abc import Callable

from bayplan.apiserver.admission.gated_fields.search import FieldSearch, GatedUse, search_for
from bayplan.apiserver.admission.gated_fields.table import (
    IN_KINDS,
    IN_POD_SPECS,
    KINDS_BEHIND,
    POD_SPEC_PATHS,
)
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.errors import Notice
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.store import Store
from bayplan.versions import Release
from bayplan.versions.spans import Gate


class GatedFields:
    """Drops a field whose gate is off, unless the stored object already uses that gate.

    A cluster may have a gate on that its release has off. A dumped object with one of the gate's fields shows
    that, and then nothing is dropped, unless the gate was set in so many words.
    """

    def __init__(self, store: Store, release: Release, notify: Callable[[Notice], None]) -> None:
        self._store, self._release, self._notify = store, release, notify
        self._searches: dict[str, FieldSearch] = {}
        # The objects from a cluster, which never change.
        self.dumped: Store | None = None
        # What those show. All forks share it, and any may add to it.
        self._shown: dict[Gate, bool] = {}
        # What has been warned of: each gate once for the hand-written cluster, and once for each template.
        self._told: frozenset[tuple[Gate, object]] = frozenset()

    def inherit(self, parent: GatedFields) -> None:
        self.dumped, self._shown, self._told = parent.dumped, parent._shown, parent._told

    def dropped_from(self, request: Request) -> Object:
        obj, old, _ = request
        if not (uses := self.uses(obj)):
            return obj
        kept = {use.field.gate for use in self.uses(old)} if old else set()
        uses = tuple(use for use in uses if use.field.gate not in kept and not self.is_on(use.field.gate))
        if not uses:
            return obj
        from bayplan.apiserver.admission.gated_fields.removal import without_uses

        self._warn(request, uses)
        return without_uses(obj, uses)

    def is_on(self, gate: Gate) -> bool:
        """By the release, or by what the cluster shows."""
        if self._release.has(gate) or gate.name in dict(self._release.feature_gates):
            return self._release.has(gate)
        if any(self._store.of_kind(kind) for kind in KINDS_BEHIND.get(gate, ())):
            return True
        if gate not in self._shown and (dumped := self.dumped) is not None:
            kinds = [kind for kind, fields in IN_KINDS.items() if any(each.gate is gate for each in fields)]
            if any(each.gate is gate for each in IN_POD_SPECS):
                kinds += POD_SPEC_PATHS
            uses = (use for kind in kinds for obj in dumped.of_kind(kind) for use in self.uses(obj))
            self._shown[gate] = any(use.field.gate is gate for use in uses)
        return self._shown.get(gate, False)

    def uses(self, obj: Object) -> tuple[GatedUse, ...]:
        kind = obj.group_kind
        if kind not in self._searches:
            self._searches[kind] = search_for(self._release, kind)
        return self._searches[kind].uses(obj)

    def _warn(self, request: Request, uses: tuple[GatedUse, ...]) -> None:
        from bayplan.manifests.bad_values import dotted

        obj = request.obj
        written = obj.origin or (obj.template if isinstance(obj, Pod) else None)
        owner = obj.metadata.controller if request.sender == "controller" else None
        whose = f"the pods of {owner.kind}/{obj.metadata.namespace}/{owner.name}" if owner else obj.ref
        whose = whose if isinstance(obj, Pod) else obj.ref
        for field, path in uses:
            topic = field.gate, None if request.sender == "loading" else whose
            if field.effect and written and topic not in self._told:
                self._told |= {topic}
                message = (
                    f"{whose}: Kubernetes {self._release.minor} drops {dotted(path)}, as the feature gate"
                    f" {field.gate.name} is off, so {field.effect}"
                )
                self._notify(Notice(message, written.source(path)))
