"""How a pod differs from its template, and the same difference made to another pod."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver.admission.match_label_keys import uses_label_keys
from bayplan.objects.maps import NO_LABELS, Labels, ResourceList
from bayplan.objects.nodes import Toleration
from bayplan.objects.pods import Container, PodSpec, Volume
from bayplan.objects.quantity import Quantity
from bayplan.objects.resources import is_extended
from bayplan.objects.storage import ResourceRequirements

_BLANK = PodSpec()
DEFAULTED = ("cpu", "memory")
# A field of the view → its name in a manifest.
FIELDS = {
    "scheduler_name": "schedulerName",
    "priority_class_name": "priorityClassName",
    "runtime_class_name": "runtimeClassName",
    "termination_grace_period_seconds": "terminationGracePeriodSeconds",
    "resource_claims": "resourceClaims",
    "affinity": "affinity",
    "topology_spread_constraints": "topologySpreadConstraints",
}

_field_values = attrgetter(*FIELDS)


class Amount(NamedTuple):
    """A request or a limit of one of the template's own containers. None stands for absent."""

    container: str
    side: Literal["requests", "limits"]
    resource: str
    before: Quantity | None
    after: Quantity | None

    @property
    def is_default(self) -> bool:
        """Whether it fills in a blank that `defaults.py` answers for."""
        return self.before is None and self.resource in DEFAULTED


class Field(NamedTuple):
    name: str
    before: Any
    after: Any


