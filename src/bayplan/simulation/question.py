"""A question as a plain value: it can be altered with `replace`, pickled, and played again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver.server import Cascade
from bayplan.manifests.origins import template_of
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.selectors import LabelSelector
from bayplan.objects.workloads import scaled
from bayplan.simulation.nodes.joining import Joining


class Patch(NamedTuple):
    """`kubectl patch`: the object as the user named it, and a merge patch or a JSON patch."""

    reference: str
    content: object


class Delivery(Struct, frozen=True):
    """What the user says, or the input shows, of how a change's manifests are shipped."""

    # kubectl's flags.
    server_side: bool = False
    force_conflicts: bool = False
    field_manager: str = ""
    prune: LabelSelector | None = None
    # kubectl's -l, with or without --prune. The manifests that it leaves out are not in the change.
    selector: LabelSelector | None = None
    # The manifests that were shipped before, as `helm get manifest` prints them. None if they are not given.
    previous: tuple[Object, ...] | None = None
    # The name of the Helm release, if it is given.
    release: str = ""
    # Whether the manifests are a whole chart, as the user's own helm rendered it.
    is_chart: bool = False
    # The major version of that helm, or 0.
    helm_major: int = 0
    # By a manifest's kind and name: the template that its `# Source:` comment names.
    templates: dict[tuple[str, str], str] = {}
    # By a workload's kind and name: the annotations of its pods that are checksums of a random value, which a
    # chart's `lookup` may keep. Its manifest has been given the live ones.
    kept_checksums: dict[tuple[str, str], tuple[str, ...]] = {}
    # What rendering the manifests without the cluster takes for granted, as sentences.
    assumptions: tuple[str, ...] = ()


class Change(Struct, frozen=True):
    """What the user does to objects. Its parts are made in this order, before any controller reacts."""

    objects: tuple[Object, ...] = ()
    patches: tuple[Patch, ...] = ()
    deletes: tuple[str, ...] = ()
    cascade: Cascade = "background"
    hpa_max: bool = False
    # Nodes that `size` adds. They are there before the rest is made.
    joining: tuple[Joining, ...] = ()
    delivery: Delivery = Delivery()
    # `kubectl rollout restart`, which follows the patches.
    restarts: tuple[str, ...] = ()
    # From a fix: a group's name and how many nodes it may gain, as with --max.
    most_added: tuple[tuple[str, int], ...] = ()
    # The workloads, or their autoscalers, for which `hpa_max` holds although it is not set.
    hpa_max_for: tuple[str, ...] = ()
    # The refs of pods that are deleted to be made again. If one has been replaced by then, a sibling is.
    remakes: tuple[str, ...] = ()
    # A further change, which is made once this one has come to rest.
    then: Change | None = None

    def with_manifests(self, more: Sequence[Object]) -> Change:
        """With these after its own, and the templates that they name."""
        named = {(obj.kind, obj.metadata.name): name for obj in more if (name := template_of(obj))}
        delivery = replace(self.delivery, templates=self.delivery.templates | named)
        return replace(self, objects=(*self.objects, *more), delivery=delivery)


class Nodes(Struct, frozen=True):
    """The nodes that an action is on. They are looked up only after the change, which may add or relabel
    some.
    """

    names: tuple[str, ...] = ()
    selector: LabelSelector | None = None


class DrainOptions(Struct, frozen=True):
    """kubectl's flags, with its defaults."""

    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    disable_eviction: bool = False
    pod_selector: LabelSelector | None = None
    # Seconds. Below zero, each pod has its own.
    grace_period: int = -1
    # Seconds for each node. Zero waits for ever.
    timeout: float = 0
    # Seconds past its deletion timestamp after which a pod is not waited for. Zero waits for ever.
    skip_wait_for_delete_timeout: int = 0


class Drain(Struct, frozen=True):
    """`kubectl drain` of each node in turn. If it is `rolling`, each is then replaced, as in an upgrade.

    With `reboot`, the nodes go down and come back, and none is replaced.
    """

    nodes: Nodes
    options: DrainOptions
    rolling: bool = False
    surge: int = 0
    new_node: Node | None = None
    reboot: bool = False
    # How many nodes a rolling one takes at a time: a count, or a percentage such as "25%".
    max_unavailable: int | str = 1

    def at_once(self, nodes: int) -> int:
        """`max_unavailable` for so many nodes. A percentage is rounded down, but not to 0."""
        return max(1, min(nodes, scaled(self.max_unavailable, nodes, round_up=False)))


class Outage(Struct, frozen=True):
    """Nodes that die at one moment, or are `deleted`, or shut down if it is `graceful`."""

    nodes: Nodes
    deleted: bool = False
    graceful: bool = False
    # Whether someone gives them the taint of that name, once they are not ready.
    out_of_service: bool = False
    # With --each: the label of which the nodes have one value.
    chosen_by: str = ""


class Question(Struct, frozen=True):
    """A change, an action on nodes, both or neither, and how to play and judge them."""

    change: Change | None = None
    # What follows once the change has come to rest.
    action: Drain | Outage | None = None
    strict: bool = False
    seed: int = 0
    # What --assume-harmless names.
    harmless: tuple[str, ...] = ()
    # Only for `size`: the old findings that block too, as ref and code.
    owed: frozenset[tuple[str, str]] | None = None
    # From --min-ready: a workload's ref, and the fewest ready pods that the action may leave it.
    floors: tuple[tuple[str, int], ...] = ()

    @property
    def changes_nothing(self) -> bool:
        return self.change is None and self.action is None
