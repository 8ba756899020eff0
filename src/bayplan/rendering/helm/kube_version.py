"""A chart's `kubeVersion`, held to the server's version in full.

`helm template` checks it without the provider's suffix, and `helm upgrade` with it.
"""

from __future__ import annotations

import json
from pathlib import Path

import yaml

from bayplan.errors import InputError, Source
from bayplan.manifests.unrendered import CHART_FILE
from bayplan.rendering.programs import run_program
from bayplan.versions import Release

_MISMATCH = "bayplan-mismatch"
_PROBE = """{{ with .Chart.KubeVersion }}{{ if not (semverCompare . "%s") }}%s: true{{ end }}{{ end }}"""


def check_kube_version(chart: str, description: str, release: Release, scratch: str) -> None:
    """Raises InputError where only the suffix, which makes a pre-release of the version, rules the chart out.

    `description` is the text of Chart.yaml. helm does the comparing, since its releases differ in the rules.
    """
    if not release.suffix.startswith("-") or not (wanted := _constraint(description)):
        return
    probe = Path(scratch, "probe")
    (probe / "templates").mkdir(parents=True)
    about = {"apiVersion": "v2", "name": "probe", "version": "1.0.0", "kubeVersion": wanted}
    (probe / CHART_FILE).write_text(json.dumps(about), "utf-8")
    (probe / "templates" / "probe.yaml").write_text(_PROBE % (release.git_version, _MISMATCH), "utf-8")
    done = run_program("helm", ["template", str(probe), "--kube-version", release.version], "--chart")
    # What fails even without the suffix is refused when the chart is rendered.
    if _MISMATCH.encode() in done.output:
        problem = (
            f"helm upgrade would fail: chart requires kubeVersion: {wanted}"
            f" which is incompatible with Kubernetes {release.git_version}"
        )
        mend = (
            f"Helm takes that for a pre-release. In {CHART_FILE}, end each bound with -0, as in >=1.25.0-0."
        )
        raise InputError(problem, Source(chart), mend)


def _constraint(description: str) -> str:
    try:
        about = yaml.load(description, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # helm says what is wrong with it.
        return ""
    wanted = about.get("kubeVersion") if isinstance(about, dict) else None
    return wanted if isinstance(wanted, str) else ""
