"""What an add-on may tell of an operator, beyond what bayplan assumes of any."""

from __future__ import annotations

from collections.abc import Iterable

from bayplan.apiserver import ApiServer
from bayplan.objects.meta import Document, Object, OwnerReference
from bayplan.objects.pods import Pod
from bayplan.objects.policy import PodDisruptionBudget


class KnownOperator:
    """An add-on's word on an operator. Each method says nothing by default, and none holds state.

    With no word, the pods that a custom resource owns are made again as they were, the resource is their
    workload (`Operated`), and a budget that the operator manages is not known to stay as it is. An add-on's
    own `Reconciler` may relabel or delete such pods and edit such budgets: a pod comes back as it last was.
    To take a kind over altogether, give it a view and a `WorkloadKind` instead.
    """

    # The kinds, as `Kind.group`, whose pods it makes again although their restartPolicy is not Always.
    lasting_kinds: tuple[str, ...] = ()

    def vouches_for(self, api: ApiServer, budget: PodDisruptionBudget) -> bool:
        """Whether the operator does nothing to this budget but what is played, so that it blocks for sure."""
        return False

    def has_scale(self, api: ApiServer, owner: OwnerReference) -> bool | None:
        """Whether a resource's kind has a scale subresource, for an input that lacks its definition."""
        return None

    def spec_to_patch(self, api: ApiServer, resource: Object, fields: Document) -> Document | None:
        """For a resource that the input lacks: its spec, if what it owns shows each of these fields."""
        return None

    def replicas_of(self, resource: Object) -> int | None:
        """What its scale subresource says, for an input that lacks its definition."""
        return None

    def remade(self, api: ApiServer, owner: OwnerReference, pod: Pod) -> Pod | None:
        """The pod to create in place of a lost one, given the one that would be.

        None holds it back. It is then asked again whenever a node or another pod of the resource changes.
        """
        return pod


def known_operators(api: ApiServer) -> Iterable[KnownOperator]:
    return api.extensions.of(KnownOperator)
