"""The output that the docs show is what the commands print."""

import doctest
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan

ROOT = Path(__file__).parents[2]
SESSION = re.compile(r"```console\n\$ bayplan ((?:.*\\\n)*.*)\n((?:.*\n)*?)```")


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/autoscalers.md",
        "docs/commands.md",
        "docs/fixes.md",
        "docs/nodes.md",
        "docs/operators.md",
        "docs/replay.md",
    ],
)
def test_console_blocks(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    sessions = SESSION.findall((ROOT / page).read_text())
    assert sessions
    for line, shown in sessions:
        assert CliRunner().invoke(bayplan, line.replace("\\\n", ""), env={"COLUMNS": "100"}).output == shown


def test_python_page(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs/python.md").read_text().replace("```", "\n")
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0))
    assert results.attempted
    assert not results.failed


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
