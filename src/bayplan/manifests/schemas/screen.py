"""A test at C speed that an object has no fault, which spares most objects of a large input the walk."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import msgspec

from bayplan.manifests.origins import Json
from bayplan.manifests.schemas.scalars import ACCEPTS
from bayplan.manifests.schemas.table import ANY, MAP, Schema, is_list, is_struct, item_type
from bayplan.objects.meta import Int32, Int64

# Compiling the screens costs about as much as walking this many objects. They share most of their parts.
WALKED_FIRST = 200
_walked = count(1)
_MAX_KNOWN_AMOUNTS = 16384

_AMOUNTS = MAP + "Quantity"
_NATIVE: dict[str, Any] = {
    "string": str,
    "bool": bool,
    "int32": Int32,
    "int64": Int64,
    "IntOrString": Int32 | str,
    ANY: msgspec.Raw,
}

# Whether a resource's name and amount are worth no remark.
Plausible = Callable[[str, Any], bool]


class _Screened:
    """Stands for a type that msgspec leaves to the decoder's hook."""

    type_: str
    passed: _Screened


class Screen:
    """Passes only objects of one kind that have no fault. It may fail others too, as it does the first."""

    def __init__(self, schema: Schema, root: str, plausible: Plausible | None = None) -> None:
        self._schema, self._root, self._plausible = schema, root, plausible
        self._decode: Callable[[Json], object] | None = None
        self._fine_amounts: set[tuple[str, str]] = set()

    def passes(self, data: Json) -> bool:
        if self._decode is None:
            if next(_walked) <= WALKED_FIRST:
                return False
            self._decode = msgspec.json.Decoder(_hint(self._schema, self._root), dec_hook=self._check).decode
        try:
            self._decode(data)
        except (msgspec.ValidationError, RecursionError):
            return False
        return True

    def _check(self, wanted: type[_Screened], value: Any) -> _Screened:
        if value is None:
            is_fine = True
        elif wanted.type_ == _AMOUNTS:
            is_fine = isinstance(value, dict) and self._are_fine(value)
        else:
            is_fine = wanted.type_ in ACCEPTS and ACCEPTS[wanted.type_](value)
        if not is_fine:
            raise ValueError
        return wanted.passed

    def _are_fine(self, amounts: dict[str, Any]) -> bool:
        known = self._fine_amounts
        # A list or a mapping cannot be looked up. msgspec takes the TypeError for a fault, as it is one.
        if known.issuperset(amounts.items()):
            return True
        for name, amount in amounts.items():
            if not ACCEPTS["Quantity"](amount) or (self._plausible and not self._plausible(name, amount)):
                return False
            # Only text, since 1 and true are equal.
            if type(amount) is str and len(known) < _MAX_KNOWN_AMOUNTS:
                known.add((name, amount))
        return True


@cache
def _hint(schema: Schema, type_: str) -> Any:
    if type_ in _NATIVE:
        return _NATIVE[type_] if type_ == ANY else _NATIVE[type_] | None
    if is_list(type_):
        return list[_hint(schema, item_type(type_))] | None  # type: ignore[misc]
    if type_.startswith(MAP) and type_ != _AMOUNTS:
        return dict[str, _hint(schema, item_type(type_))] | None  # type: ignore[misc]
    # A CustomResourceDefinition's schema holds itself, and is left to the walk.
    if not is_struct(type_) or type_.endswith(".JSONSchemaProps"):
        checked: Any = type("Checked", (_Screened,), {"type_": type_})
        checked.passed = checked()
        return checked
    fields = [
        (f"field{index}", _hint(schema, inner), msgspec.field(default=None, name=name))
        for index, (name, inner) in enumerate(schema.fields(type_).items())
    ]
    return msgspec.defstruct("Strict", fields, forbid_unknown_fields=True, gc=False) | None
