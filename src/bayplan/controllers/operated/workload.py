"""What findings, fixes and reports may ask of an `Operated` resource."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.apiserver.whole_pods import whole_pod
from bayplan.controllers.operated.habits import Tie, blueprint, reuses_name
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.controllers.operated.resources import Operated, operated_pods
from bayplan.controllers.workloads.kinds import Actors, WorkloadKind
from bayplan.controllers.workloads.progress import Progress, refused_without_end
from bayplan.objects.codec import document_of, to_builtins
from bayplan.objects.meta import Document
from bayplan.objects.pods import Pod
from bayplan.store import Store


def with_template(world: Actors, resource: Operated, sample: Pod | None) -> Document:
    """Its document, with one of its pods at `spec.template`, where remedies look for a workload's."""
    places = world.actor(PodKeeper).places(resource)
    place = next((each for each in places if sample and each.pod.key == sample.key), next(iter(places), None))
    pod = Pod() if place is None else place.wanted or blueprint(place.pod, place.tie)
    whole, document = whole_pod(pod) or to_builtins(pod), document_of(resource)
    template = {"metadata": {"labels": dict(pod.metadata.labels)}, "spec": whole.get("spec") or {}}
    spec = document.get("spec")
    return document | {"spec": (spec if isinstance(spec, dict) else {}) | {"template": template}}


class OperatedResources(WorkloadKind[Operated]):
    reuses_names = True

    def pods(self, store: Store, workload: Operated) -> list[Pod]:
        return operated_pods(store, workload)

    def progress(self, world: Actors, workload: Operated) -> Progress:
        keeper, pods = world.actor(PodKeeper), self.pods(world.api.store, workload)
        active = [pod for pod in pods if pod.active]
        ready = {pod.key for pod in active if pod.ready}
        places = keeper.places(workload)
        idle = (each for each in places if each.tie is Tie.SERVES_NODE and each.pod.key not in ready)
        outdated, rolling = {each.pod.key for each in places if each.wanted}, keeper.rolling(workload)
        old = [pod for pod in active if pod.key in outdated]
        is_held = rolling is not None and rolling.pace == "never"
        return Progress(
            desired=len(places),
            ready=len(ready),
            pending=sum(not pod.spec.node_name for pod in active),
            updated=len(active) - len(old),
            old=len(old),
            old_ready=sum(pod.ready for pod in old),
            rolled_out=is_held or not old,
            held="OnDelete" if is_held and old else "",
            strategy="Recreate" if rolling and rolling.pace == "all-at-once" else "",
            terminating=sum(pod.terminating and not pod.finished for pod in pods),
            refusal=world.api.failed_creates.get(workload.ref),
            looping=next(filter(refused_without_end, active), None),
            on_lost_nodes=sum(not keeper.has_its_node(each) for each in idle),
        )

    def pinned_to(self, world: Actors, workload: Operated) -> Iterator[str]:
        places = world.actor(PodKeeper).places(workload)
        return (each.pod.spec.node_name for each in places if each.tie is Tie.PINNED)

    def why_no_more_pods(self, workload: Operated, state: Progress, pods: list[Pod]) -> Iterator[str]:
        holding = [pod for pod in pods if pod.active or (reuses_name(pod) and not pod.finished)]
        if len(holding) < state.desired - state.on_lost_nodes and state.refusal is None:
            yield "Its operator ties the missing pods to a node, and makes none until that can run them."
