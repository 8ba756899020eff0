"""The labels and annotations by which one object tells kustomize-controller how to treat it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bayplan.addons.flux import names
from bayplan.addons.gitops.digested import as_written, has_key, recognised
from bayplan.addons.gitops.doubts import hidden_by_snapshot
from bayplan.objects.meta import Object
from bayplan.simulation.run import Run
from bayplan.snapshot.digests import is_digest
from bayplan.store import Store
from bayplan.unknowns import Unknown


class FluxMark(NamedTuple):
    key: str
    # As the documentation spells it. Its case does not count.
    value: str

    def __str__(self) -> str:
        return f"{self.key.rpartition('/')[2]}: {self.value}"

    def is_on(self, store: Store, obj: Object) -> bool:
        spellings = dict.fromkeys(
            (self.value, self.value.lower(), self.value.capitalize(), self.value.upper())
        )
        path = ("metadata", "annotations", self.key)
        annotation = recognised(store, obj, path, as_written(obj, self.key), spellings) or ""
        return self.value.lower() in (annotation.lower(), obj.metadata.labels.get(self.key, "").lower())


IGNORED = (FluxMark(names.RECONCILE, "disabled"), FluxMark(names.SSA, "Ignore"))
IF_NOT_PRESENT = FluxMark(names.SSA, "IfNotPresent")
MERGED = FluxMark(names.SSA, "Merge")
FORCED = FluxMark(names.FORCE, "enabled")
NOT_PRUNED = FluxMark(names.PRUNE, "disabled")


def hides(store: Store, live: Object, *keys: str) -> bool:
    """Whether an older snapshot has only a digest of one of these annotations, and no key to test it with."""
    return not has_key(store) and any(is_digest(live.metadata.annotations.get(key)) for key in keys)


def hidden_marks(run: Run) -> Iterator[Unknown]:
    def is_hidden(live: Object, _manifest: Object) -> bool:
        return hides(run.before.store, live, names.FORCE)

    return hidden_by_snapshot(run, names.TOOL, names.KUSTOMIZE_MANAGER, is_hidden)
