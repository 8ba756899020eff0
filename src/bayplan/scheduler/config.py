"""A KubeSchedulerConfiguration, read as kube-scheduler reads it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct

from bayplan.errors import InputError
from bayplan.objects.codec import convert
from bayplan.objects.meta import Derived, Document, Origin, Path
from bayplan.objects.pods import DEFAULT_SCHEDULER
from bayplan.scheduler.framework import Args, Plugin
from bayplan.scheduler.plugins.coscheduling import Coscheduling
from bayplan.scheduler.profile import FilterStep, Profile
from bayplan.scheduler.registry import BUILT_IN
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown
from bayplan.versions import DEFAULT_RELEASE, Release

T = TypeVar("T")
# A class, or `module:Class`.
PluginSource = str | type[Plugin]
Percentage = Annotated[int, msgspec.Meta(ge=0, le=100)]

_API_VERSION, _KIND = "kubescheduler.config.k8s.io/v1", "KubeSchedulerConfiguration"
# The extension points that are modelled, with the method of a plugin that serves there.
_METHODS = {
    "preEnqueue": "pre_enqueue",
    "preFilter": "pre_filter",
    "filter": "pre_filter",
    "postFilter": "post_filter",
    "preScore": "pre_score",
    "score": "pre_score",
}
_POINTS = (*_METHODS, "multiPoint", "queueSort", "reserve", "permit", "preBind", "bind", "postBind")
# Upstream's filters and scores that fail, or change, without their own earlier step.
_NEED_PREPARING = {
    ("filter", "preFilter"): (
        "NodePorts NodeResourcesFit VolumeRestrictions VolumeBinding PodTopologySpread InterPodAffinity"
        " DynamicResources"
    ),
    (
        "score",
        "preScore",
    ): "TaintToleration PodTopologySpread InterPodAffinity NodeResourcesBalancedAllocation",
}


class _PluginEntry(Args, frozen=True):
    name: str
    # Zero stands for one.
    weight: Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)] = 0


class _PluginSet(Args, frozen=True):
    enabled: tuple[_PluginEntry, ...] = ()
    disabled: tuple[_PluginEntry, ...] = ()

    def disables(self, name: str) -> bool:
        return any(entry.name in (name, "*") for entry in self.disabled)


class _PluginConfig(Args, frozen=True):
    name: str
    args: dict[str, Any] = {}


class _Profile(Args, frozen=True):
    scheduler_name: str = ""
    percentage_of_nodes_to_score: Percentage | None = None
    plugins: dict[str, _PluginSet] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()


class _Configuration(Args, frozen=True):
    api_version: str = _API_VERSION
    kind: str = _KIND
    profiles: tuple[_Profile, ...] = ()
    percentage_of_nodes_to_score: Percentage = 0
    extenders: tuple[dict[str, Any], ...] = ()
    # These concern the process, not its decisions.
    parallelism: Any = None
    leader_election: Any = None
    client_connection: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None
    pod_initial_backoff_seconds: Any = None
    pod_max_backoff_seconds: Any = None
    delay_cache_until_active: Any = None


class SchedulerConfig(Struct, frozen=True):
    """All that sets one kube-scheduler apart from another: its profiles, by name, and its release."""

    profiles: dict[str, Profile]
    # The names of the plugins that were given, and that no profile enables.
    unused: tuple[str, ...]
    release: Release
    # Whether the user gave a configuration.
    is_given: bool = False
    # The names of the profiles that the cluster's provider runs, and that the user has not replaced.
    provided: frozenset[str] = frozenset()

    @property
    def coschedules(self) -> bool:
        """Whether any profile enables the Coscheduling plugin."""
        profiles = self.profiles.values()
        return any(isinstance(plugin, Coscheduling) for each in profiles for plugin in each.pre_filters)

    @property
    def not_modelled(self) -> list[Unknown]:
        return list(
            dict.fromkeys(unknown for profile in self.profiles.values() for unknown in profile.unknowns)
        )


class ProvidedProfiles:
    """How an add-on brings the profiles that a managed control plane runs."""

    def configurations(self, store: Store, *, is_overridden: bool) -> Iterable[Origin]:
        """Valid configurations, for the cluster as it was loaded. `is_overridden` if the user gave one."""
        raise NotImplementedError


def configuration_of(*profiles: Document) -> Origin:
    return Derived({"apiVersion": _API_VERSION, "kind": _KIND, "profiles": list(profiles)})


def load_config(
    origin: Origin | None = None,
    plugins: Iterable[PluginSource] = (),
    release: Release = DEFAULT_RELEASE,
    provided: Iterable[Origin] = (),
) -> SchedulerConfig:
    """Read a configuration, or with no document take the release's defaults. Raises InputError.

    `plugins` are the user's own. A `provided` profile replaces the default one of its name, and yields to the
    user's.
    """
    release = release.of_scheduler
    own = _ConfigReader(origin or configuration_of(), plugins, release).config()
    others: dict[str, Profile] = {}
    for each in provided:
        others = _ConfigReader(each, (), release).config().profiles | others
    if origin is not None:
        others = {name: profile for name, profile in others.items() if name not in own.profiles}
    return SchedulerConfig(own.profiles | others, own.unused, release, origin is not None, frozenset(others))


class _ConfigReader:
    def __init__(self, origin: Origin, plugins: Iterable[PluginSource], release: Release) -> None:
        self._origin, self._release = origin, release
        self._given: dict[str, type[Plugin]] = {}
        self._enabled: set[str] = set()
        for source in plugins:
            from bayplan.scheduler.custom import import_plugin

            kind = import_plugin(source)
            if kind.name in BUILT_IN or self._given.setdefault(kind.name, kind) is not kind:
                raise InputError(f"two plugins are named {kind.name}", mend="Give yours another `name`.")

    def _error(self, problem: str, path: Path, mend: str) -> InputError:
        return InputError(problem, self._origin.source(path), mend)

    def _read(self, value: object, wanted: type[T], path: Path) -> T:
        try:
            return convert(value, wanted)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            path += tuple(
                int(index) if index else name for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", place)
            )
            where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
            if unknown := re.search("unknown field `(.*)`", problem):
                path += (unknown[1],)
            mend = "kube-scheduler would refuse this too; see the reference of KubeSchedulerConfiguration."
            raise self._error(f"{where}: {problem}" if where else problem, path, mend) from None

    def config(self) -> SchedulerConfig:
        document = self._origin.document()
        for field, wanted in ("kind", _KIND), ("apiVersion", _API_VERSION):
            if document.get(field) != wanted:
                problem = f"a scheduler configuration needs `{field}: {wanted}`, not {document.get(field)!r}"
                mend = "Give the file that kube-scheduler's --config takes."
                kubelet = document.get("kind") == "KubeletConfiguration"
                raise self._error(problem, (field,), "Give it to --kubelet-config." if kubelet else mend)
        written = self._read(document, _Configuration, ())
        profiles: dict[str, Profile] = {}
        for place, each in enumerate(written.profiles or (_Profile(),)):
            name = each.scheduler_name or (DEFAULT_SCHEDULER if len(written.profiles) < 2 else "")
            if not name or name in profiles:
                raise self._error(
                    "each profile needs its own name", ("profiles", place), "Set `schedulerName`."
                )
            profiles[name] = self._profile(name, each, written, ("profiles", place))
        return SchedulerConfig(profiles, tuple(sorted(self._given.keys() - self._enabled)), self._release)

    def _profile(self, name: str, written: _Profile, whole: _Configuration, path: Path) -> Profile:
        self._check_names(written, path)
        multi_point = written.plugins.get("multiPoint", _PluginSet())
        everywhere = _merge_with_defaults(multi_point, self._release.default_plugins)
        named = [*everywhere, *(entry.name for each in written.plugins.values() for entry in each.enabled)]
        made = {each: plugin for each in dict.fromkeys(named) if (plugin := self._make(each, written, path))}
        self._enabled |= made.keys()
        at = {point: _at_point(point, written, everywhere, made) for point in _METHODS}
        unknowns = [
            Unknown(
                f"Plugin/{each}",
                f"the profile {name} enables it, and bayplan does not have it",
                Cause.SCHEDULER_PART,
            )
            for each in dict.fromkeys(named)
            if each not in made
        ]
        # An extender's URL may hold a password, so it goes by its place.
        unknowns += [
            Unknown(f"Extender/{n}", "extenders are not called", Cause.SCHEDULER_PART)
            for n in range(len(whole.extenders))
        ]
        unknowns += [
            Unknown(
                f"Plugin/{each}",
                f"the profile {name} runs it at {point} without {earlier}",
                Cause.SCHEDULER_PART,
            )
            for (point, earlier), names in _NEED_PREPARING.items()
            for each in names.split()
            if each in at[point] and each not in at[earlier]
        ]
        percentage = written.percentage_of_nodes_to_score
        return Profile(
            gatekeepers=tuple(made[each] for each in at["preEnqueue"]),
            filters=tuple(
                FilterStep(made[each], each in at["preFilter"], each in at["filter"])
                for each in at["filter"] | at["preFilter"]
            ),
            pre_filters=tuple(made[each] for each in at["preFilter"]),
            post_filters=tuple(made[each] for each in at["postFilter"]),
            scores=tuple((made[each], weight or 1) for each, weight in at["score"].items()),
            pre_scores=tuple(made[each] for each in at["preScore"]),
            percentage_of_nodes_to_score=whole.percentage_of_nodes_to_score
            if percentage is None
            else percentage,
            unknowns=tuple(unknowns),
            each_pod_alone=any(each not in BUILT_IN and not made[each].serves_equal_pods for each in made),
            has_own_plugins=any(each not in BUILT_IN for each in made),
        )

    def _check_names(self, written: _Profile, path: Path) -> None:
        for point, plugins in written.plugins.items():
            if point not in _POINTS:
                (nearest,) = difflib.get_close_matches(point, _POINTS, 1, 0)
                place = (*path, "plugins", point)
                raise self._error(f"{point!r} is not an extension point", place, f"Did you mean `{nearest}`?")
            if len({entry.name for entry in plugins.enabled}) < len(plugins.enabled):
                raise self._error("a plugin is enabled twice", (*path, "plugins", point), "Keep one entry.")
        if len({each.name for each in written.plugin_config}) < len(written.plugin_config):
            raise self._error(
                "a plugin is configured twice", (*path, "pluginConfig"), "Merge the two entries."
            )

    def _make(self, name: str, written: _Profile, path: Path) -> Plugin | None:
        given: dict[str, Any] = {}
        for place, each in enumerate(written.plugin_config):
            if each.name == name:
                given = {key: value for key, value in each.args.items() if key not in ("apiVersion", "kind")}
                path = (*path, "pluginConfig", place, "args")
        if kind := BUILT_IN.get(name):
            return kind(self._read(given, kind.Args, path))
        from bayplan.scheduler.custom import Guarded, installed_plugin

        kind = self._given.get(name) or installed_plugin(name)
        return None if kind is None else Guarded(name, kind, self._read(given, kind.Args, path))


def _merge_with_defaults(written: _PluginSet, defaults: Mapping[str, int]) -> dict[str, int]:
    """Name → weight. A default plugin that is enabled again keeps its place."""
    kept = {name: weight for name, weight in defaults.items() if not written.disables(name)}
    return kept | {entry.name: entry.weight for entry in written.enabled}


def _at_point(
    point: str, profile: _Profile, everywhere: dict[str, int], made: dict[str, Plugin]
) -> dict[str, int]:
    """Name → weight: first those that the point sets anew, then those it inherits, then those it adds."""
    written, method = profile.plugins.get(point, _PluginSet()), _METHODS[point]
    inherited = {name: weight for name, weight in everywhere.items() if not written.disables(name)}
    own = {entry.name: entry.weight for entry in written.enabled}
    ordered = {name: weight for name, weight in own.items() if name in inherited} | inherited | own
    serving = (name for name in made if made[name].serves(method))
    return {name: ordered[name] for name in filter(set(serving).__contains__, ordered)}
