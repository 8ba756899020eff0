"""Judges a remedy by the objects that it changes, and a whole fix by what happened in its trial."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.controllers.operated.resources import custom_owner, stored_owner
from bayplan.fixes.guard.services import (
    covered_by,
    is_of_control_plane,
    is_quorum_member,
    keeps_data_on_host,
    majority,
    services_behind,
)
from bayplan.fixes.guard.tolls import Toll, toll_of
from bayplan.fixes.remedy import Bundle, Escalation, Harm, Hazard, Remedy, Setting, Target, flags_of
from bayplan.objects.meta import Object
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import CronJob, Job, scaled
from bayplan.results.problems import Code
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import current, is_subject, pods_of_subject, status_of
from bayplan.wording import listing

# Fields go by these names in a pod, and in the custom resources that stand for one.
_KEEPS_APART = frozenset(("podAntiAffinity", "topologySpreadConstraints"))
_KEEPS_IN_PLACE = frozenset(("nodeSelector", "nodeAffinity", "nodeName"))
_LEAST_QUORUM = 3
_MOST_REMOVES = 3


class _Service(NamedTuple):
    """Pods that serve together: a workload's, or all under one budget."""

    name: str
    members: int
    is_quorum: bool
    # Three or more members that each have a disk, of a program that is not known.
    may_be_quorum: bool
    # That of --min-ready.
    floor: int = 0

    def if_left_with(self, ready: int, takes: str = "takes") -> Hazard | None:
        if ready < self.floor <= self.members:
            return Hazard(f"take {self.name} below its floor", is_barred=True)
        is_minority = self.members >= _LEAST_QUORUM and ready < majority(self.members)
        if is_minority and self.is_quorum:
            return Hazard(f"break the quorum of {self.name}", is_barred=True)
        if ready <= 0 < self.members:
            return Hazard(f"{takes} {self.name} down")
        return self._risk() if is_minority else None

    def if_put_together(self) -> Hazard | None:
        if self.is_quorum and self.members > 1:
            return Hazard(f"let one failure break the quorum of {self.name}", is_barred=True)
        return self._risk()

    def _risk(self) -> Hazard | None:
        return Hazard(f"risks the quorum of {self.name}, if it has one") if self.may_be_quorum else None


