"""Running one of the user's programs, cut off from every cluster."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bayplan.errors import InputError
from bayplan.manifests.hiding import HIDDEN, hidden_in

_TIMEOUT_S = 300
_LONGEST_MESSAGE = 1000
# These name a cluster or its credentials, or have the program print what it renders.
_WITHHELD = ("HELM_KUBE", "KUBERNETES_", "HELM_DEBUG", "HELM_NAMESPACE", "BAYPLAN_")
# A kuberc could add flags to the command.
_SET = {"KUBECONFIG": os.devnull, "KUBERC": "off"}
# How Go's YAML parser and its formatting quote a value.
_QUOTED = re.compile(
    r"(?<=`).*(?=`)|(?<=anchor ').*(?=' )|(?<=map key: ).*|(?<=%!\w\().*(?=\))|(?<=map\[).*(?=\])"
    r"|(?<=, key: ).*",
    re.DOTALL,
)


class Finished(NamedTuple):
    """What a program printed."""

    output: bytes
    # Its standard error, which may hold secrets. None if it succeeded.
    complaint: str | None


def find_program(name: str) -> str | None:
    """The file that a program's name or path stands for.

    On Windows that may be a .cmd. Python would look in the current folder first, which may be a stranger's.
    """
    if sys.platform != "win32":
        return shutil.which(name)
    suffixes = [each.lower() for each in os.environ.get("PATHEXT", ".com;.exe;.bat;.cmd").split(";") if each]
    names = [name] if name.lower().endswith(tuple(suffixes)) else [name + each for each in suffixes]
    folders = [""] if os.path.dirname(name) else filter(os.path.isabs, os.get_exec_path())
    return next(filter(os.path.isfile, (os.path.join(at, each) for at in folders for each in names)), None)


def run_program(name: str, arguments: Sequence[str], option: str) -> Finished:
    """`option` is the one that needs it. Raises InputError if it cannot be run, or does not end."""
    path = find_program(name)
    if path is None:
        mend = "Install it, or render the manifests elsewhere and give them to -f."
        raise InputError(f"{option} runs {name}, which is not on PATH", mend=mend)
    environment = {key: value for key, value in os.environ.items() if not key.startswith(_WITHHELD)}
    try:
        done = subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment | _SET,
            timeout=_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} did not end within {_TIMEOUT_S} seconds", mend="Try it alone.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be run: {error.strerror}", mend="Try it alone.") from None
    except ValueError:
        raise InputError(f"an argument for {name} holds a NUL character", mend="Remove it.") from None
    if done.returncode == 0:
        return Finished(done.stdout, None)
    return Finished(b"", done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}")


def made_safe(message: str, secrets: Iterable[str], kept: re.Pattern[str]) -> str:
    """A program's complaint in one line, without the secrets or any value that it quotes.

    `kept` matches the places in it, such as a file and a line, which a short secret must not blot out.
    """
    text = _QUOTED.sub(HIDDEN, hidden_in(message, secrets, shortest_bare=1, kept=kept))
    return " ".join(text.split())[:_LONGEST_MESSAGE]
