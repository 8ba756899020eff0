"""The stages of one `helm install` or `helm upgrade`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayplan.apiserver.discovery import DEFINITION
from bayplan.objects.meta import Identity, Object
from bayplan.simulation.clients.helm import marks
from bayplan.simulation.clients.helm.marks import is_hook, release_of, words_in
from bayplan.simulation.clients.helm.objections import objections
from bayplan.simulation.clients.helm.order import in_hook_order, in_install_order
from bayplan.simulation.clients.helm.recognising import Rendering, is_in_crds, members, renderings
from bayplan.simulation.clients.helm.removal import Leftovers, removal
from bayplan.simulation.clients.helm.version import version_of
from bayplan.simulation.clients.method import Merge
from bayplan.simulation.clients.shipping.cargo import Cargo
from bayplan.simulation.clients.shipping.plan import (
    HookPolicy,
    Sending,
    Shipper,
    ShippingPlan,
    Spared,
    Stage,
    Wait,
)
from bayplan.simulation.subjects import is_subject
from bayplan.snapshot.digests import DIGEST
from bayplan.wording import listing

_EVENTS = frozenset(
    (
        *(
            f"{when}-{what}"
            for when in ("pre", "post")
            for what in ("install", "upgrade", "delete", "rollback")
        ),
        *("test", "test-success"),
    )
)
_WHICH = "the input does not show which Helm writes the release; --chart or managedFields would"
_ONLY_3_TAKES = f"Helm 3 would write it and Helm 4's server-side apply is refused, and {_WHICH}"
_ONLY_4_TAKES = f"this hook exists already, which Helm 3 refuses and Helm 4 does not, and {_WHICH}"
NO_WAIT = "Helm is taken to run without --wait, so its post hooks start before the rollouts end."


class Helm(Shipper):
    """Takes each release that the flags name, that the live objects show, or that a chart's output starts."""

    def plans(self, cargo: Cargo) -> list[ShippingPlan]:
        return [_HelmCommand(cargo, each).plan() for each in renderings(cargo)]


