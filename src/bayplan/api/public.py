"""What every public function has in common. A new one needs only the decorator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from bayplan.errors import InputError
from bayplan.results.answers import Answer

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Makes the function's errors name arguments, where they are written to name flags.

    An answer that it returns is given the time of its `cluster`, which is the first argument.
    """

    is_question = function.__code__.co_varnames[0] == "cluster"

    @functools.wraps(function)
    def called(*args: P.args, **kwargs: P.kwargs) -> R:
        cluster: Any = args[0] if args else kwargs.get("cluster")
        if is_question and not hasattr(cluster, "_loaded"):
            raise TypeError(f"{function.__name__}() first needs a cluster, as from bayplan.load(FILE)")
        try:
            result = function(*args, **kwargs)
        except InputError as error:
            from bayplan.api.argument_names import naming_arguments

            error.reword(naming_arguments(function))
            raise
        if isinstance(result, Answer):
            return cast("R", result.replaced(dump=cluster._dump))
        return result

    return called
