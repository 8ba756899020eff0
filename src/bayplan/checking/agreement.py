"""bayplan, checked against what the cluster itself has recorded. It shows what is not modelled."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bayplan.apiserver import ApiServer
from bayplan.apiserver.admission.webhooks.examples import current_maker
from bayplan.checking.scope import Scope
from bayplan.controllers.workloads.pod_controller import new_pod
from bayplan.engine.cluster import LoadedCluster
from bayplan.objects.meta import find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.quantity import readable
from bayplan.objects.resources import pod_requests
from bayplan.objects.workloads import DaemonSet
from bayplan.results.check import Agreement, Disagreement
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import subject_of
from bayplan.simulation.world import World

_COUNTS = re.compile(
    r"0/\d+ nodes are available: (.*?)\.?(?: no new claims to deallocate,)?(?: preemption: .*)?"
)
# The same reason in the words of several releases, which a pod may have waited through.
_TAINT = re.compile(r"node\(s\) had (untolerated )?taint.*")
# Pods times nodes.
_MOST_JUDGED = 1_000_000


class _Compared(NamedTuple):
    """One pod. It agrees if both are empty."""

    pod: Pod
    recorded: str = ""
    modelled: str = ""


def agreement_of(cluster: LoadedCluster, scope: Scope) -> Agreement:
    run = Run.seeded(cluster.world, 0)
    run.world.run_frozen()
    store = run.world.store
    pods = [pod for pod in store.all(Pod) if pod.from_cluster and pod.active]
    if not scope.is_whole:
        pods = [pod for pod in pods if scope.holds(store, subject_of(store, pod))]
    pending, running = list(_pending(run.world, pods)), list(_running(run.world.api, pods))
    differing = Counter(
        (subject_of(store, pod).ref, recorded, modelled)
        for pod, recorded, modelled in (*pending, *running)
        if recorded or modelled
    )
    return Agreement(
        len(pending),
        sum(not each.recorded for each in pending),
        len(running),
        sum(not each.recorded for each in running),
        tuple(Disagreement(ref, number, *texts) for (ref, *texts), number in differing.items()),
    )


def _pending(world: World, pods: list[Pod]) -> Iterator[_Compared]:
    """The counts of nodes are not compared, as the message is from the scheduler's last attempt."""
    judged, seen = 0, set[int]()
    for pod in pods:
        said = None if pod.spec.node_name else find_condition(pod.status.conditions, "PodScheduled")
        is_played = pod.spec.scheduler_name in world.scheduler.config.profiles
        if not (said and said.reason == "Unschedulable" and is_played and _reasons(said.message)):
            continue
        judgement = world.judge_as_kube_scheduler(pod)
        if _reasons(said.message) == _reasons(judgement.message or ""):
            yield _Compared(pod)
        else:
            fits = f"It fits on {judgement.feasible[0]}." if judgement.feasible else "It is not scheduled."
            yield _Compared(pod, _gist(said.message), _gist(judgement.message or fits))
        judged += 0 if id(judgement) in seen else len(judgement.rejected)
        seen.add(id(judgement))
        if judged > _MOST_JUDGED:
            return


def _gist(message: str) -> str:
    return message.partition(" preemption: ")[0].removesuffix(" no new claims to deallocate,")


def _reasons(message: str) -> set[str]:
    if (found := _COUNTS.fullmatch(message)) is None:
        return set()
    parts = re.split(r"(?:^|, )\d+ ", found[1])
    return {_TAINT.sub("taint", part).rstrip(". ") for part in parts if part}


def _running(api: ApiServer, pods: list[Pod]) -> Iterator[_Compared]:
    """A pod that was resized in place, or whose template admission now refuses, shows nothing."""
    made: dict[str, dict[str, str] | None] = {}
    for pod in pods:
        maker = current_maker(api.store, pod) if pod.status.phase == "Running" else None
        if maker is None or pod.metadata.generation > 1:
            continue
        # A DaemonSet ties each pod to its node.
        with_affinity = not isinstance(maker, DaemonSet)
        if (uid := maker.metadata.uid) not in made:
            given = new_pod(maker, maker.spec.template)
            mutated = api.admission.mutated_pod(given, api.new_metadata(given))
            made[uid] = None if mutated is None else _outline(mutated, with_affinity)
        if (modelled := made[uid]) is None:
            continue
        recorded = _outline(pod, with_affinity)
        topics = [topic for topic in recorded if recorded[topic] != modelled[topic]]
        texts = ("; ".join(f"{it}: {side[it] or 'none'}" for it in topics) for side in (recorded, modelled))
        yield _Compared(pod, *texts)


def _outline(pod: Pod, with_affinity: bool) -> dict[str, str]:
    """What decides where a pod may run, in words."""
    spec = pod.spec
    amounts = sorted((name, amount) for name, amount in pod_requests(spec).items() if amount)
    # The control plane adds these, by its own flags.
    tolerations = (each for each in spec.tolerations if not each.key.startswith("node.kubernetes.io/"))
    return {
        "containers": ", ".join(sorted(each.name for each in (*spec.init_containers, *spec.containers))),
        "requests": ", ".join(f"{name} {readable(name, amount)}" for name, amount in amounts),
        "nodeSelector": ", ".join(f"{key}={value}" for key, value in sorted(spec.node_selector.items())),
        "node affinity": str(spec.affinity.node_affinity.required or "") if with_affinity else "",
        "tolerations": ", ".join(sorted({each.key or "all" for each in tolerations})),
        "priority": str(pod.priority),
        "scheduler": spec.scheduler_name,
    }
