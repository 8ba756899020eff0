"""The parts that the table of operators hands to the core. The table is read only when it is needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from bayplan.addons.addon import Behaviour
from bayplan.addons.operators import KNOWN_KINDS
from bayplan.apiserver import ApiServer
from bayplan.apiserver.documents import field_at
from bayplan.controllers.operated.habits import Tie, reuses_name
from bayplan.controllers.operated.keeper import FollowedKinds, PodKeeper
from bayplan.controllers.operated.known import KnownOperator
from bayplan.controllers.operated.resources import Operated, custom_owner
from bayplan.controllers.workloads.kinds import workload_kind
from bayplan.extensions import Extensions, RemediesIn
from bayplan.findings.checks import Check
from bayplan.objects.codec import document_of
from bayplan.objects.kinds import is_custom, owner_group_kind
from bayplan.objects.meta import Identity, Object, OwnerReference
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.workloads import Workload
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, listing

if TYPE_CHECKING:
    from bayplan.addons.operators.table import Row, Table

_WEBHOOKS = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"


class TabledOperators(KnownOperator, FollowedKinds):
    """The shipped rows, and users' own. A user's rows for a kind take the place of the shipped ones."""

    def __init__(self, tables: tuple[Table, ...] = ()) -> None:
        if tables:
            from bayplan.addons.operators.table import read_tables

            # A worker has yet to learn what they read.
            read_tables(tables)
        # Of two tables that make the same thing, the later holds.
        rows = (row for table in tables for row in table.operators)
        self._own = list({row.product if row.makes else id(row): row for row in rows}.values())
        parents = {row.parent.kind for row in self._own if row.parent}
        self.kinds = KNOWN_KINDS | parents | {row.kind for row in self._own if row.makes or row.harmless}

    @cached_property
    def rows(self) -> list[Row]:
        from bayplan.addons.operators.table import known_rows

        replaced = {row.kind for row in self._own if row.makes}
        return [*self._own, *[row for row in known_rows() if row.kind not in replaced]]

    def _rows_of(self, owner: OwnerReference | None) -> list[Row]:
        return [row for row in self.rows if row.kind == owner_group_kind(owner)] if owner else []

    def follow(self, keeper: PodKeeper, earlier: Mapping[Identity, Object | None]) -> None:
        from bayplan.addons.operators.follower import Follower

        Follower(keeper, self.rows, earlier).follow()

    def vouches_for(self, api: ApiServer, budget: PodDisruptionBudget) -> bool:
        row = next((each for each in self._rows_of(custom_owner(budget)) if each.budgets), None)
        programs = (*api.store.of_kind("Deployment"), *api.store.of_kind(_WEBHOOKS))
        lifter = row.budgets_lifted_by if row else ""
        return row is not None and not (lifter and any(lifter in each.metadata.name for each in programs))

    def has_scale(self, api: ApiServer, owner: OwnerReference) -> bool | None:
        return next((row.scale for row in self._rows_of(owner) if row.scale is not None), None)

    def replicas_of(self, resource: Object) -> int | None:
        rows = (row for row in self._rows_of(resource.as_controller()) if row.scale and not row.each)
        fields = (field for row in rows for field, target in row.copies.items() if target == "replicas")
        found = next((field_at(document_of(resource), *each.split(".")) for each in fields), None)
        return found if isinstance(found, int) else None


def tabled(extensions: Extensions) -> TabledOperators:
    return extensions.of(TabledOperators)[0]


class _OperatorsCheck(Check):
    def workload_assumptions(self, run: Run, statuses: Sequence[WorkloadStatus]) -> Iterator[str]:
        keeper, alike = run.world.actor(PodKeeper), dict[str, list[str]]()
        for subject in (each.subject for each in statuses if isinstance(each.subject, Operated)):
            made = [
                each
                for each in keeper.places(subject)
                if run.journal.first.get(each.pod.metadata.uid, 1) is None
            ]
            if made and (run.question.action or not keeper.rolling(subject)):
                pod, tie = made[0].pod, made[0].tie
                same = (
                    ["name"] * reuses_name(pod)
                    + ["claims"] * bool(pod.claim_keys)
                    + ["node"] * (tie is not Tie.NONE)
                )
                alike.setdefault(f", with the same {listing(same)}" if same else "", []).append(subject.ref)
        for how, refs in alike.items():
            who = f"The {agree(len(refs), 'operator', 'operators')} of {listing(sorted(refs))}"
            yield f"{who} {agree(len(refs), 'is', 'are')} assumed to make a lost pod again as it was{how}."
        for each in run.applied:
            is_edited = each.action == "configured" and isinstance(
                each.before, Workload | PodDisruptionBudget
            )
            if is_edited and each.before and (owner := custom_owner(each.before)):
                who = f"The operator of {owner.kind} {owner.name}"
                yield f"{who} is assumed not to undo the edit of {each.given.ref}."

    def run_unknowns(self, run: Run) -> Iterator[Unknown]:
        operators = tabled(run.world.api.extensions)
        for identity, obj in run.journal.deleted.items():
            if identity[0] in operators.kinds:
                from bayplan.addons.operators.follower import dependants

                for _, each in dependants(run.world.store, operators.rows, identity):
                    reason = f"{each.ref} names it and stays, and what becomes of those pods is not played"
                    yield Unknown(obj.ref, reason, Cause.NOT_PLAYED)

    def explained_by(self, store: Store, obj: Object) -> Object | None:
        owned = store.dependents(obj.metadata.uid) if is_custom(obj.group_kind) else []
        workloads = [each for each in owned if workload_kind(each)]
        return workloads[0] if len(workloads) == 1 else None


BEHAVIOUR = Behaviour(
    checks=(_OperatorsCheck(),), remedies=(RemediesIn("bayplan.addons.operators.remedies"),)
)
