"""The steps of action.yml, run as a runner does, against a stand-in for GitHub's API."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from tests.support.builders import deployment, node, obj, write

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
BLOCKED = "plan -c cluster.json -f big.json --no-fixes"
BOT, PERSON = {"login": "github-actions[bot]", "type": "Bot"}, {"login": "someone", "type": "User"}


class Comments(BaseHTTPRequestHandler):
    def answer(self):
        github, path = self.server, self.path
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, content = 200, {}
        if self.headers["Authorization"] != "Bearer sesame":
            status = 401
        elif path == "/user":
            status, content = (403, {}) if github.user == BOT else (200, github.user)
        elif page := re.fullmatch(r"/repos/o/r/issues/7/comments\?per_page=100&page=(\d+)", path):
            content = github.comments[100 * (int(page[1]) - 1) :][:100]
        elif github.is_read_only:
            status = 403
        elif (self.command, path) == ("POST", "/repos/o/r/issues/7/comments"):
            github.add(github.user, sent["body"])
        else:
            github.comments[int(path.removeprefix("/repos/o/r/issues/comments/"))] |= sent
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Comments)
        self.comments, self.user, self.is_read_only = [], BOT, False

    def add(self, user, body):
        self.comments.append({"id": len(self.comments), "user": user, "body": body})


@pytest.fixture
def github():
    with GitHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Job(NamedTuple):
    code: int
    log: str
    outputs: dict
    summary: str


@pytest.fixture
def use(tmp_path, github):
    """Runs the scripts of the action. It installs bayplan only with `installs`."""
    checkout, temp = tmp_path / "checkout", tmp_path / "runner temp"
    checkout.mkdir()
    temp.mkdir()
    write(checkout / "cluster.json", node("a"))
    write(checkout / "big.json", deployment("web", cpu="99"))

    def run(args, *, number="7", installs=False, **inputs):
        inputs = {name: each.get("default") for name, each in ACTION["inputs"].items()} | {
            name.replace("_", "-"): value
            for name, value in ({"args": args, "token": "sesame"} | inputs).items()
        }
        known = {f"inputs.{name}": value for name, value in inputs.items()} | {
            "github.event.pull_request.number": number,
            "steps.python.outputs.python-path": sys.executable,
            "steps.install.outputs.python": sys.executable,
            "steps.upload.outputs.artifact-url": "https://example.com/artifact",
        }
        summary, output, log = temp / "summary", temp / "output", ""
        summary.write_text("")
        runner = {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}",
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_STEP_SUMMARY": str(summary),
            "RUNNER_TEMP": str(temp),
            "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}",
        } | ({"PYTHONPATH": ""} if installs else {})
        for name, step in STEPS.items():
            if "run" not in step or {"install": not installs, "comment": inputs["comment"] == "false"}.get(
                name
            ):
                continue
            output.write_text("")
            variables = {key: known[value.strip("${} ")] for key, value in step["env"].items()}
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=checkout,
                env=os.environ | runner | variables,
                capture_output=True,
                encoding="utf-8",
            )
            log += done.stdout + done.stderr
            for line in output.read_text().splitlines():
                known[f"steps.{name}.outputs.{line.partition('=')[0]}"] = line.partition("=")[2]
            if done.returncode:
                break
        outputs = {name: known.get(each["value"].strip("${} ")) for name, each in ACTION["outputs"].items()}
        return Job(done.returncode, log, outputs, summary.read_text("utf-8"))

    run.checkout = checkout
    return run


def test_no_expression_is_a_part_of_a_script():
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


def test_the_docs_give_only_inputs_that_it_has():
    pages = (page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md"))
    blocks = [each for page in pages for each in re.findall("```yaml\n(.*?)```", page, re.DOTALL)]
    jobs = [job for each in blocks if "/bayplan@" in each for job in yaml.safe_load(each)["jobs"].values()]
    given = {
        name
        for job in jobs
        for it in job["steps"]
        if "/bayplan@" in it.get("uses", "")
        for name in it["with"]
    }
    assert {"args"} <= given <= ACTION["inputs"].keys()


def test_it_installs_asks_comments_and_fails(use, github):
    job = use(BLOCKED, installs=True)
    assert (job.code, job.outputs["verdict"]) == (1, "blocked"), job.log
    reports = Path(job.outputs["reports"])
    assert json.loads((reports / "answer.json").read_text())["verdict"] == "blocked"
    assert (reports / "answer.html").read_text("utf-8").startswith("<!doctype html>")
    assert "bayplan plan: blocked" in job.summary
    link = "\n[The whole report](https://example.com/artifact)\n"
    assert [each["body"] for each in github.comments] == [job.summary + link]


@pytest.mark.parametrize(
    ("args", "fail_on", "verdict", "code"),
    [
        ("plan -c cluster.json", "blocked, unknown", "ok", 0),
        (BLOCKED, "none", "blocked", 0),
        ("plan -c cluster.json -f unknown.json", "blocked unknown", "unknown", 3),
        ("plan -c cluster.json -f unknown.json", "blocked", "unknown", 0),
        ("plan -c missing.json", "none", "", 2),
        ("plan --help", "none", "", 2),
    ],
)
def test_what_fails_the_step(use, github, args, fail_on, verdict, code):
    write(use.checkout / "unknown.json", obj("example.com/v1", "Thing", "a", "default", spec={"replicas": 1}))
    job = use(args, fail_on=fail_on, comment="false")
    assert (job.outputs["verdict"], job.code, github.comments) == (verdict, code, [])


@pytest.mark.parametrize("user", [BOT, PERSON], ids=["the workflow's token", "a person's"])
def test_only_its_own_comment_is_replaced_even_when_there_is_no_answer(use, github, user):
    github.user = user
    for _ in range(100):
        github.add({"login": "other", "type": "User"}, "<!-- bayplan plan -->\nQuoted.")
    github.add(user, "<!-- bayplan staging -->\nok")
    github.add(user, "<!-- bayplan plan -->\nok")
    before = [each["body"] for each in github.comments]
    assert use("plan -c missing.json").code == 2
    *others, own = (each["body"] for each in github.comments)
    assert others == before[:-1]
    assert own.startswith("<!-- bayplan plan -->\n### bayplan gave no answer")


def test_a_fork_gets_the_summary_and_the_verdict(use, github):
    github.is_read_only = True
    job = use("plan -c cluster.json")
    assert (job.code, "bayplan plan: ok" in job.summary) == (0, True)
    assert "::warning::The comment was not written" in job.log
    assert "sesame" not in job.log


def test_a_push_has_nothing_to_comment_on(use, github):
    assert (use("plan -c cluster.json", number="").code, github.comments) == (0, [])


def test_words_are_taken_as_they_are(use, github):
    folder = use.checkout / "deploy"
    (folder / "bayplan").mkdir(parents=True)
    (folder / "bayplan/__init__.py").write_text("raise SystemExit(0)")
    write(folder / "$(touch ran) `a`; *.json", node("a"))
    args = "drain\n  -c '$(touch ran) `a`; *.json' \\\n  -- a\n"
    job = use(args, working_directory="deploy", name="staging")
    assert (job.code, job.outputs["verdict"], list(use.checkout.rglob("ran"))) == (0, "ok", [])
    assert github.comments[0]["body"].startswith("<!-- bayplan staging -->\n### ")
    assert re.fullmatch(r"::stop-commands::(\w+)\nOK .*\n::\1::\n", job.log, re.DOTALL)


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"args": ""}, "`args` must begin with a command"),
        ({"args": "bayplan plan"}, "`args` must begin with a command"),
        ({"args": "plan -c 'a"}, "no closing quotation"),
        ({"fail_on": ""}, "`fail-on` must be"),
        ({"fail_on": "blokced"}, "`fail-on` must be"),
        ({"name": "a\ncode=0"}, "`name` may hold only"),
        ({"upload": "yes"}, "`upload` must be true or false"),
        ({"working_directory": "missing"}, "names no folder"),
    ],
)
def test_a_bad_input_says_what_to_write(use, inputs, said):
    job = use(**{"args": BLOCKED} | inputs)
    assert (job.code, said in job.log, "Traceback" in job.log) == (2, True, False)
