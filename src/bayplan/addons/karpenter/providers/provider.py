"""What the providers share: from the facts of instance types, and the cluster's own nodes, to offers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

import msgspec

from bayplan.addons.karpenter.names import ARCH, CAPACITY_TYPE, INSTANCE_TYPE, ON_DEMAND, OS, SPOT
from bayplan.addons.karpenter.offers import InstanceOffer, Offering, Offers
from bayplan.addons.karpenter.providers.evidence import ClusterEvidence, SeenMachine
from bayplan.addons.karpenter.views import NodeClassRef
from bayplan.clouds.instance_types import MIB, Cloud, InstanceType, Trait
from bayplan.clouds.tables import table_of
from bayplan.objects.codec import convert, document_of
from bayplan.objects.meta import Object
from bayplan.objects.nodes import REGION, ZONE
from bayplan.unknowns import Aside, Cause, Unknown

T = TypeVar("T")
# In thousandths, by resource.
Amounts = dict[str, int]

WINDOWS_BUILD = "node.kubernetes.io/windows-build"
STORAGE = "ephemeral-storage"
CORE_LABELS = frozenset((INSTANCE_TYPE, ARCH, OS, ZONE, REGION, CAPACITY_TYPE, WINDOWS_BUILD))
_KUBELET_RESOURCES = ("cpu", "memory", "pods", STORAGE)


class ClassInputs(NamedTuple):
    """All that the offers of a node class are made from."""

    ref: NodeClassRef
    # As it is now. None if the input lacks it.
    node_class: Object | None
    evidence: ClusterEvidence
    # From --instance-types.
    given: tuple[InstanceType, ...]
    # Karpenter's variables.
    env: Mapping[str, str]
    # The zones that the pools of this class name.
    named_zones: tuple[str, ...]


class Provider:
    """The offers of one node class. A subclass has a cloud's labels and formulas."""

    cloud: ClassVar[Cloud | None] = None
    capacity_type_labels: ClassVar[Mapping[str, Mapping[str, str]]] = {}

    def __init__(self, inputs: ClassInputs) -> None:
        self.inputs, self.evidence = inputs, inputs.evidence
        self.ref = f"{inputs.ref.kind or 'NodeClass'}/{inputs.ref.name}"
        self.own = inputs.evidence.machines_of(inputs.ref)
        self.given = {each.name: each for each in inputs.given if self.cloud in (None, each.cloud)}
        self.assumptions: list[str] = []
        self.unsure: dict[str, Unknown] = {}
        # Whether a new node gets the resources that the class's loaded nodes of its type have.
        self.sizes_as_loaded = True

    def labels(self, shape: InstanceType) -> dict[str, str]:
        raise NotImplementedError

    def capacity(self, shape: InstanceType) -> Amounts:
        raise NotImplementedError

    def overhead(self, shape: InstanceType, capacity: Amounts) -> Amounts:
        """What is kept from pods."""
        raise NotImplementedError

    def well_known(self) -> frozenset[str]:
        raise NotImplementedError

    def find_zones(self) -> dict[str, dict[str, str]]:
        """By zone: the labels that go with it."""
        raise NotImplementedError

    def zones_selling(self, shape: InstanceType) -> Iterable[str]:
        raise NotImplementedError

    def admits(self, shape: InstanceType, labels: Mapping[str, str]) -> bool:
        """Whether the provider and the class can use the type at all."""
        return True

    def choices(self) -> dict[str, tuple[str, ...]]:
        return {}

    def known(self, shapes: Iterable[InstanceType]) -> frozenset[str]:
        return frozenset(shape.name for shape in shapes)

    def capacity_types(self, shape: InstanceType) -> tuple[str, ...]:
        return (ON_DEMAND,) if shape.has(Trait.NO_SPOT) else (ON_DEMAND, SPOT)

    def offerings(self, shape: InstanceType) -> list[Offering]:
        zones = {*self.zones_selling(shape), *self._zones_seen.get(shape.name.lower(), ())}
        kinds, price = self.capacity_types(shape), shape.hourly_price
        return [Offering(zone, kind, price) for zone in self.zones if zone in zones for kind in kinds]

    @cached_property
    def zones(self) -> dict[str, dict[str, str]]:
        return dict(sorted(self.find_zones().items())) or {"": {}}

    def shapes(self) -> dict[str, InstanceType]:
        """The table's types, under the user's, and those that only the class's own nodes show."""
        assert self.cloud
        shapes = table_of(self.cloud).types | self.given
        names = {name.lower() for name in shapes}
        for seen in self.own[::-1]:
            if seen.type and seen.type.lower() not in names:
                shapes[seen.type] = shape_of(seen, self.cloud)
        return shapes

    def offers(self) -> Offers:
        shapes = self.shapes().values()
        markets = {shape.name: self.offerings(shape) for shape in shapes}
        made = (self._offer(shape, markets[shape.name]) for shape in shapes if markets[shape.name])
        types = sorted(filter(None, made), key=_by_price)
        return Offers(
            tuple(types),
            self.well_known(),
            self.zones,
            assumptions=tuple(self.assumptions),
            cloud=self.cloud,
            capacity_type_labels=self.capacity_type_labels,
            choices=self.choices(),
            unsure=self.unsure,
            known=self.known(shapes),
            unsold=frozenset() if self.given else _unsold(markets),
            ref=self.ref,
        )

    def _offer(self, shape: InstanceType, offerings: list[Offering]) -> InstanceOffer | None:
        labels, key = self.labels(shape), shape.name.lower()
        if not self.admits(shape, labels):
            return None
        capacity = self.capacity(shape)
        if relative := self._relatives.get(key):
            capacity["memory"] = relative.capacity.get("memory", capacity["memory"])
            labels |= {name: relative.labels[name] for name in self._type_keys if name in relative.labels}
        overhead = self.overhead(shape, capacity)
        allocatable = {name: max(amount - overhead.get(name, 0), 0) for name, amount in capacity.items()}
        offer = InstanceOffer(shape.name, labels, capacity, allocatable, tuple(offerings), disks=shape.disks)
        twin = self.twins.get(key)
        return _with_figures(offer, twin) if twin else offer

    @cached_property
    def twins(self) -> dict[str, SeenMachine]:
        """By type, in lower case: a machine that is as a new one would be."""
        return _by_type(each for each in self.own if each.is_current) if self.sizes_as_loaded else {}

    @cached_property
    def _relatives(self) -> dict[str, SeenMachine]:
        """By type: a machine of any class. Karpenter learns a type's memory from its own nodes alone."""
        group = self.inputs.ref.group
        others = [
            each for each in self.evidence.machines if each.node_class and each.node_class.group == group
        ]
        return _by_type([*self.own, *others])

    @cached_property
    def _type_keys(self) -> list[str]:
        """The provider's labels that go with a type, whatever its class."""
        return sorted(key for key in self.well_known() - CORE_LABELS if "/instance-" in key or "/sku-" in key)

    @cached_property
    def _zones_seen(self) -> dict[str, set[str]]:
        """By type: where it is sold whatever a table says."""
        zones: dict[str, set[str]] = {}
        for seen in self.evidence.machines:
            zones.setdefault(seen.type.lower(), set()).add(seen.zone)
        return zones

    def read(self, view: type[T], node_class: Object | None) -> T:
        """A provider's view of a node class, or its defaults if that is absent or cannot be read."""
        try:
            return convert(document_of(node_class) if node_class else {}, view)
        except msgspec.ValidationError:
            if node_class is self.inputs.node_class:
                self.guess_settings("it has a setting that bayplan cannot read", Cause.NOT_PLAYED)
            return view()

    def guess_settings(self, reason: str, cause: Cause) -> None:
        """Note that the class's settings are not known, so that its defaults stand in."""
        self.unsure |= dict.fromkeys((STORAGE, "pods", OS), Unknown(self.ref, reason, cause))
        self.assumptions.append(
            Aside(f"{self.ref} is taken to have its provider's default settings, as {reason}.")
        )

    def zones_in_sight(self) -> dict[str, dict[str, str]]:
        """The zones of the class's nodes and pools, or else of any node, for a class that lists none."""
        reason = "it does not list its zones, and may have some that the cluster's nodes do not show"
        self.unsure[ZONE] = Unknown(self.ref, reason, Cause.AUTOSCALER)
        zones = {each.zone for each in self.evidence.machines} | set(self.inputs.named_zones)
        found = {zone: self.labels_of_zone(zone) for zone in sorted(zones - {""})}
        if found:
            self.assumptions.append(Aside(f"{self.ref} is taken to launch nodes in {', '.join(found)}."))
        return found

    def labels_of_zone(self, zone: str, region: str = "") -> dict[str, str]:
        """Its name and region, and the labels in which its nodes repeat it or give its id."""
        labels = {ZONE: zone}
        if region := region or self.evidence.region:
            labels[REGION] = region
        seen = next((each for each in (*self.own, *self.evidence.machines) if each.zone == zone), None)
        for key, value in seen.labels.items() if seen else ():
            if key == REGION or key.endswith("/zone-id") or (key.endswith("/zone") and value == zone):
                labels[key] = value
        return labels

    def number(self, variable: str, default: float) -> float:
        """Karpenter does not start with a value that is no number, so such a value is not its own."""
        try:
            value = float(self.inputs.env.get(variable, default))
        except ValueError:
            return default
        return value if 0 <= value < 1000 else default

    def note_catalog(self) -> None:
        assert self.cloud
        table = f"bayplan's table of {self.cloud}, of {table_of(self.cloud).shapes_of}"
        sources = f"--instance-types and {table}" if self.given else table
        self.assumptions.append(Aside(f"Instance types that no node shows are as in {sources}."))
        if self.inputs.node_class is None:
            self.guess_settings("it is not in the input", Cause.NOT_IN_INPUT)


