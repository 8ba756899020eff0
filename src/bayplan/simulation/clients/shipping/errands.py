"""The patches and deletions that come with a change's manifests, and when each is made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bayplan.apiserver.references import find_object, implied_namespace
from bayplan.apiserver.server import ApiServer
from bayplan.controllers.operated.implied import implied_resource
from bayplan.errors import InputError
from bayplan.objects.meta import Identity, Object
from bayplan.simulation.clients.apply import Applied, patch_object
from bayplan.simulation.clients.delete import delete_named
from bayplan.simulation.clients.shipping.plan import ShippingPlan
from bayplan.simulation.question import Change, Patch
from bayplan.store import Store


class Errands:
    """Makes each `--patch` and `--delete` of a change once.

    With plain kubectl they follow the manifests. A release takes time, so what concerns a live object comes
    before it, and what concerns one of its manifests comes as soon as that is sent.
    """

    def __init__(self, api: ApiServer, change: Change, namespace: str) -> None:
        self._api, self._namespace, self._cascade = api, namespace, change.cascade
        self._patches, self._deletes = list(change.patches), list(change.deletes)
        self.patched: list[Applied] = []

    def before(self, plans: Sequence[ShippingPlan]) -> bool:
        """Make those that can clear a release's way. Returns whether there were any."""
        store, left = self._api.store, len(self._patches) + len(self._deletes)
        sends = [each for plan in plans for stage in plan.stages for each in stage.sends]
        own = {each.manifest.identity for each in sends}
        own -= {manifest.identity for plan in plans for manifest, _ in plan.objections}
        # The run of a hook that an earlier release left behind may be in the way.
        not_hooks = own - {each.manifest.identity for each in sends if each.hook}
        self._make(
            [each for each in self._patches if self._target(store, each.reference) not in (None, *own)],
            [each for each in self._deletes if self._target(store, each) not in (None, *not_hooks)],
        )
        return len(self._patches) + len(self._deletes) < left

    def after(self, sent: Iterable[Applied]) -> None:
        """Make those that concern objects which have just been written."""
        if self._patches or self._deletes:
            store, own = self._api.store, {each.given.identity for each in sent}
            self._make(
                [each for each in self._patches if self._target(store, each.reference) in own],
                [each for each in self._deletes if self._target(store, each) in own],
            )

    def finish(self, unsent: Iterable[Object]) -> None:
        """Make the rest, but for those that concern a manifest which was never sent."""
        store = Store()
        for manifest in unsent:
            store.put(manifest)
        self._make(
            [each for each in self._patches if self._target(store, each.reference) is None],
            [each for each in self._deletes if self._target(store, each) is None],
        )

    def _target(self, store: Store, reference: str) -> Identity | None:
        try:
            return find_object(store, reference, self._namespace).identity
        except InputError:
            return None

    def _make(self, patches: Sequence[Patch], deletes: Sequence[str]) -> None:
        api = self._api
        for patch in patches:
            self._patches.remove(patch)
            if implied := implied_namespace(api.store, patch.reference):
                api.submit(implied)
            elif self._target(api.store, patch.reference) is None and (
                resource := implied_resource(api, patch.reference, self._namespace, patch.content)
            ):
                api.store.put(resource)
            applied = patch_object(
                api, find_object(api.store, patch.reference, self._namespace), patch.content
            )
            api.record("kubectl", applied.told.capitalize(), applied.given)
            self.patched.append(applied)
        self._deletes = [each for each in self._deletes if each not in deletes]
        delete_named(api, deletes, self._namespace, self._cascade)
