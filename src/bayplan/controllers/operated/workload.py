"""What findings, fixes and reports may ask of an `Operated` resource."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.controllers.operated.habits import Tie, reuses_name
from bayplan.controllers.operated.keeper import PodKeeper
from bayplan.controllers.operated.resources import Operated, operated_pods
from bayplan.controllers.workloads.kinds import Actors, WorkloadKind
from bayplan.controllers.workloads.progress import Progress, refused_without_end
from bayplan.objects.pods import Pod
from bayplan.store import Store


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
        return Progress(
            desired=len(places),
            ready=len(ready),
            pending=sum(not pod.spec.node_name for pod in active),
            updated=len(active),
            terminating=sum(pod.terminating and not pod.finished for pod in pods),
            refusal=world.api.failed_creates.get(workload.ref),
            looping=next(filter(refused_without_end, active), None),
            on_lost_nodes=sum(not keeper.has_its_node(each) for each in idle),
        )

    def why_no_more_pods(self, workload: Operated, state: Progress, pods: list[Pod]) -> Iterator[str]:
        holding = [pod for pod in pods if pod.active or (reuses_name(pod) and not pod.finished)]
        if len(holding) < state.desired - state.on_lost_nodes and state.refusal is None:
            yield "Its operator ties the missing pods to a node, and makes none until that can run them."
