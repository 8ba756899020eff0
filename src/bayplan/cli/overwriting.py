"""No output replaces an input or another output: which files a command reads, and the check itself."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path

from bayplan.errors import InputError, Source
from bayplan.manifests import folders
from bayplan.manifests.syntax.text import read_chunks
from bayplan.report.files import WRITABLE, identity, input_identity, is_among, is_folder, stream_identity

_ANOTHER = "Name another file."
# How a report begins, in each format.
_REPORT = re.compile(
    rb'(OK|BLOCKED|UNKNOWN)  \S|\{\s+"apiVersion": "bayplan/v1",\s+"kubernetesVersion"|<!-- bayplan \w+ -->'
    rb"|<!doctype html>\s.*<title>bayplan \w+: "
)


def refuse_to_overwrite(outputs: Iterable[tuple[str, str | None]], inputs: Sequence[str]) -> None:
    """Raise InputError unless the outputs, and standard output, can be written with nothing lost.

    `outputs` are options, each with its file or None. `inputs` are files, folders and "-".
    """
    _refuse_redirection(inputs)
    taken = {stream_identity(sys.stderr): "standard error", stream_identity(sys.stdout): "standard output"}
    for writer, name in outputs:
        if name is None:
            continue
        if name in ("-", ""):
            raise InputError(f"{writer} needs a file, as standard output has the answer", mend="Name one.")
        target = identity(name)
        if target is None:
            continue
        if not os.path.isdir(os.path.dirname(os.path.realpath(name))):
            raise InputError("cannot be written: there is no such folder", Source(name), WRITABLE)
        if target in map(input_identity, inputs) or (
            is_among(name, inputs) and not _is_renewed(writer, name)
        ):
            raise InputError(f"{writer} never changes the input", Source(name), _ANOTHER)
        if target in taken:
            raise InputError(f"{writer} and {taken[target]} go to the same file", Source(name), _ANOTHER)
        taken[target] = writer


def _is_renewed(writer: str, name: str) -> bool:
    """Whether a report replaces an earlier one, which is no input although a folder of inputs holds it."""
    with suppress(OSError), open(name, "rb") as stream:
        return writer == "--report" and _REPORT.match(stream.read(2000)) is not None
    return False


def _refuse_redirection(inputs: Sequence[str]) -> None:
    """Refuse standard output that goes to an input.

    After `>>` the input can still be saved. After `>` it is gone, and an answer would mislead.
    """
    target = stream_identity(sys.stdout)
    if target is None:
        return
    emptied = not os.fstat(sys.stdout.fileno()).st_size
    names = [name for name in inputs if input_identity(name) == target]
    # `-f . > plan.json` makes a new, empty file, and `-f . >> log` adds to one that holds no manifest.
    if not emptied:
        found = (str(path) for folder in filter(is_folder, inputs) for path, _ in folders.walk(Path(folder)))
        names += (name for name in found if identity(name) == target and _holds_manifests(name))
    if names:
        problem = "standard output is redirected to this input"
        mend = "Redirect it to another file."
        if emptied:
            mend += " If `>` has emptied this one, restore it."
        raise InputError(problem, Source("<stdin>" if names[0] == "-" else names[0]), mend)


def _holds_manifests(name: str) -> bool:
    with suppress(OSError), open(name, "rb") as stream:
        return folders.meant_as_manifest(name, next(read_chunks(stream, name, lambda _: None), b""))
    return False


def cluster_files(sources: Sequence[str], kubeconfig: str | None, context: str | None) -> Iterator[str]:
    """What goes with a cluster: each snapshot's key, the kubeconfigs, and a live cluster's credentials."""
    for source in sources:
        if source != "-":
            yield from (f"{source}.key", f"{os.path.realpath(source)}.key")
    listed = (
        kubeconfig,
        *os.environ.get("KUBECONFIG", "").split(os.pathsep),
        os.path.expanduser("~/.kube/config"),
    )
    yield from map(os.path.abspath, filter(None, listed))
    # A kubeconfig that comes through a pipe can be read only once.
    if not sources and (not kubeconfig or os.path.isfile(kubeconfig)):
        from bayplan.live.kubeconfig import find_context

        found = find_context(kubeconfig, context)
        values = [*found.cluster.values(), *found.user.values()]
        if isinstance(plugin := found.user.get("exec"), dict):
            values.append(plugin.get("command"))
        yield from (each for each in values if isinstance(each, str) and os.path.isfile(each))


def kubelet_files(given: Iterable[str]) -> Iterator[str]:
    """The FILE of each `[SELECTOR:]FILE`."""
    return (each if os.path.exists(each) else each.partition(":")[2] or each for each in given)


def module_files(plugins: Iterable[str]) -> list[str]:
    """The files of all modules, once these plugins and whatever they need are imported."""
    from bayplan.scheduler.custom import import_plugin

    with redirect_stdout(sys.stderr):
        for plugin in plugins:
            import_plugin(plugin)
    # Not by `getattr`, which a module may answer by importing more.
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str)]
