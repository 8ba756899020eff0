"""What is not modelled is always listed, and makes the verdict unknown only where it bears."""

import pytest

from tests.support.answers import ask
from tests.support.builders import deployment, dumped, nodes, obj, pod, running

WEB = deployment("web", 2)
FOREIGN = pod("batch", schedulerName="volcano")
POOL = obj("karpenter.sh/v1", "NodePool", "spare")
MONITOR = obj("monitoring.coreos.com/v1", "ServiceMonitor", "web", "default")


def webhook(resource="pods", **selectors):
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
    hooks = [{"name": "inject.example.com", "rules": [rule], **selectors}]
    return obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "inject", webhooks=hooks)


def custom(**spec):
    return obj("db.example/v1", "Database", "main", "default", spec=spec)


@pytest.mark.parametrize(
    ("existing", "change", "verdict"),
    [
        pytest.param([], [FOREIGN], "unknown", id="a new pod of another scheduler"),
        pytest.param([FOREIGN], [], "unknown", id="a hand-written one, with no change"),
        pytest.param([dumped(FOREIGN)], [WEB], "ok", id="an old one, beside the change"),
        pytest.param([running("batch", "n0", schedulerName="volcano")], [WEB], "ok", id="one that runs"),
        pytest.param([], [FOREIGN, deployment("huge", cpu="9")], "blocked", id="what is known still blocks"),
        pytest.param([webhook()], [WEB], "unknown", id="a webhook for the new pods"),
        pytest.param([webhook(), WEB], [], "unknown", id="a webhook for hand-written pods"),
        pytest.param([webhook(), WEB], [WEB], "ok", id="a webhook, but no pod is made"),
        pytest.param(
            [webhook(namespaceSelector={"matchLabels": {"mesh": "on"}})],
            [WEB],
            "ok",
            id="one for other namespaces",
        ),
        pytest.param([POOL], [WEB], "ok", id="a node autoscaler that is not needed"),
        pytest.param([POOL], [deployment("huge", cpu="9")], "unknown", id="one that might make room"),
        pytest.param(
            [], [custom(cluster={"replicas": 3})], "unknown", id="a custom resource that stands for pods"
        ),
        pytest.param([custom(replicas=3)], [WEB], "ok", id="one that the change leaves alone"),
        pytest.param([], [WEB, MONITOR], "ok", id="one that makes no pods"),
    ],
)
def test_verdict(existing, change, verdict):
    answer = ask("plan", [*nodes(1), *existing], change)
    assert answer.verdict == verdict
    assert [each.bears for each in answer.not_modelled] == [verdict != "ok"]


def test_an_operators_pod_that_runs_once_may_come_back():
    owned = dumped(running("main-1", "n0", restartPolicy="Never"))
    owner = {
        "apiVersion": "db.example/v1",
        "kind": "Database",
        "name": "main",
        "uid": "db",
        "controller": True,
    }
    owned["metadata"]["ownerReferences"] = [owner]
    answer = ask("drain", [*nodes(2), owned], "n0")
    assert (answer.drained, answer.verdict) == (True, "unknown")
    assert [each.object for each in answer.not_modelled] == ["Database/default/main"]


def test_an_extender_bears_only_if_a_pod_is_placed():
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "extenders": [{"urlPrefix": "http://extender.example", "filterVerb": "filter"}],
    }
    assert ask("plan", nodes(1), WEB, config=config).verdict == "unknown"
    idle = ask("plan", nodes(1), config=config)
    assert (idle.verdict, len(idle.not_modelled)) == ("ok", 1)
