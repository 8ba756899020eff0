"""Selectors and labels that do not meet, and taints that are not tolerated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from bayplan.apiserver import Refusal
from bayplan.apiserver.schemas.decoder import STRICT_DECODING
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.slips import NO_LOSS_IF_TYPO, meant, typo
from bayplan.fixes.remedies.source import sources_of
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target
from bayplan.manifests.typos import is_slip
from bayplan.objects.meanings import meanings
from bayplan.objects.nodes import Node, Taint
from bayplan.objects.pods import Pod, PodAffinityTerm
from bayplan.objects.selectors import Requirement
from bayplan.objects.workloads import DaemonSet, Deployment, ReplicaSet, StatefulSet
from bayplan.scheduler.rejections import LabelMismatch
from bayplan.wording import count, listing

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

# Beside those that tell of a node's condition or of its coming removal.
_NEVER_TOLERATED = (
    *("node-role.kubernetes.io/control", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd"),
    *("CriticalAddonsOnly", "node.cluster.x-k8s.io/"),
)
_MOST_RELABELLED = 5

# By key: the values that a label has.
KnownLabels = Mapping[str, set[str]]


def tolerate(context: FixContext, taint: Taint) -> Iterator[Escalation]:
    never = *_NEVER_TOLERATED, *meanings().passing_taints, *meanings().reserved_taints
    if taint.key.startswith(never) or taint.key.endswith(("not-ready", "uninitialized")):
        return
    match = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    tolerations = [
        *(context.written("tolerations") or ()),
        {"key": taint.key, **match, "effect": taint.effect},
    ]
    gives_up = f"its pods may take room on the nodes that {taint.key} sets aside"
    setting = context.pod_setting(tolerations, "tolerations")
    yield [Remedy("toleration", str(taint), Harm.LOOSER_RULE, f"tolerate {taint}", gives_up, (setting,))]


def node_labels(context: FixContext) -> KnownLabels:
    """The labels of all nodes, also of those that the run removed or that could be launched."""
    nodes = {
        node.key: node for store in (context.run.before.store, context.store) for node in store.all(Node)
    }
    known = _known(node.metadata.labels for node in nodes.values())
    for source in sources_of(context):
        for key, values in source.labels_of_new_nodes(context):
            known.setdefault(key, set()).update(values)
    return known


def _known(labels: Iterable[Mapping[str, str]]) -> dict[str, set[str]]:
    known = defaultdict(set)
    for each in labels:
        for key, value in each.items():
            known[key].add(value)
    return known


def _corrected(requirement: Requirement, known: KnownLabels) -> tuple[str, dict[str, str]] | None:
    """The key that was meant, and the values that were."""
    if requirement.operator not in ("In", "Exists"):
        return None
    key = meant(requirement.key, known) or requirement.key
    values = {old: new for old in requirement.values if (new := meant(old, known.get(key, ())))}
    return (key, values) if values or key != requirement.key else None


def _respelt(value: Any, old_key: str, key: str, values: dict[str, str]) -> Any:
    """Selectors of any form, with one requirement corrected."""
    if isinstance(value, list):
        return [_respelt(each, old_key, key, values) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("key") == old_key and "operator" in value:
        listed = (
            {"values": [values.get(each, each) for each in value["values"]]} if value.get("values") else {}
        )
        return value | {"key": key} | listed
    return dict(
        (key, values.get(each, each)) if name == old_key else (name, _respelt(each, old_key, key, values))
        for name, each in value.items()
    )


def _typo(wrong: Requirement, key: str, values: dict[str, str], rule: str, *settings: Setting) -> Escalation:
    right = Requirement(key, wrong.operator, tuple(values.get(each, each) for each in wrong.values))
    summary = f"correct {wrong} to {right} in the {rule}"
    return [
        Remedy("typo", f"{rule} {wrong}", Harm.NOTHING, summary, NO_LOSS_IF_TYPO, settings, lossless=True)
    ]


def select_nodes(context: FixContext, mismatch: LabelMismatch, nodes: list[str]) -> Iterator[Escalation]:
    wanted, rule = mismatch.requirement, mismatch.rule
    affinity = ("affinity", "nodeAffinity", REQUIRED)
    in_selector = rule == "nodeSelector" and wanted.key in context.spec.node_selector
    if wanted.key == "metadata.name" or not (
        in_selector or (rule == "node affinity" and context.written(*affinity))
    ):
        return
    if correction := _corrected(wanted, node_labels(context)):
        key, values = correction
        if in_selector:
            fields = {wanted.key: None} | {key: values.get(wanted.values[0], wanted.values[0])}
            settings = [context.pod_setting(value, "nodeSelector", name) for name, value in fields.items()]
        else:
            terms = (*affinity, "nodeSelectorTerms")
            settings = [
                context.pod_setting(_respelt(context.written(*terms), wanted.key, key, values), *terms)
            ]
        yield _typo(wanted, key, values, rule, *settings)
    yield from _relabel(context, wanted, nodes)
    # A program does not run on another system or processor for being sent there.
    if correction or wanted.key.endswith(("kubernetes.io/os", "kubernetes.io/arch")):
        return
    if not in_selector:
        yield from _prefer_nodes(context, wanted)
    else:
        summary, gives_up = (
            f"drop {wanted} from the nodeSelector",
            f"its pods may run on nodes without {wanted}",
        )
        setting = context.pod_setting(None, "nodeSelector", wanted.key)
        yield [Remedy("selector", wanted.key, Harm.RULE_DROPPED, summary, gives_up, (setting,))]


def _prefer_nodes(context: FixContext, wanted: Requirement) -> Iterator[Escalation]:
    path, required = ("affinity", "nodeAffinity"), context.spec.affinity.node_affinity.required
    if required is None or "kubernetes.io/os" in str(required) or "kubernetes.io/arch" in str(required):
        return
    softened = [
        {"weight": 100, "preference": term} for term in context.written(*path, REQUIRED, "nodeSelectorTerms")
    ]
    preferred = [*(context.written(*path, PREFERRED) or ()), *softened]
    settings = context.pod_setting(None, *path, REQUIRED), context.pod_setting(preferred, *path, PREFERRED)
    gives_up = f"its pods may run on nodes without {wanted}"
    yield [Remedy("selector", "", Harm.RULE_DROPPED, "make the node affinity preferred", gives_up, settings)]


def _relabel(context: FixContext, wanted: Requirement, names: list[str]) -> Iterator[Escalation]:
    """Correct a slip in the nodes' labels, unless Kubernetes sets that label."""
    if wanted.operator != "In" or len(wanted.values) != 1 or "kubernetes.io/" in wanted.key:
        return
    key, value, slipped = wanted.key, wanted.values[0], []
    for node in filter(None, (context.store.get(Node, name) for name in names)):
        labels = node.metadata.labels
        if key in labels:
            has_slip = is_slip(labels[key], value)
        else:
            has_slip = any(each == value and is_slip(name, key) for name, each in labels.items())
        if has_slip:
            slipped.append(node)
    if 0 < len(slipped) <= _MOST_RELABELLED:
        summary = f"label {listing([node.key for node in slipped])} with {wanted}"
        gives_up = f"whatever selects by {key} sees the new label on {count(len(slipped), 'node')}"
        settings = tuple(Setting(Target.of(node), ("metadata", "labels", key), value) for node in slipped)
        yield [Remedy("label", key, Harm.LOOSER_RULE, summary, gives_up, settings)]


