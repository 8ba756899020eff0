"""Plays what an operator does about one change to a resource."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec

from bayplan.addons.operators.coverage import uncovered
from bayplan.addons.operators.dialects import DIALECTS
from bayplan.addons.operators.fields import read, source_path
from bayplan.addons.operators.making import Maker, Step
from bayplan.addons.operators.parts import Part, parts_of, scope_of
from bayplan.addons.operators.pods import PodMaker
from bayplan.addons.operators.table import Row
from bayplan.addons.operators.workloads import WorkloadMaker
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.errors import InputError
from bayplan.manifests import MAX_REPLICAS
from bayplan.manifests.snapshot_header import TAKE_AGAIN
from bayplan.objects.meta import Identity, Object
from bayplan.store import Store
from bayplan.unknowns import Assumption, Cause, Unknown
from bayplan.wording import agree, listing


def parent_identity(row: Row, resource: Object) -> Identity:
    meta = resource.metadata
    return (
        (row.parent.kind, f"{meta.namespace}/{meta.labels.get(row.parent.label)}") if row.parent else ("", "")
    )


def dependants(store: Store, rows: Sequence[Row], parent: Identity) -> list[tuple[Row, Object]]:
    """The resources that name this one as their parent."""
    return [
        (row, each)
        for row in rows
        if row.parent and row.parent.kind == parent[0]
        for each in store.of_kind(row.kind)
        if parent_identity(row, each) == parent
    ]


def is_superseded(store: Store, rows: Sequence[Row], row: Row, resource: Object) -> bool:
    """Whether other resources make these pods in its place, as node pools do for a Kafka."""
    others = dependants(store, rows, resource.identity)
    return any((each.container, each.makes) == (row.container, row.makes) for each, _ in others)


class Follower:
    """For the resources that have changed together. `earlier` has each as it was, or None if it is new."""

    def __init__(
        self, keeper: PodKeeper, rows: Sequence[Row], earlier: Mapping[Identity, Object | None]
    ) -> None:
        self._keeper, self._rows, self._earlier = keeper, rows, earlier
        self._store, self._ledger = keeper.store, keeper.api.ledger
        self._reasons: dict[Identity, list[str]] = {}

    def follow(self) -> None:
        work: dict[tuple[int, Identity], tuple[Row, Identity, list[Identity]]] = {}
        for identity in filter(self._examine, self._earlier):
            own = [(row, identity) for row in self._rows if row.kind == identity[0]]
            others = [(row, each.identity) for row, each in dependants(self._store, self._rows, identity)]
            for row, target in (*own, *others) if self._store.find(*identity) else own:
                work.setdefault((id(row), target), (row, target, []))[2].append(identity)
        for row, target, causes in work.values():
            self._play(row, target, causes)
        for identity, reasons in self._reasons.items():
            if resource := self._store.find(*identity):
                self._ledger.withdraw(resource, Cause.NOT_PLAYED, "table")
                if reasons:
                    unknown = Unknown(resource.ref, "; ".join(dict.fromkeys(reasons)), Cause.NOT_PLAYED)
                    self._ledger.note(resource, unknown, "table")

    def _was(self, identity: Identity) -> Object | None:
        return self._earlier[identity] if identity in self._earlier else self._store.find(*identity)

    def _examine(self, identity: Identity) -> bool:
        """Note what the table cannot tell of a change. False if none of it can be played."""
        kind, old, new = identity[0], self._earlier[identity], self._store.find(*identity)
        reasons = self._reasons[identity] = []
        if new is None or new.terminating:
            return True
        before, after = scope_of(old, None) if old else {}, scope_of(new, None)
        rows = [row for row in self._rows if kind in (row.kind, row.parent and row.parent.kind)]
        if (snapshot := self._store.gaps.snapshot) and kind in snapshot.opaque_kinds:
            if uncovered(kind, (), before, after):
                reasons.append(f"the snapshot has only digests of its fields. {TAKE_AGAIN.rstrip('.')}")
            return False
        if fields := uncovered(kind, rows, before, after):
            verb, it = "changes" if old else "sets", agree(len(fields), "it", "them")
            reasons.append(
                f"it {verb} {listing(fields)}, which may reach its pods; no table of --operator covers {it}"
            )
        for field in (row.each for row in rows if row.each and row.kind == kind):
            if not isinstance(read(after, source_path(field)) or [], list):
                reasons.append(f"its row has `each: {field}`, and that is no list")
        for dialect in dict.fromkeys(row.dialect for row in rows):
            reasons += DIALECTS[dialect].doubts(before, after)
        return True

    def _play(self, row: Row, identity: Identity, causes: list[Identity]) -> None:
        old, new = self._was(identity), self._store.find(*identity)
        new = None if new is None or new.terminating else new
        if (resource := new or old) is None or is_superseded(self._store, self._rows, row, resource):
            return
        parent = parent_identity(row, resource)
        before = parts_of(row, old, self._was(parent)) if old else {}
        after = parts_of(row, new, self._store.find(*parent)) if new else {}
        step = Step(self._keeper, resource, old is not None, [], [])
        if row.parent and new and self._store.find(*parent) is None:
            step.assumed.append(
                f"The {parent[0].partition('.')[0]} of {resource.ref} is not in the input, and is assumed."
            )
        maker = (PodMaker if row.makes == "Pods" else WorkloadMaker)(step)
        for name in dict.fromkeys((*before, *after)):
            self._make(maker, before.get(name), after.get(name))
        if old is None and after and not any(each.is_paused for each in after.values()):
            maker.remove_others(list(after.values()))
        self._tell(step, causes)

    def _tell(self, step: Step, causes: list[Identity]) -> None:
        for cause in causes:
            self._reasons[cause] += step.doubts
            for sentence in step.assumed if (found := self._store.find(*cause)) else ():
                assert found is not None
                self._ledger.note(found, Assumption(sentence, Cause.NOT_PLAYED), sentence)

    def _make(self, maker: Maker, old: Part | None, new: Part | None) -> None:
        step = maker.step
        if new is None:
            assert old is not None
            maker.remove(old)
        elif new.is_paused:
            step.assumed.append(f"{step.resource.ref} is paused, so the change reaches none of its pods.")
        elif fault := _fault_of(new):
            step.doubts.append(f"its operator cannot make {new.name} of it: {fault}")
        else:
            try:
                # What was changed during a pause is not in the workload yet.
                maker.make(None if old is None or old.is_paused or _fault_of(old) else old, new)
            except (InputError, msgspec.ValidationError) as error:
                problem = error.problem if isinstance(error, InputError) else error
                step.doubts.append(f"its operator cannot make {new.name} of it: {problem}")


def _fault_of(part: Part) -> str:
    try:
        part.check()
    except msgspec.ValidationError as error:
        return str(error)
    return "" if 0 <= (part.replicas or 0) <= MAX_REPLICAS else f"its count is not from 0 to {MAX_REPLICAS:,}"
