"""Swaps the OSDs' one budget for a blocking budget on each other failure domain, while one domain is down."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.addons.rook.budgets import PREFIX, daemon_of
from bayplan.addons.rook.pools import LEVELS, redundancy
from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.own_budgets import drop_budget, keep_budget
from bayplan.controllers.workloads.progress import pods_of_workload
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Object, ObjectMeta
from bayplan.objects.nodes import HOSTNAME, Node
from bayplan.objects.pods import Pod
from bayplan.objects.policy import BudgetSpec, PodDisruptionBudget, Withheld
from bayplan.objects.selectors import LabelSelector, Requirement
from bayplan.objects.workloads import Deployment
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index
from bayplan.unknowns import Assumption, Cause
from bayplan.wording import agree, listing

_APP, _LOCATION = f"{PREFIX}osd", "topology-location-"
_EVERY_OSD = LabelSelector(match_expressions=(Requirement("app", "In", (_APP,)),))
# Until the placement groups are clean: once every OSD is back, and once one has stayed down. Ceph waits ten
# minutes before it copies such an OSD's data elsewhere.
_CATCH_UP_S, _BACKFILL_S = 60, 660


class Osd(NamedTuple):
    domain: str
    # The pods of its domain or, where they have no label for that, its own.
    selector: LabelSelector
    id: str
    # Where it last ran.
    node: str
    is_up: bool


class CephState(NamedTuple):
    # The budget for all OSDs, which is there while no domain is down.
    meta: ObjectMeta
    selector: LabelSelector
    level: str
    is_level_known: bool
    width: int
    # The domain that may be down, or "".
    draining: str = ""
    # The OSDs that are down, and whose data is elsewhere by now.
    excluded: frozenset[str] = frozenset()
    # When the placement groups are clean if these OSDs, and no others, stay down.
    recovery: tuple[frozenset[str], datetime] | None = None


class OsdBudgets(Reconciler):
    """Rook's disruption controller. Keys are namespaces, as each has one Ceph cluster at most."""

    name = "rook-disruption-controller"

    def __init__(self, api: ApiServer) -> None:
        super().__init__(api)
        self._clusters: dict[str, CephState] = {}
        # By namespace, and then by the name of the OSD's Deployment.
        self._osds: Index[str, str, Osd] = Index()
        self._stale: Index[str, str, None] = Index()
        # By namespace: the keys of the blocking budgets.
        self._blocking: Index[str, str, None] = Index()
        budgets: dict[str, list[PodDisruptionBudget]] = {}
        for each in self.store.all(PodDisruptionBudget):
            if daemon_of(each) == "osd":
                budgets.setdefault(each.metadata.namespace, []).append(each)
        for namespace, found in budgets.items():
            self._learn(namespace, found)

    def _learn(self, namespace: str, budgets: list[PodDisruptionBudget]) -> None:
        blocking = {each.key: place for each in budgets if (place := _blocked_domain(each))}
        usual = next((each for each in budgets if each.spec.max_unavailable == 1), None)
        if not blocking and (usual is None or usual.spec.selector is None):
            return
        level, width = redundancy(self.store, namespace)
        level = next((each for each, _ in blocking.values()), level)
        meta = usual.metadata if usual else replace(budgets[0].metadata, name=_APP)
        selector, excluded = _without_exclusions((usual and usual.spec.selector) or _EVERY_OSD)
        state = self._clusters[namespace] = CephState(meta, selector, level or "host", bool(level), width)
        for deployment in self.store.in_namespace(Deployment, namespace):
            self._look_at(namespace, deployment.metadata.name)
        for key in blocking:
            self._blocking.put(namespace, key, None)
        osds = self._osds[namespace]
        spared = sorted({each.domain for each in osds.values()} - {name for _, name in blocking.values()})
        self._clusters[namespace] = state._replace(
            draining=spared[0] if blocking and spared else "",
            excluded=frozenset(name for name, each in osds.items() if each.id in excluded),
        )

    def watch(self) -> None:
        self.store.watch(Pod, self._pod_changed)
        self.store.watch(Deployment, self._deployment_changed)
        self.store.watch(Node, self._node_changed)
        self.store.watch(PodDisruptionBudget, self._budget_changed)

    def start(self) -> None:
        self.queue.update(dict.fromkeys(self._clusters))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod and (state := self._clusters.get(pod.metadata.namespace)):
            owner = pod.metadata.controller
            if owner and state.selector.matches(pod.metadata.labels):
                self._stale.put(pod.metadata.namespace, owner.name.rpartition("-")[0], None)
                self.enqueue(pod.metadata.namespace)

    def _deployment_changed(self, old: Deployment | None, new: Deployment | None) -> None:
        if (old is None or new is None) and (obj := new or old) and obj.metadata.namespace in self._clusters:
            self._stale.put(obj.metadata.namespace, obj.metadata.name, None)
            self.enqueue(obj.metadata.namespace)

    def _node_changed(self, _old: Object | None, _new: Object | None) -> None:
        self.queue.update({key: None for key, state in self._clusters.items() if state.draining})

    def _budget_changed(self, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
        if old and old.metadata.namespace in self._clusters and (new is None or new.spec != old.spec):
            self.enqueue(old.metadata.namespace)

    def _look_at(self, namespace: str, name: str) -> None:
        state, earlier = self._clusters[namespace], self._osds[namespace].get(name)
        deployment = self.store.get(Deployment, f"{namespace}/{name}")
        if deployment is None or not state.selector.matches(
            labels := deployment.spec.template.metadata.labels
        ):
            self._osds.discard(namespace, name)
            return
        pods = [pod for pod in pods_of_workload(self.store, deployment) if pod.active]
        node = next(
            (pod.spec.node_name for pod in pods if pod.spec.node_name), earlier.node if earlier else ""
        )
        node = node or deployment.spec.template.spec.node_selector.get(HOSTNAME, "")
        if domain := labels.get(label := _LOCATION + state.level, ""):
            selector = LabelSelector(Labels({label: domain}))
        else:
            selector = deployment.spec.selector or LabelSelector(labels)
        osd = Osd(domain or node, selector, labels.get("osd", name), node, any(pod.ready for pod in pods))
        self._osds.put(namespace, name, osd)
        if not osd.is_up:
            for pod in pods:
                self.api.ledger.note(pod, _assumption(state), "rook")

    def sync(self, key: str) -> None:
        for name in list(self._stale[key]):
            self._stale.discard(key, name)
            self._look_at(key, name)
        down = {name: each for name, each in self._osds[key].items() if not each.is_up}
        state = self._clusters[key] = self._next_state(key, down)
        if state.draining:
            self._block_others(key, state, down)
        else:
            self._restore(key, state, down)

    def _next_state(self, namespace: str, down: dict[str, Osd]) -> CephState:
        state, names = self._clusters[namespace], frozenset(down)
        state = state._replace(excluded=state.excluded & names)
        missing = [each for name, each in down.items() if name not in state.excluded]
        if not missing and not state.draining:
            return state
        drained = sorted({each.domain for each in missing if self._is_drained(each.node)})
        domains = drained or sorted({each.domain for each in missing})
        if domains and state.draining not in domains:
            state = state._replace(draining=domains[0])
        left = {each.domain for each in self._osds[namespace].values() if each.is_up}
        # Rook waits for a drained node however long it takes.
        if missing and (drained or len(left) < state.width):
            return state._replace(recovery=None)
        if state.recovery is None or state.recovery[0] != names:
            due = self.clock.after(_BACKFILL_S if missing else _CATCH_UP_S)
            self.enqueue_at(namespace, due)
            return state._replace(recovery=(names, due))
        if state.recovery[1] > self.clock.now:
            return state
        return state._replace(draining="", excluded=names, recovery=None)

    def _is_drained(self, name: str) -> bool:
        node = self.store.get(Node, name)
        return bool(name) and (node is None or node.spec.unschedulable)

    def _block_others(self, namespace: str, state: CephState, down: dict[str, Osd]) -> None:
        hold, wanted = self._hold(state, down), {}
        for name, each in self._osds[namespace].items():
            if each.domain != state.draining:
                place = each.domain if _LOCATION + state.level in each.selector.match_labels else name
                wanted[f"{namespace}/{_APP}-{state.level}-{place.lower()}"] = each.selector
        self._lift_blocking(namespace, keep=wanted)
        drop_budget(self.api, self.name, f"{namespace}/{state.meta.name}", f"{state.draining} is down")
        for key, selector in wanted.items():
            meta = replace(state.meta, name=key.partition("/")[2])
            keep_budget(self.api, meta, BudgetSpec(selector, max_unavailable=0), hold)
            self._blocking.put(namespace, key, None)

    def _lift_blocking(self, namespace: str, keep: dict[str, LabelSelector]) -> None:
        for key in [key for key in self._blocking[namespace] if key not in keep]:
            self._blocking.discard(namespace, key)
            drop_budget(self.api, self.name, key, "Its OSDs may be drained")

    def _restore(self, namespace: str, state: CephState, down: dict[str, Osd]) -> None:
        self._lift_blocking(namespace, keep={})
        rules = state.selector.match_expressions
        if down:
            rules += (Requirement("osd", "NotIn", tuple(sorted(each.id for each in down.values()))),)
        spec = BudgetSpec(replace(state.selector, match_expressions=rules), max_unavailable=1)
        keep_budget(self.api, state.meta, spec)

    def _hold(self, state: CephState, down: dict[str, Osd]) -> Withheld:
        names = sorted(name for name in down if name not in state.excluded)
        why = f"Rook lets only one {state.level} of the Ceph cluster be down, and that is {state.draining}"
        if not names:
            return Withheld("rook/recovering", (), why, "Its OSDs are back, and Ceph is still catching up.")
        it, is_ = agree(len(names), "it", "they"), agree(len(names), "is", "are")
        detail = f"{listing(names)} {is_} down, and every other OSD is protected until {it} {is_} back."
        if any(self.store.get(Node, down[name].node) is None for name in names):
            detail += " An OSD whose node is gone for good must be purged, and its data copied, first."
        return Withheld("rook/down", tuple(names), why, detail)


def _blocked_domain(budget: PodDisruptionBudget) -> tuple[str, str] | None:
    """The level and the name of the domain that a blocking budget is for."""
    labels = budget.spec.selector.match_labels if budget.spec.selector else Labels()
    found = ((level, labels[_LOCATION + level]) for level in LEVELS if _LOCATION + level in labels)
    return next(found, None) if budget.spec.max_unavailable == 0 else None


def _without_exclusions(selector: LabelSelector) -> tuple[LabelSelector, set[str]]:
    """The selector of all OSDs, and the ids of those that it leaves out."""
    rules = selector.match_expressions
    left_out = [each for each in rules if (each.key, each.operator) == ("osd", "NotIn")]
    rest = tuple(each for each in rules if each not in left_out)
    return replace(selector, match_expressions=rest), {name for each in left_out for name in each.values}


def _assumption(state: CephState) -> Assumption:
    sentence = "Ceph is assumed to be healthy, and to be so again a minute after its OSDs are back."
    if not state.is_level_known:
        sentence += " The input has none of its pools, so its failure domain is taken to be the host."
    return Assumption(sentence, Cause.NOT_PLAYED)
