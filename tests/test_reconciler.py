"""A fork of a world shares nothing with it that either may change."""

import importlib
import pkgutil
import types
from collections import deque
from datetime import datetime, timedelta, tzinfo
from enum import Enum

import numpy as np
import pytest
from msgspec import Struct

import bayplan
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod
from bayplan.reconciler import Reconciler
from bayplan.store.forkable import Index, Overlay
from tests.addons.cluster_autoscaler.clusters import EKS_POOL, asg, group, members, status
from tests.addons.istio.mesh import gateway
from tests.addons.karpenter.pools import POOL, node_class, node_pool
from tests.addons.stateful.clusters import instance_managers, monitors, osds, postgres
from tests.addons.training.jobs import job_set, kubeflow, part, role, runtime, train_job
from tests.support.autoscalers import scaled_object, vpa
from tests.support.builders import anti_affinity, budget, deployment, node, obj, pod_spec, workload

ATOMS = (
    type(None),
    int,
    float,
    str,
    bytes,
    range,
    datetime,
    timedelta,
    tzinfo,
    Enum,
    type,
    np.generic,
    types.ModuleType,
)

# What forks share on purpose, with all that it holds: a class, or `Class.attribute`, and the reason.
# These are mutable only to Python. A test below plays a fork, and finds them unchanged.
NEVER_CHANGED = {
    "View": "a changed object is a new one, and so is each map in it",
    "FrozenMap": "it is hashed",
    "VolumeTopologies": "it has the volumes that were there at the start",
    "Slots.condemned": "a change of the ordinals makes new Slots",
    "GatewayController._rendered[]": "each sync renders anew",
    "Ledger._entries[]": "each note replaces the entries of its object",
    "Quotas._totals[]": "each change to a pod makes new totals",
    "Quotas._unseen": "it is filled once, when the dump is stored",
    "GatedFields._shown": "each new finding replaces it",
    "SchedulerConfig": "plugins keep what they know of a cluster in its trackers",
    "Catalog": "it lists the webhooks that are known",
    "Autoscaling": "it is what the user gave",
    "Cluster.resource_classes": "a change to a DeviceClass replaces it",
    "Ledger.absent": "each addition replaces it",
    "Release": "it is a table of facts",
    "KnownWebhook": "it is an entry of the catalog",
}
# These do change, as answers are remembered. Each answer is right for every fork that can see it.
CACHES = {
    "Origin": "it finds the input's document when it is asked for",
    "Gaps": "it depends on the input alone",
    "ApiServer.extensions": "it sorts the add-ons' parts by class, and those hold no state of a run",
    "ApiServer.dump": "it is the cluster as it was loaded, and is only read",
    "GatedFields.dumped": "it is the API server's dump",
    "Kubelet._history": "it depends on the cluster as it was loaded",
    "_Assigner._habit": "it depends on the cluster as it was loaded",
    "Holds._history": "it is the kubelet's",
    "Admission._evidence": "it depends on the cluster as it was loaded",
    "LearnedWebhooks._evidence": "it depends on the cluster as it was loaded",
    "Resizer._loaded": "it depends on the cluster as it was loaded",
    "Store._selected": "a side whose selectors change gets another",
    "NodeTable": "a side whose nodes change gets another table",
    **dict.fromkeys(
        (
            "Admission._verdicts",
            "CheckedInjector._hooks",
            "CheckedInjector._meshed",
            "CheckedInjector._settings",
            "CheckedInjector._specs",
            "LearnedWebhooks._installed",
            "LearnedWebhooks._known",
            "Precedents._by_owner",
            "VolumeIndex._memo",
        ),
        "a side that changes what the answers depend on starts a cache of its own",
    ),
}


def parts(value):
    """What a value holds, each with the step that leads there.

    An Index and an Overlay copy on write, which the store's tests cover, so only their contents count.
    """
    if isinstance(value, types.MethodType):
        return [(".__self__", value.__self__)]
    if isinstance(value, types.FunctionType):
        return [(".<closure>", cell.cell_contents) for cell in value.__closure__ or ()]
    if isinstance(value, Index):
        return [("[]", each) for key in value.keys() for each in (key, *value[key], *value[key].values())]  # noqa: SIM118
    if isinstance(value, Overlay):
        return [("[]", each) for each in value.values()]
    if isinstance(value, dict):
        return [("[]", each) for pair in value.items() for each in pair]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return [(f".{name}", getattr(value, name)) for name in value._fields]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [("[]", each) for each in value]
    if isinstance(value, np.ndarray):
        return [(".base", value.base)]
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    # A struct notes its hash when it is first asked for it, which changes no value.
    names = [name for name in (*slots, *getattr(value, "__dict__", ())) if name != "__msgspec_cached_hash__"]
    return [(f".{name}", getattr(value, name)) for name in names if hasattr(value, name)]


def can_change(value):
    """Whether the value itself can, apart from what it holds."""
    if isinstance(value, Struct):
        return not value.__struct_config__.frozen
    if hasattr(value, "__dataclass_params__"):
        return not value.__dataclass_params__.frozen
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    return not isinstance(
        value, tuple | frozenset | types.FunctionType | types.MethodType | types.BuiltinFunctionType
    )


