"""The docs show what the commands print, and their links lead somewhere.

This writes what the commands print into the pages named, or into all:

python -m tests.cli.test_docs [PAGE]...
"""

import contextlib
import doctest
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
SESSION = re.compile(r"```console\n\$ bayplan ((?:.*\\\n)*.*)\n((?:.*\n)*?)```")
# Only a slow machine prints these lines.
PROGRESS = re.compile(r"^progress: .*\n", re.MULTILINE)
BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)(?:#([^)"\s]+))?[)"]')


def pages_with(text):
    return [name for name, page in PAGES.items() if text in page]


def furnished(folder):
    """Where the docs' commands are run: a folder with the files of `bayplan example`, and `examples`."""
    assert CliRunner().invoke(bayplan, ["example", str(folder)]).exit_code == 0
    shutil.copytree(ROOT / "examples", Path(folder, "examples"))
    return folder


def printed(line):
    output = CliRunner().invoke(bayplan, line.replace("\\\n", ""), env={"COLUMNS": "100"}).output
    return PROGRESS.sub("", output)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", pages_with("```console"))
def test_console_blocks(page, monkeypatch, tmp_path):
    monkeypatch.chdir(furnished(tmp_path))
    sessions = SESSION.findall(PAGES[page])
    assert len(sessions) == PAGES[page].count("```console")
    for line, shown in sessions:
        assert printed(line) == shown


@pytest.mark.parametrize("page", pages_with("```pycon"))
def test_python_blocks(page, monkeypatch, tmp_path):
    monkeypatch.chdir(furnished(tmp_path))
    text = PAGES[page].replace("```", "\n")
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, None, 0))
    assert results.attempted
    assert not results.failed


def test_every_link_and_anchor_resolves():
    assert [
        f"{name}: {target}#{anchor}"
        for name, page in PAGES.items()
        for target, anchor in LINK.findall(BLOCK.sub("", page))
        if not resolves((ROOT / name).parent / target if target else ROOT / name, anchor)
    ] == []


def test_the_pages_that_the_code_names_exist():
    folders = ("src", "tests", "benchmarks", "deploy", "examples", "scripts")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    texts = [path.read_text("utf-8") for path in files if path.suffix in (".py", ".yaml", ".json", ".toml")]
    named = {name for text in texts for name in re.findall(r"(?<![\w/-])docs/[\w/-]+\.md", text)}
    assert named
    assert named - PAGES.keys() == set()


def test_the_readme_links_every_page():
    assert [name for name in PAGES if name != "README.md" and f"({name})" not in PAGES["README.md"]] == []


def refreshed(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(furnished(folder)):
        return SESSION.sub(lambda old: f"```console\n$ bayplan {old[1]}\n{printed(old[1])}```", page)


if __name__ == "__main__":
    for name in sys.argv[1:] or pages_with("```console"):
        (ROOT / name).write_text(refreshed(PAGES[name]), encoding="utf-8")
