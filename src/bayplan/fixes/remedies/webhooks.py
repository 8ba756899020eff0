"""Fixes for what a webhook that is down refuses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bayplan.apiserver import Refusal
from bayplan.apiserver.admission.webhooks.request import WEBHOOK_DOWN, Request, covers, is_called
from bayplan.controllers.workloads.kinds import scale_of
from bayplan.fixes.remedies import rollouts
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import Object, ObjectMeta
from bayplan.objects.paths import Item
from bayplan.objects.pods import Pod
from bayplan.objects.policy import NAMESPACE_NAME, Service
from bayplan.objects.selectors import Requirement
from bayplan.results.problems import Code
from bayplan.simulation.subjects import status_of

if TYPE_CHECKING:
    from bayplan.apiserver.admission.webhooks.dispatch import Configured


def get_past(context: FixContext, refusal: Refusal) -> Iterator[Escalation]:
    # A fix is made after the change, which is too late for an object of the change itself.
    if refusal.reason != WEBHOOK_DOWN or context.refused:
        return
    from bayplan.apiserver.admission.webhooks.backends import servers_of
    from bayplan.apiserver.admission.webhooks.dispatch import configured_in

    ref, key = refusal.causes[0], refusal.causes[1].partition("/")[2]
    # All the webhooks behind one Service are down together, so mending one would only show the next.
    hooks = [
        hook
        for hook in configured_in(context.store)
        if hook.fails_closed and (reference := hook.spec.client_config.service) and reference.key == key
    ]
    if not (own := [hook for hook in hooks if hook.configuration.ref == ref]):
        return
    service = context.store.get(Service, key)
    servers = servers_of(service, context.store) if service else []
    if servers:
        meta = ObjectMeta(
            namespace=servers[0].metadata.namespace, labels=servers[0].spec.template.metadata.labels
        )
        its_pod = Request(Pod("v1", "Pod", meta, spec=servers[0].spec.template.spec))
        in_the_way = [hook for hook in hooks if is_called(hook.spec, its_pod, context.store)]
        # Only for a deadlock. Otherwise it would just take the namespace's other pods out of its sight.
        if in_the_way and status_of(context.run.world, servers[0]).progress.refusal:
            yield [_exempt(in_the_way, meta.namespace)]
        yield from _keep_it_up(context, servers[0])
    refused = Request(Pod("v1", "Pod"))
    yield [_fail_open([hook for hook in hooks if covers(hook.spec, refused)] or own)]


def _setting(hook: Configured, value: object, *path: str) -> Setting:
    return Setting(Target.of(hook.configuration), ("webhooks", Item("name", hook.spec.name), *path), value)


def _name(hooks: list[Configured]) -> str:
    return hooks[0].configuration.key


def _exempt(hooks: list[Configured], namespace: str) -> Remedy:
    rule = Requirement(NAMESPACE_NAME, "NotIn", (namespace,))
    settings = (
        _setting(
            hook,
            to_builtins((*hook.spec.namespace_selector.match_expressions, rule)),
            *("namespaceSelector", "matchExpressions"),
        )
        for hook in hooks
    )
    return Remedy(
        "exempt from webhook",
        _name(hooks),
        Harm.LOOSER_RULE,
        f"exempt its own namespace, {namespace}, from the webhook {_name(hooks)}",
        f"the webhook no longer sees anything in {namespace}, so whoever may deploy there gets past it",
        tuple(settings),
    )


def _keep_it_up(context: FixContext, server: Object) -> Iterator[Escalation]:
    """More pods for the webhook's workload, or a rollout that never leaves it with none."""
    own = FixContext(context.run, replace(context.problem, code=Code.POD_REFUSED, subject=server, cause=None))
    was_stopped = (scale := scale_of(server)) is not None and scale.value == 0
    for escalation in (*rollouts.more_replicas(own), *rollouts.surge_first(own)):
        if server.ref == context.subject.ref:
            yield escalation
            continue
        caution = "someone may have stopped it on purpose" if was_stopped else "it may belong to another team"
        yield [
            replace(
                each,
                topic=server.ref,
                summary=f"{each.summary}, to keep the webhook up",
                gives_up=f"{each.gives_up}; {caution}",
                lossless=False,
            )
            for each in escalation
        ]


def _fail_open(hooks: list[Configured]) -> Remedy:
    lost = "without its changes" if any(hook.mutates for hook in hooks) else "unchecked"
    return Remedy(
        "fail open",
        _name(hooks),
        Harm.RULE_DROPPED,
        f"set failurePolicy: Ignore on the webhook {_name(hooks)}",
        f"while the webhook is down, all that it matches in the whole cluster is admitted {lost}",
        tuple(_setting(hook, "Ignore", "failurePolicy") for hook in hooks),
    )
