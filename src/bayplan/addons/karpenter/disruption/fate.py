"""Why a node is still here, or how it goes."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from datetime import timedelta

from bayplan.addons.karpenter.disruption.blockers import DisruptionBlocker, Snag
from bayplan.addons.karpenter.disruption.budgets import Allowance, Motive
from bayplan.addons.karpenter.disruption.consolidation import (
    LEAST_SPOT_TYPES,
    SPOT_TO_SPOT,
    Bargain,
    Hitch,
    bargain,
    quiet_from,
)
from bayplan.addons.karpenter.disruption.disruptor import PATIENCE, Disruptor
from bayplan.addons.karpenter.disruption.drift import Drift, old_drift
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey, OwnNode, Rehousing
from bayplan.addons.karpenter.disruption.telling import Teller, moment_in, related
from bayplan.addons.karpenter.names import INSTANCE_TYPE, POOL_LABEL, PROVISIONER_LABEL, SPOT
from bayplan.addons.karpenter.unplayed import unplayed_pools
from bayplan.addons.karpenter.views import NodePool
from bayplan.objects.nodes import Node
from bayplan.objects.pods import PodSpec
from bayplan.simulation.autoscaling.records import Fate
from bayplan.unknowns import Cause, Unknown
from bayplan.wording import agree, count, listing

_HITCHES = {
    Hitch.TOO_FEW_VALUES: "Too few cheaper types fit to meet the pool's minValues.",
    Hitch.SPOT_TO_SPOT_IS_OFF: (
        f"One spot node replaces another only with the gate {SPOT_TO_SPOT}, which is off."
    ),
    Hitch.TOO_FEW_SPOT_TYPES: (
        f"One spot node replaces another only if {LEAST_SPOT_TYPES} cheaper types fit, and fewer do."
    ),
    Hitch.NO_PRICE: "It is not known whether the new node would be cheaper.",
}


def fate_of(survey: DisruptionSurvey, disruptor: Disruptor, node: Node) -> Fate:
    """A node goes if nothing keeps it for as long as `PATIENCE`."""
    if (own := survey.own.get(node.key)) is None:
        return _of_stranger(survey, node)
    if why := survey.karpenter.why_down:
        return Fate(False, (f"Karpenter does nothing, as {why}.",))
    return _Inquiry(survey, disruptor, own).fate()


def _of_stranger(survey: DisruptionSurvey, node: Node) -> Fate:
    """For a node that has a pool's label, and that no pool which is played manages."""
    labels = node.metadata.labels
    name = labels.get(POOL_LABEL) or labels.get(PROVISIONER_LABEL, "")
    pool = survey.store.get(NodePool, name)
    if pool is not None and pool.is_played:
        return Fate(False, ("It has no NodeClaim, so Karpenter does not manage it.",))
    if doubts := [each for each in unplayed_pools(survey.store) if each.object.endswith(f"/{name}")]:
        reason = "its rules for removing nodes are not in the input, or are from before Karpenter 1.0"
        unknown = doubts[0]._replace(reason=reason)
        return Fate(False, (f"The rules of {unknown.object} are not known.",), unknowns=(unknown,))
    return Fate(False, (f"Its NodePool, {name}, does not exist, so Karpenter does not disrupt it.",))


