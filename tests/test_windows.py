"""What differs on Windows, with stand-ins for its ways, so that any machine tests it."""

import errno
import gc
import io
import ntpath
import os
import sys
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

import bayplan
from bayplan import cli
from bayplan.cli import session
from bayplan.cli.progress import TerminalProgress
from bayplan.kubelet import sources
from bayplan.manifests import folders
from bayplan.rendering import programs
from bayplan.rendering.kustomize import building
from bayplan.report import files
from tests.support.answers import as_text
from tests.support.builders import nodes


def test_no_argument_is_expanded(monkeypatch, capsys):
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(cli, "lossy_stderr", lambda: sys.stderr)
    monkeypatch.setattr(cli, "gc", SimpleNamespace(set_threshold=lambda *_: None, freeze=gc.isenabled))
    monkeypatch.setenv("WORD", "expanded")
    monkeypatch.setattr(sys, "argv", ["bayplan", "plan", "-o", "$WORD"])
    with pytest.raises(SystemExit):
        cli.main()
    assert "'$WORD' is not one of" in capsys.readouterr().err


def test_a_reader_that_leaves_early_is_no_error(monkeypatch, tmp_path):
    def write(_):
        raise OSError(errno.EINVAL, "Invalid argument")

    with open(tmp_path / "out", "wb") as file:
        stdout = SimpleNamespace(buffer=SimpleNamespace(write=write), fileno=file.fileno)
        monkeypatch.setattr(session, "sys", SimpleNamespace(platform="win32", stdout=stdout))
        session.write_out([b"answer"])
        session.sys.platform = "linux"
        with pytest.raises(bayplan.InputError, match="cannot write the answer"):
            session.write_out([b"answer"])


def test_a_program_may_be_a_cmd_and_is_never_the_current_folders(monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    for name in "helm.exe", "aws.exe", "bin/aws", "bin/aws.cmd":
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", os.pathsep.join((".", str(tmp_path / "bin"))))
    monkeypatch.setenv("PATHEXT", ".EXE;.CMD")
    found = [programs.find_program(name) for name in ("helm", "aws", "aws.cmd", str(tmp_path / "helm"))]
    assert found == [None, *[str(tmp_path / "bin/aws.cmd")] * 2, str(tmp_path / "helm.exe")]


def test_a_kustomization_on_another_drive_than_the_temporary_folder(monkeypatch):
    path = SimpleNamespace(**vars(ntpath) | {"realpath": lambda at: at if at[0] == "D" else r"C:\Temp\a"})
    monkeypatch.setattr(building, "os", SimpleNamespace(path=path))
    assert list(building._origins(r"D:\shop\overlay")) == []


def test_a_drive_is_no_selector(monkeypatch):
    monkeypatch.setattr(sources, "os", SimpleNamespace(path=ntpath))
    assert sources._selector_and_source(r"C:\missing.yaml") == ("", r"C:\missing.yaml")
    assert sources._selector_and_source(r"a=b:C:\missing.yaml") == ("a=b", r"C:\missing.yaml")


def test_files_are_read_in_the_same_order():
    folder = SimpleNamespace(iterdir=lambda: map(PureWindowsPath, ("a.yaml", "B.yaml")))
    assert [path.name for path in reversed(folders._children(folder))] == ["B.yaml", "a.yaml"]


def test_files_without_inodes_are_told_apart(monkeypatch, tmp_path):
    status = SimpleNamespace(st_mode=Path(__file__).stat().st_mode, st_dev=1, st_ino=0)
    monkeypatch.setattr(files, "os", SimpleNamespace(path=os.path, stat=lambda _: status))
    assert files.identity("a") == files.identity("./A") != files.identity("b")


def test_an_old_console_gets_no_colour(monkeypatch):
    answer = bayplan.plan(bayplan.load(nodes(1)))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    for is_old in False, True:
        monkeypatch.setattr("rich.console.detect_legacy_windows", lambda is_old=is_old: is_old)
        assert ("\x1b[" in as_text(answer)) is not is_old


def test_progress_on_a_terminal_that_has_no_size():
    stream = io.StringIO()
    TerminalProgress(stream).show("Reading")
    assert stream.getvalue() == "\rReading"
