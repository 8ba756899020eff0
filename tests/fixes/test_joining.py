"""The file that --write-fix saves holds every object, whatever form the input had."""

import json

import pytest

from bayplan.fixes import joining, saving
from bayplan.fixes.reading_back import read_as_json, read_as_yaml
from bayplan.fixes.spelling import as_yaml
from tests.fixes.replaying import run
from tests.fixes.saved_forms import FIXED, FORMS, LAYOUTS, WEB, in_yaml, notes, saved_form, saved_from
from tests.support.builders import nodes, write


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_back(tmp_path, form, layout):
    saved, expected = saved_form(tmp_path, form, layout)
    text = saved.read_bytes().decode()
    assert (read_as_json if text.startswith("{") else read_as_yaml)(text) == expected


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        pytest.param('{"a": 1}\n{"a": 2}\n', None, id="a JSON stream"),
        pytest.param('a: "\\/"\n', None, id="an escaped slash"),
        pytest.param("a: \"\\\\/\"\nb: '\\/'\n", [{"a": "\\/", "b": "\\/"}], id="a backslash before a slash"),
        pytest.param("--- {a: 1}\n", None, id="text after the dashes"),
        pytest.param("a: 1\r---\ra: 2\n", None, id="dashes that kubectl does not see"),
        pytest.param("- a: 1\n", None, id="a bare array"),
        pytest.param("--- # One.\r\na: 1\r\n---\n---\na: 2\n", [{"a": 1}, {"a": 2}], id="empty documents"),
    ],
)
def test_yaml_is_read_as_strictly_as_kubectl_reads_it(text, documents):
    assert read_as_yaml(text) == documents


def test_json_alone_stays_json(tmp_path):
    result, saved = saved_from(tmp_path, json.dumps(WEB, indent=2))
    assert ("warning" in result.stderr, saved.read_text()) == (False, json.dumps(FIXED, indent=2) + "\n")


def test_yaml_beside_json_keeps_its_comments(tmp_path):
    commented = f"# Notes.\n{as_yaml(notes('a'))}"
    result, saved = saved_from(tmp_path, json.dumps(WEB), commented)
    assert ("warning" in result.stderr, saved.read_text()) == (False, f"{as_yaml(FIXED)}---\n{commented}")


def test_a_last_line_without_its_break_keeps_the_value_that_kubectl_gives_it(tmp_path):
    block = "metadata:\n  name: web\n  annotations:\n    note: |\n      text"
    text = as_yaml({key: value for key, value in WEB.items() if key != "metadata"}) + block
    result, saved = saved_from(tmp_path, text)
    assert ("warning" in result.stderr, saved.read_text()) == (False, text.replace('"5"', '"4"') + "\n")


def test_a_file_that_is_given_again_still_wins(tmp_path):
    first = write(tmp_path / "first.json", notes("a", value="first"))
    second = write(tmp_path / "second.json", notes("a", value="second"), WEB)
    cluster, saved = write(tmp_path / "cluster.json", *nodes(1)), tmp_path / "fixed.yaml"
    run("plan", "-c", cluster, "-f", first, "-f", second, "-f", first, "--write-fix", saved)
    values = [each["data"]["value"] for each in read_as_yaml(saved.read_text()) if "data" in each]
    assert values == ["first", "second", "first"]


@pytest.mark.parametrize("later", [in_yaml([notes("other")]), "{"], ids=["edited", "broken"])
def test_a_file_that_changes_meanwhile_is_saved_as_it_was_judged(tmp_path, monkeypatch, later):
    def edited_first(*args, fixed_manifests=saving.fixed_manifests):
        (tmp_path / "0.yaml").write_text(later)
        return fixed_manifests(*args)

    monkeypatch.setattr(saving, "fixed_manifests", edited_first)
    result, saved = saved_from(tmp_path, in_yaml([notes("a")]), in_yaml([WEB]))
    assert "0.yaml could not be kept" in result.stderr
    assert read_as_yaml(saved.read_text()) == [notes("a"), FIXED]


def test_what_does_not_read_back_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "as_yaml", lambda value: as_yaml(value).replace('"no"', "no"))
    result, saved = saved_from(tmp_path, json.dumps(notes("a")), in_yaml([WEB]))
    assert "not written, as kubectl would read other values" in result.stderr
    assert not saved.exists()
