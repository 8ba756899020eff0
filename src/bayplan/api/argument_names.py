"""From the flags in a message to the arguments of a Python function.

Messages are written once, for the command line. A flag is replaced only if the function, or `load`, has an
argument for it, so the flags of kubectl, helm and other programs stay.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from bayplan.api.change_arguments import ChangeArguments

# The flags whose argument has another name. All others have their own, with _ for -.
_ARGUMENTS = {
    "-c": "load()",
    "-f": "change",
    "-k": "kustomize",
    "-l": "selector",
    "-n": "namespace",
    "--max": "maximum",
    "--plugin": "plugins",
    "--with": "new_node",
}
# Every function's cluster comes from `load` or `load_live`.
_OF_CLUSTER = {
    *("load()", "namespace", "config", "kubelet_config", "kubernetes_version", "feature_gates", "plugins"),
    *("pool", "maximum", "instance_types", "operator", "workers", "dask"),
    *("kubeconfig", "context", "secret_names"),
}

_FLAG = re.compile(
    r"""
    # What stays as it is: a command, the user's own text, and the flag of a program that is named.
    `[^`]*` | (?<!\w)'[^']*' | "[^"]*" | 's\ --[\w-]+
    # A word of its own, and so no part of a path, with any placeholder for its value.
    | (?<![^\s(]) (?P<flag> --[a-z][a-z-]* | -[a-z] ) (?:\ (?:FILE|NAME|NODE|PATH|SELECTOR))?
      (?=[.,:;)]?(?:\s|$))
    """,
    re.VERBOSE,
)


def naming_arguments(function: Callable[..., Any]) -> Callable[[str], str]:
    """What rewords a message for someone who has called this function."""
    known = (
        _OF_CLUSTER | inspect.signature(function).parameters.keys() | ChangeArguments.__annotations__.keys()
    )

    def argument(found: re.Match[str]) -> str:
        flag = found["flag"] or ""
        name = _ARGUMENTS.get(flag) or flag.removeprefix("--").replace("-", "_")
        return f"`{name}`" if name in known else found[0]

    return lambda message: _FLAG.sub(argument, message)
