"""What a pod's security settings need of its node. The pod's view leaves them out."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import msgspec

from bayplan.kubelet.sysctls import dotted
from bayplan.manifests.origins import WrittenOrigin
from bayplan.objects.codec import convert, without_nulls
from bayplan.objects.meta import MAX_TEMPLATES, Origin, View
from bayplan.objects.pods import Named, Pod


class _PodSecurity(View, frozen=True):
    sysctls: tuple[Named, ...] = ()
    supplemental_groups_policy: str = ""


class _SecuredSpec(View, frozen=True):
    security_context: _PodSecurity = _PodSecurity()
    host_users: bool = True


class SecurityNeeds(NamedTuple):
    # Their names, with dots.
    sysctls: tuple[str, ...] = ()
    strict_groups: bool = False
    user_namespace: bool = False


NO_NEEDS = SecurityNeeds()
_FIELDS = (b"sysctls", b"hostUsers", b"supplementalGroupsPolicy")


def security_needs(pod: Pod) -> SecurityNeeds:
    """It is asked of every pod that starts, so a bare pod's text is parsed only if it names such a field."""
    written = pod.template or pod.origin
    if written is None:
        return NO_NEEDS
    if isinstance(written, WrittenOrigin) and not written.mentions(_FIELDS):
        return NO_NEEDS
    return _needs_in(written)


@lru_cache(maxsize=MAX_TEMPLATES)
def _needs_in(written: Origin) -> SecurityNeeds:
    spec = written.document().get("spec") or {}
    if not spec.get("securityContext") and "hostUsers" not in spec:
        return NO_NEEDS
    try:
        secured = convert(without_nulls(spec), _SecuredSpec)
    except msgspec.ValidationError:
        # The API server has the say on a mistyped field, and is lenient with a dump.
        return NO_NEEDS
    context = secured.security_context
    names = tuple(dotted(each.name) for each in context.sysctls)
    return SecurityNeeds(names, context.supplemental_groups_policy == "Strict", not secured.host_users)
