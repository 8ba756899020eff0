"""A chart's manifests, as `helm upgrade --install` would render them for one cluster."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.apiserver import ApiServer
from bayplan.apiserver.references import implied_namespace
from bayplan.engine.inputs import Input
from bayplan.errors import InputError, Notice, RenderedSource, Source
from bayplan.manifests import Manifests, read, read_rendered
from bayplan.manifests.origins import template_of
from bayplan.manifests.syntax.source_comments import is_in_crds
from bayplan.manifests.unrendered import CHART_FILE
from bayplan.objects.meta import Object
from bayplan.objects.policy import Namespace
from bayplan.progress import announce
from bayplan.rendering.helm.assumptions import about_apis, about_chance, about_the_cluster
from bayplan.rendering.helm.capabilities import api_versions, built_in
from bayplan.rendering.helm.corrected import Corrections
from bayplan.rendering.helm.kube_version import check_kube_version
from bayplan.rendering.helm.templates import CHANCE, KUBE_VERSION, LOOKUP, ChartTemplates
from bayplan.rendering.helm.values import ChartValues
from bayplan.rendering.programs import made_safe, run_program
from bayplan.simulation.clients.helm.checksums import with_checksums_kept
from bayplan.simulation.clients.helm.marks import release_of
from bayplan.simulation.clients.helm.planning import Helm
from bayplan.simulation.clients.shipping.cargo import Cargo
from bayplan.simulation.question import Change
from bayplan.wording import listing

_OUTPUT = "<helm template>"
_OLDEST_HELM = 3
_RELEASE_NAME = re.compile(r"(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_PLACES = re.compile(
    r"line \d+|[\w./-]+\.(?:ya?ml|tpl|txt|json)\b(?::\d+)*|(?<=<)\$?\.[\w.]+(?=>)|--set[\w-]*"
)
# Helm's own verdict follows what it logs on the way, and its hint would print the manifests.
_APIS_AT_ONCE = 100
_VERDICT = re.compile(r"^Error: (.*?)(?:\s*Use --debug flag.*)?\Z", re.MULTILINE | re.DOTALL)


class ChartRequest(NamedTuple):
    """What the user would give to `helm upgrade --install`, beside the name of the release."""

    path: str
    namespace: str
    values: Sequence[Input]
    # By helm's flag, such as --set-string.
    settings: Mapping[str, Sequence[str]]


def with_chart(change: Change, request: ChartRequest, api: ApiServer, notices: list[Notice]) -> Change:
    """The change with the chart's manifests, for the release that its delivery names.

    `api` has the cluster. Raises InputError.
    """
    name = change.delivery.release
    _check(request, name)
    announce(f"Rendering {request.path}")
    delivery = replace(change.delivery, is_chart=True, helm_major=_helm_major())
    change, templates = replace(change, delivery=delivery), ChartTemplates(request.path)
    apis = api_versions(api.release, api.store.all_but_pods())
    homes = _namespaces_with(name, api)
    is_upgrade = bool(delivery.previous) or request.namespace in homes
    with tempfile.TemporaryDirectory(prefix="bayplan-") as scratch:
        values = ChartValues(request.values, request.settings, scratch)
        helm = _Helm(request, name, values, templates, api.release.git_version)
        check_kube_version(request.path, templates.description, api.release, scratch)
        denied = built_in(templates.asked_apis() - apis, api.release)
        if denied or (api.release.suffix and templates.mentions(KUBE_VERSION)):
            helm.chart = (
                Corrections(denied, api.release.git_version).copy(request.path, scratch) or helm.chart
            )
        found = helm.template(apis, is_upgrade)
        if not is_upgrade:
            is_upgrade = _upgrades(change.with_manifests(found.objects), api, request.namespace)
            # Helm installs `crds` before it renders the rest.
            more = api_versions(api.release, filter(_is_from_crds, found.objects)) - apis
            apis |= set() if is_upgrade else more
            found = helm.template(apis, is_upgrade) if is_upgrade or more else found
        unserved = templates.asked_apis() - apis
        again = helm.template(apis, is_upgrade) if is_upgrade and templates.mentions(CHANCE) else found
    if not found.objects:
        raise InputError("the chart renders no Kubernetes object", Source(request.path), "Check its values.")
    notices += found.notices
    if homes and not is_upgrade:
        elsewhere = f"the cluster has a release {name} in {listing(sorted(homes))}; to upgrade that, give -n"
        notices.append(Notice(f"this installs {name} in {request.namespace}, though {elsewhere}"))
    change = change.with_manifests(found.objects)
    if again is not found and templates.using(LOOKUP):
        change = with_checksums_kept(change, Cargo.of(api, change, request.namespace), again.objects)
    assumptions = (
        *about_chance(found.objects, again.objects, change.delivery.kept_checksums),
        *about_the_cluster(templates, is_upgrade),
        *about_apis(unserved, found.objects, api),
    )
    return replace(change, delivery=replace(change.delivery, assumptions=assumptions))


def with_namespace(change: Change, name: str, api: ApiServer) -> Change:
    """The change with the Namespace that --create-namespace makes, unless the cluster has it."""
    if api.store.get(Namespace, name) or implied_namespace(api.store, f"namespace/{name}"):
        return change
    document = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}}
    return change.with_manifests(read([document], is_change=True).objects)


def _namespaces_with(name: str, api: ApiServer) -> set[str]:
    """Those that have a release of this name, by its objects."""
    releases = (release_of(obj) for obj in api.store.all_but_pods() if not obj.metadata.owner_references)
    return {each.namespace for each in releases if each and each.name == name}


def _upgrades(change: Change, api: ApiServer, namespace: str) -> bool:
    """Whether the manifests show that the release exists, as where the cluster is written by hand."""
    return any(plan.operation == "upgrade" for plan in Helm().plans(Cargo.of(api, change, namespace)))


def _check(request: ChartRequest, release: str) -> None:
    path = request.path
    if not os.path.exists(path):
        mend = "Check the path. Charts are not fetched: get one from a repository with `helm pull`."
        # An address may hold a token.
        raise InputError("--chart names no folder or archive", None if "://" in path else Source(path), mend)
    if os.path.isdir(path) and not os.path.isfile(os.path.join(path, CHART_FILE)):
        raise InputError(f"it has no {CHART_FILE}", Source(path), "Give plain manifests to -f.")
    if not _RELEASE_NAME.fullmatch(release):
        mend = "Use at most 53 lower-case letters, digits, dashes and dots."
        raise InputError(f"Helm refuses the release name {release!r}", mend=mend)


def _helm_major() -> int:
    said = run_program("helm", ["version", "--short"], "--chart").output
    found = re.match(rb"\s*v?(\d{1,3})\.", said)
    if found is None or int(found[1]) < _OLDEST_HELM:
        raise InputError("the helm on PATH is not Helm 3 or later", mend="See what `helm version` says.")
    return int(found[1])


def _is_from_crds(obj: Object) -> bool:
    return is_in_crds(template_of(obj))


class _Helm:
    """`helm template` for one request."""

    def __init__(
        self,
        request: ChartRequest,
        release: str,
        values: ChartValues,
        templates: ChartTemplates,
        version: str,
    ) -> None:
        self._request, self._values, self._templates = request, values, templates
        # The folder or the archive to render.
        self.chart, self._release = request.path, release
        self._arguments = [
            *("--namespace", request.namespace, "--kube-version", version),
            *values.arguments,
        ]

    def template(self, apis: set[str], is_upgrade: bool) -> Manifests:
        # An upgrade never touches `crds`.
        operation = "--is-upgrade" if is_upgrade else "--include-crds"
        # Linux limits the length of one argument, and Windows that of all together.
        names = [api for api in sorted(apis) if re.fullmatch(r"[\w./-]+", api)]
        lists = (",".join(names[at : at + _APIS_AT_ONCE]) for at in range(0, len(names), _APIS_AT_ONCE))
        listed = (word for each in lists for word in ("--api-versions", each))
        command = "template", self._release, os.path.abspath(self.chart)
        done = run_program("helm", [*command, *self._arguments, operation, *listed], "--chart")
        if done.complaint is None:
            return read_rendered(done.output, _OUTPUT, self._locate)
        verdict = _VERDICT.search(done.complaint)
        said = verdict[1] if verdict else done.complaint
        said = made_safe(said, self._values.secrets(self._templates.defaults), _PLACES)
        for copy, name in self._values.copies.items():
            said = said.replace(copy, name)
        raise InputError(f"helm template failed: {said}", Source(self._request.path))

    def _locate(self, template: str, _document: object) -> RenderedSource:
        """A template that is in an archive, or in a subchart with an alias, goes by Helm's name for it."""
        file = os.path.normpath(os.path.join(self._request.path, template.partition("/")[2]))
        return RenderedSource(
            file if os.path.exists(file) else template or self._request.path, template=template
        )
