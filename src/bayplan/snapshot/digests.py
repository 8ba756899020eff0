"""Replaces the values that may be secret by keyed digests. In one place, equal values stay equal.

A change is digested by its snapshot's rules and key before it is compared.
"""

from __future__ import annotations

import copy
import hmac
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import msgspec

from bayplan.errors import InputError
from bayplan.manifests.reader import parse_value
from bayplan.manifests.snapshot_header import Snapshot, qualified
from bayplan.objects.kinds import is_custom
from bayplan.objects.meta import Document
from bayplan.objects.reads import (
    ANNOTATIONS,
    CONFIG_MAP,
    DEFINITION,
    NUMBERS,
    RESOURCES,
    SECRET_FIELDS,
    SECRET_PATHS,
    THE_REST,
)
from bayplan.snapshot.managed_fields import digested_entries
from bayplan.snapshot.rules import SWITCHES, current_rules, format_1

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
DIGEST = re.compile(r"digest:[0-9a-f]{32}")
# How a digest begins that was made without the snapshot's key, and so equals none of the snapshot's.
STAND_IN = f"digest:{0:012}"

# A mutating policy's expression that names one of these may spell out a value for it.
MAY_HOLD_SECRETS = re.compile(r"\b(env|args|command|annotations|httpHeaders|data|stringData|options)\b")

_DATA = ("data", "binaryData")
_HEAD = ("apiVersion", "kind", "metadata")


