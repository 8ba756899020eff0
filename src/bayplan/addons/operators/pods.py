"""For an operator that makes pods itself."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bayplan.addons.operators.editing import changes_pods, edited, new_template
from bayplan.addons.operators.making import Maker, claim_for
from bayplan.addons.operators.parts import Part
from bayplan.apiserver.whole_pods import EarlierPod, whole_pod
from bayplan.controllers.operated.habits import Tie, blueprint, reuses_name
from bayplan.controllers.operated.keeper import Place, Rolling
from bayplan.controllers.operated.resources import Operated, operated
from bayplan.objects.codec import convert, to_builtins, view
from bayplan.objects.maps import Labels
from bayplan.objects.meta import Derived, Document, Object, ObjectMeta, OwnerReference
from bayplan.objects.pods import ClaimSource, Pod, Volume
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import PodTemplate

_NUMBER = re.compile(r"\d{1,9}$")


def owner_of(resource: Object, part: Part) -> OwnerReference:
    """What the pods name as their owner, but for a uid that only they can tell."""
    if not part.row.owner:
        return resource.as_controller()
    kind, _, group = part.row.owner.partition(".")
    return OwnerReference(f"{group}/v1", kind, part.name, f"{resource.metadata.uid}-{part.name}", True, True)


def _number(pod: Pod) -> int:
    found = _NUMBER.search(pod.metadata.name)
    return int(found[0]) if found else -1


class PodMaker(Maker):
    def _owner(self, part: Part) -> Operated:
        return self.step.keeper.known(operated(self.store, self.namespace, owner_of(self.resource, part)))

    def make(self, old: Part | None, new: Part) -> None:
        keeper, owner = self.step.keeper, self._owner(new)
        places = keeper.places(owner)
        if not places and not self.may_create(old, new):
            return
        if places and old and (old.spec, old.claims, old.restarts) == (new.spec, new.claims, new.restarts):
            return
        if (
            places
            and old is None
            and not self.step.is_known
            and not any(each.pod.from_cluster for each in places)
        ):
            return
        team = self.resource.metadata.labels.get(new.row.parent.label) if new.row.parent else None
        rolling = Rolling(
            new.row.rolls, f"{self.namespace}/{team or self.resource.ref}", tuple(new.row.last.items())
        )
        keeper.take(owner, rolling)
        if places:
            self.note_change(old)
            self.expand(old, new, [each.pod for each in places])
        if changes_pods(old, new):
            for place in places:
                keeper.put(owner, place._replace(wanted=self._revised(place, old, new)))
        self._scale(owner, old, new, rolling)

    def remove(self, old: Part) -> None:
        owner = self._owner(old)
        places = self.step.keeper.places(owner)
        self.move_budgets(old, places[0].pod if places else None, -len(places))
        for place in places:
            self.step.keeper.drop(owner, place)

    def _revised(self, place: Place, old: Part | None, new: Part) -> Pod:
        pod = place.wanted or blueprint(place.pod, place.tie)
        whole = whole_pod(pod)
        meta = {"labels": dict(pod.metadata.labels), "annotations": pod.metadata.annotations}
        template = edited({"metadata": meta, "spec": (whole or to_builtins(pod))["spec"]}, old, new)
        found = convert(template, PodTemplate)
        metadata = replace(pod.metadata, labels=found.metadata.labels, annotations=found.metadata.annotations)
        document = EarlierPod(Derived(template)) if whole else None
        return replace(pod, metadata=metadata, spec=found.spec, template=document, injected_from=())

    def _scale(self, owner: Operated, old: Part | None, new: Part, rolling: Rolling) -> None:
        keeper = self.step.keeper
        # The ones that go first are the last here.
        places = sorted(
            keeper.places(owner), key=lambda each: (not rolling.is_last(each.pod), _number(each.pod))
        )
        wanted = new.replicas if new.replicas is not None else len(places) or 1
        if places and old and old.replicas is not None:
            # A dump may lack some of the pods.
            wanted = max(0, len(places) + wanted - old.replicas)
        for place in places[wanted:]:
            keeper.drop(owner, place)
            self.step.assumed.append(
                f"The pods that {self.resource.ref} gives up are assumed to hold no data that it needs."
            )
        first = max((_number(each.pod) + 1 for each in keeper.team(rolling)), default=new.row.first_number)
        model = places[-1] if places else None
        for number in range(first, first + wanted - len(places)):
            pod = self._another(model, new, number) if model else self._first(owner, new, number)
            keeper.put(owner, Place(pod, Tie.NONE, pod))
        if sample := next(iter(places or keeper.places(owner)), None):
            self.move_budgets(new, sample.pod, wanted - len(places))

    def _first(self, owner: Operated, part: Part, number: int) -> Pod:
        template, name = convert(new_template(part), PodTemplate), f"{part.name}-{number}"
        meta = replace(
            template.metadata, name=name, namespace=self.namespace, owner_references=(owner.as_controller(),)
        )
        volumes = [self._claimed(volume, f"{volume}-{name}", spec) for volume, spec in part.claims.items()]
        return Pod("v1", "Pod", meta, spec=replace(template.spec, volumes=(*template.spec.volumes, *volumes)))

    def _another(self, model: Place, part: Part, number: int) -> Pod:
        pod, earlier = model.wanted or blueprint(model.pod, model.tie), model.pod.metadata.name
        stem = (
            _NUMBER.sub("", earlier)
            if reuses_name(model.pod) and _number(model.pod) >= 0
            else f"{part.name}-"
        )
        name = f"{stem}{number}"
        labels = {
            key: name if value == earlier else value
            for key, value in pod.metadata.labels.items()
            if part.row.last.get(key) != value
        }
        claimed = sum(each.persistent_volume_claim is not None for each in pod.spec.volumes)
        volumes = tuple(
            self._own(each, earlier, name, claim_for(each.name, claimed, part.claims))
            for each in pod.spec.volumes
        )
        meta = replace(pod.metadata, name=name, generate_name="", labels=Labels(labels))
        return replace(pod, metadata=meta, spec=replace(pod.spec, volumes=volumes, node_name=""))

    def _own(self, volume: Volume, earlier: str, name: str, described: Document | None) -> Volume:
        """A new pod's volume: with a claim of its own, unless the pods share one."""
        if (source := volume.persistent_volume_claim) is None:
            return volume
        key = f"{self.namespace}/{source.claim_name}"
        claim = self.store.get(PersistentVolumeClaim, key)
        if described is None and (claim is None or len(self.store.pods_using(key)) > 1):
            return volume
        like = to_builtins(replace(claim.spec, volume_name="")) if claim else {}
        own = (
            source.claim_name.replace(earlier, name)
            if earlier in source.claim_name
            else f"{volume.name}-{name}"
        )
        return self._claimed(volume.name, own, like | (described or {}))

    def _claimed(self, volume: str, name: str, spec: Document) -> Volume:
        if self.store.get(PersistentVolumeClaim, f"{self.namespace}/{name}") is None:
            meta = ObjectMeta(name, self.namespace, owner_references=(self.resource.as_controller(),))
            head = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": to_builtins(meta)}
            claim = view(head | {"spec": spec})
            self.api.noted(claim, self.api.create(claim))
        return Volume(name=volume, persistent_volume_claim=ClaimSource(name))
