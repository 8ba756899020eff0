"""A saved fix has what others need before them."""

import pytest
import yaml

from tests.fixes.replaying import answer_to, run
from tests.support.builders import deployment, dumped, nodes, obj, write

SHOP = obj("v1", "Namespace", "shop", labels={"team": "a"})
WEB = deployment("web", namespace="shop")
THERE = [dumped(obj("v1", "Namespace", "other")), dumped(obj("v1", "ServiceAccount", "default", "default"))]
QUOTA = obj("v1", "ResourceQuota", "q", "default", spec={"hard": {"pods": "1"}})


@pytest.mark.parametrize(
    ("cluster", "change", "kinds"),
    [
        ([], [WEB], ["Namespace", "Deployment"]),
        ([], [deployment("web", serviceAccountName="web")], ["ServiceAccount", "Deployment"]),
        ([], [deployment("web", priorityClassName="gold")], ["PriorityClass", "Deployment"]),
        ([QUOTA], [deployment("web", 2)], ["ResourceQuota", "Deployment"]),
        (
            [dumped(SHOP), dumped(obj("v1", "ServiceAccount", "default", "shop"))],
            [SHOP, deployment("web", namespace="shop", serviceAccountName="web")],
            ["Namespace", "ServiceAccount", "Deployment"],
        ),
    ],
)
def test_what_is_needed_comes_first(tmp_path, cluster, change, kinds):
    source, saved = tmp_path / "change.yaml", tmp_path / "fixed.yaml"
    source.write_text("---\n".join(f"# The {each['kind']}.\n{yaml.safe_dump(each)}" for each in change))
    args = "plan", "-c", write(tmp_path / "cluster.json", *nodes(1), *THERE, *cluster), "-f"
    assert "warning" not in run(*args, source, "--write-fix", saved).stderr
    text = saved.read_text()
    assert [each["kind"] for each in yaml.safe_load_all(text)] == kinds
    assert all(f"# The {each['kind']}.\n{yaml.safe_dump(each)}" in text for each in change)
    assert answer_to(*args, saved)["verdict"] == "ok"