class Guard:
    """The guard for the fixes of one finding.

    `run` is the question's own, `subject` the finding's, and `known` the refs and codes of all that the
    command finds with no fix.
    """

    def __init__(self, run: Run, subject: Object, known: Collection[tuple[str, str]]) -> None:
        self._run, self._store, self._subject, self._known = run, run.world.store, subject, known
        self._behind: dict[Target, list[Object]] = {}
        self._services: dict[str, _Service] = {}
        # What the remedies that were barred would have done.
        self.withheld: dict[str, None] = {}

    def screened(self, escalations: Iterable[Escalation]) -> Iterator[Escalation]:
        """Without the remedies that are barred. The rest are marked with their hazard and whom they edit."""
        for escalation in escalations:
            marked = (self._marked(each) for each in escalation)
            if allowed := [each for each in marked if self._allows(each.hazard)]:
                yield allowed

    def judged(self, bundle: Bundle, tolls: Sequence[Toll]) -> Bundle:
        """A bundle that has worked, marked with what its trials showed. Empty if that bars it."""
        first, *rest = bundle
        hazard = _worst([first.hazard, *[self._in_trial(bundle, toll) for toll in tolls]])
        if not self._allows(hazard):
            return ()
        first = replace(first, hazard=hazard)
        if victims := sorted({toll.ref for toll in tolls if self._is_new_victim(toll)}):
            gives_up = f"{first.gives_up}; here it preempts pods of {listing(victims)}"
            first = replace(first, gives_up=gives_up, lossless=False)
        return first, *rest

    def _allows(self, hazard: Hazard | None) -> bool:
        if hazard and hazard.is_barred:
            self.withheld[hazard.words] = None
        return not (hazard and hazard.is_barred)

    def _marked(self, remedy: Remedy) -> Remedy:
        hazards = [self._of_setting(remedy, each) for each in remedy.settings]
        hazards += [self._of_deletion(remedy, each) for each in remedy.deletes]
        if flags_of([remedy]).get("disable_eviction"):
            hazards += [self._under(each).if_left_with(0, "can take") for each in self._budgets_in_the_way()]
            hazards.append(Hazard("can take any service on the node down"))
        others = {
            each.ref: None
            for target in _targets([remedy])
            if not self._is_own(target)
            for each in self._workloads(target)
        }
        # Where the finding is about a pool of nodes, say, every workload is another.
        is_intrusive = bool(others) and is_subject(self._subject)
        return replace(remedy, hazard=_worst(hazards), others=tuple(others), is_intrusive=is_intrusive)

    def _is_own(self, target: Target) -> bool:
        refs = {each.ref for each in self._workloads(target)}
        return target == Target.of(self._subject) or self._subject.ref in refs

    def _of_setting(self, remedy: Remedy, setting: Setting) -> Hazard | None:
        target, path, value = setting
        if isinstance(budget := self._stored(target), PodDisruptionBudget):
            service = self._under(budget)
            kept = _kept(str(path[-1]), value, service.members)
            return None if kept is None else service.if_left_with(kept, "can take")
        # To correct a slip gives no rule up.
        workloads = () if remedy.lossless else self._workloads(target)
        return _worst(self._of_field(each, setting) for each in workloads)

    def _of_field(self, workload: Object, setting: Setting) -> Hazard | None:
        _, path, value = setting
        service = self._service(workload)
        keeps_apart = not _KEEPS_APART.isdisjoint(path)
        if keeps_apart or (value is None and not _KEEPS_IN_PLACE.isdisjoint(path)):
            return self._of_placement(workload, keeps_apart=keeps_apart)
        if (path[-1], value) in (("type", "Recreate"), ("replicas", 0)):
            return service.if_left_with(0)
        if (
            path[-1] == "maxUnavailable"
            and (kept := _kept("maxUnavailable", value, service.members)) is not None
        ):
            return service.if_left_with(max(kept, 0))
        return None

    def _of_placement(self, workload: Object, *, keeps_apart: bool) -> Hazard | None:
        """Of loosening the rule that keeps its pods apart, or else the one that keeps them on their nodes."""
        pods = pods_of_subject(self._store, workload)
        if is_of_control_plane(pods):
            return Hazard(f"loosen where the control plane's {workload.ref} runs", is_barred=True)
        if keeps_apart:
            return self._service(workload).if_put_together()
        return _stranding(workload.ref) if pods and keeps_data_on_host(self._store, pods[0]) else None

    def _of_deletion(self, remedy: Remedy, target: Target) -> Hazard | None:
        obj = self._stored(target)
        if isinstance(obj, PersistentVolumeClaim):
            claims = [each.name for each in remedy.deletes if each.group_kind == target.group_kind]
            return Hazard(f"gives up the data of {listing(claims)}")
        if isinstance(obj, PodDisruptionBudget):
            return self._without(obj, remedy.deletes)
        if obj is not None and is_subject(obj) and not isinstance(obj, Pod):
            return self._service(obj).if_left_with(0)
        return None

    def _without(self, budget: PodDisruptionBudget, deleted: Sequence[Target]) -> Hazard | None:
        """Its pods are left to the other budgets that select them, if any does."""
        for pod in covered_by(self._store, budget):
            others = self._store.selecting(PodDisruptionBudget, pod)
            if all(Target.of(each) in deleted for each in others):
                return self._under(budget).if_left_with(0, "can take")
        return None

    def _in_trial(self, bundle: Bundle, toll: Toll) -> Hazard | None:
        kind, _, key = toll.ref.partition("/")
        earlier = self._run.journal.workloads.get(toll.ref) or self._store.find(kind, key)
        workload = earlier and current(self._store, earlier)
        if workload is None:
            return Hazard(f"takes {toll.ref} down") if self._is_new_victim(toll) and not toll.lowest else None
        unfixed = toll_of(self._run, status_of(self._run.world, workload))
        if toll.left_host and not unfixed.left_host:
            return _stranding(toll.ref)
        lowest = self._lowest_by_its_doing(bundle, workload, toll)
        if lowest >= unfixed.lowest:
            return None
        return self._service(workload)._replace(members=toll.at_start).if_left_with(lowest)

    def _lowest_by_its_doing(self, bundle: Bundle, workload: Object, toll: Toll) -> int:
        """A fix that only lets the question go ahead is not to blame for what the question does."""
        if self._is_new_victim(toll):
            return toll.lowest
        is_touched = any(
            each.ref == workload.ref for target in _targets(bundle) for each in self._workloads(target)
        )
        is_forced = flags_of(bundle).get("disable_eviction")
        if self._run.drain and (is_touched or is_forced) and self._has_budget(workload):
            return toll.lowest
        return toll.lowest_in_change if is_touched and not self._rolls_anyway(workload) else toll.at_start

    def _is_new_victim(self, toll: Toll) -> bool:
        return toll.is_preempted and (toll.ref, Code.PREEMPTED.value) not in self._known

    def _has_budget(self, workload: Object) -> bool:
        pods = pods_of_subject(self._store, workload)
        return any(self._store.selecting(PodDisruptionBudget, pod) for pod in pods)

    def _rolls_anyway(self, workload: Object) -> bool:
        """Whether the change itself replaces its pods, or would if it were not refused or halted."""
        return (
            bool(status_of(self._run.world, workload).progress.old)
            or (workload.ref, Code.OBJECT_REFUSED.value) in self._known
            or any(each.halt for each in self._run.shipments)
        )

    def _budgets_in_the_way(self) -> list[PodDisruptionBudget]:
        nodes = self._run.drain.nodes if self._run.drain else ()
        held = (budget for node in nodes for each in node.obstacles for budget in each.budgets)
        return list({each.key: each for each in held}.values())

    def _stored(self, target: Target) -> Object | None:
        return self._store.find(target.group_kind, target.key)

    def _workloads(self, target: Target) -> list[Object]:
        if target not in self._behind:
            obj = self._stored(target)
            found = services_behind(self._store, obj) if obj else []
            self._behind[target] = [self._subject] if self._stands_for_subject(target, obj) else found
        return self._behind[target]

    def _stands_for_subject(self, target: Target, obj: Object | None) -> bool:
        """Whether it is a custom resource that the finding's workload is made from, at any remove."""
        owned: Object | None = self._subject
        for _ in range(_MOST_REMOVES):
            if owned is None or obj is None or (owner := custom_owner(owned)) is None:
                return False
            if (owner.kind, owner.name) == (obj.kind, target.name):
                return is_subject(self._subject)
            owned = stored_owner(self._store, target.namespace, owner)
        return False

    def _service(self, workload: Object) -> _Service:
        if workload.ref not in self._services:
            serves = not isinstance(workload, Job | CronJob)
            members = status_of(self._run.world, workload).progress.desired if serves else 0
            pods = pods_of_subject(self._store, workload)
            is_quorum = bool(pods) and is_quorum_member(workload, pods[0])
            floor = dict(self._run.question.floors).get(workload.ref, 0)
            service = _Service(workload.ref, members, is_quorum, _have_own_disks(pods), floor)
            self._services[workload.ref] = service
        return self._services[workload.ref]

    def _under(self, budget: PodDisruptionBudget) -> _Service:
        if budget.ref not in self._services:
            parts = [self._service(each) for each in self._workloads(Target.of(budget))]
            self._services[budget.ref] = _Service(
                listing([each.name for each in parts], 2),
                max(budget.status.expected_pods, len(covered_by(self._store, budget))),
                any(each.is_quorum for each in parts),
                any(each.may_be_quorum for each in parts),
            )
        return self._services[budget.ref]