def reachable(root, skipped, leaves=()):
    """By id: each value that the root leads to, and where it is held. It does not look into `leaves`."""
    found, queue = {}, deque([(root, type(root).__name__)])
    while queue:
        value, holder = queue.popleft()
        if isinstance(value, ATOMS) or id(value) in found or holder in skipped:
            continue
        if any(kind.__name__ in skipped for kind in type(value).__mro__):
            continue
        found[id(value)] = value, holder
        if id(value) not in leaves:
            for step, each in parts(value):
                queue.append((each, (holder if step == "[]" else type(value).__name__) + step))
    return found


def shared_state(one, other):
    """Where `other` holds a mutable value that `one` has too, and that is not declared above."""
    declared = NEVER_CHANGED | CACHES
    mutable = {key for key, (value, _) in reachable(one, declared).items() if can_change(value)}
    found = reachable(other, declared, leaves=mutable)
    return sorted({found[key][1] for key in mutable & found.keys()})


def contents(value):
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return [each if isinstance(each, ATOMS) else id(each) for _, each in parts(value)]


def cluster():
    rolled = deployment("shop", cpu="1m")["spec"] | {"strategy": {"canary": {}}}
    claim = {
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    disks = obj("storage.k8s.io/v1", "StorageClass", "disks", provisioner="ebs.csi.aws.com")
    disks["metadata"]["annotations"] = default
    nightly = {
        "schedule": "0 3 * * *",
        "jobTemplate": {"spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}},
    }
    return bayplan.load(
        [
            *[node(f"n{zone}", "8", zone=zone) for zone in "abc"],
            disks,
            obj("v1", "ResourceQuota", "pods", "default", spec={"hard": {"pods": "100"}}),
            deployment("web", 6, fields={"minReadySeconds": 5}),
            deployment("apart", 4, affinity=anti_affinity("apart")),
            budget("web", "web", maxUnavailable=1),
            workload("StatefulSet", "db", 2, fields={"volumeClaimTemplates": [claim]}),
            workload("DaemonSet", "agent"),
            workload("Job", "batch", fields={"completions": 3, "completionMode": "Indexed"}),
            obj("batch/v1", "CronJob", "nightly", "default", spec=nightly),
            gateway(),
            node_class(),
            node_pool("spare", taints=[{"key": "spare", "effect": "NoSchedule"}]),
            deployment(
                "grown", nodeSelector={POOL: "spare"}, tolerations=[{"key": "spare", "operator": "Exists"}]
            ),
            *members("fixed", taints=[{"key": "fixed", "effect": "NoSchedule"}]),
            status(group(asg("fixed"))),
            deployment(
                "grouped", 2, cpu="3", nodeSelector={EKS_POOL: "fixed"}, tolerations=[{"operator": "Exists"}]
            ),
            scaled_object(2, 9),
            vpa("Auto", {"cpu": "200m"}),
            *postgres(("na", "nb")),
            *instance_managers(1),
            *osds("nc"),
            *monitors("nc"),
            runtime(),
            obj("argoproj.io/v1alpha1", "Rollout", "shop", "default", spec=rolled),
            train_job(),
            job_set(part("workers", 2, 2), name="set"),
            kubeflow("PyTorchJob", {"Master": role(1), "Worker": role(2)}),
        ]
    )


QUESTIONS = {
    "plan": lambda: bayplan.plan(cluster(), [deployment("web", 4, image="app:2")], seed=0),
    "drain": lambda: bayplan.drain(cluster(), "na", seed=0),
    "fail": lambda: bayplan.fail(cluster(), "nb", graceful=True, seed=0),
}


@pytest.fixture(scope="module", params=QUESTIONS)
def world(request):
    return QUESTIONS[request.param]().played.world


def test_a_fork_shares_no_mutable_state(world):
    assert shared_state(world, world.fork()) == [], "Copy these in `fork`, or declare them with a reason."


def test_playing_a_fork_changes_nothing_in_the_original(world):
    fork = world.fork()
    before = [(value, holder, contents(value)) for value, holder in reachable(world, CACHES).values()]
    for pod in fork.store.all(Pod):
        fork.api.delete(pod)
    fork.store.remove(fork.store.get(Node, "nc"))
    fork.settle()
    for owner in fork.store.all_but_pods():
        if owner.metadata.namespace == "default":
            fork.api.delete(owner)
    fork.settle()
    assert not any(pod.active for pod in fork.store.all(Pod))
    assert {holder for value, holder, held in before if contents(value) != held} == set()


def test_the_worlds_above_have_every_actor():
    for module in pkgutil.walk_packages(bayplan.__path__, "bayplan."):
        if module.name.startswith(
            ("bayplan.addons.", "bayplan.controllers.", "bayplan.kubelet.", "bayplan.simulation.")
        ):
            importlib.import_module(module.name)
    named = {
        kind
        for kind in subclasses(Reconciler)
        if kind.__module__.startswith("bayplan.") and "name" in vars(kind)
    }
    worlds = [ask().played.world for ask in QUESTIONS.values()]
    present = {
        type(value) for each in worlds for value, _ in reachable(each, NEVER_CHANGED | CACHES).values()
    }
    assert len(named) > 20
    assert named - present == set()


def subclasses(kind):
    return {each for child in kind.__subclasses__() for each in (child, *subclasses(child))}


def test_state_that_fork_cannot_copy_is_found():
    class Careless(Reconciler):
        name = "careless"

        def __init__(self, api):
            super().__init__(api)
            self.flat, self.nested, self.other = {"a": (1,)}, {"a": [1]}, deque()

    world = QUESTIONS["plan"]().played.world.fork()
    world.add(Careless(world.api))
    assert shared_state(world, world.fork()) == ["Careless.nested[]", "Careless.other"]
