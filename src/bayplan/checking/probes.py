"""What is tried on a cluster."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.apiserver.documents import field_at
from bayplan.controllers.autoscaling.bounds import all_bounds
from bayplan.controllers.workloads.daemon_pods import belongs_to_node
from bayplan.controllers.workloads.job_rules import ending
from bayplan.controllers.workloads.kinds import scale_of, workload_kind
from bayplan.controllers.workloads.owners import children
from bayplan.findings.unknowns.control_plane import control_plane_nodes
from bayplan.manifests import MAX_REPLICAS
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object
from bayplan.objects.nodes import BETA_ZONE, ZONE, Node
from bayplan.objects.paths import patch_at
from bayplan.objects.pods import Pod
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.objects.workloads import CronJob, DaemonSet, Deployment, Job, StatefulSet, Workload
from bayplan.results.check import CheckName
from bayplan.simulation.clients.restart import RESTARTED_AT
from bayplan.simulation.question import Change, Drain, DrainOptions, Nodes, Outage, Patch, Question
from bayplan.simulation.subjects import WorkloadStatus, lost_node, pods_of_subject
from bayplan.simulation.world import World
from bayplan.store import Store
from bayplan.wording import agree, listing

# Managed upgrades, kured and the node autoscalers all drain so.
_AS_IN_AN_UPGRADE = DrainOptions(ignore_daemonsets=True, delete_emptydir_data=True, force=True)


class Probe(NamedTuple):
    """One thing that may happen to the cluster."""

    check: CheckName
    # A workload's ref, or the name of a node or a zone.
    target: str
    change: Change | None = None
    action: Drain | Outage | None = None

    @property
    def key(self) -> tuple[CheckName, str]:
        """What makes it the same one under another seed, or without a change."""
        return self.check, self.target

    def asked_as(self, asked: Question) -> Question:
        """With the seed and the waivers of another question, whose change is taken as made."""
        return Question(self.change, self.action, seed=asked.seed, harmless=asked.harmless)

    def after(self, asked: Question) -> Question:
        """As what follows the change of another question, or a fix, once that has come to rest."""
        change = replace(asked.change or Change(), then=self.change) if self.change else asked.change
        return replace(asked, change=change, action=self.action)


def rollout(store: Store, status: WorkloadStatus) -> Probe | None:
    """None for a workload that cannot roll out. A CronJob's is its next Job, once those that run are over."""
    workload, state = status
    kind, ref = workload_kind(workload), workload.ref
    if kind is None or not kind.rolls_out or kind.is_immutable or workload.terminating:
        return None
    if not (state.desired or isinstance(workload, CronJob)) or state.held == "paused":
        return None
    if isinstance(workload, Deployment | StatefulSet | DaemonSet):
        is_paused = isinstance(workload, Deployment) and workload.spec.paused
        return None if is_paused else Probe("rollout", ref, Change(restarts=(ref,)))
    path = tuple(map(str, kind.template_path(workload, None)))
    has_template = workload.origin is not None and field_at(document_of(workload), *path, "spec")
    if not has_template or (isinstance(workload, Workload) and not isinstance(workload, CronJob)):
        return None
    patch = patch_at((*path, "metadata", "annotations", RESTARTED_AT), "now")
    jobs = children(store, workload, Job) if isinstance(workload, CronJob) else []
    unfinished = tuple(job.ref for job in jobs if not ending(job))
    return Probe("rollout", ref, Change(patches=(Patch(ref, patch),), deletes=unfinished))


def serving_pods(world: World, subject: Object) -> list[Pod]:
    """Its ready pods on nodes that are there and up, by name."""
    store = world.store
    ready = (pod for pod in pods_of_subject(store, subject) if pod.active and pod.ready)
    up = (pod for pod in ready if store.get(Node, it := pod.spec.node_name) and not lost_node(world, it))
    return sorted(up, key=lambda pod: pod.key)


def replacement(world: World, workload: Object) -> Probe | None:
    """None where nothing is meant to make a pod again, as for a bare pod or one that runs to an end."""
    if isinstance(workload, Pod) or workload.terminating:
        return None
    pod = next((each for each in serving_pods(world, workload) if each.spec.restart_policy == "Always"), None)
    return None if pod is None else Probe("replacement", workload.ref, Change(remakes=(pod.ref,)))


