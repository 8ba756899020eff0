"""Whether the CEL engine is installed. It has no build for some platforms, and bayplan runs without it."""

from __future__ import annotations

import sys
from functools import cache
from importlib.util import find_spec

_ENGINE = "cel_expr_python"
# For an `unknown`, after the words that say what needs CEL.
NOT_INSTALLED = (
    "the CEL engine is not installed: `pip install 'bayplan[cel]'` adds it, with Python 3.11 to 3.14"
    " on macOS, x64 Windows or Linux with glibc (not Alpine)"
)


def is_available() -> bool:
    """Whether `cel_expr_python` can be imported. Asking does not load it."""
    return sys.modules[_ENGINE] is not None if _ENGINE in sys.modules else _is_installed()


@cache
def _is_installed() -> bool:
    return find_spec(_ENGINE) is not None
