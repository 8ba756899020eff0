"""What an add-on is made of."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from bayplan.objects.kinds import Kind
from bayplan.objects.meanings import Meanings
from bayplan.objects.reads import Reads

if TYPE_CHECKING:
    from bayplan.apiserver.admission.webhooks.played import PlayedWebhooks
    from bayplan.apiserver.validation import Validation
    from bayplan.controllers.autoscaling.bounds import ScalerKind
    from bayplan.controllers.operated.known import KnownOperator
    from bayplan.controllers.workloads.kinds import WorkloadKind
    from bayplan.extensions import RemediesIn
    from bayplan.findings.checks import Check
    from bayplan.kubelet.starting.programs import MakerRules
    from bayplan.results.listings import Listing
    from bayplan.scheduler.config import ProvidedProfiles
    from bayplan.simulation.clients.shipping.plan import Shipper
    from bayplan.simulation.operators import AddonAutoscaler, AddonController, ShownController


class Behaviour(Struct, frozen=True, kw_only=True):
    """All that an add-on does. Each part is of a class that the core defines, where its contract is."""

    validations: tuple[Validation, ...] = ()
    webhooks: tuple[PlayedWebhooks, ...] = ()
    controllers: tuple[AddonController | ShownController, ...] = ()
    schedulers: tuple[ProvidedProfiles, ...] = ()
    autoscalers: tuple[AddonAutoscaler, ...] = ()
    workloads: tuple[WorkloadKind[Any], ...] = ()
    operators: tuple[KnownOperator, ...] = ()
    scalers: tuple[ScalerKind, ...] = ()
    makers: tuple[MakerRules, ...] = ()
    checks: tuple[Check, ...] = ()
    remedies: tuple[RemediesIn, ...] = ()
    listings: tuple[Listing, ...] = ()
    shippers: tuple[Shipper, ...] = ()


class Addon(Struct, frozen=True, kw_only=True):
    """A program that is not Kubernetes, as bayplan plays it.

    Its kinds and what it reads are light, and are all that reading a cluster needs. Its behaviour is imported
    when a cluster is loaded.
    """

    name: str
    # The upstream release whose source it follows.
    follows: str
    kinds: tuple[Kind, ...] = ()
    reads: Reads = field(default_factory=Reads)
    meanings: Meanings = field(default_factory=Meanings)
    # The module that has its `BEHAVIOUR`.
    behaviour_in: str

    def behaviour(self) -> Behaviour:
        found: Behaviour = importlib.import_module(self.behaviour_in).BEHAVIOUR
        return found
