"""A loaded cluster, and the points that questions about it start from."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from bayplan.errors import Notice
from bayplan.extensions import Extensions
from bayplan.findings.baseline import Baseline
from bayplan.kubelet import Kubelet
from bayplan.kubelet.allocatable import as_configured
from bayplan.kubelet.config import KubeletConfigs
from bayplan.objects.meta import Object, Origin
from bayplan.progress import announce
from bayplan.scheduler.config import PluginSource, ProvidedProfiles, SchedulerConfig, load_config
from bayplan.simulation.autoscaling.settings import Autoscaling
from bayplan.simulation.loading import load_cluster
from bayplan.simulation.question import Outage, Question
from bayplan.simulation.run import Run
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.versions import Release

if TYPE_CHECKING:
    from bayplan.apiserver.admission.dry_run.replies import Ask, Replies


class Recipe(Struct, frozen=True, eq=False, weakref=True):
    """All that was read. Another machine can make the same cluster of it."""

    objects: list[Object]
    namespace: str
    config: Origin | None
    plugins: tuple[PluginSource, ...]
    kubelets: KubeletConfigs
    notices: list[Notice]
    release: Release
    extensions: Extensions
    # What the real server said of one question, in a dry run.
    replies: Replies | None = None
    autoscaling: Autoscaling = field(default_factory=Autoscaling)


class Dask(NamedTuple):
    """Where a cluster's runs are sent, and the cluster, for those that must stay on this machine."""

    address: str
    cluster: weakref.ref[LoadedCluster]


class LoadedCluster:
    """A cluster's objects, admitted into a world that questions fork and never change.

    It remembers the latest first rest and the latest change, so ask it one question at a time.
    """

    def __init__(self, recipe: Recipe, workers: int | None = 1, dask: str | None = None) -> None:
        self.recipe, self.workers = recipe, workers
        self.dask = None if dask is None else Dask(dask, weakref.ref(self))
        self.namespace, self._notices, kubelets = recipe.namespace, recipe.notices, recipe.kubelets
        announce("Admitting the objects")
        register = partial(as_configured, kubelets) if kubelets.entries else None
        api = load_cluster(
            recipe.objects,
            namespace=recipe.namespace,
            register_node=register,
            release=recipe.release,
            extensions=recipe.extensions,
        )
        world = self.world = World(
            api, _scheduler_config(recipe, recipe.config, api.store), recipe.autoscaling
        )
        world.actor(Kubelet).managers.configure(kubelets)
        self.version_note = " ".join(recipe.release.notes)
        # Only the latest of each: questions come in series that share a seed, and often a change.
        self._baseline: Baseline | None = None
        self._changed: Run | None = None
        self._unplayed: LoadedCluster | None = None

    def scheduler_config(self, origin: Origin | None) -> SchedulerConfig:
        """As the cluster would have it, had it been loaded with this configuration."""
        return _scheduler_config(self.recipe, origin, self.world.store)

    def of(self, recipe: Recipe) -> LoadedCluster:
        """Another cluster, whose runs go where this one's do."""
        return LoadedCluster(recipe, self.workers, self.dask.address if self.dask else None)

    def without_autoscalers(self) -> LoadedCluster:
        """The same cluster, in which nothing adds or removes nodes by itself, not even in its first rest."""
        if not self.recipe.autoscaling.is_played:
            return self
        if self._unplayed is None:
            recipe = replace(self.recipe, autoscaling=Autoscaling(is_played=False))
            self._unplayed = self.of(recipe) if self.world.autoscalers else self._sharing_objects(recipe)
        return self._unplayed

    def _sharing_objects(self, recipe: Recipe) -> LoadedCluster:
        """For a recipe that differs only in what it says of autoscalers, of which the world has none yet."""
        twin = copy.copy(self)
        twin.recipe, twin.world, twin._baseline, twin._changed = recipe, copy.copy(self.world), None, None
        twin.world.autoscaling = recipe.autoscaling
        twin.dask = self.dask and Dask(self.dask.address, weakref.ref(twin))
        return twin

    def rest(self, seed: int) -> Baseline:
        """The baseline for a seed: the cluster, run to rest with no change."""
        latest = self._baseline
        if latest is not None and latest.run.question.seed == seed:
            return latest
        if latest is not None and latest.holds_for_every_seed:
            self._baseline = latest.with_seed(seed)
        else:
            announce("Running the cluster to rest")
            run = Run.seeded(self.world, seed)
            availability = run.world.api.admission.availability
            availability.is_first_rest = True
            run.settle()
            availability.is_first_rest = False
            self._baseline = Baseline(run)
        self._changed = None
        return self._baseline

    def play(self, question: Question) -> tuple[Baseline, Run]:
        """Play a question from its baseline. Later questions may share the run, so do not change it."""
        baseline = self.rest(question.seed)
        if question.changes_nothing:
            return baseline, baseline.run
        if question.change is None:
            run = self._start(baseline, question)
        else:
            if self._changed is None or self._changed.question.change is not question.change:
                announce("Playing the change")
                changed = self._start(baseline, question)
                changed.make(question.change, self.namespace)
                self._changed = changed
            run = (
                self._changed
                if self._changed.question is question and not question.action
                else self._changed.fork(question)
            )
        if question.action is not None:
            announce("Losing the nodes" if isinstance(question.action, Outage) else "Draining")
            run.act(question.action)
        return baseline, run

    def _start(self, baseline: Baseline, question: Question, ask: Ask | None = None) -> Run:
        run = Run(baseline.run.world, question)
        if self.recipe.replies is not None:
            from bayplan.apiserver.admission.dry_run.replies import ServerReplies

            api = run.world.api
            api.admission.replies = ServerReplies(self.recipe.replies, api.store, api.ledger, ask)
        return run

    def after_asking(self, ask: Ask, question: Question) -> LoadedCluster:
        """The same cluster, with the server's replies to the requests that a run of the question makes.

        Its runs stay on this machine, since a reply holds values that a Dask cluster is not sent.
        """
        baseline, twin = self.rest(question.seed), copy.copy(self)
        twin.recipe, twin.dask, twin._changed = replace(self.recipe, replies={}), None, None
        run = twin._start(baseline, question, ask)
        if question.change is not None:
            run.make(question.change, self.namespace)
        if question.action is not None:
            run.fork(question).act(question.action)
        return twin

    def warnings(
        self, run: Run, more: Iterable[Notice], unused: Iterable[str] | None = None
    ) -> tuple[Notice, ...]:
        """All warnings of one answer, each once. `unused` names the plugins that no profile enables."""
        unused = self.world.scheduler.config.unused if unused is None else unused
        idle = (Notice(f"the plugin {name} is not enabled by --config") for name in unused)
        of_run = *run.world.api.notices, *run.world.actor(Kubelet).managers.notices()
        return tuple(dict.fromkeys((*self._notices, *idle, *more, *of_run)))


def _scheduler_config(recipe: Recipe, origin: Origin | None, store: Store) -> SchedulerConfig:
    providers = recipe.extensions.of(ProvidedProfiles)
    provided = (
        it for each in providers for it in each.configurations(store, is_overridden=origin is not None)
    )
    return load_config(origin, recipe.plugins, recipe.release, provided)
