"""Whether the pods of some nodes can do with less: no new node, or one that is cheaper."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from bayplan.addons.karpenter.disruption.budgets import span_of
from bayplan.addons.karpenter.disruption.survey import DisruptionSurvey, OwnNode, Rehousing
from bayplan.addons.karpenter.names import CAPACITY_TYPE, INSTANCE_TYPE, ON_DEMAND, RESERVED, SPOT
from bayplan.addons.karpenter.provisioning.claims import PlannedClaim, TypeOption
from bayplan.controllers.workloads.deletion_order import DELETION_COST
from bayplan.objects.meta import find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.selectors import parse_int64
from bayplan.unknowns import Cause, Unknown

SPOT_TO_SPOT = "SpotToSpotConsolidation"
# So many cheaper types must there be for one spot node to replace another.
LEAST_SPOT_TYPES = 15
_MOST_AT_ONCE = 101


class Hitch(Enum):
    """Why nodes whose pods could move are not replaced."""

    SEVERAL_NODES = auto()
    NOT_CHEAPER = auto()
    TOO_FEW_VALUES = auto()
    SPOT_TO_SPOT_IS_OFF = auto()
    TOO_FEW_SPOT_TYPES = auto()
    # The verdict has an unknown.
    NO_PRICE = auto()


class Bargain(NamedTuple):
    """What would come of consolidating some nodes. Its claim, if any, is narrowed to the cheaper types."""

    nodes: Sequence[OwnNode]
    rehousing: Rehousing
    hitch: Hitch | None = None
    unknown: Unknown | None = None

    @property
    def is_struck(self) -> bool:
        return self.hitch is None and not self.rehousing.blockers


def quiet_from(survey: DisruptionSurvey, own: OwnNode, stirred: Mapping[str, datetime]) -> datetime | None:
    """When consolidateAfter has passed since a pod last came or went. None if it never does.

    `stirred` has the pod events of the run. What is written by hand has been quiet for ever.
    """
    wait, claim = span_of(own.pool.spec.disruption.consolidate_after), own.claim
    if wait is None:
        return None
    if own.name in stirred:
        return stirred[own.name] + wait
    conditions = claim.status.conditions if claim else ()
    shown, started = (find_condition(conditions, each) for each in ("Consolidatable", "Initialized"))
    if shown is not None and shown.status == "True":
        return survey.now
    last = (claim and claim.status.last_pod_event_time) or (started and started.last_transition_time)
    if not last:
        seen = (own.node, *survey.movable(own.name))
        last = max(
            filter(None, (each.metadata.creation_timestamp for each in seen if each.from_cluster)),
            default=None,
        )
    return last + wait if last else survey.now


def disruption_cost(survey: DisruptionSurvey, own: OwnNode) -> float:
    """What its pods weigh, times the share of its life that is left. The least goes first."""
    cost = sum(map(_eviction_cost, survey.store.pods_on(own.name)))
    born, expiry = (own.claim or own.node).metadata.creation_timestamp, own.expiry
    if born is None or expiry is None or expiry <= born:
        return cost
    return cost * min(max((expiry - survey.now) / (expiry - born), 0), 1)


def _eviction_cost(pod: Pod) -> float:
    asked = parse_int64(pod.metadata.annotations.get(DELETION_COST, "0")) or 0
    return min(max(1 + pod.priority / 2**25 + asked / 2**27, -10), 10)


def bargain(survey: DisruptionSurvey, nodes: Sequence[OwnNode]) -> Bargain:
    found = Bargain(nodes, survey.rehouse([each.name for each in nodes]))
    claims = found.rehousing.claims
    if found.rehousing.blockers or not claims:
        return found
    if len(claims) > 1:
        return found._replace(hitch=Hitch.SEVERAL_NODES, unknown=_unlisted(claims[0]))
    hitch, unknown = _Pricing(survey, nodes, claims[0]).narrow()
    return found._replace(hitch=hitch, unknown=unknown)


def widest_bargain(survey: DisruptionSurvey, nodes: Sequence[OwnNode]) -> Bargain | None:
    """That of as many of the first nodes as bisection finds one for, and of at least two."""
    best, fewest, most = None, 2, min(len(nodes), _MOST_AT_ONCE)
    while fewest <= most:
        middle = (fewest + most) // 2
        if (found := bargain(survey, nodes[:middle])).is_struck:
            best, fewest = found, middle + 1
        else:
            most = middle - 1
    return best


def _unlisted(claim: PlannedClaim) -> Unknown | None:
    """Set if the claim may allow types that the catalog lacks."""
    named = {key: allowed.values for key, allowed in claim.requirements.items() if not allowed.is_open}
    return claim.pool.table.offers.doubt(named)


def _label(own: OwnNode, key: str, default: str = "") -> str:
    return own.node.metadata.labels.get(key, default)


class _Pricing:
    """Compares a claim's types with the nodes that it would replace.

    Only on-demand prices are known. Of a spot price it is known only that it is lower than that.
    """

    def __init__(self, survey: DisruptionSurvey, nodes: Sequence[OwnNode], claim: PlannedClaim) -> None:
        self._nodes, self._claim, self._settings = nodes, claim, survey.fleet.settings
        self._bought_as = {_label(each, CAPACITY_TYPE, ON_DEMAND) for each in nodes}
        self._prices = [self._list_price(survey, each) for each in nodes]
        self._types = [_label(each, INSTANCE_TYPE) for each in nodes]

    @staticmethod
    def _list_price(survey: DisruptionSurvey, own: OwnNode) -> float | None:
        if _label(own, CAPACITY_TYPE) == RESERVED:
            return 0.0
        machine = survey.karpenter.machine(own.node)
        return machine.hourly_price if machine else None

    def narrow(self) -> tuple[Hitch | None, Unknown | None]:
        """Leave the claim the types that are sure to be cheaper, or say why there are none."""
        claim, options = self._claim, self._claim.options()
        if self._bought_as == {SPOT} and claim.capacity_type == SPOT:
            return self._spot_to_spot(options)
        verdicts = [self._is_cheaper(each, options) for each in options]
        if cheaper := [each for each, verdict in zip(options, verdicts, strict=True) if verdict]:
            return (None if claim.keep_only(cheaper) else Hitch.TOO_FEW_VALUES), None
        if None in verdicts:
            return Hitch.NO_PRICE, self._no_price(options[verdicts.index(None)])
        return Hitch.NOT_CHEAPER, _unlisted(claim)

    def _spot_to_spot(self, options: list[TypeOption]) -> tuple[Hitch, Unknown | None]:
        if not self._settings.has_gate(SPOT_TO_SPOT):
            reason = "the input does not show whether Karpenter has the gate " + SPOT_TO_SPOT
            is_hidden = "FEATURE_GATES" in self._settings.hidden and len(options) >= LEAST_SPOT_TYPES
            return Hitch.SPOT_TO_SPOT_IS_OFF, Unknown(self._ref, reason, Cause.DIGEST) if is_hidden else None
        if len(self._nodes) == 1 and len(options) < LEAST_SPOT_TYPES:
            return Hitch.TOO_FEW_SPOT_TYPES, _unlisted(self._claim)
        return Hitch.NO_PRICE, self._no_price(options[0])

    def _is_cheaper(self, option: TypeOption, options: list[TypeOption]) -> bool | None:
        """None if the prices that are known do not tell."""
        becomes = self._claim.capacity_type
        if becomes == RESERVED:
            return RESERVED not in self._bought_as
        if self._bought_as == {RESERVED} or (self._types == [option.offer.name] and becomes == ON_DEMAND):
            return False
        if self._types == [option.offer.name]:
            return True
        ceiling = self._ceiling(options)
        if ceiling is None or option.price is None:
            return False if ceiling is not None and self._outgrows(option, options) else None
        if becomes == SPOT:
            return (option.price <= ceiling and SPOT not in self._bought_as) or None
        return option.price < ceiling and (SPOT not in self._bought_as or None)

    def _outgrows(self, option: TypeOption, options: list[TypeOption]) -> bool:
        """Whether a type with no price is larger than one of the nodes' own, which would do too."""
        sizes = (each.offer.capacity for each in options if each.offer.name in self._types)
        capacity = option.offer.capacity
        return any(all(capacity[name] >= size[name] for name in ("cpu", "memory")) for size in sizes)

    def _ceiling(self, options: list[TypeOption]) -> float | None:
        """The nodes' sum. A node whose own type would do could as well stay, so its price caps that."""
        prices = [each for each in self._prices if each is not None]
        if len(prices) < len(self._prices):
            return None
        offered = {each.offer.name for each in options}
        own = (price for name, price in zip(self._types, prices, strict=True) if name in offered)
        return round(min((sum(prices), *own)), 6)

    @property
    def _ref(self) -> str:
        return self._nodes[0].node.ref

    def _no_price(self, option: TypeOption) -> Unknown:
        what = "the spot prices"
        if None in self._prices:
            what = f"the price of {self._types[self._prices.index(None)] or 'its instance type'}"
        elif option.price is None:
            what = f"the price of {option.offer.name}"
        return Unknown(self._ref, f"whether a cheaper node can replace it hangs on {what}", Cause.AUTOSCALER)
