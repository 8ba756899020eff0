"""The webhooks that are not played. A new pod gets what the running pods got."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.apiserver.admission.defaults import default_pod
from bayplan.apiserver.admission.limit_ranger import fill_resources
from bayplan.apiserver.admission.webhooks.catalog import Catalog
from bayplan.apiserver.admission.webhooks.evidence import Evidence, Verb
from bayplan.apiserver.admission.webhooks.examples import extended_tolerations, workload_of
from bayplan.apiserver.admission.webhooks.inference import Gap, Inference, Newcomer, infer
from bayplan.apiserver.admission.webhooks.installed import KIND, UNSEEN, Called, Hook, Installed, Marks
from bayplan.apiserver.admission.webhooks.mutations import NO_MUTATION, Mutation, combined, mutated
from bayplan.apiserver.admission.webhooks.opt_ins import OptIn, opt_in
from bayplan.apiserver.admission.webhooks.request import Request
from bayplan.apiserver.whole_pods import EarlierPod, injected_like
from bayplan.objects.kinds import KINDS, is_custom
from bayplan.objects.maps import Labels
from bayplan.objects.meta import DocumentPart, Object
from bayplan.objects.pods import Pod, PodSpec
from bayplan.objects.resources import is_extended
from bayplan.objects.workloads import Job, Workload, is_inferred
from bayplan.store import Store

_MAX_REMEMBERED = 50_000


class Unexplained(NamedTuple):
    """Why the cluster does not show what a webhook will do."""

    hook: Hook
    cause: Gap | Literal["opt-in", "edits-workloads", "queues"]
    # The field, the gates or the examples that the cause is about, or else the labels and annotations.
    about: tuple[str, ...] = ()
    opt_ins: tuple[OptIn, ...] = ()


class Call(Struct, frozen=True):
    """What the webhooks are taken to do to a workload, or to the pods of one controller."""

    # The ref of the workload, or of a pod that has none.
    workload: str
    called: Called
    mutation: Mutation = NO_MUTATION
    # The ref of the pod that shows the mutation.
    example: str = ""
    unexplained: tuple[Unexplained, ...] = ()
    # The uid of the pods' controller.
    controller: str = ""
    # The documents of the pods that show the added containers.
    shown_by: tuple[DocumentPart, ...] = ()


class LearnedWebhooks:
    """One link of the chain for all of them, since a pod shows only what they did together."""

    def __init__(self, store: Store, evidence: Evidence, catalog: Catalog) -> None:
        self._store, self._evidence, self._catalog = store, evidence, catalog
        # By kind and by the uid of the object, or of its controller. A repeated call is a new value.
        self.calls: dict[tuple[str, str], Call] = {}
        self._forget()
        store.watch_all_but_pods(self._changed, with_counts=False)

    def fork(self, store: Store) -> LearnedWebhooks:
        twin = LearnedWebhooks(store, self._evidence, self._catalog)
        twin.calls = self.calls.copy()
        # Shared until either side changes what they were worked out from.
        twin._installed, twin._known = self._installed, self._known
        return twin

    def _forget(self) -> None:
        self._installed: Installed | None = None
        self._known: dict[object, Call | None] = {}

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if (obj := new or old) and self._reads(obj.group_kind):
            self._forget()

    def _reads(self, group_kind: str) -> bool:
        if group_kind in (KIND, "Namespace", "LimitRange"):
            return True
        return is_custom(group_kind) and any(
            group_kind in each.unless_kinds for each in self._catalog.webhooks()
        )

    def matches(self, request: Request) -> bool:
        return self._call(request) is not None

    def changes(self, request: Request) -> bool:
        return (call := self._call(request)) is not None and bool(call.mutation)

    def admit(self, request: Request) -> Object:
        obj, call = request.obj, self._call(request)
        if call is None:
            return obj
        meta = obj.metadata
        uid = meta.controller.uid if meta.controller else meta.uid
        self.calls[obj.kind, uid] = replace(call, workload=workload_of(obj, self._store), controller=uid)
        if not (call.mutation and isinstance(obj, Pod)):
            return obj
        labels = Labels(call.mutation.labels | meta.labels)
        names = tuple(each.name for each in call.mutation.added_containers)
        return replace(
            obj,
            metadata=replace(meta, labels=labels),
            spec=mutated(self._filled(obj), call.mutation),
            # The last document wins, as the first example does.
            injected_from=tuple(injected_like(each, names) for each in reversed(call.shown_by)),
        )

    def _filled(self, pod: Pod) -> PodSpec:
        """The built-in plugins run before a webhook, and again on what it has changed."""
        namespace = pod.metadata.namespace
        return fill_resources(default_pod(pod.spec, namespace, self._store), namespace, self._store)

    def _call(self, request: Request) -> Call | None:
        obj, meta = request.obj, request.obj.metadata
        if self._installed is None:
            self._installed = Installed(self._store, self._catalog)
        if not isinstance(obj, Pod):
            # Of what controllers make, only a CronJob's Job can differ from what its owner showed.
            is_sent = _owns_pods(obj) and (meta.controller is None or type(obj) is Job)
            return self._for_workload(request, self._installed) if is_sent else None
        if request.old is not None or type(obj.template) is EarlierPod:
            return None
        key: tuple[object, ...] = (
            meta.namespace,
            meta.controller,
            meta.labels,
            obj.spec,
            *meta.annotations.items(),
        )
        if self._installed.hooks:
            # The view of a pod lacks its account, and much that a condition may read.
            key += ((self._store.owner(obj, meta.controller) or obj).origin,)
        if self._installed.has_conditions:
            key += (meta.name if obj.origin else "",)
        if key not in self._known:
            if len(self._known) >= _MAX_REMEMBERED:
                self._known = {}
            self._known[key] = self._for_pod(obj, self._installed)
        return self._known[key]

    def _for_workload(self, request: Request, installed: Installed) -> Call | None:
        """A change to a template is not played, so one that the examples show makes the answer unknown."""
        obj, marks = request.obj, Marks(request.obj, self._store)
        called = installed.called(request, marks, self._store)
        if not called.active:
            return Call(obj.ref, called) if called.harmless else None
        spec = obj.spec.template.spec if isinstance(obj, Workload) else PodSpec()
        call = self._from_examples(request, spec, called, marks)
        if call.mutation.outline and not call.unexplained:
            edits = (
                Unexplained(hook, "edits-workloads", (call.example,))
                for hook in called.active
                if hook not in called.likely_harmless
            )
            call = replace(call, unexplained=tuple(edits))
        return replace(call, mutation=NO_MUTATION)

    def _for_pod(self, pod: Pod, installed: Installed) -> Call | None:
        store, examples = self._store, self._evidence.examples
        owner = store.owner(pod, pod.metadata.controller)
        # A stand-in's template is a copy of a pod that has been through the webhooks.
        if owner is not None and is_inferred(owner) and owner.origin is None:
            return None
        marks = Marks(pod, store)
        called = installed.called(Request(pod), marks, store)
        if not installed.were_read and examples.show_added_containers:
            called = called._replace(active=(*called.active, UNSEEN))
        if called.active:
            call = self._from_examples(Request(pod), self._filled(pod), called, marks)
        else:
            call = self._from_own_pod(
                pod, Call(workload_of(pod, store), called), are_read=installed.were_read
            )
        missing = [each for each in extended_tolerations(pod.spec) if each not in pod.spec.tolerations]
        if missing and examples.show_extended_tolerations:
            call = replace(
                call, mutation=replace(call.mutation, tolerations=(*call.mutation.tolerations, *missing))
            )
        return call if call.mutation or call.unexplained or called.harmless or called.active else None

    def _own_pod_shows(self, pod: Pod, call: Call) -> Inference:
        """Whatever its opt-ins were."""
        if (example := self._evidence.own(call.workload, call.called.active)) is None:
            return Inference()
        new = Newcomer(pod, call.workload, self._filled(pod), self._store)
        return infer(new, [example], self._evidence.examples.store)

    def _from_own_pod(self, pod: Pod, call: Call, *, are_read: bool) -> Call:
        """For a pod that goes to no webhook that the input has or points to."""
        found = self._own_pod_shows(pod, call)
        if found.example is None:
            return call
        call = replace(call, mutation=_without_a_webhook(found.mutation), example=found.example.stored.ref)
        if are_read:
            return call
        mutation = replace(call.mutation, amounts=found.mutation.amounts, fields=found.mutation.fields)
        is_open = found.gap in ("new-value", "gates")
        gaps = [Unexplained(UNSEEN, found.gap, found.about)] if found.gap and is_open else []
        return replace(call, mutation=mutation, unexplained=tuple(gaps))

    def _from_examples(self, request: Request, spec: PodSpec, called: Called, marks: Marks) -> Call:
        obj = request.obj
        call = Call(workload_of(obj, self._store), called)
        new = Newcomer(obj, call.workload, spec, self._store)
        choice = self._evidence.choose(
            Verb(obj.group_kind, request.operation), called.active, marks, call.workload
        )
        gaps = [
            Unexplained(hook, "opt-in" if keys else "no-example", (), keys)
            for hook, keys in choice.unexplained
        ]
        for hooks, examples in choice.covered:
            found = infer(new, examples, self._evidence.examples.store)
            if not isinstance(obj, Pod) or any(hook.spec for hook in hooks):
                call = _with(call, found.mutation, found)
            else:
                call = _with(call, _of_an_unread_webhook(found, call.workload), found)
            if found.gap:
                # The catalog says what a webhook with listed opt-ins does, and none of them sets defaults.
                suspects = (hook for hook in hooks if found.gap != "no-blank" or not hook.has_listed_opt_ins)
                gaps += [Unexplained(hook, found.gap, found.about) for hook in suspects]
        # Of one that may not be there or may have no settings, the lack of an example is no cause for doubt.
        excused = {UNSEEN.id, *[hook.id for hook in called.likely_harmless]}
        if gaps and isinstance(obj, Pod):
            own = self._own_pod_shows(obj, call)
            call = _with(call, _without_demands(own.mutation), own)
            if not own.mutation.outline <= call.mutation.outline or own.gap in ("new-value", "gates"):
                excused &= {hook.id for hook in called.active if hook.has_listed_opt_ins}
        queues = list(_queues(called, marks))
        excused |= {each.hook.id for each in queues}
        return replace(call, unexplained=(*queues, *[each for each in gaps if each.hook.id not in excused]))


def _with(call: Call, mutation: Mutation, found: Inference) -> Call:
    """The example that a call names is the first that shows a change."""
    if found.example is None or not mutation:
        return call
    stored = found.example.stored
    shown = stored.part() if mutation.added_containers else None
    return replace(
        call,
        mutation=combined(call.mutation, mutation),
        example=call.example or stored.ref,
        shown_by=(*call.shown_by, shown) if shown else call.shown_by,
    )


def _queues(called: Called, marks: Marks) -> Iterator[Unexplained]:
    for hook in called.active:
        if hook.known and hook.known.queues and (keys := hook.known.switched_on_by(marks)):
            yield Unexplained(hook, "queues", (), tuple(opt_in(key, marks, marks) for key in keys))


def _owns_pods(obj: Object) -> bool:
    return isinstance(obj, Workload) or (obj.group_kind in KINDS and KINDS[obj.group_kind].owns_pods)


def _without_demands(mutation: Mutation) -> Mutation:
    """What can be guessed: the part that keeps a pod from no node and no quota."""
    lowered = (each for each in mutation.amounts if each.before and each.after and each.after < each.before)
    return Mutation(amounts=tuple(lowered), tolerations=mutation.tolerations, labels=mutation.labels)


def _without_a_webhook(mutation: Mutation) -> Mutation:
    """Optional admission plugins add tolerations and node selectors, and stock webhooks add devices."""
    devices = tuple(each for each in mutation.amounts if is_extended(each.resource))
    return Mutation(amounts=devices, tolerations=mutation.tolerations, node_selector=mutation.node_selector)


def _of_an_unread_webhook(found: Inference, workload: str) -> Mutation:
    """With no configuration to say which pods are sent, requests and fields stay with their own workload."""
    if found.example and found.example.workload == workload:
        return found.mutation
    return replace(found.mutation, amounts=_without_a_webhook(found.mutation).amounts, fields=())
