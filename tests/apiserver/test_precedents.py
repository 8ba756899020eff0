"""A pod that follows a precedent must fare exactly as one that goes the whole way through admission."""

import random

import pytest
from msgspec.structs import replace

from bayplan import fast_paths
from bayplan.apiserver.admission.chain import Admission
from bayplan.controllers.workloads.pod_controller import new_pod
from bayplan.objects.codec import view
from bayplan.objects.pods import Pod, with_required_nodes
from bayplan.objects.workloads import ReplicaSet
from tests.apiserver.serving import create, serve
from tests.apiserver.webhooks.test_availability import hook
from tests.support.builders import anti_affinity, dumped, node, obj, priority_class, quota, workload

ENFORCE = "pod-security.kubernetes.io/enforce"
KEYED = anti_affinity("web")
for term in KEYED["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]:
    term["matchLabelKeys"] = ["app.kubernetes.io/version"]
SPECS = [
    {},
    {"priorityClassName": "high"},
    {"priorityClassName": "system-node-critical"},
    {"serviceAccountName": "runner"},
    {"hostNetwork": True},
    {"hostnameOverride": "dropped"},
    {"affinity": KEYED},
]
LIMITS = {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}
POLICY = {
    "matchConstraints": {
        "resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"]}
        ]
    },
    "validations": [{"expression": "object.metadata.name.matches('[a-m]$')"}],
}
BINDING = {"policyName": "names", "validationActions": ["Deny"]}
OBJECTS = [
    priority_class("high", 100),
    priority_class("usual", 5, globalDefault=True),
    quota(pods="12"),
    node("late"),
    hook(),
    hook("MutatingWebhookConfiguration", "open", failurePolicy="Ignore"),
    obj("v1", "LimitRange", "limits", "default", spec=LIMITS),
    obj("v1", "ServiceAccount", "runner", "default"),
    obj("v1", "Namespace", "default", labels={ENFORCE: "baseline"}),
    obj("v1", "Namespace", "default", labels={"istio-injection": "enabled"}),
    obj("v1", "ConfigMap", "Refused", "default"),
    obj("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "names", spec=POLICY),
    obj("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "names", spec=BINDING),
]


def sets():
    return [dumped(workload("ReplicaSet", f"set-{n}", 1, **spec)) for n, spec in enumerate(SPECS)]


def played(seed):
    rng = random.Random(seed)
    servers = [serve(*sets(), *map(dumped, rng.sample(OBJECTS[:9], 2)))]
    owners = rng.sample(servers[0].store.all(ReplicaSet), 2)
    for _ in range(80):
        api, chance = rng.choice(servers), rng.random()
        if chance < 0.05:
            servers.append(api.fork())
        elif chance < 0.15:
            create(api, rng.choice(OBJECTS))
        elif chance < 0.2:
            api.store.remove(view(rng.choice(OBJECTS)))
        else:
            owner = rng.choice(owners)
            pod = new_pod(owner, owner.spec.template)
            if owner is owners[0]:
                pod = replace(pod, spec=with_required_nodes(pod.spec, (rng.choice(["a", "b", "c", "_"]),)))
            made = api.create(pod)
            if isinstance(made, Pod):
                entries = [*api.ledger.assumptions([made]), *api.ledger.unknowns([made])]
                yield made.metadata, made.spec, made.template.document(), entries, len(api.notices)
            else:
                yield made.message, made.uncertain


@pytest.mark.parametrize("seed", range(60))
def test_it_is_as_if_each_pod_were_admitted_in_full(seed):
    with fast_paths.disabled():
        plain = list(played(seed))
    assert list(played(seed)) == plain


def test_a_daemon_pod_for_a_new_node_is_not_admitted_in_full(monkeypatch):
    api = serve(*sets())
    owner = api.store.get(ReplicaSet, "default/set-0")
    pod = new_pod(owner, owner.spec.template)
    first, second = (replace(pod, spec=with_required_nodes(pod.spec, (name,))) for name in "ab")
    api.create(first)
    create(api, node("b"))
    monkeypatch.setattr(Admission, "_admit", lambda *_: pytest.fail("It is admitted in full."))
    assert api.fork().create(second).spec.affinity == second.spec.affinity