def tiered(amount: float, tiers: Iterable[tuple[float, float]]) -> list[float]:
    """A share of each slice of an amount. `tiers` has the upper end and the share of each slice."""
    shares, start = [], 0.0
    for end, share in tiers:
        shares.append(max(min(amount, end) - start, 0) * share)
        start = end
    return shares


def shape_of(seen: SeenMachine, cloud: Cloud) -> InstanceType:
    """As much of a type as one of its nodes shows."""
    cpus, memory = seen.capacity.get("cpu", 0), seen.capacity.get("memory", 0)
    return InstanceType(
        seen.type, cloud, math.ceil(cpus / 1000), memory // MIB, seen.labels.get(ARCH, "amd64")
    )


def _unsold(markets: Mapping[str, list[Offering]]) -> frozenset[str]:
    """The types without an offering, and the families that have only such types."""
    sold = {name.partition(".")[0] for name, offerings in markets.items() if offerings}
    names = {name for name, offerings in markets.items() if not offerings}
    return frozenset(names | ({name.partition(".")[0] for name in names} - sold))


def _by_type(machines: Iterable[SeenMachine]) -> dict[str, SeenMachine]:
    return {each.type.lower(): each for each in list(machines)[::-1]}


def _with_figures(offer: InstanceOffer, twin: SeenMachine) -> InstanceOffer:
    """A hand-written node may lack some resources, and a device plugin may not have reported yet."""
    capacity, allocatable = dict(offer.capacity), dict(offer.allocatable)
    unforeseen: Amounts = {}
    for name, amount in twin.allocatable.items():
        if name in _KUBELET_RESOURCES or (name.endswith("/gpu") and amount and name not in capacity):
            capacity[name], allocatable[name] = twin.capacity.get(name, amount), amount
        elif amount and amount != allocatable.get(name):
            unforeseen[name] = amount
    return offer._replace(capacity=capacity, allocatable=allocatable, like=twin.name, unforeseen=unforeseen)


def _by_price(offer: InstanceOffer) -> tuple[float, int, int, str]:
    """Of types without a price, the smaller is taken to be the cheaper."""
    price = offer.offerings[0].price
    return math.inf if price is None else price, offer.capacity["cpu"], offer.capacity["memory"], offer.name
