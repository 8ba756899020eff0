"""The nodes that must stay whether or not their pods would fit elsewhere.

The annotations are those of the node autoscalers. All count on every cluster, since they say
what the owner of a pod or a node wants, whichever program removes nodes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.objects.meanings import ProtectingAnnotation, meanings
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.objects.syntax.durations import parse_duration
from bayplan.simulation.world import World
from bayplan.snapshot.digests import holds_digests
from bayplan.store import Store
from bayplan.wording import count, duration

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class _Protection(NamedTuple):
    holder: Node | Pod
    # What follows "is annotated".
    words: str
    # False if a snapshot hides the value.
    certain: bool = True


class Protections:
    """Says why a node stays. `loaded` is the input, and `deleted` the refs that the change deletes."""

    def __init__(self, loaded: World, deleted: Collection[str]) -> None:
        self._loaded, self._deleted = loaded, frozenset(deleted)

    def reason(self, store: Store, node: Node) -> str:
        """A sentence, or nothing if the node may be tried."""
        if any(label in node.metadata.labels for label in _CONTROL_PLANE):
            return "It is a control-plane node."
        found = [each for rule in meanings().node_protections if (each := self._protection(rule, node))]
        for pod in self._pods(store, node):
            rules = (
                rule
                for rule in meanings().pod_protections
                if rule.on_node_bound_pods or not belongs_to_node(pod)
            )
            found += [each for rule in rules if (each := self._protection(rule, pod))]
        if not found:
            return ""
        # The first that is certain, or else the first.
        holder, words, _ = max(found, key=lambda each: each.certain)
        pods = {each.holder.key for each in found if each.certain and each.holder is not node}
        if holder is node:
            reason, noun = f"It is annotated {words}.", "protected pod"
        else:
            reason, noun = f"Its pod {holder.key} is annotated {words}.", "more such pod"
            pods.discard(holder.key)
        if pods:
            reason += f" It has {count(len(pods), noun)}."
        return reason

    def _pods(self, store: Store, node: Node) -> Iterator[Pod]:
        """Those that are neither finished nor terminating, by name.

        A replay lets a Job's pod finish after a guessed time. It is still running when the user removes the
        node, so it is taken from the input.
        """
        pods = {pod.key: pod for pod in store.pods_on(node.key) if pod.active}
        for pod in self._loaded.store.pods_on(node.key):
            owner = pod.metadata.controller
            if pod.active and owner is not None and owner.kind == "Job" and pod.ref not in self._deleted:
                pods.setdefault(pod.key, pod)
        return (pods[key] for key in sorted(pods))

    def _protection(self, rule: ProtectingAnnotation, obj: Node | Pod) -> _Protection | None:
        value = obj.metadata.annotations.get(rule.key)
        if value is None:
            return None
        if value in rule.values:
            return _Protection(obj, f'{rule.key}: "{value}"')
        if holds_digests({rule.key: value}):
            mend = f"take a new one with --keep-annotation {rule.key}"
            return _Protection(obj, f"{rule.key}, and the snapshot hides the value: {mend}", certain=False)
        if rule.timed and isinstance(obj, Pod) and (seconds := _seconds(value)) > 0:
            # The input's clock, so that no protection runs out in time that only the replay has spent.
            started = obj.status.start_time
            left = seconds - (max(self._loaded.clock.since(started), 0) if started else 0)
            if left > 0:
                return _Protection(obj, f'{rule.key}: "{value}", of which {duration(left)} is left')
        return None


def _seconds(value: str) -> float:
    """How long an annotation's value protects: not at all, if it is no duration."""
    try:
        return parse_duration(value)
    except ValueError:
        return 0