class Digester:
    """Digests documents for one snapshot.

    Digesting twice changes nothing, so a document may be part clear and part digested. Only `upgrading` takes
    the digests that it meets for those of format 1, and digests them again.
    """

    def __init__(self, snapshot: Snapshot, *, upgrading: bool = False) -> None:
        self._snapshot, self._rules, self._upgrading = snapshot, snapshot.rules or format_1().rules, upgrading
        self._key = snapshot.key.derived("digest", snapshot.nonce) if snapshot.key else b""
        # The salt shows what a digest of format 1 stands for, where that is one of a few words.
        words = snapshot.rules.switches if snapshot.rules else SWITCHES
        self._switches = {word: word for word in words}
        self._switches |= {self._salted(word): word for word in words}
        # The kinds that were not read when it was taken. Its rules do not know their secrets.
        self._later_kinds = RESOURCES.keys() - snapshot.kept_kinds if snapshot.kept_kinds else set()
        # Replicas repeat their values.
        self._text: Callable[[str, str], str] = lru_cache(maxsize=16384)(self._digest)

    def document(self, document: Document, group_kind: str) -> Document:
        """A copy. It need not be a valid object, and may be a merge patch."""
        if group_kind in self._later_kinds and is_custom(group_kind):
            later = copy.copy(self)
            now = current_rules()
            later._rules = msgspec.structs.replace(self._rules, fields=now.fields, paths=now.paths)
            later._later_kinds = set()
            return later.document(document, group_kind)
        if group_kind == CONFIG_MAP and self._is_plain(document.get("metadata")):
            document = document | {
                name: self._whole(name, document[name]) for name in _DATA if name in document
            }
        meta = document.get("metadata")
        if not isinstance(meta, dict) or not meta.get("managedFields"):
            return {name: self._top(name, value, group_kind) for name, value in document.items()}
        rest = {name: value for name, value in meta.items() if name != "managedFields"}
        digested = {
            name: self._top(name, value, group_kind)
            for name, value in (document | {"metadata": rest}).items()
        }
        digested["metadata"]["managedFields"] = digested_entries(meta["managedFields"], document, digested)
        return digested

    def _is_plain(self, meta: Any) -> bool:
        """A manifest may leave its namespace to -n, and is then known by its name."""
        plain = self._snapshot.plain_config_maps
        if not plain or not isinstance(meta, dict):
            return False
        if namespace := meta.get("namespace"):
            return f"{namespace}/{meta.get('name')}" in plain
        return any(key.partition("/")[2] == meta.get("name") for key in plain)

    def _top(self, name: str, value: Any, group_kind: str) -> Any:
        if name not in _HEAD and group_kind in self._snapshot.opaque_kinds:
            return self._whole(name, value, numbers=False)
        if name not in _HEAD and (paths := self._rules.paths.get(qualified(group_kind))):
            if THE_REST in paths and all(path.partition(".")[0] != name for path in paths):
                return self._whole(name, value)
            for path, spared in paths.items():
                value = self._along({name: value}, path.split("."), spared)[name]
        kind = group_kind.removesuffix(".")
        if kind == "ConfigMap" and name in _DATA and isinstance(value, dict):
            return {key: self._data(key, text) for key, text in value.items()}
        # A schema holds no secret, and its properties have names such as `env` that the rules would match.
        if group_kind == DEFINITION and name == "spec" and isinstance(value, dict) and "versions" in value:
            return self._field(name, value | {"versions": None}, group_kind) | {"versions": value["versions"]}
        if kind.startswith("MutatingAdmissionPolicy.") and name == "spec" and isinstance(value, dict):
            value = self._mutations(value)
        # Operators keep whatever they like in revisions.
        if kind == "ControllerRevision" and name == "data" and not _holds_template(value):
            return self._whole(name, value)
        if name in self._rules.fields.get(kind, ()):
            return self._whole(name, value)
        return self._field(name, value, group_kind)

    def _along(self, value: Any, path: list[str], spared: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [self._along(item, path, spared) for item in value]
        step, *rest = path
        if not isinstance(value, dict) or step not in value:
            return value
        inner = value[step]
        if rest:
            return value | {step: self._along(inner, rest, spared)}
        if NUMBERS in spared and isinstance(inner, list):
            return value | {step: [self._along({step: item}, path, spared)[step] for item in inner]}
        digested = self._whole(step, inner, numbers=NUMBERS not in spared)
        if isinstance(inner, dict):
            digested |= {key: inner[key] for key in spared if key in inner}
        return value | {step: digested}

    def _mutations(self, spec: Document) -> Document:
        """A policy that writes where secrets are kept may have one in any of its expressions."""
        if not MAY_HOLD_SECRETS.search(str([spec.get("mutations"), spec.get("variables")])):
            return spec
        return spec | {
            name: self._expressions(spec[name]) for name in ("mutations", "variables") if name in spec
        }

    def _expressions(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._expressions(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._expressions, value))
        return self._whole(name, value) if name == "expression" else value

    def _field(self, name: str, value: Any, group_kind: str) -> Any:
        rules = self._rules
        if type(value) is list:
            if name in rules.lists:
                return self._whole(name, value)
            if name in rules.fields:
                return [self._holder(name, item, group_kind) for item in value]
            return [self._field("", item, group_kind) for item in value]
        if type(value) is not dict:
            return value
        if name == "annotations":
            return {key: self._annotation(key, text, group_kind) for key, text in value.items()}
        if name in rules.readable_maps:
            return value
        if name in rules.maps:
            return self._whole(name, value)
        return self._holder(name, value, group_kind)

    def _holder(self, name: str, holder: Any, group_kind: str) -> Any:
        if not isinstance(holder, dict):
            return self._whole(name, holder)
        fields = {
            key: self._field(key, item, group_kind) if isinstance(item, dict | list) else item
            for key, item in holder.items()
        }
        if name == "env" and str(holder.get("name")) in self._rules.readable_variables:
            return fields
        for secret in self._rules.fields.get(name, ()):
            if secret in holder:
                label = holder.get("name") or holder.get("key")
                fields[secret] = self._whole(label if isinstance(label, str) else secret, holder[secret])
        if (field := self._rules.queries.get(name)) and isinstance(text := holder.get(field), str):
            path, mark, query = text.partition("?")
            fields[field] = path + mark + self._text(field, query)
        return fields

    def _annotation(self, key: str, text: Any, group_kind: str) -> Any:
        if key == LAST_APPLIED and isinstance(text, str):
            return self._embedded(key, text, msgspec.json.decode, group_kind)
        if key in self._snapshot.kept_annotations:
            return text
        # Format 1 digests switches too. Those that the model has since come to read are put back.
        if isinstance(text, str) and text in self._switches and (self._snapshot.rules or key in ANNOTATIONS):
            return self._switches[text]
        return self._whole(key, text)

    def _data(self, key: str, text: Any) -> Any:
        if key in self._rules.overlays and isinstance(text, str):
            return self._embedded(key, text, partial(parse_value, name=key), "")
        if key in self._rules.excerpts and isinstance(text, str):
            return self._excerpt(key, text)
        return self._whole(key, text)

    def _excerpt(self, key: str, text: str) -> str:
        """A few settings, and a digest that stands for the whole."""
        try:
            whole = parse_value(text, "settings")
        except InputError:
            whole = None
        if not isinstance(whole, dict):
            return self._text(key, text)
        known = whole.get("digest")
        kept = {
            "digest": self._text(key, known if isinstance(known, str) and DIGEST.fullmatch(known) else text)
        }
        for path in self._rules.excerpts[key]:
            *parents, name = path.split(".")
            source: Any = whole
            target: Any = kept
            for parent in parents:
                source = source.get(parent) if isinstance(source, dict) else None
                target = target.setdefault(parent, {}) if source else {}
            if isinstance(source, dict) and source:
                target[name] = source.get(name)
        return msgspec.json.encode(kept, order="sorted").decode()

    def _embedded(self, key: str, text: str, parse: Callable[[str], Any], group_kind: str) -> Any:
        """A document within a text comes back as JSON, and so without its comments."""
        try:
            inner = parse(text)
            if isinstance(inner, dict):
                return msgspec.json.encode(self.document(inner, group_kind), order="sorted").decode()
        except (msgspec.DecodeError, InputError, RecursionError):
            pass
        return self._whole(key, text)

    def _whole(self, name: str, value: Any, *, numbers: bool = True) -> Any:
        """Keys stay, and so does what is empty, since the API server takes that for absent."""
        if isinstance(value, dict):
            return {key: self._whole(key, item, numbers=numbers) for key, item in value.items()}
        if isinstance(value, list):
            return [self._whole(name, item, numbers=numbers) for item in value]
        if isinstance(value, str):
            return value if name == "$patch" and value in ("replace", "delete") else self._text(name, value)
        return self._text(name, str(value)) if numbers and type(value) in (int, float) else value

    def _digest(self, name: str, text: str) -> str:
        """The value's name goes into it, or a password could be matched with a value that is known."""
        digested = DIGEST.fullmatch(text)
        if not text or (digested and not self._upgrading):
            return text
        text = text if digested else self._salted(text)
        if not self._snapshot.nonce:
            return text
        digest = _keyed(self._key, f"{name}\0{text}")
        return STAND_IN + digest[len(STAND_IN) :] if self._snapshot.keyless else digest

    def _salted(self, text: str) -> str:
        return _keyed(self._snapshot.salt.encode(), text) if self._snapshot.salt else text


def _keyed(key: bytes, text: str) -> str:
    return f"digest:{hmac.digest(key, text.encode(), 'sha256').hex()[:32]}"


def is_digest(value: object) -> bool:
    return isinstance(value, str) and DIGEST.fullmatch(value) is not None


def holds_digests(document: Document) -> bool:
    return DIGEST.search(msgspec.json.encode(document).decode()) is not None


class _Blanker(Digester):
    def __init__(self) -> None:
        # Switches are blanked too, since format 1 digests them.
        rules = msgspec.structs.replace(current_rules(), switches=frozenset())
        super().__init__(Snapshot(rules=rules, kept_annotations=frozenset(ANNOTATIONS)))
        # Without a cache, which would hold on to clear values.
        self._text = lambda _, text: text and f"digest:{0:032}"


@lru_cache(maxsize=1)
def _blanker(_registered: tuple[int, ...]) -> _Blanker:
    """Made anew once an add-on has registered more."""
    return _Blanker()


def blanked(document: Document, group_kind: str = "") -> Document:
    """With one and the same text for all that may be secret, whether it is clear or digested."""
    return _blanker((len(ANNOTATIONS), len(SECRET_FIELDS), len(SECRET_PATHS))).document(document, group_kind)


def may_hold_secrets(document: Document, group_kind: str) -> bool:
    return holds_digests(blanked(document, group_kind))


def _holds_template(data: Any) -> bool:
    match data:
        case {"spec": {"template": {"spec": {"containers": list()}}}}:
            return len(data) == len(data["spec"]) == 1
    return False
