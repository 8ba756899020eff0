"""What `check` predicts from a real control plane's dump comes true when its own command is carried out."""

import pytest

import bayplan
from tests.real.control_plane import ControlPlane
from tests.real.scenarios.case import Draft
from tests.real.scenarios.kubelets import Kubelets, is_ready, is_terminating
from tests.real.scenarios.recorder import QUIET, _Stage
from tests.support.builders import HOST, anti_affinity, obj, priority_class

pytestmark = pytest.mark.real

SOON = [
    {
        "key": f"node.kubernetes.io/{state}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 5,
    }
    for state in ("not-ready", "unreachable")
]
IN_PLACE = {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}
TRAPS = {}


def sets(code, check):
    """Registers a cluster, and the trap that must head its answer."""
    return lambda build: TRAPS.setdefault(build.__name__.replace("_", "-"), (build, code, check))


def quota(draft, **hard):
    return obj("v1", "ResourceQuota", "team", draft.namespace, spec={"hard": hard})


@sets("rollout-stalled", "rollout")
def no_fourth_host(draft):
    draft.given(*draft.nodes(3, 9), draft.deployment(3, affinity=anti_affinity("web")))


@sets("quota-exceeded", "rollout")
def full_quota(draft):
    draft.given(*draft.nodes(3, 9), quota(draft, pods="2"))
    draft.given(draft.deployment(2))


@sets("quota-exceeded", "replacement")
def quota_below_use(draft):
    draft.given(*draft.nodes(3, 9), draft.deployment(3))
    draft.given(quota(draft, **{"requests.cpu": "2"}))


@sets("pod-refused", "replacement")
def restricted(draft):
    draft.given(*draft.nodes(3, 9), draft.deployment(2))
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    draft.given(obj("v1", "Namespace", draft.namespace, labels=level))


@sets("pod-refused", "replacement")
def limit_range(draft):
    draft.given(*draft.nodes(3, 9), draft.deployment(2))
    limits = {"limits": [{"type": "Container", "min": {"cpu": "2"}}]}
    draft.given(obj("v1", "LimitRange", "floor", draft.namespace, spec=limits))


@sets("pod-refused", "replacement")
def deleted_class(draft):
    draft.given(*draft.nodes(3, 9), priority_class("doomed", 5))
    draft.given(draft.deployment(2, priorityClassName="doomed"))
    draft.given(delete=["priorityclass/doomed"])


@sets("unschedulable", "replacement")
def lost_label(draft):
    draft.given(*draft.nodes(2, 6), draft.node(3, labels={"disk": "ssd"}))
    draft.given(draft.deployment(1, nodeSelector={"disk": "ssd"}))
    draft.given(patch={f"node/{draft.names[2]}": {"metadata": {"labels": {"disk": None}}}})


@sets("budget-never-allows", "drain")
def shut_budget(draft):
    draft.given(*draft.nodes(3, 9), draft.deployment(2), draft.budget(minAvailable=2))


@sets("overlapping-budgets", "drain")
def two_budgets(draft):
    budgets = (draft.budget(name=name, maxUnavailable=1) for name in ("one", "other"))
    draft.given(*draft.nodes(3, 9), draft.deployment(2), *budgets)


@sets("unschedulable", "drain")
def no_room(draft):
    draft.given(*draft.nodes(2, 4), draft.deployment(4, IN_PLACE))


@sets("pinned-by-disk", "drain")
def zonal_disk(draft):
    draft.given(*draft.nodes(2, 4, zones="ab"))
    draft.given(draft.stateful_set(1, disks=True))


@sets("unschedulable", "drain")
def pinned(draft):
    draft.given(*draft.nodes(2, 4))
    draft.given(draft.deployment(1, nodeSelector={HOST: draft.names[0]}))


@sets("stuck-on-lost-node", "node-loss")
def lone_member(draft):
    draft.given(*draft.nodes(4, 8), draft.stateful_set(1, tolerations=SOON))


def spring(plane, case, args):
    """Carry out a rollout or a deletion, and leave a drain or a loss to the stage."""
    match args:
        case "plan", flag, ref:
            kind, namespace, name = ref.split("/")
            verb = ("rollout", "restart") if flag == "--restart" else ("delete", "--wait=false")
            plane.kubectl(*verb, f"{kind.lower()}/{name}", "-n", namespace)
        case "drain", *rest:
            case.drain = rest
        case "fail", name:
            case.fail = [name]


@pytest.fixture(scope="module")
def sprung():
    drafts = {name: Draft(0, name) for name in TRAPS}
    for name, draft in drafts.items():
        TRAPS[name][0](draft)
    with ControlPlane() as plane, Kubelets(plane, lease_seconds=7) as kubelets:
        plane.start_controllers(node_grace="30s")
        stage = _Stage(plane, kubelets, [draft.case for draft in drafts.values()])
        stage.set_up()
        answers = [bayplan.check(bayplan.load(each), seed=0, fixes=False) for each in stage.dump()]
        live = bayplan.load_live(kubeconfig=str(plane.kubeconfig))
        for draft, answer in zip(drafts.values(), answers, strict=True):
            own = bayplan.check(live, namespace=draft.namespace, seed=0, fixes=False)
            assert (own.traps[0].code, own.traps[0].object) == (answer.traps[0].code, answer.traps[0].object)
            spring(plane, draft.case, answer.traps[0].args)
        stage.rest(QUIET)
        drained = stage.drain()
        stage.fail()
        ends = zip(drafts, answers, stage.dump(), strict=True)
        return {name: (answer, end, drained.get(name)) for name, answer, end in ends}


@pytest.mark.parametrize("name", TRAPS)
def test_the_first_trap_comes_true(sprung, name):
    (answer, end, drained), (_, code, check) = sprung[name], TRAPS[name]
    trap = answer.traps[0]
    assert (trap.blocking, trap.code, next(iter(trap.checks))) == (True, code, check)
    assert answer.agreement.running == answer.agreement.running_agreed
    workload = next(each for each in end if each["kind"] in ("Deployment", "StatefulSet"))
    ready = sum(each["kind"] == "Pod" and is_ready(each) and not is_terminating(each) for each in end)
    wanted, status = workload["spec"]["replicas"], workload["status"]
    if ready < wanted:
        stake = "shortage" if ready else "outage"
    else:
        is_rolled_out = status.get("updatedReplicas") == status["replicas"] == wanted
        stake = "stall" if drained is False or not is_rolled_out else "nothing"
    assert stake == trap.stake