def find_company(context: FixContext, term: PodAffinityTerm) -> Iterator[Escalation]:
    path = ("affinity", "podAffinity", REQUIRED)
    if term.label_selector is None or not (terms := context.written(*path)):
        return
    pods = (
        pod
        for name in term.namespaces or [context.namespace]
        for pod in context.store.in_namespace(Pod, name)
    )
    known = _known({pod.metadata.labels for pod in pods})
    for wanted in term.label_selector.requirements:
        if correction := _corrected(wanted, known):
            setting = context.pod_setting(_respelt(terms, wanted.key, *correction), *path)
            yield _typo(wanted, *correction, "pod affinity", setting)


def find_topology(context: FixContext, key: str) -> Iterator[Escalation]:
    if (right := meant(key, node_labels(context))) is None:
        return
    spread, path = context.spec.topology_spread_constraints, ("affinity", "podAffinity", REQUIRED)
    changes = {index: {"topologyKey": right} for index, each in enumerate(spread) if each.topology_key == key}
    settings = (
        context.list_settings(("topologySpreadConstraints",), "topologyKey", changes) if changes else ()
    )
    if any(term.topology_key == key for term in context.spec.affinity.pod_affinity.required):
        terms = context.written(*path)
        terms = [term | {"topologyKey": right} if term.get("topologyKey") == key else term for term in terms]
        settings += (context.pod_setting(terms, *path),)
    if settings:
        yield typo("topologyKey", key, right, *settings)


def match_own_pods(context: FixContext) -> Iterator[Escalation]:
    """For a workload that is refused because its selector misses its template. Either may have the slip."""
    subject, cause = context.subject, context.problem.cause
    if isinstance(cause, Refusal) and cause.reason == STRICT_DECODING:
        # It was refused before its selector was looked at.
        from bayplan.fixes.remedies.fields import mend_fields

        yield from mend_fields(context)
        return
    if (
        not isinstance(subject, Deployment | ReplicaSet | StatefulSet | DaemonSet)
        or not subject.spec.selector
    ):
        return
    selected, labels = subject.spec.selector.match_labels, subject.spec.template.metadata.labels
    for key, value in sorted(selected.items() - labels.items()):
        own = key if key in labels else meant(key, labels)
        if own is None or not (labels[own] == value or is_slip(labels[own], value)):
            continue
        in_template = (
            "template's labels",
            ("template", "metadata", "labels"),
            (own, labels[own]),
            (key, value),
        )
        in_selector = ("selector", ("selector", "matchLabels"), (key, value), (own, labels[own]))
        # The spelling that is also the workload's name is the likelier one.
        sides = (in_selector, in_template) if labels[own] == context.name else (in_template, in_selector)
        for rule, path, (old_key, old), (new_key, new) in sides:
            fields = {old_key: None} | {new_key: new}
            settings = (Setting(context.target, ("spec", *path, name), each) for name, each in fields.items())
            yield _typo(Requirement(old_key, "In", (old,)), new_key, {old: new}, rule, *settings)
