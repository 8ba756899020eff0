"""The pods whose admission settles that of their controller's later pods."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from bayplan.apiserver.validation.names import subdomain
from bayplan.objects.meta import Object, ObjectMeta
from bayplan.objects.pods import Pod, pinned_node, with_required_nodes
from bayplan.store import Store

# These come and go throughout an upgrade, and a verdict that depends on them is not a precedent.
_OF_NODES = ("Node", "CSINode")


class _Precedent(NamedTuple):
    sent: Pod
    admitted: Pod


class Precedents:
    """For each controller, one pod as it was sent and as it was admitted.

    They hold until any object changes that is not a pod or a node. Forks share them until then.
    """

    def __init__(self, store: Store) -> None:
        self._by_owner: dict[str, _Precedent] = {}
        store.watch_all_but_pods(self._changed, with_counts=False)

    def inherit(self, parent: Precedents) -> None:
        self._by_owner = parent._by_owner

    def forget(self) -> None:
        self._by_owner = {}

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if (obj := new or old) and obj.group_kind not in _OF_NODES:
            self.forget()

    def keep(self, sent: Pod, admitted: Pod) -> None:
        self._by_owner[sent.metadata.owner_references[0].uid] = _Precedent(sent, admitted)

    def applied_to(self, pod: Pod, meta: ObjectMeta) -> Pod | None:
        """The pod as it is to be stored, if it is sent just as its precedent was, or for another node."""
        owners = meta.owner_references
        if not owners or (found := self._by_owner.get(owners[0].uid)) is None:
            return None
        sent, admitted = found
        if pod == sent:
            return replace(admitted, metadata=meta)
        node, spec = pinned_node(pod.spec), admitted.spec
        if not node or subdomain(node) or spec.affinity is not sent.spec.affinity or not pinned_node(spec):
            return None
        if pod != replace(sent, spec=with_required_nodes(sent.spec, (node,))):
            return None
        return replace(admitted, metadata=meta, spec=replace(spec, affinity=pod.spec.affinity))
