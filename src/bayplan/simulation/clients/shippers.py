"""Which program ships which manifests."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object
from bayplan.simulation.clients.helm.marks import is_hook, release_of
from bayplan.simulation.clients.shipping.cargo import Cargo
from bayplan.simulation.clients.shipping.kubectl import kubectl_plan
from bayplan.simulation.clients.shipping.plan import Shipper, ShippingPlan
from bayplan.snapshot.digests import DIGEST


def plans_for(cargo: Cargo) -> list[ShippingPlan]:
    """In the order in which they are played. What is applied beside a release is there before it."""
    plans: list[ShippingPlan] = []
    cargo = _in_their_release(cargo)
    for shipper in _shippers(cargo):
        if cargo.manifests and (found := list(shipper.plans(cargo))):
            plans += found
            cargo = cargo.without(each for plan in found for each in plan.manifests)
    return [kubectl_plan(cargo), *plans] if cargo.manifests else plans


def _in_their_release(cargo: Cargo) -> Cargo:
    """Without -n, a chart's manifests that name no namespace go where the cluster shows their release."""
    delivery = cargo.delivery
    if cargo.namespace != "default" or not delivery.templates or delivery.is_chart or not _may_be_helm(cargo):
        return cargo
    lives = (cargo.live(each) for each in cargo.manifests if cargo.template(each))
    releases = {release for each in lives if each and (release := release_of(each))}
    home = releases.pop().namespace if len(releases) == 1 else cargo.namespace
    if home in ("", cargo.namespace) or DIGEST.fullmatch(home):
        return cargo
    manifests = [
        replace(each, metadata=replace(each.metadata, namespace=home))
        if cargo.template(each) and each.metadata.namespace and not _written_namespace(each)
        else each
        for each in cargo.manifests
    ]
    return Cargo(cargo.api, manifests, delivery, home)


def _written_namespace(manifest: Object) -> object:
    return field_at(document_of(manifest), "metadata", "namespace")


def _shippers(cargo: Cargo) -> Iterator[Shipper]:
    yield from cargo.api.extensions.of(Shipper)
    if _may_be_helm(cargo):
        from bayplan.simulation.clients.helm.planning import Helm

        yield Helm()


def _may_be_helm(cargo: Cargo) -> bool:
    delivery = cargo.delivery
    if delivery.release or delivery.is_chart:
        return True
    if delivery.server_side or delivery.field_manager or delivery.prune or delivery.selector:
        return False
    lives = filter(None, map(cargo.live, (*cargo.manifests, *cargo.previous.values())))
    return bool(delivery.templates) or any(map(is_hook, cargo.manifests)) or any(map(release_of, lives))
