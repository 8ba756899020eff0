"""Rules about a pod's neighbours: affinity, spread and host ports."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.labels import PREFERRED, REQUIRED
from bayplan.fixes.remedy import Escalation, Harm, Remedy, thinned
from bayplan.objects.paths import Item
from bayplan.objects.pods import PodAffinityTerm
from bayplan.objects.workloads import Deployment
from bayplan.scheduler.rejections import PortTaken, Skewed
from bayplan.wording import domain_noun

_REVISION = "pod-template-hash"
_FIRST_OPEN_PORT, _LAST_PORT = 1024, 65535
_ONLY_DECLARED = (
    "with hostNetwork the patch only declares a port, so the program's own settings, its probes and its"
    " clients must move too"
)


def per_revision(context: FixContext, term: PodAffinityTerm) -> Iterator[Escalation]:
    path = ("affinity", "podAntiAffinity", REQUIRED)
    if (
        not isinstance(context.subject, Deployment)
        or not context.progress.old
        or _REVISION in term.match_label_keys
    ):
        return
    own_labels, terms = context.subject.spec.template.metadata.labels, list(context.written(*path) or ())
    for index, each in enumerate(context.spec.affinity.pod_anti_affinity.required):
        if (
            each.topology_key == term.topology_key
            and each.label_selector
            and each.label_selector.matches(own_labels)
        ):
            terms[index] = terms[index] | {"matchLabelKeys": [*each.match_label_keys, _REVISION]}
    if terms and terms != context.written(*path):
        summary = "apply the anti-affinity only within a revision"
        gives_up = f"an old and a new pod may share a {domain_noun(term.topology_key)} during a rollout"
        setting = context.pod_setting(terms, *path)
        yield [
            Remedy(
                "anti-affinity",
                f"revision {term.topology_key}",
                Harm.TECHNICALITY,
                summary,
                gives_up,
                (setting,),
            )
        ]


def prefer(context: FixContext, term: PodAffinityTerm, *, anti: bool) -> Iterator[Escalation]:
    field, rule = ("podAntiAffinity", "anti-affinity") if anti else ("podAffinity", "pod affinity")
    terms, noun = context.written("affinity", field, REQUIRED) or (), domain_noun(term.topology_key)
    kept = [each for each in terms if each.get("topologyKey") != term.topology_key]
    if softened := [{"weight": 100, "podAffinityTerm": each} for each in terms if each not in kept]:
        preferred = [*(context.written("affinity", field, PREFERRED) or ()), *softened]
        settings = (
            context.pod_setting(kept or None, "affinity", field, REQUIRED),
            context.pod_setting(preferred, "affinity", field, PREFERRED),
        )
        summary = f"make the {rule} by {noun} preferred"
        gives_up = f"pods that were to be kept apart may share a {noun}, and fail together"
        if not anti:
            gives_up = f"its pods may run in a {noun} without the pods that they were to be near"
        harm = Harm.LOOSER_RULE if anti else Harm.RULE_DROPPED
        yield [Remedy(rule, f"preferred {term.topology_key}", harm, summary, gives_up, settings)]


def spread(context: FixContext, skewed: Skewed) -> Iterator[Escalation]:
    rule, key = skewed.constraint, skewed.constraint.topology_key
    written = [
        (each.topology_key, each.when_unsatisfiable) for each in context.spec.topology_spread_constraints
    ]
    if (key, "DoNotSchedule") not in written:
        return
    index, noun = written.index((key, "DoNotSchedule")), domain_noun(key)

    def setting(field: str, value: object, harm: Harm, gives_up: str, **more: object) -> Remedy:
        settings = context.list_settings(
            ("topologySpreadConstraints",), "topologyKey", {index: {field: value} | more}
        )
        change = f"remove {field} from" if value is None else f"set {field} to {value} in"
        return Remedy(field, key, harm, f"{change} the spread by {noun}", gives_up, settings)

    if rule.node_taints_policy != "Honor":
        gives_up = "tainted and cordoned nodes no longer count as places to spread over"
        yield [setting("nodeTaintsPolicy", "Honor", Harm.TECHNICALITY, gives_up)]
    if skewed.emptiest is None and rule.min_domains:
        gives_up = f"its pods may be spread over fewer than {rule.min_domains} {noun}s"
        yield [setting("minDomains", None, Harm.LOOSER_RULE, gives_up)]
    least = max(rule.max_skew + 1, skewed.count - skewed.least)
    progress = context.progress
    waiting = max(1, progress.desired - progress.updated + progress.pending)
    yield [
        setting("maxSkew", skew, Harm.LOOSER_RULE, f"one {noun} may hold {skew:,} more pods than another")
        for skew in thinned(range(least, least + waiting))
    ]
    gives_up = f"an even spread is only preferred, so one {noun} may hold all its pods"
    unset = {"minDomains": None} if rule.min_domains else {}
    yield [setting("whenUnsatisfiable", "ScheduleAnyway", Harm.RULE_DROPPED, gives_up, **unset)]


def host_port(context: FixContext, taken: PortTaken, nodes: list[str]) -> Iterator[Escalation]:
    """Move or remove a host port. On the host's network it is the program's own, and can only move."""
    on_host = context.spec.host_network
    found = [
        (container.name, index)
        for container in context.spec.containers
        for index, port in enumerate(container.ports)
        if (port.container_port if on_host else port.host_port, port.protocol) == (taken.port, taken.protocol)
    ]
    if not found:
        return
    name, index = found[0]

    def setting(port: int | None, harm: Harm, summary: str, gives_up: str) -> Escalation:
        path = ("containers", Item("name", name), "ports")
        fields = {"containerPort": port, "hostPort": None} if on_host else {"hostPort": port}
        settings = context.list_settings(path, "containerPort", {index: fields})
        family = "no host port" if port is None else "host port"
        return [Remedy(family, f"{taken.port}/{taken.protocol}", harm, summary, gives_up, settings)]

    if all(pod.key != taken.holder for pod in context.pods):
        specs = {context.spec, *[pod.spec for node in nodes for pod in context.store.pods_on(node)]}
        used = {port.host_port for spec in specs for each in spec.containers for port in each.ports}
        # By custom a program that gives up 80 or 443 takes 8080 or 8443.
        start = taken.port + (8000 if on_host and taken.port < _FIRST_OPEN_PORT else 1)
        free = next(port for port in count(start) if port not in used)
        if free <= _LAST_PORT and on_host:
            summary = f"have it listen on port {free} in place of {taken.port}"
            yield setting(free, Harm.LOOSER_RULE, summary, _ONLY_DECLARED)
        elif free <= _LAST_PORT:
            summary = f"move the host port from {taken.port} to {free}"
            yield setting(free, Harm.LOOSER_RULE, summary, f"its clients must use port {free} of the node")
    if on_host:
        return
    gives_up = f"port {taken.port} of the node no longer reaches it, so its clients need a Service"
    yield setting(None, Harm.RULE_DROPPED, f"remove the host port {taken.port}", gives_up)
