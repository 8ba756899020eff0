"""For an operator that makes StatefulSets, Deployments or DaemonSets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bayplan.addons.operators.editing import changes_pods, edited, new_template
from bayplan.addons.operators.fields import items, merged, read, written
from bayplan.addons.operators.making import Maker, claim_for
from bayplan.addons.operators.parts import Part
from bayplan.apiserver.documents import live_document
from bayplan.controllers.operated.resources import custom_owner
from bayplan.controllers.workloads.progress import pods_of_workload
from bayplan.objects.codec import to_builtins, view
from bayplan.objects.meta import Derived, Document, Object
from bayplan.objects.paths import FieldPath, Item
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import DaemonSet, Deployment, StatefulSet, is_inferred
from bayplan.simulation.clients.apply import patch_object
from bayplan.store import Store

Made = StatefulSet | Deployment | DaemonSet


def workload_of(store: Store, resource: Object, part: Part) -> Made | None:
    """By its name or, for a row that gives none, the only one that the resource owns."""
    row = part.row
    found = store.find(str(row.makes), f"{resource.metadata.namespace}/{part.name}")
    if found is None and row.name == "{name}" and not row.shards:
        owned = [each for each in store.dependents(resource.metadata.uid) if each.kind == row.makes]
        found = owned[0] if len(owned) == 1 else None
    return found if isinstance(found, Made) else None


class WorkloadMaker(Maker):
    def make(self, old: Part | None, new: Part) -> None:
        live = workload_of(self.store, self.resource, new)
        if live is None:
            if self.may_create(old, new):
                self._create(new)
        elif old is None and custom_owner(live) is None and live.from_cluster and not is_inferred(live):
            self.step.doubts.append(f"{live.ref} is there already, and is not its operator's")
        elif old is None or (old.spec, old.claims, old.restarts) != (new.spec, new.claims, new.restarts):
            if is_inferred(live):
                self.step.doubts.append(
                    f"the input has only the pods of {live.ref}, which its operator would change"
                )
            elif old is not None or live.from_cluster or self.step.is_known:
                self.note_change(old)
                self._update(live, old, new)

    def remove(self, old: Part) -> None:
        if live := workload_of(self.store, self.resource, old):
            pods = pods_of_workload(self.store, live)
            self.move_budgets(old, next(iter(pods), None), -(old.replicas or 0))
            self.api.delete(live)

    def remove_others(self, parts: Sequence[Part]) -> None:
        row, names, own = parts[0].row, {each.name for each in parts}, self.resource.as_controller()
        for each in self.store.of_kind(str(row.makes)) if row.each or row.shards else ():
            meta, owner = each.metadata, custom_owner(each)
            is_its = owner and (owner.kind, owner.name, meta.namespace) == (
                own.kind,
                own.name,
                self.namespace,
            )
            if is_its and meta.name not in names:
                self.api.delete(each)

    def _create(self, part: Part) -> None:
        first = workload_of(self.store, self.resource, part._replace(name=part.name.rpartition("-shard-")[0]))
        template = new_template(part)
        spec = part.spec | {
            "template": template,
            "selector": {"matchLabels": part.labels or template["metadata"]["labels"]},
        }
        if part.row.makes == "StatefulSet":
            spec |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": part.claim_templates}
        is_shard = bool(part.row.shards and first and first.origin)
        if first and is_shard:
            spec = self._like(live_document(first)["spec"], part)
        owners = [to_builtins(self.resource.as_controller())]
        meta = {"name": part.name, "namespace": self.namespace, "ownerReferences": owners}
        made = view({"apiVersion": "apps/v1", "kind": part.row.makes, "metadata": meta, "spec": spec})
        # With no document, nothing is told from a field that the operator would add.
        made = made if is_shard else replace(made, origin=None)
        self.api.noted(made, self.api.create(made))
        labels = Pod(metadata=replace(made.metadata, labels=made.spec.template.metadata.labels))  # type: ignore[attr-defined]
        self.move_budgets(part, labels, part.replicas or 0)

    def _like(self, first: Document, part: Part) -> Any:
        """A further shard is a copy of the first, which has taken the change by now."""
        spec = merged(
            first,
            {"selector": {"matchLabels": part.labels}, "template": {"metadata": {"labels": part.labels}}},
        )
        path = "template", "spec", "topologySpreadConstraints"
        return written(spec, path, read(part.spec, path))

    def _update(self, live: Made, old: Part | None, new: Part) -> None:
        spec, pods = live_document(live)["spec"], pods_of_workload(self.store, live)
        for name in (new.spec.keys() | (old.spec.keys() if old else set())) - {"template"}:
            if old is None or old.spec.get(name) != new.spec.get(name):
                spec = written(spec, (name,), new.spec.get(name))
        if changes_pods(old, new):
            spec = spec | {"template": edited(spec["template"], old, new)}
            if read(spec, ("updateStrategy", "type")) == "OnDelete" and "updateStrategy" not in new.spec:
                # The operator deletes the pods itself, as a rolling update would.
                is_rolled = new.row.rolls != "never"
                spec = written(spec, ("updateStrategy",), {"type": "RollingUpdate"}) if is_rolled else spec
        after = patch_object(self.api, live, [{"op": "replace", "path": "/spec", "value": spec}]).after
        if not isinstance(after, Made):
            return
        if not isinstance(live, DaemonSet) and not isinstance(after, DaemonSet):
            self.move_budgets(new, next(iter(pods), None), after.spec.replicas - live.spec.replicas)
        if isinstance(after, StatefulSet) and (old is None or old.claims != new.claims):
            self._change_storage(after, old, new, pods)

    def _change_storage(self, live: StatefulSet, old: Part | None, new: Part, pods: list[Pod]) -> None:
        """The operator makes the set anew, as its claim templates cannot change. Its claims stay."""
        document = live_document(live)
        templates = items(read(document, ("spec", "volumeClaimTemplates")))
        names = [read(each, ("metadata", "name")) for each in templates]
        kept = [
            {"metadata": {"name": name}, "spec": spec}
            for name in names
            if (spec := claim_for(name, len(names), new.claims))
        ]
        wanted = kept if len(kept) == len(new.claims) else new.claim_templates
        if new.row.storage != "restarts":
            self.expand(old, new, pods)
        for name in sorted(set(names) - {each["metadata"]["name"] for each in wanted}):
            volume: FieldPath = "spec", "template", "spec", "volumes", Item("name", name)
            document = written(document, volume, read(document, volume) or {"name": name, "emptyDir": {}})
        made = view(written(document, ("spec", "volumeClaimTemplates"), wanted))
        assert isinstance(made, StatefulSet)
        own = replace(
            live.spec, template=made.spec.template, volume_claim_templates=made.spec.volume_claim_templates
        )
        origin = Derived(made.origin.document(), live.origin) if live.origin and made.origin else None
        self.api.update(replace(live, spec=own, origin=origin))
        for pod in pods if new.row.storage == "restarts" and old is not None else ():
            self.api.delete(pod)
