"""The steps of action.yml. Each takes its inputs from variables, and needs only the standard library."""

from __future__ import annotations

import itertools
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
import venv
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

_VERDICTS = {0: "ok", 1: "blocked", 3: "unknown"}
_BAD_INPUT = 2
_PAGE = 100
_TIMEOUT_S = 30
_NO_ANSWER = "### bayplan gave no answer\n\nThe log of the run says why.\n"


def install() -> None:
    """This copy of bayplan, in an environment of its own, which a job's further uses share."""
    source = Path(__file__).resolve().parents[1]
    folder = Path(os.environ["RUNNER_TEMP"], "bayplan-venv")
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    installed = folder / "installed-from"
    if not (installed.is_file() and installed.read_bytes() == bytes(source)):
        venv.create(folder, clear=True, symlinks=sys.platform != "win32", with_pip=True)
        pip = [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*pip, f"{source}[live,size]"]).returncode:
            _fail("bayplan could not be installed. pip says why, above.")
        installed.write_bytes(bytes(source))
    _output(python=python)


def ask() -> None:
    """It succeeds even where bayplan fails, so that the comment on an earlier commit is not left standing."""
    words, fails_on, folder = _words(), _failing_verdicts(), os.environ["INPUT_WORKING_DIRECTORY"] or "."
    name = os.environ["INPUT_NAME"] or words[0]
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        _fail("`name` may hold only letters, digits, dots, dashes and underscores.")
    for switch in "comment", "upload":
        if os.environ[f"INPUT_{switch.upper()}"].lower() not in ("true", "false"):
            _fail(f"`{switch}` must be true or false.")
    if not os.path.isdir(folder):
        _fail("`working-directory` names no folder. Is the repository checked out?")
    reports = Path(tempfile.mkdtemp(prefix="bayplan-", dir=os.environ["RUNNER_TEMP"]))
    saving = [f"--report={reports / f'answer.{suffix}'}" for suffix in ("json", "md", "html")]
    # The answer quotes the pull request's files, which must not give commands to the runner.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    # With -P, a folder named bayplan in the checkout does not take the place of the package.
    command = [sys.executable, "-P", "-m", "bayplan", words[0], *saving, *words[1:]]
    code = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT).returncode
    print(f"\n::{resume}::", flush=True)
    # Python's own failures are exit 1 too, and --help is 0, so a code is no verdict without a report.
    verdict = _VERDICTS.get(code, "") if (reports / "answer.md").is_file() else ""
    if not verdict:
        (reports / "answer.md").write_bytes(_NO_ANSWER.encode())
        code = code if code > 0 and code not in _VERDICTS else _BAD_INPUT
        _annotate("error", "bayplan gave no answer. The lines above say why.")
    elif verdict in fails_on:
        _annotate("error", f"bayplan {words[0]}: {verdict}")
    else:
        code = 0
    with open(os.environ["GITHUB_STEP_SUMMARY"], "ab") as summary:
        summary.write((reports / "answer.md").read_bytes())
    _output(verdict=verdict, reports=reports, name=name, code=code)


def _words() -> list[str]:
    try:
        words = shlex.split(re.sub(r"\\\r?\n", " ", os.environ["INPUT_ARGS"]))
    except ValueError as error:
        _fail(f"`args` cannot be split into words: {str(error).lower()}.")
    if not words or not re.fullmatch("[a-z]+", words[0]) or words[0] == "bayplan":
        _fail("`args` must begin with a command, as in: plan -c cluster.json.gz -f manifests")
    return words


def _failing_verdicts() -> set[str]:
    given = set(os.environ["INPUT_FAIL_ON"].replace(",", " ").split())
    # An empty one, as from a variable that is not set, must not switch the gate off.
    if given != {"none"} and not (given and given <= {"blocked", "unknown"}):
        _fail("`fail-on` must be blocked, unknown, both of them, or none.")
    return given


def comment() -> None:
    """A failure only warns: the verdict is in the job's summary and its exit code all the same."""
    if not (number := os.environ["NUMBER"]):
        return
    marker = f"<!-- bayplan {os.environ['NAME']} -->\n"
    body = marker + re.sub(r"\A<!--.*\n", "", Path(os.environ["REPORTS"], "answer.md").read_text("utf-8"))
    if url := os.environ["ARTIFACT_URL"]:
        body += f"\n[The whole report]({url})\n"
    issues = f"repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    try:
        marked = [each for each in _listed(f"{issues}/{number}/comments") if each["body"].startswith(marker)]
        if earlier := next(filter(_is_ours, marked), None):
            _request("PATCH", f"{issues}/comments/{earlier['id']}", {"body": body})
        else:
            _request("POST", f"{issues}/{number}/comments", {"body": body})
    except (OSError, ValueError) as error:
        why = "A pull request from a fork cannot, and any other needs `pull-requests: write`."
        is_refused = isinstance(error, urllib.error.HTTPError) and error.code in (403, 404)
        # Not the error's own words, which may quote the token.
        said = why if is_refused else f"The request failed: {getattr(error, 'code', type(error).__name__)}."
        _annotate("warning", f"The comment was not written, so see the job's summary. {said}")


def _is_ours(found: dict[str, Any]) -> bool:
    """Anyone can write the marker. A person's token has a user, and a workflow's or an app's has none."""
    try:
        return bool(found["user"]["login"] == _request("GET", "user")["login"])
    except urllib.error.HTTPError as error:
        if error.code != 403:
            raise
        return bool(found["user"]["type"] == "Bot")


def _listed(path: str) -> Iterator[dict[str, Any]]:
    for page in itertools.count(1):
        items = _request("GET", f"{path}?per_page={_PAGE}&page={page}")
        yield from items
        if len(items) < _PAGE:
            return


def _request(method: str, path: str, content: object = None) -> Any:
    data = None if content is None else json.dumps(content).encode()
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{os.environ['GITHUB_API_URL']}/{path}", data, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['TOKEN'].strip()}")
    with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
        return json.load(response)


def _output(**values: object) -> None:
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name}={value}\n" for name, value in values.items())


def _annotate(level: str, message: str) -> None:
    print(f"::{level}::{message}", flush=True)


def _fail(message: str) -> NoReturn:
    _annotate("error", message)
    sys.exit(_BAD_INPUT)


if __name__ == "__main__":
    {"install": install, "ask": ask, "comment": comment}[sys.argv[1]]()
