"""Documents to typed views, and back."""

from __future__ import annotations

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from bayplan.objects.kinds import find_kind
from bayplan.objects.maps import FrozenMap, Labels, ResourceList
from bayplan.objects.meta import Derived, Document, Object, Origin, Unstructured
from bayplan.objects.quantity import NotAQuantity, Quantity, parse_quantity

T = TypeVar("T")

_MAPS = (Labels, ResourceList)
_MAX_SHARED_MAPS = 16384
_STRING_MAPS = ("labels", "annotations", "matchLabels", "nodeSelector")
_shared: dict[tuple[object, ...], object] = {}


class BadEntry(ValueError):
    """An entry of a map cannot be used. msgspec's own path stops at the map."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class BadAmount(BadEntry, NotAQuantity):
    """An entry of a list of resources is not a quantity."""


def decode_hook(wanted: type, value: Any) -> object:
    """Equal maps come back as one object, which saves memory and makes comparing them quick."""
    if wanted is Quantity:
        return parse_quantity(str(value))
    if value is None:
        value = {}
    if not isinstance(value, dict) or wanted not in _MAPS:
        raise TypeError(f"Expected `object`, got `{type(value).__name__}`")
    key = wanted, *value, *value.values()
    try:
        return _shared.get(key) or _share(key, _of_texts(wanted, value))
    except (TypeError, ValueError):
        made = _of_anything(wanted, value)
        # As keys, 1 and true are equal, so values go in as text.
        return _share((wanted, *made, *map(str, made.values())), made)


def _share(key: tuple[object, ...], made: FrozenMap[Any]) -> object:
    if len(_shared) >= _MAX_SHARED_MAPS:
        _shared.clear()
    return _shared.setdefault(key, made.unhashed())


def _of_texts(wanted: type, value: dict[str, Any]) -> FrozenMap[Any]:
    """Raises TypeError unless every value is a string."""
    "".join(value.values())
    if wanted is ResourceList:
        return ResourceList({name: parse_quantity(text) for name, text in value.items()})
    return Labels(value)


def _of_anything(wanted: type, value: dict[str, Any]) -> FrozenMap[Any]:
    made: FrozenMap[Any] = wanted()
    for key, item in value.items():
        text = item if type(item) is str else _as_text(key, item, wanted)
        try:
            made[key] = text if wanted is Labels else parse_quantity(text)
        except NotAQuantity as error:
            raise BadAmount(key, str(error)) from None
        except ValueError as error:
            raise BadEntry(key, str(error)) from None
    return made


def _as_text(key: str, item: object, wanted: type) -> str:
    if item is None:
        return "" if wanted is Labels else "0"
    if wanted is Labels:
        raise BadEntry(key, f"Expected `str`, got `{type(item).__name__}`")
    if isinstance(item, dict | list):
        raise BadAmount(key, "a list or a mapping is not a quantity")
    return str(item)


def without_nulls(value: Any) -> Any:
    """To the API server a null field is an absent one, a null label is empty, and 3.0 is 3."""
    if isinstance(value, dict):
        return {
            key: {name: "" if text is None else text for name, text in item.items()}
            if key in _STRING_MAPS and isinstance(item, dict)
            else without_nulls(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def convert(value: object, wanted: type[T]) -> T:
    """Raises `msgspec.ValidationError`."""
    try:
        return msgspec.convert(value, wanted, dec_hook=decode_hook)
    except msgspec.ValidationError:
        return msgspec.convert(without_nulls(value), wanted, dec_hook=decode_hook)


def view(document: Document, parent: Origin | None = None) -> Object:
    """The typed view of a document. Raises `msgspec.ValidationError`."""
    kind = find_kind(document.get("apiVersion") or "", document.get("kind") or "")
    return replace(convert(document, kind.view if kind else Unstructured), origin=Derived(document, parent))


def to_builtins(value: object) -> Any:
    """A view, or part of one, as JSON would give it."""
    found = msgspec.json.decode(msgspec.json.encode(value, enc_hook=str))
    # An object's fields in brackets are the model's own.
    return (
        {name: item for name, item in found.items() if name[0] != "("} if isinstance(value, Object) else found
    )


def document_of(obj: Object) -> Document:
    """The document as it was written. Pods that a controller made have only their view; see `whole_pod`."""
    document: Document = obj.origin.document() if obj.origin else to_builtins(obj)
    return document
