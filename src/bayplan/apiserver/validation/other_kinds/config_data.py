"""ConfigMaps and Secrets. No message shows a value, or any part of one."""

from __future__ import annotations

import base64
import json

from bayplan.apiserver.validation.names import spelling
from bayplan.apiserver.validation.other_kinds.reading import FieldAt
from bayplan.apiserver.validation.pod_templates.grammars import config_key
from bayplan.apiserver.validation.problems import FieldError, MapKey, Problems
from bayplan.manifests.schemas.scalars import base64_fault
from bayplan.snapshot.digests import is_digest

# By key: the bytes, or the digest that a snapshot has for them.
Content = dict[str, bytes | str]

_MAX_BYTES = 1 << 20
_FROZEN = "field is immutable when `immutable` is set"
# By a Secret's type: the keys that it must have.
_REQUIRED_KEYS = {
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/basic-auth": ("username", "password"),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
}


def _plain(field: FieldAt) -> Content:
    return {
        key: value.text if value.is_digest else value.text.encode(errors="replace")
        for key, value in field.entries()
    }


def _decoded(field: FieldAt) -> Content:
    return {key: _bytes(value) for key, value in field.entries()}


def _bytes(value: FieldAt) -> bytes | str:
    if isinstance(value.value, list):
        return bytes(item.number % 256 for item in value)
    return base64.b64decode(value.text) if base64_fault(value.text) is None else value.text


def _contents(document: FieldAt) -> dict[str, Content]:
    """By the field that the server stores it in."""
    if document["kind"].text == "Secret":
        return {"data": _decoded(document["data"]) | _plain(document["stringData"])}
    return {"data": _plain(document["data"]), "binaryData": _decoded(document["binaryData"])}


def _is_too_large(contents: dict[str, Content]) -> bool:
    return sum(len(value) for content in contents.values() for value in content.values()) > _MAX_BYTES


def config_map_problems(config_map: FieldAt, old: FieldAt | None) -> Problems:
    if old is not None:
        yield from _frozen(config_map, old)
    for field in "data", "binaryData":
        for key, value in config_map[field].entries():
            yield from spelling(config_key, key, *value.path)
            if field == "data" and key in config_map["binaryData"].mapping:
                yield value.invalid_as(key, "duplicate of key present in binaryData")
    if _is_too_large(_contents(config_map)):
        yield FieldError(("", MapKey("")), config_map.too_long(_MAX_BYTES).text, ("data",))


def _is_withheld(secret: FieldAt) -> bool:
    """Whether a Secret's type and values are not known. A real server always shows the type."""
    is_empty = not (secret["data"].is_given or secret["stringData"].is_given)
    return not secret["type"].is_given and (is_empty or bool(secret["metadata"]["uid"]))


def secret_problems(secret: FieldAt, old: FieldAt | None) -> Problems:
    contents, kind = _contents(secret), secret["type"].otherwise("Opaque")
    is_known = old is None or not _is_withheld(old)
    if old is not None and is_known:
        if kind.text != (old["type"].text or "Opaque"):
            yield kind.invalid("field is immutable")
        yield from _frozen(secret, old)
    for key in contents["data"]:
        field = "stringData" if key in secret["stringData"].mapping else "data"
        for error in spelling(config_key, key, "data", MapKey(key)):
            yield error._replace(written=(field, key))
    if _is_too_large(contents):
        yield secret["data"].too_long(_MAX_BYTES)
    if kind.text == "kubernetes.io/service-account-token" and is_known:
        yield from secret["metadata"]["annotations"].key("kubernetes.io/service-account.name").needed()
    # The keys that an update leaves out may be in the cluster.
    yield from _by_type(kind.text, contents["data"], secret["data"], is_whole=is_known)


def _by_type(kind: str, content: Content, data: FieldAt, *, is_whole: bool) -> Problems:
    keys = _REQUIRED_KEYS.get(kind, ())
    if kind.endswith("basic-auth") and content.keys() & keys:
        return
    for key in keys:
        value = content.get(key)
        if not value and not is_whole:
            continue
        if value is None or (value == b"" and kind.endswith("ssh-auth")):
            yield data.key(key).missing()
        elif isinstance(value, bytes) and key.startswith(".docker") and not _is_json_object(value):
            # The server's own words would quote a character of it.
            fault = "must be a JSON object" if value.strip() else "unexpected end of JSON input"
            yield data.key(key).invalid_as("<secret contents redacted>", fault)


def _is_json_object(value: bytes) -> bool:
    try:
        return isinstance(json.loads(value.decode(errors="replace"), parse_int=float), dict | None)
    except (ValueError, RecursionError):
        return False


def _frozen(new: FieldAt, old: FieldAt) -> Problems:
    if old["immutable"].value is not True:
        return
    if new["immutable"].value is not True:
        yield new["immutable"].forbidden(_FROZEN)
    before, after = _contents(old), _contents(new)
    unknown = incomparable_keys(new, old)
    for field, content in after.items():
        if content.keys() != before[field].keys() or any(
            value != before[field][key] for key, value in content.items() if key not in unknown
        ):
            yield new[field].forbidden(_FROZEN)


def incomparable_keys(new: FieldAt, old: FieldAt) -> set[str]:
    """The keys of an immutable object whose values may or may not have changed.

    A dump may have every value blanked, and a digest can be compared only with another. One that was made
    without the snapshot's key counts as changed: the question is then also asked with it unchanged.
    """
    if old["immutable"].value is not True:
        return set()
    before, after = (
        {k: v for part in _contents(each).values() for k, v in part.items()} for each in (old, new)
    )
    is_blanked = bool(old["metadata"]["uid"]) and not any(before.values())
    return {
        key
        for key in before.keys() & after.keys()
        if before[key] != after[key] and (is_blanked or is_digest(before[key]) != is_digest(after[key]))
    }
