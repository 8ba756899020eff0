"""Runs a kubeconfig's exec credential plugin, by client-go's rules.

The official client only logs a failure, hides a plugin's prompts once standard output is redirected,
and lets it read the standard input that may hold the user's manifests.
"""

from __future__ import annotations

import base64
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

import msgspec

from bayplan.errors import InputError
from bayplan.live.kubeconfig import Context
from bayplan.manifests import parse_value
from bayplan.objects.meta import Document, Time
from bayplan.progress import announce
from bayplan.rendering.programs import find_program

_SHARED = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Time | None = None


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


def run_plugin(context: Context) -> Issued:
    try:
        plugin = msgspec.convert(context.user["exec"], _Plugin)
    except msgspec.ValidationError as error:
        raise InputError(f"the user's `exec` is not valid: {error}", context.source, "Correct it.") from None

    def failure(what: str, mend: str) -> InputError:
        return InputError(f"the credential plugin {plugin.command} {what}", context.source, mend)

    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise failure("needs a terminal", "Run the command with standard input on one.")
    spec: Document = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(context.cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    # The line of progress would write over the plugin's prompts.
    announce("")
    # Elsewhere the system finds it, on the PATH that the plugin is given.
    program = find_program(plugin.command) if sys.platform == "win32" else plugin.command
    if program is None:
        raise failure("cannot be run: it is not on PATH", plugin.install_hint or "Install it.")
    try:
        done = subprocess.run(
            [program, *plugin.args],
            env=environment,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        raise failure(f"cannot be run: {error.strerror}", plugin.install_hint or "Install it.") from None
    if done.returncode:
        raise failure(f"failed with exit code {done.returncode}", "See what it wrote above, or log in again.")
    # It may be JSON or YAML. A parser's complaint could quote the token.
    try:
        answer = msgspec.convert(parse_value(done.stdout.decode("utf-8-sig"), plugin.command), _Answer)
    except (InputError, UnicodeError, msgspec.ValidationError):
        raise failure("printed no ExecCredential", "Run it by hand to see why.") from None
    issued = answer.status
    if answer.api_version != plugin.api_version:
        raise failure(f"answered in {answer.api_version}", "Make the kubeconfig's `apiVersion` the same.")
    certificate, key = bool(issued.client_certificate_data), bool(issued.client_key_data)
    if certificate != key or not (certificate or issued.token):
        raise failure("gave neither a token nor a certificate with its key", "Run it by hand to see why.")
    return issued


def _cluster_info(cluster: Document) -> Document:
    info: dict[str, Any] = {key: cluster[key] for key in _SHARED if key in cluster}
    if path := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", base64.b64encode(Path(path).read_bytes()).decode())
    for extension in cluster.get("extensions", ()):
        match extension:
            case {"name": "client.authentication.k8s.io/exec", "extension": config}:
                info["config"] = config
    return info
