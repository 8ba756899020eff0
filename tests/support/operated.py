"""Custom resources with the pods and budgets that their operators make."""

from tests.support.builders import dumped, obj, running, with_meta


def resource(kind="Queue", name="bus", api_version="example.com/v1", labels=None, **spec):
    return dumped(obj(api_version, kind, name, "default", labels, spec=spec))


def owned(document, owner, controller=True, **meta):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": controller,
    }
    return with_meta(dumped(document), ownerReferences=[reference], **meta)


def members(owner, number=3, first=0, labels=None, **spec):
    """One on each of the first nodes, named after the resource."""
    name = owner["metadata"]["name"]
    labels = {"app": name, **(labels or {})}
    pods = (running(f"{name}-{first + index}", f"n{index}", labels=labels, **spec) for index in range(number))
    return [owned(each, owner) for each in pods]
