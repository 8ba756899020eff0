"""AKS's scheduler profiles, which its SchedulerConfiguration named `upstream` holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from bayplan.addons.managed_schedulers.views import SchedulerConfiguration
from bayplan.errors import InputError
from bayplan.findings.checks import Check
from bayplan.manifests import parse_value
from bayplan.objects.meta import Derived, Object, Origin
from bayplan.objects.pods import Pod
from bayplan.results.problems import Problem
from bayplan.scheduler.config import ProvidedProfiles, configuration_of, load_config
from bayplan.simulation.run import Run
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.unknowns import Cause, Unknown

_NAME = "upstream"
_REF = f"SchedulerConfiguration/{_NAME}"
# AKS keeps this profile, for its own add-ons, out of its users' reach.
_SYSTEM = configuration_of({"schedulerName": "aks-system"})


@lru_cache(maxsize=8)
def _read(raw_config: str) -> Origin | None:
    """None if kube-scheduler would refuse it."""
    try:
        document = parse_value(raw_config, "rawConfig")
        if not isinstance(document, dict):
            return None
        load_config(origin := Derived(document))
    except InputError:
        return None
    return origin


def _loaded(store: Store) -> SchedulerConfiguration | None:
    """As it was before any change."""
    found = (obj for obj in reversed(store.gaps.loaded) if type(obj) is SchedulerConfiguration)
    return next((obj for obj in found if obj.key == _NAME), None)


class AksProfiles(ProvidedProfiles):
    def configurations(self, store: Store, *, is_overridden: bool) -> Iterator[Origin]:
        found = store.get(SchedulerConfiguration, _NAME)
        if found and not is_overridden and (config := _read(found.spec.raw_config)):
            yield config
        if found or any(pod.spec.scheduler_name == "aks-system" for pod in store.gaps.loaded_of(Pod)):
            yield _SYSTEM


class AksCheck(Check):
    partly_played = (SchedulerConfiguration,)

    def why_not_modelled(self, store: Store, obj: Object) -> str:
        assert isinstance(obj, SchedulerConfiguration)
        if obj.key != _NAME:
            return f"AKS reads only the one that is named {_NAME}"
        if _read(obj.spec.raw_config) is None:
            return "its rawConfig is no valid configuration; give the one in force to --config"
        return ""

    def unknowns(self, world: World, written: Sequence[Object], made: Sequence[Pod]) -> Iterator[Unknown]:
        config, now = world.scheduler.config, world.store.get(SchedulerConfiguration, _NAME)
        if config.is_given or not (made or any(obj.ref == _REF for obj in written if now)):
            return
        if now is None and "aks-system" not in config.provided:
            return
        before = _loaded(world.store)
        if now and (reason := self.why_not_modelled(world.store, now)):
            yield Unknown(_REF, reason, Cause.SCHEDULER_PART)
        elif (now and now.spec) != (before and before.spec):
            reason = "a change of the scheduler's profiles is not played; give the new ones to --config"
            yield Unknown(_REF, reason, Cause.SCHEDULER_PART)

    def assumptions(self, run: Run, problems: Sequence[Problem]) -> Iterator[str]:
        found = run.before.store.get(SchedulerConfiguration, _NAME)
        if (
            found
            and run.journal.last
            and not run.world.scheduler.config.is_given
            and _read(found.spec.raw_config)
        ):
            yield f"The scheduler runs the profiles of {_REF}."
