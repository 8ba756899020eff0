"""Which changes to Longhorn's resources are played."""

from __future__ import annotations

from bayplan.addons.longhorn import PLAYED_SETTINGS
from bayplan.addons.longhorn.reading import SETTING, VOLUME
from bayplan.apiserver.documents import field_at
from bayplan.objects.codec import document_of
from bayplan.objects.meta import Object


def why_not_played(old: Object | None, new: Object) -> str:
    """Empty if it is, or if it has no bearing on pods."""
    before, after = document_of(old) if old else {}, document_of(new)
    if new.group_kind == SETTING:
        is_played = new.metadata.name in PLAYED_SETTINGS or before.get("value") == after.get("value")
        return "" if is_played else "a setting of Longhorn's that is not played, and may restart its pods"
    specs = [each if isinstance(each := field_at(one, "spec"), dict) else {} for one in (before, after)]
    changed = {name for each in specs for name in each if specs[0].get(name) != specs[1].get(name)}
    if old is None or not changed - ({"numberOfReplicas"} if new.group_kind == VOLUME else set()):
        return ""
    return "of the changes to Longhorn's volumes and replicas, only numberOfReplicas is played"
