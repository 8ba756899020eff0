import gzip
import io
import json
import pickle
import random

import pytest

from bayplan.errors import Source
from bayplan.manifests import archive, read
from bayplan.manifests.syntax import text
from tests.support.builders import pod

YAML = """\
# A comment.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata: {name: a}
  spec: &shared
    containers:
    - name: one
    - name: two
      image:
        app:1
- apiVersion: v1
  kind: Pod
  metadata: {name: b}
  spec:
    <<: *shared
    nodeName: here
"""


@pytest.mark.parametrize(
    ("index", "path", "line"),
    [
        pytest.param(0, (), 5, id="the object"),
        pytest.param(0, ("spec", "containers", 1), 11, id="an item"),
        pytest.param(0, ("spec", "containers", 1, "image"), 12, id="a key above its value"),
        pytest.param(0, ("spec", "containers", 7, "image"), 9, id="an absent item"),
        pytest.param(0, ("kind", "deeper"), 6, id="below a scalar"),
        pytest.param(1, ("spec", "nodeName"), 19, id="beside a merge"),
        pytest.param(1, ("spec", "containers", 0), 10, id="through a merge"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_lines(save, newline, index, path, line):
    assert read([save(YAML.replace("\n", newline))]).objects[index].source(*path) == Source("input", line)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_json_lines_outlive_the_file_and_the_process(save, monkeypatch, packed, store):
    monkeypatch.setattr(text, "CHUNK", 3000)
    if packed:
        monkeypatch.setattr(archive, "_PLAIN_BYTES", 10_000)
        monkeypatch.setattr(archive, "_PACKED_BYTES", 700)
    pods = [pod(f"p{n}", labels={'tricky"}': "[{"}, image=f"image-{n}") for n in range(60)]
    content = json.dumps({"kind": "List", "items": pods}, indent=2)
    objects = pickle.loads(pickle.dumps(read([save(store(content.encode()))]).objects))
    save("overwritten")
    lines = ["", *content.splitlines()]
    for n, each in enumerate(objects):
        assert f'"image-{n}"' in lines[each.source("spec", "containers", 0, "image").line]
        assert lines[each.source().line + 4].strip() == f'"name": "p{n}",'
        assert each.source("spec", "absent") == each.source("spec")
    assert [each.origin.document() for each in objects] == pods


def test_logs_do_not_shift_lines(save, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 20)
    log = "==== START logs for container c of pod n/p ====\n" + "noise\n" * 50
    log += "no newline==== END logs for container c of pod n/p ====\n"
    found = read([save(f"{json.dumps(pod('a'))}\n{log}{json.dumps(pod('b'))}")])
    assert [each.source().line for each in found.objects] == [1, 54]


@pytest.mark.parametrize("seed", range(20))
def test_chunks_of_utf_8_are_the_text_however_they_are_cut(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK", rng.randint(1, 9))
    pieces = [b"a" * 1020, b"b", *(each.encode() for each in "é€😀"), b"\x80", b"\xe2\x82", b"\xff"]
    data = b"text" + b"".join(rng.choices(pieces, k=300))
    chunks = text.read_chunks(io.BytesIO(data), "input", lambda _: None)
    assert b"".join(chunks) == data.decode(errors="replace").encode()
