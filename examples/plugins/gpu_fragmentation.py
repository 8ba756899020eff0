"""A score that keeps GPUs unfragmented. docs/commands/replay.md compares it on a production trace."""

from bayplan.plugins import MAX_SCORE, NodeInfo, Plugin, Pod, requests

GPU = "nvidia.com/gpu"


class GpuFragmentation(Plugin):
    name = "GpuFragmentation"
    scores_locally = serves_equal_pods = True

    def score(self, pod: Pod, node: NodeInfo) -> float:
        wanted = requests(pod)
        # The share of each resource that the pod would leave free.
        gpus, cpu, memory = (
            (node.free(name) - wanted.get(name, 0)) / max(node.allocatable(name), 1)
            for name in (GPU, "cpu", "memory")
        )
        # Leaving few GPUs free keeps other nodes whole. Those left without cpu or memory count twice.
        starved = max(0, gpus - max(0, min(cpu, memory)))
        return MAX_SCORE * (1 - (max(0, gpus) + starved) / 2)
