"""What happens on the node: a pod's cgroups and CPUs, and the order of a shutdown."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bayplan.results.answers import Answer, Explanation, Outcome
from bayplan.results.document import Block, Cell, Section, Table, Text
from bayplan.results.nodes import OnNode, PodStop
from bayplan.wording import duration


def pod_sections(answer: Answer) -> Iterator[Section]:
    """What the kubelet makes of the one pod that `explain` was asked about."""
    if not (isinstance(answer, Explanation) and answer.pods and (answer.target or "").startswith("Pod/")):
        return
    pod = answer.pods[0]
    if (facts := pod.on_node) is None:
        return
    where = f"On {facts.node}, its" if facts.node else "Its"
    blocks: list[Block] = [Text(f"{where} QoS class {'is' if pod.node else 'would be'} {facts.qos_class}.")]
    if refused := facts.refused:
        blocks.append(Text(f"The kubelet refuses it with {refused.reason}. {refused.message}"))
    header = ("Value", "Pod", *[each.name for each in facts.containers])
    yield Section("On the node", [*blocks, Table(header, list(_rows(facts)), whole=True)])


def _rows(facts: OnNode) -> Iterator[Sequence[str]]:
    containers = facts.containers
    yield (
        "oom_score_adj",
        "-",
        *["?" if each.oom_score_adj is None else str(each.oom_score_adj) for each in containers],
    )
    if any(each.cpus is not None for each in containers):
        yield (
            "CPUs",
            "-",
            *[f"{each.cpus} {'alone' if each.exclusive_cpus else 'shared'}" for each in containers],
        )
    for resource in dict.fromkeys(name for each in containers for name in each.numa_zones):
        zones = (",".join(map(str, each.numa_zones.get(resource, ()))) or "-" for each in containers)
        yield f"NUMA zones of {resource}", "-", *zones
    cgroups = (facts.cgroup, *[each.cgroup for each in containers])
    for version, files in (("v1", [each.v1 for each in cgroups]), ("v2", [each.v2 for each in cgroups])):
        for name in dict.fromkeys(name for each in files for name in each):
            yield f"{version} {name}", *[each.get(name, "-") for each in files]
            if name == "cpu.weight":
                yield (
                    "v2 cpu.weight, newer runtimes",
                    files[0][name],
                    *[str(each.newer_cpu_weight) for each in containers],
                )


def shutdown_sections(answer: Answer) -> Iterator[Section]:
    """A row for each band of priorities on each node that shuts down."""
    if not (isinstance(answer, Outcome) and answer.shutdown):
        return
    bands: dict[tuple[str, int], list[PodStop]] = {}
    for stop in answer.shutdown:
        bands.setdefault((stop.node, stop.band), []).append(stop)
    rows = [
        (
            node,
            _amount(band, str),
            _amount(pods[0].after, duration),
            _amount(max(pod.grace for pod in pods), duration),
            _amount(len(pods), "{:,}".format),
            _amount(sum(pod.grace < pod.asked for pod in pods), "{:,}".format),
        )
        for (node, band), pods in bands.items()
    ]
    header = ("Node", "From priority", "Starts", "Takes", "Pods", "Cut short")
    yield Section("Shutdown", [Table(header, rows)])


def _amount(value: float, word: Callable[[float], str]) -> Cell:
    return Cell(word(value), order=("", value))