def full_loads(world: World, refs: Collection[str]) -> Iterator[Probe]:
    """For those of the workloads that an autoscaler may make larger."""
    targets: dict[str, None] = {}
    for bounds in all_bounds(world.api):
        target = world.store.find(*bounds.target)
        scale = scale_of(target)
        if target and scale and target.ref in refs and scale.value < bounds.most.value <= MAX_REPLICAS:
            targets[target.ref] = None
    return (Probe("full-load", ref, Change(hpa_max_for=(ref,))) for ref in targets)


def _drain(name: str, *, reboot: bool) -> Probe:
    return Probe("drain", name, action=Drain(Nodes((name,)), _AS_IN_AN_UPGRADE, reboot=reboot))


def _node_loss(name: str) -> Probe:
    return Probe("node-loss", name, action=Outage(Nodes((name,))))


def hosts_of(store: Store, subjects: Iterable[Object]) -> set[str]:
    """The nodes whose drain or loss would move one of their pods."""
    pods = (pod for subject in subjects for pod in pods_of_subject(store, subject))
    return {pod.spec.node_name for pod in pods if pod.active and not belongs_to_node(pod)}


class NodeProbes:
    """The drains and losses of a cluster's nodes and zones, with notes on those that make no sense."""

    def __init__(self, world: World) -> None:
        self._store = world.store
        nodes = sorted(world.store.all(Node), key=lambda node: node.key)
        self._down = [node.key for node in nodes if lost_node(world, node.key)]
        self.up = {node.key: node for node in nodes if node.key not in self._down}
        self._control_plane = control_plane_nodes(world.store)
        self._zones: dict[str, tuple[str, list[str]]] = {}
        for name, node in self.up.items():
            labels = node.metadata.labels
            if label := next((each for each in (ZONE, BETA_ZONE) if labels.get(each)), None):
                self._zones.setdefault(labels[label], (label, []))[1].append(name)
        self.skipped: list[str] = []

    def drains(self, hosts: Collection[str]) -> list[Probe]:
        if self._down:
            is_down = agree(len(self._down), "is", "are")
            self.skipped.append(f"The drain and the loss of {listing(self._down)}, which {is_down} down.")
        # The only node of a cluster has to come back, as its pods have nowhere to go.
        return [_drain(name, reboot=len(self.up) == 1) for name in self.up if name in hosts]

    def node_losses(self, hosts: Collection[str]) -> list[Probe]:
        return [_node_loss(name) for name in self.up if name in hosts and self._leaves_some(name, [name])]

    def zone_losses(self, hosts: Collection[str]) -> list[Probe]:
        return [
            Probe("zone-loss", zone, action=Outage(Nodes(selector=parse_selector(f"{label}={zone}"))))
            for zone, (label, names) in sorted(self._zones.items())
            if any(name in hosts for name in names) and self._leaves_some(f"the zone {zone}", names)
        ]

    def size_of(self, probe: Probe) -> int:
        """How many nodes it takes."""
        return len(self._zones[probe.target][1]) if probe.check == "zone-loss" else 1

    def _leaves_some(self, place: str, names: list[str]) -> bool:
        if len(names) == len(self.up):
            self.skipped.append(f"The loss of {place}, which would take the whole cluster.")
        elif self._control_plane and self._control_plane <= set(names):
            self.skipped.append(f"The loss of {place}, which would take the whole control plane.")
        else:
            return True
        return False


def arguments_of(probe: Probe) -> tuple[str, ...]:
    """Those of the bayplan command that plays it."""
    change, action = probe.change, probe.action
    if isinstance(action, Drain):
        flags = "--ignore-daemonsets", "--delete-emptydir-data", "--force", *["--reboot"] * action.reboot
        return "drain", probe.target, *flags
    if action is not None:
        return ("fail", probe.target) if action.nodes.names else ("fail", "-l", str(action.nodes.selector))
    if change is None:
        return ()
    options = {
        "--patch": [f"{name}={json.dumps(patch, separators=(',', ':'))}" for name, patch in change.patches],
        "--restart": change.restarts,
        "--delete": change.remakes + change.deletes,
        "--hpa-max-for": change.hpa_max_for,
    }
    return "plan", *[word for flag, names in options.items() for name in names for word in (flag, name)]
