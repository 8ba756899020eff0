"""What the making of workloads and of pods have in common: claims and budgets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.addons.operators.fields import read, written
from bayplan.addons.operators.parts import Part
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.controllers.operated.resources import custom_owner
from bayplan.objects.meta import Document, Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.quantity import parse_quantity
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.simulation.clients.apply import patch_object

_SIZE = ("resources", "requests", "storage")


class Step(NamedTuple):
    """One row, played for one resource."""

    keeper: PodKeeper
    resource: Object
    # Whether the input has the resource as it was before.
    is_known: bool
    # Clauses on what cannot be told, and sentences on what is assumed.
    doubts: list[str]
    assumed: list[str]


class Maker:
    def __init__(self, step: Step) -> None:
        self.step, self.resource = step, step.resource
        self.api, self.store = step.keeper.api, step.keeper.store
        self.namespace = step.resource.metadata.namespace

    def make(self, old: Part | None, new: Part) -> None:
        """`old` is None for a part that is new, or whose earlier state is not known."""
        raise NotImplementedError

    def remove(self, old: Part) -> None:
        raise NotImplementedError

    def remove_others(self, parts: Sequence[Part]) -> None:
        """Where the earlier resource is not known: what it owns, and these parts no longer include."""

    def may_create(self, old: Part | None, new: Part) -> bool:
        """For a part of which the input has no workload. A dump may just have left that out."""
        if old is None or not self.resource.from_cluster or old.replicas == 0:
            self.step.assumed.append(
                f"The new pods of {self.resource.ref} have what it spells out, and none of the operator's own"
                " containers."
            )
            return True
        if (old.spec, old.claims, old.restarts) != (new.spec, new.claims, new.restarts):
            self.step.doubts.append(f"the input lacks {new.name}, which its operator would change")
        return False

    def note_change(self, old: Part | None) -> None:
        ref = self.resource.ref
        if old is None and not self.step.is_known:
            self.step.assumed.append(
                f"The input lacks {ref} as it is now, so the change is taken to restart its pods."
            )
        else:
            self.step.assumed.append(f"The operator of {ref} is assumed to copy the change into its pods.")

    def expand(self, old: Part | None, new: Part, pods: Sequence[Pod]) -> None:
        """Grow the claims that there are. Operators refuse or ignore most other changes to storage."""
        if old is not None and old.claims == new.claims:
            return
        if old is not None and (new.row.storage != "expands" or not _only_grow(old.claims, new.claims)):
            self.step.doubts.append(
                f"what its operator does about the new storage of {new.name} is not played"
            )
            return
        for pod in pods if new.row.storage == "expands" else ():
            for claim, spec in self.claims_of(pod, new):
                size, now = read(spec, _SIZE), claim.spec.resources.requests.get("storage")
                if size and now is not None and parse_quantity(str(size)) > now:
                    patch_object(self.api, claim, written({}, ("spec", *_SIZE), size))

    def claims_of(self, pod: Pod, part: Part) -> Iterator[tuple[PersistentVolumeClaim, Document]]:
        """Each that the part describes, with its spec there."""
        sources = {each.name: each.persistent_volume_claim for each in pod.spec.volumes}
        names = {volume: source.claim_name for volume, source in sources.items() if source}
        for volume, name in names.items():
            claim = self.store.get(PersistentVolumeClaim, f"{self.namespace}/{name}")
            if claim and (spec := claim_for(volume, len(names), part.claims)):
                yield claim, spec

    def move_budgets(self, part: Part, pod: Pod | None, difference: int) -> None:
        """Where the operator writes its budget as a number that is so many below its pods."""
        if not (part.row.budgets_follow and difference and pod):
            return
        for budget in self.store.selecting(PodDisruptionBudget, pod):
            if custom_owner(budget) and isinstance(least := budget.spec.min_available, int):
                self.api.update(
                    replace(budget, spec=replace(budget.spec, min_available=max(0, least + difference)))
                )


def claim_for(volume: str, volumes: int, claims: Mapping[str, Document]) -> Document | None:
    """By the volume's name or, where there is only one of each, whatever it is called."""
    return next(iter(claims.values())) if volumes == len(claims) == 1 else claims.get(volume)


def _only_grow(old: Mapping[str, Document], new: Mapping[str, Document]) -> bool:
    def size(spec: Document) -> int:
        return parse_quantity(str(read(spec, _SIZE) or 0))

    return old.keys() == new.keys() and all(
        written(old[name], _SIZE, None) == written(each, _SIZE, None) and size(each) >= size(old[name])
        for name, each in new.items()
    )
