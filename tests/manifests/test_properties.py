"""The quick paths against the plain computation."""

import io
import json
import re
from unittest import mock

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bayplan.errors import InputError
from bayplan.manifests import read
from bayplan.manifests.archive import Shelf
from bayplan.manifests.origins import InMemory
from bayplan.manifests.remarks import remarks
from bayplan.manifests.syntax.json_stream import JsonStream
from bayplan.objects.codec import view
from tests.manifests.forms import JSON, YAML
from tests.support.builders import anti_affinity, deployment, node, pod

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

words = st.sampled_from(["a", "items", "kind", '}, {"a"', "\\", "\u00e9\U0001f600", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e30, 1e30) | words,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(
    st.lists(values | st.fixed_dictionaries({"a": values})), st.integers(1, 300), st.sampled_from([None, 1])
)
def test_a_list_is_cut_into_its_items_wherever_the_chunks_end(items, size, indent):
    data = json.dumps(
        {"before": 12.5e10, "items": items, "after": [{"a": 1}, {"a": 2}]}, indent=indent
    ).encode()
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    entries = [entry for entry in JsonStream(chunks, "input", Shelf()).entries() if entry[0]]
    assert [json.loads(bytes(data)) for data, _, _ in entries] == items
    assert [origin.value() for _, origin, _ in entries] == items


amounts = st.sampled_from(["1", "5m", "0m", "500m", "1234567m", "7654321m", "5Mi", "9Mi", "1e3"])


@st.composite
def documents(draw):
    spec = {
        "memory": draw(st.sampled_from(["1Ki", "1024", 1024, "5m"])),
        "affinity": draw(st.sampled_from([None, anti_affinity("a"), anti_affinity("b")])),
        draw(st.sampled_from(["tolerations", "toleration", "future"])): [{"key": draw(words)}],
    }
    document = draw(
        st.sampled_from([pod("a", **spec), pod("b", **spec), deployment("d", **spec), node("n0")])
    )
    if draw(st.booleans()):
        document["metadata"][draw(st.sampled_from(["labels", "lables", "annotations"]))] = {"a": draw(words)}
    return document


@seeded
@given(st.lists(documents(), max_size=8))
def test_guessing_sharing_and_screening_change_nothing(written):
    found, plain = read(written), [view(each) for each in written]
    assert [repr(replace(each, origin=None)) for each in found.objects] == [
        repr(replace(each, origin=None)) for each in plain
    ]
    walked = [remarks(each, each.origin.document(), InMemory(b"")) for each in plain]
    assert found.notices == [notice for notices in walked for notice in notices]


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(["cpu", "cpu1", "memory", "\u00e9", "\u0441pu", "\u4441pu"]), amounts))
)
def test_objects_that_differ_only_in_digits_get_the_remarks_that_they_would_alone(drawn):
    written = [pod("a", containers=[{"resources": {"requests": dict([pair])}}]) for pair in drawn[:12]]
    assert read(written).notices == [notice for each in written for notice in read([each]).notices]


@seeded
@given(st.lists(st.tuples(documents(), st.sampled_from("xy")), max_size=8), st.data())
def test_siblings_share_only_what_is_equal(drawn, data):
    owned = [
        {**document, "metadata": {"name": "a", "uid": "u", "ownerReferences": [{"name": owner}]}}
        for document, owner in drawn
    ]
    for each in (each for each in owned if each["kind"] == "Pod"):
        named = st.lists(st.sampled_from([{"name": "x"}, {"name": "y"}]), max_size=1)
        each["spec"] = each["spec"] | {"initContainers": data.draw(named)}
        each["status"] = {"containerStatuses": data.draw(named)}
    assert [replace(each, origin=None) for each in read(owned).objects] == [
        replace(view(each), origin=None) for each in owned
    ]


@settings(seeded, max_examples=400)
@given(st.sampled_from([JSON, YAML, yaml.dump(json.loads(JSON))]), st.data())
def test_damage_gives_objects_or_an_input_error(text, data):
    at = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.text("{}[]\"':,-&*!|<\n \\0e\0", max_size=3))
    damaged = (text[:at] + inserted + text[at + data.draw(st.integers(0, 20)) :]).encode()
    with mock.patch("sys.stdin") as stdin:
        stdin.buffer = io.BytesIO(damaged)
        try:
            places = [each.source("metadata", "name") for each in read(["-"]).objects]
        except InputError as error:
            places = [error.source]
    assert all(place.file == "<stdin>" and 1 <= place.line <= damaged.count(b"\n") + 1 for place in places)


def _read_or_refused(text):
    with mock.patch("sys.stdin", buffer=io.BytesIO(text.encode())):
        try:
            found = read(["-"])
        except InputError as error:
            return str(error)
    objects = [(replace(each, origin=None), each.source(), each.origin.json()) for each in found.objects]
    return objects, found.notices


@seeded
@given(st.lists(documents(), min_size=3, max_size=8), st.sampled_from([None, 2]), st.data())
def test_items_that_are_cut_at_their_joints_read_as_they_do_one_by_one(items, indent, data):
    owners = {"ownerReferences": [{"apiVersion": "v1"}, {"apiVersion": "v2"}]}
    nested = items[0] | {"metadata": items[0]["metadata"] | owners}
    items.insert(
        data.draw(st.integers(0, 3)), data.draw(st.sampled_from([nested, None, {"apiVersion": "v1"}]))
    )
    text = json.dumps({"kind": "List", "items": items}, indent=indent)
    at = data.draw(st.integers(1, len(text)))
    text = text[:at] + data.draw(st.sampled_from(["", "", "}", '"', ",", "\\", "]"])) + text[at:]
    with mock.patch("bayplan.manifests.syntax.text.CHUNK", data.draw(st.sampled_from([50, 700, 10**5]))):
        quick = _read_or_refused(text)
        with mock.patch("bayplan.manifests.syntax.json_stream._JOINT", re.compile(b"never")):
            assert quick == _read_or_refused(text)
