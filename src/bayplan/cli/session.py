"""One command from start to end: load, ask, write, and choose the exit code."""

from __future__ import annotations

import errno
import gc
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from typing import Any

import click

import bayplan
from bayplan.cli import exit_codes, messages
from bayplan.cli.connection import cluster_sources
from bayplan.cli.overwriting import cluster_files, kubelet_files, module_files, refuse_to_overwrite
from bayplan.cli.progress import shown_progress
from bayplan.cli.reports import Report
from bayplan.cli.sources import refuse_among_sources, rendering_files
from bayplan.errors import InputError, Notice
from bayplan.manifests.reader import collector_paused
from bayplan.report import Style, render
from bayplan.report.files import write_together
from bayplan.results.answers import Answer, Outcome

_MOST_WARNINGS = 10
# The options that are for `load`.
_OF_LOAD = ("config", "kubelet_config", "kubernetes_version", "feature_gates", "plugins", "workers", "dask")
_OF_POOLS = ("pool", "maximum")
_OF_AUTOSCALERS = (*_OF_POOLS, "instance_types")


def ask(
    question: str,
    *,
    sources: tuple[str, ...],
    namespace: str | tuple[str, ...] | None,
    kubeconfig: str | None,
    context: str | None,
    secret_names: bool,
    output: str,
    verbose: bool,
    reports: Sequence[Report] = (),
    timeline: bool = False,
    trace: str | None = None,
    write_fix: str | None = None,
    **arguments: Any,
) -> int:
    """Answer a question on standard output, and return the exit code. `arguments` go to its function."""
    loading = {name: arguments.pop(name) for name in (*_OF_LOAD, "operator")}
    # `size` adds these pools' nodes itself, unless it asks what the autoscaler does.
    own = _OF_POOLS if question == "size" and not arguments["autoscaler"] else ()
    loading |= {
        name: arguments.pop(name) for name in _OF_AUTOSCALERS if name in arguments and name not in own
    }
    namespaces = (namespace,) if isinstance(namespace, str) else namespace or ()
    if question == "check":
        arguments["namespace"] = namespaces or None
    files = [*sources, *_named_files(arguments | loading)]
    if files.count("-") > 1:
        raise click.UsageError("Standard input, -, can be read only once.")
    if write_fix is not None and not arguments["fixes"]:
        raise click.UsageError("--write-fix needs the search that --no-fixes skips.")
    asks_server = arguments.get("dry_run") == "server"
    if asks_server and sources:
        raise click.UsageError("--dry-run=server asks a live cluster, and -c reads files. Give only one.")
    outputs = [("--write-fix", write_fix), ("--trace", trace), *(("--report", each.file) for each in reports)]
    try:
        files += cluster_files(sources, kubeconfig, context)
        refuse_to_overwrite(outputs, [*files, *module_files(loading["plugins"])])
        if write_fix is not None:
            refuse_among_sources(write_fix, arguments)
        # What a plugin prints must not end up in the answer.
        with shown_progress(), redirect_stdout(sys.stderr):
            loading["operator"] = _tables(loading["operator"])
            found, namespace = cluster_sources(sources, namespaces, kubeconfig, context, secret_names)
            with collector_paused():
                cluster = bayplan.load(*found, namespace=namespace, **loading)
                _set_aside_from_collector()
            if asks_server:
                _attach_server(cluster, kubeconfig, context)
            answer: Answer = getattr(bayplan, question)(cluster, **arguments)
        _warn(answer.warnings, verbose)
        if any(name for _, name in outputs):
            # A plugin that only --config names, or a module that one imports late, was not known before.
            refuse_to_overwrite(outputs, module_files(()))
        style = Style(verbose, timeline)
        saved = {file: b"".join(render(answer, format, style, plain=True)) for format, file in reports}
        if trace is not None and isinstance(answer, Outcome):
            saved[trace] = answer.played.chrome_trace()
        write_together(saved)
        if write_fix is not None:
            from bayplan.report.fix_file import save_fix

            said, warnings = save_fix(answer, write_fix)
            if said:
                messages.tell(said)
            _warn(warnings, verbose)
        write_out(render(answer, output, style))
    except InputError as error:
        messages.error(error)
        return exit_codes.BAD_INPUT
    except MemoryError:
        messages.error("the input is too large for this machine's memory.")
        return exit_codes.BAD_INPUT
    return exit_codes.OF_VERDICT[answer.verdict]


def _set_aside_from_collector() -> None:
    """Keep what is loaded out of every collection, and let garbage grow in proportion to it between two."""
    least, *of_older = gc.get_threshold()
    gc.set_threshold(max(least, 2 * gc.get_count()[0]), *of_older)
    gc.freeze()


def _tables(files: tuple[str, ...]) -> object:
    from bayplan.api.cluster import operator_tables

    return operator_tables(files)


def _attach_server(cluster: bayplan.Cluster, kubeconfig: str | None, context: str | None) -> None:
    from bayplan.live.connecting import connect
    from bayplan.live.dry_run.asking import LiveServer

    cluster._server = LiveServer(connect(kubeconfig, context))


def _named_files(given: dict[str, Any]) -> Iterator[str]:
    """The files that the options name, other than the cluster's. Any option of type Path names an input."""
    for option in click.get_current_context().command.params:
        # `rendering_files` has the values.
        if isinstance(option.type, click.Path) and option.name != "values":
            value = given.get(option.name or "") or ()
            yield from [value] if isinstance(value, str) else value
    yield from kubelet_files(given["kubelet_config"])
    yield from rendering_files(given)


def _warn(warnings: Sequence[Notice], verbose: bool) -> None:
    shown = warnings if verbose else warnings[:_MOST_WARNINGS]
    for warning in shown:
        messages.warn(warning)
    if len(shown) < len(warnings):
        messages.warn(f"and {len(warnings) - len(shown):,} more; -v shows them")


def write_out(chunks: Iterable[bytes]) -> None:
    """Write all of it to standard output, or raise InputError."""
    if sys.stdout is None:
        raise InputError("cannot write the answer: standard output is closed")
    try:
        for chunk in chunks:
            left = memoryview(chunk)
            # With PYTHONUNBUFFERED, a write may take only a part. It is the next one that says why.
            while left:
                written = sys.stdout.buffer.write(left)
                if not written:
                    raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
                left = left[written:]
        sys.stdout.flush()
    except OSError as error:
        # Python flushes once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may leave early. The verdict stands.
        # Windows calls that an invalid argument.
        if error.errno != errno.EPIPE and (sys.platform, error.errno) != ("win32", errno.EINVAL):
            raise InputError(f"cannot write the answer: {error.strerror}") from None
