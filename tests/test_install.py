"""The package works away from the checkout, with only the dependencies that it declares."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_docs import PROGRESS

ROOT = Path(__file__).parents[1]
SESSION = re.compile(r"\$ ((?:.*\\\n)*.*\n)((?:.*\n)*)")


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(source):
    run(sys.executable, "-m", "build", "--wheel", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return str(wheel)


def git_url(source):
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *settings, "commit", "-m", "Source", cwd=source)
    return f"git+{source.as_uri()}"


def tutorial():
    """Each block, as its commands and what they print, or None if that is not shown."""
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
        yield (block, None) if language == "sh" else re.fullmatch(SESSION, block).groups()


@pytest.mark.parametrize("publish", [built_wheel, git_url])
def test_the_tutorial_works_word_for_word(publish, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    # The tests' Python is the only one that is sure to be new enough. Its folder also has their bayplan.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(sys.executable)
    script = f"SOURCE={shlex.quote(publish(source))}\n"
    script += 'export PATH="$PWD/bin:$PATH" COLUMNS=100 PIP_COMPILE=false KUBECONFIG=/dev/null\n'
    expected = []
    for commands, shown in tutorial():
        if shown is None:
            script += f"{{ {commands}}} >&2\n"
        else:
            script += f"{{ {commands}}} 2>&1 && echo exit 0 || echo exit $?\n"
            is_blocked = any(line.startswith("BLOCKED") for line in shown.splitlines())
            expected.append(f"{shown}exit {int(is_blocked)}\n")
    if publish is built_wheel:
        script += 'pip install "$SOURCE[all]" >&2\n'

    assert expected
    assert PROGRESS.sub("", run("bash", "-ec", script, cwd=tmp_path)) == "".join(expected)
    assert (tmp_path / "demo/plan.html").read_text(encoding="utf-8").startswith("<!doctype html>")

    shutil.rmtree(source)
    plan = ("plan", "-c", "cluster.yaml", "-f", "fixed.yaml", "-o", "json")
    answer = run(tmp_path / "bayplan-env/bin/kubectl-bayplan", *plan, cwd=tmp_path / "demo")
    assert json.loads(answer)["verdict"] == "ok"
