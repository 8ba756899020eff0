"""The scripts of the workflow in docs/answers/reports.md, run as GitHub runs them."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.builders import deployment, node, write

PAGE = Path(__file__).parents[2] / "docs/answers/reports.md"
WORKFLOW = yaml.safe_load(re.search("```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
SCRIPTS = {step["name"]: step["run"] for step in WORKFLOW["jobs"]["plan"]["steps"] if "run" in step}


def run(name, folder, **variables):
    path = os.pathsep.join((str(folder), str(Path(sys.executable).parent), os.environ["PATH"]))
    variables |= {"PATH": path, "GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}
    return subprocess.run(["bash", "-ec", SCRIPTS[name]], cwd=folder, env=os.environ | variables).returncode


def test_a_blocked_plan_is_reported_and_bad_input_fails_at_once(tmp_path):
    assert run("Plan", tmp_path) == 2
    (tmp_path / "cluster.json.gz").write_bytes(gzip.compress(json.dumps(node("a")).encode()))
    (tmp_path / "manifests").mkdir()
    write(tmp_path / "manifests/web.json", deployment("web", cpu="99"))
    assert run("Plan", tmp_path) == 0
    assert (tmp_path / "output").read_text() == "code=1\n"
    marker = re.search(r'startswith\("(.*?)"\)', SCRIPTS["Comment"])[1]
    assert (tmp_path / "comment.md").read_text().startswith(marker)
    assert (tmp_path / "plan.html").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("found", "call"),
    [("", "repos/o/r/issues/7/comments"), ("11\n12", "--method PATCH repos/o/r/issues/comments/11")],
)
def test_the_earlier_comment_is_replaced(tmp_path, found, call):
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\nif [ "$2" = --paginate ]; then echo "$FOUND"; else echo "$@" >> calls; fi\n')
    gh.chmod(0o755)
    assert run("Comment", tmp_path, GITHUB_REPOSITORY="o/r", NUMBER="7", FOUND=found) == 0
    assert (tmp_path / "calls").read_text() == f"api --silent {call} --field body=@comment.md\n"
