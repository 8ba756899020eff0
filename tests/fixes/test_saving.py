"""--write-fix, and the editing of YAML in place."""

import codecs
import copy
import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from bayplan.fixes.in_place import Rewrite, documents_in, rewritten
from bayplan.fixes.spelling import as_yaml
from tests.fixes.replaying import answer_to, question, run
from tests.fixes.test_causes import CASES, containing
from tests.support.builders import deployment, dumped, nodes, obj, write

SHOP = Path(__file__).parents[2] / "examples/shop"
MANIFEST = """\
# The web tier.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}   # Ünïcode stays.

spec:
    selector: {matchLabels: {app: web}}
    template:
        metadata: {labels: {app: web}}
        spec:
            containers:
                -   name: web
                    image: 'app:1'
                    resources:
                        requests:
                            cpu: "5"  # Measured.
---
# Not touched.
{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}
"""


def save(folder, *args, **options):
    result = run(*args, "--write-fix", folder / "fixed.yaml", **options)
    return result, folder / "fixed.yaml"


def cluster(folder):
    return "plan", "-c", write(folder / "cluster.json", *nodes(1))


@pytest.mark.parametrize(
    ("encoded", "line_break"),
    [
        pytest.param(MANIFEST.encode(), "\n", id="plain"),
        pytest.param(codecs.BOM_UTF8 + MANIFEST.replace("\n", "\r\n").encode(), "\r\n", id="Windows"),
        pytest.param(MANIFEST.encode("utf-16"), "\n", id="UTF-16"),
    ],
)
def test_only_the_value_changes_and_the_input_stays(tmp_path, encoded, line_break):
    (source := tmp_path / "web.yaml").write_bytes(encoded)
    result, saved = save(tmp_path, *cluster(tmp_path), "-f", source)
    said = f"Saved {saved}, with the fix for Deployment/default/web.\n"
    assert (result.exit_code, result.stderr) == (1, said)
    assert saved.read_bytes().startswith(b"\xef\xbb\xbf") == encoded.startswith(b"\xef\xbb\xbf")
    assert saved.read_bytes().decode("utf-8-sig") == MANIFEST.replace('"5"', '"4"').replace("\n", line_break)
    assert source.read_bytes() == encoded


def test_new_lines_join_their_object_and_the_release_goes_through(tmp_path):
    _, saved = save(tmp_path, "plan", "-c", SHOP / "cluster.yaml", "-f", SHOP / "release.yaml")
    lines = "  strategy:\n    rollingUpdate:\n      maxSurge: 0\n      maxUnavailable: 1\n"
    assert saved.read_text() == (SHOP / "release.yaml").read_text().replace("---", f"{lines}---")
    assert answer_to("plan", "-c", SHOP / "cluster.yaml", "-f", saved)["verdict"] == "ok"


@pytest.mark.parametrize(
    "name",
    [
        *(
            "request of a new Job",
            "selector's key",
            "typo and taint",
            "anti-affinity on too few hosts",
            "devices",
        ),
        *("two spreads by one key", "quota for more pods", "claim", "storage class's name", "node's label"),
        *("one replica", "budget of all", "two budgets", "template's label", "gate"),
    ],
)
@pytest.mark.parametrize("spell", [json.dumps, yaml.safe_dump], ids=["JSON", "YAML"])
def test_the_saved_file_in_place_of_the_input_is_ok(tmp_path, name, spell):
    objects, change, command, _ = CASES[name]
    args = question(tmp_path, objects, change, command)
    Path(args[-1]).write_text(spell(json.loads(Path(args[-1]).read_text())))
    result, saved = save(tmp_path, *args)
    assert "could not be kept" not in result.stderr
    assert answer_to(*args[:-1], saved)["verdict"] == "ok"


def test_a_field_that_kubectl_never_applied_is_removed_with_a_null(tmp_path):
    web = deployment("web", runtimeClassName="gone")
    args = question(tmp_path, [*nodes(1), web], [web])
    _, saved = save(tmp_path, *args)
    assert '"runtimeClassName": null' in saved.read_text()
    assert answer_to(*args[:-1], saved)["verdict"] == "ok"


def test_what_comes_from_a_pipe_is_written_anew(tmp_path):
    result, saved = save(tmp_path, *cluster(tmp_path), "-f", "-", input=MANIFEST)
    assert "the comments and layout of <stdin> could not be kept" in result.stderr
    assert documents_in(saved.read_text()) == documents_in(MANIFEST.replace('"5"', '"4"'))


