"""The arguments that say what a change is and how it is shipped, and the `Change` that holds them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack, cast

from bayplan.api.arguments import Names
from bayplan.engine.inputs import Inputs, as_list
from bayplan.errors import InputError

# `KIND/NAME=JSON` as on the command line, or a map from `KIND/NAME` to the patch.
Patches = Names | Mapping[str, Any]
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

SETTINGS = ("set", "set_string", "set_json", "set_file", "set_literal")
_HOLD_VALUES = (*SETTINGS, "values", "previous", "patch")


class ChangeArguments(TypedDict, total=False):
    """The keyword arguments of every question that takes a change. Each is the option of that name."""

    kustomize: Paths
    chart: str | os.PathLike[str] | None
    release: str | None
    create_namespace: bool
    values: Inputs
    set: Names
    set_string: Names
    set_json: Names
    set_file: Names
    set_literal: Names
    previous: Inputs | None
    server_side: bool
    force_conflicts: bool
    field_manager: str | None
    prune: bool
    prune_selector: str | None
    patch: Patches
    restart: Names
    delete: Names
    cascade: Literal["background", "foreground", "orphan"]
    hpa_max: bool
    hpa_max_for: Names


class Change:
    """A change and how it is shipped, as one value, for the `change` of any question.

    It takes manifests as `change` does, and a question's keyword arguments for a change. `selector` is
    kubectl apply's -l. Nothing is read before a question is asked, and each question reads it anew.
    """

    def __init__(
        self, *manifests: Inputs, selector: str | None = None, **how: Unpack[ChangeArguments]
    ) -> None:
        check_names(how)
        self._manifests = [each for given in manifests for each in as_list(given)]
        self._selector = selector
        self._how = cast("ChangeArguments", {name: _lasting(value) for name, value in how.items()})

    def replaced(self, **how: Unpack[ChangeArguments]) -> Change:
        """The same change, with these arguments added or in place of its own."""
        return Change(self._manifests, selector=self._selector, **(self._how | how))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Change) and vars(self) == vars(other)

    def __repr__(self) -> str:
        """Without the documents and the values, which may be secret."""
        parts = ["{...}" if isinstance(each, Mapping) else repr(os.fspath(each)) for each in self._manifests]
        parts += [f"selector={self._selector!r}"] * (self._selector is not None)
        parts += [f"{name}={'...' if name in _HOLD_VALUES else repr(it)}" for name, it in self._how.items()]
        return f"Change({', '.join(parts)})"

    def _joined(
        self, how: ChangeArguments, selector: str | None
    ) -> tuple[Inputs, ChangeArguments, str | None]:
        """Its arguments, with those of one question."""
        twice = [name for name in how if name in self._how]
        if twice := twice + ["selector"] * (None not in (selector, self._selector)):
            problem = f"`{twice[0]}` is given both in the Change and beside it"
            raise InputError(problem, mend="Give it once.")
        return self._manifests, self._how | how, self._selector if selector is None else selector


def _lasting(value: object) -> object:
    """A list of its own in place of any iterable, which the first question could use up."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else value


def check_names(given: ChangeArguments) -> None:
    for name in given:
        if name not in ChangeArguments.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
