"""Why Longhorn keeps the budget of a cordoned node's instance manager."""

from __future__ import annotations

from bayplan.addons.longhorn import POLICY
from bayplan.addons.longhorn.reading import DrainPolicy, volumes_of
from bayplan.addons.longhorn.replicas import ReplicaKeeper
from bayplan.objects.policy import Withheld
from bayplan.wording import agree, count, listing

ATTACHED, LAST_REPLICA = "longhorn/attached", "longhorn/last-replica"
NO_ROOM, EVICTING = "longhorn/no-room", "longhorn/evicting"
EVICTS = (DrainPolicy.EVICT_ALL, DrainPolicy.EVICT_LAST)
_SUPPLY = (
    "add the output of `kubectl get volumes.longhorn.io,replicas.longhorn.io,settings.longhorn.io -A -o json`"
)


def attachment_hold(keeper: ReplicaKeeper, node: str, by_hand: list[str]) -> Withheld | None:
    """A shared volume is attached where its share manager runs, and not where it is used."""
    store = keeper.store
    users = [
        pod.key
        for pod in store.pods_on(node)
        if not pod.finished
        and (
            "longhorn.io/share-manager" in pod.metadata.labels
            or any("ReadWriteMany" not in each.spec.access_modes for each in volumes_of(store, pod))
        )
    ]
    why = "Longhorn keeps its budget until no volume is attached to the node"
    if users:
        detail = f"{listing(sorted(users))} still {agree(len(users), 'uses', 'use')} one there."
        return Withheld(ATTACHED, tuple(users), why, detail)
    if idle := [name for name in by_hand if not keeper.users(name)]:
        doubt = f"{keeper.called(idle[0])} is attached with no pod, which may be by hand or only for a backup"
        return Withheld(ATTACHED, tuple(idle), why, f"No pod uses {keeper.called(idle[0])}.", doubt=doubt)
    return None


def guarded(keeper: ReplicaKeeper, node: str, policy: DrainPolicy) -> list[str]:
    """The volumes whose replica on this node the policy will not give up as things are."""
    names = sorted(keeper.on_node[node]) if policy is not DrainPolicy.ALWAYS else []
    if policy is DrainPolicy.IF_STOPPED:
        names = list(filter(keeper.is_in_use, names))
    return [name for name in names if policy is DrainPolicy.EVICT_ALL or not keeper.has_safe_copy(name)]


def replica_hold(keeper: ReplicaKeeper, node: str, policy: DrainPolicy) -> Withheld | None:
    names = guarded(keeper, node, policy)
    if names and policy not in EVICTS:
        return _last_replica(keeper, names, policy)
    if stuck := [name for name in names if next(keeper.free_hosts(name), None) is None]:
        return _no_room(keeper, stuck, policy)
    if names:
        return Withheld(EVICTING, tuple(names), "Longhorn is still moving the node's replicas to other nodes")
    return _of_unplaced(keeper, policy) if keeper.unplaced and policy is not DrainPolicy.ALWAYS else None


def _some(keeper: ReplicaKeeper, names: list[str]) -> str:
    more = f" and of {count(len(names) - 1, 'other')}" if len(names) > 1 else ""
    return keeper.called(names[0]) + more


def _last_replica(keeper: ReplicaKeeper, names: list[str], policy: DrainPolicy) -> Withheld:
    why = f"the node has the last healthy replica of {_some(keeper, names)}, so Longhorn keeps its budget"
    detail = f"Its {POLICY} is {policy}, and a replica on a cordoned node does not count."
    return Withheld(LAST_REPLICA, tuple(names), why, detail, by_design=keeper.number_of(names[0]) == 1)


def _no_room(keeper: ReplicaKeeper, names: list[str], policy: DrainPolicy) -> Withheld:
    why = f"Longhorn must first move the node's replica of {_some(keeper, names)}, and no node can take it"
    detail = f"Its {POLICY} is {policy}, and every other open node has a replica already."
    return Withheld(NO_ROOM, tuple(names), why, detail)


def _of_unplaced(keeper: ReplicaKeeper, policy: DrainPolicy) -> Withheld | None:
    """For the volumes whose Replicas the input lacks, only their number can tell."""
    names = [
        name for name in keeper.unplaced if policy is not DrainPolicy.IF_STOPPED or keeper.is_in_use(name)
    ]
    hosts = len(keeper.hosts)
    closed = len(keeper.closed)
    numbers = {name: keeper.number_of(name) or hosts for name in names}
    if names and closed == hosts:
        return _no_room(keeper, names, policy) if policy in EVICTS else _last_replica(keeper, names, policy)
    if policy is DrainPolicy.EVICT_ALL:
        full = [name for name in names if (keeper.number_of(name) or 0) >= hosts]
        return _no_room(keeper, full, policy) if full and not keeper.may_share_node else None
    if policy not in EVICTS and (few := [name for name in names if numbers[name] <= closed]):
        has = f"{keeper.called(few[0])} has only {count(numbers[few[0]], 'replica')}"
        why = "Longhorn keeps its budget if the node has a volume's last healthy replica"
        doubt = f"{has}, and the input does not show on which node: {_SUPPLY}"
        return Withheld(LAST_REPLICA, tuple(few), why, f"{has[0].upper()}{has[1:]}.", doubt=doubt)
    return None