def test_env_is_not_copied_out_of_a_dump(tmp_path):
    web = containing(deployment("web", cpu="5"), env=[{"name": "TOKEN", "value": "hunter2"}])
    result, saved = save(tmp_path, *question(tmp_path, [*nodes(1), dumped(web)], (), "explain"))
    assert "not written, as no manifest can hold the fix: --patch" in result.stderr
    assert not saved.exists()


def test_a_deletion_is_left_to_the_user(tmp_path):
    objects, change, *_ = CASES["stuck StatefulSet pod"]
    result, saved = save(tmp_path, *question(tmp_path, objects, change))
    assert "no manifest can hold this part of the fix: --delete Pod/default/db-0" in result.stderr
    assert documents_in(saved.read_text()) == change


@pytest.mark.parametrize("way", ["itself", "link", "hard link", "folder", "cluster"])
def test_the_input_is_never_written(tmp_path, way):
    (folder := tmp_path / "manifests").mkdir()
    (source := folder / "web.yaml").write_text(MANIFEST)
    (tmp_path / "link").symlink_to(source)
    os.link(source, tmp_path / "hard link")
    args = [*cluster(tmp_path), "-f", folder if way in ("folder", "hard link") else source]
    target = {"itself": source, "folder": source, "cluster": args[2]}.get(way, tmp_path / way)
    before = target.read_bytes()
    result = run(*args, "--write-fix", target)
    assert (result.exit_code, target.read_bytes()) == (2, before)
    assert "never changes the input" in result.stderr


@pytest.mark.parametrize(("cpu", "code", "why"), [("1", 0, "nothing blocks"), ("64", 1, "no fix was found")])
def test_without_a_fix_an_old_file_stays(tmp_path, cpu, code, why):
    (tmp_path / "fixed.yaml").write_text("old")
    result, saved = save(tmp_path, *question(tmp_path, nodes(1), [deployment("web", cpu=cpu)]))
    assert (result.exit_code, saved.read_text()) == (code, "old")
    assert f"not written, as {why}" in result.stderr


@pytest.mark.parametrize("old_mode", [None, 0o666], ids=["new", "replaced"])
def test_only_its_owner_can_read_the_file(tmp_path, old_mode):
    if old_mode:
        (tmp_path / "fixed.yaml").touch()
        (tmp_path / "fixed.yaml").chmod(old_mode)
    _, saved = save(tmp_path, *question(tmp_path, nodes(1), [deployment("web", cpu="5")]))
    assert saved.stat().st_mode & 0o777 == 0o600


def test_bad_usage_is_exit_2(tmp_path):
    args = question(tmp_path, nodes(1), [deployment("web", cpu="5")])
    for more in (["-"], [tmp_path / "none/fixed.yaml"], [tmp_path / "fixed.yaml", "--no-fixes"]):
        assert run(*args, "--write-fix", *more).exit_code == 2


def test_an_anchor_does_not_carry_the_edit_to_its_other_use():
    text = "# First.\nkind: A\n---\nkind: B\nrequests: &same {cpu: 2}\nlimits: *same\n---\nkind: C # Last.\n"
    old = documents_in(text)[1]
    result = rewritten(text, [Rewrite(old, old | {"requests": {"cpu": 1}})])
    assert result == text.replace("&same {cpu: 2}", "\n  cpu: 1").replace("*same", "\n  cpu: 2").replace(
        " \n", "\n"
    )


WORDS = st.sampled_from(
    ["a", "b", "c", "y", "1e3", "0o7", "", "a: b", "#", "x\ny", "é", "12:30", "~", "[", "\u2028"]
)
VALUES = st.recursive(
    WORDS | st.integers(0, 3) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abcy"), inner, max_size=3),
    max_leaves=8,
)


@settings(phases=[Phase.generate])
@example({"a": 1, "b": [], "c": 2}, {"a": 1}, False)
@example([{"a": 1, "b": 2}], [{"c": 1, "y": 2}], False)
@given(VALUES, VALUES, st.booleans())
def test_any_edit_reads_back_and_keeps_the_comments_around_it(before, after, flow):
    old = obj("v1", "Thing", "x", spec=before, last=1)
    new = copy.deepcopy(old) | {"spec": after}
    text = "# Head.\n" + (as_yaml(old, flow=True) + "\n" if flow else as_yaml(old)) + "# Foot.\n"
    result = rewritten(text, [Rewrite(old, new)])
    assert documents_in(result) == [new]
    assert result.startswith("# Head.\n")
    assert result.endswith("# Foot.\n")
