"""What every public function has in common. A new one needs only the decorator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from bayplan.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Makes the function's errors name arguments, where they are written to name flags."""

    @functools.wraps(function)
    def called(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except InputError as error:
            from bayplan.api.argument_names import naming_arguments

            error.reword(naming_arguments(function))
            raise

    return called
