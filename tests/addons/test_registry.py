"""The core names no add-on, and what the add-ons read is what the docs and the reader's role say."""

import re
from pathlib import Path

import pytest

from tests.addons.written_from_reads import ROOT, up_to_date

NAMES = re.compile(
    r"karpenter\.sh|argoproj|cluster-autoscaler|ClusterAutoscaler\b|"
    r"istio|kubeflow|job_?set|pytorch|tfjob|mpijob|training|sidecar.inject",
    re.IGNORECASE,
)


def test_the_core_names_no_add_on():
    source = ROOT / "src/bayplan"
    core = [path for path in source.rglob("*.py") if path.relative_to(source).parts[0] != "addons"]
    assert len(core) > 300
    assert [(path.name, found) for path in core if (found := NAMES.findall(path.read_text()))] == []


@pytest.mark.parametrize("path", up_to_date(), ids=lambda path: Path(path).name)
def test_what_is_written_from_the_list_of_reads(path):
    assert path.read_text() == up_to_date()[path], "run: python -m tests.addons.written_from_reads"
