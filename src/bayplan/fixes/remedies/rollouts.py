"""How many pods a workload has, and how it replaces them."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.controllers.autoscaling.bounds import bounds_on
from bayplan.controllers.workloads.kinds import scale_of
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target, thinned
from bayplan.objects.pods import Pod
from bayplan.objects.workloads import (
    DaemonSet,
    Deployment,
    StatefulSet,
)
from bayplan.wording import agree, count, listing

_MOST_ADDED_REPLICAS = 4
_MOST_DELETED = 20


def _rolling(context: FixContext, **fields: int) -> tuple[Setting, ...]:
    field = "strategy" if isinstance(context.subject, Deployment) else "updateStrategy"
    return tuple(
        Setting(context.target, ("spec", field, "rollingUpdate", name), n) for name, n in fields.items()
    )


def make_room_first(context: FixContext) -> Iterator[Escalation]:
    """End old pods before their successors are made."""
    state = context.progress
    if (
        not isinstance(context.subject, Deployment | DaemonSet)
        or state.strategy != "RollingUpdate"
        or not state.old
    ):
        return

    def step(down: int) -> Remedy:
        if down < state.desired:
            harm = Harm.MARGIN
            who = f"{down:,} of {count(state.desired, 'replica')} {agree(down, 'is', 'are')}"
        else:
            harm = Harm.DOWNTIME
            who = {1: "its only replica is", 2: "both replicas are"}.get(down, f"all {down:,} replicas are")
        fields = ({"maxSurge": 0} if state.max_surge else {}) | {"maxUnavailable": down}
        summary = "set " + " and ".join(f"{name} to {number}" for name, number in fields.items())
        return Remedy(
            "strategy", "", harm, summary, f"{who} down during the rollout", _rolling(context, **fields)
        )

    if steps := thinned(range(state.max_unavailable + 1, state.desired + 1)):
        yield list(map(step, steps))


def surge_first(context: FixContext) -> Iterator[Escalation]:
    """Make each successor before an old pod ends."""
    subject = context.subject
    if not isinstance(subject, Deployment | DaemonSet) or (
        context.progress.max_surge and not context.progress.max_unavailable
    ):
        return
    settings = _rolling(context, maxSurge=1, maxUnavailable=0)
    summary = "set maxSurge to 1 and maxUnavailable to 0"
    if context.progress.strategy == "Recreate":
        settings = (Setting(context.target, ("spec", "strategy", "type"), "RollingUpdate"), *settings)
        summary = "roll with maxSurge 1 and maxUnavailable 0, in place of Recreate"
    gives_up = "the old and the new version run side by side, and need room for one more pod"
    yield [Remedy("strategy", "", Harm.SPARE_POD, summary, gives_up, settings)]


def outdated_pods(context: FixContext) -> list[Pod]:
    """The unready pods of a template that a StatefulSet no longer has. It waits for them for ever."""
    subject = context.subject
    if not isinstance(subject, StatefulSet) or not (revision := subject.status.update_revision):
        return []
    stuck = (pod for pod in context.pods if pod.active and not pod.ready)
    return [pod for pod in stuck if pod.metadata.labels.get("controller-revision-hash") != revision]


def delete_stuck_pods(context: FixContext) -> Iterator[Escalation]:
    existing = [pod for pod in outdated_pods(context) if context.run.before.store.get(Pod, pod.key)]
    if pods := existing[:_MOST_DELETED]:
        names = listing([pod.metadata.name for pod in pods])
        summary = f"delete the stuck {agree(len(pods), 'pod', 'pods')} {names}"
        gives_up = "nothing is lost: an unready pod is made again from the current template"
        deletes = tuple(map(Target.of, pods))
        yield [Remedy("stuck pod", "", Harm.NOTHING, summary, gives_up, deletes=deletes, lossless=True)]


def more_replicas(context: FixContext) -> Iterator[Escalation]:
    subject = context.subject
    if (scale := scale_of(subject)) is None:
        return
    now, path = scale
    autoscalers = bounds_on(context.run.world.api, subject)

    def step(replicas: int) -> Remedy:
        summary = f"run {replicas:,} replicas"
        # An autoscaler would take the new replicas away again, and adds them itself unless there are none.
        settings = []
        for each in autoscalers:
            for bound in each.least, each.most:
                if bound.value < replicas:
                    settings.append(Setting(Target.of(each.autoscaler), bound.path, replicas))
        if settings:
            fields = listing(list(dict.fromkeys(str(each.path[-1]) for each in settings)))
            summary += f", by raising {fields} in its autoscaler {settings[0].target.name}"
        if not (settings and now):
            settings.insert(0, context.setting(path, replicas))
        gives_up = f"it takes room for {count(replicas - now, 'more pod')}"
        if now == 1 and isinstance(subject, StatefulSet) and subject.spec.volume_claim_templates:
            gives_up += ", and each has a disk of its own, so the program must be set to replicate"
        elif now == 1:
            gives_up += ", and the program must bear running more than once"
        return Remedy("replicas", "", Harm.SPARE_POD, summary, gives_up, tuple(settings))

    yield [step(now + more) for more in range(1, _MOST_ADDED_REPLICAS + 1)]


def lower_minimum(context: FixContext) -> Iterator[Escalation]:
    """Where a change has an autoscaler add pods: the highest minimum that still adds some."""
    if (scale := scale_of(context.subject)) is None:
        return
    earlier = scale_of(context.run.before.store.find(*context.subject.identity))
    for autoscaler, _, least, _ in bounds_on(context.run.world.api, context.subject):
        counts = range(least.value - 1, earlier.value if earlier else 0, -1)
        if counts and least.value == scale.value:
            yield [
                Remedy(
                    "minimum",
                    "",
                    Harm.SMALLER_PODS,
                    f"lower the {least.path[-1]} of {autoscaler.ref} from {least.value:,} to {replicas:,}",
                    f"it is sure of only {count(replicas, 'replica')}, and load may still ask for more",
                    (Setting(Target.of(autoscaler), least.path, replicas),),
                )
                for replicas in thinned(counts)
            ]


def remove_gates(context: FixContext) -> Iterator[Escalation]:
    if gates := [gate.name for gate in context.spec.scheduling_gates]:
        summary = f"remove the scheduling gate {listing(gates)}"
        gives_up = "its pods start without waiting for whoever was to lift the gate"
        yield [
            Remedy(
                "gates",
                "",
                Harm.RULE_DROPPED,
                summary,
                gives_up,
                (context.pod_setting(None, "schedulingGates"),),
            )
        ]