class Mutation(Struct, frozen=True):
    """What admission added to a pod or changed in it, as far as that bears on placement."""

    containers: tuple[Container, ...] = ()
    # Those that come before the template's own init containers, and those that come after.
    first_init_containers: tuple[Container, ...] = ()
    last_init_containers: tuple[Container, ...] = ()
    amounts: tuple[Amount, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    node_selector: Labels = NO_LABELS
    fields: tuple[Field, ...] = ()
    volumes: tuple[Volume, ...] = ()
    labels: Labels = NO_LABELS
    # The names of scheduling gates. No pod is given them, since nothing shows when they are lifted.
    gates: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self != NO_MUTATION

    @property
    def added_containers(self) -> tuple[Container, ...]:
        return (*self.containers, *self.first_init_containers, *self.last_init_containers)

    @property
    def outline(self) -> frozenset[object]:
        """What it touches, without the amounts. These differ between pods of different ages."""
        return frozenset(
            (
                *[each.name for each in self.added_containers],
                *[(each.side, each.resource) for each in self.amounts],
                *self.tolerations,
                *[("gate", name) for name in self.gates],
                *self.node_selector.items(),
                *[(each.name, each.after) for each in self.fields],
            )
        )


NO_MUTATION = Mutation()


def difference(template: PodSpec, pod: PodSpec) -> Mutation:
    """Of the specs alone. `template` is as the built-in admission plugins leave it."""
    selector = pod.node_selector and Labels(
        sorted(pod.node_selector.items() - template.node_selector.items())
    )
    return replace(
        _of_containers(template, pod),
        tolerations=tuple([each for each in pod.tolerations if each not in template.tolerations]),
        node_selector=selector,
        fields=tuple(_fields(template, pod)) if _field_values(template) != _field_values(pod) else (),
        gates=tuple([each.name for each in pod.scheduling_gates if each not in template.scheduling_gates]),
        # A volume with no source that the view has, such as a token, has no bearing.
        volumes=tuple(
            each
            for each in pod.volumes
            if each != Volume(name=each.name) and all(each.name != own.name for own in template.volumes)
        ),
    )


def _of_containers(template: PodSpec, pod: PodSpec) -> Mutation:
    init = pod.init_containers
    if pod.containers == template.containers and init == template.init_containers:
        return NO_MUTATION
    own = {each.name: each for each in (*template.init_containers, *template.containers)}
    first_own = next((place for place, each in enumerate(init) if each.name in own), len(init))
    kept = [each for each in (*init, *pod.containers) if each.name in own]
    return Mutation(
        containers=tuple(each for each in pod.containers if each.name not in own),
        first_init_containers=init[:first_own],
        last_init_containers=tuple(each for each in init[first_own:] if each.name not in own),
        amounts=tuple(amount for each in kept for amount in _amounts(own[each.name], each)),
    )


def _amounts(given: Container, admitted: Container) -> Iterator[Amount]:
    for side in ("requests", "limits"):
        before, after = getattr(given.resources, side), getattr(admitted.resources, side)
        for resource in sorted({*before, *after}) if before != after else ():
            if before.get(resource) != after.get(resource):
                yield Amount(given.name, side, resource, before.get(resource), after.get(resource))


def _fields(template: PodSpec, pod: PodSpec) -> Iterator[Field]:
    for name in FIELDS:
        before, after = getattr(template, name), getattr(pod, name)
        if _comparable(template, name) != _comparable(pod, name):
            yield Field(name, before, after)


def _comparable(spec: PodSpec, name: str) -> object:
    """The server itself narrows the selectors of rules about other pods, so those are only counted."""
    if name == "topology_spread_constraints":
        return len(spec.topology_spread_constraints)
    if name == "affinity":
        rules = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
        return spec.affinity.node_affinity, [(len(each.required), len(each.preferred)) for each in rules]
    return getattr(spec, name)


def fitted(mutation: Mutation, given: PodSpec, spec: PodSpec, *, same_workload: bool) -> tuple[Mutation, str]:
    """The part that would change this spec, and the name of a field for which the example does not tell.

    `given` is the spec that the example was sent with. The defaults of the main containers are left out.
    """
    names = {each.name for each in (*spec.init_containers, *spec.containers)}
    volumes = {each.name for each in spec.volumes}
    amounts, fields, unclear = [], [], ""
    for container, amount in _amounts_for(mutation, spec):
        own = getattr(container.resources, amount.side).get(amount.resource)
        if amount.is_default and container in spec.containers:
            continue
        if own == amount.before and not may_follow_the_other_side(amount, given, container):
            amounts.append(amount._replace(container=container.name))
        elif own == amount.before or (amount.before is not None and own != amount.after):
            unclear = f"{amount.side}.{amount.resource}"
    for field in mutation.fields:
        own = getattr(spec, field.name)
        if own == field.before and _carries_over(field, same_workload=same_workload):
            fields.append(field)
        elif own != field.after and (own == field.before or not _is_default(field)):
            unclear = FIELDS[field.name]
    selector = {}
    for key, value in mutation.node_selector.items():
        own = spec.node_selector.get(key)
        if own in (None, given.node_selector.get(key)):
            selector[key] = value
        elif own != value and (same_workload or key in given.node_selector):
            unclear = f"nodeSelector.{key}"
    part = Mutation(
        containers=tuple(each for each in mutation.containers if each.name not in names),
        first_init_containers=tuple(
            each for each in mutation.first_init_containers if each.name not in names
        ),
        last_init_containers=tuple(each for each in mutation.last_init_containers if each.name not in names),
        amounts=tuple(amounts),
        tolerations=tuple(each for each in mutation.tolerations if each not in spec.tolerations),
        node_selector=Labels(selector),
        fields=tuple(fields),
        volumes=tuple(each for each in mutation.volumes if each.name not in volumes),
        labels=mutation.labels,
        gates=mutation.gates,
    )
    return part, unclear


def may_follow_the_other_side(amount: Amount, given: PodSpec, container: Container) -> bool:
    """Whether a request was set to its limit, or a limit to its request, and this container has another."""
    side = "limits" if amount.side == "requests" else "requests"
    return any(
        amount.after is not None
        and getattr(each.resources, side).get(amount.resource) == amount.after
        and getattr(container.resources, side).get(amount.resource) != amount.after
        for each in (*given.init_containers, *given.containers)
        if each.name == amount.container
    )


def combined(first: Mutation, second: Mutation) -> Mutation:
    """Two parts that were fitted to the same spec. Where both set the same thing, the first wins."""

    def union(name: str, key: Callable[[Any], object] = lambda each: each.name) -> tuple[Any, ...]:
        taken = set(map(key, getattr(first, name)))
        return *getattr(first, name), *[each for each in getattr(second, name) if key(each) not in taken]

    return Mutation(
        containers=union("containers"),
        first_init_containers=union("first_init_containers"),
        last_init_containers=union("last_init_containers"),
        amounts=union("amounts", lambda each: each[:3]),
        tolerations=union("tolerations", lambda each: each),
        node_selector=Labels(second.node_selector | first.node_selector),
        fields=union("fields"),
        volumes=union("volumes"),
        labels=Labels(second.labels | first.labels),
        gates=union("gates", lambda each: each),
    )


def _amounts_for(mutation: Mutation, spec: PodSpec) -> Iterator[tuple[Container, Amount]]:
    """Where no container has the example's name, each is treated like it. A device goes to one alone."""
    containers = {each.name: each for each in (*spec.init_containers, *spec.containers)}
    named = [each for each in mutation.amounts if each.container in containers]
    yield from ((containers[each.container], each) for each in named)
    for amount in () if named else mutation.amounts:
        if amount.container == mutation.amounts[-1].container:
            alike = spec.containers[:1] if is_extended(amount.resource) else spec.containers
            yield from ((container, amount) for container in alike)


def _is_default(field: Field) -> bool:
    """Whether the webhook filled in a blank, and so leaves alone a pod that has a value of its own."""
    return field.before == getattr(_BLANK, field.name) and isinstance(field.after, str | int)


def _carries_over(field: Field, *, same_workload: bool) -> bool:
    """A rule about other pods names a workload's labels, and may name those of one revision."""
    after, before = (replace(_BLANK, **{field.name: each}) for each in (field.after, field.before))
    about_pods = [
        (each.affinity.pod_affinity, each.affinity.pod_anti_affinity, each.topology_spread_constraints)
        for each in (before, after)
    ]
    return not uses_label_keys(after) and (same_workload or about_pods[0] == about_pods[1])


def mutated(spec: PodSpec, part: Mutation) -> PodSpec:
    """`part` is what `fitted` gave for this spec."""
    init, main = ([_resized(each, part) for each in own] for own in (spec.init_containers, spec.containers))
    return replace(
        spec,
        containers=(*main, *part.containers),
        init_containers=(*part.first_init_containers, *init, *part.last_init_containers),
        tolerations=(*spec.tolerations, *part.tolerations),
        node_selector=Labels(spec.node_selector | part.node_selector),
        volumes=(*spec.volumes, *part.volumes),
        **{field.name: field.after for field in part.fields},
    )


def _resized(container: Container, part: Mutation) -> Container:
    sides = {"requests": dict(container.resources.requests), "limits": dict(container.resources.limits)}
    for name, side, resource, _, after in part.amounts:
        if name == container.name and after is None:
            del sides[side][resource]
        elif name == container.name and after is not None:
            sides[side][resource] = after
    resources = ResourceRequirements(ResourceList(sides["requests"]), ResourceList(sides["limits"]))
    return replace(container, resources=resources)
