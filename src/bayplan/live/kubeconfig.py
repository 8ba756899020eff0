"""Finds the cluster and the user that kubectl would use.

The official client's own merging lets the last file choose the context where kubectl lets the first,
and its errors quote whole entries, tokens included.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bayplan.errors import InputError, Source
from bayplan.manifests import read_first_value
from bayplan.objects.codec import without_nulls
from bayplan.objects.meta import Document

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Context(NamedTuple):
    """A kubeconfig's entries, with absolute paths."""

    cluster: Document
    user: Document
    namespace: str
    source: Source | None
    # The user that the context names and no file has. The requests are then anonymous.
    absent_user: str = ""


class _KubeconfigEntry(msgspec.Struct):
    name: str = ""
    cluster: dict[str, Any] = {}
    user: dict[str, Any] = {}
    context: dict[str, Any] = {}


class _KubeconfigFile(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_KubeconfigEntry] = []
    users: list[_KubeconfigEntry] = []
    contexts: list[_KubeconfigEntry] = []


def find_context(kubeconfig: str | None = None, name: str | None = None) -> Context:
    if kubeconfig:
        paths = [kubeconfig]
    else:
        listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        paths = [path for path in listed.split(os.pathsep) if os.path.isfile(path) and os.path.getsize(path)]
    files = {path: _read(path) for path in paths}
    chosen = name or next((file.current_context for file in files.values() if file.current_context), "")
    if not chosen:
        if not kubeconfig and (own := _in_cluster()):
            return own
        if names := [entry.name for file in files.values() for entry in file.contexts]:
            mend = f"Choose one with --context: {', '.join(names)}."
            raise InputError("no context is current", Source(paths[0]), mend)
        mend = "Give a kubeconfig with --kubeconfig or KUBECONFIG. A question also takes files, with -c."
        raise InputError("no cluster is given, and no kubeconfig names one", mend=mend)
    context, source = _entry(files, "context", chosen)
    cluster, _ = _entry(files, "cluster", str(context.get("cluster", "")))
    login = str(context.get("user", ""))
    known = any(entry.name == login for file in files.values() for entry in file.users)
    user = _entry(files, "user", login)[0] if known else {}
    if not isinstance(cluster.get("server"), str):
        raise InputError(f"the cluster of the context {chosen} has no `server`", source, "Add its URL.")
    return Context(cluster, user, str(context.get("namespace") or "default"), source, "" if known else login)


def _read(path: str) -> _KubeconfigFile:
    value = read_first_value(path)
    try:
        return _KubeconfigFile() if value is None else msgspec.convert(without_nulls(value), _KubeconfigFile)
    except msgspec.ValidationError as error:
        raise InputError(f"this is not a kubeconfig: {error}", Source(path), "Correct it.") from None


def _entry(files: dict[str, _KubeconfigFile], what: str, name: str) -> tuple[Document, Source]:
    """The first file that has the name wins."""
    entries = [(path, entry) for path, file in files.items() for entry in getattr(file, f"{what}s")]
    for path, entry in entries:
        if entry.name == name:
            return _anchored(getattr(entry, what), os.path.dirname(os.path.abspath(path))), Source(path)
    known = ", ".join(entry.name for _, entry in entries) or "none"
    source = Source(os.pathsep.join(files)) if files else None
    raise InputError(f"the kubeconfig has no {what} named {name!r}", source, f"It has: {known}.")


def _anchored(entry: Document, folder: str) -> Document:
    entry = {key: value for key, value in entry.items() if value != ""}
    entry |= {key: os.path.join(folder, str(entry[key])) for key in _PATHS if key in entry}
    match entry:
        case {"exec": {"command": str(command)} as plugin} if os.sep in command:
            entry["exec"] = {**plugin, "command": os.path.normpath(os.path.join(folder, command))}
    return entry


def _in_cluster() -> Context | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.is_file()):
        return None
    cluster = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
    }
    own = namespace.read_text("utf-8").strip() if namespace.is_file() else "default"
    return Context(cluster, {"tokenFile": str(token)}, own, None)