def hazard_of(bundle: Sequence[Remedy]) -> Hazard | None:
    return _worst(each.hazard for each in bundle)


def is_needless(bundle: Sequence[Remedy], found: Iterable[Bundle]) -> bool:
    """Whether it has a hazard, and a real cure has none or a lesser one.

    To buy machines or to drop a rule is no such cure: many would rather have the downtime.
    """
    if hazard_of(bundle) is None:
        return False
    harm = max(each.harm for each in bundle)
    return any(
        max(each.harm for each in other) < (harm if hazard_of(other) else Harm.MACHINES) for other in found
    )


def _worst(hazards: Iterable[Hazard | None]) -> Hazard | None:
    return max(filter(None, hazards), key=lambda each: each.is_barred, default=None)


def _stranding(ref: str) -> Hazard:
    return Hazard(f"part {ref} from the data on its host", is_barred=True)


def _targets(remedies: Sequence[Remedy]) -> list[Target]:
    patched = (setting.target for each in remedies for setting in each.settings)
    return list(dict.fromkeys((*patched, *[target for each in remedies for target in each.deletes])))


def _kept(field: str, value: object, members: int) -> int | None:
    """How many pods a bound keeps up. None if the field is no bound."""
    if field not in ("minAvailable", "maxUnavailable") or not isinstance(value, int | str):
        return None
    number = scaled(value, members, round_up=True)
    return number if field == "minAvailable" else members - number


def _have_own_disks(pods: Sequence[Pod]) -> bool:
    claims = {tuple(pod.claim_keys) for pod in pods if not pod.spec.has_ephemeral_volumes}
    return len(claims - {()}) >= _LEAST_QUORUM
