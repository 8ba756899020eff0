"""Whether a table's target is a field that a workload has, and whether a value suits it."""

from __future__ import annotations

import difflib

import msgspec

from bayplan.addons.operators.fields import target_path, written
from bayplan.manifests.schemas.table import MAP, is_struct, item_type, schema_of
from bayplan.objects.codec import convert
from bayplan.objects.workloads import StatefulSetSpec

_STRUCTS = {"pod": "core.v1.PodSpec", "container": "core.v1.Container", "containers": "core.v1.Container"}


def unknown_field(target: str, makes: str | None) -> tuple[str, str] | None:
    """The problem and what to do, if no release of Kubernetes has such a field."""
    head, *steps = target.split(".")
    workload = f"apps.v1.{makes if makes in ('Deployment', 'DaemonSet') else 'StatefulSet'}Spec"
    if (type_ := workload if head == "workload" else _STRUCTS.get(head)) is None:
        return None
    for step in steps[head == "containers" :]:
        if type_.startswith(MAP):
            type_ = item_type(type_)
        elif not is_struct(type_):
            return f"{target!r} leads into a list or a plain value", f"Copy to what holds {step}, as a whole."
        elif step in (fields := schema_of(None).fields(type_)):
            type_ = fields[step]
        else:
            near = difflib.get_close_matches(step, fields, 1)
            mend = f"Did you mean {near[0]}?" if near else "`kubectl explain` lists its fields."
            return f"a {type_.rpartition('.')[2]} has no field {step}", mend
    return None


def misfit(target: str, value: object) -> str:
    """Why a target cannot take a value. Empty if it can."""
    spec = written({}, target_path(target, "main"), value)
    claims = spec.pop("claims", [])
    if target.startswith("claims."):
        claims = list(claims.values())
    try:
        convert(spec | {"volumeClaimTemplates": claims}, StatefulSetSpec)
    except msgspec.ValidationError as error:
        return str(error).partition(" - at ")[0]
    return ""
