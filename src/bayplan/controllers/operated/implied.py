"""Stands in for a custom resource that a patch names, and that only its pods show."""

from __future__ import annotations

from bayplan.apiserver import ApiServer
from bayplan.controllers.operated.known import known_operators
from bayplan.controllers.operated.resources import resource_of_pod
from bayplan.objects.codec import to_builtins, view
from bayplan.objects.kinds import plural_of
from bayplan.objects.meta import Object, api_group
from bayplan.objects.pods import Pod


def implied_resource(api: ApiServer, reference: str, namespace: str, patch: object) -> Object | None:
    """None unless the patch sets only fields of its spec whose present values an add-on can work out."""
    fields = patch.get("spec") if isinstance(patch, dict) and len(patch) == 1 else None
    word, *place = reference.split("/")
    if not isinstance(fields, dict) or len(place) not in (1, 2):
        return None
    for pod in api.store.in_namespace(Pod, place[0] if len(place) == 2 else namespace):
        resource = resource_of_pod(api.store, pod)
        if resource is None or resource.origin or resource.metadata.name != place[-1]:
            continue
        names = resource.kind.lower(), plural_of(resource.kind)
        if word.lower().removesuffix(f".{api_group(resource.api_version)}") in names:
            specs = (each.spec_to_patch(api, resource, fields) for each in known_operators(api))
            spec = next(filter(None, specs), None)
            return view(to_builtins(resource) | {"spec": spec}) if spec else None
    return None