class _Inquiry:
    """Into one node. Each way for it to go is looked at, until one is open."""

    def __init__(self, survey: DisruptionSurvey, disruptor: Disruptor, own: OwnNode) -> None:
        self._survey, self._disruptor, self._own = survey, disruptor, own
        self._teller = Teller(survey.store, survey.now)
        self._movable = survey.movable(own.name)

    def fate(self) -> Fate:
        survey, own, expiry = self._survey, self._own, self._own.expiry
        if own.name in survey.fleet.leaving:
            return self._of_leaving()
        if expiry is not None and expiry <= survey.now:
            return Fate(True, ("It has expired, so Karpenter drains it, whatever the budgets.",))
        if own.pool.spec.replicas is not None:
            return Fate(False, (f"{own.pool.ref} keeps a fixed number of nodes.",), (own.pool.ref,))
        ways = []
        if drift := self._disruptor.drifted.get(own.name) or old_drift(own):
            ways.append(self._by_drift(drift))
        ways.append(self._by_consolidation())
        if found := next((each for each in ways if each.goes), None):
            return found
        reasons = list(dict.fromkeys(reason for each in ways for reason in each.reasons))
        if expiry is not None:
            reasons.append(f"It expires at {moment_in(expiry, survey.now)}.")
        refs = dict.fromkeys(ref for each in ways for ref in each.related)
        return Fate(False, tuple(reasons), tuple(refs), tuple(it for each in ways for it in each.unknowns))

    def _is_brief(self, blocker: DisruptionBlocker) -> bool:
        """Whether it ends soon: at a known time, or once the nodes on their way have come or gone."""
        if blocker.until is not None and blocker.until - self._survey.now < PATIENCE:
            return True
        if isinstance(allowance := blocker.facts, Allowance):
            moving = (name for name in allowance.leaving if all(map(self._is_brief, self._holds(name))))
            stuck = tuple(sorted(set(allowance.leaving).difference(moving)))
            return bool(allowance._replace(leaving=stuck).left(1))
        return blocker.snag is Snag.TOO_EARLY

    def _holds(self, name: str) -> list[DisruptionBlocker]:
        terminator = self._disruptor.terminator
        return list(terminator.blockers(name)) if name in terminator.underway else []

    def _of_leaving(self) -> Fate:
        blockers = self._holds(self._own.name)
        if self._own.name not in self._disruptor.terminator.underway:
            return Fate(True, ("Karpenter has chosen it, and drains it once its replacements are ready.",))
        reasons = ("It is being deleted, and Karpenter is draining it.", *self._teller.sentences(blockers))
        return Fate(all(map(self._is_brief, blockers)), reasons, related(self._survey.store, blockers))

    def _blockers(self, motive: Motive) -> list[DisruptionBlocker]:
        return [*self._survey.budget_blockers(self._own, motive), *self._survey.blockers(self._own, motive)]

    def _by_drift(self, drift: Drift) -> Fate:
        rehousing = self._survey.rehouse([self._own.name])
        blockers = [*self._blockers(Motive.DRIFTED), *rehousing.blockers]
        goes = all(map(self._is_brief, blockers))
        reasons = (f"It has drifted: {drift.clause}.", *self._teller.sentences(blockers))
        if goes:
            return Fate(True, (*reasons, self._how(rehousing)), related(self._survey.store, blockers))
        return Fate(False, reasons, related(self._survey.store, blockers), self._doubts(blockers))

    def _doubts(self, blockers: list[DisruptionBlocker]) -> tuple[Unknown, ...]:
        """None if one blocker is sure to keep it."""
        lasting = [each for each in blockers if not self._is_brief(each)]
        unknowns = (unknown for each in lasting for unknown in each.unknowns)
        return tuple(dict.fromkeys(unknowns)) if all(each.unknowns for each in lasting) else ()

    def _by_consolidation(self) -> Fate:
        survey, own = self._survey, self._own
        rules = list(self._rules())
        is_barred = any(is_lasting for _, is_lasting in rules)
        blockers = self._blockers(Motive.UNDERUTILIZED if self._movable else Motive.EMPTY)
        found = bargain(survey, [own]) if self._movable else Bargain([own], Rehousing([], {}, []))
        blockers += found.rehousing.blockers
        reasons = [*(sentence for sentence, _ in rules), *self._teller.sentences(blockers)]
        refs = tuple(dict.fromkeys((*([own.pool.ref] if rules else []), *related(survey.store, blockers))))
        is_free = not is_barred and all(map(self._is_brief, blockers))
        if is_free and found.hitch is None:
            return Fate(True, (self._how(found.rehousing), *reasons), refs, self._if_it_goes())
        if is_free and (joint := self._joint_bargain()):
            others = listing([each.name for each in joint.nodes if each.name != own.name])
            how = (
                "replaces it, together with {}, by one cheaper node"
                if joint.rehousing.claims
                else "removes it and {}"
            )
            return Fate(True, (f"Karpenter {how.format(others)}.", *reasons), refs, self._if_it_goes())
        reasons += self._why_no_bargain(found)
        if not self._movable:
            reasons.insert(0, "It is empty.")
        unknowns = () if is_barred else self._doubts(blockers)
        return Fate(False, tuple(reasons), refs, (found.unknown,) if is_free and found.unknown else unknowns)

    def _joint_bargain(self) -> Bargain | None:
        """That of several nodes, if it is one of them. Once shrinking is at rest there is none."""
        found = None if self._disruptor.is_shrinking else self._disruptor.joint_bargain(self._survey)
        return found if found and any(each.name == self._own.name for each in found.nodes) else None

    def _if_it_goes(self) -> tuple[Unknown, ...]:
        spaces = sorted({pod.metadata.namespace for pod in self._movable})
        if not any(self._survey.store.gaps.is_unread("PodDisruptionBudget", each) for each in spaces):
            return ()
        return (
            Unknown("PodDisruptionBudget/*", "they could not be read, and may keep a node", Cause.UNREAD),
        )

    def _rules(self) -> Iterator[tuple[str, bool]]:
        """What its pool's own settings say against it, and whether that lasts."""
        survey, own, pool = self._survey, self._own, self._own.pool
        moment = quiet_from(survey, own, self._disruptor.stirred)
        if self._movable and not own.may_be_emptied:
            pods = count(len(self._movable), "pod")
            yield f"{pool.ref} consolidates only empty nodes (WhenEmpty), and it has {pods}.", True
        if moment is None:
            yield f"{pool.ref} consolidates no node: its consolidateAfter is Never.", True
        elif (wait := moment - survey.now) > timedelta():
            after, when = pool.spec.disruption.consolidate_after, moment_in(moment, survey.now)
            said = f"{pool.ref} waits {after} (consolidateAfter) from the last pod event, until {when}."
            yield said, wait >= PATIENCE
        if self._disruptor.would_come_back(survey, own):
            yield "Karpenter removes it time after time, and has to launch another like it each time.", True

    def _how(self, rehousing: Rehousing) -> str:
        pods = self._movable
        if not pods:
            return "It is empty, so Karpenter removes it."
        keys, many = {pod.key for pod in pods}, len(pods)
        claims = [each for each in rehousing.claims if any(pod.key in keys for pod in each.pods)]
        if not claims:
            hosts = sorted({rehousing.placed[key] for key in keys if key in rehousing.placed})
            fit = f"{agree(many, 'pod fits', f'{many:,} pods fit')} on {listing(hosts) or 'other nodes'}"
            return f"Its {fit}, so Karpenter drains and removes it."
        if len(claims) > 1:
            return f"Karpenter replaces it with {count(len(claims), 'new node')}."
        option, is_spot = claims[0].options()[0], claims[0].capacity_type == SPOT
        what = f"a spot node such as {option.offer.name}" if is_spot else f"a new {option.offer.name}"
        price = self._price()
        if is_spot or price is None or option.price is None:
            return f"Karpenter replaces it with {what}."
        return f"Karpenter replaces it with {what}, at ${option.price:.3f} an hour in place of ${price:.3f}."

    def _price(self) -> float | None:
        machine = self._survey.karpenter.machine(self._own.node)
        return machine.hourly_price if machine else None

    def _why_no_bargain(self, found: Bargain) -> Iterator[str]:
        claims = found.rehousing.claims
        if found.hitch is Hitch.SEVERAL_NODES:
            yield f"Its pods would need {len(claims):,} new nodes, and Karpenter replaces it only with one."
        elif found.hitch is not None:
            keys = [pod.key for pod in claims[0].pods]
            own_type = self._own.node.metadata.labels.get(INSTANCE_TYPE, "its own type")
            why = _HITCHES.get(found.hitch, f"No type that fits is cheaper than {own_type}.")
            yield f"No other node takes {listing(keys, 2)}, so a new node is needed. {why}"
        if not found.is_struck and self._goes_without_preferences():
            yield (
                "It could go but for its pods' preferred affinity or ScheduleAnyway spread, which Karpenter"
                " heeds unless PREFERENCE_POLICY is Ignore."
            )

    def _goes_without_preferences(self) -> bool:
        survey = self._survey
        specs = (pod.spec for pod in self._movable)
        if not survey.fleet.settings.heeds_preferences or not any(map(_may_prefer, specs)):
            return False
        fleet = copy.copy(survey.fleet)
        fleet.settings = fleet.settings._replace(env={**fleet.settings.env, "PREFERENCE_POLICY": "Ignore"})
        return bargain(DisruptionSurvey(survey.karpenter, survey.now, fleet=fleet), [self._own]).is_struck


def _may_prefer(spec: PodSpec) -> bool:
    affinity = spec.affinity
    sides = (
        affinity.node_affinity.preferred,
        affinity.pod_affinity.preferred,
        affinity.pod_anti_affinity.preferred,
    )
    return any(sides) or any(
        each.when_unsatisfiable == "ScheduleAnyway" for each in spec.topology_spread_constraints
    )
