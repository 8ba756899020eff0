"""Facts about programs that bayplan does not play. The values are in `bayplan.addons.catalog`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from bayplan.apiserver.admission.webhooks.mutations import Mutation
from bayplan.apiserver.admission.webhooks.played import PlayedWebhooks
from bayplan.apiserver.admission.webhooks.request import HookId
from bayplan.objects.meta import Object, api_group
from bayplan.objects.pods import Pod
from bayplan.objects.policy import MutatingWebhook, MutatingWebhookConfiguration

_OFF = frozenset(("false", "disabled", "disable", "off", "no", "none", ""))


def is_off(value: str) -> bool:
    """Whether a label's or an annotation's value turns a feature off."""
    return value.lower() in _OFF


def matches_any(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


class KnownWebhook(Struct, frozen=True, forbid_unknown_fields=True, eq=False):
    """A mutating webhook whose source or docs say when it bears on placement."""

    program: str
    # Patterns for the webhook's name and, where that is not telling, for its configuration's.
    names: tuple[str, ...]
    does: str
    source: str
    configurations: tuple[str, ...] = ("*",)
    # Whether it changes nothing about the placement of a pod that does not opt in.
    otherwise_harmless: bool = False
    # Patterns for the label and annotation keys that turn it on or tune it, and for those that turn it on.
    # A switch has a prefix and a slash.
    opt_ins: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    # Whether a switch counts whatever its value, "false" too.
    by_presence: bool = False
    # It is not harmless beside these kinds or configurations, or to a pod that selects these nodes.
    unless_kinds: tuple[str, ...] = ()
    unless_configurations: tuple[str, ...] = ()
    unless_node_selector: dict[str, str] = {}
    # Whether all that those kinds make it do is add a device, which a workload's own pods show anyway.
    adds_only_devices: bool = False
    # Whether it holds pods back until its controller lets them go, which no running pod shows.
    queues: bool = False

    def is_named(self, configuration: str, webhook: str) -> bool:
        return matches_any(webhook, self.names) and matches_any(configuration, self.configurations)

    def switched_on_by(self, marks: Mapping[str, str]) -> list[str]:
        """The keys, among an object's labels and annotations, that turn it on."""
        patterns = self.switches or self.opt_ins
        return [
            key
            for key, value in marks.items()
            if matches_any(key, patterns) and (self.by_presence or not is_off(value))
        ]


class KindsWithoutPods(Struct, frozen=True, forbid_unknown_fields=True):
    """Custom kinds whose objects make, move and refuse no pod and no node."""

    program: str
    group: str
    kinds: tuple[str, ...]
    source: str


class ForeignKeys(Struct, frozen=True, forbid_unknown_fields=True):
    """Patterns for the labels and annotations that are meant for one program, and for no other's webhook."""

    program: str
    keys: tuple[str, ...]


class ForeignFields(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields that a program writes into objects which another has applied."""

    program: str
    # Patterns for the dotted path of a mapping or a list, and for the keys or the items' names in it.
    at: tuple[str, ...]
    names: tuple[str, ...]
    kinds: tuple[str, ...] = ("*",)
    # If there are any: patterns, of which one must match the object's name, or a label's or annotation's key.
    objects: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()


class ForeignScaler(Struct, frozen=True, forbid_unknown_fields=True):
    """A custom kind whose controller sets the `replicas` of the workload that an object names."""

    program: str
    # As `Kind.group`.
    kind: str
    # The field of its spec that has the workload's name and kind.
    reference: str


class ForeignWriters(Struct, frozen=True, forbid_unknown_fields=True):
    """What programs write into objects that are not their own."""

    fields: tuple[ForeignFields, ...] = ()
    scalers: tuple[ForeignScaler, ...] = ()


class Catalog(Struct, frozen=True):
    """All that is known of other programs' webhooks, kinds and keys."""

    # The lists are long and many questions need none, so each is read on first use.
    webhooks: Callable[[], tuple[KnownWebhook, ...]] = tuple
    without_pods: Callable[[], tuple[KindsWithoutPods, ...]] = tuple
    foreign_keys: Callable[[], tuple[ForeignKeys, ...]] = tuple
    writers: Callable[[], ForeignWriters] = ForeignWriters
    played: tuple[PlayedWebhooks, ...] = ()
    # The custom kinds without a view whose changes an add-on carries over to their pods.
    followed: frozenset[str] = frozenset()
    # The webhooks to leave out, since they are down and fail open.
    passed_over: frozenset[HookId] = frozenset()

    def unplayed(self, configuration: MutatingWebhookConfiguration) -> list[MutatingWebhook]:
        """Those of its webhooks that no add-on plays, and that are not passed over."""
        played = {name for each in self.played for name in each.names_in(configuration)}
        played |= {name for key, name in self.passed_over if key == configuration.key}
        return [each for each in configuration.webhooks if each.name not in played]

    def without_played(self, pod: Pod, mutation: Mutation) -> Mutation:
        """What the webhooks that no add-on plays did to a running pod."""
        for each in self.played:
            mutation = each.without_traces(pod, mutation)
        return mutation

    def webhook(self, configuration: str, name: str) -> KnownWebhook | None:
        return next((each for each in self.webhooks() if each.is_named(configuration, name)), None)

    def is_foreign(self, key: str) -> bool:
        return any(matches_any(key, each.keys) for each in self.foreign_keys())

    def makes_no_pods(self, obj: Object) -> bool:
        group = api_group(obj.api_version)
        return any(
            fnmatchcase(group, each.group) and matches_any(obj.kind, each.kinds)
            for each in self.without_pods()
        )
