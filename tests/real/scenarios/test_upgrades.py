"""Upgrades by real `kubectl drain` and `uncordon`. The stand-in's nodes pause for a reboot, and stay up."""

import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import bayplan
from bayplan.objects.nodes import Node
from tests.real.control_plane import ControlPlane
from tests.real.scenarios.case import REGION, Draft, preferring
from tests.real.scenarios.kubelets import Kubelets, is_ready, is_terminating
from tests.real.scenarios.recorder import QUIET, _Stage
from tests.support.builders import HOST, anti_affinity, node

pytestmark = pytest.mark.real

PAUSE_SECONDS = 6
# A drain that is still trying after so long never ends.
PATIENCE_SECONDS = 120


def pinned(draft):
    draft.given(*draft.nodes(3, 6))
    apart = draft.deployment(3, affinity=anti_affinity("web"))
    osd = draft.deployment(1, name="osd", nodeSelector={HOST: draft.names[1]})
    draft.given(apart, osd, draft.budget(maxUnavailable=1))
    return {"reboot": True, "max_unavailable": 1}


def paced(draft):
    draft.given(*draft.nodes(4, 8))
    draft.given(draft.deployment(4, affinity=anti_affinity("web")), draft.budget(maxUnavailable=1))
    return {"reboot": True, "max_unavailable": 2}


def unguarded(draft):
    draft.given(*draft.nodes(4, 8))
    draft.given(draft.deployment(4, affinity=anti_affinity("web")))
    return {"reboot": True, "max_unavailable": 2}


def deadlocked(draft):
    draft.given(*draft.nodes(2, 4))
    draft.given(draft.deployment(4), draft.budget(maxUnavailable=1))
    return {"reboot": True, "max_unavailable": 2}


def replaced(draft):
    draft.given(*draft.nodes(4, 4))
    draft.given(draft.deployment(4), draft.budget(maxUnavailable=1))
    return {"max_unavailable": 2}


def returning(draft):
    draft.given(*draft.nodes(2, 4))
    draft.given(
        draft.deployment(1, tolerations=[{"operator": "Exists"}], affinity=preferring(draft.names[0]))
    )
    return {"max_unavailable": 1}


CASES = pinned, paced, unguarded, deadlocked, replaced, returning


def upgrade(plane, draft, max_unavailable, reboot=False):
    """Whether every node had its turn."""
    stalled = []

    def get(*args):
        return json.loads(plane.kubectl("get", *args, "-o", "json").stdout)

    def turn(name):
        if stalled:
            return
        try:
            plane.kubectl("drain", name, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            stalled.append(name)
            return
        left = get("pods", "-A", f"--field-selector=spec.nodeName={name}")["items"]
        if left and not reboot:
            stalled.append(name)
            return
        old = get("node", name)
        if not reboot:
            plane.kubectl("delete", "node", name)
        time.sleep(PAUSE_SECONDS)
        if reboot:
            plane.kubectl("uncordon", name)
            time.sleep(PAUSE_SECONDS)
        else:
            new = node(f"{name}-new", old["status"]["capacity"]["cpu"], labels={REGION: draft.namespace})
            plane.kubectl("apply", "-f", "-", input=json.dumps(new))

    plane.kubectl("cordon", *draft.names[:max_unavailable])
    with ThreadPoolExecutor(max_unavailable) as pool:
        list(pool.map(turn, draft.names))
    return not stalled


def ready_counts(kubelets, namespace, since):
    """By app: the fewest ready pods from that moment on, and the last count."""
    serving, lowest = {}, {}
    for at, pod, gone in kubelets.history:
        meta = pod["metadata"]
        if meta["namespace"] == namespace:
            serves = is_ready(pod) and not gone and not is_terminating(pod)
            serving[meta["uid"]] = meta["labels"]["app"] if serves else None
            if at > since:
                app = meta["labels"]["app"]
                lowest[app] = min(Counter(serving.values())[app], lowest.get(app, len(serving)))
    return {app: (least, Counter(serving.values())[app]) for app, least in lowest.items()}


@pytest.fixture(scope="module")
def recorded():
    drafts = [Draft(0, each.__name__) for each in CASES]
    options = [each(draft) for each, draft in zip(CASES, drafts, strict=True)]
    with ControlPlane() as plane, Kubelets(plane, lease_seconds=900) as kubelets:
        plane.start_controllers(node_grace="3600s")
        stage = _Stage(plane, kubelets, [draft.case for draft in drafts])
        stage.set_up()
        before, began = stage.dump(), time.monotonic()
        with ThreadPoolExecutor(len(drafts)) as pool:
            finished = list(pool.map(lambda draft, given: upgrade(plane, draft, **given), drafts, options))
        stage.rest(QUIET)
        found = {}
        for draft, given, start, end, drained in zip(
            drafts, options, before, stage.dump(), finished, strict=True
        ):
            nodes = (each for each in end if each["kind"] == "Node")
            cordons = {each["metadata"]["name"]: each["spec"].get("unschedulable", False) for each in nodes}
            counts = ready_counts(kubelets, draft.namespace, began)
            found[draft.namespace] = start, given, (drained, cordons, counts)
        return found


@pytest.mark.parametrize("name", [each.__name__ for each in CASES])
def test_an_upgrade_ends_as_on_a_real_control_plane(recorded, name):
    cluster, options, real = recorded[name]
    answer = bayplan.drain(
        bayplan.load(cluster), selector=f"{REGION}={name}", rolling=True, seed=0, fixes=False, **options
    )
    cordons = {each.key: each.spec.unschedulable for each in answer.played.world.store.all(Node)}
    counts = {each.name: (each.min_ready, each.ready) for each in answer.workloads}
    assert (answer.drained, cordons, counts) == real
