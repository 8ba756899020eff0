"""`bayplan example` writes the tutorial's files, and replaces none of the user's."""

import pytest
from click.testing import CliRunner

from bayplan.cli.commands import bayplan


def example(folder):
    return CliRunner().invoke(bayplan, ["example", str(folder)], catch_exceptions=False)


@pytest.mark.parametrize("name", [".", "new/folder"])
def test_a_new_or_empty_folder_gets_the_files(tmp_path, name):
    assert example(tmp_path / name).exit_code == 0
    assert sorted(path.name for path in (tmp_path / name).iterdir()) == ["cluster.yaml", "release.yaml"]


@pytest.mark.parametrize(
    ("name", "words"),
    [(".", "is not empty"), ("cluster.yaml", "is a file"), ("cluster.yaml/demo", "cannot write")],
)
def test_any_other_place_is_refused_and_left_alone(tmp_path, name, words):
    (mine := tmp_path / "cluster.yaml").write_text("mine")
    result = example(tmp_path / name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")
