"""`load`, and the `Cluster` that it returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from bayplan import addons, manifests
from bayplan.api.public import public
from bayplan.engine.cluster import LoadedCluster, Recipe
from bayplan.engine.dating import dump_of
from bayplan.engine.inputs import Input, Inputs, as_list, read
from bayplan.engine.release import find_release, read_options
from bayplan.errors import InputError, Notice
from bayplan.kubelet.sources import KubeletSources, read_configs
from bayplan.objects.nodes import Node
from bayplan.scheduler.config import PluginSource, load_config
from bayplan.snapshot.opening import opened

if TYPE_CHECKING:
    from bayplan.addons.operators.table import Table
    from bayplan.apiserver.admission.dry_run.replies import Ask
    from bayplan.engine.pools import PoolValues
    from bayplan.store import Store

MAX_WORKERS = 256


class RealServer(Protocol):
    """The API server that a live cluster was read from."""

    def asking(self, cluster: Store, notices: list[Notice]) -> AbstractContextManager[Ask]:
        """A connection for the dry runs of one question."""


class Cluster:
    """What `load` returns. No question changes it, so ask as many as you like, one at a time."""

    def __init__(self, loaded: LoadedCluster) -> None:
        self._loaded = loaded
        self._dump = dump_of(loaded.world.api)
        self._server: RealServer | None = None


def operator_tables(sources: Inputs | tuple[Table, ...]) -> tuple[Table, ...]:
    """Read before the cluster is, as they add to the kinds that are fetched and kept. Raises `InputError`."""
    if not sources and not isinstance(sources, str | Mapping):
        return ()
    from bayplan.addons.operators.table import read_tables

    addons.install_kinds()
    return read_tables(sources if isinstance(sources, tuple) else as_list(sources))


@public
def load(
    *sources: Inputs,
    namespace: str = "default",
    config: Input | None = None,
    kubelet_config: KubeletSources = (),
    kubernetes_version: str | None = None,
    feature_gates: str | Iterable[str] | Mapping[str, bool] = (),
    plugins: Iterable[PluginSource] = (),
    pool: Inputs = (),
    maximum: PoolValues = (),
    instance_types: Inputs = (),
    operator: Inputs | tuple[Table, ...] = (),
    workers: int | None = 1,
    dask: str | None = None,
) -> Cluster:
    """Read what exists, from files, folders, "-" for standard input, or objects as dicts.

    `namespace` is for objects and names that give none. `config` is a KubeSchedulerConfiguration.
    `kubelet_config` is a KubeletConfiguration, or a list of them; `SELECTOR:FILE` is for some nodes only.
    `kubernetes_version`, such as "1.33", is played in place of the cluster's own. `feature_gates` are a dict,
    or texts such as "ImageVolume=true".
    `pool` holds a Node of each autoscaled group whose shape the cluster does not show, and `maximum` says by
    group how many nodes it may gain. `instance_types` are as a cloud's CLI prints them.
    `operator` is a table of what an operator copies from its custom resources into pods, or a list of them.
    `plugins` are classes, or `module:Class`. Independent runs go to `workers` processes, to as many as seem
    worth it with None, or to the Dask scheduler at `dask`. A snapshot's key is taken from FILE.key or from
    BAYPLAN_SNAPSHOT_KEY. Raises `InputError`.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"{workers:,} workers cannot be started", mend=f"Ask for 1 to {MAX_WORKERS}.")
    extensions = addons.install(operator_tables(operator))
    origin = None if config is None else manifests.read_document(config)
    given = (plugins,) if isinstance(plugins, str | type) else tuple(plugins)
    asked = read_options(kubernetes_version, feature_gates)
    # A mistake in it is reported before a large cluster is read.
    load_config(origin, given)
    objects, notices = read([each for source in sources for each in as_list(source)], "the cluster")
    objects, of_snapshot = opened(objects)
    release = find_release(objects, asked, has_config=origin is not None)
    kubelets = read_configs(kubelet_config, release, (obj for obj in objects if type(obj) is Node))
    recipe = Recipe(objects, namespace, origin, given, kubelets, notices + of_snapshot, release, extensions)
    if not (pool or maximum or instance_types):
        return Cluster(LoadedCluster(recipe, workers, dask))
    from bayplan.api.autoscaling import check_pools, read_autoscaling

    pools, types = as_list(pool), as_list(instance_types)
    autoscaling = read_autoscaling(objects, kubelets, pools, maximum, types, recipe.notices)
    loaded = LoadedCluster(replace(recipe, autoscaling=autoscaling), workers, dask)
    check_pools(loaded.world)
    return Cluster(loaded)