class _HelmCommand:
    """`helm upgrade --install` of one release."""

    def __init__(self, cargo: Cargo, rendering: Rendering) -> None:
        self._cargo, self._rendering, self._release = cargo, rendering, rendering.release
        self._crds = [each for each in rendering.manifests if is_in_crds(cargo, each)]
        rest = [each for each in rendering.manifests if not is_in_crds(cargo, each)]
        self._hooks = [each for each in rest if is_hook(each)]
        self._templated = [each for each in rest if not is_hook(each)]
        self._members = members(cargo, self._release)
        self._operation = "upgrade" if self._was_installed() else "install"
        # A copy has the annotations too, under another manager, so what the manifests update counts first.
        updated = [each for each in self._members if each.identity in cargo.identities] or self._members
        self._version = version_of(cargo.delivery, updated, is_install=self._operation == "install")

    def _was_installed(self) -> bool:
        cargo = self._cargo
        if self._members or cargo.previous:
            return True
        lives = list(filter(None, map(cargo.live, self._templated)))
        if any(release_of(each) == self._release for each in lives):
            return True
        if any(is_subject(each) and not each.from_cluster for each in lives):
            return True
        # Hooks alone show nothing of their release.
        return not self._templated and any(
            "install" not in event for each in self._hooks for event in words_in(each, marks.HOOK)
        )

    def plan(self) -> ShippingPlan:
        cargo, operation, name = self._cargo, self._operation, self._release.name
        gone = Leftovers()
        if operation == "upgrade":
            gone = removal(cargo, self._rendering, self._members, self._version.method.manager)
        main = Stage(
            sends=[
                self._templated_sending(each)
                for each in in_install_order(self._templated, self._version.major)
            ],
            removes=gone.doomed,
            removes_unseen=gone.unseen,
            is_ordered=True,
            # A plain install tries every object. An upgrade goes on only past a failed update.
            stops_at_refused_create=operation == "upgrade",
        )
        before, after = list(self._phase(f"pre-{operation}")), list(self._phase(f"post-{operation}"))
        stages = [*self._crd_stage(), *before, main, *after]
        sent = {id(each.manifest) for stage in stages for each in stage.sends}
        return ShippingPlan(
            self._version.tool,
            operation,
            self._rendering.evidence,
            "" if DIGEST.fullmatch(name) else name,
            stages,
            [Spared(each, self._why_not(each)) for each in self._rendering.manifests if id(each) not in sent],
            gone.kept,
            list(objections(cargo, self._release, self._templated, self._hooks)),
            [*gone.assumptions, *([NO_WAIT] if after and any(map(is_subject, self._templated)) else [])],
            is_new=self._known_to_be_new() if before else (),
        )

    def _templated_sending(self, manifest: Object) -> Sending:
        name, namespace = self._release
        annotations = {marks.RELEASE_NAME: name, marks.RELEASE_NAMESPACE: namespace} if name else {}
        sending = self._sending(manifest)._replace(
            labels={marks.MANAGED_BY: marks.HELM}, annotations=annotations
        )
        return sending._replace(
            method=sending.method._replace(previous=self._cargo.previous.get(manifest.identity))
        )

    def _sending(self, manifest: Object) -> Sending:
        method = self._version.method
        if self._version.is_sure:
            return Sending(manifest, method)
        return Sending(manifest, method, otherwise=Merge.THREE_WAY, doubt=_ONLY_3_TAKES)

    def _crd_stage(self) -> Iterator[Stage]:
        """Only an install sends them. Helm 3 leaves out those that exist, and Helm 4 applies them."""
        sends = [
            Sending(each, self._version.method)
            for each in self._crds
            if not (self._version.patches and self._cargo.live(each))
        ]
        if sends and self._operation == "install":
            yield Stage("crds", sends, is_ordered=True)

    def _phase(self, event: str) -> Iterator[Stage]:
        """Helm runs one hook at a time, and clears them away when all have succeeded."""
        due = [each for each in self._hooks if event in _events(each)]
        hooks = in_hook_order(due, self._version.major)
        for hook in hooks:
            yield Stage(event, [self._hook_sending(hook)], wait=Wait.HOOKS, clears_hooks=hook is hooks[-1])

    def _hook_sending(self, hook: Object) -> Sending:
        policies = words_in(hook, marks.DELETE_POLICY) or ["before-hook-creation"]
        if hook.group_kind == DEFINITION:
            policies = []
        policy = HookPolicy("before-hook-creation" in policies, "hook-succeeded" in policies)
        version = self._version
        # Helm 4 applies a hook as it does any object, but never takes over another manager's field.
        sending = Sending(hook, version.method._replace(force=False), policy, only_creates=version.patches)
        may_fail = not version.is_sure and not policy.replaces and self._cargo.live(hook) is not None
        return sending._replace(doubt=_ONLY_4_TAKES) if may_fail else sending

    def _why_not(self, manifest: Object) -> str:
        if is_in_crds(self._cargo, manifest):
            is_upgrade = self._operation == "upgrade"
            return "an upgrade leaves crds/ alone" if is_upgrade else "it is in crds/, and exists already"
        if events := _events(manifest):
            return f"it is a hook for {listing(events)}"
        return "Helm knows no such hook"

    def _known_to_be_new(self) -> Sequence[Identity]:
        """The release's objects that cannot exist yet, whether or not the input covers their kinds."""
        cargo = self._cargo
        absent = [each for each in self._templated if cargo.live(each) is None]
        if cargo.delivery.previous is not None:
            return [each.identity for each in absent if each.identity not in cargo.previous]
        # Only a kind that was read can show that there is no earlier revision.
        gaps = cargo.store.gaps
        is_first = self._operation == "install" and any(
            is_subject(each) or gaps.was_read(each.group_kind, each.metadata.namespace) for each in absent
        )
        return [each.identity for each in absent] if is_first else ()


def _events(hook: Object) -> list[str]:
    """One word that Helm does not know makes it drop the whole manifest."""
    events = words_in(hook, marks.HOOK)
    return events if _EVENTS.issuperset(events) else []
