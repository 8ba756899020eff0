"""`--report`: one run, several files."""

import errno
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from bayplan.cli.usage import QuestionCommand
from tests.support.builders import deployment, nodes, write

QUESTIONS = {name: each for name, each in bayplan.commands.items() if isinstance(each, QuestionCommand)}
OWN = {
    "drain": "n0",
    "fail": "n0",
    "size": "--like n0",
    "replay": "--jobs jobs.csv",
}
FILES = {"text": "a.txt", "json": "a.JSON", "markdown": "a.md", "html": "a.html"}
ALL = " ".join(f"--report {file}" for file in FILES.values())
PLAN = "plan -c cluster.json -f web.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "cluster.json", *nodes(2), deployment("api"))
    write(tmp_path / "web.json", deployment("web", cpu="5"))
    Path("jobs.csv").write_text("name,arrival,duration,cpu\na,0,60,1\n")


def run(line, **options):
    return CliRunner().invoke(bayplan, line, catch_exceptions=False, **options)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(line):
    before = contents()
    result = run(line)
    assert (result.exit_code, result.stdout, contents()) == (2, "", before)
    return result.stderr


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_report_is_what_its_format_prints(name):
    line = f"{name} -c cluster.json {OWN.get(name, '')} -v"
    saving = run(f"{line} {ALL}")
    assert saving.stdout_bytes == Path("a.txt").read_bytes()
    for format, file in FILES.items():
        printing = run(f"{line} -o {format}")
        assert (printing.exit_code, printing.stdout_bytes) == (saving.exit_code, Path(file).read_bytes())


def test_the_question_is_asked_once():
    result = run(f"plan -c cluster.json -f - {ALL}", input=Path("web.json").read_text())
    assert result.exit_code == 1
    assert all("Deployment/default/web" in Path(file).read_text("utf-8") for file in FILES.values())


def test_a_stated_format_goes_before_the_suffix():
    run(f"{PLAN} --report json=a.txt --report markdown=summary --report a=b.md")
    assert Path("a.txt").read_text().startswith("{")
    assert Path("summary").read_bytes() == Path("a=b.md").read_bytes()


def test_saved_text_is_not_for_a_terminal():
    shown = run(f"{PLAN} --report a.txt", env={"FORCE_COLOR": "1", "COLUMNS": "40", "TERM": "xterm"})
    assert Path("a.txt").read_bytes() == run(PLAN).stdout_bytes != shown.stdout_bytes


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--report a.pdf", "'a.pdf' does not show a format. End it in .txt"),
        ("--report yaml=a", "does not show a format"),
        ("--report json=", "--report needs a file"),
        ("--report json=-", "--report needs a file"),
        ("--report json=.", "is a directory"),
        ("--report a.md --report missing/a.json", "there is no such folder"),
        ("--report a.md --report html=./a.md", "--report and --report go to the same file"),
        ("--trace a.json --report a.json", "--report and --trace go to the same file"),
        ("--report a.md --patch deploy/none={}", "none"),
    ],
)
def test_a_refused_run_writes_nothing(options, said):
    assert said in refusal(f"{PLAN} {options}")


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        (name, each.opts[-1])
        for name, command in QUESTIONS.items()
        for each in command.params
        if isinstance(each.type, click.Path) and each.name not in ("reports", "trace", "write_fix")
    ],
)
def test_no_input_is_replaced_even_if_it_is_a_report(name, flag):
    Path("old.json").write_text('{\n  "apiVersion": "bayplan/v1",\n  "kubernetesVersion": "1.34.3"\n}\n')
    own = "" if flag == "--jobs" else OWN.get(name, "")
    line = f"{name} -c cluster.json {own} {flag} old.json --report ./old.json"
    assert "--report never changes the input" in refusal(line)


def test_in_a_folder_of_inputs_only_an_earlier_report_is_replaced():
    Path("in").mkdir()
    write(Path("in/web.json"), deployment("web"))
    Path("in/README.md").write_text("# Ours\n")
    line = f"plan -c cluster.json -f in {ALL.replace('a.', 'in/a.')}"
    assert [run(line).exit_code, run(line).exit_code] == [0, 0]
    for name in "web.json", "README.md":
        assert "--report never changes the input" in refusal(f"{line} --report in/{name}")


def test_a_full_disk_leaves_every_report_as_it_was(monkeypatch):
    for file in FILES.values():
        Path(file).write_text("old")
    writing = Path.write_bytes

    def with_little_room(path, data):
        writing(path, data[:10_000])
        if len(data) > 10_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", with_little_room)
    assert "a.html: cannot be written: No space left on device" in refusal(f"{PLAN} {ALL} --trace t.json")
